/* The part of the library that is written in the kernel language. */
#pragma once

#include "ir/ir.h"

/* Replaces each f32 operator that maths.py defines by the body of its definition. */
void tr_inline_prelude(tr_ir *ir);
