/* Guard merging: put one test around all that a loop does, if it cannot run in lockstep.
 *     for i: if wall[i] == 1: f(i) elif wall[i] == 2: g(i)
 * =>  for i: if wall[i] == 1 or wall[i] == 2: { as before }
 * Vectors can then at least find the iterations that do something; see vector/scan.c. */
#include "loops/loops.h"

#include "analysis/dependence.h"

static bool is_cheap(const tr_node *n) {
    return n->kind == TR_OP && tr_ops[n->op].cost <= tr_ops[TR_MAX].cost;
}

/* Whether vectors could work this out ahead of the iterations before, given the loop's writers. */
static bool is_part_of_test(const tr_ir *ir, const tr_node *n, tr_node *const *writers) {
    return is_cheap(n) ||
           (n->kind == TR_LOAD && !n->access.watched && !writers[tr_layout_of(ir, n)->group]);
}

tr_node *tr_scannable_branch(const tr_ir *ir, const tr_node *loop) {
    tr_node *branch = loop->body.last, **writers = tr_writers(ir, loop);
    if (!branch || branch->kind != TR_IF || branch->other.first || !tr_within(branch->in[0], loop))
        return NULL;
    /* A test that an inner loop is not empty is seldom false, unless it comes from data. */
    const tr_node *test = branch->in[0], *inner = branch->body.last;
    if (tr_is_op(test, TR_LT) && inner && inner->kind == TR_FOR && test->in[1] == inner->in[1] &&
        inner->in[1]->kind == TR_OP && tr_follows(inner->in[1], loop, loop))
        return NULL;
    /* A schedule's tiles are too few to search among. */
    if (loop->loop.directions && tr_contains(&branch->body, TR_FOR) && loop->loop.most_trips)
        return NULL;
    for (const tr_node *n = branch->previous; n; n = n->previous)
        if (!is_part_of_test(ir, n, writers)) return NULL;
    return branch;
}

/* The condition on which the arm does anything. What that needs of it moves to `b`. */
static tr_node *acts(tr_builder *b, tr_block *arm) {
    TR_EACH (n, arm)
        if (n->kind != TR_IF && !is_cheap(n)) return tr_const(b->ir, TR_BOOL, true);
    tr_node *any = tr_const(b->ir, TR_BOOL, false);
    for (tr_node *n = arm->first, *next; n; n = next) {
        next = n->next;
        if (n->kind != TR_IF) {
            tr_move(b, n);
            continue;
        }
        tr_node *first = tr_binary(b, TR_AND, n->in[0], acts(b, &n->body));
        tr_node *second = tr_binary(b, TR_AND, tr_unary(b, TR_NOT, n->in[0]), acts(b, &n->other));
        any = tr_binary(b, TR_OR, any, tr_binary(b, TR_OR, first, second));
    }
    return any;
}

/* `writers` is NULL within a branch, whose loads cannot be brought forward. */
static bool may_do_nothing(const tr_ir *ir, const tr_block *block, tr_node *const *writers) {
    TR_EACH (n, block)
        if (n->kind == TR_IF
                ? !may_do_nothing(ir, &n->body, NULL) && !may_do_nothing(ir, &n->other, NULL)
                : !(writers ? is_part_of_test(ir, n, writers) : is_cheap(n)))
            return false;
    return true;
}

static void guard_loop(tr_ir *ir, tr_node *loop) {
    if (!may_do_nothing(ir, &loop->body, tr_writers(ir, loop))) return;
    tr_block branches = {0};
    tr_builder aside = tr_at_end(ir, &branches), b = tr_at_end(ir, &loop->body);
    for (tr_node *n = loop->body.first, *next; n; n = next) {
        next = n->next;
        if (n->kind == TR_IF) tr_move(&aside, n);
    }
    b = tr_open_if(&b, acts(&b, &branches));
    tr_move_rest(&b, branches.first);
}

void tr_guard_ordered_loops(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && n->loop.is_share && n->loop.may_meet &&
            !tr_scannable_branch(ir, n) && tr_memory_dependence(ir, n))
            guard_loop(ir, n);
}
