/* Reverse mode: decide what the adjoint stores, by trial. It is first made as if nothing had to be
 * stored, with placeholders for the values that would then be lost, and is pruned. Each placeholder that
 * is left calls for checkpoints or a working copy, with which the adjoint is made again. */
#include "autodiff/reverse.h"

#include "lower/lower.h"

static void begin_trial(tr_reverser *r, tr_differentiator *d) {
    tr_ir *ir = d->ir;
    *r = (tr_reverser){d, ir, TR_NEW(ir->cx, tr_image, ir->node_count),
                       TR_NEW(ir->cx, tr_array_image, ir->buffers.count)};
    for (int i = 0; i < ir->buffers.count; i++)
        r->arrays[i] = (tr_array_image){ir->buffers.items[i],
                                        tr_about_array(d, ir->buffers.items[i])->partner};
    TR_EACH_INSIDE (n, &ir->body) {
        for (int k = 0; k < n->count; k++)
            r->nodes[n->in[k]->id].is_used_inside |=
                n->in[k]->block != n->block && tr_is_active(d, n) && tr_takes_slope_from(d, n, k);
        const tr_buffer *array = n->kind == TR_LOAD ? n->access.buffer : NULL;
        if (array && array->slot < 0 && !tr_about(d, n)->is_last &&
            !tr_about_array(d, array)->is_versioned)
            TR_PUSH(ir->cx, r->arrays[array->index].logged, n);
    }
}

/* ---- Arguments ---- */

static _Noreturn void refuse_overwritten(tr_differentiator *d, const tr_node *load) {
    tr_fail(d->ir->cx, load->at,
            "the gradient needs the value that '%s' had here, which the call may have overwritten "
            "since; call the kernel under a ti.ad.Tape, which keeps such values",
            tr_title_of(load->access.buffer));
}

/* Settles the state in which an argument must be. Returns whether it now has a working copy. */
static bool settle_argument(tr_differentiator *d, const tr_buffer *array) {
    const tr_node *overwritten = NULL;
    bool sees_write = false;
    TR_EACH_INSIDE (n, &d->ir->body) {
        if (!tr_touches(n, array) || !tr_about(d, n)->is_needed) continue;
        if (!overwritten && !tr_about(d, n)->is_last) overwritten = n;
        sees_write |= !tr_about(d, n)->is_first;
    }
    if (!overwritten && d->request->state != TR_STATE_BEFORE) return false;
    if (d->request->state == TR_STATE_AFTER) {
        if (!tr_about_array(d, array)->extreme) refuse_overwritten(d, overwritten);
        tr_work_on_copy(d, array);
        return true;
    }
    d->request->wants_before[array->index] = overwritten || sees_write;
    if (sees_write) tr_work_on_copy(d, array);
    return sees_write;
}

/* ---- Scratch ---- */

static void keep_versions(tr_reverser *r, const tr_node *load) {
    tr_node *loop = tr_unlimited_loop(r, load), *outermost = tr_outermost_for(loop);
    if (tr_is_copying(loop))
        tr_fail(r->ir->cx, load->at,
                "the gradient needs a record of '%s', whose shape has no limit",
                tr_title_of(load->access.buffer));
    if (outermost && !tr_within(tr_about_array(r->d, load->access.buffer)->declaration, outermost))
        tr_serialise(r->ir, outermost,
                     "an inner loop of unknown length needs checkpoints of a whole array");
    tr_version_in_loop(r->d, load->access.buffer, loop);
}

/* Returns whether the adjoint must be made again. */
static bool learn_from_trial(tr_reverser *r) {
    tr_differentiator *d = r->d;
    const tr_node *lost = NULL;
    bool changed = false;
    for (int i = 0; i < r->placeholders.count; i++) {
        const tr_node *cause = r->placeholders.items[i].cause;
        if (!r->placeholders.items[i].made->uses) continue;
        if (cause->kind != TR_LOAD)
            changed = tr_about(d, cause)->saves_state = true;
        else if (cause->access.buffer->slot < 0)
            lost = cause;
        else
            tr_about(d, cause)->is_needed = true;
    }
    if (lost) keep_versions(r, lost);
    for (int i = 0, count = d->ir->buffers.count; i < count; i++) {
        const tr_buffer *array = d->ir->buffers.items[i];
        if (array->slot >= 0 && tr_about_array(d, array)->writes.count)
            changed |= settle_argument(d, array);
    }
    return changed || lost;
}

void tr_make_adjoint(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    tr_recognise_sums(d);
    tr_remove_exits(d);
    tr_promote_elements(d);
    tr_block *adjoint;
    for (bool again = true; again;) {
        tr_find_activity(d);
        tr_study_accesses(d);
        tr_reverser r;
        begin_trial(&r, d);
        int own_buffers = ir->buffers.count;
        adjoint = TR_NEW(ir->cx, tr_block, 1);
        tr_builder b = tr_at_end(ir, adjoint);
        tr_reverse_block(&r, &b, &ir->body);
        tr_prune(ir, adjoint, NULL);
        int all_buffers = ir->buffers.count;
        ir->buffers.count = own_buffers;
        again = learn_from_trial(&r);
        if (!again) ir->buffers.count = all_buffers;
    }
    ir->body = (tr_block){0};
    tr_builder b = tr_at_end(ir, &ir->body);
    tr_move_rest(&b, adjoint->first);
    tr_gather_scatters(d);
}
