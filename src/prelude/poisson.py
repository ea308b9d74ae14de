"""ti.poisson: a count drawn from the Poisson distribution.

This file is kernel text, embedded in the compiler, under the same rules as matrix.py.
"""

from math import pi

import treadle as ti

_LEAST_FOR_REJECTION = 10.0
_STEPS_WITHOUT_BRANCH = 4  # A small mean seldom needs more, so the loop after them is foreseen.
_GREATEST_MEAN = 2e9  # A draw then fits in i32.


@ti.func
def _fine_uniform(like):
    """In [0, 1], and with all its digits however small it is: a rate times a step can be 1e-8."""
    high, low = ti.random(ti.u32), ti.random(ti.u32)
    unit = ti.one(like) * 2.0**-31
    return (ti.i32(high >> 1) + ti.i32(low >> 1) * unit) * unit


@ti.func
def _by_inversion(mean):
    """Counts the k for which a draw is below the chance of more than k.

    That chance is a difference, which rounding may keep above 0. So the search also ends when the
    terms no longer count.
    """
    draw, term, some = _fine_uniform(mean), ti.exp(-mean), -ti.math.expm1(-mean)
    count, more = 0, some
    for k in ti.static(range(1, _STEPS_WITHOUT_BRANCH + 1)):
        count += (draw < more) & (some + term > some)
        term *= mean * (1 / k)
        more -= term
    while (draw < more) & (some + term > some):
        count += 1
        term *= mean / count
        more -= term
    return count


@ti.func
def _log_chance(mean, excess):
    """Of the count mean + excess, by Loader's method (2000), in which no large terms cancel."""
    k = mean + excess
    v = excess / (k + mean)
    series = excess * v + 2 * k * v**3 * (1 / 3 + v * v * (1 / 5 + v * v * (1 / 7 + v * v / 9)))
    deviance = series if abs(v) < 0.1 else k * ti.log(k / mean) - excess
    stirling_error = 1 / (12 * k + 2 / (5 * k + 53 / (42 * k + 19)))
    return -deviance - stirling_error - 0.5 * ti.log(2 * pi * k) if k > 0.5 else -mean


@ti.func
def _by_rejection(mean):
    """Hörmann's transformed rejection with squeeze (1993), whose constants these are.

    The count is kept as an offset from the mean's whole part, since f32 could not hold all of it.
    """
    b = 0.931 + 2.53 * ti.sqrt(mean)
    a = 0.02483 * b - 0.059
    height, squeeze = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2)
    whole = ti.floor(mean)
    offset, is_taken = ti.zero(mean), False
    while not is_taken:
        u, v = _fine_uniform(mean) - 0.5, _fine_uniform(mean)
        edge = 0.5 - abs(u)
        offset = ti.floor((2 * a / edge + b) * u + (mean - whole) + 0.43)
        is_taken = (edge >= 0.07) & (v <= squeeze)
        if not is_taken and offset >= -whole and (edge >= 0.013 or v < edge):
            level = ti.log(v * height / (a / (edge * edge) + b))
            is_taken = level < _log_chance(mean, offset - (mean - whole))
    return int(whole) + int(offset)


@ti.func
def poisson(mean):
    ti.static_assert(not isinstance(mean, complex), "poisson() takes no complex number")
    real = mean * 1.0
    wide = real * ti.f32(1)  # f16 has too few digits.
    assert 0 <= wide <= _GREATEST_MEAN, f"ti.poisson needs a mean from 0 to 2e9, not {wide}"
    # Outside a branch, what depends only on the mean can move out of the caller's loop.
    count = _by_inversion(ti.select(wide < _LEAST_FOR_REJECTION, wide, 0))
    return _by_rejection(wide) if wide >= _LEAST_FOR_REJECTION else count
