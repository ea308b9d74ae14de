/* Hidden arguments, which a treadle._hidden_arguments.Recipe works out for each call. */
#include "watching.h"

static tr_arg *first_hidden(const tr_instance *instance, tr_arg *args) {
    return args + instance->kernel->param_count + instance->binding.fields.count;
}

PyObject *tr_finish_recipe(const tr_python_host *h, const tr_instance *instance) {
    PyObject *handles = PyList_New(instance->binding.hidden.count);
    for (int i = 0; handles && i < instance->binding.hidden.count; i++)
        PyList_SET_ITEM(handles, i,
                        Py_NewRef((PyObject *)instance->binding.hidden.items[i]->handle));
    return PyObject_CallMethod(h->object, "finish", "(N)", handles);
}

PyObject *tr_more_suspects(const tr_python_host *h) {
    if (h->failure && !PyErr_GivenExceptionMatches(h->failure, PyExc_Exception)) return NULL;
    PyObject *more = PyObject_CallMethod(h->object, "more_suspects", NULL);
    PyErr_Clear();
    if (more == Py_None) Py_CLEAR(more);
    return more;
}

void tr_read_compiled_hidden(const tr_instance *instance, tr_arg *args) {
    for (int i = 0; i < instance->binding.hidden.count; i++) {
        const tr_literal *literal = &instance->binding.hidden.items[i]->literal;
        first_hidden(instance, args)[i] = literal->kind == TR_FLOAT_LITERAL
                                              ? tr_float(literal->real)
                                              : tr_int((int64_t)literal->integer);
    }
}

int tr_follow_recipe(PyObject *recipe, const tr_instance *instance, tr_arg *args) {
    tr_reading_state outer = tr_begin_reading();
    PyObject *values = PyObject_CallNoArgs(recipe);
    if (!tr_end_reading(outer) && values) Py_SETREF(values, Py_NewRef(Py_False));
    if (!values) return TR_GUARD_ERROR;
    int verdict = values == Py_True    ? TR_NUMBER_CHANGED
                  : values == Py_False ? TR_OBJECT_CHANGED
                                       : TR_UNCHANGED;
    for (int i = 0; verdict == TR_UNCHANGED && i < instance->binding.hidden.count; i++) {
        PyObject *value = PyList_GET_ITEM(values, i);
        bool is_float = instance->binding.hidden.items[i]->literal.kind == TR_FLOAT_LITERAL;
        first_hidden(instance, args)[i] =
            is_float ? tr_float(PyFloat_AsDouble(value)) : tr_int(PyLong_AsLongLong(value));
        if (PyErr_Occurred()) verdict = TR_GUARD_ERROR;
    }
    Py_DECREF(values);
    return verdict;
}
