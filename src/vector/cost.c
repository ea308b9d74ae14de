/* The cost model of code in lockstep. The figures are in thresholds.h. */
#include "vector/vectorise.h"

/* A vector takes as long as its slowest lane. These say how much longer that is than the mean. */
static const double UNEVEN_BOUNDS = 1.5;
static const double UNEVEN_SEARCH = 4; /* The mean of the greatest of 32 geometric variates. */
static const double UNEVEN_WALK = 2.5;

/* Before AVX-512, these are put together from several instructions for 64-bit integers. */
static bool is_emulated(const tr_vectoriser *v, const tr_node *n) {
    return !v->machine->has_masks && tr_is_integer(n->type) && tr_types[n->type].bits == 64 &&
           (n->op == TR_MUL || n->op == TR_SELECT || (n->op == TR_SHR && tr_is_signed(n->type)));
}

static double own_vector_cost(const tr_vectoriser *v, const tr_node *n) {
    const tr_variation *variation = tr_variation_in(v, n);
    if (n->kind == TR_SET) return variation->masked;
    if (variation->shape == TR_UNIFORM) return tr_scalar_cost(n);
    if (tr_is_access(n)) return tr_access_cost(v, n);
    if (n->kind != TR_OP) return n->kind == TR_BOUNDS || n->kind == TR_IF ? 3 : 0;
    if (n->op == TR_RAW_DIV && tr_types[n->type].bits == 64 && !tr_is_float(n->type))
        return v->lanes * LANE_DIVISION;
    int bits = TR_MAX(tr_types[n->type].bits, tr_types[n->in[0]->type].bits) * v->lanes;
    if (n->op == TR_RAW_DIV && !tr_is_float(n->type) && n->in[1]->kind != TR_CONST)
        bits = 64 * v->lanes * 2; /* It goes by way of f64, whose division is half as fast again. */
    int registers = (bits + v->machine->vector_bits - 1) / v->machine->vector_bits;
    /* If one register holds them, so wide are the loop's elements, and memory sets the pace. */
    if (registers > 1 && is_emulated(v, n)) registers *= 3;
    return tr_scalar_cost(n) * (variation->running ? 1 : registers);
}

/* As range(i - r, i + r) does: each lane has its own bounds, but as many iterations. */
static bool slides(const tr_vectoriser *v, const tr_node *loop) {
    if (loop->kind != TR_FOR) return false;
    const tr_variation *begin = tr_variation_in(v, loop->in[0]),
                       *end = tr_variation_in(v, loop->in[1]);
    return begin->shape == TR_LINEAR && end->shape == TR_LINEAR && begin->stride == end->stride;
}

/* A lane may leave when it hits one value, as in a search for a key or a factor. Unlike
 * convergence, that is no likelier for a neighbour's having done so. */
static bool may_end_search(const tr_vectoriser *v, const tr_node *n) {
    return (tr_is_op(n, TR_EQ) || tr_is_op(n, TR_NE)) && tr_is_integer(n->in[0]->type) &&
           tr_variation_in(v, n)->shape == TR_VARYING;
}

static bool pushes_on_stack(const tr_vectoriser *v, const tr_node *n, const tr_node *loop) {
    return loop->kind == TR_LOOP && n->kind == TR_STORE && tr_is_per_lane(&v->lockstep, n) &&
           tr_pattern_in(v, n) != TR_CONSECUTIVE;
}

static double unevenness(const tr_vectoriser *v, const tr_node *loop) {
    bool searches = false, leaves = false;
    TR_EACH_INSIDE (n, &loop->body) {
        if (pushes_on_stack(v, n, loop)) return UNEVEN_WALK;
        searches |= may_end_search(v, n);
        leaves |= n->kind == TR_EXIT && tr_variation_in(v, n->target)->divergent &&
                  !tr_within(n->target, loop);
    }
    if (searches && leaves) return UNEVEN_SEARCH;
    return tr_variation_in(v, loop)->divergent && !slides(v, loop) ? UNEVEN_BOUNDS : 1;
}

double tr_vector_cost(const tr_vectoriser *v, const tr_block *block) {
    double cost = 0;
    TR_EACH (n, block) {
        double inside =
            tr_is_rare(n) ? 0 : tr_vector_cost(v, &n->body) + tr_vector_cost(v, &n->other);
        bool divergent = tr_variation_in(v, n)->divergent;
        if (n->kind == TR_IF && !divergent) inside /= 2;
        if (tr_has(n, TR_REPEATS)) inside = (inside + 2) * tr_expected_trips(n) * unevenness(v, n);
        cost += own_vector_cost(v, n) + inside;
    }
    return cost;
}

double tr_shuffled_cost(const tr_vectoriser *v, const tr_node *n) { return 2 * VECTOR_ACCESS; }
