/* Loops over active cells: turn a guarded loop over a whole domain into one over the live blocks.
 *     for i in range(n): if active[i]: body
 * =>  for block in the block list: for c in range(8): i = origin[block] * 8 + c; body
 * The last axes of a block make one loop, long enough for a vector. A list is cut into pieces that
 * each lie in one chunk. */
#include "sparse/sparse.h"

enum { LIST_PIECE = 128 }; /* So that threads can share one list. It divides any longer chunk. */

typedef struct {
    tr_builder b;
    tr_loop source;
    bool writes_list; /* The body may write to the chunks that it runs over. */
    int lanes;
    tr_sweep *sweep;
    /* Whether a loop opened here can be a further axis of the parallel one. */
    bool can_join;
} opener;

/* ---- Recognising one ---- */

static tr_node *loop_behind(tr_node *index, int64_t extent) {
    int64_t offset = 0;
    if (tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST) {
        offset = (int64_t)index->in[1]->bits;
        index = index->in[0];
    }
    bool covers = index->kind == TR_FOR && index->loop.increment == 1 &&
                  tr_is_int(index->in[0], -offset) && tr_is_int(index->in[1], extent - offset);
    return covers ? index : NULL;
}

static bool has_no_effect_but(const tr_block *block, const tr_node *last) {
    TR_EACH (n, block)
        if (n != last &&
            ((tr_has(n, TR_EFFECT) && n->kind != TR_BOUNDS) || n->body.first || n->other.first ||
             (n->kind == TR_SET && !tr_within(n->target, block->owner))))
            return false;
    return block->last == last;
}

tr_node *tr_loop_of_guard(const tr_node *guard) {
    const tr_node *test = guard->in[0], *inner = guard;
    const tr_buffer *visits = test->access.buffer;
    tr_node *loop = NULL;
    for (int k = visits->rank; k-- > 0; inner = loop) {
        loop = loop_behind(test->in[k], (int64_t)visits->extents[k]->bits);
        if (!loop || !has_no_effect_but(&loop->body, inner)) return NULL;
    }
    return guard->other.first || tr_loop_around(loop) ? NULL : loop;
}

/* ---- Opening the new loops ---- */

static tr_node *open_loop(opener *o, const char *name, tr_node *count) {
    o->b = tr_open_count(&o->b, name, count);
    tr_node *loop = o->b.block->owner;
    const tr_loop *source = &o->source;
    bool is_first = !o->sweep->loop, is_shared = source->parallel && (is_first || o->can_join);
    loop->loop = (tr_loop){name,
                           source->id,
                           1,
                           .max_threads = source->max_threads,
                           .block_dim = source->block_dim,
                           .parallel = is_shared,
                           .joined = is_shared && !is_first,
                           .independent = source->independent && !is_shared,
                           .may_meet = source->may_meet,
                           .ordered = source->ordered};
    if (is_first) o->sweep->loop = loop;
    o->can_join = is_shared;
    return loop;
}

/* The first of the axes that make one loop. */
static int first_flat_axis(const opener *o, const tr_snode *level, const int64_t *extent) {
    int64_t cells = 1;
    int axis = TR_MAX_RANK;
    while (axis && (cells < 2 * (int64_t)o->lanes || cells == 1 || tr_has_blocks(o->b.ir)))
        cells *= tr_has_axis(level, --axis) ? extent[axis] : 1;
    return axis;
}

/* Opens loops over `extent` cells on each axis, and fills in the local indices. Only the first
 * `length` cells along the list's axis count, unless that is NULL. */
static void open_cells(opener *o, const tr_snode *level, tr_sweep *s, int list_axis,
                       tr_node *length) {
    int first_flat = first_flat_axis(o, level, s->extent);
    int64_t cells = 1;
    for (int axis = TR_MAX_RANK; axis-- > 0;) {
        s->flat_strides[axis] = axis >= first_flat && s->extent[axis] > 1 ? cells : 0;
        if (axis >= first_flat) cells *= s->extent[axis];
    }
    for (int axis = 0; axis < first_flat; axis++)
        s->local.at[axis] = s->extent[axis] > 1
                                ? open_loop(o, "row", tr_i32(&o->b, s->extent[axis]))
                                : tr_i32(&o->b, 0);
    bool ends_loop = length && cells == s->extent[list_axis] && s->flat_strides[list_axis] &&
                     !(o->can_join && tr_has_blocks(o->b.ir));
    tr_node *count = ends_loop ? tr_with_int(&o->b, TR_MIN, length, cells) : tr_i32(&o->b, cells);
    s->has_whole_vectors = o->lanes && !length && cells % (2 * (int64_t)o->lanes) == 0;
    s->flat = cells > 1 ? open_loop(o, "cell", count) : tr_i32(&o->b, 0);
    for (int axis = first_flat; axis < TR_MAX_RANK; axis++) {
        int64_t stride = s->flat_strides[axis];
        tr_node *local = stride ? tr_quotient(&o->b, s->flat, stride) : tr_i32(&o->b, 0);
        bool is_outermost = stride * s->extent[axis] == cells;
        s->local.at[axis] = is_outermost ? local : tr_remainder(&o->b, local, s->extent[axis]);
    }
    if (!length || ends_loop) return;
    o->b = tr_open_if(&o->b, tr_binary(&o->b, TR_LT, s->local.at[list_axis], length));
    o->can_join = false;
}

/* A GPU's parallel loop has nothing between its axes, so each thread does that work for itself. */
static void sink_into_joined_loops(tr_ir *ir, tr_node *loop) {
    for (tr_node *inner; (inner = tr_joined_loop(loop)); loop = inner) tr_sink_into(ir, inner);
}

static void open_level(opener *o, const tr_snode *level, tr_sweep *s);

static void set_extents(const tr_snode *level, const tr_snode *above, tr_sweep *s) {
    for (int axis = 0; axis < TR_MAX_RANK; axis++)
        s->extent[axis] = tr_cells_along(level, above, axis);
}

static void set_bases(opener *o, const tr_snode *level, const tr_snode *above,
                      const tr_cell *origin, tr_sweep *s) {
    TR_EACH_AXIS (axis, level)
        s->base.at[axis] = tr_has_axis(above, axis)
                               ? tr_with_int(&o->b, TR_MUL, origin->at[axis], s->extent[axis])
                               : tr_i32(&o->b, 0);
}

/* On a CPU, what is the same for a whole block is worked out between two loops. */
static void open_in_block(opener *o, const tr_snode *level, tr_sweep *s, int list_axis,
                          tr_node *length) {
    o->can_join &= tr_has_blocks(o->b.ir);
    s->each_block.before = tr_add(&o->b, TR_COPY, TR_VOID, 0, NULL); /* It marks the place. */
    open_cells(o, level, s, list_axis, length);
    TR_EACH_AXIS (axis, level)
        s->cell.at[axis] = tr_binary(&o->b, TR_ADD, s->base.at[axis], s->local.at[axis]);
}

static void open_blocks(opener *o, const tr_snode *level, tr_sweep *s) {
    const tr_snode *holder = s->holder;
    tr_update_block_list(&o->b, holder);
    tr_node *position = open_loop(o, "block", tr_read_word(&o->b, holder, TR_LISTED));
    s->block =
        tr_load_at(&o->b, holder->ledger, tr_ledger_offset(&o->b, holder, TR_BLOCK_LIST, position));
    tr_cell origin = tr_origin_of(&o->b, holder, s->block);
    set_extents(level, holder, s);
    set_bases(o, level, holder, &origin, s);
    open_in_block(o, level, s, 0, NULL);
}

static void open_lists(opener *o, const tr_snode *level, tr_sweep *s) {
    const tr_snode *list = tr_list_in(level);
    int axis = list->list_axis;
    int64_t piece = TR_MIN(list->sizes[axis], LIST_PIECE),
            scale = tr_cells_along(level, list, axis);
    tr_sweep owners = {0};
    open_level(o, list->parent->parent, &owners);
    tr_cell first = owners.cell;
    tr_node *length = tr_length_of(&o->b, list, &first);
    o->can_join = false;
    tr_node *pieces = tr_binary(&o->b, TR_ADD, tr_quotient(&o->b, length, piece),
                                tr_with_int(&o->b, TR_MIN, tr_remainder(&o->b, length, piece), 1));
    tr_node *number = open_loop(o, "piece", pieces);
    if (number != o->sweep->loop) number->loop.size.below[TR_TRIPS] = TR_SHORT_LIMIT;
    first.at[axis] = tr_with_int(&o->b, TR_MUL, number, piece);
    s->block = o->writes_list && s == o->sweep ? tr_provide_chunk(&o->b, list, &first)
                                               : tr_find_block(&o->b, list, &first, list->parent);
    set_extents(level, list, s);
    set_bases(o, level, list, &first, s);
    s->extent[axis] *= piece;
    tr_node *left =
        tr_with_int(&o->b, TR_MIN, tr_binary(&o->b, TR_SUB, length, first.at[axis]), piece);
    open_in_block(o, level, s, axis, tr_with_int(&o->b, TR_MUL, left, scale));
}

/* It may also visit cells that a mask turns off. */
static void open_level(opener *o, const tr_snode *level, tr_sweep *s) {
    s->level = level;
    s->holder = tr_holder_of(level);
    if (s->holder) {
        (tr_list_in(level) ? open_lists : open_blocks)(o, level, s);
        return;
    }
    TR_EACH_AXIS (axis, level)
        s->cell.at[axis] = open_loop(o, "list", tr_i32(&o->b, level->shape[axis]));
}

/* ---- Moving the body ---- */

static void survey_body(const tr_node *guard, opener *o, const tr_snode *holder) {
    tr_sweep *s = o->sweep;
    s->is_steady = true;
    TR_EACH_INSIDE (n, &guard->body) {
        bool is_structure = tr_means(n, TR_ACTIVITY) || tr_means(n, TR_LENGTHS);
        s->sees_changes |= is_structure && n->kind == TR_LOAD;
        s->is_steady &= !tr_deactivates(n);
        o->writes_list |= tr_means(n, TR_VALUES) && tr_has(n, TR_WRITES) &&
                          n->access.buffer->placement->holder == holder;
        o->source.independent &= n->kind != TR_SCRATCH || n->access.buffer->per_iteration;
    }
}

bool tr_make_sweep(tr_ir *ir, tr_node *guard, int lanes, tr_sweep *out) {
    const tr_snode *level = guard->in[0]->access.buffer->placement->level;
    tr_node *loop = tr_loop_of_guard(guard), *axes[TR_MAX_RANK] = {0};
    if (!loop || !tr_holder_of(level)) return false;
    opener o = {tr_before(ir, loop), loop->loop, .lanes = lanes, .sweep = out};
    int rank = 0;
    for (tr_node *axis = loop; axis != guard; axis = axis->body.last) {
        axes[rank++] = axis;
        o.source.parallel &= axis->loop.parallel;
        o.source.may_meet |= axis->loop.may_meet;
    }
    o.source.independent = o.source.parallel && !o.source.may_meet;
    *out = (tr_sweep){.body = &guard->body, .blends = lanes > 0};
    survey_body(guard, &o, tr_holder_of(level));
    open_level(&o, level, out);

    tr_node *indices[TR_MAX_RANK] = {0};
    rank = 0;
    TR_EACH_AXIS (axis, level) {
        indices[rank] = tr_index_for(&o.b, axes[rank], out->cell.at[axis]);
        rank++;
    }
    for (int k = 0; k < rank; k++) {
        if (k + 1 < rank) tr_unlink(axes[k + 1]);
        tr_move_rest(&o.b, axes[k]->body.first);
        tr_replace(ir, axes[k], indices[k]);
    }
    tr_unlink(loop);
    sink_into_joined_loops(ir, out->loop);
    out->each_block = tr_before(ir, out->each_block.before);
    return true;
}
