/* Coroutines: let serial code stop at the start of any turn of a loop, and go on from there when it is
 * launched again. It is for an adapter that allows a thread only so many turns.
 *     a; loop { b }
 * =>  if not point: a
 *     if not point or point == 1: loop { if point == 1: point = 0  elif out of turns: point = 1; stop
 *                                        b }
 * A value that outlasts its stretch of code without loops goes into a variable, which can be saved. */
#include "shader/shader.h"

enum {
    TURNS_PER_LAUNCH = 40000, /* The limit is 65,535. */
    TURNS_PER_CALL = 8,       /* What a function of the prelude usually takes. */
};

typedef struct {
    tr_ir *ir;
    tr_node *region, *point, *turns;
    tr_nodes saved;
    int *stretches;    /* By id; 0 outside the region. */
    tr_node **holders; /* By id: the saved variable that stands for it. */
    int stretch_count, loop_count;
} resumer;

static bool has_loop(const tr_node *n) {
    return tr_has(n, TR_REPEATS) || tr_contains_any(&n->body, TR_REPEATS) ||
           tr_contains_any(&n->other, TR_REPEATS);
}

/* ---- Values ---- */

/* A structure with a loop is a stretch by itself, and its blocks start new ones. */
static void number_stretches(resumer *r, const tr_block *block, bool starts) {
    r->stretch_count += starts;
    TR_EACH (n, block) {
        bool breaks = starts && has_loop(n);
        r->stretches[n->id] = r->stretch_count += breaks;
        number_stretches(r, &n->body, breaks);
        number_stretches(r, &n->other, breaks);
        r->stretch_count += breaks;
    }
}

static bool is_from_elsewhere(const resumer *r, const tr_node *n, const tr_node *user) {
    return n->block && r->stretches[n->id] && r->stretches[n->id] != r->stretches[user->id];
}

static tr_node *holder_of(resumer *r, tr_node *n) {
    if (r->holders[n->id]) return r->holders[n->id];
    tr_builder outside = tr_before(r->ir, r->region), b = tr_after(r->ir, n);
    tr_node *var = tr_declare(&outside, n->kind == TR_VAR ? n->var.name : "kept", n->type);
    tr_set(&b, var, n->kind == TR_VAR ? tr_const(r->ir, n->type, 0) : n);
    TR_PUSH(r->ir->cx, r->saved, var);
    return r->holders[n->id] = var;
}

static void keep_in_variables(resumer *r) {
    tr_nodes all = tr_nodes_in(r->ir->cx, tr_whole(&r->region->body));
    for (tr_node **each = all.items; each < all.items + all.count; each++) {
        tr_node *n = *each;
        tr_builder b = tr_before(r->ir, n);
        for (int i = 0; i < n->count && n->kind != TR_COPY; i++) {
            tr_node *x = tr_original(n->in[i]);
            n->in[i] = is_from_elsewhere(r, x, n) ? tr_get(&b, holder_of(r, x)) : x;
        }
        if (tr_uses_variable(n) && is_from_elsewhere(r, n->target, n)) holder_of(r, n->target);
    }
    for (tr_node **each = all.items; each < all.items + all.count; each++)
        if (tr_uses_variable(*each) && r->holders[(*each)->target->id])
            (*each)->target = r->holders[(*each)->target->id];
}

/* ---- Control. The loops are numbered from 1, in order. ---- */

static int loops_in(const tr_block *block) {
    int count = 0;
    TR_EACH_INSIDE (n, block) count += n->kind == TR_LOOP;
    return count;
}

static tr_node *point_is(const resumer *r, tr_builder *b, tr_op op, int number) {
    return tr_with_number(b, op, tr_get(b, r->point), number);
}

/* Each BLOCK may become a loop of one turn, and an inner loop takes a turn to end. */
static int turns_taken_by(const tr_node *loop) {
    int turns = 1;
    TR_EACH_INSIDE (n, &loop->body)
        turns += n->kind == TR_OP && tr_calls_library(n->op)
                     ? TURNS_PER_CALL
                     : n->kind == TR_LOOP || n->kind == TR_BLOCK;
    return turns;
}

static void add_stop(const resumer *r, tr_node *loop, int number, int turns) {
    tr_builder b = tr_at_start(r->ir, &loop->body);
    tr_builder resumed = tr_open_if(&b, point_is(r, &b, TR_EQ, number)),
               going = tr_open_else(&resumed);
    tr_set(&resumed, r->point, tr_number(&b, r->point, 0));
    going = tr_open_if(&going, point_is(r, &going, TR_EQ, 0));
    tr_node *taken = tr_with_number(&going, TR_ADD, tr_get(&going, r->turns), turns);
    tr_set(&going, r->turns, taken);
    tr_builder stop = tr_open_if(&going, tr_with_number(&going, TR_GT, taken, TURNS_PER_LAUNCH));
    tr_set(&stop, r->point, tr_number(&b, r->point, number));
    tr_exit(&stop, r->region);
}

static void guard_block(resumer *r, const tr_block *block);

/* The point is never in a loop before this structure, as it would have been reached by now. */
static void guard_structure(resumer *r, tr_node *n) {
    int number = r->loop_count += n->kind == TR_LOOP, turns = turns_taken_by(n);
    int in_body = number + loops_in(&n->body), last = in_body + loops_in(&n->other);
    tr_builder b = tr_before(r->ir, n);
    b = tr_open_if(&b, point_is(r, &b, TR_LE, last));
    if (n->kind == TR_IF) { /* If its condition is from the region, that is now a GET. */
        tr_node *condition = n->in[0];
        if (tr_within(condition, r->region)) condition = tr_get(&b, condition->target);
        tr_node *is_inside = point_is(r, &b, TR_LE, in_body);
        n->in[0] = tr_select(&b, point_is(r, &b, TR_EQ, 0), condition, is_inside);
    }
    tr_move(&b, n);
    guard_block(r, &n->body);
    guard_block(r, &n->other);
    if (n->kind == TR_LOOP) add_stop(r, n, number, turns);
}

/* What follows the last loop needs no guard, since a block is entered only if the point is in it. */
static void guard_block(resumer *r, const tr_block *block) {
    for (tr_node *first = block->first, *n = first, *next; n; n = next) {
        next = n->next;
        if (!has_loop(n)) continue;
        tr_builder b = tr_before(r->ir, first);
        b = tr_open_if(&b, point_is(r, &b, TR_EQ, 0));
        while (b.block->owner->next != n) tr_move(&b, b.block->owner->next);
        guard_structure(r, n);
        first = next;
    }
}

tr_nodes tr_make_resumable(tr_ir *ir, tr_node *region) {
    TR_EACH_INSIDE (n, &region->body)
        if (n->kind == TR_FOR) tr_count_in_variable(ir, n);
    tr_builder b = tr_before(ir, region);
    resumer r = {ir, region, tr_declare(&b, "point", TR_U32)};
    r.turns = tr_declare(&b, "turns", TR_U32);
    r.stretches = TR_NEW(ir->cx, int, ir->node_count);
    r.holders = TR_NEW(ir->cx, tr_node *, ir->node_count);
    TR_PUSH(ir->cx, r.saved, r.point);
    number_stretches(&r, &region->body, true);
    keep_in_variables(&r);
    guard_block(&r, &region->body);
    return r.saved;
}
