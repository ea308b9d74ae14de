/* Operators on values. Two constants combine as they would in Python; an object goes to the host;
 * anything else becomes a node. */
#include "front/evaluate.h"

#include "base/limits.h"

/* The names in Python's operator module. */
static const char *const host_operators[TR_OP_COUNT] = {
    [TR_NEG] = "neg", [TR_NOT] = "invert", [TR_ABS] = "abs",     [TR_ADD] = "add",
    [TR_SUB] = "sub", [TR_MUL] = "mul",    [TR_DIV] = "truediv", [TR_FLOORDIV] = "floordiv",
    [TR_MOD] = "mod", [TR_POW] = "pow",    [TR_AND] = "and_",    [TR_OR] = "or_",
    [TR_XOR] = "xor", [TR_SHL] = "lshift", [TR_SHR] = "rshift",  [TR_EQ] = "eq",
    [TR_NE] = "ne",   [TR_LT] = "lt",      [TR_LE] = "le",       [TR_GT] = "gt",
    [TR_GE] = "ge"};

tr_op tr_binary_op(tr_evaluator *ev, const char *symbol) {
    for (int op = 0; op < TR_OP_COUNT; op++)
        if (tr_ops[op].arity == 2 && tr_ops[op].symbol && strcmp(tr_ops[op].symbol, symbol) == 0)
            return (tr_op)op;
    TR_REFUSE(ev, "'%s' is not an operator on numbers", symbol);
}

const char *tr_operator_of(tr_op op) { return host_operators[op]; }

const char *tr_operator_name(tr_evaluator *ev, const char *symbol) {
    return *symbol == '@' ? "matmul" : host_operators[tr_binary_op(ev, symbol)];
}

tr_node *tr_untyped_op(tr_evaluator *ev, tr_op op, tr_type type, tr_node *const *in) {
    tr_node *n = tr_add(&ev->b, TR_OP, type, tr_ops[op].arity, in);
    n->op = op;
    return n;
}

tr_node *tr_converted(tr_evaluator *ev, tr_type type, tr_value v) {
    tr_node *n = tr_scalar_node(ev, v);
    return tr_untyped_op(ev, TR_CAST, type, &n);
}

static bool fold_numbers(tr_evaluator *ev, tr_op op, const tr_value *x, const tr_value *y,
                         tr_value *out) {
    tr_folding outcome = tr_fold_numbers(op, x, y, out);
    if (outcome == TR_DIVIDES_BY_ZERO) TR_REFUSE(ev, "division by zero in a constant expression");
    if (outcome == TR_NEEDS_INTEGERS)
        TR_REFUSE(ev, "'%s' is not defined for floats", tr_op_spelling(op));
    if (outcome == TR_SHIFTS_BACKWARDS) TR_REFUSE(ev, "a shift cannot be negative");
    return outcome == TR_FOLDED;
}

/* ---- Other compile-time values ---- */

static bool suits_host(tr_evaluator *ev, const tr_value *v) {
    return !v || (tr_is_static(ev, v) && (v->kind != VALUE_STRUCT || tr_is_complex(v)));
}

bool tr_host_operates(tr_evaluator *ev, const char *name, const tr_value *left,
                      const tr_value *right, tr_value *out) {
    return name && ev->host->operate && suits_host(ev, left) && suits_host(ev, right) &&
           tr_answered(ev, ev->host->operate(ev->host, name, left, right, out));
}

static bool have_equal_items(tr_evaluator *ev, tr_value x, tr_value y) {
    bool equal = x.tuple.count == y.tuple.count && x.tuple.is_list == y.tuple.is_list;
    for (int i = 0; equal && i < x.tuple.count; i++)
        equal = tr_truth(ev, tr_apply2(ev, TR_EQ, x.tuple.items[i], y.tuple.items[i]));
    return equal;
}

/* What the kernel itself has made has no handle to be known by. */
static bool are_equal(tr_evaluator *ev, tr_value x, tr_value y) {
    tr_type left = tr_type_of_value(ev, &x), right = tr_type_of_value(ev, &y);
    if (left || right) return left == right;
    if (x.kind != y.kind) return false;
    switch (x.kind) {
    case VALUE_NONE: return true;
    case VALUE_STRING:
    case VALUE_BUILTIN: return strcmp(x.text, y.text) == 0;
    case VALUE_ARRAY: return x.element.buffer == y.element.buffer;
    case VALUE_MATRIX_TYPE: return tr_same_shape(x.shape, y.shape) && x.type == y.type;
    case VALUE_TUPLE: return have_equal_items(ev, x, y);
    case VALUE_RANGE: return have_equal_items(ev, tr_items(ev, x), tr_items(ev, y));
    case VALUE_STRUCT_TYPE:
    case VALUE_STRUCT_FIELD:
        return x.handle ? x.handle == y.handle : x.tuple.items == y.tuple.items;
    default: return x.handle && x.handle == y.handle;
    }
}

/* `first + second`, `repeats` times over. */
static tr_value joined(tr_evaluator *ev, tr_value first, tr_value second, tr_wide repeats) {
    int each = first.tuple.count + second.tuple.count;
    if (repeats > TR_MAX_UNROLL || each * TR_MAX(repeats, 0) > TR_MAX_UNROLL)
        TR_REFUSE(ev, "this has more than the limit of %d items at compile time", TR_MAX_UNROLL);
    int count = each * (int)TR_MAX(repeats, 0);
    tr_take_steps(ev, count);
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) {
        int k = i % each - first.tuple.count;
        items[i] = k < 0 ? first.tuple.items[i % each] : second.tuple.items[k];
    }
    first.tuple.items = items;
    first.tuple.count = count;
    return first;
}

static bool is_text(const tr_value *v) {
    return v->kind == VALUE_STRING || v->kind == VALUE_FORMAT;
}

static bool apply_to_sequence(tr_evaluator *ev, tr_op op, tr_value x, tr_value y, tr_value *out) {
    if (op == TR_MOD && x.kind == VALUE_STRING)
        *out = tr_fill_percents(ev, x.text, y);
    else if (op == TR_ADD && is_text(&x) && is_text(&y))
        *out = tr_join_texts(ev, x, y);
    else if (op == TR_ADD && x.kind == VALUE_TUPLE && y.kind == VALUE_TUPLE)
        *out = joined(ev, x, y, 1);
    else if (op == TR_MUL && x.kind == VALUE_TUPLE && tr_is_whole(&y))
        *out = joined(ev, x, tr_tuple_value(VALUE_TUPLE, NULL, 0), y.number.integer);
    else if (op == TR_MUL && x.kind == VALUE_TUPLE && y.kind == VALUE_RUNTIME)
        return (y = tr_settled(ev, y)).kind == VALUE_NUMBER && apply_to_sequence(ev, op, x, y, out);
    else if (op == TR_MUL && y.kind == VALUE_TUPLE && tr_is_scalar(&x))
        return apply_to_sequence(ev, op, y, x, out);
    else
        return false;
    return true;
}

static bool apply_at_compile_time(tr_evaluator *ev, tr_op op, const tr_value *operands,
                                  tr_value *out) {
    const tr_value *x = operands, *y = &operands[tr_ops[op].arity - 1];
    bool numbers = x->kind == VALUE_NUMBER && y->kind == VALUE_NUMBER;
    bool objects = x->kind == VALUE_OBJECT || y->kind == VALUE_OBJECT;
    if (x->kind == VALUE_STRUCT) tr_refuse_number(ev, x);
    /* The library's functions give an infinity, whether or not their arguments are constants. */
    if (numbers && op == TR_DIV && ev->frame->library && tr_real_of(y) == 0) return false;
    if (numbers ? fold_numbers(ev, op, x, y, out) : apply_to_sequence(ev, op, *x, *y, out))
        return true;
    if ((tr_is_array(x) && y->kind == VALUE_NUMBER) || (tr_is_array(y) && x->kind == VALUE_NUMBER))
        tr_refuse_number(ev, tr_is_array(x) ? x : y);
    if ((op == TR_EQ || op == TR_NE) && !objects && tr_is_static(ev, x) && tr_is_static(ev, y)) {
        *out = tr_bool_value(are_equal(ev, *x, *y) == (op == TR_EQ));
        return true;
    }
    if (tr_host_operates(ev, host_operators[op], x, x == y ? NULL : y, out)) return true;
    if (numbers && host_operators[op]) TR_REFUSE(ev, "this integer is too large");
    return false;
}

static tr_value all_equal(tr_evaluator *ev, tr_value x, tr_value y) {
    tr_value same = tr_apply2(ev, TR_EQ, x, y);
    return same.kind == VALUE_MATRIX ? tr_call_library(ev, "ti.Matrix.all", &same, 1) : same;
}

/* Python itself runs the operator of a captured object on constants, unless that reaches a field. */
static bool apply_by_method(tr_evaluator *ev, const char *name, const tr_value *x,
                            const tr_value *y, tr_value *out) {
    if (!tr_may_have_methods(x) && !(y && tr_may_have_methods(y))) return false;
    bool has_matrix = x->kind == VALUE_MATRIX || (y && y->kind == VALUE_MATRIX);
    bool has_object = x->kind == VALUE_OBJECT || (y && y->kind == VALUE_OBJECT);
    if (x->kind == VALUE_STRING || x->kind == VALUE_TUPLE) return false;
    return (has_object && !has_matrix && tr_host_operates(ev, name, x, y, out)) ||
           tr_operate_by_method(ev, name, x, y, out);
}

static bool apply_to_named_tuples(tr_evaluator *ev, tr_op op, tr_value x, tr_value y,
                                  tr_value *out) {
    if (!tr_is_named_tuple(&x) && !tr_is_named_tuple(&y)) return false;
    if (tr_is_named_tuple(&x) || x.kind == VALUE_OBJECT) x = tr_items(ev, x);
    if (tr_is_named_tuple(&y) || y.kind == VALUE_OBJECT) y = tr_items(ev, y);
    if ((op != TR_EQ && op != TR_NE) || x.kind != y.kind) {
        *out = tr_apply2(ev, op, x, y);
        return true;
    }
    *out = tr_bool_value(x.tuple.count == y.tuple.count && x.tuple.is_list == y.tuple.is_list);
    for (int i = 0; i < TR_MIN(x.tuple.count, y.tuple.count); i++)
        *out = tr_apply2(ev, TR_AND, *out, all_equal(ev, x.tuple.items[i], y.tuple.items[i]));
    *out = tr_apply2(ev, op, *out, tr_bool_value(true));
    return true;
}

tr_value tr_apply(tr_evaluator *ev, tr_op op, const tr_value *operands) {
    tr_value result;
    const tr_value *right = tr_ops[op].arity == 2 ? operands + 1 : NULL;
    if (apply_by_method(ev, host_operators[op], operands, right, &result)) return result;
    if (right && apply_to_named_tuples(ev, op, *operands, *right, &result)) return result;
    if (tr_apply_to_complex(ev, op, operands, &result)) return result;
    if (tr_apply_to_components(ev, op, operands, &result)) return result;
    if (tr_apply_to_changing(ev, op, operands, &result)) return result;
    if (op != TR_SELECT && apply_at_compile_time(ev, op, operands, &result)) return result;
    return tr_apply_at_run_time(ev, op, operands);
}

tr_value tr_apply_at_run_time(tr_evaluator *ev, tr_op op, const tr_value *operands) {
    tr_node *in[3] = {0};
    for (int i = 0; i < tr_ops[op].arity; i++) in[i] = tr_scalar_node(ev, operands[i]);
    return tr_node_value(tr_untyped_op(ev, op, TR_VOID, in));
}

tr_value tr_apply2(tr_evaluator *ev, tr_op op, tr_value left, tr_value right) {
    return tr_apply(ev, op, (tr_value[]){left, right, {VALUE_NONE}});
}

tr_value tr_apply_symbol(tr_evaluator *ev, const char *symbol, tr_value left, tr_value right) {
    if (*symbol != '@') return tr_apply2(ev, tr_binary_op(ev, symbol), left, right);
    tr_value factors[] = {left, right}, product;
    bool objects = left.kind == VALUE_OBJECT && right.kind == VALUE_OBJECT;
    if ((objects && tr_host_operates(ev, "matmul", &left, &right, &product)) ||
        tr_operate_by_method(ev, "matmul", &left, &right, &product))
        return product;
    for (int i = 0; i < 2; i++) {
        if (!tr_is_sequence(&factors[i]))
            TR_REFUSE(ev, "'@' takes vectors and matrices, not %s", tr_describe(ev, &factors[i]));
        factors[i] = tr_to_matrix(ev, factors[i]);
    }
    return tr_call_library(ev, "ti.Matrix._product", factors, 2);
}

bool tr_truth(tr_evaluator *ev, tr_value v) {
    v = tr_truth_by_method(ev, v);
    switch (v.kind) {
    case VALUE_NONE: return false;
    case VALUE_NUMBER: return tr_real_of(&v) != 0;
    case VALUE_STRING: return v.text[0] != '\0';
    case VALUE_RANGE:
    case VALUE_TUPLE: return tr_items(ev, v).tuple.count > 0;
    case VALUE_ARRAY:
    case VALUE_STRUCT:
    case VALUE_STRUCT_FIELD:
    case VALUE_FIELD: tr_refuse_number(ev, &v);
    case VALUE_MATRIX:
        TR_REFUSE(ev, "%s is neither true nor false; use any() or all()", tr_describe(ev, &v));
    case VALUE_OBJECT: TR_REFUSE(ev, "the truth of %s cannot be compiled", tr_describe(ev, &v));
    default:
        if (!tr_is_static(ev, &v)) TR_REFUSE(ev, "this condition must be known at compile time");
        return true;
    }
}

static tr_value contains(tr_evaluator *ev, tr_value container, tr_value item) {
    tr_value found = tr_bool_value(false);
    if (container.kind == VALUE_STRUCT &&
        tr_call_special(ev, container, "__contains__", &item, &found))
        return found;
    if (container.kind == VALUE_STRUCT && !tr_object_of(&container))
        return tr_bool_value(tr_member_index(&container, tr_key_name(ev, item)) >= 0);
    bool hosts = container.kind == VALUE_OBJECT || container.kind == VALUE_STRING;
    if (hosts && tr_host_operates(ev, "contains", &container, &item, &found)) return found;
    if (hosts && tr_call_special(ev, container, "__contains__", &item, &found)) return found;
    tr_value items = tr_items(ev, container);
    for (int i = 0; i < items.tuple.count; i++)
        found = tr_apply2(ev, TR_OR, found, all_equal(ev, item, items.tuple.items[i]));
    return found;
}

static bool are_identical(tr_evaluator *ev, tr_value x, tr_value y) {
    if (x.kind == VALUE_NONE || y.kind == VALUE_NONE) return x.kind == y.kind;
    if (!tr_is_static(ev, &x) || !tr_is_static(ev, &y) || (tr_object_of(&x) && tr_object_of(&y)))
        TR_REFUSE(ev, "'is' cannot compare run-time values; use '=='");
    tr_value same;
    if (x.kind == VALUE_OBJECT && y.kind == VALUE_OBJECT &&
        tr_host_operates(ev, "is_", &x, &y, &same))
        return tr_truth(ev, same);
    if (x.kind != VALUE_NUMBER || y.kind != VALUE_NUMBER) return are_equal(ev, x, y);
    return x.number.kind == y.number.kind && tr_truth(ev, tr_apply2(ev, TR_EQ, x, y));
}

tr_value tr_compare(tr_evaluator *ev, const char *symbol, tr_value left, tr_value right) {
    bool negated = strstr(symbol, "not") != NULL;
    if (strstr(symbol, "is")) return tr_bool_value(are_identical(ev, left, right) != negated);
    if (!strstr(symbol, "in")) return tr_apply2(ev, tr_binary_op(ev, symbol), left, right);
    return tr_apply2(ev, negated ? TR_EQ : TR_NE, contains(ev, right, left), tr_bool_value(false));
}
