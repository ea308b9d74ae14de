/* Where a scratch array lives, and what its accesses can see of it. */
#pragma once

#include "ir/walk.h"

/* The SCRATCH node of a buffer, in the block of `n` or in one around it; or NULL. */
tr_node *tr_declaration_of(const tr_buffer *buffer, const tr_node *n);
tr_node *tr_extent_for(const tr_node *access, int axis); /* Of an argument or of scratch. */

/* Unrolling repeats a declaration, and each repeat has the accesses up to the next. */
tr_nodes tr_accesses_of(tr_ctx *cx, const tr_node *declaration);

/* Whether the access is to an argument, or to a scratch array from outside the loop. */
bool tr_is_shared_array(const tr_node *access, const tr_node *loop);

/* Whether each element that is read from a scratch array has been stored first. */
bool tr_is_written_before_read(tr_ctx *cx, tr_node *declaration);

/* Whether an optimisation may declare so many more arrays of one axis, each of a few megabytes,
 * with no risk that the kernel passes a limit and is refused. */
bool tr_gpu_has_room_for_scratch(const tr_ir *ir, int more);
