/* prepare.c: the changes to scheduled loops that come before vectorising them.
 *   strips  an f64 sum of f32 terms   =>  short runs in f32 vectors, added up in f64
 *   peel    the iterations up to a vector boundary of one array run first, on their own
 * scan.c, scatter.c, tabulate.c and tile.c have the others. */
#include "vector/vectorise.h"

tr_builder tr_wrap_loop(tr_ir *ir, tr_node *loop, const char *name, tr_node *begin, tr_node *end,
                        int step) {
    tr_builder b = tr_before(ir, loop), inside = tr_open_for(&b, name, begin, end, step);
    tr_move(&inside, loop);
    return tr_before(ir, loop);
}

tr_node *tr_end_of_strip(tr_builder *b, tr_node *strip) {
    tr_node *left = tr_as_unsigned(b, tr_binary(b, TR_SUB, strip->in[1], strip));
    left = tr_cast(b, strip->type, tr_with_number(b, TR_MIN, left, strip->loop.step));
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

bool tr_shorten_sums(tr_ir *ir, const tr_lockstep *l) {
    const tr_vector_plan *plan = l->loop->loop.plan;
    bool any = false;
    for (int i = 0; i < l->accumulators.count; i++) {
        if (l->accumulators.items[i]->var.role != TR_LONG_SUM) continue;
        if (!any && !plan->staged)
            tr_cut_into_strips(ir, l->loop, TERMS_PER_LANE * plan->lanes * plan->parts);
        sum_in_f32(ir, l, l->accumulators.items[i]);
        any = true;
    }
    return any;
}

/* ---- Peeling ---- */

static bool can_align(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    if (!tr_is_access(n) || tr_pattern_of(ir, l, n) != TR_CONSECUTIVE) return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (tr_within(n->in[axis], l->loop) && !tr_follows(n->in[axis], l->loop, l->loop))
            return false;
    return !tr_layout_of(ir, n)->misaligned && !n->access.buffer->on_stack;
}

/* A store that splits a cache line costs more than a load that does. */
const tr_node *tr_access_to_align(const tr_ir *ir, const tr_lockstep *l) {
    const tr_node *best = NULL;
    TR_EACH_INSIDE (n, &l->loop->body) {
        /* How terms are grouped must not depend on where an array lies. */
        if (n->kind == TR_ATOMIC && tr_is_float(n->type) && tr_pattern_of(ir, l, n) == TR_ONE_PLACE)
            return NULL;
        bool better = !best || (tr_has(n, TR_WRITES) && !tr_has(best, TR_WRITES));
        if (better && can_align(ir, l, n)) best = n;
    }
    for (int i = 0; i < l->accumulators.count; i++) {
        tr_node *total = l->accumulators.items[i];
        tr_op op = tr_reducer_op(tr_variation_of(l, total)->reducer);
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

/* After the head, up to a whole step is left over for the slower tail. */
static int fewest_to_peel(const tr_node *loop) {
    return MIN_PEELED_VECTORS * loop->loop.plan->lanes * loop->loop.plan->parts;
}

/* A vector of bytes seldom splits a cache line, and a head would have its own lanes to add up. */
static bool is_worth_aligning(const tr_node *access, const tr_lockstep *l) {
    return !l->accumulators.count || tr_types[access->access.buffer->type].bytes > 1;
}

static void peel(tr_ir *ir, tr_node *loop, const tr_node *access) {
    tr_builder b = tr_before(ir, loop);
    tr_node *begin = loop->in[0], *end = loop->in[1];
    tr_node *head = tr_unary(&b, TR_NEG, tr_first_element(&b, access, loop));
    head = tr_with_number(&b, TR_AND, head, loop->loop.plan->lanes - 1);
    tr_node *is_long =
        tr_with_number(&b, TR_GE, tr_trip_count(&b, begin, end), fewest_to_peel(loop));
    head = tr_select(&b, is_long, head, tr_number(&b, head, 0));
    tr_node *middle = tr_binary(&b, TR_ADD, begin, head);

    /* Going round twice keeps to one copy of the loop. */
    tr_node *first = tr_cast(&b, TR_I32, tr_with_number(&b, TR_EQ, head, 0));
    b = tr_wrap_loop(ir, loop, "aligned", first, tr_const(ir, TR_I32, 2), 1);
    b.block->owner->loop.bounded = true;
    tr_node *in_head = tr_with_number(&b, TR_EQ, b.block->owner, 0);
    loop->in[0] = tr_select(&b, in_head, begin, middle);
    loop->in[1] = tr_select(&b, in_head, middle, end);
}

static void prepare_vector_loop(tr_ir *ir, const tr_machine *machine, tr_node *loop) {
    if (tr_contains_any(&loop->body, TR_REPEATS)) {
        tr_tile_column_walk(ir, loop);
        return;
    }
    tr_lockstep l = tr_analyse_lockstep(ir, loop);
    if (!loop->loop.plan->staged && tr_plan_sweep(ir, machine, &l)) return;
    int64_t trips = loop->loop.most_trips ? loop->loop.most_trips : tr_constant_trips(loop);
    bool may_be_long = trips < 0 ? !tr_is_short(loop) : trips >= fewest_to_peel(loop);
    const tr_node *access =
        may_be_long && loop->loop.plan->tail == TR_MASKED_TAIL ? tr_access_to_align(ir, &l) : NULL;
    if (access && !is_worth_aligning(access, &l)) access = NULL;
    if (loop->loop.plan->staged) tr_stage_update(ir, machine, loop);
    if (!tr_shorten_sums(ir, &l) && !loop->loop.plan->staged && access) peel(ir, loop, access);
}

static void prepare_block(tr_ir *ir, const tr_machine *machine, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        /* Inner loops first: scanning leaves operands that the analysis cannot see through. */
        prepare_block(ir, machine, &n->body);
        prepare_block(ir, machine, &n->other);
        if (n->kind == TR_FOR && tr_runs_in_lockstep(n)) {
            tr_tabulate_tests(ir, machine, n);
            prepare_vector_loop(ir, machine, n);
        }
        if (n->kind == TR_FOR && n->loop.plan && n->loop.plan->scanned) tr_scan(ir, machine, n);
    }
}

void tr_prepare_vector_loops(tr_ir *ir, const tr_machine *machine) {
    prepare_block(ir, machine, &ir->body);
}
