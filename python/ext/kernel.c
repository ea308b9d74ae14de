/* The type of what @ti.kernel makes, and its methods. */
#include "kernel.h"

static PyObject *inspect_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    return tr_call_helper("inspect", "(OOO)", self, args, keywords ? keywords : Py_None);
}

static PyObject *explain_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    return tr_call_helper("explain", "(OOO)", self, args, keywords ? keywords : Py_None);
}

static PyObject *autotune_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    return tr_call_helper("autotune", "(OOO)", self, args, keywords ? keywords : Py_None);
}

/* _pin(arch or -1, isa or None, most threads or 0, default float, default integer or 0, and
 * perhaps tr_options.fixed_strides), for generated text whose meaning or target must not depend on
 * ti.init. */
static PyObject *pin(PyObject *object, PyObject *args) {
    tr_kernel_object *self = (tr_kernel_object *)object;
    Py_XSETREF(self->pinned, Py_NewRef(args));
    self->generation = 0;
    Py_RETURN_NONE;
}

static PyObject *reduce_kernel(PyObject *object, PyObject *unused) {
    const tr_kernel_object *self = (tr_kernel_object *)object;
    return tr_call_helper("reduce_kernel", "(OOO)", object,
                          self->schedule ? self->schedule : Py_None,
                          self->pinned ? self->pinned : Py_None);
}

/* As with a function, a copy is the kernel itself. */
static PyObject *copy_kernel(PyObject *self, PyObject *unused) { return Py_NewRef(self); }

/* ---- The type ---- */

static PyObject *new_kernel(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O", &function)) return NULL;
    tr_kernel_object *self = (tr_kernel_object *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->call = tr_call_kernel;
    self->function = Py_NewRef(function);
    self->by_object = PyDict_New();
    if (!self->by_object) Py_CLEAR(self);
    return (PyObject *)self;
}

static tr_kernel_object *fresh_copy(PyObject *object) {
    const tr_kernel_object *self = (tr_kernel_object *)object;
    tr_kernel_object *made =
        (tr_kernel_object *)PyObject_CallOneArg((PyObject *)&tr_kernel_type, self->function);
    if (!made) return NULL;
    made->pinned = Py_XNewRef(self->pinned);
    made->schedule = Py_XNewRef(self->schedule);
    return made;
}

tr_kernel_object *tr_kernel_for_elements(tr_kernel_object *self, PyObject *elements) {
    if (!PyTuple_GET_SIZE(elements)) return self;
    if (!self->forms) self->forms = PyDict_New();
    PyObject *known = self->forms ? PyDict_GetItemWithError(self->forms, elements) : NULL;
    if (known || PyErr_Occurred()) return (tr_kernel_object *)known;
    PyObject *function = tr_call_helper("with_elements", "(OO)", self->function, elements);
    tr_kernel_object *made = function ? fresh_copy((PyObject *)self) : NULL;
    if (made) {
        Py_SETREF(made->function, Py_NewRef(function));
        known = PyDict_SetDefault(self->forms, elements, (PyObject *)made);
    }
    Py_XDECREF(function);
    Py_XDECREF(made);
    return (tr_kernel_object *)known;
}

/* _retarget(arch, boxed) gives the same kernel, with nothing compiled; see tr_retargeting. */
static PyObject *retarget_kernel(PyObject *self, PyObject *args) {
    int arch;
    PyObject *boxed;
    tr_kernel_object *made = PyArg_ParseTuple(args, "iS", &arch, &boxed) ? fresh_copy(self) : NULL;
    if (!made) return NULL;
    made->target = (tr_retargeting){(tr_arch)arch,
                                    {PyBytes_AS_STRING(boxed), (size_t)PyBytes_GET_SIZE(boxed)}};
    made->boxed = Py_NewRef(boxed);
    return (PyObject *)made;
}

/* _scheduled(text) gives the same kernel with that schedule. */
static PyObject *with_schedule(PyObject *self, PyObject *text) {
    tr_kernel_object *made = PyUnicode_AsUTF8(text) ? fresh_copy(self) : NULL;
    if (made) Py_XSETREF(made->schedule, Py_NewRef(text));
    return (PyObject *)made;
}

static PyObject *start_schedule(PyObject *object, PyObject *args) {
    const tr_kernel_object *self = (tr_kernel_object *)object;
    PyObject *text = self->schedule ? self->schedule : Py_None;
    return PyArg_ParseTuple(args, "|O:schedule", &text)
               ? tr_call_helper("schedule", "(OO)", object, text)
               : NULL;
}

static int traverse_kernel(PyObject *object, visitproc visit, void *arg) {
    tr_kernel_object *self = (tr_kernel_object *)object;
    Py_VISIT(self->function);
    Py_VISIT(self->instances);
    Py_VISIT(self->by_object);
    Py_VISIT(self->forms);
    Py_VISIT(self->attributes);
    return 0;
}

static void free_kernel(PyObject *object) {
    tr_kernel_object *self = (tr_kernel_object *)object;
    PyObject_GC_UnTrack(object);
    if (self->weak_references) PyObject_ClearWeakRefs(object);
    Py_XDECREF(self->instances);
    Py_XDECREF(self->by_object);
    Py_XDECREF(self->forms);
    Py_XDECREF(self->declared);
    Py_XDECREF(self->function);
    Py_XDECREF(self->pinned);
    Py_XDECREF(self->schedule);
    Py_XDECREF(self->boxed);
    Py_XDECREF(self->attributes);
    Py_TYPE(object)->tp_free(object);
}

/* `object.kernel(...)` does not come here, as the type is flagged as a method descriptor. */
static PyObject *bind_kernel(PyObject *self, PyObject *object, PyObject *type) {
    if (!object || object == Py_None) return Py_NewRef(self);
    return tr_call_helper("bind_kernel", "(OO)", self, object);
}

static PyObject *get_source(PyObject *self, void *unused) {
    return Py_NewRef(((tr_kernel_object *)self)->function);
}

static PyObject *get_instances(PyObject *object, void *unused) {
    const tr_kernel_object *self = (tr_kernel_object *)object;
    return Py_BuildValue("NO", self->instances ? Py_NewRef(self->instances) : PyList_New(0),
                         self->by_object);
}

static PyObject *get_adjoint(PyObject *self, void *unused) {
    return tr_call_helper("Adjoint", "(O)", self);
}

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef methods[] = {
    {"inspect", METHOD(inspect_kernel), METH_VARARGS | METH_KEYWORDS,
     "inspect(*args, stage='ir') returns the kernel's text at a stage of compiling for these "
     "arguments: 'ir', 'nests', 'loops', 'llvm', 'asm', 'c', 'cuda', 'ptx' or 'wgsl'."},
    {"explain", METHOD(explain_kernel), METH_VARARGS | METH_KEYWORDS,
     "explain(*args) returns a report on what is done with each loop for these arguments, and "
     "why."},
    {"schedule", start_schedule, METH_VARARGS,
     "schedule() starts from the kernel's own steps, if any; schedule(text) from a saved text, or "
     "from the file at a pathlib.Path."},
    {"autotune", METHOD(autotune_kernel), METH_VARARGS | METH_KEYWORDS,
     "autotune(*args, budget=3.0, progress=True, again=False) tries schedules on copies of these "
     "arguments for so many seconds, and returns the fastest kernel."},
    {"_trial", METHOD(tr_try_kernel), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"_remembered", METHOD(tr_remember_for_kernel), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"_scheduled", with_schedule, METH_O, NULL},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {"__reduce__", reduce_kernel, METH_NOARGS, NULL},
    {"__copy__", copy_kernel, METH_NOARGS, NULL},
    {"__deepcopy__", copy_kernel, METH_O, NULL},
    {"_pin", pin, METH_VARARGS, NULL},
    {"_retarget", retarget_kernel, METH_VARARGS, NULL},
    {"_launch", METHOD(tr_settle_call), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"_show", METHOD(tr_show_kernel), METH_FASTCALL | METH_KEYWORDS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, NULL, NULL, NULL},
    {"_source", get_source, NULL, NULL, NULL},
    {"_instances", get_instances, NULL, NULL, NULL},
    {"grad", get_adjoint, NULL, "Its adjoint, which takes the same arguments.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_kernel_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle.Kernel",
    .tp_doc = "A compiled function, made by @ti.kernel.",
    .tp_basicsize = sizeof(tr_kernel_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_descr_get = bind_kernel,
    .tp_vectorcall_offset = offsetof(tr_kernel_object, call),
    .tp_dictoffset = offsetof(tr_kernel_object, attributes),
    .tp_weaklistoffset = offsetof(tr_kernel_object, weak_references),
    .tp_call = PyVectorcall_Call,
    .tp_new = new_kernel,
    .tp_traverse = traverse_kernel,
    .tp_dealloc = free_kernel,
    .tp_methods = methods,
    .tp_getset = properties,
};
