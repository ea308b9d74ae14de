/* The extension treadle._raster, which has the loops over pixels of ti.GUI and ti.ui.
 *
 * A canvas is an array of pixels, of four bytes each. Here x is its first axis, and y its second.
 * Each column ends in LANES spare pixels, so that a vector from any pixel stays in its column. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>
#include <stdbool.h>

/* All files share the table of NumPy's C API, which raster.c fills in. */
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tr_raster_numpy_api
#ifndef TR_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#define INLINE static inline __attribute__((always_inline))

enum { LANES = 4, MAX_CORNERS = 3, OPAQUE = 256 };

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t words __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(4 * LANES)));

typedef struct {
    uint32_t *pixels;
    int width, height;
} canvas;

typedef struct {
    double x, y;
} point;

/* Unlike fmin and fmax, these are one instruction. They give `b` for a NaN. */
INLINE double least(double a, double b) { return a < b ? a : b; }
INLINE double most(double a, double b) { return a > b ? a : b; }

/* The first of `count` pixels whose centre is not before a coordinate, or `count`. */
INLINE int first_from(double coordinate, int count) {
    return count - (int)least(most(count + 0.5 - coordinate, 0), count);
}

INLINE uint32_t *column_of(const canvas *c, int x) {
    return c->pixels + (size_t)x * (size_t)(c->height + LANES);
}

/* Each pixel is `a`, but for its own share of `b`, from 0 to OPAQUE. */
INLINE halves mixed(halves a, halves b, words share) {
    halves taken = (halves)(share | share << 16), kept = OPAQUE - taken;
    halves low = (a & 0xFF) * kept + (b & 0xFF) * taken + OPAQUE / 2;
    halves high = (a >> 8) * kept + (b >> 8) * taken + OPAQUE / 2;
    return low >> 8 | (high & 0xFF00);
}

INLINE void blend(uint32_t *at, uint32_t ink, words share) {
    halves pixels;
    memcpy(&pixels, at, sizeof pixels);
    pixels = mixed(pixels, (halves)((words){0} + (int32_t)ink), share);
    memcpy(at, &pixels, sizeof pixels);
}

INLINE void fill_column(uint32_t *column, int y, int end, uint32_t ink) {
    for (; y < end; y += LANES) {
        words pixels, is_in = (words){0, 1, 2, 3} < end - y;
        memcpy(&pixels, column + y, sizeof pixels);
        pixels = (pixels & ~is_in) | ((int32_t)ink & is_in);
        memcpy(column + y, &pixels, sizeof pixels);
    }
}

/* A byte for a level from 0 to 1. NaN is black. */
INLINE uint32_t byte_of(float level) {
    level = level * 255 + 0.5f;
    level = level > 0 ? level : 0;
    return (uint32_t)(int32_t)(level < 255 ? level : 255);
}

/* The lanes are the levels of a pixel's first three bytes. */
INLINE uint32_t pixel_of(floats levels) {
    return byte_of(levels[0]) | byte_of(levels[1]) << 8 | byte_of(levels[2]) << 16 | 0xFF000000;
}

/* One ink, or levels that change evenly away from a point. */
typedef struct {
    uint32_t ink;
    bool is_graded;
    point origin;
    floats at_origin, per_x, per_y;
} paint;

/* Its edges are sharp, so that neighbours meet with no seam. */
void tr_fill_triangle(const canvas *c, const point corners[3], const paint *p);

/* A converter for PyArg_ParseTuple. */
int tr_as_canvas(PyObject *object, void *out);

/* An array that has `width` numbers for each of `count` shapes, or that many for all. */
typedef struct {
    PyArrayObject *array;
    npy_intp stride;
} attribute;

bool tr_read_attribute(attribute *a, PyObject *object, int type, int width, npy_intp count);

INLINE const void *item_of(const attribute *a, npy_intp shape) {
    return PyArray_BYTES(a->array) + shape * a->stride;
}

/* Lets Ctrl-C end a long list of shapes. */
INLINE bool may_go_on(npy_intp shape) { return shape % 1024 || !PyErr_CheckSignals(); }

extern PyMethodDef tr_drawing_functions[], tr_painting_functions[], tr_pixel_functions[];
