#include "analysis/regions.h"

#include "analysis/intervals.h"

static void include(tr_prover *p, tr_index_bounds *region, const tr_node *access) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++) {
        tr_range index = tr_range_of(p, access->in[axis]);
        if (region->is_touched && region->ops[axis] != index.op)
            index =
                tr_combine_ranges(p, TR_PROOF_EITHER, TR_I64, index, (tr_range){region->ops[axis]});
        region->ops[axis] = index.op;
    }
    region->is_touched = true;
}

static void search(tr_prover *p, tr_array_regions *arrays, const tr_block *block) {
    int guards = p->guards.count;
    const tr_node *owner = block->owner;
    if (owner && owner->kind == TR_IF) tr_assume(p, owner->in[0], block == &owner->body);
    TR_EACH (n, block) {
        if (n->body.first) search(p, arrays, &n->body);
        if (n->other.first) search(p, arrays, &n->other);
        if (!tr_is_access(n) || n->access.buffer->slot < 0) continue;
        tr_array_regions *array = &arrays[n->access.buffer->index];
        if (n->kind == TR_LOAD || n->uses) include(p, &array->read, n);
        if (n->kind != TR_LOAD) include(p, &array->written, n);
        array->is_updated |= n->kind == TR_ATOMIC;
    }
    tr_drop_guards(p, guards);
}

tr_regions *tr_find_regions(const tr_ir *ir) {
    tr_prover *p = tr_new_prover(ir);
    tr_regions *found = TR_NEW(ir->cx, tr_regions, 1);
    found->arrays = TR_NEW(ir->cx, tr_array_regions, ir->buffers.count);
    search(p, found->arrays, &ir->body);
    /* The key is not drawn until the launch. */
    for (tr_proof_op *op = p->ops.items; ir->random_key && op < p->ops.items + p->ops.count; op++)
        if (op->kind == TR_PROOF_SLOT && op->a == ir->random_key->param.slot)
            *op = (tr_proof_op){TR_PROOF_RANGE, .range = {INT64_MIN, INT64_MAX}};
    found->proof = (tr_proof){p->ops.items, p->ops.count};
    return found;
}

bool tr_box_of(const tr_index_bounds *region, const tr_interval *intervals, const tr_arg *array,
               tr_box *box) {
    bool has_elements = region->is_touched;
    box->rank = array->rank;
    for (int axis = 0; has_elements && axis < array->rank; axis++) {
        box->start[axis] = TR_MAX(intervals[region->ops[axis]].low, 0);
        box->stop[axis] = TR_MIN(intervals[region->ops[axis]].high, array->shape[axis] - 1) + 1;
        has_elements = box->start[axis] < box->stop[axis];
    }
    return has_elements;
}
