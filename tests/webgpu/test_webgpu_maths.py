"""The functions of src/prelude/libm.py on the adapter, against NumPy's in a wider type."""

import numpy as np
import pytest
from support import kernel_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("webgpu")]

SPECIAL = [0.0, 1.0, 2.0, 3.0, 0.5, 10.0, 1e-30, 1e30, np.inf, np.nan, np.pi, np.pi / 2]

# The reference, and the most ulps of error.
FUNCTIONS = {
    "ti.sin(x[i])": (np.sin, 4),
    "ti.cos(x[i])": (np.cos, 4),
    "ti.tan(x[i])": (np.tan, 5),
    "ti.asin(x[i])": (np.arcsin, 4),
    "ti.acos(x[i])": (np.arccos, 4),
    "ti.exp(x[i])": (np.exp, 4),
    "ti.log(x[i])": (np.log, 4),
    "ti.tanh(x[i])": (np.tanh, 4),
    "ti.atan2(x[i], y[i])": (np.arctan2, 4),
    "x[i] ** y[i]": (np.power, 16),
    "ti.raw_mod(x[i], y[i])": (np.fmod, 0),
    "ti.min(x[i], y[i])": (np.fmin, 0),
}


def operands(rng, dtype):
    signed = [*SPECIAL, *np.negative(SPECIAL)]
    largest = np.finfo(dtype).maxexp - 2
    for grid in np.meshgrid(signed, signed):
        scales = np.concatenate([rng.integers(-3, 8, 3000), rng.integers(-largest, largest, 1000)])
        spread = rng.uniform(1, 2, 4000) * 2.0**scales * rng.choice([-1, 1], 4000)
        yield np.concatenate([grid.ravel(), rng.uniform(-1, 1, 1000), spread]).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("text", FUNCTIONS)
def test_function(text, dtype, rng):
    function, ulps = FUNCTIONS[text]
    x, y = operands(rng, dtype)
    kernel_of("x, y, out", f"for i in x:\n    out[i] = {text}")(x, y, out := np.zeros_like(x))
    with np.errstate(all="ignore"):
        exact = function(*(each.astype(np.longdouble) for each in (x, y)[: function.nin]))
        rounded = exact.astype(dtype)
    is_normal = np.isfinite(rounded) & (abs(rounded) >= np.finfo(dtype).tiny)
    is_special = ~np.isfinite(rounded) | (rounded == 0)
    np.testing.assert_array_equal(out[is_special], rounded[is_special])
    assert (np.signbit(out) == np.signbit(rounded))[rounded == 0].all() or function is np.fmin
    errors = abs(out[is_normal] - exact[is_normal]) / np.spacing(abs(rounded[is_normal]))
    assert errors.max() <= ulps, (x[is_normal][errors.argmax()], y[is_normal][errors.argmax()])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_powers_are_exact(dtype):
    x, y = (each.ravel().astype(dtype) for each in np.meshgrid(range(-12, 13), range(7)))
    kernel_of("x, y, out", "for i in x:\n    out[i] = x[i] ** y[i]")(x, y, out := np.zeros_like(x))
    assert out.tolist() == [int(a) ** int(b) for a, b in zip(x, y)]
