/* Masked loads and stores, gathers, scatters and checks. What cannot be done for a whole vector is
 * scalarised: done for each lane that is on, in lane order. */
#include "vector/stencil.h"

enum { FARTHEST_LOAD = 256 }; /* Nodes before a write. */

static bool is_all_on(const tr_node *mask) { return tr_is_int(mask, 1); }

static tr_node *to_scalar(tr_node *n) {
    n->lanes = 1;
    return n;
}

tr_node *tr_reduce_lanes(tr_builder *b, tr_op op, tr_node *vector) {
    tr_node *n = to_scalar(TR_ADD_NODE(b, TR_REDUCE, vector->type, vector));
    n->op = op;
    return n;
}

tr_node *tr_lane_bits(tr_builder *b, tr_node *mask) {
    return to_scalar(TR_ADD_NODE(b, TR_LANE_BITS, TR_U64, mask));
}

static bool has_plain_address(const tr_vectoriser *v, const tr_node *load) {
    bool is_linear = true;
    for (int i = 0; i < load->count; i++)
        is_linear &= tr_variation_in(v, load->in[i])->shape != TR_VARYING;
    return is_linear || tr_pattern_in(v, load) == TR_CONSECUTIVE;
}

uint16_t tr_lane_axes(const tr_vectoriser *v, const tr_node *access) {
    unsigned axes = 0;
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        axes |= (unsigned)(tr_variation_in(v, access->in[axis])->shape == TR_VARYING) << axis;
    return (uint16_t)axes;
}

tr_node *tr_index_in_lane(const tr_vectoriser *v, tr_builder *b, tr_node *index, int part,
                          tr_node *lane) {
    tr_offset_index sum = tr_find_offset(index);
    if (!sum.offset || tr_variation_in(v, index)->shape != TR_VARYING)
        return tr_lane_of(v, b, index, part, lane);
    return tr_binary(b, TR_ADD, tr_lane_of(v, b, sum.base, part, lane), index->in[1]);
}

/* A scalar copy of the node, for one lane. */
static tr_node *for_lane(const tr_vectoriser *v, tr_builder *b, const tr_node *n, int part,
                         tr_node *lane) {
    tr_node **in = TR_NEW(v->ir->cx, tr_node *, n->count);
    int rank = tr_is_access(n) ? n->access.buffer->rank : 0;
    for (int i = 0; i < n->count; i++)
        in[i] = (i < rank ? tr_index_in_lane : tr_lane_of)(v, b, n->in[i], part, lane);
    tr_node *copy = tr_clone_node(b, n, n->count, in);
    if (rank) copy->access.lane_axes = tr_lane_axes(v, n);
    return copy;
}

tr_node *tr_lane_of(const tr_vectoriser *v, tr_builder *b, tr_node *n, int part, tr_node *lane) {
    const tr_variation *variation = tr_variation_in(v, n);
    if (variation->shape == TR_UNIFORM) return tr_scalar_of(v, n);
    if (variation->shape == TR_LINEAR) {
        tr_node *position = tr_cast(b, n->type, tr_with_number(b, TR_ADD, lane, part * v->lanes));
        tr_node *offset = tr_with_number(b, TR_MUL, position, (double)variation->stride);
        return tr_binary(b, TR_ADD, tr_scalar_of(v, n), offset);
    }
    if (tr_bundle_of(n)->starts[part] && tr_is_int(lane, 0)) return tr_bundle_of(n)->starts[part];
    if (tr_is_op(n, TR_SHR) && tr_follows(n->in[0], v->loop, v->loop))
        return for_lane(v, b, n, part, lane);
    /* Loading an element again is cheaper than taking it out of a vector. */
    if (n->kind == TR_LOAD && has_plain_address(v, n) && !v->writers[tr_layout_of(v->ir, n)->group])
        return for_lane(v, b, n, part, lane);
    return to_scalar(TR_ADD_NODE(b, TR_LANE, n->type, tr_bundle_of(n)->parts[part], lane));
}

tr_node *tr_lane_in(const tr_part *a, tr_node *n, int lane) {
    return tr_lane_of(a->v, a->b, n, a->part, tr_const(a->v->ir, TR_I32, (tr_bits)lane));
}

static void run_in_lane(const tr_part *a, tr_builder *b, tr_node *lane, tr_node *results) {
    tr_node *result = for_lane(a->v, b, a->n, a->part, lane);
    if (!results) return;
    result = tr_cast(b, results->type, result);
    tr_set(b, results,
           TR_ADD_NODE(b, TR_WITH_LANE, results->type, tr_get(b, results), lane, result));
}

/* The note on the BLOCK of a loop over the lanes that are on. */
typedef struct {
    tr_node *mask, *lane;
    tr_builder turn;
} lane_loop;

/* The end of such a loop is seldom predicted, so neighbouring accesses under one mask share it. */
static const lane_loop *loop_over_lanes(const tr_part *a) {
    tr_node *earlier = a->b->before ? a->b->before->previous : a->b->block->last;
    while (earlier && tr_has(earlier, TR_PURE)) earlier = earlier->previous;
    lane_loop *loop = earlier && earlier->kind == TR_BLOCK ? earlier->note : NULL;
    if (loop && loop->mask == a->mask) {
        tr_move(a->b, earlier);
        return loop;
    }
    loop = TR_NEW(a->v->ir->cx, lane_loop, 1);
    loop->mask = a->mask;
    loop->turn = tr_open_each_bit(a->b, tr_lane_bits(a->b, a->mask), &loop->lane);
    tr_parent(loop->turn.block->owner)->note = loop;
    return loop;
}

static tr_node *run_lane_by_lane(const tr_part *a) {
    const tr_node *n = a->n;
    tr_node *results = NULL;
    if (n->uses) {
        /* Putting one bit into a mask takes several instructions, each waiting for the last. */
        results = tr_declare(a->b, "results", n->type == TR_BOOL ? TR_U8 : n->type);
        results->lanes = a->v->lanes;
    }
    if (is_all_on(a->mask) && (n->kind != TR_ATOMIC || n->access.exclusive)) {
        for (int i = 0; i < a->v->lanes; i++)
            run_in_lane(a, a->b, tr_const(a->v->ir, TR_I32, (tr_bits)i), results);
    } else {
        lane_loop loop = *loop_over_lanes(a);
        run_in_lane(a, &loop.turn, loop.lane, results);
    }
    return results ? tr_cast(a->b, n->type, tr_get(a->b, results)) : a->mask;
}

tr_node *tr_access_lanes(const tr_vectoriser *v, tr_builder *b, const tr_node *n,
                         tr_node *const *indices, tr_node *value, tr_node *mask, bool consecutive) {
    const tr_buffer *buffer = n->access.buffer;
    tr_node *in[TR_MAX_RANK + 2];
    int count = 0;
    for (; count < buffer->rank; count++) in[count] = indices[count];
    if (value) in[count++] = value;
    if (!is_all_on(mask)) in[count++] = mask;
    tr_node *wide =
        tr_add(b, value ? TR_STORE : TR_LOAD, value ? TR_VOID : buffer->type, count, in);
    wide->lanes = v->lanes;
    wide->access = (tr_access){buffer, .copy = n->access.copy, .masked = !is_all_on(mask),
                               .consecutive = consecutive};
    wide->access.streaming = value && consecutive && is_all_on(mask) && tr_may_bypass_cache(v, n);
    return wide;
}

static tr_node *new_value(const tr_part *a, tr_node *old) {
    tr_node *value = tr_vector_in(a, tr_operand_value(a->n));
    return old ? tr_binary(a->b, a->n->op, old, value) : value;
}

/* Goes without a mask, which makes a store slow. The lanes that are off keep what they held. */
static tr_node *access_by_blending(const tr_part *a, const tr_node *place, tr_node *const *indices,
                                   tr_node *value) {
    tr_node *every = tr_number(a->b, a->mask, 1),
            *kept = tr_access_lanes(a->v, a->b, place, indices, NULL, every, true);
    if (!value) return kept;
    value = tr_select(a->b, a->mask, value, kept);
    return tr_access_lanes(a->v, a->b, place, indices, value, every, true);
}

/* The lanes' arrays are interleaved, so that one index gives a whole vector. */
static tr_node *access_local(const tr_part *a, bool stores, tr_node *old) {
    const tr_vectoriser *v = a->v;
    const tr_buffer *own = a->n->access.buffer, **all = &v->copies[own->index];
    int width = v->lanes * v->loop->loop.plan->parts, first = a->part * v->lanes;
    if (!*all)
        *all = tr_add_stack_buffer(v->ir, own->name, own->type, width * (int)own->extents[0]->bits);
    bool same = tr_variation_in(v, a->n->in[0])->shape == TR_UNIFORM;
    tr_node *index = same ? tr_scalar_of(v, a->n->in[0]) : tr_vector_in(a, a->n->in[0]);
    tr_node *lane =
        same ? tr_number(a->b, index, first) : tr_lane_numbers(a->b, TR_I32, first, v->lanes);
    index = tr_binary(a->b, TR_ADD, tr_with_number(a->b, TR_MUL, index, width), lane);
    tr_node *value = stores ? new_value(a, old) : NULL;
    const tr_node place = {.access = {*all}};
    if (!same || v->machine->has_masks)
        return tr_access_lanes(v, a->b, &place, &index, value, a->mask, same);
    return access_by_blending(a, &place, &index, value); /* No other thread has this memory. */
}

/* Whether every lane has loaded the element of this write, on the way here. No other thread then
 * writes it, so it is harmless to store the old value in the lanes that are off. */
static bool is_loaded_in_all_lanes(const tr_part *a) {
    const tr_node *n = a->n;
    for (int i = 0; i < FARTHEST_LOAD && n != a->v->loop; i++) {
        n = n->previous ? n->previous : tr_parent(n);
        if (n->kind != TR_LOAD || !tr_same_indices(n, a->n) || n->access.watched ||
            n->access.is_harmless)
            continue;
        const tr_node *vector = tr_bundle_of(n)->parts[a->part];
        if (vector->kind == TR_LOAD && !vector->access.masked) return !a->v->loop->loop.may_meet;
    }
    return false;
}

/* Beyond the cache, writing back lines that did not change would cost more than a masked store. */
static bool had_better_blend(const tr_part *a) {
    return !a->v->machine->has_masks && !is_all_on(a->mask) &&
           !tr_layout_of(a->v->ir, a->n)->distant &&
           (a->n->access.is_harmless || is_loaded_in_all_lanes(a));
}

/* A vector LOAD, or a STORE, at the elements of the access. An update gives their `old` values. */
static tr_node *access_vector(const tr_part *a, bool stores, tr_node *old) {
    if (tr_is_per_lane(&a->v->lockstep, a->n)) return access_local(a, stores, old);
    bool consecutive = tr_pattern_in(a->v, a->n) == TR_CONSECUTIVE;
    tr_node *indices[TR_MAX_RANK], *value = stores ? new_value(a, old) : NULL;
    for (int axis = 0; axis < a->n->access.buffer->rank; axis++) {
        tr_node *index = a->n->in[axis];
        bool scalar = consecutive || tr_variation_in(a->v, index)->shape == TR_UNIFORM;
        indices[axis] = scalar ? tr_lane_in(a, index, 0) : tr_vector_in(a, index);
    }
    if (consecutive && a->n->kind == TR_LOAD) tr_fetch_along_band(a, indices);
    if (consecutive && had_better_blend(a)) return access_by_blending(a, a->n, indices, value);
    return tr_access_lanes(a->v, a->b, a->n, indices, value, a->mask, consecutive);
}

static tr_node *at_once(const tr_part *a) {
    tr_node *old = tr_has(a->n, TR_READS) ? access_vector(a, false, NULL) : NULL;
    if (tr_has(a->n, TR_WRITES)) access_vector(a, true, old);
    return old ? old : a->mask;
}

/* The machine's own gathers and scatters pay only under a mask. */
static tr_node *apart(const tr_part *a) {
    bool is_masked = !is_all_on(a->mask) && tr_pattern_in(a->v, a->n) != TR_ONE_PLACE;
    return is_masked && a->n->kind != TR_ATOMIC ? at_once(a) : run_lane_by_lane(a);
}

static bool is_consecutive(const tr_vectoriser *v, const tr_node *n) {
    return tr_pattern_in(v, n) == TR_CONSECUTIVE && (n->kind != TR_ATOMIC || n->access.exclusive);
}

static bool is_local(const tr_vectoriser *v, const tr_node *n) {
    return tr_is_per_lane(&v->lockstep, n);
}

static bool is_load(const tr_vectoriser *v, const tr_node *n) { return n->kind == TR_LOAD; }
static bool is_any(const tr_vectoriser *v, const tr_node *n) { return true; }

static double cost(const tr_vectoriser *v, const tr_node *n) {
    if (is_consecutive(v, n)) return n->kind == TR_ATOMIC ? 2 * VECTOR_ACCESS : VECTOR_ACCESS;
    if (n->kind == TR_ATOMIC) return v->lanes * (n->access.exclusive ? LANE_UPDATE : ATOMIC_COST);
    /* Without masks, the address in each lane's own array is taken out of a vector. */
    int slowness = !v->machine->has_masks && is_local(v, n) ? 3 : 1;
    return slowness * v->lanes * (n->kind == TR_LOAD ? LANE_LOAD : LANE_STORE);
}

const tr_access_strategy tr_local_array = {"local array", is_local, cost, at_once};
const tr_access_strategy tr_consecutive = {"consecutive", is_consecutive, cost, at_once};
const tr_access_strategy tr_gather = {"gather", is_load, cost, apart};
const tr_access_strategy tr_scatter = {"scatter", is_any, cost, apart};

/* Reports the site with the values of the first lane that is on, if any is. */
static void fail_in_first_lane(const tr_part *a, tr_node *mask) {
    tr_builder then = tr_open_if(a->b, tr_any_lane(a->b, mask));
    tr_node *lane = tr_cast(&then, TR_I32, tr_unary(&then, TR_CTZ, tr_lane_bits(&then, mask)));
    for_lane(a->v, &then, a->n, a->part, lane)->kind = TR_REPORT;
}

/* For adjacent indices, one scalar comparison clears all but the vectors at an array's ends. */
static tr_builder where_it_may_fail(const tr_part *a, tr_builder *b) {
    tr_node *const *in = a->n->in;
    const tr_variation *index = tr_variation_in(a->v, in[0]);
    bool are_adjacent = index->shape == TR_VARYING
                            ? tr_bundle_of(in[0])->starts[a->part] != NULL
                            : index->shape == TR_LINEAR && index->stride == 1;
    if (!are_adjacent || tr_variation_in(a->v, in[1])->shape != TR_UNIFORM) return *b;
    tr_node *first = tr_lane_in(a, in[0], 0),
            *extent = tr_as_unsigned(b, tr_scalar_of(a->v, in[1]));
    tr_node *last = tr_with_number(b, TR_MIN, extent, a->v->lanes - 1);
    tr_node *limit = tr_binary(b, TR_SUB, extent, last);
    return tr_open_if(b, tr_binary(b, TR_GE, tr_as_unsigned(b, first), limit));
}

static void widen_check(tr_part a) {
    tr_builder b = where_it_may_fail(&a, a.b);
    a.b = &b;
    tr_node *index = tr_as_unsigned(&b, tr_vector_in(&a, a.n->in[0]));
    tr_node *extent = tr_as_unsigned(&b, tr_vector_in(&a, a.n->in[1]));
    fail_in_first_lane(&a, tr_binary(&b, TR_AND, a.mask, tr_binary(&b, TR_GE, index, extent)));
}

static void note_index(const tr_part *a) {
    tr_node *index = tr_as_unsigned(a->b, tr_vector_in(a, a->n->in[0]));
    tr_node *before = tr_get(a->b, a->v->highest), *now = tr_binary(a->b, TR_MAX, before, index);
    tr_set(a->b, a->v->highest, tr_select(a->b, a->mask, now, before));
}

void tr_widen_effect(const tr_vectoriser *v, tr_region *r, tr_node *n) {
    /* A loop whose bounds vary polls on each turn instead. */
    if (n->kind == TR_POLL && tr_variation_in(v, n)->shape != TR_UNIFORM) return;
    if (tr_is_tested_beforehand(v, n)) return;
    if (n->kind != TR_REPORT && tr_variation_in(v, n)->shape == TR_UNIFORM) {
        tr_bundle_of(n)->scalar = for_lane(v, &r->b, n, 0, NULL);
        return;
    }
    TR_EACH_PART(p, v) {
        tr_part a = {v, &r->b, n, p, r->mask.parts[p], &r->mask};
        if (n == v->deferred)
            note_index(&a);
        else if (n->kind == TR_BOUNDS)
            widen_check(a);
        else if (n->kind == TR_REPORT)
            fail_in_first_lane(&a, a.mask);
        else
            tr_bundle_of(n)->parts[p] = tr_widen_access(&a);
    }
}
