/* Dependence analysis, on simplified IR: which iterations of a loop can touch the same memory. */
#pragma once

#include "ir/build.h"

/* Whether `index` is the loop's variable plus values from outside `region`. */
bool tr_follows(const tr_node *index, const tr_node *loop, const tr_node *region);

/* The value that such an index has when the loop's variable is `value`. */
tr_node *tr_index_at(tr_builder *b, tr_node *index, const tr_node *loop, tr_node *value);

bool tr_has_invariant_indices(const tr_node *access, const tr_node *loop);

/* Whether two accesses are known never to overlap. */
bool tr_are_apart(const tr_ir *ir, const tr_node *a, const tr_node *b);

static inline bool tr_in_group(const tr_ir *ir, const tr_node *n, int group) {
    return tr_is_access(n) && tr_layout_of(ir, n)->group == group;
}

/* For each group of buffers, its first write in the loop, or NULL. */
tr_node **tr_writers(const tr_ir *ir, const tr_node *loop);

/* Whether, among the group's accesses in `region` that have one of `flags`, two can meet only in
 * the same iteration of `loop`. `region` is the loop, or the parallel loop that it is an axis
 * of. */
bool tr_is_owned(const tr_ir *ir, int group, unsigned flags, const tr_node *loop,
                 const tr_node *region);

/* Likewise for every axis of a parallel loop. */
bool tr_is_owned_in_nest(const tr_ir *ir, int group, unsigned flags, const tr_node *loop);

/* The reducer of an update that may be regrouped with others like it, or TR_NO_REDUCER. */
tr_reducer tr_commutes(const tr_node *n);

/* The reducer that all the group's accesses in the loop share, or TR_NO_REDUCER. */
tr_reducer tr_group_reducer(const tr_ir *ir, int group, const tr_node *loop);

/* Whether a `while` lies between `n` and a loop around it. */
bool tr_is_in_while(const tr_node *n, const tr_node *loop);

/* Whether a float reduction at `n`, into something declared outside `scope`, must keep its
 * order. */
bool tr_keeps_order(const tr_node *n, const tr_node *scope);

/* Why the iterations of a serial loop cannot run in lockstep, or NULL if they can. The variables
 * that it carries are for analysis/variation.h to judge. */
const char *tr_memory_dependence(const tr_ir *ir, const tr_node *loop);

/* Whether this FOR lies in the `if begin < end:` that hoisting puts around a loop. */
bool tr_is_guarded(const tr_node *loop);

/* As tr_trip_count, for use within the loop's guard, if it has one. */
tr_node *tr_trips_of(tr_builder *b, const tr_node *loop);

/* The number of iterations, or -1 if that is not a constant. */
int64_t tr_constant_trips(const tr_node *loop);
