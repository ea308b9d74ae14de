/* Data-flow analysis. A sweep carries a fact back across one assignment, so `a = b; b = c; ...`
 * would need a sweep for each. After a few, only the nodes that a change can reach are visited. */
#include "ir/propagate.h"

#include "ir/walk.h"

enum { MAX_SWEEPS = 4 }; /* Enough for nearly all kernels, and cheaper than finding the readers. */

typedef struct {
    tr_ctx *cx;
    const tr_block *root;
    tr_nodes *readers; /* By id: of a value, or of a variable. */
    bool *is_waiting;
    tr_nodes waiting;
} worklist;

/* Until typing, the components of a vector share their facts. */
static int id_of_variable(const tr_node *var) {
    return (var->var.typed_with ? var->var.typed_with : var)->id;
}

static void note_reader(worklist *w, tr_node *n) {
    for (int i = 0; i < n->count; i++) TR_PUSH(w->cx, w->readers[tr_original(n->in[i])->id], n);
    if (n->kind == TR_VAR) TR_PUSH(w->cx, w->readers[id_of_variable(n)], n);
    if (n->kind == TR_GET || tr_assigns(n))
        TR_PUSH(w->cx, w->readers[id_of_variable(n->target)], n);
}

static void add(worklist *w, tr_node *n) {
    if (!w->is_waiting[n->id]) TR_PUSH(w->cx, w->waiting, n);
    w->is_waiting[n->id] = true;
}

static void add_all(worklist *w, const tr_nodes *list) {
    for (int i = 0; i < list->count; i++) add(w, list->items[i]);
}

static void add_inside(worklist *w, const tr_block *block) {
    TR_EACH_INSIDE (n, block) add(w, n);
}

static void add_dependants(worklist *w, const tr_node *n) {
    add_all(w, &w->readers[n->id]);
    if (tr_assigns(n)) add_all(w, &w->readers[id_of_variable(n->target)]);
    if (n->kind == TR_EXIT)
        add_inside(w, tr_within(w->root->owner, n->target) ? w->root : &n->target->body);
    add_inside(w, &n->body);
    add_inside(w, &n->other);
}

/* What other nodes find flows only forwards, so the same sweep has seen to it. */
static bool sweep(const tr_block *block, tr_visitor *visit, void *state) {
    bool unsettled = false;
    TR_EACH_INSIDE (n, block) unsettled |= visit(state, n) && tr_has_target(n) && n->kind != TR_GET;
    return unsettled;
}

void tr_propagate(const tr_ir *ir, const tr_block *block, tr_visitor *visit, void *state) {
    for (int i = 0; i < MAX_SWEEPS; i++)
        if (!sweep(block, visit, state)) return;
    worklist w = {ir->cx, block, TR_NEW(ir->cx, tr_nodes, ir->node_count),
                  TR_NEW(ir->cx, bool, ir->node_count)};
    TR_EACH_INSIDE (n, block) note_reader(&w, n);
    add_inside(&w, block);
    for (int i = 0; i < w.waiting.count; i++) {
        tr_node *n = w.waiting.items[i];
        w.is_waiting[n->id] = false;
        if (visit(state, n)) add_dependants(&w, n);
    }
}
