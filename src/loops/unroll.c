/* Full unrolling: write out the iterations of a short inner loop.
 *     for c in range(3): t += p[i, c]    =>    t += p[i, 0]; t += p[i, 1]; t += p[i, 2]
 * Constant indices then show which members of a record are meant, and what does not change in the
 * loops around can leave them. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/linear.h"
#include "analysis/thresholds.h"

#include <math.h>

/* Of a block with its loops unrolled; infinite if one of them has too many iterations. */
static double size_of(const tr_block *block) {
    double size = 0;
    TR_EACH (n, block) {
        double inside = size_of(&n->body) + size_of(&n->other);
        if (tr_has(n, TR_REPEATS)) {
            int64_t trips = n->kind == TR_FOR ? tr_most_trips(n) : INT64_MAX;
            size += trips <= TR_MAX_MEMBERS ? (double)trips * inside : INFINITY;
        } else {
            size += inside + (n->kind == TR_OP ? 1 + tr_ops[n->op].cost / 8 : 1);
        }
    }
    return size;
}

/* Along a row that is neither a record nor a local vector. */
static bool could_fill_vectors(const tr_ir *ir, const tr_node *loop) {
    bool walks_a_row = false;
    TR_EACH_INSIDE (n, &loop->body) {
        int unit = tr_is_access(n) ? tr_layout_of(ir, n)->unit_axis : -1;
        if (unit < 0 || !tr_follows(n->in[unit], loop, loop)) continue;
        if (tr_layout_of(ir, n)->members || n->access.buffer->per_iteration) return false;
        walks_a_row = true;
    }
    return walks_a_row;
}

static bool is_worth_unrolling(const tr_ir *ir, const tr_node *loop) {
    int64_t trips = tr_constant_trips(loop);
    if (trips < 0 || trips > TR_MAX_MEMBERS || loop->loop.is_share || loop->loop.increment != 1 ||
        !tr_loop_around(loop))
        return false;
    bool indexes = tr_contains_any(&loop->body, TR_READS | TR_WRITES);
    return (trips <= FEW_TRIPS || (indexes && !could_fill_vectors(ir, loop))) &&
           (double)trips * size_of(&loop->body) <= UNROLLED_SIZE;
}

static void unroll(tr_ir *ir, tr_node *loop) {
    tr_add_remark(ir, loop, "unrolled, because it has only %d iterations",
                  (int)tr_constant_trips(loop));
    tr_builder b = tr_before(ir, loop);
    tr_clone_iterations(&b, loop, tr_constant_trips(loop));
    tr_unlink(loop);
}

static bool unroll_in_block(tr_ir *ir, tr_block *block) {
    bool changed = false;
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        changed |= unroll_in_block(ir, &n->body);
        changed |= unroll_in_block(ir, &n->other);
        if (n->kind != TR_FOR || !is_worth_unrolling(ir, n)) continue;
        unroll(ir, n);
        changed = true;
    }
    return changed;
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
    /* The bounds of inner loops may have become constants. */
    while (unroll_in_block(ir, &ir->body)) tr_simplify(ir);
}
