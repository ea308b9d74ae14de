/* Which axes of a parallel loop a value depends on, as a set of bits. It needs simplified IR. */
#pragma once

#include "ir/build.h"

/* In a set: unlike iterations are likely to give the same value, as in `bins[i]` and `i // 4`. */
enum { TR_MAY_REPEAT = 1 << TR_MAX_RANK };

/* Puts each value's set in its note. Returns the set of all the loop's axes. */
int tr_trace_sources(const tr_ir *ir, tr_node *loop);

int tr_sources_of_indices(const tr_node *access, const tr_node *loop);
