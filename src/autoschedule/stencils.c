/* Unroll-and-jam: compute a few rows of a stencil at once.
 *     for y, x: out[y, x] = f(a[y, x]) + f(a[y + 1, x])
 * =>  for each 4 rows, for x: five values of f, and four sums
 * Neighbouring rows then share, in registers, what they would compute alike.
 * That gains what a sliding window would, and needs no storage. On a GPU they also share their
 * loads, and the division that finds a thread's place in the grid. */
#include "autoschedule/planner.h"

#include "analysis/dependence.h"

enum {
    MOST_JAMMED_WORK = 400, /* Of all the rows together. More would take long to compile. */
    MOST_STORES = 2,        /* Each store of each row is a stream for the caches to follow. */
    /* Arithmetic, and its part of the whole. To share loads alone does not pay, since single rows
     * can be joined into one long run and groups of them cannot. */
    LEAST_SHARED_WORK = 6,
    LEAST_SHARED_PERCENT = 25,
};

typedef struct {
    const tr_node *rows;
    const tr_node **twins; /* By id: the node whose value this one will have in the next row. */
} stencil;

static bool is_same_load(const stencil *s, const tr_node *n, const tr_node *twin) {
    if (twin->access.buffer != n->access.buffer) return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        tr_linear index = tr_linear_of(n->in[axis]);
        tr_linear gap = tr_linear_difference(twin->in[axis], n->in[axis]);
        if (gap.count || gap.constant != tr_factor_of(&index, s->rows)) return false;
    }
    return true;
}

static bool is_twin(const stencil *s, const tr_node *n, const tr_node *twin) {
    if (twin == n || twin->kind != n->kind || twin->type != n->type) return false;
    if (n->kind != TR_OP) return n->kind == TR_LOAD && is_same_load(s, n, twin);
    if (twin->op != n->op) return false;
    for (int i = 0; i < n->count; i++) {
        const tr_node *operand =
            tr_moves_with(n->in[i], s->rows) ? s->twins[n->in[i]->id] : n->in[i];
        if (!operand || !tr_same(operand, twin->in[i])) return false;
    }
    return true;
}

static bool shares_work(const tr_ir *ir, const tr_node *rows, const tr_node *columns) {
    stencil s = {rows, TR_NEW(ir->cx, const tr_node *, ir->node_count)};
    double all = 0, shared = 0;
    TR_EACH (n, &columns->body) {
        TR_EACH (twin, &columns->body)
            if (is_twin(&s, n, twin)) s.twins[n->id] = twin;
        if (n->kind != TR_OP) continue;
        all += tr_work_of(n);
        shared += s.twins[n->id] ? tr_work_of(n) : 0;
    }
    return shared >= LEAST_SHARED_WORK && 100 * shared >= LEAST_SHARED_PERCENT * all;
}

/* Whether the body is straight code that walks along rows. From memory, one row at a time is
 * faster, since its stores bypass the cache and its planes are taken in bands. */
static bool is_plain_sweep(const tr_ir *ir, const tr_axes *axes) {
    const tr_node *columns = axes->loops[axes->count - 1];
    int stores = 0;
    TR_EACH (n, &columns->body) {
        if (n->kind == TR_OP) continue;
        if (n->kind != TR_LOAD && n->kind != TR_STORE) return false;
        if (n->kind == TR_LOAD && !tr_moves_with(n, columns)) continue;
        const tr_layout *layout = tr_layout_of(ir, n);
        if (!tr_is_adjacent_along(ir, n, columns) || layout->uncached ||
            (layout->distant && axes->count > 2))
            return false;
        stores += n->kind == TR_STORE;
    }
    return stores && stores <= MOST_STORES;
}

/* Whether it stores along rows, and loads from some array more than once. */
static bool reads_neighbours(const tr_ir *ir, const tr_node *columns) {
    bool *is_read = TR_NEW(ir->cx, bool, ir->buffers.count), found = false;
    TR_EACH_INSIDE (n, &columns->body) {
        if (n->kind == TR_ATOMIC || n->kind == TR_SCRATCH) return false;
        if (n->kind == TR_FOR && tr_constant_trips(n) < 0) return false;
        if (n->kind == TR_STORE && !tr_is_adjacent_along(ir, n, columns)) return false;
        if (n->kind != TR_LOAD || !tr_moves_with(n, columns)) continue;
        found |= is_read[n->access.buffer->index] || tr_loop_around(n) != columns;
        is_read[n->access.buffer->index] = true;
    }
    return found;
}

static bool would_gain(const tr_ir *ir, const tr_axes *axes) {
    const tr_node *rows = axes->loops[axes->count - 2], *columns = axes->loops[axes->count - 1];
    if (!tr_has_blocks(ir)) return is_plain_sweep(ir, axes) && shares_work(ir, rows, columns);
    return !tr_leaves_gpu_idle(axes->loops[0]) && !axes->loops[0]->loop.block_dim &&
           reads_neighbours(ir, columns);
}

static void consider(tr_planner *p, tr_node *nest) {
    tr_axes axes = tr_axes_of(nest);
    if (axes.count < 2) return;
    tr_node *rows = axes.loops[axes.count - 2], *columns = axes.loops[axes.count - 1];
    double work = tr_work_in(&columns->body);
    if (2 * work > MOST_JAMMED_WORK || tr_has_few_trips(rows) || tr_has_few_trips(columns) ||
        !tr_runs_quietly(nest) || !would_gain(p->ir, &axes))
        return;
    int most = 4 * work <= MOST_JAMMED_WORK ? 4 : 2;
    const int heights[] = {most, 1, most == 4 ? 2 : 4};
    int height = TR_CHOOSE(p, heights);
    if (height == 1) return;
    if (tr_has_blocks(p->ir)) tr_vary_block(p, nest);
    const char *inner = tr_loop_word(p, rows, "_inner");
    tr_propose(p, "split %s %d\nreorder %s %s\nunroll %s\n", tr_loop_word(p, rows, ""), height,
               tr_loop_word(p, columns, ""), inner, inner);
    /* A CPU's threads take whole rows, so that the test for a short last group is outside the
     * columns. */
    for (int k = 0; k < axes.count - !tr_has_blocks(p->ir); k++)
        tr_propose(p, "parallel %s\n",
                   tr_loop_word(p, axes.loops[k], axes.loops[k] == rows ? "_outer" : ""));
    tr_try_proposal(p, NULL);
}

void tr_jam_stencil_rows(tr_planner *p) {
    tr_nodes nests = tr_open_nests(p);
    for (int i = 0; i < nests.count; i++) consider(p, nests.items[i]);
}
