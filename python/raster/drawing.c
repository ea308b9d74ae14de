/* The shapes of ti.GUI. One corner makes a disc, two a line with round ends, and three a triangle.
 * The canvas is indexed [x, y], and a pixel's bytes are red, green, blue and opacity. */
#include "raster.h"

enum { MAX_RADIUS = 16384 };

/* Over how many pixels an edge fades. Discs often lie in heaps, which a wide edge would swell. */
#define DISC_EDGE 0.5
#define LINE_EDGE 1.0

/* Turns 0xRRGGBB into an opaque pixel, which has red in its lowest byte. */
INLINE uint32_t ink_of(uint32_t color) { return __builtin_bswap32(color << 8 | 0xFF); }

/* ---- Discs and lines ---- */

/* The points within a radius of a segment. */
typedef struct {
    point middle, direction;
    double half_length, radius, edge;
} capsule;

/* Coverage is linear in the squared distance, which needs no root and gives a disc its exact
 * area. */
INLINE void fill_capsule(const canvas *c, capsule s, uint32_t ink) {
    double reach = s.radius + s.edge / 2, dx = s.direction.x, dy = s.direction.y;
    double wide = fabs(dx) * s.half_length + reach, tall = fabs(dy) * s.half_length + reach;
    bool is_slanted = s.half_length > 0 && fabs(dx) > 1e-6;
    double slope = is_slanted ? dy / dx : 0, thickness = is_slanted ? reach / fabs(dx) : 0;
    float fall = (float)(OPAQUE / 2.0 / s.edge) / (float)s.radius;
    float peak = (float)(OPAQUE / 2.0 * (1 + s.radius / s.edge));
    int y = first_from(s.middle.y - tall, c->height), x = first_from(s.middle.x - wide, c->width);
    int end_y = first_from(s.middle.y + tall, c->height);
    if (s.middle.x + wide < 0 || y == end_y) return;
    /* Shapes of one size take the same number of steps, so that the processor predicts the end. */
    for (int end_x = (int)least(x + 2 * wide + 1, c->width); x < end_x; x++) {
        float right = (float)(x + 0.5 - s.middle.x);
        if (is_slanted) {
            y = first_from(s.middle.y + most(slope * right - thickness, -tall), c->height);
            end_y = first_from(s.middle.y + least(slope * right + thickness, tall), c->height);
        }
        uint32_t *column = column_of(c, x);
        for (int at = y; at < end_y; at += LANES) {
            floats up = (floats){0.5f, 1.5f, 2.5f, 3.5f} + (float)(at - s.middle.y);
            floats squared = up * up + right * right;
            if (s.half_length > 0) {
                floats along = up * (float)dy + right * (float)dx;
                floats across = up * (float)dx - right * (float)dy;
                floats past = (floats)((words)along & INT32_MAX) - (float)s.half_length;
                past = (floats)((words)past & (past > 0));
                squared = past * past + across * across;
            }
            words share = __builtin_convertvector(peak - fall * squared, words);
            words is_full = share > OPAQUE;
            blend(column + at, ink, (share & (share > 0) & ~is_full) | (is_full & OPAQUE));
        }
    }
}

/* A thinner shape could fall between the pixels' centres. */
INLINE double visible(double radius) { return most(radius, 0.6); }

static void draw_disc(const canvas *c, point centre, double radius, uint32_t ink) {
    fill_capsule(c, (capsule){centre, {1, 0}, 0, visible(radius), DISC_EDGE}, ink);
}

/* Cuts a segment to where `side * x <= limit`, and says whether any of it is left. */
static bool cut(point *a, point *b, double side, double limit) {
    bool a_is_out = side * a->x > limit, b_is_out = side * b->x > limit;
    if (a_is_out == b_is_out) return !a_is_out;
    point *in = a_is_out ? b : a, *out = a_is_out ? a : b;
    double share = (side * limit - in->x) / (out->x - in->x);
    *out = (point){side * limit, in->y + share * (out->y - in->y)};
    return true;
}

/* A distant end would leave floats no precision for the pixels. */
static bool clip(point *a, point *b, double limit) {
    for (int axis = 0; axis < 2; axis++) {
        if (!cut(a, b, 1, limit) || !cut(a, b, -1, limit)) return false;
        *a = (point){a->y, a->x};
        *b = (point){b->y, b->x};
    }
    return true;
}

static void draw_line(const canvas *c, point a, point b, double radius, uint32_t ink) {
    if (!clip(&a, &b, most(c->width, c->height) + radius + 1)) return;
    double dx = b.x - a.x, dy = b.y - a.y, length = sqrt(dx * dx + dy * dy);
    point middle = {a.x + dx / 2, a.y + dy / 2};
    point direction = length > 0 ? (point){dx / length, dy / length} : (point){1, 0};
    /* The smooth edges would make a line of the full radius look too heavy. */
    fill_capsule(c, (capsule){middle, direction, length / 2, visible(radius - 0.25), LINE_EDGE},
                 ink);
}

/* The corners run from 0 to 1. A simulation that has blown up gives shapes that are left out. */
INLINE void draw_shape(const canvas *c, point *corners, int count, double radius, uint32_t color) {
    if (!(radius > 0 && radius <= MAX_RADIUS)) return;
    for (point *p = corners; p < corners + count; p++) {
        *p = (point){p->x * c->width, p->y * c->height};
        if (!(fabs(p->x) + fabs(p->y) < 1e150)) return;
    }
    if (count == 1) draw_disc(c, corners[0], radius, ink_of(color));
    if (count == 2) draw_line(c, corners[0], corners[1], radius, ink_of(color));
    if (count == 3) tr_fill_triangle(c, corners, &(paint){.ink = ink_of(color)});
}

/* ---- From Python ---- */

static PyObject *draw_one(PyObject *module, PyObject *args) {
    canvas c;
    unsigned color;
    double radius;
    point p[MAX_CORNERS] = {0};
    if (!PyArg_ParseTuple(args, "O&Iddd|dddd", tr_as_canvas, &c, &color, &radius, &p[0].x, &p[0].y,
                          &p[1].x, &p[1].y, &p[2].x, &p[2].y))
        return NULL;
    draw_shape(&c, p, (int)(PyTuple_GET_SIZE(args) - 3) / 2, radius, color);
    Py_RETURN_NONE;
}

static PyObject *draw_many(PyObject *module, PyObject *args) {
    canvas c;
    Py_ssize_t count;
    PyObject *given[2 + MAX_CORNERS];
    if (!PyArg_ParseTuple(args, "O&nOOO|OO", tr_as_canvas, &c, &count, &given[0], &given[1],
                          &given[2], &given[3], &given[4]))
        return NULL;
    int corner_count = (int)PyTuple_GET_SIZE(args) - 4;
    attribute read[2 + MAX_CORNERS] = {0};
    bool ok = tr_read_attribute(&read[0], given[0], NPY_UINT32, 1, count) &&
              tr_read_attribute(&read[1], given[1], NPY_DOUBLE, 1, count);
    for (int k = 0; ok && k < corner_count; k++)
        ok = tr_read_attribute(&read[2 + k], given[2 + k], NPY_DOUBLE, 2, count);
    for (npy_intp i = 0; ok && i < count; i++) {
        point p[MAX_CORNERS];
        for (int k = 0; k < corner_count; k++) p[k] = *(const point *)item_of(&read[2 + k], i);
        draw_shape(&c, p, corner_count, *(const double *)item_of(&read[1], i),
                   *(const uint32_t *)item_of(&read[0], i));
        ok = may_go_on(i);
    }
    for (int k = 0; k < 2 + MAX_CORNERS; k++) Py_XDECREF(read[k].array);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *draw_mask(PyObject *module, PyObject *args) {
    canvas c;
    unsigned color;
    const uint8_t *mask;
    Py_ssize_t size, height, left, bottom;
    if (!PyArg_ParseTuple(args, "O&Iy#nnn", tr_as_canvas, &c, &color, &mask, &size, &height, &left,
                          &bottom))
        return NULL;
    Py_ssize_t width = height > 0 ? size / height : 0;
    int first_y = first_from((double)bottom, c.height);
    int end_y = first_from((double)bottom + (double)height, c.height);
    int end_x = first_from((double)left + (double)width, c.width);
    for (int x = first_from((double)left, c.width); x < end_x; x++)
        for (int y = first_y; y < end_y; y += LANES) {
            words share = {0};
            for (int k = 0; k < LANES && y + k < end_y; k++)
                share[k] = mask[(x - left) * height + (y + k - bottom)];
            blend(column_of(&c, x) + y, ink_of(color), share + (share >> 7));
        }
    Py_RETURN_NONE;
}

PyMethodDef tr_drawing_functions[] = {
    {"draw_one", draw_one, METH_VARARGS, "draw_one(canvas, color, radius, x, y, ...)"},
    {"draw_many", draw_many, METH_VARARGS, "draw_many(canvas, count, colors, radii, *corners)"},
    {"draw_mask", draw_mask, METH_VARARGS,
     "draw_mask(canvas, color, bytes, height, left, bottom) lays ink through columns of opacity."},
    {NULL, NULL, 0, NULL},
};
