/* Finding one's way about the tree of blocks. Nothing here changes it. */
#pragma once

#include "ir/ir.h"

typedef TR_LIST(tr_node *) tr_nodes;

/* Siblings, from `first` up to but not including `end`, with all that they hold. */
typedef struct {
    tr_node *first, *end;
} tr_stretch;

static inline tr_stretch tr_whole(const tr_block *block) { return (tr_stretch){block->first}; }
static inline tr_stretch tr_just(tr_node *n) { return (tr_stretch){n, n->next}; }

/* In program order. */
tr_nodes tr_nodes_in(tr_ctx *cx, tr_stretch stretch);

/* The ancestor of `n`, or `n` itself, that is in this block; or NULL. */
tr_node *tr_statement_in(const tr_block *block, const tr_node *n);
tr_node *tr_statement_beside(const tr_node *n, const tr_node *other); /* In their common block. */
bool tr_comes_before(const tr_node *n, const tr_node *later_sibling);

/* Of those that are, or are around, `n`; or NULL. */
tr_node *tr_outermost_for(tr_node *n);

/* The loop that is all of this one's body but for pure nodes, or NULL. */
tr_node *tr_only_inner_loop(const tr_node *loop);

/* Likewise for an IF with no `else`. */
tr_node *tr_only_branch(const tr_node *loop);

/* The next axis of the same source loop, be it parallel or serial; or NULL. */
tr_node *tr_next_axis(const tr_node *axis);

/* The first such node, or NULL. */
tr_node *tr_find_inside(const tr_node *loop, bool (*is_wanted)(const tr_node *n));
const tr_node *tr_misaligned_update(const tr_ir *ir, const tr_node *loop);
int tr_position_of(const tr_node *n, tr_node *const *nodes, int count); /* -1 if it is absent. */
bool tr_may_fail(const tr_ir *ir, const tr_node *outer);
bool tr_loads_from(const tr_node *loop, const tr_buffer *array);

/* Whether either bound of a FOR is computed in `scope`, and so may change as that runs. */
static inline bool tr_has_bound_in(const tr_node *loop, const tr_node *scope) {
    return tr_within(loop->in[0], scope) || tr_within(loop->in[1], scope);
}

static inline bool tr_touches(const tr_node *n, const tr_buffer *array) {
    return tr_is_access(n) && n->access.buffer == array;
}

/* Whether it reads or assigns the variable `n->target`. */
static inline bool tr_uses_variable(const tr_node *n) { return tr_assigns(n) || n->kind == TR_GET; }

static inline bool tr_is_rare(const tr_node *n) { return n->kind == TR_IF && n->is_rare; }

/* As TR_EACH_INSIDE, but it does not go into the branches that seldom run. */
#define TR_EACH_USUAL(n, block) for (tr_node *n = (block)->first; n; n = tr_next_usual(n, block))
tr_node *tr_next_usual(const tr_node *n, const tr_block *root);
