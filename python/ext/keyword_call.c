/* The base of a function that takes keywords, ignores those that it does not know, checks the rest
 * and calls one kernel. A time step makes many such calls, mostly on few cells. So one whose arguments
 * are like those of an earlier call goes straight to the kernel.
 *
 * The subclass's `_check_and_call(keywords)` takes any other call, and returns None or a recipe: the
 * kernel, and a pair for each of its parameters. That has a keyword, and either None, to pass on its
 * argument, or what to pass instead for as long as that array stays where it is. A constant has
 * None for a keyword. */
#include "keyword_call.h"
#include "numpy_api.h"

#include "runtime/local.h"

enum { MAX_RECIPES = 8 };
enum { KERNEL, SOURCES, LIKENESSES, KINDS }; /* The items of a recipe, once it is remembered. */
enum { KEYWORD, INSTEAD };                   /* Those of a source. */

typedef struct {
    PyObject ob_base;
    PyObject *recipes; /* A tuple, with the newest first; or NULL. */
} keyword_call;

/* All that the checks may read of an argument. */
typedef struct {
    PyObject *kind; /* An array's dtype, or else a type. The recipe keeps it alive. */
    void *data;
    int rank, is_writable;
    npy_intp shape[TR_MAX_RANK], strides[TR_MAX_RANK];
} likeness;

static PyObject *kind_of(PyObject *object) {
    return PyArray_CheckExact(object) ? (PyObject *)PyArray_DESCR((PyArrayObject *)object)
                                      : (PyObject *)Py_TYPE(object);
}

/* Returns whether the argument is one of those that a likeness can describe. */
static bool describe(PyObject *object, likeness *l) {
    *l = (likeness){kind_of(object)};
    if (!PyArray_CheckExact(object)) return PyArray_IsAnyScalar(object);
    PyArrayObject *array = (PyArrayObject *)object;
    l->data = PyArray_DATA(array);
    l->rank = PyArray_NDIM(array);
    l->is_writable = PyArray_ISWRITEABLE(array);
    for (int axis = 0; axis < l->rank && axis < TR_MAX_RANK; axis++) {
        l->shape[axis] = PyArray_DIM(array, axis);
        l->strides[axis] = PyArray_STRIDE(array, axis);
    }
    return l->rank <= TR_MAX_RANK;
}

static bool is_like(PyObject *object, const likeness *l, bool may_move) {
    if (kind_of(object) != l->kind) return false;
    if (!PyArray_CheckExact(object)) return true;
    PyArrayObject *array = (PyArrayObject *)object;
    bool same = PyArray_NDIM(array) == l->rank && PyArray_ISWRITEABLE(array) == l->is_writable &&
                (may_move || PyArray_DATA(array) == l->data);
    for (int axis = 0; same && axis < l->rank; axis++)
        same = PyArray_DIM(array, axis) == l->shape[axis] &&
               PyArray_STRIDE(array, axis) == l->strides[axis];
    return same;
}

/* The arguments are borrowed. */
static bool gather(PyObject *recipe, PyObject *keywords, PyObject **args) {
    PyObject *sources = PyTuple_GET_ITEM(recipe, SOURCES);
    const likeness *all = (likeness *)PyBytes_AS_STRING(PyTuple_GET_ITEM(recipe, LIKENESSES));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(sources); i++) {
        PyObject *source = PyTuple_GET_ITEM(sources, i);
        PyObject *keyword = PyTuple_GET_ITEM(source, KEYWORD);
        args[i] = PyTuple_GET_ITEM(source, INSTEAD);
        if (keyword == Py_None) continue;
        PyObject *given = PyDict_GetItem(keywords, keyword);
        if (!given || !is_like(given, &all[i], args[i] == Py_None)) return false;
        if (args[i] == Py_None) args[i] = given;
    }
    return true;
}

/* Returns whether the recipe covered the call, or there was an error. */
static bool repeat(PyObject *recipe, PyObject *keywords, PyObject **result) {
    Py_ssize_t count = PyTuple_GET_SIZE(PyTuple_GET_ITEM(recipe, SOURCES));
    TR_LOCAL(PyObject *, args, count);
    if (args && !gather(recipe, keywords, args)) return false;
    *result = args
                  ? PyObject_Vectorcall(PyTuple_GET_ITEM(recipe, KERNEL), args, (size_t)count, NULL)
                  : PyErr_NoMemory();
    return true;
}

/* None if the arguments cannot be described. */
static PyObject *with_likenesses(PyObject *recipe, PyObject *keywords) {
    PyObject *kernel, *sources, *keyword, *instead;
    if (!PyArg_ParseTuple(recipe, "OO!", &kernel, &PyTuple_Type, &sources)) return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(sources);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(likeness));
    PyObject *kinds = bytes ? PyTuple_New(count) : NULL;
    bool known = kinds != NULL;
    for (Py_ssize_t i = 0; known && i < count; i++) {
        likeness *l = (likeness *)PyBytes_AS_STRING(bytes) + i;
        known = PyArg_ParseTuple(PyTuple_GET_ITEM(sources, i), "OO", &keyword, &instead);
        PyObject *given = !known               ? NULL
                          : keyword == Py_None ? instead
                                               : PyDict_GetItem(keywords, keyword);
        known = given && describe(given, l);
        if (known) PyTuple_SET_ITEM(kinds, i, Py_NewRef(l->kind));
    }
    PyObject *made = known              ? PyTuple_Pack(4, kernel, sources, bytes, kinds)
                     : PyErr_Occurred() ? NULL
                                        : Py_NewRef(Py_None);
    Py_XDECREF(bytes);
    Py_XDECREF(kinds);
    return made;
}

static bool remember(keyword_call *self, PyObject *recipe) {
    Py_ssize_t kept = self->recipes ? TR_MIN(PyTuple_GET_SIZE(self->recipes), MAX_RECIPES - 1) : 0;
    PyObject *all[MAX_RECIPES] = {Py_NewRef(recipe)};
    for (Py_ssize_t i = 0; i < kept; i++)
        all[i + 1] = Py_NewRef(PyTuple_GET_ITEM(self->recipes, i));
    PyObject *recipes = PyTuple_New(kept + 1);
    for (Py_ssize_t i = 0; i <= kept; i++)
        if (recipes)
            PyTuple_SET_ITEM(recipes, i, all[i]);
        else
            Py_DECREF(all[i]);
    if (recipes) Py_XSETREF(self->recipes, recipes);
    return recipes != NULL;
}

static PyObject *check_and_call(PyObject *self, PyObject *keywords) {
    PyObject *recipe = PyObject_CallMethod(self, "_check_and_call", "(O)", keywords);
    if (recipe && recipe != Py_None) Py_SETREF(recipe, with_likenesses(recipe, keywords));
    bool done = recipe && (recipe == Py_None || remember((keyword_call *)self, recipe));
    Py_XDECREF(recipe);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *call_with_keywords(PyObject *self, PyObject *args, PyObject *given) {
    if (PyTuple_GET_SIZE(args))
        return PyErr_Format(PyExc_TypeError, "this kernel takes its arguments only by keyword");
    /* Another thread may replace the recipes while the kernel runs. */
    PyObject *recipes = Py_XNewRef(((keyword_call *)self)->recipes), *result = NULL;
    PyObject *keywords = given ? Py_NewRef(given) : PyDict_New();
    bool done = !keywords;
    for (Py_ssize_t i = 0; !done && recipes && i < PyTuple_GET_SIZE(recipes); i++)
        done = repeat(PyTuple_GET_ITEM(recipes, i), keywords, &result);
    if (!done) result = check_and_call(self, keywords);
    Py_XDECREF(keywords);
    Py_XDECREF(recipes);
    return result;
}

static void free_keyword_call(PyObject *self) {
    Py_XDECREF(((keyword_call *)self)->recipes);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject tr_keyword_call_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.KeywordCall",
    .tp_basicsize = sizeof(keyword_call),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = free_keyword_call,
    .tp_call = call_with_keywords,
};
