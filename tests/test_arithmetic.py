"""Arithmetic at its edges."""

import numpy as np
from numpy.testing import assert_array_equal
from support import Arr1, Arr2

import treadle as ti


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
