/* Transposition in registers: an inner loop in which each lane walks along a row of its own.
 *     for j: t += x[i, j]; y[i, j] = t
 * =>  for each strip of j: load a vector from each lane's row, and transpose them into a tile;
 *         for j in the strip: t += tile[j]; tile2[j] = t
 *         transpose tile2, and store a vector to each lane's row */
#include "vector/strategies.h"

#include <math.h>

static tr_variation *own(const tr_node *n) { return n->note; }

/* Gives the operations that make an index their values at the start of the strip. */
static void widen_index(const tr_vectoriser *v, tr_region *r, tr_node *n, const tr_node *loop) {
    if (n == loop || !tr_within(n, loop)) return;
    for (int i = 0; i < n->count; i++) widen_index(v, r, n->in[i], loop);
    tr_widen_node(v, r, n);
}

/* The lane may be off, and then tr_lane_of must not load its index again. */
static tr_node *index_in_lane(const tr_part *a, tr_node *index, tr_node *lane) {
    if (index->kind != TR_LOAD || tr_is_int(a->mask, 1))
        return tr_lane_of(a->v, a->b, index, a->part, lane);
    tr_node *value = TR_ADD_NODE(a->b, TR_LANE, index->type, tr_vector_in(a, index), lane);
    value->lanes = 1;
    return value;
}

/* Loads, or stores `value` to, the strip of one lane's row. */
static tr_node *access_row(const tr_part *a, int lane, tr_node *value) {
    tr_node *indices[TR_MAX_RANK], *which = tr_const(a->v->ir, TR_I32, (tr_bits)lane);
    tr_node *strip = own(a->n)->strip, *length = tr_binary(a->b, TR_SUB, strip->in[1], strip);
    tr_node *mask = tr_lanes_below(a->b, length, 0, a->v->lanes);
    if (!tr_is_int(a->mask, 1)) {
        tr_node *bits = tr_lane_bits(a->b, a->mask);
        tr_node *is_on = tr_cast(a->b, TR_BOOL, tr_with_number(a->b, TR_AND, bits, 1 << lane));
        mask = tr_binary(a->b, TR_AND, mask, tr_splat(a->b, is_on, a->v->lanes));
        /* Even with its mask empty, an access to a page that is not mapped is very slow. */
        which = tr_select(a->b, is_on, which, tr_number(a->b, which, 0));
    }
    for (int axis = 0; axis < a->n->access.buffer->rank; axis++)
        indices[axis] = index_in_lane(a, a->n->in[axis], which);
    return tr_access_lanes(a->v, a->b, a->n, indices, value, mask, true);
}

static tr_node *access_column(const tr_part *a, tr_node *column, tr_node *value) {
    tr_node *index = tr_with_number(
        a->b, TR_MUL, tr_with_number(a->b, TR_ADD, column, a->part * a->v->lanes), a->v->lanes);
    tr_node *all = tr_splat(a->b, tr_const(a->v->ir, TR_BOOL, 1), a->v->lanes);
    return tr_access_lanes(a->v, a->b, &(tr_node){.access = {own(a->n)->tile}}, &index, value, all,
                           true);
}

static void transpose(const tr_part *a) {
    tr_node *vectors[TR_MAX_MEMBERS] = {0};
    bool loads = a->n->kind == TR_LOAD;
    for (int i = 0; i < a->v->lanes; i++)
        vectors[i] = loads ? tr_as_words(a->b, access_row(a, i, NULL))
                           : access_column(a, tr_const(a->v->ir, TR_I32, (tr_bits)i), NULL);
    for (int i = 0; i < a->v->lanes; i++) {
        tr_node *across = tr_unzip(a->b, i, a->v->lanes, vectors);
        if (loads)
            access_column(a, tr_const(a->v->ir, TR_I32, (tr_bits)i), across);
        else
            access_row(a, i, tr_cast(a->b, a->n->access.buffer->type, across));
    }
}

static void transpose_all(const tr_vectoriser *v, tr_region *r, tr_node *loop, tr_kind kind) {
    TR_EACH (n, &loop->body) {
        if (n->kind != kind || !own(n)->tile) continue;
        tr_bundle_of(loop)->scalar = own(n)->strip;
        widen_index(v, r, n->in[tr_layout_of(v->ir, n)->unit_axis], loop);
        TR_EACH_PART(p, v) transpose(&(tr_part){v, &r->b, n, p, r->mask.parts[p]});
    }
}

static bool walks_rows(const tr_vectoriser *v, const tr_node *n) {
    const tr_node *loop = tr_parent(n);
    if ((n->kind != TR_LOAD && n->kind != TR_STORE) || !v->machine->has_masks || loop == v->loop ||
        loop->kind != TR_FOR || loop->loop.increment != 1 || tr_variation_in(v, loop)->divergent ||
        tr_expected_trips(loop) < SHORTEST_TILED_ROW || tr_pattern_in(v, n) < TR_SPREAD)
        return false;
    const tr_layout *layout = tr_layout_of(v->ir, n);
    const tr_buffer *buffer = n->access.buffer;
    /* Stores of lanes that may meet would change their order. */
    if (layout->unit_axis < 0 || buffer->on_stack || buffer->type == TR_BOOL ||
        (n->kind == TR_STORE && (!v->loop->loop.independent || tr_pattern_in(v, n) != TR_SPREAD)))
        return false;
    for (int axis = 0; axis < buffer->rank; axis++)
        if (axis == layout->unit_axis ? !tr_follows(n->in[axis], loop, loop)
                                      : tr_within(n->in[axis], loop))
            return false;
    TR_EACH_INSIDE (other, &loop->body) {
        bool meets = other != n && tr_in_group(v->ir, other, layout->group) &&
                     (tr_has(other, TR_WRITES) || n->kind == TR_STORE);
        bool guards = other->kind == TR_BOUNDS &&
                      (other->in[0] == n->in[layout->unit_axis] ||
                       (other->block == n->block && !tr_within(other->in[0], loop)));
        if (meets || guards || tr_has(other, TR_REPEATS) || other->kind == TR_REPORT) return false;
    }
    return !tr_escapes(loop);
}

bool tr_widen_in_tiles(const tr_vectoriser *v, const tr_region *outside, tr_node *loop) {
    bool any = false;
    TR_EACH (n, &loop->body) any |= walks_rows(v, n);
    if (!any) return false;
    tr_region r = *outside;
    r.b = tr_open_for(&r.b, "strip", tr_scalar_of(v, loop->in[0]), tr_scalar_of(v, loop->in[1]),
                      v->lanes);
    tr_node *strip = r.b.block->owner;
    TR_EACH (n, &loop->body) {
        if (!walks_rows(v, n)) continue;
        const tr_buffer *array = n->access.buffer;
        tr_type type = tr_types[array->type].bits < 32 ? TR_U32 : array->type;
        own(n)->tile =
            tr_add_stack_buffer(v->ir, array->name, type, v->parts * v->lanes * v->lanes);
        own(n)->strip = strip;
    }
    transpose_all(v, &r, loop, TR_LOAD);
    tr_node *bounds[] = {strip, tr_end_of_strip(&r.b, strip)};
    tr_region inside = r;
    inside.b = tr_at_end(
        v->ir, &(tr_bundle_of(loop)->scalar = tr_clone_node(&r.b, loop, 2, bounds))->body);
    tr_bundle_of(loop)->scalar->loop.bounded = true;
    tr_widen_block(v, inside, &loop->body);
    transpose_all(v, &r, loop, TR_STORE);
    return true;
}

static double cost(const tr_vectoriser *v, const tr_node *n) {
    return 2 * (VECTOR_ACCESS + log2(v->lanes));
}

static tr_node *access_tile(const tr_part *a) {
    const tr_node *n = a->n;
    if (!own(n)->tile) return NULL;
    tr_node *column = tr_binary(a->b, TR_SUB, tr_scalar_of(a->v, tr_parent(n)), own(n)->strip);
    if (n->kind == TR_LOAD) return tr_cast(a->b, n->type, access_column(a, column, NULL));
    return access_column(a, column, tr_as_words(a->b, tr_vector_in(a, tr_operand_value(n))));
}

const tr_access_strategy tr_transposed = {"transposed", walks_rows, cost, access_tile};
