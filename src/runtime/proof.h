/* Decides, from a launch's extents and integer arguments, which claims about a kernel hold: that an
 * index stays in range, for one. The compiler writes the steps; each gives an interval. */
#pragma once

#include "base/types.h"

typedef enum {
    TR_STEP_RANGE, /* [low, high] */
    TR_STEP_SLOT,  /* The integer in slot `a`. */
    TR_STEP_LOOP,  /* The values of range(a, b). */
    TR_STEP_ADD,
    TR_STEP_SUB,
    TR_STEP_MUL,
    TR_STEP_DIV, /* Rounding down. */
    TR_STEP_MOD,
    TR_STEP_SHR,
    TR_STEP_SHL,
    TR_STEP_AND,
    TR_STEP_XOR,
    TR_STEP_MIN,
    TR_STEP_MAX,
    TR_STEP_ABS,
    TR_STEP_CAST,
    TR_STEP_EITHER,
    /* The values of `a` that can stand in this relation to `b`. */
    TR_STEP_BELOW,
    TR_STEP_AT_MOST,
    TR_STEP_ABOVE,
    TR_STEP_AT_LEAST,
    TR_STEP_UNEQUAL,
    /* Claims, numbered in the order in which they appear. */
    TR_CLAIM_INDEX, /* 0 <= a < b */
    TR_CLAIM_EQUAL, /* a and b are one and the same number. */
} tr_step_kind;

typedef struct {
    int64_t low, high; /* Empty if low > high. */
} tr_interval;

typedef struct {
    tr_step_kind kind;
    int a, b;          /* Earlier steps. */
    tr_interval range; /* What the result's type can hold; past that it wraps to anything. */
} tr_step;

typedef struct {
    const tr_step *steps;
    int step_count, claim_count;
} tr_proof;

/* Sets holds[k] to 1 or 0 for each claim. `work` has room for an interval per step. */
void tr_prove(const tr_proof *proof, const tr_bits *slots, tr_interval *work, uint8_t *holds);
