/* The base of a library function that checks its arguments and then calls one kernel. The checks take
 * a few microseconds of Python, which is more than a small launch does. So a call whose arguments are
 * like those of an earlier one goes straight to the kernel. treadle._shortcut is the rest. */
#include "extension.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

enum { MAX_WORDS = 1024, MAX_RECIPES = 512, MAX_TINY_BYTES = 16, MAX_TINY_ELEMENTS = 2 };
enum { WORDS, KEYWORDS, KERNEL, SOURCES, TARGET, PAIRS }; /* The items of a recipe. */
enum { WHOLE = 'w', SHAPE_ONLY = 's', UNCHECKED = 'u' };  /* What the checks read of an argument. */

typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *recipes; /* By the hash of their words. */
    PyObject *last;    /* The recipe that was last used, or NULL. */
    PyObject *reads;   /* A byte for each argument. Any further ones are read whole. */
} shortcut;

/* All that the checks may depend on. */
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

static bool add_shape(likeness *l, PyObject *object) {
    tr_arg array;
    bool fits = tr_read_plain_array(object, &array) && !array.element_rank &&
                add_word(l, (uint64_t)array.rank);
    for (int axis = 0; fits && axis < array.rank; axis++)
        fits = add_word(l, (uint64_t)array.shape[axis]);
    return fits;
}

/* A recipe keeps the keywords alive, so that their addresses identify them. */
static bool find_likeness(likeness *l, PyObject *reads, PyObject *const *args, Py_ssize_t count,
                          PyObject *keywords) {
    bool known = true;
    l->count = 0;
    for (Py_ssize_t i = 0; known && i < count; i++) {
        int read = i < PyBytes_GET_SIZE(reads) ? PyBytes_AS_STRING(reads)[i] : WHOLE;
        known = read == WHOLE       ? add_argument(l, args[i], true)
                : read == UNCHECKED ? add_word(l, 0)
                                    : add_shape(l, args[i]);
    }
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

/* Borrowed, or NULL. */
static PyObject *find_recipe(shortcut *self, const likeness *l) {
    if (self->last && is_for(self->last, l)) return self->last;
    PyObject *key = key_of(l), *recipe = key ? PyDict_GetItem(self->recipes, key) : NULL;
    Py_XDECREF(key);
    if (!recipe || !is_for(recipe, l)) return NULL;
    Py_XSETREF(self->last, Py_NewRef(recipe));
    return self->last;
}

/* ---- Overlap ---- */

typedef struct {
    int output, input; /* Places among the arguments. */
    int may_coincide;  /* The two may be the very same elements. */
} pair;

typedef struct {
    tr_arg array;
    uint64_t first, end;
} region;

/* What is no array has no elements. */
static inline void find_region(PyObject *object, region *r) {
    r->first = r->end = 0;
    if (!tr_read_plain_array(object, &r->array)) return;
    tr_span_of(r->array.data, r->array.rank, r->array.shape, r->array.strides,
               tr_types[r->array.type].bytes, &r->first, &r->end);
}

static bool coincide(const tr_arg *a, const tr_arg *b) {
    bool same = a->data == b->data && a->rank == b->rank &&
                tr_types[a->type].bytes == tr_types[b->type].bytes;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis] && a->strides[axis] == b->strides[axis];
    return same;
}

static bool has_overlap(PyObject *pairs, PyObject *const *args) {
    const pair *p = (const pair *)PyBytes_AS_STRING(pairs);
    region x, y;
    for (size_t i = 0; i < (size_t)PyBytes_GET_SIZE(pairs) / sizeof *p; i++) {
        if (!i || p[i].output != p[i - 1].output) find_region(args[p[i].output], &x);
        find_region(args[p[i].input], &y);
        if (TR_MAX(x.first, y.first) < TR_MIN(x.end, y.end) &&
            !(p[i].may_coincide && coincide(&x.array, &y.array)))
            return true;
    }
    return false;
}

static PyObject *overlaps(PyObject *self, PyObject *given) {
    PyObject *args, *pairs;
    if (!PyArg_ParseTuple(given, "O!S", &PyTuple_Type, &args, &pairs)) return NULL;
    return PyBool_FromLong(has_overlap(pairs, PySequence_Fast_ITEMS(args)));
}

/* ---- Calling ---- */

static PyObject *reword(PyObject *self) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyObject *nothing = PyObject_CallMethod(self, "_reword", "(O)", error);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return nothing;
}

static PyObject *source_of(PyObject *source, PyObject *const *args) {
    return PyLong_CheckExact(source) ? args[PyLong_AsLong(source)] : source;
}

static PyObject *repeat(PyObject *self, PyObject *recipe, PyObject *const *args) {
    PyObject *sources = PyTuple_GET_ITEM(recipe, SOURCES),
             *target = PyTuple_GET_ITEM(recipe, TARGET);
    Py_ssize_t count = PyTuple_GET_SIZE(sources);
    PyObject *all[count + 1];
    for (Py_ssize_t i = 0; i < count; i++) all[i] = source_of(PyTuple_GET_ITEM(sources, i), args);
    PyObject *result = all[count] = target == Py_None || PyLong_CheckExact(target)
                                        ? Py_NewRef(source_of(target, args))
                                        : PyObject_CallNoArgs(target);
    if (!result) return NULL;
    PyObject *none = PyObject_Vectorcall(PyTuple_GET_ITEM(recipe, KERNEL), all,
                                         (size_t)count + (target != Py_None), NULL);
    if (!none) Py_SETREF(result, reword(self));
    Py_XDECREF(none);
    return result;
}

static bool remember(shortcut *self, const likeness *l, PyObject *keywords, PyObject *rest) {
    PyObject *head = Py_BuildValue("(y#O)", l->words, (Py_ssize_t)(l->count * sizeof *l->words),
                                   keywords ? keywords : Py_None);
    PyObject *recipe = head ? PySequence_Concat(head, rest) : NULL,
             *key = recipe ? key_of(l) : NULL;
    if (PyDict_GET_SIZE(self->recipes) >= MAX_RECIPES) PyDict_Clear(self->recipes);
    bool done = key && PyDict_SetItem(self->recipes, key, recipe) == 0;
    Py_XDECREF(head);
    Py_XDECREF(recipe);
    Py_XDECREF(key);
    return done;
}

/* `l` is NULL unless the arguments are plain. */
static PyObject *check_and_call(PyObject *self, const likeness *l, PyObject *const *args,
                                Py_ssize_t count, PyObject *keywords) {
    static PyObject *name;
    if (!name) name = PyUnicode_InternFromString("_check_and_call");
    PyObject *all[count + 2], *result = NULL, *recipe;
    all[0] = self;
    all[1] = l ? Py_True : Py_False;
    for (Py_ssize_t i = 0; i < count; i++) all[i + 2] = args[i];
    size_t positional = (size_t)(count + 2 - (keywords ? PyTuple_GET_SIZE(keywords) : 0));
    PyObject *both = name ? PyObject_VectorcallMethod(name, all, positional, keywords) : NULL;
    if (both && PyArg_ParseTuple(both, "OO", &result, &recipe)) Py_INCREF(result);
    if (result && l && recipe != Py_None && !remember((shortcut *)self, l, keywords, recipe))
        Py_CLEAR(result);
    Py_XDECREF(both);
    return result;
}

static PyObject *call_shortcut(PyObject *self, PyObject *const *args, size_t flags,
                               PyObject *keywords) {
    Py_ssize_t count = PyVectorcall_NARGS(flags) + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    if (count > TR_MAX_PARAMS) return PyErr_Format(PyExc_TypeError, "there are too many arguments");
    likeness l;
    bool is_plain = find_likeness(&l, ((shortcut *)self)->reads, args, count, keywords);
    /* Another thread may drop the recipe while the kernel runs. */
    PyObject *recipe = is_plain ? Py_XNewRef(find_recipe((shortcut *)self, &l)) : NULL;
    if (!recipe && PyErr_Occurred()) return NULL;
    PyObject *result = recipe && !has_overlap(PyTuple_GET_ITEM(recipe, PAIRS), args)
                           ? repeat(self, recipe, args)
                           : check_and_call(self, is_plain ? &l : NULL, args, count, keywords);
    Py_XDECREF(recipe);
    return result;
}

static PyObject *new_shortcut(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    shortcut *self = _import_array() < 0 ? NULL : (shortcut *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    /* Before Python 3.12, a subclass does not inherit this. */
    if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    self->call = call_shortcut;
    self->reads = PyBytes_FromString("");
    self->recipes = PyDict_New();
    if (!self->reads || !self->recipes) Py_CLEAR(self);
    return (PyObject *)self;
}

static void free_shortcut(PyObject *object) {
    shortcut *self = (shortcut *)object;
    Py_XDECREF(self->recipes);
    Py_XDECREF(self->last);
    Py_XDECREF(self->reads);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *set_reads(PyObject *self, PyObject *reads) {
    if (PyBytes_Size(reads) < 0) return NULL;
    Py_SETREF(((shortcut *)self)->reads, Py_NewRef(reads));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"_set_reads", set_reads, METH_O, "Says what the checks read of each argument."},
    {"_overlaps", overlaps, METH_VARARGS, "_overlaps(args, pairs) is the test of a later call."},
    {NULL, NULL, 0, NULL},
};

PyTypeObject tr_shortcut_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Shortcut",
    .tp_basicsize = sizeof(shortcut),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = new_shortcut,
    .tp_dealloc = free_shortcut,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(shortcut, call),
    .tp_methods = methods,
};
