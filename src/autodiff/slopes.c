/* The partial derivatives of the operators, which both modes use. Where an operator has a kink they
 * are Taichi's: a tie in `min` or `max` goes to the second operand, and `abs` has slope 0 at 0. */
#include "autodiff/derivative.h"

bool tr_has_slope(const tr_node *op) {
    return !tr_op_has(op->op, TR_ROUNDS) && op->op != TR_FLOORDIV;
}

tr_node *tr_is_chosen(tr_builder *b, tr_node *op, int operand) {
    if (op->op == TR_SELECT) return operand == 1 ? op->in[0] : tr_unary(b, TR_NOT, op->in[0]);
    if (op->op != TR_MIN && op->op != TR_MAX) return NULL;
    tr_node *is_second = tr_binary(b, TR_EQ, op, op->in[1]);
    return operand ? is_second : tr_unary(b, TR_NOT, is_second);
}

/* The test for NaN leaves the product smooth wherever it is a number, for the next derivative. */
tr_node *tr_keep_zero(tr_builder *b, tr_node *product, tr_node *factor) {
    tr_node *is_spoilt = tr_binary(b, TR_AND, tr_with_number(b, TR_EQ, factor, 0),
                                   tr_binary(b, TR_NE, product, product));
    return tr_select(b, is_spoilt, tr_number(b, product, 0), product);
}

tr_node *tr_product_that_keeps_zero(tr_node *n, tr_node **factor) {
    if (!tr_is_op(n, TR_SELECT) || !tr_is_op(n->in[0], TR_AND) || !tr_is_float_zero(n->in[1]))
        return n;
    const tr_node *is_zero = n->in[0]->in[0], *is_nan = n->in[0]->in[1];
    if (!tr_is_op(is_zero, TR_EQ) || !tr_is_float_zero(is_zero->in[1]) ||
        !tr_is_op(is_nan, TR_NE) || is_nan->in[0] != n->in[2] || is_nan->in[1] != n->in[2])
        return n;
    *factor = is_zero->in[0];
    return n->in[2];
}

static tr_node *times(tr_builder *b, tr_node *x, tr_node *y) { return tr_binary(b, TR_MUL, x, y); }
static tr_node *over(tr_builder *b, tr_node *x, tr_node *y) { return tr_binary(b, TR_DIV, x, y); }
static tr_node *negated(tr_builder *b, tr_node *x) { return tr_unary(b, TR_NEG, x); }

static tr_node *one_and_square(tr_builder *b, tr_op op, tr_node *x) {
    return tr_binary(b, op, tr_number(b, x, 1), times(b, x, x));
}

static tr_node *unless_zero(tr_builder *b, tr_node *tested, tr_node *value) {
    return tr_select(b, tr_with_number(b, TR_EQ, tested, 0), tr_number(b, value, 0), value);
}

static tr_node *slope_of_power(tr_builder *b, tr_node *power, int operand) {
    tr_node *x = power->in[0], *y = power->in[1];
    if (operand) return unless_zero(b, x, times(b, power, tr_unary(b, TR_LOG, x)));
    /* The power that is then multiplied by zero must be finite. */
    tr_node *lower = tr_with_number(b, TR_SUB, y, 1);
    bool is_whole = power->op == TR_POWI;
    if (is_whole) lower = unless_zero(b, y, lower);
    tr_node *slope = times(b, tr_cast(b, x->type, y), tr_binary(b, power->op, x, lower));
    return is_whole ? slope : tr_keep_zero(b, slope, y);
}

static tr_node *slope_of_function(tr_builder *b, tr_node *op, int operand) {
    tr_node *x = op->in[0], *y = op->in[op->count - 1];
    switch (op->op) {
    case TR_MUL: return op->in[!operand];
    case TR_MOD: return negated(b, tr_binary(b, TR_FLOORDIV, x, y));
    case TR_RAW_MOD: return tr_unary(b, TR_RINT, over(b, tr_binary(b, TR_SUB, op, x), y));
    case TR_POW:
    case TR_POWI: return slope_of_power(b, op, operand);
    case TR_RSQRT: return tr_with_number(b, TR_MUL, times(b, op, times(b, op, op)), -0.5);
    case TR_EXP: return op;
    case TR_SIN: return tr_unary(b, TR_COS, x);
    case TR_COS: return negated(b, tr_unary(b, TR_SIN, x));
    case TR_TAN: return one_and_square(b, TR_ADD, op);
    case TR_TANH: return one_and_square(b, TR_SUB, op);
    case TR_ASIN: return tr_unary(b, TR_RSQRT, one_and_square(b, TR_SUB, x));
    case TR_ACOS: return negated(b, tr_unary(b, TR_RSQRT, one_and_square(b, TR_SUB, x)));
    case TR_ATAN2:
        return over(b, operand ? negated(b, x) : y,
                    tr_binary(b, TR_ADD, times(b, x, x), times(b, y, y)));
    default: tr_fail(b->ir->cx, op->at, "'%s' cannot be differentiated", tr_op_spelling(op->op));
    }
}

tr_node *tr_times_slope(tr_builder *b, tr_node *op, int operand, tr_node *factor) {
    tr_node *x = op->in[0], *zero = tr_number(b, factor, 0);
    tr_node *is_chosen = tr_is_chosen(b, op, operand);
    if (is_chosen) return tr_select(b, is_chosen, factor, zero);
    switch (op->op) {
    case TR_CAST:
    case TR_ADD: return factor;
    case TR_NEG: return negated(b, factor);
    case TR_SUB: return operand ? negated(b, factor) : factor;
    case TR_FMA: return operand == 2 ? factor : times(b, factor, op->in[!operand]);
    case TR_DIV:
    case TR_RAW_DIV:
        factor = over(b, factor, op->in[1]);
        return operand ? negated(b, times(b, factor, op)) : factor;
    case TR_LOG: return over(b, factor, x);
    case TR_SQRT: return over(b, factor, tr_binary(b, TR_ADD, op, op));
    case TR_ABS:
        zero = tr_select(b, tr_with_number(b, TR_LT, x, 0), negated(b, factor), zero);
        return tr_select(b, tr_with_number(b, TR_GT, x, 0), factor, zero);
    case TR_MOD:
    case TR_RAW_MOD: return operand ? times(b, factor, slope_of_function(b, op, 1)) : factor;
    default: return times(b, factor, slope_of_function(b, op, operand));
    }
}
