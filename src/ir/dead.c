/* Dead code elimination: remove what no effect needs, and count the uses of what is left.
 *     t = t + a[i]; b[i] = 0    =>    b[i] = 0
 * A SET is needed only if its variable is read, so a variable that feeds only itself goes too. */
#include "ir/build.h"

typedef struct {
    tr_ctx *cx;
    TR_LIST(tr_node *) work;
} marker;

/* While marking, `uses` is 1 on a needed node, and `note` chains a VAR to its SETs. */
static void need(marker *m, tr_node *n) {
    if (!n || !n->block || n->uses) return;
    n->uses = 1;
    TR_PUSH(m->cx, m->work, n);
}

static void mark(tr_ir *ir) {
    marker m = {.cx = ir->cx};
    TR_EACH_INSIDE (n, &ir->body) {
        n->uses = 0;
        n->note = n->kind == TR_SET ? n->target->note : NULL;
        if (n->kind == TR_SET) n->target->note = n;
        if (tr_has(n, TR_EFFECT)) need(&m, n);
    }
    while (m.work.count) {
        tr_node *n = m.work.items[--m.work.count];
        need(&m, tr_parent(n));
        need(&m, n->note);
        if (tr_has_target(n)) need(&m, n->target);
        for (int i = 0; i < n->count; i++) need(&m, n->in[i]);
    }
}

static void sweep(tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (!n->uses) {
            tr_unlink(n);
            continue;
        }
        n->uses = 0;
        for (int i = 0; i < n->count; i++)
            if (n->in[i]->block) n->in[i]->uses++;
        sweep(&n->body);
        sweep(&n->other);
    }
}

void tr_remove_dead(tr_ir *ir) {
    mark(ir);
    sweep(&ir->body);
}
