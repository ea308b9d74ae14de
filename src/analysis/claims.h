/* Run-time specialisation: what a launch might prove from its extents and integer arguments. A
 * kernel is compiled for the claims that hold, so one that fails costs speed and nothing else. */
#pragma once

#include "analysis/intervals.h"
#include "analysis/linear.h"

typedef struct {
    enum {
        TR_IN_RANGE, /* This BOUNDS never fails. */
        TR_NO_WRAP,  /* This part of an index or a loop's bound does not overflow. */
        TR_APART,    /* No iterations meet that differ on this axis of a parallel loop. */
        TR_SPANS,    /* This loop ends at the extent of an axis of a buffer. */
        TR_SAME_END, /* This loop ends where the other does, which is in the nest before. */
        /* The rest are size hints, which no result depends on. */
        TR_BELOW,        /* This measure of a loop is below the limit. */
        TR_MANY_RESULTS, /* The result of this product has `limit` elements or more. */
        TR_WORTH_TABLE,  /* This tested gather is made many times for each element. */
        TR_CROWDED,      /* This scatter reaches each element of its array many times. */
    } kind;
    tr_node *node;
    const tr_buffer *buffer;
    int axis;
    const tr_node *other;
    tr_measure measure;
    int limit;
} tr_claim;

typedef struct {
    tr_proof proof;
    TR_LIST(tr_claim) claims;
    TR_LIST(int) slots; /* All that the proof reads. */
} tr_claims;

/* A parallel loop is small if it has fewer iterations than `small_space`, which may be 0. */
tr_claims tr_find_claims(const tr_ir *ir, int small_space);
tr_ir *tr_clone_assuming(tr_ctx *cx, const tr_ir *ir, const tr_claims *all, const uint8_t *holds);

/* ---- Between claims.c and hints.c ---- */

typedef struct {
    const tr_ir *ir;
    int small_space;
    tr_prover *p;
    tr_claims found;
    bool *is_relied_on; /* By id: a schedule may take it not to wrap. */
} tr_finder;

static inline tr_range tr_exactly(tr_finder *f, int64_t x) { return tr_just_number(f->p, x); }
static inline tr_range tr_apply(tr_finder *f, tr_proof_op_kind kind, tr_range a, tr_range b) {
    return tr_combine_ranges(f->p, kind, TR_I64, a, b);
}
void tr_add_claim(tr_finder *f, tr_claim claim, tr_proof_op_kind kind, tr_range a, tr_range b);
tr_range tr_range_of_sum(tr_finder *f, const tr_linear *x);
void tr_claim_sizes(tr_finder *f, tr_node *n);
