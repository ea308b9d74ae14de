/* Calls start only under the interpreter's lock. So one that keeps the lock to its end meets no
 * later call, and is listed among the turns only once it lets other threads run. */
#include "hooks.h"

void tr_sleep_for_good(void *unused) {
    for (;;) pause();
}

__attribute__((noinline)) static void restore_thread(PyThreadState *state) {
    pthread_cleanup_push(tr_sleep_for_good, NULL);
    PyEval_RestoreThread(state);
    pthread_cleanup_pop(0);
}

inline void tr_retake_lock(tr_python_hooks *h) {
    if (!h->released) return;
    restore_thread(h->released);
    h->released = NULL;
}

/* Comes before anything that can let another thread run. */
static void update_turn(const tr_python_hooks *h) {
    if (!h->turn) return;
    if (h->hooks.has_finished)
        tr_end_turn(h->turn);
    else if (h->turn->state == TR_UNLISTED)
        tr_seize_turn(h->turn);
}

static void release_lock(tr_hooks *hooks) {
    tr_python_hooks *h = (tr_python_hooks *)hooks;
    update_turn(h);
    if (!h->released) h->released = PyEval_SaveThread();
}

static bool check_signals(tr_hooks *hooks) {
    tr_python_hooks *h = (tr_python_hooks *)hooks;
    tr_retake_lock(h);
    h->raised = h->raised || PyErr_CheckSignals() < 0;
    release_lock(hooks);
    return h->raised;
}

/* Returns whether the lock was released, and so must be again. */
static bool enter_python(tr_python_hooks *h) {
    bool was_released = h->released != NULL;
    update_turn(h);
    tr_retake_lock(h);
    return was_released;
}

static void print_text(tr_hooks *hooks, const char *text, size_t length) {
    tr_python_hooks *h = (tr_python_hooks *)hooks;
    bool was_released = enter_python(h);
    PyObject *done = h->raised ? NULL : tr_call_helper("write", "(y#)", text, (Py_ssize_t)length);
    h->raised = !done;
    Py_XDECREF(done);
    if (was_released) release_lock(hooks);
}

static bool warn(tr_hooks *hooks, const tr_span *at, const char *text) {
    tr_python_hooks *h = (tr_python_hooks *)hooks;
    bool was_released = enter_python(h);
    h->raised = h->raised || PyErr_WarnExplicit(PyExc_RuntimeWarning, text, at->source->path,
                                                at->line, NULL, NULL) < 0;
    if (was_released) release_lock(hooks);
    return h->raised;
}

inline tr_python_hooks tr_new_hooks(void) {
    return (tr_python_hooks){{release_lock, check_signals, print_text, .warn = warn}};
}

/* Once Python is shutting down, a daemon thread's call may never end. */
__attribute__((cold)) bool tr_wait_for_turn(tr_turn *turn) {
    tr_error error;
    while (Py_IsInitialized()) {
        if (tr_try_turn(turn, &error)) return PyErr_Format(PyExc_RuntimeError, "%s", error.message);
        if (turn->state == TR_RUNNING) break;
        PyThreadState *released = PyEval_SaveThread();
        tr_await_turn(turn);
        restore_thread(released);
        if (PyErr_CheckSignals() < 0) return false;
    }
    return true;
}
