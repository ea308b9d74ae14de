/* What the files for loops over the rows of a grid share. */
#pragma once

#include "vector/strategies.h"

enum { LINE_BYTES = 64 };

/* ---- rows.c ---- */

/* The loop around this one, if nothing else in it has an effect; else NULL. */
tr_node *tr_bare_loop_around(const tr_node *loop);

/* The same, if this is the last axis of a share. */
tr_node *tr_rows_around(const tr_node *loop);

/* A share may start and stop part of the way along an inner axis. These are the axis's bounds in
 * the other turns of the loop around it or, if that has only one turn, in that one. */
tr_node *tr_usual_begin(tr_builder *b, const tr_node *axis);
tr_node *tr_usual_end(tr_builder *b, const tr_node *axis);

/* Tells the iterations of a loop over several rows from the gaps between them. Iteration `t` counts
 * if the u32 `(t - origin) * rate` is at most `limit`. All are NULL for a loop over one row. */
typedef struct {
    tr_node *origin, *rate, *limit;
} tr_gaps;

/* Joining may change the loop's bounds, and those of the loop around it. */
bool tr_can_join_rows(const tr_ir *ir, const tr_node *loop);
tr_gaps tr_join_rows(tr_ir *ir, tr_node *loop);

/* ---- stencil.c ---- */

/* The iterations that a gang of so many must have before the loop's own, to be aligned. It is 0 if
 * the loop is too short to gain. */
tr_node *tr_lead_to_align(const tr_vectoriser *v, tr_builder *b, tr_node *trips, int gang);

/* ---- many_rows.c ---- */

enum { MANY_ROWS = 6 }; /* From here on, the processor lacks the buffers to follow them all. */

/* Whether a store of the vectoriser's lanes, all on and side by side, had better do so. */
bool tr_may_bypass_cache(const tr_vectoriser *v, const tr_node *store);

/* ---- prefetch.c ---- */

/* Whether two loads differ only by constants that they add to variables. */
bool tr_pass_over_same(const tr_node *a, const tr_node *b);

/* Prefetches for the next gang, if each lane of this access walks along a row of its own. */
void tr_fetch_next_rows(const tr_part *a);

/* ---- stencil_blocking.c ---- */

void tr_cut_into_bands(tr_ir *ir, tr_node *loop);

/* ---- slide.c ---- */

/* An index as a value plus a small constant. */
typedef struct {
    tr_node *base;
    int offset;
} tr_split_index;

tr_split_index tr_split(tr_node *index);

/* Whether the node is a load that moves with the loop along its unit axis, and along no other. */
bool tr_walks_a_row(const tr_ir *ir, const tr_node *n, const tr_node *loop);

enum { TR_MAX_WINDOWS = 32 };

/* Loads whose places differ only by a few elements along the unit axis. */
typedef struct {
    const tr_node *load; /* One of them. */
    int low, high;       /* The least and the greatest constant that they add to their index. */
    int anchor;          /* The constant at which whole vectors are loaded. */
    tr_node *kept[2];
    tr_node *vectors[MAX_PARTS + 2]; /* Of the current gang, in the order of memory. */
} tr_sliding_window;

typedef struct {
    tr_sliding_window items[TR_MAX_WINDOWS];
    int count;
    /* The gangs that use them must leave this many iterations of the loop at its two ends. */
    int before, after;
} tr_sliding_windows;

tr_sliding_windows tr_find_windows(const tr_vectoriser *v);

/* Loads what the gang at `first` would have been left by one before it. */
void tr_open_windows(const tr_vectoriser *v, tr_builder *b, tr_sliding_windows *windows,
                     tr_node *first);
void tr_move_windows(const tr_vectoriser *v, tr_builder *b, tr_sliding_windows *windows,
                     tr_node *first);

/* Returns whether the node is a load from a window, which has then been widened. */
bool tr_widen_from_window(const tr_vectoriser *v, tr_builder *b, const tr_sliding_windows *windows,
                          const tr_node *n);
