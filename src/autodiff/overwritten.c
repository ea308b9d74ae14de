/* To-be-recorded analysis: find the loads that an adjoint can simply repeat. It can if the element is
 * never written after the load and the array is as the call left it; or if the element is never written
 * before the load and the array is as the call found it. Other loads need a working copy. */
#include "autodiff/derivative.h"

#include "analysis/conflict.h"
#include "analysis/dependence.h"
#include "lower/lower.h"

enum { MAX_PAIRS = 200000 }; /* Past this many, a load is taken to meet a write. */

/* ---- The order of two accesses to one element ---- */

/* Of two accesses in one iteration of each loop around both. */
static bool differ_in_one_iteration(const tr_node *a, const tr_node *b) {
    for (int axis = 0; axis < a->access.buffer->rank; axis++) {
        tr_linear gap = tr_linear_difference(a->in[axis], b->in[axis]);
        if (tr_is_known(&gap) && (tr_lower_bound(gap) > 0 || tr_upper_bound(gap) < 0)) return true;
    }
    return false;
}

static bool follows_in_text(tr_differentiator *d, const tr_node *first, const tr_node *second) {
    if (tr_about(d, first)->position > tr_about(d, second)->position) return false;
    /* The two arms of a branch are one statement. */
    return tr_statement_beside(first, second) != tr_statement_beside(second, first);
}

/* Whether the loop never moves the variable that `get` reads against this direction. */
static bool only_moves(const tr_node *loop, tr_node *get, int64_t direction) {
    if (get->kind != TR_GET || tr_within(get->target, loop)) return false;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_assigns(n) || n->target != get->target) continue;
        tr_linear step = tr_linear_difference(n->in[0], get);
        if (n->kind != TR_SET || step.count || step.constant * direction < 0) return false;
    }
    return true;
}

/* As a load of `x[t - 1]` stays behind each later store to `x[t]`, in a `while` that counts up. */
static bool stays_behind(const tr_node *first, const tr_node *second, const tr_node *loop) {
    for (int axis = 0; axis < first->access.buffer->rank; axis++) {
        tr_linear index = tr_linear_of(first->in[axis]);
        tr_linear lead = tr_linear_difference(second->in[axis], first->in[axis]);
        if (index.count == 1 && index.terms->factor == 1 && !lead.count && lead.constant &&
            only_moves(loop, index.terms->atom, lead.constant > 0 ? 1 : -1))
            return true;
    }
    return false;
}

static bool may_follow_in_loop(tr_differentiator *d, const tr_node *first, const tr_node *second,
                               tr_node *loop) {
    return !loop->loop.parallel && !tr_indices_differ(first, second, (tr_passing){loop}) &&
           !stays_behind(first, second, loop) &&
           !tr_is_owned(d->ir, first->access.buffer->index, TR_READS | TR_WRITES, loop, loop);
}

bool tr_are_in_other_slices(tr_differentiator *d, const tr_node *a, const tr_node *b) {
    for (int axis = 0; axis < a->access.buffer->rank; axis++) {
        tr_condition same = {tr_linear_difference(a->in[axis], b->in[axis]), TR_IS_ZERO};
        if (same.sum.count && tr_is_given(d->ir, a->in[axis]) && tr_is_ruled_out(d, &same))
            return true;
    }
    return false;
}

bool tr_may_follow(tr_differentiator *d, const tr_node *first, const tr_node *second) {
    const tr_node *declaration = tr_about_array(d, first->access.buffer)->declaration;
    bool may = follows_in_text(d, first, second) && !differ_in_one_iteration(first, second);
    for (tr_node *loop = tr_loop_around(first); !may && loop && !tr_within(declaration, loop);
         loop = tr_loop_around(loop))
        may = tr_within(second, loop) && may_follow_in_loop(d, first, second, loop);
    return may && !tr_are_in_other_slices(d, first, second);
}

static void study_load(tr_differentiator *d, const tr_node *load, int *pairs) {
    tr_node_facts *f = tr_about(d, load);
    const tr_nodes *writes = &tr_about_array(d, load->access.buffer)->writes;
    *pairs += *pairs < MAX_PAIRS ? writes->count : 0;
    f->is_last = f->is_first = !writes->count || *pairs < MAX_PAIRS;
    f->is_first &= load->access.buffer->slot >= 0;
    for (int i = 0; i < writes->count; i++) {
        f->is_last = f->is_last && !tr_may_follow(d, load, writes->items[i]);
        f->is_first = f->is_first && !tr_may_follow(d, writes->items[i], load);
    }
}

/* In an adjoint a load becomes a sum and a sum a load, and either may come in any order. */
static bool is_any_order(tr_differentiator *d, const tr_node *loop) {
    enum { LOADS = 1, SUMS, BOTH };
    unsigned *kinds = TR_NEW(d->ir->cx, unsigned, d->ir->buffers.count);
    TR_EACH_INSIDE (n, &loop->body) {
        if (tr_uses_variable(n) && tr_is_active(d, n) && !tr_within(n->target, loop) &&
            n->kind != TR_UPDATE)
            return false;
        if (tr_is_access(n) && tr_is_active(d, n) &&
            !tr_within(tr_about_array(d, n->access.buffer)->declaration, loop))
            kinds[n->access.buffer->index] |= n->kind == TR_LOAD     ? LOADS
                                              : n->kind == TR_ATOMIC ? SUMS
                                                                     : BOTH;
    }
    for (int i = 0; i < d->ir->buffers.count; i++)
        if (kinds[i] == BOTH && !tr_is_owned(d->ir, i, TR_READS | TR_WRITES, loop, loop))
            return false;
    return true;
}

void tr_note_positions(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    int position = 0;
    for (int i = 0; i < ir->buffers.count; i++)
        tr_about_array(d, ir->buffers.items[i])->writes.count = 0;
    TR_EACH_INSIDE (n, &ir->body) {
        tr_about(d, n)->position = position++;
        if (n->kind == TR_SCRATCH) tr_about_array(d, n->access.buffer)->declaration = n;
        if (tr_has(n, TR_WRITES)) TR_PUSH(ir->cx, tr_about_array(d, n->access.buffer)->writes, n);
    }
}

void tr_study_accesses(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    int pairs = 0;
    tr_note_positions(d);
    tr_take_arrays_as_apart(ir);
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_LOAD) study_load(d, n, &pairs);
        if (tr_has(n, TR_REPEATS) && !n->loop.parallel)
            tr_about(d, n)->is_any_order = is_any_order(d, n);
    }
    ir->layouts = NULL;
}

/* ---- Working copies ---- */

static void redirect(tr_nodes nodes, const tr_buffer *from, const tr_buffer *to) {
    for (int i = 0; i < nodes.count; i++)
        if (tr_touches(nodes.items[i], from)) nodes.items[i]->access.buffer = to;
}

/* Extremes that are taken again from just short of their result have the same winners. The margin is
 * for values that come out a little differently when they are recomputed. */
static tr_node *just_short_of(tr_builder *b, tr_node *result, tr_reducer extreme) {
    double margin = result->type == TR_F64 ? 0x1p-48 : result->type == TR_F32 ? 0x1p-20 : 0x1p-10;
    return tr_binary(b, extreme == TR_LEAST ? TR_MAX : TR_MIN,
                     tr_with_number(b, TR_MUL, result, 1 + margin),
                     tr_with_number(b, TR_MUL, result, 1 - margin));
}

/* The copy shares the argument's partner, so the copying has no adjoint. */
void tr_work_on_copy(tr_differentiator *d, const tr_buffer *argument) {
    tr_ir *ir = d->ir;
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    tr_builder b = tr_at_start(ir, &ir->body);
    const tr_buffer *copy = tr_declare_like(&b, argument, "", argument->extents);
    redirect(all, argument, copy);
    tr_node *at[TR_MAX_RANK];
    tr_builder each = tr_open_elements(&b, copy, at);
    tr_node *value = tr_access_at(&each, TR_LOAD, argument, at, NULL);
    if (d->request->state == TR_STATE_AFTER)
        value = just_short_of(&each, value, tr_about_array(d, argument)->extreme);
    tr_access_at(&each, TR_STORE, copy, at, value);
    for (const tr_node *n = ir->body.first->next; n != b.before; n = n->next)
        tr_about(d, n)->is_inert = true;
    tr_about_array(d, copy)->argument = argument;
    tr_about_array(d, copy)->partner = tr_about_array(d, argument)->partner;
}

/*     loop: f(a)    =>    carried = a; loop: { own = carried; f(own); carried = own }; a = carried
 * Each iteration then has an array of its own, for which one iteration's records are enough. */
void tr_version_in_loop(tr_differentiator *d, const tr_buffer *array, tr_node *loop) {
    tr_ir *ir = d->ir;
    tr_node *const *extents = tr_about_array(d, array)->declaration->in;
    for (int axis = 0; axis < array->rank; axis++)
        ir->buffers.items[array->index]->extents[axis] = extents[axis];
    tr_nodes inside = tr_nodes_in(ir->cx, tr_whole(&loop->body));
    tr_node *statement = tr_loop_statement(loop);
    tr_builder b = tr_before(ir, statement);
    const tr_buffer *carried = tr_declare_like(&b, array, "", extents);
    tr_about_array(d, carried)->is_versioned = true;
    tr_copy_array(&b, carried, array);
    b = tr_at_start(ir, &loop->body);
    const tr_buffer *own = tr_declare_like(&b, array, "", extents);
    tr_copy_array(&b, own, carried);
    redirect(inside, array, own);
    b = statement == loop ? tr_at_end(ir, &loop->body) : tr_before(ir, loop->body.last);
    tr_copy_array(&b, carried, own);
    b = tr_after(ir, statement == loop ? loop : statement->next);
    tr_copy_array(&b, array, carried);
}
