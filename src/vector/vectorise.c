/* vectorise.c: run the iterations of a loop in lockstep, one to a lane.
 *     for i: if x[i] > 0: y[i] = f(x[i])
 * =>  for i step 16: v = x[i ...]; y[i ...] = f(v) where v > 0;   then the same for the tail
 * A step may be several vectors, its "parts". Each lane keeps its own result of a reduction. */
#include "vector/vectorise.h"

#include "vector/sparse.h"

tr_node *tr_lane_numbers(tr_builder *b, tr_type type, int from, int lanes) {
    tr_node *n = tr_add(b, TR_IOTA, type, 0, NULL);
    n->lanes = lanes;
    n->index = from;
    return n;
}

tr_node *tr_lanes_below(tr_builder *b, tr_node *count, int from, int lanes) {
    count = tr_as_unsigned(b, count);
    if (count->type == TR_U64)
        count = tr_cast(b, TR_U32, tr_with_number(b, TR_MIN, count, UINT32_MAX));
    return tr_binary(b, TR_LT, tr_lane_numbers(b, TR_U32, from, lanes), tr_splat(b, count, lanes));
}

tr_region tr_begin_step(const tr_vectoriser *v, tr_builder b, tr_node *first) {
    tr_region r = {.b = b};
    tr_bundle *index = TR_NEW(v->ir->cx, tr_bundle, 1);
    ((tr_variation *)v->lockstep.loop->note)->emitted = index;
    index->scalar = first;
    TR_EACH_PART(p, v) {
        index->parts[p] = tr_binary(&b, TR_ADD, tr_splat(&b, first, v->lanes),
                                    tr_lane_numbers(&b, first->type, p * v->lanes, v->lanes));
        r.mask.parts[p] = tr_splat(&b, tr_const(v->ir, TR_BOOL, 1), v->lanes);
    }
    return r;
}

static tr_bundle first_lanes(const tr_vectoriser *v, tr_builder *b, tr_node *count) {
    tr_bundle mask = {0};
    TR_EACH_PART(p, v) mask.parts[p] = tr_lanes_below(b, count, p * v->lanes, v->lanes);
    return mask;
}

/* Returns the place inside a new loop over the steps from `begin` to `end`. */
static tr_builder open_steps(const tr_vectoriser *v, tr_builder *b, tr_node *begin, tr_node *end) {
    tr_node *steps = tr_clone_node(b, v->lockstep.loop, 2, (tr_node *[]){begin, end});
    steps->loop.step = v->lanes * v->parts;
    steps->loop.plan = NULL;
    tr_builder inside = tr_at_end(v->ir, &steps->body);
    tr_prefetch_streams(&inside, v->lockstep.loop, steps);
    return inside;
}

static void emit_whole_steps(const tr_vectoriser *v, tr_builder b) {
    tr_fetch_ahead(v, &b, b.block->owner);
    tr_widen_block(v, tr_begin_step(v, b, b.block->owner), &v->lockstep.loop->body);
}

static void emit_masked_steps(const tr_vectoriser *v, tr_builder b) {
    tr_node *steps = b.block->owner;
    if (v->lockstep.loop->loop.plan->tail == TR_ALL_MASKED) tr_fetch_ahead(v, &b, steps);
    tr_region r = tr_begin_step(v, b, steps);
    r.mask = first_lanes(v, &b, tr_binary(&b, TR_SUB, steps->in[1], steps));
    tr_widen_block(v, r, &v->lockstep.loop->body);
}

/* The loop writes no memory, so running an iteration twice only needs its terms left out. */
static void emit_overlapping_steps(tr_vectoriser v, tr_builder b, tr_node *begin, tr_node *end) {
    tr_node *first = tr_with_number(&b, TR_SUB, end, v.lanes * v.parts);
    emit_whole_steps(&v, open_steps(&v, &b, begin, first));
    tr_node *done =
        tr_with_number(&b, TR_AND, tr_binary(&b, TR_SUB, begin, end), v.lanes * v.parts - 1);
    tr_bundle fresh = first_lanes(&v, &b, done);
    TR_EACH_PART(p, &v) fresh.parts[p] = tr_unary(&b, TR_NOT, fresh.parts[p]);
    tr_prefetch_streams(&b, v.lockstep.loop, first);
    v.fresh = &fresh;
    tr_widen_block(&v, tr_begin_step(&v, b, first), &v.lockstep.loop->body);
}

static tr_node *identity_of(const tr_vectoriser *v, const tr_node *var) {
    return tr_const(v->ir, var->type, tr_identity(((tr_variation *)var->note)->reducer, var->type));
}

static void start_accumulator(const tr_vectoriser *v, tr_builder *b, tr_node *var) {
    tr_bundle *vectors = ((tr_variation *)var->note)->emitted = TR_NEW(v->ir->cx, tr_bundle, 1);
    TR_EACH_PART(p, v)
    vectors->parts[p] = tr_variable(b, var->var.name, tr_splat(b, identity_of(v, var), v->lanes));
}

static void finish_accumulator(const tr_vectoriser *v, tr_builder *b, tr_node *var) {
    tr_op op = tr_reducer_op(((tr_variation *)var->note)->reducer);
    tr_node *parts[TR_MAX_PARTS] = {0};
    TR_EACH_PART(p, v) parts[p] = tr_get(b, tr_bundle_of(var)->parts[p]);
    for (int half = v->parts / 2; half; half /= 2)
        for (int p = 0; p < half; p++) parts[p] = tr_binary(b, op, parts[p], parts[p + half]);
    tr_node *total = tr_reduce_lanes(b, op, parts[0]);
    tr_set(b, var, tr_binary(b, op, tr_get(b, var), total));
}

/* Whether `all` holds, and no check that is tested beforehand can fail. */
static tr_node *passes_tests(const tr_vectoriser *v, tr_builder *b, tr_node *trips, tr_node *all) {
    const tr_node *loop = v->lockstep.loop;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_is_tested_beforehand(v, n)) continue;
        if (n->in[0] == loop && n->in[1]->kind == TR_EXTENT) { /* One sign tells of both ends. */
            tr_node *spare = tr_binary(b, TR_SUB, n->in[1], loop->in[1]);
            tr_node *signs = tr_binary(b, TR_OR, loop->in[0], spare);
            all = tr_binary(b, TR_AND, all, tr_with_number(b, TR_GE, signs, 0));
            continue;
        }
        tr_node *first = tr_as_unsigned(b, tr_index_at(b, n->in[0], loop, loop->in[0]));
        tr_node *extent = tr_as_unsigned(b, n->in[1]), *room = tr_binary(b, TR_SUB, extent, first);
        all = tr_binary(b, TR_AND, all, tr_binary(b, TR_LT, first, extent));
        all = tr_binary(b, TR_AND, all, tr_binary(b, TR_LE, trips, room));
    }
    return all;
}

static void emit_steps(const tr_vectoriser *v, tr_builder *b, tr_node *middle) {
    tr_node *loop = v->lockstep.loop, *begin = loop->in[0], *end = loop->in[1];
    tr_vectoriser single = *v;
    single.parts = 1;
    switch (loop->loop.plan->tail) {
    case TR_ALL_MASKED: emit_masked_steps(v, open_steps(v, b, begin, end)); break;
    case TR_OVERLAPPING_TAIL: emit_overlapping_steps(*v, *b, begin, end); break;
    case TR_SCALAR_TAIL: emit_whole_steps(v, open_steps(v, b, begin, middle)); break;
    case TR_MASKED_TAIL:
        emit_whole_steps(v, open_steps(v, b, begin, middle));
        loop->loop.bounded = true;
        emit_masked_steps(&single, open_steps(&single, b, middle, end));
        break;
    }
}

static tr_node *has_a_step(const tr_vectoriser *v, tr_builder *b, tr_node *middle) {
    const tr_node *loop = v->lockstep.loop;
    if (v->deferred) return tr_const(v->ir, TR_BOOL, 1);
    return tr_can_reach_back(v->ir, loop) ? tr_has_room_behind(b, loop, v->lanes * v->parts)
                                          : tr_binary(b, TR_LT, loop->in[0], middle);
}

static void emit_vector_loop(tr_vectoriser *v, tr_builder *b, tr_gaps gaps, tr_node *middle) {
    for (int i = 0; i < v->lockstep.accumulators.count; i++)
        start_accumulator(v, b, v->lockstep.accumulators.items[i]);
    if (v->deferred) tr_start_deferred_check(v, b);
    if (v->lockstep.loop->loop.plan->swept)
        tr_emit_sweep(v, b, gaps);
    else
        emit_steps(v, b, middle);
    if (v->deferred) tr_finish_deferred_check(v, b);
    for (int i = 0; i < v->lockstep.accumulators.count; i++)
        finish_accumulator(v, b, v->lockstep.accumulators.items[i]);
}

static void vectorise_loop(tr_ir *ir, const tr_machine *machine, tr_node *loop) {
    tr_vectoriser v = {ir,
                       machine,
                       tr_analyse_lockstep(ir, loop),
                       loop->loop.plan->lanes,
                       loop->loop.plan->parts,
                       .copies = TR_NEW(ir->cx, const tr_buffer *, ir->buffers.count)};
    if (v.lockstep.obstacle) return; /* Simplifying changed it since it was chosen. */
    bool reaches_back = tr_can_reach_back(ir, loop);
    if (reaches_back) loop->loop.plan->tail = TR_OVERLAPPING_TAIL;
    v.deferred = tr_check_to_defer(&v);
    tr_gaps gaps = loop->loop.plan->swept ? tr_join_rows(ir, loop) : (tr_gaps){0};
    if (loop->loop.plan->swept &&
        tr_shorten_sums(ir, &v.lockstep)) /* Only now is its length known. */
        v.lockstep = tr_analyse_lockstep(ir, loop);
    tr_builder b = tr_before(ir, loop);
    tr_node *trips = tr_trips_of(&b, loop);
    tr_node *whole = tr_with_number(&b, TR_AND, tr_cast(&b, loop->type, trips), -v.lanes * v.parts);
    tr_node *middle = tr_binary(&b, TR_ADD, loop->in[0], whole);
    if (!tr_keeps_scalar_loop(&v)) {
        emit_vector_loop(&v, &b, gaps, middle);
        tr_replace(ir, loop, NULL);
        return;
    }
    tr_node *has_step = has_a_step(&v, &b, middle), *usable = passes_tests(&v, &b, trips, has_step);
    tr_builder vectors = tr_open_if(&b, usable);
    emit_vector_loop(&v, &vectors, gaps, middle);
    if (reaches_back || v.deferred) {
        tr_fall_back_on_failure(ir, vectors.block->owner, loop);
    } else if (loop->loop.plan->tail == TR_SCALAR_TAIL) {
        loop->in[0] = usable == has_step ? middle : tr_select(&b, usable, middle, loop->in[0]);
    } else {
        tr_builder otherwise = tr_open_else(&vectors);
        tr_move(&otherwise, loop);
    }
}

static void vectorise_block(tr_ir *ir, const tr_machine *machine, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        vectorise_block(ir, machine, &n->body);
        vectorise_block(ir, machine, &n->other);
        if (n->kind == TR_FOR && tr_runs_in_lockstep(n)) vectorise_loop(ir, machine, n);
    }
}

void tr_vectorise(tr_ir *ir, const tr_machine *machine) { vectorise_block(ir, machine, &ir->body); }
