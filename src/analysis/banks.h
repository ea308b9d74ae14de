/* Bank conflicts: what each thread of a GPU's block touches in a loop that they share. */
#pragma once

#include "ir/walk.h"

/* The team loop around a node, or NULL. */
tr_node *tr_team_around(const tr_node *n);
static inline bool tr_is_team(const tr_node *n) { return n->kind == TR_FOR && n->loop.gpu.is_team; }

/* An index in the iteration that this thread takes first. What is not known at compile time counts
 * as 0, and clears `*is_exact`. */
int64_t tr_index_in_thread(const tr_node *index, const tr_node *team, int thread, bool *is_exact);

/* How many elements to add to each row of an array in shared memory, so that the fewest of these
 * accesses meet in a bank. */
int tr_best_padding(tr_ctx *cx, tr_nodes accesses, const int64_t *extents);
