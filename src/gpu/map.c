/* Grid-stride loops: deal a task's iterations out to a GPU's threads. Neighbouring threads take
 * neighbouring iterations, so that a warp's accesses fall in few memory sectors. The code is right
 * for any number of blocks. */
#include "gpu/map.h"

enum {
    SMALL_BLOCK = 64, /* Spreads a small loop over more processors. */
    MAX_COPIED_NODES = 200,
    ITEMS_PER_COPY = 16, /* Iterations per thread, to make a private copy worth merging. */
};

tr_builder tr_open_offsets(tr_builder *b, tr_node *begin, tr_node *end, tr_node *stride,
                           tr_node **offset) {
    tr_node *next = tr_variable(b, "offset", begin);
    tr_builder done = tr_open(b, TR_BLOCK), turn = tr_open(&done, TR_LOOP);
    turn.block->owner->loop.gpu.ends_on_failure = true;
    *offset = tr_get(&turn, next);
    tr_exit_if(&turn, tr_binary(&turn, TR_GE, *offset, end), done.block->owner);
    /* A narrow offset stops at the end, so that it cannot wrap. */
    if (stride->type == TR_U32)
        stride = tr_binary(&turn, TR_MIN, stride, tr_binary(&turn, TR_SUB, end, *offset));
    tr_set(&turn, next, tr_binary(&turn, TR_ADD, *offset, stride));
    return turn;
}

tr_builder tr_open_turns(tr_mapping *m, tr_node *tile, tr_node *within, tr_node *end,
                         tr_node **offset) {
    tr_builder *b = &m->b;
    tr_node *part = tr_cast(b, tile->type, tr_share_value(b, TR_SHARE_PART));
    tr_node *first = tr_binary(b, TR_ADD, tr_binary(b, TR_MUL, part, tile), within);
    tr_node *stride =
        tr_binary(b, TR_MUL, tr_cast(b, tile->type, tr_share_value(b, TR_SHARE_PARTS)), tile);
    return tr_open_offsets(b, first, end, stride, offset);
}

void tr_place_body(tr_builder *b, tr_node *loop, tr_node *offset) {
    tr_node *index = tr_index_for(b, loop, offset);
    tr_move_rest(b, loop->body.first);
    tr_replace(b->ir, loop, index);
}

void tr_divide_threads(tr_mapping *m, int items) {
    tr_builder host = tr_before(m->ir, m->task_node);
    tr_node *rounded = tr_with_number(&host, TR_ADD, m->task_node->in[0], items - 1);
    m->task_node->in[0] = tr_with_number(&host, TR_SHR, rounded, __builtin_ctz((unsigned)items));
}

bool tr_is_short_and_straight(const tr_node *loop) {
    int size = 0;
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_has(n, TR_REPEATS) || ++size > MAX_COPIED_NODES) return false;
    return true;
}

void tr_deal_out(tr_ir *ir, tr_node *inner, tr_node *first, tr_node *stride, int items) {
    tr_builder b = tr_before(ir, inner);
    tr_node *offset,
        *trips = tr_cast(&b, first->type, tr_trip_count(&b, inner->in[0], inner->in[1]));
    b = tr_open_offsets(&b, first, trips, tr_with_number(&b, TR_MUL, stride, items), &offset);
    tr_run_batch(&b, inner, items, offset, stride, trips);
}

tr_node *tr_restart_accumulator(tr_ir *ir, tr_node *inner, tr_node *var) {
    tr_builder b = tr_before(ir, inner);
    tr_node *start = tr_get(&b, var);
    tr_set(&b, var,
           tr_const(ir, var->type,
                    tr_identity(((const tr_variation *)var->note)->reducer, var->type)));
    return start;
}

/* A user's schedule may have added any number of iterations that do nothing. */
static tr_type offset_type(const tr_mapping *m) {
    bool fits =
        tr_types[m->loop->type].bits <= 32 || (m->loop->loop.is_counted && !m->ir->schedule);
    return fits && tr_target_of(m->ir)->has_only_words ? TR_U32 : TR_I64;
}

static void map_to_single_threads(tr_mapping *m) {
    /* A small loop needs its threads more. */
    int items = tr_leaves_gpu_idle(m->loop) || m->loop->loop.has_scratch
                    ? 1
                    : tr_batch_size(m->ir, m->loop);
    tr_type type = offset_type(m);
    tr_node *block = tr_const(m->ir, type, (tr_bits)m->task->block_size), *offset;
    tr_node *count = tr_cast(&m->b, type, m->task_node->in[0]),
            *thread = tr_cast(&m->b, type, m->thread);
    tr_builder b =
        tr_open_turns(m, tr_with_number(&m->b, TR_MUL, block, items), thread, count, &offset);
    tr_add_remark(m->ir, m->loop,
                  "one iteration to a thread, neighbours together, so that accesses coalesce");
    tr_run_batch(&b, m->loop, items, offset, block, count);
    tr_divide_threads(m, items);
}

/* ---- Private copies, in a block's shared memory ---- */

static tr_builder each_element(const tr_mapping *m, tr_builder *b, const tr_buffer *array) {
    tr_node *size = array->extents[0];
    for (int axis = 1; axis < array->rank; axis++)
        size = tr_binary(b, TR_MUL, size, array->extents[axis]);
    return tr_open_for(b, "bin", tr_cast(b, size->type, m->thread), size, m->task->block_size);
}

static void redirect_to_copy(tr_ir *ir, tr_node *update, const tr_buffer *copy) {
    const tr_buffer *array = update->access.buffer;
    tr_builder b = tr_before(ir, update);
    tr_node *bin = tr_const(ir, ir->index_type, 0);
    for (int axis = 0; axis < array->rank; axis++)
        bin = tr_binary(&b, TR_ADD, tr_binary(&b, TR_MUL, bin, array->extents[axis]),
                        tr_cast(&b, ir->index_type, update->in[axis]));
    update->in[1] = update->in[array->rank];
    update->in[0] = bin;
    update->count = 2;
    update->access = (tr_access){.buffer = copy};
}

static void use_block_copy(tr_mapping *m, int index) {
    tr_reduction r = m->task->targets[index].reduction;
    const tr_buffer *array = NULL;
    tr_buffer *copy = NULL;
    TR_EACH_INSIDE (n, &m->loop->body) {
        if (!tr_is_access(n) || n->access.copy != index + 1) continue;
        array = n->access.buffer;
        if (!copy)
            copy = tr_add_stack_buffer(m->ir, tr_format(m->ir->cx, "%s_copy", array->name), r.type,
                                       TR_MAX_BLOCK_COPY_BYTES / tr_types[r.type].bytes);
        redirect_to_copy(m->ir, n, copy);
    }
    if (!copy) return;
    copy->per_block = true;
    tr_node *identity = tr_const(m->ir, r.type, tr_identity(r.reducer, r.type));
    tr_builder fill = each_element(m, &m->b, array);
    tr_access_at(&fill, TR_STORE, copy, &fill.block->owner, identity);
    tr_add(&m->b, TR_BARRIER, TR_VOID, 0, NULL);

    tr_builder after = tr_after(m->ir, m->loop);
    tr_add(&after, TR_BARRIER, TR_VOID, 0, NULL);
    tr_builder merge = each_element(m, &after, array);
    tr_node *bin = merge.block->owner, *total = tr_access_at(&merge, TR_LOAD, copy, &bin, NULL);
    tr_builder changed = tr_open_if(&merge, tr_is_not_identity(&merge, r.reducer, total));
    /* The array is dense, so its last index may run on past that axis. */
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        indices[axis] = axis + 1 < array->rank ? tr_number(&changed, bin, 0) : bin;
    tr_access_at(&changed, TR_ATOMIC, array, indices, total)->op = tr_reducer_op(r.reducer);
}

/* ---- Memory in which threads may meet without atomics ---- */

/* They meet in a flag that one sets and another reads, and in the word around a narrow atomic. */
static bool has_meetings(const tr_mapping *m, int group) {
    const tr_buffer *buffer = m->ir->buffers.items[group];
    bool loads = false, stores = false, watched = false, narrow = false;
    TR_EACH_INSIDE (n, &m->loop->body) {
        if (!tr_in_group(m->ir, n, group)) continue;
        loads |= n->kind == TR_LOAD;
        stores |= n->kind == TR_STORE;
        watched |= n->access.watched;
        narrow |= n->kind == TR_ATOMIC && !n->access.exclusive && tr_types[n->type].bits < 32;
    }
    bool is_shared_local = buffer->slot < 0 && !buffer->on_stack;
    return (stores && (watched || (loads && is_shared_local))) || (narrow && (loads || stores));
}

/* In CUDA, plain accesses that race are undefined, and may stay in a register or a stale cache. */
static void watch_meetings(const tr_mapping *m) {
    for (int group = 0; group < m->ir->buffers.count; group++) {
        if (!has_meetings(m, group)) continue;
        TR_EACH_INSIDE (n, &m->loop->body)
            if (tr_in_group(m->ir, n, group)) n->access.watched = true;
    }
}

/* ---- The task ---- */

static int block_size_for(const tr_mapping *m, int chosen) {
    int asked = m->loop->loop.block_dim;
    if (asked) return tr_whole_warps(m->ir, asked);
    return chosen ? chosen : tr_leaves_gpu_idle(m->loop) ? SMALL_BLOCK : TR_USUAL_BLOCK;
}

static void map_task(tr_ir *ir, tr_node *task_node) {
    tr_mapping m = {ir, task_node, task_node->body.first,
                    .task = ir->tasks.items[task_node->index]};
    while (m.loop && !(m.loop->kind == TR_FOR && m.loop->loop.is_share)) m.loop = m.loop->next;
    int chosen = ir->block_sizes ? ir->block_sizes[task_node->index] : 0;
    m.task->block_size = m.loop ? block_size_for(&m, chosen) : tr_target_of(ir)->warp;
    if (!m.loop) return; /* It had no effect. */
    m.task->block_is_fixed = m.loop->loop.block_dim || tr_leaves_gpu_idle(m.loop);
    tr_add_remark(ir, m.loop, "parallel on the GPU, in blocks of %d threads: %s",
                  m.task->block_size,
                  m.loop->loop.block_dim       ? "block_dim, in whole warps"
                  : tr_leaves_gpu_idle(m.loop) ? "the loop is small"
                                               : "what keeps most threads resident");
    m.b = tr_before(ir, m.loop);
    m.thread = tr_share_value(&m.b, TR_SHARE_THREAD);
    watch_meetings(&m);
    for (int k = 0; k < m.task->target_count; k++) use_block_copy(&m, k);
    if (tr_map_to_blocks(&m)) return;
    if (m.loop->loop.has_scratch || !tr_target_of(ir)->has_warps ||
        (!tr_map_to_groups(&m) && !tr_map_to_packs(&m)))
        map_to_single_threads(&m);

    if (m.task->target_count) tr_divide_threads(&m, ITEMS_PER_COPY);
}

void tr_map_to_threads(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_TASK) map_task(ir, n);
        if (tr_has(n, TR_REPEATS) && n->loop.id && !n->loop.is_share)
            tr_add_remark(ir, n, "runs in order in %s",
                          tr_enclosing_task(n) ? "each thread" : "one thread of the GPU");
    }
}
