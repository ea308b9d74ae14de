/* Reports each line that is typed at Python's prompt, which keeps none before Python 3.13. The history
 * of `readline` would not do: it leaves out a line that repeats the one before. */
#include "extension.h"

static char *(*read_line)(FILE *, FILE *, const char *);
static PyObject *listener;

/* Python calls this without the interpreter's lock. */
static char *read_and_report(FILE *in, FILE *out, const char *prompt) {
    char *line = read_line(in, out, prompt);
    if (!line) return NULL;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *done = PyObject_CallFunction(listener, "yy", prompt ? prompt : "", line);
    if (!done) PyErr_WriteUnraisable(listener);
    Py_XDECREF(done);
    PyGILState_Release(state);
    return line;
}

static PyObject *listen_to_prompt(PyObject *module, PyObject *function) {
    Py_XSETREF(listener, Py_NewRef(function));
    if (!read_line && PyOS_ReadlineFunctionPointer) {
        read_line = PyOS_ReadlineFunctionPointer;
        PyOS_ReadlineFunctionPointer = read_and_report;
    }
    Py_RETURN_NONE;
}

PyMethodDef tr_prompt_functions[] = {
    {"listen_to_prompt", listen_to_prompt, METH_O,
     "Has function(prompt, line) called, with bytes, for each line typed from now on."},
    {NULL, NULL, 0, NULL},
};
