/* Arithmetic on constants, which is Python's: exact integers and 64-bit floats. */
#include "front/evaluate.h"

#include <math.h>

static bool power_of_integers(tr_wide base, tr_wide exponent, tr_wide *out) {
    for (*out = 1; exponent; exponent >>= 1) {
        if ((exponent & 1) && __builtin_mul_overflow(*out, base, out)) return false;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return false;
    }
    return true;
}

/* False if the result is too large to hold here. */
static bool exact_integers(tr_op op, tr_wide a, tr_wide b, tr_wide *out) {
    if (b == -1 && (op == TR_FLOORDIV || op == TR_MOD))
        return !__builtin_mul_overflow(a, op == TR_MOD ? 0 : -1, out);
    switch (op) {
    case TR_NEG: return !__builtin_sub_overflow(0, a, out);
    case TR_ABS: return !__builtin_mul_overflow(a, a < 0 ? -1 : 1, out);
    case TR_ADD: return !__builtin_add_overflow(a, b, out);
    case TR_SUB: return !__builtin_sub_overflow(a, b, out);
    case TR_MUL: return !__builtin_mul_overflow(a, b, out);
    case TR_POW: return power_of_integers(a, b, out);
    case TR_SHL: return power_of_integers(2, b, out) && !__builtin_mul_overflow(a, *out, out);
    case TR_SHR: *out = a >> (b >= 0 && b < 127 ? b : 127); break;
    case TR_FLOORDIV: *out = a / b - (a % b != 0 && (a < 0) != (b < 0)); break;
    case TR_MOD: *out = a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); break;
    case TR_NOT: *out = ~a; break;
    case TR_AND: *out = a & b; break;
    case TR_OR: *out = a | b; break;
    case TR_XOR: *out = a ^ b; break;
    case TR_MIN: *out = TR_MIN(a, b); break;
    case TR_MAX: *out = TR_MAX(a, b); break;
    default: return false;
    }
    return true;
}

static tr_value fold_floats(tr_op op, double a, double b) {
    tr_type type = tr_op_has(op, TR_COMPARES) ? TR_BOOL : TR_F64;
    tr_bits operands[] = {tr_float_bits(TR_F64, a), tr_float_bits(TR_F64, b), 0};
    tr_bits result = tr_evaluate(op, type, (tr_type[]){TR_F64, TR_F64}, operands);
    if (type == TR_BOOL) return tr_bool_value(result);
    double real = tr_bits_float(result);
    bool whole = tr_op_has(op, TR_ROUNDS) && fabs(real) < 0x1p126;
    return whole ? tr_int_value((tr_wide)real) : tr_float_value(real);
}

tr_folding tr_fold_numbers(tr_op op, const tr_value *x, const tr_value *y, tr_value *out) {
    double a = tr_real_of(x), b = tr_real_of(y);
    if (((op == TR_DIV || op == TR_FLOORDIV || op == TR_MOD) && b == 0) ||
        (op == TR_POW && a == 0 && b < 0))
        return TR_DIVIDES_BY_ZERO;
    bool whole = tr_is_whole(x) && tr_is_whole(y);
    if (!whole && !tr_op_has(op, TR_FLOATS)) return TR_NEEDS_INTEGERS;
    if (whole && tr_op_has(op, TR_SHIFTS) && b < 0) return TR_SHIFTS_BACKWARDS;

    tr_wide i = x->number.integer, j = y->number.integer, exact;
    if (whole && tr_op_has(op, TR_COMPARES)) {
        *out = fold_floats(op, (i > j) - (i < j), 0);
    } else if (whole && (tr_op_has(op, TR_INTS) || (op == TR_POW && j >= 0))) {
        if (!exact_integers(op, i, j, &exact)) return TR_NOT_FOLDED;
        bool logical = tr_op_has(op, TR_BOOLS) && op != TR_NOT &&
                       x->number.kind == TR_BOOL_LITERAL && y->number.kind == TR_BOOL_LITERAL;
        *out = logical ? tr_bool_value(exact) : tr_int_value(exact);
    } else {
        *out = fold_floats(op, a, b);
    }
    return TR_FOLDED;
}
