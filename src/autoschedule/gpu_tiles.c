/* What the rules that tile for a GPU share. */
#include "autoschedule/planner.h"

enum { MOST_TILE_ELEMENTS = 2048 };

void tr_propose_binding(tr_planner *p, tr_node *const *axes, int count, const tr_node *rows,
                        const tr_node *columns, const char *down) {
    for (int k = 0; k < count; k++)
        if (axes[k] != rows && axes[k] != columns)
            tr_propose(p, "parallel %s\n", tr_loop_word(p, axes[k], ""));
    tr_propose(p, "bind %s blockIdx.y\nbind %s blockIdx.x\n", tr_loop_word(p, rows, "_outer"),
               tr_loop_word(p, columns, "_outer"));
    tr_propose(p, "bind %s threadIdx.y\nbind %s threadIdx.x\n", tr_loop_word(p, rows, down),
               tr_loop_word(p, columns, "_inner"));
}

bool tr_has_only_fixed_tiles(const tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_SCRATCH || !n->access.buffer->per_block) continue;
        double elements = 1;
        for (int axis = 0; axis < n->count; axis++)
            elements *= (double)tr_upper_bound(tr_linear_of(n->in[axis]));
        if (elements > MOST_TILE_ELEMENTS) return false;
    }
    return true;
}
