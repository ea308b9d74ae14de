/* Questions about nodes, and the kernel's tables. */
#include "ir/build.h"
#include "runtime/device.h"

#define AS_ROW(id, name, levels, flags) [TR_##id] = {name, levels, flags},
const struct tr_kind_info tr_kinds[] = {TR_KINDS(AS_ROW)};

const tr_target_info tr_targets[] = {
    [TR_CPU] = {.has_vectors = true,
                .atomic_bits = 8,
                .has_float_atomics = true,
                .has_fences = true,
                .most_copies = TR_MAX_TARGETS},
    [TR_CUDA] = {.has_blocks = true,
                 .atomic_bits = 32,
                 .has_float_atomics = true,
                 .has_fences = true,
                 .most_copies = TR_MAX_BLOCK_COPIES,
                 .has_warps = true,
                 .warp = TR_WARP,
                 .largest_block = 1024,
                 .shared_bytes = 46 << 10,
                 .most_slots = TR_MAX_PARAM_WORDS - TR_SLOT_PARAMS},
    /* What every adapter has. Of its 16 KB of shared memory, some is left for reductions. */
    [TR_WEBGPU] = {.has_blocks = true,
                   .atomic_bits = 32,
                   .most_copies = 1,
                   .has_only_words = true,
                   .warp = TR_WARP,
                   .largest_block = 256,
                   .shared_bytes = 12 << 10,
                   .most_slots = 8000},
};

int tr_whole_warps(const tr_ir *ir, int64_t threads) {
    int warp = tr_target_of(ir)->warp;
    return ((int)TR_MIN(threads, tr_target_of(ir)->largest_block) + warp - 1) / warp * warp;
}

bool tr_same(const tr_node *a, const tr_node *b) {
    return a == b || (a->kind == TR_CONST && b->kind == TR_CONST && a->bits == b->bits);
}

bool tr_same_indices(const tr_node *access, const tr_node *other) {
    if (access->access.buffer != other->access.buffer) return false;
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        if (!tr_same(access->in[axis], other->in[axis])) return false;
    return true;
}

tr_bits tr_given_value(const tr_node *n, const tr_bits *slots) {
    if (n->kind == TR_CONST) return n->bits;
    return slots[n->kind == TR_PARAM ? n->param.slot : n->access.buffer->slot + 1 + n->access.axis];
}

tr_node *tr_operand_value(const tr_node *n) {
    return n->in[tr_is_access(n) ? n->access.buffer->rank : 0];
}

bool tr_is_int(const tr_node *n, int64_t value) {
    if (n->kind == TR_SPLAT) n = n->in[0];
    return n->kind == TR_CONST && !tr_is_float(n->type) &&
           n->bits == tr_wrap(n->type, (uint64_t)value);
}

bool tr_prints(const tr_ir *ir, const tr_node *n) {
    return n->kind == TR_REPORT && !tr_fails(ir, n) && !tr_warns(ir, n);
}

int tr_warns(const tr_ir *ir, const tr_node *n) {
    return n->kind == TR_REPORT || n->kind == TR_BOUNDS ? ir->sites.items[n->index].warning : 0;
}

bool tr_fails(const tr_ir *ir, const tr_node *n) {
    return n->kind == TR_REPORT && ir->sites.items[n->index].status != TR_OK;
}

bool tr_is_plain_failure(const tr_ir *ir, const tr_node *n) {
    const tr_node *report = n->kind == TR_IF && !n->other.first ? n->body.first : NULL;
    return report && tr_fails(ir, report) && !report->count;
}

bool tr_fails_assertion(const tr_ir *ir, const tr_node *n) {
    return n->kind == TR_REPORT && ir->sites.items[n->index].status == TR_ASSERTION_ERROR;
}

bool tr_within(const tr_node *n, const tr_node *outer) {
    while (n && n != outer) n = tr_parent(n);
    return n != NULL;
}

tr_node *tr_loop_around(const tr_node *n) {
    tr_node *outer = tr_parent(n);
    while (outer && outer->kind != TR_TASK && !tr_has(outer, TR_REPEATS)) outer = tr_parent(outer);
    return outer && outer->kind != TR_TASK ? outer : NULL;
}

tr_node *tr_enclosing_task(const tr_node *n) {
    tr_node *outer = tr_parent(n);
    while (outer && outer->kind != TR_TASK) outer = tr_parent(outer);
    return outer;
}

tr_task *tr_task_of(const tr_ir *ir, const tr_node *n) {
    return ir->tasks.items[tr_enclosing_task(n)->index];
}

void tr_forget_end(tr_node *loop) {
    loop->loop.spans = NULL;
    loop->loop.same_end = loop->loop.most_trips = 0;
}

tr_node *tr_last_loop_in(const tr_node *n) {
    return n->body.last && n->body.last->kind == TR_FOR ? n->body.last : NULL;
}

tr_node *tr_joined_loop(const tr_node *loop) {
    tr_node *inner = tr_last_loop_in(loop);
    return inner && inner->loop.joined ? inner : NULL;
}

tr_node *tr_innermost_axis(tr_node *loop) {
    while (tr_joined_loop(loop)) loop = tr_joined_loop(loop);
    return loop;
}

tr_node *tr_following(const tr_node *n, const tr_block *root) {
    if (n->body.first) return n->body.first;
    if (n->other.first) return n->other.first;
    for (; !n->next; n = n->block->owner) {
        if (n->block == root) return NULL;
        const tr_node *owner = n->block->owner;
        if (n->block == &owner->body && owner->other.first) return owner->other.first;
    }
    return n->next;
}

bool tr_contains(const tr_block *block, tr_kind kind) {
    TR_EACH_INSIDE (n, block)
        if (n->kind == kind) return true;
    return false;
}

bool tr_contains_any(const tr_block *block, unsigned flags) {
    TR_EACH_INSIDE (n, block)
        if (tr_has(n, flags)) return true;
    return false;
}

static bool exits_beyond(const tr_block *block, const tr_node *outer) {
    TR_EACH_INSIDE (n, block)
        if (n->kind == TR_EXIT && !tr_within(n->target, outer)) return true;
    return false;
}

bool tr_escapes(const tr_node *n) {
    return n->kind == TR_EXIT || exits_beyond(&n->body, n) || exits_beyond(&n->other, n);
}

bool tr_is_constant_array(const tr_ir *ir, const tr_buffer *buffer) {
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->buffers.items[i]->written &&
            ir->layouts[i].group == ir->layouts[buffer->index].group)
            return false;
    return true;
}

tr_node *tr_add_param(tr_ir *ir, const char *name, tr_type type) {
    tr_node *n = tr_new_node(ir, TR_PARAM, type, 0, NULL);
    n->param.name = name;
    n->param.slot = ir->slot_count++;
    TR_PUSH(ir->cx, ir->params, n);
    return n;
}

tr_buffer *tr_add_buffer(tr_ir *ir, const char *name, tr_type type, int rank, bool is_argument) {
    tr_buffer *buffer = TR_NEW(ir->cx, tr_buffer, 1);
    *buffer = (tr_buffer){name, type, rank, ir->buffers.count, .slot = -1};
    if (is_argument) {
        buffer->slot = ir->slot_count;
        ir->slot_count += 1 + 2 * rank;
    }
    for (int axis = 0; axis < rank; axis++) {
        buffer->extents[axis] = tr_new_node(ir, TR_EXTENT, ir->index_type, 0, NULL);
        buffer->extents[axis]->access = (tr_access){buffer, .axis = axis};
    }
    TR_PUSH(ir->cx, ir->buffers, buffer);
    return buffer;
}

static tr_buffer *with_layout(tr_ir *ir, tr_buffer *buffer, tr_layout layout) {
    buffer->written = buffer->read = true;
    if (!ir->layouts) return buffer;
    tr_layout *layouts = TR_NEW(ir->cx, tr_layout, ir->buffers.count);
    memcpy(layouts, ir->layouts, (size_t)buffer->index * sizeof *layouts);
    layouts[buffer->index] = layout;
    layouts[buffer->index].group = (int16_t)buffer->index;
    ir->layouts = layouts;
    return buffer;
}

tr_buffer *tr_add_own_buffer(tr_ir *ir, const char *name, tr_type type, int rank,
                             tr_layout layout) {
    return with_layout(ir, tr_add_buffer(ir, name, type, rank, false), layout);
}

static tr_buffer *add_dense_buffer(tr_ir *ir, const char *name, tr_type type, int rank) {
    return tr_add_own_buffer(ir, name, type, rank,
                             (tr_layout){.unit_axis = (int8_t)(rank - 1), .c_order = true});
}

tr_buffer *tr_add_placed_buffer(tr_ir *ir, const char *name, tr_type type, int rank,
                                tr_layout layout) {
    return with_layout(ir, tr_add_buffer(ir, name, type, rank, true), layout);
}

tr_buffer *tr_add_scratch_buffer(tr_ir *ir, const char *name, tr_type type, int rank) {
    tr_buffer *buffer = add_dense_buffer(ir, name, type, rank);
    buffer->is_scratch = true;
    return buffer;
}

tr_buffer *tr_add_shared_scalar(tr_ir *ir, const char *name, tr_type type) {
    return add_dense_buffer(ir, name, type, 0);
}

tr_buffer *tr_add_stack_buffer(tr_ir *ir, const char *name, tr_type type, int extent) {
    tr_buffer *buffer = add_dense_buffer(ir, name, type, 1);
    buffer->extents[0] = tr_const(ir, ir->index_type, (tr_bits)extent);
    buffer->on_stack = true;
    return buffer;
}

int tr_add_site(tr_ir *ir, tr_site site) {
    site.pieces = tr_copy(ir->cx, site.pieces, (size_t)site.count * sizeof *site.pieces);
    TR_PUSH(ir->cx, ir->sites, site);
    return ir->sites.count - 1;
}

const char *tr_advice_on_range(bool warns) {
    return warns ? "; such a read gives 0, and such a write is dropped"
                 : " (to read 0 there and drop writes, pass check_out_of_bound=\"zero\" to ti.init "
                   "or set TREADLE_CHECK_OUT_OF_BOUND=zero; \"clamp\" uses the nearest element)";
}

const char *tr_report_verb(const tr_ir *ir, const tr_node *n) {
    return tr_fails(ir, n) ? "fail" : tr_warns(ir, n) ? "warn" : "print";
}

void tr_add_remark(tr_ir *ir, const tr_node *n, const char *format, ...) {
    const tr_node *loop = n;
    while (loop && !(tr_has(loop, TR_REPEATS) && loop->loop.id)) loop = tr_parent(loop);
    if (!loop) return;
    tr_text text = {.cx = ir->cx};
    va_list args;
    va_start(args, format);
    tr_vwrite(&text, format, args);
    va_end(args);
    TR_PUSH(ir->cx, ir->remarks, (tr_remark){loop->loop.id, loop == n ? NULL : n->at, text.bytes});
}

tr_ir *tr_clone_ir(tr_ctx *cx, const tr_ir *ir) {
    tr_ir *copy = tr_copy(cx, ir, sizeof *ir);
    copy->cx = cx;
    /* A full list is copied when it next grows. */
    copy->buffers.capacity = ir->buffers.count;
    copy->sites.capacity = ir->sites.count;
    copy->remarks.capacity = ir->remarks.count;
    copy->body = (tr_block){0};
    tr_builder b = tr_at_end(copy, &copy->body);
    tr_clone_block(&b, &ir->body, NULL, NULL);
    return copy;
}
