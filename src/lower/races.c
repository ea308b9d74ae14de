/* Serialisation: keep the order of a parallel loop's iterations wherever it could show.
 *     a[i] = a[i - 1] + x[i]       the text shows that they meet, so the loop runs in order
 *     a[i] = a[i - lag]            likewise, unless the launch proves that they do not
 *     a[i] = a[index[i]]           that depends on the data; each thread keeps its own in order
 * Arrays are first taken not to overlap. If a launch's do, the loop is looked at again. */
#include "lower/lower.h"

#include "analysis/dependence.h"
#include "analysis/meetings.h"
#include "ir/tree.h"

static void run_in_order(tr_ir *ir, tr_node *axis, const tr_meeting *meeting) {
    const char *reason = meeting->reason;
    if (axis->loop.joined) {
        tr_add_remark(ir, axis, "'%s' runs serially inside, because %s", axis->loop.name, reason);
        axis->loop.parallel = false;
    }
    tr_serialise(ir, axis, reason);
}

/* The record stays, so that a schedule which suits other calls is not refused for this one. */
static void run_in_order_this_time(tr_ir *ir, tr_node *axis, const tr_meeting *meeting) {
    for (tr_node *n = axis; n; n = tr_joined_loop(n)) n->loop.meeting = meeting;
    run_in_order(ir, axis, meeting);
}

/* The one row on this axis that iterations read beside their own, as `m[k, j]` is beside
 * `m[i, j]`; or NULL. */
static tr_node *pivot_on(const tr_ir *ir, const tr_node *loop, const tr_node *write, int axis) {
    tr_node *pivot = NULL;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_has(n, TR_WRITES) && !tr_in_group(ir, n, tr_layout_of(ir, write)->group)) continue;
        if (n->access.buffer != write->access.buffer) return NULL;
        if (n->in[axis] == loop) continue;
        if (n->kind != TR_LOAD || tr_within(n->in[axis], loop) ||
            (pivot && !tr_same(pivot, n->in[axis])))
            return NULL;
        pivot = n->in[axis];
    }
    return pivot;
}

static bool writes(const tr_node *n) { return tr_has(n, TR_WRITES); }

/* A loop over a sparse level has none: in pieces, it would go through the whole domain. */
static tr_node *pivot_of(const tr_ir *ir, const tr_node *loop) {
    const tr_node *write = tr_find_inside(loop, writes);
    if (!tr_has_vectors(ir) || ir->schedule || loop->loop.joined || !write ||
        tr_layout_of(ir, write)->tangled || tr_may_fail(ir, loop) ||
        tr_find_inside(loop, tr_is_in_tree) || tr_contains(&loop->body, TR_REPORT) ||
        !tr_contains(&loop->body, TR_FOR))
        return NULL;
    for (int axis = 0; axis < write->access.buffer->rank; axis++) {
        tr_node *pivot = pivot_on(ir, loop, write, axis);
        if (pivot && pivot->type == loop->type) return pivot;
    }
    return NULL;
}

/* Index set splitting: the rows before the pivot's, that row and the rest run one after another,
 * and no two rows of one piece meet. */
static void run_in_three_pieces(tr_ir *ir, tr_node *loop, tr_node *pivot) {
    tr_add_remark(ir, loop, "the row that the others read runs apart, between those around it");
    tr_node *columns = tr_joined_loop(loop), *begin = loop->in[0], *end = loop->in[1];
    if (columns) run_in_order_this_time(ir, columns, loop->loop.meeting);
    loop->loop.meeting = NULL;
    tr_builder b = tr_before(ir, loop);
    tr_node *row = tr_binary(&b, TR_MIN, tr_binary(&b, TR_MAX, pivot, begin), end);
    tr_node *next = tr_cast(&b, loop->type, tr_binary(&b, TR_LT, row, end));
    next = tr_binary(&b, TR_ADD, row, next);
    b = tr_open_for(&b, "piece", tr_const(ir, TR_I32, 0), tr_const(ir, TR_I32, 3), 1);
    tr_node *is_first = tr_with_number(&b, TR_EQ, b.block->owner, 0),
            *is_last = tr_with_number(&b, TR_EQ, b.block->owner, 2);
    loop->in[0] = tr_select(&b, is_first, begin, tr_select(&b, is_last, next, row));
    loop->in[1] = tr_select(&b, is_first, row, tr_select(&b, is_last, end, next));
    tr_forget_end(loop);
    tr_move(&b, loop);
}

static void keep_each_share_in_order(tr_ir *ir, tr_node *loop, const char *array) {
    if (loop->loop.may_meet) return;
    tr_add_remark(ir, loop,
                  "each thread runs its iterations in order, because some data could make them "
                  "meet in '%s'",
                  array);
    loop->loop.may_meet = true;
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_FOR) n->loop.may_meet = true;
}

static void settle_meetings(tr_ir *ir, tr_node *loop, bool is_for_one_call) {
    const tr_meeting *meeting = tr_find_meetings(ir, loop);
    const char *chance = NULL;
    for (tr_node *axis = loop; axis; axis = tr_joined_loop(axis), meeting++) {
        if (meeting->reason && (is_for_one_call || !meeting->cases.count)) {
            (is_for_one_call ? run_in_order_this_time : run_in_order)(ir, axis, meeting);
            break;
        }
        if (meeting->reason) axis->loop.meeting = meeting;
        if (meeting->chance) chance = meeting->chance;
    }
    if (chance) keep_each_share_in_order(ir, loop, chance);
}

void tr_take_arrays_as_apart(tr_ir *ir) {
    tr_layout *apart = TR_NEW(ir->cx, tr_layout, ir->buffers.count);
    for (int i = 0; i < ir->buffers.count; i++) apart[i].group = (int16_t)i;
    ir->layouts = apart;
}

void tr_find_races(tr_ir *ir) {
    tr_take_arrays_as_apart(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n)) settle_meetings(ir, n, false);
    ir->layouts = NULL;
}

static bool writes_overlapping_arrays(const tr_ir *ir, const tr_node *loop) {
    tr_node **writers = tr_writers(ir, loop);
    TR_EACH_INSIDE (n, &loop->body) {
        const tr_node *write = tr_is_access(n) ? writers[tr_layout_of(ir, n)->group] : NULL;
        if (write && (tr_layout_of(ir, n)->tangled || write->access.buffer != n->access.buffer))
            return true;
    }
    return false;
}

void tr_serialise_races(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        bool meets = n->kind == TR_FOR && n->loop.parallel && n->loop.meeting;
        tr_node *pivot = meets ? pivot_of(ir, n) : NULL;
        if (pivot)
            run_in_three_pieces(ir, n, pivot);
        else if (meets)
            run_in_order_this_time(ir, n, n->loop.meeting);
        if (tr_is_parallel(n) && writes_overlapping_arrays(ir, n)) settle_meetings(ir, n, true);
    }
}
