/* What the rules ask about a nest. All of it is cheap, since every kernel pays for it. */
#include "autoschedule/planner.h"

#include "analysis/dependence.h"
#include "analysis/thresholds.h"

/* A nest that fills several arrays is taken apart, and what they share may be computed for each. */
enum { MOST_REPEATED_WORK = 80 };

bool tr_is_open_nest(const tr_planner *p, const tr_node *n) {
    if (n->kind != TR_FOR || !n->loop.number || p->is_users[n->loop.id] || tr_loop_around(n))
        return false;
    if (!n->loop.directions) return n->loop.parallel;
    TR_EACH_INSIDE (inner, &n->body)
        if (inner->kind == TR_FOR && inner->loop.directions && inner->loop.directions->is_shaped)
            return false;
    return n->loop.directions->was_parallel && !n->loop.directions->is_shaped;
}

tr_nodes tr_open_nests(const tr_planner *p) {
    tr_nodes all = {0};
    TR_EACH_INSIDE (n, &p->ir->body)
        if (tr_is_open_nest(p, n)) TR_PUSH(p->ir->cx, all, n);
    return all;
}

static bool counts_elements(const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_has(n, TR_WRITES) && tr_moves_with(n, loop)) return true;
    return loop->loop.parallel || loop->loop.independent;
}

tr_axes tr_axes_of(tr_node *nest) {
    tr_axes axes = {{nest}, 1};
    for (tr_node *n = nest; axes.count < TR_MAX_RANK && (n = tr_only_inner_loop(n));) {
        if (!n->loop.number || tr_has_bound_in(n, nest) || !counts_elements(n)) break;
        axes.loops[axes.count++] = n;
    }
    return axes;
}

bool tr_is_adjacent_along(const tr_ir *ir, const tr_node *access, const tr_node *loop) {
    int unit = tr_layout_of(ir, access)->unit_axis;
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        if (axis != unit && tr_moves_with(access->in[axis], loop)) return false;
    if (unit < 0) return false;
    tr_linear index = tr_linear_of(access->in[unit]);
    return tr_factor_of(&index, loop) == 1;
}

int tr_adjacent_axis(const tr_ir *ir, const tr_axes *axes) {
    for (int k = axes->count; k-- > 0;)
        TR_EACH_INSIDE (n, &axes->loops[0]->body)
            if (tr_has(n, TR_WRITES) && tr_is_adjacent_along(ir, n, axes->loops[k])) return k;
    return axes->count - 1;
}

bool tr_runs_quietly(const tr_node *nest) {
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_BOUNDS || n->kind == TR_REPORT || n->kind == TR_LOOP) return false;
    return !tr_escapes(nest);
}

tr_nodes tr_shared_scratch(const tr_ir *ir) {
    tr_nodes all = {0};
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_SCRATCH && n->access.buffer->number && !tr_loop_around(n))
            TR_PUSH(ir->cx, all, n);
    return all;
}

tr_node *tr_movable_producer(const tr_planner *p, const tr_node *declaration) {
    const tr_buffer *array = declaration->access.buffer;
    tr_node *nest = NULL;
    TR_EACH_INSIDE (n, declaration->block) {
        if (!tr_has(n, TR_WRITES) || n->access.buffer != array) continue;
        if (nest && !tr_within(n, nest)) return NULL;
        nest = tr_statement_in(declaration->block, n);
    }
    if (!nest || !tr_is_open_nest(p, nest) || !tr_runs_quietly(nest)) return NULL;
    tr_axes axes = tr_axes_of(nest);
    bool is_cheap = tr_work_in(&axes.loops[axes.count - 1]->body) <= MOST_REPEATED_WORK;
    TR_EACH_INSIDE (n, &nest->body) {
        const tr_buffer *other = tr_has(n, TR_WRITES) ? n->access.buffer : array;
        if (other != array && !other->per_iteration && !(other->is_scratch && is_cheap))
            return NULL;
    }
    return nest;
}

bool tr_has_few_trips(tr_node *loop) {
    return tr_is_short(loop) || tr_most_trips(loop) <= FEW_TRIPS;
}

/* As it will be after lowering. A constant added to an index becomes part of an address. */
double tr_work_of(const tr_node *n) {
    bool by_constant = n->kind == TR_OP && n->count == 2 && n->in[1]->kind == TR_CONST;
    if (by_constant && n->op == TR_ADD && n->in[0]->kind == TR_FOR) return 0;
    if (by_constant && (n->op == TR_POWI || n->op == TR_FLOORDIV)) return 2 * tr_ops[TR_MUL].cost;
    /* One unit does these, and takes them one at a time. */
    if (tr_is_op(n, TR_SQRT) || tr_is_op(n, TR_DIV)) return 2 * tr_scalar_cost(n);
    return n->kind == TR_ATOMIC ? UPDATE_COST : tr_scalar_cost(n);
}

double tr_work_in(const tr_block *block) {
    double work = 0;
    TR_EACH (n, block) {
        double inside = tr_work_in(&n->body) + tr_work_in(&n->other);
        work += tr_work_of(n) + (tr_has(n, TR_REPEATS) ? tr_expected_trips(n) : 1) * inside;
    }
    return work;
}
