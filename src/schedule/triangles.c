/* Loop widening: make a rectangle of a triangular nest, with its sums outside the test.
 *     for i: for j in [i, n): s = 0; for k: s += a[k, i] * a[k, j]; out[i, j] = s
 * =>  for i: for j in [0, n): s = 0; for k: s += a[k, i] * a[k, j]; if j >= i: out[i, j] = s
 * Tiles on the diagonal then run the same code as the rest. The rectangle is the least that holds
 * the triangle, so a load that ignores one of the two loops reaches no element that it did not. */
#include "schedule/rewrite.h"

#include "analysis/dependence.h"
#include "analysis/products.h"

/* The iterations in which column >= row + offset, or else those in which column < row + offset. */
typedef struct {
    tr_ir *ir;
    tr_node *rows, *columns;
    bool is_upper;
    int64_t offset;
    tr_node *test;
} triangle;

/* ---- Finding the diagonal ---- */

/* Whether the value is the loop's variable plus a constant, in a sum that cannot wrap. */
static bool is_offset_from(tr_node *value, tr_node *loop, int64_t *offset) {
    if (!tr_follows(value, loop, loop)) return false;
    tr_linear gap = tr_linear_difference(value, loop);
    *offset = gap.constant;
    return !gap.count && *offset <= 1 &&
           (*offset >= 0 || tr_lower_bound(tr_linear_of(value)) >= INT32_MIN);
}

static bool find_in_bounds(triangle *t) {
    tr_node *const *bounds = t->columns->in;
    t->is_upper = tr_within(bounds[0], t->rows);
    if (tr_within(bounds[t->is_upper], t->rows) ||
        !is_offset_from(bounds[!t->is_upper], t->rows, &t->offset))
        return false;
    tr_builder b = tr_at_start(t->ir, &t->columns->body);
    t->test = tr_binary(&b, t->is_upper ? TR_GE : TR_LT, t->columns, bounds[!t->is_upper]);
    return true;
}

static bool is_diagonal(triangle *t, const tr_node *test) {
    if (!tr_is_inequality(test)) return false;
    int side = tr_follows(test->in[1], t->columns, t->columns);
    int64_t column, row;
    if (!is_offset_from(test->in[side], t->columns, &column) ||
        !is_offset_from(test->in[!side], t->rows, &row))
        return false;
    t->is_upper = side == tr_greater_side(test);
    t->offset = row - column + (t->is_upper == (test->op == TR_LT || test->op == TR_GT));
    return true;
}

/* Takes the body out of the branch. */
static bool find_in_branch(triangle *t) {
    tr_node *branch = tr_only_branch(t->columns);
    if (!branch || !is_diagonal(t, branch->in[0])) return false;
    t->test = branch->in[0];
    tr_builder b = tr_before(t->ir, branch);
    tr_move_rest(&b, branch->body.first);
    tr_unlink(branch);
    return true;
}

/* ---- The rectangle ---- */

/* A bound that is the diagonal itself gives way to the limit. */
static void limit_bound(const triangle *t, tr_node *loop, int side, tr_linear limit) {
    tr_builder b = tr_before(t->ir, t->rows);
    tr_linear old = tr_linear_of(loop->in[side]);
    if (!tr_within(loop->in[side], t->rows)) {
        if (side ? tr_is_at_most(old, limit) : tr_is_at_most(limit, old)) return;
        limit = tr_linear_extreme(&b, side ? TR_MIN : TR_MAX, old, limit);
    }
    loop->in[side] = tr_build_saturated(&b, limit, loop->type);
    tr_forget_end(loop);
}

static void fit_rectangle(const triangle *t) {
    int side = !t->is_upper;
    tr_linear row = tr_linear_of(t->rows->in[side]), column = tr_linear_of(t->columns->in[!side]);
    limit_bound(t, t->columns, side, tr_linear_plus(row, t->offset - side));
    limit_bound(t, t->rows, !side, tr_linear_plus(column, side - t->offset));
}

/* ---- What stays under the test ---- */

/* Whether it has no effect outside one iteration, and reads only what the triangle would. */
static bool can_run_untested(const triangle *t, const tr_node *n, tr_node *const *writers) {
    if (tr_has(n, TR_PURE) || n->kind == TR_VAR) return true;
    if (n->kind == TR_GET || n->kind == TR_SET) return tr_within(n->target, t->columns);
    if (n->kind == TR_LOAD)
        return !writers[tr_layout_of(t->ir, n)->group] && tr_has_plain_indices(n, t->rows) &&
               !(tr_moves_with(n, t->rows) && tr_moves_with(n, t->columns));
    if (n->kind != TR_FOR || tr_has_bound_in(n, t->rows)) return false;
    TR_EACH (inner, &n->body)
        if (!can_run_untested(t, inner, writers)) return false;
    return true;
}

static void put_under_test(const triangle *t, tr_node *n) {
    tr_builder b = tr_before(t->ir, n);
    tr_node *var = n->uses && !n->body.first ? tr_declare(&b, "tested", n->type) : NULL;
    tr_builder then = tr_open_if(&b, t->test);
    if (!var) {
        tr_move(&then, n);
        return;
    }
    tr_set(&then, var, tr_clone_node(&then, n, n->count, n->in));
    tr_replace(t->ir, n, tr_get(&b, var));
}

static void test_effects(const triangle *t) {
    tr_node **writers = tr_writers(t->ir, t->rows), *tail = t->test->next;
    TR_EACH (n, &t->columns->body)
        if (n->kind == TR_FOR && can_run_untested(t, n, writers)) tail = n->next;
    for (tr_node *n = t->columns->body.first, *next; n != tail; n = next) {
        next = n->next;
        if (!can_run_untested(t, n, writers)) put_under_test(t, n);
    }
    tr_builder b = tr_at_end(t->ir, &t->columns->body);
    tr_block rest = {0};
    tr_builder aside = tr_at_end(t->ir, &rest);
    tr_move_rest(&aside, tail);
    b = tr_open_if(&b, t->test);
    tr_move_rest(&b, rest.first);
}

void tr_widen_triangle(const tr_rewriter *r, tr_node *rows, tr_node *columns) {
    triangle t = {r->ir, rows, columns};
    const char *outer = tr_loop_label(r->ir, rows), *inner = tr_loop_label(r->ir, columns);
    if (tr_parent(columns) != rows)
        tr_refuse_step(r, "'%s' is not directly inside '%s'", inner, outer);
    /* A failed check or an exit would no longer keep the loads after it from running. */
    if (tr_may_fail(r->ir, columns) || tr_contains(&columns->body, TR_EXIT) ||
        tr_contains(&columns->body, TR_LOOP) || tr_contains(&columns->body, TR_SCRATCH))
        tr_refuse_step(r, "'%s' can fail or be cut short, or has a while loop or a local array",
                       inner);
    tr_isolate_loop(r, rows, columns);
    tr_simplify(r->ir);
    if (rows->type != columns->type || tr_bounds_may_wrap(rows) || tr_bounds_may_wrap(columns) ||
        !(tr_has_bound_in(columns, rows) ? find_in_bounds(&t) : find_in_branch(&t)))
        tr_refuse_step(r, "'%s' and '%s' do not make a triangle", outer, inner);
    fit_rectangle(&t);
    test_effects(&t);
}
