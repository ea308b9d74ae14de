/* Finds the instance that serves a call among those that a kernel has, or makes one. */
#include "kernel.h"
#include "watching.h"

#include "runtime/local.h"

#include <structmember.h>

/* A kernel that is called with ever new template arguments or globals forgets the oldest. */
enum { MAX_INSTANCES = 256 };

static int traverse_instance(PyObject *object, visitproc visit, void *arg) {
    tr_instance_object *self = (tr_instance_object *)object;
    Py_VISIT(self->guards);
    Py_VISIT(self->recipe);
    Py_VISIT(self->templates.known);
    Py_VISIT(self->templates.fields);
    Py_VISIT(self->templates.met);
    return 0;
}

static void free_instance(PyObject *object) {
    tr_instance_object *self = (tr_instance_object *)object;
    PyObject_GC_UnTrack(object);
    tr_free_instance(self->compiled);
    Py_XDECREF(self->guards);
    Py_XDECREF(self->recipe);
    Py_XDECREF(self->templates.known);
    Py_XDECREF(self->templates.fields);
    Py_XDECREF(self->templates.met);
    PyMem_Free(self->templates.first_places);
    Py_XDECREF(self->declared);
    Py_XDECREF(self->cached);
    Py_TYPE(object)->tp_free(object);
}

static PyMemberDef members[] = {
    {"templates", T_OBJECT, offsetof(tr_instance_object, templates.known), READONLY, NULL},
    {"guards", T_OBJECT, offsetof(tr_instance_object, guards), READONLY, NULL},
    {"awaited", T_OBJECT, offsetof(tr_instance_object, awaited), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyTypeObject instance_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._Instance",
    .tp_basicsize = sizeof(tr_instance_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = traverse_instance,
    .tp_dealloc = free_instance,
    .tp_members = members,
};

/* Takes over `made`. */
static PyObject *wrap_instance(const tr_call *c, const tr_python_host *host, tr_instance *made,
                               const tr_value *templates) {
    tr_instance_object *self = PyType_Ready(&instance_type) < 0
                                   ? NULL
                                   : (tr_instance_object *)PyType_GenericAlloc(&instance_type, 0);
    if (!self) {
        tr_free_instance(made);
        return NULL;
    }
    self->compiled = made;
    self->declared = Py_NewRef(c->declared);
    if (tr_remember_templates(&self->templates, host, made, c->objects, templates))
        self->guards = PyObject_CallMethod(host->object, "guards", NULL);
    if (self->guards) self->recipe = tr_finish_recipe(host, made);
    if (!self->recipe) Py_CLEAR(self);
    return (PyObject *)self;
}

/* `suspects` are the changing values to compile in as constants; see treadle._hiding. */
static PyObject *make_instance(tr_call *c, PyObject *suspects) {
    TR_LOCAL(tr_value, templates, c->declaration->param_count);
    if (!templates) return PyErr_NoMemory();
    tr_python_host host;
    if (!tr_open_host(&host, tr_call_helper("host_for_body", "(OkO)", c->function,
                                            tr_python.generation, suspects)))
        return NULL;
    bool read = tr_read_templates(&host, c->declaration, c->objects, templates);
    tr_error error;
    tr_instance *made =
        read ? tr_new_instance(&host.host, c->declaration, c->args, templates, false, &error)
             : NULL;
    PyObject *instance = made ? wrap_instance(c, &host, made, templates) : NULL;
    PyObject *more = read && !made ? tr_more_suspects(&host) : NULL;
    tr_close_host(&host, read && !made && !more ? &error : NULL);
    if (more) {
        instance = make_instance(c, more);
        Py_DECREF(more);
        return instance;
    }
    if (instance && !tr_reserve_args(c, made->arg_count)) Py_CLEAR(instance);
    if (instance) tr_read_compiled_hidden(made, c->args);
    if (instance && (PyList_Insert(c->instances, 0, instance) < 0 ||
                     PyList_SetSlice(c->instances, MAX_INSTANCES, PY_SSIZE_T_MAX, NULL) < 0))
        Py_CLEAR(instance);
    return instance;
}

/* A replaced object may come back, as when two arrays are swapped at each step. So its instance
 * stays until treadle._templates finds that the program has dropped the object. */
static int await_object(const tr_call *c, tr_instance_object *instance, PyObject *object) {
    if (instance->awaited == object) return TR_NUMBER_CHANGED;
    PyObject *stays = tr_call_helper("may_come_back", "(OO)", c->kernel, object);
    if (!stays) return TR_GUARD_ERROR;
    Py_DECREF(stays);
    if (stays != Py_True) return TR_OBJECT_CHANGED;
    instance->awaited = object;
    return TR_NUMBER_CHANGED;
}

static int judge_instance(tr_call *c, tr_instance_object *instance) {
    if (c->declaration->param_count && !tr_instance_fits(instance->compiled, c->args))
        return TR_NUMBER_CHANGED;
    for (int i = 0; i < c->declaration->param_count; i++) {
        if (c->declaration->params[i].kind != TR_TEMPLATE_PARAM) continue;
        int match = tr_match_template(&instance->templates, c->declaration, c->objects, i);
        if (match != 1) return match < 0 ? TR_GUARD_ERROR : TR_NUMBER_CHANGED;
    }
    PyObject *expected = NULL;
    int verdict = tr_check_guards(instance->guards, &expected);
    if (verdict == TR_OBJECT_CHANGED) return await_object(c, instance, expected);
    if (verdict == TR_UNCHANGED && !tr_reserve_args(c, instance->compiled->arg_count))
        return TR_GUARD_ERROR;
    if (verdict != TR_UNCHANGED || instance->recipe == Py_None) return verdict;
    return tr_follow_recipe(instance->recipe, instance->compiled, c->args);
}

/* Guards can run Python code, and so other threads: the list may change at any moment. */
static PyObject *find_or_make(tr_call *c) {
    PyObject *list = c->instances;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++) {
        PyObject *instance = Py_NewRef(PyList_GET_ITEM(list, i));
        int verdict = judge_instance(c, (tr_instance_object *)instance);
        bool in_place = i < PyList_GET_SIZE(list) && PyList_GET_ITEM(list, i) == instance;
        if (verdict == TR_UNCHANGED && i && in_place) {
            PyList_SET_ITEM(list, i, PyList_GET_ITEM(list, i / 2));
            PyList_SET_ITEM(list, i / 2, instance);
        }
        if (verdict == TR_UNCHANGED) return instance;
        if (verdict == TR_OBJECT_CHANGED && in_place && PySequence_DelItem(list, i--) < 0)
            verdict = TR_GUARD_ERROR;
        Py_DECREF(instance);
        if (verdict == TR_GUARD_ERROR) return NULL;
    }
    return make_instance(c, Py_None);
}

PyObject *tr_find_instance(tr_call *c) {
    PyObject *found = find_or_make(c);
    bool has_fields = found && PyTuple_GET_SIZE(((tr_instance_object *)found)->templates.fields);
    if (has_fields && !tr_note_access()) Py_CLEAR(found);
    return found;
}
