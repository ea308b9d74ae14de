/* The base of treadle.Matrix: its components, subscripts and swizzles. */
#include "values.h"

#include <structmember.h>

enum { LONGEST_SWIZZLE = 4 };

/* Takes over `held`, which is NULL if making it failed. */
static tr_matrix *holding(PyTypeObject *type, PyObject *held) {
    tr_matrix *made = held ? (tr_matrix *)type->tp_alloc(type, 0) : NULL;
    if (made)
        made->held = (PyArrayObject *)held;
    else
        Py_XDECREF(held);
    return made;
}

tr_matrix *tr_new_matrix(tr_small_shape shape, int type) {
    PyObject *class = shape.rank == 1 ? tr_class.Vector : tr_class.Matrix;
    return holding((PyTypeObject *)class, PyArray_SimpleNew(shape.rank, shape.extents, type));
}

bool tr_region_of_matrix(const tr_matrix *self, tr_region *out) {
    if (self->home) return tr_region_of_home(self->home, out);
    *out = tr_region_of_array(self->held);
    return out->type != NPY_NOTYPE;
}

bool tr_refresh_matrix(tr_matrix *self) {
    if (!self->home) return true;
    tr_region home, held = tr_region_of_array(self->held);
    tr_components now;
    if (tr_region_of_home(self->home, &home) && tr_gather_region(&home, &now) &&
        tr_scatter(&now, &held))
        return true;
    PyObject *done = PyObject_CallMethod((PyObject *)self, "_fetch", NULL);
    Py_XDECREF(done);
    return done != NULL;
}

static PyObject *get_array(PyObject *object, void *unused) {
    tr_matrix *self = (tr_matrix *)object;
    return tr_refresh_matrix(self) ? Py_NewRef(self->held) : NULL;
}

static PyObject *hold(PyObject *object, PyObject *args) {
    tr_matrix *self = (tr_matrix *)object;
    PyObject *held, *home;
    if (!PyArg_ParseTuple(args, "O!O", &PyArray_Type, &held, &home)) return NULL;
    Py_SETREF(self->held, (PyArrayObject *)Py_NewRef(held));
    Py_XSETREF(self->home, home == Py_None ? NULL : Py_NewRef(home));
    Py_RETURN_NONE;
}

/* ---- Subscripts ---- */

static Py_ssize_t count_rows(PyObject *self) { return PyArray_DIM(((tr_matrix *)self)->held, 0); }

/* Narrows the region to the component that a key names. */
static bool find_component(const tr_matrix *self, PyObject *key, tr_region *out) {
    bool is_pair = PyTuple_CheckExact(key) && PyTuple_GET_SIZE(key) == 2;
    if (!tr_region_of_matrix(self, out) || out->shape.rank != 1 + is_pair) return false;
    for (int axis = 0; axis <= is_pair; axis++) {
        PyObject *index = is_pair ? PyTuple_GET_ITEM(key, axis) : key;
        int overflow = !PyLong_CheckExact(index);
        long at = overflow ? 0 : PyLong_AsLongAndOverflow(index, &overflow);
        if (at < 0) at += out->shape.extents[axis];
        if (overflow || at < 0 || at >= out->shape.extents[axis]) return false;
        out->data += at * out->strides[axis];
    }
    out->shape.rank = 0;
    return true;
}

static PyObject *get_item(PyObject *self, PyObject *key) {
    tr_region one;
    PyObject *number =
        find_component((tr_matrix *)self, key, &one) ? tr_number_at(one.data, one.type) : NULL;
    return number || PyErr_Occurred() ? number : PyObject_CallMethod(self, "_get", "(O)", key);
}

static int set_item(PyObject *object, PyObject *key, PyObject *value) {
    const tr_matrix *self = (tr_matrix *)object;
    tr_region one;
    tr_components given;
    if (value && PyArray_ISWRITEABLE(self->held) && find_component(self, key, &one) &&
        tr_gather(value, &given)) {
        bool widens = !self->home && given.kind == TR_REALS && !PyTypeNum_ISFLOAT(one.type);
        if (!widens && tr_scatter(&given, &one)) return 0;
    }
    return tr_set_by_method(object, "_set", key, value);
}

static PyObject *iterate(PyObject *object) {
    tr_matrix *self = (tr_matrix *)object;
    if (!tr_refresh_matrix(self)) return NULL;
    PyObject *items = PyArray_NDIM(self->held) == 1 ? PyArray_ToList(self->held)
                                                    : PyObject_CallMethod(object, "_rows", NULL);
    PyObject *iterator = items ? PyObject_GetIter(items) : NULL;
    Py_XDECREF(items);
    return iterator;
}

/* ---- Swizzles ---- */

/* Returns how many components a name such as "zyx" takes, or 0 if it is no swizzle. */
static int read_swizzle(PyObject *object, PyObject *name, int *positions) {
    static const char alphabets[][LONGEST_SWIZZLE + 1] = {"xyzw", "rgba", "stpq"};
    int length = (int)Py_MIN(PyUnicode_GET_LENGTH(name), LONGEST_SWIZZLE + 1);
    if (length > LONGEST_SWIZZLE || PyArray_NDIM(((tr_matrix *)object)->held) != 1) return 0;
    int usable = (int)Py_MIN(count_rows(object), LONGEST_SWIZZLE);
    for (size_t a = 0; a < sizeof alphabets / sizeof *alphabets; a++) {
        int found = 0;
        for (; found < length; found++) {
            int at = 0;
            while (at < usable && (Py_UCS4)alphabets[a][at] != PyUnicode_READ_CHAR(name, found))
                at++;
            if (at == usable) break;
            positions[found] = at;
        }
        if (found == length) return length;
    }
    return 0;
}

/* The subscript that means the same. */
static PyObject *key_of_swizzle(const int *positions, int count) {
    const char *formats[] = {"i", "[ii]", "[iii]", "[iiii]"};
    return count == 1 ? PyLong_FromLong(positions[0])
                      : Py_BuildValue(formats[count - 1], positions[0], positions[1], positions[2],
                                      positions[3]);
}

static PyObject *get_swizzle(PyObject *object, const int *positions, int count) {
    tr_matrix *self = (tr_matrix *)object;
    if (count == 1 || !PyArray_ISNUMBER(self->held) || !PyArray_ISNOTSWAPPED(self->held)) {
        PyObject *key = key_of_swizzle(positions, count),
                 *part = key ? get_item(object, key) : NULL;
        Py_XDECREF(key);
        return part;
    }
    if (!tr_refresh_matrix(self)) return NULL;
    tr_matrix *made = tr_new_matrix((tr_small_shape){1, {count}}, PyArray_TYPE(self->held));
    for (int i = 0; made && i < count; i++)
        memcpy(PyArray_GETPTR1(made->held, i), PyArray_GETPTR1(self->held, positions[i]),
               (size_t)PyArray_ITEMSIZE(self->held));
    return (PyObject *)made;
}

static PyObject *refuse_attribute(PyObject *self, PyObject *name) {
    PyObject *shape = PyObject_GetAttr((PyObject *)((tr_matrix *)self)->held, tr_attribute.shape);
    if (shape)
        PyErr_Format(PyExc_AttributeError, "%s of %R has no '%U'", Py_TYPE(self)->tp_name, shape,
                     name);
    Py_XDECREF(shape);
    return NULL;
}

/* A subclass may give a swizzle's name another meaning, so it is asked first. */
static PyObject *get_attribute(PyObject *self, PyObject *name) {
    int positions[LONGEST_SWIZZLE] = {0}, count = read_swizzle(self, name, positions);
    if (!count || !Py_IS_TYPE(self, (PyTypeObject *)tr_class.Vector)) {
        PyObject *found = PyObject_GenericGetAttr(self, name);
        if (found || !PyErr_ExceptionMatches(PyExc_AttributeError)) return found;
        PyErr_Clear();
    }
    return count ? get_swizzle(self, positions, count) : refuse_attribute(self, name);
}

static int set_attribute(PyObject *self, PyObject *name, PyObject *value) {
    int positions[LONGEST_SWIZZLE] = {0}, count = read_swizzle(self, name, positions);
    PyObject *key = count ? key_of_swizzle(positions, count) : refuse_attribute(self, name);
    int status = key ? set_item(self, key, value) : -1;
    Py_XDECREF(key);
    return status;
}

/* ---- The type ---- */

static PyObject *new_matrix(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static PyObject *nothing; /* What it holds until __init__ has run. */
    if (!nothing) nothing = PyArray_SimpleNew(1, &(npy_intp){0}, NPY_FLOAT64);
    return (PyObject *)holding(type, Py_XNewRef(nothing));
}

static int traverse_matrix(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((tr_matrix *)self)->held);
    Py_VISIT(((tr_matrix *)self)->home);
    return 0;
}

static void free_matrix(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((tr_matrix *)self)->held);
    Py_XDECREF(((tr_matrix *)self)->home);
    Py_TYPE(self)->tp_free(self);
}

static Py_hash_t hash_by_identity(PyObject *self) { return PyBaseObject_Type.tp_hash(self); }

static PyMethodDef methods[] = {
    {"_hold", hold, METH_VARARGS, "_hold(array, home) gives it these components."},
    {NULL, NULL, 0, NULL},
};

static PyMemberDef members[] = {
    {"_held", T_OBJECT, offsetof(tr_matrix, held), READONLY, NULL},
    {"_home", T_OBJECT, offsetof(tr_matrix, home), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"_array", get_array, NULL,
     "The components as they are now. It stays one object, which a guard can watch.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_matrix_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.MatrixBase",
    .tp_basicsize = sizeof(tr_matrix),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = new_matrix,
    .tp_init = tr_init_matrix,
    .tp_traverse = traverse_matrix,
    .tp_dealloc = free_matrix,
    .tp_getattro = get_attribute,
    .tp_setattro = set_attribute,
    .tp_as_number = &tr_matrix_operators,
    .tp_as_mapping = &(PyMappingMethods){count_rows, get_item, set_item},
    .tp_richcompare = tr_compare_matrices,
    .tp_hash = hash_by_identity,
    .tp_iter = iterate,
    .tp_methods = methods,
    .tp_members = members,
    .tp_getset = properties,
};
