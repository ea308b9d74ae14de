/* A library function that checks its arguments and then launches one kernel. The checks take a few
 * microseconds of Python, which is more than a small launch does. So a call whose arguments are
 * like those of an earlier one repeats that launch instead. treadle.brain._shortcuts is the rest. */
#include "extension.h"

#include "base/limits.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

enum { MAX_WORDS = 128, MAX_RECIPES = 512, MAX_TINY_BYTES = 16, MAX_TINY_ELEMENTS = 2 };
enum { WORDS, KEYWORDS, KERNEL, SOURCES, TARGET }; /* The items of a recipe. */

typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *describe; /* Takes the call's arguments, and gives a job. */
    PyObject *perform; /* (job, arguments or None) -> (result, (kernel, sources, target) or None) */
    PyObject *reword;  /* Takes a kernel's exception, and raises the one to report. */
    PyObject *recipes; /* By the hash of their words. */
    PyObject *attributes, *weak_references;
} shortcut;

/* All that a job may depend on: each array's type and layout, and each other argument's value. */
typedef struct {
    int count;
    uint64_t words[MAX_WORDS];
} likeness;

static bool add_word(likeness *l, uint64_t word) {
    if (l->count == MAX_WORDS) return false;
    l->words[l->count++] = word;
    return true;
}

static bool add_array(likeness *l, PyArrayObject *array) {
    int rank = PyArray_NDIM(array);
    if (!PyArray_ISNUMBER(array) || !PyArray_ISNOTSWAPPED(array)) return false;
    bool fits = add_word(l, (uint64_t)PyArray_TYPE(array) << 8 | (uint64_t)rank);
    npy_intp size = 1;
    for (int axis = 0; axis < rank; axis++) {
        size *= PyArray_DIM(array, axis);
        fits &= add_word(l, (uint64_t)PyArray_DIM(array, axis)) &&
                add_word(l, (uint64_t)PyArray_STRIDE(array, axis));
    }
    if (size > MAX_TINY_ELEMENTS) return fits;
    /* A tiny array may stand for a number, so its value counts too. */
    uint64_t value[MAX_TINY_BYTES / 8] = {0};
    if (!PyArray_IS_C_CONTIGUOUS(array) || PyArray_NBYTES(array) > MAX_TINY_BYTES) return false;
    memcpy(value, PyArray_DATA(array), (size_t)PyArray_NBYTES(array));
    return fits && add_word(l, value[0]) && add_word(l, value[1]);
}

static bool add_argument(likeness *l, PyObject *object, bool may_nest) {
    if (!add_word(l, (uintptr_t)Py_TYPE(object))) return false;
    if (PyArray_CheckExact(object)) return add_array(l, (PyArrayObject *)object);
    if (object == Py_None || PyBool_Check(object)) return add_word(l, (uintptr_t)object);
    if (PyFloat_CheckExact(object))
        return add_word(l, tr_float_bits(TR_F64, PyFloat_AS_DOUBLE(object)));
    if (PyLong_CheckExact(object)) {
        int overflow;
        return add_word(l, (uint64_t)PyLong_AsLongAndOverflow(object, &overflow)) && !overflow;
    }
    if (PyArray_CheckAnyScalarExact(object) &&
        (PyArray_IsScalar(object, Integer) || PyArray_IsScalar(object, Float) ||
         PyArray_IsScalar(object, Double))) {
        uint64_t value = 0;
        PyArray_ScalarAsCtype(object, &value);
        return add_word(l, value);
    }
    bool known = may_nest && PyTuple_CheckExact(object) && add_word(l, (uint64_t)Py_SIZE(object));
    for (Py_ssize_t i = 0; known && i < Py_SIZE(object); i++)
        known = add_argument(l, PyTuple_GET_ITEM(object, i), false);
    return known;
}

/* A recipe keeps the keywords alive, so that their addresses identify them. */
static bool find_likeness(likeness *l, PyObject *const *args, Py_ssize_t count,
                          PyObject *keywords) {
    bool known = true;
    l->count = 0;
    for (Py_ssize_t i = 0; known && i < count; i++) known = add_argument(l, args[i], true);
    for (Py_ssize_t i = 0; known && keywords && i < PyTuple_GET_SIZE(keywords); i++)
        known = add_word(l, (uintptr_t)PyTuple_GET_ITEM(keywords, i));
    return known;
}

/* A collision costs only time, since the words are compared too. */
static PyObject *key_of(const likeness *l) {
    uint64_t hash = 0;
    for (int i = 0; i < l->count; i++) hash = (hash << 7 | hash >> 57) + l->words[i];
    return PyLong_FromUnsignedLongLong(hash);
}

static bool is_for(PyObject *recipe, const likeness *l) {
    PyObject *words = PyTuple_GET_ITEM(recipe, WORDS);
    size_t bytes = (size_t)l->count * sizeof *l->words;
    return (size_t)Py_SIZE(words) == bytes && !memcmp(PyBytes_AS_STRING(words), l->words, bytes);
}

static void find_span(PyObject *object, const char **begin, const char **end) {
    PyArrayObject *array = (PyArrayObject *)object;
    *begin = PyArray_BYTES(array);
    *end = *begin + PyArray_ITEMSIZE(array);
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        npy_intp reach = PyArray_STRIDE(array, axis) * (PyArray_DIM(array, axis) - 1);
        *(reach < 0 ? begin : end) += reach;
    }
}

/* A source is an array, or the place of one among the arguments. */
static PyObject *source_of(PyObject *source, PyObject *const *args) {
    return PyLong_CheckExact(source) ? args[PyLong_AsLong(source)] : source;
}

static bool target_is_apart(PyObject *recipe, PyObject *const *args) {
    PyObject *target = PyTuple_GET_ITEM(recipe, TARGET);
    PyObject *sources = PyTuple_GET_ITEM(recipe, SOURCES);
    if (!PyLong_CheckExact(target)) return true;
    const char *begin, *end, *other_begin, *other_end;
    find_span(source_of(target, args), &begin, &end);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(sources); i++) {
        find_span(source_of(PyTuple_GET_ITEM(sources, i), args), &other_begin, &other_end);
        if (begin < other_end && other_begin < end) return false;
    }
    return true;
}

static PyObject *reword(const shortcut *self) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyObject *nothing = PyObject_CallOneArg(self->reword, error);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return nothing;
}

/* The target is the place of an argument, or else a function that makes a new array. */
static PyObject *repeat(const shortcut *self, PyObject *recipe, PyObject *const *args) {
    PyObject *sources = PyTuple_GET_ITEM(recipe, SOURCES), *arrays[TR_MAX_PARAMS];
    PyObject *target = PyTuple_GET_ITEM(recipe, TARGET);
    Py_ssize_t count = PyTuple_GET_SIZE(sources);
    for (Py_ssize_t i = 0; i < count; i++)
        arrays[i] = source_of(PyTuple_GET_ITEM(sources, i), args);
    PyObject *result = arrays[count] = PyLong_CheckExact(target)
                                           ? Py_NewRef(source_of(target, args))
                                           : PyObject_CallNoArgs(target);
    if (!result) return NULL;
    PyObject *none =
        PyObject_Vectorcall(PyTuple_GET_ITEM(recipe, KERNEL), arrays, (size_t)count + 1, NULL);
    if (!none) Py_SETREF(result, reword(self));
    Py_XDECREF(none);
    return result;
}

static bool remember(shortcut *self, PyObject *key, const likeness *l, PyObject *keywords,
                     PyObject *launch) {
    PyObject *head = Py_BuildValue("(y#O)", l->words, (Py_ssize_t)(l->count * sizeof *l->words),
                                   keywords ? keywords : Py_None);
    PyObject *recipe = head ? PySequence_Concat(head, launch) : NULL;
    if (PyDict_GET_SIZE(self->recipes) >= MAX_RECIPES) PyDict_Clear(self->recipes);
    bool done = recipe && PyDict_SetItem(self->recipes, key, recipe) == 0;
    Py_XDECREF(head);
    Py_XDECREF(recipe);
    return done;
}

static PyObject *perform(shortcut *self, PyObject *job, PyObject *const *args, Py_ssize_t count) {
    PyObject *all = PyTuple_New(count);
    for (Py_ssize_t i = 0; all && i < count; i++) PyTuple_SET_ITEM(all, i, Py_NewRef(args[i]));
    return all ? PyObject_CallFunction(self->perform, "ON", job, all) : NULL;
}

static PyObject *call_shortcut(PyObject *object, PyObject *const *args, size_t flags,
                               PyObject *keywords) {
    shortcut *self = (shortcut *)object;
    Py_ssize_t count = PyVectorcall_NARGS(flags) + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    likeness l;
    bool is_plain = find_likeness(&l, args, count, keywords);
    PyObject *key = is_plain ? key_of(&l) : NULL, *result = NULL;
    if (is_plain && !key) return NULL;
    /* Another thread may drop the recipe while the kernel runs. */
    PyObject *recipe = key ? Py_XNewRef(PyDict_GetItem(self->recipes, key)) : NULL;
    if (recipe && is_for(recipe, &l) && target_is_apart(recipe, args)) {
        result = repeat(self, recipe, args);
    } else {
        PyObject *job = PyObject_Vectorcall(self->describe, args, flags, keywords), *launch;
        PyObject *pair = job ? perform(self, job, args, key ? count : 0) : NULL;
        if (pair && PyArg_ParseTuple(pair, "OO", &result, &launch)) Py_INCREF(result);
        if (result && key && launch != Py_None && !remember(self, key, &l, keywords, launch))
            Py_CLEAR(result);
        Py_XDECREF(job);
        Py_XDECREF(pair);
    }
    Py_XDECREF(recipe);
    Py_XDECREF(key);
    return result;
}

static PyObject *new_shortcut(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *describe, *performer, *reworder;
    if (_import_array() < 0 || !PyArg_ParseTuple(args, "OOO", &describe, &performer, &reworder))
        return NULL;
    shortcut *self = (shortcut *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->call = call_shortcut;
    self->describe = Py_NewRef(describe);
    self->perform = Py_NewRef(performer);
    self->reword = Py_NewRef(reworder);
    self->recipes = PyDict_New();
    if (!self->recipes) Py_CLEAR(self);
    return (PyObject *)self;
}

static void free_shortcut(PyObject *object) {
    shortcut *self = (shortcut *)object;
    if (self->weak_references) PyObject_ClearWeakRefs(object);
    Py_XDECREF(self->describe);
    Py_XDECREF(self->perform);
    Py_XDECREF(self->reword);
    Py_XDECREF(self->recipes);
    Py_XDECREF(self->attributes);
    Py_TYPE(object)->tp_free(object);
}

/* It is pickled by name, and shown, as the function that it stands for. */
static PyObject *reduce_shortcut(PyObject *object, PyObject *unused) {
    return PyObject_GetAttrString(object, "__qualname__");
}

static PyObject *show_shortcut(PyObject *object) {
    return PyObject_Repr(((shortcut *)object)->describe);
}

static PyMethodDef methods[] = {{"__reduce__", reduce_shortcut, METH_NOARGS, NULL}, {0}};
static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL}, {0}};

PyTypeObject tr_shortcut_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Shortcut",
    .tp_basicsize = sizeof(shortcut),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = new_shortcut,
    .tp_dealloc = free_shortcut,
    .tp_repr = show_shortcut,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(shortcut, call),
    .tp_dictoffset = offsetof(shortcut, attributes),
    .tp_weaklistoffset = offsetof(shortcut, weak_references),
    .tp_methods = methods,
    .tp_getset = properties,
};
