#include "analysis/dependence.h"

#include <math.h>

enum {
    MAX_INDEX_DEPTH = 8,
    MAX_LONE_WRITES = 64,
    MAX_STRIDE = 1 << 16, /* A larger one could wrap round to an index already used. */
};

static bool follows(const tr_node *index, const tr_node *loop, const tr_node *region, int depth) {
    if (index == loop) return true;
    if (depth == MAX_INDEX_DEPTH || !(tr_is_op(index, TR_ADD) || tr_is_op(index, TR_SUB)))
        return false;
    if (!tr_within(index->in[1], region)) return follows(index->in[0], loop, region, depth + 1);
    return index->op == TR_ADD && !tr_within(index->in[0], region) &&
           follows(index->in[1], loop, region, depth + 1);
}

bool tr_follows(const tr_node *index, const tr_node *loop, const tr_node *region) {
    return follows(index, loop, region, 0);
}

tr_node *tr_index_at(tr_builder *b, tr_node *index, const tr_node *loop, tr_node *value) {
    if (index == loop) return value;
    if (!tr_within(index, loop)) return index;
    tr_node *left = tr_index_at(b, index->in[0], loop, value);
    return tr_binary(b, index->op, left, tr_index_at(b, index->in[1], loop, value));
}

bool tr_has_invariant_indices(const tr_node *access, const tr_node *loop) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        if (tr_within(access->in[axis], loop)) return false;
    return true;
}

bool tr_are_apart(const tr_ir *ir, const tr_node *a, const tr_node *b) {
    if (!ir->layouts ? a->access.buffer != b->access.buffer
                     : tr_layout_of(ir, a)->group != tr_layout_of(ir, b)->group)
        return true;
    if (ir->layouts && tr_layout_of(ir, a)->tangled) return false;
    for (int axis = 0; axis < a->access.buffer->rank; axis++) {
        const tr_node *x = a->in[axis], *y = b->in[axis];
        if (x->kind == TR_CONST && y->kind == TR_CONST && x->bits != y->bits) return true;
    }
    return false;
}

tr_node **tr_writers(const tr_ir *ir, const tr_node *loop) {
    tr_node **writers = TR_NEW(ir->cx, tr_node *, ir->buffers.count);
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_has(n, TR_WRITES) && !writers[tr_layout_of(ir, n)->group])
            writers[tr_layout_of(ir, n)->group] = n;
    return writers;
}

/* ---- Ownership ---- */

typedef struct {
    const tr_node *loop, *region;
} owner;

/* Whether `small` always lies in [0, size). */
static bool is_below(const tr_node *small, const tr_node *size) {
    const tr_node *end = small->kind == TR_FOR ? small->in[1] : small;
    if (small->kind == TR_FOR && !tr_is_int(small->in[0], 0)) return false;
    if (small->kind == TR_FOR && small->loop.most_trips && tr_is_int(size, small->loop.most_trips))
        return true;
    if (end->kind != TR_CONST || size->kind != TR_CONST)
        return small->kind == TR_FOR && end == size;
    if ((int64_t)size->bits <= 0) return false;
    return small->kind == TR_CONST ? small->bits < size->bits : end->bits <= size->bits;
}

/* An upper bound on what constant factors multiply the owner's variable by. */
static double stride_of(const owner *o, const tr_node *index, int depth) {
    if (index->kind != TR_OP || depth == MAX_INDEX_DEPTH || !tr_within(index, o->loop))
        return index == o->loop;
    const tr_node *y = index->in[index->count - 1];
    double stride = stride_of(o, index->in[0], depth + 1);
    if (index->op == TR_MUL && y->kind == TR_CONST) return stride * fabs((double)(int64_t)y->bits);
    return index->count == 2 ? fmax(stride, stride_of(o, y, depth + 1)) : stride;
}

/* A node that decides the owner's variable, and that is itself decided by the index. Two accesses
 * with the same key can have equal indices only in the same iteration. */
static const tr_node *key_of(const owner *o, const tr_node *index, int depth) {
    if (index == o->loop) return index;
    if (index->kind != TR_OP || depth == MAX_INDEX_DEPTH || !tr_within(index, o->region))
        return NULL;
    const tr_node *x = index->in[0], *y = index->in[index->count - 1];
    if (index->op == TR_CAST) {
        bool widens = tr_is_integer(x->type) && index->type >= x->type;
        return widens && key_of(o, x, depth + 1) ? index : NULL;
    }
    if (index->op == TR_MUL) {
        bool scales = y->kind == TR_CONST && y->bits && stride_of(o, index, 0) <= MAX_STRIDE;
        return scales && key_of(o, x, depth + 1) ? index : NULL;
    }
    if (index->op != TR_ADD && index->op != TR_SUB) return NULL;
    for (int side = 0; side < 2; side++) {
        const tr_node *a = side ? y : x, *b = side ? x : y;
        /* row * size + column */
        for (int k = 0; index->op == TR_ADD && tr_is_op(a, TR_MUL) && k < 2; k++) {
            if (tr_within(a->in[k], o->region) || !is_below(b, a->in[k])) continue;
            if (b == o->loop) return index;
            if (key_of(o, a->in[!k], depth + 1)) return a;
        }
        if (!tr_within(b, o->region) && key_of(o, a, depth + 1)) return index;
    }
    return NULL;
}

bool tr_is_owned(const tr_ir *ir, int group, unsigned flags, const tr_node *loop,
                 const tr_node *region) {
    const owner o = {loop, region};
    for (int axis = 0; !ir->layouts[group].tangled && axis < ir->buffers.items[group]->rank;
         axis++) {
        const tr_node *key = NULL;
        bool agree = true;
        TR_EACH_INSIDE (n, &region->body) {
            if (!tr_in_group(ir, n, group) || !tr_has(n, flags)) continue;
            const tr_node *own = key_of(&o, n->in[axis], 0);
            agree = own && (!key || own == key);
            if (!agree) break;
            key = own;
        }
        if (agree) return true;
    }
    return false;
}

bool tr_is_owned_in_nest(const tr_ir *ir, int group, unsigned flags, const tr_node *loop) {
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis))
        if (!tr_is_owned(ir, group, flags, axis, loop)) return false;
    return true;
}

/* ---- Updates that commute ---- */

tr_reducer tr_commutes(const tr_node *n) {
    bool plain = n->kind == TR_ATOMIC && !n->uses && tr_operand_value(n)->type == n->type;
    return plain ? tr_op_reducer(n->op) : TR_NO_REDUCER;
}

tr_reducer tr_group_reducer(const tr_ir *ir, int group, const tr_node *loop) {
    const tr_node *first = NULL;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_in_group(ir, n, group)) continue;
        if (!first) first = n;
        if (tr_commutes(n) != tr_commutes(first) || n->type != first->type) return TR_NO_REDUCER;
    }
    return first ? tr_commutes(first) : TR_NO_REDUCER;
}

bool tr_is_in_while(const tr_node *n, const tr_node *loop) {
    while (n != loop && (n->kind != TR_LOOP || n->loop.bounded)) n = tr_parent(n);
    return n != loop;
}

bool tr_keeps_order(const tr_node *n, const tr_node *scope) {
    for (; n && n != scope; n = tr_parent(n))
        if (n->kind == TR_FOR && n->loop.ordered) return true;
    return false;
}

/* In the two arms of a branch that the whole loop takes one way. */
static bool exclude_each_other(const tr_node *a, const tr_node *b, const tr_node *loop) {
    const tr_node *branch = tr_parent(a);
    return branch == tr_parent(b) && a->block != b->block && !tr_within(branch->in[0], loop);
}

/* Lanes write in order, so a write keeps its meaning if it can only meet itself, and is in no
 * inner loop. The components of a vector are such writes. */
static bool has_lone_writes(const tr_ir *ir, int group, const tr_node *loop) {
    const tr_node *all[MAX_LONE_WRITES];
    int count = 0;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_in_group(ir, n, group)) continue;
        if (count == MAX_LONE_WRITES || (tr_has(n, TR_WRITES) && tr_loop_around(n) != loop))
            return false;
        for (int i = 0; i < count; i++)
            if ((tr_has(n, TR_WRITES) || tr_has(all[i], TR_WRITES)) &&
                !tr_are_apart(ir, n, all[i]) && !exclude_each_other(n, all[i], loop))
                return false;
        all[count++] = n;
    }
    return !ir->layouts[group].tangled;
}

const char *tr_memory_dependence(const tr_ir *ir, const tr_node *loop) {
    tr_node **writers = tr_writers(ir, loop);
    for (int group = 0; group < ir->buffers.count; group++) {
        const tr_node *write = writers[group];
        if (!write || tr_is_owned(ir, group, TR_READS | TR_WRITES, loop, loop)) continue;
        bool in_order = tr_is_float(write->access.buffer->type) && tr_keeps_order(loop, NULL);
        if (has_lone_writes(ir, group, loop)) continue;
        if (!in_order && !ir->layouts[group].tangled && tr_group_reducer(ir, group, loop)) continue;
        return tr_format(ir->cx, "an iteration may depend on what another writes to '%s'%s",
                         write->access.buffer->name,
                         ir->layouts[group].tangled ? ", whose memory overlaps" : "");
    }
    return NULL;
}

bool tr_is_guarded(const tr_node *loop) {
    const tr_node *guard = tr_parent(loop);
    return guard && guard->kind == TR_IF && loop->block == &guard->body &&
           tr_is_op(guard->in[0], TR_LT) && guard->in[0]->in[0] == loop->in[0] &&
           guard->in[0]->in[1] == loop->in[1];
}

tr_node *tr_trips_of(tr_builder *b, const tr_node *loop) {
    if (!tr_is_guarded(loop)) return tr_trip_count(b, loop->in[0], loop->in[1]);
    return tr_as_unsigned(b, tr_binary(b, TR_SUB, loop->in[1], loop->in[0]));
}

int64_t tr_constant_trips(const tr_node *loop) {
    if (loop->kind != TR_FOR || loop->in[0]->kind != TR_CONST || loop->in[1]->kind != TR_CONST)
        return -1;
    tr_wide trips = (tr_wide)(int64_t)loop->in[1]->bits - (int64_t)loop->in[0]->bits;
    return (int64_t)TR_MIN(TR_MAX(trips, 0), INT64_MAX);
}
