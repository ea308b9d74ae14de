/* What the operators for JAX and PyTorch ask of a launch, beyond what a plan tells. */
#include "launch.h"

static tr_launch_object *as_launch(PyObject *object) {
    if (Py_IS_TYPE(object, &tr_launch_type)) return (tr_launch_object *)object;
    return (tr_launch_object *)PyErr_Format(PyExc_TypeError, "a launch is needed");
}

static PyObject *uses_of(PyObject *module, PyObject *object) {
    const tr_launch_object *launch = as_launch(object);
    PyObject *all = launch ? PyTuple_New(launch->instance->arg_count) : NULL;
    for (int i = 0; all && i < launch->instance->arg_count; i++) {
        const tr_buffer *buffer = launch->instance->places[i].buffer;
        tr_buffer_use use = buffer ? launch->instance->uses[buffer->index] : (tr_buffer_use){0};
        PyObject *pair =
            PyTuple_Pack(2, use.read ? Py_True : Py_False, use.written ? Py_True : Py_False);
        if (pair)
            PyTuple_SET_ITEM(all, i, pair);
        else
            Py_CLEAR(all);
    }
    return all;
}

static PyObject *guards_of(PyObject *module, PyObject *object) {
    const tr_launch_object *launch = as_launch(object);
    return launch ? PyTuple_Pack(2, launch->owner->guards, launch->owner->recipe) : NULL;
}

static PyObject *as_called(PyObject *module, PyObject *object) {
    tr_launch_object *launch = as_launch(object);
    if (!launch || launch->instance == launch->owner->compiled) return Py_XNewRef(launch);
    return (PyObject *)tr_copy_launch(launch, launch->owner->compiled);
}

static PyObject *with_promises(PyObject *module, PyObject *args) {
    tr_launch_object *launch;
    const uint8_t *by_place;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "O!y#", &tr_launch_type, &launch, &by_place, &count)) return NULL;
    if (count != Py_SIZE(launch)) return PyErr_Format(PyExc_ValueError, "each place needs a byte");
    tr_error error;
    tr_instance *instance = tr_with_promises(launch->instance, by_place, &error);
    return instance ? (PyObject *)tr_copy_launch(launch, instance) : tr_raise(&error);
}

/* An assignment from Python would also replace the type's slot, and so slow every call. */
static PyObject *show_method(PyObject *module, PyObject *args) {
    PyTypeObject *type;
    PyObject *name, *function;
    if (!PyArg_ParseTuple(args, "O!UO", &PyType_Type, &type, &name, &function) ||
        PyDict_SetItem(type->tp_dict, name, function) < 0)
        return NULL;
    PyType_Modified(type);
    Py_RETURN_NONE;
}

PyMethodDef tr_operator_functions[] = {
    {"uses_of", uses_of, METH_O,
     "By place of a launch, whether it may be read and whether written, for any arguments."},
    {"guards_of", guards_of, METH_O,
     "Those on what a launch has captured, and its recipe or None."},
    {"as_called", as_called, METH_O,
     "The launch as a plain call would run it, even if threads make that unrepeatable."},
    {"with_promises", with_promises, METH_VARARGS,
     "with_promises(launch, bytes) gives a cheaper launch, for a caller who promises so much of "
     "each place: 1 if it is unwanted afterwards, plus 2 if it starts at zero."},
    {"show_method", show_method, METH_VARARGS,
     "show_method(type, name, function) changes what a special method is found as by its name, but "
     "not what Python's syntax runs."},
    {NULL, NULL, 0, NULL},
};
