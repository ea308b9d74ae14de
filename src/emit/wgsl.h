/* The WGSL dialect of the source printer. */
#pragma once

#include "emit/emit.h"

/* A module with a function for each launch, named stage0 and so on. The IR has been through the passes
 * of shader/shader.h, and webgpu/interface.h says what the bindings hold. */
const char *tr_wgsl_text(const tr_ir *ir);

/* ---- wgsl_values.c ---- */
extern const tr_syntax tr_wgsl_syntax;

/* Names the function that hides a value from the optimiser, or is NULL if there is no need. */
const char *tr_hide_value(tr_printer *p, const tr_node *n);
