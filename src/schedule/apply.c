/* Runs the steps of a schedule, one after another. */
#include "schedule/rewrite.h"

static void tile(const tr_rewriter *r) {
    tr_node *loops[] = {tr_named_loop(r, 0), tr_named_loop(r, 1)}, *pieces[4];
    if (loops[0] == loops[1]) tr_refuse_step(r, "a tile needs two loops");
    for (int i = 0; i < 2; i++) {
        pieces[2 + i] = tr_split_loop(r, loops[i], r->step->numbers[i]);
        pieces[i] = tr_parent(pieces[2 + i]);
        tr_simplify(r->ir);
    }
    tr_reorder_loops(r, pieces, TR_COUNT(pieces));
}

/* Of the pieces that fission made of a loop, the one around another of these; or else the loop. */
static tr_node *piece_around(tr_node *loop, tr_node *const *loops, int count) {
    for (int i = 0; i < count; i++)
        for (tr_node *n = loops[i]; (n = tr_loop_around(n));)
            if (tr_directions_of(n) == loop->loop.directions) return n;
    return loop;
}

static void fuse_or_reorder(const tr_rewriter *r) {
    tr_node *loops[TR_MAX_STEP_NAMES] = {0};
    for (int i = 0; i < r->step->name_count; i++) loops[i] = tr_named_loop(r, i);
    for (int i = 0; r->step->verb == TR_DO_REORDER && i < r->step->name_count; i++)
        loops[i] = piece_around(loops[i], loops, r->step->name_count);
    if (r->step->verb == TR_DO_REORDER) tr_reorder_loops(r, loops, r->step->name_count);
    for (int i = 1; r->step->verb == TR_DO_FUSE && i < r->step->name_count; i++) {
        loops[i] = tr_fuse_loops(r, loops[i - 1], loops[i]);
        tr_simplify(r->ir);
    }
}

static tr_directions *marked(const tr_rewriter *r) {
    tr_directions *directions = tr_named_loop(r, 0)->loop.directions;
    directions->is_shaped = true;
    return directions;
}

static void set_block_dim(const tr_rewriter *r) {
    tr_node *nest = tr_outermost_for(tr_named_loop(r, 0));
    nest->loop.block_dim = r->step->numbers[0];
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_FOR) n->loop.block_dim = r->step->numbers[0];
}

static void take_step(const tr_rewriter *r) {
    const tr_schedule_step *step = r->step;
    switch (step->verb) {
    case TR_DO_SPLIT: tr_split_loop(r, tr_named_loop(r, 0), step->numbers[0]); break;
    case TR_DO_TILE: tile(r); break;
    case TR_DO_FUSE:
    case TR_DO_REORDER: fuse_or_reorder(r); break;
    case TR_DO_WIDEN:
    case TR_DO_MERGE: {
        tr_node *first = tr_named_loop(r, 0), *second = tr_named_loop(r, 1);
        (step->verb == TR_DO_MERGE ? tr_merge_loops : tr_widen_triangle)(r, first, second);
        break;
    }
    case TR_DO_UNROLL: marked(r)->unrolled = step; break;
    case TR_DO_PARALLEL:
    case TR_DO_BIND: marked(r)->threaded = step; break;
    case TR_DO_VECTORIZE: marked(r)->vectorised = step; break;
    case TR_DO_BLOCK_DIM: set_block_dim(r); break;
    case TR_DO_KEEP: tr_named_loop(r, 0); break; /* Naming a loop makes its nest the user's. */
    case TR_DO_COMPUTE_INLINE: tr_compute_inline(r, tr_named_array(r, 0)); break;
    case TR_DO_COMPUTE_AT: {
        const tr_buffer *array = tr_named_array(r, 0);
        tr_compute_at(r, array, tr_named_loop(r, 1));
        break;
    }
    case TR_DO_CACHE_READ: tr_cache_read(r); break;
    case TR_DO_CACHE_WRITE: tr_cache_write(r); break;
    }
}

void tr_take_schedule_steps(tr_ir *ir, const tr_schedule *schedule) {
    for (int i = 0; i < schedule->steps.count; i++) {
        take_step(&(tr_rewriter){ir, &schedule->steps.items[i]});
        tr_simplify(ir);
        tr_verify(ir, "a step of the schedule");
    }
}

/* ---- The pass ---- */

typedef struct {
    tr_ir *ir;
    const tr_schedule *schedule;
} application;

static void apply(void *state) {
    const application *a = state;
    tr_take_schedule_steps(a->ir, a->schedule);
    tr_follow_directions(a->ir);
}

/* If not, the error says why. */
static bool is_legal(tr_ir *copy, const tr_schedule *schedule) {
    if (tr_attempt(copy->cx, copy->cx->error, apply, &(application){copy, schedule})) return true;
    if (copy->cx->error->status != TR_SCHEDULE_ERROR) tr_bail(copy->cx);
    return false;
}

/* Why a schedule that suits the kernel's text may not suit this call, or NULL. */
static const char *doubt_about(const tr_ir *ir) {
    if (ir->may_wrap) return "an index or a loop's bound may overflow in this call";
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->layouts[i].group != i || ir->layouts[i].tangled)
            return "this call's arrays overlap";
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && (n->loop.may_meet || n->loop.meeting))
            return "it would change the order of iterations that may meet";
    return NULL;
}

/* The kernel as it would be if no arrays overlapped, and no parallel iterations met by chance. */
static tr_ir *at_its_best(const tr_ir *ir) {
    tr_ir *copy = tr_clone_ir(ir->cx, ir);
    tr_layout *apart = tr_copy(ir->cx, ir->layouts, (size_t)ir->buffers.count * sizeof *apart);
    for (int i = 0; i < ir->buffers.count; i++) {
        apart[i].group = (int16_t)i;
        apart[i].tangled = false;
    }
    copy->layouts = apart;
    TR_EACH_INSIDE (n, &copy->body) {
        if (n->kind != TR_FOR) continue;
        n->loop.may_meet = false;
        n->loop.parallel |= n->loop.meeting != NULL;
        n->loop.joined |= n->loop.meeting && tr_loop_around(n);
    }
    return copy;
}

/* A schedule that was saved or exported must not make a call fail that the kernel allows. */
bool tr_is_schedule_used(const tr_ir *ir) {
    if (!ir->schedule) return false;
    if (is_legal(tr_clone_ir(ir->cx, ir), ir->schedule)) return !ir->may_wrap;
    if (!doubt_about(ir) || !is_legal(at_its_best(ir), ir->schedule)) tr_bail(ir->cx);
    return false;
}

bool tr_take_users_steps(tr_ir *ir) {
    if (!ir->schedule) return false;
    const char *doubt = doubt_about(ir);
    if (!doubt || tr_is_schedule_used(ir)) {
        tr_take_schedule_steps(ir, ir->schedule);
        return true;
    }
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && !tr_loop_around(n))
            tr_add_remark(ir, n, "the schedule is not used, because %s", doubt);
    return false;
}
