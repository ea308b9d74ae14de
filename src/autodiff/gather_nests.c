/* Builds the nests for a family of scatters. The nest that had them now stores their cores in planes of
 * scratch, which have a halo of zeros, so that the gather needs no tests.
 *     for i in range(n): d[i + 1] += c * g(i)
 * =>  for i in range(n): plane[i] = g(i);  for u in range(1, n + 1): d[u] += c * plane[u - 1]
 * Where a clamp or a wrap would move an index, which is only at the border, a scatter remains. */
#include "autodiff/scatters.h"

#include "analysis/scratch.h"

typedef struct {
    tr_node *begin, *end;
} interval;

typedef struct {
    tr_ir *ir;
    tr_scatters family;
    const tr_scatter *first;
    const tr_buffer *array;
    const tr_buffer **planes; /* By member. */
    /* By parallel axis, the width of the halo. */
    tr_node *halos[TR_MAX_SCATTER_LOOPS];
    /* The axes of the array that follow a loop. Along each: all that the indices reach before they are
     * clamped or wrapped, and the part of that in which they stay as they are. */
    int moving[TR_MAX_RANK], moving_count;
    interval reached[TR_MAX_RANK], interior[TR_MAX_RANK];
    bool has_limits;
    const tr_buffer *totals; /* Or NULL: the sums of the interior, without their gate. */
} gather;

static tr_node *minus(tr_builder *b, tr_node *x, tr_node *y) { return tr_binary(b, TR_SUB, x, y); }
static tr_node *plus(tr_builder *b, tr_node *x, tr_node *y) { return tr_binary(b, TR_ADD, x, y); }

static tr_node *is_within(tr_builder *b, tr_node *x, interval limits) {
    tr_node *is_above = tr_binary(b, TR_GE, x, limits.begin);
    return tr_binary(b, TR_AND, is_above, tr_binary(b, TR_LT, x, limits.end));
}

/* Puts two indices or extents in the order that the scratch arrays have. */
static void arrange(const gather *g, tr_node **pair) {
    if (!g->first->is_transposed) return;
    tr_node *first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

/* Copies what lies within `scope`, with `to[i]` in the place of `from[i]`. */
static tr_node *rebuilt(tr_builder *b, tr_node *n, const tr_node *scope, tr_node *const *from,
                        tr_node *const *to, int count) {
    int found = tr_position_of(n, from, count);
    if (found >= 0 || !tr_within(n, scope)) return found >= 0 ? to[found] : n;
    tr_node *in[TR_MAX_RANK];
    for (int i = 0; i < n->count; i++) in[i] = rebuilt(b, n->in[i], scope, from, to, count);
    return tr_clone_node(b, n, n->count, in);
}

/* ---- Borders ---- */

typedef void element_maker(const gather *g, tr_builder *b, tr_node **at);

typedef struct {
    const gather *g;
    const interval *whole, *inner;
    int rank;
    element_maker *make;
    tr_node *at[TR_MAX_RANK];
} border;

static tr_builder open_axis(border *r, tr_builder *b, int axis, tr_node *begin, tr_node *end) {
    tr_builder inside = tr_open_for(b, "border", begin, end, 1);
    r->at[axis] = inside.block->owner;
    r->at[axis]->loop.parallel = !axis && tr_has_blocks(b->ir); /* On a CPU it is too short. */
    return inside;
}

/* Visits the elements of a box that are outside an inner one. */
static void visit_border(border *r, tr_builder *b, int axis) {
    interval whole = r->whole[axis], inner = r->inner[axis];
    interval sides[] = {{whole.begin, inner.begin}, {inner.end, whole.end}};
    for (int side = 0; side < 2; side++) {
        tr_builder each = open_axis(r, b, axis, sides[side].begin, sides[side].end);
        for (int k = axis + 1; k < r->rank; k++)
            each = open_axis(r, &each, k, r->whole[k].begin, r->whole[k].end);
        r->make(r->g, &each, r->at);
    }
    if (axis + 1 == r->rank) return;
    tr_builder each = open_axis(r, b, axis, inner.begin, inner.end);
    visit_border(r, &each, axis + 1);
}

/* ---- The boxes ---- */

static tr_node *extreme_offset(tr_builder *b, const tr_scatter *s, int axis, tr_op op) {
    tr_linear offset = s->indices[axis].offset;
    for (int i = s->axis_count; i < s->loop_count; i++) {
        int64_t factor = tr_factor_of(&offset, s->loops[i]);
        bool takes_end = (factor > 0) == (op == TR_MAX);
        tr_linear limit = tr_linear_plus(tr_linear_of(s->loops[i]->in[takes_end]), -takes_end);
        offset = tr_linear_sum(offset, factor, tr_linear_sum(limit, -1, tr_linear_of(s->loops[i])));
    }
    if (!tr_is_known(&offset)) tr_fail(b->ir->cx, s->update->at, "this index has too many terms");
    return tr_build_linear(b, offset, b->ir->index_type);
}

static void keep_within_limits(gather *g, tr_builder *b, const tr_scatter *s, int axis,
                               interval *inside) {
    for (tr_node *n = s->update->in[axis]; n != s->indices[axis].plain; n = n->in[0]) {
        g->has_limits = true;
        if (n->op == TR_MAX)
            inside->begin = tr_binary(b, TR_MAX, inside->begin, n->in[1]);
        else
            inside->end = tr_binary(b, TR_MIN, inside->end,
                                    tr_with_number(b, TR_ADD, n->in[1], n->op == TR_MIN));
    }
}

static void measure_axis(gather *g, tr_builder *b, int axis) {
    tr_node *loop = g->first->indices[axis].loop, *extent = tr_extent_for(g->first->update, axis);
    interval inside = {tr_number(b, loop, 0), extent};
    const tr_scatter *least = g->first, *most = g->first;
    for (int i = 0; i < g->family.count; i++) {
        const tr_scatter *s = g->family.items[i];
        if (s->indices[axis].offset.constant < least->indices[axis].offset.constant) least = s;
        if (s->indices[axis].offset.constant > most->indices[axis].offset.constant) most = s;
        keep_within_limits(g, b, s, axis, &inside);
    }
    tr_node *low = extreme_offset(b, least, axis, TR_MIN);
    tr_node *high = extreme_offset(b, most, axis, TR_MAX);
    int position = tr_position_of(loop, g->first->loops, g->first->axis_count);
    if (position >= 0) g->halos[position] = tr_with_number(b, TR_MAX, minus(b, high, low), 0);
    interval reached = {plus(b, loop->in[0], low), plus(b, loop->in[1], high)};
    inside.begin =
        tr_binary(b, TR_MIN, tr_binary(b, TR_MAX, inside.begin, reached.begin), reached.end);
    inside.end = tr_binary(b, TR_MAX, tr_binary(b, TR_MIN, inside.end, reached.end), inside.begin);
    g->reached[g->moving_count] = reached;
    g->interior[g->moving_count] = inside;
    g->moving[g->moving_count++] = axis;
}

/* ---- The planes ---- */

static const tr_buffer *declare_array(const gather *g, tr_builder *b, int rank,
                                      tr_node *const *given) {
    tr_node *extents[TR_MAX_RANK];
    memcpy(extents, given, (size_t)rank * sizeof(tr_node *));
    arrange(g, extents);
    tr_buffer *made =
        tr_declare_like(b, &(tr_buffer){g->array->name, g->array->type, rank}, ".terms", extents);
    made->is_trusted = true;
    return made;
}

static tr_node *access_plane(const gather *g, tr_builder *b, int member, tr_node *const *axes,
                             tr_node *value) {
    tr_node *at[TR_MAX_SCATTER_LOOPS];
    for (int i = 0; i < g->first->axis_count; i++)
        at[i] = plus(b, axes[i], minus(b, g->halos[i], g->first->loops[i]->in[0]));
    arrange(g, at);
    return tr_access_at(b, value ? TR_STORE : TR_LOAD, g->planes[member], at, value);
}

static int first_with_same_core(const gather *g, int member) {
    const tr_scatter *s = g->family.items[member];
    int i = 0;
    while (g->family.items[i]->core != s->core ||
           g->family.items[i]->update->block != s->update->block)
        i++;
    return i;
}

static void store_core(const gather *g, int member) {
    const tr_scatter *s = g->family.items[member];
    tr_block *body = &s->loops[s->axis_count - 1]->body;
    tr_node *inner = s->loop_count > s->axis_count ? s->loops[s->axis_count] : NULL;
    tr_builder b = tr_before(g->ir, inner ? inner : s->update);
    tr_node *core = inner ? rebuilt(&b, s->core, inner, NULL, NULL, 0) : s->core;
    if (s->gate) core = tr_keep_zero(&b, core, rebuilt(&b, s->gate, inner, NULL, NULL, 0));
    if (tr_is_conditional(s)) {
        tr_builder start = tr_at_start(g->ir, body);
        tr_node *var = tr_declare(&start, "term", core->type);
        tr_set(&b, var, core);
        b = tr_at_end(g->ir, body);
        core = tr_get(&b, var);
    }
    access_plane(g, &b, member, s->loops, core);
}

static void clear_planes(const gather *g, tr_builder *b, tr_node **at) {
    for (int i = 0; i < g->family.count; i++)
        if (first_with_same_core(g, i) == i)
            tr_access_at(b, TR_STORE, g->planes[i], at, tr_const(g->ir, g->array->type, 0));
}

static void make_planes(gather *g, tr_builder *b) {
    int rank = g->first->axis_count;
    interval whole[TR_MAX_RANK], inner[TR_MAX_RANK];
    tr_node *extents[TR_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        const tr_node *loop = g->first->loops[i];
        tr_node *trips = tr_with_number(b, TR_MAX, minus(b, loop->in[1], loop->in[0]), 0);
        inner[i] = (interval){g->halos[i], plus(b, trips, g->halos[i])};
        extents[i] = plus(b, inner[i].end, g->halos[i]);
        whole[i] = (interval){tr_number(b, loop, 0), extents[i]};
    }
    for (int i = 0; i < g->family.count; i++) {
        g->planes[i] = g->planes[first_with_same_core(g, i)];
        if (g->planes[i]) continue;
        g->planes[i] = declare_array(g, b, rank, extents);
        store_core(g, i);
    }
    if (!g->first->is_transposed) /* That has no halo. */
        visit_border(&(border){g, whole, inner, rank, clear_planes}, b, 0);
}

/* ---- The sums ---- */

static tr_node *term_in(const gather *g, tr_builder *b, int member, tr_node *const *variables,
                        bool keeps_zeros) {
    const tr_scatter *s = g->family.items[member];
    tr_node *core = access_plane(g, b, member, variables, NULL), *term = core;
    for (int i = s->factors.count; i-- > 0;)
        term = tr_binary(
            b, TR_MUL, term,
            rebuilt(b, s->factors.items[i], s->loops[0], s->loops, variables, s->loop_count));
    if (keeps_zeros) term = tr_keep_zero(b, term, core);
    return s->is_negated ? tr_unary(b, TR_NEG, term) : term;
}

static tr_builder open_like(tr_builder *b, const tr_node *loop, interval range) {
    tr_builder inside = tr_open_for(b, loop->loop.name, range.begin, range.end, 1);
    inside.block->owner->loop.id = loop->loop.id;
    return inside;
}

/* All that one member adds to the element that its plain indices reach at `at`. */
static tr_node *sum_terms(const gather *g, tr_builder *b, int member, tr_node *const *at,
                          bool keeps_zeros) {
    const tr_scatter *s = g->family.items[member];
    tr_node *variables[TR_MAX_SCATTER_LOOPS] = {0}, *sum = NULL;
    for (int k = 0; k < g->moving_count; k++)
        variables[tr_position_of(s->indices[g->moving[k]].loop, s->loops, s->loop_count)] = at[k];
    tr_builder each = *b;
    for (int i = 0; i < s->loop_count; i++) {
        if (variables[i]) continue;
        if (!sum) sum = tr_variable(b, "sum", tr_number(b, s->core, 0));
        each = open_like(&each, s->loops[i], (interval){s->loops[i]->in[0], s->loops[i]->in[1]});
        variables[i] = each.block->owner;
    }
    for (int k = 0; k < g->moving_count; k++) {
        const tr_affine_index *index = &s->indices[g->moving[k]];
        tr_linear offset = index->offset;
        for (int t = 0; t < offset.count; t++) {
            int i = tr_position_of(offset.terms[t].atom, s->loops, s->loop_count);
            if (i >= 0) offset.terms[t].atom = variables[i];
        }
        variables[tr_position_of(index->loop, s->loops, s->loop_count)] =
            minus(&each, at[k], tr_build_linear(&each, offset, at[k]->type));
    }
    tr_node *term = term_in(g, &each, member, variables, keeps_zeros);
    if (sum) tr_set(&each, sum, plus(&each, tr_get(&each, sum), term));
    return sum ? tr_get(b, sum) : term;
}

static tr_node *access_totals(const gather *g, tr_builder *b, tr_node *const *at, tr_node *value) {
    tr_node *indices[TR_MAX_RANK];
    for (int k = 0; k < g->moving_count; k++) indices[k] = minus(b, at[k], g->interior[k].begin);
    arrange(g, indices);
    return tr_access_at(b, value ? TR_STORE : TR_LOAD, g->totals, indices, value);
}

static tr_node *share_of(const gather *g, tr_builder *b, int member, tr_node *const *at) {
    if (!g->totals) return sum_terms(g, b, member, at, false);
    tr_node *plain = access_totals(g, b, at, NULL);
    if (!g->first->gate) return plain;
    tr_node *share = tr_variable(b, "share", plain);
    tr_builder spoilt = tr_open_if(b, tr_binary(b, TR_NE, plain, plain));
    tr_set(&spoilt, share, sum_terms(g, &spoilt, member, at, true));
    return tr_get(b, share);
}

static bool is_same_slice(const gather *g, const tr_scatter *x, const tr_scatter *y) {
    for (int axis = 0; axis < g->array->rank; axis++)
        if (!x->indices[axis].loop && !tr_same(x->update->in[axis], y->update->in[axis]))
            return false;
    return true;
}

static void gather_element(const gather *g, tr_builder *b, tr_node *const *at) {
    bool *is_done = TR_NEW(g->ir->cx, bool, g->family.count);
    for (int i = 0; i < g->family.count; i++) {
        tr_node *sum = NULL, *indices[TR_MAX_RANK];
        for (int k = i; k < g->family.count; k++) {
            if (is_done[k] || !is_same_slice(g, g->family.items[i], g->family.items[k])) continue;
            is_done[k] = true;
            tr_node *share = share_of(g, b, k, at);
            sum = sum ? plus(b, sum, share) : share;
        }
        memcpy(indices, g->family.items[i]->update->in, (size_t)g->array->rank * sizeof(tr_node *));
        for (int k = 0; k < g->moving_count; k++) indices[g->moving[k]] = at[k];
        if (sum) tr_add_to_element(b, g->array, indices, sum);
    }
}

static tr_node *is_in_range(tr_builder *b, const tr_scatter *s, int axis, tr_node *index) {
    tr_node *extent = tr_cast(b, index->type, tr_extent_for(s->update, axis));
    return is_within(b, index, (interval){tr_number(b, index, 0), extent});
}

static void scatter_from_border(const gather *g, tr_builder *b, tr_node **at) {
    for (int i = 0; i < g->family.count; i++) {
        const tr_scatter *s = g->family.items[i];
        tr_node *indices[TR_MAX_RANK], *exists = tr_const(g->ir, TR_BOOL, 1);
        memcpy(indices, s->update->in, (size_t)g->array->rank * sizeof(tr_node *));
        for (int k = 0; k < g->moving_count; k++) {
            int axis = g->moving[k];
            indices[axis] =
                rebuilt(b, indices[axis], s->loops[0], &s->indices[axis].plain, &at[k], 1);
            exists = tr_binary(b, TR_AND, exists, is_in_range(b, s, axis, indices[axis]));
        }
        tr_builder inside = tr_open_if(b, exists);
        tr_add_to_element(&inside, g->array, indices,
                          sum_terms(g, &inside, i, at, s->gate != NULL));
    }
}

/* The other indices may be out of range if the updates never ran. */
static tr_node *may_have_run(const gather *g, tr_builder *b) {
    const tr_scatter *s = g->first;
    tr_node *all = tr_const(g->ir, TR_BOOL, 1);
    for (int i = 0; i < s->loop_count; i++)
        all =
            tr_binary(b, TR_AND, all, tr_binary(b, TR_LT, s->loops[i]->in[0], s->loops[i]->in[1]));
    for (int axis = 0; axis < g->array->rank; axis++)
        if (!s->indices[axis].loop)
            all = tr_binary(b, TR_AND, all, is_in_range(b, s, axis, s->update->in[axis]));
    return all;
}

static tr_builder open_interior(const gather *g, tr_builder *b, tr_node **at, bool is_transposed) {
    tr_builder each = *b;
    for (int depth = 0; depth < g->moving_count; depth++) {
        int k = is_transposed ? !depth : depth;
        each = open_like(&each, g->first->indices[g->moving[k]].loop, g->interior[k]);
        at[k] = each.block->owner;
        at[k]->loop.parallel = true;
        at[k]->loop.joined = depth > 0;
    }
    return each;
}

/* A gate would make a product several times slower, and changes only a sum that is NaN without it. */
static void sum_without_gate(gather *g, tr_builder *b) {
    tr_node *extents[TR_MAX_RANK], *at[TR_MAX_RANK];
    for (int k = 0; k < g->moving_count; k++)
        extents[k] = minus(b, g->interior[k].end, g->interior[k].begin);
    g->totals = declare_array(g, b, g->moving_count, extents);
    tr_builder each = open_interior(g, b, at, g->first->is_transposed);
    access_totals(g, &each, at, sum_terms(g, &each, 0, at, false));
}

void tr_make_gather(tr_ir *ir, tr_scatters family) {
    const tr_scatter *first = family.items[0];
    gather g = {ir, family, first, first->update->access.buffer,
                TR_NEW(ir->cx, const tr_buffer *, family.count)};
    tr_builder b = tr_before(ir, first->loops[0]);
    for (int i = 0; i < first->axis_count; i++) g.halos[i] = tr_const(ir, ir->index_type, 0);
    for (int axis = 0; axis < g.array->rank; axis++)
        if (first->indices[axis].loop) measure_axis(&g, &b, axis);
    make_planes(&g, &b);

    b = tr_after(ir, first->loops[0]);
    b.at = first->update->at;
    b = tr_open_if(&b, may_have_run(&g, &b));
    if (first->gate || first->is_transposed) sum_without_gate(&g, &b);
    tr_node *at[TR_MAX_RANK];
    tr_builder each = open_interior(&g, &b, at, false);
    gather_element(&g, &each, at);
    if (g.has_limits)
        visit_border(&(border){&g, g.reached, g.interior, g.moving_count, scatter_from_border}, &b,
                     0);
    for (int i = 0; i < family.count; i++) tr_replace(ir, family.items[i]->update, NULL);
}
