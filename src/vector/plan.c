/* plan.c: decide which loop of each nest runs in vectors. From the inside out, each loop compares
 * running in lockstep itself against staying scalar around the best plans of its inner loops. */
#include "vector/vectorise.h"

#include <math.h>

typedef struct {
    tr_ir *ir;
    const tr_machine *machine;
    const char **reasons; /* By id: why a loop stays scalar. */
} chooser;

static double plan_block(chooser *c, tr_block *block);

bool tr_runs_in_lockstep(const tr_node *loop) {
    return loop->loop.plan && !loop->loop.plan->scanned;
}

static bool is_asked_for(const tr_node *loop) {
    return loop->loop.asked_lanes && loop->loop.asked_lanes != 1;
}

static const char *obstacle_to_lockstep(const chooser *c, const tr_node *loop) {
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
    return loop->loop.independent ? NULL : tr_memory_dependence(c->ir, loop);
}

typedef struct {
    int widest;        /* Bits of the widest element that moves to or from memory or a library. */
    int size;          /* Nodes. */
    int variable_bits; /* Per lane, of all varying variables. */
    int gathers;       /* Accesses made lane by lane. */
    bool has_loops, streams, calls_library;
} survey;

/* Anything else would take two registers for each vector, or is only done well for fewer lanes. */
static bool is_all_in_16_bits(const chooser *c, const tr_lockstep *l) {
    TR_EACH_INSIDE (n, &l->loop->body) {
        bool is_wide = tr_is_float(n->type) || tr_types[n->type].bits > 16;
        if (tr_has(n, TR_REPEATS) || (tr_has(n, TR_EFFECT) && n->kind != TR_STORE) ||
            (is_wide && tr_variation_of(l, n)->shape == TR_VARYING) ||
            (tr_is_access(n) && tr_pattern_of(c->ir, l, n) > TR_CONSECUTIVE) ||
            (n->kind == TR_STORE && tr_types[n->access.buffer->type].bits > 16))
            return false;
    }
    return !l->accumulators.count;
}

static bool fits_in_i16(const tr_node *n) {
    return tr_is_op(n, TR_CAST) && n->in[0]->type <= TR_I16;
}

bool tr_is_narrow_product(const tr_node *n) {
    return tr_is_op(n, TR_MUL) && n->type == TR_I32 && fits_in_i16(n->in[0]) &&
           fits_in_i16(n->in[1]);
}

static bool sums_narrow_products(const chooser *c, const tr_lockstep *l) {
    bool multiplies = false;
    TR_EACH_INSIDE (n, &l->loop->body) {
        if (tr_has(n, TR_EFFECT | TR_REPEATS) || n->kind == TR_IF || tr_is_float(n->type) ||
            tr_types[n->type].bits > 32)
            return false;
        if (n->kind == TR_LOAD &&
            (tr_types[n->type].bits > 16 || tr_pattern_of(c->ir, l, n) > TR_CONSECUTIVE))
            return false;
        multiplies |=
            tr_is_op(n, TR_ADD) && tr_variation_of(l, n)->running && tr_is_narrow_product(n->in[1]);
    }
    return multiplies && l->accumulators.count;
}

static survey survey_body(const chooser *c, const tr_lockstep *l) {
    survey s = {.widest = is_all_in_16_bits(c, l) || sums_narrow_products(c, l) ? 16 : 32};
    TR_EACH_INSIDE (n, &l->loop->body) {
        s.size += n->kind == TR_OP ? 1 + tr_ops[n->op].cost / 8 : tr_is_access(n);
        s.has_loops |= tr_has(n, TR_REPEATS);
        if (tr_variation_of(l, n)->shape == TR_UNIFORM) continue;
        if (n->kind == TR_VAR) s.variable_bits += tr_types[n->type].bits;
        if (n->kind == TR_OP && tr_calls_library(n->op)) {
            s.widest = TR_MAX(s.widest, tr_types[n->type].bits);
            s.calls_library = true;
        }
        if (!tr_is_access(n)) continue;
        s.widest = TR_MAX(s.widest, tr_types[n->access.buffer->type].bits);
        s.gathers += tr_is_lane_by_lane(c->ir, c->machine, l, n);
        s.streams |= n->kind == TR_STORE && tr_layout_of(c->ir, n)->uncached;
    }
    return s;
}

/* A row of a sparse matrix, say. Its length changes each time, so the end of each copy of the loop
 * is a mispredicted branch. */
static bool is_segment(const tr_node *loop) {
    const tr_node *end = tr_is_op(loop->in[1], TR_CAST) ? loop->in[1]->in[0] : loop->in[1];
    return end->kind == TR_LOAD && end->access.buffer->rank && end->in[0]->block;
}

/* Several vectors at once hide the latency of a chain that runs round a loop. */
static int parts_for(const chooser *c, const tr_lockstep *l, const survey *s, int lanes) {
    bool has_chain = (s->has_loops && s->variable_bits) ||
                     (l->accumulators.count && (s->has_loops || s->size <= SMALL_BODY));
    if (!has_chain || s->gathers || is_segment(l->loop) || s->size > HUGE_BODY) return 1;
    int registers = s->variable_bits * lanes / c->machine->vector_bits + l->accumulators.count;
    int parts = s->size > LARGE_BODY ? MAX_PARTS / 2 : MAX_PARTS;
    double trips = fmin(tr_expected_trips(l->loop),
                        tr_is_below(l->loop, TR_TRIPS, SLIM_TRIPS + 1) ? SLIM_TRIPS : INFINITY);
    while (parts > 1 && (parts * registers > c->machine->vector_registers || parts * lanes > trips))
        parts /= 2;
    return parts;
}

/* A scatter at the end of the body can be listed by vectors, and applied later. That pays if its
 * index takes some computing, since memory does such updates faster when their addresses are known
 * well ahead. It also pays for segments, since many then share one scalar loop and its mispredicted
 * end. */
static bool can_stage(const chooser *c, const tr_lockstep *l, const survey *s) {
    const tr_node *update = l->loop->body.last, *region = l->loop;
    if (s->has_loops || s->gathers != 1 || !update || !tr_commutes(update) ||
        !update->access.exclusive || update->access.buffer->rank != 1 ||
        update->access.buffer->on_stack || tr_pattern_of(c->ir, l, update) != TR_SCATTERED)
        return false;
    if (!region->loop.is_share) {
        region = tr_loop_around(l->loop);
        if (!is_segment(l->loop) || !c->machine->has_masks || !region || region->kind != TR_FOR ||
            tr_escapes(region) || tr_contains(&region->body, TR_LOOP))
            return false;
    } else if (update->in[0]->kind != TR_OP || tr_expected_trips(region) < MIN_LONG_TRIPS) {
        return false;
    }
    TR_EACH_INSIDE (n, &region->body)
        if (n != update && tr_in_group(c->ir, n, tr_layout_of(c->ir, update)->group)) return false;
    return true;
}

static int tail_for(const chooser *c, const tr_node *loop, const survey *s, bool is_narrow) {
    /* Scalar code is the cheapest tail, unless it has a branch to mispredict. */
    bool overlaps = tr_contains(&loop->body, TR_IF) && !tr_contains_any(&loop->body, TR_WRITES);
    if (is_narrow) return overlaps ? TR_OVERLAPPING_TAIL : TR_SCALAR_TAIL;
    bool one_copy = s->has_loops || s->size > LARGE_BODY || is_segment(loop);
    return c->machine->has_masks && one_copy && !s->gathers && !s->streams ? TR_ALL_MASKED
                                                                           : TR_MASKED_TAIL;
}

static void clear_plans(chooser *c, const tr_node *outer) {
    TR_EACH_INSIDE (n, &outer->body) {
        if (!tr_has(n, TR_REPEATS)) continue;
        n->loop.plan = NULL;
        c->reasons[n->id] =
            tr_format(c->ir->cx, "runs inside the vectors of '%s'", outer->loop.name);
    }
}

/* Lanes that do not fit in one vector go in further ones. Returns 0 if the schedule does not say. */
static int parts_asked_for(const tr_node *loop, int lanes) {
    const tr_loop *asked = &loop->loop;
    if (asked->asked_lanes == TR_ANY_LANES && !asked->asked_parts) return 0;
    if (asked->asked_parts == TR_ONE_PART) return 1;
    double wanted = fmax(asked->asked_lanes, lanes) / lanes * fmax(asked->asked_parts, 1);
    int parts = 1;
    while (2 * parts <= wanted && parts < MAX_PARTS) parts *= 2;
    return parts;
}

/* Returns the cost of the whole loop, if lockstep beats `best`. */
static double try_lockstep(chooser *c, tr_node *loop, double best) {
    const char *obstacle = obstacle_to_lockstep(c, loop);
    tr_lockstep l = {0};
    if (!obstacle) {
        l = tr_analyse_lockstep(c->ir, loop);
        obstacle = l.obstacle;
    }
    if (obstacle) {
        c->reasons[loop->id] = tr_format(c->ir->cx, "not vectorised: %s", obstacle);
        return best;
    }
    survey s = survey_body(c, &l);
    int lanes = c->machine->vector_bits / s.widest;
    bool staged = can_stage(c, &l, &s);
    /* The library's scalar functions round in their own way, so its callers get no scalar tail. */
    bool is_narrow = !staged && !is_asked_for(loop) && !s.calls_library && s.gathers &&
                     !s.has_loops && s.size <= s.gathers * SIZE_PER_GATHER;
    if (is_narrow) lanes = TR_MIN(lanes, GATHER_LANES);
    if (loop->loop.asked_lanes > 1) lanes = TR_MIN(lanes, loop->loop.asked_lanes);
    double step = tr_vector_cost(c->ir, c->machine, &l, &loop->body, lanes) + LOOP_COST;
    double cost =
        ceil(tr_expected_trips(loop) / lanes) * step + (loop->loop.is_share ? 0 : VECTOR_SETUP);
    if (cost >= best && !is_asked_for(loop)) {
        c->reasons[loop->id] =
            s.has_loops ? "not vectorised: it is cheaper to leave that to the loops inside"
            : s.gathers ? "not vectorised: its scattered accesses make scalar code faster"
                        : "not vectorised: it is too short";
        return best;
    }
    loop->loop.plan = TR_NEW(c->ir->cx, tr_vector_plan, 1);
    loop->loop.plan->lanes = lanes;
    loop->loop.plan->parts = is_asked_for(loop) && !staged ? parts_asked_for(loop, lanes) : 0;
    if (!loop->loop.plan->parts) loop->loop.plan->parts = parts_for(c, &l, &s, lanes);
    s.gathers -= staged;
    loop->loop.plan->tail = tail_for(c, loop, &s, is_narrow);
    loop->loop.plan->staged = staged;
    clear_plans(c, loop);
    return cost;
}

static bool is_worth_skipping(const tr_node *branch) {
    TR_EACH (n, &branch->body) /* Few rows are empty, so a scan for those would skip nothing. */
        if (n->kind == TR_FOR && tr_is_guarded(n)) return false;
    TR_EACH_INSIDE (n, &branch->body)
        if (tr_has(n, TR_REPEATS) || (n->kind == TR_ATOMIC && !n->uses)) return true;
    return false;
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
    task->cost = tr_nanoseconds_for(cost / tr_expected_trips(loop));
    const tr_vector_plan *plan = loop->loop.plan;
    task->granule = plan ? plan->lanes * plan->parts : 1;
    if (writes_columns(c->ir, loop)) task->granule = TR_MAX(task->granule, COLUMNS_PER_THREAD);
    task->irregular = plan && plan->scanned;
    TR_EACH_INSIDE (n, &loop->body)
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
        c->reasons[loop->id] = "not vectorised: each turn of a while loop depends on the last";
        return cost;
    }
    if (leads_to_share(loop)) return cost;
    const tr_node *branch = trips >= MIN_LONG_TRIPS ? tr_scannable_branch(c->ir, loop) : NULL;
    bool stays_in_order = branch && loop->loop.may_meet && tr_memory_dependence(c->ir, loop);
    if (branch && (stays_in_order || is_worth_skipping(branch)) && c->machine->vector_bits) {
        loop->loop.plan = TR_NEW(c->ir->cx, tr_vector_plan, 1);
        *loop->loop.plan = (tr_vector_plan){64, 1, .scanned = true};
        cost = cost * 2 / ACTIVE_SHARE; /* plan_block took half of the iterations to pass. */
    }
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
        double inside = plan_block(c, &n->body) + plan_block(c, &n->other);
        cost += tr_scalar_cost(n) + (n->kind == TR_IF ? inside / 2 : inside);
    }
    return cost;
}

static void explain(const chooser *c, const tr_node *loop) {
    const tr_vector_plan *plan = loop->loop.plan;
    if (tr_runs_in_lockstep(loop))
        tr_add_remark(
            c->ir, loop, "vectorised along '%s': %d lanes%s", loop->loop.name, plan->lanes,
            plan->parts > 1 ? tr_format(c->ir->cx, ", %d vectors at a time", plan->parts) : "");
    else if (plan)
        tr_add_remark(c->ir, loop,
                      "scanned: vectors test the condition, and only the iterations "
                      "that pass it are visited");
    else if (c->reasons[loop->id])
        tr_add_remark(c->ir, loop, "%s", c->reasons[loop->id]);
}

void tr_choose_vector_loops(tr_ir *ir, const tr_machine *machine) {
    chooser c = {ir, machine, TR_NEW(ir->cx, const char *, ir->node_count)};
    plan_block(&c, &ir->body);
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_has(n, TR_REPEATS) && n->loop.id) explain(&c, n);
}
