/* Safepoints: let a long kernel notice Ctrl-C, or an error on another thread.
 *     loop: body    =>    loop: poll(1); body
 * A poll only counts down, and calls the runtime when the count runs out. An innermost loop that
 * walks an array cannot run for long, so it is charged once, for all its iterations. */
#include "lower/lower.h"

#include "analysis/dependence.h"

enum { FEW_TRIPS = 1024 };

static bool walks_an_array(const tr_node *loop) {
    TR_EACH (n, &loop->body)
        for (int axis = 0; tr_is_access(n) && axis < n->access.buffer->rank; axis++)
            if (tr_follows(n->in[axis], loop, loop)) return true;
    return false;
}

static bool has_few_trips(const tr_node *loop) {
    int64_t trips = tr_constant_trips(loop);
    return tr_is_short(loop) || loop->loop.most_trips || (trips >= 0 && trips <= FEW_TRIPS);
}

/* Outside a loop's guard, the charge serves the outer loop too. */
static tr_node *place_to_charge(tr_node *loop) {
    return tr_is_guarded(loop) ? tr_parent(loop) : loop;
}

/* The runtime polls between shares, but one share of a loop with several axes has many rows. */
static bool is_whole_share(const tr_node *loop) {
    return loop->loop.is_share && !tr_outermost_for(tr_parent(loop));
}

/* The rows of a sparse matrix are so short that the charge weighs. It is cheapest where the row is
 * known not to be empty, and a share that walks an array needs none for the rows that are. */
static bool charge_as_a_row(tr_ir *ir, tr_node *loop, bool is_vectorised(const tr_node *)) {
    tr_node *rows = tr_loop_around(loop);
    if (!rows || is_vectorised(rows) || !is_whole_share(rows) || !walks_an_array(rows) ||
        (is_vectorised(loop) && !tr_is_guarded(loop)))
        return false;
    rows->loop.bounded = true;
    tr_builder b = tr_before(ir, loop);
    if (!tr_is_guarded(loop)) {
        b = tr_open_if(&b, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
        tr_move(&b, loop);
        b = tr_before(ir, loop);
    }
    TR_ADD_NODE(&b, TR_POLL, TR_VOID, tr_cast(&b, TR_I64, tr_trips_of(&b, loop)));
    return true;
}

void tr_charge_bounded_loops(tr_ir *ir, bool is_vectorised(const tr_node *)) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_FOR || tr_contains_any(&n->body, TR_REPEATS)) continue;
        n->loop.bounded = has_few_trips(n) || walks_an_array(n);
        if (!n->loop.bounded || has_few_trips(n) || is_whole_share(n) ||
            charge_as_a_row(ir, n, is_vectorised))
            continue;
        tr_builder b = tr_before(ir, place_to_charge(n));
        tr_node *trips = tr_loop_length(&b, n);
        TR_ADD_NODE(&b, TR_POLL, TR_VOID, tr_with_number(&b, TR_ADD, trips, 1));
    }
}

static bool polls_each_time(const tr_block *block) {
    TR_EACH (n, block)
        if (n->kind == TR_POLL) return true;
    return false;
}

void tr_insert_polls(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_has(n, TR_REPEATS) || n->loop.bounded || polls_each_time(&n->body)) continue;
        tr_builder b = tr_at_start(ir, &n->body);
        TR_ADD_NODE(&b, TR_POLL, TR_VOID, tr_const(ir, TR_I64, 1));
    }
}
