"""The C library's functions, for a target that has no such library, or a rough one.

This file is kernel text, embedded in the compiler. A kernel here replaces the operator of its name.
It is read once for f32 and once for f64: `float` is that type, and `int` has the same width. Each
operation must be rounded by itself, in the order written.
"""

import math

import treadle as ti

IS_F64 = float == ti.f64  # noqa: E721
WIDTH, FRACTION, BIAS = (64, 52, 1023) if IS_F64 else (32, 23, 127)
SIGN = -(2 ** (WIDTH - 1))

# How many terms of each Taylor series reach the last bit.
SINE_TERMS, EXP_TERMS, LOG_TERMS, ATAN_TERMS = (9, 14, 12, 21) if IS_F64 else (5, 8, 6, 9)

# In pieces so short that their products with a small whole number are exact.
LN2 = (
    (0.6931471805601177, -1.7239444525614835e-13) if IS_F64 else (0.693145751953125, 1.42860682e-6)
)
HALF_PI = (
    (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)
    if IS_F64
    else (1.5703125, 0.0004837512969970703, 7.549533620476723e-08, 2.563344151594519e-12)
)
QUARTER_PI = (math.pi / 4, 3.061616997868383e-17) if IS_F64 else (0.785398006439209, 1.56958239e-7)
LARGEST_REDUCED = 2.0**20 if IS_F64 else 8192.0

# The bits of 2 / pi, after two words of zeros.
TWO_OVER_PI = (
    *(0, 0, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB),
    *(0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E),
    *(0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B),
    *(0xBDF9283B, 0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7),
    *(0x4F463F66, 0x9E5FEA2D, 0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1),
    *(0x1F8D5D08, 0x56033046),
)[: 39 if IS_F64 else 12]


@ti.func
def bits_of(x: float) -> int:
    return ti.bit_cast(x, int)


@ti.func
def times_sign_of(x: float, y: float) -> float:
    return ti.bit_cast(bits_of(x) ^ (bits_of(y) & SIGN), float)


@ti.func
def power_of_two(n: ti.i32) -> float:
    return ti.bit_cast(int(n + BIAS) << FRACTION, float)


@ti.func
def scaled(x: float, n: ti.i32) -> float:
    """In two halves, since the result may overflow or be subnormal while each factor is normal."""
    return x * power_of_two(n >> 1) * power_of_two(n - (n >> 1))


@ti.func
def whole_parts(x: float) -> tuple[int, ti.i32]:
    """Returns m and n such that |x| = m * 2**n."""
    exponent = ti.max(ti.i32((bits_of(x) & ~SIGN) >> FRACTION), 1)
    return (bits_of(x) & ~SIGN) - (int(exponent - 1) << FRACTION), exponent - BIAS - FRACTION


@ti.func
def nearest(x: float) -> float:
    return ti.floor(x + 0.5)


@ti.kernel
def min(x: float, y: float) -> float:
    return ti.select((y < x) | (x != x), y, x)


@ti.kernel
def max(x: float, y: float) -> float:
    return ti.select((y > x) | (x != x), y, x)


@ti.kernel
def round(x: float) -> float:
    below = ti.floor(abs(x))
    return times_sign_of(ti.select(abs(x) - below >= 0.5, below + 1.0, below), x)


@ti.kernel
def raw_mod(x: float, y: float) -> float:
    rest, left = whole_parts(x)
    divisor, right = whole_parts(y)
    result = ti.select(abs(x) < abs(y), x, math.nan)
    if (abs(y) <= abs(x)) & (abs(x) < math.inf) & (y != 0.0):
        rest = ti.raw_mod(rest, divisor)
        while left > right:
            step = ti.min(left - right, WIDTH - FRACTION - 2)
            rest = ti.raw_mod(rest << step, divisor)
            left -= step
        result = times_sign_of(scaled(float(rest), right), x)
    return result


# ---- Exponentials and logarithms. A tail is a small number that belongs to the one before it. ----


@ti.func
def upper_half(x: float) -> float:
    """The product of two such numbers is exact."""
    return ti.bit_cast(bits_of(x) & -(2 ** (FRACTION // 2 + 1)), float)


@ti.func
def sum_and_tail(x: float, y: float) -> tuple[float, float]:
    total = x + y
    part = total - x
    return total, (x - (total - part)) + (y - part)


@ti.func
def exp_with_tail(x: float, tail: float) -> float:
    limit = 0.7 * (BIAS + FRACTION + 2)
    n = nearest(x * (1 / math.log(2)))
    r, low = sum_and_tail(x - n * LN2[0], tail - n * LN2[1])
    series = float(1)
    for k in ti.static(range(EXP_TERMS, 2, -1)):
        series = 1.0 + series * r * (1 / k)
    first, second = sum_and_tail(1.0, r)
    usual = scaled(first + (second + (low * first + 0.5 * r * r * series)), ti.i32(n))
    return ti.select(x > limit, math.inf, ti.select(x < -limit, 0.0, usual))


@ti.func
def log_and_tail(x: float) -> tuple[float, float]:
    """For a positive, finite x. It uses log(m) = 2 atanh(s), where s = (m - 1) / (m + 1)."""
    tiny = x < 2.0 ** (1 - BIAS)
    bits = bits_of(ti.select(tiny, x * 2.0**FRACTION, x))
    exponent = (bits - bits_of(math.sqrt(0.5))) >> FRACTION
    f = ti.bit_cast(bits - (exponent << FRACTION), float) - 1.0
    n = float(ti.i32(exponent) - ti.select(tiny, FRACTION, 0))
    s = f / (2.0 + f)
    head, divisor = upper_half(s), upper_half(2.0 + f)
    rest = ((f - head * divisor) - head * (f - (divisor - 2.0))) / (2.0 + f)
    series = float(0)
    for k in ti.static(range(LOG_TERMS, 0, -1)):
        series = (series + 1 / (2 * k + 1)) * (s * s)
    high, low = sum_and_tail(n * LN2[0], 2.0 * head)
    return sum_and_tail(high, (low + n * LN2[1] + 2.0 * rest) + 2.0 * s * series)


@ti.kernel
def exp(x: float) -> float:
    return exp_with_tail(x, 0.0)


@ti.kernel
def log(x: float) -> float:
    finite = ti.select(x < math.inf, log_and_tail(x)[0], x)
    return ti.select(x > 0.0, finite, ti.select(x == 0.0, -math.inf, math.nan))


@ti.kernel
def pow(x: float, y: float) -> float:
    size = abs(x)
    high, low = log_and_tail(size)
    left, right = upper_half(high), upper_half(y)
    product, tail = sum_and_tail(left * right, left * (y - right) + (high - left + low) * y)
    result = exp_with_tail(product, tail)
    if (size == 0.0) | (size == math.inf) | (abs(y) > 2.0 ** (FRACTION + 12)):
        result = ti.select(size == 1.0, 1.0, ti.select((size > 1.0) == (y > 0.0), math.inf, 0.0))
    is_whole = ti.floor(y) == y
    if is_whole & (ti.floor(0.5 * y) != 0.5 * y):
        result = times_sign_of(result, x)
    has_none = (x != x) | (y != y) | ((x < 0.0) & (size < math.inf) & (not is_whole))
    return ti.select((y == 0.0) | (x == 1.0), 1.0, ti.select(has_none, math.nan, result))


@ti.func
def sine_series(r: float, square: float) -> float:
    """The sine of r, given minus its square; or its hyperbolic sine, given its square."""
    series = float(1)
    for k in ti.static(range(SINE_TERMS, 1, -1)):
        series = 1.0 + series * square * (1 / (2 * k * (2 * k + 1)))
    return r + r * square * series * (1 / 6)


@ti.kernel
def tanh(x: float) -> float:
    size = abs(x)
    sinh = sine_series(size, x * x)
    far = 1.0 - 2.0 / (exp_with_tail(2.0 * size, 0.0) + 1.0)
    return times_sign_of(ti.select(size > 0.625, far, sinh / ti.sqrt(1.0 + sinh * sinh)), x)


# ---- Angles ----


@ti.func
def word_of_two_over_pi(position: ti.i32) -> ti.u32:
    word = ti.u32(0)
    for k in ti.static(range(len(TWO_OVER_PI))):
        word = ti.select(position == k, ti.u32(TWO_OVER_PI[k]), word)
    return word


@ti.func
def reduce_large_angle(size: float) -> tuple[float, ti.i32]:
    """Payne and Hanek's method: only 192 bits of 2 / pi matter to the product, modulo 4."""
    whole, exponent = whole_parts(size)
    first, shift = (exponent + 62) >> 5, (exponent + 62) & 31
    high, low, carry, after = ti.u64(0), ti.u64(0), ti.u64(0), ti.u32(0)
    position = first + 6
    while position >= first:
        word = word_of_two_over_pi(position)
        factor = ti.u64((word << shift) | (after >> (32 - shift)))
        product = factor * ti.u64(ti.u32(whole)) + ti.u64(ti.u32(carry))
        carry = (carry >> 32) + (product >> 32) + factor * (ti.u64(whole) >> 32)
        low, high = (low >> 32) | (high << 32), (high >> 32) | (product << 32)
        after = word
        position -= 1
    fraction = float(ti.i64((high << 2) | (low >> 62))) + float(low << 2) * 2.0**-64
    return fraction * (math.pi / 2 * 2.0**-64), ti.i32(((high >> 61) + 1) >> 1)


@ti.func
def sine_and_cosine(x: float) -> tuple[float, float]:
    r = abs(x)
    n = nearest(r * (2 / math.pi))
    quarters = ti.i32(n)
    for piece in ti.static(HALF_PI):
        r -= n * piece
    if (abs(x) > LARGEST_REDUCED) & (abs(x) < math.inf):
        r, quarters = reduce_large_angle(abs(x))
    sine, cosine = sine_series(r, -(r * r)), float(1)
    for k in ti.static(range(SINE_TERMS, 0, -1)):
        cosine = 1.0 - cosine * (r * r) * (1 / (2 * k * (2 * k - 1)))
    turned = (quarters & 1) != 0
    sine, cosine = ti.select(turned, cosine, sine), ti.select(turned, -sine, cosine)
    sign = ti.select((quarters & 2) != 0, float(-1), float(1))
    return times_sign_of(sign * sine, x), sign * cosine


@ti.kernel
def sin(x: float) -> float:
    return sine_and_cosine(x)[0]


@ti.kernel
def cos(x: float) -> float:
    return sine_and_cosine(x)[1]


@ti.kernel
def tan(x: float) -> float:
    sine, cosine = sine_and_cosine(x)
    return sine / cosine


@ti.func
def angle_of(y: float, x: float) -> float:
    """It is a whole number of eighths of a turn, and a small angle on either side of that."""
    steep = abs(y) > abs(x)
    ratio = ti.select(steep, abs(x), abs(y)) / ti.select(steep, abs(y), abs(x))
    ratio = ti.select(abs(y) == abs(x), float(y != 0.0), ratio)
    past = ratio > math.sqrt(2) - 1
    t = ti.select(past, (ratio - 1.0) / (ratio + 1.0), ratio)
    series = float(0)
    for k in ti.static(range(ATAN_TERMS, 0, -1)):
        series = (1 / (2 * k + 1) - series) * (t * t)
    small, eighths = t - t * series, float(past)
    small, eighths = ti.select(steep, -small, small), ti.select(steep, 2.0 - eighths, eighths)
    if bits_of(x) < 0:
        small, eighths = -small, 4.0 - eighths
    return times_sign_of(eighths * QUARTER_PI[0] + (eighths * QUARTER_PI[1] + small), y)


@ti.kernel
def atan2(y: float, x: float) -> float:
    return angle_of(y, x)


@ti.kernel
def asin(x: float) -> float:
    return angle_of(x, ti.sqrt((1.0 - x) * (1.0 + x)))


@ti.kernel
def acos(x: float) -> float:
    return angle_of(ti.sqrt((1.0 - x) * (1.0 + x)), x)
