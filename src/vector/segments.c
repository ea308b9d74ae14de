/* Segmented reduction: a sum along a short row of a sparse matrix, in whole vectors.
 *     for j in range(a, b): t += w[j] * x[k[j]]
 * =>  for j by 8: the gang ends at b at the latest, and may begin before a; t += the new lanes
 * A scalar tail would end at a different count in each row, and that branch is mispredicted. The
 * lanes before `a` read the previous row. That row may be faulty, which is no error of this one, so
 * a check that fails leaves the vectors, and the scalar loop does the row afresh.
 *
 * With that to fall back on, an index into a table in registers is checked once, after the row. */
#include "vector/strategies.h"

/* Ends the vector code, which is `inside` an IF. The scalar loop becomes its fallback. */
static void fall_back_on_failure(const tr_vectoriser *v, tr_builder *inside) {
    tr_node *vectors = inside->block->owner;
    tr_finish_accumulators(v, inside);
    tr_builder b = tr_before(v->ir, vectors), done = tr_open(&b, TR_BLOCK);
    tr_builder attempt = tr_open(&done, TR_BLOCK);
    tr_move(&attempt, vectors);
    tr_move(&done, v->loop);
    for (tr_node *n = vectors->body.first, *next; n; n = next) {
        next = tr_following(n, &vectors->body);
        if (n->kind != TR_REPORT && n->kind != TR_BOUNDS) continue;
        b = tr_before(v->ir, n);
        tr_node *fails = n->kind == TR_REPORT ? tr_const(v->ir, TR_BOOL, 1)
                                              : tr_binary(&b, TR_GE, tr_as_unsigned(&b, n->in[0]),
                                                          tr_as_unsigned(&b, n->in[1]));
        tr_exit_if(&b, fails, attempt.block->owner);
        tr_unlink(n);
    }
    tr_exit(inside, done.block->owner);
}

static bool is_extent_of(const tr_node *n, const tr_node *load, int axis) {
    return tr_same(tr_is_op(n, TR_CAST) ? n->in[0] : n, load->access.buffer->extents[axis]);
}

static bool is_checked(const tr_node *load, int axis) {
    for (const tr_node *n = load; n->kind != TR_FOR; n = n->previous ? n->previous : tr_parent(n))
        if (n->kind == TR_BOUNDS && n->in[0] == load->in[axis] &&
            is_extent_of(n->in[1], load, axis))
            return true;
    return false;
}

/* Whether it is harmless in an iteration that the program does not make. */
static bool can_speculate(const tr_node *n, const tr_node *loop) {
    if (n->kind == TR_BOUNDS) return n->in[0] == loop || !tr_follows(n->in[0], loop, loop);
    if (n->kind == TR_OP)
        return tr_is_float(n->type) || (n->op != TR_RAW_DIV && n->op != TR_RAW_MOD);
    if (n->kind != TR_LOAD)
        return n->kind == TR_VAR || n->kind == TR_GET || n->kind == TR_SET || n->kind == TR_IF;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (n->in[axis] != loop && !is_checked(n, axis)) return false;
    return true;
}

/* Where a scalar tail is predicted well, as in a small matrix that is used again, it is faster. */
static bool can_reach_back(const tr_vectoriser *v) {
    tr_tail tail = v->loop->loop.plan->tail;
    bool is_long = false;
    TR_EACH_INSIDE (n, &v->loop->body) {
        if (v->loop->in[0]->kind != TR_LOAD || !can_speculate(n, v->loop)) return false;
        is_long |= n->kind == TR_LOAD && tr_layout_of(v->ir, n)->long_list && n->in[0] == v->loop;
    }
    return tail == TR_OVERLAPPING_TAIL || (tail == TR_SCALAR_TAIL && is_long);
}

/* Whether the loop runs, and its arrays have the `count` elements before its end. */
static tr_node *has_room_behind(tr_builder *b, const tr_node *loop, int count) {
    tr_node *end = loop->in[1], *all = tr_binary(b, TR_LT, loop->in[0], end);
    all = tr_binary(b, TR_AND, all, tr_with_number(b, TR_GE, end, count));
    TR_EACH_INSIDE (n, &loop->body) {
        for (int axis = 0; n->kind == TR_LOAD && axis < n->access.buffer->rank; axis++) {
            if (n->in[axis] != loop) continue;
            tr_node *extent = tr_cast(b, end->type, n->access.buffer->extents[axis]);
            all = tr_binary(b, TR_AND, all, tr_binary(b, TR_LE, end, extent));
        }
    }
    return all;
}

static void emit_reaching_back(tr_vectoriser *v) {
    tr_node *loop = v->loop;
    tr_builder b = tr_before(v->ir, loop);
    tr_node *trips = tr_trips_of(&b, loop), *fits = has_room_behind(&b, loop, v->lanes * v->parts);
    b = tr_open_if(&b, tr_passes_tests(v, &b, trips, fits));
    tr_start_accumulators(v, &b);
    tr_emit_overlapping_gangs(*v, b);
    fall_back_on_failure(v, &b);
}

const tr_loop_strategy tr_sparse_rows = {"sparse rows", TR_AT_EMITTING, can_reach_back,
                                         .emit = emit_reaching_back};

/* Nothing in it is the worse for a wrong index: it only adds up, and gathers only from tables. */
static bool is_harmless(const tr_vectoriser *v, const tr_node *n) {
    if (n->kind == TR_LOAD)
        return tr_pattern_in(v, n) <= TR_CONSECUTIVE || tr_register_table.matches(v, n);
    return n->kind == TR_BOUNDS || !tr_has(n, TR_EFFECT | TR_REPEATS);
}

static const tr_node *check_to_defer(const tr_vectoriser *v) {
    const tr_node *loop = v->loop, *found = NULL;
    if (loop->loop.plan->tail != TR_ALL_MASKED) return NULL;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!is_harmless(v, n)) return NULL;
        if (!found && n->kind == TR_BOUNDS && !tr_within(n->in[1], loop) &&
            tr_variation_in(v, n->in[0])->shape == TR_VARYING)
            found = n;
    }
    return found;
}

static bool can_defer(const tr_vectoriser *v) { return check_to_defer(v); }

static void emit_with_deferred_check(tr_vectoriser *v) {
    tr_node *loop = v->loop, *extent = (v->deferred = check_to_defer(v))->in[1];
    tr_builder b = tr_before(v->ir, loop);
    b = tr_open_if(&b, tr_passes_tests(v, &b, tr_trips_of(&b, loop), tr_const(v->ir, TR_BOOL, 1)));
    tr_start_accumulators(v, &b);
    tr_node *zero = tr_as_unsigned(&b, tr_number(&b, extent, 0));
    v->highest = tr_variable(&b, "highest", tr_splat(&b, zero, v->lanes));
    tr_emit_gangs(v, b, loop->in[0], loop->in[1], true);
    extent = tr_splat(&b, tr_as_unsigned(&b, extent), v->lanes);
    tr_node *outside = tr_binary(&b, TR_GE, tr_get(&b, v->highest), extent);
    tr_builder fails = tr_open_if(&b, tr_any_lane(&b, outside));
    tr_report_at(&fails, v->deferred->index, 0, NULL); /* It becomes a way to the scalar loop. */
    fall_back_on_failure(v, &b);
}

const tr_loop_strategy tr_deferred_check = {"deferred check", TR_AT_EMITTING, can_defer,
                                            .emit = emit_with_deferred_check};
