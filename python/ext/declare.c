/* Reads a kernel's text and parameters, at its first call after each ti.init. */
#include "kernel.h"

typedef struct {
    tr_ctx cx;
    tr_host *host;
    PyObject *function;
    tr_options options;
    const char *schedule;
    const tr_retargeting *target;
    const tr_declaration *declaration;
} declaring;

static void free_declaration(PyObject *capsule) {
    declaring *d = PyCapsule_GetPointer(capsule, NULL);
    tr_free_arena(&d->cx);
    PyMem_Free(d);
}

static void run_declaration(void *state) {
    declaring *d = state;
    tr_declaration *own = tr_declare_kernel(&d->cx, d->host, d->function, &d->options);
    if (d->schedule)
        own->schedule = tr_read_own_schedule(&d->cx, "<schedule>", d->schedule, own->name);
    d->declaration = own;
    if (d->target) d->declaration = tr_retarget(&d->cx, d->declaration, d->target);
}

static bool initialise_by_default(void) {
    tr_error error;
    if (tr_resolve_options(&tr_python.options, &error)) return tr_raise(&error) != NULL;
    tr_python.generation++;
    return true;
}

static bool apply_pinned(PyObject *pinned, tr_options *options) {
    int arch, most_threads, default_float, default_int, fixed_strides = false;
    const char *isa;
    if (!PyArg_ParseTuple(pinned, "iziii|p", &arch, &isa, &most_threads, &default_float,
                          &default_int, &fixed_strides))
        return false;
    if (arch >= 0) options->arch = (tr_arch)arch;
    if (isa) options->isa = isa;
    if (most_threads) options->threads = TR_MIN(options->threads, most_threads);
    options->default_float = (tr_type)default_float;
    if (default_int) options->default_int = (tr_type)default_int;
    options->fixed_strides = fixed_strides;
    tr_error error;
    return !tr_resolve_options(options, &error) || tr_raise(&error);
}

static bool watch_templates(tr_kernel_object *self) {
    for (int i = 0; i < self->declaration->param_count; i++) {
        if (self->declaration->params[i].kind != TR_TEMPLATE_PARAM) continue;
        PyObject *done = tr_call_helper("watch_templates", "(O)", self);
        Py_XDECREF(done);
        return done != NULL;
    }
    return true;
}

bool tr_declare_again(tr_kernel_object *self) {
    if (!tr_python.generation && !initialise_by_default()) return false;
    tr_options options = tr_python.options;
    if (self->pinned && !apply_pinned(self->pinned, &options)) return false;
    unsigned long generation = tr_python.generation;
    declaring *d = PyMem_Calloc(1, sizeof *d);
    if (!d) {
        PyErr_NoMemory();
        return false;
    }
    PyObject *capsule = PyCapsule_New(d, NULL, free_declaration);
    if (!capsule) PyMem_Free(d);
    tr_python_host host;
    tr_error error;
    PyObject *instances = NULL;
    if (d && capsule && tr_open_host(&host, tr_call_helper("Host", "()"))) {
        *d = (declaring){.host = &host.host,
                         .function = self->function,
                         .options = options,
                         .schedule = self->schedule ? PyUnicode_AsUTF8(self->schedule) : NULL,
                         .target = self->boxed ? &self->target : NULL};
        bool done = tr_attempt(&d->cx, &error, run_declaration, d);
        tr_close_host(&host, done ? NULL : &error);
        instances = done ? PyList_New(0) : NULL;
    }
    if (!instances) {
        Py_XDECREF(capsule);
        return false;
    }
    PyObject *old_capsule = self->declared, *old_instances = self->instances;
    self->declared = capsule;
    self->instances = instances;
    self->declaration = d->declaration;
    self->generation = generation;
    PyDict_Clear(self->by_object);
    Py_XDECREF(old_instances);
    Py_XDECREF(old_capsule);
    return watch_templates(self);
}
