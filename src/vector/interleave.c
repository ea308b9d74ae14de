/* Interleaved accesses: to the members of neighbouring records, as whole vectors and shuffles.
 *     x = p[i, 1]                  =>  x = unzip.1(the 2 vectors from p[i, 0] on)
 *     p[i, 0] = x; p[i, 1] = y     =>  the 2 vectors from p[i, 0] on = zip.0(x, y), zip.1(x, y)
 * A record is the short, fixed stretch from one lane's element to the next's: in an (n, 3) array of
 * points, at `2 * i`, in a strided view, or backwards.
 * If the rest of a record may lie outside the array, nothing beyond the last lane is touched. */
#include "vector/strategies.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    int members; /* Elements in a record; -1 for a backward walk, and 0 if there are no records. */
    int member;  /* The one that the access names, counted from `start`. */
    bool whole;  /* All members may be touched. */
    tr_node *start[TR_MAX_RANK]; /* The indices of member 0; NULL stands for zero. */
    /* A write that is one of a row of writes to every member waits for the last of them. */
    const tr_node *writes[TR_MAX_MEMBERS];
} records;

/* To use one member of a longer record, it is cheaper to gather it. */
enum { MAX_PARTLY_USED = 8 };
enum { MAX_DISTANCE = 48 }; /* Nodes between the loads of one record. */

/* p[i, 1]: the record is all that lies after the moving axis. */
static void find_member_by_axes(const tr_layout *layout, const tr_node *n, int moving, records *r) {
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

static records walk_of(const tr_vectoriser *v, const tr_node *n) {
    const tr_layout *layout = tr_layout_of(v->ir, n);
    int rank = n->access.buffer->rank, moving = -1;
    records r = {0};
    for (int axis = 0; axis < rank; axis++) {
        tr_shape shape = tr_variation_in(v, n->in[axis])->shape;
        if (shape == TR_VARYING || (shape && moving >= 0)) return r;
        if (shape) moving = axis;
        r.start[axis] = n->in[axis];
    }
    if (moving < 0 || layout->tangled || n->access.buffer->on_stack) return r;
    const tr_node *index = n->in[moving];
    int64_t stride = tr_variation_in(v, index)->stride;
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
static int member_in(const tr_vectoriser *v, const tr_node *access, const records *record,
                     const tr_node *n) {
    if (access->access.buffer != n->access.buffer || access->access.copy != n->access.copy)
        return -1;
    records other = walk_of(v, n);
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        const tr_node *x = record->start[axis], *y = other.start[axis];
        if (x && y ? !tr_same(x, y) : x != y) return -1;
    }
    return other.members == record->members ? other.member : -1;
}

/* Lists the row of writes that this is in, if nothing between them could tell that they wait. */
static bool list_writes(const tr_vectoriser *v, const tr_node *write, records *r) {
    int group = tr_layout_of(v->ir, write)->group, count = 0;
    const tr_node *n = write;
    for (int wanted = r->member; wanted && (n = n->previous);)
        wanted -= tr_has(n, TR_WRITES) && tr_in_group(v->ir, n, group);
    for (; n && count < r->members; n = n->next) {
        if (n->kind == TR_EXIT || n->body.first || n->other.first) return false;
        if (!tr_in_group(v->ir, n, group)) continue;
        int member = member_in(v, write, r, n);
        if (member < count) return false;
        if (n->kind == TR_LOAD) continue;
        if (!tr_acts_as_store(n) || member != count) return false;
        r->writes[count++] = n;
    }
    return count == r->members;
}

/* Whether the loads around this one take the first and last members, with no check in between. */
static bool has_both_ends(const tr_vectoriser *v, const tr_node *load, const records *r) {
    bool first = false, last = false;
    for (int forwards = 0; forwards < 2; forwards++) {
        const tr_node *n = load;
        for (int i = 0; n && i < MAX_DISTANCE && tr_falls_through(n) && n->kind != TR_BOUNDS; i++) {
            int member = n->kind == TR_LOAD ? member_in(v, load, r, n) : -1;
            first |= member == 0;
            last |= member == r->members - 1;
            n = forwards ? n->next : n->previous;
        }
    }
    return first && last;
}

/* Writing only some members takes a machine with masks. */
static records records_of(const tr_vectoriser *v, const tr_node *access) {
    records r = walk_of(v, access);
    bool loads = access->kind == TR_LOAD;
    if (!r.members || (!loads && !tr_acts_as_store(access))) return (records){0};
    if (loads && !r.whole && r.members > 0) r.whole = has_both_ends(v, access, &r);
    if (!loads) r.whole = r.members > 0 && list_writes(v, access, &r);
    bool pays = r.whole || r.members < 0 ||
                (r.members <= MAX_PARTLY_USED && (loads || v->machine->has_masks));
    return pays ? r : (records){0};
}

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

/* Going factor by factor, the members share their first shuffles. */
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

void tr_transpose_blocks(tr_builder *b, tr_node **vectors, int count) {
    for (int round = 1; round < count; round *= 2) {
        tr_node **before = tr_copy(b->ir->cx, vectors, (size_t)count * sizeof(tr_node *));
        for (int k = 0; k < count; k++)
            vectors[k] = shuffle(b, TR_UNPACK, k % 2, 2,
                                 (tr_node *[]){before[k / 2], before[(k + count) / 2]});
    }
}

tr_node *tr_some_lanes(tr_builder *b, tr_node *vector, int first, int count) {
    tr_node *which = count == 1 ? tr_const(b->ir, TR_I32, (tr_bits)first)
                                : tr_lane_numbers(b, TR_I32, first, count);
    tr_node *some = TR_ADD_NODE(b, count == 1 ? TR_LANE : TR_PERMUTE, vector->type, vector, which);
    some->lanes = count;
    return some;
}

tr_node *tr_turned(tr_builder *b, tr_node *vector, int first, int stride) {
    if (tr_is_int(vector, 1)) return vector;
    tr_node *from = tr_with_number(b, TR_MUL, tr_lane_numbers(b, TR_I32, 0, vector->lanes), stride);
    from = tr_with_number(b, TR_AND, tr_with_number(b, TR_ADD, from, first), vector->lanes - 1);
    return TR_ADD_NODE(b, TR_PERMUTE, vector->type, vector, from);
}

/* A machine with masks shuffles words across a whole vector, but bytes only within parts of it. */
static tr_node *for_shuffling(const tr_part *a, tr_node *vector) {
    return a->v->machine->has_masks ? tr_as_words(a->b, vector) : vector;
}

/* Loads, or stores `value` to, the vector that starts so many elements after this part's first. */
static tr_node *access_at(const tr_part *a, const records *r, int offset, tr_node *value,
                          tr_node *mask) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < a->n->access.buffer->rank; axis++) {
        tr_node *index = r->whole ? r->start[axis] : a->n->in[axis];
        indices[axis] = index ? tr_scalar_of(a->v, index) : tr_const(a->v->ir, TR_I32, 0);
    }
    if (value) value = tr_cast(a->b, a->n->access.buffer->type, value);
    tr_node *wide = tr_access_lanes(a->v, a->b, a->n, indices, value, mask, true);
    wide->access.offset = a->part * r->members * a->v->lanes + offset;
    return value ? NULL : for_shuffling(a, wide);
}

static tr_node *mask_of_piece(const tr_part *a, const records *r, int piece) {
    if (r->whole && tr_is_int(a->mask, 1)) return a->mask;
    tr_node *masks[TR_MAX_MEMBERS] = {0}, *none = tr_number(a->b, a->mask, 0);
    for (int i = 0; i < r->members; i++) masks[i] = r->whole || !i ? a->mask : none;
    return zip(a->b, piece, r->members, masks);
}

static tr_node *load_member(const tr_part *a, const records *r, int member) {
    int members = r->members, lanes = a->v->lanes;
    if (members < 0) {
        tr_node *run = access_at(a, r, 1 - lanes, NULL, tr_turned(a->b, a->mask, -1, -1));
        return tr_cast(a->b, a->n->access.buffer->type, tr_turned(a->b, run, -1, -1));
    }
    tr_node *pieces[TR_MAX_MEMBERS] = {0};
    bool stops_short = !r->whole && tr_is_int(a->mask, 1);
    for (int i = 0; i < members; i++) {
        int beyond = stops_short ? i * lanes - (lanes - 1) * (members - 1) : 0;
        tr_node *mask = stops_short ? a->mask : mask_of_piece(a, r, i);
        pieces[i] = access_at(a, r, i * lanes - TR_MAX(beyond, 0), NULL, mask);
        if (beyond > 0) pieces[i] = tr_turned(a->b, pieces[i], beyond, 1);
    }
    return tr_cast(a->b, a->n->access.buffer->type, tr_unzip(a->b, member, members, pieces));
}

static tr_node *new_value(const tr_part *a, const records *r, const tr_node *write, int member) {
    tr_node *value = tr_vector_in(a, tr_operand_value(write));
    if (write->kind == TR_ATOMIC)
        value = tr_binary(a->b, write->op, load_member(a, r, member), value);
    return for_shuffling(a, value);
}

static void store_members(const tr_part *a, const records *r) {
    int members = r->members, lanes = a->v->lanes;
    tr_node *values[TR_MAX_MEMBERS] = {r->whole ? NULL : new_value(a, r, a->n, 0)};
    if (members < 0)
        access_at(a, r, 1 - lanes, tr_turned(a->b, values[0], -1, -1),
                  tr_turned(a->b, a->mask, -1, -1));
    for (int i = 0; i < members; i++)
        values[i] = r->whole ? new_value(a, r, r->writes[i], i) : values[0];
    for (int i = 0; i < members; i++)
        access_at(a, r, i * lanes, zip(a->b, i, members, values), mask_of_piece(a, r, i));
}

static bool has_records(const tr_vectoriser *v, const tr_node *n) {
    return records_of(v, n).members;
}

/* The members of a whole record share its vectors, and most of its shuffles. */
static double cost(const tr_vectoriser *v, const tr_node *n) {
    records r = records_of(v, n);
    double one = VECTOR_ACCESS + (r.whole ? log2(r.members) : 2 * abs(r.members));
    return n->kind == TR_ATOMIC ? 2 * one : one;
}

static tr_node *emit(const tr_part *a) {
    records r = records_of(a->v, a->n);
    if (a->n->kind == TR_LOAD) return load_member(a, &r, r.whole ? r.member : 0);
    if (!r.whole || r.member == r.members - 1) store_members(a, &r);
    return a->mask;
}

const tr_access_strategy tr_interleaved = {"interleaved", has_records, cost, emit,
                                           .is_dense = true};
