/* The methods of a kernel that treadle._autotune uses. Each takes one value and then a call's
 * arguments. */
#include "extension.h"

#include "driver/autotune.h"

typedef struct {
    tr_ctx cx;
    void (*act)(void *job);
    tr_instance *instance;
    const tr_arg *args;
    tr_hooks *hooks;
    double seconds;
    tr_trial trial;
    const char *text;
} job;

static tr_status work(tr_instance *instance, const tr_arg *args, tr_hooks *hooks, void *state,
                      tr_error *error) {
    job *j = state;
    j->instance = instance;
    j->args = args;
    j->hooks = hooks;
    return tr_attempt(&j->cx, error, j->act, j) ? TR_OK : error->status;
}

static bool has_first(Py_ssize_t count) {
    return count > 0 || PyErr_Format(PyExc_TypeError, "an argument is missing");
}

static void run_trial(void *state) {
    job *j = state;
    j->trial = tr_run_trial(&j->cx, j->instance, j->args, j->seconds, j->hooks);
}

static PyObject *trial_to_python(const tr_trial *trial) {
    PyObject *outputs = PyList_New(trial->outputs.count);
    for (int i = 0; outputs && i < trial->outputs.count; i++) {
        const tr_trial_output *out = &trial->outputs.items[i];
        Py_ssize_t bytes = out->rank * (Py_ssize_t)sizeof(int64_t);
        PyObject *item =
            Py_BuildValue("(iy#ny#y#)", out->type, out->memory.bytes, (Py_ssize_t)out->memory.size,
                          (Py_ssize_t)out->origin, bytes ? (const char *)out->shape : "", bytes,
                          bytes ? (const char *)out->strides : "", bytes);
        if (!item || PyList_SetItem(outputs, i, item) < 0) Py_CLEAR(outputs);
    }
    return Py_BuildValue("(dN)", trial->seconds, outputs);
}

PyObject *tr_try_kernel(PyObject *kernel, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords) {
    job j = {.act = run_trial};
    bool done = has_first(count) && PyArg_Parse(args[0], "d", &j.seconds) &&
                tr_with_call(kernel, args + 1, count - 1, keywords, work, &j);
    PyObject *result = done ? trial_to_python(&j.trial) : NULL;
    tr_free_arena(&j.cx);
    return result;
}

static void remember_or_recall(void *state) {
    job *j = state;
    if (j->text)
        tr_remember_schedule(&j->cx, j->instance, j->args, j->text);
    else
        j->text = tr_recall_schedule(&j->cx, j->instance, j->args);
}

PyObject *tr_remember_for_kernel(PyObject *kernel, PyObject *const *args, Py_ssize_t count,
                                 PyObject *keywords) {
    job j = {.act = remember_or_recall};
    bool done = has_first(count) && PyArg_Parse(args[0], "z", &j.text) &&
                tr_with_call(kernel, args + 1, count - 1, keywords, work, &j);
    PyObject *result = done ? Py_BuildValue("z", j.text) : NULL;
    tr_free_arena(&j.cx);
    return result;
}
