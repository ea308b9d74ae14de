/* Reads Python arguments into tr_args. The driver then checks them against the kernel. */
#define TR_DEFINES_NUMPY_API
#include "numpy_api.h"

_Static_assert(sizeof(npy_intp) == sizeof(int64_t) && sizeof(long) == 8, "a 64-bit Linux");

/* NumPy's own flag on a result of np.broadcast_arrays, whose elements share memory. It exports such an
 * array as read-only too. */
#define WARNS_ON_WRITE INT_MIN

int tr_import_numpy(void) { return _import_array(); }

static inline bool read_numpy(PyObject *object, tr_arg *out) {
    static const tr_type types[] = {
        [NPY_BOOL] = TR_BOOL,    [NPY_BYTE] = TR_I8,       [NPY_UBYTE] = TR_U8,
        [NPY_SHORT] = TR_I16,    [NPY_USHORT] = TR_U16,    [NPY_INT] = TR_I32,
        [NPY_UINT] = TR_U32,     [NPY_LONG] = TR_I64,      [NPY_ULONG] = TR_U64,
        [NPY_LONGLONG] = TR_I64, [NPY_ULONGLONG] = TR_U64, [NPY_FLOAT] = TR_F32,
        [NPY_DOUBLE] = TR_F64,   [NPY_HALF] = TR_F16};
    PyArrayObject *array = (PyArrayObject *)object;
    int number = PyArray_TYPE(array); /* -1 for a dtype that another package defines. */
    if (number < 0 || number >= TR_COUNT(types) || !types[number] || !PyArray_ISNOTSWAPPED(array))
        return false;
    out->type = types[number];
    out->is_array = true;
    out->element_rank = 0;
    out->on_device = false;
    out->read_only =
        (PyArray_FLAGS(array) & (NPY_ARRAY_WRITEABLE | WARNS_ON_WRITE)) != NPY_ARRAY_WRITEABLE;
    out->rank = PyArray_NDIM(array);
    out->data = PyArray_DATA(array);
    out->shape = PyArray_DIMS(array);
    out->strides = PyArray_STRIDES(array);
    return true;
}

inline bool tr_read_plain_array(PyObject *object, tr_arg *out) {
    if (PyArray_CheckExact(object)) return read_numpy(object, out);
    if (!PyObject_TypeCheck(object, &tr_view_type)) return false;
    *out = ((tr_view *)object)->arg;
    return !((tr_view *)object)->is_sparse;
}

static bool refuse(const tr_declaration *kernel, int index, tr_status status, PyObject *object) {
    PyObject *phrase = tr_call_helper("describe_argument", "(O)", object);
    const char *got = phrase ? PyUnicode_AsUTF8(phrase) : NULL;
    tr_error error;
    if (got && tr_refuse_argument(kernel, index, status, got, &error)) tr_raise(&error);
    Py_XDECREF(phrase);
    return false;
}

static bool read_integer(const tr_declaration *kernel, int index, PyObject *object, tr_arg *out) {
    int overflow;
    out->type = TR_I64;
    out->scalar.i = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow && tr_is_float(kernel->params[index].type)) {
        out->type = TR_F64;
        out->scalar.f = PyFloat_AsDouble(object);
    } else if (overflow) {
        PyObject *whole = PyNumber_Index(object);
        out->type = TR_U64;
        out->scalar.u = whole ? PyLong_AsUnsignedLongLong(whole) : 0;
        Py_XDECREF(whole);
    }
    if ((!overflow && out->scalar.i != -1) || !PyErr_Occurred()) return true;
    PyErr_Clear();
    return refuse(kernel, index, overflow ? TR_OVERFLOW_ERROR : TR_TYPE_ERROR, object);
}

static bool read_scalar(const tr_declaration *kernel, int index, PyObject *object, tr_arg *out) {
    out->is_array = false;
    if (PyLong_Check(object)) return read_integer(kernel, index, object, out);
    if (PyFloat_Check(object) || PyArray_IsScalar(object, Floating) ||
        PyArray_IsScalar(object, Bool)) {
        double value = PyFloat_AsDouble(object);
        *out = PyArray_IsScalar(object, Bool) ? tr_int(value != 0) : tr_float(value);
        return value != -1 || !PyErr_Occurred();
    }
    if (PyArray_IsScalar(object, Integer)) return read_integer(kernel, index, object, out);
    return refuse(kernel, index, TR_TYPE_ERROR, object);
}

/* Its masked elements would count as data. */
static bool has_mask(PyObject *array) {
    return !PyArray_CheckExact(array) && PyObject_HasAttrString(array, "_mask");
}

bool tr_needs_keeping(PyObject *object) {
    return PyObject_TypeCheck(object, &tr_view_type) ? ((tr_view *)object)->capsule != NULL
                                                     : !PyArray_Check(object);
}

bool tr_read_kept_array(PyObject *array, tr_arg *out) {
    if (PyArray_Check(array)) return read_numpy(array, out);
    *out = ((tr_view *)array)->arg;
    return true;
}

/* Returns a borrowed array, None if the object has no memory to show, or NULL. */
static PyObject *wrapped_in_array(const tr_declaration *kernel, int index, PyObject *object,
                                  PyObject **kept) {
    bool is_view = PyObject_TypeCheck(object, &tr_view_type);
    if (is_view && !((tr_view *)object)->capsule) return object;
    if (!*kept) *kept = PyList_New(0);
    if (!*kept) return NULL;
    /* One that was borrowed beforehand has a stream to follow, like one that is borrowed here. */
    if (is_view) return PyList_Append(*kept, object) == 0 ? object : NULL;
    PyObject *array = tr_borrow_tensor(object);
    if (!array)
        array = tr_call_helper("as_argument", "(Oss)", object, kernel->name,
                               kernel->params[index].name);
    int failed = array ? PyList_Append(*kept, array) : -1;
    Py_XDECREF(array);
    return failed ? NULL : array;
}

bool tr_read_argument(const tr_declaration *kernel, int index, PyObject *object, tr_arg *out,
                      PyObject **kept) {
    if (kernel->params[index].kind == TR_SCALAR_PARAM)
        return read_scalar(kernel, index, object, out);
    if (kernel->params[index].kind == TR_TEMPLATE_PARAM) {
        *out = tr_int(0);
        return true;
    }
    PyObject *array =
        PyArray_Check(object) ? object : wrapped_in_array(kernel, index, object, kept);
    if (!array) return false;
    if (array == Py_None) return refuse(kernel, index, TR_TYPE_ERROR, object);
    if (PyArray_Check(array))
        return (!has_mask(array) && read_numpy(array, out)) ||
               refuse(kernel, index, TR_TYPE_ERROR, array);
    *out = ((tr_view *)array)->arg;
    if (!((tr_view *)array)->is_sparse) return true;
    return PyErr_Format(
        PyExc_TypeError,
        "%s(): '%s' is a sparse field, which a kernel can only capture or take as a "
        "ti.template()",
        kernel->name, kernel->params[index].name);
}

static int index_of(const tr_declaration *kernel, const char *name) {
    int i = 0;
    while (i < kernel->param_count && strcmp(kernel->params[i].name, name) != 0) i++;
    return i;
}

/* Python normalises the names in a call, so a micro sign arrives as a Greek mu. */
static int index_of_normalised(const tr_declaration *kernel, PyObject *keyword) {
    for (int i = 0; i < kernel->param_count; i++) {
        PyObject *name = tr_call_helper("as_python_sees", "(s)", kernel->params[i].name);
        int same = name ? PyObject_RichCompareBool(name, keyword, Py_EQ) : -1;
        Py_XDECREF(name);
        if (same) return same < 0 ? -1 : i;
    }
    return kernel->param_count;
}

static bool place_keyword(const tr_declaration *kernel, PyObject *keyword, PyObject *value,
                          PyObject **ordered) {
    const char *name = PyUnicode_AsUTF8(keyword);
    int i = name ? index_of(kernel, name) : -1;
    if (i == kernel->param_count) i = index_of_normalised(kernel, keyword);
    if (i < 0) return false;
    if (i < kernel->param_count && !ordered[i]) {
        ordered[i] = value;
        return true;
    }
    PyErr_Format(PyExc_TypeError,
                 i < kernel->param_count ? "%s() got two values for '%s'"
                                         : "%s() has no parameter '%s'",
                 kernel->name, name);
    return false;
}

bool tr_order_arguments(const tr_declaration *kernel, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords, PyObject **ordered) {
    if (count > kernel->param_count) {
        PyErr_Format(PyExc_TypeError, "%s() takes %d argument%s, but got %zd", kernel->name,
                     kernel->param_count, kernel->param_count == 1 ? "" : "s", count);
        return false;
    }
    for (int i = 0; i < kernel->param_count; i++) ordered[i] = i < count ? args[i] : NULL;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++)
        if (!place_keyword(kernel, PyTuple_GET_ITEM(keywords, k), args[count + k], ordered))
            return false;
    for (int i = 0; i < kernel->param_count; i++) {
        if (ordered[i]) continue;
        PyErr_Format(PyExc_TypeError, "%s() is missing its argument '%s'", kernel->name,
                     kernel->params[i].name);
        return false;
    }
    return true;
}
