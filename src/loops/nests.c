/* Loop interchange and collapsing: arrange the axes of each parallel loop for its memory accesses.
 *   join      for i: for j: ...  becomes one space if the inner iterations are independent too
 *   order     the axis along which most accesses are adjacent goes last
 *   collapse  axes that walk dense arrays from end to end become one
 *   split off an inner axis stays serial if that gives each element one owner, or if it is short */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/thresholds.h"
#include "base/limits.h"

typedef struct {
    tr_ir *ir;
    tr_node *axes[TR_MAX_RANK];
    int count;
} nest;

static tr_node *last_axis(const nest *n) { return n->axes[n->count - 1]; }

/* ---- Joining ---- */

/* The loop's one inner loop, if all else in its body is pure and the bounds do not change. */
static tr_node *only_inner_loop(const nest *n) {
    tr_node *inner = tr_only_inner_loop(last_axis(n));
    return inner && !inner->loop.ordered && !tr_has_bound_in(inner, n->axes[0]) ? inner : NULL;
}

static bool owns_all(const nest *n, int group) {
    return tr_is_owned_in_nest(n->ir, group, TR_WRITES, n->axes[0]);
}

static bool can_join(const nest *n, const tr_node *inner) {
    if (tr_contains(&inner->body, TR_REPORT) || tr_escapes(inner)) return false;
    tr_node **writers = tr_writers(n->ir, inner);
    for (int group = 0; group < n->ir->buffers.count; group++) {
        if (!writers[group]) continue;
        bool owned = owns_all(n, group);
        if (owned && tr_is_owned(n->ir, group, TR_READS | TR_WRITES, inner, n->axes[0])) continue;
        /* An element that has one owner keeps it, so that its result stays reproducible. */
        if (owned || !tr_group_reducer(n->ir, group, inner)) return false;
    }
    return true;
}

static void join_inner_loops(nest *n) {
    for (tr_node *inner;
         n->count < TR_MAX_RANK && (inner = only_inner_loop(n)) && can_join(n, inner);) {
        tr_sink_into(n->ir, inner);
        inner->loop.parallel = inner->loop.joined = true;
        inner->loop.max_threads = n->axes[0]->loop.max_threads;
        inner->loop.block_dim = n->axes[0]->loop.block_dim;
        n->axes[n->count++] = inner;
        tr_add_remark(n->ir, inner,
                      "joined to the parallel loop around it: its iterations are "
                      "independent too");
    }
}

/* ---- Ordering ---- */

static void move_inwards(nest *n, int k) {
    tr_node *axis = n->axes[k], *innermost = last_axis(n);
    if (axis == innermost) return;
    tr_builder outside = tr_before(n->ir, axis), inside = tr_at_end(n->ir, &axis->body);
    tr_move(&outside, n->axes[k + 1]);
    tr_move_rest(&inside, innermost->body.first);
    inside = tr_at_end(n->ir, &innermost->body);
    tr_move(&inside, axis);
    for (; k + 1 < n->count; k++) n->axes[k] = n->axes[k + 1];
    n->axes[k] = axis;
    for (k = 0; k < n->count; k++) n->axes[k]->loop.joined = k > 0;
}

/* What the accesses cost that would not be to adjacent elements, were this axis the innermost. */
static int cost_of_striding(const nest *n, const tr_node *axis) {
    int cost = 0;
    TR_EACH_INSIDE (access, &n->axes[0]->body) {
        for (int k = 0; tr_is_access(access) && k < access->access.buffer->rank; k++)
            if (k != tr_layout_of(n->ir, access)->unit_axis &&
                tr_follows(access->in[k], axis, axis))
                cost += tr_has(access, TR_WRITES) ? 3 : 2; /* A scatter is dearer than a gather. */
    }
    return cost;
}

static bool is_adjacent_somewhere(const nest *n, const tr_node *axis) {
    TR_EACH_INSIDE (access, &n->axes[0]->body) {
        int unit = tr_is_access(access) ? tr_layout_of(n->ir, access)->unit_axis : -1;
        if (unit >= 0 && tr_follows(access->in[unit], axis, axis)) return true;
    }
    return false;
}

static void order_axes(nest *n) {
    int best = n->count - 1;
    for (int k = n->count - 2; k >= 0; k--)
        if (is_adjacent_somewhere(n, n->axes[k]) &&
            cost_of_striding(n, n->axes[k]) < cost_of_striding(n, n->axes[best]))
            best = k;
    if (best == n->count - 1) return;
    tr_add_remark(n->ir, n->axes[best],
                  "'%s' runs innermost, because elements are adjacent along it",
                  n->axes[best]->loop.name);
    /* If the first axis is the adjacent one, the arrays are likely to be in Fortran order. */
    for (int k = best ? best : n->count - 2; k >= best; k--) move_inwards(n, k);
}

/* ---- Collapsing ---- */

/* The array's axis that is `places` out from the adjacent one, in a dense array; else -1. */
static int axis_outwards(const tr_layout *layout, int rank, int places) {
    if (places >= rank) return -1;
    return layout->c_order ? rank - 1 - places : layout->fortran_order ? places : -1;
}

static int uses_of_axes(const nest *n, const tr_node *user, int first) {
    int uses = 0;
    for (int i = 0; i < user->count; i++)
        for (int k = first; k < n->count; k++) uses += user->in[i] == n->axes[k];
    return uses;
}

static bool walks_densely(const nest *n, const tr_node *access, int first) {
    const tr_buffer *buffer = access->access.buffer;
    const tr_layout *layout = tr_layout_of(n->ir, access);
    if (layout->unit_axis != axis_outwards(layout, buffer->rank, 0)) return false;
    for (int k = first; k < n->count; k++) {
        const tr_loop *loop = &n->axes[k]->loop;
        int axis = axis_outwards(layout, buffer->rank, n->count - 1 - k);
        if (axis < 0 || access->in[axis] != n->axes[k]) return false;
        if (k > first && !(loop->spans && buffer->index < TR_SPANNED_ARRAYS &&
                           loop->spans[buffer->index] >> axis & 1))
            return false;
    }
    return true;
}

static bool can_collapse(const nest *n, int first) {
    bool bounded = false; /* Some array's size limits the product of the lengths. */
    for (int k = first; k < n->count; k++)
        if (n->axes[k]->type != n->axes[first]->type) return false;
    TR_EACH_INSIDE (user, &last_axis(n)->body) {
        int uses = uses_of_axes(n, user, first);
        if (!uses) continue;
        if (!tr_is_access(user) || uses != n->count - first || !walks_densely(n, user, first))
            return false;
        bounded = true;
    }
    /* Other accesses would no longer compare with those whose indices now run past their axis. */
    tr_node **writers = tr_writers(n->ir, n->axes[0]);
    TR_EACH_INSIDE (user, &last_axis(n)->body)
        if (tr_is_access(user) && !uses_of_axes(n, user, first) &&
            writers[tr_layout_of(n->ir, user)->group] && user->access.buffer->rank > 1)
            return false;
    return bounded;
}

static void collapse(nest *n, int first) {
    tr_node *outer = n->axes[first], *inner = last_axis(n);
    tr_builder b = tr_before(n->ir, n->axes[0]);
    tr_node *begin = outer->in[0], *end = tr_binary(&b, TR_MAX, outer->in[1], begin);
    for (int k = first + 1; k < n->count; k++) {
        begin = tr_binary(&b, TR_MUL, begin, n->axes[k]->in[1]);
        end = tr_binary(&b, TR_MUL, end, n->axes[k]->in[1]);
    }
    tr_add_remark(n->ir, inner, "collapsed with the %d %s outside it, because the arrays are dense",
                  n->count - first - 1, n->count - first == 2 ? "axis" : "axes");
    inner->in[0] = begin;
    inner->in[1] = end;
    inner->loop.size.below[TR_TRIPS] = 0;
    inner->loop.joined = first > 0;
    b = tr_before(n->ir, outer);
    tr_move(&b, inner);
    tr_unlink(outer);
    TR_EACH_INSIDE (user, &inner->body)
        for (int i = 0; i < user->count; i++)
            for (int k = first; k < n->count - 1; k++)
                if (user->in[i] == n->axes[k]) user->in[i] = tr_const(n->ir, inner->type, 0);
    n->axes[first] = inner;
    n->count = first + 1;
}

/* ---- Splitting off ---- */

static void split_off(nest *n, int k, const char *reason) {
    move_inwards(n, k);
    tr_node *axis = n->axes[--n->count];
    axis->loop.parallel = axis->loop.joined = false;
    tr_add_remark(n->ir, axis, "'%s' runs serially inside, %s", axis->loop.name, reason);
}

/* for i, j: out[j] += m[i, j]   =>   for rows, j: for i in those rows: out[j] += m[i, j]
 * Then a few rows are added up in registers, and are still read almost in memory order. */
static void take_rows_together(nest *n) {
    tr_node *rows = n->axes[n->count - 2], *begin = rows->in[0], *end = rows->in[1];
    tr_builder b = tr_before(n->ir, n->axes[0]);
    tr_node *trips = tr_trip_count(&b, begin, end);
    tr_node *count =
        tr_binary(&b, TR_ADD, tr_with_number(&b, TR_FLOORDIV, trips, ROWS_TOGETHER),
                  tr_with_number(&b, TR_MIN, tr_with_number(&b, TR_MOD, trips, ROWS_TOGETHER), 1));
    tr_node *bounds[] = {tr_number(&b, rows, 0), tr_cast(&b, rows->type, count)};
    b = tr_before(n->ir, rows);
    tr_node *groups = tr_clone_node(&b, rows, 2, bounds);
    groups->loop.name = tr_format(n->ir->cx, "%s_outer", rows->loop.name);
    b = tr_at_end(n->ir, &groups->body);
    tr_move(&b, rows);
    n->axes[n->count] = last_axis(n);
    n->axes[n->count - 1] = rows;
    n->axes[n->count - 2] = groups;
    n->count++;
    split_off(n, n->count - 2,
              tr_format(n->ir->cx, "%d at a time, to be added up in registers", ROWS_TOGETHER));

    b = tr_before(n->ir, rows);
    rows->in[0] = tr_binary(&b, TR_ADD, tr_with_number(&b, TR_MUL, groups, ROWS_TOGETHER), begin);
    tr_node *left = tr_with_number(&b, TR_MIN, tr_trip_count(&b, rows->in[0], end), ROWS_TOGETHER);
    rows->in[1] = tr_binary(&b, TR_ADD, rows->in[0], tr_cast(&b, rows->type, left));
    rows->loop.most_trips = ROWS_TOGETHER;
}

static bool ignores(const nest *n, const tr_node *access, const tr_node *axis) {
    for (int k = 0; k < access->access.buffer->rank; k++) {
        const tr_node *index = access->in[k];
        if (index == axis || (index->kind != TR_FOR && tr_within(index, n->axes[0]))) return false;
    }
    return true;
}

static void give_elements_owners(nest *n) {
    tr_node **writers = tr_writers(n->ir, n->axes[0]);
    bool sums_columns = false;
    for (int group = 0; group < n->ir->buffers.count; group++) {
        if (!writers[group] || writers[group]->kind != TR_ATOMIC) continue;
        bool owns[TR_MAX_RANK] = {0}, any = false;
        for (int k = 0; k < n->count; k++)
            any |= owns[k] = tr_is_owned(n->ir, group, TR_WRITES, n->axes[k], n->axes[0]);
        /* If the adjacent axis owns them, private copies keep the accesses in memory order. */
        if (owns[n->count - 1])
            sums_columns |= n->count > 1 && tr_commutes(writers[group]) &&
                            ignores(n, writers[group], n->axes[n->count - 2]);
        if (!any || owns[n->count - 1]) continue;
        const char *reason = tr_format(n->ir->cx, "so that each element of '%s' has one owner",
                                       writers[group]->access.buffer->name);
        for (int k = n->count; k-- > 0;)
            if (!owns[k]) split_off(n, k, reason);
        return;
    }
    /* Any other write would lose its owner once its index came from the inner loop. */
    for (int group = 0; group < n->ir->buffers.count; group++)
        if (writers[group] && owns_all(n, group)) sums_columns = false;
    if (sums_columns && n->count < TR_MAX_RANK && !tr_is_short(last_axis(n))) take_rows_together(n);
}

/* As in out[i, j] = x[j, i]. Vectors along the outer axis can then work on square tiles. */
static const tr_node *transposed_access(const nest *n) {
    if (n->count < 2 || !tr_has_vectors(n->ir) || tr_is_short(n->axes[n->count - 2])) return NULL;
    const tr_node *outer = n->axes[n->count - 2];
    const tr_node *found = NULL;
    TR_EACH_INSIDE (access, &outer->body) {
        if (access != last_axis(n) &&
            (tr_has(access, TR_REPEATS) || access->kind == TR_ATOMIC || access->kind == TR_BOUNDS))
            return NULL;
        const tr_layout *layout = tr_is_access(access) ? tr_layout_of(n->ir, access) : NULL;
        if (!layout || layout->unit_axis < 0 ||
            !tr_follows(access->in[layout->unit_axis], outer, outer))
            continue;
        if (layout->members) return NULL;
        for (int k = 0; k < access->access.buffer->rank; k++)
            if (tr_follows(access->in[k], last_axis(n), outer)) found = access;
    }
    return found;
}

static void arrange(tr_ir *ir, tr_node *loop) {
    nest n = {ir, {loop}, 1};
    while ((loop = tr_joined_loop(loop))) n.axes[n.count++] = loop;
    /* Iterations that wait for each other count on the order in which they were written. */
    bool may_wait = false;
    tr_node **writers = tr_writers(ir, n.axes[0]);
    TR_EACH_INSIDE (access, &n.axes[0]->body)
        may_wait |=
            tr_is_access(access) && access->uses && writers[tr_layout_of(ir, access)->group];
    if (may_wait && tr_contains(&n.axes[0]->body, TR_LOOP)) return;

    join_inner_loops(&n);
    bool may_reorder = !n.axes[0]->loop.may_meet;
    if (may_reorder) order_axes(&n);
    for (int first = 0; first < n.count - 1; first++)
        if (can_collapse(&n, first)) collapse(&n, first);
    if (may_reorder) give_elements_owners(&n);
    /* From memory, it is the loads that had better run along their rows. */
    const tr_node *across = may_reorder ? transposed_access(&n) : NULL;
    if (across)
        split_off(&n, n.count - 1 - tr_layout_of(ir, across)->distant,
                  "because its arrays are adjacent along unlike axes");
    while (n.count > 1 && tr_is_short(last_axis(&n)))
        split_off(&n, n.count - 1, "because it is too short to fill a vector");
}

static void arrange_in_block(tr_ir *ir, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (n->kind == TR_FOR && n->loop.directions) continue;
        if (tr_is_parallel(n))
            arrange(ir, n);
        else
            arrange_in_block(ir, &n->body);
    }
}

void tr_arrange_nests(tr_ir *ir) { arrange_in_block(ir, &ir->body); }
