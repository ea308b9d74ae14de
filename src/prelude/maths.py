"""The f32 functions that are faster inlined than called. Each is within 4 ulp for every input.

This file is kernel text, embedded in the compiler. A kernel here replaces the f32 operator of its
name; inside it, that operator still means the C library's function. The polynomials are minimax
fits for relative error. Nothing relies on fused multiply-add, which only makes it more accurate.
"""

import math

import treadle as ti

# Adding this rounds a float to a whole number, which then stands in the low bits of the sum.
ROUNDER = 1.5 * 2**23

# ln 2 and pi / 2, in pieces so short that their products with a small whole number are exact.
LN2 = (0.693145751953125, 1.4286068202862268e-06)
HALF_PI = (1.5703125, 0.0004837512969970703, 7.549533620476723e-08, 2.5633440682570896e-12)
LARGEST_REDUCED = 8192.0

EXP_TERMS = (1.0, 1.0, 0.49999994, 0.16666515, 0.041668456, 0.00836941, 0.0013813161)
SIN_TERMS = (-0.1666666, 0.008333065, -0.00019809439, 2.6053997e-06)
TANH_TERMS = (-0.3333328, 0.13331442, -0.053739715, 0.020639086, -0.005704987)
LOG_TERMS = (
    -0.49999937,
    0.33333197,
    -0.2500782,
    0.20011169,
    -0.16415961,
    0.13995807,
    -0.1538854,
    0.14026357,
)


@ti.func
def polynomial(x: ti.f32, terms: ti.template()) -> ti.f32:
    total = terms[-1]
    for term in ti.static(reversed(terms[:-1])):
        total = total * x + term
    return total


@ti.func
def exp_of_reduced(x: ti.f32) -> tuple[ti.f32, ti.i32]:
    """Returns m and n such that exp(x) = m * 2**n; only the low bits of n count."""
    rounded = x * (1 / math.log(2)) + ROUNDER
    n = rounded - ROUNDER
    return polynomial(x - n * LN2[0] - n * LN2[1], EXP_TERMS), ti.bit_cast(rounded, ti.i32)


@ti.kernel
def exp(x: ti.f32) -> ti.f32:
    limited = 89.0 if x > 89.0 else x
    # An underflow is slow. With n = -253 there is none, since the second factor below is zero.
    m, n = exp_of_reduced(-175.2 if limited < -104.0 else limited)
    # In two halves, so that the result can overflow or be subnormal while each factor is normal.
    half = n >> 1
    scaled = ti.bit_cast(ti.bit_cast(m, ti.i32) + ((n - half) << 23), ti.f32)
    return x if x != x else scaled * ti.bit_cast((half + 127) << 23, ti.f32)


@ti.kernel
def log(x: ti.f32) -> ti.f32:
    tiny = x < 2.0**-126
    bits = ti.bit_cast(x * 2.0**23 if tiny else x, ti.i32)
    exponent = (bits - ti.bit_cast(2 / 3, ti.i32)) >> 23
    f = ti.bit_cast(bits - (exponent << 23), ti.f32) - 1.0  # Between -1/3 and 1/3.
    n = ti.cast(exponent - 23 if tiny else exponent, ti.f32)
    usual = n * math.log(2) + (f + f * f * polynomial(f, LOG_TERMS))
    finite = usual if x < math.inf else x
    return finite if x > 0.0 else -math.inf if x == 0.0 else math.nan


@ti.func
def sine_near(x: ti.f32, quarters: ti.f32, flips: ti.i32) -> ti.f32:
    """Returns sin(x - quarters * pi / 2), negated if `flips` is odd."""
    r = x
    for piece in ti.static(HALF_PI):
        r -= quarters * piece
    square = r * r
    sine = r + r * square * polynomial(square, SIN_TERMS)
    return ti.bit_cast(ti.bit_cast(sine, ti.i32) ^ (flips << 31), ti.f32)


@ti.kernel
def sin(x: ti.f32) -> ti.f32:
    size = abs(x)
    rounded = size * (1 / math.pi) + ROUNDER
    flips = ti.bit_cast(rounded, ti.i32) ^ (ti.bit_cast(x, ti.i32) >> 31)
    result = sine_near(size, 2.0 * (rounded - ROUNDER), flips)
    if size > LARGEST_REDUCED:
        result = ti.sin(x)
    return result


@ti.kernel
def cos(x: ti.f32) -> ti.f32:
    size = abs(x)
    rounded = (size * (1 / math.pi) + 0.5) + ROUNDER
    result = sine_near(size, 2.0 * (rounded - ROUNDER) - 1.0, ti.bit_cast(rounded, ti.i32))
    if size > LARGEST_REDUCED:
        result = ti.cos(x)
    return result


@ti.kernel
def tanh(x: ti.f32) -> ti.f32:
    size = abs(x)
    square = x * x
    near_zero = size + size * square * polynomial(square, TANH_TERMS)
    m, n = exp_of_reduced(20.0 if size > 10.0 else 2.0 * size)
    far = 1.0 - 2.0 / (ti.bit_cast(ti.bit_cast(m, ti.i32) + (n << 23), ti.f32) + 1.0)
    result = far if size >= 0.625 else near_zero
    return ti.bit_cast(ti.bit_cast(result, ti.i32) | (ti.bit_cast(x, ti.i32) & -(2**31)), ti.f32)
