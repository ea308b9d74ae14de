/* Packet traversal: lanes that walk a tree, each with its own stack, wait for each other.
 *     while top > 0: top -= 1; node = stack[top]; ...
 * =>  while top > 0: only the lanes with the deepest stack and the same node on it: ...
 * Those lanes agree on every index, so their gathers become single loads. Lanes that pass a subtree
 * by are joined again by those that come back from it. Each lane still takes its own steps in order.
 * That pays only if neighbours take much the same way, so a gang that mostly waited is followed by
 * a stretch of scalar code. */
#include "vector/strategies.h"

enum {
    PACKET_LANES = 16,    /* A turn waits on one long chain, so further vectors cost little. */
    STEPS_PER_TURN = 3,   /* Scalar code takes so many steps in the time of one turn of a packet. */
    SCALAR_STRETCH = 256, /* The first. Each that follows directly is four times as long. */
    LONGEST_STRETCH = 4096,
    MAX_DEPTH = 4,
};

typedef struct {
    tr_node *loop, *top; /* The while loop, and the variable that indexes its stack. */
    tr_node *node;       /* Where a turn is: a LOAD from the stack, or a GET. */
} walk;

/* The GET or the LOAD that an index is, but for constants. */
static tr_node *source_of(tr_node *index) {
    for (int depth = 0; depth < MAX_DEPTH && index->kind == TR_OP; depth++) {
        if (index->count > 1 && index->in[1]->block) break;
        index = index->in[0];
    }
    return index;
}

static bool is_carried(const tr_vectoriser *v, const tr_node *n, const tr_node *loop) {
    return n->kind == TR_GET && n->type == TR_I32 && tr_within(n->target, v->loop) &&
           !tr_within(n->target, loop);
}

/* Whether a lane can go back from the load to the turn's start, just by restoring `top`. */
static bool can_put_back(const tr_vectoriser *v, const walk *w) {
    if (!tr_is_per_lane(&v->lockstep, w->node) || w->node->type != TR_I32 ||
        w->node->block != &w->loop->body)
        return false;
    for (const tr_node *n = w->node->previous; n; n = n->previous) {
        bool leaves =
            n->kind == TR_IF && !n->other.first && n->body.first && n->body.first->kind == TR_EXIT;
        if (n->kind == TR_SET ? n->target != w->top && !tr_within(n->target, w->loop)
                              : !leaves && n->kind != TR_BOUNDS &&
                                    (tr_has(n, TR_EFFECT) || n->body.first || n->other.first))
            return false;
    }
    return true;
}

static walk walk_in(const tr_vectoriser *v, tr_node *loop) {
    walk w = {loop};
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_is_access(n) || !n->access.buffer->rank) continue;
        tr_node *source = source_of(n->in[0]);
        if (!tr_is_per_lane(&v->lockstep, n)) {
            if (!w.node && n->kind == TR_LOAD && tr_within(source, loop) &&
                tr_pattern_in(v, n) > TR_CONSECUTIVE)
                w.node = source;
        } else if (!w.top && n->kind == TR_STORE && is_carried(v, source, loop)) {
            w.top = source->target;
        }
    }
    bool fits = w.top && w.node && (is_carried(v, w.node, loop) || can_put_back(v, &w));
    return fits ? w : (walk){0};
}

static walk find_walk(const tr_vectoriser *v) {
    TR_EACH_INSIDE (n, &v->loop->body) {
        walk w = n->kind == TR_LOOP ? walk_in(v, n) : (walk){0};
        if (w.loop) return w;
    }
    return (walk){0};
}

/* The library's scalar functions round in their own way, so their callers get no scalar stretch. */
static bool walks_a_tree(const tr_vectoriser *v) {
    return v->survey.has_loops && !v->survey.calls_library && !v->loop->loop.asked_lanes &&
           find_walk(v).loop;
}

static double cost(tr_vectoriser v, tr_vector_plan *plan, double best) {
    tr_plan_lockstep(v, plan, best);
    plan->parts = TR_MIN(PACKET_LANES / plan->lanes, MAX_PARTS);
    plan->tail = TR_ALL_MASKED;
    return tr_expected_trips(v.loop) < PACKET_LANES
               ? best
               : best * 2 * STEPS_PER_TURN / (plan->lanes * plan->parts);
}

/* Returns the greatest value among the lanes. The others go to `*waiting`, which must end the turn. */
static tr_node *agree_on(tr_builder *b, tr_node *value, tr_builder *waiting) {
    tr_node *greatest = tr_reduce_lanes(b, TR_MAX, value);
    *waiting = tr_open_if(b, tr_binary(b, TR_NE, value, greatest));
    return greatest;
}

static tr_node *agree_on_variable(tr_builder *b, tr_node *var) {
    tr_builder waiting;
    tr_node *agreed = agree_on(b, tr_get(b, var), &waiting);
    tr_exit(&waiting, b->block->owner);
    tr_set(b, var, agreed);
    return agreed;
}

static void count(tr_builder *b, tr_node *var) {
    tr_set(b, var, tr_with_number(b, TR_ADD, tr_get(b, var), 1));
}

/* It also finds the most `turns` that a lane was there for, and the `steps` that all lanes took. */
static void keep_together(const tr_vectoriser *v, const walk *w, tr_node *turns, tr_node *steps) {
    tr_ir *ir = v->ir;
    tr_node *first = w->loop->body.first;
    tr_builder start = tr_before(ir, first);
    tr_builder before = tr_at_start(ir, &v->loop->body);
    tr_node *own = tr_declare(&before, "turn", TR_I32);
    count(&start, own);
    tr_set(&start, turns, tr_binary(&start, TR_MAX, tr_get(&start, turns), tr_get(&start, own)));
    tr_builder turn = tr_open(&start, TR_BLOCK);
    tr_node *top = agree_on_variable(&turn, w->top);
    if (w->node->kind == TR_GET) {
        agree_on_variable(&turn, w->node->target);
        count(&turn, steps);
    }
    tr_move_rest(&turn, first);
    if (w->node->kind == TR_GET) return;
    tr_builder b = tr_before(ir, w->node), waiting;
    tr_node *node = agree_on(&b, tr_clone_node(&b, w->node, 1, w->node->in), &waiting);
    tr_set(&waiting, w->top, top);
    tr_exit(&waiting, turn.block->owner);
    count(&b, steps);
    tr_replace(ir, w->node, node);
}

static tr_node *at_most_after(tr_builder *b, tr_node *from, tr_node *length, tr_node *end) {
    tr_node *left = tr_trip_count(b, from, end);
    left = tr_binary(b, TR_MIN, left, tr_cast(b, left->type, length));
    return tr_binary(b, TR_ADD, from, tr_cast(b, from->type, left));
}

static void make_packets(tr_vectoriser *v) {
    walk w = find_walk(v);
    if (!w.loop) return;
    tr_node *loop = v->loop, *end = loop->in[1], *zero = tr_const(v->ir, TR_I32, 0);
    tr_builder outside = tr_before(v->ir, loop), all = tr_open(&outside, TR_BLOCK);
    tr_node *next = tr_variable(&all, "next", loop->in[0]);
    tr_node *last = tr_variable(&all, "stretch", zero);
    tr_builder b = tr_open(&all, TR_LOOP);
    tr_node *turns = tr_variable(&b, "turns", zero), *steps = tr_variable(&b, "steps", zero);
    loop->in[0] = tr_get(&b, next);
    loop->in[1] = at_most_after(&b, loop->in[0], tr_number(&b, zero, v->lanes * v->parts), end);
    tr_forget_end(loop);
    tr_move(&b, loop);

    tr_node *spent = tr_with_number(&b, TR_MUL, tr_get(&b, turns), STEPS_PER_TURN);
    tr_node *stretch = tr_with_number(&b, TR_MUL, tr_get(&b, last), 4);
    stretch = tr_with_number(&b, TR_MIN, tr_with_number(&b, TR_MAX, stretch, SCALAR_STRETCH),
                             LONGEST_STRETCH);
    stretch = tr_select(&b, tr_binary(&b, TR_GT, spent, tr_get(&b, steps)), stretch, zero);
    tr_set(&b, last, stretch);
    tr_node *to = at_most_after(&b, loop->in[1], stretch, end);
    tr_node *scalar = tr_clone_loop(&b, loop);
    scalar->in[0] = loop->in[1];
    scalar->in[1] = to;
    scalar->loop.plan = NULL;
    tr_exit_if(&b, tr_binary(&b, TR_GE, to, end), all.block->owner);
    tr_set(&b, next, to);
    keep_together(v, &w, turns, steps);
}

const tr_loop_strategy tr_packets = {"packets", TR_IN_LOCKSTEP, walks_a_tree,
                                     cost,      make_packets,   tr_emit_plain};
