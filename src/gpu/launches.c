/* Kernel fission: cut a kernel into launches, each of one CUDA kernel.
 *     serial 0; task 0; serial 1; task 1; serial 2
 * Serial code that only computes, from arguments and from arrays that the kernel never writes, is
 * replayed by every thread of each later launch; so are the branches around tasks. The rest runs
 * once: in a launch of one thread or, after a reduction, in the thread that finishes it. What it
 * leaves for later launches goes through shared scalars. */
#include "gpu/gpu.h"

#include "analysis/dependence.h"
#include "ir/walk.h"

typedef struct {
    tr_ir *ir;
    const tr_buffer ***saved; /* By id: where a node that runs once leaves its outputs. */
    int task_count;
    /* The launch being built. */
    int task, own_part; /* The task that it runs, and the serial part that it runs; or -1. */
    int part;           /* The serial part that the walk has reached. */
    tr_node *launch, *end, *leader, **totals;
    bool has_work, only_leader;
} splitter;

/* ---- Preparing ---- */

static bool is_touched_by_a_task(const tr_ir *ir, const tr_buffer *buffer) {
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_access(n) && n->access.buffer == buffer && tr_enclosing_task(n)) return true;
    return false;
}

/* A local that was only reduced into need not be in memory any more, and then setting it is
 * free. */
static void keep_in_variable(tr_ir *ir, const tr_buffer *buffer) {
    tr_builder start = tr_at_start(ir, &ir->body);
    tr_node *var = tr_declare(&start, buffer->name, buffer->type);
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_access(n) || n->access.buffer != buffer) continue;
        tr_builder b = tr_before(ir, n);
        if (n->kind == TR_STORE) tr_set(&b, var, n->in[0]);
        tr_replace(ir, n, n->kind == TR_LOAD ? tr_get(&b, var) : NULL);
    }
}

/* Later launches cannot replay a loop, so one that leaves a block around it only says which. */
static void keep_exits_inside(tr_ir *ir, tr_node *loop) {
    tr_builder b = tr_before(ir, loop), after = tr_after(ir, loop);
    tr_node *way_out = tr_declare(&b, "way_out", TR_I32);
    tr_builder inside = tr_open(&b, TR_BLOCK);
    tr_move(&inside, loop);
    int ways = 0;
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind != TR_EXIT || tr_within(n->target, loop)) continue;
        tr_builder here = tr_before(ir, n);
        tr_set(&here, way_out, tr_const(ir, TR_I32, (tr_bits)++ways));
        tr_exit_if(&after, tr_with_number(&after, TR_EQ, tr_get(&after, way_out), ways), n->target);
        n->target = inside.block->owner;
    }
}

static bool holds_a_task(const tr_node *n) {
    return tr_contains(&n->body, TR_TASK) || tr_contains(&n->other, TR_TASK);
}

/* A branch or block that launches go into, instead of taking it as one piece. */
static bool is_spine(const tr_node *n) {
    return (n->kind == TR_IF || n->kind == TR_BLOCK) && (holds_a_task(n) || tr_escapes(n));
}

static void prepare_loops(tr_ir *ir, const tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (tr_has(n, TR_REPEATS) && tr_escapes(n)) keep_exits_inside(ir, n);
        if (!is_spine(n)) continue;
        prepare_loops(ir, &n->body);
        prepare_loops(ir, &n->other);
    }
}

/* ---- Building one launch ---- */

static bool can_replay(const tr_ir *ir, const tr_node *n) {
    TR_EACH (inner, &n->body)
        if (!can_replay(ir, inner)) return false;
    TR_EACH (inner, &n->other)
        if (!can_replay(ir, inner)) return false;
    if (n->kind == TR_LOAD) return tr_is_constant_array(ir, n->access.buffer);
    if (n->kind == TR_EXIT || n->kind == TR_BOUNDS || tr_fails(ir, n)) return true;
    return !tr_has(n, TR_EFFECT | TR_REPEATS) && n->kind != TR_TOTAL;
}

static bool can_fail(const tr_ir *ir, const tr_node *n) {
    return n->kind == TR_BOUNDS || n->kind == TR_REPORT || tr_contains_any(&n->body, TR_EFFECT) ||
           tr_contains_any(&n->other, TR_EFFECT);
}

/* The note on each node of the original is its counterpart in this launch. */
static tr_node *counterpart(tr_node *n) { return n->block ? n->note : n; }

static tr_node *copy_head(tr_builder *b, tr_node *n) {
    tr_node *copy = n->note = tr_clone_node(b, n, n->count, n->in);
    for (int i = 0; i < n->count; i++) copy->in[i] = counterpart(n->in[i]);
    if (tr_has_target(n)) copy->target = counterpart(n->target);
    return copy;
}

static void copy_nodes(tr_builder b, const tr_block *block);

static void copy_whole(tr_builder *b, tr_node *n) {
    tr_node *copy = copy_head(b, n);
    copy_nodes(tr_at_end(b->ir, &copy->body), &n->body);
    copy_nodes(tr_at_end(b->ir, &copy->other), &n->other);
}

static void copy_nodes(tr_builder b, const tr_block *block) {
    TR_EACH (n, block) copy_whole(&b, n);
}

static void add_assigned(tr_ir *ir, tr_nodes *outputs, const tr_node *n, const tr_block *block) {
    TR_EACH_INSIDE (set, block) {
        if (set->kind != TR_SET || tr_within(set->target, n)) continue;
        int i = 0;
        while (i < outputs->count && outputs->items[i] != set->target) i++;
        if (i == outputs->count) TR_PUSH(ir->cx, *outputs, set->target);
    }
}

/* The node itself if it is a value, and the outer variables that it assigns. */
static tr_nodes outputs_of(splitter *s, tr_node *n) {
    tr_nodes outputs = {0};
    if (n->type && n->kind != TR_FOR) TR_PUSH(s->ir->cx, outputs, n);
    add_assigned(s->ir, &outputs, n, &n->body);
    add_assigned(s->ir, &outputs, n, &n->other);
    if (!s->saved[n->id]) s->saved[n->id] = TR_NEW(s->ir->cx, const tr_buffer *, outputs.count);
    return outputs;
}

static void restore(splitter *s, tr_builder *b, tr_node *n) {
    tr_nodes outputs = outputs_of(s, n);
    for (int i = 0; i < outputs.count; i++) {
        tr_node *value = tr_access_at(b, TR_LOAD, s->saved[n->id][i], NULL, NULL);
        if (outputs.items[i] == n)
            n->note = value;
        else
            tr_set(b, counterpart(outputs.items[i]), value);
    }
}

static bool is_last_launch(const splitter *s) { return s->own_part == s->task_count; }

static void run_once(splitter *s, tr_builder *b, tr_node *n) {
    s->has_work = true;
    if (s->leader && !s->only_leader)
        tr_exit_if(b, tr_unary(b, TR_NOT, tr_get(b, s->leader)), s->end);
    s->only_leader = true;
    if (n->kind == TR_TOTAL && s->totals)
        n->note = s->totals[n->index];
    else
        copy_whole(b, n);
    tr_nodes outputs = outputs_of(s, n);
    for (int i = 0; i < outputs.count && !is_last_launch(s); i++) {
        tr_node *output = counterpart(outputs.items[i]);
        bool is_variable = outputs.items[i] != n;
        s->saved[n->id][i] =
            tr_add_shared_scalar(s->ir, is_variable ? output->var.name : "saved", output->type);
        tr_access_at(b, TR_STORE, s->saved[n->id][i], NULL,
                     is_variable ? tr_get(b, output) : output);
    }
}

static tr_node *is_zero(tr_builder *b, tr_share_field field) {
    return tr_with_number(b, TR_EQ, tr_share_value(b, field), 0);
}

/* The block that finishes last gathers all the partial results, and its first thread goes on,
 * unless a failure has left them incomplete. */
static void finish_reductions(splitter *s, tr_builder *b, const tr_node *task_node) {
    const tr_task *task = s->ir->tasks.items[task_node->index];
    tr_exit_if(b, is_zero(b, TR_SHARE_IS_LAST), s->end);
    if (tr_may_fail(s->ir, task_node))
        tr_exit_if(b, tr_cast(b, TR_BOOL, tr_share_value(b, TR_SHARE_STOPPED)), s->end);
    s->totals = TR_NEW(s->ir->cx, tr_node *, task->reduction_count);
    for (int k = 0; k < task->reduction_count; k++) {
        s->totals[k] = tr_add(b, TR_TOTAL, task->reductions[k].type, 0, NULL);
        s->totals[k]->index = k;
        s->totals[k]->op = tr_reducer_op(task->reductions[k].reducer);
    }
    tr_set(b, s->leader, is_zero(b, TR_SHARE_THREAD));
}

/* Returns whether the launch goes on past this task. */
static bool pass_task(splitter *s, tr_builder *b, tr_node *n) {
    if (s->part == s->own_part) return false;
    if (s->part++ != s->task) return true;
    s->has_work = true;
    s->launch->index = n->index;
    s->launch->at = n->at;
    if (tr_is_known_on_host(n->in[0])) s->ir->task_threads[n->index] = n->in[0];

    copy_nodes(*b, &n->body);
    if (s->own_part >= 0) finish_reductions(s, b, n);
    return s->own_part >= 0;
}

static bool walk(splitter *s, tr_builder b, const tr_block *block) {
    TR_EACH (n, block) {
        if (n->kind == TR_TASK) {
            if (!pass_task(s, &b, n)) return false;
        } else if (is_spine(n)) {
            tr_node *copy = copy_head(&b, n);
            if (!walk(s, tr_at_end(s->ir, &copy->body), &n->body) ||
                !walk(s, tr_at_end(s->ir, &copy->other), &n->other))
                return false;
        } else if (can_replay(s->ir, n)) {
            s->has_work |= s->part == s->own_part && is_last_launch(s) && can_fail(s->ir, n);
            copy_whole(&b, n);
        } else if (s->part == s->own_part) {
            run_once(s, &b, n);
        } else {
            restore(s, &b, n);
        }
    }
    s->only_leader = false; /* Other threads may come to what follows by another way. */
    return true;
}

static void add_launch(splitter *s, tr_block *launches, int task, int own_part) {
    tr_builder b = tr_at_end(s->ir, launches);
    *s = (splitter){s->ir, s->saved, s->task_count,
                    task,  own_part, .launch = tr_add(&b, TR_TASK, TR_VOID, 0, NULL)};
    s->launch->index = -1;
    b = tr_at_end(s->ir, &s->launch->body);
    b = tr_open(&b, TR_BLOCK);
    s->end = b.block->owner;
    if (task >= 0 && own_part >= 0)
        s->leader = tr_variable(
            &b, "leader",
            tr_binary(&b, TR_AND, is_zero(&b, TR_SHARE_PART), is_zero(&b, TR_SHARE_THREAD)));
    walk(s, b, &s->ir->body);
    if (!s->has_work) tr_unlink(s->launch);
}

void tr_split_into_launches(tr_ir *ir) {
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *buffer = ir->buffers.items[i];
        if (buffer->slot < 0 && !buffer->rank && !is_touched_by_a_task(ir, buffer))
            keep_in_variable(ir, buffer);
    }
    tr_simplify(ir);
    prepare_loops(ir, &ir->body);

    ir->task_threads = TR_NEW(ir->cx, const tr_node *, ir->tasks.count);
    tr_nodes tasks = {0};
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_TASK) TR_PUSH(ir->cx, tasks, n);
    splitter s = {ir, TR_NEW(ir->cx, const tr_buffer **, ir->node_count),
                  .task_count = tasks.count};
    tr_block launches = {0};
    add_launch(&s, &launches, -1, 0);
    for (int k = 0; k < tasks.count; k++) {
        bool finishes = ir->tasks.items[tasks.items[k]->index]->reduction_count > 0 &&
                        tr_target_of(ir)->has_fences;
        add_launch(&s, &launches, k, finishes ? k + 1 : -1);
        if (!finishes) add_launch(&s, &launches, -1, k + 1);
    }
    ir->body = (tr_block){0};
    tr_builder b = tr_at_end(ir, &ir->body);
    tr_move_rest(&b, launches.first);
}
