/* unroll.c: write out the iterations of a short inner loop.
 *     for c in range(3): t += p[i, c]    =>    t += p[i, 0]; t += p[i, 1]; t += p[i, 2]
 * Constant indices then show which members of a record are meant, and what does not change in the
 * loops around can leave them. */
#include "schedule/schedule.h"

#include "analysis/dependence.h"
#include "schedule/thresholds.h"

static int size_of(const tr_node *loop) {
    int size = 0;
    TR_EACH_INSIDE (n, &loop->body)
        size += n->kind == TR_OP ? 1 + tr_ops[n->op].cost / 2 : tr_has(n, TR_REPEATS) ? 1000 : 1;
    return size;
}

static bool names_members(const tr_ir *ir, const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_is_access(n) && tr_layout_of(ir, n)->members &&
            n->in[n->access.buffer->rank - 1] == loop)
            return true;
    return false;
}

static bool is_worth_unrolling(const tr_ir *ir, const tr_node *loop) {
    int64_t trips = tr_constant_trips(loop);
    if (trips < 0 || trips > TR_MAX_MEMBERS || loop->loop.is_share || loop->loop.step != 1 ||
        !tr_loop_around(loop))
        return false;
    return (trips <= FEW_TRIPS || names_members(ir, loop)) &&
           trips * size_of(loop) <= UNROLLED_SIZE;
}

static void unroll(tr_ir *ir, tr_node *loop) {
    tr_add_remark(ir, loop, "unrolled, because it has only %d iterations",
                  (int)tr_constant_trips(loop));
    tr_builder b = tr_before(ir, loop);
    for (int64_t k = 0; k < tr_constant_trips(loop); k++)
        tr_clone_block(&b, &loop->body, loop, tr_with_number(&b, TR_ADD, loop->in[0], (double)k));
    tr_unlink(loop);
}

static void unroll_in_block(tr_ir *ir, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        unroll_in_block(ir, &n->body);
        unroll_in_block(ir, &n->other);
        if (n->kind == TR_FOR && is_worth_unrolling(ir, n)) unroll(ir, n);
    }
}

/* The layout fixes the length of a record. */
static void fix_record_lengths(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        for (int i = 0; i < n->count; i++) {
            const tr_node *extent = n->in[i];
            if (extent->kind != TR_EXTENT) continue;
            const tr_layout *layout = tr_layout_of(ir, extent);
            int from_end = extent->access.buffer->rank - extent->access.axis;
            tr_bits length = from_end == 1   ? layout->members
                             : from_end == 2 ? layout->member_rows
                                             : 0;
            if (length) n->in[i] = tr_const(ir, extent->type, length);
        }
    }
}

void tr_unroll_short_loops(tr_ir *ir) {
    fix_record_lengths(ir);
    unroll_in_block(ir, &ir->body);
}
