"""Loops that write many rows at once, and kernels whose strides are compiled in."""

import numpy as np
import pytest

import treadle as ti

pytestmark = pytest.mark.cpu_only

Array = ti.types.ndarray()
ROWS = 7


@ti.kernel
def spread(x: Array, out: Array):
    for i, j in ti.ndrange((1, x.shape[1] - 1), (1, x.shape[2] - 1)):
        for k in ti.static(range(ROWS)):
            value = x[k, i + k % 3 - 1, j + 1 - k % 2 * 2]
            out[k, i, j] = (value if value > 3 else x[0, i, j]) + j


def spread_by_numpy(x):
    out = np.full_like(x, -1)
    for k in range(ROWS):
        value = np.roll(x[k], (1 - k % 3, k % 2 * 2 - 1), (0, 1))
        out[k, 1:-1, 1:-1] = (np.where(value > 3, value, x[0]) + np.arange(x.shape[2]))[1:-1, 1:-1]
    return out


def check(kernel, x):
    out = np.full_like(x, -1)
    kernel(x, out)
    assert (out == spread_by_numpy(x)).all()
    return out


def test_rows_of_each_length(isa, rng):
    for length in *range(2, 21), 67, 131, 1001:
        x = rng.integers(0, 9, (ROWS, 5, length)).astype(np.float32)
        out = check(spread, x)
    assert isa == "avx512" or "many rows" in spread.explain(x, out)


def test_rows_that_are_read_too_run_once():
    @ti.kernel
    def count(x: Array, out: Array):
        for j in range(x.shape[1]):
            for k in ti.static(range(ROWS)):
                out[k, j] = 2 * x[k, j] + 1

    x = np.ones((ROWS, 37))
    count(x, x)
    assert (x == 3).all()


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "length"), [("f8", 1024), ("f4", 2051), ("i2", 4099)])
def test_rows_too_large_for_the_cache(dtype, length, rng):
    x = rng.integers(0, 9, (ROWS, 700, length), np.int8).astype(dtype)
    out = check(spread, x)
    assert "nontemporal" in spread.inspect(x, out, stage="llvm") or dtype == "i2"


def test_fixed_strides_are_those_of_each_call(rng):
    fixed = ti.kernel(spread.__wrapped__)
    fixed._pin(-1, None, 0, ti.f32.code, 0, True)
    x = rng.integers(0, 9, (ROWS, 6, 22)).astype(float)
    for view in x, x[:, ::-1, ::2], x[:, 1:].copy(), x:
        out = check(fixed, view)
    assert f", {x.strides[1]}\n" in fixed.inspect(x, out, stage="llvm")
