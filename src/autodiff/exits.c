/* Exit elimination: record in a flag that an exit was taken, and put what it skips under a branch. A
 * loop that can be left counts its iterations, so that its adjoint knows where to start.
 *     block { loop { a; if c: exit; b } }
 * =>  block { loop { trips += 1; a; if c: left = true; if not left: b; if left: exit } }; trips */
#include "autodiff/derivative.h"

/* The note on a BLOCK is its flag. A list of flags holds those that a statement may set, for blocks
 * around it. */
static void include(tr_ctx *cx, tr_nodes *flags, tr_node *flag) {
    if (tr_position_of(flag, flags->items, flags->count) < 0) TR_PUSH(cx, *flags, flag);
}

static tr_node *is_any_set(tr_builder *b, tr_nodes flags) {
    tr_node *any = tr_const(b->ir, TR_BOOL, 0);
    for (int i = 0; i < flags.count; i++) any = tr_binary(b, TR_OR, any, tr_get(b, flags.items[i]));
    return any;
}

/* Returns the last of the statements that now stand for the loop. */
static tr_node *count_trips(tr_ir *ir, tr_node *loop, tr_nodes flags) {
    tr_builder b = tr_before(ir, loop);
    tr_node *trips = tr_declare(&b, "trips", loop->kind == TR_FOR ? loop->type : TR_I64);
    tr_builder whole = tr_open(&b, TR_BLOCK);
    tr_node *count = tr_get(&b, trips);
    tr_move(&whole, loop);
    b = tr_at_start(ir, &loop->body);
    tr_set(&b, trips, tr_with_number(&b, TR_ADD, tr_get(&b, trips), 1));
    b = tr_at_end(ir, &loop->body);
    tr_exit_if(&b, is_any_set(&b, flags), whole.block->owner);
    return count;
}

static void remove_in_block(tr_differentiator *d, tr_block *block, tr_nodes *flags);

/* Returns the last of the statements that now stand for `n`, or the one before if there are none. */
static tr_node *remove_in_statement(tr_differentiator *d, tr_node *n, tr_nodes *flags) {
    tr_ir *ir = d->ir;
    tr_builder b = tr_before(ir, n);
    if (n->kind == TR_EXIT) {
        include(ir->cx, flags, n->target->note);
        tr_node *set = tr_set(&b, n->target->note, tr_const(ir, TR_BOOL, 1));
        tr_unlink(n);
        return set;
    }
    if (n->kind == TR_BLOCK) {
        n->note = tr_declare(&b, "left", TR_BOOL);
        tr_about(d, n->note)->is_flag = true;
    }
    remove_in_block(d, &n->body, flags);
    remove_in_block(d, &n->other, flags);
    if (n->kind == TR_LOOP || (n->kind == TR_FOR && flags->count))
        return count_trips(ir, n, *flags);
    if (n->kind != TR_BLOCK) return n;
    int own = tr_position_of(n->note, flags->items, flags->count);
    if (own >= 0) flags->items[own] = flags->items[--flags->count];
    tr_move_rest(&b, n->body.first);
    tr_unlink(n);
    return n->previous;
}

static void remove_in_block(tr_differentiator *d, tr_block *block, tr_nodes *flags) {
    for (tr_node *n = block->first; n; n = n->next) {
        tr_nodes own = {0};
        n = remove_in_statement(d, n, &own);
        for (int i = 0; i < own.count; i++) include(d->ir->cx, flags, own.items[i]);
        if (!own.count || !n->next) continue;
        tr_builder b = tr_after(d->ir, n);
        tr_builder rest = tr_open_if(&b, tr_unary(&b, TR_NOT, is_any_set(&b, own)));
        tr_move_rest(&rest, b.before);
        remove_in_block(d, rest.block, flags);
        return;
    }
}

void tr_remove_exits(tr_differentiator *d) { remove_in_block(d, &d->ir->body, &(tr_nodes){0}); }
