/* What the files that lower sparse trees share. ir/tree.h describes the trees. */
#pragma once

#include "ir/build.h"
#include "ir/tree.h"

/* An entry of a table is 0 if its cell is inactive, and 1 while a thread is finding it a block.
 * Blocks 0 and 1 are all zeros and are never written, so a read needs no branch. */
enum { TR_CLAIMED = 1, TR_FIRST_BLOCK = 2 };

/* A ledger is a level's record of its blocks. It starts with these words. */
typedef enum {
    TR_MADE,    /* Blocks that have ever been used. They come first. */
    TR_FREE,    /* How many of those are on the free list. */
    TR_TAKEN,   /* Of a chunk level: blocks taken since the last collection. */
    TR_DROPPED, /* Cells deactivated since then, here or above. */
    TR_STALE,   /* Whether the block list is out of date. */
    TR_LISTED,  /* Its length. */
    TR_LEDGER_HEAD = 16,
} tr_ledger_word;

/* Then come these, each with a word for each block, but for the last two. */
typedef enum {
    TR_HOMES, /* 1 + the offset of its entry in the table, or 0 if it is free. */
    TR_FREE_LIST,
    TR_BLOCK_LIST, /* The active blocks, in an order that depends only on their cells. */
    TR_ORIGINS,    /* The indices of each block's cell. */
    TR_COUNTS,     /* For making the block list on a GPU. */
} tr_ledger_part;

/* Indices of type i32, by the number of the axis. Those of axes that a level lacks are not read. */
typedef struct {
    tr_node *at[TR_MAX_RANK];
} tr_cell;

#define TR_EACH_AXIS(axis, level)                                                                  \
    for (int axis = 0; axis < TR_MAX_RANK; axis++)                                                 \
        if (tr_has_axis(level, axis))

static inline tr_node *tr_i32(tr_builder *b, int64_t value) {
    return tr_const(b->ir, TR_I32, (tr_bits)value);
}
static inline tr_node *tr_with_int(tr_builder *b, tr_op op, tr_node *x, int64_t y) {
    return tr_binary(b, op, x, tr_i32(b, y));
}
static inline bool tr_has_own_blocks(const tr_snode *level) { return level->ledger; }

/* ---- cells.c. A `block` is NULL where there is no holder. ---- */

const tr_snode *tr_holder_of(const tr_snode *level); /* The nearest with blocks, or NULL. */
const tr_snode *tr_list_in(const tr_snode *level);   /* The dynamic level below its holder. */
const tr_snode *tr_mask_over(const tr_snode *level); /* The lowest bitmasked one there. */
bool tr_is_at_or_below(const tr_snode *level, const tr_snode *above);

/* How many of a level's cells lie along one of `above`, which may be NULL for the whole tree. */
int64_t tr_cells_along(const tr_snode *level, const tr_snode *above, int axis);
int64_t tr_cells_within(const tr_snode *level, const tr_snode *above);

tr_node *tr_quotient(tr_builder *b, tr_node *natural, int64_t divisor);
tr_node *tr_remainder(tr_builder *b, tr_node *natural, int64_t divisor);
tr_cell tr_cell_above(tr_builder *b, const tr_snode *level, const tr_cell *cell,
                      const tr_snode *above);

tr_node *tr_offset_of(tr_builder *b, const tr_buffer *array, tr_node *block, const tr_cell *cell);
tr_node *tr_load_at(tr_builder *b, const tr_buffer *array, tr_node *offset);
tr_node *tr_store_at(tr_builder *b, const tr_buffer *array, tr_node *offset, tr_node *value);
tr_node *tr_update_at(tr_builder *b, tr_op op, const tr_buffer *array, tr_node *offset,
                      tr_node *value);

/* The block of `holder` that a cell of `level` is in. */
tr_node *tr_find_block(tr_builder *b, const tr_snode *level, const tr_cell *cell,
                       const tr_snode *holder);
tr_node *tr_load_cell(tr_builder *b, const tr_buffer *array, const tr_cell *cell);
tr_node *tr_is_real_block(tr_builder *b, tr_node *block);
tr_node *tr_length_of(tr_builder *b, const tr_snode *list, const tr_cell *cell);
tr_node *tr_is_cell_active(tr_builder *b, const tr_snode *level, const tr_cell *cell);

tr_node *tr_ledger_offset(tr_builder *b, const tr_snode *level, tr_ledger_part part, tr_node *k);
tr_node *tr_origin_offset(tr_builder *b, const tr_snode *level, tr_node *block, int axis);
tr_node *tr_read_word(tr_builder *b, const tr_snode *level, tr_ledger_word word);
void tr_write_word(tr_builder *b, const tr_snode *level, tr_ledger_word word, tr_node *value);
tr_node *tr_add_to_word(tr_builder *b, const tr_snode *level, tr_ledger_word word, int term);
tr_cell tr_origin_of(tr_builder *b, const tr_snode *level, tr_node *block);

tr_builder tr_open_rare_if(tr_builder *b, tr_node *condition);
tr_builder tr_open_count(tr_builder *b, const char *name, tr_node *count);

/* ---- activation.c. Each gives the block that the cell is in. ---- */

tr_node *tr_activate(tr_builder *b, const tr_snode *level, const tr_cell *cell);
tr_node *tr_activate_block(tr_builder *b, const tr_snode *level,
                           const tr_cell *cell); /* No masks. */
void tr_set_masks(tr_builder *b, const tr_snode *level, const tr_cell *cell, tr_node *block);
tr_node *tr_provide_chunk(tr_builder *b, const tr_snode *list, const tr_cell *cell);

/* It also fills in the new cell's index on the list's axis. */
tr_node *tr_append_to_list(tr_builder *b, const tr_snode *list, tr_cell *cell);

/* ---- deactivation.c ---- */

void tr_deactivate(tr_builder *b, const tr_snode *level, const tr_cell *cell);

typedef enum { TR_IF_ANY_DROPPED, TR_IF_MANY_DROPPED, TR_IF_MANY_TAKEN, TR_IF_HALF_FULL } tr_when;

/* Frees the blocks of a level, and of those below it, that no cell has any more. */
void tr_collect_blocks(tr_builder *b, const tr_snode *level, tr_when when);

/* ---- block_lists.c ---- */

void tr_update_block_list(tr_builder *b, const tr_snode *level);

/* ---- sweeps.c ---- */

/* A loop over the active cells of a level, block by block. On each axis, a cell's index is
 * `base + local`, where `local` is below `extent`. */
typedef struct {
    const tr_snode *level, *holder;
    tr_node *loop;         /* The outermost. */
    tr_block *body;        /* What the user wrote. */
    tr_builder each_block; /* Before the loops over one block's cells. */
    tr_node *block;
    tr_cell cell, base, local;
    int64_t extent[TR_MAX_RANK];
    /* The innermost loop runs over several axes at once. `flat_strides` is 0 for the others. */
    tr_node *flat;
    int64_t flat_strides[TR_MAX_RANK];
    bool is_steady;    /* Nothing in it deactivates, so its own cell stays in its block. */
    bool sees_changes; /* It asks about activity, so nothing may be activated ahead of time. */
    bool
        has_whole_vectors; /* Its innermost loop is a whole number of them, in a block of its own. */
    bool blends; /* A vector may be made of two loads, one on each side of a block's edge. */
} tr_sweep;

/* Returns false, and changes nothing, if the loop that this IF guards is to stay a dense one. */
bool tr_make_sweep(tr_ir *ir, tr_node *guard, int lanes, tr_sweep *out);
tr_node *tr_loop_of_guard(const tr_node *guard); /* Or NULL. */

/* ---- neighbours.c. Each returns false or NULL if the cell is not near the sweep's own. ---- */

/* Where a cell is, as a sweep goes through one block. */
typedef struct {
    tr_node *first; /* The index of the first block that it may be in. */
    /* From the start of that block, it is at `rest + skip + shift`. Only `rest` changes within the
     * sweep's block, and `skip` may be NULL. */
    tr_node *rest, *skip;
    int64_t shift, extent;
    int blocks; /* That it may be in. */
    int own;    /* Which of those is the sweep's own, or -1. */
    int along;  /* The sweep's axis whose local index `rest` is, or -1. */
    bool crosses_lanes;
} tr_reach_on_axis;

typedef struct {
    const tr_sweep *sweep;
    const tr_buffer *array;
    tr_reach_on_axis on[TR_MAX_RANK];
    int blocks;
    bool is_own_block, is_own_cell, is_consecutive;
    bool is_alike_block; /* It is in the block with the indices of the sweep's, in any tree. */
} tr_reach;

bool tr_find_reach(tr_builder *b, const tr_sweep *sweep, const tr_buffer *array,
                   const tr_cell *cell, tr_reach *out);

/* `may_be_stale` says that the loop may activate the block and write this array there. */
tr_node *tr_load_near(tr_builder *b, const tr_reach *reach, tr_node *component, bool may_be_stale);

/* For a reach of one block, which these activate: the first for all the sweep's cells at once. */
tr_node *tr_activate_ahead(const tr_reach *reach, const tr_span *at);
tr_node *tr_activate_near(tr_builder *b, const tr_reach *reach);
tr_node *tr_offset_near(tr_builder *b, const tr_reach *reach, tr_node *block);

void tr_check_only_near_edges(const tr_sweep *sweep);

/* ---- boxes.c. The note on an access must start as NULL. ---- */

typedef struct tr_cell_box tr_cell_box;
tr_cell_box *tr_box_around(tr_ir *ir, tr_node *access); /* Or NULL. */

/* Takes the box's accesses in order. For writes, the block is active. */
tr_node *tr_block_in_box(tr_builder *b, tr_cell_box *box, const tr_node *access,
                         const tr_cell *cell);

/* ---- copies.c ---- */

void tr_privatise_blocks(tr_ir *ir, tr_node *loop);
void tr_flag_block(tr_builder *b, const tr_buffer *array, tr_node *block); /* If it is a copy. */

/* ---- accesses.c ---- */

void tr_lower_accesses(tr_ir *ir, tr_stretch stretch, const tr_sweep *sweep); /* It may be NULL. */
