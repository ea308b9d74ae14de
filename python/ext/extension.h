/* The CPython extension, treadle._core. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "driver/bound.h"

typedef struct {
    tr_options options;
    unsigned long generation; /* Counts calls of ti.init; 0 before the first. */
    PyObject *helpers;        /* The module treadle._helpers, once a kernel needs it. */
    PyObject *recorder;       /* If not NULL, is given each call's name, seconds and bytes. */
    PyObject *interceptor; /* If not NULL, is given each call's Launch, in place of its running. */
    PyObject *compile_error, *schedule_error;
} tr_python_state;

extern tr_python_state tr_python;

/* ---- module.c. Each returns NULL with a Python exception set, where it fails. ---- */
PyObject *tr_raise(const tr_error *error);
PyObject *tr_call_helper(const char *name, const char *format, ...);

/* ---- host.c ---- */

/* The front end's host for one compilation. Its callbacks are methods of a treadle._host.Host. */
typedef struct {
    tr_host host;
    PyObject *object;
    PyObject *kept;    /* All that the front end may hold a pointer into. */
    PyObject *met;     /* A list of the fields that came from Python, or went to it. */
    PyObject *failure; /* The exception behind the last failed callback. */
} tr_python_host;

/* Takes over `object`, which is NULL if making it failed. */
bool tr_open_host(tr_python_host *h, PyObject *object);

/* If `error` is not NULL, raises it, or the exception that caused it if that should not be
 * caught. */
void tr_close_host(tr_python_host *h, const tr_error *error);
bool tr_value_from_python(tr_python_host *h, PyObject *object, tr_value *out);

/* ---- numbers.c ---- */

/* Takes a bool, an integer of under 128 bits or a float, also as NumPy's. */
bool tr_number_from_python(PyObject *object, tr_literal *out);
PyObject *tr_number_to_python(const tr_literal *number);

extern PyMethodDef tr_number_functions[];

/* ---- guards.c ---- */

enum { TR_GUARD_ERROR = -2, TR_OBJECT_CHANGED, TR_NUMBER_CHANGED, TR_UNCHANGED };

/* If one of them is not met, `expected` borrows the value that it wanted. */
int tr_check_guards(PyObject *guards, PyObject **expected);
/* Likewise, but quicker for guards on one module's globals alone. `version` starts as 0. */
int tr_recheck_guards(PyObject *guards, uint64_t *version);
int tr_compare_captured(PyObject *old, PyObject *now);

extern PyMethodDef tr_guard_functions[];
extern PyTypeObject tr_bindable_type;

/* ---- watching.c ---- */
extern PyMethodDef tr_watching_functions[];

/* ---- templates.c. `objects` are a call's arguments, in the order of the parameters. ---- */

typedef struct {
    PyObject *known;  /* By parameter: the argument or, if it is loose, its likeness. */
    PyObject *fields; /* For each that the kernel uses: its view, or which argument has it. */
    PyObject *met;
    /* By parameter. If it is loose, and so takes any field of the same likeness, the first one that
     * was given the same field; else -1. */
    int *first_places;
} tr_templates;

bool tr_read_templates(tr_python_host *h, const tr_declaration *kernel, PyObject *const *objects,
                       tr_value *values);
bool tr_remember_templates(tr_templates *t, const tr_python_host *h, const tr_instance *instance,
                           PyObject *const *objects, const tr_value *values);

/* 1 if the instance serves for this template argument, 0 if not, and -1 for an error. */
int tr_match_template(const tr_templates *t, const tr_declaration *kernel, PyObject *const *objects,
                      int index);

/* The list of a method's instances for one object, borrowed; NULL for an error. */
PyObject *tr_instances_in(PyObject *object, PyObject *kernel);

/* `source` is an item of `fields`. */
PyObject *tr_view_of_field(PyObject *source, PyObject *const *objects);
bool tr_read_field(PyObject *source, PyObject *const *objects, tr_arg *out);

/* ---- prompt.c ---- */
extern PyMethodDef tr_prompt_functions[];

/* ---- values.c. Adds the types and functions behind values.h to the module. ---- */
bool tr_add_values(PyObject *module);

/* ---- view.c ---- */

typedef struct {
    PyObject ob_base;
    tr_arg arg;
    int64_t shape[TR_MAX_RANK], strides[TR_MAX_RANK];
    PyObject *capsule;  /* Keeps a borrowed array's memory alive. */
    void *stream;       /* Where that array's library puts its own work. */
    PyObject *on_write; /* If not NULL, tells that library that a kernel writes the array. */
    bool is_sparse;     /* It is a sparse field, and describes only the first block. */
} tr_view;

extern PyTypeObject tr_view_type;

/* ---- device.c ---- */
extern PyMethodDef tr_device_functions[];

/* ---- dlpack.c ---- */
extern PyMethodDef tr_dlpack_functions[];

/* A view of a PyTorch tensor on the host that expects no derivative. For anything else it returns
 * NULL and sets no exception, and treadle._dlpack has the rules. */
PyObject *tr_borrow_tensor(PyObject *object);

/* Calls `on_write` for each view in the list or tuple that the launch writes. */
bool tr_announce_writes(PyObject *arrays, const tr_instance *instance, const tr_bits *slots);

/* ---- fft.c ---- */
extern PyMethodDef tr_transform_functions[];

/* ---- streams.c. `kept` is what tr_read_argument left, and may be NULL. ---- */
bool tr_choose_stream(PyObject *kept, void **stream);
bool tr_follow_launch(PyObject *kept, void *stream);
PyObject *tr_wait_for_device(PyObject *module, PyObject *unused);

/* ---- hidden.c. `args` is the whole list for a launch. ---- */
PyObject *tr_finish_recipe(const tr_python_host *h, const tr_instance *instance);

/* After compiling failed: the suspects to try again with, or NULL, with no exception set. */
PyObject *tr_more_suspects(const tr_python_host *h);
void tr_read_compiled_hidden(const tr_instance *instance, tr_arg *args);
int tr_follow_recipe(PyObject *recipe, const tr_instance *instance, tr_arg *args); /* As a guard. */

/* ---- arguments.c ---- */
int tr_import_numpy(void);

/* Reads a plain NumPy array or a view. For anything else it returns false, and sets no exception. */
bool tr_read_plain_array(PyObject *object, tr_arg *out);

/* If the object had to be wrapped in an array, that is added to `*kept`, a list made on demand. */
bool tr_read_argument(const tr_declaration *kernel, int index, PyObject *object, tr_arg *out,
                      PyObject **kept);

bool tr_needs_keeping(PyObject *object);               /* Whether it adds one for this array. */
bool tr_read_kept_array(PyObject *array, tr_arg *out); /* That, or else the object itself. */

/* Puts arguments given by position and by keyword in the order of the parameters. */
bool tr_order_arguments(const tr_declaration *kernel, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords, PyObject **ordered);

/* ---- kernel.c, call.c and shortcut.c ---- */
extern PyTypeObject tr_kernel_type, tr_launch_type, tr_shortcut_type;

/* Does all of a call but choose the variant and launch it. Returns what keeps `*bound` and its
 * instance alive. `arguments` is a tuple, or NULL if `kernel` is a Launch. */
PyObject *tr_bind_kernel(PyObject *kernel, PyObject *arguments, tr_bound_launch **bound);

/* Does `work` in place of a call's launch. The hooks may release the interpreter's lock. */
typedef tr_status tr_call_work(tr_instance *instance, const tr_arg *args, tr_hooks *hooks,
                               void *state, tr_error *error);
bool tr_with_call(PyObject *kernel, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                  tr_call_work *work, void *state);

/* ---- tape.c ---- */
extern PyTypeObject tr_recording_type;

/* ---- tuning.c ---- */
PyObject *tr_try_kernel(PyObject *kernel, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords);
PyObject *tr_remember_for_kernel(PyObject *kernel, PyObject *const *args, Py_ssize_t count,
                                 PyObject *keywords);

/* ---- operators.c ---- */
extern PyMethodDef tr_operator_functions[];

/* ---- xla_plan.c ---- */
extern PyTypeObject tr_plan_type;

/* ---- xla_handler.c ---- */
extern PyMethodDef tr_xla_functions[];

/* ---- schedule.c ---- */
extern PyMethodDef tr_schedule_functions[];

/* The text's schedule for this kernel or, if it has only one, that whatever its name. */
const tr_schedule *tr_read_own_schedule(tr_ctx *cx, const char *path, const char *text,
                                        const char *kernel);
