/* The private copies of the arrays that a parallel loop only updates. */
#pragma once

#include "runtime/combine.h"

typedef struct {
    tr_reducer reducer;
    tr_type type;
} tr_reduction;

enum { TR_CELL_AXIS = -1 };

/* The elements of an array that have these indices. Its other axes say which cell is meant. */
typedef struct {
    int slot, rank;
    int indices[TR_MAX_RANK]; /* Or TR_CELL_AXIS. */
    /* If `slot` is not 0, the index is instead the argument in the slot before that, plus `offset`. */
    struct {
        int slot, offset;
    } slices[TR_MAX_RANK];
    int block_stride, offset; /* Instead, for a sparse field: in elements. */
} tr_plane;

/* A dense array that the loop only updates, and where its description starts among the slots. */
typedef struct {
    tr_reduction reduction;
    int slot, rank;
    /* If there are components, a copy has `width` elements for each cell of the first, in C's order,
     * and they come first among those. No export has any. See vector/cells.c. */
    const tr_plane *components;
    int component_count, width;
    /* If these are not 0, the components are sparse fields, and the slot is that of their ledger. */
    int block_cells, capacity;
} tr_target;

/* The cells of a copy. In a copy of one whole array, each element is a cell. */
int64_t tr_count_cells(const tr_target *target, const tr_bits *slots);

static inline int tr_cell_width(const tr_target *target) { return TR_MAX(target->width, 1); }

/* Applies the cells of a copy from `first` up to `end` to the arrays themselves. */
void tr_merge_copy(const tr_target *target, const tr_bits *slots, const char *copy, int64_t first,
                   int64_t end);
