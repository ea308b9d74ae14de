/* Finds the fixed point of facts that flow through values, variables and control. */
#pragma once

#include "ir/build.h"

/* Works out a node's facts again, and says if they changed. The facts of a SET or an UPDATE include
 * its variable's, and those of an EXIT the blocks' that it leaves. They may only ever grow. */
typedef bool tr_visitor(void *state, tr_node *n);

/* Visits each node in the block, first in program order, until none would change. */
void tr_propagate(const tr_ir *ir, const tr_block *block, tr_visitor *visit, void *state);
