/* What a launch might prove about a kernel from its extents and integer arguments. The kernel is
 * compiled for the set of claims that hold, so a claim that fails costs speed and nothing else. */
#pragma once

#include "ir/ir.h"
#include "runtime/proof.h"

typedef struct {
    enum {
        TR_IN_RANGE,    /* This BOUNDS never fails. */
        TR_NO_WRAP,     /* This part of an index or a loop's bound does not overflow. */
        TR_APART,       /* No iterations meet that differ on this axis of a parallel loop. */
        TR_SPANS,       /* This loop ends at the extent of an axis of a buffer. */
        TR_SHORT,       /* This loop has few iterations. */
        TR_SINGLE,      /* This side of a product has one iteration at most. */
        TR_BRIEF,       /* This inner loop has not many. */
        TR_SLIM,        /* This loop would leave idle half of a step of several vectors. */
        TR_SMALL,       /* This parallel loop is small for a GPU. */
        TR_MODEST,      /* This product, or this row of a pipeline, is of modest size. */
        TR_SHALLOW,     /* This product has not very many terms, or this inner loop on a GPU. */
        TR_BROAD,       /* It has many elements. */
        TR_NARROW,      /* This row of a pipeline is only a few vectors long. */
        TR_WORTH_TABLE, /* This tested gather is made many times for each element. */
        TR_SAME_END,    /* This loop ends where the other does, which is in the nest before. */
    } kind;
    tr_node *node;
    const tr_buffer *buffer;
    int axis;
    const tr_node *other;
} tr_claim;

typedef struct {
    tr_proof proof;
    TR_LIST(tr_claim) claims;
    TR_LIST(int) slots; /* All that the proof reads. */
} tr_claims;

/* A parallel loop is small if it has fewer iterations than `small_space`, which may be 0. */
tr_claims tr_find_claims(const tr_ir *ir, int64_t small_space);

/* Applies the claims that hold to `copy`, which must have just been cloned from their kernel. */
void tr_assume_claims(tr_ir *copy, const tr_claims *claims, const uint8_t *holds);
