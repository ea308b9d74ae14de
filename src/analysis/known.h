/* Launch invariants: values that the host can work out from a launch's arguments alone, as for the
 * size of a grid. */
#pragma once

#include "ir/ir.h"

bool tr_is_known_on_host(const tr_node *value);
tr_bits tr_evaluate_on_host(const tr_node *n, const tr_bits *slots);
