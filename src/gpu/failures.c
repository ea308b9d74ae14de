/* Say where a thread goes after it has recorded an error.
 *     check(i, n)    =>    if i is outside: fail; exit the loop that deals out iterations
 * It cannot simply return, because the other threads of its warp or block may wait for it in a
 * reduction. Lanes that share an inner loop leave only that. */
#include "gpu/gpu.h"

/* The BLOCK around the nearest loop that a failure ends, or else around the whole launch. */
static tr_node *way_out(tr_ir *ir, tr_node *n) {
    while (n->kind != TR_TASK && !(tr_has(n, TR_REPEATS) && n->loop.gpu.ends_on_failure))
        n = tr_parent(n);
    if (n->note) return n->note;
    tr_builder b = n->kind == TR_TASK ? tr_at_start(ir, &n->body) : tr_before(ir, n);
    tr_builder inside = tr_open(&b, TR_BLOCK);
    if (n->kind == TR_TASK)
        tr_move_rest(&inside, inside.block->owner->next);
    else
        tr_move(&inside, n);
    return n->note = inside.block->owner;
}

static bool waits_for_others(const tr_node *n) {
    if (n->kind != TR_LOOP || !n->loop.id) return false;
    TR_EACH_INSIDE (inner, &n->body)
        if (tr_is_access(inner) && inner->access.watched) return true;
    return false;
}

static void contain(tr_ir *ir, tr_node *n) {
    tr_node *end = way_out(ir, n);
    tr_builder b = tr_after(ir, n);
    if (n->kind == TR_LOOP) { /* The thread that it waits for may have failed. */
        n->loop.waits = true;
        b = tr_at_start(ir, &n->body);
        b = tr_open_if(&b, tr_cast(&b, TR_BOOL, tr_share_value(&b, TR_SHARE_STOPPED)));
    } else if (n->kind == TR_BOUNDS) {
        b = tr_before(ir, n);
        b = tr_open_if(
            &b, tr_binary(&b, TR_GE, tr_as_unsigned(&b, n->in[0]), tr_as_unsigned(&b, n->in[1])));
        tr_move(&b, n);
        n->kind = TR_REPORT;
    }
    tr_exit(&b, end);
}

void tr_contain_failures(tr_ir *ir) {
    TR_LIST(tr_node *) found = {0};
    TR_EACH_INSIDE (n, &ir->body) {
        n->note = NULL;
        if (n->kind == TR_BOUNDS || tr_fails(ir, n) || waits_for_others(n))
            TR_PUSH(ir->cx, found, n);
    }
    for (int i = 0; i < found.count; i++) contain(ir, found.items[i]);
    tr_remove_dead(ir); /* To count uses again. */
}
