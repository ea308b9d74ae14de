/* Outlining: turn each parallel loop into a task that runs one share of its iterations.
 *     for i in range(a, b) parallel: s[0] += x[i]
 * =>  task of b - a iterations:
 *         var t = 0; for i in range(a + share.begin, a + share.end): t += x[i]; partial(t)
 *     s[0] += total
 * The axes of a loop count as one space, last axis fastest, so a share may start in mid-row. */
#include "lower/lower.h"

/* The iterations of this axis and of those inside it. */
static tr_node *space_of(tr_builder *b, const tr_node *axis) {
    const tr_node *inner = tr_joined_loop(axis);
    return inner ? tr_binary(b, TR_MUL, tr_loop_length(b, axis), space_of(b, inner))
                 : tr_loop_length(b, axis);
}

static void refuse_overflow(tr_builder *b, const tr_node *loop) {
    int bits = 0;
    bool is_counted = true;
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis)) {
        bits += tr_types[axis->type].bits - !!tr_is_int(axis->in[0], 0);
        is_counted &= axis->loop.is_counted;
    }
    if (bits < 64 || is_counted) return;
    tr_fail_if(b, tr_with_number(b, TR_GE, tr_iteration_count(b, loop, tr_joined_loop), 0x1p62),
               TR_OVERFLOW_ERROR, "this loop has 2**62 iterations or more");
}

/* Narrows an axis to the iterations from `begin` to `end` of its space. */
static void narrow(tr_ir *ir, tr_node *axis, tr_node *begin, tr_node *end) {
    tr_builder b = tr_before(ir, axis);
    tr_node *inner = tr_joined_loop(axis), *origin = axis->in[0];
    if (inner) {
        tr_node *size = space_of(&b, inner);
        tr_builder row = tr_before(ir, inner);
        tr_node *index = tr_as_unsigned(&row, tr_binary(&row, TR_SUB, axis, origin));
        tr_node *passed = tr_binary(&row, TR_MUL, tr_cast(&row, TR_I64, index), size);
        narrow(ir, inner, tr_with_number(&row, TR_MAX, tr_binary(&row, TR_SUB, begin, passed), 0),
               tr_binary(&row, TR_MIN, tr_binary(&row, TR_SUB, end, passed), size));
        size = tr_as_unsigned(&b, size);
        begin = tr_binary(&b, TR_RAW_DIV, tr_as_unsigned(&b, begin), size);
        end = tr_as_unsigned(&b, tr_with_number(&b, TR_SUB, end, 1));
        end = tr_with_number(&b, TR_ADD, tr_binary(&b, TR_RAW_DIV, end, size), 1);
    }
    axis->in[1] = tr_index_for(&b, axis, end);
    axis->in[0] = tr_index_for(&b, axis, begin);
    axis->loop.parallel = axis->loop.joined = false;
    axis->loop.is_share = !inner;
    axis->loop.independent = !inner && !axis->loop.has_scratch && !axis->loop.may_meet;
}

/* On a GPU neighbouring threads take neighbouring iterations, so each works out its own indices. */
static void flatten(tr_ir *ir, tr_node *loop, tr_node *count) {
    tr_node *last = tr_innermost_axis(loop), *axes[TR_MAX_RANK];
    tr_loop info = last->loop;
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis)) {
        if (!axis->loop.size.below[TR_SPACE]) info.size.below[TR_SPACE] = 0;
        info.is_counted &= axis->loop.is_counted;
    }
    info.parallel = info.joined = false;
    info.is_share = true;
    info.independent = !info.has_scratch;

    if (last == loop) {
        loop->loop = info;
        return;
    }
    tr_builder b = tr_before(ir, loop);
    b = tr_open_for(&b, NULL, tr_const(ir, TR_I64, 0), count, 1);
    b.block->owner->loop = info;
    tr_add_remark(ir, last, "neighbouring threads take neighbouring values of '%s'", info.name);
    b.block->owner->loop.name = "iteration";
    int rank = 0;
    for (tr_node *axis = loop; axis; axis = tr_joined_loop(axis)) {
        axes[rank++] = axis;
        if (axis->loop.id != info.id)
            tr_add_remark(ir, axis, "parallel on the GPU, as one loop with '%s'", info.name);
    }
    tr_node *rest = tr_as_unsigned(&b, b.block->owner), *indices[TR_MAX_RANK];
    for (int k = rank - 1; k >= 0; k--) {
        tr_node *length = tr_as_unsigned(&b, tr_loop_length(&b, axes[k]));
        indices[k] = tr_index_for(&b, axes[k], k ? tr_binary(&b, TR_RAW_MOD, rest, length) : rest);
        rest = tr_binary(&b, TR_RAW_DIV, rest, length);
    }
    tr_move_rest(&b, last->body.first);
    for (int k = 0; k < rank; k++) tr_replace(ir, axes[k], indices[k]);
    tr_unlink(loop);
}

static void gather_reductions(tr_ir *ir, tr_node *task_node, const tr_accumulators *all) {
    tr_task *task = ir->tasks.items[task_node->index];
    tr_builder end = tr_at_end(ir, &task_node->body), after = tr_after(ir, task_node);
    task->reductions = TR_NEW(ir->cx, tr_reduction, all->count);
    for (int i = 0; i < all->count; i++) {
        const tr_accumulator *a = &all->items[i];
        task->reductions[i] = (tr_reduction){a->reducer, a->var->type};
        tr_node *partial = TR_ADD_NODE(&end, TR_PARTIAL, TR_VOID, tr_get(&end, a->var));
        tr_node *total = tr_add(&after, TR_TOTAL, a->var->type, 0, NULL);
        partial->index = total->index = i;
        partial->op = total->op = tr_reducer_op(a->reducer);
        tr_deposit(&after, a, total, true);
    }
}

static void outline(tr_ir *ir, tr_node *loop) {
    tr_builder b = tr_before(ir, loop);
    refuse_overflow(&b, loop);
    tr_node *task_node = TR_ADD_NODE(&b, TR_TASK, TR_VOID, space_of(&b, loop));
    tr_task *task = TR_NEW(ir->cx, tr_task, 1);
    task->max_threads = loop->loop.max_threads;
    task->granule = 1;
    task_node->index = ir->tasks.count;
    TR_PUSH(ir->cx, ir->tasks, task);

    b = tr_at_end(ir, &task_node->body);
    tr_move(&b, loop);
    b = tr_before(ir, loop);
    if (!tr_has_blocks(ir))
        tr_add_remark(ir, loop, "parallel: threads share its iterations when there is enough work");
    tr_accumulators all = tr_accumulate(&b, loop, TR_MAX_REDUCTIONS);
    task->reduction_count = all.count;
    tr_privatise_updates(&b, loop, task);
    if (tr_has_blocks(ir)) {
        flatten(ir, loop, task_node->in[0]);
    } else {
        tr_node *begin = tr_share_value(&b, TR_SHARE_BEGIN);
        narrow(ir, loop, begin, tr_share_value(&b, TR_SHARE_END));
    }
    gather_reductions(ir, task_node, &all);
}

static void outline_in_block(tr_ir *ir, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        const tr_node *update = tr_is_parallel(n) ? tr_misaligned_update(ir, n) : NULL;
        if (update)
            tr_serialise(ir, n,
                         tr_format(ir->cx, "'%s' is misaligned, so it can have no atomics",
                                   update->access.buffer->name));
        if (tr_is_parallel(n) && !tr_target_of(ir)->has_fences && tr_may_wait(ir, n))
            tr_serialise(ir, n, "an iteration may wait for another, which these threads cannot");
        if (tr_is_parallel(n)) {
            outline(ir, n);
            continue;
        }
        if (n->kind == TR_ATOMIC) {
            n->access.exclusive = true;
            tr_add_remark(ir, n, "'%s': no atomics, because one thread runs the loop",
                          n->access.buffer->name);
        }
        /* The number of the thread, in a loop that has become serial. */
        if (n->kind == TR_SHARE) tr_replace(ir, n, tr_const(ir, n->type, 0));
        outline_in_block(ir, &n->body);
        outline_in_block(ir, &n->other);
    }
}

void tr_outline_parallel_loops(tr_ir *ir) { outline_in_block(ir, &ir->body); }

static void capture_for(tr_ir *ir, tr_node *task) {
    TR_LIST(tr_node *) operands = {0};
    TR_PUSH(ir->cx, operands, task->in[0]);
    TR_EACH_INSIDE (n, &task->body) {
        for (int i = 0; i < n->count; i++) {
            tr_node *value = n->in[i];
            if (!value->block || value->note == task || tr_within(value, task)) continue;
            value->note = task;
            TR_PUSH(ir->cx, operands, value);
        }
    }
    task->in = operands.items;
    task->count = operands.count;
}

void tr_capture_values(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        n->note = NULL;
        if (n->kind == TR_TASK) capture_for(ir, n);
    }
}
