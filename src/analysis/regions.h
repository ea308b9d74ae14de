/* Array region analysis: for a launch's integers, a box around the elements that a kernel may read in
 * each argument, and one around those that it may write. */
#pragma once

#include "ir/ir.h"
#include "runtime/proof.h"

typedef struct {
    bool is_touched;
    int ops[TR_MAX_RANK]; /* Those of the proof that bound its indices. */
} tr_index_bounds;

typedef struct {
    tr_index_bounds read, written; /* An update reads only if its old value is used. */
    bool is_updated;
} tr_array_regions;

typedef struct tr_regions {
    tr_proof proof;
    tr_array_regions *arrays; /* By buffer. */
} tr_regions;

tr_regions *tr_find_regions(const tr_ir *ir);

typedef struct {
    int rank;
    int64_t start[TR_MAX_RANK], stop[TR_MAX_RANK];
} tr_box;

/* Returns false if it is empty. `intervals` are what tr_prove made of the proof. */
bool tr_box_of(const tr_index_bounds *region, const tr_interval *intervals, const tr_arg *array,
               tr_box *box);
