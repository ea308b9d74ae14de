#include "base/types.h"

#include <math.h>

const tr_type_info tr_types[TR_F64 + 1] = {
    [TR_VOID] = {"void", "void", 0, 0, false, false},
    [TR_BOOL] = {"u1", "uint1", 1, 1, false, false},
    [TR_I8] = {"i8", "int8", 8, 1, true, false},
    [TR_U8] = {"u8", "uint8", 8, 1, false, false},
    [TR_I16] = {"i16", "int16", 16, 2, true, false},
    [TR_U16] = {"u16", "uint16", 16, 2, false, false},
    [TR_I32] = {"i32", "int32", 32, 4, true, false},
    [TR_U32] = {"u32", "uint32", 32, 4, false, false},
    [TR_I64] = {"i64", "int64", 64, 8, true, false},
    [TR_U64] = {"u64", "uint64", 64, 8, false, false},
    [TR_F16] = {"f16", "float16", 16, 2, true, true},
    [TR_F32] = {"f32", "float32", 32, 4, true, true},
    [TR_F64] = {"f64", "float64", 64, 8, true, true},
};

tr_wide tr_type_max(tr_type type) {
    return ((tr_wide)1 << (tr_types[type].bits - tr_is_signed(type))) - 1;
}

tr_wide tr_type_min(tr_type type) { return tr_is_signed(type) ? -tr_type_max(type) - 1 : 0; }

bool tr_type_holds(tr_type type, tr_wide value) {
    return value >= tr_type_min(type) && value <= tr_type_max(type);
}

tr_type tr_int_type(int bits, bool is_signed) {
    tr_type type = TR_I8;
    while (tr_types[type].bits != bits || tr_is_signed(type) != is_signed) type++;
    return type;
}

tr_bits tr_wrap(tr_type type, uint64_t value) {
    int spare = 64 - tr_types[type].bits;
    value <<= spare;
    return tr_is_signed(type) ? (uint64_t)((int64_t)value >> spare) : value >> spare;
}

/* That of an f16's leading bit; subnormal ones count as having the least normal exponent. */
static int half_exponent(double value) { return TR_MAX(ilogb(value), -14); }

double tr_round_to_half(double value) {
    if (!(fabs(value) < TR_HALF_OVERFLOW)) return value * INFINITY;
    double last_bit = ldexp(1, half_exponent(value) - 10);
    return nearbyint(value / last_bit) * last_bit;
}

static double decode_half(uint64_t half) {
    int exponent = (int)(half >> 10 & 31), fraction = (int)(half & 1023);
    double size = exponent == 31
                      ? tr_bits_float(tr_float_bits(TR_F64, INFINITY) | (tr_bits)fraction << 42)
                  : exponent ? ldexp(1024 + fraction, exponent - 25)
                             : ldexp(fraction, -24);
    return copysign(size, half >> 15 ? -1 : 1);
}

static uint64_t encode_half(double value) {
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value)) return sign | (tr_float_bits(TR_F64, value) >> 42 & 0x7FFF);
    int exponent = half_exponent(value);
    return sign | (uint64_t)((exponent + 14) * 1024 + ldexp(fabs(value), 10 - exponent));
}

/* Both of these take the machine to be little-endian, as every target is. */
tr_bits tr_read_element(tr_type type, const void *from) {
    if (type == TR_F32) {
        float value;
        memcpy(&value, from, sizeof value);
        return tr_float_bits(TR_F64, value);
    }
    uint64_t raw = 0;
    memcpy(&raw, from, (size_t)tr_types[type].bytes);
    if (type == TR_F16) return tr_float_bits(TR_F64, decode_half(raw));
    return type == TR_BOOL ? raw != 0 : tr_wrap(type, raw);
}

void tr_write_element(tr_type type, void *to, tr_bits bits) {
    if (type == TR_F16) bits = encode_half(tr_bits_float(bits));
    if (type == TR_F32) {
        float value = (float)tr_bits_float(bits);
        memcpy(to, &value, sizeof value);
    } else {
        memcpy(to, &bits, (size_t)tr_types[type].bytes);
    }
}

int64_t tr_gcd(int64_t a, int64_t b) { return b ? tr_gcd(b, a % b) : TR_MAX(a, -a); }
