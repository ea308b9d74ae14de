/* Atomic aggregation and stream compaction: the lanes' updates of one element become one.
 *     if x[i] > 0: out[ti.atomic_add(count, 1)] = x[i]
 * =>  one update for the whole vector; the lanes that are on are stored side by side
 * Each lane gets the old value plus the terms of the lanes before it, as if they had taken turns.
 * A serial loop's `count += 1` is first made into such an update. */
#include "vector/strategies.h"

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

static tr_node *update_once(const tr_part *a, tr_node *total) {
    tr_node *in[TR_MAX_RANK + 1];
    for (int i = 0; i < a->n->count - 1; i++) in[i] = tr_scalar_of(a->v, a->n->in[i]);
    in[a->n->count - 1] = total;
    return tr_clone_node(a->b, a->n, a->n->count, in);
}

static double cost(const tr_vectoriser *v, const tr_node *n) {
    return REDUCE_COST + tr_scalar_cost(n);
}

static bool can_combine(const tr_vectoriser *v, const tr_node *n) {
    return tr_commutes(n) && tr_pattern_in(v, n) == TR_ONE_PLACE;
}

/* If no lane wants the old value, those of all the parts combine their terms first. */
static tr_node *combine(const tr_part *a) {
    const tr_node *n = a->n;
    if (tr_is_float(n->type) && tr_keeps_order(n, NULL)) return NULL;
    if (a->part) return a->mask;
    tr_op op = tr_reducer_op(tr_commutes(n));
    tr_node *identity = tr_const(a->v->ir, n->type, tr_identity(tr_commutes(n), n->type)),
            *total = NULL;
    TR_EACH_PART(p, a->v) {
        tr_node *terms =
            tr_select(a->b, a->masks->parts[p], tr_vector_of(a->v, a->b, tr_operand_value(n), p),
                      tr_splat(a->b, identity, a->v->lanes));
        total = total ? tr_binary(a->b, op, total, terms) : terms;
    }
    return update_once(a, tr_reduce_lanes(a->b, op, total));
}

static bool hands_out(const tr_vectoriser *v, const tr_node *n) {
    return n->kind == TR_ATOMIC && n->op == TR_ADD && n->uses && tr_is_integer(n->type) &&
           tr_pattern_in(v, n) == TR_ONE_PLACE;
}

static tr_node *lanes_on(const tr_part *a) {
    return tr_cast(a->b, a->n->type, tr_unary(a->b, TR_POPCNT, tr_lane_bits(a->b, a->mask)));
}

static tr_node *hand_out(const tr_part *a) {
    tr_builder *b = a->b;
    tr_node *term = tr_operand_value(a->n), *terms = tr_vector_in(a, term);
    terms = tr_select(b, a->mask, terms, tr_number(b, terms, 0));
    tr_node *sums = running_sums(b, terms);
    tr_node *old = update_once(a, tr_variation_in(a->v, term)->shape == TR_UNIFORM
                                      ? tr_binary(b, TR_MUL, lanes_on(a), tr_scalar_of(a->v, term))
                                      : tr_reduce_lanes(b, TR_ADD, terms));
    if (tr_is_int(term, 1)) tr_bundle_of(a->n)->starts[a->part] = old;
    return tr_binary(b, TR_ADD, tr_splat(b, old, a->v->lanes), tr_binary(b, TR_SUB, sums, terms));
}

static bool packs(const tr_vectoriser *v, const tr_node *n) {
    const tr_node *index = n->kind == TR_STORE ? tr_index_in_one_row(v, n) : NULL;
    if (!index || !v->machine->has_masks || tr_types[n->access.buffer->type].bits < 32 ||
        index->block != n->block || !hands_out(v, index) || index->type < TR_I32 ||
        !tr_is_int(tr_operand_value(index), 1))
        return false;
    for (const tr_node *between = index; between != n; between = between->next)
        if (tr_escapes(between)) return false;
    return true;
}

static tr_node *pack(const tr_part *a) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < a->n->access.buffer->rank; axis++)
        indices[axis] = tr_lane_in(a, a->n->in[axis], 0);
    tr_node *value = tr_vector_in(a, tr_operand_value(a->n));
    tr_access_lanes(a->v, a->b, a->n, indices, value, a->mask, true)->access.packed = true;
    return value;
}

const tr_access_strategy tr_combined = {"combined", can_combine, cost, combine};
const tr_access_strategy tr_counter = {"counter", hands_out, cost, hand_out};
const tr_access_strategy tr_packed = {"packed", packs, tr_shuffled_cost, pack, .is_dense = true};
