/* The base of fields and ti.ndarray: reading and assigning one element from Python code. */
#include "values.h"
#include "watching.h"

static const int numpy_types[] = {
    [TR_BOOL] = NPY_BOOL,  [TR_I8] = NPY_INT8,     [TR_U8] = NPY_UINT8,    [TR_I16] = NPY_INT16,
    [TR_U16] = NPY_UINT16, [TR_I32] = NPY_INT32,   [TR_U32] = NPY_UINT32,  [TR_I64] = NPY_INT64,
    [TR_U64] = NPY_UINT64, [TR_F16] = NPY_FLOAT16, [TR_F32] = NPY_FLOAT32, [TR_F64] = NPY_FLOAT64,
};

/* `index` counts from 0. The axes that it leaves are those of the element. */
static bool region_at(PyObject *array, const tr_components *index, tr_region *out) {
    PyObject *storage = tr_own_attribute(array, tr_attribute._storage);
    if (!storage || !PyObject_TypeCheck(storage, &tr_view_type)) return false;
    const tr_view *view = (tr_view *)storage;
    int rank = view->arg.rank - index->count;
    if (view->arg.on_device || view->is_sparse || !view->arg.data || rank < 0 || rank > 2)
        return false;
    if (tr_python.interceptor) return false; /* A Tape must hear of each write. */
    *out = (tr_region){view->arg.data, numpy_types[view->arg.type], {rank}};
    for (int axis = 0; axis < index->count; axis++) {
        if ((uint64_t)index->at[axis].integer >= (uint64_t)view->shape[axis]) return false;
        out->data += index->at[axis].integer * view->strides[axis];
    }
    for (int axis = 0; axis < rank; axis++) {
        out->shape.extents[axis] = view->shape[index->count + axis];
        out->strides[axis] = view->strides[index->count + axis];
    }
    return true;
}

bool tr_read_index(PyObject *key, tr_components *out) {
    out->count = 0;
    if (key == Py_None || (PyTuple_CheckExact(key) && !PyTuple_GET_SIZE(key))) return true;
    return !PyArray_Check(key) && tr_gather(key, out) && out->kind == TR_INTEGERS &&
           out->shape.rank < 2;
}

bool tr_region_of_home(PyObject *home, tr_region *out) {
    tr_components index;
    return tr_reading == TR_NOT_READING && tr_read_index(PyTuple_GET_ITEM(home, 1), &index) &&
           region_at(PyTuple_GET_ITEM(home, 0), &index, out);
}

static Py_ssize_t length_of(PyObject *tuple) {
    return tuple && PyTuple_Check(tuple) ? PyTuple_GET_SIZE(tuple) : 0;
}

bool tr_find_element(PyObject *array, PyObject *key, tr_components *index, tr_region *out) {
    PyObject *offset = tr_own_attribute(array, tr_attribute._offset);
    if (!tr_read_index(key, index) || length_of(offset) > index->count) return false;
    for (int axis = 0; axis < length_of(offset); axis++) {
        int overflow;
        int64_t first = PyLong_AsLongLongAndOverflow(PyTuple_GET_ITEM(offset, axis), &overflow);
        int64_t *at = &index->at[axis].integer;
        if (overflow || __builtin_sub_overflow(*at, first, at)) return false;
    }
    return region_at(array, index, out) &&
           out->shape.rank == length_of(tr_own_attribute(array, tr_attribute.element_shape));
}

PyObject *tr_new_home(PyObject *array, const tr_components *index) {
    PyObject *numbers = PyTuple_New(index->count);
    for (int axis = 0; numbers && axis < index->count; axis++) {
        PyObject *number = PyLong_FromLongLong(index->at[axis].integer);
        if (number)
            PyTuple_SET_ITEM(numbers, axis, number);
        else
            Py_CLEAR(numbers);
    }
    PyObject *home = numbers ? PyTuple_Pack(2, array, numbers) : NULL;
    Py_XDECREF(numbers);
    return home;
}

/* For a field of structs, the dict of its members' fields; else NULL. */
static PyObject *members_of(PyObject *array) {
    return tr_own_attribute(array, tr_attribute._fields);
}

/* All members of a struct have one shape, so any will do to check an index. */
static PyObject *first_leaf(PyObject *array) {
    for (PyObject *fields; (fields = members_of(array));)
        if (!PyDict_Next(fields, &(Py_ssize_t){0}, NULL, &array)) break;
    return array;
}

PyObject *tr_get_element(PyObject *array, PyObject *key) {
    PyObject *leaf = first_leaf(array);
    tr_components index;
    tr_region element;
    if (!tr_find_element(leaf, key, &index, &element))
        return PyObject_CallMethod(array, "_get", "(O)", key);
    if (leaf != array) {
        tr_read_index(key, &index); /* Each member subtracts the offset for itself. */
        PyObject *home = tr_new_home(array, &index);
        PyObject *made =
            home ? tr_new_struct(tr_own_attribute(array, tr_attribute._struct_type), NULL, home)
                 : NULL;
        Py_XDECREF(home);
        return made;
    }
    if (!element.shape.rank) return tr_number_at(element.data, element.type);
    tr_matrix *made = tr_new_matrix(element.shape, element.type);
    if (made) made->home = tr_new_home(array, &index);
    if (made && !made->home) Py_CLEAR(made);
    return (PyObject *)made;
}

static bool have_same_keys(PyObject *ours, PyObject *theirs) {
    PyObject *name;
    for (Py_ssize_t at = 0; PyDict_Next(ours, &at, &name, NULL);)
        if (!PyDict_GetItem(theirs, name)) return false;
    return PyDict_GET_SIZE(ours) == PyDict_GET_SIZE(theirs);
}

static int store_struct(PyObject *array, PyObject *fields, PyObject *key, PyObject *value) {
    const tr_struct *given = tr_is_struct(value) ? (tr_struct *)value : NULL;
    if (!given || given->home || !given->members || !have_same_keys(fields, given->members))
        return tr_set_by_method(array, "_store", key, value);
    PyObject *name, *field;
    int status = 0;
    for (Py_ssize_t at = 0; status == 0 && PyDict_Next(fields, &at, &name, &field);) {
        PyObject *member = PyObject_GetItem(given->members, name);
        status = member ? tr_store_element(field, key, member) : -1;
        Py_XDECREF(member);
    }
    return status;
}

int tr_store_element(PyObject *array, PyObject *key, PyObject *value) {
    PyObject *fields = members_of(array);
    if (fields) return store_struct(array, fields, key, value);
    tr_components index, given;
    tr_region element;
    if (tr_find_element(array, key, &index, &element) && tr_gather(value, &given) &&
        tr_scatter(&given, &element))
        return 0;
    return tr_set_by_method(array, "_store", key, value);
}

static bool note_access(PyObject *array) {
    if (tr_reading == TR_NOT_READING) return true;
    PyObject *done = PyObject_CallMethod(array, "_note_access", NULL);
    Py_XDECREF(done);
    return done != NULL;
}

static PyObject *get_item(PyObject *array, PyObject *key) {
    PyObject *element = note_access(array) ? tr_get_element(array, key) : NULL;
    if (element && !PyFloat_CheckExact(element) && !PyLong_Check(element))
        tr_note_view(array, element);
    return element;
}

static int set_item(PyObject *array, PyObject *key, PyObject *value) {
    if (!value) return tr_set_by_method(array, "_store", key, NULL);
    if (!note_access(array)) return -1;
    bool has_parts =
        length_of(tr_own_attribute(array, tr_attribute.element_shape)) || members_of(array);
    return has_parts ? tr_store_swapping(array, key, value) : tr_store_element(array, key, value);
}

PyTypeObject tr_indexed_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Indexed",
    .tp_doc =
        "A subclass has _storage, _offset and element_shape, or else _struct_type and _fields; and "
        "the methods _get, _store and _note_access.",
    .tp_basicsize = sizeof(PyObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_as_mapping = &(PyMappingMethods){NULL, get_item, set_item},
};
