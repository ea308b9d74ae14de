/* Overlapped tiling: compute a nest's producers tile by tile, so that they stay in the cache.
 *     scratch t; for y, x: t[y, x] = ...;  for y, x: out[y, x] = t[y, x] + t[y + 1, x]
 * =>  tile y x 32 256; compute_at t x_outer
 * Neighbouring tiles both compute the halo between them, so a producer whose halo has grown too wide
 * is stored whole, and ends a pipeline of its own. */
#include "autoschedule/planner.h"

#include "analysis/thresholds.h"

#include <math.h>

enum {
    MAX_PRODUCERS = 24,
    TILE_BYTES = 512 << 10, /* For all producers: within the second cache of a recent core. */
    USUAL_WIDTH = 2048,
    USUAL_WIDTH_OF_VOLUME = 256,
    ROW_START = 100, /* Starting a row costs as much as this many of its elements. */
    LEAST_HEIGHT = 8,
    MOST_HEIGHT = 64,
    ROWS_PER_HALO_ROW = 8,
    LEAST_ROWS_PER_HALO_ROW = 4,
    WIDEST_HALO = 24,
};

/* A tile of n along the root's axis needs `scale * n + high - low` along one loop of a producer. */
typedef struct {
    const tr_node *loop;
    int axis; /* -1 if the need is for all of a short loop. */
    double scale, low, high;
} need;

typedef TR_LIST(need) needs;

typedef struct {
    tr_planner *p;
    tr_axes root;
    int columns; /* Among those: the long axis along which elements are adjacent. */
    needs needs;
    bool has_whole_rows;          /* Some producer needs all the columns at once. */
    tr_nodes nests, declarations; /* Of the producers, last first. */
    double halo[TR_MAX_RANK];     /* The widest along each axis, in the root's iterations. */
} pipeline;

static const need *need_for(const pipeline *pl, const tr_node *loop) {
    for (int i = 0; i < pl->needs.count; i++)
        if (pl->needs.items[i].loop == loop) return &pl->needs.items[i];
    return NULL;
}

static bool follow_index(const pipeline *pl, tr_node *index, const tr_node *nest, need *found);

/* Clamping an index to an edge only narrows what it reads. */
static bool follow_atom(const pipeline *pl, tr_node *atom, const tr_node *nest, need *found) {
    const need *known = need_for(pl, atom);
    if (known && known->axis >= 0) {
        *found = *known;
        return true;
    }
    if (tr_is_op(atom, TR_MIN) || tr_is_op(atom, TR_MAX)) {
        int moving = tr_within(atom->in[1], nest);
        return !tr_within(atom->in[!moving], nest) &&
               follow_index(pl, atom->in[moving], nest, found);
    }
    if ((tr_is_op(atom, TR_FLOORDIV) || tr_is_op(atom, TR_SHR)) && atom->in[1]->kind == TR_CONST) {
        double y = (double)(int64_t)atom->in[1]->bits, divisor = atom->op == TR_SHR ? exp2(y) : y;
        if (divisor < 1 || !follow_index(pl, atom->in[0], nest, found)) return false;
        *found = (need){NULL, found->axis, found->scale / divisor, floor(found->low / divisor),
                        ceil(found->high / divisor)};
        return true;
    }
    if (atom->kind == TR_FOR && tr_is_short(atom)) {
        *found = (need){NULL, -1, 0, 0, SHORT_TRIPS};
        return true;
    }
    *found = (need){NULL, -1, 0, (double)tr_lower_bound(tr_linear_of(atom)),
                    (double)tr_upper_bound(tr_linear_of(atom))};
    return atom->kind == TR_FOR && found->high - found->low <= WIDEST_HALO;
}

static bool follow_index(const pipeline *pl, tr_node *index, const tr_node *nest, need *found) {
    tr_linear sum = tr_linear_of(index);
    *found = (need){NULL, -1, 0, (double)sum.constant, (double)sum.constant};
    for (int i = 0; i < sum.count; i++) {
        need part;
        double factor = (double)sum.terms[i].factor;
        if (!follow_atom(pl, sum.terms[i].atom, nest, &part)) return false;
        if (part.axis >= 0 && (found->axis >= 0 || factor < 0)) return false;
        found->axis = TR_MAX(found->axis, part.axis);
        found->scale += factor * part.scale;
        found->low += factor * (factor > 0 ? part.low : part.high);
        found->high += factor * (factor > 0 ? part.high : part.low);
    }
    return true;
}

static const tr_node *nest_around(const pipeline *pl, const tr_node *n) {
    for (int i = 0; i < pl->nests.count; i++)
        if (tr_within(n, pl->nests.items[i])) return pl->nests.items[i];
    return tr_within(n, pl->root.loops[0]) ? pl->root.loops[0] : NULL;
}

/* What all the readers together need along one axis of the array. */
static bool find_need(const pipeline *pl, const tr_node *declaration, const tr_node *producer,
                      int axis, need *all) {
    bool any = false;
    TR_EACH_INSIDE (n, declaration->block) {
        if (!tr_is_access(n) || n->access.buffer != declaration->access.buffer ||
            tr_within(n, producer))
            continue;
        const tr_node *nest = nest_around(pl, n);
        need own;
        if (!nest || !follow_index(pl, n->in[axis], nest, &own)) return false;
        if (any && (own.axis != all->axis || own.scale != all->scale)) return false;
        *all = (need){NULL, own.axis, own.scale, any ? fmin(own.low, all->low) : own.low,
                      any ? fmax(own.high, all->high) : own.high};
        any = true;
    }
    return any;
}

static const tr_node *loop_along(const tr_axes *axes, const tr_buffer *array, int axis) {
    TR_EACH_INSIDE (n, &axes->loops[0]->body) {
        if (!tr_has(n, TR_WRITES) || n->access.buffer != array) continue;
        tr_linear index = tr_linear_of(n->in[axis]);
        for (int k = 0; k < axes->count; k++)
            if (tr_factor_of(&index, axes->loops[k]) == 1) return axes->loops[k];
    }
    return NULL;
}

/* As the mean of each row does, before the row is divided by it. */
static bool sums_what_is_read_again(const pipeline *pl, const tr_node *nest) {
    TR_EACH_INSIDE (n, &nest->body) {
        if (n->kind != TR_LOAD || tr_loop_around(n) == nest) continue;
        if (tr_loads_from(pl->root.loops[0], n->access.buffer)) return true;
        for (int i = 0; i < pl->nests.count; i++)
            if (tr_loads_from(pl->nests.items[i], n->access.buffer)) return true;
    }
    return false;
}

/* A producer must move with each long axis of the root, or many tiles would compute the same part. */
static void consider_producer(pipeline *pl, tr_node *declaration) {
    tr_node *nest =
        pl->nests.count < MAX_PRODUCERS ? tr_movable_producer(pl->p, declaration) : NULL;
    if (!nest) return;
    const tr_buffer *array = declaration->access.buffer;
    tr_axes axes = tr_axes_of(nest);
    need own[TR_MAX_RANK];
    unsigned followed = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (!find_need(pl, declaration, nest, axis, &own[axis])) return;
        own[axis].loop = loop_along(&axes, array, axis);
        if (own[axis].axis < 0) continue;
        if (!own[axis].loop || own[axis].high - own[axis].low > WIDEST_HALO * own[axis].scale)
            return;
        followed |= 1U << own[axis].axis;
    }
    bool is_per_row = !(followed >> pl->columns & 1);
    if (is_per_row && (!followed || !sums_what_is_read_again(pl, nest))) return;
    for (int k = 0; k < pl->root.count; k++)
        if (k != pl->columns && need_for(pl, pl->root.loops[k]) && !(followed >> k & 1)) return;
    if (tr_knob(pl->p, 2)) return;
    pl->has_whole_rows |= is_per_row;
    for (int axis = 0; axis < array->rank; axis++) {
        const need *n = &own[axis];
        TR_PUSH(pl->p->ir->cx, pl->needs, *n);
        if (n->axis >= 0)
            pl->halo[n->axis] = fmax(pl->halo[n->axis], (n->high - n->low) / n->scale);
    }
    TR_PUSH(pl->p->ir->cx, pl->nests, nest);
    TR_PUSH(pl->p->ir->cx, pl->declarations, declaration);
}

/* ---- The tile ---- */

static double bytes_for(const pipeline *pl, const int *sizes) {
    double total = 0;
    const need *n = pl->needs.items;
    while (n->loop && tr_within(n->loop, pl->root.loops[0])) n++;
    for (int i = 0; i < pl->declarations.count; i++) {
        const tr_buffer *array = pl->declarations.items[i]->access.buffer;
        double bytes = tr_types[array->type].bytes;
        for (int axis = 0; axis < array->rank; axis++, n++)
            bytes *= (n->axis < 0 ? 1 : n->scale * sizes[n->axis]) + n->high - n->low;
        total += bytes;
    }
    return total;
}

/* Halves the axis that loses least by it, until the producers fit. */
static void fit_in_cache(const pipeline *pl, int *sizes) {
    while (bytes_for(pl, sizes) > TILE_BYTES) {
        int roomiest = -1;
        double most = LEAST_ROWS_PER_HALO_ROW;
        for (int k = 0; k < pl->root.count; k++) {
            double room = sizes[k] / (pl->halo[k] + (k == pl->columns ? ROW_START : 0));
            if (sizes[k] < 2 || room <= most) continue;
            most = room;
            roomiest = k;
        }
        if (roomiest < 0) return;
        sizes[roomiest] /= 2;
    }
}

/* A size of 0 leaves an axis whole, and one of 1 gives each of its iterations its own tiles. */
static void choose_sizes(pipeline *pl, int *sizes) {
    static const double heights[] = {1, 2, 0.5, 4};
    static const int widths[] = {0, 1024, 256, 4096};
    int long_axes = 0;
    bool has_halo = false;
    for (int k = 0; k < pl->root.count; k++) {
        if (k == pl->columns || !need_for(pl, pl->root.loops[k])) continue;
        sizes[k] = pl->halo[k] ? LEAST_HEIGHT : 1;
        if (pl->has_whole_rows && k == pl->columns - 1) sizes[k] = 2 * LEAST_HEIGHT;
        while (sizes[k] < MOST_HEIGHT && sizes[k] < ROWS_PER_HALO_ROW * pl->halo[k]) sizes[k] *= 2;
        has_halo |= pl->halo[k] != 0;
        long_axes++;
    }
    sizes[pl->columns] = long_axes > 1 ? USUAL_WIDTH_OF_VOLUME : USUAL_WIDTH;
    fit_in_cache(pl, sizes);
    double height = has_halo ? TR_CHOOSE(pl->p, heights) : 1;
    for (int k = 0; k < pl->root.count; k++)
        if (sizes[k] > 1 && k != pl->columns) sizes[k] = (int)ceil(sizes[k] * height);
    /* The prefetcher likes whole rows far better than pieces of them. */
    int width = TR_CHOOSE(pl->p, widths);
    if (width || (long_axes && tr_is_below(pl->root.loops[pl->columns], TR_TRIPS, MODEST_ROW)))
        sizes[pl->columns] = width;
    if (pl->has_whole_rows) sizes[pl->columns] = 0;
}

typedef struct {
    const char *tile, *row; /* The innermost loops over each. */
} places;

static places propose_tile(const pipeline *pl, const int *sizes) {
    tr_planner *p = pl->p;
    tr_text orders[] = {{.cx = p->ir->cx}, {.cx = p->ir->cx}}; /* Of tiles, and within one. */
    places found = {0};
    bool is_in_order = true;
    for (int k = 0; k < pl->root.count; k++) {
        const tr_node *loop = pl->root.loops[k];
        if (sizes[k] > 1) tr_propose(p, "split %s %d\n", tr_loop_word(p, loop, ""), sizes[k]);
        if (sizes[k]) {
            found.tile = tr_loop_word(p, loop, sizes[k] > 1 ? "_outer" : "");
            is_in_order &= !orders[1].length;
            tr_write(&orders[0], " %s", found.tile);
        }
        if (sizes[k] == 1 || k == pl->columns) continue;
        const char *inner = tr_loop_word(p, loop, sizes[k] ? "_inner" : "");
        if (sizes[k]) found.row = inner;
        if (k < pl->columns || sizes[k]) tr_write(&orders[1], " %s", inner);
        is_in_order &= k < pl->columns || !sizes[k];
    }
    if (!is_in_order)
        tr_propose(
            p, "reorder%s%s %s\n", orders[0].bytes, orders[1].bytes,
            tr_loop_word(p, pl->root.loops[pl->columns], sizes[pl->columns] ? "_inner" : ""));
    return found;
}

/* Whether each row of the root reads one row of the producer, which no other row reads. */
static bool follows_rows(const pipeline *pl, const tr_node *nest) {
    for (int i = 0; i < pl->needs.count; i++) {
        const need *n = &pl->needs.items[i];
        if (tr_within(n->loop, nest) && n->axis >= 0 && n->axis != pl->columns &&
            (n->scale < 1 || n->low != n->high))
            return false;
    }
    return true;
}

static void propose_producers(const pipeline *pl, places at, int count) {
    bool in_row[MAX_PRODUCERS];
    for (int i = 0; i < count; i++) {
        const tr_buffer *array = pl->declarations.items[i]->access.buffer;
        in_row[i] = at.row && !pl->has_whole_rows && follows_rows(pl, pl->nests.items[i]);
        for (int k = 0; k < i; k++)
            in_row[i] &= in_row[k] || !tr_loads_from(pl->nests.items[k], array);
        tr_propose(pl->p, "compute_at %s %s\n", tr_array_word(pl->p, array),
                   in_row[i] ? at.row : at.tile);
    }
}

/* Where the bounds of a window could not be worked out, each thread would have the whole array. */
static bool has_only_small_windows(const tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_SCRATCH || !tr_loop_around(n) || !n->count) continue;
        bool has_shrunk = false;
        for (int axis = 0; axis < n->count; axis++) has_shrunk |= n->in[axis]->kind == TR_CONST;
        if (!has_shrunk) return false;
    }
    return true;
}

/* A scatter is given private copies or owners by its parallel loop as a whole. */
static bool can_be_root(const tr_node *nest) {
    TR_EACH_INSIDE (n, &nest->body)
        for (int axis = 0; n->kind == TR_ATOMIC && axis < n->access.buffer->rank; axis++)
            if (n->in[axis]->kind != TR_FOR && tr_within(n->in[axis], nest)) return false;
    return tr_runs_quietly(nest);
}

static void note_reads(const tr_node *nest, bool *is_read) {
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_LOAD) is_read[n->access.buffer->index] = true;
}

static void tile_pipeline(tr_planner *p, tr_node *root) {
    if (!can_be_root(root)) return;
    pipeline pl = {p, tr_axes_of(root)};
    for (int k = 0; k < pl.root.count; k++)
        if (!tr_has_few_trips(pl.root.loops[k]))
            TR_PUSH(p->ir->cx, pl.needs, (need){pl.root.loops[k], k, 1});
    pl.columns = tr_adjacent_axis(p->ir, &pl.root);
    /* Vectors run across such short rows only in a nest that is left whole. */
    if (!need_for(&pl, pl.root.loops[pl.columns]) ||
        tr_is_below(pl.root.loops[pl.columns], TR_TRIPS, NARROW_ROW))
        return;
    bool *is_read = TR_NEW(p->ir->cx, bool, p->ir->buffers.count);
    note_reads(root, is_read);
    for (tr_node *n = root->previous; n; n = n->previous) {
        int producers = pl.nests.count;
        TR_EACH_INSIDE (store, &n->body) {
            if (!tr_has(store, TR_WRITES) || !is_read[store->access.buffer->index]) continue;
            is_read[store->access.buffer->index] = false;
            tr_node *declaration = tr_declaration_of(store->access.buffer, n);
            if (declaration && store->access.buffer->number) consider_producer(&pl, declaration);
        }
        if (pl.nests.count > producers) note_reads(n, is_read);
    }
    if (!pl.nests.count) return;
    int sizes[TR_MAX_RANK] = {0};
    choose_sizes(&pl, sizes);
    for (int count = pl.nests.count; count; count /= 2) {
        propose_producers(&pl, propose_tile(&pl, sizes), count);
        if (tr_try_proposal(p, has_only_small_windows)) return;
    }
}

void tr_tile_pipelines(tr_planner *p) {
    if (tr_has_blocks(p->ir) || !tr_shared_scratch(p->ir).count) return;
    tr_nodes nests = tr_open_nests(p);
    for (int i = nests.count; i-- > 0;)
        if (tr_is_open_nest(p, nests.items[i])) tile_pipeline(p, nests.items[i]);
}
