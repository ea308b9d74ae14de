/* Segmented reduction across lanes: neighbouring lanes that update one element combine first.
 *     coarse[i // 2] += fine[i]    =>    add the lanes in pairs; update half a vector of coarse
 * Lane by lane, each update would wait for the one before it to reach memory. */
#include "vector/strategies.h"

static int period_of(const tr_vectoriser *v, const tr_node *n) {
    return 1 << tr_index_in_one_row(v, n)->in[1]->bits;
}

static bool folds(const tr_vectoriser *v, const tr_node *n) {
    bool may_regroup = tr_commutes(n) && n->access.exclusive && n->type != TR_BOOL &&
                       !(tr_is_float(n->type) && tr_keeps_order(n, NULL));
    const tr_node *index = may_regroup ? tr_index_in_one_row(v, n) : NULL;
    return index && tr_is_shifted_position(v, index) && index->in[1]->bits <= 2;
}

static tr_node *every_other(tr_builder *b, tr_node *vector, int first) {
    int half = vector->lanes / 2;
    tr_node *from = tr_with_number(b, TR_MUL, tr_lane_numbers(b, TR_I32, 0, half), 2);
    from = tr_with_number(b, TR_ADD, from, first);
    tr_node *some = TR_ADD_NODE(b, TR_PERMUTE, vector->type, vector, from);
    some->lanes = half;
    return some;
}

tr_node *tr_combine_pairs(tr_builder *b, tr_op op, tr_node *vector) {
    tr_node *evens = every_other(b, vector, 0);
    return tr_binary(b, op, evens, every_other(b, vector, 1));
}

/* If the first lane is not the first of its element, the last lanes belong to one element more.
 * This updates that one, and moves the other terms up into line. */
static tr_node *line_up(const tr_part *a, tr_node *terms, tr_op op) {
    const tr_node *n = a->n;
    int lanes = terms->lanes;
    tr_node *position = tr_lane_in(a, tr_index_in_one_row(a->v, n)->in[0], 0);
    tr_node *late = tr_with_number(a->b, TR_AND, position, period_of(a->v, n) - 1);
    tr_node *lined_up = tr_variable(a->b, "terms", terms);
    tr_builder b = tr_open_if(a->b, tr_with_number(a->b, TR_NE, late, 0));
    tr_node *from =
        tr_binary(&b, TR_SUB, tr_lane_numbers(&b, TR_I32, 0, lanes), tr_splat(&b, late, lanes));
    tr_node *wraps = tr_with_number(&b, TR_LT, from, 0);
    from = tr_with_number(&b, TR_AND, from, lanes - 1);
    terms = TR_ADD_NODE(&b, TR_PERMUTE, terms->type, terms, from);
    tr_node *none =
        tr_splat(&b, tr_const(b.ir, n->type, tr_identity(tr_commutes(n), n->type)), lanes);
    tr_set(&b, lined_up, tr_select(&b, wraps, none, terms));

    tr_part last = *a;
    last.b = &b;
    tr_node *in[TR_MAX_RANK + 1];
    for (int axis = 0; axis < n->count - 1; axis++)
        in[axis] = tr_lane_in(&last, n->in[axis], lanes - 1);
    in[n->count - 1] = tr_reduce_lanes(&b, op, tr_select(&b, wraps, terms, none));
    tr_clone_node(&b, n, n->count, in);
    return tr_get(a->b, lined_up);
}

static tr_node *fold(const tr_part *a) {
    const tr_node *n = a->n;
    int count = a->v->lanes / period_of(a->v, n);
    if (!tr_is_int(a->mask, 1) || count < 2) return NULL;
    tr_op op = tr_reducer_op(tr_commutes(n));
    tr_node *terms = line_up(a, tr_vector_in(a, tr_operand_value(n)), op), *indices[TR_MAX_RANK];
    while (terms->lanes > count) terms = tr_combine_pairs(a->b, op, terms);
    for (int axis = 0; axis < n->count - 1; axis++) indices[axis] = tr_lane_in(a, n->in[axis], 0);
    tr_node *old = tr_access_lanes(a->v, a->b, n, indices, NULL, a->mask, true);
    old->lanes = count;
    tr_node *updated = tr_binary(a->b, n->op, old, terms);
    tr_access_lanes(a->v, a->b, n, indices, updated, a->mask, true)->lanes = count;
    return a->mask;
}

const tr_access_strategy tr_folded = {"folded", folds, tr_shuffled_cost, fold, .is_dense = true};
