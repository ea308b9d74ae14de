/* Constants, operators and declarations in WGSL.
 *
 * A shader's compiler may regroup float arithmetic, and assume that no value is infinite or NaN. So
 * each result passes through an integer operation with a zero that it cannot know. */
#include "emit/printer.h"
#include "emit/wgsl.h"

#include <inttypes.h>
#include <math.h>

static const char *type_text(tr_type type) { return type == TR_BOOL ? "bool" : tr_type_name(type); }
static tr_type unsigned_like(tr_type type) { return tr_int_type(tr_types[type].bits, false); }

static const char *declaration(tr_printer *p, tr_type type, const char *name, bool is_constant) {
    return is_constant ? tr_format(p->cx, "let %s", name)
                       : tr_format(p->cx, "var %s: %s", name, type_text(type));
}

static const char *zero(tr_type type) { return type == TR_BOOL ? "false" : "0"; }

static const char *bit_cast(tr_printer *p, tr_type type, const char *value) {
    return tr_format(p->cx, "bitcast<%s>(%s)", type_text(type), value);
}

static const char *hidden_bits(tr_printer *p, tr_type type, const char *bits) {
    return bit_cast(
        p, type,
        tr_format(p->cx, tr_types[type].bits == 64 ? "%s ^ u64(tr_zero)" : "%s ^ tr_zero", bits));
}

static const char *hider(tr_printer *p, tr_type type) {
    const char *t = type_text(type);
    return tr_add_helper(p, "", "exact", type, "(a: %s) -> %s { return %s; }", t, t,
                         hidden_bits(p, type, bit_cast(p, unsigned_like(type), "a")));
}

/* Mesa 22 gets the comparison of a widened integer with a constant wrong, so that is hidden too. */
const char *tr_hide_value(tr_printer *p, const tr_node *n) {
    if (n->kind != TR_OP || n->op == TR_SELECT || n->op == TR_BIT_CAST || n->op == TR_ABS)
        return NULL;
    bool widens = n->op == TR_CAST && n->in[0]->type == TR_I32 && tr_types[n->type].bits == 64;
    return tr_is_float(n->type) || widens ? hider(p, n->type) : NULL;
}

/* ---- Constants ---- */

static const char *constant(tr_printer *p, tr_type type, tr_bits bits) {
    static const char *const suffixes[] = {[TR_I32] = "i",  [TR_U32] = "u", [TR_I64] = "li",
                                           [TR_U64] = "lu", [TR_F32] = "f", [TR_F64] = "lf"};
    const char *suffix = suffixes[type];
    if (type == TR_BOOL) return bits ? "true" : "false";
    if (tr_is_signed(type) && !tr_is_float(type)) {
        if ((int64_t)bits != tr_type_min(type))
            return tr_format(p->cx, "%" PRId64 "%s", (int64_t)bits, suffix);
        return tr_format(p->cx, "(%" PRId64 "%s - 1%s)", (int64_t)bits + 1, suffix, suffix);
    }
    if (!tr_is_float(type)) return tr_format(p->cx, "%" PRIu64 "%s", bits, suffix);
    double value = tr_bits_float(bits);
    if (type == TR_F64 ? isnormal(value) : isnormal((float)value) && fabs(value) < 0x1p127)
        return tr_format(p->cx, "%s%s", tr_float_digits(p->cx, type, bits), suffix);
    tr_bits stored = 0;
    tr_write_element(type, &stored, bits);
    return hidden_bits(p, type,
                       tr_format(p->cx, "0x%" PRIX64 "%s", stored, suffixes[unsigned_like(type)]));
}

/* ---- Operators. WGSL gives few of them a precedence, so every operand but the simplest has brackets. ---- */

static tr_expression call(tr_printer *p, const char *function, const char *arguments) {
    return (tr_expression){tr_format(p->cx, "%s(%s)", function, arguments)};
}

static tr_expression infix(tr_printer *p, const char *a, const char *symbol, const char *b) {
    return (tr_expression){tr_format(p->cx, "%s %s %s", a, symbol, b), TR_LOOSE};
}

static tr_expression prefix(tr_printer *p, const char *symbol, const tr_node *x) {
    return (tr_expression){tr_format(p->cx, "%s%s", symbol, tr_bound_within(p, x, TR_TIGHT)),
                           TR_PREFIX};
}

/* An integer changes its width first, so that it is extended by its own sign. */
static const char *converted(tr_printer *p, tr_type to, const tr_node *x) {
    const char *text = tr_text_of(p, x);
    if (x->type == TR_BOOL && tr_types[to].bits == 64) text = call(p, "u32", text).text;
    if (!tr_is_integer(to) || !tr_is_integer(x->type)) return call(p, type_text(to), text).text;
    tr_type resized = tr_int_type(tr_types[to].bits, tr_is_signed(x->type));
    if (resized != x->type) text = call(p, type_text(resized), text).text;
    return resized == to ? text : bit_cast(p, to, text);
}

/* A float that is met twice, or is a constant divisor, would invite a rule for real numbers. */
static const char *second_operand(tr_printer *p, const tr_node *n) {
    const tr_node *y = n->in[1];
    bool invites = y == n->in[0] || (n->op == TR_DIV && y->kind == TR_CONST);
    if (tr_is_float(y->type) && invites) return call(p, hider(p, y->type), tr_text_of(p, y)).text;
    return tr_operand_text(p, y);
}

/* It has brackets even among arguments, where `a < b, c > d` would be read as a template. `!=` on
 * floats is false for NaN on some adapters. */
static tr_expression comparison(tr_printer *p, const tr_node *n) {
    const char *a = tr_operand_text(p, n->in[0]), *b = second_operand(p, n);
    if (n->in[0]->type == TR_BOOL && n->op != TR_EQ && n->op != TR_NE) {
        a = call(p, "u32", a).text;
        b = call(p, "u32", b).text;
    }
    if (n->op == TR_NE && tr_is_float(n->in[0]->type))
        return (tr_expression){tr_format(p->cx, "!(%s == %s)", a, b), TR_PREFIX};
    return call(p, "", infix(p, a, tr_ops[n->op].c, b).text);
}

/* The count must be a u32. */
static tr_expression shift(tr_printer *p, const tr_node *n) {
    const tr_node *x = n->in[0], *y = n->in[1];
    const char *count = y->kind == TR_CONST
                            ? constant(p, TR_U32, y->bits % (tr_bits)tr_types[x->type].bits)
                        : y->type == TR_U32 ? tr_operand_text(p, y)
                                            : converted(p, TR_U32, y);
    if (n->op != TR_BIT_SHR || !tr_is_signed(x->type))
        return infix(p, tr_operand_text(p, x), tr_ops[n->op].c, count);
    const char *bits = converted(p, unsigned_like(x->type), x);
    return (tr_expression){bit_cast(p, x->type, infix(p, bits, ">>", count).text)};
}

static tr_expression logic(tr_printer *p, const tr_node *n) {
    if (n->op == TR_NOT) return prefix(p, "!", n->in[0]);
    const char *symbol = n->op == TR_XOR ? "!=" : n->op == TR_AND || n->op == TR_MIN ? "&" : "|";
    return infix(p, tr_operand_text(p, n->in[0]), symbol, tr_operand_text(p, n->in[1]));
}

static tr_expression built_in(tr_printer *p, const tr_node *n) {
    static const char *const names[TR_OP_COUNT] = {[TR_ABS] = "abs",
                                                   [TR_MIN] = "min",
                                                   [TR_MAX] = "max",
                                                   [TR_SQRT] = "sqrt",
                                                   [TR_FLOOR] = "floor",
                                                   [TR_CEIL] = "ceil",
                                                   [TR_RINT] = "round",
                                                   [TR_POPCNT] = "countOneBits",
                                                   [TR_CTZ] = "countTrailingZeros"};
    if (!names[n->op])
        tr_fail(p->cx, n->at, "WebGPU has no '%s' for %s", tr_ops[n->op].name,
                tr_type_name(n->type));
    const char *x = tr_text_of(p, n->in[0]);
    return call(p, names[n->op],
                n->count == 1 ? x : tr_format(p->cx, "%s, %s", x, tr_text_of(p, n->in[1])));
}

static tr_expression operation(tr_printer *p, const tr_node *n) {
    const tr_node *x = n->in[0];
    if (n->op == TR_CAST) return (tr_expression){converted(p, n->type, x)};
    if (n->op == TR_BIT_CAST) return (tr_expression){bit_cast(p, n->type, tr_text_of(p, x))};
    if (n->op == TR_SELECT) {
        const char *no = tr_text_of(p, n->in[2]), *yes = tr_text_of(p, n->in[1]);
        return call(p, "select", tr_format(p->cx, "%s, %s, %s", no, yes, tr_text_of(p, x)));
    }
    if (tr_op_has(n->op, TR_COMPARES)) return comparison(p, n);
    if (tr_op_has(n->op, TR_SHIFTS)) return shift(p, n);
    if (n->type == TR_BOOL) return logic(p, n);
    if (n->op == TR_NEG && (n->type == TR_U32 || n->type == TR_U64))
        return infix(p, constant(p, n->type, 0), "-", tr_operand_text(p, x));
    const char *symbol = tr_ops[n->op].c;
    if (!symbol[0] || (symbol[0] >= 'a' && symbol[0] <= 'z')) return built_in(p, n);
    if (n->count == 1) return prefix(p, symbol, x);
    const char *left = tr_operand_text(p, x);
    return infix(p, left, symbol, second_operand(p, n));
}

/* No keyword or built-in name ends in an underscore. */
const tr_syntax tr_wgsl_syntax = {.name_ending = "_",
                                  .endless_loop = "loop",
                                  .discard = "_ = %s;",
                                  .discard_effect = "_ = %s;",
                                  .braces_every_branch = true,
                                  .declaration = declaration,
                                  .zero = zero,
                                  .constant = constant,
                                  .operation = operation};
