/* What follows from a launch's extents and integer arguments. A derivative may rest on facts about
 * those, such as that `x[new, i]` and `x[old, i]` are in different slices. It keeps a list of them, and
 * serves only the launches that agree. */
#include "autodiff/derivative.h"

#include "analysis/dependence.h"

enum { MAX_VISITS = 100, MAX_DEPTH = 8 };

static bool is_given(const tr_ir *ir, tr_node *n, int *visits) {
    n = tr_original(n);
    bool given = !tr_is_float(n->type) && n != ir->random_key && --*visits > 0 &&
                 (n->kind == TR_OP || !n->block);
    for (int i = 0; given && i < n->count; i++) given = is_given(ir, n->in[i], visits);
    return given;
}

bool tr_is_given(const tr_ir *ir, tr_node *n) { return is_given(ir, n, &(int){MAX_VISITS}); }

static tr_bits value_of(tr_node *n, const tr_bits *slots) {
    n = tr_original(n);
    if (n->kind != TR_OP) return tr_given_value(n, slots);
    tr_type types[3] = {0};
    tr_bits operands[3] = {0};
    for (int i = 0; i < n->count; i++) {
        types[i] = n->in[i]->type;
        operands[i] = value_of(n->in[i], slots);
    }
    return tr_evaluate(n->op, n->type, types, operands);
}

static bool holds(const tr_condition *c, const tr_bits *slots) {
    tr_wide sum = c->sum.constant;
    for (const struct tr_term *t = c->sum.terms; t < c->sum.terms + c->sum.count; t++)
        sum += t->factor * tr_bits_int(t->atom->type, value_of(t->atom, slots));
    return c->relation == TR_IS_ZERO       ? sum == 0
           : c->relation == TR_IS_MULTIPLE ? sum % c->modulus == 0
                                           : sum >= 0;
}

bool tr_meets_assumptions(const tr_derivation *derivation, const tr_bits *slots) {
    for (int i = 0; i < derivation->assumptions.count; i++) {
        const tr_premise *a = &derivation->assumptions.items[i];
        if (holds(&a->condition, slots) != a->holds) return false;
    }
    return true;
}

bool tr_is_ruled_out(tr_differentiator *d, const tr_condition *condition) {
    tr_derivation *request = d->request;
    if (!request->slots || !tr_is_known(&condition->sum)) return false;
    for (int i = 0; i < condition->sum.count; i++)
        if (!tr_is_given(d->ir, condition->sum.terms[i].atom)) return false;
    for (int i = 0; i < request->assumptions.count; i++)
        if (tr_are_same_conditions(&request->assumptions.items[i].condition, condition))
            return !request->assumptions.items[i].holds;
    tr_premise made = {*condition, holds(condition, request->slots)};
    TR_PUSH(d->ir->cx, request->assumptions, made);
    return !made.holds;
}

int64_t tr_likely_trips(const tr_differentiator *d, const tr_node *loop) {
    const tr_bits *slots = d->request->slots;
    if (!slots) return tr_constant_trips(loop);
    return (int64_t)(value_of(loop->in[1], slots) - value_of(loop->in[0], slots));
}

/* ---- Limits ---- */

static tr_node *rebuilt(tr_builder *b, tr_node *n) {
    tr_node *in[3];
    for (int i = 0; i < n->count; i++) in[i] = rebuilt(b, n->in[i]);
    return n->count ? tr_operate(b, n->op, n->type, in) : n;
}

static tr_node *limit_of_sum(tr_builder *b, tr_linear x, bool is_upper, int depth);

static tr_node *limit_of_extreme(tr_builder *b, const tr_node *n, bool is_upper, int depth) {
    tr_node *x = limit_of_sum(b, tr_linear_of(n->in[0]), is_upper, depth);
    tr_node *y = limit_of_sum(b, tr_linear_of(n->in[1]), is_upper, depth);
    if (x && y) return tr_binary(b, n->op, x, y);
    return is_upper != (n->op == TR_MIN) ? NULL : x ? x : y;
}

static tr_node *limit_of_atom(tr_builder *b, tr_node *n, bool is_upper, int depth) {
    if (tr_is_given(b->ir, n)) return tr_cast(b, TR_I64, rebuilt(b, n));
    if (n->kind == TR_FOR)
        return limit_of_sum(b, tr_linear_plus(tr_linear_of(n->in[is_upper]), -is_upper), is_upper,
                            depth);
    if (tr_is_op(n, TR_MIN) || tr_is_op(n, TR_MAX)) return limit_of_extreme(b, n, is_upper, depth);
    int64_t limit = (is_upper ? tr_upper_bound : tr_lower_bound)(tr_linear_of(n));
    return limit > -INT32_MAX && limit < INT32_MAX ? tr_const(b->ir, TR_I64, (tr_bits)limit) : NULL;
}

/* As an i64, or NULL. */
static tr_node *limit_of_sum(tr_builder *b, tr_linear x, bool is_upper, int depth) {
    if (!tr_is_known(&x) || depth == MAX_DEPTH) return NULL;
    tr_node *sum = tr_const(b->ir, TR_I64, (tr_bits)x.constant);
    for (const struct tr_term *t = x.terms; t < x.terms + x.count; t++) {
        tr_node *limit = limit_of_atom(b, t->atom, is_upper == (t->factor > 0), depth + 1);
        if (!limit) return NULL;
        sum = tr_binary(b, TR_ADD, sum, tr_with_number(b, TR_MUL, limit, (double)t->factor));
    }
    return sum;
}

tr_node *tr_limit_on_trips(tr_builder *b, const tr_node *loop) {
    tr_node *most = limit_of_sum(b, tr_linear_difference(loop->in[1], loop->in[0]), true, 0);
    if (!most) return NULL;
    most = tr_with_number(b, TR_MAX, most, 0);
    if (b->ir->index_type == TR_I32) most = tr_with_number(b, TR_MIN, most, INT32_MAX);
    return tr_cast(b, b->ir->index_type, most);
}
