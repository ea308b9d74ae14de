/* What recursion.c and simt.c share. Both cut a body into pieces, between which other code runs. */
#pragma once

#include "ir/build.h"

/* Points each operand past any COPY, and drops those. */
void tr_drop_copies(tr_ir *ir);

/* Turns a FOR into a BLOCK around a LOOP, with its index in a variable. It leaves a COPY. */
void tr_spell_out_loop(tr_ir *ir, tr_node *loop);

/* Whether a value or a variable that comes before `user` can be named there. */
bool tr_is_in_scope(const tr_node *n, const tr_node *user);

/* Reads a value, just before `user`, from a variable that is set where the value is computed.
 * `*var` is that variable, or NULL the first time. */
tr_node *tr_read_through_variable(tr_ir *ir, tr_node *value, tr_node **var, tr_node *user);
