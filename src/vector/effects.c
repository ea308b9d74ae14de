/* effects.c: loads, stores, atomics and checks in lockstep. What cannot be done for a whole vector
 * is done for each lane that is on, in lane order. */
#include "vector/vectorise.h"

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

static bool is_steady(const tr_vectoriser *v, const tr_node *load) {
    int group = tr_layout_of(v->ir, load)->group;
    TR_EACH_INSIDE (n, &v->lockstep.loop->body)
        if (tr_has(n, TR_WRITES) && tr_in_group(v->ir, n, group)) return false;
    return true;
}

static bool has_plain_address(const tr_vectoriser *v, const tr_node *load) {
    bool is_linear = true;
    for (int i = 0; i < load->count; i++)
        is_linear &= tr_variation_of(&v->lockstep, load->in[i])->shape != TR_VARYING;
    return is_linear || tr_pattern_of(v->ir, &v->lockstep, load) == TR_CONSECUTIVE;
}

/* A scalar copy of the node, for one lane. */
static tr_node *for_lane(const tr_vectoriser *v, tr_builder *b, const tr_node *n, int part,
                         tr_node *lane) {
    tr_node **in = TR_NEW(v->ir->cx, tr_node *, n->count);
    for (int i = 0; i < n->count; i++) in[i] = tr_lane_of(v, b, n->in[i], part, lane);
    return tr_clone_node(b, n, n->count, in);
}

tr_node *tr_lane_of(const tr_vectoriser *v, tr_builder *b, tr_node *n, int part, tr_node *lane) {
    const tr_variation *variation = tr_variation_of(&v->lockstep, n);
    if (variation->shape == TR_UNIFORM) return tr_scalar_of(v, n);
    if (variation->shape == TR_LINEAR) {
        tr_node *position = tr_cast(b, n->type, tr_with_number(b, TR_ADD, lane, part * v->lanes));
        tr_node *offset = tr_with_number(b, TR_MUL, position, (double)variation->stride);
        return tr_binary(b, TR_ADD, tr_scalar_of(v, n), offset);
    }
    if (tr_bundle_of(n)->starts[part] && tr_is_int(lane, 0)) return tr_bundle_of(n)->starts[part];
    if (tr_is_op(n, TR_SHR) && n->in[0] == v->lockstep.loop) return for_lane(v, b, n, part, lane);
    /* Loading an element again is cheaper than taking it out of a vector. */
    if (n->kind == TR_LOAD && has_plain_address(v, n) && is_steady(v, n))
        return for_lane(v, b, n, part, lane);
    return to_scalar(TR_ADD_NODE(b, TR_LANE, n->type, tr_bundle_of(n)->parts[part], lane));
}

static void run_in_lane(const tr_vectoriser *v, tr_builder *b, const tr_node *n, int part,
                        tr_node *lane, tr_node *results) {
    tr_node *result = for_lane(v, b, n, part, lane);
    if (!results) return;
    result = tr_cast(b, results->type, result);
    tr_set(b, results,
           TR_ADD_NODE(b, TR_WITH_LANE, results->type, tr_get(b, results), lane, result));
}

static void run_lane_by_lane(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_node *mask = r->mask.parts[part], *results = NULL, *lane;
    if (n->uses) {
        /* Putting one bit into a mask takes several instructions, each waiting for the last. */
        results = tr_declare(&r->b, "results", n->type == TR_BOOL ? TR_U8 : n->type);
        results->lanes = v->lanes;
    }
    if (is_all_on(mask) && (n->kind != TR_ATOMIC || n->access.exclusive)) {
        for (int i = 0; i < v->lanes; i++)
            run_in_lane(v, &r->b, n, part, tr_const(v->ir, TR_I32, (tr_bits)i), results);
    } else {
        tr_builder turn = tr_open_each_bit(&r->b, tr_lane_bits(&r->b, mask), &lane);
        run_in_lane(v, &turn, n, part, lane, results);
    }
    if (results) tr_bundle_of(n)->parts[part] = tr_cast(&r->b, n->type, tr_get(&r->b, results));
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
    wide->access.streaming = value && consecutive && is_all_on(mask) && !buffer->read &&
                             tr_layout_of(v->ir, n)->uncached;
    return wide;
}

/* A vector LOAD, or a STORE of `value`, at the elements of `n`. */
static tr_node *access_vector(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part,
                              tr_node *value) {
    bool consecutive = tr_pattern_of(v->ir, &v->lockstep, n) == TR_CONSECUTIVE;
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        tr_node *index = n->in[axis];
        bool scalar = consecutive || tr_variation_of(&v->lockstep, index)->shape == TR_UNIFORM;
        indices[axis] = scalar ? tr_lane_of(v, &r->b, index, part, tr_const(v->ir, TR_I32, 0))
                               : tr_vector_of(v, &r->b, index, part);
    }
    if (consecutive && n->kind == TR_LOAD) tr_fetch_along_band(v, &r->b, n, indices);
    return tr_access_lanes(v, &r->b, n, indices, value, r->mask.parts[part], consecutive);
}

/* All lanes update one element, so they combine their terms first. */
static void update_one_place(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    tr_reducer reducer = tr_commutes(n);
    tr_op op = tr_reducer_op(reducer);
    tr_node *identity = tr_const(v->ir, n->type, tr_identity(reducer, n->type)), *total = NULL;
    TR_EACH_PART(p, v) {
        tr_node *terms =
            tr_select(&r->b, r->mask.parts[p], tr_vector_of(v, &r->b, tr_operand_value(n), p),
                      tr_splat(&r->b, identity, v->lanes));
        total = total ? tr_binary(&r->b, op, total, terms) : terms;
    }
    tr_node *in[TR_MAX_RANK + 1];
    for (int i = 0; i < n->count - 1; i++) in[i] = tr_scalar_of(v, n->in[i]);
    in[n->count - 1] = tr_reduce_lanes(&r->b, op, total);
    tr_clone_node(&r->b, n, n->count, in);
}

static void widen_access(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_pattern pattern = tr_pattern_of(v->ir, &v->lockstep, n);
    tr_bundle *out = tr_bundle_of(n);
    bool separately =
        pattern != TR_CONSECUTIVE &&
        (n->kind == TR_ATOMIC || pattern == TR_ONE_PLACE || is_all_on(r->mask.parts[part]));
    if (separately || (n->kind == TR_ATOMIC && !n->access.exclusive)) {
        run_lane_by_lane(v, r, n, part);
        return;
    }
    if (n->kind != TR_STORE) out->parts[part] = access_vector(v, r, n, part, NULL);
    if (n->kind == TR_LOAD) return;
    tr_node *value = tr_vector_of(v, &r->b, tr_operand_value(n), part);
    if (n->kind == TR_ATOMIC) value = tr_binary(&r->b, n->op, out->parts[part], value);
    access_vector(v, r, n, part, value);
}

/* The lanes' arrays are interleaved, so that one index gives a whole vector. */
static void widen_local(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    const tr_buffer *own = n->access.buffer, **all = &v->copies[own->index];
    int width = v->lanes * v->lockstep.loop->loop.plan->parts;
    if (!*all)
        *all = tr_add_stack_buffer(v->ir, own->name, own->type, width * (int)own->extents[0]->bits);
    bool same = tr_variation_of(&v->lockstep, n->in[0])->shape == TR_UNIFORM;
    tr_builder *b = &r->b;
    tr_node *index = same ? tr_scalar_of(v, n->in[0]) : tr_vector_of(v, b, n->in[0], part);
    tr_node *lane = same ? tr_number(b, index, part * v->lanes)
                         : tr_lane_numbers(b, TR_I32, part * v->lanes, v->lanes);
    index = tr_binary(b, TR_ADD, tr_with_number(b, TR_MUL, index, width), lane);
    const tr_node like = {.access = {*all}};
    tr_node *mask = r->mask.parts[part], **old = &tr_bundle_of(n)->parts[part];
    if (tr_has(n, TR_READS)) *old = tr_access_lanes(v, b, &like, &index, NULL, mask, same);
    if (n->kind == TR_LOAD) return;
    tr_node *value = tr_vector_of(v, b, n->in[1], part);
    if (n->kind == TR_ATOMIC) value = tr_binary(b, n->op, *old, value);
    tr_access_lanes(v, b, &like, &index, value, mask, same);
}

/* Reports the site with the values of the first lane that is on, if any is. */
static void fail_in_first_lane(const tr_vectoriser *v, tr_builder *b, const tr_node *n, int part,
                               tr_node *mask) {
    tr_builder then = tr_open_if(b, tr_any_lane(b, mask));
    tr_node *lane = tr_cast(&then, TR_I32, tr_unary(&then, TR_CTZ, tr_lane_bits(&then, mask)));
    for_lane(v, &then, n, part, lane)->kind = TR_REPORT;
}

/* For adjacent indices, one scalar comparison clears all but the vectors at an array's ends. */
static tr_builder where_it_may_fail(const tr_vectoriser *v, tr_region *r, const tr_node *check,
                                    int part) {
    const tr_variation *index = tr_variation_of(&v->lockstep, check->in[0]);
    bool are_adjacent = index->shape == TR_VARYING
                            ? tr_bundle_of(check->in[0])->starts[part] != NULL
                            : index->shape == TR_LINEAR && index->stride == 1;
    if (!are_adjacent || tr_variation_of(&v->lockstep, check->in[1])->shape != TR_UNIFORM)
        return r->b;
    tr_node *first = tr_lane_of(v, &r->b, check->in[0], part, tr_const(v->ir, TR_I32, 0));
    tr_node *extent = tr_as_unsigned(&r->b, tr_scalar_of(v, check->in[1]));
    tr_node *limit =
        tr_binary(&r->b, TR_SUB, extent, tr_with_number(&r->b, TR_MIN, extent, v->lanes - 1));
    return tr_open_if(&r->b, tr_binary(&r->b, TR_GE, tr_as_unsigned(&r->b, first), limit));
}

static void widen_check(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_builder b = where_it_may_fail(v, r, n, part);
    tr_node *index = tr_as_unsigned(&b, tr_vector_of(v, &b, n->in[0], part));
    tr_node *extent = tr_as_unsigned(&b, tr_vector_of(v, &b, n->in[1], part));
    tr_node *outside = tr_binary(&b, TR_GE, index, extent);
    fail_in_first_lane(v, &b, n, part, tr_binary(&b, TR_AND, r->mask.parts[part], outside));
}

static void note_index(const tr_vectoriser *v, tr_region *r, const tr_node *check, int part) {
    tr_builder *b = &r->b;
    tr_node *index = tr_as_unsigned(b, tr_vector_of(v, b, check->in[0], part));
    tr_node *before = tr_get(b, v->highest), *now = tr_binary(b, TR_MAX, before, index);
    tr_set(b, v->highest, tr_select(b, r->mask.parts[part], now, before));
}

static void widen_lookup(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_node *index = tr_vector_of(v, &r->b, n->in[0], part);
    (tr_bundle_of(n)->parts[part] = tr_clone_node(&r->b, n, 1, &index))->lanes = v->lanes;
}

bool tr_keeps_scalar_loop(const tr_vectoriser *v) {
    const tr_vector_plan *plan = v->lockstep.loop->loop.plan;
    return plan->tail == TR_SCALAR_TAIL || plan->tail == TR_OVERLAPPING_TAIL || v->deferred;
}

bool tr_is_tested_beforehand(const tr_vectoriser *v, const tr_node *check) {
    const tr_node *loop = v->lockstep.loop;
    return tr_keeps_scalar_loop(v) && check->kind == TR_BOUNDS &&
           tr_follows(check->in[0], loop, loop) && !tr_within(check->in[1], loop);
}

void tr_widen_effect(const tr_vectoriser *v, tr_region *r, tr_node *n) {
    /* A loop whose bounds vary polls on each turn instead. */
    if (n->kind == TR_POLL && tr_variation_of(&v->lockstep, n)->shape != TR_UNIFORM) return;
    if (tr_is_tested_beforehand(v, n)) return;
    if (n->kind != TR_REPORT && tr_variation_of(&v->lockstep, n)->shape == TR_UNIFORM) {
        tr_bundle_of(n)->scalar = for_lane(v, &r->b, n, 0, NULL);
        return;
    }
    bool in_order = tr_is_float(n->type) && tr_keeps_order(n, NULL);
    if (tr_commutes(n) && !in_order && tr_pattern_of(v->ir, &v->lockstep, n) == TR_ONE_PLACE) {
        update_one_place(v, r, n);
        return;
    }
    TR_EACH_PART(p, v) {
        if (n == v->deferred)
            note_index(v, r, n, p);
        else if (n->kind == TR_BOUNDS)
            widen_check(v, r, n, p);
        else if (n->kind == TR_LOOKUP)
            widen_lookup(v, r, n, p);
        else if (n->kind == TR_REPORT)
            fail_in_first_lane(v, &r->b, n, p, r->mask.parts[p]);
        else if (tr_is_per_lane(&v->lockstep, n))
            widen_local(v, r, n, p);
        else if (!tr_widen_by_tile(v, r, n, p) && !tr_widen_by_records(v, r, n, p) &&
                 !tr_widen_by_table(v, r, n, p) && !tr_widen_by_runs(v, r, n, p) &&
                 !tr_widen_counter(v, r, n, p))
            widen_access(v, r, n, p);
    }
}
