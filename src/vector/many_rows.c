/* Loops that write many rows at once, as a lattice Boltzmann step does, and read none of them.
 *     for j in range(a, b): f[0, j] = ...; f[1, j] = ...; ...
 * =>  for k by 8, from the line before a: j = clamp(k, a, b - 8); f[0, j ...] = ...; ...
 * The gangs at the two ends overlap their neighbours, which is harmless, since a masked store for
 * each row would cost more than the rest of the gang.
 *
 * A store that bypasses the cache waits in one of a few buffers for the rest of its line. With more
 * rows than buffers, half lines go to memory, at a third of the speed of plain stores. So a gang
 * fills a whole line of each row, and stores it at once. */
#include "vector/stencil.h"

static int count_stored_rows(const tr_ir *ir, const tr_node *loop, bool only_uncached) {
    int count = 0;
    TR_EACH_INSIDE (n, &loop->body)
        count += n->kind == TR_STORE && !n->access.buffer->on_stack &&
                 (!only_uncached || tr_layout_of(ir, n)->uncached);
    return count;
}

bool tr_may_bypass_cache(const tr_vectoriser *v, const tr_node *store) {
    const tr_buffer *buffer = store->access.buffer;
    return !buffer->read && tr_layout_of(v->ir, store)->uncached &&
           (v->lanes * tr_types[buffer->type].bytes >= LINE_BYTES ||
            count_stored_rows(v->ir, v->loop, true) < MANY_ROWS);
}

static bool can_run_twice(const tr_vectoriser *v, const tr_node *n) {
    if (!tr_is_access(n)) return n->kind == TR_BOUNDS || !tr_has(n, TR_EFFECT | TR_REPEATS);
    if (n->access.buffer->on_stack) return false;
    if (n->kind == TR_STORE) return tr_pattern_in(v, n) == TR_CONSECUTIVE;
    return n->kind == TR_LOAD && !v->writers[tr_layout_of(v->ir, n)->group];
}

static bool writes_many_rows(const tr_vectoriser *v) {
    const tr_node *loop = v->loop;
    if (loop->loop.plan->tail != TR_MASKED_TAIL || v->parts > 1 || loop->loop.increment != 1 ||
        !loop->loop.independent || loop->loop.asked_lanes || v->lockstep.accumulators.count ||
        count_stored_rows(v->ir, loop, false) < MANY_ROWS)
        return false;
    TR_EACH_INSIDE (n, &loop->body)
        if (!can_run_twice(v, n)) return false;
    return true;
}

static int vectors_in_line(const tr_vectoriser *v, const tr_node *store) {
    int bytes = v->lanes * tr_types[store->access.buffer->type].bytes;
    return TR_MAX(1, TR_MIN(LINE_BYTES / bytes, MAX_PARTS));
}

static tr_node *joined_parts(const tr_vectoriser *v, tr_builder *b, tr_node *value, int first,
                             int count) {
    if (count == 1) return tr_vector_of(v, b, value, first);
    tr_node *low = joined_parts(v, b, value, first, count / 2),
            *high = joined_parts(v, b, value, first + count / 2, count / 2);
    tr_node *both = TR_ADD_NODE(b, TR_CONCAT, low->type, low, high);
    both->lanes *= 2;
    return both;
}

static void store_whole_gang(const tr_vectoriser *v, tr_builder *b, const tr_node *store) {
    tr_vectoriser whole = *v;
    whole.lanes *= v->parts;
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < store->access.buffer->rank; axis++)
        indices[axis] = tr_lane_in(&(tr_part){v, b, store}, store->in[axis], 0);
    tr_node *all = tr_splat(b, tr_const(v->ir, TR_BOOL, 1), whole.lanes);
    tr_node *value = joined_parts(v, b, tr_operand_value(store), 0, v->parts);
    tr_access_lanes(&whole, b, store, indices, value, all, true);
}

static void emit_whole_gangs(const tr_vectoriser *v, tr_builder b, tr_node *trips) {
    tr_node *begin = v->loop->in[0], *end = v->loop->in[1];
    int gang = v->lanes * v->parts;
    tr_node *last = tr_with_number(&b, TR_SUB, end, gang);
    tr_node *start = tr_binary(&b, TR_SUB, begin, tr_lead_to_align(v, &b, trips, gang));
    b = tr_open_gangs(v, &b, start, end);
    tr_node *first = tr_binary(&b, TR_MIN, tr_binary(&b, TR_MAX, b.block->owner, begin), last);
    tr_fetch_ahead(v, &b, first);
    tr_region r = tr_begin_gang(v, b, first);
    TR_EACH (n, &v->loop->body)
        if (n->kind == TR_STORE && v->parts > 1)
            store_whole_gang(v, &r.b, n);
        else
            tr_widen_node(v, &r, n);
}

static void emit_many_rows(tr_vectoriser *v) {
    tr_node *loop = v->loop;
    tr_vectoriser lines = *v;
    const tr_node *store = tr_access_to_align(v);
    if (store && store->kind == TR_STORE && tr_layout_of(v->ir, store)->uncached)
        lines.parts = vectors_in_line(v, store);
    tr_builder b = tr_before(v->ir, loop);
    tr_node *trips = tr_trip_count(&b, loop->in[0], loop->in[1]);
    tr_builder whole = tr_open_if(&b, tr_with_number(&b, TR_GE, trips, lines.lanes * lines.parts));
    emit_whole_gangs(&lines, whole, trips);
    loop->loop.bounded = true;
    tr_emit_gangs(v, tr_open_else(&whole), loop->in[0], loop->in[1], true);
    tr_replace(v->ir, loop, NULL);
}

const tr_loop_strategy tr_many_rows = {"many rows", TR_AT_RESHAPING, writes_many_rows,
                                       .emit = emit_many_rows};
