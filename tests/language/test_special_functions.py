"""ti.math.expm1 and its kin against SciPy, and the distribution of ti.poisson."""

import math

import numpy as np
import pytest
from scipy import special, stats
from support import Arr1

import treadle as ti

REFERENCES = {
    "expm1": np.expm1,
    "log1p": np.log1p,
    "erf": special.erf,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "atan": np.arctan,
}


@ti.kernel
def apply(function: ti.template(), x: Arr1, out: Arr1):
    for i in x:
        out[i] = function(x[i])


def inputs_of(dtype):
    info = np.finfo(dtype)
    edge = math.log(info.max)
    sizes = [
        np.exp(np.linspace(math.log(info.smallest_subnormal), edge - 0.01, 5000)),
        np.linspace(0, 7, 20_001),
        np.linspace(edge - 2, edge + 2, 100),
        [0.5, 0.75, 1, math.inf, math.nan],
    ]
    return np.concatenate([*sizes, *map(np.negative, sizes)]).astype(dtype)


@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        *(pytest.param(each, marks=pytest.mark.slow) for each in (np.float64, np.float16)),
    ],
)
@pytest.mark.parametrize("name", REFERENCES)
def test_accuracy_over_the_whole_range(name, dtype):
    x = inputs_of(dtype)
    out = np.zeros_like(x)
    apply(getattr(ti.math, name), x, out)
    with np.errstate(all="ignore"):
        exact = REFERENCES[name](x.astype(np.float64 if name == "erf" else np.longdouble))
        rounded = exact.astype(dtype)
    plain = np.isfinite(rounded) & (rounded != 0)
    np.testing.assert_array_equal(out[~plain], rounded[~plain])
    assert (np.signbit(out) == np.signbit(rounded))[rounded == 0].all()
    assert (abs(out[plain] - exact[plain]) / np.spacing(abs(rounded[plain]))).max() <= 4


SLOPES = {
    "expm1": np.exp,
    "log1p": lambda x: 1 / (1 + x),
    "erf": lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x),
    "sinh": np.cosh,
    "cosh": np.sinh,
    "atan": lambda x: 1 / (1 + x * x),
}


@pytest.mark.slow
@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 4e-6), (np.float64, 2e-14)])
@pytest.mark.parametrize("name", SLOPES)
def test_derivatives_at_zero_at_the_joins_and_far_out(name, dtype, tolerance):
    x = np.array([0, 1e-20, -1e-6, 0.3, -0.5, 0.5, -0.75, 0.75, 0.99, 1, 2.5, 5, 9, 60], dtype)
    launch = apply._launch(getattr(ti.math, name), x, np.zeros_like(x))
    forward, backward = np.zeros_like(x), np.zeros_like(x)
    launch.forward({1: np.ones_like(x), 2: forward})()
    launch.reverse({1: backward, 2: np.ones_like(x)})()
    for found in (forward, backward):
        np.testing.assert_allclose(found, SLOPES[name](x.astype(float)), rtol=tolerance)


def test_constants_integers_vectors_and_the_names_of_python():
    @ti.kernel
    def mixed(one: ti.f64, n: int) -> ti.types.vector(7, ti.f64):
        pair = ti.math.erf(ti.Vector([0.25, -2.0]) * one)
        constants = one * ti.math.expm1(-0.01), one * ti.math.erf(1.5)
        return [*pair, *constants, ti.math.cosh(n), math.log1p(one), np.sinh(one)]

    found = mixed(1, 2).to_numpy()
    expected = [*special.erf([0.25, -2]), math.expm1(-0.01), math.erf(1.5)]
    np.testing.assert_allclose(found[:4], expected, rtol=1e-15)
    np.testing.assert_allclose(found[4], math.cosh(2), rtol=3e-7)
    np.testing.assert_allclose(found[5:], [math.log(2), math.sinh(1)], rtol=1e-15)
    assert ti.math.erf(ti.Vector([0.25, -2.0])).to_list() == [math.erf(0.25), math.erf(-2)]
    assert ti.math.erf(0.5) == math.erf(0.5)


@pytest.mark.parametrize("name", ["math.cosh", "poisson"])
def test_a_complex_number_is_refused(name):
    with pytest.raises(ti.CompileError, match="takes no complex number"):
        ti.kernel_from_source(f"def k(x: float):\n    y = ti.{name}(x * 1j)")(1)


def draws(mean, dtype, count):
    out = np.zeros(count, np.int32)
    apply(ti.poisson, np.full(count, mean, dtype), out)
    return out


@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=pytest.mark.slow)])
@pytest.mark.parametrize("mean", [0.01, 2.5, 9.99, 10, 37.3, 5000.5, 2e9])
def test_poisson_counts_have_the_right_distribution(mean, dtype):
    found, exact = draws(mean, dtype, 50_000), stats.poisson(mean)
    tops = np.unique(exact.ppf(np.linspace(0.0005, 0.9995, 200)))[:-1]
    counts = np.bincount(np.searchsorted(tops, found), minlength=len(tops) + 1)
    expected = np.diff([0, *exact.cdf(tops), 1]) * len(found)
    assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert exact.ppf(1e-9) <= found.min() and found.max() <= exact.isf(1e-9)


@pytest.mark.slow
def test_a_tiny_mean_is_not_rounded_to_the_grid_of_f32_draws():
    @ti.kernel
    def total(mean: ti.f32) -> int:
        count = 0
        for _ in range(300_000_000):
            count += ti.poisson(mean)
        return count

    assert total(1e-10) < 3  # With 24 bits, a draw of exactly 0 would come 18 times.


def test_a_mean_of_zero_gives_zero():
    assert not draws(0, np.float32, 100).any()


@pytest.mark.parametrize("mean", [-1, math.nan, math.inf, 3e9])
def test_a_mean_out_of_range_is_an_error(mean):
    with pytest.raises(AssertionError, match="needs a mean from 0 to 2e9"):
        draws(mean, np.float32, 100)
        ti.sync()
