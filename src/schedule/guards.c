/* Index-set splitting: act on tests that compare a loop's variable with a value from outside it.
 *   peel  for k: for n in tile: if k >= i + n: f(k, n)
 *     =>  for k below i + the tile's height: as it was;   for the other k: for n in tile: f(k, n)
 *   skip  for j in vector: { sums; if j <= i: store }   =>   if the first j <= i: as it was
 * Each bound is worked out with the test's own arithmetic, so wrapping does not change a result. */
#include "schedule/rewrite.h"

#include "analysis/dependence.h"

enum { MOST_PEELED_ROWS = 32 };

/* ---- Peeling ---- */

/* The value that ends or starts the iterations of `loop` in which every row passes the test. */
static tr_node *limit_for_all(tr_builder *b, tr_node *limit, const tr_node *piece, tr_op op) {
    tr_node *all = tr_index_at(b, limit, piece, piece->in[0]);
    for (int i = 1; i < piece->loop.most_trips; i++)
        all = tr_binary(b, op, all, tr_index_at(b, limit, piece, tr_number(b, piece, i)));
    return all;
}

static void peel(tr_ir *ir, tr_node *loop, tr_node *piece, tr_node *branch) {
    const tr_node *test = branch->in[0];
    bool is_start = test->op == TR_GE;
    tr_builder b = tr_before(ir, loop);
    tr_node *cut = limit_for_all(&b, test->in[1], piece, is_start ? TR_MAX : TR_MIN);
    cut = tr_binary(&b, TR_MIN, tr_binary(&b, TR_MAX, cut, loop->in[0]), loop->in[1]);
    if (!is_start) b = tr_after(ir, loop);
    tr_node *fringe = tr_clone_node(&b, loop, 2, loop->in);
    b = tr_at_end(ir, &fringe->body);
    tr_clone_block(&b, &loop->body, loop, fringe);
    fringe->in[is_start] = loop->in[!is_start] = cut;
    fringe->loop.number = ((tr_node *)piece->note)->loop.number = 0;
    tr_forget_end(is_start ? fringe : loop);
    branch->in[0] = tr_const(ir, TR_BOOL, 1);
}

void tr_peel_ragged_ends(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    int known = ir->node_count;
    for (int i = 0; i < all.count; i++) {
        tr_node *piece = all.items[i], *loop = tr_parent(piece);
        const tr_directions *d = tr_directions_of(piece);
        if (!d || !d->unrolled || d->vectorised || d->threaded || !tr_is_int(piece->in[0], 0) ||
            !piece->loop.most_trips || piece->loop.most_trips > MOST_PEELED_ROWS)
            continue;
        d = loop ? tr_directions_of(loop) : NULL;
        tr_node *branch = tr_only_branch(piece);
        if (!d || d->unrolled || d->vectorised || d->threaded || loop->loop.parallel ||
            tr_only_inner_loop(loop) != piece || !branch)
            continue;
        const tr_node *test = branch->in[0];
        if ((tr_is_op(test, TR_GE) || tr_is_op(test, TR_LT)) && test->in[0] == loop &&
            tr_follows(test->in[1], piece, loop))
            peel(ir, loop, piece, branch);
    }
    if (ir->node_count != known) tr_simplify(ir);
}

/* ---- Skipping ---- */

typedef struct {
    tr_builder b;
    tr_node *loop;
    bool has_diagonal;
} skipper;

/* A condition, known before the loop, without which the test fails in all of its iterations. */
static tr_node *may_pass(skipper *s, tr_node *test) {
    tr_builder *b = &s->b;
    tr_node *loop = s->loop;
    if (!tr_within(test, loop)) return test;
    for (int side = 0; tr_is_inequality(test) && side < 2; side++) {
        if (!tr_follows(test->in[side], loop, loop) || tr_within(test->in[!side], loop)) continue;
        tr_node *first = tr_index_at(b, test->in[side], loop, loop->in[0]);
        tr_node *last =
            tr_index_at(b, test->in[side], loop, tr_with_number(b, TR_SUB, loop->in[1], 1));
        tr_node *in[] = {test->in[0], test->in[1]};
        in[side] = side == tr_greater_side(test) ? last : first;
        s->has_diagonal = true;
        tr_node *wraps = tr_binary(b, TR_GT, first, last);
        return tr_binary(b, TR_OR, tr_binary(b, test->op, in[0], in[1]), wraps);
    }
    return tr_const(b->ir, TR_BOOL, 1);
}

/* Likewise, for the block to have an effect outside the loop. */
static tr_node *may_act(skipper *s, const tr_block *block) {
    tr_node *any = tr_const(s->b.ir, TR_BOOL, 0);
    TR_EACH (n, block) {
        if (tr_has(n, TR_EFFECT) || (tr_assigns(n) && !tr_within(n->target, s->loop)))
            return tr_const(s->b.ir, TR_BOOL, 1);
        tr_node *acts = may_act(s, &n->body);
        if (n->kind == TR_IF && !tr_is_int(acts, 0))
            acts = tr_binary(&s->b, TR_AND, may_pass(s, n->in[0]), acts);
        any = tr_binary(&s->b, TR_OR, tr_binary(&s->b, TR_OR, any, acts), may_act(s, &n->other));
    }
    return any;
}

void tr_skip_idle_tiles(tr_ir *ir) {
    if (!tr_has_vectors(ir)) return;
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) {
        tr_node *loop = all.items[i];
        if (!tr_directions_of(loop) || !loop->loop.directions->vectorised || loop->loop.parallel ||
            !loop->loop.most_trips || !tr_contains(&loop->body, TR_FOR))
            continue;
        skipper s = {tr_before(ir, loop), loop};
        tr_node *acts = may_act(&s, &loop->body);
        if (!s.has_diagonal || acts->kind == TR_CONST) continue;
        tr_builder then = tr_open_if(&s.b, acts);
        tr_move(&then, loop);
    }
}
