/* vast.c: no type holds both the floats and the 64-bit integers. A local that may hold either is an
 * f64, which is harmless until something depends on the digits that it has lost.
 *     s = n; if c: s /= 2;  s * 0.5    =>    as it is, since `n * 0.5` would round too
 *                           s - m      =>    fails at run time if s is 2**53 or more
 *                           s % 10     =>    refused */
#include "front/typing.h"

#define EXACT_BELOW 0x1p53

static const char advice[] = "start it as a float, or give the float another name";

static bool may_be_rounded(tr_term x) {
    return tr_is_float(x.type) && x.integers.most > EXACT_BELOW;
}

/* Whether it would make a float of an integer operand in any case, or only hands the value on. */
static bool is_harmless(const tr_solver *s, const tr_node *n) {
    if (tr_assigns(n)) return tr_is_float(n->kind == TR_SET ? n->target->type : n->type);
    if (tr_is_access(n)) return tr_is_float(n->access.buffer->type);
    if (n->kind != TR_OP) return n->kind != TR_FOR;
    if (n->op == TR_CAST) return !tr_is_integer(n->type);
    for (int i = 0; tr_op_has(n->op, TR_COMPARES) && i < n->count; i++)
        if (tr_term_of(s, n->in[i]).integers.most < EXACT_BELOW) return true;
    return tr_is_float(n->type) && s->facts[n->id].integers.most == TR_NO_INTEGER;
}

static void guard(const tr_solver *s, tr_node *n, tr_node *value) {
    bool is_arithmetic = n->kind == TR_OP || n->kind == TR_UPDATE;
    if (!is_arithmetic || n->op == TR_CAST || n->op == TR_MOD || n->op == TR_FLOORDIV)
        tr_fail(
            s->ir->cx, n->at,
            "a local used here may hold a 64-bit integer or a float, and no type holds both; %s",
            advice);
    tr_builder b = tr_before(s->ir, n);
    tr_node *size = tr_unary(&b, TR_ABS, tr_cast(&b, TR_F64, tr_original(value)));
    tr_fail_if(
        &b, tr_with_number(&b, TR_GE, size, EXACT_BELOW), TR_OVERFLOW_ERROR,
        tr_format(
            s->ir->cx,
            "a local used here may hold a 64-bit integer or a float, so it cannot reach 2**53; %s",
            advice));
}

/* Reading the old value would keep a sum from being a reduction, so its terms are watched. */
static void guard_update(const tr_solver *s, tr_node *n) {
    const tr_version *after = s->versions.at[n->id].of_component;
    if (!tr_is_float(n->type) || after->most == TR_NO_INTEGER || !after->before ||
        after->before->most <= EXACT_BELOW)
        return;
    tr_builder b = tr_before(s->ir, n);
    guard(s, n, tr_op_reducer(n->op) ? n->in[0] : tr_get(&b, n->target));
}

void tr_guard_vast_integers(const tr_solver *s, tr_node *n) {
    if (n->kind == TR_UPDATE) guard_update(s, n);
    for (int i = 0; i < n->count; i++)
        if (may_be_rounded(tr_term_of(s, n->in[i])) && !is_harmless(s, n)) guard(s, n, n->in[i]);
}
