/* Act on `parallel`, `bind`, `vectorize` and `unroll`. They are judged only after the last step,
 * since reordering changes what a loop's iterations depend on. Where the schedule names no parallel
 * loop in a nest that had one, the outermost independent loops are parallel. */
#include "schedule/rewrite.h"

#include "analysis/dependence.h"
#include "analysis/variation.h"

enum {
    MAX_FULL_UNROLL = 64,
    USUAL_UNROLL = 4, /* For a loop that is longer, or whose length has no limit. */
    MAX_LANES = 64,
};

static bool shares_among_threads(const tr_node *n) {
    const tr_schedule_step *step = tr_directions_of(n) ? n->loop.directions->threaded : NULL;
    return step && (step->verb == TR_DO_PARALLEL || step->axis < TR_FIRST_THREAD_AXIS);
}

static bool is_vectorised(const tr_node *n) {
    const tr_schedule_step *step = tr_directions_of(n) ? n->loop.directions->vectorised : NULL;
    return step && step->numbers[0] != 1;
}

static bool is_unrolled(const tr_node *n) {
    return tr_directions_of(n) && n->loop.directions->unrolled && !n->loop.directions->vectorised;
}

/* ---- Checking ---- */

static void check_vectors(tr_ir *ir, tr_node *loop) {
    const tr_rewriter r = {ir, loop->loop.directions->vectorised};
    const tr_node *other = tr_find_inside(loop, is_vectorised);
    if (!other) other = tr_find_inside(loop, shares_among_threads);
    if (other)
        tr_refuse_step(&r, "'%s' cannot run in vectors around '%s', which is %s",
                       tr_loop_label(ir, loop), tr_loop_label(ir, other),
                       is_vectorised(other) ? "vectorised too" : "parallel");
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_SCRATCH && !n->access.buffer->per_iteration)
            tr_refuse_step(&r, "the lanes of '%s' would share '%s'; vectorise a loop inside it",
                           tr_loop_label(ir, loop), n->access.buffer->name);
    /* Lanes store in order, so they can keep some dependences that threads cannot. */
    bool keeps_order = !tr_escapes(loop) && !tr_contains(&loop->body, TR_LOOP) &&
                       !tr_contains(&loop->body, TR_REPORT) && !tr_memory_dependence(ir, loop) &&
                       !tr_analyse_lockstep(ir, loop).obstacle;
    if (keeps_order) return;
    tr_require_passing(&r, (tr_passing){loop, .may_regroup = true});
    loop->loop.independent = true;
    loop->loop.may_meet = false;
}

static void check_marks(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_directions_of(n) && n->loop.directions->threaded && !n->loop.independent)
            tr_require_passing(&(tr_rewriter){ir, n->loop.directions->threaded},
                               (tr_passing){n, .may_regroup = true});
}

/* ---- Factors ---- */

/* Returns the factor to split by before the loop's mark is acted on, or 0. */
static int factor_for(tr_node *loop) {
    const tr_directions *d = loop->loop.directions;
    /* A range such as (s + 4, s) is empty only until its beginning wraps. */
    bool is_limited = loop->loop.most_trips || !tr_bounds_may_wrap(loop) ||
                      tr_is_at_most(tr_linear_of(loop->in[0]), tr_linear_of(loop->in[1]));
    int64_t most = is_limited ? tr_most_trips(loop) : INT64_MAX;
    if (d->vectorised) {
        int lanes = d->vectorised->numbers[0];
        return (lanes & (lanes - 1)) && lanes < most ? lanes : 0;
    }
    if (!d->unrolled) return 0;
    int factor = d->unrolled->numbers[0];
    if (!factor) factor = most <= MAX_FULL_UNROLL ? (int)most : USUAL_UNROLL;
    if (factor > TR_MAX_PIECE) factor = TR_MAX_PIECE;
    if (factor < most || d->threaded) return TR_MAX(factor, 1);
    loop->loop.most_trips = (int)most;
    return 0;
}

static void split_by_factors(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = all.count; i-- > 0;) {
        tr_node *loop = all.items[i];
        int factor = tr_directions_of(loop) ? factor_for(loop) : 0;
        if (factor) tr_split_loop(&(tr_rewriter){ir}, loop, factor);
    }
    tr_simplify(ir);
}

static void ask_for_vectors(tr_node *loop) {
    const tr_directions *d = loop->loop.directions;
    int wanted = TR_MIN(d->vectorised->numbers[0], MAX_LANES), lanes = 1;
    while (lanes < wanted) lanes *= 2;
    loop->loop.asked_lanes = wanted ? lanes : TR_ANY_LANES;
    if (d->unrolled)
        loop->loop.asked_parts = d->unrolled->numbers[0] ? d->unrolled->numbers[0] : USUAL_UNROLL;
}

/* ---- Threads ---- */

/* Each iteration gathers its own terms, and adds them to a shared scalar. */
static void share_reductions(tr_ir *ir, tr_node *nest) {
    tr_lockstep l = tr_analyse_lockstep(ir, nest);
    tr_block *body = &tr_innermost_axis(nest)->body;
    for (int i = 0; i < l.accumulators.count; i++) {
        tr_node *var = l.accumulators.items[i];
        tr_reducer reducer = ((const tr_variation *)var->note)->reducer;
        const tr_buffer *total = tr_add_shared_scalar(ir, var->var.name, var->type);
        tr_builder b = tr_at_start(ir, body);
        tr_node *own = tr_variable(&b, var->var.name,
                                   tr_const(ir, var->type, tr_identity(reducer, var->type)));
        TR_EACH_INSIDE (n, body)
            if (tr_has_target(n) && n->target == var) n->target = own;
        b = tr_at_end(ir, body);
        tr_access_at(&b, TR_ATOMIC, total, NULL, tr_get(&b, own))->op = tr_reducer_op(reducer);
        b = tr_before(ir, nest);
        tr_access_at(&b, TR_STORE, total, NULL, tr_get(&b, var));
        b = tr_after(ir, nest);
        tr_set(&b, var, tr_access_at(&b, TR_LOAD, total, NULL, NULL));
    }
}

/* A local vector from outside the nest is on one thread's stack, where the others cannot see it. So
 * a scratch array takes its place; the buffer itself belongs to the instance. */
static void share_local_vectors(tr_ir *ir, const tr_node *nest) {
    TR_EACH_INSIDE (n, &nest->body) {
        const tr_buffer *local = tr_is_access(n) ? n->access.buffer : NULL;
        tr_node *declaration =
            local && local->per_iteration ? tr_declaration_of(local, nest) : NULL;
        if (!declaration) continue;
        tr_nodes uses = tr_accesses_of(ir->cx, declaration);
        declaration->access.buffer = tr_add_scratch_buffer(ir, local->name, local->type, 1);
        for (int i = 0; i < uses.count; i++)
            uses.items[i]->access.buffer = declaration->access.buffer;
    }
}

static bool can_join(const tr_node *nest, const tr_node *inner) {
    return inner && !tr_has_bound_in(inner, nest);
}

static bool joins_by_default(const tr_ir *ir, const tr_node *outer, const tr_node *inner) {
    if (tr_has_blocks(ir) && tr_is_bound_to_threads(inner)) return false;
    return inner->loop.independent && !inner->loop.most_trips && !is_unrolled(inner) &&
           !is_vectorised(outer) && !outer->loop.directions->threaded;
}

static void make_parallel(tr_ir *ir, tr_node *nest) {
    bool is_asked = shares_among_threads(nest), is_proved = nest->loop.independent;
    tr_node *last = nest;
    nest->loop.parallel = true;
    for (int axes = 1; axes < TR_MAX_RANK && can_join(nest, tr_only_inner_loop(last)); axes++) {
        tr_node *inner = tr_only_inner_loop(last);
        if (!(is_asked ? shares_among_threads(inner) : joins_by_default(ir, last, inner))) break;
        tr_sink_into(ir, inner);
        inner->loop.parallel = inner->loop.joined = true;
        inner->loop.max_threads = nest->loop.max_threads;
        inner->loop.block_dim = TR_MAX(inner->loop.block_dim, nest->loop.block_dim);
        is_proved &= inner->loop.independent;
        last = inner;
    }
    const tr_node *other = tr_find_inside(last, shares_among_threads);
    if (other)
        tr_refuse_step(
            &(tr_rewriter){ir, other->loop.directions->threaded},
            "threads already share '%s'; two loops can both be parallel only if one is all of the "
            "other's body, with the same bounds each time",
            tr_loop_label(ir, last));
    share_local_vectors(ir, nest);
    if (is_proved) return;
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_ATOMIC) n->access.exclusive = false;
    share_reductions(ir, nest);
}

static bool is_parallel_by_default(const tr_ir *ir, const tr_node *loop) {
    const tr_directions *d = loop->loop.directions;
    return d->was_parallel && loop->loop.independent && !is_unrolled(loop) &&
           !tr_find_inside(loop, shares_among_threads) &&
           !(tr_has_blocks(ir) && tr_loop_around(loop));
}

static void choose_threads(tr_ir *ir, tr_block *block) {
    TR_EACH (n, block) {
        if (shares_among_threads(n) && tr_has_blocks(ir) && tr_loop_around(n))
            tr_refuse_step(&(tr_rewriter){ir, n->loop.directions->threaded},
                           "on a GPU a parallel loop must be outermost; reorder '%s' first",
                           tr_loop_label(ir, n));
        if (tr_directions_of(n) && (shares_among_threads(n) || is_parallel_by_default(ir, n)))
            make_parallel(ir, n);
        if (n->kind == TR_FOR && (n->loop.parallel || is_vectorised(n))) continue;
        choose_threads(ir, &n->body);
        choose_threads(ir, &n->other);
    }
}

/* ---- Giving nests back ---- */

static bool is_shaped(const tr_node *n) {
    return tr_directions_of(n) && n->loop.directions->is_shaped;
}

static void release(tr_node *loop) {
    loop->loop.directions = NULL;
    loop->loop.independent = false;
}

/* A nest that was only merged with another is still for the automatic scheduler to arrange. */
static void release_plain_nests(tr_ir *ir) {
    TR_EACH_INSIDE (nest, &ir->body) {
        if (!tr_directions_of(nest) || tr_outermost_for(nest) != nest || is_shaped(nest) ||
            tr_find_inside(nest, is_shaped))
            continue;
        release(nest);
        TR_EACH_INSIDE (n, &nest->body)
            if (n->kind == TR_FOR) release(n);
    }
}

void tr_follow_directions(tr_ir *ir) {
    tr_clear_leftovers(ir);
    check_marks(ir);
    split_by_factors(ir);
    if (tr_has_blocks(ir)) tr_order_bound_loops(ir);
    choose_threads(ir, &ir->body);
    tr_simplify(ir);
    if (tr_has_blocks(ir)) tr_form_teams(ir);
    tr_simplify(ir);
    tr_peel_ragged_ends(ir);
    tr_jam_unrolled_loops(ir);
    tr_turn_caches(ir);
    TR_EACH_INSIDE (n, &ir->body) {
        if (is_vectorised(n)) check_vectors(ir, n);
        if (tr_directions_of(n) && n->loop.directions->vectorised) ask_for_vectors(n);
        /* Threads may share such a loop, but lanes may not. */
        if (n->kind == TR_FOR && n->loop.may_meet && !tr_has_blocks(ir))
            n->loop.independent = false;
    }
    tr_skip_idle_tiles(ir);
    release_plain_nests(ir);
    tr_unroll_marked_loops(ir);
}
