/* Operator legalisation: write the operators that machines lack, or leave undefined in places, in
 * terms of those that they have.
 *     a // b    =>    a truncating division by a safe b, less one if it rounded upwards
 * Afterwards no divisor is 0 or overflows, no shift is too wide, and the result of converting a
 * float that is out of range is never used. */
#include "lower/lower.h"

#include <math.h>

enum { MOST_HALVES = 5 }; /* In an exponent. More would round too often. */

static tr_node *is(tr_builder *b, tr_node *x, tr_op op, double y) {
    return tr_with_number(b, op, x, y);
}

static tr_node *choose(tr_builder *b, tr_node *condition, double number, tr_node *otherwise) {
    return tr_select(b, condition, tr_number(b, otherwise, number), otherwise);
}

/* 1 in place of 0 and -1. */
static tr_node *safe_divisor(tr_builder *b, tr_node *y) {
    if (!tr_is_signed(y->type)) return tr_with_number(b, TR_MAX, y, 1);
    return choose(b, is(b, tr_as_unsigned(b, tr_with_number(b, TR_ADD, y, 1)), TR_LE, 1), 1, y);
}

static tr_node *truncated_quotient(tr_builder *b, tr_node *x, tr_node *y) {
    tr_node *quotient = tr_binary(b, TR_RAW_DIV, x, safe_divisor(b, y));
    if (!tr_is_signed(x->type)) return quotient;
    return tr_select(b, is(b, y, TR_EQ, -1), tr_binary(b, TR_SUB, tr_number(b, x, 0), x), quotient);
}

static tr_node *remainder_after(tr_builder *b, tr_node *x, tr_node *y, tr_node *quotient) {
    return tr_binary(b, TR_SUB, x, tr_binary(b, TR_MUL, y, quotient));
}

/* It shares the division with truncated_quotient. Dividing by 1 leaves what dividing by -1 does. */
static tr_node *truncated_remainder(tr_builder *b, tr_node *x, tr_node *y) {
    tr_node *divisor = safe_divisor(b, y);
    return remainder_after(b, x, divisor, tr_binary(b, TR_RAW_DIV, x, divisor));
}

static tr_node *has_other_sign(tr_builder *b, tr_node *rest, tr_node *y) {
    return tr_select(b, is(b, y, TR_LT, 0), is(b, rest, TR_GT, 0), is(b, rest, TR_LT, 0));
}

/* `//` or `%` from a whole quotient that may be one too great, and what that leaves. */
static tr_node *round_down(tr_builder *b, tr_op op, tr_node *quotient, tr_node *rest, tr_node *y) {
    tr_node *crossed = has_other_sign(b, rest, y);
    return op == TR_MOD ? tr_select(b, crossed, tr_binary(b, TR_ADD, rest, y), rest)
                        : tr_select(b, crossed, tr_with_number(b, TR_SUB, quotient, 1), quotient);
}

static tr_node *divide_integers(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    bool floors = op == TR_FLOORDIV || op == TR_MOD, wants_rest = op == TR_MOD || op == TR_RAW_MOD;
    if (floors && y->kind == TR_CONST && (int64_t)y->bits > 0 && !(y->bits & (y->bits - 1)))
        return wants_rest ? tr_binary(b, TR_AND, x, tr_const(b->ir, y->type, y->bits - 1))
                          : tr_with_number(b, TR_SHR, x, __builtin_ctzll(y->bits));
    if (floors && y->kind == TR_CONST && (int64_t)y->bits > 0 && tr_is_signed(x->type)) {
        /* floor(x / y) is ~(~x / y) for a negative x, and an unsigned division is the cheaper. */
        tr_node *sign = tr_with_number(b, TR_SHR, x, tr_types[x->type].bits - 1);
        tr_node *size = tr_as_unsigned(b, tr_binary(b, TR_XOR, x, sign));
        size = tr_cast(b, x->type, tr_binary(b, TR_RAW_DIV, size, tr_as_unsigned(b, y)));
        tr_node *quotient = tr_binary(b, TR_XOR, size, sign);
        return wants_rest ? remainder_after(b, x, y, quotient) : quotient;
    }
    tr_node *quotient = truncated_quotient(b, x, y);
    tr_node *rest = wants_rest ? truncated_remainder(b, x, y) : remainder_after(b, x, y, quotient);
    if (!floors || !tr_is_signed(x->type)) return wants_rest ? rest : quotient;
    return round_down(b, op, quotient, rest, y);
}

/* Python's own method, which holds for any operands but calls the C library. */
static tr_node *divide_slowly(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    tr_node *rest = tr_binary(b, TR_RAW_MOD, x, y);
    if (op == TR_MOD) return round_down(b, op, NULL, rest, y);
    tr_node *wide_x = tr_cast(b, TR_F64, x), *wide_y = tr_cast(b, TR_F64, y);
    rest = tr_cast(b, TR_F64, rest);
    tr_node *near = tr_binary(b, TR_DIV, tr_binary(b, TR_SUB, wide_x, rest), wide_y);
    near = round_down(b, op, near, rest, wide_y);
    tr_node *whole = tr_unary(b, TR_FLOOR, near);
    tr_node *is_nearer_next = is(b, tr_binary(b, TR_SUB, near, whole), TR_GT, 0.5);
    whole = tr_select(b, is_nearer_next, tr_with_number(b, TR_ADD, whole, 1), whole);
    /* The plain quotient has the right sign of zero, and is the answer for a divisor of zero. */
    tr_node *is_plain = tr_binary(b, TR_OR, is(b, whole, TR_EQ, 0), is(b, y, TR_EQ, 0));
    tr_node *plain = tr_unary(b, TR_FLOOR, tr_binary(b, TR_DIV, x, y));
    tr_node *zero = tr_select(b, is(b, y, TR_EQ, 0), plain, tr_with_number(b, TR_MUL, plain, 0));
    return tr_select(b, is_plain, zero, tr_cast(b, x->type, whole));
}

/* Veltkamp's split into two halves, whose products are exact. */
static void halve(tr_builder *b, tr_node *x, tr_node **halves) {
    tr_node *scaled = tr_with_number(b, TR_MUL, x, x->type == TR_F32 ? 0x1p12 + 1 : 0x1p27 + 1);
    halves[0] = tr_binary(b, TR_SUB, scaled, tr_binary(b, TR_SUB, scaled, x));
    halves[1] = tr_binary(b, TR_SUB, x, halves[0]);
}

/* x - y * quotient, rounded once. Dekker's product stands in for a fused multiply-add. */
static tr_node *exact_remainder(tr_builder *b, tr_node *x, tr_node *y, tr_node *quotient,
                                bool has_fma) {
    if (has_fma)
        return tr_operate(b, TR_FMA, x->type, (tr_node *[]){quotient, tr_unary(b, TR_NEG, y), x});
    tr_node *left[2], *right[2], *product = tr_binary(b, TR_MUL, y, quotient), *excess = product;
    halve(b, y, left);
    halve(b, quotient, right);
    for (int i = 0; i < 4; i++) excess = remainder_after(b, excess, left[i / 2], right[i % 2]);
    return tr_binary(b, TR_ADD, tr_binary(b, TR_SUB, x, product), excess);
}

/* That x - y * floor(x / y) is exact whenever it is smaller than y, as it is unless the quotient
 * has more digits than the type, or something is not finite. */
static tr_node *divide_floats(tr_builder *b, tr_op op, tr_node *x, tr_node *y, bool has_fma) {
    if (x->type == TR_F16) {
        x = tr_cast(b, TR_F32, x);
        return tr_cast(b, TR_F16, divide_floats(b, op, x, tr_cast(b, TR_F32, y), has_fma));
    }
    tr_node *quotient = tr_unary(b, TR_FLOOR, tr_binary(b, TR_DIV, x, y));
    tr_node *rest = exact_remainder(b, x, y, quotient, has_fma);
    tr_node *size = tr_unary(b, TR_ABS, rest);
    tr_node *is_exact = tr_binary(b, TR_LT, size, tr_unary(b, TR_ABS, y));
    if (op == TR_FLOORDIV && x->type == TR_F64) /* From here on, Python's own method rounds. */
        is_exact =
            tr_binary(b, TR_AND, is_exact, is(b, tr_unary(b, TR_ABS, quotient), TR_LT, 0x1p50));
    tr_node *result = tr_variable(b, tr_ops[op].name, round_down(b, op, quotient, rest, y));
    tr_builder otherwise = tr_open_if(b, tr_unary(b, TR_NOT, is_exact));
    tr_set(&otherwise, result, divide_slowly(&otherwise, op, x, y));
    if (op == TR_FLOORDIV) return tr_get(b, result);
    size = tr_unary(b, TR_ABS, tr_get(b, result)); /* Even a zero has the divisor's sign. */
    return tr_select(b, is(b, y, TR_LT, 0), tr_unary(b, TR_NEG, size), size);
}

static tr_node *shift(tr_builder *b, tr_op op, tr_node *x, tr_node *count) {
    int last = tr_types[x->type].bits - 1;
    tr_node *too_far = is(b, tr_as_unsigned(b, count), TR_GT, last);
    tr_node *shifted = tr_binary(b, op, x, choose(b, too_far, last, count));
    return op == TR_SHR && tr_is_signed(x->type) ? shifted : choose(b, too_far, 0, shifted);
}

static tr_node *saturate(tr_builder *b, tr_type type, tr_node *x) {
    double least = (double)tr_type_min(type), beyond = (double)(tr_type_max(type) + 1);
    /* The least value is exact in f32, so that end takes one instruction. */
    if (x->type == TR_F16) x = tr_cast(b, TR_F32, x);
    tr_node *raised = tr_select(b, is(b, x, TR_GT, least), x, tr_number(b, x, least));
    if (least != 0) raised = choose(b, tr_binary(b, TR_NE, x, x), 0, raised);
    return tr_select(b, is(b, x, TR_GE, beyond), tr_const(b->ir, type, (tr_bits)tr_type_max(type)),
                     tr_cast(b, type, raised));
}

static tr_node *constant_power(tr_builder *b, tr_node *base, uint64_t exponent) {
    tr_node *result = tr_number(b, base, 1);
    for (; exponent; exponent >>= 1) {
        if (exponent & 1) result = tr_binary(b, TR_MUL, result, base);
        base = tr_binary(b, TR_MUL, base, base);
    }
    return result;
}

static tr_node *variable_power(tr_builder *b, tr_node *base, tr_node *exponent) {
    tr_node *result = tr_variable(b, "power", tr_number(b, base, 1));
    tr_node *square = tr_variable(b, "square", base), *rest = tr_variable(b, "exponent", exponent);
    tr_builder done = tr_open(b, TR_BLOCK), turn = tr_open(&done, TR_LOOP);
    turn.block->owner->loop.bounded = true;
    tr_node *r = tr_get(&turn, result), *s = tr_get(&turn, square), *n = tr_get(&turn, rest);
    tr_exit_if(&turn, is(&turn, n, TR_EQ, 0), done.block->owner);
    tr_node *odd = is(&turn, tr_with_number(&turn, TR_AND, n, 1), TR_NE, 0);
    tr_set(&turn, result, tr_select(&turn, odd, tr_binary(&turn, TR_MUL, r, s), r));
    tr_set(&turn, square, tr_binary(&turn, TR_MUL, s, s));
    tr_set(&turn, rest, tr_with_number(&turn, TR_SHR, n, 1));
    return tr_get(b, result);
}

static tr_node *absolute(tr_builder *b, tr_node *x) {
    if (!tr_is_signed(x->type)) return x;
    return tr_binary(b, TR_MAX, x, tr_binary(b, TR_SUB, tr_number(b, x, 0), x));
}

static tr_node *integer_power(tr_builder *b, tr_node *base, tr_node *exponent) {
    tr_node *size = tr_as_unsigned(b, absolute(b, exponent));
    tr_node *power = size->kind == TR_CONST ? constant_power(b, base, size->bits)
                                            : variable_power(b, base, size);
    if (!tr_is_float(base->type)) return power;
    return tr_select(b, is(b, exponent, TR_LT, 0),
                     tr_binary(b, TR_DIV, tr_number(b, base, 1), power), power);
}

/* A small odd number of halves, as in r2 ** -1.5. The root differs from sqrt(x) only at -0.0 and at
 * minus infinity. */
static tr_node *power_of_root(tr_builder *b, tr_node *x, const tr_node *exponent) {
    double halves = exponent->kind == TR_CONST ? 2 * tr_bits_float(exponent->bits) : 0;
    if (fabs(halves) > MOST_HALVES || fabs(fmod(halves, 2)) != 1) return NULL;
    if (x->type == TR_F16 && halves != 1) return NULL; /* It has no digits or range to spare. */
    tr_node *root = choose(b, is(b, x, TR_EQ, -INFINITY), INFINITY,
                           tr_unary(b, TR_ABS, tr_unary(b, TR_SQRT, x)));
    tr_node *whole = constant_power(b, tr_unary(b, TR_ABS, x), (uint64_t)fabs(halves) / 2);
    if (halves > 0) return tr_binary(b, TR_MUL, whole, root);
    /* Unscaled, the divisor would overflow where the result is subnormal. */
    tr_node *scale = halves == -1 ? tr_number(b, x, 1)
                                  : choose(b, is(b, x, TR_GT, 1), 0x1p-64, tr_number(b, x, 0x1p64));
    return tr_binary(b, TR_DIV, scale,
                     tr_binary(b, TR_MUL, tr_binary(b, TR_MUL, whole, scale), root));
}

static tr_node *expansion(tr_builder *b, const tr_node *n, bool has_fma) {
    tr_node *x = tr_original(n->in[0]), *y = tr_original(n->in[n->count - 1]);
    bool real = tr_is_float(x->type);
    switch (n->op) {
    case TR_ABS: return real ? NULL : absolute(b, x);
    case TR_FLOORDIV:
    case TR_MOD:
        return real ? divide_floats(b, n->op, x, y, has_fma) : divide_integers(b, n->op, x, y);
    case TR_RAW_DIV:
    case TR_RAW_MOD: return real ? NULL : divide_integers(b, n->op, x, y);
    case TR_SHL:
    case TR_SHR:
    case TR_BIT_SHR: return shift(b, n->op, x, y);
    case TR_CAST: return real && !tr_is_float(n->type) ? saturate(b, n->type, x) : NULL;
    case TR_POWI: return integer_power(b, x, y);
    case TR_POW: return power_of_root(b, x, y);
    case TR_RSQRT: return tr_binary(b, TR_DIV, tr_number(b, x, 1), tr_unary(b, TR_SQRT, x));
    default: return NULL;
    }
}

/* Whether a remainder is zero does not depend on which way the quotient is rounded. */
static void truncate_tested_remainders(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if ((!tr_is_op(n, TR_EQ) && !tr_is_op(n, TR_NE)) || !tr_is_int(n->in[1], 0)) continue;
        tr_node *rest = n->in[0];
        if (tr_is_op(rest, TR_MOD) && tr_is_integer(rest->type) && rest->uses == 1 &&
            rest->in[1]->kind != TR_CONST)
            rest->op = TR_RAW_MOD;
    }
}

void tr_expand_operators(tr_ir *ir, bool has_fma) {
    truncate_tested_remainders(ir);
    if (tr_has_vectors(ir)) tr_narrow_integers(ir);
    TR_EACH_INSIDE (n, &ir->body) {
        tr_builder b = tr_before(ir, n);
        tr_node *expanded = n->kind == TR_OP ? expansion(&b, n, has_fma) : NULL;
        if (expanded) tr_replace(ir, n, expanded);
    }
}
