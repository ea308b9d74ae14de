/* Activity analysis: find what lies between an array with a partner and a write to one. Only that is
 * differentiated. A variable or an array counts as one value, whatever the time.
 *
 * A func's own rule is differentiated like any code, from tangents whose value is zero. It is linear in
 * them, so only the operands that depend on a tangent pass a slope on. */
#include "autodiff/derivative.h"

enum { MAX_ZERO_DEPTH = 6 };

tr_array_facts *tr_about_array(tr_differentiator *d, const tr_buffer *buffer) {
    while (d->arrays.count <= buffer->index)
        TR_PUSH(d->ir->cx, d->arrays, TR_NEW(d->ir->cx, tr_array_facts, 1));
    return d->arrays.items[buffer->index];
}

tr_node_facts *tr_about(tr_differentiator *d, const tr_node *n) {
    while (d->nodes.count <= n->id) TR_PUSH(d->ir->cx, d->nodes, NULL);
    if (!d->nodes.items[n->id]) d->nodes.items[n->id] = TR_NEW(d->ir->cx, tr_node_facts, 1);
    return d->nodes.items[n->id];
}

/* A read shares the activity of its place, and so does a write. */
static uint8_t *activity_of(tr_differentiator *d, const tr_node *n) {
    if (tr_is_access(n) || n->kind == TR_SCRATCH)
        return &tr_about_array(d, n->access.buffer)->activity;
    return &tr_about(d, tr_uses_variable(n) ? n->target : n)->activity;
}

static bool has(tr_differentiator *d, const tr_node *n, unsigned flags) {
    return (*activity_of(d, n) & flags) == flags;
}

bool tr_is_active(tr_differentiator *d, const tr_node *n) { return has(d, n, TR_ACTIVE); }

bool tr_has_adjoint(tr_differentiator *d, const tr_node *statement) {
    if (tr_about(d, statement)->is_inert) return false;
    for (const tr_node *n = statement; n != statement->next; n = tr_following(n, statement->block))
        if (n->kind != TR_VAR && n->kind != TR_SCRATCH && tr_is_active(d, n)) return true;
    return false;
}

/* Whether the operand goes into the node's value, or into the place that it writes. */
static bool is_input(const tr_node *n, int operand) {
    if (n->kind == TR_OP) return n->op != TR_SELECT || operand > 0;
    return n->kind == TR_MARK ||
           ((tr_assigns(n) || tr_has(n, TR_WRITES)) && operand == n->count - 1);
}

static bool passes_slope(tr_differentiator *d, const tr_node *n, int operand) {
    const tr_node *x = n->in[operand];
    tr_type type = tr_is_access(n) ? n->access.buffer->type : tr_assigns(n) ? x->type : n->type;
    if (!is_input(n, operand) || !tr_is_float(x->type) || !tr_is_float(type)) return false;
    if (tr_is_mark(n, TR_RULED)) return operand == 1 && has(d, x, TR_TANGENTIAL);
    if (n->kind == TR_MARK) return n->mark.is == TR_TANGENT || n->mark.is == TR_UNKNOWN_SLOPE;
    if (has(d, n, TR_TANGENTIAL) && !has(d, x, TR_TANGENTIAL)) return false;
    return n->kind != TR_OP || tr_has_slope(n);
}

bool tr_takes_slope_from(tr_differentiator *d, const tr_node *n, int operand) {
    return passes_slope(d, n, operand) && tr_is_active(d, n->in[operand]);
}

/* ---- Propagation ---- */

/* The activity of an argument is settled by whether it has a partner. */
static bool raise_flag(tr_differentiator *d, const tr_node *n, unsigned flag) {
    const tr_buffer *array = tr_is_access(n) ? n->access.buffer : NULL;
    if (has(d, n, flag) || (array && (array->slot >= 0 || tr_about_array(d, array)->argument)))
        return false;
    *activity_of(d, n) |= (uint8_t)flag;
    return true;
}

static unsigned tangential(tr_differentiator *d, const tr_node *n, int operand) {
    if (tr_is_mark(n, TR_TANGENT)) return TR_TANGENTIAL;
    bool follows = n->kind != TR_MARK && is_input(n, operand) && tr_is_float(n->in[operand]->type);
    return follows ? *activity_of(d, n->in[operand]) & TR_TANGENTIAL : 0;
}

static unsigned varied(tr_differentiator *d, const tr_node *n, int operand) {
    const tr_node *x = n->in[operand];
    if (tr_is_mark(n, TR_SEEDED)) return TR_VARIED;
    if (tr_is_op(n, TR_BIT_CAST) && has(d, x, TR_VARIED)) return TR_DISGUISED;
    if (has(d, x, TR_DISGUISED) && is_input(n, operand) && n->type != TR_BOOL)
        return tr_is_op(n, TR_BIT_CAST) ? TR_VARIED : tr_is_float(n->type) ? 0 : TR_DISGUISED;
    return passes_slope(d, n, operand) ? *activity_of(d, x) & TR_VARIED : 0;
}

static void spread_forwards(tr_differentiator *d, tr_nodes all,
                            unsigned (*given_by)(tr_differentiator *, const tr_node *, int)) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < all.count; i++)
            for (int k = 0; k < all.items[i]->count; k++)
                changed |= raise_flag(d, all.items[i], given_by(d, all.items[i], k));
    }
}

static void spread_usefulness(tr_differentiator *d, tr_nodes all) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = all.count; i-- > 0;) {
            const tr_node *n = all.items[i];
            for (int k = 0; k < n->count && has(d, n, TR_USEFUL); k++)
                if (passes_slope(d, n, k)) changed |= raise_flag(d, n->in[k], TR_USEFUL);
        }
    }
}

/* ---- What has no derivative ---- */

/* As a product of matrices leaves them, since floats do not fold. */
static bool is_zero(const tr_node *n, int depth) {
    if (n->kind != TR_OP || !depth) return tr_is_float_zero(n);
    bool first = is_zero(n->in[0], depth - 1), last = is_zero(n->in[n->count - 1], depth - 1);
    if (n->op == TR_MUL) return first || last;
    return first &&
           (n->op == TR_DIV || n->op == TR_NEG || (last && tr_op_reducer(n->op) == TR_SUM));
}

static bool is_linear(tr_differentiator *d, const tr_node *n) {
    if (n->kind == TR_MARK) return !has(d, n->in[0], TR_TANGENTIAL);
    if (!has(d, n, TR_TANGENTIAL) || n->kind == TR_GET || n->kind == TR_LOAD) return true;
    int tangents = 0, others = 0;
    for (int k = 0; k < n->count; k++) {
        bool is_tangent = has(d, n->in[k], TR_TANGENTIAL);
        tangents += is_tangent;
        others += is_input(n, k) && !is_tangent && !is_zero(n->in[k], MAX_ZERO_DEPTH);
    }
    if (n->kind != TR_OP) return !others || n->kind == TR_SCRATCH;
    if (n->op == TR_MUL) return tangents == 1;
    if (n->op == TR_DIV) return !has(d, n->in[1], TR_TANGENTIAL);
    return !others && tr_is_float(n->type) &&
           (n->op == TR_ADD || n->op == TR_SUB || n->op == TR_NEG || n->op == TR_SELECT ||
            n->op == TR_CAST);
}

static const char *fault_of(tr_differentiator *d, const tr_node *n) {
    if (!is_linear(d, n)) return "a rule of ti.ad.jvp_for must be linear in its tangents";
    if (tr_is_mark(n, TR_RULED) && !tr_is_float(n->type) && has(d, n->in[1], TR_VARIED))
        return "this func has a rule of ti.ad.jvp_for, but gives an integer, which has no slope";
    if (!tr_is_active(d, n)) return NULL;
    if (tr_is_mark(n, TR_UNKNOWN_SLOPE))
        return "this has only first and second derivatives, as its rule calls it again";
    return tr_is_op(n, TR_BIT_CAST) ? "a float that is made from the bits of another has no slope; "
                                      "give it one with ti.ad.jvp_for"
                                    : NULL;
}

void tr_find_activity(tr_differentiator *d) {
    tr_nodes all = tr_nodes_in(d->ir->cx, tr_whole(&d->ir->body));
    for (int i = 0; i < all.count; i++) tr_about(d, all.items[i])->activity = 0;
    for (int i = 0; i < d->ir->buffers.count; i++) {
        tr_array_facts *array = tr_about_array(d, d->ir->buffers.items[i]);
        array->activity = array->partner ? TR_ACTIVE : 0;
    }
    spread_forwards(d, all, tangential);
    spread_forwards(d, all, varied);
    spread_usefulness(d, all);
    for (int i = 0; i < all.count; i++) {
        const char *fault = fault_of(d, all.items[i]);
        if (fault) tr_fail(d->ir->cx, all.items[i]->at, "%s", fault);
    }
}
