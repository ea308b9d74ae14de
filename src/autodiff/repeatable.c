/* An adjoint works out again what the call did, so the call must do the same each time. A parallel loop
 * does not if some data make its iterations meet, as at a counter. Such a loop then runs in order. */
#include "autodiff/autodiff.h"
#include "lower/lower.h"

static bool may_vary(const tr_node *n) { return tr_is_parallel(n) && n->loop.may_meet; }

bool tr_depends_on_timing(const tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (may_vary(n)) return true;
    return false;
}

void tr_make_repeatable(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (may_vary(n))
            tr_serialise(ir, n, "its iterations may meet, and a derivative must know their order");
}
