/* What an instance remembers of its template arguments.
 *
 * A field that only the front end looked at is remembered by its type and shape. The instance then
 * serves every such field, and keeps none alive. A field that Python code gave or was given while
 * compiling may matter by its identity, so that one is held like any other object,
 * until treadle._templates finds that the program has dropped it. */
#include "kernel.h"

static bool is_template(const tr_declaration *kernel, int i) {
    return kernel->params[i].kind == TR_TEMPLATE_PARAM;
}

static bool is_loose(const tr_templates *t, int i) { return t->first_places[i] >= 0; }

static bool was_met(PyObject *met, const PyObject *object) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(met); i++)
        if (PyList_GET_ITEM(met, i) == object) return true;
    return false;
}

/* A field that is given twice becomes one buffer. */
static int first_place(const tr_declaration *kernel, PyObject *const *objects,
                       const PyObject *object) {
    int i = 0;
    while (i < kernel->param_count && !(is_template(kernel, i) && objects[i] == object)) i++;
    return i;
}

static PyObject *attribute_of(PyObject *object, const char *name, PyObject **interned) {
    if (!*interned) *interned = PyUnicode_InternFromString(name);
    return *interned ? PyObject_GetAttr(object, *interned) : NULL;
}

/* A tuple that starts with the field's class. */
static PyObject *likeness_of(PyObject *field) {
    static PyObject *name;
    return attribute_of(field, "_likeness", &name);
}

bool tr_read_templates(tr_python_host *h, const tr_declaration *kernel, PyObject *const *objects,
                       tr_value *values) {
    for (int i = 0; i < kernel->param_count; i++) {
        if (!is_template(kernel, i)) continue;
        if (!tr_value_from_python(h, objects[i], &values[i])) return false;
        if (values[i].kind == VALUE_FIELD && PySequence_DelItem(h->met, -1) < 0) return false;
    }
    return true;
}

static bool remember_fields(tr_templates *t, const tr_instance *instance,
                            PyObject *const *objects) {
    t->fields = PyTuple_New(instance->binding.fields.count);
    for (int i = 0; t->fields && i < instance->binding.fields.count; i++) {
        PyObject *field = instance->binding.fields.items[i];
        if (!field) continue;
        int place = first_place(instance->kernel, objects, field);
        PyObject *source = place < instance->kernel->param_count && is_loose(t, place)
                               ? PyLong_FromLong(place)
                               : tr_call_helper("as_array", "(O)", field);
        if (!source) return false;
        PyTuple_SET_ITEM(t->fields, i, source);
    }
    for (int i = 0; t->fields && i < instance->binding.members.count; i++) {
        const tr_param_member *member = &instance->binding.members.items[i];
        const tr_declaration *kernel = instance->kernel;
        PyObject *source = Py_BuildValue("isss", member->param, member->name, kernel->name,
                                         kernel->params[member->param].name);
        if (!source) return false;
        PyTuple_SET_ITEM(t->fields, member->field, source);
    }
    return t->fields != NULL;
}

bool tr_remember_templates(tr_templates *t, const tr_python_host *h, const tr_instance *instance,
                           PyObject *const *objects, const tr_value *values) {
    const tr_declaration *kernel = instance->kernel;
    t->met = Py_NewRef(h->met);
    t->first_places = PyMem_New(int, (size_t)kernel->param_count);
    t->known = t->first_places ? PyTuple_New(kernel->param_count) : PyErr_NoMemory();
    for (int i = 0; t->known && i < kernel->param_count; i++) {
        PyObject *object = is_template(kernel, i) ? objects[i] : Py_None;
        bool loose = object != Py_None && values[i].kind == VALUE_FIELD && !was_met(h->met, object);
        t->first_places[i] = loose ? first_place(kernel, objects, object) : -1;
        PyObject *known = loose ? likeness_of(object) : Py_NewRef(object);
        if (!known) return false;
        PyTuple_SET_ITEM(t->known, i, known);
    }
    return t->known && remember_fields(t, instance, objects);
}

/* Returns 1, 0, or -1 for an error. */
static int is_alike(const tr_templates *t, const tr_declaration *kernel, PyObject *const *objects,
                    int i) {
    PyObject *known = PyTuple_GET_ITEM(t->known, i);
    if (PyTuple_GET_ITEM(known, 0) != (PyObject *)Py_TYPE(objects[i]) ||
        first_place(kernel, objects, objects[i]) != t->first_places[i] ||
        was_met(t->met, objects[i]))
        return 0;
    PyObject *likeness = likeness_of(objects[i]);
    int alike = likeness ? PyObject_RichCompareBool(likeness, known, Py_EQ) : -1;
    Py_XDECREF(likeness);
    return alike;
}

int tr_match_template(const tr_templates *t, const tr_declaration *kernel, PyObject *const *objects,
                      int i) {
    if (is_loose(t, i)) return is_alike(t, kernel, objects, i);
    int verdict = tr_compare_captured(PyTuple_GET_ITEM(t->known, i), objects[i]);
    return verdict == TR_GUARD_ERROR ? -1 : verdict == TR_UNCHANGED;
}

inline PyObject *tr_view_of_field(PyObject *source, PyObject *const *objects) {
    static PyObject *name;
    if (PyTuple_CheckExact(source))
        return tr_call_helper("view_of_member", "(OO)",
                              objects[PyLong_AsLong(PyTuple_GET_ITEM(source, 0))], source);
    return PyLong_CheckExact(source)
               ? attribute_of(objects[PyLong_AsLong(source)], "_storage", &name)
               : Py_NewRef(source);
}

bool tr_read_field(PyObject *source, PyObject *const *objects, tr_arg *out) {
    PyObject *view = tr_view_of_field(source, objects);
    if (!view) return false;
    *out = ((tr_view *)view)->arg;
    Py_DECREF(view); /* The field has it too, and outlives the call. */
    return true;
}

/* A class may have more objects than a list of instances has room for. The key is only an address:
 * each instance in the list still checks its argument. */
PyObject *tr_instances_in(PyObject *object, PyObject *kernel) {
    PyObject *table = ((tr_kernel_object *)kernel)->by_object, *key = PyLong_FromVoidPtr(object);
    PyObject *list = key ? PyDict_GetItemWithError(table, key) : NULL;
    if (!list && !PyErr_Occurred()) {
        PyObject *empty = PyList_New(0);
        list = empty ? PyDict_SetDefault(table, key, empty) : NULL;
        Py_XDECREF(empty);
    }
    Py_XDECREF(key);
    return list;
}
