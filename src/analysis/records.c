#include "analysis/records.h"

#include "analysis/dependence.h"
#include "analysis/neighbours.h"

/* To use one member of a longer record, it is cheaper to gather it. */
enum { MAX_PARTLY_USED = 8 };
enum { MAX_DISTANCE = 48 }; /* Nodes between the loads of one record. */

/* p[i, 1]: the record is all that lies after the moving axis. */
static void find_member_by_axes(const tr_layout *layout, const tr_node *n, int moving,
                                tr_records *r) {
    int rank = n->access.buffer->rank;
    for (int axis = moving + 1; axis < rank; axis++) {
        tr_bits extent = axis == rank - 1 ? layout->members : layout->member_rows;
        if (n->in[axis]->kind != TR_CONST || n->in[axis]->bits >= extent) return;
    }
    r->whole = true;
    for (int axis = moving + 1; axis < rank; axis++) {
        r->member += (int)n->in[axis]->bits * tr_stride_along(layout, rank, axis);
        r->start[axis] = NULL;
    }
}

static tr_records walk_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    const tr_layout *layout = tr_layout_of(ir, n);
    int rank = n->access.buffer->rank, moving = -1;
    tr_records r = {0};
    for (int axis = 0; axis < rank; axis++) {
        tr_shape shape = tr_variation_of(l, n->in[axis])->shape;
        if (shape == TR_VARYING || (shape && moving >= 0)) return r;
        if (shape) moving = axis;
        r.start[axis] = n->in[axis];
    }
    if (moving < 0 || layout->tangled || n->access.buffer->on_stack) return r;
    const tr_node *index = n->in[moving];
    int64_t stride = tr_variation_of(l, index)->stride;
    int64_t members = stride * tr_stride_along(layout, rank, moving);
    if (members != -1 && (members < 2 || members > TR_MAX_MEMBERS)) return r;
    r.members = (int)members;
    if (moving != layout->unit_axis) {
        if (stride == 1 && layout->members) find_member_by_axes(layout, n, moving, &r);
    } else if (members > 0 && tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST &&
               index->in[1]->bits < (tr_bits)members) {
        r.member = (int)index->in[1]->bits;
        r.start[moving] = index->in[0];
    }
    return r;
}

/* The member that `n` names in the record of `access`, or -1. */
static int member_in(const tr_ir *ir, const tr_lockstep *l, const tr_node *access,
                     const tr_records *record, const tr_node *n) {
    if (access->access.buffer != n->access.buffer || access->access.copy != n->access.copy)
        return -1;
    tr_records other = walk_of(ir, l, n);
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        const tr_node *x = record->start[axis], *y = other.start[axis];
        if (x && y ? !tr_same(x, y) : x != y) return -1;
    }
    return other.members == record->members ? other.member : -1;
}

static bool is_plain_write(const tr_node *n) {
    return n->kind == TR_STORE || (n->kind == TR_ATOMIC && n->access.exclusive && !n->uses);
}

/* Lists the row of writes that this is in, if nothing between them could tell that they wait. */
static bool list_writes(const tr_ir *ir, const tr_lockstep *l, const tr_node *write,
                        tr_records *r) {
    int group = tr_layout_of(ir, write)->group, count = 0;
    const tr_node *n = write;
    for (int wanted = r->member; wanted && (n = n->previous);)
        wanted -= tr_has(n, TR_WRITES) && tr_in_group(ir, n, group);
    for (; n && count < r->members; n = n->next) {
        if (n->kind == TR_EXIT || n->body.first || n->other.first) return false;
        if (!tr_in_group(ir, n, group)) continue;
        int member = member_in(ir, l, write, r, n);
        if (member < count) return false;
        if (n->kind == TR_LOAD) continue;
        if (!is_plain_write(n) || member != count) return false;
        r->writes[count++] = n;
    }
    return count == r->members;
}

/* Whether the loads around this one take the first and last members, with no check in between. */
static bool has_both_ends(const tr_ir *ir, const tr_lockstep *l, const tr_node *load,
                          const tr_records *r) {
    bool first = false, last = false;
    for (int forwards = 0; forwards < 2; forwards++) {
        const tr_node *n = load;
        for (int i = 0; n && i < MAX_DISTANCE && tr_falls_through(n) && n->kind != TR_BOUNDS; i++) {
            int member = n->kind == TR_LOAD ? member_in(ir, l, load, r, n) : -1;
            first |= member == 0;
            last |= member == r->members - 1;
            n = forwards ? n->next : n->previous;
        }
    }
    return first && last;
}

tr_records tr_records_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *access,
                         bool has_masks) {
    tr_records r = walk_of(ir, l, access);
    bool loads = access->kind == TR_LOAD;
    if (!r.members || (!loads && !is_plain_write(access))) return (tr_records){0};
    if (loads && !r.whole && r.members > 0) r.whole = has_both_ends(ir, l, access, &r);
    if (!loads) r.whole = r.members > 0 && list_writes(ir, l, access, &r);
    bool pays = r.whole || r.members < 0 || (r.members <= MAX_PARTLY_USED && (loads || has_masks));
    return pays ? r : (tr_records){0};
}
