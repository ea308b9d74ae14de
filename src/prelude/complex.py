"""The arithmetic of complex numbers. Each func is named after its operator in ir/ops.h.

This file is kernel text, embedded in the compiler. One operand of two may be real.
"""

import treadle as ti


@ti.func
def _pair(z):
    return ti.Vector([z.real, z.imag]) * 1.0


@ti.func
def _combine(real, imag):
    """Subtracting 0 keeps the sign of a zero, which adding it would lose."""
    return complex(real.real - imag.imag, real.imag - (0 - imag.real))


@ti.func
def _conjugate(z):
    return complex(z.real, -z.imag) if isinstance(z, complex) else z


@ti.func
def _neg(z):
    return complex(-z.real, -z.imag)


@ti.func
def _add(a, b):
    return complex(a.real + b.real, a.imag + b.imag)


@ti.func
def _sub(a, b):
    return complex(a.real - b.real, a.imag - b.imag)


@ti.func
def _mul(a, b):
    if not isinstance(a, complex):
        return complex(a * b.real, a * b.imag)
    if not isinstance(b, complex):
        return complex(a.real * b, a.imag * b)
    return complex(*ti.math.cmul((a.real, a.imag), (b.real, b.imag)))


@ti.func
def _div(a, b):
    """By Smith's method, in which no square can overflow."""
    if not isinstance(b, complex):
        return complex(*(_pair(a) / b))
    both = ti.Vector([a.real, a.imag, b.real, b.imag])
    p, q, c, d = ti.select(abs(both[2]) >= abs(both[3]), both, both.yxwz * [1, -1, 1, -1])
    return complex(p + q * (d / c), q - p * (d / c)) / (c + d * (d / c))


@ti.func
def _eq(a, b):
    return (a.real == b.real) & (a.imag == b.imag)


@ti.func
def _ne(a, b):
    return not _eq(a, b)


@ti.func
def _select(condition, a, b):
    return complex(ti.select(condition, a.real, b.real), ti.select(condition, a.imag, b.imag))


@ti.func
def _abs(z):
    large, small = abs(_pair(z)).max(), abs(_pair(z)).min()
    is_plain = (large > 0) & (large < float("inf")) & (z == z)
    scaled = large * ti.sqrt(1 + (small / ti.select(is_plain, large, 1)) ** 2)
    return ti.select(is_plain, scaled, abs(z.real) + abs(z.imag))


@ti.func
def _exp(z):
    size = ti.exp(z.real)
    return complex(size * ti.cos(z.imag), ti.select(z.imag == 0, z.imag, size * ti.sin(z.imag)))


@ti.func
def _log(z):
    return complex(ti.log(abs(z)), ti.atan2(z.imag, z.real))


@ti.func
def _sqrt(z):
    """The sign of a zero imaginary part chooses the side of the cut, as in cmath."""
    large = ti.sqrt(0.5 * abs(z.real) + 0.5 * abs(z))
    small = ti.select(large == 0, 0, abs(z.imag) / (2 * large))
    sign = ti.select(ti.atan2(z.imag, -1.0) < 0, -1, 1)
    return ti.select(z.real >= 0, complex(large, sign * small), complex(small, sign * large))


@ti.func
def _whole_power(z, n):
    if ti.static(n < 0):
        return 1 / _whole_power(z, -n)
    if ti.static(n < 2):
        return z if n else complex(ti.one(z.real), 0)
    return _whole_power(z * z, n // 2) * z if n % 2 else _whole_power(z * z, n // 2)


@ti.func
def _pow(a, b):
    base = complex(ti.Vector([a.real, b.real]).x, a.imag)
    return ti.select(base == 0, complex(ti.one(base.real) * (b == 0), 0), _exp(b * _log(base)))


@ti.func
def _sin(z):
    sinh, cosh = ti.math.sinh(z.imag), ti.math.cosh(z.imag)
    return complex(ti.sin(z.real) * cosh, ti.cos(z.real) * sinh)


@ti.func
def _cos(z):
    sinh, cosh = ti.math.sinh(z.imag), ti.math.cosh(z.imag)
    return complex(ti.cos(z.real) * cosh, -ti.sin(z.real) * sinh)
