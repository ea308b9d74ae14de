"""Arithmetic at its edges."""

import textwrap

import numpy as np
import pytest
from exported import export
from numpy.testing import assert_array_equal
from support import Arr1, Arr2, kernel_of

import treadle as ti

DIVIDE = "for i in a:\n    out[0, i] = a[i] // b[i]\n    out[1, i] = a[i] % b[i]"


def test_untyped_accumulator_keeps_double_precision():
    """Pitfall: `total = 0.0` stays 32-bit and silently rounds 64-bit data."""

    @ti.kernel
    def total_of(x: Arr1) -> ti.f64:
        total = 0.0
        for i in range(x.shape[0]):
            total += x[i]
        return total

    assert total_of(np.full(1000, 1 + 2.0**-35)) == 1000 + 1000 * 2.0**-35


def test_floor_division_and_modulo_of_negative_numbers():
    """Pitfall: `//` and `%` round towards zero as in C."""

    @ti.kernel
    def divide(a: Arr1, b: Arr1, q: Arr1, r: Arr1):
        for i in range(a.shape[0]):
            q[i] = a[i] // b[i]
            r[i] = a[i] % b[i]

    pairs = [(a, b) for a in range(-13, 14) for b in (-8, -3, -1, 1, 2, 5)]
    pairs += [(2**31 - 1, 3), (-(2**31), 3), (-(2**31), -7), (2**24 + 1, 1)]
    a, b = (np.array(column, np.int32) for column in zip(*pairs))
    q, r = np.zeros_like(a), np.zeros_like(a)
    divide(a, b, q, r)
    assert list(zip(q.tolist(), r.tolist())) == [divmod(*pair) for pair in pairs]


def test_eight_bit_integers_wrap_and_widen():
    """Pitfall: 8-bit sums saturate or are promoted as in C, or widen with the wrong sign."""

    @ti.kernel
    def combine(a: Arr1, b: Arr1, narrow: Arr1, wide: Arr1):
        for i in range(a.shape[0]):
            narrow[i] = ti.cast(a[i] + b[i], ti.i32)
            wide[i] = ti.cast(a[i], ti.i32) + ti.cast(b[i], ti.i32)

    for dtype in (np.uint8, np.int8):
        a = np.arange(259).astype(dtype)
        b = (np.arange(259) * 37 + 100).astype(dtype)
        narrow, wide = np.zeros(259, np.int32), np.zeros(259, np.int32)
        combine(a, b, narrow, wide)
        assert_array_equal(narrow, a + b)
        assert_array_equal(wide, a.astype(np.int32) + b)


def test_nan_infinity_and_signed_zero_survive():
    """Pitfall: algebraic shortcuts that hold only for finite, non-zero numbers are applied."""

    @ti.kernel
    def identities(x: Arr1, out: Arr2):
        for i in range(x.shape[0]):
            v = x[i]
            out[0, i] = v - v
            out[1, i] = v * 0.0
            out[2, i] = v + 0.0
            out[3, i] = -v
            out[4, i] = 1.0 / v
            out[5, i] = 1.0 if v != v else 0.0

    x = np.tile(np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 2.0, -4.0], np.float32), 11)
    out = np.zeros((6, len(x)), np.float32)
    identities(x, out)
    with np.errstate(all="ignore"):
        want = np.array([x - x, x * 0, x + 0, -x, 1 / x, np.isnan(x)], np.float32)
    np.testing.assert_allclose(out, want, rtol=1e-6, atol=0)
    numbers = ~np.isnan(want)
    assert_array_equal(np.signbit(out[numbers]), np.signbit(want[numbers]))


def test_min_and_max_treat_nan_the_same_everywhere():
    """Pitfall: what min and max make of a NaN depends on operand order or on place in the array."""

    @ti.kernel
    def extremes(a: Arr1, b: Arr1, out: Arr2):
        for i in range(a.shape[0]):
            out[0, i] = ti.max(a[i], b[i])
            out[1, i] = ti.max(b[i], a[i])
            out[2, i] = ti.min(a[i], b[i])
            out[3, i] = ti.min(b[i], a[i])

    out = np.zeros((4, 71), np.float32)
    extremes(np.full(71, np.nan, np.float32), np.full(71, 3, np.float32), out)
    assert np.all(out == 3)


def float_pairs(dtype, rng):
    """Special values, near multiples, and quotients of every size."""
    info = np.finfo(dtype)
    special = [0, 0.1, 0.7, 1, 1.7, 3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
    special = np.array(special + [-each for each in special], dtype)
    a, b = (each.ravel() for each in np.meshgrid(special, special))
    divisors = rng.uniform(-3, 3, 1500).astype(dtype)
    quotients = rng.uniform(-1, 1, 1500) * 2.0 ** rng.integers(-4, info.nmant + 5, 1500)
    multiples = np.round(quotients) * divisors
    parts = [a, (quotients * divisors).astype(dtype), multiples.astype(dtype)]
    return np.concatenate(parts), np.concatenate([b, divisors, divisors])


def check_float_division(divide, dtype, rng):
    a, b = float_pairs(dtype, rng)
    out = np.zeros((2, len(a)), dtype)
    divide(a, b, out)
    with np.errstate(all="ignore"):
        pairs = zip(a.tolist(), b.tolist(), strict=True)
        want = [divmod(x, y) if y else (np.float64(x) / y, np.nan) for x, y in pairs]
        want = np.array(want).T.astype(dtype)
    assert_array_equal(out, want)
    assert_array_equal(np.signbit(out[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_remainder_and_quotient_are_pythons(isa, dtype, rng):
    check_float_division(kernel_of("a, b, out", DIVIDE), dtype, rng)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_remainder_and_quotient_in_the_interpreter(dtype, rng):
    ti.init(interpret=True)
    check_float_division(kernel_of("a, b, out", DIVIDE), dtype, rng)


@pytest.mark.cpu_only
def test_float_remainder_is_vectorised():
    x = np.ones(100, np.float32)
    assert "vectorised along 'i'" in kernel_of("x", "for i in x: x[i] %= 0.7").explain(x)


@pytest.mark.parametrize("unsigned", [np.uint8, np.uint16, np.uint32, np.uint64])
@pytest.mark.parametrize("signed", [np.int8, np.int32, np.int64])
def test_signed_and_unsigned_integers_are_ordered_by_value(signed, unsigned):
    forms = [f"{x} {op} {y}" for op in ("<", "<=", ">", ">=") for x, y in ("su", "us")]
    forms += ["u > -1", "-1 >= u", "min(s, u) < 0", "max(u, s) > 1", "min(u, s) - min(s, 1) == 0"]
    lines = [f"    out[{k}, i] = {form}" for k, form in enumerate(forms)]
    body = "\n".join(["for i in a:", "    s, u = a[i], b[i]", *lines])
    least, most, top = np.iinfo(signed).min, np.iinfo(signed).max, np.iinfo(unsigned).max
    pairs = [(s, u) for s in (least, -1, 0, 1, most) for u in (0, 1, top // 2 + 1, top)]
    a, b = np.array([s for s, _ in pairs], signed), np.array([u for _, u in pairs], unsigned)
    out = np.zeros((len(forms), len(pairs)), bool)
    kernel_of("a, b, out", body)(a, b, out)
    assert out.tolist() == [[eval(form, {"s": s, "u": u}) for s, u in pairs] for form in forms]


def test_minus_one_still_equals_the_greatest_unsigned_value():
    x = np.uint32([2**32 - 1, 0])
    kernel_of("x", "x[1] = (x[0] == -1) + 2 * (x[0] != -1)")(x)
    assert x[1] == 1


def counter(loop, dtype):
    text = f"""\
def k(n: ti.{dtype}, x: ti.types.ndarray()) -> ti.i64:
    count = ti.i64(0)
    for {loop}:
        count += 1
    return count"""
    return lambda n: ti.kernel_from_source(text, {})(n, np.array([n], getattr(ti, dtype).dtype))


@pytest.mark.parametrize(
    ("bounds", "dtype", "fits", "wraps"),
    [
        ("2**n", "i32", 5, 32),
        ("1 << n", "i32", 5, 31),
        ("n**2", "i32", 5, 65536),
        ("n * n >> 20", "i32", 5000, 65536),
        ("n + 1", "i32", 5, 2**31 - 1),
        ("x[0] + x[0]", "i32", 5, 2**30),
        ("n - 5, n", "i32", 5, -(2**31)),
        ("abs(n)", "i32", -5, -(2**31)),
        ("min(n * n, 9)", "i32", 5, 65536),
        ("n * n if n > 3 else 1", "i32", 5, 65536),
        ("0, n * n, 3", "i32", 5, 65536),
        ("0, 99, 1 << n", "i32", 5, 31),
        ("n + n", "u8", 5, 200),
        ("n - 1", "u32", 5, 0),
        ("-2, n - 3999999998", "u32", 4000000000, 5),
        ("n - 3999999998 + 1", "u32", 4000000000, 5),
        ("n + 3999999998 - 3999999990", "u32", 5, 2**32 - 1),
        ("3999999998, n + 3999999998", "u32", 5, 4000000000),
        ("n + -1", "u32", 5, 0),
        ("n - -1", "u32", 5, 2**32 - 1),
        ("n * n", "i64", 5, 2**32),
        ("1 << n", "i64", 5, 64),
        ("int(n)", "i64", 5, 2**32),
        ("int(n * 2)", "f32", 5, 2.0**31),
    ],
)
def test_outermost_bound_that_wraps_is_an_error(bounds, dtype, fits, wraps):
    count = counter(f"i in range({bounds})", dtype)
    assert count(fits) == len(eval(f"range({bounds})", {"n": fits, "x": [fits]}))
    with pytest.raises(OverflowError, match="in this loop's bounds does not fit"):
        count(wraps)


@pytest.mark.parametrize(
    ("bounds", "want"),
    [
        ("n * n & 7", 1),
        ("n + n - x[0] - n + 3", 3),
        ("ti.select(n < 99, n * n, 4)", 4),
        ("min(int(n * 1e9), 6)", 6),
    ],
)
def test_wrapping_that_does_not_spoil_a_bound(bounds, want):
    assert counter(f"i in range({bounds})", "i32")(2**31 - 1) == want


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_remainder_and_quotient_in_exported_c(dtype, rng, tmp_path):
    array = f"ti.types.ndarray(ti.{ti.types.resolve(dtype)}, ndim={{}})".format
    head = f"@ti.kernel\ndef divide(a: {array(1)}, b: {array(1)}, out: {array(2)}):"
    text = f"import treadle as ti\n{head}\n{textwrap.indent(DIVIDE, '    ')}\n"
    check_float_division(export(text, tmp_path)["divide"], dtype, rng)
