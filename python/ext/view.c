/* An array described once, as a tr_arg, so that passing it to a kernel costs one copy of that. */
#include "extension.h"

static bool read_extents(PyObject *tuple, int64_t *out) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++)
        out[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
    return !PyErr_Occurred();
}

static int describe_view(PyObject *object, PyObject *args, PyObject *keywords) {
    tr_view *self = (tr_view *)object;
    unsigned long long address;
    int type, on_device, element_rank = 0, is_sparse = false;
    PyObject *shape, *strides;
    if (!PyArg_ParseTuple(args, "KiO!O!p|ip", &address, &type, &PyTuple_Type, &shape, &PyTuple_Type,
                          &strides, &on_device, &element_rank, &is_sparse))
        return -1;
    Py_ssize_t rank = PyTuple_GET_SIZE(shape);
    if (rank > TR_MAX_RANK || rank != PyTuple_GET_SIZE(strides)) {
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, each with a stride",
                     TR_MAX_RANK);
        return -1;
    }
    if (!read_extents(shape, self->shape) || !read_extents(strides, self->strides)) return -1;
    self->arg = tr_array((tr_type)type, (void *)(uintptr_t)address, (int)rank, self->shape);
    self->arg.strides = self->strides;
    self->arg.on_device = on_device;
    self->arg.element_rank = element_rank;
    self->is_sparse = is_sparse;
    return 0;
}

static void free_view(PyObject *object) {
    /* A producer's destructor may run Python code, which must not meet a call's exception. */
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    Py_XDECREF(((tr_view *)object)->capsule);
    Py_XDECREF(((tr_view *)object)->on_write);
    PyErr_Restore(type, exception, traceback);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *get_layout(PyObject *object, void *unused) {
    const tr_arg *arg = &((tr_view *)object)->arg;
    PyObject *shape = PyTuple_New(arg->rank);
    for (int axis = 0; shape && axis < arg->rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(arg->shape[axis]);
        if (extent)
            PyTuple_SET_ITEM(shape, axis, extent);
        else
            Py_CLEAR(shape);
    }
    return Py_BuildValue("iNii", arg->type, shape, arg->on_device, arg->element_rank);
}

static PyGetSetDef properties[] = {
    {"_layout", get_layout, NULL, "Its type, shape, on_device and element_rank.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_view_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.View",
    .tp_doc = "View(address, type, shape, strides, on_device, element_rank=0, is_sparse=False). "
              "A subclass keeps the memory alive.",
    .tp_basicsize = sizeof(tr_view),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = free_view,
    .tp_init = describe_view,
    .tp_getset = properties,
};
