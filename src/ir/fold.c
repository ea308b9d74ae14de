/* Constant folding and algebraic simplification: find a simpler node for one operation.
 *     2 + 3  =>  5        x * 1  =>  x        (i + 1) + 2  =>  i + 3
 * A float rule must hold for NaN, infinities and both zeros, so there are few. */
#include "ir/build.h"

#include <math.h>

static bool is_float(const tr_node *n, double value) {
    if (n->kind == TR_SPLAT) n = n->in[0];
    return n->kind == TR_CONST && tr_is_float(n->type) && n->bits == tr_float_bits(n->type, value);
}

static tr_node *fold_constants(tr_builder *b, tr_op op, tr_type type, tr_node *const *in) {
    tr_type types[3] = {0};
    tr_bits values[3] = {0};
    for (int i = 0; i < tr_ops[op].arity; i++) {
        const tr_node *n = in[i]->kind == TR_SPLAT ? in[i]->in[0] : in[i];
        if (n->kind != TR_CONST) return NULL;
        types[i] = n->type;
        values[i] = n->bits;
    }
    tr_bits result = tr_evaluate(op, type, types, values);
    /* A constant is held as an f64, and a signalling NaN does not survive the conversion. */
    if (op == TR_BIT_CAST && tr_evaluate(op, types[0], &type, &result) != values[0]) return NULL;
    return tr_splat(b, tr_const(b->ir, type, result), in[0]->lanes);
}

static tr_node *fold_select(tr_builder *b, tr_node *condition, tr_node *x, tr_node *y) {
    if (tr_is_int(condition, 1) || x == y) return x;
    if (tr_is_int(condition, 0)) return y;
    if (tr_is_op(condition, TR_NOT)) return tr_select(b, condition->in[0], y, x);
    if (x->type == TR_BOOL && tr_is_int(y, 0)) return tr_binary(b, TR_AND, condition, x);
    if (x->type == TR_BOOL && tr_is_int(x, 1)) return tr_binary(b, TR_OR, condition, y);
    return NULL;
}

static bool chooses_constants(const tr_node *n) {
    return tr_is_op(n, TR_SELECT) && n->in[1]->kind == TR_CONST && n->in[2]->kind == TR_CONST;
}

static tr_node *fold_cast(tr_builder *b, tr_type type, tr_node *x) {
    if (x->type == type) return x;
    if (chooses_constants(x))
        return tr_select(b, x->in[0], tr_cast(b, type, x->in[1]), tr_cast(b, type, x->in[2]));
    if (!tr_is_op(x, TR_CAST) || x->in[0]->type != type) return NULL;
    bool lossless =
        tr_is_float(type) == tr_is_float(x->type) && tr_types[x->type].bits >= tr_types[type].bits;
    return lossless ? x->in[0] : NULL;
}

static tr_node *fold_not(tr_builder *b, tr_node *x) {
    static const tr_op opposites[][2] = {{TR_EQ, TR_NE}, {TR_LT, TR_GE}, {TR_LE, TR_GT}};
    if (tr_is_op(x, TR_NOT)) return x->in[0];
    if (x->kind != TR_OP || x->lanes > 1 || tr_is_float(x->in[0]->type)) return NULL;
    for (int i = 0; i < TR_COUNT(opposites); i++)
        for (int side = 0; side < 2; side++)
            if (x->op == opposites[i][side])
                return tr_binary(b, opposites[i][!side], x->in[0], x->in[1]);
    return NULL;
}

static tr_node *fold_float(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    if (op == TR_ADD && is_float(y, -0.0)) return x;
    if (op == TR_SUB && is_float(y, 0.0)) return x;
    if (op == TR_SUB && is_float(x, -0.0)) return tr_unary(b, TR_NEG, y);
    if ((op == TR_MUL || op == TR_DIV || op == TR_POW) && is_float(y, 1)) return x;
    if (op == TR_POW && is_float(y, 2)) return tr_binary(b, TR_MUL, x, x);
    if (op != TR_DIV || y->kind != TR_CONST) return NULL;
    int exponent;
    double divisor = tr_bits_float(y->bits);
    int farthest = y->type == TR_F16 ? 16 : 100; /* From there on, an inverse may overflow. */
    bool has_exact_inverse =
        fabs(frexp(divisor, &exponent)) == 0.5 && fabs(logb(divisor)) < farthest;
    return has_exact_inverse ? tr_with_number(b, TR_MUL, x, 1 / divisor) : NULL;
}

/* Overflow checks must tell `u - 1` from `u + 4294967295`, so the operator keeps the sign. */
static tr_node *fold_unsigned_offsets(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    if ((!tr_is_op(x, TR_ADD) && !tr_is_op(x, TR_SUB)) || x->in[1]->kind != TR_CONST) return NULL;
    tr_wide inner = x->in[1]->bits, outer = y->bits;
    tr_wide offset = (x->op == TR_ADD ? inner : -inner) + (op == TR_ADD ? outer : -outer);
    tr_wide size = offset < 0 ? -offset : offset;
    if (size > (tr_wide)tr_type_max(y->type)) return NULL;
    return tr_binary(b, offset < 0 ? TR_SUB : TR_ADD, x->in[0],
                     tr_const(b->ir, y->type, (tr_bits)size));
}

static tr_node *fold_sum(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    if (tr_is_int(y, 0)) return x;
    if (op == TR_SUB && x == y) return tr_number(b, x, 0);
    if (op == TR_SUB && tr_is_op(x, TR_ADD) && x->in[0] == y) return x->in[1];
    if (y->kind != TR_CONST) return NULL;
    if (!tr_is_signed(y->type)) return fold_unsigned_offsets(b, op, x, y);
    if (op == TR_SUB) return tr_binary(b, TR_ADD, x, tr_unary(b, TR_NEG, y));
    if (!tr_is_op(x, TR_ADD) || x->in[1]->kind != TR_CONST) return NULL;
    return tr_binary(b, TR_ADD, x->in[0], tr_binary(b, TR_ADD, x->in[1], y));
}

static bool is_never_negative(const tr_node *n) {
    return n->kind == TR_EXTENT || (tr_is_op(n, TR_MAX) && tr_is_int(n->in[1], 0));
}

static tr_node *fold_integer(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    switch (op) {
    case TR_ADD:
    case TR_SUB: return fold_sum(b, op, x, y);
    case TR_MUL: return tr_is_int(y, 1) ? x : tr_is_int(y, 0) ? y : NULL;
    case TR_FLOORDIV:
    case TR_RAW_DIV: return tr_is_int(y, 1) ? x : NULL;
    case TR_AND:
        if (tr_is_op(y, TR_NOT) && tr_is_op(y->in[0], TR_AND) && y->in[0]->in[0] == x)
            return tr_binary(b, TR_AND, x, tr_unary(b, TR_NOT, y->in[0]->in[1]));
        return x == y || tr_is_int(y, -1) ? x : tr_is_int(y, 0) ? y : NULL;
    case TR_OR: return x == y || tr_is_int(y, 0) ? x : tr_is_int(y, -1) ? y : NULL;
    case TR_XOR:
    case TR_SHL:
    case TR_SHR: return tr_is_int(y, 0) ? x : NULL;
    case TR_MIN: return x == y ? x : NULL;
    case TR_MAX: return x == y || (is_never_negative(x) && tr_is_int(y, 0)) ? x : NULL;
    case TR_NE:
        if (!tr_is_int(y, 0)) return NULL;
        if (tr_is_op(x, TR_CAST) && x->in[0]->type == TR_BOOL) return x->in[0];
        if (!chooses_constants(x)) return NULL;
        return tr_select(b, x->in[0], tr_binary(b, op, x->in[1], y), tr_binary(b, op, x->in[2], y));
    default: return NULL;
    }
}

tr_node *tr_fold(tr_builder *b, tr_op op, tr_type type, tr_node *const *in) {
    tr_node *x = in[0], *constant = fold_constants(b, op, type, in);
    if (constant) return constant;
    if (op == TR_SELECT) return fold_select(b, x, in[1], in[2]);
    if (op == TR_CAST) return fold_cast(b, type, x);
    if (op == TR_NOT) return fold_not(b, x);
    if (tr_ops[op].arity != 2 || op == TR_POWI) return NULL;
    bool constant_first = (x->kind == TR_SPLAT ? x->in[0] : x)->kind == TR_CONST;
    /* In a tie, a derivative follows the second operand. */
    bool keeps_order =
        (op == TR_MIN || op == TR_MAX) && tr_is_float(type) && b->ir->level < TR_TASK_LEVEL;
    if (constant_first && tr_op_has(op, TR_COMMUTES) && !keeps_order)
        return tr_binary(b, op, in[1], x);
    return tr_is_float(x->type) ? fold_float(b, op, x, in[1]) : fold_integer(b, op, x, in[1]);
}
