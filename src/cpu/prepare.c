/* prepare.c: the changes to scheduled loops that come before vectorising them.
 *   scan    for i: if spike[i]: work       =>  test 64 at a time, and visit the set bits in order
 *   strips  an f64 sum of f32 terms        =>  short runs in f32 vectors, added up in f64
   *   stage   out[f(x[i])] += 1              =>  vectors fill a list of indices; a loop applies it
 *   peel       the iterations up to a vector boundary of one array run first, on their own */
#include "cpu/vectorise.h"

enum {
    SCAN_LANES = 64,
STAGED_ITERATIONS = 256,
UPDATES_PER_TURN = 8,
    TERMS_PER_LANE =
        32, /* NumPy's pairwise sum adds 16 in a row; this is as accurate in practice. */
    MIN_PEELED_VECTORS = 8, /* Below this, the extra masked step costs more than split lines do. */
};

/* A loop around this one, which visits its range in pieces. */
static tr_builder wrap(tr_ir *ir, tr_node *loop, const char *name, tr_node *begin, tr_node *end,
                       int step) {
    tr_builder b = tr_before(ir, loop), inside = tr_open_for(&b, name, begin, end, step);
    tr_move(&inside, loop);
    return tr_before(ir, loop);
}

static tr_node *at_most(tr_builder *b, tr_node *begin, tr_node *end, tr_node *most) {
    tr_node *left = tr_trip_count(b, begin, end);
    return tr_cast(b, begin->type, tr_binary(b, TR_MIN, left, tr_cast(b, left->type, most)));
}

/* ---- Scanning ---- */

static tr_node *test_window(tr_ir *ir, const tr_isa *isa, tr_builder b, tr_node *loop,
                            tr_node *first) {
    tr_vectoriser v = {ir, isa, tr_analyse_lockstep(ir, loop), SCAN_LANES, 1};
    tr_region r = tr_begin_step(&v, b, first);
    tr_node *branch = loop->body.last;
    for (tr_node *n = loop->body.first; n != branch; n = n->next) tr_widen_node(&v, &r, n);
    tr_node *bits =
        TR_ADD_NODE(&r.b, TR_LANE_BITS, TR_U64, tr_vector_of(&v, &r.b, branch->in[0], 0));
    bits->lanes = 1;
    return bits;
}

/* The body keeps its own test, so the bits need only include those that pass. A last, partial
 * window overlaps the one before; a loop too short for one window visits every iteration. */
static void scan(tr_ir *ir, const tr_isa *isa, tr_node *loop) {
    tr_builder outside = tr_before(ir, loop);
    tr_node *begin = loop->in[0], *end = loop->in[1];
    tr_node *is_long =
        tr_with_number(&outside, TR_GE, tr_trip_count(&outside, begin, end), SCAN_LANES);
    tr_builder b = wrap(ir, loop, "window", begin, end, SCAN_LANES);
    tr_node *window = b.block->owner,
            *count = at_most(&b, window, end, tr_const(ir, TR_I32, SCAN_LANES));
    tr_node *missing = tr_binary(&b, TR_SUB, tr_number(&b, count, SCAN_LANES), count);
    tr_node *passing = tr_variable(&b, "passing", tr_const(ir, TR_U64, UINT64_MAX));
    tr_builder then = tr_open_if(&b, is_long);
    tr_set(&then, passing,
           test_window(ir, isa, then, loop, tr_binary(&then, TR_SUB, window, missing)));

    tr_node *bit, *bits = tr_binary(&b, TR_SHR, tr_get(&b, passing), tr_cast(&b, TR_U64, missing));
    tr_builder visit = tr_open_each_bit(&b, bits, &bit);
    tr_node *index = tr_binary(&visit, TR_ADD, window, tr_cast(&visit, loop->type, bit));
    tr_move_rest(&visit, loop->body.first);
    tr_replace(ir, loop, index);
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

static void cut_into_strips(tr_ir *ir, tr_node *loop, int size) {
    tr_node *end = loop->in[1];
    tr_builder b = wrap(ir, loop, "strip", loop->in[0], end, size);
    tr_node *strip = loop->in[0] = b.block->owner;
    loop->in[1] = tr_binary(&b, TR_ADD, strip, at_most(&b, strip, end, tr_const(ir, TR_I32, (tr_bits)size)));
}

/* ---- Staging ---- */

/* The loop has been cut into strips, and ends in the update. */
static void stage_update(tr_ir *ir, tr_node *loop) {
    tr_node *update = loop->body.last;
    tr_builder first = tr_before(ir, update), after = tr_after(ir, loop);
    tr_node *position = tr_binary(&first, TR_SUB, loop, loop->in[0]);
    tr_builder second = tr_open_for(&after, "k", tr_number(&after, loop, 0),
                                    tr_binary(&after, TR_SUB, loop->in[1], loop->in[0]), 1);
    tr_node *applying = second.block->owner;
    for (int i = 0; i < update->count; i++) {
        if (!tr_within(update->in[i], loop)) continue;
        tr_buffer *list = tr_add_stack_buffer(ir, i ? "terms" : "indices", update->in[i]->type, STAGED_ITERATIONS);
        tr_access_at(&first, TR_STORE, list, &position, update->in[i]);
        update->in[i] = tr_access_at(&second, TR_LOAD, list, &applying, NULL);
    }
    tr_move(&second, update);
    applying->loop = (tr_loop){"k", .step = 1, .bounded = true, .lanes = UPDATES_PER_TURN, .parts = 1, .tail = TR_SCALAR_TAIL};
}

/* ---- Peeling ---- */

static bool can_align(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    if (!tr_is_access(n) || tr_pattern_of(ir, l, n) != TR_CONSECUTIVE) return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (tr_within(n->in[axis], l->loop) && !tr_follows(n->in[axis], l->loop, l->loop))
            return false;
    return !tr_layout_of(ir, n)->misaligned;
}

/* A store that splits a cache line costs more than a load that does. */
static const tr_node *access_to_align(const tr_ir *ir, const tr_lockstep *l) {
    const tr_node *best = NULL;
    TR_EACH_INSIDE (n, &l->loop->body) {
        /* How terms are grouped must not depend on where an array lies. */
        if (n->kind == TR_ATOMIC && tr_is_float(n->type) && tr_pattern_of(ir, l, n) == TR_ONE_PLACE)
            return NULL;
        bool better = !best || (tr_has(n, TR_WRITES) && !tr_has(best, TR_WRITES));
        if (better && can_align(ir, l, n)) best = n;
    }
    for (int i = 0; i < l->accumulators.count; i++)
        if (tr_is_float(l->accumulators.items[i]->type)) return NULL;
    return best;
}

static void peel(tr_ir *ir, tr_node *loop, const tr_node *access) {
    tr_builder b = tr_before(ir, loop);
    tr_node *begin = loop->in[0], *end = loop->in[1], *indices[TR_MAX_RANK];
    const tr_buffer *buffer = access->access.buffer;
    for (int axis = 0; axis < buffer->rank; axis++)
        indices[axis] = tr_index_at(&b, access->in[axis], loop, begin);
    tr_node *address = tr_access_at(&b, TR_ADDRESS, buffer, indices, NULL);
    address->type = TR_U64;
    address->access.copy = access->access.copy;

    tr_node *element =
        tr_with_number(&b, TR_SHR, address, __builtin_ctz((unsigned)tr_types[buffer->type].bytes));
    tr_node *head = tr_unary(&b, TR_NEG, tr_cast(&b, loop->type, element));
    head = tr_with_number(&b, TR_AND, head, loop->loop.lanes - 1);
    tr_node *is_long = tr_with_number(&b, TR_GE, tr_trip_count(&b, begin, end),
                                      MIN_PEELED_VECTORS * loop->loop.lanes);
    head = tr_select(&b, is_long, head, tr_number(&b, head, 0));
    tr_node *middle = tr_binary(&b, TR_ADD, begin, head);

    /* Going round twice keeps to one copy of the loop. */
    tr_node *first = tr_cast(&b, TR_I32, tr_with_number(&b, TR_EQ, head, 0));
    b = wrap(ir, loop, "aligned", first, tr_const(ir, TR_I32, 2), 1);
    b.block->owner->loop.bounded = true;
    tr_node *in_head = tr_with_number(&b, TR_EQ, b.block->owner, 0);
    loop->in[0] = tr_select(&b, in_head, begin, middle);
    loop->in[1] = tr_select(&b, in_head, middle, end);
}

static void prepare_vector_loop(tr_ir *ir, tr_node *loop) {
    if (tr_contains_any(&loop->body, TR_REPEATS)) return;
    tr_lockstep l = tr_analyse_lockstep(ir, loop);
    bool has_long_sum = false;
    for (int i = 0; i < l.accumulators.count; i++)
        has_long_sum |= l.accumulators.items[i]->var.role == TR_LONG_SUM;
    int64_t trips = tr_constant_trips(loop);
    bool may_be_long =
        trips < 0 ? !loop->loop.is_short : trips >= (int64_t)MIN_PEELED_VECTORS * loop->loop.lanes;
    const tr_node *access = may_be_long && loop->loop.tail == TR_MASKED_TAIL ? access_to_align(ir, &l) : NULL;
    if (has_long_sum || loop->loop.staged)
cut_into_strips(ir, loop, loop->loop.staged ? STAGED_ITERATIONS : TERMS_PER_LANE * loop->loop.lanes * loop->loop.parts);
else if (access) peel(ir, loop, access);
for (int i = 0; i < l.accumulators.count; i++)
if (l.accumulators.items[i]->var.role == TR_LONG_SUM) sum_in_f32(ir, &l, l.accumulators.items[i]);
if (loop->loop.staged) stage_update(ir, loop);
}

static void prepare_block(tr_ir *ir, const tr_isa *isa, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        /* Inner loops first: scanning leaves operands that the analysis cannot see through. */
        prepare_block(ir, isa, &n->body);
        prepare_block(ir, isa, &n->other);
        if (n->kind == TR_FOR && n->loop.lanes) prepare_vector_loop(ir, n);
        if (n->kind == TR_FOR && n->loop.scanned) scan(ir, isa, n);
    }
}

void tr_prepare_vector_loops(tr_ir *ir, const tr_isa *isa) { prepare_block(ir, isa, &ir->body); }
