/* The cost model of scalar code. The figures are in thresholds.h. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/thresholds.h"

double tr_expected_trips(const tr_node *loop) {
    int64_t trips = tr_constant_trips(loop);
    if (trips >= 0) return (double)trips;
    if (loop->loop.most_trips) return loop->loop.most_trips;
    if (loop->kind == TR_LOOP) return WHILE_TRIPS;
    if (tr_is_below(loop, TR_TRIPS, SINGLE_LIMIT)) return 1;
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
    /* These are free or rare, or come only after the costs are known. */
    /* clang-format off */
    case TR_CONST: case TR_PARAM: case TR_EXTENT: case TR_LITERAL: case TR_RANDOM: case TR_RECURSE: case TR_COPY:
    case TR_VAR: case TR_SCRATCH: case TR_GET: case TR_UPDATE: case TR_ADDRESS: case TR_PREFETCH:
    case TR_LOOKUP: case TR_REPORT: case TR_RESULT: case TR_FOR: case TR_LOOP: case TR_BLOCK:
    case TR_EXIT: case TR_POLL: case TR_TASK: case TR_SHARE: case TR_PARTIAL: case TR_TOTAL:
    case TR_BARRIER: case TR_BALLOT: case TR_BROADCAST: case TR_COMBINE: case TR_SPLAT: case TR_IOTA:
    case TR_LANE_BITS: case TR_LANE: case TR_WITH_LANE: case TR_ZIP: case TR_UNZIP: case TR_PERMUTE:
    case TR_UNPACK: case TR_SLIDE: case TR_CONCAT: case TR_REDUCE: case TR_MARK: break;
        /* clang-format on */
    }
    return 0;
}
