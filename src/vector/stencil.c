/* Stencil sweeps: the gangs of a loop that walks a grid, on a machine with masks.
 *     for j in range(a, b): body
 * =>  edge gangs from the vector boundary before a, under masks;
 *     inner gangs, whose loads have no mask and slide along their rows (slide.c);
 *     edge gangs up to b
 * The loop may run on across the gaps between rows (rows.c), so a gang may have no lane on. An
 * inner gang stores nothing in a gap, but may load from it. That is safe: the loop is sure to read
 * the elements on both sides of the gap, which is too short to hold a page of its own. */
#include "vector/stencil.h"

static bool is_regular(const tr_vectoriser *v, const tr_node *n) {
    if (!tr_is_access(n))
        return n->kind == TR_EXIT || !(tr_has(n, TR_EFFECT | TR_REPEATS) || n->kind == TR_LOOKUP);
    bool is_uniform = n->kind == TR_LOAD && tr_pattern_in(v, n) == TR_ONE_PLACE;
    return !n->access.buffer->on_stack && (is_uniform || tr_consecutive.matches(v, n));
}

static int fewest_for_inner_gangs(const tr_vector_plan *plan) {
    return (plan->parts + MIN_EDGE_VECTORS) * plan->lanes;
}

static bool walks_a_grid(const tr_vectoriser *v) {
    const tr_node *loop = v->loop;
    const tr_vector_plan *plan = loop->loop.plan;
    if (!v->machine->has_masks || loop->loop.increment != 1 ||
        (plan->tail != TR_MASKED_TAIL && plan->tail != TR_ALL_MASKED))
        return false;
    int size = 0;
    TR_EACH_INSIDE (n, &loop->body)
        if (++size > SWEPT_SIZE || !is_regular(v, n)) return false;
    int64_t most = loop->loop.most_trips ? loop->loop.most_trips : tr_constant_trips(loop);
    return tr_can_join_rows(v->ir, loop) ||
           ((most < 0 || most >= fewest_for_inner_gangs(plan)) && tr_find_windows(v).count);
}

static void prepare_sweep(tr_vectoriser *v) {
    tr_node *loop = v->loop;
    int rows = tr_find_windows(v).count;
    if (tr_can_join_rows(v->ir, loop))
        tr_add_remark(v->ir, loop, "runs on from row to row, if few elements lie between");
    if (rows)
        tr_add_remark(v->ir, loop, "neighbours along '%s' share their loads, in %d row%s",
                      loop->loop.name, rows, rows > 1 ? "s" : "");
    /* A reduction's blocks are too small to hold several planes. */
    if (!v->lockstep.accumulators.count) tr_cut_into_bands(v->ir, loop);
}

typedef struct {
    const tr_vectoriser *v;
    tr_node *begin, *trips;
    tr_gaps gaps;
    tr_sliding_windows windows;
    tr_node *from, *to, *inner_end; /* Variables: the next edge gangs, and the inner ones' end. */
} sweep;

/* Of the lanes of one part of the gang at `first`; see tr_gaps. */
static tr_node *phases_at(const sweep *s, tr_builder *b, tr_node *first, int part) {
    int lanes = s->v->lanes;
    tr_node *distance = tr_cast(b, TR_U32, tr_binary(b, TR_SUB, first, s->gaps.origin));
    tr_node *in_first = tr_splat(b, tr_binary(b, TR_MUL, distance, s->gaps.rate), lanes);
    tr_node *further = tr_binary(b, TR_MUL, tr_lane_numbers(b, TR_U32, part * lanes, lanes),
                                 tr_splat(b, s->gaps.rate, lanes));
    return tr_binary(b, TR_ADD, in_first, further);
}

static tr_node *outside_gaps(const sweep *s, tr_builder *b, tr_node *phases) {
    return tr_binary(b, TR_LE, phases, tr_splat(b, s->gaps.limit, s->v->lanes));
}

static void emit_edge_gangs(const sweep *s, tr_builder *outside, tr_node *begin, tr_node *end) {
    tr_vectoriser single = *s->v;
    single.parts = 1;
    tr_builder b = tr_open_gangs(&single, outside, begin, end);
    tr_node *first = b.block->owner;
    tr_region r = tr_begin_gang(&single, b, first);
    tr_node *done =
        tr_splat(&b, tr_as_unsigned(&b, tr_binary(&b, TR_SUB, first, s->begin)), single.lanes);
    done = tr_binary(&b, TR_ADD, done, tr_lane_numbers(&b, done->type, 0, single.lanes));
    tr_node *mask = tr_binary(&b, TR_LT, done, tr_splat(&b, s->trips, single.lanes));
    if (s->gaps.rate)
        mask = tr_binary(&b, TR_AND, mask, outside_gaps(s, &b, phases_at(s, &b, first, 0)));
    r.mask.parts[0] = mask;
    tr_widen_block(&single, r, &single.loop->body);
}

static void emit_inner_gangs(sweep *s, tr_builder *outside, tr_node *begin, tr_node *end) {
    const tr_vectoriser *v = s->v;
    tr_node *phases[MAX_PARTS] = {0};
    tr_open_windows(v, outside, &s->windows, begin);
    for (int p = 0; s->gaps.rate && p < v->parts; p++)
        phases[p] = tr_variable(outside, "phase", phases_at(s, outside, begin, p));

    tr_builder b = tr_open_gangs(v, outside, begin, end);
    tr_region all = tr_begin_gang(v, b, b.block->owner), some = all;
    for (int p = 0; s->gaps.rate && p < v->parts; p++) {
        tr_node *now = tr_get(&b, phases[p]);
        tr_node *advance = tr_with_number(&b, TR_MUL, s->gaps.rate, v->lanes * v->parts);
        some.mask.parts[p] = outside_gaps(s, &b, now);
        tr_set(&b, phases[p], tr_binary(&b, TR_ADD, now, tr_splat(&b, advance, v->lanes)));
    }
    tr_fetch_ahead(v, &b, b.block->owner);
    tr_move_windows(v, &b, &s->windows, b.block->owner);
    TR_EACH (n, &v->loop->body)
        if (!tr_widen_from_window(v, &b, &s->windows, n))
            tr_widen_node(v, n->kind == TR_LOAD ? &all : &some, n);
    /* A store whose lanes turn out to be all on can bypass the cache, like one that has no mask. */
    TR_EACH (n, b.block)
        if (n->kind == TR_STORE && !n->access.buffer->read && tr_layout_of(v->ir, n)->uncached)
            n->access.streaming = true;
}

tr_node *tr_lead_to_align(const tr_vectoriser *v, tr_builder *b, tr_node *trips, int gang) {
    const tr_node *loop = v->loop, *access = tr_access_to_align(v);
    tr_node *none = tr_number(b, loop, 0);
    if (!access) return none;
    tr_node *lead = tr_with_number(b, TR_AND, tr_first_element(b, access, loop), gang - 1);
    tr_node *is_long = tr_with_number(b, TR_GE, trips, MIN_PEELED_VECTORS * v->lanes);
    tr_node *cannot_wrap = tr_with_number(b, TR_GE, loop->in[0], INT32_MIN / 2.0);
    return tr_select(b, tr_binary(b, TR_AND, is_long, cannot_wrap), lead, none);
}

/* A short loop is all edge, and spends nothing on finding that out. */
static void cut_into_pieces(sweep *s, tr_builder *outside, tr_node *end) {
    int lanes = s->v->lanes, gang = lanes * s->v->parts;
    s->from = tr_variable(outside, "from", s->begin);
    s->to = tr_variable(outside, "to", end);
    s->inner_end = tr_variable(outside, "inner_end", end);
    int shortest = fewest_for_inner_gangs(s->v->loop->loop.plan);
    tr_builder b = tr_open_if(outside, tr_with_number(outside, TR_GE, s->trips, shortest));
    tr_node *lead = tr_lead_to_align(s->v, &b, s->trips, lanes);
    tr_node *start = tr_binary(&b, TR_SUB, s->begin, lead);
    tr_node *head = tr_with_number(&b, TR_ADD, lead, s->windows.before + lanes - 1);
    tr_node *first = tr_binary(&b, TR_ADD, start, tr_with_number(&b, TR_AND, head, -lanes));
    tr_node *room = tr_with_number(&b, TR_SUB, tr_binary(&b, TR_SUB, end, first), s->windows.after);
    tr_set(&b, s->from, start);
    tr_set(&b, s->to, first);
    tr_set(&b, s->inner_end, tr_binary(&b, TR_ADD, first, tr_with_number(&b, TR_AND, room, -gang)));
}

static void emit_sweep(tr_vectoriser *v) {
    tr_node *loop = v->loop;
    tr_gaps gaps = tr_join_rows(v->ir, loop);
    tr_shorten_sums(v); /* Only now is its length known. */
    v->lockstep = tr_analyse_lockstep(v->ir, loop);
    tr_builder outside = tr_before(v->ir, loop), *b = &outside;
    tr_node *end = loop->in[1];
    sweep s = {v, loop->in[0], tr_trip_count(b, loop->in[0], end), gaps, tr_find_windows(v)};
    tr_start_accumulators(v, b);
    cut_into_pieces(&s, b, end);

    /* Going round twice keeps to one copy of the edge gangs. */
    tr_builder all = tr_open(b, TR_BLOCK), turn = tr_open(&all, TR_LOOP);
    turn.block->owner->loop.bounded = true;
    tr_node *to = tr_get(&turn, s.to);
    emit_edge_gangs(&s, &turn, tr_get(&turn, s.from), to);
    tr_exit_if(&turn, tr_binary(&turn, TR_EQ, to, end), all.block->owner);
    tr_node *inner_end = tr_get(&turn, s.inner_end);
    emit_inner_gangs(&s, &turn, to, inner_end);
    tr_set(&turn, s.from, inner_end);
    tr_set(&turn, s.to, end);
    tr_finish_accumulators(v, b);
    tr_replace(v->ir, loop, NULL);
}

const tr_loop_strategy tr_stencil_sweep = {"stencil sweep", TR_AT_RESHAPING, walks_a_grid,
                                           .reshape = prepare_sweep, emit_sweep};
