/* Superword updates: the components of a cell that cells.c has put side by side.
 *     cells[k, 0] += x; cells[k, 1] += y; cells[k, 2] += z
 * =>  transpose x, y and z; then for each lane in turn: cells[k, 0 ... 3] += (x, y, z, 0) */
#include "vector/strategies.h"

enum { MOST_TOGETHER = TR_BLOCK_BITS / 32 };

/* How many components one instruction updates. */
static int width_of(const tr_vectoriser *v, const tr_node *n) {
    return TR_MIN(tr_layout_of(v->ir, n)->members, TR_BLOCK_BITS / tr_types[n->type].bits);
}

static bool updates_cell(const tr_vectoriser *v, const tr_node *n) {
    return n->kind == TR_ATOMIC && n->access.copy && tr_pattern_in(v, n) != TR_ONE_PLACE &&
           tr_task_of(v->ir, n)->targets[n->access.copy - 1].width > 1;
}

/* Whether the node after `n` is an update that can be made with it. */
static bool goes_on(const tr_node *n, int width) {
    const tr_node *next = n ? n->next : NULL;
    return next && n->kind == TR_ATOMIC && next->kind == TR_ATOMIC &&
           n->access.buffer == next->access.buffer && tr_same(n->in[0], next->in[0]) &&
           n->in[1] == next->in[1] && n->in[2]->bits < next->in[2]->bits &&
           n->in[2]->bits / width == next->in[2]->bits / width;
}

static double cost(const tr_vectoriser *v, const tr_node *n) {
    return goes_on(n, width_of(v, n)) ? 0 : v->lanes * LANE_UPDATE;
}

/* Lanes that are off leave the first cell as it is. */
static void find_terms(const tr_part *a, int width, tr_node **terms) {
    tr_node *identity = tr_const(a->v->ir, a->n->type, tr_identity(tr_commutes(a->n), a->n->type));
    identity = tr_splat(a->b, identity, a->v->lanes);
    for (int k = 0; k < width; k++) terms[k] = identity;
    for (const tr_node *n = a->n; n == a->n || goes_on(n, width); n = n->previous)
        terms[n->in[2]->bits % width] =
            tr_select(a->b, a->mask, tr_vector_in(a, tr_operand_value(n)), identity);
}

static void find_indices(const tr_part *a, int lane, tr_node **indices) {
    tr_node *const *in = a->n->in;
    if (tr_is_int(a->mask, 1)) {
        for (int axis = 0; axis < 2; axis++) indices[axis] = tr_lane_in(a, in[axis], lane);
        return;
    }
    tr_node *cells = tr_binary(a->b, TR_ADD, tr_vector_in(a, in[0]), tr_vector_in(a, in[1]));
    cells = tr_select(a->b, a->mask, cells, tr_number(a->b, cells, 0));
    indices[0] = tr_const(a->v->ir, TR_I32, 0);
    indices[1] = tr_some_lanes(a->b, cells, lane, 1);
}

static tr_node *update_cells(const tr_part *a) {
    int width = width_of(a->v, a->n), block = TR_BLOCK_BITS / tr_types[a->n->type].bits;
    if (a->v->lanes < block) return NULL;
    if (goes_on(a->n, width)) return a->mask;
    tr_node *terms[MOST_TOGETHER], *indices[3], *all = tr_const(a->v->ir, TR_BOOL, 1);
    find_terms(a, width, terms);
    tr_transpose_blocks(a->b, terms, width);
    indices[2] = tr_const(a->v->ir, TR_I32, a->n->in[2]->bits / width * width);
    for (int lane = 0; lane < a->v->lanes; lane++) {
        int within = lane % block * width;
        tr_node *term =
            tr_some_lanes(a->b, terms[within / block], lane - lane % block + within % block, width);
        find_indices(a, lane, indices);
        tr_node *old = tr_access_lanes(a->v, a->b, a->n, indices, NULL, all, true);
        old->lanes = width;
        tr_node *sum = tr_binary(a->b, a->n->op, old, term);
        tr_access_lanes(a->v, a->b, a->n, indices, sum, all, true)->lanes = width;
    }
    return a->mask;
}

const tr_access_strategy tr_whole_cells = {"whole cells", updates_cell, cost, update_cells};
