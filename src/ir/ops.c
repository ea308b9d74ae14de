#include "ir/ops.h"

#include <math.h>

#define AS_ROW(id, name, symbol, arity, flags, cost, s, u, f, c, ...)                              \
    [TR_##id] = {name, symbol, arity, flags, cost, s, u, f, c},
const tr_op_info tr_ops[TR_OP_COUNT] = {TR_OPS(AS_ROW)};

bool tr_op_accepts(tr_op op, tr_type type) {
    return tr_op_has(op, tr_is_float(type) ? TR_FLOATS : type == TR_BOOL ? TR_BOOLS : TR_INTS);
}

const char *tr_op_spelling(tr_op op) {
    return tr_ops[op].symbol ? tr_ops[op].symbol : tr_ops[op].name;
}

static tr_wide multiply(tr_wide a, tr_wide b) {
    uint64_t wrapped = (uint64_t)a * (uint64_t)b;
    return wrapped;
}

static bool in_width(tr_type t, tr_wide shift) { return shift >= 0 && shift < tr_types[t].bits; }
static double rounded(tr_type t, double value) { return tr_bits_float(tr_float_bits(t, value)); }

static uint64_t low_bits(tr_type t, tr_wide a) {
    return tr_wrap(tr_int_type(tr_types[t].bits, false), (uint64_t)a);
}

static tr_wide floor_divide(tr_wide a, tr_wide b) {
    return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : a;
}

/* Python's `%` and `//`, but for a divisor of zero. lower/expand.c gives the same values. */
static bool has_other_sign(double rest, double b) { return rest != 0 && (rest < 0) != (b < 0); }

static double float_remainder(double a, double b) {
    double rest = fmod(a, b);
    return copysign(has_other_sign(rest, b) ? rest + b : rest, b);
}

static double float_quotient(double a, double b) {
    if (b == 0) return a / b;
    double rest = fmod(a, b), near = (a - rest) / b - has_other_sign(rest, b), below = floor(near);
    return copysign(below + (near - below > 0.5), a / b);
}

static double fused(tr_type t, const tr_bits *operands) {
    double a = tr_bits_float(operands[0]), b = tr_bits_float(operands[1]),
           c = tr_bits_float(operands[2]);
    return t == TR_F64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
}

#define INTEGER_CASE(id, name, symbol, arity, flags, cost, s, u, f, c, integer, real)              \
    case TR_##id: return (integer);
static tr_wide integer_value(tr_op op, tr_type t, tr_wide a, tr_wide b) {
    switch (op) {
        TR_OPS(INTEGER_CASE) /* NOLINT(bugprone-branch-clone) */
    case TR_OP_COUNT: break;
    }
    return 0;
}

#define FLOAT_CASE(id, name, symbol, arity, flags, cost, s, u, f, c, integer, real)                \
    case TR_##id: return (real);
static double float_value(tr_op op, tr_type t, double a, double b) {
    switch (op) {
        TR_OPS(FLOAT_CASE) /* NOLINT(bugprone-branch-clone) */
    case TR_OP_COUNT: break;
    }
    return 0;
}

tr_bits tr_convert(tr_type to, tr_type from, tr_bits value) {
    if (!tr_is_float(from)) {
        tr_wide exact = tr_bits_int(from, value);
        if (to == TR_F32) return tr_float_bits(to, (float)exact); /* Rounds once, not twice. */
        if (tr_is_float(to)) return tr_float_bits(to, (double)exact);
        return to == TR_BOOL ? value != 0 : tr_wrap(to, value);
    }
    double real = tr_bits_float(value);
    if (tr_is_float(to)) return tr_float_bits(to, real);
    if (to == TR_BOOL) return real != 0;
    if (isnan(real)) return 0;
    if (real <= (double)tr_type_min(to)) return (tr_bits)tr_type_min(to);
    return (tr_bits)(real >= (double)tr_type_max(to) ? tr_type_max(to) : (tr_wide)real);
}

static tr_bits integer_power(tr_type type, tr_bits base, tr_wide exponent) {
    const tr_type types[] = {type, type};
    tr_bits one = tr_convert(type, TR_I32, 1), result = one;
    for (tr_wide n = exponent < 0 ? -exponent : exponent; n; n >>= 1) {
        if (n & 1) result = tr_evaluate(TR_MUL, type, types, (tr_bits[]){result, base});
        base = tr_evaluate(TR_MUL, type, types, (tr_bits[]){base, base});
    }
    if (exponent >= 0 || !tr_is_float(type)) return result;
    return tr_evaluate(TR_DIV, type, types, (tr_bits[]){one, result});
}

tr_bits tr_evaluate(tr_op op, tr_type type, const tr_type *types, const tr_bits *operands) {
    tr_type t = types[0];
    tr_bits a = operands[0], b = tr_ops[op].arity > 1 ? operands[1] : 0;
    if (op == TR_SELECT) return a ? b : operands[2];
    if (op == TR_FMA) return tr_float_bits(type, fused(type, operands));
    if (op == TR_CAST) return tr_convert(type, t, a);
    if (op == TR_POWI) return integer_power(type, a, tr_bits_int(types[1], b));
    if (op == TR_BIT_CAST) {
        char memory[sizeof a];
        tr_write_element(t, memory, a);
        return tr_read_element(type, memory);
    }
    if (!tr_is_float(t))
        return tr_wrap(type, (uint64_t)integer_value(op, t, tr_bits_int(t, a), tr_bits_int(t, b)));
    double result = float_value(op, t, tr_bits_float(a), tr_bits_float(b));
    return type == TR_BOOL ? result != 0 : tr_float_bits(type, result);
}

static const struct {
    tr_op op;
    const char *name;
} reducers[] = {
    [TR_SUM] = {TR_ADD, "sum"},
    [TR_PRODUCT] = {TR_MUL, "product"},
    [TR_LEAST] = {TR_MIN, "minimum"},
    [TR_GREATEST] = {TR_MAX, "maximum"},
    [TR_ALL_BITS] = {TR_AND, "bitwise and"},
    [TR_ANY_BITS] = {TR_OR, "bitwise or"},
    [TR_ODD_BITS] = {TR_XOR, "bitwise xor"},
};

tr_reducer tr_op_reducer(tr_op op) {
    for (int r = TR_SUM; r < TR_COUNT(reducers); r++)
        if (reducers[r].op == op) return (tr_reducer)r;
    return op == TR_SUB ? TR_SUM : TR_NO_REDUCER;
}

tr_op tr_reducer_op(tr_reducer reducer) { return reducers[reducer].op; }
const char *tr_reducer_name(tr_reducer reducer) { return reducers[reducer].name; }
