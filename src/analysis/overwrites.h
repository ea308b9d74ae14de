/* Whether it matters what an array held before a launch. */
#pragma once

#include "ir/ir.h"

/* True only if a launch that succeeds stores to every element, and reads none before it has. The
 * IR is an instance's, and the array overlaps no other. The launch has these slots, except that
 * those marked in `unknown` may hold anything. */
bool tr_overwrites(const tr_ir *ir, const tr_buffer *buffer, const tr_bits *slots,
                   const bool *unknown);
