/* The CUDA dialect of the source printer. */
#pragma once

#include "emit/emit.h"

tr_printer *tr_new_cuda_printer(tr_ctx *cx);

/* The functions of a kernel's launches, named <prefix>stage0 and so on. The one parameter of each is
 * a `struct <prefix>arguments`; runtime/device.h says what that holds. */
const char *tr_print_cuda(tr_printer *p, const tr_ir *ir, const char *prefix);

/* The function that cuFFT calls to load or to store one element; see gpu/callback.c. The pointer
 * that it is given is to a `struct <name>_arguments`, like a launch's parameter. */
const char *tr_print_callback(tr_printer *p, const tr_ir *ir, const char *name, bool stores);

/* What goes before the functions, once all have been printed. */
const char *tr_print_cuda_prelude(tr_printer *p);

/* ---- cuda_helpers.c. Each adds a device function to the prelude, and returns its name. ---- */

const char *tr_cuda_atomic(tr_printer *p, tr_op op, tr_type type);
const char *tr_cuda_swap(tr_printer *p, tr_type type);
const char *tr_cuda_combine_lanes(tr_printer *p, tr_op op, tr_type type);
const char *tr_cuda_give_partial(tr_printer *p, tr_op op, tr_type type);
const char *tr_cuda_total(tr_printer *p, tr_op op, tr_type type);
const char *tr_cuda_is_last_block(tr_printer *p);
const char *tr_cuda_report(tr_printer *p, bool fails);

/* ---- cuda_faults.c ---- */

/* By id: whether some branch assigns that variable. */
const bool *tr_find_chosen_variables(tr_ctx *cx, const tr_ir *ir);

/* Each names the function that a value must be passed through, or is NULL if it is at no risk. */
const char *tr_hide_clamp(tr_printer *p, const tr_node *n, const bool *is_chosen);
const char *tr_hide_offset(tr_printer *p, const tr_node *access, tr_type type);
