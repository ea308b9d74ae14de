/* Loop fusion: run neighbouring nests over the same range as one.
 *     for i: y[i] = f(x[i]);  for i: z[i] = y[i] + x[i]   =>   for i: y[i] = f(x[i]); z[i] = ...
 * It saves a launch, and a second pass over what they share. */
#include "autoschedule/planner.h"

#include "analysis/dependence.h"

enum {
    MOST_STREAMS = 12, /* More rows than this at once outrun the prefetcher and the cache's ways. */
    MOST_WORK = 400,   /* A longer body takes far longer than its launch and its memory do. */
    TINY_WORK = 16,
};

static bool is_reduction(const tr_node *n, const tr_node *nest) {
    return tr_commutes(n) && tr_has_invariant_indices(n, nest);
}

/* A gather or a scatter has its own best way to run, which a merged body would lose. */
static bool is_regular(const tr_node *access, const tr_axes *axes) {
    const tr_node *nest = axes->loops[0];
    for (int axis = 0; axis < access->access.buffer->rank; axis++) {
        tr_linear index = tr_linear_of(access->in[axis]);
        for (int i = 0; i < index.count; i++)
            if (index.terms[i].atom->kind != TR_FOR && tr_within(index.terms[i].atom, nest))
                return false;
    }
    if (access->kind != TR_ATOMIC || is_reduction(access, nest)) return true;
    for (int k = 0; k < axes->count; k++) {
        bool owns = false;
        for (int axis = 0; axis < access->access.buffer->rank; axis++)
            owns |= access->in[axis] == axes->loops[k];
        if (!owns) return false;
    }
    return true;
}

static bool is_plain(const tr_ir *ir, const tr_axes *axes, bool with_producers) {
    const tr_node *last = axes->loops[axes->count - 1];
    if (!tr_runs_quietly(axes->loops[0]) || tr_contains_any(&last->body, TR_REPEATS) ||
        tr_contains(&last->body, TR_SCRATCH) || tr_scannable_branch(ir, last))
        return false;
    TR_EACH_INSIDE (n, &last->body) {
        if (!tr_is_access(n)) continue;
        if (n->access.watched || !is_regular(n, axes) ||
            (!with_producers && tr_has(n, TR_WRITES) && n->access.buffer->is_scratch))
            return false;
    }
    return true;
}

static bool have_same_space(const tr_axes *a, const tr_axes *b) {
    for (int k = 0; k < a->count && a->count == b->count; k++) {
        const tr_node *x = a->loops[k], *y = b->loops[k];
        if (!tr_have_same_bound(x, y, 0) || !tr_have_same_bound(x, y, 1) ||
            x->loop.max_threads != y->loop.max_threads || x->loop.block_dim != y->loop.block_dim)
            return false;
    }
    return a->count == b->count;
}

static bool is_shifted(const tr_node *access, const tr_node *nest) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        if (access->in[axis]->kind != TR_FOR && tr_within(access->in[axis], nest)) return true;
    return false;
}

/* As two sweeps of a stencil do. Merging them would be refused, but finding that out costs more. */
static bool needs_neighbours_from(const tr_ir *ir, const tr_node *reader, const tr_node *writer) {
    tr_node **writers = tr_writers(ir, writer);
    TR_EACH_INSIDE (n, &reader->body)
        if (n->kind == TR_LOAD && writers[tr_layout_of(ir, n)->group] && is_shifted(n, reader))
            return true;
    return false;
}

static bool pays(const tr_ir *ir, const tr_axes *nests) {
    uint8_t *users = TR_NEW(ir->cx, uint8_t, ir->buffers.count);
    double work[2];
    int streams = 0, widest[] = {0, 0};
    bool shares = false;
    for (int i = 0; i < 2; i++) {
        const tr_block *body = &nests[i].loops[nests[i].count - 1]->body;
        work[i] = tr_work_in(body);
        TR_EACH_INSIDE (n, body) {
            if (!tr_is_access(n) || tr_has_invariant_indices(n, nests[i].loops[0])) continue;
            uint8_t *used = &users[tr_layout_of(ir, n)->group];
            widest[i] = TR_MAX(widest[i], tr_types[n->access.buffer->type].bits);
            streams += !*used;
            *used |= 1 << i;
            shares |= *used == 3;
        }
    }
    /* The narrower would lose lanes. */
    if (widest[0] != widest[1] && work[widest[1] < widest[0]] > TINY_WORK) return false;
    return streams <= MOST_STREAMS && work[0] + work[1] <= MOST_WORK &&
           (shares || TR_MIN(work[0], work[1]) <= TINY_WORK);
}

static bool suit_each_other(const tr_ir *ir, const tr_axes *nests, bool with_producers) {
    const tr_node *first = nests[0].loops[0], *second = nests[1].loops[0];
    return first->block == second->block && !needs_neighbours_from(ir, first, second) &&
           !needs_neighbours_from(ir, second, first) && have_same_space(&nests[0], &nests[1]) &&
           is_plain(ir, &nests[0], with_producers) && is_plain(ir, &nests[1], with_producers) &&
           tr_adjacent_axis(ir, &nests[0]) == tr_adjacent_axis(ir, &nests[1]) && pays(ir, nests);
}

static void try_merging(tr_planner *p, tr_node *first, tr_node *second, bool with_producers) {
    tr_axes nests[] = {tr_axes_of(first), tr_axes_of(second)};
    if (!suit_each_other(p->ir, nests, with_producers)) return;
    /* The first round has judged those that it could. */
    if ((with_producers && suit_each_other(p->ir, nests, false)) || tr_knob(p, 2)) return;
    int last = nests[0].count - 1;
    tr_propose(p, "merge %s %s\n", tr_loop_word(p, nests[0].loops[last], ""),
               tr_loop_word(p, nests[1].loops[last], ""));
    tr_try_proposal(p, NULL);
}

static bool is_producer_in_tile(const tr_planner *p, const tr_node *n) {
    const tr_node *tile = tr_parent(n);
    if (n->kind != TR_FOR || !n->loop.directions || n->loop.directions->is_shaped ||
        !n->loop.number || !tile || tile->kind != TR_FOR || p->is_users[n->loop.id])
        return false;
    return tile->loop.directions && tile->loop.id != n->loop.id &&
           tr_contains(&tile->body, TR_SCRATCH);
}

/* The second of two keeps its loops, and so may be the first of the next two. */
void tr_merge_neighbours(tr_planner *p, bool with_producers) {
    tr_nodes all = {0};
    TR_EACH_INSIDE (n, &p->ir->body)
        if (tr_is_open_nest(p, n) || (with_producers && is_producer_in_tile(p, n)))
            TR_PUSH(p->ir->cx, all, n);
    for (int i = 0; i < all.count; i++) {
        int next = i + 1;
        while (next < all.count && tr_within(all.items[next], all.items[i])) next++;
        if (next < all.count && all.items[next]->kind == TR_FOR && all.items[i]->kind == TR_FOR)
            try_merging(p, all.items[i], all.items[next], with_producers);
    }
}
