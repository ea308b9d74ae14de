/* Calls Python code, and reports each call that it makes, for treadle._watching. sys.setprofile
 * would do, but it cannot put back a profiler that is written in C, such as cProfile. */
#include "extension.h"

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
    PyObject *result = PyObject_CallObject(function, arguments);
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyEval_SetProfile(profile, profiler);
    PyErr_Restore(type, exception, traceback);
    Py_XDECREF(profiler);
    return result;
}

PyMethodDef tr_watching_functions[] = {
    {"call_watched", call_watched, METH_VARARGS,
     "call_watched(see, function, args) calls see(frame, builtin or None) at each call within."},
    {NULL, NULL, 0, NULL},
};
