/* The shapes of ti.ui's canvas, for a driver with no GPU. They match those of shaders.wgsl.
 * The canvas has the screen's layout: rows from the top, and the bytes blue, green and red. */
#include "raster.h"

/* A GPU puts each corner on a grid this much finer than the pixels. */
enum { SUBPIXELS = 256 };

INLINE double snapped(double coordinate) {
    const double leaves_no_fraction = 0x1.8p52 / SUBPIXELS;
    return coordinate + leaves_no_fraction - leaves_no_fraction;
}

INLINE point on_grid(double x, double y) { return (point){snapped(x), snapped(y)}; }

static void paint_circle(const canvas *c, point centre, double radius, floats color) {
    uint32_t ink = pixel_of(color);
    int end_x = first_from(centre.x + radius, c->width);
    for (int x = first_from(centre.x - radius, c->width); x < end_x; x++) {
        double across = x + 0.5 - centre.x;
        double half = sqrt(most(radius * radius - across * across, 0));
        fill_column(column_of(c, x), first_from(centre.y - half, c->height),
                    first_from(centre.y + half, c->height), ink);
    }
}

static void paint_triangle(const canvas *c, const point p[3], const floats colors[3]) {
    paint with = {.ink = pixel_of(colors[0])};
    words differs = (colors[0] != colors[1]) | (colors[0] != colors[2]);
    if (differs[0] || differs[1] || differs[2]) {
        point u = {p[1].x - p[0].x, p[1].y - p[0].y}, v = {p[2].x - p[0].x, p[2].y - p[0].y};
        floats along_u = colors[1] - colors[0], along_v = colors[2] - colors[0];
        double scale = 1 / (u.x * v.y - u.y * v.x);
        with = (paint){.is_graded = true, .origin = p[0], .at_origin = colors[0]};
        with.per_x = along_u * (float)(v.y * scale) - along_v * (float)(u.y * scale);
        with.per_y = along_v * (float)(u.x * scale) - along_u * (float)(v.x * scale);
    }
    tr_fill_triangle(c, p, &with);
}

static void paint_line(const canvas *c, const point ends[2], double width, const floats colors[2]) {
    point a = ends[0], b = ends[1], along = {b.x - a.x, b.y - a.y};
    double scale = width / 2 / sqrt(along.x * along.x + along.y * along.y);
    if (!isfinite(scale)) return;
    double dx = -along.y * scale, dy = along.x * scale;
    point strip[] = {on_grid(a.x + dx, a.y + dy), on_grid(a.x - dx, a.y - dy),
                     on_grid(b.x + dx, b.y + dy), on_grid(b.x - dx, b.y - dy)};
    floats strip_colors[] = {colors[0], colors[0], colors[1], colors[1]};
    paint_triangle(c, strip, strip_colors);
    paint_triangle(c, strip + 1, strip_colors + 1);
}

/* `size` is a radius or a width, as a share of the screen's height. */
static void paint_shape(const canvas *c, int corners, const float *places, const float *rgb,
                        double size) {
    point p[MAX_CORNERS];
    floats colors[MAX_CORNERS];
    for (int k = 0; k < corners; k++, places += 2, rgb += 3) {
        if (!isfinite(places[0]) || !isfinite(places[1]) || !isfinite(size)) return;
        p[k] = on_grid((1.0 - places[1]) * c->width, (double)places[0] * c->height);
        colors[k] = (floats){rgb[2], rgb[1], rgb[0]};
    }
    if (corners == 1) paint_circle(c, p[0], fabs(size) * c->width, colors[0]);
    if (corners == 2) paint_line(c, p, size * c->width, colors);
    if (corners == 3) paint_triangle(c, p, colors);
}

static PyObject *paint_shapes(PyObject *module, PyObject *args) {
    canvas c;
    int corners;
    Py_ssize_t count;
    PyObject *given[3];
    if (!PyArg_ParseTuple(args, "O&inOOO", tr_as_canvas, &c, &corners, &count, &given[0], &given[1],
                          &given[2]))
        return NULL;
    if (corners < 1 || corners > MAX_CORNERS)
        return PyErr_Format(PyExc_ValueError, "no shape has %d corners", corners);
    attribute places = {0}, colors = {0}, sizes = {0};
    bool ok = tr_read_attribute(&places, given[0], NPY_FLOAT, 2 * corners, count) &&
              tr_read_attribute(&colors, given[1], NPY_FLOAT, 3 * corners, count) &&
              tr_read_attribute(&sizes, given[2], NPY_FLOAT, 1, count);
    for (npy_intp i = 0; ok && i < count; i++) {
        paint_shape(&c, corners, item_of(&places, i), item_of(&colors, i),
                    *(const float *)item_of(&sizes, i));
        ok = may_go_on(i);
    }
    Py_XDECREF(places.array);
    Py_XDECREF(colors.array);
    Py_XDECREF(sizes.array);
    return ok ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef tr_painting_functions[] = {
    {"paint_shapes", paint_shapes, METH_VARARGS,
     "paint_shapes(canvas, corners, count, places, colors, sizes)"},
    {NULL, NULL, 0, NULL},
};
