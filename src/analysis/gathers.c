#include "analysis/gathers.h"

enum { MAX_DISTANCE = 8 }; /* From a load to its comparison. */
enum { MAX_DEPTH = 4 };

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

static bool comes_from_data(const tr_node *n, int depth) {
    if (n->kind != TR_OP) return n->kind == TR_LOAD || n->kind == TR_GET;
    for (int i = 0; depth < MAX_DEPTH && i < n->count; i++)
        if (comes_from_data(n->in[i], depth + 1)) return true;
    return tr_is_float(n->type) || depth == MAX_DEPTH;
}

bool tr_is_scatter(const tr_node *n) {
    bool follows_data = false;
    for (int axis = 0; n->kind == TR_ATOMIC && axis < n->access.buffer->rank; axis++)
        follows_data |= comes_from_data(n->in[axis], 0);
    return follows_data;
}

tr_slice_index tr_slice_of(const tr_node *index) {
    tr_slice_index found = {index};
    if (tr_is_op(index, TR_CAST) && index->type == TR_I64) found.argument = index = index->in[0];
    if (tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST &&
        tr_type_holds(TR_I16, (int64_t)index->in[1]->bits))
        found = (tr_slice_index){index->in[0], (int)index->in[1]->bits};
    bool is_argument = found.argument->kind == TR_PARAM &&
                       (found.argument->type == TR_I32 || found.argument->type == TR_I64);
    return is_argument ? found : (tr_slice_index){0};
}

void tr_mark_tested_buffers(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_LOAD || n->access.buffer->rank != 1 || n->access.buffer->on_stack)
            continue;
        tr_buffer *buffer = ir->buffers.items[n->access.buffer->index];
        buffer->tested |= tr_test_of_gather(n) != NULL;
        buffer->gathered |=
            tr_types[n->type].bits <= 32 && n->type != TR_BOOL && comes_from_data(n->in[0], 0);
    }
}
