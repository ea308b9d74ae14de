/* Interleaved accesses: lanes that lie a small, fixed number of elements apart: in an (n, 3) array
 * of points, at `2 * i`, in a strided view, or backwards. They cover one run of memory, which whole
 * vectors can load and store. We call the stretch from one lane to the next a record. */
#pragma once

#include "analysis/variation.h"

typedef struct {
    int members; /* Elements in a record; -1 for a backward walk, and 0 if there are no records. */
    int member;  /* The one that the access names, counted from `start`. */
    bool whole;  /* All members may be touched. */
    tr_node *start[TR_MAX_RANK]; /* The indices of member 0; NULL stands for zero. */
    /* A write that is one of a row of writes to every member waits for the last of them. */
    const tr_node *writes[TR_MAX_MEMBERS];
} tr_records;

/* Writing only some members takes a machine with masks. */
tr_records tr_records_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *access,
                         bool has_masks);
