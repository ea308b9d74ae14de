/* Loop fusion: make one nest of two, down to a given depth.
 *     for i in [0, n): f(i);  for j in [0, m): g(j)
 * =>  for j in [0, max(n, m)): if j < n: f(j); if j < m: g(j)
 * The tests are left out where the ranges are known to be the same. */
#include "analysis/thresholds.h"
#include "schedule/rewrite.h"

#include "base/limits.h"

/* The loops from one in `block` down to `loop`, innermost first. */
static tr_nodes chain_from(const tr_rewriter *r, const tr_block *block, tr_node *loop) {
    tr_nodes chain = {0};
    for (tr_node *n = loop;; n = tr_parent(n)) {
        TR_PUSH(r->ir->cx, chain, n);
        if (n->block == block) return chain;
        const tr_node *outer = tr_parent(n);
        if (outer->kind != TR_FOR || tr_only_inner_loop(outer) != n)
            tr_refuse_step(r, "'%s' is not all that the loops around it do",
                           tr_loop_label(r->ir, loop));
    }
}

bool tr_have_same_bound(const tr_node *a, const tr_node *b, int side) {
    if (side && a->loop.same_end && a->loop.same_end == b->loop.same_end) return true;
    return tr_is_equal(tr_linear_of(a->in[side]), tr_linear_of(b->in[side]));
}

/* Gives `kept` the range of both, and adds to the condition for each one's body. */
static void unite_ranges(tr_ir *ir, tr_node *dropped, tr_node *kept, tr_node **conditions) {
    tr_builder b = tr_before(ir, kept), inside = tr_at_start(ir, &kept->body);
    if (!kept->loop.spans) kept->loop.spans = dropped->loop.spans;
    if (kept->loop.spans && dropped->loop.spans) {
        kept->loop.spans = tr_copy(ir->cx, kept->loop.spans, TR_SPANNED_ARRAYS * sizeof(uint16_t));
        for (int i = 0; i < TR_SPANNED_ARRAYS; i++) kept->loop.spans[i] |= dropped->loop.spans[i];
    }
    for (int side = 0; side < 2; side++) {
        if (tr_have_same_bound(dropped, kept, side)) continue;
        tr_node *bounds[] = {tr_original(dropped->in[side]), kept->in[side]};
        for (int i = 0; i < 2; i++)
            conditions[i] = tr_binary(&inside, TR_AND, conditions[i],
                                      tr_binary(&inside, side ? TR_LT : TR_GE, kept, bounds[i]));
        kept->in[side] = tr_binary(&b, side ? TR_MAX : TR_MIN, bounds[0], bounds[1]);
        tr_forget_end(kept);
        if (tr_is_short(kept)) kept->loop.size.below[TR_TRIPS] = BRIEF_LIMIT;
    }
}

static void combine_directions(tr_node *kept, const tr_node *dropped) {
    tr_directions *own = kept->loop.directions;
    const tr_directions *other = dropped->loop.directions;
    if (!own->threaded) own->threaded = other->threaded;
    if (!own->vectorised) own->vectorised = other->vectorised;
    if (!own->unrolled) own->unrolled = other->unrolled;
    own->was_parallel &= other->was_parallel;
    own->is_shaped |= other->is_shaped;
    own->copies_back |= other->copies_back;
    kept->loop.ordered |= dropped->loop.ordered;
    kept->loop.may_meet |= dropped->loop.may_meet;
    kept->loop.independent &= dropped->loop.independent;
    if (!kept->loop.max_threads ||
        (dropped->loop.max_threads && dropped->loop.max_threads < kept->loop.max_threads))
        kept->loop.max_threads = dropped->loop.max_threads;
}

/* Moves the statements from `first` on under a condition at the end of the loop's body, and
 * returns the first of what then stands for them. */
static tr_node *append_under(tr_ir *ir, tr_node *loop, tr_node *condition, tr_node *first) {
    tr_builder end = tr_at_end(ir, &loop->body);
    if (!tr_is_int(condition, 1)) end = tr_open_if(&end, condition);
    tr_move_rest(&end, first);
    return end.block == &loop->body ? first : end.block->owner;
}

void tr_merge_loops(const tr_rewriter *r, tr_node *first, tr_node *second) {
    tr_ir *ir = r->ir;
    if (tr_within(first, second) || tr_within(second, first))
        tr_refuse_step(r, "these loops are one inside the other; `fuse` is the step for that");
    tr_node *producer = tr_statement_beside(first, second);
    tr_node *consumer = tr_statement_in(producer->block, second);
    if (!tr_comes_before(producer, consumer))
        tr_refuse_step(r, "'%s' does not come before '%s'", tr_loop_label(ir, first),
                       tr_loop_label(ir, second));
    tr_nodes dropped = chain_from(r, producer->block, first),
             kept = chain_from(r, producer->block, second);
    bool alike = dropped.count == kept.count;
    for (int k = 0; alike && k < kept.count; k++)
        alike = dropped.items[k]->type == kept.items[k]->type;
    if (!alike)
        tr_refuse_step(r,
                       "'%s' and '%s' differ in depth or in type; give both nests the same splits",
                       tr_loop_label(ir, first), tr_loop_label(ir, second));
    tr_require_delay(r, producer, consumer, NULL, second);

    tr_node *conditions[] = {tr_const(ir, TR_BOOL, 1), tr_const(ir, TR_BOOL, 1)};
    tr_block bodies[2] = {0};
    for (int i = 0; i < 2; i++) {
        tr_builder b = tr_at_end(ir, &bodies[i]);
        tr_move_rest(&b, (i ? second : first)->body.first);
    }
    for (int k = kept.count; k-- > 0;) {
        tr_node *from = dropped.items[k], *to = kept.items[k];
        tr_builder b = tr_at_start(ir, &to->body);
        while (from->body.first != from->body.last) tr_move(&b, from->body.first);
        unite_ranges(ir, from, to, conditions);
        combine_directions(to, from);
        tr_replace(ir, from, to);
    }
    append_under(ir, second, conditions[0], bodies[0].first);
    tr_node *cut = append_under(ir, second, conditions[1], bodies[1].first);
    TR_EACH_INSIDE (n, &consumer->body)
        for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
    /* Threads could not share iterations of which one needs what an earlier one made. */
    bool both_ways = false;
    for (int k = 0; k < kept.count; k++) both_ways |= kept.items[k]->loop.independent;
    for (int k = kept.count; k-- > 0;) tr_require_apart(r, kept.items[k], cut, both_ways);
}
