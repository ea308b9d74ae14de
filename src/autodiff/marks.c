/* Marks tell a derivative where to depart from the text: at ti.stop_grad, and at a func with a rule of
 * its own. An instance keeps a copy of its IR with the marks, and runs one without. */
#include "autodiff/derivative.h"

void tr_mark_values(tr_ir *ir, tr_mark mark, bool (*is_wanted)(void *, const tr_node *),
                    void *state) {
    tr_node **marks = TR_NEW(ir->cx, tr_node *, ir->node_count);
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) {
        for (int k = 0; k < all.items[i]->count; k++) {
            tr_node *x = tr_original(all.items[i]->in[k]);
            if (x->kind == TR_MARK || (!marks[x->id] && !is_wanted(state, x))) continue;
            if (!marks[x->id]) {
                tr_builder b = x->block ? tr_after(ir, x) : tr_at_start(ir, &ir->body);
                marks[x->id] = TR_ADD_NODE(&b, TR_MARK, x->type, x);
                marks[x->id]->mark.is = mark;
            }
            all.items[i]->in[k] = marks[x->id];
        }
    }
}

static bool is_stopped(void *stopped, const tr_node *n) { return ((bool *)stopped)[n->id]; }

void tr_spread_stops(tr_ir *ir) {
    bool *stopped = NULL;
    TR_EACH_INSIDE (stop, &ir->body) {
        if (!tr_is_mark(stop, TR_STOPS_ARRAY)) continue;
        if (!stopped) stopped = TR_NEW(ir->cx, bool, ir->node_count);
        TR_EACH_INSIDE (n, stop->block)
            stopped[n->id] |= n->kind == TR_LOAD && n->access.buffer == stop->mark.buffer;
        tr_replace(ir, stop, NULL);
    }
    if (stopped) tr_mark_values(ir, TR_NO_SLOPE, is_stopped, stopped);
}

/* A pass of ours has made it only to carry tangents, as lower/recursion.c does. */
static void remove_arrays_of_tangents(tr_ir *ir) {
    bool *holds_tangents = TR_NEW(ir->cx, bool, ir->buffers.count);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_STORE && n->access.buffer->is_trusted &&
            tr_is_mark(tr_operand_value(n), TR_TANGENT))
            holds_tangents[n->access.buffer->index] = true;
    TR_EACH_INSIDE (n, &ir->body)
        if ((tr_is_access(n) || n->kind == TR_SCRATCH) && holds_tangents[n->access.buffer->index])
            tr_replace(ir, n, n->kind == TR_LOAD ? tr_const(ir, n->type, 0) : NULL);
}

void tr_remove_marks(tr_ir *ir) {
    if (!ir->is_derived) remove_arrays_of_tangents(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_MARK)
            tr_replace(ir, n, n->mark.is == TR_TANGENT ? tr_const(ir, n->type, 0) : n->in[0]);
}
