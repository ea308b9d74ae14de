/* Index set splitting: hoist a load from a loop that writes that element in one iteration at most.
 *     for j in range(a, b): m[i, j] -= m[i, k] * m[k, j]
 * =>  for the piece up to and including j = k, and for the rest:
 *         pivot = m[i, k]; for j in the piece: m[i, j] -= pivot * m[k, j]
 * Each iteration then owns all that it touches, so the pieces can run in vectors. */
#include "lower/lower.h"

#include "analysis/dependence.h"

/* Whether each iteration makes this load before any write, and nothing in the loop guards it. */
static bool comes_first(const tr_ir *ir, const tr_node *load, const tr_node *loop) {
    if (load->kind != TR_LOAD || load->block != &loop->body || load->access.watched ||
        !tr_has_invariant_indices(load, loop))
        return false;
    for (const tr_node *n = load->previous; n; n = n->previous) {
        bool is_harmless = tr_has(n, TR_WRITES)   ? tr_are_apart(ir, n, load)
                           : n->kind == TR_BOUNDS ? tr_within(n->in[0], loop)
                                                  : !n->body.first && !n->other.first;
        if (!is_harmless) return false;
    }
    return true;
}

/* The loads that stand still on this axis, at one index, while all else follows `write`. */
static tr_nodes pivots_of(const tr_ir *ir, const tr_node *write, int axis, const tr_node *loop) {
    tr_nodes pivots = {0};
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_in_group(ir, n, tr_layout_of(ir, write)->group) || n->in[axis] == write->in[axis])
            continue;
        if (!comes_first(ir, n, loop) ||
            (pivots.count && !tr_same(n->in[axis], pivots.items[0]->in[axis])))
            return (tr_nodes){0};
        TR_PUSH(ir->cx, pivots, n);
    }
    return pivots;
}

static void split(tr_ir *ir, tr_node *loop, tr_node *moving, tr_nodes pivots, int axis) {
    tr_add_remark(ir, pivots.items[0],
                  "it is loaded again only after the iteration that writes it");
    tr_builder b = tr_before(ir, loop);
    tr_node *begin = loop->in[0], *end = loop->in[1];
    tr_node *first = tr_cast(&b, TR_I64, tr_index_at(&b, moving, loop, begin));
    tr_node *before = tr_binary(&b, TR_SUB, tr_cast(&b, TR_I64, pivots.items[0]->in[axis]), first);
    tr_node *count = tr_with_number(&b, TR_MAX, tr_with_number(&b, TR_ADD, before, 1), 0);
    count = tr_binary(&b, TR_MIN, count, tr_loop_length(&b, loop));
    tr_node *cut = tr_binary(&b, TR_ADD, begin, tr_cast(&b, loop->type, count));

    b = tr_open_for(&b, "piece", tr_const(ir, TR_I32, 0), tr_const(ir, TR_I32, 2), 1);
    tr_node *is_first = tr_with_number(&b, TR_EQ, b.block->owner, 0);
    loop->in[0] = tr_select(&b, is_first, begin, cut);
    loop->in[1] = tr_select(&b, is_first, cut, end);
    tr_forget_end(loop);
    b = tr_open_if(&b, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
    for (int i = 0; i < pivots.count; i++) tr_move(&b, pivots.items[i]);
    tr_move(&b, loop);
}

static void split_loop(tr_ir *ir, tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_has(n, TR_WRITES) || tr_layout_of(ir, n)->tangled) continue;
        for (int axis = 0; axis < n->access.buffer->rank; axis++) {
            tr_nodes pivots =
                tr_follows(n->in[axis], loop, loop) ? pivots_of(ir, n, axis, loop) : (tr_nodes){0};
            if (!pivots.count) continue;
            split(ir, loop, n->in[axis], pivots, axis);
            return;
        }
        return; /* Loops that write several arrays are seldom of this kind. */
    }
}

void tr_split_at_pivots(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && n->loop.increment == 1 && !n->loop.independent &&
            !tr_contains_any(&n->body, TR_REPEATS) && !tr_escapes(n))
            split_loop(ir, n);
}
