/* Other ways to run a nest that no rule has shaped, for the autotuner to try. */
#include "autoschedule/planner.h"

void tr_vary_block(tr_planner *p, const tr_node *nest) {
    static const int sizes[] = {0, 128, 256, 64, 512, 1024, 32};
    int size = TR_CHOOSE(p, sizes);
    if (size) tr_propose(p, "block_dim %s %d\n", tr_loop_word(p, nest, ""), size);
}

static void vary_order(tr_planner *p, const tr_node *outer, const tr_node *inner) {
    static const int tiles[][2] = {{0}, {0}, {32, 32}, {8, 256}, {16, 1024}, {64, 64}};
    int way = tr_knob(p, TR_COUNT(tiles));
    const char *rows = tr_loop_word(p, outer, ""), *columns = tr_loop_word(p, inner, "");
    if (way == 1) tr_propose(p, "reorder %s %s\n", columns, rows);
    if (way > 1) tr_propose(p, "tile %s %s %d %d\n", rows, columns, tiles[way][0], tiles[way][1]);
}

static void vary_vectors(tr_planner *p, const tr_node *loop) {
    int bits = 32;
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_is_access(n)) bits = TR_MAX(bits, tr_types[n->access.buffer->type].bits);
    int full = p->machine->vector_bits / bits;
    const int widths[] = {0, full, 2 * full, 4 * full, full / 2, 1};
    int lanes = TR_CHOOSE(p, widths);
    if (lanes) tr_propose(p, "vectorize %s %d\n", tr_loop_word(p, loop, ""), lanes);
}

static void vary_unrolling(tr_planner *p, const tr_node *loop) {
    static const int factors[] = {0, 4, 2};
    int factor = TR_CHOOSE(p, factors);
    if (factor) tr_propose(p, "unroll %s %d\n", tr_loop_word(p, loop, ""), factor);
}

static void vary_loop(tr_planner *p, tr_node *loop) {
    const tr_node *outer = tr_parent(loop);
    bool is_innermost = !tr_contains(&loop->body, TR_FOR);
    if (tr_has_vectors(p->ir) && (is_innermost || !tr_only_inner_loop(loop))) vary_vectors(p, loop);
    if (outer && outer->kind == TR_FOR && outer->loop.number) vary_order(p, outer, loop);
    if (is_innermost && !loop->loop.parallel && tr_loop_around(loop)) vary_unrolling(p, loop);
}

void tr_vary_plain_nests(tr_planner *p) {
    tr_nodes nests = tr_open_nests(p);
    for (int i = 0; i < nests.count; i++) {
        if (tr_has_blocks(p->ir)) tr_vary_block(p, nests.items[i]);
        tr_nodes all = tr_nodes_in(p->ir->cx, tr_just(nests.items[i]));
        for (int k = 0; k < all.count; k++)
            if (all.items[k]->kind == TR_FOR && all.items[k]->loop.number)
                vary_loop(p, all.items[k]);
    }
    if (p->proposed.length) tr_try_proposal(p, NULL);
}
