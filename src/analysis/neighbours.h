/* Gather coalescing: gathers of elements that lie side by side, such as `p[k, 0]` and `p[k, 1]`, or
 * `t[k]` and `t[k + 1]`. Each lane can load them all at once. */
#pragma once

#include "analysis/variation.h"

/* An index, as a constant and the rest. */
typedef struct {
    tr_node *base; /* NULL if it is only a constant. */
    int64_t offset;
} tr_offset_index;

/* Whether whatever reaches the node also gets past it, but for failing a check. */
bool tr_falls_through(const tr_node *n);

typedef struct {
    tr_offset_index first; /* On the unit axis. */
    int count;             /* From 2 to 4, or 0 if the load has no neighbour. */
    int member;            /* Its own place among them. */
} tr_neighbours;

tr_neighbours tr_neighbours_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *load);

/* Brings the checks of neighbouring indices forward, so that they come before the first load. */
void tr_check_neighbours_together(tr_ir *ir);
