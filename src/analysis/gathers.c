#include "analysis/gathers.h"

enum { MAX_DISTANCE = 8 }; /* From a load to its comparison. */

tr_node *tr_test_of_gather(tr_node *load) {
    if (load->kind != TR_LOAD || load->access.buffer->rank != 1 || load->in[0]->kind != TR_LOAD ||
        tr_types[load->in[0]->type].bits != 32)
        return NULL;
    if (load->type == TR_BOOL) return load;
    tr_node *n = load->next;
    for (int i = 0; n && load->uses == 1 && i < MAX_DISTANCE; i++, n = n->next)
        if (n->kind == TR_OP && tr_op_has(n->op, TR_COMPARES) &&
            (n->in[0] == load || n->in[1] == load))
            return n;
    return NULL;
}

void tr_mark_tested_buffers(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_test_of_gather(n)) ir->buffers.items[n->access.buffer->index]->tested = true;
}
