/* Gives the regions that lower/simt.c made to the threads of a block, as team loops.
 *     for block parallel: { for t: a;  for t: b }    =>    for block parallel: { for t team: a; ... }
 * gpu/blocks.c then puts back the barriers that they need. */
#include "gpu/gpu.h"

#include "analysis/meetings.h"
#include "analysis/scratch.h"

static bool is_region(const tr_node *n) { return n->kind == TR_FOR && n->loop.is_simt; }

static bool is_in_region(const tr_node *n, const tr_node *nest) {
    while (n != nest && !is_region(n)) n = tr_parent(n);
    return n != nest;
}

/* The buffer itself belongs to the instance. */
static void share_array(tr_ir *ir, tr_node *declaration) {
    const tr_buffer *old = declaration->access.buffer;
    tr_nodes uses = tr_accesses_of(ir->cx, declaration);
    tr_buffer *array = tr_add_scratch_buffer(ir, old->name, old->type, old->rank);
    array->per_block = array->read = array->written = true;
    declaration->access.buffer = array;
    for (int i = 0; i < uses.count; i++) uses.items[i]->access.buffer = array;
}

/* A thread that fails leaves only its team loop. It must not run what its checks were guarding. */
static void stop_failed_threads(tr_ir *ir, tr_node *nest, tr_nodes regions) {
    tr_buffer *failed = tr_add_scratch_buffer(ir, "failed", TR_I32, 1);
    tr_builder b = tr_at_start(ir, &nest->body);
    tr_declare_scratch(&b, failed, &regions.items[0]->in[1])->access.needs_zeros = true;
    for (int i = 0; i < regions.count; i++) {
        tr_node *thread = regions.items[i], *first = thread->body.first;
        bool may_fail = tr_may_fail(ir, thread);
        b = tr_at_start(ir, &thread->body);
        b = tr_open_if(
            &b, tr_with_number(&b, TR_EQ, tr_access_at(&b, TR_LOAD, failed, &thread, NULL), 0));
        if (may_fail) tr_access_at(&b, TR_STORE, failed, &thread, tr_const(ir, TR_I32, 1));
        tr_move_rest(&b, first);
        if (may_fail) tr_access_at(&b, TR_STORE, failed, &thread, tr_const(ir, TR_I32, 0));
    }
}

static bool can_be_teams(tr_ir *ir, const tr_node *nest, tr_nodes regions) {
    for (int i = 0; i < regions.count; i++) {
        const char *race = tr_find_meetings(ir, regions.items[i])->reason;
        if (!race) continue;
        tr_add_remark(ir, nest, "one thread runs each block, since between two barriers %s", race);
        return false;
    }
    return regions.count && !tr_misaligned_update(ir, nest);
}

static void form_teams(tr_ir *ir, tr_node *nest) {
    tr_nodes regions = {0};
    TR_EACH_INSIDE (n, &nest->body)
        if (is_region(n)) TR_PUSH(ir->cx, regions, n);
    if (!can_be_teams(ir, nest, regions)) return;
    if (tr_may_fail(ir, nest)) stop_failed_threads(ir, nest, regions);
    nest->loop.gpu.takes_blocks = true;
    nest->loop.block_dim = tr_whole_warps(ir, nest->loop.block_dim);
    for (int i = 0; i < regions.count; i++)
        regions.items[i]->loop.gpu.is_team = regions.items[i]->loop.gpu.updates_meet = true;
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_SCRATCH && !is_in_region(n, nest)) share_array(ir, n);
}

void tr_give_regions_to_threads(tr_ir *ir) {
    /* A schedule may have rearranged the loops, which still mean the same if one thread runs them. */
    if (!ir->has_simt || ir->schedule) return;
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n) && n->loop.is_simt) form_teams(ir, n);
}
