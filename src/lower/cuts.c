#include "lower/cuts.h"

void tr_drop_copies(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int k = 0; k < all.count; k++) {
        tr_node *n = all.items[k];
        for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
        if (tr_uses_variable(n) && n->position) n->position = tr_original(n->position);
        if (n->kind == TR_COPY) tr_unlink(n);
    }
}

void tr_spell_out_loop(tr_ir *ir, tr_node *loop) {
    tr_builder b = tr_before(ir, loop);
    tr_node *next = tr_variable(&b, loop->loop.name, tr_original(loop->in[0]));
    tr_builder done = tr_open(&b, TR_BLOCK), turn = tr_open(&done, TR_LOOP);
    tr_node *index = tr_get(&turn, next);
    tr_exit_if(&turn, tr_binary(&turn, TR_GE, index, tr_original(loop->in[1])), done.block->owner);
    tr_set(&turn, next, tr_with_number(&turn, TR_ADD, index, 1));
    tr_move_rest(&turn, loop->body.first);
    tr_replace(ir, loop, index);
}

bool tr_is_in_scope(const tr_node *n, const tr_node *user) {
    if (n->kind == TR_FOR) return tr_within(user, n);
    return !n->block || tr_statement_in(n->block, user);
}

tr_node *tr_read_through_variable(tr_ir *ir, tr_node *value, tr_node **var, tr_node *user) {
    tr_builder b = tr_after(ir, value);
    if (!*var) *var = tr_variable(&b, "kept", value);
    b = tr_before(ir, user);
    return tr_get(&b, *var);
}
