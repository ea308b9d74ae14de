/* The pass that takes sparse trees out of a kernel. */
#pragma once

#include "ir/ir.h"

/* `lanes` is how many 32-bit values a vector holds, or 0 if no vectors will be made. */
void tr_lower_trees(tr_ir *ir, int lanes);

/* The interpreter gets a lowered copy, since launches and derivatives need the IR as it is. */
void tr_lower_trees_to_interpret(tr_ir *ir);
