/* interleave.c: accesses to the members of neighbouring records, as whole vectors and shuffles.
 *     x = p[i, 1]                  =>  x = unzip.1(the 2 vectors from p[i, 0] on)
 *     p[i, 0] = x; p[i, 1] = y     =>  the 2 vectors from p[i, 0] on = zip.0(x, y), zip.1(x, y) */
#include "cpu/vectorise.h"

#include "analysis/records.h"

static tr_node *shuffle(tr_builder *b, tr_kind kind, tr_type type, int index, int count,
                        tr_node *const *in) {
    tr_node *n = tr_add(b, kind, type, count, in);
    n->index = index;
    return n;
}

/* Loads, or stores `value` to, one of the vectors that the lanes' records fill. */
static tr_node *access_piece(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part,
                             int piece, tr_node *value) {
    int last = n->access.buffer->rank - 1, members = tr_layout_of(v->ir, n)->members;
    tr_node *indices[TR_MAX_RANK], *mask = r->mask.parts[part];
    for (int axis = 0; axis < last; axis++) indices[axis] = tr_scalar_of(v, n->in[axis]);
    int offset = (part * members + piece) * v->lanes;
    indices[last] = tr_const(v->ir, TR_I32, (tr_bits)offset);
    if (!tr_is_int(mask, 1))
        mask =
            shuffle(&r->b, TR_ZIP, TR_BOOL, piece, members, (tr_node *[]){mask, mask, mask, mask});
    return tr_access_lanes(v, &r->b, n, indices, value, mask, true);
}

static tr_node *load_member(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    int members = tr_layout_of(v->ir, n)->members;
    tr_node *pieces[TR_MAX_MEMBERS] = {0};
    for (int i = 0; i < members; i++) pieces[i] = access_piece(v, r, n, part, i, NULL);
    return shuffle(&r->b, TR_UNZIP, n->access.buffer->type, tr_member_of(n), members, pieces);
}

static void store_members(const tr_vectoriser *v, tr_region *r, const tr_node *const *writes,
                          int part) {
    int members = tr_layout_of(v->ir, writes[0])->members;
    tr_type type = writes[0]->access.buffer->type;
    tr_node *values[TR_MAX_MEMBERS] = {0};
    for (int i = 0; i < members; i++) {
        const tr_node *n = writes[i];
        values[i] = tr_vector_of(v, &r->b, tr_operand_value(n), part);
        if (n->kind == TR_ATOMIC)
            values[i] = tr_binary(&r->b, n->op, load_member(v, r, n, part), values[i]);
    }
    for (int i = 0; i < members; i++)
        access_piece(v, r, writes[0], part, i, shuffle(&r->b, TR_ZIP, type, i, members, values));
}

bool tr_widen_by_records(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    const tr_node *writes[TR_MAX_MEMBERS];
    if (!tr_is_by_records(v->ir, &v->lockstep, n, writes)) return false;
    if (n->kind == TR_LOAD)
        tr_bundle_of(n)->parts[part] = load_member(v, r, n, part);
    else if (tr_member_of(n) == tr_layout_of(v->ir, n)->members - 1)
        store_members(v, r, writes, part);
    return true;
}
