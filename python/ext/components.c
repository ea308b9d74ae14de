/* Reads a value's few components from Python objects or from memory, and writes them to memory. */
#include "values.h"

#include <float.h>

#define LARGEST_HALF 65504.0
#define EXACT_INTEGERS ((int64_t)1 << DBL_MANT_DIG) /* A double holds those up to this. */

/* X(NumPy's number, C's type, least, greatest). A u64 may not fit a component, so it is left out. */
#define INTEGER_TYPES(X)                                                                           \
    X(NPY_INT8, int8_t, INT8_MIN, INT8_MAX)                                                        \
    X(NPY_UINT8, uint8_t, 0, UINT8_MAX)                                                            \
    X(NPY_INT16, int16_t, INT16_MIN, INT16_MAX)                                                    \
    X(NPY_UINT16, uint16_t, 0, UINT16_MAX)                                                         \
    X(NPY_INT32, int32_t, INT32_MIN, INT32_MAX)                                                    \
    X(NPY_UINT32, uint32_t, 0, UINT32_MAX)                                                         \
    X(NPY_INT64, int64_t, INT64_MIN, INT64_MAX)

bool tr_shapes_match(tr_small_shape a, tr_small_shape b) {
    return a.rank == b.rank && (a.rank < 1 || a.extents[0] == b.extents[0]) &&
           (a.rank < 2 || a.extents[1] == b.extents[1]);
}

static npy_intp extent_of(const tr_region *region, int axis) {
    return axis < region->shape.rank ? region->shape.extents[axis] : 1;
}

tr_region tr_region_of_array(PyArrayObject *array) {
    bool is_plain = PyArray_ISBEHAVED_RO(array) && PyArray_NDIM(array) <= 2;
    tr_region region = {PyArray_DATA(array), is_plain ? PyArray_TYPE(array) : NPY_NOTYPE};
    for (int axis = 0; is_plain && axis < PyArray_NDIM(array); axis++) {
        region.shape.extents[region.shape.rank++] = PyArray_DIM(array, axis);
        region.strides[axis] = PyArray_STRIDE(array, axis);
    }
    return region;
}

/* ---- Reading ---- */

static tr_number_kind kind_of(int type) {
    return PyTypeNum_ISFLOAT(type) ? TR_REALS : type == NPY_BOOL ? TR_TRUTH_VALUES : TR_INTEGERS;
}

static bool load(const char *data, int type, tr_component *out) {
    switch (type) {
#define X(number, c_type, least, greatest)                                                         \
    case number: out->integer = (int64_t) * (const c_type *)data; return true;
        INTEGER_TYPES(X)
#undef X
    case NPY_BOOL: out->integer = *data != 0; return true;
    case NPY_FLOAT16: out->real = PyFloat_Unpack2(data, PY_LITTLE_ENDIAN); return true;
    case NPY_FLOAT32: out->real = *(const float *)data; return true;
    case NPY_FLOAT64: out->real = *(const double *)data; return true;
    default: return false;
    }
}

PyObject *tr_number_at(const char *data, int type) {
    tr_component number;
    if (type == NPY_UINT64) return PyLong_FromUnsignedLongLong(*(const uint64_t *)data);
    if (!load(data, type, &number)) return NULL;
    if (kind_of(type) == TR_REALS) return PyFloat_FromDouble(number.real);
    return type == NPY_BOOL ? PyBool_FromLong(number.integer) : PyLong_FromLongLong(number.integer);
}

static bool is_exact_as_real(int64_t integer) {
    return -EXACT_INTEGERS <= integer && integer <= EXACT_INTEGERS;
}

void tr_make_real(tr_components *c) {
    for (int i = 0; c->kind != TR_REALS && i < c->count; i++)
        c->at[i].real = (double)c->at[i].integer;
    c->kind = TR_REALS;
}

static bool is_wide(int type) { return type == NPY_INT64 || type == NPY_FLOAT64; }

static bool append_number(tr_components *c, const void *data, int type) {
    tr_component number;
    if (c->count == TR_FEW_COMPONENTS || !load(data, type, &number)) return false;
    tr_number_kind kind = kind_of(type);
    if (kind == TR_REALS && c->kind != TR_REALS) {
        for (int i = 0; i < c->count; i++)
            if (!is_exact_as_real(c->at[i].integer)) return false;
        tr_make_real(c);
    } else if (kind != TR_REALS && c->kind == TR_REALS) {
        if (!is_exact_as_real(number.integer)) return false;
        number.real = (double)number.integer;
    }
    if (kind > c->kind) c->kind = kind;
    int wide = c->kind == TR_REALS ? NPY_FLOAT64 : NPY_INT64;
    c->type = !c->count || type == c->type        ? type
              : is_wide(type) || is_wide(c->type) ? wide
                                                  : NPY_NOTYPE;
    c->at[c->count++] = number;
    return true;
}

static bool append_region(tr_components *c, const tr_region *from) {
    for (npy_intp i = 0; i < extent_of(from, 0); i++)
        for (npy_intp j = 0; j < extent_of(from, 1); j++)
            if (!append_number(c, from->data + i * from->strides[0] + j * from->strides[1],
                               from->type))
                return false;
    return extent_of(from, 0) && extent_of(from, 1);
}

static bool append_scalar(tr_components *c, PyObject *value) {
    if (PyFloat_CheckExact(value))
        return append_number(c, &((PyFloatObject *)value)->ob_fval, NPY_FLOAT64);
    if (PyBool_Check(value)) return append_number(c, &(char){(char)(value == Py_True)}, NPY_BOOL);
    if (PyLong_CheckExact(value)) {
        int overflow;
        int64_t integer = PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow && append_number(c, &integer, NPY_INT64);
    }
    if (!PyArray_IsScalar(value, Number) && !PyArray_IsScalar(value, Bool)) return false;
    PyArray_Descr *dtype = PyArray_DescrFromScalar(value);
    int type = dtype->type_num;
    Py_DECREF(dtype);
    npy_clongdouble widest;
    PyArray_ScalarAsCtype(value, &widest);
    return append_number(c, &widest, type);
}

/* `depth` is how many more axes the value may have. */
static bool append(tr_components *c, PyObject *value, int depth, tr_small_shape *shape) {
    *shape = (tr_small_shape){0};
    if (PyList_CheckExact(value) || PyTuple_CheckExact(value)) {
        Py_ssize_t length = PySequence_Fast_GET_SIZE(value);
        tr_small_shape row = {0}, other;
        for (Py_ssize_t i = 0; i < length; i++)
            if (!depth ||
                !append(c, PySequence_Fast_GET_ITEM(value, i), depth - 1, i ? &other : &row) ||
                (i && !tr_shapes_match(row, other)))
                return false;
        *shape = (tr_small_shape){row.rank + 1, {length, row.extents[0]}};
        return length > 0;
    }
    tr_region region;
    if (PyFloat_CheckExact(value) || PyLong_CheckExact(value)) return append_scalar(c, value);
    if (PyArray_CheckExact(value))
        region = tr_region_of_array((PyArrayObject *)value);
    else if (!tr_is_matrix(value))
        return append_scalar(c, value);
    else if (!tr_region_of_matrix((tr_matrix *)value, &region))
        return false;
    *shape = region.shape;
    return region.shape.rank <= depth && append_region(c, &region);
}

static void start(tr_components *c) {
    c->kind = TR_TRUTH_VALUES;
    c->count = 0;
}

bool tr_gather(PyObject *value, tr_components *out) {
    start(out);
    return append(out, value, 2, &out->shape);
}

bool tr_gather_region(const tr_region *region, tr_components *out) {
    start(out);
    out->shape = region->shape;
    return append_region(out, region);
}

bool tr_gather_parts(PyObject *parts, tr_components *out) {
    start(out);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(parts); i++)
        if (!append(out, PyTuple_GET_ITEM(parts, i), 2, &out->shape)) return false;
    return out->count > 0;
}

/* ---- Writing. A number fits if it needs only rounding, or the loss of its fraction. ---- */

static bool encode_real(double real, int type, char *out) {
    if (type == NPY_FLOAT16)
        return fabs(real) <= LARGEST_HALF && PyFloat_Pack2(real, out, PY_LITTLE_ENDIAN) == 0;
    if (type == NPY_FLOAT32) {
        if (isfinite(real) && fabs(real) > FLT_MAX) return false;
        memcpy(out, &(float){(float)real}, sizeof(float));
    }
    if (type == NPY_FLOAT64) memcpy(out, &real, sizeof real);
    return type == NPY_FLOAT32 || type == NPY_FLOAT64;
}

/* Returns its size in bytes, or 0 if it does not fit. */
static size_t encode(tr_component number, bool is_real, int type, char *out) {
    if (type == NPY_BOOL) {
        *out = (char)(is_real ? number.real != 0 : number.integer != 0);
        return 1;
    }
    if (kind_of(type) == TR_REALS) {
        bool fits = (is_real || is_exact_as_real(number.integer)) &&
                    encode_real(is_real ? number.real : (double)number.integer, type, out);
        return !fits ? 0 : type == NPY_FLOAT64 ? 8 : type == NPY_FLOAT32 ? 4 : 2;
    }
    if (is_real && !(fabs(number.real) <= (double)EXACT_INTEGERS)) return 0;
    int64_t whole = is_real ? (int64_t)number.real : number.integer;
    switch (type) {
#define X(number, c_type, least, greatest)                                                         \
    case number:                                                                                   \
        memcpy(out, &(c_type){(c_type)whole}, sizeof(c_type));                                     \
        return (least) <= whole && whole <= (greatest) ? sizeof(c_type) : 0;
        INTEGER_TYPES(X)
        X(NPY_UINT64, uint64_t, 0, INT64_MAX)
#undef X
    default: return 0;
    }
}

bool tr_scatter(const tr_components *c, const tr_region *to) {
    if (c->shape.rank && !tr_shapes_match(c->shape, to->shape)) return false;
    char encoded[TR_FEW_COMPONENTS][sizeof(tr_component)];
    size_t size = 0;
    for (int i = 0; i < c->count; i++) {
        size = encode(c->at[i], c->kind == TR_REALS, to->type, encoded[i]);
        if (!size) return false;
    }
    for (npy_intp i = 0, next = 0; i < extent_of(to, 0); i++)
        for (npy_intp j = 0; j < extent_of(to, 1); j++)
            memcpy(to->data + i * to->strides[0] + j * to->strides[1],
                   encoded[c->shape.rank ? next++ : 0], size);
    return true;
}
