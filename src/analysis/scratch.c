#include "analysis/scratch.h"

#include "analysis/linear.h"

/* Past this many pairs of a store and a read, the read is taken to need zeros. */
enum { MAX_PAIRS = 20000 };

tr_node *tr_declaration_of(const tr_buffer *buffer, const tr_node *n) {
    for (; buffer->is_scratch && n; n = n->previous ? n->previous : tr_parent(n))
        if (n->kind == TR_SCRATCH && n->access.buffer == buffer) return (tr_node *)n;
    return NULL;
}

tr_node *tr_extent_for(const tr_node *access, int axis) {
    const tr_node *declaration = tr_declaration_of(access->access.buffer, access);
    return declaration ? declaration->in[axis] : access->access.buffer->extents[axis];
}

tr_nodes tr_accesses_of(tr_ctx *cx, const tr_node *declaration) {
    tr_nodes all = {0};
    for (tr_node *n = declaration->next; n; n = tr_following(n, declaration->block)) {
        bool is_own = (n->kind == TR_SCRATCH || tr_is_access(n)) &&
                      n->access.buffer == declaration->access.buffer;
        if (is_own && n->kind == TR_SCRATCH) break;
        if (is_own) TR_PUSH(cx, all, n);
    }
    return all;
}

bool tr_is_shared_array(const tr_node *access, const tr_node *loop) {
    const tr_buffer *buffer = access->access.buffer;
    return buffer->slot >= 0 || tr_declaration_of(buffer, loop);
}

/* ---- Reads that follow a store ---- */

/* Whether, as `loop` runs, the index `stored` takes each value in range that `read` can have. */
static bool sweeps(tr_node *loop, tr_linear stored, tr_node *read, tr_node *extent,
                   const tr_node *nest) {
    tr_linear offset = tr_linear_sum(stored, -1, tr_linear_of(loop)), wanted = tr_linear_of(read);
    tr_linear begin = tr_linear_sum(offset, 1, tr_linear_of(loop->in[0]));
    tr_linear end = tr_linear_sum(offset, 1, tr_linear_of(loop->in[1]));
    return tr_is_steady(&offset, nest) && tr_is_steady(&begin, nest) && tr_is_steady(&end, nest) &&
           (tr_upper_bound(begin) <= 0 || tr_is_at_most(begin, wanted)) &&
           (tr_is_at_most(tr_linear_of(extent), end) ||
            tr_is_at_most(tr_linear_plus(wanted, 1), end));
}

static bool is_left_early(const tr_node *block) {
    TR_EACH_INSIDE (n, &block->body)
        if (n->kind == TR_EXIT && n->target == block) return true;
    return false;
}

/* `store` comes first in the text. */
static bool covers(const tr_node *declaration, tr_node *store, const tr_node *read) {
    bool swept[TR_MAX_RANK] = {0};
    tr_node *nest = tr_statement_beside(store, read);
    int rank = declaration->count;
    for (tr_node *n = store; n != nest;) {
        n = tr_parent(n);
        if (n->kind == TR_BLOCK && !is_left_early(n)) continue;
        int axis = n->kind == TR_FOR ? 0 : rank;
        while (axis < rank && (swept[axis] || !sweeps(n, tr_linear_of(store->in[axis]),
                                                      read->in[axis], declaration->in[axis], nest)))
            axis++;
        if (axis == rank) return false;
        swept[axis] = true;
    }
    for (int axis = 0; axis < rank; axis++) {
        tr_linear gap = tr_linear_difference(store->in[axis], read->in[axis]);
        if (!swept[axis] && (gap.count || gap.constant)) return false;
    }
    return true;
}

bool tr_is_written_before_read(tr_ctx *cx, tr_node *declaration) {
    tr_nodes all = tr_nodes_in(cx, (tr_stretch){declaration}), stores = {0};
    int pairs = 0;
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (!tr_touches(n, declaration->access.buffer)) continue;
        if (n->kind == TR_STORE) TR_PUSH(cx, stores, n);
        bool covered = n->kind == TR_STORE;
        for (int k = 0; k < stores.count && !covered && ++pairs < MAX_PAIRS; k++)
            covered = covers(declaration, stores.items[k], n);
        if (!covered) return false;
    }
    return true;
}

/* This bounds their memory, far below the limit on a kernel's scratch arrays. */
enum { MOST_ARRAYS_FOR_SPEED = 32 };

/* An address, and an extent and a stride for each axis. */
static int slots_for(int rank) { return 1 + 2 * rank; }

bool tr_gpu_has_room_for_scratch(const tr_ir *ir, int more) {
    int arrays = more, words = ir->slot_count + more * slots_for(1);
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_SCRATCH || n->access.buffer->per_iteration) continue;
        if (++arrays > MOST_ARRAYS_FOR_SPEED) return false;
        words += slots_for(n->access.buffer->rank + 1); /* It may get an axis for the threads. */
    }
    return words <= tr_target_of(ir)->most_slots;
}
