"""The functions of ti.math that stay accurate where their usual formulas cancel or overflow.

This file is kernel text, embedded in the compiler, under the same rules as matrix.py. The functions
have no locals, so a constant keeps all its digits, and no branches, so they take vectors. Near 0
each is its Taylor series, which makes the derivatives of its text right there too. A side that is
not chosen gets a harmless argument, so that it overflows neither as a value nor as a derivative.
"""

from math import pi

import treadle as ti

_FACTORIALS = (
    1,
    1,
    2,
    6,
    24,
    120,
    720,
    5040,
    40320,
    362880,
    3628800,
    39916800,
    479001600,
    6227020800,
    87178291200,
    1307674368000,
    20922789888000,
    355687428096000,
    6402373705728000,
    121645100408832000,
)
_EXP_TERMS = [1 / each for each in _FACTORIALS]
_ATANH_TERMS = [1 / (2 * n + 1) for n in range(17)]
_ERF_TERMS = [2 / pi**0.5 * (-1) ** n * _EXP_TERMS[n] / (2 * n + 1) for n in range(19)]

# Chebyshev fits to (x + 3) exp(x^2) erfc(x), in powers of (x - 3) / (x + 3), for f32 and for f64.
# They hold from 1 to where exp(-x^2) underflows.
_ERFC_SHORT = (
    1.07400691,
    -0.883394408,
    0.590228591,
    -0.310469501,
    0.119523329,
    -0.0267969024,
    -0.00118911633,
    0.00287852038,
    -0.000559772114,
)
_ERFC_LONG = (
    1.0740069070883398,
    -0.8833944531698836,
    0.5902283571041016,
    -0.31046726190056056,
    0.11952776128731443,
    -0.026827234624785756,
    -0.0012124166279415464,
    0.0030340620075751065,
    -0.0005483096813153328,
    -0.0002767779216961175,
    0.0001075614121740942,
    3.039872029355812e-05,
    -1.7470352172389596e-05,
    -4.751866898120597e-06,
    2.7658460489618466e-06,
    1.0066082709056385e-06,
    -4.132949300241462e-07,
    -2.4541054711899023e-07,
    6.1263053165289e-08,
    5.5134210123249094e-08,
    -1.6720368299495996e-08,
    -1.3540659946502865e-09,
)
_ERFC_LIMIT = 28.0


@ti.func
def _real(x, name):
    ti.static_assert(not isinstance(x, complex), f"{name}() takes no complex number")
    return x * 1.0


@ti.func
def _typed_like(x, constant):
    return ti.select(False, x, constant)


@ti.func
def _polynomial(x, terms):
    return terms[0] + x * (terms[1] if len(terms) == 2 else _polynomial(x, terms[1:]))


@ti.func
def _series(x, short, long):
    """Only f64 needs the long one. The condition is a constant, so one side is compiled."""
    return ti.select(_typed_like(x, 1.0) + 1e-10 > 1, _polynomial(x, long), _polynomial(x, short))


@ti.func
def _either(is_near, x, limit, near, far):
    return ti.select(is_near, near(ti.select(is_near, x, 0.0)), far(ti.select(is_near, limit, x)))


@ti.func
def _piecewise(x, limit, near, far):
    return _either(abs(x) < limit, x, limit, near, far)


@ti.func
def _signed_like(x, size):
    return ti.select(x < 0, -size, size)


@ti.func
def _expm1_near(x):
    return x * _series(x, _EXP_TERMS[1:11], _EXP_TERMS[1:18])


@ti.func
def _expm1_far(x):
    return ti.exp(x) - 1


@ti.func
def expm1(x):
    return _piecewise(_real(x, "expm1"), 0.75, _expm1_near, _expm1_far)


@ti.func
def _twice_atanh_of_half(x):
    return x * _series(0.25 * x * x, _ATANH_TERMS[:8], _ATANH_TERMS)


@ti.func
def _log1p_near(x):
    return _twice_atanh_of_half(x / (1 + 0.5 * x))


@ti.func
def _log1p_far(x):
    return ti.log(1 + x)


@ti.func
def log1p(x):
    return _piecewise(_real(x, "log1p"), 0.5, _log1p_near, _log1p_far)


@ti.func
def _erf_near(x):
    return x * _series(x * x, _ERF_TERMS[:11], _ERF_TERMS)


@ti.func
def _erfc(x):
    return ti.exp(-x * x) * _series((x - 3) / (x + 3), _ERFC_SHORT, _ERFC_LONG) / (x + 3)


@ti.func
def _erf_far(x):
    """Unlike ti.min, the select keeps a NaN."""
    return _signed_like(x, 1 - _erfc(ti.select(abs(x) > _ERFC_LIMIT, _ERFC_LIMIT, abs(x))))


@ti.func
def erf(x):
    return _piecewise(_real(x, "erf"), 1.0, _erf_near, _erf_far)


@ti.func
def _half_exp_of_shift(x):
    return ti.select(abs(x) > 9, _typed_like(x, 0.5 * ti.exp(9.0)), 0.5)


@ti.func
def _half_exp(x):
    """exp(|x|) / 2, which is finite a little further than exp(|x|) is.

    Taking 9 from a larger number is exact, and exp(9) is so near a power of two that the product
    has no more ulps of error than the first factor.
    """
    return ti.exp(ti.select(abs(x) > 9, abs(x) - 9, abs(x))) * _half_exp_of_shift(x)


@ti.func
def _sinh_near(x):
    return x * _series(x * x, _EXP_TERMS[1:12:2], _EXP_TERMS[1::2])


@ti.func
def _sinh_far(x):
    return _signed_like(x, _half_exp(x) - 0.25 / _half_exp(x))


@ti.func
def sinh(x):
    return _piecewise(_real(x, "sinh"), 1.0, _sinh_near, _sinh_far)


@ti.func
def _cosh_near(x):
    return _series(x * x, _EXP_TERMS[:12:2], _EXP_TERMS[::2])


@ti.func
def _cosh_far(x):
    return _half_exp(x) + 0.25 / _half_exp(x)


@ti.func
def cosh(x):
    return _piecewise(_real(x, "cosh"), 1.0, _cosh_near, _cosh_far)


@ti.func
def atan(x):
    return ti.atan2(_real(x, "atan"), 1.0)
