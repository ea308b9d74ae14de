/* The arrays of a derived instance. It reads and writes other arrays than its parent does, so it needs
 * its own record of each. */
#include "autodiff/derivative.h"

static const char copying[] = "element";

/* ---- Around a rewrite ---- */

static tr_node *own_extent(const tr_ir *ir, tr_node *n) {
    if (n->kind != TR_EXTENT) return n;
    return ir->buffers.items[n->access.buffer->index]->extents[n->access.axis];
}

void tr_unshare_tables(tr_ir *ir) {
    tr_buffer *const *shared = ir->buffers.items;
    ir->sites.items = tr_copy(ir->cx, ir->sites.items, (size_t)ir->sites.count * sizeof(tr_site));
    ir->buffers.items = TR_NEW(ir->cx, tr_buffer *, ir->buffers.capacity);
    for (int i = 0; i < ir->buffers.count; i++) {
        tr_buffer *own = ir->buffers.items[i] = tr_copy(ir->cx, shared[i], sizeof *own);
        for (int axis = 0; own->slot >= 0 && axis < own->rank; axis++) {
            tr_node *extent = own->extents[axis];
            if (extent->kind != TR_EXTENT) continue;
            if (extent->access.buffer != shared[i]) { /* A partner's. */
                own->extents[axis] = own_extent(ir, extent);
                continue;
            }
            own->extents[axis] = tr_new_node(ir, TR_EXTENT, extent->type, 0, NULL);
            own->extents[axis]->access = (tr_access){own, .axis = axis};
        }
    }
    TR_EACH_INSIDE (n, &ir->body) {
        for (int i = 0; i < n->count; i++) n->in[i] = own_extent(ir, n->in[i]);
        if (tr_is_access(n) || n->kind == TR_SCRATCH)
            n->access.buffer = ir->buffers.items[n->access.buffer->index];
    }
}

void tr_begin_deriving(tr_ir *ir) {
    ir->is_derived = true;
    ir->has_simt = ir->awaits_schedule = false;
    ir->schedule = NULL;
    ir->remarks.count = ir->remarks.capacity = 0;
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR) n->loop.is_simt = false;
}

static void keep(tr_ir *ir, tr_buffer *buffer) {
    buffer->index = ir->buffers.count;
    ir->buffers.items[ir->buffers.count++] = buffer;
}

void tr_end_deriving(tr_ir *ir) {
    bool *is_used = TR_NEW(ir->cx, bool, ir->buffers.count);
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_FOR) n->loop.meeting = NULL;
        if (n->kind == TR_FOR) n->loop.may_meet = false;
        if (!tr_is_access(n) && n->kind != TR_SCRATCH) continue;
        tr_buffer *buffer = ir->buffers.items[n->access.buffer->index];
        is_used[buffer->index] = true;
        if (n->kind != TR_SCRATCH) continue;
        /* The range checks take them from here. */
        for (int axis = 0; axis < n->count; axis++) buffer->extents[axis] = n->in[axis];
    }
    /* The arguments come first, as in any instance. */
    int count = ir->buffers.count;
    tr_buffer *const *all = tr_copy(ir->cx, ir->buffers.items, (size_t)count * sizeof(tr_buffer *));
    ir->buffers.count = 0;
    for (int i = 0; i < count; i++) {
        if (all[i]->slot < 0) continue;
        /* No access shows what the lowering of a sparse tree will read and write. */
        if (!all[i]->placement)
            all[i]->read = all[i]->written = all[i]->tested = all[i]->gathered = false;
        keep(ir, all[i]);
    }
    for (int i = 0; i < count; i++)
        if (all[i]->slot < 0 && is_used[i]) keep(ir, all[i]);
    ir->layouts = NULL;
}

/* ---- New arrays ---- */

static void resemble(tr_ir *ir, tr_buffer *made, const tr_buffer *like, const char *suffix) {
    made->name = tr_format(ir->cx, "%s%s", like->name, suffix);
    made->title = like->title ? tr_format(ir->cx, "%s%s", like->title, suffix) : NULL;
    made->boundary = like->boundary;
    made->offsets = like->offsets;
}

tr_buffer *tr_add_partner(tr_ir *ir, const tr_buffer *of, const char *suffix) {
    tr_buffer *partner = tr_add_buffer(ir, "", of->type, of->rank, true);
    resemble(ir, partner, of, suffix);
    partner->placement = of->placement;
    return partner;
}

tr_buffer *tr_declare_like(tr_builder *b, const tr_buffer *like, const char *suffix,
                           tr_node *const *extents) {
    if (like->placement)
        tr_fail(b->ir->cx, b->at,
                "the gradient needs values of the sparse field '%s' that this kernel overwrites; "
                "write to another field, or split the kernel in two",
                tr_title_of(like));
    tr_buffer *made = tr_add_scratch_buffer(b->ir, "", like->type, like->rank);
    resemble(b->ir, made, like, suffix);
    made->on_stack = made->per_iteration = like->per_iteration;
    for (int axis = 0; axis < like->rank; axis++) made->extents[axis] = extents[axis];
    tr_declare_scratch(b, made, made->extents);
    return made;
}

/* ---- Whole arrays ---- */

tr_builder tr_open_elements(tr_builder *b, const tr_buffer *array, tr_node **indices) {
    const tr_node *owner = b->block->owner;
    bool is_outermost = !owner || (!tr_has(owner, TR_REPEATS) && !tr_loop_around(owner));
    tr_builder inside = *b;
    for (int axis = 0; axis < array->rank; axis++) {
        tr_node *extent = array->extents[axis];
        inside = tr_open_for(&inside, copying, tr_number(b, extent, 0), extent, 1);
        indices[axis] = inside.block->owner;
        indices[axis]->loop.parallel = is_outermost;
        indices[axis]->loop.joined = is_outermost && axis;
    }
    return inside;
}

bool tr_is_copying(const tr_node *loop) { return loop->loop.name == copying; }

void tr_copy_array(tr_builder *b, const tr_buffer *to, const tr_buffer *from) {
    tr_node *at[TR_MAX_RANK];
    tr_builder each = tr_open_elements(b, to, at);
    tr_access_at(&each, TR_STORE, to, at, tr_access_at(&each, TR_LOAD, from, at, NULL));
}

void tr_add_to_element(tr_builder *b, const tr_buffer *array, tr_node *const *indices,
                       tr_node *term) {
    if (!array->per_iteration) {
        tr_access_at(b, TR_ATOMIC, array, indices, term)->op = TR_ADD;
        return;
    }
    tr_node *old = tr_access_at(b, TR_LOAD, array, indices, NULL);
    tr_access_at(b, TR_STORE, array, indices, tr_binary(b, TR_ADD, old, term));
}
