/* What the files behind values.h share. */
#include "values.h"

tr_classes tr_class;
tr_attribute_names tr_attribute;

PyObject *tr_own_attribute(PyObject *object, PyObject *name) {
    PyObject *attributes = PyObject_GenericGetDict(object, NULL);
    if (!attributes) {
        PyErr_Clear();
        return NULL;
    }
    PyObject *value = PyDict_GetItem(attributes, name);
    Py_DECREF(attributes);
    return value;
}

int tr_set_by_method(PyObject *self, const char *method, PyObject *key, PyObject *value) {
    PyObject *done = value ? PyObject_CallMethod(self, method, "OO", key, value)
                           : PyErr_Format(PyExc_TypeError, "a part of a %s cannot be deleted",
                                          Py_TYPE(self)->tp_name);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *introduce(PyObject *module, PyObject *args, PyObject *keywords) {
    static char *names[] = {"Vector",   "Matrix",     "Struct",   "Element",
                            "DataType", "MatrixType", "defaults", NULL};
    tr_classes *c = &tr_class;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOOOOO", names, &c->Vector, &c->Matrix,
                                     &c->Struct, &c->Element, &c->DataType, &c->MatrixType,
                                     &c->defaults))
        return NULL;
    PyObject *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, NULL, &value);) Py_INCREF(value);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"introduce", (PyCFunction)(void (*)(void))introduce, METH_VARARGS | METH_KEYWORDS,
     "Takes, by name, the classes that the extension makes objects of or must recognise."},
    {NULL, NULL, 0, NULL},
};

#define INTERN(name) (tr_attribute.name = PyUnicode_InternFromString(#name))

bool tr_add_values(PyObject *module) {
    return INTERN(_storage) && INTERN(_offset) && INTERN(element_shape) && INTERN(_fields) &&
           INTERN(_struct_type) && INTERN(members) && INTERN(shape) && INTERN(dtype) &&
           tr_find_ufuncs() && PyModule_AddType(module, &tr_matrix_type) == 0 &&
           PyModule_AddType(module, &tr_struct_type) == 0 &&
           PyModule_AddType(module, &tr_indexed_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddFunctions(module, tr_conversion_functions) == 0 &&
           PyModule_AddFunctions(module, tr_arithmetic_functions) == 0 &&
           PyModule_AddFunctions(module, tr_struct_functions) == 0;
}
