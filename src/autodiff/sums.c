/* Reduction recognition: write each assignment that only adds to a variable as an update.
 *     for j: s = s + x[j]    =>    for j: s += x[j]
 * The adjoint of such a loop carries nothing from one iteration to the next. */
#include "autodiff/derivative.h"

enum { MAX_TERMS = 256 };

static bool assigns_within(const tr_node *n, const tr_node *var) {
    for (const tr_node *inner = n; inner != n->next; inner = tr_following(inner, n->block))
        if (tr_assigns(inner) && inner->target == var) return true;
    return false;
}

/* The value that the variable is known to hold just before this assignment, or NULL. */
static const tr_node *value_before(const tr_node *set) {
    const tr_node *var = set->target;
    for (const tr_node *n = set; n != var;) {
        bool goes_up = !n->previous;
        n = goes_up ? tr_parent(n) : n->previous;
        if (goes_up && tr_has(n, TR_REPEATS)) return NULL;
        if (goes_up) continue;
        if (n->kind == TR_GET && n->target == var) return n;
        if (n->kind == TR_SET && n->target == var) return n->in[0];
        if (assigns_within(n, var)) return NULL;
    }
    return NULL;
}

/* Adds an update for each term that leads from `old` to `sum`, if there is such a chain. */
static bool add_updates(tr_builder *b, tr_node *var, const tr_node *old, const tr_node *sum,
                        int *budget) {
    if (sum == old) return true;
    if (sum->kind != TR_OP || tr_op_reducer(sum->op) != TR_SUM || --*budget < 0) return false;
    for (int side = 0; side < (sum->op == TR_SUB ? 1 : 2); side++) {
        if (!add_updates(b, var, old, sum->in[side], budget)) continue;
        tr_node *update = TR_ADD_NODE(b, TR_UPDATE, var->type, sum->in[!side]);
        update->op = sum->op;
        update->target = var;
        return true;
    }
    return false;
}

void tr_recognise_sums(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = all.count; i-- > 0;) {
        tr_node *n = all.items[i];
        if (n->kind != TR_SET || !tr_is_float(n->target->type) ||
            tr_loop_around(n) == tr_loop_around(n->target))
            continue;
        tr_builder b = tr_before(ir, n);
        const tr_node *old = value_before(n);
        if (old && add_updates(&b, n->target, old, n->in[0], &(int){MAX_TERMS})) tr_unlink(n);
    }
    tr_remove_dead(ir);
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_VAR) tr_about(d, n)->is_total = true;
        if ((n->kind == TR_GET || n->kind == TR_SET) && n->block != n->target->block)
            tr_about(d, n->target)->is_total = false;
    }
}
