/* Privatisation: choose, for each array that a parallel loop updates, the cheapest way to keep
 * threads from meeting in it.
 *   an owner per element   out[i] += x          is a plain update
 *   private copies         bins[k] += 1         goes to the thread's own bins, added up afterwards
 *   a range per thread     big[k] += x          every thread sees every k, and takes its own
 *   otherwise              a true atomic */
#include "lower/lower.h"

#include "analysis/dependence.h"
#include "analysis/gathers.h"
#include "analysis/thresholds.h"
#include "ir/tree.h"

/* With a range each, every thread runs every iteration, so one must be cheap beside its cache miss. */
enum { MAX_RANGE_OP_COST = 16 };
enum { SPARE_ELEMENTS = 256 }; /* Each range of an array too large for copies has far more. */

typedef struct {
    tr_ir *ir;
    tr_builder *start; /* Of the task. */
    tr_node *loop;
    tr_task *task;
    int group;
    tr_node *first; /* Update of the group. */
} planner;

#define EACH_UPDATE(n, p)                                                                          \
    TR_EACH_INSIDE (n, &(p)->loop->body)                                                           \
        if ((n)->kind == TR_ATOMIC && tr_in_group((p)->ir, n, (p)->group))

static void say(const planner *p, const char *strategy) {
    tr_add_remark(p->ir, p->first, "'%s': %s", p->first->access.buffer->name, strategy);
}

static bool is_owned(const planner *p, unsigned flags) {
    return tr_is_owned_in_nest(p->ir, p->group, flags, p->loop);
}

/* Marks what a `while` reads that another iteration may write. Returns whether there is any. */
static bool watch_reads(const planner *p) {
    bool any = false;
    const tr_buffer *buffer = p->ir->buffers.items[p->group];
    if (buffer->on_stack || buffer->is_private) return false;
    if (!tr_contains(&p->loop->body, TR_LOOP) || is_owned(p, TR_READS | TR_WRITES)) return false;
    TR_EACH_INSIDE (n, &p->loop->body) {
        if (!tr_in_group(p->ir, n, p->group) || !n->uses || !tr_is_in_while(n, p->loop)) continue;
        n->access.watched = any = true;
    }
    return any;
}

bool tr_may_wait(tr_ir *ir, tr_node *loop) {
    tr_node **writers = tr_writers(ir, loop);
    for (int group = 0; group < ir->buffers.count; group++)
        if (writers[group] && watch_reads(&(planner){ir, .loop = loop, .group = group}))
            return true;
    return false;
}

static bool uses_one_buffer(const planner *p) {
    EACH_UPDATE(n, p)
    if (n->access.buffer != p->first->access.buffer) return false;
    return !p->ir->layouts[p->group].tangled;
}

static bool can_repeat_iterations(const planner *p) {
    TR_EACH_INSIDE (n, &p->loop->body) {
        bool is_ours = tr_in_group(p->ir, n, p->group);
        if (is_ours ? !tr_commutes(n) : tr_has(n, TR_WRITES)) return false;
        if (tr_prints(p->ir, n) || n->kind == TR_LOOP) return false;
        if (n->kind == TR_OP && tr_ops[n->op].cost > MAX_RANGE_OP_COST) return false;
    }
    return !p->task->reduction_count && p->first->access.buffer->rank && uses_one_buffer(p) &&
           !tr_has_blocks(p->ir);
}

/* What atomics would cost, less the cost of all else. */
static double excess_of_atomics(const tr_block *block) {
    double excess = 0;
    TR_EACH (n, block) {
        double inside =
            tr_is_rare(n) ? 0 : excess_of_atomics(&n->body) + excess_of_atomics(&n->other);
        int64_t trips = tr_constant_trips(n);
        excess += inside * (trips >= 0 ? (double)trips : tr_has(n, TR_REPEATS) ? USUAL_TRIPS : 1);
        if (n->kind == TR_ATOMIC && !n->access.exclusive) excess += ATOMIC_COST;
        excess -= n->kind == TR_OP ? tr_ops[n->op].cost : tr_is_access(n) ? LOAD_COST : 0;
    }
    return excess;
}

/* Few threads can have large copies. A loop that is mostly other work is better off with them all,
 * and one with few updates for each element is better off with ranges. */
static bool repays_large_copies(const planner *p) {
    if (tr_has_blocks(p->ir)) return false;
    EACH_UPDATE(n, p)
    if (n->access.crowded) return true;
    return !can_repeat_iterations(p) && excess_of_atomics(&p->loop->body) > 0;
}

static bool are_in_other_slices(const tr_node *a, const tr_node *b) {
    for (int axis = 0; axis < a->access.buffer->rank; axis++) {
        tr_slice_index x = tr_slice_of(a->in[axis]), y = tr_slice_of(b->in[axis]);
        if (x.argument && x.argument == y.argument && x.offset != y.offset) return true;
    }
    return false;
}

/* Whether the updates commute, and all other accesses are to other slices, as `t + 1` is from `t`. */
static bool can_wait(const planner *p) {
    if (tr_group_reducer(p->ir, p->group, p->loop)) return true;
    EACH_UPDATE(update, p) {
        if (!tr_commutes(update) || tr_commutes(update) != tr_commutes(p->first)) return false;
        TR_EACH_INSIDE (n, &p->loop->body)
            if (tr_in_group(p->ir, n, p->group) && n->kind != TR_ATOMIC &&
                (n->access.buffer != update->access.buffer || !are_in_other_slices(n, update)))
                return false;
    }
    return true;
}

static const char *why_no_copies(const planner *p) {
    const tr_layout *layout = tr_layout_of(p->ir, p->first);
    if (!can_wait(p))
        return "the old value is used, or the array is also read or changed in another way";
    if (p->loop->loop.gpu.takes_blocks) return "shared memory is left to the schedule";
    if (p->first->type == TR_F16) return "f16 arrays get no private copies";
    if (!uses_one_buffer(p)) return "its memory overlaps";
    if (layout->oversized && !repays_large_copies(p)) return "it is too large for private copies";
    int last = p->first->access.buffer->rank - 1;
    if (tr_has_blocks(p->ir) && (last < 0 || !layout->c_order || layout->unit_axis != last))
        return "it is not dense in C's order";
    if (!layout->c_order && !layout->gapless) return "it has gaps, so it gets no private copies";
    if (p->task->target_count == tr_target_of(p->ir)->most_copies ||
        p->first->access.buffer->slot < 0)
        return "too many other arrays are updated";
    return NULL;
}

static void use_copies(const planner *p) {
    const tr_buffer *buffer = p->first->access.buffer;
    tr_reduction reduction = {tr_commutes(p->first), buffer->type};
    p->task->targets[p->task->target_count++] = (tr_target){reduction, buffer->slot, buffer->rank};
    EACH_UPDATE(n, p) {
        n->access.exclusive = !tr_has_blocks(p->ir);
        n->access.copy = p->task->target_count;
    }
    say(p, tr_format(p->ir->cx,
                     "a private copy per %s, merged at the end, because iterations may meet in it",
                     tr_has_blocks(p->ir) ? "block, in shared memory" : "thread"));
}

/* The test is as good as random, and a mispredicted branch would stop cache misses from
 * overlapping. So where it can, another thread's update becomes one that changes nothing, in
 * one of our first elements: in a single one, each would wait for the last. A view with gaps may be so short that some threads have no element. */
static void keep_if(tr_builder *b, tr_node *update, tr_node *is_mine, tr_node *first) {
    tr_reducer reducer = tr_commutes(update);
    if (update->access.buffer->rank > 1 || !tr_layout_of(b->ir, update)->c_order ||
        (update->op == TR_SUB && tr_is_float(update->type))) {
        tr_builder mine = tr_open_if(b, is_mine);
        tr_move(&mine, update);
        return;
    }
    tr_node *index = update->in[0], *offset = tr_with_number(b, TR_AND, index, SPARE_ELEMENTS - 1);
    tr_node *spare = tr_binary(b, TR_ADD, tr_cast(b, index->type, first), offset);
    update->in[0] = tr_select(b, is_mine, index, spare);
    update->in[1] = tr_select(b, is_mine, update->in[1],
                              tr_const(b->ir, update->type, tr_identity(reducer, update->type)));
}

static void use_ranges(const planner *p) {
    const tr_buffer *buffer = p->first->access.buffer;
    int axis = tr_layout_of(p->ir, p->first)->unit_axis == 0 ? buffer->rank - 1 : 0;
    tr_builder *b = p->start;
    tr_node *extent = tr_cast(b, TR_I64, buffer->extents[axis]);
    tr_node *size = tr_binary(b, TR_RAW_DIV, extent, tr_share_value(b, TR_SHARE_PARTS));
    size = tr_with_number(b, TR_ADD, size, 1);
    tr_node *begin = tr_binary(b, TR_MUL, size, tr_share_value(b, TR_SHARE_PART));
    for (tr_node *n = p->first, *next; n; n = next) {
        next = tr_following(n, &p->loop->body);
        if (!tr_in_group(p->ir, n, p->group)) continue;
        tr_builder here = tr_before(p->ir, n);
        tr_node *index = tr_as_unsigned(&here, n->in[axis]);
        tr_node *offset = tr_binary(&here, TR_SUB, index, tr_cast(&here, index->type, begin));
        keep_if(&here, n, tr_binary(&here, TR_LT, offset, tr_cast(&here, index->type, size)),
                begin);
        n->access.exclusive = true;
    }
    p->task->by_owner = true;
    say(p, "each thread keeps the updates to its own range, because it is too large for private "
           "copies");
}

/* A launch too small for threads needs no atomics, and which it is shows only at run time. */
static void use_atomics(const planner *p, const char *reason) {
    say(p, tr_format(p->ir->cx, "atomic instructions, because %s", reason));
    if (tr_has_blocks(p->ir)) return;
    tr_node *alone = tr_with_number(p->start, TR_EQ, tr_share_value(p->start, TR_SHARE_PARTS), 1);
    EACH_UPDATE(n, p) {
        if (!tr_op_reducer(n->op) || tr_operand_value(n)->type != n->type) continue;
        tr_builder b = tr_before(p->ir, n);
        tr_node *old = tr_declare(&b, "old", n->type);
        tr_builder plain = tr_open_if(&b, alone), atomic = tr_open_else(&plain);
        tr_node *exclusive = tr_clone_node(&plain, n, n->count, n->in);
        exclusive->access.exclusive = true;
        tr_set(&plain, old, exclusive);
        tr_set(&atomic, old, tr_clone_node(&atomic, n, n->count, n->in));
        tr_replace(p->ir, n, tr_get(&b, old));
    }
}

static void protect_group(planner *p, bool watched) {
    bool is_settled = true;
    EACH_UPDATE(n, p) is_settled &= n->access.exclusive;
    if (!watched && (is_settled || is_owned(p, TR_WRITES))) {
        EACH_UPDATE(n, p) n->access.exclusive = true;
        say(p, "no atomics, because each iteration owns the elements that it updates");
        return;
    }
    const char *reason = why_no_copies(p);
    if (!reason)
        use_copies(p);
    else if (tr_layout_of(p->ir, p->first)->oversized && can_repeat_iterations(p))
        use_ranges(p);
    else
        use_atomics(p, reason);
}

/* The lowering of sparse trees has chosen these already. */
static void use_block_copies(tr_node *loop, tr_task *task) {
    const tr_target *known[TR_MAX_TARGETS] = {0};
    TR_EACH_INSIDE (n, &loop->body) {
        const tr_placement *p = tr_is_access(n) ? n->access.buffer->placement : NULL;
        if (!p || !p->copy) continue;
        int k = 0;
        while (k < task->target_count && known[k] != p->copy) k++;
        if (k == task->target_count) task->targets[task->target_count++] = *(known[k] = p->copy);
        n->access.copy = k + 1;
    }
}

void tr_privatise_updates(tr_builder *b, tr_node *loop, tr_task *task) {
    use_block_copies(loop, task);
    tr_node **writers = tr_writers(b->ir, loop);
    for (int group = 0; group < b->ir->buffers.count; group++) {
        planner p = {b->ir, b, loop, task, group, NULL};
        if (!writers[group] || writers[group]->access.copy) continue;
        bool watched = watch_reads(&p);
        tr_innermost_axis(loop)->loop.waits |= watched;
        EACH_UPDATE(n, &p)
        if (!p.first) p.first = n;
        if (p.first) protect_group(&p, watched);
    }
}
