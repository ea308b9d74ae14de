/* Lowering of sparse trees. The passes before this one see a sparse field as an array over its
 * whole domain, and so check its ranges and find its races as they do a dense one's. Those after it
 * see only loops and arrays with one axis, so no back end knows of trees. */
#include "sparse/lower.h"

#include "analysis/dependence.h"
#include "sparse/sparse.h"

/* ---- What the indices show, while they are still plain ---- */

static bool is_users_while(const tr_node *n) { return n->kind == TR_LOOP; }

/* No analysis sees that a write changes what is active, or that deactivation changes values. */
static bool has_hidden_meetings(const tr_node *loop) {
    bool asks = false, writes = false;
    TR_EACH_INSIDE (n, &loop->body) {
        if (tr_deactivates(n)) return true;
        asks |= (tr_means(n, TR_ACTIVITY) || tr_means(n, TR_LENGTHS)) && tr_has(n, TR_READS);
        writes |= tr_is_in_tree(n) && tr_has(n, TR_WRITES);
    }
    return asks && writes;
}

static void mark_owned_updates(tr_ir *ir, tr_node *loop) {
    if (tr_find_inside(loop, is_users_while)) return; /* It may wait for another's update. */
    tr_node **writers = tr_writers(ir, loop);
    for (int group = 0; group < ir->buffers.count; group++)
        if (writers[group] && !tr_is_owned_in_nest(ir, group, TR_WRITES, loop))
            writers[group] = NULL;
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_ATOMIC && writers[tr_layout_of(ir, n)->group]) n->access.exclusive = true;
}

/* A schedule, or an update that can have no atomic instruction, may yet make the loop serial. */
static bool can_have_copies(const tr_ir *ir, const tr_node *loop) {
    return !ir->schedule && !tr_misaligned_update(ir, loop) &&
           !tr_find_inside(loop, tr_deactivates);
}

/* Such lists are mostly too short for vectors. */
static bool runs_along_one_of_many_lists(const tr_node *loop) {
    return tr_means(loop->in[1], TR_LENGTHS) && loop->in[1]->access.buffer->rank;
}

static void study_loops(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_FOR || !tr_find_inside(n, tr_is_in_tree)) continue;
        n->loop.spans = NULL;
        if (runs_along_one_of_many_lists(n)) n->loop.size.below[TR_TRIPS] = TR_SHORT_LIMIT;
        const tr_node *outer = tr_loop_around(n);
        n->loop.may_meet |= outer ? outer->loop.may_meet : has_hidden_meetings(n);
        if (tr_is_parallel(n)) mark_owned_updates(ir, n);
    }
}

/* ---- Arrays with one axis ---- */

static void flatten(tr_ir *ir, const tr_buffer *buffer, tr_layout *layouts) {
    tr_buffer *flat = tr_copy(ir->cx, ir->buffers.items[buffer->index], sizeof *flat);
    flat->rank = 1;
    flat->extents[0] = tr_const(ir, ir->index_type, INT32_MAX);
    tr_placement placement = *buffer->placement;
    placement.is_flat = true;
    flat->placement = tr_copy(ir->cx, &placement, sizeof placement);
    flat->offsets = NULL;
    ir->buffers.items[buffer->index] = flat;
    /* The launch describes only the first block, which says nothing of the rest. */
    tr_layout *layout = &layouts[buffer->index];
    *layout = (tr_layout){layout->group, 0, layout->tangled};
}

static void flatten_buffers(tr_ir *ir) {
    size_t count = (size_t)ir->buffers.count;
    tr_layout *layouts = tr_copy(ir->cx, ir->layouts, count * sizeof *layouts);
    ir->buffers.items = tr_copy(ir->cx, ir->buffers.items, count * sizeof(tr_buffer *));
    ir->buffers.capacity = ir->buffers.count;
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->buffers.items[i]->placement) flatten(ir, ir->buffers.items[i], layouts);
    ir->layouts = layouts;
}

/* ---- Collections ---- */

typedef TR_LIST(const tr_snode *) levels;

static void add_deactivated(tr_ir *ir, levels *all, const tr_node *n) {
    if (!tr_deactivates(n)) return;
    const tr_snode *level = n->access.buffer->placement->level;
    for (int i = 0; i < all->count; i++)
        if (all->items[i] == level) return;
    TR_PUSH(ir->cx, *all, level);
}

static void collect_around(tr_builder before, tr_builder after, const levels *all) {
    for (int i = 0; i < all->count; i++) {
        tr_collect_blocks(&before, all->items[i], TR_IF_MANY_TAKEN);
        tr_collect_blocks(&after, all->items[i], TR_IF_ANY_DROPPED);
        tr_collect_blocks(&after, all->items[i], TR_IF_HALF_FULL);
    }
}

/* A serial loop could run out of blocks long before it ends. A sweep must keep those it lists. */
static void collect_for_loop(tr_ir *ir, tr_node *loop) {
    levels all = {0};
    bool collects_early = !loop->loop.parallel && !tr_find_inside(loop, tr_skips_inactive);
    tr_nodes inside = tr_nodes_in(ir->cx, tr_whole(&loop->body));
    for (int i = 0; i < inside.count; i++) {
        tr_node *n = inside.items[i];
        add_deactivated(ir, &all, n);
        if (!collects_early || !tr_deactivates(n)) continue;
        tr_builder before = tr_before(ir, n), after = tr_after(ir, n);
        tr_collect_blocks(&before, n->access.buffer->placement->level, TR_IF_HALF_FULL);
        tr_collect_blocks(&after, n->access.buffer->placement->level, TR_IF_MANY_DROPPED);
    }
    collect_around(tr_before(ir, loop), tr_after(ir, loop), &all);
}

static void add_collections(tr_ir *ir) {
    tr_nodes nodes = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    levels outside_loops = {0};
    tr_builder start = tr_at_start(ir, &ir->body), end = tr_at_end(ir, &ir->body);
    for (int i = 0; i < nodes.count; i++) {
        tr_node *n = nodes.items[i];
        if (tr_loop_around(n)) continue;
        if (tr_has(n, TR_REPEATS)) collect_for_loop(ir, n);
        if (tr_deactivates(n)) start.at = end.at = n->at;
        add_deactivated(ir, &outside_loops, n);
    }
    collect_around(start, end, &outside_loops);
}

/* ---- The pass ---- */

static void lower_sweeps(tr_ir *ir, int lanes) {
    tr_nodes nodes = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < nodes.count; i++) {
        tr_sweep sweep;
        if (!tr_skips_inactive(nodes.items[i]) || !tr_make_sweep(ir, nodes.items[i], lanes, &sweep))
            continue;
        if (lanes) tr_check_only_near_edges(&sweep);
        tr_lower_accesses(ir, tr_just(sweep.loop), &sweep);
    }
}

static bool is_structure(const tr_node *n) { return tr_means(n, TR_STRUCTURE); }

/* C and CUDA leave a plain load undefined if another thread is writing there. */
static void watch_structure(tr_ir *ir, const tr_node *loop) {
    tr_node **writers = tr_writers(ir, loop);
    TR_EACH_INSIDE (n, &loop->body)
        if (is_structure(n) && n->kind != TR_ATOMIC && writers[tr_layout_of(ir, n)->group])
            n->access.watched = true;
}

/* A launch takes turns on all of a tree's structure, but the code may leave most of it alone. */
static void note_uses(tr_ir *ir) {
    for (int i = 0; i < ir->buffers.count; i++) {
        tr_buffer *buffer = ir->buffers.items[i];
        if (buffer->placement) buffer->read = buffer->written = false;
    }
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_access(n) || !n->access.buffer->placement) continue;
        ir->buffers.items[n->access.buffer->index]->read |= tr_has(n, TR_READS);
        ir->buffers.items[n->access.buffer->index]->written |= tr_has(n, TR_WRITES);
    }
}

void tr_lower_trees(tr_ir *ir, int lanes) {
    if (!tr_has_trees(ir)) return;
    study_loops(ir);
    flatten_buffers(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (lanes && tr_is_parallel(n) && can_have_copies(ir, n)) tr_privatise_blocks(ir, n);
    add_collections(ir);
    lower_sweeps(ir, lanes);
    tr_lower_accesses(ir, tr_whole(&ir->body), NULL);
    note_uses(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n) && !lanes) watch_structure(ir, n);
}

void tr_lower_trees_to_interpret(tr_ir *ir) {
    if (!tr_has_trees(ir)) return;
    tr_ir *copy = tr_clone_ir(ir->cx, ir);
    tr_layout *apart = TR_NEW(ir->cx, tr_layout, ir->buffers.count);
    for (int i = 0; i < ir->buffers.count; i++) apart[i].group = (int16_t)i;
    copy->layouts = apart;
    tr_lower_trees(copy, 0);
    copy->layouts = NULL;
    tr_simplify(copy);
    tr_verify(copy, "trees");
    ir->to_interpret = copy;
}
