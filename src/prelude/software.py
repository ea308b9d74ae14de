"""Software arithmetic: exact operations, for a target that lacks them or has only rough ones.

This file is kernel text, embedded in the compiler. A kernel here replaces the operator of its name
for operands of that type. The compiler itself needs some f64, as in a long sum of f32 terms.
"""

import treadle as ti

SIGN, INFINITY, NAN = 2**63, 0x7FF << 52, 0xFFF << 51


@ti.kernel
def raw_div_u64(a: ti.u64, b: ti.u64) -> ti.u64:
    quotient = ti.u64(ti.raw_div(ti.u32(a), ti.u32(b)))
    if (a | b) >> 32 != 0:
        quotient, rest, left = a, ti.u64(0), 64
        while left > 0:
            spills = rest >> 63 != 0
            rest = (rest << 1) | (quotient >> 63)
            fits = spills | (rest >= b)
            rest = ti.select(fits, rest - b, rest)
            quotient = (quotient << 1) | ti.u64(fits)
            left -= 1
    return quotient


@ti.kernel
def raw_div_i64(a: ti.i64, b: ti.i64) -> ti.i64:
    size = ti.i64(ti.raw_div(ti.u64(abs(a)), ti.u64(abs(b))))
    return ti.select((a ^ b) < 0, -size, size)


# ---- Taking floats apart, and putting them together ----


@ti.func
def leading_zeros(x: ti.u64) -> ti.i32:
    is_short = x >> 32 == 0
    word = ti.select(is_short, ti.u32(x), ti.u32(x >> 32))
    for step in ti.static((1, 2, 4, 8, 16)):
        word |= word >> step
    return ti.select(is_short, 64, 32) - ti.i32(ti.math.popcnt(word))


@ti.func
def parts_of(size: ti.u64, fraction: ti.template(), bias: ti.template()) -> tuple[ti.u64, ti.i32]:
    """Returns m and n such that the float with these bits is m * 2**n."""
    exponent = ti.max(ti.i32(size >> fraction), 1)
    return size - (ti.u64(exponent - 1) << fraction), exponent - bias - fraction


@ti.func
def rounded(m: ti.u64, n: ti.i32, fraction: ti.template(), bias: ti.template()) -> ti.u64:
    """The bits of the float nearest to m * 2**n. The last bit of m stands for all lost ones."""
    zeros = leading_zeros(m)
    top, exponent = m << zeros, n - zeros + 63 + bias
    dropped = 63 - fraction + ti.max(1 - exponent, 0)
    kept, rest = top >> dropped, top << (64 - dropped)
    kept += ti.u64((rest | (kept & 1)) > ti.u64(SIGN))
    bits = (ti.u64(ti.min(ti.max(exponent - 1, 0), 2 * bias + 1)) << fraction) + kept
    return ti.select(m == 0, m, ti.min(bits, ti.u64(2 * bias + 1) << fraction))


@ti.func
def sign_of(x: ti.f64) -> ti.u64:
    return ti.bit_cast(x, ti.u64) & ti.u64(SIGN)


@ti.func
def size_of(x: ti.f64) -> ti.u64:
    return ti.bit_cast(x, ti.u64) & ti.u64(SIGN - 1)


@ti.func
def normal_parts(x: ti.f64) -> tuple[ti.u64, ti.i32]:
    """Here m has its highest bit set."""
    m, n = parts_of(size_of(x), 52, 1023)
    zeros = leading_zeros(m)
    return m << zeros, n - zeros


@ti.func
def is_infinite(x: ti.f64):
    return size_of(x) == ti.u64(INFINITY)


@ti.func
def has_nan(a: ti.f64, b: ti.f64):
    return ti.max(size_of(a), size_of(b)) > ti.u64(INFINITY)


@ti.func
def made_of(sign: ti.u64, size: ti.u64, is_nan) -> ti.f64:
    return ti.bit_cast(ti.select(is_nan, ti.u64(NAN), sign | size), ti.f64)


# ---- Arithmetic ----


@ti.kernel
def neg_f64(a: ti.f64) -> ti.f64:
    return ti.bit_cast(ti.bit_cast(a, ti.u64) ^ ti.u64(SIGN), ti.f64)


@ti.kernel
def abs_f64(a: ti.f64) -> ti.f64:
    return ti.bit_cast(size_of(a), ti.f64)


@ti.kernel
def add_f64(a: ti.f64, b: ti.f64) -> ti.f64:
    large = ti.select(size_of(a) < size_of(b), b, a)
    small = ti.select(size_of(a) < size_of(b), a, b)
    m, n = parts_of(size_of(large), 52, 1023)
    other, place = parts_of(size_of(small), 52, 1023)
    gap = ti.min(n - place, 63)
    aligned = (other << 10) >> gap
    aligned |= ti.u64(aligned << gap != other << 10)
    opposed = sign_of(a) != sign_of(b)
    total = (m << 10) + ti.select(opposed, -aligned, aligned)
    size = ti.select(is_infinite(large), size_of(large), rounded(total, n - 10, 52, 1023))
    sign = ti.select(total == 0, sign_of(a) & sign_of(b), sign_of(large))
    return made_of(sign, size, has_nan(a, b) | (is_infinite(small) & opposed))


@ti.kernel
def sub_f64(a: ti.f64, b: ti.f64) -> ti.f64:
    return a + -b


@ti.kernel
def mul_f64(a: ti.f64, b: ti.f64) -> ti.f64:
    x, n = normal_parts(a)
    y, place = normal_parts(b)
    x0, x1, y0, y1 = ti.u64(ti.u32(x)), x >> 32, ti.u64(ti.u32(y)), y >> 32
    first = x1 * y0 + ((x0 * y0) >> 32)
    second = x0 * y1 + ti.u64(ti.u32(first))
    product = (x1 * y1 + (first >> 32) + (second >> 32)) | ti.u64(x * y != 0)
    overflows = is_infinite(a) | is_infinite(b)
    size = ti.select(overflows, ti.u64(INFINITY), rounded(product, n + place + 64, 52, 1023))
    return made_of(sign_of(a) ^ sign_of(b), size, has_nan(a, b) | (overflows & (product == 0)))


@ti.kernel
def div_f64(a: ti.f64, b: ti.f64) -> ti.f64:
    rest, n = normal_parts(a)
    divisor, place = normal_parts(b)
    rest, divisor, quotient, left = rest >> 1, divisor >> 1, ti.u64(0), 14
    while left > 0:
        for _ in ti.static(range(4)):
            fits = rest >= divisor
            rest = ti.select(fits, rest - divisor, rest) << 1
            quotient = (quotient << 1) | ti.u64(fits)
        left -= 1
    size = rounded(quotient | ti.u64(rest != 0), n - place - 55, 52, 1023)
    overflows, vanishes = is_infinite(a) | (size_of(b) == 0), is_infinite(b) | (size_of(a) == 0)
    size = ti.select(overflows, ti.u64(INFINITY), ti.select(vanishes, ti.u64(0), size))
    return made_of(sign_of(a) ^ sign_of(b), size, has_nan(a, b) | (overflows & vanishes))


@ti.kernel
def sqrt_f64(a: ti.f64) -> ti.f64:
    m, n = normal_parts(a)
    m, n = m >> (n & 1), n + (n & 1)
    root, rest, left = ti.u64(0), ti.u64(0), 56
    while left > 0:
        rest, m, trial = (rest << 2) | (m >> 62), m << 2, (root << 2) | 1
        root = (root << 1) | ti.u64(rest >= trial)
        rest = ti.select(rest >= trial, rest - trial, rest)
        left -= 1
    size = rounded(root | ti.u64(rest != 0), (n >> 1) - 24, 52, 1023)
    size = ti.select(is_infinite(a), size_of(a), size)
    return made_of(sign_of(a), size, has_nan(a, a) | (a < 0.0))


@ti.kernel
def floor_f64(a: ti.f64) -> ti.f64:
    size, is_negative = size_of(a), sign_of(a) != 0
    exponent = ti.i32(size >> 52) - 1023
    fraction = ti.u64(2**52 - 1) >> ti.max(exponent, 0)
    whole = (size + ti.select(is_negative, fraction, ti.u64(0))) & ~fraction
    one = ti.select(is_negative & (size != 0), ti.u64(1023 << 52), ti.u64(0))
    return made_of(sign_of(a), ti.select(exponent < 0, one, whole), False)


@ti.kernel
def ceil_f64(a: ti.f64) -> ti.f64:
    return -ti.floor(-a)


@ti.kernel
def rint_f64(a: ti.f64) -> ti.f64:
    whole = ti.select(abs(a) < 2.0**52, abs(a) + 2.0**52 - 2.0**52, a)
    return made_of(sign_of(a), size_of(whole), False)


# ---- Comparisons ----


@ti.func
def rank_of(x: ti.f64) -> ti.i64:
    return ti.select(sign_of(x) != 0, -ti.i64(size_of(x)), ti.i64(size_of(x)))


@ti.kernel
def eq_f64(a: ti.f64, b: ti.f64) -> bool:
    return (rank_of(a) == rank_of(b)) & (not has_nan(a, b))


@ti.kernel
def ne_f64(a: ti.f64, b: ti.f64) -> bool:
    return (rank_of(a) != rank_of(b)) | has_nan(a, b)


@ti.kernel
def lt_f64(a: ti.f64, b: ti.f64) -> bool:
    return (rank_of(a) < rank_of(b)) & (not has_nan(a, b))


@ti.kernel
def le_f64(a: ti.f64, b: ti.f64) -> bool:
    return (rank_of(a) <= rank_of(b)) & (not has_nan(a, b))


@ti.kernel
def gt_f64(a: ti.f64, b: ti.f64) -> bool:
    return b < a


@ti.kernel
def ge_f64(a: ti.f64, b: ti.f64) -> bool:
    return b <= a


# ---- Conversions. A float becomes the u64 of its size, if that can hold it. ----


@ti.kernel
def u64_to_f32(a: ti.u64) -> ti.f32:
    return ti.bit_cast(ti.u32(rounded(a, 0, 23, 127)), ti.f32)


@ti.kernel
def u64_to_f64(a: ti.u64) -> ti.f64:
    return ti.bit_cast(rounded(a, 0, 52, 1023), ti.f64)


@ti.kernel
def f32_to_u64(a: ti.f32) -> ti.u64:
    m, n = parts_of(ti.u64(ti.bit_cast(a, ti.u32) & 0x7FFFFFFF), 23, 127)
    return ti.select(n < 0, m >> -n, m << n)


@ti.kernel
def f64_to_u64(a: ti.f64) -> ti.u64:
    m, n = parts_of(size_of(a), 52, 1023)
    return ti.select(n < 0, m >> -n, m << n)


@ti.kernel
def f32_to_f64(a: ti.f32) -> ti.f64:
    bits = ti.u64(ti.bit_cast(a, ti.u32))
    size = bits & 0x7FFFFFFF
    wide = (size << 29) + ti.u64((1023 - 127) << 52)
    wide = ti.select(size >= 0xFF << 23, wide | ti.u64(INFINITY), ti.select(size == 0, size, wide))
    if (size != 0) & (size < 1 << 23):
        wide = rounded(size, -149, 52, 1023)
    return made_of((bits >> 31) << 63, wide, False)


@ti.kernel
def f64_to_f32(a: ti.f64) -> ti.f32:
    m, n = parts_of(size_of(a), 52, 1023)
    size = ti.select(has_nan(a, a), ti.u64(0x1FF << 22), rounded(m, n, 23, 127))
    return ti.bit_cast(ti.u32(size | (sign_of(a) >> 32)), ti.f32)


# ---- A GPU's f32 quotient may be a few ulps off, so that 6 / 3 is below 2. Integers give its exact
# remainder, which is small, so they may wrap. The same holds for a square root. ----


@ti.func
def exponent_of(x: ti.f32) -> ti.i32:
    return ((ti.bit_cast(x, ti.i32) >> 23) & 0xFF) - 150


@ti.func
def significand_of(x: ti.f32) -> ti.i32:
    return (ti.bit_cast(x, ti.i32) & 0x7FFFFF) | 0x800000


@ti.func
def is_normal(x: ti.f32):
    return ti.u32(exponent_of(x) + 149) < 254


@ti.func
def corrected(estimate: ti.f32, ulps: ti.f32, applies) -> ti.f32:
    signed_power = ti.bit_cast(ti.bit_cast(estimate, ti.i32) & -(1 << 23), ti.f32)
    better = estimate + ulps * 2.0**-23 * signed_power
    return ti.select(
        applies & is_normal(estimate) & (exponent_of(estimate) > -100), better, estimate
    )


@ti.func
def better_quotient(a: ti.f32, b: ti.f32, estimate: ti.f32) -> ti.f32:
    shift = (exponent_of(a) - exponent_of(b) - exponent_of(estimate)) & 31
    rest = (significand_of(a) << shift) - significand_of(estimate) * significand_of(b)
    return corrected(estimate, rest / significand_of(b), is_normal(a) & is_normal(b))


@ti.func
def better_root(a: ti.f32, estimate: ti.f32) -> ti.f32:
    root = significand_of(estimate)
    rest = (significand_of(a) << ((exponent_of(a) - 2 * exponent_of(estimate)) & 31)) - root * root
    return corrected(estimate, rest / root * (0.5 - 2.0**-25), is_normal(a))  # Never quite a tie.


@ti.kernel
def div_f32(a: ti.f32, b: ti.f32) -> ti.f32:
    return better_quotient(a, b, a / b)


@ti.kernel
def sqrt_f32(a: ti.f32) -> ti.f32:
    return better_root(a, ti.sqrt(a))
