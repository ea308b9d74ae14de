/* Sparse trees, as the front end describes them. python/treadle/_sparse makes their memory.
 *
 * Each active cell of a pointer level has a numbered block, and the levels down to the next pointer
 * are dense inside it. So a field is one array of blocks. So too is the structure itself: a
 * pointer's table of block numbers, a bitmasked level's masks and a dynamic level's lengths.
 *
 * Until sparse/lower.c, all of these are indexed as the kernel's text indexes them. */
#pragma once

#include "ir/ir.h"

typedef enum {
    TR_DENSE_SNODE,
    TR_BITMASKED_SNODE,
    TR_POINTER_SNODE,
    TR_CHUNK_SNODE, /* A pointer level that cuts lists into chunks. Its one child is the next kind. */
    TR_DYNAMIC_SNODE,
} tr_snode_kind;

typedef struct tr_snode {
    tr_snode_kind kind;
    void *handle;
    struct tr_snode *parent;
    /* By the number of an axis, as in ti.axes. Each is 1 for an axis that the level lacks. */
    int64_t sizes[TR_MAX_RANK], shape[TR_MAX_RANK];
    unsigned axes;              /* A bit for each that it has. Its indices are in their order. */
    int list_axis;              /* Of a chunk or dynamic level. */
    int64_t capacity;           /* In blocks. */
    const tr_buffer *structure; /* Its table, its masks or its lengths. */
    const tr_buffer *ledger;    /* Of a level with blocks; see sparse/sparse.h. */
    int loops;                  /* Over it, that the front end has met so far under a tape. */
    /* These are known only if the kernel deactivates it, or a level above it. */
    bool has_contents;
    TR_LIST(struct tr_snode *) children;
    TR_LIST(const tr_buffer *) fields;
} tr_snode;

/* What the elements of a buffer mean. Only the first two use their memory. */
typedef enum {
    TR_VALUES,
    TR_STRUCTURE,
    TR_ACTIVITY, /* Whether each cell is active. A store activates or deactivates it. */
    TR_VISITS,   /* The same, as the guard of a loop over the level. */
    TR_LENGTHS,  /* Of a dynamic level's lists. An update appends, and a store empties one. */
} tr_meaning;

typedef struct tr_placement {
    tr_meaning meaning;
    const tr_snode *level;  /* The buffer has an element for each of its cells, */
    const tr_snode *holder; /* which lies in a block of this level, unless that is NULL. */
    int64_t block_stride;   /* In elements, as are the rest. */
    int64_t strides[TR_MAX_RANK], component_strides[2];
    int components[2]; /* 1 for an axis that an element lacks. */
    bool is_flat;      /* The buffer has been lowered, and has one axis. */
    /* If it is a thread's private copy of some fields; see sparse/copies.c. */
    const tr_target *copy;
    const tr_buffer *flags;
} tr_placement;

static inline bool tr_has_axis(const tr_snode *level, int axis) { return level->axes >> axis & 1; }
static inline int tr_rank_of_level(const tr_snode *level) {
    return __builtin_popcount(level->axes);
}

static inline bool tr_means(const tr_node *n, tr_meaning meaning) {
    return tr_is_access(n) && n->access.buffer->placement &&
           n->access.buffer->placement->meaning == meaning;
}

/* Whether it is an access that has yet to be lowered. */
static inline bool tr_is_in_tree(const tr_node *n) {
    return tr_is_access(n) && n->access.buffer->placement && !n->access.buffer->placement->is_flat;
}

static inline bool tr_has_trees(const tr_ir *ir) {
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->buffers.items[i]->placement && !ir->buffers.items[i]->placement->is_flat)
            return true;
    return false;
}

static inline bool tr_deactivates(const tr_node *n) {
    return n->kind == TR_STORE && (tr_means(n, TR_LENGTHS) || tr_means(n, TR_ACTIVITY)) &&
           tr_is_int(tr_operand_value(n), 0);
}

/* The IF that makes a loop skip inactive cells. */
static inline bool tr_skips_inactive(const tr_node *n) {
    return n->kind == TR_IF && tr_means(n->in[0], TR_VISITS);
}
