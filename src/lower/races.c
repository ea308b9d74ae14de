/* races.c: run in order a parallel loop whose iterations are all but sure to race on an array.
 *     o[s[0]] = a[i]; s[0] += 1        a read of what the others update
 *     a[i] = a[i - 1] + x[i]           a read of what a neighbour writes
 *     a[0] = x[i]                      unlike values stored in one element
 * Such a loop then gives what Python would. Whether others race depends on the data. Once the
 * layouts are known, an array that is passed under two names counts as one. */
#include "lower/lower.h"

#include "analysis/conflict.h"
#include "analysis/dependence.h"
#include "analysis/sources.h"

/* A longer one is more likely to lead out of the loop's range, to the array's other half. */
enum { MAX_DISTANCE = 16 };

static bool is_always_run(const tr_node *n, const tr_node *loop) {
    for (n = tr_parent(n); n != loop; n = tr_parent(n))
        if (n->kind != TR_FOR) return false;
    return true;
}

static bool is_counting(const tr_node *update) {
    const tr_node *term = tr_operand_value(update);
    return tr_op_reducer(update->op) == TR_SUM && tr_is_integer(term->type) &&
           term->kind == TR_CONST;
}

/* At indices that come from data, only a counter is likely to be shared. */
static bool reads_shared_update(const tr_ir *ir, const tr_node *read, const tr_node *update,
                                const tr_node *loop, int axes) {
    int sources = tr_sources_of_indices(update, loop);
    if ((sources & axes) != axes && tr_same_indices(read, update)) return true;
    return (sources & TR_MAY_REPEAT) && is_counting(update) && !tr_are_apart(ir, read, update) &&
           tr_sources_of_indices(read, loop) == sources;
}

static const tr_node *split_offset(const tr_node *index, tr_wide *offset) {
    bool has_one = tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST;
    *offset = has_one ? (int64_t)index->in[1]->bits : 0;
    return has_one ? index->in[0] : index;
}

/* Whether the indices are the same but for small steps along the loop's own axes. */
static bool are_neighbours(const tr_node *a, const tr_node *b, const tr_node *loop) {
    bool differ = false, has_one_name = a->access.buffer == b->access.buffer;
    for (int k = 0; k < a->access.buffer->rank; k++) {
        tr_wide from, to;
        const tr_node *base = split_offset(a->in[k], &from);
        if (!tr_same(base, split_offset(b->in[k], &to))) return false;
        if (from == to) continue;
        bool is_axis = base->kind == TR_FOR && base->loop.parallel && tr_within(base, loop);
        int64_t trips = is_axis ? tr_constant_trips(base) : 0;
        tr_wide distance = from < to ? to - from : from - to;
        if ((has_one_name && distance > MAX_DISTANCE) || (trips >= 0 && distance >= trips))
            return false;
        differ = true;
    }
    return differ;
}

static bool stores_unlike_values(const tr_node *write, const tr_node *loop) {
    return write->kind == TR_STORE && tr_has_invariant_indices(write, loop) &&
           tr_within(tr_operand_value(write), loop) && is_always_run(write, loop);
}

/* Returns words to go before the array's name, or NULL. */
static const char *race_at(const tr_ir *ir, const tr_node *write, const tr_nodes *reads,
                           const tr_node *loop, int axes) {
    if (stores_unlike_values(write, loop)) return "all iterations store in one element of";
    for (int i = 0; i < reads->count; i++) {
        const tr_node *read = reads->items[i];
        if (write->kind == TR_ATOMIC && reads_shared_update(ir, read, write, loop, axes))
            return "an iteration reads what others update in";
        /* Whoever gave the array two names had no reason to keep the iterations apart by tests. */
        bool is_sure = read->access.buffer != write->access.buffer ||
                       (is_always_run(write, loop) && is_always_run(read, loop));
        if (is_sure && are_neighbours(read, write, loop))
            return "an iteration reads what its neighbour writes to";
    }
    return NULL;
}

/* The first buffer whose indices name the same elements as those of this access. */
static int array_of(const tr_ir *ir, const tr_node *access) {
    const tr_layout *layout = ir->layouts ? tr_layout_of(ir, access) : NULL;
    return layout && !layout->tangled ? layout->group : access->access.buffer->index;
}

static void check_loop(tr_ir *ir, tr_node *loop) {
    tr_nodes *reads = TR_NEW(ir->cx, tr_nodes, ir->buffers.count);
    /* A `while` may be how iterations take turns at an array. */
    bool *awaited = TR_NEW(ir->cx, bool, ir->buffers.count);
    int axes = tr_trace_sources(ir, loop);
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind != TR_LOAD) continue;
        TR_PUSH(ir->cx, reads[array_of(ir, n)], n);
        awaited[array_of(ir, n)] |= tr_is_in_while(n, loop);
    }
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_has(n, TR_WRITES) || !tr_is_shared_array(n, loop) || awaited[array_of(ir, n)])
            continue;
        const char *race = race_at(ir, n, &reads[array_of(ir, n)], loop, axes);
        if (!race) continue;
        tr_serialise(ir, loop, tr_format(ir->cx, "%s '%s'", race, n->access.buffer->name));
        return;
    }
}

static bool has_aliases(const tr_ir *ir) {
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->layouts[i].group != i && !ir->layouts[i].tangled) return true;
    return false;
}

void tr_serialise_races(tr_ir *ir) {
    if (ir->layouts && !has_aliases(ir)) return;
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n)) check_loop(ir, n);
}
