/* Data layout transformation: pack, before a parallel loop, the columns that it gathers together.
 *     for p: for k in neighbours: q = near[p, k]; use(x[q, 0], x[q, 1], x[q, 2], mass[q])
 * =>  for q: packed[q] = x[q, 0], x[q, 1], x[q, 2], mass[q];   for p: ... use(packed[q, 0], ...)
 * A field keeps each component in a plane of its own. From the copy, a lane gets four of them with
 * one load, and from one cache line. The loop's checks stay as they were. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/thresholds.h"

#include <math.h>

enum {
    MOST_COLUMNS = 8,
    MAX_GATHERS = 256, /* Each is compared with all the others. */
    USUAL_NEIGHBOURS = 8,
    VISITS_TO_REPAY = 4, /* For each row. A visit saves about half of what copying the row costs. */
};

typedef struct {
    tr_node *gathers[MOST_COLUMNS]; /* One from each. */
    int count;
} columns;

static bool gathers_from_plane(const tr_ir *ir, const tr_node *n, const tr_node *nest,
                               tr_node *const *writers) {
    return tr_reads_column(ir, n, writers) && tr_within(n->in[0], nest) &&
           tr_layout_of(ir, n)->unit_axis == 0 && tr_types[n->type].bits == 32 &&
           !tr_layout_of(ir, n)->word_pages;
}

static int position_of(const columns *all, const tr_node *gather) {
    for (int k = 0; k < all->count; k++)
        if (tr_in_same_column(all->gathers[k], gather)) return k;
    return -1;
}

/* Fields have constant extents, so the columns are known to exist and to be equally long. */
static bool has_fixed_column(const tr_node *gather, const tr_node *like) {
    tr_node *const *extents = gather->access.buffer->extents;
    for (int axis = 0; axis < gather->count; axis++)
        if (extents[axis]->kind != TR_CONST ||
            (axis && gather->in[axis]->bits >= extents[axis]->bits))
            return false;
    return gather->type == like->type && tr_same(extents[0], like->access.buffer->extents[0]);
}

static columns gathered_with(tr_nodes gathers, const tr_node *first) {
    columns found = {0};
    for (int i = 0; i < gathers.count && found.count < MOST_COLUMNS; i++) {
        tr_node *n = gathers.items[i];
        if (n->in[0] == first->in[0] && has_fixed_column(n, first) && position_of(&found, n) < 0)
            found.gathers[found.count++] = n;
    }
    return found;
}

/* How often the nest runs a node. A branch around an inner loop may be one that picks few rows. */
static double runs_of(const tr_node *n) {
    double runs = 1;
    for (tr_node *outer = tr_parent(n); outer; outer = tr_parent(outer)) {
        int64_t trips = tr_constant_trips(outer);
        if (outer->kind == TR_IF && tr_loop_around(outer))
            runs /= tr_contains_any(n->block, TR_REPEATS) ? ACTIVE_SHARE : 2;
        if (tr_has(outer, TR_REPEATS))
            runs *= trips >= 0 ? (double)trips : fmin(tr_expected_trips(outer), USUAL_NEIGHBOURS);
        n = outer;
    }
    return runs;
}

static bool repays(tr_nodes gathers, const columns *all) {
    double visits = 0;
    for (int i = 0; i < gathers.count; i++)
        if (position_of(all, gathers.items[i]) >= 0) visits += runs_of(gathers.items[i]);
    double rows = (double)all->gathers[0]->access.buffer->extents[0]->bits;
    return all->count > 1 && visits >= VISITS_TO_REPAY * rows * all->count;
}

/* Rows are padded to whole loads, with their last column. */
static const tr_buffer *pack(tr_ir *ir, tr_node *nest, const columns *all) {
    const tr_buffer *first = all->gathers[0]->access.buffer;
    int width = all->count == 2 ? 2 : (all->count + 3) / 4 * 4;
    tr_node *extents[] = {first->extents[0], tr_const(ir, first->extents[0]->type, (tr_bits)width)};
    const tr_buffer *packed =
        tr_add_scratch_buffer(ir, tr_format(ir->cx, "%s_packed", first->name), first->type, 2);
    tr_builder b = tr_before(ir, nest);
    tr_declare_scratch(&b, packed, extents);
    b = tr_open_loop_before(ir, nest, extents[0]);
    tr_node *row = b.block->owner, *values[MOST_COLUMNS];
    for (int k = 0; k < width; k++) {
        const tr_node *gather = all->gathers[TR_MIN(k, all->count - 1)];
        values[k] = tr_clone_node(&b, gather, gather->count, gather->in);
        values[k]->in[0] = row;
    }
    for (int k = 0; k < width; k++)
        tr_access_at(&b, TR_STORE, packed, (tr_node *[]){row, tr_number(&b, row, k)}, values[k]);
    return packed;
}

void tr_make_packed_copy(tr_ir *ir, tr_node *nest) {
    tr_node **writers = tr_writers(ir, nest);
    tr_nodes gathers = {0};
    TR_EACH_INSIDE (n, &nest->body)
        if (gathers.count < MAX_GATHERS && gathers_from_plane(ir, n, nest, writers))
            TR_PUSH(ir->cx, gathers, n);
    columns most = {0};
    for (int i = 0; i < gathers.count; i++) {
        columns together = gathered_with(gathers, gathers.items[i]);
        if (together.count > most.count) most = together;
    }
    if (!most.count || !repays(gathers, &most)) return;
    const tr_buffer *packed = pack(ir, nest, &most);
    for (int k = 0; k < most.count; k++)
        most.gathers[k] = tr_copy(ir->cx, most.gathers[k], sizeof(tr_node));
    for (int i = 0; i < gathers.count; i++) {
        tr_node *n = gathers.items[i];
        int k = position_of(&most, n);
        if (k < 0) continue;
        tr_add_remark(ir, n, "read from a copy that has %d columns side by side", most.count);
        tr_builder b = tr_before(ir, n);
        tr_node *indices[] = {n->in[0], tr_number(&b, n->in[0], k)};
        tr_replace(ir, n, tr_access_at(&b, TR_LOAD, packed, indices, NULL));
    }
}
