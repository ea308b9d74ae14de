/* What an autotuner needs: to run a kernel on copies of its arrays, and to remember a schedule. */
#pragma once

#include "driver/driver.h"

/* A returned value, or an array that the kernel wrote, in the host's memory. */
typedef struct {
    tr_type type;
    int rank;
    const int64_t *shape, *strides;
    tr_blob memory;
    size_t origin; /* Of the element whose indices are zero. */
} tr_trial_output;

typedef struct {
    double seconds; /* The median time of a launch. */
    TR_LIST(tr_trial_output) outputs;
} tr_trial;

/* Launches for about `seconds`, and at least once, each time from the arrays as they were given.
 * Nothing is printed, and ti.random gives the same numbers each time and uses none up. */
tr_trial tr_run_trial(tr_ctx *cx, tr_instance *instance, const tr_arg *args, double seconds,
                      tr_hooks *hooks);

/* A schedule is remembered for a kernel's meaning, its target, and arguments of about these sizes.
 * Recalling gives NULL if there is none. */
void tr_remember_schedule(tr_ctx *cx, tr_instance *instance, const tr_arg *args, const char *text);
const char *tr_recall_schedule(tr_ctx *cx, tr_instance *instance, const tr_arg *args);
