/* The compiler's reader of schedule text, for treadle._schedule. */
#include "extension.h"

typedef struct {
    tr_ctx cx;
    const char *path, *text, *kernel;
    const tr_schedule *schedule;
} reading;

const tr_schedule *tr_read_own_schedule(tr_ctx *cx, const char *path, const char *text,
                                        const char *kernel) {
    const tr_schedule *all = tr_read_schedules(cx, path, text);
    const tr_schedule *own = all->next ? tr_schedule_for(all, kernel) : all;
    if (!own)
        tr_fail_with(cx, TR_SCHEDULE_ERROR,
                     "%s has schedules for several kernels, but none for %s()", path, kernel);
    return own;
}

static void read_text(void *state) {
    reading *r = state;
    r->schedule = tr_read_own_schedule(&r->cx, r->path, r->text, r->kernel);
}

static PyObject *lines_of(const tr_schedule *schedule) {
    PyObject *lines = PyList_New(schedule->steps.count);
    for (int i = 0; lines && i < schedule->steps.count; i++) {
        const tr_span *at = &schedule->steps.items[i].at;
        PyObject *line = PyUnicode_FromStringAndSize(at->source->text + at->offset, at->length);
        if (!line || PyList_SetItem(lines, i, line) < 0) Py_CLEAR(lines);
    }
    return lines;
}

static PyObject *read_schedule(PyObject *module, PyObject *args) {
    reading r = {0};
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "ss#s", &r.path, &r.text, &length, &r.kernel)) return NULL;
    tr_error error;
    bool is_text = strlen(r.text) == (size_t)length;
    if (!is_text)
        tr_report(&error, TR_SCHEDULE_ERROR, NULL, "%s has a zero byte, so it is not UTF-8 text",
                  r.path);
    PyObject *lines = is_text && tr_attempt(&r.cx, &error, read_text, &r) ? lines_of(r.schedule)
                                                                          : tr_raise(&error);
    tr_free_arena(&r.cx);
    return lines;
}

static void quote_name(void *state) {
    reading *r = state;
    if (strpbrk(r->text, "\r\n"))
        tr_fail_with(&r->cx, TR_SCHEDULE_ERROR, "a name in a schedule cannot have a line break");
    r->text = tr_schedule_word(&r->cx, r->text);
}

static PyObject *schedule_word(PyObject *module, PyObject *name) {
    reading r = {0};
    if (!PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError,
                            "a schedule names loops and arrays by strings, but got %R", name);
    if (!PyArg_Parse(name, "s", &r.text)) return NULL;
    tr_error error;
    PyObject *word =
        tr_attempt(&r.cx, &error, quote_name, &r) ? PyUnicode_FromString(r.text) : tr_raise(&error);
    tr_free_arena(&r.cx);
    return word;
}

PyMethodDef tr_schedule_functions[] = {
    {"read_schedule", read_schedule, METH_VARARGS,
     "The lines of a kernel's steps, given a path, a text and its name."},
    {"schedule_word", schedule_word, METH_O, "A name, quoted if a schedule's text needs that."},
    {NULL, NULL, 0, NULL},
};
