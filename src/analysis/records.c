#include "analysis/records.h"

#include "analysis/dependence.h"

static bool walks_records(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    const tr_layout *layout = tr_layout_of(ir, n);
    int last = n->access.buffer->rank - 1;
    if (!layout->members || layout->tangled || n->in[last]->kind != TR_CONST ||
        n->in[last]->bits >= layout->members)
        return false;
    for (int axis = 0; axis < last - 1; axis++)
        if (tr_variation_of(l, n->in[axis])->shape != TR_UNIFORM) return false;
    const tr_variation *record = tr_variation_of(l, n->in[last - 1]);
    return record->shape == TR_LINEAR && record->stride == 1;
}

static bool in_same_record(const tr_node *a, const tr_node *b) {
    int last = a->access.buffer->rank - 1;
    if (a->access.buffer != b->access.buffer || a->access.copy != b->access.copy) return false;
    for (int axis = 0; axis < last; axis++)
        if (!tr_same(a->in[axis], b->in[axis])) return false;
    return b->in[last]->kind == TR_CONST;
}

static bool is_plain_write(const tr_node *n) {
    return n->kind == TR_STORE || (n->kind == TR_ATOMIC && n->access.exclusive && !n->uses);
}

/* Lists the writes that start at `first`, if nothing between them could tell that they wait. */
static bool list_writes(const tr_ir *ir, const tr_node *first, const tr_node **writes) {
    const tr_layout *layout = tr_layout_of(ir, first);
    int count = 0;
    for (const tr_node *n = first; n && count < layout->members; n = n->next) {
        if (n->kind == TR_EXIT || n->body.first || n->other.first) return false;
        if (!tr_in_group(ir, n, layout->group)) continue;
        if (!in_same_record(first, n) || tr_member_of(n) < count) return false;
        if (n->kind == TR_LOAD) continue;
        if (!is_plain_write(n) || tr_member_of(n) != count) return false;
        writes[count++] = n;
    }
    return count == layout->members;
}

bool tr_is_by_records(const tr_ir *ir, const tr_lockstep *l, const tr_node *access,
                      const tr_node *writes[TR_MAX_MEMBERS]) {
    if (!walks_records(ir, l, access)) return false;
    if (access->kind == TR_LOAD) return true;
    const tr_node *first = access;
    for (int wanted = tr_member_of(access); wanted;) {
        first = first->previous;
        if (!first) return false;
        wanted -=
            tr_has(first, TR_WRITES) && tr_in_group(ir, first, tr_layout_of(ir, access)->group);
    }
    return in_same_record(access, first) && list_writes(ir, first, writes);
}
