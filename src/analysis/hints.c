/* Size hints: the claims that give small and large loops code of their own (multiversioning). */
#include "analysis/claims.h"
#include "analysis/dependence.h"
#include "analysis/gathers.h"
#include "analysis/products.h"
#include "analysis/thresholds.h"

static void claim_below(tr_finder *f, tr_node *loop, tr_measure measure, tr_range x, int limit) {
    tr_add_claim(f, (tr_claim){TR_BELOW, loop, .measure = measure, .limit = limit}, TR_CLAIM_INDEX,
                 x, tr_exactly(f, limit));
}

static tr_range trips_of(tr_finder *f, const tr_node *loop) {
    tr_range end = tr_range_of(f->p, loop->in[1]);
    return tr_apply(f, TR_PROOF_SUB, end, tr_range_of(f->p, loop->in[0]));
}

/* Sees that range(x - r, x + r) does not depend on x. It ignores wrapping, so it is only a guide. */
static tr_range likely_trips_of(tr_finder *f, const tr_node *loop) {
    tr_linear trips = tr_linear_difference(loop->in[1], loop->in[0]);
    return tr_is_known(&trips) ? tr_range_of_sum(f, &trips) : trips_of(f, loop);
}

static tr_range space_of(tr_finder *f, const tr_node *loop) {
    tr_range space = tr_exactly(f, 1);
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis))
        space = tr_apply(f, TR_PROOF_MUL, space, trips_of(f, axis));
    return space;
}

/* How often a node runs in one iteration of a parallel loop. An inner loop of unknown length counts
 * as one trip, and an arm as half a one. */
static double runs_of(const tr_node *n, const tr_node *loop) {
    double runs = 1;
    for (tr_node *outer = tr_parent(n); outer != loop; outer = tr_parent(outer)) {
        bool is_inner = outer->kind == TR_FOR && !outer->loop.joined;
        int64_t trips = is_inner ? tr_most_trips(outer) : 1;
        runs *= outer->kind == TR_IF ? 0.5 : trips <= USUAL_TRIPS ? (double)trips : 1;
    }
    return TR_MIN(runs, MOST_CROWDED);
}

static bool is_in_slice(const tr_node *scatter) {
    for (int axis = 0; axis < scatter->access.buffer->rank; axis++)
        if (tr_slice_of(scatter->in[axis]).argument) return true;
    return false;
}

/* Only its slice counts. Copies of that also spare threads copies of the whole, so they pay sooner. */
static void claim_crowded(tr_finder *f, const tr_node *loop, tr_node *scatter, double updates) {
    const tr_buffer *array = scatter->access.buffer;
    tr_range elements = tr_exactly(f, is_in_slice(scatter) ? 1 : UPDATES_PER_ELEMENT);
    for (int axis = 0; axis < array->rank; axis++)
        if (!tr_slice_of(scatter->in[axis]).argument)
            elements = tr_apply(f, TR_PROOF_MUL, elements, tr_range_of(f->p, array->extents[axis]));
    tr_range all =
        tr_apply(f, TR_PROOF_MUL, space_of(f, loop), tr_exactly(f, (int64_t)(updates + 0.5)));
    all =
        tr_apply(f, TR_PROOF_MIN, all, tr_exactly(f, (int64_t)UPDATES_PER_ELEMENT * MOST_CROWDED));
    if (is_in_slice(scatter)) elements = tr_apply(f, TR_PROOF_SUB, elements, tr_exactly(f, 1));
    tr_add_claim(f, (tr_claim){TR_CROWDED, .node = scatter}, TR_CLAIM_INDEX, elements, all);
}

/* A lone update has no other to share a cell with. */
static void claim_about_scatters(tr_finder *f, const tr_node *loop) {
    struct {
        tr_node *first;
        double updates;
    } arrays[TR_MAX_TARGETS] = {0};
    double all = 0;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_commutes(n) || n->access.buffer->slot < 0 || !tr_is_scatter(n)) continue;
        int k = 0;
        while (k < TR_MAX_TARGETS && arrays[k].first &&
               !tr_touches(arrays[k].first, n->access.buffer))
            k++;
        if (k == TR_MAX_TARGETS) continue;
        if (!arrays[k].first) arrays[k].first = n;
        arrays[k].updates += runs_of(n, loop);
        all += TR_MAX(runs_of(n, loop), 1);
    }
    for (int k = 0; k < TR_MAX_TARGETS && arrays[k].first; k++)
        if (all > 1 || is_in_slice(arrays[k].first))
            claim_crowded(f, loop, arrays[k].first, arrays[k].updates);
}

/* The list of indices tells how many gathers there are, unless a branch skips some. */
static void claim_worth_table(tr_finder *f, tr_node *load) {
    const tr_buffer *array = load->access.buffer, *list = load->in[0]->access.buffer;
    if (array->slot < 0 || list->slot < 0) return;
    for (const tr_node *n = load; tr_parent(n); n = tr_parent(n))
        if (tr_parent(n)->kind == TR_IF && !(n->kind == TR_FOR && tr_is_guarded(n))) return;
    tr_range gathers = tr_exactly(f, 1), beyond = tr_range_of(f->p, array->extents[0]);
    for (int axis = 0; axis < list->rank; axis++)
        gathers = tr_apply(f, TR_PROOF_MUL, gathers, tr_range_of(f->p, list->extents[axis]));
    beyond = tr_apply(f, TR_PROOF_SUB, beyond, tr_exactly(f, CACHED_ON_GPU));
    gathers = tr_apply(f, TR_PROOF_SUB, gathers, tr_exactly(f, GATHERS_PER_LAUNCH));
    tr_range most = tr_exactly(f, (int64_t)(MOST_TABULATED - CACHED_ON_GPU) * GATHERS_PER_ELEMENT);
    tr_add_claim(f, (tr_claim){TR_WORTH_TABLE, .node = load}, TR_CLAIM_INDEX,
                 tr_apply(f, TR_PROOF_MUL, beyond, tr_exactly(f, GATHERS_PER_ELEMENT)),
                 tr_apply(f, TR_PROOF_MIN, gathers, most));
}

static void claim_about_product(tr_finder *f, tr_node *nest) {
    tr_product form;
    if (!tr_find_product(f->ir->cx, nest, &form)) return;
    tr_range terms = trips_of(f, form.terms.items[0]), side = tr_exactly(f, 0),
             space = tr_exactly(f, 1);
    for (int i = 0; i < form.elements.count; i++) {
        tr_range trips = trips_of(f, form.elements.items[i]);
        space = tr_apply(f, TR_PROOF_MUL, space, trips);
        if (i >= form.elements.count - 2) side = tr_apply(f, TR_PROOF_MAX, side, trips);
        if (form.elements.count == 2 && tr_has_vectors(f->ir))
            claim_below(f, form.elements.items[i], TR_TRIPS, trips, SINGLE_LIMIT);
    }
    if (tr_has_blocks(f->ir) || form.terms.items[0]->loop.parallel)
        tr_add_claim(f, (tr_claim){TR_MANY_RESULTS, nest, .limit = BROAD_PRODUCT}, TR_CLAIM_INDEX,
                     tr_exactly(f, BROAD_PRODUCT - 1), space);
    if (tr_has_blocks(f->ir)) return;
    claim_below(f, nest, TR_SUM_TERMS, terms, DEEP_PRODUCT);
    tr_range operand = tr_apply(f, TR_PROOF_MUL, terms, side);
    claim_below(f, nest, TR_OPERAND, operand, MODEST_OPERAND);
}

/* A pipeline is cut into strips of whole rows, unless those are very long. */
static void claim_about_row(tr_finder *f, tr_node *loop) {
    bool reads_scratch = false;
    TR_EACH_INSIDE (n, &loop->body)
        reads_scratch |=
            n->kind == TR_LOAD && n->access.buffer->is_scratch && !n->access.buffer->per_iteration;
    if (!reads_scratch || tr_has_blocks(f->ir)) return;
    tr_range trips = trips_of(f, loop);
    claim_below(f, loop, TR_TRIPS, trips, MODEST_ROW);
    claim_below(f, loop, TR_TRIPS, trips, NARROW_ROW);
}

void tr_claim_sizes(tr_finder *f, tr_node *n) {
    if (f->small_space && tr_test_of_gather(n)) claim_worth_table(f, n);
    if (n->kind != TR_FOR) return;
    if (tr_is_parallel(n)) claim_about_product(f, n);
    if (tr_is_parallel(n) && f->small_space)
        claim_below(f, n, TR_SPACE, space_of(f, n), f->small_space);
    if (tr_is_parallel(n) && tr_has_vectors(f->ir)) claim_about_scatters(f, n);
    const tr_node *outer = tr_parent(n);
    bool in_parallel = outer && outer->kind == TR_FOR && outer->loop.parallel;
    if (in_parallel && outer->body.last == n) claim_about_row(f, n);
    if (tr_has_vectors(f->ir) && !tr_joined_loop(n) && tr_contains_any(&n->body, TR_REPEATS))
        claim_below(f, n, TR_TRIPS, likely_trips_of(f, n), SLIM_TRIPS + 1);

    if (!tr_loop_around(n) && !tr_last_loop_in(n)) return;
    tr_range trips = likely_trips_of(f, n);
    if (!n->loop.parallel && tr_has_vectors(f->ir)) claim_below(f, n, TR_TRIPS, trips, BRIEF_LIMIT);
    if (!n->loop.parallel && in_parallel && f->small_space)
        claim_below(f, n, TR_TRIPS, trips, LONG_SUM);
    claim_below(f, n, TR_TRIPS, trips, TR_SHORT_LIMIT);
}
