/* transpose.c: an inner loop in which each lane walks along a row of its own.
 *     for j: t += x[i, j]; y[i, j] = t
 * =>  for each strip of j: load a vector from each lane's row, and transpose them into a tile;
 *         for j in the strip: t += tile[j]; tile2[j] = t
 *         transpose tile2, and store a vector to each lane's row */
#include "vector/vectorise.h"

typedef struct tr_tile {
    const tr_buffer *memory;
    tr_node *strip; /* The first iteration that it holds. */
} tr_tile;

static tr_variation *own(const tr_node *n) { return n->note; }

/* Gives the operations that make an index their values at the start of the strip. */
static void widen_index(const tr_vectoriser *v, tr_region *r, tr_node *n, const tr_node *loop) {
    if (n == loop || !tr_within(n, loop)) return;
    for (int i = 0; i < n->count; i++) widen_index(v, r, n->in[i], loop);
    tr_widen_node(v, r, n);
}

/* The lane may be off, and then tr_lane_of must not load its index again. */
static tr_node *index_in_lane(const tr_vectoriser *v, tr_region *r, tr_node *index, int part,
                              tr_node *lane) {
    if (index->kind != TR_LOAD || tr_is_int(r->mask.parts[part], 1))
        return tr_lane_of(v, &r->b, index, part, lane);
    tr_node *value =
        TR_ADD_NODE(&r->b, TR_LANE, index->type, tr_vector_of(v, &r->b, index, part), lane);
    value->lanes = 1;
    return value;
}

/* Loads, or stores `value` to, the strip of one lane's row. */
static tr_node *access_row(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part,
                           int lane, tr_node *value) {
    tr_builder *b = &r->b;
    tr_node *indices[TR_MAX_RANK], *which = tr_const(v->ir, TR_I32, (tr_bits)lane);
    tr_node *strip = own(n)->tile->strip, *length = tr_binary(b, TR_SUB, strip->in[1], strip);
    tr_node *mask = tr_lanes_below(b, length, 0, v->lanes);
    if (!tr_is_int(r->mask.parts[part], 1)) {
        tr_node *bits = tr_lane_bits(b, r->mask.parts[part]);
        tr_node *is_on = tr_cast(b, TR_BOOL, tr_with_number(b, TR_AND, bits, 1 << lane));
        mask = tr_binary(b, TR_AND, mask, tr_splat(b, is_on, v->lanes));
        /* Even with its mask empty, an access to a page that is not mapped is very slow. */
        which = tr_select(b, is_on, which, tr_number(b, which, 0));
    }
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        indices[axis] = index_in_lane(v, r, n->in[axis], part, which);
    return tr_access_lanes(v, b, n, indices, value, mask, true);
}

static tr_node *access_column(const tr_vectoriser *v, tr_builder *b, const tr_node *n, int part,
                              tr_node *column, tr_node *value) {
    tr_node *index =
        tr_with_number(b, TR_MUL, tr_with_number(b, TR_ADD, column, part * v->lanes), v->lanes);
    tr_node *all = tr_splat(b, tr_const(v->ir, TR_BOOL, 1), v->lanes);
    return tr_access_lanes(v, b, &(tr_node){.access = {own(n)->tile->memory}}, &index, value, all,
                           true);
}

static void transpose(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_builder *b = &r->b;
    tr_node *vectors[TR_MAX_MEMBERS] = {0};
    bool loads = n->kind == TR_LOAD;
    for (int i = 0; i < v->lanes; i++)
        vectors[i] = loads
                         ? tr_as_words(b, access_row(v, r, n, part, i, NULL))
                         : access_column(v, b, n, part, tr_const(v->ir, TR_I32, (tr_bits)i), NULL);
    for (int i = 0; i < v->lanes; i++) {
        tr_node *across = tr_unzip(b, i, v->lanes, vectors);
        if (loads)
            access_column(v, b, n, part, tr_const(v->ir, TR_I32, (tr_bits)i), across);
        else
            access_row(v, r, n, part, i, tr_cast(b, n->access.buffer->type, across));
    }
}

static void transpose_all(const tr_vectoriser *v, tr_region *r, tr_node *loop, tr_kind kind) {
    TR_EACH (n, &loop->body) {
        if (n->kind != kind || !own(n)->tile) continue;
        tr_bundle_of(loop)->scalar = own(n)->tile->strip;
        widen_index(v, r, n->in[tr_layout_of(v->ir, n)->unit_axis], loop);
        TR_EACH_PART(p, v) transpose(v, r, n, p);
    }
}

static bool walks_rows(const tr_vectoriser *v, const tr_node *n) {
    return tr_walks_rows(v->ir, v->machine, &v->lockstep, n);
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
        own(n)->tile = TR_NEW(v->ir->cx, tr_tile, 1);
        *own(n)->tile = (tr_tile){
            tr_add_stack_buffer(v->ir, array->name, type, v->parts * v->lanes * v->lanes), strip};
        if (tr_is_int(r.mask.parts[0], 1))
            tr_add_remark(v->ir, n, "each lane walks a row, so it is transposed in tiles");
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

bool tr_widen_by_tile(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    if (!own(n)->tile) return false;
    tr_builder *b = &r->b;
    tr_node *column = tr_binary(b, TR_SUB, tr_scalar_of(v, tr_parent(n)), own(n)->tile->strip);
    if (n->kind == TR_LOAD)
        tr_bundle_of(n)->parts[part] =
            tr_cast(b, n->type, access_column(v, b, n, part, column, NULL));
    else
        access_column(v, b, n, part, column,
                      tr_as_words(b, tr_vector_of(v, b, tr_operand_value(n), part)));
    return true;
}
