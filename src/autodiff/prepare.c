/* Brings the primal to the form that both modes take.
 *   - Each array has one buffer, and those that are paired have partners.
 *   - A loop is parallel only if its iterations cannot meet.
 *   - An atomic update of an active array is a sum, and nothing uses the old value of any. */
#include "autodiff/derivative.h"

#include "analysis/dependence.h"
#include "lower/lower.h"

static const char *suffix_of(const tr_differentiator *d) {
    return d->request->mode == TR_FORWARD ? ".dual" : ".grad";
}

/* ---- Partners ---- */

static bool is_itself(void *wanted, const tr_node *n) { return n == wanted; }

static void pair_scalar(tr_differentiator *d, tr_node *param) {
    tr_ir *ir = d->ir;
    tr_buffer *partner =
        tr_add_partner(ir, &(tr_buffer){param->param.name, param->type}, suffix_of(d));
    tr_mark_values(ir, TR_SEEDED, is_itself, param);
    tr_node *first = ir->body.first;
    if (first && tr_is_mark(first, TR_SEEDED) && first->in[0] == param)
        first->mark.buffer = partner;
}

static void add_partners(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    int count = ir->buffers.count;
    for (int k = 0; k < d->request->pair_count; k++) {
        int slot = d->request->paired[k];
        for (int i = 0; i < ir->params.count; i++)
            if (ir->params.items[i]->param.slot == slot) pair_scalar(d, ir->params.items[i]);
        for (int i = 0; i < count; i++) {
            const tr_buffer *array = ir->buffers.items[i];
            if (array->slot != slot) continue;
            tr_buffer *partner = tr_add_partner(ir, array, suffix_of(d));
            /* Where each launch compares the shapes, one range check serves both. */
            if (d->request->slots) memcpy(partner->extents, array->extents, sizeof array->extents);
            tr_about_array(d, array)->partner = partner;
        }
    }
}

static const tr_buffer *first_name_of(const tr_differentiator *d, const tr_buffer *array) {
    return array->slot < 0 ? array : d->ir->buffers.items[d->request->same_as[array->index]];
}

/* No slope may get through a constant array, even once a stored value takes the place of its load. */
static bool is_held(void *state, const tr_node *n) {
    tr_differentiator *d = state;
    const tr_buffer *array = tr_is_access(n) ? n->access.buffer : NULL;
    return array && array->slot >= 0 && tr_is_float(array->type) &&
           !tr_about_array(d, array)->partner;
}

/* Returns whether any array had two. */
static bool merge_names(tr_differentiator *d) {
    bool any = false;
    tr_mark_values(d->ir, TR_HELD, is_held, d);
    TR_EACH_INSIDE (n, &d->ir->body) {
        if (!tr_is_access(n)) continue;
        const tr_buffer *partner = tr_about_array(d, n->access.buffer)->partner;
        const tr_buffer *first = first_name_of(d, n->access.buffer);
        any |= first != n->access.buffer;
        n->access.buffer = first;
        if (partner) tr_about_array(d, first)->partner = partner;
    }
    return any;
}

/* The locals that parallel loops share are then like any other scratch. */
static void declare_shared_locals(tr_ir *ir) {
    tr_builder start = tr_at_start(ir, &ir->body);
    for (int i = 0; i < ir->buffers.count; i++) {
        tr_buffer *array = ir->buffers.items[i];
        if (array->slot >= 0 || array->is_scratch) continue;
        array->is_scratch = true;
        tr_declare_scratch(&start, array, array->extents);
    }
}

/* ---- Loops ---- */

static bool cannot_meet(tr_differentiator *d, const tr_meeting *meeting) {
    for (int i = 0; i < meeting->cases.count; i++) {
        const tr_case *conditions = &meeting->cases.items[i];
        int k = 0;
        while (k < conditions->count && !tr_is_ruled_out(d, &conditions->items[k])) k++;
        if (k == conditions->count) return false;
    }
    return true;
}

static void settle_meetings(tr_differentiator *d) {
    tr_make_repeatable(d->ir);
    TR_EACH_INSIDE (n, &d->ir->body)
        if (n->kind == TR_FOR && n->loop.parallel && n->loop.meeting &&
            !cannot_meet(d, n->loop.meeting))
            tr_serialise(d->ir, n, n->loop.meeting->reason);
}

/* ---- Atomic updates ---- */

/* The loop around it that the text leaves to threads, if their updates may reach one element. */
static tr_node *sharing_loop(const tr_ir *ir, tr_node *update) {
    tr_node *loop = tr_outermost_for(update);
    if (!loop || !tr_is_shared_among_iterations(update, loop)) return NULL;
    bool is_owned = true;
    for (tr_node *axis = loop; axis; axis = tr_next_axis(axis))
        is_owned &= tr_constant_trips(axis) == 1 ||
                    tr_is_owned(ir, update->access.buffer->index, TR_WRITES, axis, loop);
    return is_owned ? NULL : loop;
}

/* Whether it is parallel in the text, and runs in order only because its iterations meet. */
static bool was_serialised(const tr_node *loop) {
    const tr_node *outer = tr_parent(loop);
    return !loop->loop.parallel && !loop->loop.ordered && (!outer || outer->kind == TR_BLOCK);
}

static void refuse_shared_old_values(tr_differentiator *d) {
    TR_EACH_INSIDE (n, &d->ir->body) {
        for (int k = 0; k < n->count; k++) {
            tr_node *old = n->in[k];
            if (old->kind != TR_ATOMIC || !tr_is_active(d, n) || !tr_takes_slope_from(d, n, k))
                continue;
            const tr_node *loop = sharing_loop(d->ir, old);
            if (loop && was_serialised(loop))
                tr_fail(d->ir->cx, old->at,
                        "the old value of this update depends on the order of parallel iterations, "
                        "so it cannot be differentiated; put ti.loop_config(serialize=True) before "
                        "the loop");
        }
    }
}

/* As at a counter, whose numbers threads take in any order. */
static void refuse_lost_order(tr_differentiator *d) {
    if (!d->request->is_by_hand || d->request->mode == TR_FORWARD) return;
    TR_EACH_INSIDE (n, &d->ir->body) {
        tr_node *loop = n->kind == TR_ATOMIC && n->uses ? sharing_loop(d->ir, n) : NULL;
        if (loop && was_serialised(loop) && tr_has_adjoint(d, loop))
            tr_fail(
                d->ir->cx, n->at,
                "the gradient needs the old value of this update, which depends on the order in "
                "which threads came; call the kernel under a ti.ad.Tape, or put "
                "ti.loop_config(serialize=True) before the loop");
    }
}

/* Notes each array that is only raised, or only lowered, and is read only when that is done. */
static void find_extremes(tr_differentiator *d) {
    bool *is_ruled_out = TR_NEW(d->ir->cx, bool, d->ir->buffers.count);
    /* By buffer: the statement of the latest update, until a load follows. */
    const tr_node **last_update = TR_NEW(d->ir->cx, const tr_node *, d->ir->buffers.count);
    TR_EACH_INSIDE (n, &d->ir->body) {
        if (!tr_is_access(n)) continue;
        int index = n->access.buffer->index;
        tr_reducer *extreme = &tr_about_array(d, n->access.buffer)->extreme, own = tr_commutes(n);
        if (n->kind == TR_LOAD) {
            is_ruled_out[index] |= !*extreme || tr_within(n, last_update[index]);
            last_update[index] = NULL;
        } else {
            is_ruled_out[index] |= (own != TR_LEAST && own != TR_GREATEST) ||
                                   (*extreme && (own != *extreme || !last_update[index]));
            last_update[index] = tr_statement_in(&d->ir->body, n);
            *extreme = own;
        }
        if (is_ruled_out[index]) *extreme = TR_NO_REDUCER;
    }
}

static bool is_sum(const tr_node *update) {
    return tr_op_reducer(update->op) == TR_SUM && tr_operand_value(update)->type == update->type;
}

/*     a[i] *= x    =>    a[i] = a[i] * x
 * If the old value is used and the loop is still parallel, no two iterations meet there. */
static void spell_out_updates(tr_differentiator *d) {
    TR_EACH_INSIDE (n, &d->ir->body) {
        if (n->kind != TR_ATOMIC || (!n->uses && (is_sum(n) || !tr_is_active(d, n)))) continue;
        tr_node *loop = n->uses ? NULL : sharing_loop(d->ir, n);
        if (loop)
            tr_serialise(d->ir, loop, "the derivative of an update other than a sum needs that");
        tr_lower_update(d->ir, n);
    }
}

static void prepare_primal(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    add_partners(d);
    if (merge_names(d)) {
        tr_simplify(ir);
        tr_find_races(ir);
    }
    settle_meetings(d);
    declare_shared_locals(ir);
    tr_take_arrays_as_apart(ir);
    tr_simplify(ir);
    tr_find_activity(d);
    refuse_shared_old_values(d);
    refuse_lost_order(d);
    find_extremes(d);
    spell_out_updates(d);
    tr_simplify(ir);
    ir->layouts = NULL;
}

void tr_differentiate(tr_ir *ir, tr_derivation *derivation) {
    tr_differentiator d = {ir, derivation};
    derivation->wants_before = TR_NEW(ir->cx, bool, ir->buffers.count);
    prepare_primal(&d);
    (derivation->mode == TR_FORWARD ? tr_add_tangents : tr_make_adjoint)(&d);
}
