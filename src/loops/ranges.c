/* Range coalescing: run an inner loop once over ranges that follow on from one another.
 *     for c in cells: for k in range(start[c], start[c + 1]): work(k)
 * =>  until the end: join ranges while each begins where the last ended; for k in those: work(k)
 * Three cells of a sorted list then fill vectors that one would leave idle, and their loop ends
 * with one mispredicted branch. The order of the work stays, whatever the ranges turn out to be.
 * A range's checks come early, which only leaves the arrays less updated, as in lower/hoist.c. */
#include "loops/loops.h"

#include "analysis/dependence.h"

enum { MAX_BORROWED = 64 };

typedef struct {
    tr_ir *ir;
    tr_node *outer, *inner;
    tr_node *row;      /* The inner loop's guard. The rest of the outer loop is the head. */
    tr_nodes borrowed; /* The values of the head that the row uses, each after its operands. */
} nest;

static bool is_in_head(const nest *t, const tr_node *n) {
    return tr_within(n, t->outer) && !tr_within(n, t->row);
}

static bool is_bound(const nest *t, const tr_node *n) {
    return n == t->inner->in[0] || n == t->inner->in[1];
}

/* Whether the value is the same for all ranges, so that it can be computed again for a run. */
static bool borrow(nest *t, tr_node *n, int depth) {
    if (!is_in_head(t, n) || tr_position_of(n, t->borrowed.items, t->borrowed.count) >= 0)
        return true;
    if ((n->kind != TR_OP && n->kind != TR_LOAD) || t->borrowed.count + depth >= MAX_BORROWED)
        return false;
    for (int i = 0; i < n->count; i++)
        if (!borrow(t, n->in[i], depth + 1)) return false;
    TR_PUSH(t->ir->cx, t->borrowed, n);
    return true;
}

/* The head runs ahead of the row, and twice for a range that does not follow on. */
static bool can_run_ahead(const nest *t, const tr_node *n, tr_node *const *writers) {
    if (n->kind == TR_LOAD) return !n->access.watched && !writers[tr_layout_of(t->ir, n)->group];
    if (tr_has_target(n)) return tr_within(n->target, t->outer);
    if (n->kind == TR_BOUNDS || n->kind == TR_REPORT) return !tr_warns(t->ir, n);
    return n->kind == TR_OP || n->kind == TR_VAR || n->kind == TR_IF || n->kind == TR_BLOCK;
}

/* The bounds may serve only the loop and the checks of its ends, which hold for a whole run too.
 * The note on a node of the row says that it comes from them. */
static bool can_leave_head(nest *t, tr_node *n) {
    if (tr_has_target(n) && !tr_within(n->target, t->row) &&
        (n->kind == TR_EXIT || is_in_head(t, n->target)))
        return false;
    bool is_work = n != t->inner && tr_within(n, t->inner);
    bool has_bound = false;
    for (int i = n == t->row; i < n->count; i++) {
        tr_node *x = n->in[i];
        if (!is_bound(t, x) && !borrow(t, x, 0)) return false;
        has_bound |= is_bound(t, x) || (tr_within(x, t->row) && x->note);
    }
    n->note = has_bound && n != t->inner ? n : NULL;
    if (has_bound && n->kind == TR_BOUNDS)
        return !is_work && tr_follows(n->in[0], t->inner->in[0], t->outer);
    return !has_bound || (!is_work && n->kind != TR_LOAD);
}

/* Whether the guard holds only the loop and what hoisting took out of it. */
static bool is_only_loop_in_guard(const nest *t) {
    if (t->row->other.first || t->inner->next) return false;
    for (const tr_node *n = t->row->body.first; n != t->inner; n = tr_following(n, &t->row->body))
        if (!tr_has(n, TR_PURE) && n->kind != TR_LOAD && n->kind != TR_BOUNDS && n->kind != TR_IF &&
            n->kind != TR_REPORT)
            return false;
    return true;
}

static bool can_join(nest *t) {
    tr_node **writers = tr_writers(t->ir, t->outer);
    if (!is_only_loop_in_guard(t)) return false;
    TR_EACH_INSIDE (n, &t->outer->body) {
        if (tr_prints(t->ir, n) || tr_fails_assertion(t->ir, n)) return false;
        if (is_in_head(t, n) ? !can_run_ahead(t, n, writers) : !can_leave_head(t, n)) return false;
    }
    return true;
}

/* A long loop that picks a few rows, as of the neurons that fired, gains more from a scan. */
static bool picks_rows(const tr_ir *ir, const tr_node *outer, const tr_node *inner) {
    const tr_node *branch = tr_scannable_branch(ir, outer);
    return branch && branch != tr_parent(inner) && !tr_loop_around(outer);
}

/* The loop around `inner`, if it chooses ranges from data. */
static tr_node *loop_over_ranges(const tr_node *inner) {
    tr_node *outer =
        inner->kind == TR_FOR && inner->loop.increment == 1 ? tr_loop_around(inner) : NULL;
    bool fits = outer && outer->kind == TR_FOR && outer->loop.increment == 1 &&
                !outer->loop.is_share && !outer->loop.directions && inner->in[0]->kind == TR_LOAD &&
                tr_is_guarded(inner) && tr_within(inner->in[0], outer) &&
                tr_within(inner->in[1], outer);
    return fits ? outer : NULL;
}

/* Takes the row's place: extends the run by this range, or else leaves `full` before it. */
static void extend_run(const nest *t, tr_node *const *run, tr_node *next, tr_node *full) {
    tr_builder b = tr_before(t->ir, t->row);
    tr_node *begin = t->inner->in[0], *end = t->inner->in[1];
    tr_node *from = tr_get(&b, run[0]), *to = tr_get(&b, run[1]);
    tr_node *is_empty = tr_binary(&b, TR_GE, begin, end),
            *is_first = tr_binary(&b, TR_EQ, from, to);
    tr_node *fits = tr_binary(&b, TR_OR, is_empty, is_first);
    fits = tr_binary(&b, TR_OR, fits, tr_binary(&b, TR_EQ, begin, to));
    tr_builder apart = tr_open_if(&b, tr_unary(&b, TR_NOT, fits));
    tr_set(&apart, next, t->outer);
    tr_exit(&apart, full);
    from = tr_select(&b, is_first, begin, from);
    tr_set(&b, run[0], from);
    tr_set(&b, run[1], tr_select(&b, is_empty, tr_select(&b, is_first, begin, to), end));
}

static void use_copies(const nest *t, tr_node *n) {
    for (int i = 0; i < n->count; i++)
        if (tr_within(n->in[i], t->outer)) n->in[i] = n->in[i]->note;
}

static void move_row(const nest *t, tr_builder *b, tr_node *from, tr_node *to) {
    tr_node *begin = t->inner->in[0], *end = t->inner->in[1];
    tr_builder runs = tr_open_if(b, tr_binary(b, TR_LT, from, to));
    for (int i = 0; i < t->borrowed.count; i++) {
        tr_node *n = t->borrowed.items[i];
        use_copies(t, n->note = tr_clone_node(&runs, n, n->count, n->in));
    }
    begin->note = from;
    end->note = to;
    tr_unlink(t->row);
    tr_move_rest(&runs, t->row->body.first);
    TR_EACH_INSIDE (n, runs.block) use_copies(t, n);
}

static void join(const nest *t) {
    tr_node *outer = t->outer, *zero = tr_const(t->ir, t->inner->type, 0);
    tr_add_remark(t->ir, outer, "the ranges of '%s' run as one where they follow on",
                  t->inner->loop.name);
    tr_builder outside = tr_before(t->ir, outer), all = tr_open(&outside, TR_BLOCK);
    tr_node *next = tr_variable(&all, "next", outer->in[0]);
    tr_builder turn = tr_open(&all, TR_LOOP);
    turn.block->owner->loop.most_trips = 1;
    tr_node *run[] = {tr_variable(&turn, "from", zero), tr_variable(&turn, "to", zero)};
    outer->in[0] = tr_get(&turn, next);
    tr_set(&turn, next, outer->in[1]);
    tr_builder full = tr_open(&turn, TR_BLOCK);
    tr_move(&full, outer);
    extend_run(t, run, next, full.block->owner);
    tr_node *from = tr_get(&turn, run[0]);
    move_row(t, &turn, from, tr_get(&turn, run[1]));
    tr_exit_if(&turn, tr_binary(&turn, TR_EQ, tr_get(&turn, next), outer->in[1]), all.block->owner);
}

void tr_join_ranges(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) {
        tr_node *inner = all.items[i];
        nest t = {ir, loop_over_ranges(inner), inner, tr_parent(inner)};
        if (t.outer && !picks_rows(ir, t.outer, inner) && can_join(&t)) join(&t);
    }
}
