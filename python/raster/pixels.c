/* The loops over pixels and vertices that NumPy would be slow at. */
#include "raster.h"

static bool is_array_of(PyArrayObject *array, int type, int rank) {
    return PyArray_TYPE(array) == type && PyArray_NDIM(array) == rank &&
           PyArray_ISBEHAVED_RO(array);
}

/* A converter for a 2-D array of pixels, in which only the first axis may have gaps. */
static int as_pixels(PyObject *object, void *out) {
    PyArrayObject *array = *(PyArrayObject **)out = (PyArrayObject *)object;
    if (PyArray_Check(object) && is_array_of(array, NPY_UINT32, 2) &&
        (PyArray_STRIDE(array, 1) == sizeof(uint32_t) || PyArray_DIM(array, 1) == 1 ||
         !PyArray_SIZE(array)))
        return 1;
    PyErr_SetString(PyExc_ValueError, "expected a 2-D array of pixels");
    return 0;
}

static PyObject *refuse(void) {
    return PyErr_Format(PyExc_ValueError, "an array has the wrong type, shape or layout");
}

/* ---- Packing an image into RGBA words ---- */

INLINE uint32_t level_at(const char *at, int type) {
    if (type == NPY_UINT8) return *(const uint8_t *)at;
    return byte_of(type == NPY_FLOAT ? *(const float *)at : (float)*(const double *)at);
}

INLINE void add_channel(uint32_t *restrict out, const char *in, npy_intp count, npy_intp stride,
                        int type, int shift, bool is_grey) {
    for (npy_intp y = 0; y < count; y++) {
        uint32_t level = level_at(in + y * stride, type);
        out[y] |= is_grey ? level | level << 8 | level << 16 : level << shift;
    }
}

static void pack_column(uint32_t *out, PyArrayObject *image, npy_intp x, bool keeps_opacity) {
    npy_intp count = PyArray_DIM(image, 1), stride = PyArray_STRIDE(image, 1);
    int type = PyArray_TYPE(image), channels = (int)PyArray_DIM(image, 2);
    if (channels == 4 && !keeps_opacity) channels = 3;
    for (npy_intp y = 0; y < count; y++) out[y] = channels == 4 ? 0 : 0xFF000000;
    for (int k = 0; k < channels; k++) {
        const char *in = PyArray_GETPTR3(image, x, 0, k);
        /* Each call is compiled for its own constants. */
        if (type == NPY_FLOAT && stride == sizeof(float))
            add_channel(out, in, count, sizeof(float), NPY_FLOAT, 8 * k, channels == 1);
        else if (type == NPY_FLOAT)
            add_channel(out, in, count, stride, NPY_FLOAT, 8 * k, channels == 1);
        else if (type == NPY_DOUBLE)
            add_channel(out, in, count, stride, NPY_DOUBLE, 8 * k, channels == 1);
        else
            add_channel(out, in, count, stride, NPY_UINT8, 8 * k, channels == 1);
    }
}

static PyObject *pack_pixels(PyObject *module, PyObject *args) {
    PyArrayObject *out, *image;
    int keeps_opacity;
    if (!PyArg_ParseTuple(args, "O&O!p", as_pixels, &out, &PyArray_Type, &image, &keeps_opacity))
        return NULL;
    bool is_image = is_array_of(image, NPY_FLOAT, 3) || is_array_of(image, NPY_DOUBLE, 3) ||
                    is_array_of(image, NPY_UINT8, 3);
    if (!is_image || PyArray_DIM(image, 2) > 4 ||
        !PyArray_CompareLists(PyArray_DIMS(out), PyArray_DIMS(image), 2))
        return refuse();
    for (npy_intp x = 0; x < PyArray_DIM(image, 0); x++)
        pack_column(PyArray_GETPTR2(out, x, 0), image, x, keeps_opacity);
    Py_RETURN_NONE;
}

/* ---- Transposing and stretching ---- */

/* So many columns are read side by side, and fill a line of the cache in each column written. */
enum { BAND = 16 };

INLINE void transpose_band(PyArrayObject *out, PyArrayObject *in, npy_intp first, npy_intp count,
                           bool swaps) {
    const char *from = PyArray_GETPTR2(in, first, 0);
    npy_intp stride = PyArray_STRIDE(in, 0);
    for (npy_intp y = 0, end = PyArray_DIM(in, 1); y < end; y++) {
        uint32_t *to = PyArray_GETPTR2(out, y, first);
        for (npy_intp x = 0; x < count; x++) {
            uint32_t p = ((const uint32_t *)(from + x * stride))[y];
            to[x] = swaps ? (p & 0xFF00FF00) | (p >> 16 & 0xFF) | (p & 0xFF) << 16 : p;
        }
    }
}

static PyObject *transpose_pixels(PyObject *module, PyObject *args) {
    PyArrayObject *out, *in;
    int swaps;
    if (!PyArg_ParseTuple(args, "O&O&p", as_pixels, &out, as_pixels, &in, &swaps)) return NULL;
    npy_intp width = PyArray_DIM(in, 0), x = 0;
    if (PyArray_DIM(out, 0) != PyArray_DIM(in, 1) || PyArray_DIM(out, 1) != width) return refuse();
    for (; x + BAND <= width; x += BAND) transpose_band(out, in, x, BAND, swaps);
    transpose_band(out, in, x, width - x, swaps);
    Py_RETURN_NONE;
}

INLINE void mix_pixels(uint32_t *out, const uint32_t *a, const uint32_t *b, int share,
                       size_t count) {
    halves p = {0}, q = {0};
    memcpy(&p, a, count * sizeof *a);
    memcpy(&q, b, count * sizeof *b);
    p = mixed(p, q, (words){0} + share);
    memcpy(out, &p, count * sizeof *out);
}

static PyObject *stretch_pixels(PyObject *module, PyObject *args) {
    PyArrayObject *out, *in;
    if (!PyArg_ParseTuple(args, "O&O&", as_pixels, &out, as_pixels, &in)) return NULL;
    npy_intp width = PyArray_DIM(out, 0), given = PyArray_DIM(in, 0), height = PyArray_DIM(in, 1);
    if (!given || PyArray_DIM(out, 1) != height) return refuse();
    for (npy_intp x = 0; x < width; x++) {
        double place = most(((double)x + 0.5) * (double)given / (double)width - 0.5, 0);
        npy_intp left = (npy_intp)place, y = 0;
        int share = (int)((place - (double)left) * OPAQUE + 0.5);
        uint32_t *to = PyArray_GETPTR2(out, x, 0), *a = PyArray_GETPTR2(in, left, 0);
        uint32_t *b = PyArray_GETPTR2(in, left + (left + 1 < given), 0);
        for (; y + LANES <= height; y += LANES) mix_pixels(to + y, a + y, b + y, share, LANES);
        for (; y < height; y++) mix_pixels(to + y, a + y, b + y, share, 1);
    }
    Py_RETURN_NONE;
}

/* ---- Normals ---- */

static PyObject *add_normals(PyObject *module, PyObject *args) {
    PyArrayObject *out, *vertices, *triangles;
    if (!PyArg_ParseTuple(args, "O!O!O!", &PyArray_Type, &out, &PyArray_Type, &vertices,
                          &PyArray_Type, &triangles))
        return NULL;
    if (!is_array_of(out, NPY_FLOAT, 2) || !PyArray_ISCARRAY(out) || PyArray_DIM(out, 1) != 3 ||
        !is_array_of(vertices, NPY_FLOAT, 2) || !PyArray_ISCARRAY_RO(vertices) ||
        !PyArray_SAMESHAPE(out, vertices) || !is_array_of(triangles, NPY_UINT32, 1) ||
        !PyArray_ISCARRAY_RO(triangles))
        return refuse();
    float(*normals)[3] = PyArray_DATA(out), (*at)[3] = PyArray_DATA(vertices);
    const uint32_t *corners = PyArray_DATA(triangles);
    npy_intp count = PyArray_DIM(vertices, 0);
    for (npy_intp left = PyArray_DIM(triangles, 0); left >= 3; left -= 3, corners += 3) {
        if (corners[0] >= count || corners[1] >= count || corners[2] >= count) continue;
        const float *a = at[corners[0]], *b = at[corners[1]], *c = at[corners[2]];
        double u[3] = {b[0] - a[0], b[1] - a[1], b[2] - a[2]};
        double v[3] = {c[0] - a[0], c[1] - a[1], c[2] - a[2]};
        double n[3] = {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2],
                       u[0] * v[1] - u[1] * v[0]};
        double scale = 1 / sqrt(n[0] * n[0] + n[1] * n[1] + n[2] * n[2]);
        if (!(scale > 0 && scale < INFINITY)) continue;
        for (int k = 0; k < 3; k++)
            for (int axis = 0; axis < 3; axis++)
                normals[corners[k]][axis] += (float)(n[axis] * scale);
    }
    Py_RETURN_NONE;
}

PyMethodDef tr_pixel_functions[] = {
    {"pack_pixels", pack_pixels, METH_VARARGS,
     "pack_pixels(words, image, keeps_opacity) converts an image [x, y, channel] to RGBA."},
    {"transpose_pixels", transpose_pixels, METH_VARARGS,
     "transpose_pixels(out, pixels, swaps) may also swap red and blue."},
    {"stretch_pixels", stretch_pixels, METH_VARARGS,
     "stretch_pixels(out, pixels) interpolates linearly along the first axis."},
    {"add_normals", add_normals, METH_VARARGS,
     "add_normals(normals, vertices, indices) adds each triangle's unit normal to its corners. "
     "It passes over a triangle with no area, or with an index out of range."},
    {NULL, NULL, 0, NULL},
};
