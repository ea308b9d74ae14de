/* treadle._core.Launch: a call with its instance, its arguments and its random key settled. It can be
 * run any number of times, and differentiated.
 *
 * Its arguments are numbered by place, as the instance's are: the kernel's parameters, the captured
 * fields, the hidden arguments, and then the partners that each derivative has added. */
#pragma once

#include "kernel.h"

#include "driver/derivative.h"

typedef struct tr_launch_object {
    PyVarObject ob_base;
    tr_instance *instance;
    const tr_derivative *derivative; /* NULL unless it is one. */
    const tr_instance *primal;       /* Of that. */
    bool has_adjoint;                /* It is an adjoint, or a derivative of one. */
    PyObject *kernel;
    tr_instance_object *owner; /* It keeps the instance alive. */
    PyObject *sources;         /* By place: what the caller gave, or the captured field. */
    PyObject *arguments;       /* By place: a NumPy array or a view; else as in `sources`. */
    /* The launch that it was made from, which holds the key; or NULL. */
    struct tr_launch_object *origin;
    bool has_key;
    uint64_t key;
    tr_arg args[]; /* The arrays among them are right after tr_refresh_launch. */
} tr_launch_object;

/* Each returns NULL or false, with an exception set, if it fails. */

/* ---- launch.c ---- */
PyObject *tr_launch_of_call(const tr_call *c);

/* A copy for another instance, with room for the arguments that that adds. */
tr_launch_object *tr_copy_launch(tr_launch_object *self, tr_instance *instance);
bool tr_set_launch_array(tr_launch_object *self, int place, PyObject *source);
bool tr_refresh_launch(tr_launch_object *self);

/* A quiet run prints nothing. */
PyObject *tr_run_launch(tr_launch_object *self, bool is_quiet);

/* As tr_bind_kernel. */
PyObject *tr_bind_launch_object(tr_launch_object *self, tr_bound_launch **bound);

/* ---- launch_derivatives.c ---- */

/* `partners` has an array or NULL for each place. */
tr_launch_object *tr_derive_launch(tr_launch_object *self, PyObject *const *partners, tr_mode mode,
                                   tr_state state, bool is_general);

/* What it may touch of one argument. */
typedef struct {
    bool reads, writes, updates;
    tr_box read, written;
} tr_footprint;

bool tr_find_footprints(tr_launch_object *self, tr_footprint *by_place);

PyObject *tr_forward_of_launch(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *tr_reverse_of_launch(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *tr_places_wanted_before(PyObject *self, void *unused);
PyObject *tr_boxes_of_launch(PyObject *self, void *of_writes);
