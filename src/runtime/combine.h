/* The operations that may be applied in any order, on arrays of partial results. */
#pragma once

#include "base/types.h"

typedef enum {
    TR_NO_REDUCER,
    TR_SUM,
    TR_PRODUCT,
    TR_LEAST,
    TR_GREATEST,
    TR_ALL_BITS,
    TR_ANY_BITS,
    TR_ODD_BITS
} tr_reducer;

/* The value that changes nothing: -0.0 for a float sum, since 0.0 would turn -0.0 into 0.0. */
tr_bits tr_identity(tr_reducer reducer, tr_type type);
void tr_fill_identity(tr_reducer reducer, tr_type type, void *to, int64_t count);

/* into[i] = into[i] op from[i]. Both are aligned for the type, and `from` holds no NaN that stands
 * for a least or greatest value. */
void tr_combine(tr_reducer reducer, tr_type type, void *into, const void *from, int64_t count);

/* The same for elements that are so many elements apart. */
void tr_combine_spaced(tr_reducer reducer, tr_type type, void *into, int64_t into_step,
                       const void *from, int64_t from_step, int64_t count);
