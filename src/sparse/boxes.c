/* Accesses to a small box of cells around a point that comes from data, as when a particle meets its
 * grid. The box lies in at most two blocks along each axis, so only its corners are looked up.
 *     x[i] += a; x[i + 1] += b; x[i + 2] += c
 * =>  low = activate(i); high = activate(i + 2); ...; (low if i + 1 is in it, else high)[i + 1] += b */
#include "sparse/sparse.h"

enum { MOST_AXES = 3, FURTHEST = 8192, LARGEST_SHAPE = 1 << 30 };

struct tr_cell_box {
    const tr_placement *placement;
    bool writes;
    int rank, axes[MOST_AXES]; /* Those along which it has several cells. */
    tr_cell base;
    int64_t low[TR_MAX_RANK], high[TR_MAX_RANK];
    tr_nodes members;
    tr_cell first, last;             /* The holder's cells at two corners. */
    tr_node *blocks[1 << MOST_AXES]; /* NULL until they have been looked up. */
};

/* ---- Finding one ---- */

static tr_node *base_of(tr_node *index, int64_t *offset) {
    index = tr_original(index);
    bool has_offset = tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST;
    *offset = has_offset ? (int64_t)index->in[1]->bits : 0;
    return has_offset ? tr_original(index->in[0]) : index;
}

static bool find_offsets(const tr_cell_box *box, const tr_node *n, int64_t *offsets) {
    if (!tr_is_in_tree(n) || !tr_means(n, TR_VALUES) || tr_has(n, TR_WRITES) != box->writes)
        return false;
    const tr_placement *p = n->access.buffer->placement;
    bool same = p->level == box->placement->level && p->copy == box->placement->copy;
    tr_node *const *index = n->in;
    TR_EACH_AXIS (axis, p->level)
        same = same && base_of(*index++, &offsets[axis]) == box->base.at[axis];
    return same;
}

/* Whether a block that was activated or looked up before this node could show as that. */
static bool is_barrier(const tr_node *n, const tr_node *first) {
    for (int arm = 0; arm < 2; arm++)
        TR_EACH (inner, arm ? &n->other : &n->body)
            if (is_barrier(inner, first)) return true;
    const tr_placement *p = tr_is_access(n) ? n->access.buffer->placement : NULL;
    if (tr_has(first, TR_WRITES)) return p && p->meaning != TR_VALUES;
    return p && tr_has(n, TR_WRITES) &&
           (p->meaning != TR_VALUES || p->holder == first->access.buffer->placement->holder);
}

static void find_members(tr_ir *ir, tr_cell_box *box) {
    tr_node *first = box->members.items[0], *n = first->next;
    for (int distance = 0; n && distance < FURTHEST; n = n->next, distance++) {
        int64_t offsets[TR_MAX_RANK];
        if (tr_escapes(n) || is_barrier(n, first)) return;
        if (!find_offsets(box, n, offsets)) continue;
        TR_PUSH(ir->cx, box->members, n);
        TR_EACH_AXIS (axis, box->placement->level) {
            box->low[axis] = TR_MIN(box->low[axis], offsets[axis]);
            box->high[axis] = TR_MAX(box->high[axis], offsets[axis]);
        }
    }
}

/* Only then are the blocks at its corners sure to be activated anyway. */
static bool has_all_corners(const tr_cell_box *box) {
    unsigned found = 0;
    for (int i = 0; i < box->members.count; i++) {
        int64_t offsets[TR_MAX_RANK];
        int corner = 0;
        bool is_corner = find_offsets(box, box->members.items[i], offsets);
        for (int k = 0; k < box->rank; k++) {
            int axis = box->axes[k];
            is_corner &= offsets[axis] == box->low[axis] || offsets[axis] == box->high[axis];
            corner |= (offsets[axis] == box->high[axis]) << k;
        }
        found |= (unsigned)is_corner << corner;
    }
    return found == (1U << (1 << box->rank)) - 1;
}

static bool is_small_box(tr_cell_box *box) {
    const tr_placement *p = box->placement;
    TR_EACH_AXIS (axis, p->holder) {
        int64_t span = box->high[axis] - box->low[axis];
        if (span > tr_cells_along(p->level, p->holder, axis) ||
            p->level->shape[axis] > LARGEST_SHAPE || box->base.at[axis]->type != TR_I32 ||
            (span && box->rank == MOST_AXES))
            return false;
        if (span) box->axes[box->rank++] = axis;
    }
    return box->rank && has_all_corners(box);
}

tr_cell_box *tr_box_around(tr_ir *ir, tr_node *n) {
    const tr_placement *p = n->access.buffer->placement;
    if (!n->note && p->holder && !tr_list_in(p->level)) {
        tr_cell_box *box = TR_NEW(ir->cx, tr_cell_box, 1);
        tr_node *const *index = n->in;
        box->placement = p;
        box->writes = tr_has(n, TR_WRITES);
        TR_EACH_AXIS (axis, p->level) {
            box->base.at[axis] = base_of(*index++, &box->low[axis]);
            box->high[axis] = box->low[axis];
        }
        TR_PUSH(ir->cx, box->members, n);
        find_members(ir, box);
        if (!is_small_box(box)) box->rank = 0;
        for (int i = 0; i < box->members.count; i++) box->members.items[i]->note = box;
    }
    return n->note && ((tr_cell_box *)n->note)->rank ? n->note : NULL;
}

/* ---- Its corners. One that is out of range is moved in, and its check fails later. ---- */

static tr_cell holder_at(tr_builder *b, const tr_cell_box *box, const int64_t *offsets) {
    const tr_placement *p = box->placement;
    tr_cell cell = {0};
    TR_EACH_AXIS (axis, p->holder) {
        tr_node *index = tr_with_int(b, TR_ADD, box->base.at[axis], offsets[axis]);
        cell.at[axis] =
            tr_with_int(b, TR_MIN, tr_with_int(b, TR_MAX, index, 0), p->level->shape[axis] - 1);
    }
    return tr_cell_above(b, p->level, &cell, p->holder);
}

static tr_cell corner_cell(tr_builder *b, const tr_cell_box *box, tr_node *corner) {
    tr_cell cell = box->first;
    for (int k = 0; k < box->rank; k++) {
        tr_node *is_last = tr_with_int(b, TR_NE, tr_with_int(b, TR_AND, corner, 1 << k), 0);
        cell.at[box->axes[k]] =
            tr_select(b, is_last, box->last.at[box->axes[k]], cell.at[box->axes[k]]);
    }
    return cell;
}

static void look_up_corners(tr_builder *b, tr_cell_box *box) {
    for (int corner = 0; corner < 1 << box->rank; corner++) {
        tr_cell cell = corner_cell(b, box, tr_i32(b, corner));
        box->blocks[corner] = tr_load_cell(b, box->placement->holder->structure, &cell);
    }
}

static void activate_corners(tr_builder *b, tr_cell_box *box, const tr_buffer *array) {
    int corners = 1 << box->rank;
    tr_node *variables[1 << MOST_AXES], *least = box->blocks[0];
    for (int corner = 0; corner < corners; corner++) {
        variables[corner] = tr_variable(b, "block", box->blocks[corner]);
        least = tr_binary(b, TR_MIN, least, box->blocks[corner]);
    }
    tr_builder rare = tr_open_rare_if(b, tr_unary(b, TR_NOT, tr_is_real_block(b, least)));
    tr_builder each = tr_open_count(&rare, "corner", tr_i32(b, corners));
    tr_cell cell = corner_cell(&each, box, each.block->owner);
    tr_node *block = tr_activate_block(&each, box->placement->holder, &cell);
    for (int corner = 0; corner < corners; corner++) {
        tr_node *is_it = tr_with_int(&each, TR_EQ, each.block->owner, corner);
        tr_set(&each, variables[corner],
               tr_select(&each, is_it, block, tr_get(&each, variables[corner])));
    }
    for (int corner = 0; corner < corners; corner++)
        tr_flag_block(b, array, box->blocks[corner] = tr_get(b, variables[corner]));
}

static tr_node *choose_block(tr_builder *b, const tr_cell_box *box, const tr_node *n,
                             const tr_cell *own, int k, int corner) {
    if (k == box->rank) return box->blocks[corner];
    int64_t offsets[TR_MAX_RANK];
    int axis = box->axes[k];
    find_offsets(box, n, offsets);
    if (offsets[axis] == box->low[axis] || offsets[axis] == box->high[axis])
        return choose_block(b, box, n, own, k + 1,
                            corner | (offsets[axis] == box->high[axis]) << k);
    tr_node *low = choose_block(b, box, n, own, k + 1, corner);
    tr_node *high = choose_block(b, box, n, own, k + 1, corner | 1 << k);
    return tr_select(b, tr_binary(b, TR_EQ, own->at[axis], box->first.at[axis]), low, high);
}

tr_node *tr_block_in_box(tr_builder *b, tr_cell_box *box, const tr_node *n, const tr_cell *cell) {
    if (!box->blocks[0]) {
        box->first = holder_at(b, box, box->low);
        box->last = holder_at(b, box, box->high);
        look_up_corners(b, box);
        if (box->writes) activate_corners(b, box, n->access.buffer);
    }
    tr_cell own = tr_cell_above(b, box->placement->level, cell, box->placement->holder);
    return choose_block(b, box, n, &own, 0, 0);
}
