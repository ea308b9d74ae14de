/* Loop-invariant code motion: hoist the checks and loads that every iteration would make.
 *     for j in range(a, b):            if a < b:
 *         check(j, n); w[j] * s[0]  =>     check(a, n); check(b - 1, n); %1 = s[0]
 *                                          for j in range(a, b): w[j] * %1
 * Such a check is certain to be reached unless another fails first, so failing early only leaves
 * the arrays less updated, or changes which of two errors is reported. */
#include "lower/lower.h"

#include "analysis/dependence.h"
#include "analysis/linear.h"

typedef struct {
    tr_ir *ir;
    tr_node *loop;
    bool guarded;
} hoister;

/* The place before the loop, reached only if the loop has an iteration. */
static tr_builder before_loop(hoister *h) {
    if (!h->guarded) {
        tr_builder b = tr_before(h->ir, h->loop);
        tr_node *runs = tr_const(h->ir, TR_BOOL, 1);
        for (tr_node *axis = h->loop; axis; axis = tr_joined_loop(axis))
            runs = tr_binary(&b, TR_AND, runs, tr_binary(&b, TR_LT, axis->in[0], axis->in[1]));
        tr_builder then = tr_open_if(&b, runs);
        tr_move(&then, h->loop);
        h->guarded = true;
    }
    return tr_before(h->ir, h->loop);
}

static tr_node *passes_extent(tr_builder *b, const tr_node *check, const tr_node *axis,
                              tr_node *first) {
    if (check->in[0] == axis) return tr_binary(b, TR_GT, axis->in[1], check->in[1]);
    tr_node *trips = tr_as_unsigned(b, tr_binary(b, TR_SUB, axis->in[1], axis->in[0]));
    return tr_binary(b, TR_GT, trips, tr_as_unsigned(b, tr_binary(b, TR_SUB, check->in[1], first)));
}

static void check_first(tr_builder *b, tr_node *check, tr_node *first) {
    tr_add_remark(b->ir, check, "its range is checked once, before the loop");
    tr_clone_node(b, check, 2, (tr_node *[]){first, check->in[1]})->note = check;
    tr_unlink(check);
}

static void fail_if(tr_builder *b, const tr_node *check, tr_node *overruns, tr_node *index) {
    tr_builder fails = tr_open_if(b, overruns);
    fails.at = check->at;
    tr_report_at(&fails, check->index, 2, (tr_node *[]){index, check->in[1]});
}

/* If the index rises or falls by one with this axis, the first to fail is the first, or else the
 * one just outside the array. Returns whether it does. */
static bool hoist_moving_check(hoister *h, tr_node *check, tr_node *axis) {
    if (tr_follows(check->in[0], axis, h->loop)) {
        tr_builder b = before_loop(h);
        tr_node *first = tr_index_at(&b, check->in[0], axis, axis->in[0]);
        check_first(&b, check, first);
        fail_if(&b, check, passes_extent(&b, check, axis, first), check->in[1]);
        return true;
    }
    tr_linear sum = tr_linear_sum(tr_linear_of(check->in[0]), 1, tr_linear_of(axis));
    if (check->in[0]->type != TR_I32 || axis->type != TR_I32 || !tr_is_steady(&sum, h->loop))
        return false;
    tr_builder b = before_loop(h);
    tr_node *first = tr_binary(&b, TR_SUB, tr_build_linear(&b, sum, TR_I32), axis->in[0]);
    check_first(&b, check, first);
    tr_node *steps = tr_with_number(&b, TR_SUB, tr_binary(&b, TR_SUB, axis->in[1], axis->in[0]), 1);
    steps = tr_as_unsigned(&b, steps);
    fail_if(&b, check, tr_binary(&b, TR_GT, steps, tr_as_unsigned(&b, first)),
            tr_number(&b, first, -1));
    return true;
}

static bool is_invariant(const tr_node *n, const tr_node *loop) {
    for (int i = 0; i < n->count; i++)
        if (tr_within(n->in[i], loop)) return false;
    return true;
}

static bool may_stop_or_speak(const tr_ir *ir, const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body) {
        tr_status status = n->kind == TR_REPORT ? ir->sites.items[n->index].status : TR_INDEX_ERROR;
        if (status == TR_OK || status == TR_ASSERTION_ERROR) return true;
    }
    return tr_escapes(loop);
}

/* A 0-D array can be read whatever the conditions. Then `if c: out[t[None]] += x` is a
 * reduction. */
static void hoist_scalars(tr_ir *ir, tr_node *loop, tr_node *const *writers) {
    tr_builder b = tr_before(ir, loop);
    for (tr_node *n = loop->body.first, *next; n; n = next) {
        next = tr_following(n, &loop->body);
        if (n->kind == TR_LOAD && !n->count && !writers[tr_layout_of(ir, n)->group]) tr_move(&b, n);
    }
}

static void hoist_from(tr_ir *ir, tr_node *loop) {
    if (may_stop_or_speak(ir, loop)) return;
    hoister h = {ir, loop, false};
    tr_node **writers = tr_writers(ir, loop);
    if (loop->loop.parallel && !tr_contains(&loop->body, TR_LOOP)) hoist_scalars(ir, loop, writers);
    for (tr_node *n = tr_innermost_axis(loop)->body.first, *next; n; n = next) {
        next = n->next;
        /* A check that stays behind a branch still has to come before its load. */
        if (tr_is_rare(n) && tr_contains(&n->body, TR_BOUNDS)) return;
        bool is_steady_load = n->kind == TR_LOAD && !writers[tr_layout_of(ir, n)->group];
        /* A divisor of zero moves with the checks, so that it is still reported before them. */
        bool is_check = n->kind == TR_BOUNDS || tr_is_plain_failure(ir, n);
        if ((is_steady_load || is_check || tr_has(n, TR_PURE)) && is_invariant(n, loop)) {
            tr_builder b = before_loop(&h);
            tr_move(&b, n);
            continue;
        }
        tr_node *axis = n->kind == TR_BOUNDS && !tr_within(n->in[1], loop) ? loop : NULL;
        while (axis && !hoist_moving_check(&h, n, axis)) axis = tr_joined_loop(axis);
    }
}

static void hoist_in_block(tr_ir *ir, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        hoist_in_block(ir, &n->body);
        hoist_in_block(ir, &n->other);
        /* A GPU would need a launch of its own for what came out of a parallel loop. */
        if (n->kind == TR_FOR && !n->loop.joined && !n->loop.gpu.is_team &&
            !(n->loop.parallel && tr_has_blocks(ir)))
            hoist_from(ir, n);
    }
}

void tr_hoist_again(tr_ir *ir) {
    hoist_in_block(ir, &ir->body);
    tr_split_at_pivots(ir);
}

void tr_hoist_accesses(tr_ir *ir) {
    /* The note on a check says that it stands for one from an inner loop. */
    TR_EACH_INSIDE (n, &ir->body) n->note = NULL;
    hoist_in_block(ir, &ir->body);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_BOUNDS && !n->note)
            tr_add_remark(ir, n, "its range is checked each time");
}

/* ---- One test for the ends of all the arrays that a loop runs along ---- */

/* For a check that hoist_moving_check made of a loop's own index: the branch on the loop's end. */
static tr_node *test_of_end(const tr_ir *ir, const tr_node *check, const tr_node *runs) {
    if (!check || check->kind != TR_BOUNDS || check->in[0] != runs->in[0] ||
        check->in[1]->kind != TR_EXTENT)
        return NULL;
    tr_node *test = check->next, *branch = test ? test->next : NULL;
    bool fits = branch && branch->kind == TR_IF && branch->in[0] == test && test->uses == 1 &&
                tr_is_op(test, TR_GT) && test->in[0] == runs->in[1] &&
                test->in[1] == check->in[1] && !branch->other.first &&
                tr_fails(ir, branch->body.first);
    return fits ? branch : NULL;
}

/* Returns the node after them. As begin < end, `least - end` cannot wrap unless begin < 0. */
static tr_node *merge_checks_from(tr_ir *ir, tr_node *first, const tr_node *runs) {
    tr_builder b = tr_before(ir, first);
    tr_node *least = first->in[1], *last = NULL, *after = first;
    for (tr_node *branch; (branch = test_of_end(ir, after, runs)); after = branch->next) {
        least = tr_binary(&b, TR_MIN, least, after->in[1]);
        last = branch;
    }
    if (!last) return first->next;
    tr_node *signs = tr_binary(&b, TR_OR, runs->in[0], tr_binary(&b, TR_SUB, least, runs->in[1]));
    tr_builder fails = tr_open_if(&b, tr_with_number(&b, TR_LT, signs, 0));
    while (fails.block->owner->next != after) tr_move(&fails, fails.block->owner->next);
    last->in[0] = tr_const(ir, TR_BOOL, 1); /* The others have passed. */
    return after;
}

void tr_merge_hoisted_checks(tr_ir *ir) {
    TR_EACH_INSIDE (guard, &ir->body) {
        const tr_node *runs = guard->kind == TR_IF ? guard->in[0] : NULL;
        if (!runs || !tr_is_op(runs, TR_LT) || !tr_is_signed(runs->in[0]->type) ||
            !tr_contains(&guard->body, TR_FOR))
            continue;
        for (tr_node *n = guard->body.first; n;)
            n = n->kind == TR_BOUNDS ? merge_checks_from(ir, n, runs) : n->next;
    }
}
