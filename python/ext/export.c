/* Exports kernels that Python has compiled, with their fields, for treadle._export. */
#include "export.h"

#include "export/browser.h"

typedef struct {
    tr_ctx cx;
    const char *name, *folder;
    tr_web_export what;
} exporting;

static void export(void *state) {
    exporting *e = state;
    tr_export_for_browser(&e->cx, e->name, &e->what, e->folder);
}

/* From (name, kernel, arguments, how many of the split ones are fixed). `owners` keeps the launch. */
static bool read_kernel(PyObject *item, tr_web_kernel *out, PyObject *owners) {
    PyObject *kernel, *arguments;
    tr_bound_launch *bound;
    if (!PyArg_ParseTuple(item, "sO!O!i", &out->name, &tr_kernel_type, &kernel, &PyTuple_Type,
                          &arguments, &out->fixed_count))
        return false;
    PyObject *owner = tr_bind_kernel(kernel, arguments, &bound);
    if (!owner) return false;
    out->instance = bound->instance;
    out->args = bound->args;
    bool is_kept = PyList_Append(owners, owner) == 0;
    Py_DECREF(owner);
    return is_kept;
}

static bool read_field(PyObject *item, tr_web_field *out) {
    tr_view *view;
    if (!PyArg_ParseTuple(item, "sO!", &out->name, &tr_view_type, &view)) return false;
    out->array = view->arg;
    return out->array.data ||
           PyErr_Format(PyExc_RuntimeError, "the tree of '%s' was destroyed", out->name);
}

static bool write_files(exporting *e) {
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_lock_compiler();
    bool done = tr_attempt(&e->cx, &error, export, e);
    tr_unlock_compiler();
    tr_free_arena(&e->cx);
    PyEval_RestoreThread(released);
    return done || tr_raise(&error);
}

PyObject *tr_export_from_python(PyObject *module, PyObject *args) {
    exporting e = {0};
    PyObject *kernels, *fields;
    if (!PyArg_ParseTuple(args, "yyO!O!", &e.name, &e.folder, &PyTuple_Type, &kernels,
                          &PyTuple_Type, &fields))
        return NULL;
    int kernel_count = (int)PyTuple_GET_SIZE(kernels), field_count = (int)PyTuple_GET_SIZE(fields);
    tr_web_kernel *each_kernel = PyMem_New(tr_web_kernel, (size_t)kernel_count);
    tr_web_field *each_field = PyMem_New(tr_web_field, (size_t)field_count);
    PyObject *owners = each_kernel && each_field ? PyList_New(0) : PyErr_NoMemory();
    bool fine = owners != NULL;
    for (int i = 0; fine && i < kernel_count; i++)
        fine = read_kernel(PyTuple_GET_ITEM(kernels, i), &each_kernel[i], owners);
    for (int i = 0; fine && i < field_count; i++)
        fine = read_field(PyTuple_GET_ITEM(fields, i), &each_field[i]);
    e.what = (tr_web_export){each_kernel, each_field, kernel_count, field_count};
    fine = fine && write_files(&e);
    Py_XDECREF(owners);
    PyMem_Free(each_kernel);
    PyMem_Free(each_field);
    return fine ? Py_NewRef(Py_None) : NULL;
}
