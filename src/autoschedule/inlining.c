/* Rematerialisation: compute a scratch array where it is read, if storing it costs more. */
#include "autoschedule/planner.h"

#include "analysis/thresholds.h"

enum {
    /* The instructions that can be repeated for each element in the time that storing it takes. */
    SPARE_WORK = 24,
    SPARE_GPU_WORK = 120,
    MOST_TRIED_WORK = 2000,
};

/* Whether no two iterations of the loops around it read one element. */
static bool reads_each_once(const tr_node *read) {
    for (const tr_node *loop = read; (loop = tr_loop_around(loop));) {
        bool is_alone = false;
        for (int axis = 0; axis < read->access.buffer->rank; axis++) {
            tr_linear index = tr_linear_of(read->in[axis]);
            int64_t factor = tr_factor_of(&index, loop);
            index = tr_linear_sum(index, -factor, tr_linear_of((tr_node *)loop));
            is_alone |= factor && tr_is_steady(&index, tr_outermost_for((tr_node *)read));
        }
        if (!is_alone) return false;
    }
    return true;
}

/* The members of one element share most of their work. */
static bool is_same_element(const tr_node *a, const tr_node *b) {
    for (int axis = 0; axis < a->access.buffer->rank; axis++)
        if (a->in[axis] != b->in[axis] &&
            (a->in[axis]->kind != TR_CONST || b->in[axis]->kind != TR_CONST))
            return false;
    return true;
}

/* How often each element would be computed, or 0 if there is no telling. */
static int count_reads(const tr_node *declaration, const tr_node *nest) {
    const tr_node *last = NULL;
    int reads = 0;
    TR_EACH_INSIDE (n, declaration->block) {
        if (!tr_is_access(n) || n->access.buffer != declaration->access.buffer ||
            tr_within(n, nest))
            continue;
        if (n->kind != TR_LOAD || !tr_loop_around(n) || !reads_each_once(n)) return 0;
        reads += !last || !is_same_element(last, n);
        last = n;
    }
    return reads;
}

static void consider(tr_planner *p, const tr_node *declaration) {
    tr_node *nest = tr_movable_producer(p, declaration);
    if (!nest) return;
    tr_axes axes = tr_axes_of(nest);
    const tr_block *body = &axes.loops[axes.count - 1]->body;
    int reads = count_reads(declaration, nest);
    double repeated = (reads - 1) * (tr_work_in(body) - STORE_COST - LOAD_COST);
    if (!reads || repeated > MOST_TRIED_WORK || tr_contains_any(body, TR_REPEATS)) return;
    bool pays = repeated <= (tr_has_blocks(p->ir) ? SPARE_GPU_WORK : SPARE_WORK);
    if (pays == tr_knob(p, 2)) return;
    tr_propose(p, "compute_inline %s\n", tr_array_word(p, declaration->access.buffer));
    tr_try_proposal(p, NULL);
}

/* Last first, since inlining a producer multiplies the reads of those before it. */
void tr_inline_cheap_producers(tr_planner *p) {
    tr_nodes all = tr_shared_scratch(p->ir);
    for (int i = all.count; i-- > 0;) consider(p, all.items[i]);
}
