/* Carries values between the front end and treadle._host, which does the looking up and calling. */
#include "extension.h"

/* Takes over a new reference, and returns it borrowed; passes NULL through. */
static PyObject *keep(tr_python_host *h, PyObject *object) {
    int failed = object ? PyList_Append(h->kept, object) : -1;
    Py_XDECREF(object);
    return failed ? NULL : object;
}

/* Calls a method of the Host, and returns its result borrowed. An argument that is NULL because
 * making it failed makes the call fail too. */
#define ASK(h, method, ...) keep(h, PyObject_CallMethod((h)->object, method, __VA_ARGS__))

static void free_memory(PyObject *capsule) { PyMem_Free(PyCapsule_GetPointer(capsule, NULL)); }

static void *allocate(tr_python_host *h, size_t count, size_t size) {
    void *memory = PyMem_Calloc(count + 1, size);
    PyObject *owner = memory ? PyCapsule_New(memory, NULL, free_memory) : PyErr_NoMemory();
    if (!owner) PyMem_Free(memory);
    return keep(h, owner) ? memory : NULL;
}

/* ---- From Python ---- */

static bool read_items(tr_python_host *h, PyObject *tuple, tr_value *out) {
    Py_ssize_t count = PyTuple_Size(tuple);
    tr_value *items = count < 0 ? NULL : allocate(h, (size_t)count, sizeof *items);
    if (!items || Py_EnterRecursiveCall(" in a value that a kernel reads")) return false;
    Py_ssize_t read = 0;
    while (read < count && tr_value_from_python(h, PyTuple_GET_ITEM(tuple, read), &items[read]))
        read++;
    Py_LeaveRecursiveCall();
    out->tuple.items = items;
    out->tuple.count = (int)count;
    return read == count;
}

static bool read_tuple(tr_python_host *h, PyObject *tuple, tr_value *out) {
    *out = (tr_value){VALUE_TUPLE};
    return read_items(h, tuple, out);
}

static const int64_t *read_integers(tr_python_host *h, PyObject *tuple) {
    int64_t *integers = allocate(h, (size_t)PyTuple_GET_SIZE(tuple), sizeof *integers);
    for (Py_ssize_t i = 0; integers && i < PyTuple_GET_SIZE(tuple); i++)
        integers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
    return integers;
}

static bool read_array_details(tr_python_host *h, PyObject *details, tr_value *out) {
    int type, boundary, is_sparse = false;
    PyObject *extents, *offsets;
    if (!PyArg_ParseTuple(details, "iiiO!O!(HH)|p", &type, &out->array.rank, &boundary,
                          &PyTuple_Type, &extents, &PyTuple_Type, &offsets, &out->shape.rows,
                          &out->shape.columns, &is_sparse))
        return false;
    out->array.is_sparse = is_sparse;
    out->array.type = (tr_type)type;
    out->array.boundary = (tr_boundary)boundary;
    out->array.shape = read_integers(h, extents);
    out->array.offsets = PyTuple_GET_SIZE(offsets) ? read_integers(h, offsets) : NULL;
    return !PyErr_Occurred();
}

static bool read_matrix(tr_python_host *h, PyObject *details, tr_value *out) {
    PyObject *first;
    if (!PyArg_ParseTuple(details, "O(HH)", &first, &out->shape.rows, &out->shape.columns))
        return false;
    if (out->kind == VALUE_MATRIX) return read_items(h, first, out);
    out->type = (tr_type)PyLong_AsLong(first);
    return true;
}

static bool read_struct(tr_python_host *h, PyObject *details, tr_value *out) {
    PyObject *keys, *members, *kind;
    int is_complex = false;
    if (!PyArg_ParseTuple(details, "OOO|p", &keys, &members, &kind, &is_complex) ||
        !read_items(h, members, out))
        return false;
    out->tuple.is_complex = is_complex;
    const char **names = allocate(h, (size_t)out->tuple.count, sizeof *names);
    for (int i = 0; names && i < out->tuple.count; i++) {
        names[i] = PyUnicode_AsUTF8(PyTuple_GET_ITEM(keys, i));
        if (!names[i]) return false;
    }
    out->tuple.names = names;
    if (!names || kind == Py_None) return names != NULL;
    tr_value *type = allocate(h, 1, sizeof *type);
    out->tuple.type = type;
    return type && tr_value_from_python(h, kind, type);
}

/* A table of constants has many of these, and they need no Python code. */
static bool is_plain_number(PyObject *object) {
    int overflow = 1;
    if (PyLong_CheckExact(object)) PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow || PyFloat_CheckExact(object);
}

bool tr_value_from_python(tr_python_host *h, PyObject *object, tr_value *out) {
    *out = (tr_value){VALUE_NUMBER, .handle = object};
    if (is_plain_number(object))
        return tr_number_from_python(object, &out->number) && keep(h, Py_NewRef(object));
    int kind;
    PyObject *details,
        *described = keep(h, PyObject_CallMethod(h->object, "classify", "(O)", object));
    if (!described || !keep(h, Py_NewRef(object)) ||
        !PyArg_ParseTuple(described, "iO", &kind, &details))
        return false;
    *out = (tr_value){(tr_value_kind)kind, .handle = object};
    if (out->kind == VALUE_OBJECT && details != Py_None) /* It stands for another. */
        return PyList_Append(h->met, object) == 0 && tr_value_from_python(h, details, out);
    if (out->kind == VALUE_FIELD && PyList_Append(h->met, object) < 0) return false;
    switch (out->kind) {
    case VALUE_NUMBER: return tr_number_from_python(details, &out->number);
    case VALUE_STRING:
    case VALUE_BUILTIN: return PyArg_Parse(details, "s", &out->text);
    case VALUE_TUPLE:
    case VALUE_VIEW:
    case VALUE_STRUCT_ARRAY_TYPE:
    case VALUE_NDRANGE:
    case VALUE_GROUPED:
    case VALUE_CHANGING:
    case VALUE_METHOD:
    case VALUE_PROPERTY: return read_items(h, details, out);
    case VALUE_MATRIX:
    case VALUE_MATRIX_TYPE: return read_matrix(h, details, out);
    case VALUE_STRUCT:
    case VALUE_STRUCT_TYPE:
    case VALUE_STRUCT_FIELD: return read_struct(h, details, out);
    case VALUE_TYPE: out->type = (tr_type)PyLong_AsLong(details); return true;
    case VALUE_ARRAY_TYPE:
    case VALUE_FIELD: return read_array_details(h, details, out);
    default: return true;
    }
}

/* ---- To Python. Each returns a borrowed reference. ---- */

static PyObject *to_python(tr_python_host *h, const tr_value *v);

static PyObject *list_of(tr_python_host *h, const tr_value *values, int count) {
    PyObject *list = keep(h, PyList_New(0));
    for (int i = 0; list && i < count; i++) {
        PyObject *item = to_python(h, &values[i]);
        if (!item || PyList_Append(list, item) < 0) return NULL;
    }
    return list;
}

static PyObject *to_python(tr_python_host *h, const tr_value *v) {
    if (v->kind == VALUE_FIELD && v->handle && PyList_Append(h->met, v->handle) < 0) return NULL;
    if (v->handle) return v->handle;
    PyObject *items = NULL;
    bool is_complex = v->kind == VALUE_STRUCT && v->tuple.is_complex;
    if (v->kind == VALUE_STRUCT_TYPE && v->tuple.is_complex) return (PyObject *)&PyComplex_Type;
    if (v->kind == VALUE_TUPLE || v->kind == VALUE_RANGE || v->kind == VALUE_MATRIX || is_complex) {
        items = list_of(h, v->tuple.items, v->tuple.count);
        if (!items) return NULL;
    }
    if (is_complex)
        return keep(h,
                    PyObject_CallFunction((PyObject *)&PyComplex_Type, "N", PyList_AsTuple(items)));
    switch (v->kind) {
    case VALUE_NONE: return Py_None;
    case VALUE_NUMBER: return keep(h, tr_number_to_python(&v->number));
    case VALUE_STRING: return keep(h, PyUnicode_FromString(v->text));
    case VALUE_TUPLE: return ASK(h, "sequence", "Oi", items, v->tuple.is_list);
    case VALUE_RANGE: return keep(h, tr_call_helper("range_of", "(O)", items));
    case VALUE_MATRIX:
        return keep(h,
                    tr_call_helper("matrix_of", "(Oii)", items, v->shape.rows, v->shape.columns));
    case VALUE_MATRIX_TYPE:
        return keep(
            h, tr_call_helper("matrix_type_of", "(iii)", v->type, v->shape.rows, v->shape.columns));
    case VALUE_TYPE: return keep(h, tr_call_helper("type_with_code", "(i)", v->type));
    case VALUE_BUILTIN: return keep(h, tr_call_helper("builtin_named", "(s)", v->text));
    default: return PyErr_Format(PyExc_TypeError, "this value exists only inside a kernel");
    }
}

/* ---- Callbacks ---- */

static tr_answer failed(tr_python_host *h) {
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback) PyException_SetTraceback(exception, traceback);
    PyObject *text =
        keep(h, PyUnicode_FromFormat("%s: %S", ((PyTypeObject *)type)->tp_name, exception));
    h->host.problem = text ? PyUnicode_AsUTF8(text) : NULL;
    if (!h->host.problem) h->host.problem = "Python raised an exception";
    PyErr_Clear();
    Py_XSETREF(h->failure, exception);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return TR_FAILED;
}

/* A method answers NotImplemented for "there is none". */
static tr_answer answer(tr_python_host *h, PyObject *result, tr_value *out) {
    if (result == Py_NotImplemented) return TR_ABSENT;
    return result && tr_value_from_python(h, result, out) ? TR_FOUND : failed(h);
}

static tr_answer look_up(tr_host *host, void *function, const char *name, tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    return answer(h, ASK(h, "look_up", "Os", function, name), out);
}

static tr_answer source(tr_host *host, void *function, tr_function_text *out) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *found = ASK(h, "source", "(O)", function);
    PyObject *rule;
    if (!found || !PyArg_ParseTuple(found, "yyizppO", &out->path, &out->text, &out->first_line,
                                    &out->class_name, &out->is_plain, &out->is_real, &rule))
        return failed(h);
    out->rule = rule == Py_None ? NULL : rule;
    return TR_FOUND;
}

static void suggest(tr_host *host, void *function, const tr_value *object, tr_speller *speller) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *names = object ? ASK(h, "attribute_names", "(O)", object->handle)
                             : ASK(h, "visible_names", "(O)", function);
    for (Py_ssize_t i = 0; names && i < PyList_GET_SIZE(names) && !PyErr_Occurred(); i++) {
        const char *name = PyUnicode_AsUTF8(PyList_GET_ITEM(names, i));
        if (name) tr_consider_name(speller, name);
    }
    PyErr_Clear();
}

static tr_answer declared(tr_host *host, void *function, const char *name, bool annotation,
                          tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *found = ASK(h, annotation ? "annotation" : "default", "Os", function, name);
    if (!found || !annotation || !PyTuple_Check(found)) return answer(h, found, out);
    return read_tuple(h, found, out) ? TR_FOUND : failed(h);
}

static tr_answer attribute(tr_host *host, const tr_value *object, const char *name, tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    return answer(h, ASK(h, "attribute", "Os", to_python(h, object), name), out);
}

static tr_answer ask(tr_host *host, const char *question, const tr_value *values, int count,
                     tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *list = list_of(h, values, count);
    return answer(h, list ? ASK(h, question, "N", PyList_AsTuple(list)) : NULL, out);
}

static tr_answer item(tr_host *host, const tr_value *object, const tr_value *key, tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    return answer(h, ASK(h, "item", "OO", object->handle, to_python(h, key)), out);
}

static tr_answer call(tr_host *host, const tr_value *callee, const tr_value *args,
                      const char *const *names, int count, tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *values = list_of(h, args, count), *keywords = values ? keep(h, PyList_New(0)) : NULL;
    for (int i = 0; keywords && i < count; i++) {
        PyObject *name = names[i] ? keep(h, PyUnicode_FromString(names[i])) : Py_None;
        if (!name || PyList_Append(keywords, name) < 0) keywords = NULL;
    }
    return answer(
        h, keywords ? ASK(h, "call", "OOO", to_python(h, callee), values, keywords) : NULL, out);
}

static tr_answer operate(tr_host *host, const char *name, const tr_value *left,
                         const tr_value *right, tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *operands = list_of(h, (tr_value[]){*left, right ? *right : *left}, right ? 2 : 1);
    return answer(h, operands ? ASK(h, "operate", "sO", name, operands) : NULL, out);
}

static tr_answer iterate(tr_host *host, const tr_value *object, int limit, tr_value *out) {
    tr_python_host *h = (tr_python_host *)host;
    PyObject *items = ASK(h, "iterate", "Oi", object->handle, limit);
    if (items == Py_NotImplemented) return TR_ABSENT;
    return items && read_tuple(h, items, out) ? TR_FOUND : failed(h);
}

static const char *show(tr_host *host, const tr_value *object, bool kind_only) {
    PyObject *shown = ASK((tr_python_host *)host, "show", "Oi", object->handle, kind_only);
    const char *text = shown ? PyUnicode_AsUTF8(shown) : NULL;
    PyErr_Clear();
    return text ? text : "<unprintable>";
}

bool tr_open_host(tr_python_host *h, PyObject *object) {
    if (!object) return false;
    *h = (tr_python_host){.host = {look_up, source, suggest, declared, attribute, item, call, ask,
                                   operate, iterate, show, NULL},
                          .kept = PyList_New(0)};
    h->met = h->kept ? keep(h, PyList_New(0)) : NULL;
    h->object = h->met ? keep(h, Py_NewRef(object)) : NULL;
    Py_DECREF(object);
    if (!h->object) Py_XDECREF(h->kept);
    return h->object != NULL;
}

static void raise_from(const tr_error *error, PyObject *cause) {
    /* Neither Ctrl-C nor a lack of memory is the kernel's fault. */
    if (!PyErr_GivenExceptionMatches(cause, PyExc_Exception) ||
        PyErr_GivenExceptionMatches(cause, PyExc_MemoryError)) {
        PyErr_SetObject((PyObject *)Py_TYPE(cause), cause);
        return;
    }
    PyObject *type, *exception, *traceback;
    tr_raise(error);
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    PyException_SetCause(exception, Py_NewRef(cause));
    PyErr_Restore(type, exception, traceback);
}

void tr_close_host(tr_python_host *h, const tr_error *error) {
    if (error && h->failure)
        raise_from(error, h->failure);
    else if (error)
        tr_raise(error);
    Py_XDECREF(h->failure);
    Py_DECREF(h->kept);
}
