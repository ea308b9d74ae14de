/* cost.c: what a node costs, as scalar code and in lockstep. The figures are in thresholds.h. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/neighbours.h"
#include "analysis/records.h"
#include "analysis/thresholds.h"

#include <math.h>
#include <stdlib.h>

double tr_nanoseconds_for(double cost) { return cost / INSTRUCTIONS_PER_NANOSECOND; }

double tr_expected_trips(const tr_node *loop) {
    int64_t trips = tr_constant_trips(loop);
    if (trips >= 0) return (double)trips;
    if (loop->loop.most_trips) return loop->loop.most_trips;
    if (loop->kind == TR_LOOP) return WHILE_TRIPS;
    if (tr_is_short(loop)) return SHORT_TRIPS;
    return tr_is_below(loop, TR_TRIPS, BRIEF_LIMIT) ? BRIEF_TRIPS : USUAL_TRIPS;
}

double tr_scalar_cost(const tr_node *n) {
    switch (n->kind) {
    case TR_OP: return n->op == TR_RAW_DIV && n->in[1]->kind == TR_CONST ? 4 : tr_ops[n->op].cost;
    case TR_LOAD: return LOAD_COST;
    case TR_STORE: return STORE_COST;
    case TR_ATOMIC: return n->access.exclusive ? UPDATE_COST : ATOMIC_COST;
    case TR_SWAP: return ATOMIC_COST;
    case TR_BOUNDS: return 1;
    case TR_IF: return BRANCH_COST;
    /* A float carried round a loop makes each iteration wait for the last. */
    case TR_SET: return tr_is_float(n->target->type) && n->target->block != n->block ? 4 : 0;
    default: return 0;
    }
}

static double access_cost(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                          tr_node *n, int lanes) {
    if (tr_tabulated_test(ir, machine, n)) return PAGE_COST * (1 + tr_layout_of(ir, n)->pages);
    int pages = tr_table_pages(ir, machine, l, n);
    if (pages) return PAGE_COST * pages;
    if (tr_walks_rows(ir, machine, l, n)) return 2 * (VECTOR_ACCESS + log2(lanes));
    tr_records records = tr_records_of(ir, l, n, machine->has_masks);
    if (records.members) {
        /* The members of a whole record share its vectors, and most of its shuffles. */
        double one =
            VECTOR_ACCESS + (records.whole ? log2(records.members) : 2 * abs(records.members));
        return n->kind == TR_ATOMIC ? 2 * one : one;
    }
    if (tr_repeats_elements(ir, machine, l, n) || tr_packs(ir, machine, l, n))
        return 2 * VECTOR_ACCESS;
    if (tr_hands_out(ir, l, n)) return REDUCE_COST + tr_scalar_cost(n);
    int together = tr_neighbours_of(ir, l, n).count;
    if (together) return (double)(lanes * LANE_LOAD) / together + together;
    tr_pattern pattern = tr_pattern_of(ir, l, n);
    if (n->kind != TR_ATOMIC) {
        if (pattern == TR_CONSECUTIVE) return VECTOR_ACCESS;
        /* Without masks, the address in each lane's own array is taken out of a vector. */
        int slowness = !machine->has_masks && tr_is_per_lane(l, n) ? 3 : 1;
        return slowness * lanes * (n->kind == TR_LOAD ? LANE_LOAD : LANE_STORE);
    }
    if (pattern == TR_ONE_PLACE && tr_commutes(n)) return REDUCE_COST + tr_scalar_cost(n);
    if (!n->access.exclusive) return lanes * ATOMIC_COST;
    return pattern == TR_CONSECUTIVE ? 2 * VECTOR_ACCESS : lanes * LANE_UPDATE;
}

static double own_vector_cost(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                              tr_node *n, int lanes) {
    const tr_variation *variation = tr_variation_of(l, n);
    if (n->kind == TR_SET) return variation->masked;
    if (variation->shape == TR_UNIFORM) return tr_scalar_cost(n);
    if (tr_is_access(n)) return access_cost(ir, machine, l, n, lanes);
    if (n->kind != TR_OP) return n->kind == TR_BOUNDS || n->kind == TR_IF ? 3 : 0;
    if (n->op == TR_RAW_DIV && tr_types[n->type].bits == 64 && !tr_is_float(n->type))
        return lanes * LANE_DIVISION;
    int bits = TR_MAX(tr_types[n->type].bits, tr_types[n->in[0]->type].bits) * lanes;
    int registers = (bits + machine->vector_bits - 1) / machine->vector_bits;
    return tr_scalar_cost(n) * (variation->running ? 1 : registers);
}

/* As range(i - r, i + r) does: each lane has its own bounds, but as many iterations. */
static bool slides(const tr_lockstep *l, const tr_node *loop) {
    if (loop->kind != TR_FOR) return false;
    const tr_variation *begin = tr_variation_of(l, loop->in[0]),
                       *end = tr_variation_of(l, loop->in[1]);
    return begin->shape == TR_LINEAR && end->shape == TR_LINEAR && begin->stride == end->stride;
}

double tr_vector_cost(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                      const tr_block *block, int lanes) {
    double cost = 0;
    TR_EACH (n, block) {
        double inside = tr_vector_cost(ir, machine, l, &n->body, lanes) +
                        tr_vector_cost(ir, machine, l, &n->other, lanes);
        bool divergent = tr_variation_of(l, n)->divergent;
        if (n->kind == TR_IF && !divergent) inside /= 2;
        /* A vector takes as long as its slowest lane. */
        if (tr_has(n, TR_REPEATS))
            inside = (inside + 2) * tr_expected_trips(n) * (divergent && !slides(l, n) ? 1.5 : 1);
        cost += own_vector_cost(ir, machine, l, n, lanes) + inside;
    }
    return cost;
}
