/* The primitives of ti.simt, for which lower/simt.c cuts a parallel loop into blocks of threads.
 * prelude/simt.py builds the votes and shuffles from them. */
#include "front/builtin.h"

static tr_value add_barrier(tr_evaluator *ev, tr_arguments *args, tr_barrier kind) {
    tr_positional(ev, args, 0, 0);
    tr_add(&ev->b, TR_BARRIER, TR_VOID, 0, NULL)->index = (int)kind;
    ev->ir->awaits_cuts = true;
    return (tr_value){VALUE_NONE};
}

tr_value tr_call_block_sync(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return add_barrier(ev, args, TR_BLOCK_BARRIER);
}

tr_value tr_call_warp_sync(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_named(ev, args, 1, (const char *const[]){"mask", NULL});
    return add_barrier(ev, &(tr_arguments){0}, TR_WARP_BARRIER);
}

tr_value tr_call_grid_fence(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return add_barrier(ev, args, TR_GRID_FENCE);
}

static tr_value position(tr_evaluator *ev, tr_arguments *args, tr_share_field field) {
    tr_positional(ev, args, 0, 0);
    tr_value wide = tr_node_value(tr_share_value(&ev->b, field));
    return tr_node_value(tr_converted(ev, TR_I32, wide));
}

tr_value tr_call_thread_idx(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return position(ev, args, TR_SHARE_THREAD);
}

tr_value tr_call_block_idx(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return position(ev, args, TR_SHARE_PART);
}

/* Serial code is a block of one thread. */
tr_value tr_call_block_dim(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_node *loop = ev->b.block->owner;
    while (loop && !tr_is_parallel(loop)) loop = tr_parent(loop);
    return tr_int_value(loop ? tr_threads_of_block(loop) : 1);
}

static void share_in_block(tr_evaluator *ev, const tr_value *array) {
    for (int i = 0; array->kind == VALUE_STRUCT_FIELD && i < array->tuple.count; i++)
        share_in_block(ev, &array->tuple.items[i]);
    if (array->kind == VALUE_ARRAY)
        ev->ir->buffers.items[array->element.buffer->index]->per_block = true;
}

tr_value tr_call_shared_array(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_named(ev, args, 2, (const char *const[]){"shape", "dtype", NULL});
    tr_value shape = tr_settled(ev, values[0]);
    if (!tr_is_static(ev, &shape))
        TR_REFUSE(ev, "the shape of a shared array must be known at compile time");
    tr_arguments reordered = {args->callee};
    tr_add_argument(ev, &reordered, NULL, values[1]);
    tr_add_argument(ev, &reordered, NULL, shape);
    tr_value array = tr_call_scratch(ev, op, &reordered);
    share_in_block(ev, &array);
    ev->ir->awaits_cuts = true;
    return array;
}
