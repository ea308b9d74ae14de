/* Decides, from a launch's extents and integer arguments, which claims about a kernel hold: that an
 * index stays in range, for one. The compiler writes the operations; each gives an interval. */
#pragma once

#include "base/types.h"

typedef enum {
    TR_PROOF_RANGE, /* [low, high] */
    TR_PROOF_SLOT,  /* The integer in slot `a`. */
    TR_PROOF_LOOP,  /* The values of range(a, b). */
    TR_PROOF_ADD,
    TR_PROOF_SUB,
    TR_PROOF_MUL,
    TR_PROOF_DIV, /* Rounding down. */
    TR_PROOF_MOD,
    TR_PROOF_SHR,
    TR_PROOF_SHL,
    TR_PROOF_AND,
    TR_PROOF_XOR,
    TR_PROOF_MIN,
    TR_PROOF_MAX,
    TR_PROOF_ABS,
    TR_PROOF_CAST,
    TR_PROOF_EITHER,
    /* The values of `a` that can stand in this relation to `b`. */
    TR_PROOF_BELOW,
    TR_PROOF_AT_MOST,
    TR_PROOF_ABOVE,
    TR_PROOF_AT_LEAST,
    TR_PROOF_UNEQUAL,
    /* Claims, numbered in the order in which they appear. */
    TR_CLAIM_INDEX, /* 0 <= a < b */
    TR_CLAIM_EQUAL, /* a and b are one and the same number. */
} tr_proof_op_kind;

typedef struct {
    int64_t low, high; /* Empty if low > high. */
} tr_interval;

typedef struct {
    tr_proof_op_kind kind;
    int a, b;          /* Earlier operations. */
    tr_interval range; /* What the result's type can hold; past that it wraps to anything. */
} tr_proof_op;

typedef struct {
    const tr_proof_op *ops;
    int op_count, claim_count;
} tr_proof;

/* Sets holds[k] to 1 or 0 for each claim. `work` has room for an interval per operation. */
void tr_prove(const tr_proof *proof, const tr_bits *slots, tr_interval *work, uint8_t *holds);

/* So many intervals have room for `work`, and for `holds` after it. */
static inline size_t tr_proof_room(const tr_proof *proof) {
    return (size_t)proof->op_count + (size_t)proof->claim_count / sizeof(tr_interval) + 1;
}
