/* Tells from a call's arguments whether an outermost loop has 2^31 iterations or more. Such a call
 * gets 64-bit indices, or else a position such as `i * m + j` would wrap. */
#pragma once

#include "base/types.h"

typedef enum {
    TR_IS_CONSTANT,
    TR_IS_SCALAR,
    TR_IS_EXTENT,
    TR_IS_SUM,
    TR_IS_GAP,
    TR_IS_PRODUCT,
    TR_IS_QUOTIENT,
    TR_IS_LEAST,
    TR_IS_GREATEST,
} tr_formula_kind;

/* An integer that depends on the arguments alone, worked out with no wrapping. */
typedef struct tr_formula {
    tr_formula_kind kind;
    int64_t constant;
    int arg, axis;
    const struct tr_formula *left, *right;
} tr_formula;

typedef struct tr_long_loop {
    const tr_formula *begins[TR_MAX_RANK], *ends[TR_MAX_RANK];
    int rank;
    const struct tr_long_loop *next;
} tr_long_loop;

/* Whether this loop, or one after it in the list, is long. */
bool tr_any_is_long(const tr_long_loop *loop, const tr_arg *args);
