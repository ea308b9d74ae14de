/* Rewrites a kernel's loops as a schedule says, whether a user wrote it or the rules in automatic.
 * rewrite.h has the primitives. */
#pragma once

#include "ir/ir.h"
#include "schedule/text.h"

/* Tells apart the loops, and the arrays, that have one name. Takes IR with all its loops. */
void tr_number_names(tr_ir *ir);

/* The name by which a schedule now knows each. */
const char *tr_loop_label(const tr_ir *ir, const tr_node *loop);
const char *tr_array_label(const tr_ir *ir, const tr_buffer *array);

/* Takes the steps. Their `parallel`, `vectorize` and so on are only noted on the loops. */
void tr_take_schedule_steps(tr_ir *ir, const tr_schedule *schedule);

/* Likewise for ir->schedule. Returns false if there is none that this call can use. */
bool tr_take_users_steps(tr_ir *ir);
