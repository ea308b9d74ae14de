/* The vectoriser's help for loops that gather or scatter, such as those over a sparse matrix. */
#pragma once

#include "vector/vectorise.h"

/* Whether a step of this loop may begin before the loop does. */
bool tr_can_reach_back(const tr_ir *ir, const tr_node *loop);

/* Whether the loop runs, and its arrays have the `count` elements before its end. */
tr_node *tr_has_room_behind(tr_builder *b, const tr_node *loop, int count);

/* A check that may wait until the loop has ended, or NULL. The other two go around the steps. */
const tr_node *tr_check_to_defer(const tr_vectoriser *v);
void tr_start_deferred_check(tr_vectoriser *v, tr_builder *b);
void tr_finish_deferred_check(const tr_vectoriser *v, tr_builder *b);

/* `vectors` is the IF around the steps of such a loop. The scalar loop becomes their fallback. */
void tr_fall_back_on_failure(tr_ir *ir, tr_node *vectors, tr_node *loop);

/* For the step of the scalar `loop` that begins at `first`. */
void tr_prefetch_streams(tr_builder *b, const tr_node *loop, tr_node *first);
