/* The cost model of code in lockstep. The figures are in thresholds.h. */
#include "vector/vectorise.h"

static double own_vector_cost(const tr_vectoriser *v, const tr_node *n) {
    const tr_variation *variation = tr_variation_in(v, n);
    if (n->kind == TR_SET) return variation->masked;
    if (variation->shape == TR_UNIFORM) return tr_scalar_cost(n);
    if (tr_is_access(n)) return tr_access_cost(v, n);
    if (n->kind != TR_OP) return n->kind == TR_BOUNDS || n->kind == TR_IF ? 3 : 0;
    if (n->op == TR_RAW_DIV && tr_types[n->type].bits == 64 && !tr_is_float(n->type))
        return v->lanes * LANE_DIVISION;
    int bits = TR_MAX(tr_types[n->type].bits, tr_types[n->in[0]->type].bits) * v->lanes;
    int registers = (bits + v->machine->vector_bits - 1) / v->machine->vector_bits;
    return tr_scalar_cost(n) * (variation->running ? 1 : registers);
}

/* As range(i - r, i + r) does: each lane has its own bounds, but as many iterations. */
static bool slides(const tr_vectoriser *v, const tr_node *loop) {
    if (loop->kind != TR_FOR) return false;
    const tr_variation *begin = tr_variation_in(v, loop->in[0]),
                       *end = tr_variation_in(v, loop->in[1]);
    return begin->shape == TR_LINEAR && end->shape == TR_LINEAR && begin->stride == end->stride;
}

double tr_vector_cost(const tr_vectoriser *v, const tr_block *block) {
    double cost = 0;
    TR_EACH (n, block) {
        double inside = tr_vector_cost(v, &n->body) + tr_vector_cost(v, &n->other);
        bool divergent = tr_variation_in(v, n)->divergent;
        if (n->kind == TR_IF && !divergent) inside /= 2;
        /* A vector takes as long as its slowest lane. */
        if (tr_has(n, TR_REPEATS))
            inside = (inside + 2) * tr_expected_trips(n) * (divergent && !slides(v, n) ? 1.5 : 1);
        cost += own_vector_cost(v, n) + inside;
    }
    return cost;
}

double tr_shuffled_cost(const tr_vectoriser *v, const tr_node *n) { return 2 * VECTOR_ACCESS; }
