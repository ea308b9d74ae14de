/* The C dialect. Its functions run on src/runtime, as those from LLVM do. */
#pragma once

#include "emit/emit.h"

tr_printer *tr_new_c_printer(tr_ctx *cx);

/* The functions of a kernel, ending with `static void <name>(tr_run *)`. Those of its tasks are
 * called <name>_loop<number>. */
const char *tr_print_c(tr_printer *p, const tr_ir *ir, const char *name);
