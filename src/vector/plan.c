/* The vectorisation plan: which loop of each nest runs in vectors. From the inside out, each loop
 * compares running in lockstep against staying scalar around the best plans of its inner loops. */
#include "vector/strategies.h"

#include "analysis/conflict.h"

#include <math.h>

typedef struct {
    tr_ir *ir;
    const tr_machine *machine;
    const char **verdicts; /* By id: what `explain` says of a loop. */
} chooser;

static double plan_block(chooser *c, tr_block *block);

static bool is_asked_for(const tr_node *loop) {
    return loop->loop.asked_lanes && loop->loop.asked_lanes != 1;
}

/* A closer look than tr_memory_dependence takes, as for the triangles of a factorisation. */
static bool are_iterations_apart(const tr_ir *ir, tr_node *loop) {
    tr_stretch body = tr_whole(&loop->body);
    return !ir->may_wrap && tr_nodes_in(ir->cx, body).count <= LARGE_BODY &&
           !tr_find_conflict(ir, body, body, (tr_passing){loop}).first;
}

static const char *obstacle_to_lockstep(const chooser *c, tr_node *loop) {
    int locals = 0;
    if (!c->machine->vector_bits) return "TREADLE_ISA asks for scalar code";
    if (loop->loop.waits) return "a while loop in it may wait for another iteration";
    if (tr_escapes(loop)) return "it can end early";
    if (loop->loop.asked_lanes == 1) return "the schedule keeps it scalar";
    TR_EACH_INSIDE (n, &loop->body) {
        if (tr_prints(c->ir, n)) return "it prints";
        if (n->kind == TR_FOR && is_asked_for(n)) return "the schedule vectorises a loop inside it";
        if (n->kind == TR_SWAP)
            return "it has an atomic update that must be retried until it succeeds";
        if (tr_is_access(n) && n->access.watched) return "it reads what other threads write";
    }
    for (int i = 0; loop->loop.independent && i < c->ir->buffers.count; i++) {
        const tr_buffer *buffer = c->ir->buffers.items[i];
        locals += buffer->per_iteration ? (int)buffer->extents[0]->bits : 0;
    }
    if (locals > MAX_LOCAL_ELEMENTS) return "its local vectors are too long to keep for each lane";
    const char *dependence = loop->loop.independent ? NULL : tr_memory_dependence(c->ir, loop);
    return dependence && !are_iterations_apart(c->ir, loop) ? dependence : NULL;
}

/* Anything else would take two registers for each vector, or is only done well for fewer lanes. */
static bool is_all_in_16_bits(const tr_vectoriser *v) {
    TR_EACH_INSIDE (n, &v->loop->body) {
        bool is_wide = tr_is_float(n->type) || tr_types[n->type].bits > 16;
        if (tr_has(n, TR_REPEATS) || (tr_has(n, TR_EFFECT) && n->kind != TR_STORE) ||
            (is_wide && tr_variation_in(v, n)->shape == TR_VARYING) ||
            (tr_is_access(n) && tr_pattern_in(v, n) > TR_CONSECUTIVE) ||
            (n->kind == TR_STORE && tr_types[n->access.buffer->type].bits > 16))
            return false;
    }
    return !v->lockstep.accumulators.count;
}

static bool fits_in_i16(const tr_node *n) {
    return tr_is_op(n, TR_CAST) && n->in[0]->type <= TR_I16;
}

bool tr_is_narrow_product(const tr_node *n) {
    return tr_is_op(n, TR_MUL) && n->type == TR_I32 && fits_in_i16(n->in[0]) &&
           fits_in_i16(n->in[1]);
}

static bool sums_narrow_products(const tr_vectoriser *v) {
    bool multiplies = false;
    TR_EACH_INSIDE (n, &v->loop->body) {
        if (tr_has(n, TR_EFFECT | TR_REPEATS) || n->kind == TR_IF || tr_is_float(n->type) ||
            tr_types[n->type].bits > 32)
            return false;
        if (n->kind == TR_LOAD &&
            (tr_types[n->type].bits > 16 || tr_pattern_in(v, n) > TR_CONSECUTIVE))
            return false;
        multiplies |=
            tr_is_op(n, TR_ADD) && tr_variation_in(v, n)->running && tr_is_narrow_product(n->in[1]);
    }
    return multiplies && v->lockstep.accumulators.count;
}

static tr_survey survey_body(const tr_vectoriser *v) {
    tr_survey s = {.widest = is_all_in_16_bits(v) || sums_narrow_products(v) ? 16 : 32};
    TR_EACH_USUAL (n, &v->loop->body) {
        s.size += n->kind == TR_OP ? 1 + tr_ops[n->op].cost / 8 : tr_is_access(n);
        s.has_loops |= tr_has(n, TR_REPEATS);
        if (tr_variation_in(v, n)->shape == TR_UNIFORM) continue;
        if (n->kind == TR_VAR) s.variable_bits += tr_types[n->type].bits;
        if (n->kind == TR_OP && tr_calls_library(n->op)) {
            s.widest = TR_MAX(s.widest, tr_types[n->type].bits);
            s.calls_library = true;
        }
        if (!tr_is_access(n)) continue;
        s.widest = TR_MAX(s.widest, tr_types[n->access.buffer->type].bits);
        s.gathers += tr_needs_gather(v, n);
        s.streams |= n->kind == TR_STORE && tr_layout_of(v->ir, n)->uncached;
    }
    return s;
}

bool tr_is_segment(const tr_node *loop) {
    const tr_node *end = tr_is_op(loop->in[1], TR_CAST) ? loop->in[1]->in[0] : loop->in[1];
    if (end->kind == TR_GET && loop->in[0]->kind == TR_GET) return true; /* See loops/ranges.c. */
    return end->kind == TR_LOAD && end->access.buffer->rank && end->in[0]->block;
}

/* Several vectors at once hide the latency of a chain that runs round a loop. */
static int parts_for(const tr_vectoriser *v) {
    const tr_survey *s = &v->survey;
    int sums = v->lockstep.accumulators.count;
    bool has_chain =
        (s->has_loops && s->variable_bits) || (sums && (s->has_loops || s->size <= SMALL_BODY));
    if (!has_chain || s->gathers || tr_is_segment(v->loop) || s->size > HUGE_BODY) return 1;
    int registers = s->variable_bits * v->lanes / v->machine->vector_bits + sums;
    int parts = s->size > LARGE_BODY ? MAX_PARTS / 2 : MAX_PARTS;
    double trips = fmin(tr_expected_trips(v->loop),
                        tr_is_below(v->loop, TR_TRIPS, SLIM_TRIPS + 1) ? SLIM_TRIPS : INFINITY);
    while (parts > 1 &&
           (parts * registers > v->machine->vector_registers || parts * v->lanes > trips))
        parts /= 2;
    return parts;
}

/* A short row whose lanes are masked anyway wherever they are scattered, as in a cell list. Masks on
 * its other loads cost less than a second copy of the loop, whose end would be mispredicted too. */
static bool is_filtered_row(const tr_vectoriser *v) {
    if (!tr_is_segment(v->loop) || v->machine->vector_bits < MASKED_MOVE_BITS ||
        v->survey.has_loops)
        return false;
    bool filters = false;
    TR_EACH (n, &v->loop->body) {
        if (tr_is_access(n) &&
            (n->kind != TR_LOAD || tr_needs_gather(v, n) || tr_types[n->type].bits < 32))
            return false;
        filters |= tr_variation_in(v, n)->divergent;
    }
    return filters;
}

static tr_tail tail_for(const tr_vectoriser *v, bool is_narrow) {
    const tr_node *loop = v->loop;
    const tr_survey *s = &v->survey;
    if (is_filtered_row(v)) return TR_ALL_MASKED;
    /* Scalar code is the cheapest tail, unless it has a branch to mispredict. */
    bool overlaps = tr_contains(&loop->body, TR_IF) && !tr_contains_any(&loop->body, TR_WRITES);
    if (is_narrow) return overlaps ? TR_OVERLAPPING_TAIL : TR_SCALAR_TAIL;
    bool one_copy = s->has_loops || s->size > LARGE_BODY || tr_is_segment(loop);
    return v->machine->has_masks && one_copy && !s->gathers && !s->streams ? TR_ALL_MASKED
                                                                           : TR_MASKED_TAIL;
}

static bool may_read_own_write(const tr_vectoriser *v, const tr_node *read) {
    TR_EACH_INSIDE (n, &v->loop->body)
        if (tr_has(n, TR_WRITES) && !tr_differ_at_once(v->ir, n, read)) return true;
    return false;
}

/* Whether running an iteration again changes nothing. */
static bool is_idempotent(const tr_vectoriser *v) {
    tr_node **writers = tr_writers(v->ir, v->loop);
    TR_EACH_INSIDE (n, &v->loop->body)
        if (tr_has(n, TR_READS) && writers[tr_layout_of(v->ir, n)->group] &&
            (!v->loop->loop.independent || may_read_own_write(v, n)))
            return false;
    return !v->lockstep.accumulators.count;
}

static void take_over_nest(chooser *c, const tr_node *outer) {
    const tr_vector_plan *plan = outer->loop.plan;
    const char *parts = tr_format(c->ir->cx, ", %d vectors at a time", plan->parts);
    c->verdicts[outer->id] = tr_format(c->ir->cx, "vectorised along '%s': %d lanes%s",
                                       outer->loop.name, plan->lanes, plan->parts > 1 ? parts : "");
    TR_EACH_INSIDE (n, &outer->body) {
        if (!tr_has(n, TR_REPEATS)) continue;
        n->loop.plan = NULL;
        c->verdicts[n->id] =
            tr_format(c->ir->cx, "runs inside the vectors of '%s'", outer->loop.name);
    }
}

/* Lanes that do not fit in one vector go in further ones. It is 0 if the schedule does not say. */
static int parts_asked_for(const tr_node *loop, int lanes) {
    const tr_loop *asked = &loop->loop;
    if (asked->asked_lanes == TR_ANY_LANES && !asked->asked_parts) return 0;
    if (asked->asked_parts == TR_ONE_PART) return 1;
    double wanted = fmax(asked->asked_lanes, lanes) / lanes * fmax(asked->asked_parts, 1);
    int parts = 1;
    while (2 * parts <= wanted && parts < MAX_PARTS) parts *= 2;
    return parts;
}

double tr_plan_lockstep(tr_vectoriser v, tr_vector_plan *plan, double best) {
    const tr_node *loop = v.loop;
    const tr_survey *s = &v.survey;
    /* The library's scalar functions round in their own way, so its callers get no scalar tail. */
    bool is_narrow = !is_asked_for(loop) && !s->calls_library && s->gathers && !s->has_loops &&
                     s->size <= s->gathers * SIZE_PER_GATHER;
    v.lanes = v.machine->vector_bits / s->widest;
    if (is_narrow) v.lanes = TR_MIN(v.lanes, GATHER_LANES);
    if (loop->loop.asked_lanes > 1) v.lanes = TR_MIN(v.lanes, loop->loop.asked_lanes);
    plan->lanes = v.lanes;
    plan->parts = is_asked_for(loop) ? parts_asked_for(loop, v.lanes) : 0;
    if (!plan->parts) plan->parts = parts_for(&v);
    plan->tail = tail_for(&v, is_narrow);
    plan->may_repeat = !v.machine->has_masks && plan->parts == 1 && !s->has_loops && !s->streams &&
                       s->size <= LARGE_BODY && is_idempotent(&v);
    double each = tr_vector_cost(&v, &loop->body) + LOOP_COST;
    return ceil(tr_expected_trips(loop) / v.lanes) * each +
           (loop->loop.is_share ? 0 : VECTOR_SETUP);
}

/* Gives the loop the strategy that matches, if it beats `best` or must. Returns the loop's cost. */
static double consider(const tr_vectoriser *v, tr_moment moment, double best, bool must) {
    tr_vector_plan plan = {tr_find_loop_strategy(v, moment)};
    double cost = plan.strategy ? plan.strategy->cost(*v, &plan, best) : best;
    if (cost >= best && !must) return best;
    v->loop->loop.plan = tr_copy(v->ir->cx, &plan, sizeof plan);
    return cost;
}

static double try_lockstep(chooser *c, tr_node *loop, double best) {
    const char *obstacle = obstacle_to_lockstep(c, loop);
    tr_vectoriser v = {c->ir, c->machine, loop};
    if (!obstacle) obstacle = (v.lockstep = tr_analyse_lockstep(c->ir, loop)).obstacle;
    if (!obstacle) {
        v.survey = survey_body(&v);
        best = consider(&v, TR_IN_LOCKSTEP, best, is_asked_for(loop));
        obstacle = v.survey.has_loops ? "it is cheaper to leave that to the loops inside"
                   : v.survey.gathers ? "its scattered accesses make scalar code faster"
                                      : "it is too short";
    }
    if (tr_runs_in_lockstep(loop))
        take_over_nest(c, loop);
    else if (!loop->loop.plan)
        c->verdicts[loop->id] = tr_format(c->ir->cx, "not vectorised: %s", obstacle);
    return best;
}

/* Whether an inner loop writes down the column that belongs to one of this loop's iterations. */
static bool writes_columns(const tr_ir *ir, const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body) {
        int unit = tr_has(n, TR_WRITES) ? tr_layout_of(ir, n)->unit_axis : -1;
        const tr_node *rows = unit < 0 ? loop : tr_loop_around(n);
        if (rows != loop && tr_follows(n->in[unit], loop, loop) &&
            !tr_has_invariant_indices(n, rows) && tr_expected_trips(rows) >= MIN_LONG_TRIPS &&
            !tr_contains_any(&rows->body, TR_REPEATS))
            return true;
    }
    return false;
}

static void note_task_cost(const chooser *c, const tr_node *loop, double cost) {
    tr_task *task = tr_task_of(c->ir, loop);
    task->cost = cost / tr_expected_trips(loop) / INSTRUCTIONS_PER_NANOSECOND;
    const tr_vector_plan *plan = loop->loop.plan;
    task->granule = plan ? plan->lanes * plan->parts : 1;
    if (writes_columns(c->ir, loop)) task->granule = TR_MAX(task->granule, COLUMNS_PER_THREAD);
    task->irregular = plan && !tr_runs_in_lockstep(loop);
    TR_EACH_USUAL (n, &loop->body)
        task->irregular |= tr_has(n, TR_REPEATS) && tr_constant_trips(n) < 0 && !tr_is_short(n) &&
                           !n->loop.most_trips;
}

/* An outer axis of a parallel loop, whose order is already settled. */
static bool leads_to_share(const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_FOR && n->loop.is_share) return true;
    return false;
}

static double plan_loop(chooser *c, tr_node *loop) {
    double trips = tr_expected_trips(loop), cost = trips * (plan_block(c, &loop->body) + LOOP_COST);
    if (loop->kind == TR_LOOP) {
        c->verdicts[loop->id] = "not vectorised: each turn of a while loop depends on the last";
        return cost;
    }
    if (leads_to_share(loop)) return cost;
    cost = consider(&(tr_vectoriser){c->ir, c->machine, loop}, TR_AS_SCALAR, cost, false);
    cost = try_lockstep(c, loop, cost);
    if (loop->loop.is_share) note_task_cost(c, loop, cost);
    return cost;
}

static double plan_block(chooser *c, tr_block *block) {
    double cost = 0;
    TR_EACH (n, block) {
        if (tr_has(n, TR_REPEATS)) {
            cost += plan_loop(c, n);
            continue;
        }
        double inside = tr_is_rare(n) ? 0 : plan_block(c, &n->body) + plan_block(c, &n->other);
        cost += tr_scalar_cost(n) + (n->kind == TR_IF ? inside / 2 : inside);
    }
    return cost;
}

void tr_choose_vector_loops(tr_ir *ir, const tr_machine *machine) {
    chooser c = {ir, machine, TR_NEW(ir->cx, const char *, ir->node_count)};
    plan_block(&c, &ir->body);
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_has(n, TR_REPEATS) && n->loop.id && c.verdicts[n->id])
            tr_add_remark(ir, n, "%s", c.verdicts[n->id]);
}
