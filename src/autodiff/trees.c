/* What cannot be differentiated in a kernel on sparse trees. Their values can: a partner lies in the
 * same blocks, and is lowered as any field is. */
#include "autodiff/autodiff.h"

#include "ir/tree.h"

void tr_refuse_changes_of_trees(const tr_ir *primal, const tr_derivation *derivation) {
    TR_EACH_INSIDE (n, &primal->body) {
        if (n->kind == TR_ATOMIC && tr_means(n, TR_LENGTHS))
            tr_fail(primal->cx, n->at,
                    "ti.append cannot be differentiated; fill the list in a kernel of its own");
        if (derivation->mode == TR_REVERSE && tr_deactivates(n))
            tr_fail(primal->cx, n->at,
                    "ti.deactivate has no gradient; deactivate in a kernel of its own");
    }
}

/* A tape brings back values, but not what was active. */
void tr_refuse_lost_activity(const tr_ir *derived, const tr_derivation *derivation) {
    if (derivation->mode != TR_REVERSE || derivation->state == TR_STATE_AFTER) return;
    TR_EACH_INSIDE (n, &derived->body)
        if (n->kind == TR_LOAD && (tr_means(n, TR_ACTIVITY) || tr_means(n, TR_LENGTHS)))
            tr_fail(
                derived->cx, n->at,
                "the gradient needs this answer again, and a Tape does not keep it; store it in "
                "a field, in a kernel of its own");
}
