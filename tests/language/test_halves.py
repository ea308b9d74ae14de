"""f16, against NumPy's, which also rounds after each operation."""

import numpy as np
import pytest
from exported import export
from support import Arr1

import treadle as ti

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)

ARITHMETIC = """
@ti.kernel
def arithmetic(
    x: ti.types.ndarray(ti.f16, 1), h: ti.f16, out: ti.types.ndarray(ti.f16, 2)
) -> ti.f16:
    for i in x:
        a, b = x[i], x[i * 7 % x.shape[0]]
        out[0, i] = a
        out[1, i] = a * b + h
        out[2, i] = a / b - 0.1
        out[3, i] = ti.sqrt(a) if a > b else -ti.floor(b)
        out[4, i] = ti.cast(a, ti.f32) * b * 3
        out[5, i] = ti.cast(a, ti.f64) * (1 + 2**-11 + 2**-40)
        out[6, i] = ti.bit_cast(ti.bit_cast(a, ti.i16) ^ ti.i16(i % 2), ti.f16) + i * 37
        out[7, i] *= a**3
    return h
"""


def check_arithmetic(kernel, a, as_given=lambda array: array):
    i, h, out = np.arange(a.size), np.float16(1 / 3), np.full((8, a.size), 3, np.float16)
    assert kernel(as_given(a), 1 / 3, as_given(out)) == float(h)
    b = a[i * 7 % a.size]
    with np.errstate(all="ignore"):
        rows = [
            a,
            a * b + h,
            a / b - np.float16(0.1),
            np.where(a > b, np.sqrt(a), -np.floor(b)),
            a.astype(np.float32) * b * 3,
            a.astype(np.float64) * (1 + 2**-11 + 2**-40),
            (a.view(np.int16) ^ (i % 2).astype(np.int16)).view(a.dtype) + (i * 37).astype(a.dtype),
            3 * (a * (a * a)),
        ]
        expected = np.array([row.astype(np.float16) for row in rows])
        np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(np.signbit(out[out == 0]), np.signbit(expected[out == 0]))


@pytest.mark.cpu_only
def test_arithmetic_on_every_value(isa):
    check_arithmetic(ti.kernel_from_source(ARITHMETIC), EVERY_HALF)


def test_arithmetic_in_the_interpreter():
    ti.init(interpret=True)
    check_arithmetic(ti.kernel_from_source(ARITHMETIC), EVERY_HALF)


def test_arithmetic_on_cuda(cuda):
    check_arithmetic(ti.kernel_from_source(ARITHMETIC), EVERY_HALF[::31].copy())


@pytest.mark.cpu_only
def test_arithmetic_in_an_export(tmp_path):
    kernel = export(ARITHMETIC, tmp_path)["arithmetic"]
    check_arithmetic(kernel, EVERY_HALF, lambda array: array.view(np.uint16))


@pytest.fixture(params=["cpu", "cuda"])
def both_archs(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")


def test_updates_do_not_race(both_archs):
    @ti.kernel
    def count(bins: Arr1, copy: Arr1, n: int) -> tuple[ti.f16, ti.f16]:
        total, most = ti.f16(0), ti.f16(0)
        for i in range(n):
            bins[i % 13] += 1
            total += 0.5
            most = max(most, ti.f16(i))
        for i in bins:
            copy[i] = bins[i]
        return total, most

    bins, copy = np.zeros(13, np.float16), np.zeros(13, np.float16)
    bins.view(np.uint16)[0] = 0x7C01  # A signalling NaN.
    assert count(bins, copy, 13_000) == (np.float16(6500), np.float16(12_999))
    np.testing.assert_array_equal(copy, [np.nan] + [1000] * 12)


def test_a_sum_along_each_row(both_archs, rng):
    @ti.kernel
    def row_sums(x: ti.types.ndarray(), out: Arr1):
        for i in out:
            for j in range(x.shape[1]):
                out[i] += x[i, j]

    x, out = rng.integers(0, 5, (40, 300)).astype(np.float16), np.zeros(40, np.float16)
    row_sums(x, out)
    np.testing.assert_array_equal(out, x.sum(axis=1))


def test_fields_maths_conversions_and_printing(capsys):
    x = ti.field(ti.f16, 1000)

    @ti.kernel
    def use() -> tuple[ti.f16, ti.i8, ti.i32]:
        for i in x:
            x[i] = ti.random(ti.f16)
        x[0] = 0.1
        print(x[0])
        return ti.exp(x[0]), ti.i8(x[0] * 5000), ti.i32(x[0] * -1e9)

    assert use() == (np.exp(np.float16(0.1)), 127, -(2**31))
    assert capsys.readouterr().out == "0.1\n"
    assert x.to_numpy().max() < 1 and x.to_numpy().mean() == pytest.approx(0.5, abs=0.03)
