/* Constants and operators. Where C would leave a result undefined, as it does when a signed sum
 * overflows, a helper function defines it. */
#include "emit/printer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char plain_typedefs[] = "#ifdef __cplusplus\n"
                                     "typedef bool u1;\n"
                                     "#else\n"
                                     "typedef _Bool u1;\n"
                                     "#endif\n"
                                     "typedef signed char i8;\n"
                                     "typedef unsigned char u8;\n"
                                     "typedef short i16;\n"
                                     "typedef unsigned short u16;\n"
                                     "typedef int i32;\n"
                                     "typedef unsigned u32;\n"
                                     "typedef long long i64;\n"
                                     "typedef unsigned long long u64;\n"
                                     "typedef float f32;\n"
                                     "typedef double f64;\n";

const char *tr_print_prelude(tr_printer *p) {
    return tr_format(p->cx, "%s%s%s", p->dialect->typedefs ? p->dialect->typedefs : plain_typedefs,
                     p->prelude.length ? "\n" : "", tr_text_string(&p->prelude));
}

const char *tr_add_helper(tr_printer *p, const char *result, const char *stem, tr_type type,
                          const char *format, ...) {
    const char *name = tr_format(p->cx, "%s_%s", stem, tr_type_name(type));
    if (tr_find_name(&p->helpers, name)) return name;
    tr_set_name(p->cx, &p->helpers, name, p);
    va_list args;
    va_start(args, format);
    tr_write(&p->prelude, "%s %s%s%s", p->dialect->qualifier, result, *result ? " " : "", name);
    tr_vwrite(&p->prelude, format, args);
    tr_write(&p->prelude, "\n");
    va_end(args);
    return name;
}

static tr_type unsigned_type(tr_type type) { return tr_int_type(8 * tr_types[type].bytes, false); }

const char *tr_bit_cast_text(tr_printer *p, tr_type to, tr_type from, const char *value) {
    const char *result = tr_type_name(to), *source = tr_type_name(from);
    const char *helper =
        tr_add_helper(p, result, tr_format(p->cx, "%s_as", source), to,
                      "(%s a) { %s b; memcpy(&b, &a, sizeof b); return b; }", source, result);
    return tr_format(p->cx, "%s(%s)", helper, value);
}

const char *tr_to_bits_text(tr_printer *p, const tr_node *n) {
    if (tr_is_float(n->type)) return tr_bit_cast_text(p, TR_U64, TR_F64, tr_text_of(p, n));
    return tr_format(p->cx, "(u64)%s", tr_operand_text(p, n));
}

const char *tr_from_bits_text(tr_printer *p, tr_type type, const char *bits) {
    if (tr_is_float(type)) bits = tr_bit_cast_text(p, TR_F64, TR_U64, bits);
    return type == TR_F64 ? bits : tr_format(p->cx, "(%s)%s", tr_type_name(type), bits);
}

/* ---- Constants ---- */

static const char *special_float(tr_printer *p, tr_type type, tr_bits bits) {
    double value = tr_bits_float(bits);
    tr_bits stored = 0;
    tr_write_element(type, &stored, isinf(value) ? tr_float_bits(type, INFINITY) : bits);
    const char *exact =
        tr_bit_cast_text(p, type, unsigned_type(type), tr_format(p->cx, "0x%" PRIX64 "u", stored));
    if (isnan(value) && bits != tr_float_bits(type, NAN)) return exact;
    const char *helper = tr_add_helper(p, tr_type_name(type), isnan(value) ? "nan" : "infinity",
                                       type, "(void) { return %s; }", exact);
    return tr_format(p->cx, "%s%s()", value < 0 ? "-" : "", helper);
}

const char *tr_float_digits(tr_ctx *cx, tr_type type, tr_bits bits) {
    double value = tr_bits_float(bits);
    char digits[TR_NUMBER_BYTES];
    tr_format_number(digits, type, bits);
    locale_t before = tr_use_c_locale();
    /* Those digits are right if read as an f64 and rounded again, which is not how C reads them. */
    if (type == TR_F32 && strtof(digits, NULL) != value)
        snprintf(digits, sizeof digits, "%.8e", value);
    uselocale(before);
    return tr_format(cx, "%s", digits);
}

static const char *float_text(tr_printer *p, tr_type type, tr_bits bits) {
    if (!isfinite(tr_bits_float(bits))) return special_float(p, type, bits);
    return tr_format(p->cx, "%s%s", tr_float_digits(p->cx, type, bits), type == TR_F32 ? "f" : "");
}

const char *tr_constant_text(tr_printer *p, tr_type type, tr_bits bits) {
    if (tr_is_float(type)) return float_text(p, type, bits);
    if (type == TR_U32 || type == TR_U64)
        return tr_format(p->cx, "%" PRIu64 "%s", bits, type == TR_U32 ? "u" : "ull");
    const char *suffix = type == TR_I64 ? "ll" : "";
    /* C has no negative literals, and the least value's magnitude does not fit its type. */
    if (type >= TR_I32 && (int64_t)bits == tr_type_min(type))
        return tr_format(p->cx, "(%" PRId64 "%s - 1)", (int64_t)bits + 1, suffix);
    return tr_format(p->cx, "%" PRId64 "%s", (int64_t)bits, suffix);
}

/* ---- Operands ---- */

tr_expression tr_expression_of(tr_printer *p, const tr_node *n) {
    if (n->kind == TR_PARAM || n->kind == TR_EXTENT) return (tr_expression){tr_input_name(p, n)};
    if (n->kind != TR_CONST) return tr_printed(p, n)->value;
    const char *text = p->syntax->constant(p, n->type, n->bits);
    return (tr_expression){text, text[0] == '-' ? TR_PREFIX : TR_TIGHT};
}

const char *tr_bound_within(tr_printer *p, const tr_node *n, tr_binding_power loosest) {
    tr_expression x = tr_expression_of(p, n);
    return x.power > loosest ? tr_format(p->cx, "(%s)", x.text) : x.text;
}

const char *tr_text_of(tr_printer *p, const tr_node *n) { return tr_expression_of(p, n).text; }

const char *tr_operand_text(tr_printer *p, const tr_node *n) {
    return tr_bound_within(p, n, TR_PREFIX);
}

/* ---- Operators ---- */

static tr_expression call(tr_printer *p, const char *function, const tr_node *n) {
    tr_text text = {.cx = p->cx};
    tr_write(&text, "%s(", function);
    for (int i = 0; i < n->count; i++) tr_write(&text, i ? ", %s" : "%s", tr_text_of(p, n->in[i]));
    tr_write(&text, ")");
    return (tr_expression){text.bytes};
}

static tr_expression prefix(tr_printer *p, const char *symbol, const tr_node *x) {
    const char *operand = tr_bound_within(p, x, TR_TIGHT);
    return (tr_expression){tr_format(p->cx, "%s%s", symbol, operand), TR_PREFIX};
}

static tr_expression infix(tr_printer *p, const char *symbol, const tr_node *n) {
    tr_binding_power power = TR_LOOSE, left = TR_PREFIX, right = TR_PREFIX;
    if (n->op == TR_ADD || n->op == TR_SUB) {
        power = left = TR_TERMS;
        right = TR_FACTORS;
    } else if (n->op == TR_MUL || n->op == TR_DIV || n->op == TR_RAW_DIV) {
        power = left = TR_FACTORS;
    } else if (n->op == TR_AND || n->op == TR_OR) {
        left = right = n->type == TR_BOOL ? TR_RELATION : TR_PREFIX;
    } else if (n->type == TR_BOOL) {
        power = TR_RELATION;
        left = right = n->in[0]->type == TR_BOOL ? TR_TIGHT : TR_TERMS;
    }
    const char *a = tr_bound_within(p, n->in[0], left), *b = tr_bound_within(p, n->in[1], right);
    return (tr_expression){tr_format(p->cx, "%s %s %s", a, symbol, b), power};
}

static tr_expression offset_index(tr_printer *p, const tr_node *n) {
    int64_t offset = (int64_t)n->in[1]->bits;
    return (tr_expression){tr_format(p->cx, "%s %c %" PRId64, tr_operand_text(p, n->in[0]),
                                     offset < 0 ? '-' : '+', offset < 0 ? -offset : offset),
                           TR_TERMS};
}

/* The body of the helper for an operator on integers or bools, or NULL if C's own will do. */
static const char *helper_body(tr_ctx *cx, tr_op op, tr_type type) {
    const char *t = tr_type_name(type), *u = tr_type_name(unsigned_type(type));
    const char *wide = type >= TR_I64 ? "u64" : "u32"; /* A narrower one would promote to int. */
    bool wraps = type == TR_U32 || type == TR_U64;
    switch (op) {
    case TR_ADD:
    case TR_SUB:
    case TR_MUL:
    case TR_SHL:
        return wraps ? NULL
                     : tr_format(cx, "return (%s)((%s)a %s (%s)b);", t, wide, tr_ops[op].c, wide);
    case TR_NEG: return tr_format(cx, "return (%s)(0 - (%s)a);", t, wide);
    case TR_NOT: return type < TR_I32 ? tr_format(cx, "return (%s)~a;", t) : NULL;
    case TR_BIT_SHR: return wraps ? NULL : tr_format(cx, "return (%s)((%s)a >> b);", t, u);
    case TR_MIN: return "return a < b ? a : b;";
    case TR_MAX: return "return a > b ? a : b;";
    case TR_POPCNT:
        return tr_format(cx, "%s n = 0; for (%s b = (%s)a; b; b &= b - 1) n++; return n;", t, wide,
                         u);
    case TR_CTZ:
        return tr_format(cx, "%s n = 0; while (n < %d && !((%s)a >> n & 1)) n++; return n;", t,
                         tr_types[type].bits, wide);
    default: return NULL;
    }
}

static tr_expression cast(tr_printer *p, tr_type to, const tr_node *n) {
    const char *t = tr_type_name(to), *from = tr_type_name(n->in[0]->type);
    if (!tr_is_float(n->in[0]->type) || !tr_is_integer(to))
        return (tr_expression){tr_format(p->cx, "(%s)%s", t, tr_operand_text(p, n->in[0])),
                               TR_PREFIX};
    /* The result for a float out of range is never used, but C may not even compute it. */
    tr_type real = n->in[0]->type;
    const char *least = float_text(p, real, tr_float_bits(real, (double)tr_type_min(to)));
    const char *beyond = float_text(p, real, tr_float_bits(real, (double)(tr_type_max(to) + 1)));
    return call(p,
                tr_add_helper(p, t, tr_format(p->cx, "%s_to", from), to,
                              "(%s a) { return a >= %s && a < %s ? (%s)a : 0; }", from, least,
                              beyond, t),
                n);
}

static tr_expression choice(tr_printer *p, const tr_node *n) {
    const char *parts[3];
    for (int i = 0; i < 3; i++) parts[i] = tr_bound_within(p, n->in[i], TR_RELATION);
    return (tr_expression){tr_format(p->cx, "%s ? %s : %s", parts[0], parts[1], parts[2]),
                           TR_LOOSE};
}

static tr_expression from_table(tr_printer *p, const tr_node *n) {
    tr_type type = n->in[0]->type;
    const char *t = tr_type_name(type), *spelling = tr_ops[n->op].c;
    const char *body = tr_is_float(type) ? NULL : helper_body(p->cx, n->op, type);
    if (body) {
        const char *second = n->count == 2 ? tr_format(p->cx, ", %s b", t) : "";
        return call(
            p, tr_add_helper(p, t, tr_ops[n->op].name, type, "(%s a%s) { %s }", t, second, body),
            n);
    }
    bool is_function = spelling[0] >= 'a' && spelling[0] <= 'z';
    if (!spelling[0] || (is_function && !tr_is_float(type)))
        tr_fail_with(p->cx, TR_INTERNAL_ERROR, "a fault in treadle: '%s' was not expanded",
                     tr_ops[n->op].name);
    if (is_function)
        return call(p, tr_format(p->cx, "%s%s", spelling, type == TR_F32 ? "f" : ""), n);
    return n->count == 1 ? prefix(p, spelling, n->in[0]) : infix(p, spelling, n);
}

static tr_expression operation(tr_printer *p, const tr_node *n) {
    const tr_node *x = n->in[0];
    if (tr_printed(p, n)->folded && tr_is_offset_index(p, n)) return offset_index(p, n);
    bool logical = n->type == TR_BOOL;
    switch (n->op) {
    case TR_CAST: return cast(p, n->type, n);
    case TR_BIT_CAST:
        return (tr_expression){tr_bit_cast_text(p, n->type, x->type, tr_text_of(p, x))};
    case TR_SELECT: return choice(p, n);
    case TR_NOT: return logical ? prefix(p, "!", x) : from_table(p, n);
    case TR_AND: return logical ? infix(p, "&&", n) : from_table(p, n);
    case TR_OR: return logical ? infix(p, "||", n) : from_table(p, n);
    case TR_XOR: return logical ? infix(p, "!=", n) : from_table(p, n);
    default: return from_table(p, n);
    }
}

static const char *declaration(tr_printer *p, tr_type type, const char *name, bool is_constant) {
    return tr_format(p->cx, "%s%s %s", is_constant ? "const " : "", tr_type_name(type), name);
}

static const char *zero(tr_type type) { return "0"; }

const tr_syntax tr_c_syntax = {.name_ending = "",
                               .endless_loop = "for (;;)",
                               .discard = "(void)(%s);",
                               .discard_effect = "%s;",
                               .declaration = declaration,
                               .zero = zero,
                               .constant = tr_constant_text,
                               .operation = operation};
