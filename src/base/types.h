/* The scalar types, and the form in which a value of one is held. */
#pragma once

#include "treadle.h"

#include <string.h>

/* What an array's annotation says of an index out of range. types.py lists the names in order. */
typedef enum { TR_AS_OPTIONS_SAY, TR_ALWAYS_CLAMP, TR_ALWAYS_CHECK } tr_boundary;

/* A value in 64 bits. Integers are extended by their own sign; all float types hold a double, so
 * that this is the same as a tr_scalar. */
typedef uint64_t tr_bits;
__extension__ typedef __int128 tr_wide; /* Holds any value of any integer type. */

typedef struct {
    const char *name, *long_name;
    int bits, bytes;
    bool is_signed, is_float;
} tr_type_info;

extern const tr_type_info tr_types[TR_F64 + 1];

static inline const char *tr_type_name(tr_type type) { return tr_types[type].name; }
static inline bool tr_is_float(tr_type type) { return type >= TR_F16; }
static inline bool tr_is_integer(tr_type type) { return type >= TR_I8 && type <= TR_U64; }
static inline bool tr_is_signed(tr_type type) { return tr_types[type].is_signed; }

enum { TR_HALF_OVERFLOW = 65520 }; /* The least number that rounds to infinity as an f16. */
double tr_round_to_half(double value);

static inline double tr_bits_float(tr_bits bits) { return (tr_scalar){.u = bits}.f; }
static inline tr_bits tr_float_bits(tr_type type, double value) {
    if (type == TR_F16) value = tr_round_to_half(value);
    return (tr_scalar){.f = type == TR_F32 ? (float)value : value}.u;
}
static inline tr_wide tr_bits_int(tr_type type, tr_bits bits) {
    return tr_is_signed(type) ? (tr_wide)(int64_t)bits : (tr_wide)bits;
}

tr_wide tr_type_min(tr_type type);
tr_wide tr_type_max(tr_type type);
bool tr_type_holds(tr_type type, tr_wide value);
tr_type tr_int_type(int bits, bool is_signed);

/* Keeps the low bits that an integer type has room for. */
tr_bits tr_wrap(tr_type type, uint64_t value);

/* Moves a value between memory of any alignment and tr_bits. */
tr_bits tr_read_element(tr_type type, const void *from);
void tr_write_element(tr_type type, void *to, tr_bits bits);

int64_t tr_gcd(int64_t a, int64_t b); /* Never negative. */

#define TR_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define TR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TR_MAX(a, b) ((a) > (b) ? (a) : (b))
