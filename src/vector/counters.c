/* counters.c: an integer that hands out places, as in packing the elements that pass a test.
 *     if x[i] > 0: out[ti.atomic_add(count, 1)] = x[i]
 * =>  one update for the whole vector; the lanes that are on are stored side by side
 * Each lane gets the old value plus the terms of the lanes before it, as if they had taken turns.
 * A serial loop's `count += 1` is first made into such an update. */
#include "vector/vectorise.h"

/* The node at which the variable's one GET and one SET could be a single update, or NULL. */
static tr_node *place_of_update(const tr_node *loop, const tr_node *var, tr_node **set) {
    int count = 0;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_has_target(n) || n->target != var) continue;
        count++;
        *set = n;
    }
    tr_node *sum = (*set)->kind == TR_SET ? (*set)->in[0] : NULL;
    if (count != 2 || !sum || !tr_is_op(sum, TR_ADD) || sum->block != (*set)->block) return NULL;
    tr_node *get = sum->in[0];
    if (get->kind != TR_GET || get->target != var || get->block != sum->block || sum->in[1] == get)
        return NULL;
    for (const tr_node *n = get; n != *set; n = n->next)
        if (tr_escapes(n) || n->kind == TR_EXIT) return NULL;
    return !tr_within(sum->in[1], loop) ? get : get->uses == 1 ? sum : NULL;
}

static void count_in_memory(tr_ir *ir, tr_node *loop) {
    tr_lockstep l = tr_analyse_lockstep(ir, loop);
    tr_node *var = l.obstacle && l.accumulators.count == 1 ? l.accumulators.items[0] : NULL,
            *set = NULL;
    tr_node *place = var && tr_is_integer(var->type) ? place_of_update(loop, var, &set) : NULL;
    if (!place) return;
    tr_buffer *counter = tr_add_stack_buffer(ir, var->var.name, var->type, 1);
    counter->per_iteration = true;
    tr_node *zero = tr_const(ir, TR_I32, 0), *sum = set->in[0];
    tr_builder before = tr_before(ir, loop), after = tr_after(ir, loop), b = tr_before(ir, place);
    tr_access_at(&before, TR_STORE, counter, &zero, tr_get(&before, var));
    tr_set(&after, var, tr_access_at(&after, TR_LOAD, counter, &zero, NULL));
    tr_node *update = tr_access_at(&b, TR_ATOMIC, counter, &zero, sum->in[1]);
    update->op = TR_ADD;
    update->access.exclusive = true;
    if (place == sum)
        sum->in[0] = update;
    else
        tr_replace(ir, place, update);
    tr_replace(ir, set, NULL);
}

void tr_find_counters(tr_ir *ir) {
    tr_count_turns_apart(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && !n->loop.independent && tr_expected_trips(n) >= MIN_LONG_TRIPS &&
            !tr_contains_any(&n->body, TR_REPEATS) && !tr_escapes(n) &&
            !tr_memory_dependence(ir, n))
            count_in_memory(ir, n);
}

/* Lane k gets the sum of lanes 0 to k. */
static tr_node *running_sums(tr_builder *b, tr_node *terms) {
    tr_node *lane = tr_lane_numbers(b, TR_I32, 0, terms->lanes);
    for (int gap = 1; gap < terms->lanes; gap *= 2) {
        tr_node *earlier = tr_turned(b, terms, -gap, 1);
        earlier =
            tr_select(b, tr_with_number(b, TR_GE, lane, gap), earlier, tr_number(b, terms, 0));
        terms = tr_binary(b, TR_ADD, terms, earlier);
    }
    return terms;
}

static tr_node *lanes_on(tr_builder *b, tr_node *mask) {
    return tr_unary(b, TR_POPCNT, tr_lane_bits(b, mask));
}

static void hand_out(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_builder *b = &r->b;
    tr_node *mask = r->mask.parts[part], *term = tr_operand_value(n), *in[TR_MAX_RANK + 1];
    tr_node *terms = tr_vector_of(v, b, term, part);
    terms = tr_select(b, mask, terms, tr_number(b, terms, 0));
    tr_node *sums = running_sums(b, terms);
    for (int i = 0; i < n->count - 1; i++) in[i] = tr_scalar_of(v, n->in[i]);
    in[n->count - 1] =
        tr_variation_of(&v->lockstep, term)->shape == TR_UNIFORM
            ? tr_binary(b, TR_MUL, tr_cast(b, n->type, lanes_on(b, mask)), tr_scalar_of(v, term))
            : tr_reduce_lanes(b, TR_ADD, terms);
    tr_node *old = tr_clone_node(b, n, n->count, in);
    if (tr_is_int(term, 1)) tr_bundle_of(n)->starts[part] = old;
    tr_bundle_of(n)->parts[part] =
        tr_binary(b, TR_ADD, tr_splat(b, old, v->lanes), tr_binary(b, TR_SUB, sums, terms));
}

static void store_packed(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        indices[axis] = tr_lane_of(v, &r->b, n->in[axis], part, tr_const(v->ir, TR_I32, 0));
    tr_node *value = tr_vector_of(v, &r->b, tr_operand_value(n), part);
    tr_access_lanes(v, &r->b, n, indices, value, r->mask.parts[part], true)->access.packed = true;
}

bool tr_widen_counter(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    bool hands_out = tr_hands_out(v->ir, &v->lockstep, n);
    bool packs = tr_packs(v->ir, v->machine, &v->lockstep, n);
    if (hands_out) hand_out(v, r, n, part);
    if (packs) store_packed(v, r, n, part);
    return hands_out || packs;
}
