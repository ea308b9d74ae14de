/* Gathers of which only a yes or a no is wanted, as in `if spikes[source[j]] > 0.5`. */
#pragma once

#include "ir/ir.h"

/* The comparison that is the only use of such a LOAD, the LOAD itself if it is of a bool, or
 * NULL. */
tr_node *tr_test_of_gather(tr_node *load);

/* Sets `tested` and `gathered` on each buffer that they are true of. */
void tr_mark_tested_buffers(tr_ir *ir);

/* Whether it is an update with an index that comes from data. */
bool tr_is_scatter(const tr_node *n);

/* An index that is an integer argument plus a constant, as `t + 1` is along an axis of time. */
typedef struct {
    const tr_node *argument; /* NULL if it is no such index. */
    int offset;
} tr_slice_index;

tr_slice_index tr_slice_of(const tr_node *index);
