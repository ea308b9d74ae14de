/* The base of a function whose arguments' shapes Python must check before it calls a kernel. A call
 * with the shapes that were last accepted goes straight to the kernel, which checks the rest, unless
 * an output overlaps an input.
 *
 * A subclass has `kernel`, and a method `_check_and_call`, which takes every other call. */
#include "extension.h"

#include "base/limits.h"
#include "runtime/layout.h"

/* Places among the arguments. */
typedef struct {
    uint8_t output, input;
    uint8_t may_coincide; /* The two may be the very same elements. */
} pair;

typedef struct {
    PyObject ob_base;
    Py_ssize_t count, arrays; /* Of the arguments, of which the arrays come first. */
    uint64_t sizes;           /* A bit for each scalar that a shape depends on. */
    size_t length;            /* Of `words`; 0 if no call is accepted. */
    int64_t words[TR_MAX_PARAMS * (1 + TR_MAX_RANK)];
    size_t pair_count;
    pair pairs[TR_MAX_PARAMS * TR_MAX_PARAMS / 4];
} shaped_call;

typedef struct {
    tr_bits slots[1 + 2 * TR_MAX_RANK];
    int rank;
    uint64_t first, end;
} place;

/* What is no array has no elements. */
static void find_place(PyObject *args, int index, place *p) {
    tr_arg array;
    p->first = p->end = 0;
    if (index >= PyTuple_GET_SIZE(args) ||
        !tr_read_plain_array(PyTuple_GET_ITEM(args, index), &array) || array.rank > TR_MAX_RANK)
        return;
    p->rank = array.rank;
    tr_put_array(&array, p->slots);
    tr_find_span(p->slots, array.rank, tr_types[array.type].bytes, &p->first, &p->end);
}

static bool has_overlap(const shaped_call *self, PyObject *args) {
    for (const pair *p = self->pairs; p < self->pairs + self->pair_count; p++) {
        place x, y;
        find_place(args, p->output, &x);
        find_place(args, p->input, &y);
        if (TR_MAX(x.first, y.first) >= TR_MIN(x.end, y.end)) continue;
        if (!p->may_coincide || x.end != y.end || x.rank != y.rank ||
            memcmp(x.slots, y.slots, (size_t)(1 + 2 * x.rank) * sizeof *x.slots) != 0)
            return true;
    }
    return false;
}

static PyObject *overlaps(PyObject *object, PyObject *given) {
    shaped_call *self = (shaped_call *)object;
    PyObject *args;
    const char *pairs;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(given, "O!y#", &PyTuple_Type, &args, &pairs, &bytes)) return NULL;
    self->pair_count = TR_MIN((size_t)bytes, sizeof self->pairs) / sizeof(pair);
    memcpy(self->pairs, pairs, self->pair_count * sizeof(pair));
    return PyBool_FromLong(has_overlap(self, args));
}

/* Returns how many words describe the arguments, or 0 if only Python can read them. */
static size_t describe(const shaped_call *self, PyObject *args, int64_t *words) {
    int64_t *next = words;
    if (PyTuple_GET_SIZE(args) != self->count) return 0;
    for (Py_ssize_t i = 0; i < self->count; i++) {
        PyObject *object = PyTuple_GET_ITEM(args, i);
        tr_arg array;
        int overflow = 1;
        if (i < self->arrays) {
            if (!tr_read_plain_array(object, &array) || array.element_rank ||
                array.rank > TR_MAX_RANK)
                return 0;
            *next++ = array.rank;
            for (int axis = 0; axis < array.rank; axis++) *next++ = array.shape[axis];
        } else if (self->sizes >> i & 1) {
            if (PyLong_CheckExact(object)) *next++ = PyLong_AsLongAndOverflow(object, &overflow);
            if (overflow) return 0;
        }
    }
    return (size_t)(next - words);
}

static PyObject *accept_call(PyObject *object, PyObject *given) {
    shaped_call *self = (shaped_call *)object;
    PyObject *args;
    Py_ssize_t arrays;
    unsigned long long sizes;
    if (!PyArg_ParseTuple(given, "O!nK", &PyTuple_Type, &args, &arrays, &sizes)) return NULL;
    self->count = TR_MIN(PyTuple_GET_SIZE(args), TR_MAX_PARAMS);
    self->arrays = arrays;
    self->sizes = sizes;
    self->length = describe(self, args, self->words);
    Py_RETURN_NONE;
}

static PyObject *call_member(PyObject *object, const char *name, PyObject **interned,
                             PyObject *args, PyObject *keywords) {
    if (!*interned) *interned = PyUnicode_InternFromString(name);
    PyObject *member = *interned ? PyObject_GetAttr(object, *interned) : NULL;
    PyObject *result = member ? PyObject_Call(member, args, keywords) : NULL;
    Py_XDECREF(member);
    return result;
}

static PyObject *call(PyObject *object, PyObject *args, PyObject *keywords) {
    static PyObject *kernel, *check_and_call;
    const shaped_call *self = (shaped_call *)object;
    int64_t words[TR_COUNT(self->words)];
    if (!keywords && self->length && describe(self, args, words) == self->length &&
        memcmp(words, self->words, self->length * sizeof *words) == 0 && !has_overlap(self, args)) {
        PyObject *result = call_member(object, "kernel", &kernel, args, NULL);
        /* Nothing has run if the schedule is refused, and Python words that in its own terms. */
        if (result || !PyErr_ExceptionMatches(tr_python.schedule_error)) return result;
        PyErr_Clear();
    }
    return call_member(object, "_check_and_call", &check_and_call, args, keywords);
}

static PyMethodDef methods[] = {
    {"_accept", accept_call, METH_VARARGS,
     "_accept(args, arrays, sizes) lets calls with the shapes of this one through."},
    {"_overlaps", overlaps, METH_VARARGS,
     "_overlaps(args, pairs) tests these pairs, as each later call will. A pair is three bytes."},
    {NULL, NULL, 0, NULL},
};

PyTypeObject tr_shaped_call_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.ShapedCall",
    .tp_basicsize = sizeof(shaped_call),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_call = call,
    .tp_methods = methods,
};
