/* Launch invariants: values, such as a grid's size, that follow from the arguments alone. */
#pragma once

#include "ir/ir.h"

bool tr_is_known_on_host(const tr_node *value);
tr_bits tr_evaluate_on_host(const tr_node *n, const tr_bits *slots);
