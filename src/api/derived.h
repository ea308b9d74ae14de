/* The kernels that are derivatives of others. Each has a declaration of its own, with a parameter for
 * each partner after those of its primal. */
#pragma once

#include "driver/derivative.h"

typedef struct {
    const tr_declaration *primal, *own;
    tr_mode mode;
    tr_state state;
    bool *is_paired; /* By parameter of the primal. */
} tr_derived_kernel;

/* Reads one suffix, such as ".grad" or ".dual(x, y)", and moves `*text` past it. */
const tr_derived_kernel *tr_read_derivative(tr_ctx *cx, const tr_declaration *primal,
                                            const char **text);

/* `args` are those of the derived kernel. A general instance serves for all integers and shapes. */
tr_instance *tr_instance_of_derived(const tr_derived_kernel *kernel, tr_instance *primal,
                                    const tr_arg *args, bool is_general, tr_error *error);

/* That instance as an export needs it: under its own declaration. */
tr_instance *tr_derived_for_export(tr_ctx *cx, const tr_derived_kernel *kernel,
                                   const tr_instance *primal, const tr_instance *derived);
