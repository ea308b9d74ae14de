/* What the files behind treadle.Kernel share. */
#pragma once

#include "extension.h"

#include "base/limits.h"

/* An instance is an object, so that the garbage collector sees what it holds, and so that a running
 * call can keep it alive. */
typedef struct {
    PyObject ob_base;
    tr_instance *compiled;
    PyObject *guards;         /* A tuple. */
    uint64_t globals_version; /* For tr_recheck_guards. */
    PyObject *awaited;        /* Borrowed from those: an object that has been replaced; or NULL. */
    PyObject *recipe; /* Gives the hidden arguments; None if there is nothing to work out. */
    tr_templates templates;
    PyObject *declared;
    PyObject *cached; /* The inline cache: a kept launch, or NULL. */
    int misses;       /* Of that, in a row. */
} tr_instance_object;

typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *function;  /* A treadle._host.Function. */
    PyObject *declared;  /* A capsule that owns the declaration's arena. */
    PyObject *instances; /* Those last used come first. */
    PyObject *by_object; /* For a method, such a list for the address of each object. */
    PyObject *forms; /* By the types of arrays' elements, the kernels that state them; or NULL. */
    const tr_declaration *declaration;
    unsigned long generation;
    PyObject *pinned;   /* Options that hold whatever ti.init says, or NULL; see `pin`. */
    PyObject *schedule; /* Its text, or NULL. */
    bool shares_turn;   /* Its caller waits for other threads on its behalf; see fft.c. */
    PyObject *boxed;    /* The bytes of `target`, or NULL if it is not retargeted. */
    tr_retargeting target;
    PyObject *attributes, *weak_references;
} tr_kernel_object;

enum { TR_FEW_ARGS = 128 };

/* One call's view of the kernel, which ti.init on another thread cannot change. */
typedef struct {
    PyObject *kernel, *declared, *instances, *kept, *function;
    PyObject *scalars; /* The arguments, if some had to be split up. */
    PyObject *adapted; /* Holds them, if they had to be adapted. */
    tr_instance_object *instance;
    const tr_declaration *declaration;
    PyObject *const *objects;
    PyObject **ordered;
    tr_arg *args;
    int room; /* For so many of each. Unless that is few, they are on the heap. */
    PyObject *few_ordered[TR_FEW_ARGS];
    tr_arg few_args[TR_FEW_ARGS];
} tr_call;

/* ---- declare.c. Reads the kernel's text under the present options, and drops its instances. ---- */
bool tr_declare_again(tr_kernel_object *self);

/* ---- kernel.c. The same kernel for these elements of arrays, borrowed; see treadle._adapting. ---- */
tr_kernel_object *tr_kernel_for_elements(tr_kernel_object *self, PyObject *elements);

/* ---- instances.c ---- */

/* The one that serves for the call's arguments, made if need be. Fills in the hidden arguments. */
PyObject *tr_find_instance(tr_call *c);

/* ---- inline_cache.c ---- */

enum {
    TR_CACHED_SLOTS = 1024,
    TR_CACHED_RESULTS = 64
}; /* A kernel that needs more is not cached. */

/* Notes a launch that missed the cache. Now and then it becomes the new entry. */
void tr_note_miss(const tr_call *c, const tr_variant *variant, const tr_bits *slots);

/* Returns 1 if a call needs only `variant` to be launched on `slots`, which it fills in; 0 if it
 * must go the whole way; and -1 for an error. `objects` has one argument for each parameter. */
int tr_try_cache(tr_instance_object *instance, PyObject *const *objects, tr_bits *slots,
                 const tr_variant **variant);

/* ---- call.c ---- */

/* Makes room for so many arguments, and keeps those that are there. */
bool tr_grow_call(tr_call *c, int count);
static inline bool tr_reserve_args(tr_call *c, int count) {
    return count <= c->room || tr_grow_call(c, count);
}

/* A bound launch of the call, in a bytes object. */
PyObject *tr_keep_launch(const tr_call *c, const tr_variant *variant, const tr_bits *slots);
static inline tr_bound_launch *tr_launch_in(PyObject *kept) {
    return (tr_bound_launch *)PyBytes_AS_STRING(kept);
}

/* As tr_bind_kernel. `keeper` is what keeps the instance alive. */
PyObject *tr_bind_instance(PyObject *keeper, tr_instance *instance, const tr_arg *args,
                           tr_bound_launch **bound);
PyObject *tr_text_of_stage(tr_instance *instance, const tr_arg *args, const char *stage);

/* How a Launch runs, where that differs from a call. */
typedef struct {
    tr_instance *instance;
    uint64_t key;
    bool is_quiet, has_results;
} tr_repetition;

PyObject *tr_repeat_call(const tr_call *c, const tr_repetition *how);

/* Gives the call as a Launch. */
PyObject *tr_settle_call(PyObject *self, PyObject *const *args, Py_ssize_t count,
                         PyObject *keywords);
PyObject *tr_call_kernel(PyObject *self, PyObject *const *args, size_t count, PyObject *keywords);
PyObject *tr_show_kernel(PyObject *self, PyObject *const *args, Py_ssize_t count,
                         PyObject *keywords);
