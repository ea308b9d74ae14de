/* Data reordering: gather once, before a parallel loop, what it would gather through a list many times.
 *     for p: for c in cells near p: for k in range(start[c], start[c + 1]): use(x[order[k]])
 * =>  for k: sorted[k] = x[order[k]];   for p: ... use(sorted[k])
 * The inner loop then loads whole vectors, from few cache lines. Its checks stay as they were. */
#include "loops/loops.h"

#include "analysis/dependence.h"

#include <math.h>

enum {
    MAX_COPIES = 24,   /* For one loop. */
    MAX_BUFFERS = 128, /* The copies must not bring a kernel to the limit on scratch arrays. */
    MAX_VISITED = 64,  /* Nodes, in following one index. */
    CELLS_PER_AXIS = 3,
    MOST_VISITS = 16, /* By one iteration. No more are counted on, since it may skip them. */
};

typedef struct {
    tr_node *gather; /* The first of those that it serves. */
    const tr_buffer *sorted;
} copy;

static bool is_unchanged(const tr_ir *ir, const tr_node *n, tr_node *const *writers) {
    return n->kind == TR_LOAD && n->count && n->access.buffer->slot >= 0 &&
           !n->access.buffer->placement && !n->access.watched &&
           !writers[tr_layout_of(ir, n)->group];
}

/* Whether data or an inner loop chooses this, so that several iterations may come to one value. */
static bool may_recur(const tr_node *n, const tr_node *nest, int *budget) {
    if (!tr_within(n, nest) || --*budget < 0) return false;
    if (n->kind != TR_OP) return n->kind != TR_FOR || !n->loop.parallel;
    for (int i = 0; i < n->count; i++)
        if (may_recur(n->in[i], nest, budget)) return true;
    return false;
}

bool tr_reads_column(const tr_ir *ir, const tr_node *n, tr_node *const *writers) {
    if (!is_unchanged(ir, n, writers) || n->in[0]->kind != TR_LOAD) return false;
    for (int axis = 1; axis < n->count; axis++)
        if (n->in[axis]->kind != TR_CONST) return false;
    return true;
}

bool tr_in_same_column(const tr_node *x, const tr_node *y) {
    if (x->access.buffer != y->access.buffer) return false;
    for (int axis = 1; axis < x->count; axis++)
        if (!tr_same(x->in[axis], y->in[axis])) return false;
    return true;
}

/* The loop along the list, if the load is `x[order[k], constants]` in a range that may recur. */
static tr_node *walk_of(const tr_ir *ir, const tr_node *n, const tr_node *nest,
                        tr_node *const *writers) {
    if (!tr_reads_column(ir, n, writers) || !is_unchanged(ir, n->in[0], writers)) return NULL;
    tr_node *walk = n->in[0]->in[0];
    if (n->in[0]->count != 1 || walk->kind != TR_FOR || walk->loop.parallel ||
        walk->in[0]->kind != TR_LOAD)
        return NULL;
    for (int axis = 0; axis < walk->in[0]->count; axis++)
        if (may_recur(walk->in[0]->in[axis], nest, &(int){MAX_VISITED})) return walk;
    return NULL;
}

static const tr_buffer *list_of(const tr_node *gather) { return gather->in[0]->access.buffer; }

/* Whether the array has any element that the gather could name. */
static tr_node *has_elements(tr_builder *b, const tr_node *gather) {
    tr_node *all = tr_const(b->ir, TR_BOOL, true);
    for (int axis = 0; axis < gather->count; axis++) {
        tr_node *extent = tr_cast(b, TR_U64, gather->access.buffer->extents[axis]);
        all = tr_binary(b, TR_AND, all,
                        tr_binary(b, TR_LT,
                                  tr_const(b->ir, TR_U64, axis ? gather->in[axis]->bits : 0),
                                  extent));
    }
    return all;
}

/* An entry that is out of range gets another's value; the nest's own check stops it being used. */
static const tr_buffer *fill(tr_builder *each, const tr_node *gather) {
    const tr_buffer *array = gather->access.buffer, *list = list_of(gather);
    tr_node *place = each->block->owner, *indices[TR_MAX_RANK];
    const tr_buffer *sorted = tr_add_scratch_buffer(
        each->ir, tr_format(each->ir->cx, "%s_sorted", array->name), array->type, 1);
    tr_builder before = tr_before(each->ir, place);
    tr_declare_scratch(&before, sorted, list->extents);
    tr_node *entry =
        tr_cast(each, array->extents[0]->type, tr_access_at(each, TR_LOAD, list, &place, NULL));
    tr_node *last = tr_as_unsigned(each, tr_with_number(each, TR_SUB, array->extents[0], 1));
    indices[0] =
        tr_cast(each, entry->type, tr_binary(each, TR_MIN, tr_as_unsigned(each, entry), last));
    for (int axis = 1; axis < array->rank; axis++) indices[axis] = gather->in[axis];
    tr_access_at(each, TR_STORE, sorted, &place, tr_access_at(each, TR_LOAD, array, indices, NULL));
    return sorted;
}

/* Whether the nest visits enough ranges to repay copying the whole list. */
static tr_node *repays(tr_builder *b, const tr_node *nest, const tr_node *gather) {
    double visits = 2;
    for (const tr_node *n = gather->in[0]->in[0]; !(n = tr_loop_around(n))->loop.parallel;)
        visits *= fmin(tr_expected_trips(n), CELLS_PER_AXIS);
    tr_node *all = tr_iteration_count(b, nest, tr_joined_loop);
    return tr_binary(b, TR_GE, tr_with_number(b, TR_MUL, all, fmin(visits, MOST_VISITS)),
                     tr_cast(b, TR_F64, list_of(gather)->extents[0]));
}

/* Leaves a plain copy of the nest for the calls in which `condition` does not hold. */
static void run_only_if(tr_builder *b, tr_node *condition, tr_node *nest) {
    tr_builder then = tr_open_if(b, condition), otherwise = tr_open_else(&then);
    tr_move(&then, nest);
    tr_clone_block(&otherwise, then.block, NULL, NULL);
    TR_EACH_INSIDE (n, otherwise.block)
        if (tr_has(n, TR_REPEATS)) n->loop.id = 0;
}

tr_builder tr_open_loop_before(tr_ir *ir, tr_node *nest, tr_node *length) {
    tr_builder b = tr_before(ir, nest);
    tr_builder each = tr_open_for(&b, "place", tr_number(&b, length, 0), length, 1);
    each.block->owner->loop.parallel = each.block->owner->loop.independent = true;
    each.block->owner->loop.max_threads = nest->loop.max_threads;
    return each;
}

static void sort_for(tr_ir *ir, tr_node *nest) {
    tr_node **writers = tr_writers(ir, nest);
    tr_nodes gathers = {0};
    TR_EACH_INSIDE (n, &nest->body)
        if (walk_of(ir, n, nest, writers) &&
            (!gathers.count || list_of(n) == list_of(gathers.items[0])))
            TR_PUSH(ir->cx, gathers, n);
    if (!gathers.count) return;
    tr_builder b = tr_before(ir, nest);
    tr_node *pays = repays(&b, nest, gathers.items[0]),
            *length = list_of(gathers.items[0])->extents[0];
    for (int i = 0; i < gathers.count; i++)
        pays = tr_binary(&b, TR_AND, pays, has_elements(&b, gathers.items[i]));
    if (tr_is_int(pays, 0) || (!tr_is_int(pays, 1) && tr_contains(&nest->body, TR_SCRATCH))) return;
    if (!tr_is_int(pays, 1)) run_only_if(&b, pays, nest);

    tr_builder each = tr_open_loop_before(ir, nest, length);
    copy copies[MAX_COPIES];
    int count = 0;
    for (int i = 0; i < gathers.count; i++) {
        tr_node *n = gathers.items[i];
        int k = 0;
        while (k < count && !tr_in_same_column(copies[k].gather, n)) k++;
        if (k == MAX_COPIES) continue;
        if (k == count) copies[count++] = (copy){tr_copy(ir->cx, n, sizeof *n), fill(&each, n)};
        tr_add_remark(ir, n, "read from a copy in the order of '%s'", list_of(n)->name);
        b = tr_before(ir, n);
        tr_replace(ir, n, tr_access_at(&b, TR_LOAD, copies[k].sorted, n->in[0]->in, NULL));
    }
}

void tr_copy_for_gathers(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count && ir->buffers.count <= MAX_BUFFERS; i++) {
        tr_node *nest = all.items[i];
        if (!tr_is_parallel(nest) || nest->loop.directions || tr_loop_around(nest)) continue;
        sort_for(ir, nest);
        tr_make_packed_copy(ir, nest);
    }
}
