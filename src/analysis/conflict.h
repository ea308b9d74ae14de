/* Whether two accesses can touch one element in iterations that a rewrite would put in another
 * order. It needs simplified IR and the layouts. */
#pragma once

#include "analysis/linear.h"

typedef struct {
    tr_node *first, *second; /* NULL if there is no conflict. */
} tr_conflict;

/* Which pairs of executions are asked about. Loops around `loop` are in the same iteration. */
typedef struct {
    tr_node *loop;      /* The first access is in an earlier iteration of this than the second. */
    tr_node *backwards; /* If not NULL, it is also in a later iteration of this inner loop. */
    bool may_regroup;   /* Updates that commute are no conflict. */
    const tr_buffer *only, *except; /* Each may be NULL. */
} tr_passing;

/* Siblings, from `first` up to but not including `end`, with all that they hold. */
typedef struct {
    tr_node *first, *end;
} tr_stretch;

static inline tr_stretch tr_whole(const tr_block *block) { return (tr_stretch){block->first}; }
static inline tr_stretch tr_just(tr_node *n) { return (tr_stretch){n, n->next}; }

typedef TR_LIST(tr_node *) tr_nodes;
tr_nodes tr_nodes_in(tr_ctx *cx, tr_stretch stretch);

/* With no loop in `how`, any two executions count. */
tr_conflict tr_find_conflict(const tr_ir *ir, tr_stretch first, tr_stretch second, tr_passing how);

/* The SCRATCH node of a buffer, in the block of `n` or in one around it; or NULL. */
tr_node *tr_declaration_of(const tr_buffer *buffer, const tr_node *n);

/* Unrolling repeats a declaration, and each repeat has the accesses up to the next. */
tr_nodes tr_accesses_of(tr_ctx *cx, const tr_node *declaration);

/* Whether the access is to an argument, or to a scratch array from outside the loop. */
bool tr_is_shared_array(const tr_node *access, const tr_node *loop);

/* Whether each element that is read from a scratch array has been stored first. */
bool tr_is_written_before_read(tr_ctx *cx, tr_node *declaration);

/* The ancestor of `n`, or `n` itself, that is in this block; or NULL. */
tr_node *tr_statement_in(const tr_block *block, const tr_node *n);
bool tr_comes_before(const tr_node *n, const tr_node *later_sibling);
