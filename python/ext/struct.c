/* The base of treadle.Struct: reading and assigning its members. */
#include "values.h"

#include <structmember.h>

static PyObject *of_class(PyObject *class, PyObject *type, PyObject *members, PyObject *home) {
    tr_struct *made = (tr_struct *)((PyTypeObject *)class)->tp_alloc((PyTypeObject *)class, 0);
    if (!made) return NULL;
    made->type = Py_NewRef(type);
    made->members = Py_XNewRef(members);
    made->home = Py_XNewRef(home);
    return (PyObject *)made;
}

PyObject *tr_new_struct(PyObject *type, PyObject *members, PyObject *home) {
    return of_class(home ? tr_class.Element : tr_class.Struct, type, members, home);
}

/* A member's value or, for a live view, its field. It is borrowed, and NULL if there is none. */
static PyObject *find_member(const tr_struct *self, PyObject *name) {
    PyObject *table = self->home
                          ? tr_own_attribute(PyTuple_GET_ITEM(self->home, 0), tr_attribute._fields)
                          : self->members;
    return table ? PyDict_GetItem(table, name) : NULL;
}

static PyObject *read_member(const tr_struct *self, PyObject *member) {
    return self->home ? PyObject_GetItem(member, PyTuple_GET_ITEM(self->home, 1))
                      : Py_NewRef(member);
}

static PyObject *get_item(PyObject *self, PyObject *name) {
    PyObject *member = find_member((tr_struct *)self, name);
    return member ? read_member((tr_struct *)self, member)
                  : PyObject_CallMethod(self, "_get", "(O)", name);
}

static PyObject *get_attribute(PyObject *self, PyObject *name) {
    PyObject *member = find_member((tr_struct *)self, name);
    if (member) return read_member((tr_struct *)self, member);
    PyObject *found = PyObject_GenericGetAttr(self, name);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError)) return found;
    PyErr_Clear();
    return PyObject_CallMethod(self, "_method", "(O)", name);
}

static int set_member(PyObject *object, PyObject *name, PyObject *value) {
    const tr_struct *self = (tr_struct *)object;
    PyObject *member = value ? find_member(self, name) : NULL;
    if (member && self->home)
        return PyObject_SetItem(member, PyTuple_GET_ITEM(self->home, 1), value);
    PyObject *kinds =
        member && self->type != Py_None ? tr_own_attribute(self->type, tr_attribute.members) : NULL;
    PyObject *kind = kinds ? PyDict_GetItem(kinds, name) : NULL;
    PyObject *converted = kind ? tr_convert_if_plain(kind, value) : NULL;
    if (!converted) return PyErr_Occurred() ? -1 : tr_set_by_method(object, "_set", name, value);
    int status = PyDict_SetItem(self->members, name, converted);
    Py_DECREF(converted);
    return status;
}

static PyObject *get_held(PyObject *object, void *unused) {
    tr_struct *self = (tr_struct *)object;
    if (!self->members) self->members = PyDict_New();
    return Py_XNewRef(self->members);
}

static PyObject *new_struct(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    return of_class((PyObject *)class, Py_None, NULL, NULL);
}

static int traverse_struct(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((tr_struct *)self)->members);
    Py_VISIT(((tr_struct *)self)->type);
    Py_VISIT(((tr_struct *)self)->home);
    return 0;
}

static void free_struct(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((tr_struct *)self)->members);
    Py_XDECREF(((tr_struct *)self)->type);
    Py_XDECREF(((tr_struct *)self)->home);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef members[] = {
    {"_struct_type", T_OBJECT, offsetof(tr_struct, type), READONLY, NULL},
    {"_home", T_OBJECT, offsetof(tr_struct, home), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"_members", get_held, NULL, "It stays one object, which a guard can watch.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_struct_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.StructBase",
    .tp_basicsize = sizeof(tr_struct),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = new_struct,
    .tp_traverse = traverse_struct,
    .tp_dealloc = free_struct,
    .tp_getattro = get_attribute,
    .tp_setattro = set_member,
    .tp_as_mapping = &(PyMappingMethods){NULL, get_item, set_member},
    .tp_members = members,
    .tp_getset = properties,
};

static PyObject *struct_with(PyObject *module, PyObject *args) {
    PyObject *type, *given;
    return PyArg_ParseTuple(args, "OO!", &type, &PyDict_Type, &given)
               ? tr_new_struct(type, given, NULL)
               : NULL;
}

static PyObject *struct_at(PyObject *module, PyObject *args) {
    PyObject *type, *home;
    return PyArg_ParseTuple(args, "OO!", &type, &PyTuple_Type, &home)
               ? tr_new_struct(type, NULL, home)
               : NULL;
}

PyMethodDef tr_struct_functions[] = {
    {"struct_with", struct_with, METH_VARARGS, "struct_with(type, members) takes over that dict."},
    {"struct_at", struct_at, METH_VARARGS, "struct_at(type, (field, index)) gives a live view."},
    {NULL, NULL, 0, NULL},
};
