"""The maths functions are within 4 ulp of NumPy's f64 or long double ones, on each instruction set.

TREADLE_TEST_EVERY_FLOAT=1 tries all 2**32 inputs of the f32 functions, which takes some minutes.
"""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle as ti

FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 88.72, 88.73, -103.9, -104.1, 1e-45]


def kernel_for(expression):
    return ti.kernel_from_source(f"""
        def apply(x: ti.types.ndarray(), y: ti.types.ndarray(), out: ti.types.ndarray()):
            for i in x:
                out[i] = {expression}
    """)


def assert_within_4_ulp(kernel, reference, x, y):
    got = np.empty_like(x)
    kernel(x, y, got)
    wider = np.float64 if x.dtype == np.float32 else np.longdouble
    with np.errstate(all="ignore"):
        exact = reference(x.astype(wider), y.astype(wider))
        rounded = exact.astype(x.dtype)
        error = abs(got - exact) / np.spacing(abs(rounded))
    special = ~np.isfinite(rounded) | (exact == 0)
    assert_array_equal(got[special], rounded[special])
    assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))
    wrong = ~special & ~(error <= 4)
    assert not wrong.any(), (x[wrong][:5], error[wrong][:5])


def samples(rng, dtype):
    """Every magnitude, the usual range densely, and the floats nearest to multiples of pi / 2."""
    bits = rng.integers(0, 256, 20_000 * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    usual = [rng.uniform(-scale, scale, 20_000) for scale in (1, 10, 100, 10_000)]
    rest = np.concatenate([*usual, np.arange(6000) * (np.pi / 2), SPECIAL]).astype(dtype)
    return np.concatenate([bits, rest])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_one_number(isa, dtype, rng):
    x = samples(rng, dtype)
    for name, reference in FUNCTIONS.items():
        assert_within_4_ulp(kernel_for(f"ti.{name}(x[i])"), lambda x, _, f=reference: f(x), x, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_two_numbers(isa, dtype, rng):
    x = np.concatenate([rng.uniform(-9, 9, 20_000), np.repeat(SPECIAL, len(SPECIAL))]).astype(dtype)
    y = np.concatenate([rng.uniform(-9, 9, 20_000), np.tile(SPECIAL, len(SPECIAL))]).astype(dtype)
    assert_within_4_ulp(kernel_for("ti.atan2(x[i], y[i])"), np.arctan2, x, y)
    assert_within_4_ulp(kernel_for("x[i] ** y[i]"), np.power, x, y)
    bases = samples(rng, dtype)
    for exponent in (-2.5, -1.5, -0.5, 1.5):  # These are made of square roots.
        kernel = kernel_for(f"x[i] ** {exponent}")
        assert_within_4_ulp(kernel, np.power, bases, np.full_like(bases, exponent))
    assert_within_4_ulp(
        kernel_for("x[i] ** 0.5"), lambda x, y: np.power(x, y * 0 + 0.5), x, np.ones_like(y)
    )


@pytest.mark.skipif("TREADLE_TEST_EVERY_FLOAT" not in os.environ, reason="takes minutes")
@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tanh"])
def test_every_f32(isa, name):
    kernel, got = kernel_for(f"ti.{name}(x[i])"), np.empty(2**16, np.float32)
    for first in range(0, 2**32, 2**16):
        x = np.arange(first, first + 2**16, dtype=np.uint32).view(np.float32)
        kernel(x, x, got)
        with np.errstate(all="ignore"):
            rounded = FUNCTIONS[name](x.astype(np.float64)).astype(np.float32)
        doubtful = x[got.view(np.int32) != rounded.view(np.int32)]
        if doubtful.size:
            assert_within_4_ulp(kernel, lambda x, _: FUNCTIONS[name](x), doubtful, doubtful)


def test_an_element_has_the_same_bits_wherever_it_falls_in_a_vector(rng):
    @ti.kernel
    def gathered_exp(x: ti.types.ndarray(), index: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in out:
            out[i] = ti.exp(x[index[i]])

    x, index = rng.normal(size=1000), np.arange(1000)
    whole, pieces = np.empty(1000), np.empty(1000)
    gathered_exp(x, index, whole)
    for start in range(0, 1000, 5):
        gathered_exp(x, index[start : start + 5], pieces[start : start + 5])
    assert whole.tobytes() == pieces.tobytes()


@pytest.mark.cpu_only
def test_many_unrolled_sines_are_right_and_make_little_code():
    @ti.kernel
    def synthesise(signal: ti.types.ndarray(), terms: ti.template()):
        for i in signal:
            total = 0.0
            for k in ti.static(range(terms)):
                total += ti.sin(0.25 * i + k)
            signal[i] = total

    signal = np.zeros(37, np.float32)
    synthesise(signal, 140)
    exact = np.sin(0.25 * np.arange(37)[:, None] + np.arange(140)).sum(axis=1)
    assert np.abs(signal - exact).max() < 1e-5
    few, many = (synthesise.inspect(signal, n, stage="llvm").count("\n") for n in (128, 512))
    assert many < 2 * few
