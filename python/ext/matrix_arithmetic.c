/* Arithmetic on vectors and matrices in Python code. It calls the inner loops of NumPy's ufuncs
 * directly, so the results are NumPy's, without the microsecond that a ufunc takes to choose a loop.
 * If a loop meets anything that NumPy might warn of, the ufunc itself is called instead. */
#include "values.h"

#include <fenv.h>

enum { FAULTS = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW };
enum { STEP = sizeof(tr_component) };

typedef struct {
    PyUFuncGenericFunction run;
    void *data;
    int result_type;
} inner_loop;

static bool find_loop(const PyUFuncObject *ufunc, int type, inner_loop *out) {
    for (int i = 0; ufunc->functions && i < ufunc->ntypes; i++) {
        const char *types = ufunc->types + (ptrdiff_t)i * ufunc->nargs;
        if (types[0] != type || types[ufunc->nin - 1] != type) continue;
        *out = (inner_loop){ufunc->functions[i], ufunc->data ? ufunc->data[i] : NULL,
                            types[ufunc->nin]};
        return out->run && (out->result_type == type || out->result_type == NPY_BOOL);
    }
    return false;
}

/* Integers become floats if another operand is one, or if the ufunc takes nothing else. Truth values
 * have rules of their own. */
static bool choose_loop(const PyUFuncObject *ufunc, tr_components *operands, int count,
                        inner_loop *out) {
    tr_number_kind first = operands[0].kind, last = operands[count - 1].kind;
    if (first == TR_TRUTH_VALUES || last == TR_TRUTH_VALUES) return false;
    if (first == TR_INTEGERS && last == TR_INTEGERS && find_loop(ufunc, NPY_INT64, out))
        return true;
    for (int i = 0; i < count; i++) tr_make_real(&operands[i]);
    return find_loop(ufunc, NPY_FLOAT64, out);
}

static bool run_cleanly(const inner_loop *loop, char **args, const npy_intp *lengths,
                        const npy_intp *steps) {
    if (fetestexcept(FAULTS)) feclearexcept(FAULTS); /* Testing is much quicker than clearing. */
    loop->run(args, lengths, steps, loop->data);
    if (!PyErr_Occurred()) return !fetestexcept(FAULTS);
    PyErr_Clear();
    return false;
}

static PyObject *by_component(const inner_loop *loop, tr_components *operands, int count) {
    const tr_components *shaped = &operands[operands[0].shape.rank ? 0 : count - 1];
    char *args[3];
    npy_intp steps[3], length = shaped->count;
    for (int i = 0; i < count; i++) {
        if (operands[i].shape.rank && !tr_shapes_match(operands[i].shape, shaped->shape))
            return NULL;
        args[i] = (char *)operands[i].at;
        steps[i] = operands[i].shape.rank ? STEP : 0;
    }
    tr_matrix *made = tr_new_matrix(shaped->shape, loop->result_type);
    if (!made) return NULL;
    args[count] = PyArray_DATA(made->held);
    steps[count] = PyArray_ITEMSIZE(made->held);
    if (!run_cleanly(loop, args, &length, steps)) Py_CLEAR(made);
    return (PyObject *)made;
}

/* The loop takes an (n, k) and a (k, m) matrix. A vector's missing axis has length 1 and step 0. */
static PyObject *product(const inner_loop *loop, tr_components *a, tr_components *b) {
    bool has_rows = a->shape.rank == 2, has_columns = b->shape.rank == 2;
    if (!a->shape.rank || !b->shape.rank) return NULL;
    npy_intp n = has_rows ? a->shape.extents[0] : 1, k = a->shape.extents[has_rows];
    npy_intp m = has_columns ? b->shape.extents[1] : 1;
    if (k != b->shape.extents[0]) return NULL;
    tr_small_shape shape = {has_rows + has_columns, {has_rows ? n : m, m}};
    tr_matrix *made = shape.rank ? tr_new_matrix(shape, loop->result_type) : NULL;
    if (shape.rank && !made) return NULL;
    tr_component scalar;
    char *args[] = {(char *)a->at, (char *)b->at,
                    made ? PyArray_DATA(made->held) : (char *)&scalar};
    npy_intp row = has_rows ? STEP : 0, column = has_columns ? STEP : 0;
    npy_intp lengths[] = {1, n, k, m};
    npy_intp steps[] = {0, 0, 0, row * k, STEP, STEP * m, column, row * m, column};
    if (run_cleanly(loop, args, lengths, steps))
        return made ? (PyObject *)made : tr_number_at(args[2], loop->result_type);
    Py_XDECREF(made);
    return NULL;
}

/* X(slot, ufunc) */
#define BINARY_OPERATORS(X)                                                                        \
    X(add, add)                                                                                    \
    X(subtract, subtract)                                                                          \
    X(multiply, multiply)                                                                          \
    X(true_divide, true_divide)                                                                    \
    X(floor_divide, floor_divide)                                                                  \
    X(remainder, remainder)                                                                        \
    X(divmod, divmod)                                                                              \
    X(lshift, left_shift)                                                                          \
    X(rshift, right_shift)                                                                         \
    X(and, bitwise_and)                                                                            \
    X(or, bitwise_or)                                                                              \
    X(xor, bitwise_xor)                                                                            \
    X(matrix_multiply, matmul)
#define UNARY_OPERATORS(X)                                                                         \
    X(negative, negative) X(positive, positive) X(absolute, absolute) X(invert, invert)
#define OTHER_UFUNCS(X)                                                                            \
    X(, power) X(, less) X(, less_equal) X(, equal) X(, not_equal) X(, greater) X(, greater_equal)
#define UFUNCS(X) BINARY_OPERATORS(X) UNARY_OPERATORS(X) OTHER_UFUNCS(X)

#define DECLARE(slot, ufunc) PyObject *ufunc;
static struct { UFUNCS(DECLARE) } numpy;

bool tr_find_ufuncs(void) {
    PyObject *module = PyImport_ImportModule("numpy");
#define FIND(slot, ufunc) &&(numpy.ufunc = PyObject_GetAttrString(module, #ufunc))
    bool found = module UFUNCS(FIND);
    Py_XDECREF(module);
    return found;
}

/* Returns NULL, with no exception set, where it declines. */
static PyObject *apply_if_plain(PyObject *function, PyObject *const *args, Py_ssize_t count) {
    const PyUFuncObject *ufunc = (PyUFuncObject *)function;
    if (!Py_IS_TYPE(function, Py_TYPE(numpy.add)) || count != ufunc->nin || count < 1 ||
        count > 2 || ufunc->nout != 1 || (ufunc->core_enabled && function != numpy.matmul) ||
        !(tr_is_matrix(args[0]) || tr_is_matrix(args[count - 1])))
        return NULL;
    tr_components operands[2];
    inner_loop loop;
    for (int i = 0; i < count; i++)
        if (!tr_gather(args[i], &operands[i])) return NULL;
    if (!choose_loop(ufunc, operands, (int)count, &loop)) return NULL;
    return function == numpy.matmul && count == 2 ? product(&loop, &operands[0], &operands[1])
                                                  : by_component(&loop, operands, (int)count);
}

/* An operand whose __array_ufunc__ is None asks, by NumPy's convention, to do the operation itself. */
static bool opts_out(PyObject *operand) {
    PyObject *hook = PyObject_GetAttrString((PyObject *)Py_TYPE(operand), "__array_ufunc__");
    PyErr_Clear();
    Py_XDECREF(hook);
    return hook == Py_None;
}

static PyObject *operate(PyObject *ufunc, PyObject *left, PyObject *right) {
    PyObject *args[] = {left, right};
    PyObject *result = apply_if_plain(ufunc, args, right ? 2 : 1);
    if (result || PyErr_Occurred()) return result;
    if (right && (opts_out(left) || opts_out(right))) Py_RETURN_NOTIMPLEMENTED;
    return PyObject_Vectorcall(ufunc, args, right ? 2 : 1, NULL);
}

#define BINARY(slot, ufunc)                                                                        \
    static PyObject *do_##slot(PyObject *a, PyObject *b) { return operate(numpy.ufunc, a, b); }
#define UNARY(slot, ufunc)                                                                         \
    static PyObject *do_##slot(PyObject *a) { return operate(numpy.ufunc, a, NULL); }
BINARY_OPERATORS(BINARY)
UNARY_OPERATORS(UNARY)

static PyObject *do_power(PyObject *base, PyObject *exponent, PyObject *modulus) {
    return modulus == Py_None ? operate(numpy.power, base, exponent) : Py_NewRef(Py_NotImplemented);
}

/* There are none in place: `v += w` makes a new value, as with numbers, so it may change the type. */
#define SLOT(slot, ufunc) .nb_##slot = do_##slot,
PyNumberMethods tr_matrix_operators = {.nb_power = do_power,
                                       BINARY_OPERATORS(SLOT) UNARY_OPERATORS(SLOT)};

PyObject *tr_compare_matrices(PyObject *self, PyObject *other, int comparison) {
    PyObject *ufuncs[] = {
        [Py_LT] = numpy.less,      [Py_LE] = numpy.less_equal, [Py_EQ] = numpy.equal,
        [Py_NE] = numpy.not_equal, [Py_GT] = numpy.greater,    [Py_GE] = numpy.greater_equal,
    };
    return operate(ufuncs[comparison], self, other);
}

static PyObject *apply_or_decline(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *result = count ? apply_if_plain(args[0], args + 1, count - 1) : NULL;
    return result || PyErr_Occurred() ? result : Py_NewRef(Py_None);
}

static PyObject *sum_or_decline(PyObject *module, PyObject *matrix) {
    tr_components c;
    inner_loop loop;
    if (!tr_gather(matrix, &c) || !choose_loop((PyUFuncObject *)numpy.add, &c, 1, &loop))
        Py_RETURN_NONE;
    tr_component total = {0};
    char *args[] = {(char *)&total, (char *)c.at, (char *)&total};
    if (!run_cleanly(&loop, args, &(npy_intp){c.count}, (npy_intp[]){0, STEP, 0})) Py_RETURN_NONE;
    return tr_number_at(args[0], loop.result_type);
}

PyMethodDef tr_arithmetic_functions[] = {
    {"apply_if_plain", (PyCFunction)(void (*)(void))apply_or_decline, METH_FASTCALL,
     "apply_if_plain(ufunc, *operands) computes with a vector or a matrix, or declines with None."},
    {"sum_if_plain", sum_or_decline, METH_O, "The sum of the components, or None."},
    {NULL, NULL, 0, NULL},
};
