/* Tree reduction in shared memory, for a GPU whose warps code cannot rely on.
 *     total of t    =>    s[thread] = t; for gap in 128, 64, ... 1: { barrier; s[thread] += s[thread + gap] }
 * The order is fixed, so the bits are the same on every run. */
#include "gpu/gpu.h"

static const char tree_name[] = "tree";

/* Shared memory is scarce, so all reductions of one type take turns with one array. */
static const tr_buffer *tree_for(tr_ir *ir, tr_type type) {
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->buffers.items[i]->name == tree_name && ir->buffers.items[i]->type == type)
            return ir->buffers.items[i];
    tr_buffer *tree = tr_add_stack_buffer(ir, tree_name, type, tr_target_of(ir)->largest_block);
    tree->per_block = true;
    return tree;
}

static void synchronise(tr_builder *b) { tr_add(b, TR_BARRIER, TR_VOID, 0, NULL); }

tr_node *tr_reduce_in_tree(tr_builder *b, tr_op op, tr_node *part, int threads) {
    const tr_buffer *tree = tree_for(b->ir, part->type);
    tr_node *thread = tr_cast(b, TR_I32, tr_share_value(b, TR_SHARE_THREAD));
    tr_node *zero = tr_number(b, thread, 0);
    int levels = 32 - __builtin_clz((unsigned)threads - 1);
    tr_access_at(b, TR_STORE, tree, &thread, part);
    synchronise(b);

    tr_builder level = tr_open_for(b, "level", zero, tr_number(b, thread, levels), 1);
    tr_node *gap =
        tr_binary(&level, TR_SHR, tr_number(b, thread, 1 << (levels - 1)), level.block->owner);
    tr_node *other = tr_binary(&level, TR_ADD, thread, gap);
    tr_builder pair =
        tr_open_if(&level, tr_binary(&level, TR_AND, tr_binary(&level, TR_LT, thread, gap),
                                     tr_with_number(&level, TR_LT, other, threads)));
    tr_node *own = tr_access_at(&pair, TR_LOAD, tree, &thread, NULL);
    tr_node *both = tr_binary(&pair, op, own, tr_access_at(&pair, TR_LOAD, tree, &other, NULL));
    tr_access_at(&pair, TR_STORE, tree, &thread, both);
    synchronise(&level);

    tr_node *total = tr_access_at(b, TR_LOAD, tree, &zero, NULL);
    synchronise(b);
    return total;
}
