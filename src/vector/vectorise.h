/* What the vectoriser's files share. */
#pragma once

#include "analysis/dependence.h"
#include "analysis/thresholds.h"
#include "vector/vector.h"

enum { TR_MAX_PARTS = 4 };

/* What stands for one node of the scalar loop. */
typedef struct {
    tr_node *scalar; /* The value in lane 0, unless it is varying. */
    tr_node *parts[TR_MAX_PARTS];
    tr_node *starts[TR_MAX_PARTS]; /* Of a counter that goes up by one: each part's lane 0. */
} tr_bundle;

typedef struct {
    tr_ir *ir;
    const tr_machine *machine;
    tr_lockstep lockstep;
    int lanes, parts;
    tr_bundle *fresh; /* In a step that may overlap the one before: the lanes that are new. */
    const tr_buffer **copies; /* By buffer: a table of its elements, or all the lanes' arrays. */
    const tr_node *deferred;  /* A check that only notes its index in the variable `highest`. */
    tr_node *highest;
} tr_vectoriser;

/* A place in the new code, and the lanes that are on there. Unless the code is known to be harmless
 * with none on, at least one is. */
typedef struct {
    tr_builder b;
    tr_bundle mask;
    tr_node *give_up;      /* The BLOCK to leave when no lane is on any more. */
    const tr_node *within; /* The innermost divergent BLOCK of the scalar loop, if any. */
    bool mask_is_live;     /* The mask is exactly the lanes that have not left that block. */
} tr_region;

/* There is always at least one. */
#define TR_EACH_PART(p, v) for (int p = 0; p == 0 || p < (v)->parts; p++)

tr_bundle *tr_bundle_of(const tr_node *n);
tr_node *tr_scalar_of(const tr_vectoriser *v, tr_node *n);
tr_node *tr_vector_of(const tr_vectoriser *v, tr_builder *b, tr_node *n, int part);
tr_node *tr_lane_bits(tr_builder *b, tr_node *mask);
tr_node *tr_any_lane(tr_builder *b, tr_node *mask);

tr_node *tr_reduce_lanes(tr_builder *b, tr_op op, tr_node *vector);

/* Starts a copy of the body for the iterations from `first`, all lanes on. */
tr_region tr_begin_step(const tr_vectoriser *v, tr_builder b, tr_node *first);
void tr_widen_node(const tr_vectoriser *v, tr_region *r, tr_node *n);
void tr_widen_block(const tr_vectoriser *v, tr_region r, const tr_block *block);

/* Whether the scalar loop stays after the vector one, to run the iterations that it leaves. */
bool tr_keeps_scalar_loop(const tr_vectoriser *v);

/* Whether a test before the loop stands in for this check, the scalar loop running if it fails. */
bool tr_is_tested_beforehand(const tr_vectoriser *v, const tr_node *check);

/* Loads, stores, atomics, checks and failures. */
void tr_widen_effect(const tr_vectoriser *v, tr_region *r, tr_node *n);

/* A vector LOAD, or a STORE of `value`, in the buffer of `n`. */
tr_node *tr_access_lanes(const tr_vectoriser *v, tr_builder *b, const tr_node *n,
                         tr_node *const *indices, tr_node *value, tr_node *mask, bool consecutive);

/* Returns whether the access is one for interleave.c, which has then dealt with it. */
bool tr_widen_by_records(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part);

/* Likewise for tabulate.c, gather.c, counters.c and transpose.c. */
bool tr_widen_by_table(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part);
bool tr_widen_by_runs(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part);
bool tr_widen_counter(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part);
bool tr_widen_by_tile(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part);

/* Returns whether an inner loop is one for transpose.c, which has then dealt with it. */
bool tr_widen_in_tiles(const tr_vectoriser *v, const tr_region *outside, tr_node *loop);

/* An i32 product of 16-bit factors. x86 makes such products and adds them in pairs, all at once. */
bool tr_is_narrow_product(const tr_node *n);

/* Widens narrower lanes to 32 bits, for which machines have the best shuffles. */
tr_node *tr_as_words(tr_builder *b, tr_node *vector);

/* The value of a node of the scalar loop in one lane. */
tr_node *tr_lane_of(const tr_vectoriser *v, tr_builder *b, tr_node *n, int part, tr_node *lane);

/* Every `count`th lane of so many vectors, from lane `member` on. */
tr_node *tr_unzip(tr_builder *b, int member, int count, tr_node *const *pieces);

/* Lane k of the result is lane `first + k * step`, counted round the vector. */
tr_node *tr_turned(tr_builder *b, tr_node *vector, int first, int step);

/* Prefetches for the step at `first`, if the loop reads arrays that are too large for the cache. */
void tr_fetch_ahead(const tr_vectoriser *v, tr_builder *b, tr_node *first);

/* Likewise for one vector of a load in an inner loop, if that runs over a band of rows. */
void tr_fetch_along_band(const tr_vectoriser *v, tr_builder *b, const tr_node *load,
                         tr_node *const *indices);

/* Tells the iterations of a loop over several rows from the gaps between them. Iteration `t` counts
 * if the u32 `(t - origin) * rate` is at most `limit`. All are NULL for a loop over one row. */
typedef struct {
    tr_node *origin, *rate, *limit;
} tr_gaps;

/* These two are for a loop that tr_plan_sweep has taken. The first may change its bounds, and those
 * of the loop around it. */
tr_gaps tr_join_rows(tr_ir *ir, tr_node *loop);
void tr_emit_sweep(const tr_vectoriser *v, tr_builder *b, tr_gaps gaps);

/* ---- Before vectorising ---- */

void tr_count_turns_apart(tr_ir *ir);

/* Returns whether the loop, which has no loop inside, is one for stencil.c. */
bool tr_plan_sweep(tr_ir *ir, const tr_machine *machine, const tr_lockstep *l);

/* The access whose vectors had best be aligned, or NULL if the steps must not depend on that. */
const tr_node *tr_access_to_align(const tr_ir *ir, const tr_lockstep *l);

/* An address counted in elements: at these indices, as a u64; and in the loop's first iteration. */
tr_node *tr_element_number(tr_builder *b, const tr_node *access, tr_node *const *indices);
tr_node *tr_first_element(tr_builder *b, const tr_node *access, const tr_node *loop);

void tr_scan(tr_ir *ir, const tr_machine *machine, tr_node *loop);
void tr_stage_update(tr_ir *ir, const tr_machine *machine, tr_node *loop);
void tr_tile_column_walk(tr_ir *ir, tr_node *loop);
void tr_tabulate_tests(tr_ir *ir, const tr_machine *machine, tr_node *loop);

/* Puts a new loop around this one, and returns the place between the two. */
tr_builder tr_wrap_loop(tr_ir *ir, tr_node *loop, const char *name, tr_node *begin, tr_node *end,
                        int step);

/* Adds the f32 terms of f64 sums in short runs first. Returns whether the loop has such a sum. */
bool tr_shorten_sums(tr_ir *ir, const tr_lockstep *l);

void tr_cut_into_strips(tr_ir *ir, tr_node *loop, int size);

/* Where the piece ends that one turn of a loop with a step stands for. */
tr_node *tr_end_of_strip(tr_builder *b, tr_node *strip);

tr_node *tr_lane_numbers(tr_builder *b, tr_type type, int from, int lanes);

/* The mask of the lanes numbered below `count`, the first being number `from`. */
tr_node *tr_lanes_below(tr_builder *b, tr_node *count, int from, int lanes);
