/* Making and running a Launch, and the type itself. */
#include "launch.h"

#include "runtime/local.h"
#include "runtime/random.h"

#include <structmember.h>

/* ---- Making one ---- */

static tr_launch_object *new_launch(tr_instance *instance, PyObject *kernel,
                                    tr_instance_object *owner) {
    tr_launch_object *self =
        (tr_launch_object *)PyType_GenericAlloc(&tr_launch_type, instance->arg_count);
    if (!self) return NULL;
    self->instance = instance;
    self->kernel = Py_NewRef(kernel);
    self->owner = (tr_instance_object *)Py_NewRef(owner);
    self->sources = PyTuple_New(instance->arg_count);
    self->arguments = PyTuple_New(instance->arg_count);
    if (!self->sources || !self->arguments) Py_CLEAR(self);
    return self;
}

static void put(PyObject *tuple, int place, PyObject *item) {
    PyObject *old = PyTuple_GET_ITEM(tuple, place);
    PyTuple_SET_ITEM(tuple, place, Py_NewRef(item));
    Py_XDECREF(old);
}

static void set_place(tr_launch_object *self, int place, PyObject *source, PyObject *argument) {
    put(self->sources, place, source);
    put(self->arguments, place, argument);
}

static void take_parameters(tr_launch_object *self, const tr_call *c) {
    for (int i = 0, wrapped = 0; i < c->declaration->param_count; i++) {
        PyObject *object = c->objects[i];
        int kind = c->declaration->params[i].kind;
        bool is_wrapped = kind == TR_ARRAY_PARAM && tr_needs_keeping(object);
        set_place(self, i, object,
                  is_wrapped                  ? PyList_GET_ITEM(c->kept, wrapped++)
                  : kind == TR_TEMPLATE_PARAM ? Py_None
                                              : object);
    }
}

static bool take_captured(tr_launch_object *self, const tr_call *c) {
    const tr_binding *binding = &self->instance->binding;
    int first = c->declaration->param_count;
    for (int i = 0; i < binding->fields.count; i++) {
        PyObject *known = PyTuple_GET_ITEM(c->instance->templates.fields, i);
        bool is_given = PyLong_CheckExact(known);
        PyObject *field = is_given ? c->objects[PyLong_AsLong(known)] : binding->fields.items[i];
        PyObject *view = tr_view_of_field(known, c->objects);
        if (!view) return false;
        set_place(self, first + i, field ? field : view, view);
        Py_DECREF(view);
    }
    for (int i = first + binding->fields.count; i < Py_SIZE(self); i++) {
        const tr_arg *arg = &c->args[i];
        PyObject *number = tr_is_float(arg->type) ? PyFloat_FromDouble(arg->scalar.f)
                                                  : PyLong_FromLongLong(arg->scalar.i);
        if (!number) return false;
        set_place(self, i, number, number);
        Py_DECREF(number);
    }
    return true;
}

PyObject *tr_launch_of_call(const tr_call *c) {
    tr_error error;
    tr_instance *instance = tr_repeatable(c->instance->compiled, &error);
    if (!instance) return tr_raise(&error);
    tr_launch_object *self = new_launch(instance, c->kernel, c->instance);
    if (!self) return NULL;
    memcpy(self->args, c->args, (size_t)instance->arg_count * sizeof(tr_arg));
    take_parameters(self, c);
    if (!take_captured(self, c)) Py_CLEAR(self);
    return (PyObject *)self;
}

static tr_launch_object *holder_of_key(tr_launch_object *self) {
    return self->origin ? self->origin : self;
}

tr_launch_object *tr_copy_launch(tr_launch_object *self, tr_instance *instance) {
    tr_launch_object *copy = new_launch(instance, self->kernel, self->owner);
    if (!copy) return NULL;
    copy->derivative = self->derivative;
    copy->primal = self->primal;
    copy->has_adjoint = self->has_adjoint;
    copy->origin = (tr_launch_object *)Py_NewRef(holder_of_key(self));
    memcpy(copy->args, self->args, (size_t)Py_SIZE(self) * sizeof(tr_arg));
    for (int i = 0; i < Py_SIZE(self); i++)
        set_place(copy, i, PyTuple_GET_ITEM(self->sources, i),
                  PyTuple_GET_ITEM(self->arguments, i));
    return copy;
}

/* The code has the strides and the tables of the field that it was compiled for. */
static bool set_sparse_field(tr_launch_object *self, int place, PyObject *source) {
    PyObject *view =
        PyObject_CallMethod(PyTuple_GET_ITEM(self->arguments, place), "alike", "(O)", source);
    if (!view) return false;
    self->args[place] = ((tr_view *)view)->arg;
    set_place(self, place, source, view);
    Py_DECREF(view);
    return true;
}

bool tr_set_launch_array(tr_launch_object *self, int place, PyObject *source) {
    const tr_buffer *buffer = self->instance->places[place].buffer;
    if (buffer && buffer->placement) return set_sparse_field(self, place, source);
    const tr_declaration alone = {
        self->instance->kernel->name,
        .params = &(tr_param){tr_argument_name(self->instance, place), TR_ARRAY_PARAM, .rank = -1}};
    PyObject *kept = NULL;
    bool read = tr_read_argument(&alone, 0, source, &self->args[place], &kept);
    if (read) set_place(self, place, source, kept ? PyList_GET_ITEM(kept, 0) : source);
    Py_XDECREF(kept);
    return read;
}

/* NumPy lets an array change its shape and type in place, and a field can be destroyed. */
bool tr_refresh_launch(tr_launch_object *self) {
    const tr_instance *instance = self->instance;
    for (int i = 0; i < Py_SIZE(self); i++) {
        if (!instance->places[i].buffer) continue;
        tr_arg *arg = &self->args[i];
        if (tr_read_kept_array(PyTuple_GET_ITEM(self->arguments, i), arg) && tr_is_valid(arg) &&
            tr_fits_place(instance, self->args, i))
            continue;
        PyErr_Format(PyExc_ValueError, "%s(): '%s' no longer has the type and shape of this call",
                     instance->kernel->name, tr_argument_name(instance, i));
        return false;
    }
    return true;
}

/* ---- Running ---- */

/* An adjoint whose own call has not run belongs to the kernel's latest one. */
static uint64_t key_for(tr_launch_object *self) {
    tr_launch_object *holder = holder_of_key(self);
    _Atomic uint64_t *latest = self->owner->compiled->latest_key;
    if (!holder->has_key && self->has_adjoint) return *latest;
    if (!holder->has_key) *latest = holder->key = tr_next_key();
    holder->has_key = true;
    return holder->key;
}

/* Gives the list of those that are borrowed from other libraries, or NULL. */
static bool list_borrowed(const tr_launch_object *self, PyObject **kept) {
    for (int i = 0; i < Py_SIZE(self); i++) {
        PyObject *array = PyTuple_GET_ITEM(self->arguments, i);
        if (!self->instance->places[i].buffer || !tr_needs_keeping(array)) continue;
        if (!*kept) *kept = PyList_New(0);
        if (!*kept || PyList_Append(*kept, array) < 0) return false;
    }
    return true;
}

PyObject *tr_run_launch(tr_launch_object *self, bool is_quiet) {
    tr_call c;
    c.kernel = self->kernel;
    c.function = ((tr_kernel_object *)self->kernel)->function;
    c.declaration = self->instance->kernel;
    c.args = self->args;
    c.kept = NULL;
    tr_repetition how = {self->instance, self->instance->ir->random_key ? key_for(self) : 0,
                         is_quiet, !self->has_adjoint};
    PyObject *result =
        tr_refresh_launch(self) && list_borrowed(self, &c.kept) ? tr_repeat_call(&c, &how) : NULL;
    Py_XDECREF(c.kept);
    return result;
}

static PyObject *call_launch(PyObject *self, PyObject *args, PyObject *keywords) {
    int is_quiet = false;
    return PyArg_ParseTupleAndKeywords(args, keywords, "|$p", (char *[]){"quiet", NULL}, &is_quiet)
               ? tr_run_launch((tr_launch_object *)self, is_quiet)
               : NULL;
}

PyObject *tr_bind_launch_object(tr_launch_object *self, tr_bound_launch **bound) {
    return tr_refresh_launch(self)
               ? tr_bind_instance((PyObject *)self, self->instance, self->args, bound)
               : NULL;
}

/* ---- Methods ---- */

static bool replace_one(tr_launch_object *self, PyObject *key, PyObject *value) {
    long place = PyLong_AsLong(key);
    if (PyErr_Occurred()) return false;
    const tr_place *p = place >= 0 && place < Py_SIZE(self) ? &self->instance->places[place] : NULL;
    if (p && p->buffer) return tr_set_launch_array(self, (int)place, value);
    if (!p || !p->type)
        return PyErr_Format(PyExc_ValueError, "place %ld cannot be replaced", place);
    set_place(self, (int)place, value, value);
    return tr_read_argument(self->instance->kernel, (int)place, value, &self->args[place], NULL);
}

static PyObject *replace(PyObject *object, PyObject *changes) {
    tr_launch_object *self = (tr_launch_object *)object;
    if (!PyDict_Check(changes)) return PyErr_Format(PyExc_TypeError, "a dict is needed");
    tr_launch_object *copy = tr_copy_launch(self, self->instance);
    PyObject *key, *value;
    for (Py_ssize_t at = 0; copy && PyDict_Next(changes, &at, &key, &value);)
        if (!replace_one(copy, key, value)) Py_CLEAR(copy);
    return (PyObject *)copy;
}

static PyObject *show(PyObject *object, PyObject *args) {
    tr_launch_object *self = (tr_launch_object *)object;
    const char *stage;
    return PyArg_ParseTuple(args, "z", &stage) && tr_refresh_launch(self)
               ? tr_text_of_stage(self->instance, self->args, stage)
               : NULL;
}

static PyObject *get_names(PyObject *object, void *unused) {
    const tr_launch_object *self = (tr_launch_object *)object;
    PyObject *names = PyTuple_New(Py_SIZE(self));
    for (int i = 0; names && i < Py_SIZE(self); i++) {
        PyObject *name = PyUnicode_FromFormat("%s", tr_argument_name(self->instance, i));
        if (name)
            PyTuple_SET_ITEM(names, i, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *get_key(PyObject *self, void *unused) {
    const tr_launch_object *holder = holder_of_key((tr_launch_object *)self);
    return holder->has_key ? PyLong_FromUnsignedLongLong(holder->key) : Py_NewRef(Py_None);
}

static int set_key(PyObject *self, PyObject *key, void *unused) {
    tr_launch_object *holder = holder_of_key((tr_launch_object *)self);
    holder->has_key = key && key != Py_None;
    if (holder->has_key) holder->key = PyLong_AsUnsignedLongLongMask(key);
    return PyErr_Occurred() ? -1 : 0;
}

/* ---- The type ---- */

static int traverse_launch(PyObject *object, visitproc visit, void *arg) {
    tr_launch_object *self = (tr_launch_object *)object;
    Py_VISIT(self->kernel);
    Py_VISIT(self->owner);
    Py_VISIT(self->sources);
    Py_VISIT(self->arguments);
    Py_VISIT(self->origin);
    return 0;
}

static void free_launch(PyObject *object) {
    tr_launch_object *self = (tr_launch_object *)object;
    PyObject_GC_UnTrack(object);
    Py_XDECREF(self->kernel);
    Py_XDECREF(self->owner);
    Py_XDECREF(self->sources);
    Py_XDECREF(self->arguments);
    Py_XDECREF(self->origin);
    Py_TYPE(object)->tp_free(object);
}

static PyMethodDef methods[] = {
    {"replace", replace, METH_O, "replace({place: value}) gives the launch with other arguments."},
    {"show", show, METH_VARARGS, "show(stage) gives its text; None explains it."},
    {"forward", (PyCFunction)(void (*)(void))tr_forward_of_launch, METH_VARARGS | METH_KEYWORDS,
     "forward({place: tangents}, traced=False) gives the launch that also computes tangents."},
    {"reverse", (PyCFunction)(void (*)(void))tr_reverse_of_launch, METH_VARARGS | METH_KEYWORDS,
     "reverse({place: gradient}, state='either', traced=False) gives its adjoint."},
    {NULL, NULL, 0, NULL},
};

static PyMemberDef members[] = {
    {"kernel", T_OBJECT, offsetof(tr_launch_object, kernel), READONLY, NULL},
    {"sources", T_OBJECT, offsetof(tr_launch_object, sources), READONLY, NULL},
    {"arguments", T_OBJECT, offsetof(tr_launch_object, arguments), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"names", get_names, NULL, NULL, NULL},
    {"key", get_key, set_key, "That of ti.random, once it has been drawn.", NULL},
    {"before", tr_places_wanted_before, NULL,
     "The places that an adjoint needs as they were before the call.", NULL},
    {"reads", tr_boxes_of_launch, NULL, "By place, a box around all that it may read.", NULL},
    {"writes", tr_boxes_of_launch, NULL, "Likewise for what it may write.", "writes"},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_launch_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Launch",
    .tp_doc = "A call that is settled but for being run. Calling it runs it.",
    .tp_basicsize = offsetof(tr_launch_object, args),
    .tp_itemsize = sizeof(tr_arg),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_call = call_launch,
    .tp_traverse = traverse_launch,
    .tp_dealloc = free_launch,
    .tp_methods = methods,
    .tp_members = members,
    .tp_getset = properties,
};
