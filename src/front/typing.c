/* typing.c: give every node a type.
 *     s = 0; s += x[i] * 0.1     =>     var s: f64; s = 0.0; s += x[i] * 0.1      for f64 data
 * A local widens to hold what is assigned to it, perhaps further down, so types are taken to a
 * fixed point. A float literal is "weak": it stays an f64 until it meets the type it is to take. */
#include "front/typing.h"

#include "ir/propagate.h"

#include <math.h>

tr_integers tr_all_integers(tr_type type) {
    if (tr_is_float(type)) return (tr_integers){TR_NO_INTEGER};
    return (tr_integers){(double)TR_MAX(tr_type_max(type), -tr_type_min(type)), tr_is_signed(type)};
}

tr_term tr_term_of(const tr_solver *s, tr_node *n) {
    n = tr_original(n);
    if (n->id >= s->known || (!n->block && n->kind != TR_LITERAL))
        return (tr_term){n->type, .integers = tr_all_integers(n->type)};
    bool is_integer = n->kind == TR_LITERAL && n->literal->kind == TR_INT_LITERAL;
    return (tr_term){n->type, s->facts[n->id].weak,
                     is_integer && !tr_is_float(n->type) ? n->literal : NULL,
                     s->facts[n->id].integers};
}

tr_type tr_natural_type(const tr_solver *s, tr_term x) {
    return x.weak ? s->ir->options.default_float : x.type;
}

tr_type tr_float_to_hold(tr_type type, double most) {
    return TR_MAX(type, most < 0x1p11 ? TR_F16 : most < 0x1p24 ? TR_F32 : TR_F64);
}

bool tr_differ_in_sign(tr_type x, tr_type y) {
    return tr_is_integer(x) && tr_is_integer(y) && tr_is_signed(TR_MIN(x, y)) &&
           !tr_is_signed(TR_MAX(x, y));
}

/* ---- Operators ---- */

/* No integer operand or result of the operator is greater in magnitude, unless it wraps. */
static double most_from(tr_op op, double x, double y) {
    switch (op) {
    case TR_ADD:
    case TR_SUB: return x + y;
    case TR_MUL: return x * y;
    case TR_POW: return TR_MAX(pow(x, y), 1);
    default: return tr_op_has(op, TR_FLOATS) ? TR_MAX(x, y) : INFINITY;
    }
}

tr_integers tr_integers_from(tr_op op, tr_type type, tr_term x, tr_term y) {
    tr_integers a = x.integers, b = y.integers;
    bool keeps_integers = tr_op_has(op, TR_INTS | TR_ROUNDS) || op == TR_POW;
    if (!keeps_integers || a.most == TR_NO_INTEGER || b.most == TR_NO_INTEGER)
        return tr_all_integers(type);
    bool negates = op == TR_SUB || op == TR_NEG || op == TR_NOT;
    tr_integers result = {most_from(op, a.most, b.most),
                          negates || a.may_be_negative || b.may_be_negative};
    /* A float stands for an integer of the operands' width, which would have wrapped by here. */
    tr_integers all = tr_is_float(type)
                          ? (tr_integers){TR_MAX(a.most, b.most) > 0x1p32 ? 0x1p64 : 0x1p32, true}
                          : tr_all_integers(type);
    if (result.may_be_negative && !all.may_be_negative) return all;
    result.most = TR_MIN(result.most, all.most);
    return result;
}

/* Whether the two make a weak value, as in `0.1 if c else 0`. */
static bool stay_weak(tr_term x, tr_term y) {
    return (x.weak || y.weak) && (x.weak || x.literal) && (y.weak || y.literal);
}

/* The enumeration is in order of promotion. */
static tr_type promote(const tr_solver *s, tr_term x, tr_term y) {
    if (stay_weak(x, y)) return TR_F64;
    for (int side = 0; side < 2; side++) {
        tr_term a = side ? y : x, b = side ? x : y;
        if (a.weak && tr_is_float(b.type)) return b.type;
        /* A literal too large for the default type need not widen an operand that can hold it. */
        if (a.literal && a.type != s->ir->options.default_int && tr_is_integer(b.type) &&
            tr_type_holds(b.type, a.literal->integer))
            return b.type;
    }
    return TR_MAX(tr_natural_type(s, x), tr_natural_type(s, y));
}

static bool has_64_bits(tr_term x) { return !x.weak && !x.literal && tr_types[x.type].bits == 64; }

static bool is_natural_number(tr_term x) { return x.literal && !x.integers.may_be_negative; }

/* The lesser of a signed and an unsigned integer may be negative. */
static tr_type type_of_least(tr_type promoted, tr_term x, tr_term y) {
    if (!tr_differ_in_sign(x.type, y.type) || is_natural_number(x.type < y.type ? x : y))
        return promoted;
    return tr_int_type(TR_MIN(2 * tr_types[promoted].bits, 64), true);
}

tr_type tr_working_type(const tr_solver *s, tr_op op, tr_term x, tr_term y) {
    const tr_options *defaults = &s->ir->options;
    bool keeps_left = tr_op_has(op, TR_SHIFTS) || (op == TR_POW && !tr_is_float(y.type));
    tr_type type = keeps_left && !stay_weak(x, y) ? tr_natural_type(s, x) : promote(s, x, y);
    if (op == TR_DIV && (has_64_bits(x) || has_64_bits(y))) return TR_F64;
    if (op == TR_MIN) type = type_of_least(type, x, y);
    if (type == TR_BOOL && !tr_op_has(op, TR_BOOLS)) type = defaults->default_int;
    if (tr_is_float(type) && !tr_op_has(op, TR_COMPARES))
        return tr_float_to_hold(type, tr_integers_from(op, type, x, y).most);
    bool needs_float = !tr_op_has(op, TR_INTS | TR_ROUNDS) && !keeps_left;
    return needs_float && !tr_is_float(type) ? defaults->default_float : type;
}

tr_type tr_working_type_of(const tr_solver *s, const tr_node *n) {
    int first = n->op == TR_SELECT;
    return tr_working_type(s, n->op, tr_term_of(s, n->in[first]),
                           tr_term_of(s, n->in[n->count - 1]));
}

/* ---- Solving ---- */

static tr_type literal_type(const tr_solver *s, const tr_literal *literal) {
    const tr_type candidates[] = {s->ir->options.default_int, TR_I64, TR_U64};
    if (literal->kind == TR_BOOL_LITERAL) return TR_BOOL;
    for (int i = 0; literal->kind == TR_INT_LITERAL && i < TR_COUNT(candidates); i++)
        if (tr_type_holds(candidates[i], literal->integer)) return candidates[i];
    return TR_F64;
}

static void infer_literal(tr_solver *s, tr_node *n) {
    tr_facts *f = &s->facts[n->id];
    n->type = literal_type(s, n->literal);
    f->weak = n->type == TR_F64;
    f->integers = f->weak || n->literal->is_hidden
                      ? tr_all_integers(n->type)
                      : (tr_integers){fabs((double)n->literal->integer), n->literal->integer < 0};
}

static tr_type loop_type(const tr_solver *s, const tr_node *loop) {
    tr_type type = s->ir->index_type;
    for (int i = 0; i < loop->count; i++) {
        tr_term bound = tr_term_of(s, loop->in[i]);
        bool fits = bound.literal ? tr_type_holds(TR_I32, bound.literal->integer)
                                  : bound.type <= TR_I32 || tr_is_float(bound.type);
        if (!fits) type = TR_I64;
    }
    return type;
}

static void infer_op(tr_solver *s, tr_node *n) {
    tr_facts *f = &s->facts[n->id];
    if (n->op == TR_CAST && n->count == 2) { /* To the type of its second operand. */
        n->type = n->in[1]->type;
        f->weak = s->facts[n->in[1]->id].weak;
    }
    if (tr_op_has(n->op, TR_COMPARES)) n->type = TR_BOOL;
    if (n->op == TR_CAST || n->op == TR_BIT_CAST || tr_op_has(n->op, TR_COMPARES)) {
        f->integers = tr_all_integers(n->type);
        return;
    }
    tr_term x = tr_term_of(s, n->in[n->op == TR_SELECT]), y = tr_term_of(s, n->in[n->count - 1]);
    f->weak = stay_weak(x, y);
    n->type = tr_working_type_of(s, n);
    f->integers = tr_integers_from(n->op, n->type, x, y);
}

/* It passes its first operand on. The tangent of an integer is a zero that any float can take. */
static void infer_mark(tr_solver *s, tr_node *n) {
    tr_term x = tr_term_of(s, n->in[0]);
    if (n->mark.is == TR_TANGENT && !tr_is_float(x.type)) x = (tr_term){TR_F64, true};
    n->type = x.type;
    s->facts[n->id].weak = x.weak;
    s->facts[n->id].integers = n->mark.is == TR_TANGENT ? tr_all_integers(x.type) : x.integers;
}

static bool infer(void *state, tr_node *n) {
    tr_solver *s = state;
    tr_facts *f = &s->facts[n->id];
    const tr_type before = n->type;
    const bool was_weak = f->weak;
    const tr_integers were = f->integers;
    s->changed = false;
    if (tr_has(n, TR_REPEATS)) tr_enter_loop(s, n);
    switch (n->kind) {
    case TR_LITERAL: infer_literal(s, n); break;
    case TR_OP: infer_op(s, n); break;
    case TR_MARK:
        if (n->count) infer_mark(s, n);
        break;
    case TR_COPY: n->type = tr_original(n)->type; break;
    case TR_GET: tr_infer_read(s, n); break;
    case TR_SET:
    case TR_UPDATE: tr_infer_assignment(s, n); break;
    case TR_FOR:
        n->type = loop_type(s, n);
        f->integers = tr_all_integers(n->type);
        f->integers.may_be_negative = tr_term_of(s, n->in[0]).integers.may_be_negative;
        break;
    default: f->integers = tr_all_integers(n->type); break;
    }
    return s->changed || n->type != before || f->weak != was_weak ||
           f->integers.most != were.most || f->integers.may_be_negative != were.may_be_negative;
}

/* A read may widen its local, which the nodes that have been visited already must learn. */
static bool visit(void *state, tr_node *n) {
    tr_solver *s = state;
    bool changed = infer(s, n);
    s->read_widened |= s->changed && n->kind == TR_GET;
    return changed;
}

void tr_solve_types(tr_ir *ir) {
    tr_solver s = {ir, TR_NEW(ir->cx, tr_facts, ir->node_count), ir->node_count};
    tr_study_locals(&s);
    do {
        s.read_widened = false;
        tr_propagate(ir, &ir->body, visit, &s);
    } while (s.read_widened);
    TR_EACH_INSIDE (n, &ir->body) tr_refuse_lost_sign(&s, n);
    tr_insert_conversions(&s);
}
