/* sweep.c: the steps of a loop that walks a grid, on a machine with masks.
 *     for j in range(a, b): body
 * =>  edge steps from the vector boundary before a, under masks;
 *     inner steps, whose loads have no mask and slide along their rows (slide.c);
 *     edge steps up to b
 * The loop may run on across the gaps between rows (rows.c). An inner step stores nothing in a gap,
 * but may load from it. That is safe, since each such element lies within a few of two that the
 * loop is sure to read, and so on the same page as one of them. */
#include "cpu/sweep.h"

static bool is_regular(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    if (!tr_is_access(n))
        return n->kind == TR_EXIT || !(tr_has(n, TR_EFFECT) || n->kind == TR_LOOKUP);
    if (n->access.buffer->on_stack) return false;
    tr_pattern pattern = tr_pattern_of(ir, l, n);
    return pattern == TR_CONSECUTIVE ? n->kind != TR_ATOMIC || n->access.exclusive
                                     : pattern == TR_ONE_PLACE && n->kind == TR_LOAD;
}

bool tr_plan_sweep(tr_ir *ir, const tr_isa *isa, const tr_lockstep *l) {
    tr_loop *plan = &l->loop->loop;
    if (!isa->machine.has_masks || plan->step != 1 ||
        (plan->tail != TR_MASKED_TAIL && plan->tail != TR_ALL_MASKED))
        return false;
    int size = 0;
    TR_EACH_INSIDE (n, &l->loop->body)
        if (++size > SWEPT_SIZE || !is_regular(ir, l, n)) return false;
    tr_windows windows;
    tr_find_windows(ir, isa, l, &windows);
    bool joins = tr_can_join_rows(ir, l->loop);
    if (joins)
        tr_add_remark(ir, l->loop, "runs on from row to row, if less than a vector lies between");
    if (windows.count)
        tr_add_remark(ir, l->loop, "neighbours along '%s' share their loads, in %d row%s",
                      plan->name, windows.count, windows.count > 1 ? "s" : "");
    return plan->swept = joins || windows.count;
}

typedef struct {
    const tr_vectoriser *v;
    tr_node *begin, *trips;
    tr_node *start; /* Of the first step, which is at most a vector before `begin`. */
    tr_gaps gaps;
    tr_windows windows;
} sweep;

/* Opens a loop over the steps from `begin` to `end`, both counted from the start. */
static tr_builder open_steps(const sweep *s, tr_builder *b, tr_node *begin, tr_node *end,
                             int step) {
    tr_node *bounds[] = {tr_binary(b, TR_ADD, s->start, begin),
                         tr_binary(b, TR_ADD, s->start, end)};
    tr_node *steps = tr_clone_node(b, s->v->lockstep.loop, 2, bounds);
    steps->loop.step = step;
    steps->loop.lanes = 0;
    return tr_at_end(b->ir, &steps->body);
}

/* For the lanes of one part of the step at `first`: how far each is from `origin`. */
static tr_node *distances(const sweep *s, tr_builder *b, tr_type type, tr_node *first,
                          tr_node *origin, int part) {
    int lanes = s->v->lanes;
    tr_node *distance = tr_cast(b, type, tr_binary(b, TR_SUB, first, origin));
    return tr_binary(b, TR_ADD, tr_splat(b, distance, lanes),
                     tr_lane_numbers(b, type, part * lanes, lanes));
}

static tr_node *phases_at(const sweep *s, tr_builder *b, tr_node *first, int part) {
    tr_node *rate = tr_splat(b, s->gaps.rate, s->v->lanes);
    return tr_binary(b, TR_MUL, distances(s, b, TR_U32, first, s->gaps.origin, part), rate);
}

static tr_node *outside_gaps(const sweep *s, tr_builder *b, tr_node *phases) {
    return tr_binary(b, TR_LE, phases, tr_splat(b, s->gaps.limit, s->v->lanes));
}

static void emit_edge_steps(const sweep *s, tr_builder b) {
    tr_vectoriser single = *s->v;
    single.parts = 1;
    tr_node *first = b.block->owner;
    tr_region r = tr_begin_step(&single, b, first);
    tr_node *mask = tr_binary(&b, TR_LT, distances(s, &b, s->trips->type, first, s->begin, 0),
                              tr_splat(&b, s->trips, single.lanes));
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
    tr_node *first = tr_binary(outside, TR_ADD, s->start, begin), *phases[TR_MAX_PARTS] = {0};
    tr_open_windows(v, outside, &s->windows, first);
    for (int p = 0; s->gaps.rate && p < v->parts; p++)
        phases[p] = tr_variable(outside, "phase", phases_at(s, outside, first, p));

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

void tr_emit_sweep(const tr_vectoriser *v, tr_builder *b, tr_gaps gaps) {
    tr_node *loop = v->lockstep.loop;
    sweep s = {v, .gaps = gaps};
    tr_find_windows(v->ir, v->isa, &v->lockstep, &s.windows);
    s.begin = loop->in[0];
    s.trips = tr_trip_count(b, loop->in[0], loop->in[1]);
    tr_node *lead = lead_of(&s, b), *zero = tr_number(b, lead, 0);
    s.start = tr_binary(b, TR_SUB, s.begin, lead);

    tr_node *end = tr_binary(b, TR_ADD, lead, tr_cast(b, loop->type, s.trips));
    tr_node *head = tr_with_number(b, TR_ADD, lead, s.windows.before + v->lanes - 1);
    head = tr_binary(b, TR_MIN, tr_with_number(b, TR_AND, head, -v->lanes), end);
    tr_node *inner = tr_with_number(b, TR_SUB, tr_binary(b, TR_SUB, end, head), s.windows.after);
    inner = tr_with_number(b, TR_AND, tr_binary(b, TR_MAX, inner, zero), -v->lanes * v->parts);
    tr_node *tail = tr_binary(b, TR_ADD, head, inner),
            *has_inner = tr_binary(b, TR_NE, inner, zero);

    /* Going round twice keeps to one copy of the edge steps. */
    tr_node *turns = tr_with_number(b, TR_ADD, tr_cast(b, TR_I32, has_inner), 1);
    tr_builder turn = tr_open_for(b, "edge", tr_const(v->ir, TR_I32, 0), turns, 1);
    turn.block->owner->loop.bounded = true;
    tr_node *is_first = tr_with_number(&turn, TR_EQ, turn.block->owner, 0);
    tr_node *goes_on = tr_binary(&turn, TR_AND, is_first, has_inner);
    emit_edge_steps(&s, open_steps(&s, &turn, tr_select(&turn, is_first, zero, tail),
                                   tr_select(&turn, goes_on, head, end), v->lanes));
    tr_builder then = tr_open_if(&turn, goes_on);
    emit_inner_steps(&s, &then, head, tail);
}
