#include "runtime/combine.h"

#include <math.h>

/* A minimum or a maximum ignores a NaN. An infinity would take the place of one. */
tr_bits tr_identity(tr_reducer reducer, tr_type type) {
    bool real = tr_is_float(type);
    switch (reducer) {
    case TR_SUM: return real ? tr_float_bits(type, -0.0) : 0;
    case TR_PRODUCT: return real ? tr_float_bits(type, 1) : 1;
    case TR_LEAST: return real ? tr_float_bits(type, NAN) : (tr_bits)tr_type_max(type);
    case TR_GREATEST: return real ? tr_float_bits(type, NAN) : (tr_bits)tr_type_min(type);
    case TR_ALL_BITS: return tr_wrap(type, UINT64_MAX);
    case TR_ANY_BITS:
    case TR_ODD_BITS:
    case TR_NO_REDUCER: break;
    }
    return 0;
}

void tr_fill_identity(tr_reducer reducer, tr_type type, void *to, int64_t count) {
    enum { PATTERN_BYTES = 4096 }; /* Small enough to stay in the nearest cache. */
    size_t done = (size_t)tr_types[type].bytes, total = done * (size_t)count;
    if (count) tr_write_element(type, to, tr_identity(reducer, type));
    for (size_t piece; done < total; done += piece) {
        piece = TR_MIN(TR_MIN(done, (size_t)PATTERN_BYTES), total - done);
        memcpy((char *)to + done, to, piece);
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are type names. */
#define EACH(T, expression)                                                                        \
    for (int64_t i = 0; i < count; i++) {                                                          \
        T a = ((T *)into)[i * into_step], b = ((const T *)from)[i * from_step];                    \
        ((T *)into)[i * into_step] = (T)(expression);                                              \
    }                                                                                              \
    return

/* `U` is the type in which sums and products wrap instead of overflowing. */
#define ARITHMETIC(T, U)                                                                           \
    case TR_SUM: EACH(T, (U)a + (U)b);                                                             \
    case TR_PRODUCT: EACH(T, (U)a *(U)b);                                                          \
    case TR_LEAST: EACH(T, a <= b || isnan((double)b) ? a : b);                                    \
    case TR_GREATEST:                                                                              \
        EACH(T, a >= b || isnan((double)b) ? a : b)

#define INTEGERS(T, U)                                                                             \
    switch (reducer) {                                                                             \
        ARITHMETIC(T, U);                                                                          \
    case TR_ALL_BITS: EACH(T, (a & b));                                                            \
    case TR_ANY_BITS: EACH(T, a | b);                                                              \
    case TR_ODD_BITS: EACH(T, a ^ b);                                                              \
    default: return;                                                                               \
    }

#define FLOATS(T)                                                                                  \
    switch (reducer) {                                                                             \
        ARITHMETIC(T, T);                                                                          \
    default: return;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* So that steps of one give vector code. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE void combine_each(tr_reducer reducer, tr_type type, void *restrict into,
                                       int64_t into_step, const void *restrict from,
                                       int64_t from_step, int64_t count) {
    switch (type) {
    case TR_I8: INTEGERS(int8_t, uint32_t)
    case TR_BOOL:
    case TR_U8: INTEGERS(uint8_t, uint32_t)
    case TR_I16: INTEGERS(int16_t, uint32_t)
    case TR_U16: INTEGERS(uint16_t, uint32_t)
    case TR_I32: INTEGERS(int32_t, uint32_t)
    case TR_U32: INTEGERS(uint32_t, uint32_t)
    case TR_I64: INTEGERS(int64_t, uint64_t)
    case TR_U64: INTEGERS(uint64_t, uint64_t)
    case TR_F32: FLOATS(float)
    case TR_F64: FLOATS(double)
    case TR_F16: /* It is reduced in f32, and gets no private copies. */
    case TR_VOID: return;
    }
}

void tr_combine(tr_reducer reducer, tr_type type, void *into, const void *from, int64_t count) {
    combine_each(reducer, type, into, 1, from, 1, count);
}

void tr_combine_spaced(tr_reducer reducer, tr_type type, void *into, int64_t into_step,
                       const void *from, int64_t from_step, int64_t count) {
    combine_each(reducer, type, into, into_step, from, from_step, count);
}
