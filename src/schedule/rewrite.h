/* What the schedule primitives share. Each takes simplified IR whose layouts are known, and either
 * rewrites it, leaving it to be simplified, or refuses. */
#pragma once

#include "analysis/conflict.h"
#include "schedule/schedule.h"

/* What a schedule has asked of a loop. The pieces that fission makes of it share one. A loop that
 * has one is not `parallel` until finish.c says so; `independent` then means that two executions
 * in different iterations of it may pass each other, whatever the loops around it are doing. */
typedef struct tr_directions {
    const tr_schedule_step *threaded, *vectorised, *unrolled; /* The step that asked, or NULL. */
    bool was_parallel; /* Its nest was, so it may be unless the schedule says otherwise. */
    bool is_shaped;    /* The automatic scheduler must leave the order of its nest alone. */
    /* Whole boxes are copied back in it, so it is `independent` only within one iteration of the
     * loops around it. */
    bool copies_back;
} tr_directions;

/* NULL unless `n` is a FOR in a nest that a schedule has named. */
static inline tr_directions *tr_directions_of(const tr_node *n) {
    return n->kind == TR_FOR ? n->loop.directions : NULL;
}

typedef struct {
    tr_ir *ir;
    const tr_schedule_step *step;
} tr_rewriter;

/* ---- apply.c ---- */

/* False if there is none, or if only this call's overlaps or overflows rule it out. Else it fails
 * if it is illegal. */
bool tr_is_schedule_used(const tr_ir *ir);

/* ---- legality.c ---- */

_Noreturn void tr_refuse_step(const tr_rewriter *r, const char *format, ...) TR_PRINTF(2);

/* Names both accesses, and then says what they have to do with `loop`. */
_Noreturn void tr_refuse_conflict(const tr_rewriter *r, tr_conflict conflict, const char *relation,
                                  const tr_node *loop);

/* Refuses unless iterations can pass each other in that way with no change to the result. */
void tr_require_passing(const tr_rewriter *r, tr_passing how);

/* Whether its iterations are proved not to meet, within one iteration of the loops around it. */
bool tr_has_free_iterations(const tr_ir *ir, tr_node *loop);

/* Whether it is independent, and has no `while` that could be waiting for another iteration. */
bool tr_is_trusted(const tr_node *loop);

/* Refuses if, in the block of `cut`, what is before it in one iteration of `loop` depends on the
 * rest in an earlier iteration or, with `both_ways`, in any other. */
void tr_require_apart(const tr_rewriter *r, tr_node *loop, tr_node *cut, bool both_ways);

/* Refuses unless `producer` can run after what follows it, up to `end`. `except` is left out. */
void tr_require_delay(const tr_rewriter *r, tr_node *producer, tr_node *end,
                      const tr_buffer *except, const tr_node *loop);

/* Gives each loop of the nest around `loop` its directions, and finds the independent ones. */
void tr_adopt_nest(tr_ir *ir, tr_node *loop);

/* ---- names.c ---- */

/* The step's name number `index`. The loop's nest has been adopted. */
tr_node *tr_named_loop(const tr_rewriter *r, int index);
const tr_buffer *tr_named_array(const tr_rewriter *r, int index);

/* Names a new loop. It keeps `number` if no other loop has both. */
void tr_name_loop(tr_ir *ir, tr_node *loop, const char *name, int number);

/* ---- loops.c ---- */

/* A longer piece is not padded to its full length, since the loop may be far shorter. */
enum { TR_MAX_PIECE = 4096 };

/* Moves pure nodes before `first`, from after it in its block, if their operands allow. */
void tr_raise_pure_nodes(tr_ir *ir, tr_node *first);

/* Replaces a loop whose length is a constant with that many copies of its body. */
void tr_write_out(tr_ir *ir, tr_node *loop);

/* Returns the inner loop. The one that was given becomes a COPY. */
tr_node *tr_split_loop(const tr_rewriter *r, tr_node *loop, int factor);
tr_node *tr_fuse_loops(const tr_rewriter *r, tr_node *outer, tr_node *inner);
void tr_reorder_loops(const tr_rewriter *r, tr_node *const *loops, int count);

/* ---- fission.c ---- */

/* Moves what is before and after `inner` in the body of `outer` to loops of their own. What is left
 * before it can run again in each of its iterations. */
void tr_isolate_loop(const tr_rewriter *r, tr_node *outer, tr_node *inner);

/* ---- triangles.c ---- */
void tr_widen_triangle(const tr_rewriter *r, tr_node *rows, tr_node *columns);

/* ---- guards.c ---- */
void tr_peel_ragged_ends(tr_ir *ir); /* Before unrolled loops are jammed. */
void tr_skip_idle_tiles(tr_ir *ir);  /* After. */

/* ---- merge.c ---- */

/* Side 0 is where they begin, and 1 where they end. */
bool tr_have_same_bound(const tr_node *a, const tr_node *b, int side);
void tr_merge_loops(const tr_rewriter *r, tr_node *first, tr_node *second);

/* ---- bounds_inference.c ---- */

/* Whether it clamps or divides a sum that no launch can prove not to wrap. */
bool tr_hides_wrapping(const tr_node *n);

/* If so, a loop such as range(s, s + 3) may be empty although its length seems to be a constant. */
bool tr_bounds_may_wrap(const tr_node *loop);

/* The part of an array that one statement touches, and a scratch array that holds just that. */
typedef struct {
    const tr_buffer *array;
    tr_node *scope;
    const tr_node *moving_with; /* If not NULL, accesses that ignore this loop are left out. */
    tr_linear low[TR_MAX_RANK], high[TR_MAX_RANK]; /* Inclusive; each may be unknown. */
    tr_linear origin[TR_MAX_RANK];
    tr_node *declaration;
} tr_window;

/* Puts a BLOCK around the loop's body, from its first use of the array on. NULL if it has none. */
tr_node *tr_enclose_uses(tr_ir *ir, tr_node *loop, const tr_buffer *array);

/* The extents of an argument, or those of the declaration of a scratch array that `n` can see. */
tr_node *const *tr_extents_of(const tr_buffer *array, const tr_node *n);

/* Declares the scratch array before `scope`. Only the `windowed` axes, one bit each, can shrink. */
tr_window *tr_open_window(tr_ir *ir, tr_node *scope, const tr_buffer *array, const char *name,
                          unsigned windowed, const tr_node *moving_with);

/* Makes the accesses of the array in this statement go to the window. */
void tr_use_window(tr_ir *ir, const tr_window *window, tr_node *statement);

/* ---- producers.c ---- */

/* The one loop nest that writes an array. */
tr_node *tr_producer_of(const tr_rewriter *r, const tr_buffer *array);

/* Makes an access of one element use a variable instead. */
void tr_use_variable(tr_ir *ir, tr_node *access, tr_node *var);
void tr_compute_inline(const tr_rewriter *r, const tr_buffer *array);
void tr_compute_at(const tr_rewriter *r, const tr_buffer *array, tr_node *loop);

/* ---- caches.c ---- */
void tr_cache_read(const tr_rewriter *r);
void tr_cache_write(const tr_rewriter *r);

/* Makes the axis of each loop's scratch array that a vectorised loop reads along its last. */
void tr_turn_caches(tr_ir *ir);

/* ---- teams.c, for a GPU ---- */
bool tr_is_bound_to_threads(const tr_node *n);
void tr_order_bound_loops(tr_ir *ir); /* Before the parallel loops are chosen. */
void tr_form_teams(tr_ir *ir);        /* After. */

/* ---- cleanup.c ---- */
void tr_clear_leftovers(tr_ir *ir);

/* ---- finish.c ---- */

/* Acts on the directions, after the last step. */
void tr_follow_directions(tr_ir *ir);

/* ---- jam.c ---- */
void tr_jam_unrolled_loops(tr_ir *ir);

/* ---- tiles.c ---- */

void tr_unroll_marked_loops(tr_ir *ir);

/* Refuses if there is no room to, and else adds a remark. */
void tr_note_unrolling(tr_ir *ir, tr_node *loop, int64_t trips);

/* Refuses if `copies` more of this statement would make the kernel too large. */
void tr_require_room(const tr_rewriter *r, tr_node *statement, int64_t copies);
