/* What calling a type gives: ti.Vector([1, 2]), vec3(v, 0), or a member's type on assignment. */
#include "values.h"

static bool is_a(PyObject *object, PyObject *class) {
    return Py_IS_TYPE(object, (PyTypeObject *)class);
}

/* NumPy's number for a ti.DataType, or for what `float` or `int` means now; else NPY_NOTYPE. */
static int scalar_type(PyObject *kind) {
    if (kind && PyType_CheckExact(kind)) kind = PyDict_GetItem(tr_class.defaults, kind);
    if (!kind || !is_a(kind, tr_class.DataType)) return NPY_NOTYPE;
    PyObject *dtype = tr_own_attribute(kind, tr_attribute.dtype);
    return dtype && PyArray_DescrCheck(dtype) ? ((PyArray_Descr *)dtype)->type_num : NPY_NOTYPE;
}

static bool fill(PyArrayObject *array, const tr_components *c) {
    tr_region region = tr_region_of_array(array);
    return tr_scatter(c, &region);
}

int tr_init_matrix(PyObject *object, PyObject *args, PyObject *keywords) {
    tr_matrix *self = (tr_matrix *)object;
    Py_ssize_t count = keywords ? 0 : PyTuple_GET_SIZE(args);
    tr_components c;
    if ((count == 1 || count == 2) && !self->home && tr_gather(PyTuple_GET_ITEM(args, 0), &c)) {
        int type = count == 1 ? c.type : scalar_type(PyTuple_GET_ITEM(args, 1));
        if (c.shape.rank && type != NPY_NOTYPE) {
            PyObject *held = PyArray_SimpleNew(c.shape.rank, c.shape.extents, type);
            if (!held) return -1;
            Py_SETREF(self->held, (PyArrayObject *)held);
            if (fill(self->held, &c)) return 0;
        }
    }
    PyObject *take = PyObject_GetAttrString(object, "_take");
    PyObject *done = take ? PyObject_Call(take, args, keywords) : NULL;
    Py_XDECREF(take);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* The components are in row order, unless they are one scalar for all. */
static PyObject *of_matrix_type(PyObject *kind, tr_components *c) {
    PyObject *extents = tr_own_attribute(kind, tr_attribute.shape);
    int type = scalar_type(tr_own_attribute(kind, tr_attribute.dtype));
    if (type == NPY_NOTYPE || !extents || !PyTuple_GET_SIZE(extents)) return NULL;
    tr_small_shape shape = {(int)PyTuple_GET_SIZE(extents), {1, 1}};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.extents[axis] = PyLong_AsLong(PyTuple_GET_ITEM(extents, axis));
    if (c->count > 1 || c->shape.rank) {
        if (c->count != shape.extents[0] * shape.extents[1]) return NULL;
        c->shape = shape;
    }
    tr_matrix *made = tr_new_matrix(shape, type);
    if (made && !fill(made->held, c)) Py_CLEAR(made);
    return (PyObject *)made;
}

PyObject *tr_convert_if_plain(PyObject *kind, PyObject *value) {
    tr_components c;
    if (!tr_gather(value, &c)) return NULL;
    if (is_a(kind, tr_class.MatrixType)) return of_matrix_type(kind, &c);
    tr_component room;
    tr_region scalar = {(char *)&room, scalar_type(kind)};
    return tr_scatter(&c, &scalar) ? tr_number_at(scalar.data, scalar.type) : NULL;
}

static PyObject *construct(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2 || !PyTuple_CheckExact(args[1]))
        return PyErr_Format(PyExc_TypeError, "expected a type and a tuple");
    tr_components c;
    PyObject *made = NULL;
    if (PyTuple_GET_SIZE(args[1]) == 1)
        made = tr_convert_if_plain(args[0], PyTuple_GET_ITEM(args[1], 0));
    else if (is_a(args[0], tr_class.MatrixType) && tr_gather_parts(args[1], &c))
        made = of_matrix_type(args[0], &c);
    return made || PyErr_Occurred() ? made : Py_NewRef(Py_None);
}

PyMethodDef tr_conversion_functions[] = {
    {"construct_if_plain", (PyCFunction)(void (*)(void))construct, METH_FASTCALL,
     "construct_if_plain(type, parts) gives a number, a vector or a matrix, or declines with "
     "None."},
    {NULL, NULL, 0, NULL},
};
