/* Storage allocation: give each scratch array its zeros and its memory.
 *   outside parallel loops        a place in the launch's memory, described in slots as an argument is
 *   inside one, small and fixed   the thread's stack, as one axis
 *   inside one, otherwise         a place in the launch's memory, with a first axis for the threads
 * What the threads of a GPU's block share is likewise in shared memory, or has an axis for blocks. */
#include "lower/lower.h"

#include "analysis/banks.h"
#include "analysis/conflict.h"
#include "analysis/intervals.h"

/* For a whole kernel. The caller's thread runs a share too, and its stack may be small. A GPU's
 * block may have 48 KB, of which reductions take a little. */
enum { MAX_STACK_BYTES = 32 << 10, MAX_SCRATCH_ARRAYS = 256 };

typedef enum { FOR_LAUNCH, FOR_BLOCK, FOR_THREAD } scope;

static bool is_checked_before(const tr_ir *ir, const tr_node *value, const tr_node *place) {
    for (const tr_node *n = place->block->first; n != place; n = n->next)
        if (n->kind == TR_BOUNDS && n->in[0] == value &&
            ir->sites.items[n->index].status == TR_VALUE_ERROR)
            return true;
    return false;
}

/* The launch bounds an extent without knowing of its check, so it would find that a negative i64 can
 * narrow to any i32.     scratch t(i32(min(n, 9)))    =>    scratch t(i32(max(min(n, 9), 0))) */
static void state_signs(tr_ir *ir, tr_node *declaration) {
    tr_builder b = tr_before(ir, declaration);
    for (int axis = 0; axis < declaration->count; axis++) {
        tr_node *extent = declaration->in[axis];
        if (tr_is_op(extent, TR_CAST) && extent->in[0]->type == TR_I64 &&
            is_checked_before(ir, extent->in[0], declaration))
            declaration->in[axis] =
                tr_cast(&b, extent->type, tr_with_number(&b, TR_MAX, extent->in[0], 0));
    }
}

void tr_find_needed_zeros(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_SCRATCH || n->access.buffer->per_iteration) continue;
        n->access.needs_zeros =
            !n->access.buffer->is_trusted && !tr_is_written_before_read(ir->cx, n);
        state_signs(ir, n);
        /* These were for the range checks, and would not follow the IR's changes. */
        memset(ir->buffers.items[n->access.buffer->index]->extents, 0,
               sizeof n->access.buffer->extents);
    }
}

static void fill_with_zeros(tr_ir *ir, tr_node *declaration, scope owner) {
    const tr_buffer *array = declaration->access.buffer;
    tr_node *indices[TR_MAX_RANK];
    tr_builder b = tr_after(ir, declaration);
    for (int axis = 0; axis < array->rank; axis++) {
        tr_node *extent = declaration->in[axis];
        b = tr_open_for(&b, "zeros", tr_number(&b, extent, 0), extent, 1);
        indices[axis] = b.block->owner;
        indices[axis]->loop.parallel = !tr_loop_around(declaration);
        indices[axis]->loop.joined = indices[axis]->loop.parallel && axis;
        indices[axis]->loop.gpu.is_team = owner == FOR_BLOCK && axis == array->rank - 1;
    }
    tr_access_at(&b, TR_STORE, array, indices, tr_const(ir, array->type, 0));
}

typedef struct {
    tr_ir *ir;
    int64_t stack_bytes;
    const tr_node *last_nest; /* Each nest has a block's memory to itself. */
    int64_t shared_bytes;
    TR_LIST(tr_scratch_array) arrays;
    tr_nodes extents; /* Of all those, in order. */
} placer;

/* Its elements, or 0 if it is too large for the stack or for shared memory. */
static int64_t fixed_size(placer *p, const tr_node *declaration, scope owner, int64_t *extents) {
    int64_t *used = owner == FOR_BLOCK ? &p->shared_bytes : &p->stack_bytes;
    int64_t room =
        (owner == FOR_BLOCK ? tr_target_of(p->ir)->shared_bytes : MAX_STACK_BYTES) - *used;
    int64_t elements = 1, bytes = tr_types[declaration->access.buffer->type].bytes;
    for (int axis = 0; axis < declaration->count; axis++) {
        extents[axis] = TR_MAX(tr_upper_bound(tr_linear_of(declaration->in[axis])), 1);
        if (extents[axis] > room) return 0;
        if (owner == FOR_BLOCK && axis == declaration->count - 1)
            extents[axis] +=
                tr_best_padding(p->ir->cx, tr_accesses_of(p->ir->cx, declaration), extents);
        elements *= extents[axis];
        if (elements * bytes > room) return 0;
    }
    *used += elements * bytes;
    return elements;
}

/* `first` takes the place of the access's first `dropped` indices. */
static void redirect(tr_ir *ir, tr_node *access, const tr_buffer *buffer, tr_node *first,
                     int dropped) {
    tr_node **in = TR_NEW(ir->cx, tr_node *, access->count + 1);
    in[0] = first;
    memcpy(in + 1, access->in + dropped, (size_t)(access->count - dropped) * sizeof(tr_node *));
    access->in = in;
    access->count += 1 - dropped;
    access->access.buffer = buffer;
    access->access.exclusive |= access->kind == TR_ATOMIC && buffer->is_private;
}

static void put_on_stack(tr_ir *ir, tr_node *declaration, scope owner, const int64_t *extents,
                         int64_t elements) {
    const tr_buffer *array = declaration->access.buffer;
    tr_buffer *flat = tr_add_stack_buffer(ir, array->name, array->type, (int)elements);
    flat->is_private = owner == FOR_THREAD;
    flat->per_block = owner == FOR_BLOCK;
    if (flat->per_block)
        tr_add_remark(ir, declaration, "'%s' is in shared memory, in rows of %d", array->name,
                      array->rank ? (int)extents[array->rank - 1] : 1);
    tr_nodes all = tr_accesses_of(ir->cx, declaration);
    for (int i = 0; i < all.count; i++) {
        tr_builder b = tr_before(ir, all.items[i]);
        tr_node *index = tr_const(ir, ir->index_type, 0);
        for (int axis = 0; axis < array->rank; axis++)
            index = tr_binary(&b, TR_ADD, tr_with_number(&b, TR_MUL, index, (double)extents[axis]),
                              tr_cast(&b, ir->index_type, all.items[i]->in[axis]));
        redirect(ir, all.items[i], flat, index, array->rank);
    }
}

static tr_node *number_of(tr_builder *b, scope owner) {
    tr_node *part = tr_share_value(b, TR_SHARE_PART);
    if (owner == FOR_BLOCK || !tr_has_blocks(b->ir)) return part;
    tr_node *thread = tr_share_value(b, TR_SHARE_THREAD);
    return tr_binary(b, TR_ADD, tr_binary(b, TR_MUL, thread, tr_share_value(b, TR_SHARE_PARTS)),
                     part);
}

/* See tr_layout.members. */
static uint8_t members_of(const tr_node *declaration) {
    const tr_node *last = declaration->count > 1 ? declaration->in[declaration->count - 1] : NULL;
    bool is_short =
        last && last->kind == TR_CONST && last->bits > 1 && last->bits <= TR_MAX_MEMBERS;
    return is_short ? (uint8_t)last->bits : 0;
}

static void put_in_launch(placer *p, tr_node *declaration, scope owner) {
    bool per_thread = owner != FOR_LAUNCH;
    tr_ir *ir = p->ir;
    const tr_buffer *array = declaration->access.buffer;
    if (p->arrays.count == MAX_SCRATCH_ARRAYS)
        tr_fail(ir->cx, declaration->at, "there are more scratch arrays than the limit of %d",
                MAX_SCRATCH_ARRAYS);
    int rank = array->rank + per_thread;
    bool is_large = ir->index_type == TR_I64;
    /* Its size is not known yet, and a GPU's private copies have a fixed one. */
    tr_buffer *placed =
        tr_add_placed_buffer(ir, array->name, array->type, rank,
                             (tr_layout){.unit_axis = (int8_t)(rank - 1),
                                         .c_order = !per_thread,
                                         .members = per_thread ? 0 : members_of(declaration),
                                         .wide = is_large || per_thread,
                                         .oversized = tr_has_blocks(ir)});
    placed->is_private = owner == FOR_THREAD;
    placed->per_block = owner == FOR_BLOCK;
    if (placed->per_block)
        tr_add_remark(
            ir, declaration,
            "'%s' is in global memory: its shape is not fixed, or is too large for shared memory",
            array->name);
    TR_PUSH(ir->cx, p->arrays,
            (tr_scratch_array){array->name, placed->slot, rank, tr_types[array->type].bytes,
                               owner == FOR_BLOCK ? p->last_nest->loop.block_dim : per_thread,
                               is_large || per_thread});
    if (per_thread) TR_PUSH(ir->cx, p->extents, tr_const(ir, TR_I32, 1));
    for (int axis = 0; axis < array->rank; axis++)
        TR_PUSH(ir->cx, p->extents, declaration->in[axis]);

    tr_builder b = tr_before(ir, declaration);
    tr_node *thread = per_thread ? number_of(&b, owner) : NULL;
    tr_nodes all = tr_accesses_of(ir->cx, declaration);
    for (int i = 0; i < all.count; i++) {
        if (per_thread) redirect(ir, all.items[i], placed, thread, 0);
        all.items[i]->access.buffer = placed;
    }
}

static void place(placer *p, tr_node *declaration) {
    scope owner = FOR_LAUNCH;
    tr_node *nest = NULL;
    for (tr_node *n = declaration; (n = tr_loop_around(n)); nest = n) {
        if (n->loop.parallel)
            owner = n->loop.gpu.takes_blocks && declaration->access.buffer->per_block ? FOR_BLOCK
                                                                                      : FOR_THREAD;
        n->loop.has_scratch = true;
        n->loop.independent = false;
    }
    if (nest != p->last_nest) p->shared_bytes = 0;
    p->last_nest = nest;
    int64_t extents[TR_MAX_RANK], elements = owner ? fixed_size(p, declaration, owner, extents) : 0;
    if (declaration->access.needs_zeros) fill_with_zeros(p->ir, declaration, owner);
    if (elements)
        put_on_stack(p->ir, declaration, owner, extents, elements);
    else
        put_in_launch(p, declaration, owner);
}

/* A local vector has its memory, and a copy for each lane of any independent loop that uses it. */
static void keep_whole_in_inner_loops(tr_ir *ir, tr_node *declaration) {
    tr_nodes all = tr_accesses_of(ir->cx, declaration);
    for (int i = 0; i < all.count; i++)
        for (tr_node *n = all.items[i]; (n = tr_loop_around(n)) && !tr_within(declaration, n);)
            n->loop.independent = false;
}

static void plan_sizes(placer *p, int first_slot, tr_nodes declarations) {
    tr_ctx *cx = p->ir->cx;
    int *bounds = TR_NEW(cx, int, p->extents.count), next = 0;
    tr_proof proof = tr_bound_values(p->ir, p->extents.items, p->extents.count, bounds);
    for (int i = 0; i < p->arrays.count; i++) {
        tr_scratch_array *array = &p->arrays.items[i];
        for (int axis = 0; axis < array->rank; axis++) {
            array->bounds[axis] = bounds[next++];
            if (array->bounds[axis] < 0)
                tr_fail(cx, declarations.items[i]->at,
                        "the shape of '%s' must have a limit that follows from the kernel's "
                        "integer arguments and its arrays' shapes; min(size, limit) gives it one",
                        array->name);
        }
    }
    p->ir->scratch =
        (tr_scratch_plan){proof, p->arrays.items, p->arrays.count, first_slot, p->ir->slot_count};
}

void tr_place_scratch(tr_ir *ir) {
    placer p = {ir};
    tr_nodes in_launch = {0};
    int first_slot = ir->slot_count;
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_SCRATCH) continue;

        if (n->access.buffer->per_iteration)
            keep_whole_in_inner_loops(ir, n);
        else
            place(&p, n);
        if (in_launch.count < p.arrays.count) TR_PUSH(ir->cx, in_launch, n);
        tr_replace(ir, n, NULL);
    }
    if (p.arrays.count) plan_sizes(&p, first_slot, in_launch);
}
