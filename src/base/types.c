#include "base/types.h"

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

/* Both of these take the machine to be little-endian, as every target is. */
tr_bits tr_read_element(tr_type type, const void *from) {
    if (type == TR_F32) {
        float value;
        memcpy(&value, from, sizeof value);
        return tr_float_bits(TR_F64, value);
    }
    uint64_t raw = 0;
    memcpy(&raw, from, (size_t)tr_types[type].bytes);
    return type == TR_BOOL ? raw != 0 : tr_wrap(type, raw);
}

void tr_write_element(tr_type type, void *to, tr_bits bits) {
    if (type == TR_F32) {
        float value = (float)tr_bits_float(bits);
        memcpy(to, &value, sizeof value);
    } else {
        memcpy(to, &bits, (size_t)tr_types[type].bytes);
    }
}
