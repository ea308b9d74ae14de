/* Software prefetching, for a loop along the rows of arrays that come from memory.
 *     for j by 16: ... u[i - 1, j ...] ... u[i + 1, j ...]
 * =>  for j by 16: prefetch u[i + 1, j + 1024]; ...
 * The hardware follows only so many streams, and loses each at the end of a page. Of the loads that
 * pass over the same elements, only the foremost needs this; the others find them in the cache. */
#include "vector/stencil.h"

enum { MAX_LEADERS = 32 };
enum { BYTES_AHEAD_IN_MANY = 256 }; /* All that is on its way must fit in the first cache. */

bool tr_pass_over_same(const tr_node *a, const tr_node *b) {
    if (a->access.buffer != b->access.buffer) return false;
    for (int axis = 0; axis < a->access.buffer->rank; axis++)
        if (!tr_same(tr_split(a->in[axis]).base, tr_split(b->in[axis]).base)) return false;
    return true;
}

/* The axis farthest from the unit one is taken to have the longest stride. */
static bool is_ahead_of(const tr_ir *ir, const tr_node *a, const tr_node *b) {
    int rank = a->access.buffer->rank;
    for (int k = 0; k < rank; k++) {
        int axis = tr_layout_of(ir, a)->unit_axis ? k : rank - 1 - k;
        int lead = tr_split(a->in[axis]).offset - tr_split(b->in[axis]).offset;
        if (lead) return lead > 0;
    }
    return false;
}

/* Whether the rows that follow this one in memory are likely to be the next that are read. */
static bool takes_rows_in_turn(const tr_ir *ir, const tr_node *load) {
    const tr_layout *layout = tr_layout_of(ir, load);
    int axis = layout->unit_axis + (layout->c_order ? -1 : 1);
    if (!(layout->c_order || layout->fortran_order) || axis < 0 ||
        axis == load->access.buffer->rank)
        return false;
    return tr_split(load->in[axis]).base == tr_loop_around(tr_loop_around(load));
}

/* In elements. It is 0 for a short piece of a row, beyond which lies nothing that is wanted. */
static tr_node *distance_for(tr_builder *b, const tr_node *load, const tr_node *loop, int bytes) {
    tr_node *far = tr_number(b, loop, (double)bytes / tr_types[load->type].bytes), *least = far;
    if (takes_rows_in_turn(b->ir, load)) {
        tr_node *row = load->access.buffer->extents[tr_layout_of(b->ir, load)->unit_axis];
        least =
            tr_binary(b, TR_MIN, far, tr_with_number(b, TR_SHR, tr_cast(b, loop->type, row), 1));
    }
    tr_node *trips = tr_binary(b, TR_SUB, loop->in[1], loop->in[0]);
    return tr_select(b, tr_binary(b, TR_GE, trips, least), far, tr_number(b, far, 0));
}

static void prefetch(const tr_vectoriser *v, tr_builder *b, const tr_node *load, tr_node *first,
                     int bytes) {
    const tr_buffer *buffer = load->access.buffer;
    int unit = tr_layout_of(v->ir, load)->unit_axis;
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < buffer->rank; axis++)
        indices[axis] = tr_index_at(b, load->in[axis], v->loop, first);
    tr_node *ahead = tr_binary(b, TR_ADD, first, distance_for(b, load, v->loop, bytes));
    ahead = tr_index_at(b, tr_split(load->in[unit]).base, v->loop, ahead);
    TR_EACH_PART(p, v) {
        if (p * v->lanes * tr_types[load->type].bytes % LINE_BYTES) continue;
        indices[unit] = tr_with_number(b, TR_ADD, ahead, p * v->lanes);
        tr_access_at(b, TR_PREFETCH, buffer, indices, NULL);
    }
}

/* Along one long row the hardware needs help only if there are no stores to wait for as well. */
static bool is_worth_fetching(const tr_ir *ir, const tr_node *load, const tr_node *loop) {
    const tr_layout *layout = tr_layout_of(ir, load);
    return layout->distant || (layout->uncached && !tr_contains_any(&loop->body, TR_WRITES));
}

void tr_fetch_ahead(const tr_vectoriser *v, tr_builder *b, tr_node *first) {
    const tr_node *leaders[MAX_LEADERS], *loop = v->loop;
    int count = 0;
    TR_EACH (n, &loop->body) {
        if (!tr_walks_a_row(v->ir, n, loop) || !is_worth_fetching(v->ir, n, loop)) continue;
        int k = 0;
        while (k < count && !tr_pass_over_same(n, leaders[k])) k++;
        if (k == MAX_LEADERS) continue;
        if (k == count) leaders[count++] = n;
        if (is_ahead_of(v->ir, n, leaders[k])) leaders[k] = n;
    }
    int bytes = count > ROWS_TOGETHER ? BYTES_AHEAD_IN_MANY : BYTES_AHEAD;
    for (int k = 0; k < count; k++) prefetch(v, b, leaders[k], first, bytes);
}

void tr_fetch_along_band(const tr_part *a, tr_node *const *indices) {
    const tr_node *load = a->n, *rows = tr_parent(load);
    if (rows == a->v->loop || rows->kind != TR_FOR || rows->loop.most_trips != ROWS_TOGETHER ||
        !tr_layout_of(a->v->ir, load)->uncached || tr_has_invariant_indices(load, rows))
        return;
    tr_access_at(a->b, TR_PREFETCH, load->access.buffer, indices, NULL)->access.offset =
        BYTES_AHEAD_IN_BAND / tr_types[load->type].bytes;
}

/* ---- Short rows, one for each lane ----
 *     for j by 4: for k: a[j ..., k]    =>    for j by 4: for k: prefetch a[j + 4, 4 * k]; ...
 * The hardware cannot follow so many streams, each of which soon ends. But the next gang's rows lie
 * end to end, so one prefetch in each iteration covers them all. */

enum { LONGEST_ROW_BYTES = 4096 };

static bool walks_own_row(const tr_vectoriser *v, const tr_node *n) {
    const tr_node *along = tr_loop_around(n);
    int rank = tr_is_access(n) ? n->access.buffer->rank : 0;
    if (rank < 2 || along == v->loop || along->kind != TR_FOR || n->in[rank - 2] != v->loop)
        return false;
    for (int axis = 0; axis < rank - 2; axis++)
        if (tr_within(n->in[axis], v->loop)) return false;
    const tr_layout *layout = tr_layout_of(v->ir, n);
    return layout->c_order && layout->distant && !tr_has_bound_in(along, v->loop) &&
           tr_follows(n->in[rank - 1], along, v->loop) && !tr_variation_in(v, n)->tile;
}

static bool is_first_in_row(const tr_vectoriser *v, const tr_node *access) {
    int last = access->access.buffer->rank - 1;
    TR_EACH_INSIDE (n, &v->loop->body) {
        bool is_same = tr_touches(n, access->access.buffer);
        for (int axis = 0; is_same && axis < last; axis++)
            is_same = tr_same(n->in[axis], access->in[axis]);
        if (is_same && walks_own_row(v, n)) return n == access;
    }
    return false;
}

void tr_fetch_next_rows(const tr_part *a) {
    const tr_vectoriser *v = a->v;
    if (!walks_own_row(v, a->n) || !is_first_in_row(v, a->n)) return;
    const tr_buffer *array = a->n->access.buffer;
    tr_builder *b = a->b;
    tr_node *indices[TR_MAX_RANK] = {0};
    int last = array->rank - 1;
    for (int axis = 0; axis <= last; axis++) indices[axis] = tr_scalar_of(v, a->n->in[axis]);
    tr_node *is_short = tr_with_number(b, TR_LE, array->extents[last],
                                       (double)LONGEST_ROW_BYTES / tr_types[array->type].bytes);
    tr_node *row = tr_with_number(b, TR_ADD, indices[last - 1], (v->parts + a->part) * v->lanes);
    indices[last - 1] = tr_select(b, is_short, row, indices[last - 1]);
    tr_node *column = tr_with_number(b, TR_MUL, indices[last], v->lanes);
    indices[last] = tr_select(b, is_short, column, indices[last]);
    tr_access_at(b, TR_PREFETCH, array, indices, NULL);
}

/* ---- Beside gathers and scatters ----
 * Prefetch the arrays that a loop runs along while it gathers or scatters.
 *     for j by 8: ... w[j ...] * x[k[j]]    =>    for j by 8: prefetch w[j + 512], k[j + 512]; ...
 * Among scattered accesses the hardware loses track of such streams, and a loop from memory takes
 * twice as long. In cache the prefetches cost about 3%. Beside a scatter into a very large array,
 * the streams go past the outer caches, so as not to push that array out. */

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

void tr_prefetch_streams(tr_builder *b, const tr_node *loop, tr_node *first) {
    const tr_node *scatter = loop->loop.plan->scatter;
    bool is_scattered = scatter;
    TR_EACH_INSIDE (n, &loop->body) is_scattered |= is_indirect(n, loop);
    if (!is_scattered || !rows_follow_on(loop)) return;
    bool spares_cache = scatter && tr_layout_of(b->ir, scatter)->oversized;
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
