/* Vectors, matrices, structs and elements of arrays, as Python code uses them.
 *
 * The classes are in treadle._matrix, _struct, _storage and _field, and their bases are here. A base
 * does the common case: a few numbers, on the host, that fit where they go. In any other it declines,
 * with nothing changed and no exception set, and calls a method of the class. So those methods alone
 * hold the rules for errors, overflow and the GPU. */
#pragma once

#include "numpy_api.h"

/* ---- values.c ---- */

/* What Python has passed to `introduce`. */
typedef struct {
    PyObject *Vector, *Matrix, *Struct, *Element, *DataType, *MatrixType, *defaults;
} tr_classes;

typedef struct {
    PyObject *_storage, *_offset, *element_shape, *_fields, *_struct_type, *members, *shape, *dtype;
} tr_attribute_names;

extern tr_classes tr_class;
extern tr_attribute_names tr_attribute;

/* An entry of vars(object), borrowed, or NULL with no exception set. */
PyObject *tr_own_attribute(PyObject *object, PyObject *name);

/* For a setter that leaves its work to a method. `value` is NULL for `del`, which is refused. */
int tr_set_by_method(PyObject *self, const char *method, PyObject *key, PyObject *value);

/* ---- components.c ---- */

enum { TR_FEW_COMPONENTS = 64 };

typedef struct {
    int rank; /* 0 for a scalar, 1 for a vector and 2 for a matrix. */
    npy_intp extents[2];
} tr_small_shape;

/* Where the components of one value lie. */
typedef struct {
    char *data;
    int type; /* NumPy's number for it. */
    tr_small_shape shape;
    npy_intp strides[2];
} tr_region;

typedef enum { TR_TRUTH_VALUES, TR_INTEGERS, TR_REALS } tr_number_kind;

typedef union {
    double real;
    int64_t integer;
} tr_component;

/* A value's components in row order, all widened to one kind. */
typedef struct {
    tr_small_shape shape;
    tr_number_kind kind;
    int type; /* That of np.array(value), or NPY_NOTYPE if NumPy must be asked. */
    int count;
    tr_component at[TR_FEW_COMPONENTS];
} tr_components;

bool tr_shapes_match(tr_small_shape a, tr_small_shape b);
tr_region tr_region_of_array(PyArrayObject *array);

/* Takes a number, a Matrix, a NumPy array, or lists and tuples of those. */
bool tr_gather(PyObject *value, tr_components *out);
bool tr_gather_region(const tr_region *region, tr_components *out);

/* The components of all items of a tuple, whatever their shapes. It sets no shape. */
bool tr_gather_parts(PyObject *parts, tr_components *out);
void tr_make_real(tr_components *c);

/* Takes one number for all components, or one for each. */
bool tr_scatter(const tr_components *c, const tr_region *to);

/* The Python number at an address; NULL, with no exception set, for a type that kernels lack. */
PyObject *tr_number_at(const char *data, int type);

/* ---- matrix.c ---- */

typedef struct {
    PyObject ob_base;
    PyArrayObject *held;
    PyObject *home; /* For a live view, (array, index); else NULL. */
} tr_matrix;

extern PyTypeObject tr_matrix_type;

static inline bool tr_is_matrix(PyObject *object) {
    return PyObject_TypeCheck(object, &tr_matrix_type);
}

/* Its components are not yet set. */
tr_matrix *tr_new_matrix(tr_small_shape shape, int type);
bool tr_region_of_matrix(const tr_matrix *self, tr_region *out);

/* Brings `held` up to date. Returns false for an error. */
bool tr_refresh_matrix(tr_matrix *self);

/* ---- conversion.c. Each returns NULL, with no exception set, where it declines. ---- */

/* What calling a type gives for one argument. */
PyObject *tr_convert_if_plain(PyObject *kind, PyObject *value);
int tr_init_matrix(PyObject *self, PyObject *args, PyObject *keywords);
extern PyMethodDef tr_conversion_functions[];

/* ---- matrix_arithmetic.c ---- */
extern PyNumberMethods tr_matrix_operators;
extern PyMethodDef tr_arithmetic_functions[];
bool tr_find_ufuncs(void);
PyObject *tr_compare_matrices(PyObject *self, PyObject *other, int comparison);

/* ---- struct.c ---- */

typedef struct {
    PyObject ob_base;
    PyObject *members; /* A dict. For a live view it is only a cache, and may be NULL. */
    PyObject *type;    /* Or None. */
    PyObject *home;    /* For a live view, (field, index); else NULL. */
} tr_struct;

extern PyTypeObject tr_struct_type;
extern PyMethodDef tr_struct_functions[];

static inline bool tr_is_struct(PyObject *object) {
    return PyObject_TypeCheck(object, &tr_struct_type);
}

PyObject *tr_new_struct(PyObject *type, PyObject *members, PyObject *home);

/* ---- elements.c ---- */
extern PyTypeObject tr_indexed_type;

bool tr_read_index(PyObject *key, tr_components *out);

/* Leaves `index` counting from 0. */
bool tr_find_element(PyObject *array, PyObject *key, tr_components *index, tr_region *out);

/* The pair (array, index). */
PyObject *tr_new_home(PyObject *array, const tr_components *index);

/* The element that a live vector or matrix shows. */
bool tr_region_of_home(PyObject *home, tr_region *out);

/* A subscript of a field or a ti.ndarray, and an assignment to one, that know nothing of swaps. */
PyObject *tr_get_element(PyObject *array, PyObject *key);
int tr_store_element(PyObject *array, PyObject *key, PyObject *value);

/* ---- swaps.c ---- */

/* Follows a subscript that has given a view. */
void tr_note_view(PyObject *array, PyObject *view);

/* Stores a vector, a matrix or a struct. */
int tr_store_swapping(PyObject *array, PyObject *key, PyObject *value);
