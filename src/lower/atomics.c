/* Compare-and-swap loops: leave only the atomic updates that machines have as instructions.
 *     atomic a[i] *= x    =>    loop: old = a[i]; if swap(a[i], old * x, old): exit
 *     update a[i] += x    =>    a[i] = a[i] + x           where no other thread can meet it */
#include "lower/lower.h"

static tr_node *sibling_access(tr_builder *b, tr_kind kind, const tr_node *update, tr_node *value) {
    tr_node *n = tr_access_at(b, kind, update->access.buffer, update->in, value);
    n->access = update->access;
    n->access.exclusive = false;
    return n;
}

void tr_lower_update(tr_ir *ir, tr_node *update) {
    tr_builder b = tr_before(ir, update);
    tr_node *old = sibling_access(&b, TR_LOAD, update, NULL);
    sibling_access(&b, TR_STORE, update, tr_updated(&b, update->op, old, tr_operand_value(update)));
    tr_replace(ir, update, old);
}

void tr_retry_until_swapped(tr_ir *ir, tr_node *update) {
    tr_builder b = tr_before(ir, update);
    tr_node *result = tr_declare(&b, "old", update->type);
    tr_builder done = tr_open(&b, TR_BLOCK), attempt = tr_open(&done, TR_LOOP);
    attempt.block->owner->loop.bounded = true;
    tr_node *old = sibling_access(&attempt, TR_LOAD, update, NULL), *in[TR_MAX_RANK + 2];
    old->access.watched = true;
    tr_set(&attempt, result, old);

    int rank = update->access.buffer->rank;
    memcpy(in, update->in, (size_t)rank * sizeof(tr_node *));
    in[rank] = tr_updated(&attempt, update->op, old, tr_operand_value(update));
    in[rank + 1] = old;
    /* A minimum or maximum seldom changes, and a swap that is not needed still takes the line. */
    tr_exit_if(&attempt,
               tr_binary(&attempt, TR_EQ, tr_as_unsigned(&attempt, in[rank]),
                         tr_as_unsigned(&attempt, old)),
               done.block->owner);
    tr_node *swap = tr_add(&attempt, TR_SWAP, TR_BOOL, rank + 2, in);
    swap->access = update->access;
    tr_exit_if(&attempt, swap, done.block->owner);
    tr_replace(ir, update, tr_get(&b, result));
}

static bool has_instruction(const tr_ir *ir, const tr_node *n) {
    if (8 * tr_types[n->type].bytes < tr_target_of(ir)->atomic_bits) return false;
    if (tr_is_float(n->type) && !tr_target_of(ir)->has_float_atomics) return false;
    return n->op == TR_ADD || n->op == TR_SUB || (tr_is_integer(n->type) && n->op != TR_MUL);
}

/* Common updates stay whole for the vectoriser, which knows what to do when lanes meet. */
void tr_lower_rare_atomics(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_ATOMIC) continue;
        bool common =
            tr_op_reducer(n->op) && tr_operand_value(n)->type == n->type && n->type != TR_F16;
        if (n->access.exclusive && !common)
            tr_lower_update(ir, n);
        else if (!n->access.exclusive && !(common && has_instruction(ir, n)))
            tr_retry_until_swapped(ir, n);
    }
}

void tr_lower_updates(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_ATOMIC && n->access.exclusive) tr_lower_update(ir, n);
}

void tr_lower_outer_updates(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_ATOMIC || !n->access.exclusive) continue;
        const tr_node *loop = tr_loop_around(n);
        if (loop && loop->loop.is_share) tr_lower_update(ir, n);
    }
}
