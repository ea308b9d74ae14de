/* The passes that bring typed IR closer to a machine. Each needs simplified IR, unless it says
 * otherwise, and leaves IR that needs simplifying. driver/passes.c has their order. */
#pragma once

#include "ir/build.h"

void tr_remove_recursion(tr_ir *ir); /* Takes IR straight from the front end, */
void tr_lower_draws(tr_ir *ir);      /* as does this. */
void tr_insert_checks(tr_ir *ir);    /* Straight after that. */
void tr_number_warnings(tr_ir *ir);
void tr_guard_stray_accesses(tr_ir *ir); /* Before anything moves an access or a check. */
void tr_make_local_arrays(tr_ir *ir);    /* And this straight after the checks. */
void tr_split_at_barriers(tr_ir *ir);
void tr_drop_idle_clamps(tr_ir *ir);
void tr_dissolve_local_arrays(tr_ir *ir); /* Those whose indices have all become constants. */
void tr_check_loop_bounds(tr_ir *ir);
void tr_settle_sharing(tr_ir *ir);
void tr_find_needed_zeros(tr_ir *ir);
void tr_find_races(tr_ir *ir);      /* It changes no node, and the claims refer to what it finds. */
void tr_serialise_races(tr_ir *ir); /* Once the layouts and the claims are known. */
void tr_insert_probes(tr_ir *ir);
void tr_cut_long_sums(tr_ir *ir);
void tr_place_scratch(tr_ir *ir);
void tr_hoist_accesses(tr_ir *ir);
void tr_hoist_again(tr_ir *ir); /* For what unrolling has brought to light. */
void tr_merge_hoisted_checks(tr_ir *ir);
void tr_outline_parallel_loops(tr_ir *ir);
void tr_accumulate_in_inner_loops(tr_ir *ir);
void tr_lower_rare_atomics(tr_ir *ir);
void tr_expand_operators(tr_ir *ir, bool has_fma);
void tr_narrow_integers(tr_ir *ir);
void tr_lower_halves(tr_ir *ir, bool can_convert);
void tr_charge_bounded_loops(tr_ir *ir, bool is_vectorised(const tr_node *));
void tr_lower_update(tr_ir *ir, tr_node *update); /* To a plain load and store. */
void tr_retry_until_swapped(tr_ir *ir, tr_node *update);
void tr_lower_updates(tr_ir *ir);
void tr_lower_outer_updates(tr_ir *ir); /* Only those that are in no inner loop of a task. */
void tr_insert_polls(tr_ir *ir);
void tr_capture_values(tr_ir *ir); /* The last pass: it leaves nothing to simplify. */

/* ---- For the passes' own use ---- */

void tr_split_at_pivots(tr_ir *ir);

void tr_take_arrays_as_apart(tr_ir *ir); /* Gives it layouts that say no more than that. */

/* Makes a parallel loop run in order on one thread, and says why. */
void tr_serialise(tr_ir *ir, tr_node *loop, const char *reason);

/* An element whose updates in a loop now go to a variable. */
typedef struct {
    tr_node *var;
    tr_reducer reducer;
    tr_node place; /* A copy of one of the updates. */
} tr_accumulator;

typedef TR_LIST(tr_accumulator) tr_accumulators;

/* Redirects the updates of `limit` elements at most, declaring the variables at `b`. */
tr_accumulators tr_accumulate(tr_builder *b, tr_node *loop, int limit);

/* Updates the element with what the loop gathered. */
void tr_deposit(tr_builder *b, const tr_accumulator *a, tr_node *total, bool exclusive);

/* Both of those, for a serial loop. */
void tr_accumulate_around(tr_ir *ir, tr_node *loop, int limit);

/* Whether a `while` in a parallel loop reads what another iteration may write. */
bool tr_may_wait(tr_ir *ir, tr_node *loop);

/* Decides how each update in a parallel loop is kept from racing. `b` is at the start of its
 * task. */
void tr_privatise_updates(tr_builder *b, tr_node *loop, tr_task *task);
