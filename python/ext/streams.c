/* Puts a call on the GPU in order with other libraries' work, and keeps their arrays alive until it
 * is done. */
#include "extension.h"

/* The host gets at most twice this many calls ahead, so that temporary arrays do not pile up. */
enum { CALLS_PER_BATCH = 16 };

/* Lists of what calls have borrowed. The device's mark lies after all those in `older`. */
static PyObject *older, *newer;

static const tr_view *borrowed_at(PyObject *kept, Py_ssize_t i) {
    const tr_view *view = (tr_view *)PyList_GET_ITEM(kept, i);
    return Py_IS_TYPE(PyList_GET_ITEM(kept, i), &tr_view_type) && view->arg.on_device ? view : NULL;
}

static const tr_view *first_borrowed(PyObject *kept) {
    for (Py_ssize_t i = 0; kept && i < PyList_GET_SIZE(kept); i++)
        if (borrowed_at(kept, i)) return borrowed_at(kept, i);
    return NULL;
}

/* Our work is one chain, so a visit puts a stream after all that came before and ahead of the
 * rest. */
static bool visit_other_streams(PyObject *kept, void *ours) {
    tr_error error;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(kept); i++) {
        const tr_view *view = borrowed_at(kept, i);
        if (view && view->stream != ours && tr_device_hand_over(view->stream, &error))
            return tr_raise(&error) != NULL;
    }
    return true;
}

bool tr_choose_stream(PyObject *kept, void **stream) {
    const tr_view *first = first_borrowed(kept);
    if (first) {
        *stream = first->stream;
        return visit_other_streams(kept, *stream);
    }
    PyObject *current = tr_call_helper("current_stream", "()");
    if (current) *stream = PyLong_AsVoidPtr(current);
    Py_XDECREF(current);
    return !PyErr_Occurred();
}

static bool hold(PyObject *kept, void *stream) {
    if (!newer) newer = PyList_New(0);
    if (!newer || PyList_Append(newer, kept) < 0) return false;
    if (PyList_GET_SIZE(newer) >= CALLS_PER_BATCH) {
        PyThreadState *released = PyEval_SaveThread();
        tr_device_await_mark(stream);
        PyEval_RestoreThread(released);
    }
    if (!tr_device_renew_mark(stream)) return true;
    PyObject *done = older;
    older = newer;
    newer = NULL;
    Py_XDECREF(done);
    return true;
}

bool tr_follow_launch(PyObject *kept, void *stream) {
    return !first_borrowed(kept) || (hold(kept, stream) && visit_other_streams(kept, stream));
}

PyObject *tr_wait_for_device(PyObject *module, PyObject *unused) {
    PyObject *held[] = {older, newer};
    older = newer = NULL;
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_status status = tr_sync(&error);
    PyEval_RestoreThread(released);
    Py_XDECREF(held[0]);
    Py_XDECREF(held[1]);
    return status ? tr_raise(&error) : Py_NewRef(Py_None);
}
