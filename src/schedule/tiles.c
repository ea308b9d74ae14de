/* Full-tile separation: give whole tiles code of their own, with constant bounds, and unroll in it.
 *     for n in [0, min(2, left)): f(n)   =>   if left >= 2: f(0); f(1)   else: the loop
 * One test serves all the marked loops of a tile, so that what they share can stay in registers. */
#include "schedule/rewrite.h"

#include "base/limits.h"

static int size_of(tr_ir *ir, tr_stretch stretch) { return tr_nodes_in(ir->cx, stretch).count; }

void tr_require_room(const tr_rewriter *r, tr_node *statement, int64_t copies) {
    if (size_of(r->ir, tr_whole(&r->ir->body)) + copies * size_of(r->ir, tr_just(statement)) >
        TR_MAX_OPERATIONS)
        tr_refuse_step(r, "the kernel would have more than the limit of %d operations",
                       TR_MAX_OPERATIONS);
}

static const tr_schedule_step *mark_on(const tr_node *n) {
    const tr_directions *d = tr_directions_of(n);
    return !d ? NULL : d->unrolled ? d->unrolled : d->vectorised;
}

static bool has_fixed_length(tr_node *loop) {
    return !tr_linear_difference(loop->in[1], loop->in[0]).count;
}

static bool may_be_cut_short(tr_node *n) {
    return mark_on(n) && !n->loop.parallel && n->loop.most_trips && !has_fixed_length(n);
}

/* The loops inside that may be cut short, and whose bounds are known before `first`. */
static tr_nodes short_loops(tr_ir *ir, tr_node *first) {
    tr_nodes all = tr_nodes_in(ir->cx, (tr_stretch){first}), found = {0};
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        bool is_ready = may_be_cut_short(n);
        for (int side = 0; is_ready && side < 2; side++) {
            const tr_node *statement = tr_statement_in(first->block, n->in[side]);
            is_ready = !statement || tr_comes_before(statement, first);
        }
        if (is_ready) TR_PUSH(ir->cx, found, n);
    }
    return found;
}

/* A test further out would be made less often, unless it would part the axes of a parallel loop. */
static bool is_place_to_test(const tr_block *block, tr_nodes loops) {
    if (!block->owner || block->owner->kind != TR_FOR || block->owner->loop.parallel)
        return loops.count;
    for (int i = 0; i < loops.count; i++)
        if (tr_has_bound_in(loops.items[i], block->owner)) return true;
    return false;
}

static void separate_whole_tiles(tr_ir *ir, tr_node *first, tr_nodes loops) {
    tr_builder b = tr_before(ir, first);
    tr_node *whole = tr_const(ir, TR_BOOL, 1);
    for (int i = 0; i < loops.count; i++) {
        const tr_node *loop = loops.items[i];
        tr_node *end = tr_with_number(&b, TR_ADD, loop->in[0], loop->loop.most_trips);
        whole = tr_binary(&b, TR_AND, whole, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
        whole = tr_binary(&b, TR_AND, whole, tr_binary(&b, TR_EQ, loop->in[1], end));
    }
    tr_builder fast = tr_open_if(&b, whole), edge = tr_open_else(&fast);
    tr_move_rest(&edge, first);
    tr_clone_block(&fast, edge.block, NULL, NULL);
    for (int i = 0; i < loops.count; i++) {
        tr_node *loop = loops.items[i], *copy = loop->note;
        b = tr_before(ir, copy);
        copy->in[1] = tr_with_number(&b, TR_ADD, copy->in[0], copy->loop.most_trips);
        loop->loop.directions = TR_NEW(ir->cx, tr_directions, 1);
        /* One vector at a time, so that a narrow tile costs only as much as it holds. */
        if (loop->loop.asked_lanes > 1) loop->loop.asked_parts = TR_ONE_PART;
    }
}

static void test_in_block(tr_ir *ir, tr_block *block) {
    TR_EACH (n, block) {
        test_in_block(ir, &n->body);
        test_in_block(ir, &n->other);
    }
    tr_node *first = block->first;
    while (first && tr_has(first, TR_PURE)) first = first->next;
    if (first) tr_raise_pure_nodes(ir, first);
    for (; first; first = first->next) {
        if (first->kind != TR_SCRATCH && !first->body.first) continue;
        tr_nodes loops = short_loops(ir, first);
        if (!is_place_to_test(block, loops)) continue;
        tr_require_room(&(tr_rewriter){ir, mark_on(loops.items[0])}, first, 1);
        separate_whole_tiles(ir, first, loops);
        return;
    }
}

void tr_note_unrolling(tr_ir *ir, tr_node *loop, int64_t trips) {
    const tr_rewriter r = {ir, loop->loop.directions->unrolled};
    if (trips > 1 && trips * size_of(ir, tr_just(loop)) > TR_MAX_UNROLLED)
        tr_refuse_step(&r, "it would write out more than the limit of %d operations",
                       TR_MAX_UNROLLED);
    tr_require_room(&r, loop, trips);
    tr_add_remark(ir, loop, "'%s' is unrolled %d times, as the schedule asks", loop->loop.name,
                  (int)trips);
}

static void unroll_in_block(tr_ir *ir, tr_block *block) {
    TR_EACH (n, block) {
        unroll_in_block(ir, &n->body);
        unroll_in_block(ir, &n->other);
        if (mark_on(n) && n->loop.directions->unrolled && !n->loop.directions->vectorised &&
            has_fixed_length(n)) {
            tr_note_unrolling(ir, n, tr_most_trips(n));
            tr_write_out(ir, n);
        }
    }
}

void tr_unroll_marked_loops(tr_ir *ir) {
    test_in_block(ir, &ir->body);
    unroll_in_block(ir, &ir->body);
}
