/* Aggressive dead code elimination: keep only what a write to an argument needs. Unlike the
 * simplifier, this also removes a `while`, and a scratch array that nothing reads. An adjoint is made
 * with far more than it needs, and this decides what is recomputed and what is kept. */
#include "autodiff/derivative.h"

typedef struct {
    tr_ctx *cx;
    tr_nodes *followers; /* By id: the assignments to a VAR, or the exits from a BLOCK. */
    tr_nodes *writers;   /* By buffer: its declaration and its writes, until they are needed. */
    tr_nodes work;
} marker;

/* While marking, `uses` is 1 on a needed node. */
static void need(marker *m, tr_node *n) {
    if (!n || !n->block || n->uses) return;
    n->uses = 1;
    TR_PUSH(m->cx, m->work, n);
}

static void need_all(marker *m, tr_nodes *nodes) {
    while (nodes->count) need(m, nodes->items[--nodes->count]);
}

static void sweep(tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (!n->uses) tr_unlink(n);
        sweep(&n->body);
        sweep(&n->other);
    }
}

static bool is_wanted(const tr_buffer *array, const uint8_t *promises) {
    return array->slot >= 0 && !(promises && promises[array->index] & TR_UNWANTED);
}

void tr_prune(tr_ir *ir, tr_block *body, const uint8_t *promises) {
    marker m = {ir->cx, TR_NEW(ir->cx, tr_nodes, ir->node_count),
                TR_NEW(ir->cx, tr_nodes, ir->buffers.count)};
    TR_EACH_INSIDE (n, body) {
        n->uses = 0;
        if (tr_assigns(n) || n->kind == TR_EXIT) TR_PUSH(ir->cx, m.followers[n->target->id], n);
        if (tr_has(n, TR_WRITES) && is_wanted(n->access.buffer, promises))
            need(&m, n);
        else if (tr_has(n, TR_WRITES) || n->kind == TR_SCRATCH)
            TR_PUSH(ir->cx, m.writers[n->access.buffer->index], n);
    }
    while (m.work.count) {
        tr_node *n = m.work.items[--m.work.count];
        need(&m, tr_parent(n));
        need_all(&m, &m.followers[n->id]);
        if (tr_has_target(n)) need(&m, n->target);
        if (tr_has(n, TR_READS)) need_all(&m, &m.writers[n->access.buffer->index]);
        for (int i = 0; i < n->count; i++) need(&m, n->in[i]);
    }
    sweep(body);
}
