/* Strip-mining and peeling for alignment, which come before vectorising.
 *   strips  an f64 sum of f32 terms   =>  short runs in f32 vectors, added up in f64
 *   peel    the iterations up to a vector boundary of one array run first, on their own */
#include "vector/strategies.h"

tr_builder tr_wrap_loop(tr_ir *ir, tr_node *loop, const char *name, tr_node *begin, tr_node *end,
                        int stride) {
    tr_builder b = tr_before(ir, loop), inside = tr_open_for(&b, name, begin, end, stride);
    tr_move(&inside, loop);
    return tr_before(ir, loop);
}

tr_node *tr_end_of_strip(tr_builder *b, tr_node *strip) {
    tr_node *left = tr_as_unsigned(b, tr_binary(b, TR_SUB, strip->in[1], strip));
    left = tr_cast(b, strip->type, tr_with_number(b, TR_MIN, left, strip->loop.increment));
    return tr_binary(b, TR_ADD, strip, left);
}

/* ---- Strips ---- */

static void sum_in_f32(tr_ir *ir, const tr_lockstep *l, tr_node *total) {
    tr_builder b = tr_before(ir, l->loop);
    tr_node *run =
        tr_variable(&b, total->var.name, tr_const(ir, TR_F32, tr_identity(TR_SUM, TR_F32)));
    TR_EACH_INSIDE (n, &l->loop->body) {
        if (tr_has_target(n) && n->target == total) n->target = run;
        if (!n->note || tr_variation_of(l, n)->running != total) continue;
        n->type = TR_F32;
        b = tr_before(ir, n);
        for (int i = n->op == TR_SELECT; i < n->count; i++)
            n->in[i] = tr_cast(&b, TR_F32, n->in[i]);
    }
    b = tr_after(ir, l->loop);
    tr_node *term = tr_cast(&b, TR_F64, tr_get(&b, run));
    tr_set(&b, total, tr_binary(&b, TR_ADD, tr_get(&b, total), term));
}

void tr_cut_into_strips(tr_ir *ir, tr_node *loop, int size) {
    tr_builder b = tr_wrap_loop(ir, loop, "strip", loop->in[0], loop->in[1], size);
    loop->in[0] = b.block->owner;
    loop->in[1] = tr_end_of_strip(&b, b.block->owner);
}

static bool has_long_sum(const tr_lockstep *l) {
    for (int i = 0; i < l->accumulators.count; i++)
        if (l->accumulators.items[i]->var.role == TR_LONG_SUM) return true;
    return false;
}

void tr_shorten_sums(tr_vectoriser *v) {
    const tr_lockstep *l = &v->lockstep;
    if (!has_long_sum(l) || tr_contains_any(&l->loop->body, TR_REPEATS)) return;
    if (!l->loop->loop.plan->scatter) /* Buffering has cut strips already. */
        tr_cut_into_strips(v->ir, l->loop, TERMS_PER_LANE * v->lanes * v->parts);
    for (int i = 0; i < l->accumulators.count; i++)
        if (l->accumulators.items[i]->var.role == TR_LONG_SUM)
            sum_in_f32(v->ir, l, l->accumulators.items[i]);
}

/* ---- Peeling ---- */

static bool can_align(const tr_vectoriser *v, const tr_node *n) {
    if (!tr_is_access(n) || tr_pattern_in(v, n) != TR_CONSECUTIVE) return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (tr_within(n->in[axis], v->loop) && !tr_follows(n->in[axis], v->loop, v->loop))
            return false;
    return !tr_layout_of(v->ir, n)->misaligned && !n->access.buffer->on_stack;
}

/* A store that splits a cache line costs more than a load that does. */
const tr_node *tr_access_to_align(const tr_vectoriser *v) {
    const tr_node *best = NULL;
    TR_EACH_INSIDE (n, &v->loop->body) {
        /* How terms are grouped must not depend on where an array lies. */
        if (n->kind == TR_ATOMIC && tr_is_float(n->type) &&
            (tr_pattern_in(v, n) == TR_ONE_PLACE || tr_folded.matches(v, n)))
            return NULL;
        bool better = !best || (tr_has(n, TR_WRITES) && !tr_has(best, TR_WRITES));
        if (better && can_align(v, n)) best = n;
    }
    for (int i = 0; i < v->lockstep.accumulators.count; i++) {
        tr_node *total = v->lockstep.accumulators.items[i];
        tr_op op = tr_reducer_op(tr_variation_in(v, total)->reducer);
        if (tr_is_float(total->type) && op != TR_MIN && op != TR_MAX) return NULL;
    }
    return best;
}

tr_node *tr_element_number(tr_builder *b, const tr_node *access, tr_node *const *indices) {
    const tr_buffer *buffer = access->access.buffer;
    tr_node *address = tr_access_at(b, TR_ADDRESS, buffer, indices, NULL);
    address->type = TR_U64;
    address->access.copy = access->access.copy;
    return tr_with_number(b, TR_SHR, address,
                          __builtin_ctz((unsigned)tr_types[buffer->type].bytes));
}

tr_node *tr_first_element(tr_builder *b, const tr_node *access, const tr_node *loop) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        indices[axis] = tr_index_at(b, access->in[axis], loop, loop->in[0]);
    return tr_cast(b, loop->type, tr_element_number(b, access, indices));
}

/* After the head, up to a whole gang is left over for the slower tail. */
static int fewest_to_peel(const tr_vectoriser *v) {
    const tr_vector_plan *plan = v->loop->loop.plan;
    bool is_cheap = v->machine->has_masks || plan->may_repeat;
    return (is_cheap ? MIN_PEELED_VECTORS : MIN_PEELED_BY_SLOW_MASKS) * plan->lanes * plan->parts;
}

static bool is_worth_peeling(const tr_vectoriser *v) {
    const tr_node *loop = v->loop;
    const tr_lockstep *l = &v->lockstep;
    int64_t trips = loop->loop.most_trips ? loop->loop.most_trips : tr_constant_trips(loop);
    bool may_be_long = trips < 0 ? !tr_is_short(loop) : trips >= fewest_to_peel(v);
    if (!may_be_long || loop->loop.plan->tail != TR_MASKED_TAIL || has_long_sum(l) ||
        tr_contains_any(&loop->body, TR_REPEATS))
        return false;
    const tr_node *access = tr_access_to_align(v);
    /* A vector of bytes seldom splits a cache line, and a head would add up its own lanes. */
    return access && (!l->accumulators.count || tr_types[access->access.buffer->type].bytes > 1);
}

static void peel(tr_vectoriser *v) {
    tr_builder b = tr_before(v->ir, v->loop);
    tr_node *loop = v->loop, *begin = loop->in[0], *end = loop->in[1];
    tr_node *head = tr_unary(&b, TR_NEG, tr_first_element(&b, tr_access_to_align(v), loop));
    head = tr_with_number(&b, TR_AND, head, loop->loop.plan->lanes - 1);
    tr_node *is_long = tr_with_number(&b, TR_GE, tr_trip_count(&b, begin, end), fewest_to_peel(v));
    head = tr_select(&b, is_long, head, tr_number(&b, head, 0));
    tr_node *middle = tr_binary(&b, TR_ADD, begin, head);
    tr_node *head_end = loop->loop.plan->may_repeat
                            ? tr_with_number(&b, TR_ADD, begin, loop->loop.plan->lanes)
                            : middle;

    /* Going round twice keeps to one copy of the loop. */
    tr_node *first = tr_cast(&b, TR_I32, tr_with_number(&b, TR_EQ, head, 0));
    b = tr_wrap_loop(v->ir, loop, "aligned", first, tr_const(v->ir, TR_I32, 2), 1);
    b.block->owner->loop.bounded = true;
    tr_node *in_head = tr_with_number(&b, TR_EQ, b.block->owner, 0);
    loop->in[0] = tr_select(&b, in_head, begin, middle);
    loop->in[1] = tr_select(&b, in_head, head_end, end);
}

const tr_loop_strategy tr_peeled = {"peeled", TR_AT_RESHAPING, is_worth_peeling, .reshape = peel,
                                    tr_emit_plain};
