/* Goto elimination: leave only exits that are a `break` from the nearest loop.
 *     block { for i: { if c: exit }; rest }
 * =>  loop { for i: { if c: { left = true; break } }; if left: break; rest; break }
 * WGSL also wants proof that all threads of a group reach a barrier. They do, but it cannot tell that
 * of a condition that comes from memory, so such a one is broadcast from the first thread. */
#include "shader/shader.h"

/* WGSL allows 127 levels, and Mesa's drivers for the CPU ignore any condition below the 80th. A
 * compiler adds a few of its own. */
enum { MOST_LEVELS = 60 };

void tr_count_in_variable(tr_ir *ir, tr_node *loop) {
    tr_builder b = tr_before(ir, loop);
    tr_node *next = tr_variable(&b, loop->loop.name ? loop->loop.name : "i", loop->in[0]);
    tr_builder done = tr_open(&b, TR_BLOCK), turn = tr_open(&done, TR_LOOP);
    tr_node *index = tr_get(&turn, next), *end = loop->in[1];
    tr_exit_if(&turn, tr_binary(&turn, TR_GE, index, end), done.block->owner);
    tr_node *step = tr_number(&turn, index, loop->loop.increment);
    if (loop->loop.increment > 1) { /* It could overflow. */
        tr_node *left = tr_as_unsigned(&turn, tr_binary(&turn, TR_SUB, end, index));
        step = tr_cast(&turn, index->type,
                       tr_binary(&turn, TR_MIN, left, tr_as_unsigned(&turn, step)));
    }
    tr_set(&turn, next, tr_binary(&turn, TR_ADD, index, step));
    tr_move_rest(&turn, loop->body.first);
    tr_replace(ir, loop, index);
    /* A walk that has reached the old node is still to visit the loops inside. */
    tr_builder after = tr_after(ir, loop);
    tr_move(&after, done.block->owner);
}

static bool has_barrier(const tr_node *n) {
    return tr_contains(&n->body, TR_BARRIER) || tr_contains(&n->other, TR_BARRIER);
}

static bool is_plain_for(const tr_node *loop) {
    bool has_fixed_bounds = !loop->in[0]->block && !loop->in[1]->block;
    return loop->loop.increment == 1 && (has_fixed_bounds || !has_barrier(loop));
}

/* ---- Mesa's drivers for the CPU go on loading for a thread that has left a loop, and give it zeros.
 * So they lose a value that was loaded before every exit. An exit at the very start, which is never
 * taken, makes them keep a copy. ---- */

/* The BLOCK of the loop's first exit, if an access comes before that; else NULL. */
static tr_node *exit_after_access(const tr_node *loop) {
    bool has_accessed = false;
    TR_EACH_INSIDE (n, &loop->body) {
        has_accessed |= tr_is_access(n);
        if (n->kind == TR_EXIT && !tr_within(n->target, loop))
            return has_accessed ? n->target : NULL;
    }
    return NULL;
}

static void keep_loaded_values(tr_ir *ir) {
    tr_node *zero = tr_new_param(ir, "zero", TR_U32, 2 * (TR_HEAD_SLOTS + TR_ZERO_SLOT));
    TR_EACH_INSIDE (n, &ir->body) {
        tr_node *end = n->kind == TR_LOOP ? exit_after_access(n) : NULL;
        if (!end) continue;
        tr_builder b = tr_at_start(ir, &n->body);
        tr_exit_if(&b, tr_cast(&b, TR_BOOL, zero), end);
    }
}

/* ---- Exits. The note on a BLOCK is its flag, and that on a loop the BLOCKs whose flags it tests. ---- */

static bool ends_with(const tr_node *block, const tr_node *loop) {
    return tr_parent(loop) == block && !loop->next;
}

static void make_breakable(tr_ir *ir, tr_node *block) {
    const tr_node *last = block->body.last;
    bool serves = tr_has(last, TR_REPEATS);
    TR_EACH_INSIDE (n, &block->body)
        serves &= n->kind != TR_EXIT || n->target != block || tr_within(n, last);
    if (serves) return;
    tr_builder b = tr_at_start(ir, &block->body);
    b.at = NULL;
    tr_builder once = tr_open(&b, TR_LOOP);
    tr_move_rest(&once, once.block->owner->next);
    if (once.block->last->kind != TR_EXIT) tr_exit(&once, block);
}

static tr_node *block_around(tr_ir *ir, tr_node *loop) {
    if (tr_parent(loop)->kind == TR_BLOCK && !loop->next) return tr_parent(loop);
    tr_builder b = tr_before(ir, loop), inside = tr_open(&b, TR_BLOCK);
    tr_move(&inside, loop);
    return inside.block->owner;
}

/* The test that this adds after the loop is an exit too, which the walk has yet to reach. */
static void leave_one_loop(tr_ir *ir, tr_node *exit) {
    tr_node *loop = tr_loop_around(exit), *target = exit->target;
    if (ends_with(target, loop)) return;
    tr_builder b = tr_at_start(ir, &target->body);
    if (!target->note) target->note = tr_declare(&b, "left", TR_BOOL);
    b = tr_before(ir, exit);
    tr_set(&b, target->note, tr_const(ir, TR_BOOL, true));
    exit->target = block_around(ir, loop);

    if (!loop->note) loop->note = TR_NEW(ir->cx, tr_nodes, 1);
    tr_nodes *tested = loop->note;
    if (tr_position_of(target, tested->items, tested->count) >= 0) return;
    TR_PUSH(ir->cx, *tested, target);
    b = tr_after(ir, exit->target);
    tr_exit_if(&b, tr_get(&b, target->note), target);
}

/* ---- Uniformity. The note on a loop says whether it has a barrier. ---- */

static bool decides_on_barrier(const tr_node *branch) {
    const tr_node *loop = tr_loop_around(branch);
    return has_barrier(branch) || (loop && loop->note && tr_escapes(branch));
}

static void broadcast_conditions(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        n->note = tr_has(n, TR_REPEATS) && has_barrier(n) ? n : NULL;
        if (n->kind != TR_IF || !decides_on_barrier(n)) continue;
        tr_builder b = tr_before(ir, n);
        n->in[0] = TR_ADD_NODE(&b, TR_BROADCAST, TR_BOOL, n->in[0]);
    }
}

static void refuse_depth(tr_ir *ir, const tr_block *block, int depth) {
    TR_EACH (n, block) {
        int inside = depth + (n->kind == TR_IF || tr_has(n, TR_REPEATS));
        if (inside > MOST_LEVELS)
            tr_fail(ir->cx, n->at, "for WebGPU, branches and loops may be only about %d deep",
                    MOST_LEVELS);
        refuse_depth(ir, &n->body, inside);
        refuse_depth(ir, &n->other, inside);
    }
}

void tr_structure_control(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && !is_plain_for(n)) tr_count_in_variable(ir, n);
    tr_simplify(ir);
    keep_loaded_values(ir);
    TR_EACH_INSIDE (n, &ir->body) {
        n->note = NULL;
        if (n->kind == TR_BLOCK) make_breakable(ir, n);
    }
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_EXIT) leave_one_loop(ir, n);
    broadcast_conditions(ir);
    refuse_depth(ir, &ir->body, 0);
    tr_remove_dead(ir); /* To count uses again. */
}
