/* The simplifier's rules for control flow. */
#pragma once

#include "ir/ir.h"

/* Drops the arm of a constant branch that is not taken, an empty loop, or what follows an EXIT.
 * Returns whether `n` itself was replaced. */
bool tr_prune_structure(tr_ir *ir, tr_node *n);

/* Turns exits into branches, and tidies those. Returns whether anything changed. */
bool tr_straighten(tr_ir *ir);
