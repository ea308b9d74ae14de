/* Loop tiling: tile a nest whose arrays are adjacent along unlike axes.
 *     for i, j: out[i, j] = a[j, i]
 * On a CPU a tile's cache lines and pages are used up before it moves on. On a GPU it goes through
 * shared memory, so that both the loads and the stores coalesce. */
#include "autoschedule/planner.h"

enum { GPU_TILE = 32, ROWS_PER_THREAD = 4, MOST_SHARED_TILES = 4 };

typedef struct {
    tr_planner *p;
    tr_axes axes;
    tr_node *rows, *columns;
    tr_nodes crossing;   /* For each array that is adjacent along the rows, a load of it. */
    bool has_other_load; /* One that is adjacent along the columns. */
} transposer;

static void add_crossing(transposer *t, tr_node *load) {
    for (int i = 0; i < t->crossing.count; i++)
        if (t->crossing.items[i]->access.buffer == load->access.buffer) return;
    TR_PUSH(t->p->ir->cx, t->crossing, load);
}

static bool find_crossing_loads(transposer *t) {
    const tr_ir *ir = t->p->ir;
    const tr_node *nest = t->axes.loops[0];
    TR_EACH_INSIDE (n, &t->axes.loops[t->axes.count - 1]->body) {
        if (tr_has(n, TR_REPEATS) || n->kind == TR_ATOMIC || n->kind == TR_SCRATCH) return false;
        if (!tr_is_access(n) || !tr_moves_with(n, t->columns)) continue;
        if (!tr_has_plain_indices(n, nest)) return false;
        if (tr_is_adjacent_along(ir, n, t->columns)) {
            t->has_other_load |= n->kind == TR_LOAD;
            continue;
        }
        for (int k = 0; k < t->axes.count && !t->rows; k++)
            if (tr_is_adjacent_along(ir, n, t->axes.loops[k])) t->rows = t->axes.loops[k];
        if (n->kind != TR_LOAD || !t->rows || !tr_is_adjacent_along(ir, n, t->rows)) return false;
        add_crossing(t, n);
    }
    return t->crossing.count && !tr_has_few_trips(t->rows) && !tr_has_few_trips(t->columns) &&
           tr_runs_quietly(nest);
}

static const char *word(const transposer *t, const tr_node *loop, const char *ending) {
    return tr_loop_word(t->p, loop, ending);
}

/* Ends with a `reorder` that lacks only the loops within a tile. */
static void propose_tiles(const transposer *t, int height, int width) {
    tr_propose(t->p, "split %s %d\nsplit %s %d\nreorder", word(t, t->rows, ""), height,
               word(t, t->columns, ""), width);
    for (int k = 0; k < t->axes.count; k++)
        if (t->axes.loops[k] != t->rows && t->axes.loops[k] != t->columns)
            tr_propose(t->p, " %s", word(t, t->axes.loops[k], ""));
    tr_propose(t->p, " %s %s", word(t, t->rows, "_outer"), word(t, t->columns, "_outer"));
}

/* A nest as it stands already runs squares of its last two axes in vectors. Tiles beat that only
 * where those squares are transposed in registers, and come from memory or have narrow elements. */
static bool is_slow_without_tiles(const transposer *t) {
    const tr_ir *ir = t->p->ir;
    const tr_node *load = t->crossing.items[0];
    if (!tr_layout_of(ir, load)->distant) return false;
    if (tr_parent(t->rows) != t->columns && tr_parent(t->columns) != t->rows) return true;
    bool is_from_memory = false;
    TR_EACH_INSIDE (n, &t->axes.loops[0]->body)
        is_from_memory |= n->kind == TR_STORE && tr_layout_of(ir, n)->uncached;
    return t->p->machine->has_masks && (is_from_memory || tr_types[load->type].bits < 32);
}

static void propose_for_cpu(const transposer *t) {
    static const int sizes[][2] = {{128, 1024}, {512, 512}, {64, 64}, {256, 256}};
    int way = (t->has_other_load + tr_knob(t->p, TR_COUNT(sizes))) % TR_COUNT(sizes);
    bool columns_first = t->has_other_load != tr_knob(t->p, 2);
    const char *outer = word(t, columns_first ? t->columns : t->rows, "_inner");
    propose_tiles(t, sizes[way][0], sizes[way][1]);
    tr_propose(t->p, " %s %s\n", outer, word(t, columns_first ? t->rows : t->columns, "_inner"));
    tr_propose(t->p, "vectorize %s\n", outer);
}

static void propose_for_gpu(const transposer *t) {
    static const int shares[] = {ROWS_PER_THREAD, ROWS_PER_THREAD / 2, 2 * ROWS_PER_THREAD};
    tr_planner *p = t->p;
    const char *down = word(t, t->rows, "_inner"), *across = word(t, t->columns, "_inner");
    propose_tiles(t, GPU_TILE, GPU_TILE);
    tr_propose(p, " %s %s\n", down, across);
    for (int i = 0; i < TR_MIN(t->crossing.count, MOST_SHARED_TILES); i++)
        tr_propose(p, "cache_read %s shared at %s\n",
                   tr_array_word(p, t->crossing.items[i]->access.buffer),
                   word(t, t->columns, "_outer"));
    tr_propose(p, "split %s %d\nreorder %s %s\n", down, TR_CHOOSE(p, shares), across,
               word(t, t->rows, "_inner_inner"));
    tr_propose_binding(p, t->axes.loops, t->axes.count, t->rows, t->columns, "_inner_outer");
}

void tr_tile_transposes(tr_planner *p) {
    tr_nodes nests = tr_open_nests(p);
    for (int i = 0; i < nests.count; i++) {
        transposer t = {p, tr_axes_of(nests.items[i])};
        if (t.axes.count < 2 || nests.items[i]->loop.block_dim) continue;
        t.columns = t.axes.loops[tr_adjacent_axis(p->ir, &t.axes)];
        if (!find_crossing_loads(&t)) continue;
        if ((tr_has_blocks(p->ir) || is_slow_without_tiles(&t)) == tr_knob(p, 2)) continue;
        (tr_has_blocks(p->ir) ? propose_for_gpu : propose_for_cpu)(&t);
        tr_try_proposal(p, tr_has_blocks(p->ir) ? tr_has_only_fixed_tiles : NULL);
    }
}
