/* Scan conversion of triangles, the arguments that rasterisers take, and the module itself. */
#define TR_DEFINES_NUMPY_API
#include "raster.h"

typedef struct {
    point from;
    double slope;
} edge;

/* It starts from the nearer end, which has the precision. */
INLINE edge edge_between(point left, point right) {
    double slope = right.x > left.x ? (right.y - left.y) / (right.x - left.x) : 0;
    return (edge){fabs(left.x) < fabs(right.x) ? left : right, slope};
}

static void grade_column(uint32_t *column, int x, int y, int end, const paint *p) {
    floats start = p->at_origin + p->per_x * (float)(x + 0.5 - p->origin.x) +
                   p->per_y * (float)(0.5 - p->origin.y);
    for (; y < end; y++) column[y] = pixel_of(start + p->per_y * (float)y);
}

INLINE void fill_between(const canvas *c, edge a, edge b, int x, int end_x, const paint *p) {
    for (; x < end_x; x++) {
        double on_a = a.from.y + (x + 0.5 - a.from.x) * a.slope;
        double on_b = b.from.y + (x + 0.5 - b.from.x) * b.slope;
        int y = first_from(least(on_a, on_b), c->height);
        int end = first_from(most(on_a, on_b), c->height);
        if (p->is_graded)
            grade_column(column_of(c, x), x, y, end, p);
        else
            fill_column(column_of(c, x), y, end, p->ink);
    }
}

void tr_fill_triangle(const canvas *c, const point corners[3], const paint *p) {
    /* Sorting by rank has no branch to mispredict. */
    int ab = corners[0].x > corners[1].x, ac = corners[0].x > corners[2].x;
    int bc = corners[1].x > corners[2].x;
    point sorted[3];
    sorted[ab + ac] = corners[0];
    sorted[!ab + bc] = corners[1];
    sorted[!ac + !bc] = corners[2];
    edge longest = edge_between(sorted[0], sorted[2]);
    for (const point *left = sorted; left < sorted + 2; left++)
        fill_between(c, longest, edge_between(left[0], left[1]), first_from(left[0].x, c->width),
                     first_from(left[1].x, c->width), p);
}

int tr_as_canvas(PyObject *object, void *out) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || PyArray_TYPE(array) != NPY_UINT32 || PyArray_NDIM(array) != 2 ||
        !PyArray_ISCARRAY(array) || PyArray_DIM(array, 1) < LANES ||
        PyArray_SIZE(array) > INT_MAX) {
        PyErr_SetString(PyExc_ValueError, "a canvas is a 2-D array of fewer than 2**31 words");
        return 0;
    }
    *(canvas *)out = (canvas){PyArray_DATA(array), (int)PyArray_DIM(array, 0),
                              (int)PyArray_DIM(array, 1) - LANES};
    return 1;
}

bool tr_read_attribute(attribute *a, PyObject *object, int type, int width, npy_intp count) {
    a->array =
        (PyArrayObject *)PyArray_FROM_OTF(object, type, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST);
    if (!a->array) return false;
    npy_intp size = PyArray_SIZE(a->array);
    a->stride = size == width ? 0 : width * PyArray_ITEMSIZE(a->array);
    if (size == width || size / width == count) return true;
    PyErr_SetString(PyExc_ValueError, "an array has the wrong number of shapes");
    return false;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "treadle._raster", .m_size = -1};

PyMODINIT_FUNC PyInit__raster(void) {
    PyObject *module = _import_array() < 0 ? NULL : PyModule_Create(&definition);
    if (!module || PyModule_AddFunctions(module, tr_drawing_functions) < 0 ||
        PyModule_AddFunctions(module, tr_painting_functions) < 0 ||
        PyModule_AddFunctions(module, tr_pixel_functions) < 0 ||
        PyModule_AddIntConstant(module, "spare_pixels", LANES) < 0)
        Py_CLEAR(module);
    return module;
}
