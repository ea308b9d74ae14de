/* Strip-mining, interchange and collapsing: the primitives that reshape one nest.
 *   split    for i in [a, b)   =>  for o in [0, count): for n in [0, min(f, b - a - f * o))
 *   fuse     for i: for j      =>  for k: i = k // length; j = k % length
 *   reorder  a series of exchanges of two neighbours
 * A last, short piece is a shorter loop, and becomes a test only if the order requires it. */
#include "schedule/rewrite.h"

void tr_raise_pure_nodes(tr_ir *ir, tr_node *first) {
    bool *stays = TR_NEW(ir->cx, bool, ir->node_count);
    tr_builder b = tr_before(ir, first);
    for (tr_node *n = first, *next; n; n = next) {
        next = n->next;
        stays[n->id] = n == first || !tr_has(n, TR_PURE);
        for (int i = 0; i < n->count; i++) stays[n->id] |= stays[n->in[i]->id];
        if (!stays[n->id]) tr_move(&b, n);
    }
}

/* Makes the body of the innermost perfectly nested loop depend on a condition. */
static void guard_nest(tr_ir *ir, tr_node *loop, tr_node *condition) {
    if (tr_is_int(condition, 1)) return;
    while (tr_only_inner_loop(loop)) loop = tr_only_inner_loop(loop);
    tr_node *first = loop->body.first;
    while (first && tr_has(first, TR_PURE)) first = first->next;
    if (!first) return;
    tr_builder b = tr_before(ir, first), then = tr_open_if(&b, condition);
    tr_move_rest(&then, first);
}

void tr_write_out(tr_ir *ir, tr_node *loop) {
    tr_builder b = tr_before(ir, loop);
    if (tr_bounds_may_wrap(loop))
        b = tr_open_if(&b, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
    tr_clone_iterations(&b, loop, tr_most_trips(loop));
    tr_replace(ir, loop, NULL);
}

/* A new loop that takes after `like`, and the place inside it. */
static tr_builder open_like(tr_builder *b, const tr_node *like, tr_node *end, const char *name) {
    tr_node *loop = tr_clone_node(b, like, 2, (tr_node *[]){tr_number(b, end, 0), end});
    loop->type = end->type;
    tr_forget_end(loop);
    loop->loop.directions = tr_copy(b->ir->cx, like->loop.directions, sizeof(tr_directions));
    loop->loop.directions->is_shaped = true;
    loop->loop.name = name;
    if (like->loop.number) tr_name_loop(b->ir, loop, name, like->loop.number);
    return tr_at_end(b->ir, &loop->body);
}

static void fail_on_overflow(tr_builder *b, tr_node *overflows) {
    tr_fail_if(b, overflows, TR_OVERFLOW_ERROR,
               "this loop has too many iterations for its schedule; cast a bound to ti.i64");
}

/* As far out as the bounds of both loops are known, so that a test there keeps no loops apart. */
static tr_builder outside_loops(tr_ir *ir, tr_node *loop, const tr_node *other) {
    tr_node *place = loop, *outer = tr_parent(loop);
    for (; outer && outer->kind == TR_FOR && !tr_has_bound_in(loop, outer) &&
           !tr_has_bound_in(other, outer);
         outer = tr_parent(outer))
        place = outer;
    return tr_before(ir, place);
}

/* Never negative, unless the type cannot count that far. */
static tr_node *length_of(tr_builder *b, tr_node *loop) {
    tr_node *begin = loop->in[0], *end = loop->in[1];
    if (!tr_is_at_most(tr_linear_of(begin), tr_linear_of(end)) || tr_bounds_may_wrap(loop))
        end = tr_binary(b, TR_MAX, end, begin);
    return tr_binary(b, TR_SUB, end, begin);
}

static tr_node *checked_length(tr_ir *ir, tr_node *loop) {
    tr_builder b = outside_loops(ir, loop, loop);
    tr_node *length = length_of(&b, loop);
    if (tr_lower_bound(tr_linear_of(loop->in[0])) < 0 && tr_most_trips(loop) > INT32_MAX)
        fail_on_overflow(&b, tr_with_number(&b, TR_LT, length, 0));
    return length;
}

/* ---- Splitting ---- */

tr_node *tr_split_loop(const tr_rewriter *r, tr_node *loop, int factor) {
    tr_ir *ir = r->ir;
    tr_node *length = checked_length(ir, loop);
    tr_builder b = tr_before(ir, loop);
    tr_node *count = tr_with_number(&b, TR_FLOORDIV, tr_with_number(&b, TR_SUB, length, 1), factor);
    b = open_like(&b, loop, tr_with_number(&b, TR_ADD, count, 1),
                  tr_format(ir->cx, "%s_outer", loop->loop.name));
    tr_node *outer = b.block->owner, *done = tr_with_number(&b, TR_MUL, outer, factor);
    tr_node *size = tr_number(&b, loop, factor);
    tr_node *left = tr_binary(&b, TR_SUB, tr_binary(&b, TR_SUB, loop->in[1], loop->in[0]), done);
    if (!tr_is_at_most(tr_linear_of(size), tr_linear_of(left)))
        size = tr_binary(&b, TR_MIN, left, size);

    b = open_like(&b, loop, size, tr_format(ir->cx, "%s_inner", loop->loop.name));
    tr_node *inner = b.block->owner;
    tr_node *index = tr_binary(&b, TR_ADD, tr_binary(&b, TR_ADD, done, inner), loop->in[0]);
    if (factor <= TR_MAX_PIECE) inner->loop.most_trips = factor;
    if (loop->loop.most_trips) outer->loop.most_trips = (loop->loop.most_trips - 1) / factor + 1;
    outer->loop.directions->vectorised = outer->loop.directions->unrolled = NULL;
    inner->loop.directions->threaded = NULL;
    tr_move_rest(&b, loop->body.first);
    tr_replace(ir, loop, index);
    return inner;
}

/* ---- Making a nest perfect and rectangular ---- */

/* Gives the loop other bounds, between which its own lie, and tests for those inside. */
static void widen_bounds(tr_ir *ir, tr_node *loop, tr_node *begin, tr_node *end) {
    tr_builder b = tr_at_start(ir, &loop->body);
    tr_node *inside = tr_const(ir, TR_BOOL, 1);
    if (!tr_same(begin, loop->in[0])) inside = tr_binary(&b, TR_GE, loop, loop->in[0]);
    if (!tr_same(end, loop->in[1]))
        inside = tr_binary(&b, TR_AND, inside, tr_binary(&b, TR_LT, loop, loop->in[1]));
    int most = loop->loop.most_trips;
    if (!tr_same(end, loop->in[1])) tr_forget_end(loop);
    loop->in[0] = begin;
    loop->in[1] = end;
    loop->loop.most_trips = most < tr_most_trips(loop) ? 0 : most;
    guard_nest(ir, loop, inside);
}

static void fill_piece(tr_ir *ir, tr_node *loop) {
    if (loop->loop.most_trips && tr_is_int(loop->in[0], 0))
        widen_bounds(ir, loop, loop->in[0],
                     tr_const(ir, loop->type, (tr_bits)loop->loop.most_trips));
}

/* The limits are those of sums that do not wrap, which no launch can prove of loaded values. */
static void require_within(tr_ir *ir, tr_node *loop, tr_node *begin, tr_node *end) {
    if (!tr_bounds_may_wrap(loop) || (begin == loop->in[0] && end == loop->in[1])) return;
    tr_builder b = tr_before(ir, loop);
    tr_node *outside = tr_binary(&b, TR_OR, tr_binary(&b, TR_LT, loop->in[0], begin),
                                 tr_binary(&b, TR_GT, loop->in[1], end));
    tr_fail_if(&b, tr_binary(&b, TR_AND, outside, tr_binary(&b, TR_LT, loop->in[0], loop->in[1])),
               TR_OVERFLOW_ERROR,
               "a bound of this loop overflows, which its schedule cannot follow");
}

static void free_bounds(const tr_rewriter *r, tr_node *outer, tr_node *inner) {
    if (tr_within(inner->in[1], outer)) fill_piece(r->ir, inner);
    tr_builder b = tr_before(r->ir, outer);
    tr_node *bounds[2];
    for (int i = 0; i < 2; i++) {
        bounds[i] = inner->in[i];
        if (!tr_within(bounds[i], outer)) continue;
        tr_linear limit = tr_reach(&b, i ? TR_MAX : TR_MIN, tr_linear_of(bounds[i]), outer);
        if (!tr_is_known(&limit))
            tr_refuse_step(
                r, "the bounds of '%s' are computed in '%s', and have no limit known outside it",
                tr_loop_label(r->ir, inner), tr_loop_label(r->ir, outer));
        bounds[i] = tr_build_saturated(&b, limit, inner->type);
    }
    require_within(r->ir, inner, bounds[0], bounds[1]);
    widen_bounds(r->ir, inner, bounds[0], bounds[1]);
}

static void make_perfect(const tr_rewriter *r, tr_node *outer, tr_node *inner) {
    if (tr_parent(inner) != outer)
        tr_refuse_step(r,
                       tr_loop_around(inner) == outer ? "'%s' is under a condition in '%s', or a "
                                                        "break, continue or return can cut it short"
                                                      : "'%s' is not directly inside '%s'",
                       tr_loop_label(r->ir, inner), tr_loop_label(r->ir, outer));
    /* Fission comes first, since the inner loop's own bounds may be what makes it legal. */
    tr_isolate_loop(r, outer, inner);
    free_bounds(r, outer, inner);
    tr_isolate_loop(r, outer, inner); /* From a test of the wider bounds. */
    tr_sink_into(r->ir, inner);
}

/* ---- Fusing ---- */

static tr_node *checked_product(tr_ir *ir, tr_node *outer, tr_node *inner, tr_node **inner_length) {
    tr_type type = TR_MAX(outer->type, inner->type);
    tr_node *lengths[2];
    tr_builder b = outside_loops(ir, outer, inner);
    tr_node *exact = tr_const(ir, TR_F64, tr_float_bits(TR_F64, 1));
    for (int i = 0; i < 2; i++) {
        tr_node *loop = i ? inner : outer;
        lengths[i] = tr_cast(&b, type, length_of(&b, loop));
        exact = tr_binary(&b, TR_MUL, exact,
                          tr_cast(&b, TR_F64, tr_trip_count(&b, loop->in[0], loop->in[1])));
    }
    double limit = type == TR_I32 ? INT32_MAX : 0x1p62;
    if ((double)tr_most_trips(outer) * (double)tr_most_trips(inner) > limit)
        fail_on_overflow(&b, tr_with_number(&b, TR_GT, exact, limit));
    *inner_length = lengths[1];
    return tr_binary(&b, TR_MUL, lengths[0], lengths[1]);
}

/* Gives the name of a loop that is itself fused without its ending. */
static const char *stem_of(tr_ctx *cx, const char *name) {
    size_t length = strlen(name), ending = strlen("_fused");
    return length > ending && strcmp(name + length - ending, "_fused") == 0
               ? tr_copy_text(cx, name, length - ending)
               : name;
}

tr_node *tr_fuse_loops(const tr_rewriter *r, tr_node *outer, tr_node *inner) {
    tr_ir *ir = r->ir;
    make_perfect(r, outer, inner);
    /* Dividing by a constant is cheap, and a GPU's block needs a constant size. */
    fill_piece(ir, inner);
    fill_piece(ir, outer);
    tr_sink_into(ir, inner);
    tr_node *length, *count = checked_product(ir, outer, inner, &length);
    tr_builder b = tr_before(ir, outer);
    b = open_like(
        &b, outer, count,
        tr_format(ir->cx, "%s_%s_fused", stem_of(ir->cx, outer->loop.name), inner->loop.name));
    tr_node *fused = b.block->owner;
    tr_directions *own = fused->loop.directions;
    const tr_directions *other = inner->loop.directions;
    if (!own->threaded) own->threaded = other->threaded;
    if (other->vectorised) own->vectorised = other->vectorised;
    if (other->unrolled) own->unrolled = other->unrolled;
    own->copies_back |= other->copies_back;
    fused->loop.independent &= inner->loop.independent;
    fused->loop.may_meet |= inner->loop.may_meet;
    fused->loop.ordered |= inner->loop.ordered;
    fused->loop.size.below[TR_TRIPS] = 0;
    if (outer->loop.most_trips && inner->loop.most_trips && count->kind == TR_CONST)
        fused->loop.most_trips = (int)TR_MIN(count->bits, (tr_bits)INT32_MAX);

    tr_node *indices[2];
    for (int i = 0; i < 2; i++) {
        const tr_node *loop = i ? inner : outer;
        tr_node *offset = tr_binary(&b, i ? TR_MOD : TR_FLOORDIV, fused, length);
        indices[i] = tr_binary(&b, TR_ADD, tr_cast(&b, loop->type, offset), loop->in[0]);
    }
    tr_move_rest(&b, inner->body.first);
    tr_replace(ir, inner, indices[1]);
    tr_replace(ir, outer, indices[0]);
    return fused;
}

/* ---- Reordering ---- */

static void exchange(const tr_rewriter *r, tr_node *outer, tr_node *inner) {
    make_perfect(r, outer, inner);
    bool needs_proof =
        inner->loop.independent && inner->loop.directions->copies_back && !outer->loop.independent;
    if (needs_proof) inner->loop.independent = false;
    tr_require_passing(r, (tr_passing){outer, inner, .may_regroup = true});
    tr_builder b = tr_before(r->ir, outer);
    tr_move(&b, inner);
    b = tr_at_end(r->ir, &outer->body);
    tr_move_rest(&b, inner->body.first);
    b = tr_at_end(r->ir, &inner->body);
    tr_move(&b, outer);
    inner->loop.ordered |= outer->loop.ordered;
    if (needs_proof) inner->loop.independent = tr_has_free_iterations(r->ir, inner);
    inner->loop.directions->is_shaped = true;
    tr_simplify(r->ir);
}

static bool is_in_kernel(const tr_ir *ir, const tr_node *loop) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n == loop) return true;
    return false;
}

/* From the outermost of these loops to the innermost, with all between them. */
static tr_nodes chain_through(const tr_rewriter *r, tr_node *const *loops, int count) {
    tr_node *deepest = loops[0];
    for (int i = 1; i < count; i++) {
        if (tr_position_of(loops[i], loops, i) >= 0)
            tr_refuse_step(r, "'%s' is named twice", tr_loop_label(r->ir, loops[i]));
        if (tr_within(loops[i], deepest)) deepest = loops[i];
    }
    for (int i = 0; i < count; i++)
        if (!tr_within(deepest, loops[i]))
            tr_refuse_step(r, "'%s' and '%s' are not one inside the other",
                           tr_loop_label(r->ir, loops[i]), tr_loop_label(r->ir, deepest));
    tr_nodes chain = {0};
    int left = count;
    for (tr_node *n = deepest; left; n = tr_loop_around(n)) {
        if (n->kind != TR_FOR) tr_refuse_step(r, "there is a while loop between these loops");
        TR_PUSH(r->ir->cx, chain, n);
        memmove(chain.items + 1, chain.items, (size_t)(chain.count - 1) * sizeof(tr_node *));
        chain.items[0] = n;
        left -= tr_position_of(n, loops, count) >= 0;
    }
    return chain;
}

/* The named loops take one another's places. Settling the outermost first passes through no order
 * that is illegal if the last is legal. */
void tr_reorder_loops(const tr_rewriter *r, tr_node *const *loops, int count) {
    tr_nodes chain = chain_through(r, loops, count);
    tr_node **wanted = TR_NEW(r->ir->cx, tr_node *, chain.count);
    for (int i = 0, next = 0; i < chain.count; i++)
        wanted[i] =
            tr_position_of(chain.items[i], loops, count) < 0 ? chain.items[i] : loops[next++];
    chain.items[0]->loop.directions->is_shaped = true;
    for (int i = 0; i < chain.count; i++) {
        for (int k = tr_position_of(wanted[i], chain.items, chain.count); k > i; k--) {
            tr_node *outer = chain.items[k - 1], *inner = chain.items[k];
            if (!is_in_kernel(r->ir, inner)) return; /* It was found to have no effect. */
            exchange(r, outer, inner);
            chain.items[k - 1] = inner;
            chain.items[k] = outer;
        }
    }
}
