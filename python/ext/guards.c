/* Checks, at each call, that what an instance read from Python is still the same. A guard is a
 * tuple (kind, owner, key, value), made by treadle._guards. */
#include "values.h"
#include "watching.h"

enum { GLOBAL, CELL, ATTRIBUTE, PROBE };

static bool have_same_items(PyObject *old, PyObject *now) {
    Py_ssize_t count = PyTuple_GET_SIZE(old);
    return count == PyTuple_GET_SIZE(now) &&
           memcmp(PySequence_Fast_ITEMS(old), PySequence_Fast_ITEMS(now),
                  (size_t)count * sizeof(PyObject *)) == 0;
}

/* Double buffering meets this at each call, so it runs no Python code. */
static bool are_other_arrays(PyObject *old, PyObject *now) {
    if (!PyArray_Check(old) || !PyArray_Check(now))
        return PyObject_TypeCheck(old, &tr_indexed_type);
    return PyArray_DATA((PyArrayObject *)old) != PyArray_DATA((PyArrayObject *)now);
}

int tr_compare_captured(PyObject *old, PyObject *now) {
    if (old == now) return TR_UNCHANGED;
    if (PyFloat_CheckExact(old) && PyFloat_CheckExact(now)) {
        bool same = tr_float_bits(TR_F64, PyFloat_AS_DOUBLE(old)) ==
                    tr_float_bits(TR_F64, PyFloat_AS_DOUBLE(now));
        return same ? TR_UNCHANGED : TR_NUMBER_CHANGED;
    }
    if (PyLong_CheckExact(old) && PyLong_CheckExact(now))
        return PyObject_RichCompareBool(old, now, Py_EQ) == 1 ? TR_UNCHANGED : TR_NUMBER_CHANGED;
    if (PyBytes_CheckExact(old) && PyBytes_CheckExact(now))
        return PyObject_RichCompareBool(old, now, Py_EQ) == 1 ? TR_UNCHANGED : TR_OBJECT_CHANGED;
    if (PyMethod_Check(old) && PyMethod_Check(now) &&
        PyMethod_GET_FUNCTION(old) == PyMethod_GET_FUNCTION(now) &&
        PyMethod_GET_SELF(old) == PyMethod_GET_SELF(now))
        return TR_UNCHANGED;
    if (PyCFunction_Check(old) && Py_IS_TYPE(now, Py_TYPE(old)) &&
        PyObject_RichCompareBool(old, now, Py_EQ) == 1)
        return TR_UNCHANGED;
    if (PyTuple_CheckExact(old) && PyTuple_CheckExact(now) && have_same_items(old, now))
        return TR_UNCHANGED;
    if (are_other_arrays(old, now)) return TR_OBJECT_CHANGED;
    PyObject *verdict = tr_call_helper("are_same", "(OO)", old, now);
    if (!verdict) return TR_GUARD_ERROR;
    Py_DECREF(verdict);
    return verdict == Py_True  ? TR_UNCHANGED
           : PyBool_Check(now) ? TR_NUMBER_CHANGED
                               : TR_OBJECT_CHANGED;
}

/* A new reference; NULL, perhaps with an exception set, if there is no such value any more. */
static PyObject *read_again(long kind, PyObject *owner, PyObject *key) {
    if (kind == GLOBAL) return Py_XNewRef(PyDict_GetItemWithError(owner, key));
    if (kind == CELL) return Py_XNewRef(PyCell_GET(owner));
    tr_reading_state outer = tr_begin_reading();
    PyObject *value = kind == PROBE ? PyObject_Vectorcall(owner, &PyTuple_GET_ITEM(key, 0),
                                                          (size_t)PyTuple_GET_SIZE(key), NULL)
                                    : PyObject_GetAttr(owner, key);
    if (!tr_end_reading(outer)) Py_CLEAR(value);
    return value;
}

static long kind_of(PyObject *guard) { return PyLong_AsLong(PyTuple_GET_ITEM(guard, 0)); }

/* For a global. NotImplemented stands for a name that is not there. */
static bool is_in_place(PyObject *guard) {
    PyObject *now = PyDict_GetItemWithError(PyTuple_GET_ITEM(guard, 1), PyTuple_GET_ITEM(guard, 2));
    return (now ? now : Py_NotImplemented) == PyTuple_GET_ITEM(guard, 3);
}

static int check_guard(PyObject *guard) {
    long kind = kind_of(guard);
    if (kind == GLOBAL && is_in_place(guard)) return TR_UNCHANGED;
    PyObject *owner = PyTuple_GET_ITEM(guard, 1), *key = PyTuple_GET_ITEM(guard, 2);
    PyObject *old = PyTuple_GET_ITEM(guard, 3), *now = read_again(kind, owner, key);
    if (!now) {
        if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return TR_GUARD_ERROR;
        PyErr_Clear(); /* Compiling again will report it, with the line. */
        return TR_OBJECT_CHANGED;
    }
    int verdict = tr_compare_captured(old, now);
    Py_DECREF(now);
    return verdict;
}

static int check_from(PyObject *guards, Py_ssize_t first, PyObject **expected) {
    for (Py_ssize_t i = first; i < PyTuple_GET_SIZE(guards); i++) {
        int verdict = check_guard(PyTuple_GET_ITEM(guards, i));
        if (verdict == TR_UNCHANGED) continue;
        *expected = PyTuple_GET_ITEM(PyTuple_GET_ITEM(guards, i), 3);
        return verdict;
    }
    return TR_UNCHANGED;
}

int tr_check_guards(PyObject *guards, PyObject **expected) {
    return check_from(guards, 0, expected);
}

/* Nearly every kernel has such a guard, that no global hides `range`, and a lookup would add a fifth
 * to a short call. Before Python 3.12 a dict has a version, which any change to it replaces. */
inline int tr_recheck_guards(PyObject *guards, uint64_t *version) {
    if (!PyTuple_GET_SIZE(guards)) return TR_UNCHANGED;
#if PY_VERSION_HEX < 0x030C0000
    PyObject *globals = PyTuple_GET_ITEM(PyTuple_GET_ITEM(guards, 0), 1);
    if (*version && *version == ((PyDictObject *)globals)->ma_version_tag) return TR_UNCHANGED;
    Py_ssize_t held = 0;
    for (; held < PyTuple_GET_SIZE(guards); held++) {
        PyObject *guard = PyTuple_GET_ITEM(guards, held);
        if (PyTuple_GET_ITEM(guard, 1) != globals || kind_of(guard) != GLOBAL ||
            !is_in_place(guard))
            break;
    }
    if (held == PyTuple_GET_SIZE(guards)) {
        *version = ((PyDictObject *)globals)->ma_version_tag;
        return TR_UNCHANGED;
    }
    return check_from(guards, held, &(PyObject *){NULL});
#else
    return check_from(guards, 0, &(PyObject *){NULL});
#endif
}

/* With its dtype, this is all that can change about a NumPy array but its elements. */
static PyObject *layout_of(PyObject *module, PyObject *object) {
    if (!PyArray_Check(object)) return PyErr_Format(PyExc_TypeError, "expected a NumPy array");
    PyArrayObject *array = (PyArrayObject *)object;
    npy_intp words[2 + 2 * NPY_MAXDIMS] = {(npy_intp)PyArray_DATA(array),
                                           PyArray_ISWRITEABLE(array)};
    int count = 2;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        words[count++] = PyArray_DIM(array, axis);
        words[count++] = PyArray_STRIDE(array, axis);
    }
    return PyBytes_FromStringAndSize((char *)words, count * (Py_ssize_t)sizeof *words);
}

PyMethodDef tr_guard_functions[] = {
    {"layout_of", layout_of, METH_O, "An array's address, shape, strides and access, as bytes."},
    {NULL, NULL, 0, NULL},
};

static PyObject *bind(PyObject *self, PyObject *object, PyObject *type) {
    return !object || object == Py_None ? Py_NewRef(self) : PyMethod_New(self, object);
}

/* The base of a func. A guard on `self.func` binds it again, and that must run no Python code. */
PyTypeObject tr_bindable_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Bindable",
    .tp_doc = "Becomes a method in a class, as a function does.",
    .tp_basicsize = sizeof(PyObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_descr_get = bind,
};
