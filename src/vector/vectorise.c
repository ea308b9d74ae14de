/* Loop vectorisation: run the iterations of a loop in lockstep, one to a lane.
 *     for i: if x[i] > 0: y[i] = f(x[i])
 * =>  for i by 16: v = x[i ...]; y[i ...] = f(v) where v > 0;   then the same for the tail
 * The iterations that run together are a gang. Each lane keeps its own result of a reduction. */
#include "vector/strategies.h"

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

tr_region tr_begin_gang(const tr_vectoriser *v, tr_builder b, tr_node *first) {
    tr_region r = {.b = b};
    tr_bundle *index = TR_NEW(v->ir->cx, tr_bundle, 1);
    ((tr_variation *)v->loop->note)->emitted = index;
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

/* Returns the place inside a new loop over the gangs from `begin` to `end`. */
tr_builder tr_open_gangs(const tr_vectoriser *v, tr_builder *b, tr_node *begin, tr_node *end) {
    tr_node *gangs = tr_clone_node(b, v->loop, 2, (tr_node *[]){begin, end});
    gangs->loop.increment = v->lanes * v->parts;
    gangs->loop.plan = NULL;
    return tr_at_end(v->ir, &gangs->body);
}

void tr_emit_gangs(const tr_vectoriser *v, tr_builder b, tr_node *from, tr_node *to, bool masked) {
    b = tr_open_gangs(v, &b, from, to);
    tr_node *first = b.block->owner;
    tr_prefetch_streams(&b, v->loop, first);
    if (!masked || v->loop->loop.plan->tail == TR_ALL_MASKED) tr_fetch_ahead(v, &b, first);
    tr_region r = tr_begin_gang(v, b, first);
    if (masked) r.mask = first_lanes(v, &b, tr_binary(&b, TR_SUB, to, first));
    tr_widen_block(v, r, &v->loop->body);
}

/* The loop writes no memory, so running an iteration twice only needs its terms left out. */
void tr_emit_overlapping_gangs(tr_vectoriser v, tr_builder b) {
    tr_node *begin = v.loop->in[0], *end = v.loop->in[1];
    tr_node *first = tr_with_number(&b, TR_SUB, end, v.lanes * v.parts);
    tr_emit_gangs(&v, b, begin, first, false);
    tr_node *done =
        tr_with_number(&b, TR_AND, tr_binary(&b, TR_SUB, begin, end), v.lanes * v.parts - 1);
    tr_bundle fresh = first_lanes(&v, &b, done);
    TR_EACH_PART(p, &v) fresh.parts[p] = tr_unary(&b, TR_NOT, fresh.parts[p]);
    tr_prefetch_streams(&b, v.loop, first);
    v.fresh = &fresh;
    tr_widen_block(&v, tr_begin_gang(&v, b, first), &v.loop->body);
}

void tr_start_accumulators(const tr_vectoriser *v, tr_builder *b) {
    for (int i = 0; i < v->lockstep.accumulators.count; i++) {
        const tr_node *var = v->lockstep.accumulators.items[i];
        tr_variation *own = var->note;
        tr_bundle *vectors = own->emitted = TR_NEW(v->ir->cx, tr_bundle, 1);
        tr_node *identity = tr_const(v->ir, var->type, tr_identity(own->reducer, var->type));
        TR_EACH_PART(p, v)
        vectors->parts[p] = tr_variable(b, var->var.name, tr_splat(b, identity, v->lanes));
    }
}

void tr_finish_accumulators(const tr_vectoriser *v, tr_builder *b) {
    for (int i = 0; i < v->lockstep.accumulators.count; i++) {
        tr_node *var = v->lockstep.accumulators.items[i], *parts[MAX_PARTS] = {0};
        tr_op op = tr_reducer_op(((tr_variation *)var->note)->reducer);
        TR_EACH_PART(p, v) parts[p] = tr_get(b, tr_bundle_of(var)->parts[p]);
        for (int half = v->parts / 2; half; half /= 2)
            for (int p = 0; p < half; p++) parts[p] = tr_binary(b, op, parts[p], parts[p + half]);
        tr_node *total = tr_reduce_lanes(b, op, parts[0]);
        tr_set(b, var, tr_binary(b, op, tr_get(b, var), total));
    }
}

/* Whether the scalar loop stays after the vector one, to run the iterations that it leaves. */
static bool keeps_scalar_loop(const tr_vectoriser *v) {
    tr_tail tail = v->loop->loop.plan->tail;
    return tail == TR_SCALAR_TAIL || tail == TR_OVERLAPPING_TAIL || v->deferred;
}

bool tr_is_tested_beforehand(const tr_vectoriser *v, const tr_node *check) {
    return keeps_scalar_loop(v) && check->kind == TR_BOUNDS &&
           tr_follows(check->in[0], v->loop, v->loop) && !tr_within(check->in[1], v->loop);
}

tr_node *tr_passes_tests(const tr_vectoriser *v, tr_builder *b, tr_node *trips, tr_node *all) {
    const tr_node *loop = v->loop;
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

/* One more gang ends at the loop's end. Returns where the iterations begin that are still to run, as
 * they do if there are too few for a gang. */
static tr_node *emit_overlapping_tail(const tr_vectoriser *v, tr_builder *b, tr_node *middle) {
    tr_node *end = v->loop->in[1], *is_long = tr_binary(b, TR_LT, v->loop->in[0], middle);
    tr_node *has_tail = tr_binary(b, TR_AND, is_long, tr_binary(b, TR_LT, middle, end));
    tr_builder last = tr_open_if(b, has_tail);
    tr_node *first = tr_with_number(&last, TR_SUB, end, v->lanes);
    tr_widen_block(v, tr_begin_gang(v, last, first), &v->loop->body);
    return tr_select(b, is_long, end, middle);
}

static void emit_with_tail(const tr_vectoriser *v, tr_builder *b, tr_node *middle) {
    tr_node *loop = v->loop;
    tr_vectoriser single = *v;
    single.parts = 1;
    tr_start_accumulators(v, b);
    switch (loop->loop.plan->tail) {
    case TR_ALL_MASKED: tr_emit_gangs(v, *b, loop->in[0], loop->in[1], true); break;
    case TR_OVERLAPPING_TAIL: tr_emit_overlapping_gangs(*v, *b); break;
    case TR_SCALAR_TAIL: tr_emit_gangs(v, *b, loop->in[0], middle, false); break;
    case TR_MASKED_TAIL:
        tr_emit_gangs(v, *b, loop->in[0], middle, false);
        if (loop->loop.plan->may_repeat) middle = emit_overlapping_tail(v, b, middle);
        loop->loop.bounded = true;
        tr_emit_gangs(&single, *b, middle, loop->in[1], true);
        break;
    }
    tr_finish_accumulators(v, b);
}

void tr_emit_plain(tr_vectoriser *v) {
    tr_node *loop = v->loop;
    tr_builder b = tr_before(v->ir, loop);
    tr_node *trips = tr_trips_of(&b, loop);
    tr_node *whole =
        tr_with_number(&b, TR_AND, tr_cast(&b, loop->type, trips), -v->lanes * v->parts);
    tr_node *middle = tr_binary(&b, TR_ADD, loop->in[0], whole);
    if (!keeps_scalar_loop(v)) {
        emit_with_tail(v, &b, middle);
        tr_replace(v->ir, loop, NULL);
        return;
    }
    tr_node *any = tr_binary(&b, TR_LT, loop->in[0], middle);
    tr_node *usable = tr_passes_tests(v, &b, trips, any);
    tr_builder vectors = tr_open_if(&b, usable);
    emit_with_tail(v, &vectors, middle);
    if (loop->loop.plan->tail == TR_SCALAR_TAIL) {
        loop->in[0] = usable == any ? middle : tr_select(&b, usable, middle, loop->in[0]);
    } else {
        tr_builder otherwise = tr_open_else(&vectors);
        tr_move(&otherwise, loop);
    }
}

const tr_loop_strategy tr_plain = {"plain",          TR_IN_LOCKSTEP,  NULL,
                                   tr_plan_lockstep, tr_shorten_sums, tr_emit_plain};
