/* Converts constants, and lends the compiler's arithmetic on them to treadle._hidden_arguments. */
#include "extension.h"

/* Takes over both operands, either of which may be NULL. */
static PyObject *combined(binaryfunc combine, PyObject *left, PyObject *right) {
    PyObject *result = left && right ? combine(left, right) : NULL;
    Py_XDECREF(left);
    Py_XDECREF(right);
    return result;
}

static bool read_wide(PyObject *object, tr_wide *out) {
    uint64_t low = PyLong_AsUnsignedLongLongMask(object);
    PyObject *high = combined(PyNumber_Rshift, PyNumber_Index(object), PyLong_FromLong(64));
    if (high) *out = PyLong_AsLongLong(high) * ((tr_wide)1 << 64) + low;
    Py_XDECREF(high);
    return !PyErr_Occurred();
}

bool tr_number_from_python(PyObject *object, tr_literal *out) {
    if (!PyIndex_Check(object)) {
        *out = (tr_literal){.real = PyFloat_AsDouble(object), .kind = TR_FLOAT_LITERAL};
        return !PyErr_Occurred();
    }
    int overflow;
    *out = (tr_literal){.integer = PyLong_AsLongLongAndOverflow(object, &overflow),
                        .kind = PyBool_Check(object) ? TR_BOOL_LITERAL : TR_INT_LITERAL};
    return overflow ? read_wide(object, &out->integer) : !PyErr_Occurred();
}

PyObject *tr_number_to_python(const tr_literal *number) {
    tr_wide n = number->integer;
    if (number->kind == TR_FLOAT_LITERAL) return PyFloat_FromDouble(number->real);
    if (number->kind == TR_BOOL_LITERAL) return PyBool_FromLong(n != 0);
    if (n == (int64_t)n) return PyLong_FromLongLong((int64_t)n);
    PyObject *high =
        combined(PyNumber_Lshift, PyLong_FromLongLong((int64_t)(n >> 64)), PyLong_FromLong(64));
    return combined(PyNumber_Add, high, PyLong_FromUnsignedLongLong((uint64_t)n));
}

/* If this fails, the kernel is compiled with constants, which reports any fault with its line. */
static PyObject *fold(PyObject *code, PyObject *const *args, Py_ssize_t count) {
    tr_op op = (tr_op)PyLong_AsLong(code);
    tr_value x = {VALUE_NUMBER}, y = {VALUE_NUMBER}, result;
    if (count != tr_ops[op].arity) return PyErr_Format(PyExc_TypeError, "wrong number of operands");
    if (!tr_number_from_python(args[0], &x.number) ||
        !tr_number_from_python(args[count - 1], &y.number))
        return NULL;
    if (tr_fold_numbers(op, &x, &y, &result) == TR_FOLDED)
        return tr_number_to_python(&result.number);
    return PyErr_Format(PyExc_ArithmeticError, "'%s' gives no constant", tr_ops[op].name);
}

static PyObject *folder_of(PyObject *module, PyObject *args) {
    static PyMethodDef definition = {"fold", (PyCFunction)(void (*)(void))fold, METH_FASTCALL};
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name)) return NULL;
    long op = 0;
    while (op < TR_OP_COUNT && strcmp(tr_ops[op].name, name) != 0) op++;
    if (op == TR_OP_COUNT) return PyErr_Format(PyExc_ValueError, "there is no operator %s", name);
    PyObject *code = PyLong_FromLong(op);
    PyObject *function = code ? PyCFunction_New(&definition, code) : NULL;
    Py_XDECREF(code);
    return function;
}

PyMethodDef tr_number_functions[] = {
    {"folder_of", folder_of, METH_VARARGS, "The function that applies an operator to constants."},
    {NULL, NULL, 0, NULL},
};
