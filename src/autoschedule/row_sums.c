/* Unroll-and-jam: sum along a few rows of a matrix at once.
 *     for i: for k: sum += a[i, k] * x[k]   =>   for each 8 rows, for vectors of k: 8 sums at once
 * The rows share their loads of x, and memory serves several streams faster than one. A nest nearby
 * that adds up the columns of the same matrix takes those rows next, while they are in the cache. */
#include "autoschedule/planner.h"

#include "analysis/dependence.h"
#include "analysis/thresholds.h"

enum {
    MOST_ROW_WORK = 12, /* A costlier term keeps the processor busy whatever it loads. */
    SUMS_AT_ONCE = 8,   /* In vectors. So many hide the latency of adding, and fit in registers. */
    MOST_SUMS = 2,
    NEAREST_NESTS = 2, /* One between them may clear the columns' totals. */
};

typedef struct {
    tr_planner *p;
    tr_node *nest, *rows, *terms;
    const tr_node *matrix,
        *update; /* A load along a row; and an ATOMIC that keeps the sum, if any. */
    int sums;
} row_sum;

static tr_node *only_loop_inside(const tr_node *rows) {
    tr_node *found = NULL;
    TR_EACH_INSIDE (n, &rows->body) {
        if (n->kind == TR_SCRATCH || (n->kind == TR_FOR && found)) return NULL;
        if (n->kind == TR_FOR) found = n;
    }
    return found && tr_parent(found) == rows ? found : NULL;
}

/* Sums of narrow elements, or of converted ones, have their own ways to run in vectors. */
static bool is_dot_product(row_sum *s) {
    bool shares = false;
    TR_EACH (n, &s->terms->body) {
        if ((tr_has(n, TR_PURE) && !tr_is_op(n, TR_CAST)) || n->kind == TR_GET) continue;
        if (n->kind == TR_LOAD) {
            if ((n->type != TR_F32 && n->type != TR_F64) || !tr_has_plain_indices(n, s->nest))
                return false;
            if (!tr_moves_with(n, s->terms)) continue;
            if (!tr_is_adjacent_along(s->p->ir, n, s->terms)) return false;
            if (tr_moves_with(n, s->rows)) s->matrix = n;
            shares |= s->matrix != n;
        } else if (n->kind == TR_SET && tr_within(n->target, s->rows)) {
            s->sums++;
        } else if (tr_commutes(n) && !tr_moves_with(n, s->terms) && tr_moves_with(n, s->rows)) {
            s->update = n;
            s->sums++;
        } else {
            return false;
        }
    }
    return s->sums && s->sums <= (s->update ? 1 : MOST_SUMS) && s->matrix && shares &&
           tr_work_in(&s->terms->body) <= MOST_ROW_WORK * s->sums;
}

static bool find_row_sum(row_sum *s) {
    tr_axes axes = tr_axes_of(s->nest);
    s->rows = axes.loops[axes.count - 1];
    s->terms = only_loop_inside(s->rows);
    if (!s->terms || !s->terms->loop.number || tr_has_bound_in(s->terms, s->nest) ||
        tr_keeps_order(s->terms, NULL) || !tr_runs_quietly(s->nest))
        return false;
    /* Few rows would leave threads idle, and short ones are better off with a row in each lane. */
    return !tr_is_below(s->rows, TR_TRIPS, SLIM_TRIPS + 1) && tr_most_trips(s->rows) > SLIM_TRIPS &&
           !tr_is_below(s->terms, TR_TRIPS, BRIEF_LIMIT) &&
           tr_most_trips(s->terms) >= BRIEF_LIMIT && is_dot_product(s);
}

/* As `for i, j: y[j] += a[i, j] * x[i]` does. Its totals have no one owner, and so none to lose. */
static bool sums_columns(const row_sum *s, const tr_axes *axes) {
    const tr_node *rows = axes->loops[0], *columns = axes->loops[1];
    if (axes->count != 2 || !tr_is_open_nest(s->p, rows) || rows->block != s->nest->block ||
        !tr_have_same_bound(rows, s->rows, 0) || !tr_runs_quietly(rows) ||
        tr_contains_any(&columns->body, TR_REPEATS))
        return false;
    bool reads_matrix = false;
    TR_EACH_INSIDE (n, &columns->body) {
        if (!tr_is_access(n)) continue;
        bool is_adjacent = tr_is_adjacent_along(s->p->ir, n, columns);
        if (n->kind != TR_LOAD && !(tr_commutes(n) && is_adjacent && !tr_moves_with(n, rows)))
            return false;
        reads_matrix |=
            n->access.buffer == s->matrix->access.buffer && is_adjacent && tr_moves_with(n, rows);
    }
    return reads_matrix;
}

static void propose_groups(tr_planner *p, const tr_node *rows, const tr_node *inner, int height) {
    tr_propose(p, "split %s %d\nreorder %s %s\n", tr_loop_word(p, rows, ""), height,
               tr_loop_word(p, inner, ""), tr_loop_word(p, rows, "_inner"));
}

static void propose_jam(const row_sum *s, int height) {
    tr_planner *p = s->p;
    if (s->update)
        tr_propose(p, "cache_write %s local at %s\n", tr_array_word(p, s->update->access.buffer),
                   tr_loop_word(p, s->rows, ""));
    propose_groups(p, s->rows, s->terms, height);
    int lanes = p->machine->vector_bits / tr_types[s->matrix->type].bits;
    tr_propose(p, "unroll %s\nvectorize %s %d\n", tr_loop_word(p, s->rows, "_inner"),
               tr_loop_word(p, s->terms, ""), lanes * TR_MAX(SUMS_AT_ONCE / (height * s->sums), 1));
}

static bool try_with_columns(const row_sum *s, tr_node *other, int height) {
    tr_planner *p = s->p;
    if (other->kind != TR_FOR || other == s->nest) return false;
    tr_axes axes = tr_axes_of(other);
    if (!sums_columns(s, &axes) || tr_knob(p, 2)) return false;
    const char *groups[] = {tr_loop_word(p, s->rows, "_outer"), tr_loop_word(p, other, "_outer")};
    bool is_first = tr_comes_before(other, s->nest);
    propose_jam(s, height);
    propose_groups(p, other, axes.loops[1], height);
    tr_propose(p, "merge %s %s\n", groups[is_first], groups[!is_first]);
    return tr_try_proposal(p, NULL);
}

void tr_jam_row_sums(tr_planner *p) {
    static const int heights[] = {8, 1, 4, 2};
    if (!tr_has_vectors(p->ir) || !p->machine->vector_bits) return;
    tr_nodes nests = tr_open_nests(p);
    for (int i = 0; i < nests.count; i++) {
        row_sum s = {p, nests.items[i]};
        if (!tr_is_open_nest(p, s.nest) || !find_row_sum(&s)) continue;
        int height = TR_CHOOSE(p, heights), last = TR_MIN(i + NEAREST_NESTS, nests.count - 1);
        if (height == 1) continue;
        height = TR_MIN(height, SUMS_AT_ONCE / s.sums);
        bool may_merge = s.rows == s.nest && tr_layout_of(p->ir, s.matrix)->distant, merged = false;
        for (int k = TR_MAX(i - NEAREST_NESTS, 0); may_merge && !merged && k <= last; k++)
            merged = try_with_columns(&s, nests.items[k], height);
        if (merged) continue;
        propose_jam(&s, height);
        tr_try_proposal(p, NULL);
    }
}
