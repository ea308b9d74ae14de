/* What the vectoriser's files share. */
#pragma once

#include "analysis/dependence.h"
#include "analysis/thresholds.h"
#include "vector/vector.h"

typedef enum {
    TR_MASKED_TAIL, /* A second copy of the body does the last, partial gang. */
    TR_SCALAR_TAIL,
    TR_OVERLAPPING_TAIL, /* The last gang ends at the end, and ignores the lanes already done. */
    TR_ALL_MASKED,       /* One masked copy serves for every gang. */
} tr_tail;

typedef struct tr_vector_plan {
    const struct tr_loop_strategy *strategy;
    int lanes, parts; /* A gang is `parts` vectors of `lanes` iterations, which run together. */
    tr_tail tail;
    bool may_repeat; /* Its first and last gangs had better overlap the others than have masks. */
    const tr_node *scatter; /* The update that buffering has taken out of the loop, or NULL. */
} tr_vector_plan;

typedef struct {
    int widest;        /* Bits of the widest element that moves to or from memory or a library. */
    int size;          /* Nodes. */
    int variable_bits; /* Per lane, of all varying variables. */
    int gathers;       /* Accesses made lane by lane. */
    bool has_loops, streams, calls_library;
} tr_survey;

/* What stands for one node of the scalar loop. */
typedef struct {
    tr_node *scalar; /* The value in lane 0, unless it is varying. */
    tr_node *parts[MAX_PARTS];
    tr_node *starts[MAX_PARTS]; /* Of a counter that goes up by one: each part's lane 0. */
} tr_bundle;

typedef struct {
    tr_ir *ir;
    const tr_machine *machine;
    tr_node *loop;
    tr_lockstep lockstep;
    tr_node **writers; /* See tr_writers. */
    int lanes, parts;
    tr_bundle *fresh; /* In a gang that may overlap the one before: the lanes that are new. */
    const tr_buffer **copies; /* By buffer: a table of its elements, or all the lanes' arrays. */
    const tr_node *deferred;  /* A check that only notes its index in the variable `highest`. */
    tr_node *highest;
    tr_text *users;   /* By access strategy: the arrays that it has served. */
    tr_survey survey; /* Only while planning. */
} tr_vectoriser;

static inline const tr_variation *tr_variation_in(const tr_vectoriser *v, const tr_node *n) {
    return tr_variation_of(&v->lockstep, n);
}
static inline tr_pattern tr_pattern_in(const tr_vectoriser *v, const tr_node *access) {
    return tr_pattern_of(v->ir, &v->lockstep, access);
}

double tr_vector_cost(const tr_vectoriser *v, const tr_block *block);
double tr_shuffled_cost(const tr_vectoriser *v, const tr_node *n); /* An access and one shuffle. */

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
tr_node *tr_combine_pairs(tr_builder *b, tr_op op, tr_node *vector); /* Of neighbouring lanes. */

/* Starts a copy of the body for the iterations from `first`, all lanes on. */
tr_region tr_begin_gang(const tr_vectoriser *v, tr_builder b, tr_node *first);
void tr_widen_node(const tr_vectoriser *v, tr_region *r, tr_node *n);
void tr_widen_block(const tr_vectoriser *v, tr_region r, const tr_block *block);

/* One vector of a load, a store, an update or a check. */
typedef struct {
    const tr_vectoriser *v;
    tr_builder *b;
    const tr_node *n;
    int part;
    tr_node *mask;
    const tr_bundle *masks; /* Of all the parts. */
} tr_part;

static inline tr_node *tr_vector_in(const tr_part *a, tr_node *n) {
    return tr_vector_of(a->v, a->b, n, a->part);
}
tr_node *tr_lane_in(const tr_part *a, tr_node *n, int lane);

/* Whether a test before the loop stands in for this check, the scalar loop running if it fails. */
bool tr_is_tested_beforehand(const tr_vectoriser *v, const tr_node *check);
void tr_widen_effect(const tr_vectoriser *v, tr_region *r, tr_node *n);

/* A vector LOAD, or a STORE of `value`, in the buffer of `n`. */
tr_node *tr_access_lanes(const tr_vectoriser *v, tr_builder *b, const tr_node *n,
                         tr_node *const *indices, tr_node *value, tr_node *mask, bool consecutive);

/* These follow the access's strategy. */
double tr_access_cost(const tr_vectoriser *v, const tr_node *n);
bool tr_needs_gather(const tr_vectoriser *v, const tr_node *n);
tr_node *tr_widen_access(const tr_part *a);

/* An index, as a small constant and the rest. */
typedef struct {
    tr_node *base; /* NULL if it is only a constant. */
    int64_t offset;
} tr_offset_index;

tr_offset_index tr_find_offset(tr_node *index);

/* The index on the unit axis, if all others are the same for all lanes; else NULL. */
tr_node *tr_index_in_one_row(const tr_vectoriser *v, const tr_node *n);
bool tr_is_shifted_position(const tr_vectoriser *v, const tr_node *index); /* As in (i + 1) >> 2. */
bool tr_in_same_row(const tr_node *load, const tr_node *n, int unit_axis);

/* Whether whatever reaches the node also gets past it, but for failing a check. */
bool tr_falls_through(const tr_node *n);

/* Returns whether an inner loop is one for transpose.c, which has then dealt with it. */
bool tr_widen_in_tiles(const tr_vectoriser *v, const tr_region *outside, tr_node *loop);

/* An i32 product of 16-bit factors. x86 makes such products and adds them in pairs, all at once. */
bool tr_is_narrow_product(const tr_node *n);

/* Whether this is a row of a sparse matrix, say. Its length changes each time, so the end of each
 * copy of the loop is a mispredicted branch. */
bool tr_is_segment(const tr_node *loop);

/* Widens narrower lanes to 32 bits, for which machines have the best shuffles. */
tr_node *tr_as_words(tr_builder *b, tr_node *vector);

/* The value of a node of the scalar loop in one lane. */
tr_node *tr_lane_of(const tr_vectoriser *v, tr_builder *b, tr_node *n, int part, tr_node *lane);

/* The same for an index. Its constant stays apart, so that neighbours share the rest. */
tr_node *tr_index_in_lane(const tr_vectoriser *v, tr_builder *b, tr_node *index, int part,
                          tr_node *lane);
uint16_t tr_lane_axes(const tr_vectoriser *v, const tr_node *access); /* See tr_access. */

/* Every `count`th lane of so many vectors, from lane `member` on. */
tr_node *tr_unzip(tr_builder *b, int member, int count, tr_node *const *pieces);

/* Interleaves 2 or 4 vectors in place, within each TR_BLOCK_BITS. If that is the number of lanes in
 * a block, it transposes each square of them. */
void tr_transpose_blocks(tr_builder *b, tr_node **vectors, int count);

/* `count` lanes from `first` on; a scalar, if that is one. */
tr_node *tr_some_lanes(tr_builder *b, tr_node *vector, int first, int count);

/* Lane k of the result is lane `first + k * stride`, counted round the vector. */
tr_node *tr_turned(tr_builder *b, tr_node *vector, int first, int stride);

/* Prefetches for the gang at `first`, if the loop reads arrays that are too large for the cache. */
void tr_fetch_ahead(const tr_vectoriser *v, tr_builder *b, tr_node *first);

/* Likewise for one vector of a load in an inner loop, if that runs over a band of rows. */
void tr_fetch_along_band(const tr_part *a, tr_node *const *indices);

/* Likewise for the arrays that the loop runs along while it gathers or scatters. */
void tr_prefetch_streams(tr_builder *b, const tr_node *loop, tr_node *first);

/* ---- Before vectorising ---- */

void tr_count_turns_apart(tr_ir *ir);

/* The access whose vectors had best be aligned, or NULL if the gangs must not depend on that. */
const tr_node *tr_access_to_align(const tr_vectoriser *v);

/* An address counted in elements: at these indices, as a u64; and in the loop's first iteration. */
tr_node *tr_element_number(tr_builder *b, const tr_node *access, tr_node *const *indices);
tr_node *tr_first_element(tr_builder *b, const tr_node *access, const tr_node *loop);

void tr_tabulate_tests(const tr_vectoriser *v);

/* Puts a new loop around this one, and returns the place between the two. */
tr_builder tr_wrap_loop(tr_ir *ir, tr_node *loop, const char *name, tr_node *begin, tr_node *end,
                        int stride);

/* Adds the f32 terms of f64 sums in short runs first, unless the loop has others inside. */
void tr_shorten_sums(tr_vectoriser *v);

void tr_cut_into_strips(tr_ir *ir, tr_node *loop, int size);

/* Where the piece ends that one turn of a loop over strips stands for. */
tr_node *tr_end_of_strip(tr_builder *b, tr_node *strip);

tr_node *tr_lane_numbers(tr_builder *b, tr_type type, int from, int lanes);

/* The mask of the lanes numbered below `count`, the first being number `from`. */
tr_node *tr_lanes_below(tr_builder *b, tr_node *count, int from, int lanes);
