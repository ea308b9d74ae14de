/* Thread binding: on a GPU, give each iteration of a parallel loop to a whole block, if the
 * schedule binds threads inside it or asks for shared memory there.
 *     for tile parallel: { for a: for b: copy;   for y bound: for x bound: work }
 * =>  for tile parallel: { for a_b team: copy;   for y_x team: work }
 * Each nest of bound loops, and each other nest of independent ones, is fused to one team loop,
 * whose iterations the block's threads share. gpu/blocks.c runs the rest in all of them at once. */
#include "lower/lower.h"
#include "schedule/rewrite.h"

#include "analysis/banks.h"
#include "analysis/dependence.h"
#include "analysis/variation.h"

enum { USUAL_TEAM = 256, MAX_TEAM = 1024 };

static const tr_schedule_step *binding_of(const tr_node *n) {
    const tr_schedule_step *step = tr_directions_of(n) ? n->loop.directions->threaded : NULL;
    return step && step->verb == TR_DO_BIND ? step : NULL;
}

bool tr_is_bound_to_threads(const tr_node *n) {
    return binding_of(n) && binding_of(n)->axis >= TR_FIRST_THREAD_AXIS;
}

static bool asks_for_block(const tr_node *n) {
    return tr_is_bound_to_threads(n) || (n->kind == TR_SCRATCH && n->access.buffer->per_block);
}

/* ---- Before the parallel loops are chosen: blocks outside, and then z, y and x together ---- */

static tr_node *bound_around(const tr_node *loop, bool to_threads) {
    tr_node *outer = tr_parent(loop);
    while (outer && !(to_threads ? tr_is_bound_to_threads(outer) : binding_of(outer) != NULL))
        outer = tr_parent(outer);
    return outer;
}

/* Returns whether it had to move. */
static bool move_towards_its_place(tr_ir *ir, tr_node *loop) {
    const tr_rewriter r = {ir, binding_of(loop)};
    for (const tr_node *other = loop; (other = bound_around(other, false));)
        if (binding_of(other)->axis == r.step->axis)
            tr_refuse_step(&r, "'%s' is already bound to %s", tr_loop_label(ir, other),
                           tr_axis_names[r.step->axis]);
    const tr_node *outer = bound_around(loop, true);
    if (!outer || (tr_is_bound_to_threads(loop) && tr_parent(loop) == outer &&
                   r.step->axis < binding_of(outer)->axis))
        return false;
    tr_reorder_loops(&r, (tr_node *[]){loop, tr_loop_around(loop)}, 2);
    /* Its threads no longer wait for each other in each iteration of the loop that it passed. */
    if (!loop->loop.independent) tr_require_passing(&r, (tr_passing){loop, .may_regroup = true});
    return true;
}

static void add_single_block(tr_ir *ir, tr_node *nest, const tr_node *bound) {
    const tr_rewriter r = {ir, binding_of(bound)};
    const char *obstacle =
        tr_escapes(nest) ? "it can end early" : tr_analyse_lockstep(ir, nest).obstacle;
    if (obstacle)
        tr_refuse_step(&r, "'%s' cannot run in a block of the GPU: %s", tr_loop_label(ir, nest),
                       obstacle);
    tr_builder b = tr_before(ir, nest);
    b = tr_open_for(&b, "block", tr_const(ir, TR_I32, 0), tr_const(ir, TR_I32, 1), 1);
    tr_move(&b, nest);
    tr_schedule_step *step = tr_copy(ir->cx, r.step, sizeof *step);
    step->verb = TR_DO_PARALLEL;
    b.block->owner->loop.id = nest->loop.id;
    b.block->owner->loop.directions =
        tr_copy(ir->cx, &(tr_directions){step, .is_shaped = true}, sizeof(tr_directions));
}

static bool will_be_parallel(const tr_node *nest) {
    const tr_directions *d = nest->loop.directions;
    if (d->threaded) return !tr_is_bound_to_threads(nest);
    return d->was_parallel && nest->loop.independent && !d->unrolled;
}

void tr_order_bound_loops(tr_ir *ir) {
    for (tr_node *n = ir->body.first; n;)
        n = binding_of(n) && move_towards_its_place(ir, n) ? ir->body.first
                                                           : tr_following(n, &ir->body);
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_bound_to_threads(n)) continue;
        tr_node *nest = n;
        while (tr_loop_around(nest)) nest = tr_loop_around(nest);
        if (nest->kind != TR_FOR)
            tr_refuse_step(&(tr_rewriter){ir, binding_of(n)},
                           "a while loop around it runs in one thread");
        if (!will_be_parallel(nest)) add_single_block(ir, nest, n);
    }
}

/* ---- Forming the teams ---- */

typedef struct {
    tr_rewriter r;
    tr_node *nest;
    int64_t threads; /* The most that a bound nest could use. */
} former;

static bool can_cooperate(const tr_node *n) {
    return n && n->kind == TR_FOR && n->loop.independent && n->loop.directions &&
           !n->loop.directions->unrolled && !tr_find_inside(n, asks_for_block);
}

static tr_node *next_of_team(const tr_node *loop, bool is_bound) {
    if (is_bound) return tr_find_inside(loop, tr_is_bound_to_threads);
    tr_node *inner = tr_only_inner_loop(loop);
    return can_cooperate(inner) && !tr_has_bound_in(inner, loop) ? inner : NULL;
}

static void form_team(former *f, tr_node *loop) {
    bool is_bound = tr_is_bound_to_threads(loop);
    const tr_rewriter r = {f->r.ir, is_bound ? binding_of(loop) : f->r.step};
    for (tr_node *inner; (inner = next_of_team(loop, is_bound));) {
        loop = tr_fuse_loops(&r, loop, inner);
        tr_simplify(r.ir);
    }
    /* Fusing may have moved a sum from a variable to memory. */
    if (!loop->loop.independent) tr_require_passing(&r, (tr_passing){loop, .may_regroup = true});
    loop->loop.gpu.is_team = true;
    loop->loop.directions = TR_NEW(r.ir->cx, tr_directions, 1);
    loop->loop.directions->is_shaped = true;
    if (is_bound)
        f->threads = TR_MAX(f->threads, tr_most_trips(loop) > MAX_TEAM * 64L ? USUAL_TEAM
                                                                             : tr_most_trips(loop));
    TR_EACH_INSIDE (n, &loop->body) {
        loop->loop.gpu.updates_meet |=
            n->kind == TR_ATOMIC && !(n->access.exclusive && loop->loop.independent);
        if (n->kind == TR_SCRATCH) r.ir->buffers.items[n->access.buffer->index]->per_block = false;
    }
}

static bool starts_a_team(const tr_node *n) {
    return n->kind == TR_FOR && !n->loop.gpu.is_team && !tr_team_around(n) &&
           (tr_is_bound_to_threads(n) || can_cooperate(n));
}

/* ---- What the whole block runs ---- */

/* Threads that took different ways would not all reach a barrier. */
static void require_one_way(const former *f, const tr_node *n) {
    tr_ir *ir = f->r.ir;
    if (n->kind == TR_ATOMIC && n->uses)
        tr_refuse_step(&f->r,
                       "all of a block's threads would need the old value of '%s', from line %d",
                       n->access.buffer->name, n->at->line);
    if (n->kind != TR_LOAD || !tr_is_shared_array(n, f->nest) ||
        tr_is_constant_array(ir, n->access.buffer))
        return;
    for (tr_node *axis = f->nest; axis; axis = tr_joined_loop(axis)) {
        tr_stretch body = tr_whole(&axis->body);
        tr_conflict conflict =
            tr_find_conflict(ir, body, body, (tr_passing){axis, .only = n->access.buffer});
        if (conflict.first && tr_constant_trips(axis) != 1)
            tr_refuse_conflict(&f->r, conflict,
                               "could leave a block's threads with different values, in", axis);
    }
}

/* Whether an axis tells the threads apart in the same way at every access. */
static bool follows_threads(tr_nodes accesses, int axis, int64_t *indices, int count) {
    bool is_exact = true;
    for (int i = 0; i < accesses.count && is_exact; i++) {
        for (int thread = 0; thread < count && is_exact; thread++) {
            int64_t index = tr_index_in_thread(
                accesses.items[i]->in[axis], tr_team_around(accesses.items[i]), thread, &is_exact);
            if (i && index != indices[thread]) return false;
            indices[thread] = index;
        }
    }
    return is_exact;
}

/* The axes, one bit each, that give each element to one thread; or 0. */
static unsigned axes_of_threads(tr_ctx *cx, tr_nodes accesses, int threads) {
    int count = 0;
    for (int i = 0; i < accesses.count; i++) {
        tr_node *team = tr_team_around(accesses.items[i]);
        if (!team || tr_most_trips(team) > threads) return 0;
        count = TR_MAX(count, (int)tr_most_trips(team));
    }
    int64_t(*indices)[MAX_TEAM] = tr_alloc(cx, TR_MAX_RANK * sizeof *indices);
    unsigned axes = 0;
    for (int axis = 0; accesses.count && axis < accesses.items[0]->access.buffer->rank; axis++) {
        bool follows = follows_threads(accesses, axis, indices[axis], count), varies = false;
        for (int thread = 1; follows && thread < count; thread++)
            varies |= indices[axis][thread] != indices[axis][0];
        axes |= (unsigned)varies << axis;
    }
    for (int one = 0; one < count; one++) {
        for (int other = 0; other < one; other++) {
            bool differ = false;
            for (int axis = 0; axes >> axis; axis++)
                differ |= (axes >> axis & 1) && indices[axis][one] != indices[axis][other];
            if (!differ) return 0;
        }
    }
    return axes;
}

static void settle_scratch(const former *f, tr_node *declaration) {
    tr_ir *ir = f->r.ir;
    const tr_buffer *old = declaration->access.buffer;
    tr_nodes accesses = tr_accesses_of(ir->cx, declaration);
    unsigned own = old->per_block ? 0 : axes_of_threads(ir->cx, accesses, f->nest->loop.block_dim);
    tr_buffer *array = tr_add_scratch_buffer(ir, old->name, old->type, old->rank);
    array->per_block = !own;
    declaration->access.buffer = array;
    for (int axis = 0; own >> axis; axis++)
        if (own >> axis & 1) declaration->in[axis] = tr_const(ir, declaration->in[axis]->type, 1);
    for (int i = 0; i < accesses.count; i++) {
        tr_node *n = accesses.items[i];
        n->access.buffer = array;
        for (int axis = 0; own >> axis; axis++)
            if (own >> axis & 1) n->in[axis] = tr_const(ir, n->in[axis]->type, 0);
        /* With an index that stays the same, it would be taken for a reduction over the team. */
        if (own && n->kind == TR_ATOMIC) tr_lower_update(ir, n);
    }
    if (own)
        tr_add_remark(ir, f->nest, "'%s' is in registers, since each element has one thread",
                      array->name);
}

static void form_teams_in(tr_ir *ir, tr_node *nest) {
    const tr_node *cause = tr_find_inside(nest, tr_is_bound_to_threads);
    former f = {{ir, cause ? binding_of(cause) : &(tr_schedule_step){.at = *nest->at}}, nest};
    tr_node *last = tr_innermost_axis(nest);
    for (tr_node *loop; (loop = tr_find_inside(last, starts_a_team));) form_team(&f, loop);
    if (!tr_find_inside(last, tr_is_team)) return;
    int64_t threads = f.threads              ? f.threads
                      : last->loop.block_dim ? last->loop.block_dim
                                             : USUAL_TEAM;
    for (tr_node *axis = nest; axis; axis = tr_joined_loop(axis)) {
        axis->loop.block_dim = tr_whole_warps(ir, threads);
        axis->loop.gpu.takes_blocks = true;
    }
    TR_EACH_INSIDE (n, &last->body) {
        if (tr_team_around(n)) continue;
        require_one_way(&f, n);
        if (n->kind == TR_SCRATCH) settle_scratch(&f, n);
    }
}

void tr_form_teams(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_parallel(n) || !n->loop.directions || tr_misaligned_update(ir, n)) continue;
        if (tr_find_inside(n, asks_for_block) || binding_of(n)) form_teams_in(ir, n);
    }
}
