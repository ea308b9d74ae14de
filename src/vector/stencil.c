/* stencil.c: the steps of a loop that walks a grid, on a machine with masks.
 *     for j in range(a, b): body
 * =>  edge steps from the vector boundary before a, under masks;
 *     inner steps, whose loads have no mask and slide along their rows (slide.c);
 *     edge steps up to b
 * The loop may run on across the gaps between rows (rows.c), so a step may have no lane on. An
 * inner step stores nothing in a gap, but may load from it. That is safe: the loop is sure to read
 * the elements on both sides of the gap, which is too short to hold a page of its own. */
#include "vector/stencil.h"

static bool is_regular(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    if (!tr_is_access(n))
        return n->kind == TR_EXIT || !(tr_has(n, TR_EFFECT) || n->kind == TR_LOOKUP);
    if (n->access.buffer->on_stack) return false;
    tr_pattern pattern = tr_pattern_of(ir, l, n);
    return pattern == TR_CONSECUTIVE ? n->kind != TR_ATOMIC || n->access.exclusive
                                     : pattern == TR_ONE_PLACE && n->kind == TR_LOAD;
}

static int fewest_for_inner_steps(const tr_vector_plan *plan) {
    return (plan->parts + MIN_EDGE_VECTORS) * plan->lanes;
}

bool tr_plan_sweep(tr_ir *ir, const tr_machine *machine, const tr_lockstep *l) {
    tr_vector_plan *plan = l->loop->loop.plan;
    if (!machine->has_masks || l->loop->loop.step != 1 ||
        (plan->tail != TR_MASKED_TAIL && plan->tail != TR_ALL_MASKED))
        return false;
    int size = 0;
    TR_EACH_INSIDE (n, &l->loop->body)
        if (++size > SWEPT_SIZE || !is_regular(ir, l, n)) return false;
    tr_sliding_windows windows;
    tr_find_windows(ir, machine, l, &windows);
    bool joins = tr_can_join_rows(ir, l->loop);
    int64_t most = l->loop->loop.most_trips ? l->loop->loop.most_trips : tr_constant_trips(l->loop);
    if (!joins && most >= 0 && most < fewest_for_inner_steps(plan)) return false;
    if (joins) tr_add_remark(ir, l->loop, "runs on from row to row, if few elements lie between");
    if (windows.count)
        tr_add_remark(ir, l->loop, "neighbours along '%s' share their loads, in %d row%s",
                      l->loop->loop.name, windows.count, windows.count > 1 ? "s" : "");
    plan->swept = joins || windows.count;
    /* A reduction's blocks are too small to hold several planes. */
    if (plan->swept && !l->accumulators.count) tr_cut_into_bands(ir, l->loop);
    return plan->swept;
}

typedef struct {
    const tr_vectoriser *v;
    tr_node *begin, *trips;
    tr_gaps gaps;
    tr_sliding_windows windows;
} sweep;

static tr_builder open_steps(const sweep *s, tr_builder *b, tr_node *begin, tr_node *end,
                             int step) {
    tr_node *steps = tr_clone_node(b, s->v->lockstep.loop, 2, (tr_node *[]){begin, end});
    steps->loop.step = step;
    steps->loop.plan = NULL;
    return tr_at_end(b->ir, &steps->body);
}

/* Of the lanes of one part of the step at `first`; see tr_gaps. */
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

static void emit_edge_steps(const sweep *s, tr_builder b) {
    tr_vectoriser single = *s->v;
    single.parts = 1;
    tr_node *first = b.block->owner;
    tr_region r = tr_begin_step(&single, b, first);
    tr_node *done =
        tr_splat(&b, tr_as_unsigned(&b, tr_binary(&b, TR_SUB, first, s->begin)), single.lanes);
    done = tr_binary(&b, TR_ADD, done, tr_lane_numbers(&b, done->type, 0, single.lanes));
    tr_node *mask = tr_binary(&b, TR_LT, done, tr_splat(&b, s->trips, single.lanes));
    if (s->gaps.rate)
        mask = tr_binary(&b, TR_AND, mask, outside_gaps(s, &b, phases_at(s, &b, first, 0)));
    r.mask.parts[0] = mask;
    tr_widen_block(&single, r, &single.lockstep.loop->body);
}

/* A store whose lanes turn out to be all on can bypass the cache, like one that has no mask. */
static void stream_whole_vectors(const tr_ir *ir, const tr_block *step) {
    TR_EACH (n, step)
        if (n->kind == TR_STORE && !n->access.buffer->read && tr_layout_of(ir, n)->uncached)
            n->access.streaming = true;
}

static void emit_inner_steps(sweep *s, tr_builder *outside, tr_node *begin, tr_node *end) {
    const tr_vectoriser *v = s->v;
    tr_node *phases[TR_MAX_PARTS] = {0};
    tr_open_windows(v, outside, &s->windows, begin);
    for (int p = 0; s->gaps.rate && p < v->parts; p++)
        phases[p] = tr_variable(outside, "phase", phases_at(s, outside, begin, p));

    tr_builder b = open_steps(s, outside, begin, end, v->lanes * v->parts);
    tr_region all = tr_begin_step(v, b, b.block->owner), some = all;
    for (int p = 0; s->gaps.rate && p < v->parts; p++) {
        tr_node *now = tr_get(&b, phases[p]);
        tr_node *advance = tr_with_number(&b, TR_MUL, s->gaps.rate, v->lanes * v->parts);
        some.mask.parts[p] = outside_gaps(s, &b, now);
        tr_set(&b, phases[p], tr_binary(&b, TR_ADD, now, tr_splat(&b, advance, v->lanes)));
    }
    tr_fetch_ahead(v, &b, b.block->owner);
    tr_move_windows(v, &b, &s->windows, b.block->owner);
    TR_EACH (n, &v->lockstep.loop->body)
        if (!tr_widen_from_window(v, &b, &s->windows, n))
            tr_widen_node(v, n->kind == TR_LOAD ? &all : &some, n);
    stream_whole_vectors(v->ir, b.block);
}

/* The iterations that the first step has before the loop's own. */
static tr_node *lead_of(const sweep *s, tr_builder *b) {
    const tr_node *loop = s->v->lockstep.loop, *access = tr_access_to_align(b->ir, &s->v->lockstep);
    tr_node *none = tr_number(b, loop, 0);
    if (!access) return none;
    tr_node *lead = tr_with_number(b, TR_AND, tr_first_element(b, access, loop), s->v->lanes - 1);
    tr_node *is_long = tr_with_number(b, TR_GE, s->trips, MIN_PEELED_VECTORS * s->v->lanes);
    tr_node *cannot_wrap = tr_with_number(b, TR_GE, s->begin, INT32_MIN / 2.0);
    return tr_select(b, tr_binary(b, TR_AND, is_long, cannot_wrap), lead, none);
}

/* Variables: the bounds of the next edge steps, and the end of the inner steps that follow. */
typedef struct {
    tr_node *from, *to, *inner_end;
} pieces;

/* A short loop is all edge, and spends nothing on finding that out. */
static pieces cut_into_pieces(const sweep *s, tr_builder *outside, tr_node *end) {
    int lanes = s->v->lanes, step = lanes * s->v->parts;
    pieces p = {tr_variable(outside, "from", s->begin), tr_variable(outside, "to", end),
                tr_variable(outside, "inner_end", end)};
    int shortest = fewest_for_inner_steps(s->v->lockstep.loop->loop.plan);
    tr_builder b = tr_open_if(outside, tr_with_number(outside, TR_GE, s->trips, shortest));
    tr_node *lead = lead_of(s, &b), *start = tr_binary(&b, TR_SUB, s->begin, lead);
    tr_node *head = tr_with_number(&b, TR_ADD, lead, s->windows.before + lanes - 1);
    tr_node *first = tr_binary(&b, TR_ADD, start, tr_with_number(&b, TR_AND, head, -lanes));
    tr_node *room = tr_with_number(&b, TR_SUB, tr_binary(&b, TR_SUB, end, first), s->windows.after);
    tr_set(&b, p.from, start);
    tr_set(&b, p.to, first);
    tr_set(&b, p.inner_end, tr_binary(&b, TR_ADD, first, tr_with_number(&b, TR_AND, room, -step)));
    return p;
}

void tr_emit_sweep(const tr_vectoriser *v, tr_builder *b, tr_gaps gaps) {
    tr_node *begin = v->lockstep.loop->in[0], *end = v->lockstep.loop->in[1];
    sweep s = {v, begin, tr_trip_count(b, begin, end), gaps};
    tr_find_windows(v->ir, v->machine, &v->lockstep, &s.windows);
    pieces p = cut_into_pieces(&s, b, end);

    /* Going round twice keeps to one copy of the edge steps. */
    tr_builder all = tr_open(b, TR_BLOCK), turn = tr_open(&all, TR_LOOP);
    turn.block->owner->loop.bounded = true;
    tr_node *to = tr_get(&turn, p.to);
    emit_edge_steps(&s, open_steps(&s, &turn, tr_get(&turn, p.from), to, v->lanes));
    tr_exit_if(&turn, tr_binary(&turn, TR_EQ, to, end), all.block->owner);
    tr_node *inner_end = tr_get(&turn, p.inner_end);
    emit_inner_steps(&s, &turn, to, inner_end);
    tr_set(&turn, p.from, inner_end);
    tr_set(&turn, p.to, end);
}
