/* Sliding windows: load each element of a row once, however many neighbours want it.
 *     for j by 16: l = u[j - 1 ...]; m = u[j ...]; r = u[j + 1 ...]
 * =>  for j by 16: next = u[j + 16 ...]; l = slide.15(last, m); r = slide.1(m, next);
 *                    last = m; m = next
 * A 512-bit load that is not aligned touches two cache lines, and costs as much as two. */
#include "vector/stencil.h"

enum { FARTHEST_NEIGHBOUR = 1 << 16 };

tr_split_index tr_split(tr_node *index) {
    bool has_offset = tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST &&
                      index->in[1]->bits + FARTHEST_NEIGHBOUR < 2 * (tr_bits)FARTHEST_NEIGHBOUR;
    return has_offset ? (tr_split_index){index->in[0], (int)index->in[1]->bits}
                      : (tr_split_index){index, 0};
}

static tr_split_index along_row(const tr_ir *ir, const tr_node *load) {
    return tr_split(load->in[tr_layout_of(ir, load)->unit_axis]);
}

bool tr_walks_a_row(const tr_ir *ir, const tr_node *n, const tr_node *loop) {
    int unit = n->kind == TR_LOAD ? tr_layout_of(ir, n)->unit_axis : -1;
    for (int axis = 0; unit >= 0 && axis < n->access.buffer->rank; axis++)
        if (axis == unit ? !tr_follows(n->in[axis], loop, loop) : tr_within(n->in[axis], loop))
            return false;
    return unit >= 0 && !tr_layout_of(ir, n)->wide;
}

/* Whether the window, widened by up to `room` elements, has the load in it. */
static bool holds(const tr_ir *ir, const tr_sliding_window *w, const tr_node *load, int room) {
    if (!tr_in_same_row(w->load, load, tr_layout_of(ir, load)->unit_axis)) return false;
    tr_split_index at = along_row(ir, load);
    return at.base == along_row(ir, w->load).base && at.offset >= w->low - room &&
           at.offset <= w->high + room;
}

static void add_load(const tr_ir *ir, tr_sliding_windows *windows, const tr_node *load, int lanes) {
    int offset = along_row(ir, load).offset;
    tr_sliding_window *w = windows->items, *end = w + windows->count;
    while (w < end && !holds(ir, w, load, lanes - (w->high - w->low))) w++;
    if (w == windows->items + TR_MAX_WINDOWS) return;
    if (w == end) windows->items[windows->count++] = (tr_sliding_window){load, offset, offset};
    w->low = TR_MIN(w->low, offset);
    w->high = TR_MAX(w->high, offset);
}

static int vectors_below(const tr_sliding_window *w) { return w->low < w->anchor; }
static int vectors_kept(const tr_sliding_window *w) { return vectors_below(w) + 1; }

tr_sliding_windows tr_find_windows(const tr_vectoriser *v) {
    int lanes = v->lanes, wanted = 0;
    tr_sliding_windows found = {0};
    TR_EACH (n, &v->loop->body)
        if (tr_walks_a_row(v->ir, n, v->loop) && !v->writers[tr_layout_of(v->ir, n)->group] &&
            tr_types[n->type].bits * lanes == v->machine->vector_bits)
            add_load(v->ir, &found, n, lanes);
    for (int i = 0; i < found.count; i++)
        if (found.items[i].low < found.items[i].high) found.items[wanted++] = found.items[i];
    found.count = wanted;
    for (tr_sliding_window *w = found.items; w < found.items + wanted; w++) {
        w->anchor = wanted <= FEW_WINDOWS && w->low < 0 && w->high > 0 ? 0 : w->low;
        if (vectors_below(w)) found.before = TR_MAX(found.before, lanes - (w->anchor - w->low));
        found.after = TR_MAX(found.after, lanes - (w->high - w->anchor));
    }
    return found;
}

/* The vector that is `k` vectors on from the anchor of the gang at `first`. */
static tr_node *load_vector(const tr_vectoriser *v, tr_builder *b, const tr_sliding_window *w,
                            tr_node *first, int k) {
    tr_node *indices[TR_MAX_RANK], *all = tr_splat(b, tr_const(v->ir, TR_BOOL, 1), v->lanes);
    for (int axis = 0; axis < w->load->access.buffer->rank; axis++)
        indices[axis] = w->load->in[axis];
    tr_node *base = tr_index_at(b, along_row(v->ir, w->load).base, v->loop, first);
    indices[tr_layout_of(v->ir, w->load)->unit_axis] =
        tr_with_number(b, TR_ADD, base, w->anchor + k * v->lanes);
    return tr_access_lanes(v, b, w->load, indices, NULL, all, true);
}

void tr_open_windows(const tr_vectoriser *v, tr_builder *b, tr_sliding_windows *windows,
                     tr_node *first) {
    for (tr_sliding_window *w = windows->items; w < windows->items + windows->count; w++)
        for (int k = 0; k < vectors_kept(w); k++)
            w->kept[k] =
                tr_variable(b, "window", load_vector(v, b, w, first, k - vectors_below(w)));
}

void tr_move_windows(const tr_vectoriser *v, tr_builder *b, tr_sliding_windows *windows,
                     tr_node *first) {
    for (tr_sliding_window *w = windows->items; w < windows->items + windows->count; w++) {
        int kept = vectors_kept(w);
        for (int k = 0; k < kept; k++) w->vectors[k] = tr_get(b, w->kept[k]);
        TR_EACH_PART(p, v) w->vectors[kept + p] = load_vector(v, b, w, first, p + 1);
        for (int k = 0; k < kept; k++) tr_set(b, w->kept[k], w->vectors[v->parts + k]);
    }
}

bool tr_widen_from_window(const tr_vectoriser *v, tr_builder *b, const tr_sliding_windows *windows,
                          const tr_node *n) {
    if (!tr_walks_a_row(v->ir, n, v->loop)) return false;
    const tr_sliding_window *w = windows->items, *end = w + windows->count;
    while (w < end && !holds(v->ir, w, n, 0)) w++;
    if (w == end) return false;
    tr_bundle *out = ((tr_variation *)n->note)->emitted = TR_NEW(v->ir->cx, tr_bundle, 1);
    int lane = along_row(v->ir, n).offset - w->anchor + vectors_below(w) * v->lanes;
    TR_EACH_PART(p, v) {
        tr_node *const *pair = w->vectors + p + lane / v->lanes;
        out->parts[p] = lane % v->lanes ? tr_add(b, TR_SLIDE, n->type, 2, pair) : pair[0];
        if (lane % v->lanes) out->parts[p]->index = lane % v->lanes;
    }
    return true;
}
