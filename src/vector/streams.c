/* streams.c: prefetch the arrays that a loop runs along while it gathers or scatters.
 *     for j step 8: ... w[j ...] * x[k[j]]    =>    for j step 8: prefetch w[j + 512], k[j + 512]; ...
 * Among scattered accesses the hardware loses track of such streams, and a loop from memory takes
 * twice as long. In cache the prefetches cost about 3%. Beside a scatter into a very large array,
 * the streams go past the outer caches, so as not to push that array out. */
#include "vector/sparse.h"

enum { BYTES_FORWARD = 2048, MAX_STREAMS = 8 };

static bool is_indirect(const tr_node *n, const tr_node *loop) {
    for (int axis = 0; (tr_is_access(n) || n->kind == TR_LOOKUP) && axis < n->access.buffer->rank;
         axis++) {
        const tr_node *index = tr_is_op(n->in[axis], TR_CAST) ? n->in[axis]->in[0] : n->in[axis];
        if (index->kind == TR_LOAD && tr_within(index, loop)) return true;
    }
    return false;
}

/* If rows are skipped, or come in any order, what lies beyond one may never be read. */
static bool rows_follow_on(const tr_node *loop) {
    if (loop->loop.is_share) return true;
    if (loop->in[0]->kind == TR_FOR) loop = loop->in[0]; /* It has been cut into strips. */
    const tr_node *rows = tr_loop_around(loop), *begin = loop->in[0];
    if (!rows || begin->kind == TR_CONST) return true;
    return begin->kind == TR_LOAD && begin->count && tr_follows(begin->in[0], rows, rows);
}

static bool is_stream(const tr_ir *ir, const tr_node *n, const tr_node *loop) {
    if (n->kind != TR_LOAD || n->access.buffer->on_stack || !tr_layout_of(ir, n)->c_order)
        return false;
    int last = n->access.buffer->rank - 1;
    for (int axis = 0; axis < last; axis++)
        if (n->in[axis]->kind != TR_FOR || tr_within(n->in[axis], loop)) return false;
    return last >= 0 && n->in[last] == loop;
}

/* Staging has taken the update out of the loop. */
static bool updates_large_array(const tr_ir *ir, const tr_node *loop) {
    for (const tr_node *after = loop->next; after; after = after->next)
        TR_EACH_INSIDE (n, &after->body)
            if (n->kind == TR_PREFETCH && tr_layout_of(ir, n)->oversized) return true;
    return false;
}

void tr_prefetch_streams(tr_builder *b, const tr_node *loop, tr_node *first) {
    bool is_scattered = loop->loop.staged;
    TR_EACH_INSIDE (n, &loop->body) is_scattered |= is_indirect(n, loop);
    if (!is_scattered || !rows_follow_on(loop)) return;
    bool spares_cache = loop->loop.staged && updates_large_array(b->ir, loop);
    int count = 0;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!is_stream(b->ir, n, loop) || count++ >= MAX_STREAMS) continue;
        tr_node *indices[TR_MAX_RANK];
        int last = n->access.buffer->rank - 1, forward = BYTES_FORWARD / tr_types[n->type].bytes;
        for (int axis = 0; axis < last; axis++) indices[axis] = n->in[axis];
        indices[last] = tr_with_number(b, TR_ADD, first, forward);
        tr_access_at(b, TR_PREFETCH, n->access.buffer, indices, NULL)->access.streaming =
            spares_cache && tr_layout_of(b->ir, n)->uncached;
    }
}
