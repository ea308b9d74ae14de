/* Forward mode: compute the tangent of each active value just after the value.
 *     y[i] = sin(x[i])    =>    y[i] = sin(x[i]); y.dual[i] = x.dual[i] * cos(x[i])
 * The control flow stays as it is. */
#include "autodiff/derivative.h"

typedef struct {
    tr_differentiator *d;
    tr_node **tangents; /* By id. NULL stands for zero. */
} tracker;

static tr_node *tangent_from(const tracker *t, const tr_node *n, int operand) {
    return tr_takes_slope_from(t->d, n, operand) ? t->tangents[n->in[operand]->id] : NULL;
}

static tr_node *or_zero(tr_builder *b, tr_node *tangent, const tr_node *like) {
    return tangent ? tangent : tr_number(b, like, 0);
}

/* As in `sqrt(max(x, 0))`, where a side that was not chosen meets an infinite slope. */
static bool may_spoil_zero(const tr_node *op, const tr_node *x) {
    bool has_poles =
        op->op == TR_SQRT || op->op == TR_POW || op->op == TR_ASIN || op->op == TR_ACOS;
    return has_poles && (x->kind == TR_GET || tr_is_op(x, TR_SELECT) || tr_is_op(x, TR_MIN) ||
                         tr_is_op(x, TR_MAX));
}

static tr_node *tangent_of_op(const tracker *t, tr_builder *b, tr_node *op) {
    tr_node *is_last_chosen = tr_is_chosen(b, op, op->count - 1), *sum = NULL;
    if (is_last_chosen)
        return tr_select(b, is_last_chosen, or_zero(b, tangent_from(t, op, op->count - 1), op),
                         or_zero(b, tangent_from(t, op, op->count - 2), op));
    for (int k = 0; k < op->count; k++) {
        tr_node *tangent = tangent_from(t, op, k);
        if (!tangent) continue;
        tr_node *term = tr_cast(b, op->type, tr_times_slope(b, op, k, tangent));
        if (may_spoil_zero(op, op->in[k])) term = tr_keep_zero(b, term, tangent);
        sum = sum ? tr_binary(b, TR_ADD, sum, term) : term;
    }
    return sum;
}

static const tr_buffer **partner_of(const tracker *t, const tr_node *n) {
    return &tr_about_array(t->d, n->access.buffer)->partner;
}

static void write_tangent(const tracker *t, tr_builder *b, const tr_node *n) {
    const tr_buffer *partner = *partner_of(t, n);
    tr_node *tangent = tangent_from(t, n, n->count - 1);
    if (n->kind == TR_STORE)
        tr_access_at(b, TR_STORE, partner, n->in, or_zero(b, tangent, tr_operand_value(n)));
    else if (tangent)
        tr_access_at(b, TR_ATOMIC, partner, n->in, tangent)->op = n->op;
}

static tr_node *follow(const tracker *t, tr_builder *b, tr_node *n) {
    switch (n->kind) {
    case TR_OP: return tangent_of_op(t, b, n);
    case TR_MARK:
        return n->mark.is == TR_SEEDED ? tr_access_at(b, TR_LOAD, n->mark.buffer, NULL, NULL)
                                       : tangent_from(t, n, n->count - 1);
    case TR_VAR: return tr_declare(b, tr_format(b->ir->cx, "%s.dual", n->var.name), n->type);
    case TR_GET: return tr_get(b, t->tangents[n->target->id]);
    case TR_SET:
        return tr_set(b, t->tangents[n->target->id], or_zero(b, tangent_from(t, n, 0), n->in[0]));
    case TR_SCRATCH:
        *partner_of(t, n) = tr_declare_like(b, n->access.buffer, ".dual", n->in);
        break;
    case TR_LOAD: return tr_access_at(b, TR_LOAD, *partner_of(t, n), n->in, NULL);
    default: write_tangent(t, b, n); break;
    }
    return NULL;
}

void tr_add_tangents(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    tr_find_activity(d);
    tracker t = {d, TR_NEW(ir->cx, tr_node *, ir->node_count)};
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) {
        tr_builder b = tr_after(ir, all.items[i]);
        if (tr_is_active(d, all.items[i]))
            t.tangents[all.items[i]->id] = follow(&t, &b, all.items[i]);
    }
    for (int i = 0; i < all.count; i++)
        if (tr_is_passing_mark(all.items[i])) tr_replace(ir, all.items[i], all.items[i]->in[0]);
}
