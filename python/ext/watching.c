/* Calls Python code, and reports each call that it makes, for treadle._watching. sys.setprofile
 * would do, but it cannot put back a profiler that is written in C, such as cProfile. */
#include "watching.h"

_Thread_local tr_reading_state tr_reading;

static PyObject *refuse_access(void) {
    PyErr_Clear();
    return tr_call_helper("refuse_access", "()");
}

bool tr_note_access(void) {
    if (tr_reading == TR_NOT_READING) return true;
    tr_reading = TR_REACHED_FIELD;
    return refuse_access() != NULL;
}

static PyObject *note_access(PyObject *module, PyObject *unused) {
    return tr_note_access() ? Py_NewRef(Py_None) : NULL;
}

static int report(PyObject *see, PyFrameObject *frame, int event, PyObject *builtin) {
    if (event != PyTrace_CALL && event != PyTrace_C_CALL) return 0;
    PyObject *done =
        PyObject_CallFunctionObjArgs(see, frame, event == PyTrace_CALL ? Py_None : builtin, NULL);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *call_watched(PyObject *module, PyObject *args) {
    PyObject *see, *function, *arguments;
    if (!PyArg_ParseTuple(args, "OOO!", &see, &function, &PyTuple_Type, &arguments)) return NULL;
    const PyThreadState *thread = PyThreadState_Get();
    Py_tracefunc profile = thread->c_profilefunc;
    PyObject *profiler = Py_XNewRef(thread->c_profileobj);
    PyEval_SetProfile(report, see);
    tr_reading_state outer = tr_begin_reading();
    PyObject *result = PyObject_CallObject(function, arguments);
    bool clean = tr_end_reading(outer);
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyEval_SetProfile(profile, profiler);
    PyErr_Restore(type, exception, traceback);
    Py_XDECREF(profiler);
    if (clean) return result;
    Py_XDECREF(result);
    return refuse_access();
}

PyMethodDef tr_watching_functions[] = {
    {"call_watched", call_watched, METH_VARARGS,
     "call_watched(see, function, args) calls see(frame, builtin or None) at each call within."},
    {"note_access", note_access, METH_NOARGS, "Raises if the caller is being run for a kernel."},
    {NULL, NULL, 0, NULL},
};
