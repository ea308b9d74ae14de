/* interleave.c: accesses to the members of neighbouring records, as whole vectors and shuffles.
 *     x = p[i, 1]                  =>  x = unzip.1(the 2 vectors from p[i, 0] on)
 *     p[i, 0] = x; p[i, 1] = y     =>  the 2 vectors from p[i, 0] on = zip.0(x, y), zip.1(x, y)
 * If the rest of a record may lie outside the array, nothing beyond the last lane is touched. */
#include "vector/vectorise.h"

#include "analysis/records.h"

typedef struct {
    const tr_vectoriser *v;
    tr_builder *b;
    const tr_node *n;
    tr_records records;
    int part;
    tr_node *mask;
} walk;

static tr_node *shuffle(tr_builder *b, tr_kind kind, int index, int count, tr_node *const *in) {
    tr_node *n = tr_add(b, kind, in[0]->type, count, in);
    n->index = index;
    return n;
}

tr_node *tr_as_words(tr_builder *b, tr_node *vector) {
    return tr_types[vector->type].bits < 32 ? tr_cast(b, TR_U32, tr_as_unsigned(b, vector))
                                            : vector;
}

static int least_factor(int count) {
    int factor = 2;
    while (count % factor) factor++;
    return factor;
}

/* Going factor by factor, the members share their first steps. */
tr_node *tr_unzip(tr_builder *b, int member, int count, tr_node *const *pieces) {
    if (count == 1) return pieces[0];
    int factor = least_factor(count);
    tr_node **fewer = TR_NEW(b->ir->cx, tr_node *, count);
    for (int i = 0; i < count; i += factor)
        fewer[i / factor] = shuffle(b, TR_UNZIP, member % factor, factor, pieces + i);
    return tr_unzip(b, member / factor, count / factor, fewer);
}

static tr_node *zip(tr_builder *b, int piece, int count, tr_node *const *members) {
    if (count == 1) return members[0];
    int factor = least_factor(count);
    tr_node **streams = TR_NEW(b->ir->cx, tr_node *, factor),
            **some = TR_NEW(b->ir->cx, tr_node *, count);
    for (int k = 0; k < factor; k++) {
        for (int i = k; i < count; i += factor) some[i / factor] = members[i];
        streams[k] = zip(b, piece / factor, count / factor, some);
    }
    return shuffle(b, TR_ZIP, piece % factor, factor, streams);
}

tr_node *tr_turned(tr_builder *b, tr_node *vector, int first, int step) {
    if (tr_is_int(vector, 1)) return vector;
    tr_node *from = tr_with_number(b, TR_MUL, tr_lane_numbers(b, TR_I32, 0, vector->lanes), step);
    from = tr_with_number(b, TR_AND, tr_with_number(b, TR_ADD, from, first), vector->lanes - 1);
    return TR_ADD_NODE(b, TR_PERMUTE, vector->type, vector, from);
}

/* A machine with masks shuffles words across a whole vector, but bytes only within parts of it. */
static tr_node *for_shuffling(const walk *w, tr_node *vector) {
    return w->v->machine->has_masks ? tr_as_words(w->b, vector) : vector;
}

/* Loads, or stores `value` to, the vector that starts so many elements after this part's first. */
static tr_node *access_at(const walk *w, int offset, tr_node *value, tr_node *mask) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < w->n->access.buffer->rank; axis++) {
        tr_node *index = w->records.whole ? w->records.start[axis] : w->n->in[axis];
        indices[axis] = index ? tr_scalar_of(w->v, index) : tr_const(w->v->ir, TR_I32, 0);
    }
    if (value) value = tr_cast(w->b, w->n->access.buffer->type, value);
    tr_node *wide = tr_access_lanes(w->v, w->b, w->n, indices, value, mask, true);
    wide->access.offset = w->part * w->records.members * w->v->lanes + offset;
    return value ? NULL : for_shuffling(w, wide);
}

static tr_node *mask_of_piece(const walk *w, int piece) {
    if (w->records.whole && tr_is_int(w->mask, 1)) return w->mask;
    tr_node *masks[TR_MAX_MEMBERS] = {0}, *none = tr_number(w->b, w->mask, 0);
    for (int i = 0; i < w->records.members; i++) masks[i] = w->records.whole || !i ? w->mask : none;
    return zip(w->b, piece, w->records.members, masks);
}

static tr_node *load_member(const walk *w, int member) {
    int members = w->records.members, lanes = w->v->lanes;
    if (members < 0) {
        tr_node *run = access_at(w, 1 - lanes, NULL, tr_turned(w->b, w->mask, -1, -1));
        return tr_cast(w->b, w->n->access.buffer->type, tr_turned(w->b, run, -1, -1));
    }
    tr_node *pieces[TR_MAX_MEMBERS] = {0};
    bool stops_short = !w->records.whole && tr_is_int(w->mask, 1);
    for (int i = 0; i < members; i++) {
        int beyond = stops_short ? i * lanes - (lanes - 1) * (members - 1) : 0;
        tr_node *mask = stops_short ? w->mask : mask_of_piece(w, i);
        pieces[i] = access_at(w, i * lanes - TR_MAX(beyond, 0), NULL, mask);
        if (beyond > 0) pieces[i] = tr_turned(w->b, pieces[i], beyond, 1);
    }
    return tr_cast(w->b, w->n->access.buffer->type, tr_unzip(w->b, member, members, pieces));
}

static tr_node *new_value(const walk *w, const tr_node *write, int member) {
    tr_node *value = tr_vector_of(w->v, w->b, tr_operand_value(write), w->part);
    if (write->kind == TR_ATOMIC) value = tr_binary(w->b, write->op, load_member(w, member), value);
    return for_shuffling(w, value);
}

static void store_members(const walk *w) {
    int members = w->records.members, lanes = w->v->lanes;
    tr_node *values[TR_MAX_MEMBERS] = {w->records.whole ? NULL : new_value(w, w->n, 0)};
    if (members < 0)
        access_at(w, 1 - lanes, tr_turned(w->b, values[0], -1, -1),
                  tr_turned(w->b, w->mask, -1, -1));
    for (int i = 0; i < members; i++)
        values[i] = w->records.whole ? new_value(w, w->records.writes[i], i) : values[0];
    for (int i = 0; i < members; i++)
        access_at(w, i * lanes, zip(w->b, i, members, values), mask_of_piece(w, i));
}

bool tr_widen_by_records(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    walk w = {v,    &r->b,
              n,    tr_records_of(v->ir, &v->lockstep, n, v->machine->has_masks),
              part, r->mask.parts[part]};
    if (!w.records.members) return false;
    if (n->kind == TR_LOAD)
        tr_bundle_of(n)->parts[part] = load_member(&w, w.records.whole ? w.records.member : 0);
    else if (!w.records.whole || w.records.member == w.records.members - 1)
        store_members(&w);
    return true;
}
