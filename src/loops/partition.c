/* Loop peeling: cut a loop into pieces in which clamped and wrapped indices are plain ones.
 *     for x in range(n): a[max(x - 1, 0)] + a[(x + 1) % n]
 * =>  until the end:
 *         for x up to the next piece: as it was
 *         for x in that piece: a[x - 1] + a[x + 1 - wraps]
 * Vectors can then load neighbours together, where they would have had to gather them. The order of
 * the iterations stays. The bounds of a piece are worked out in 64 bits, for loops of 32. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/linear.h"
#include "analysis/thresholds.h"

enum { MAX_DEPTH = 8, MAX_ARM = 6 };
enum { WIDEST_EDGE = 3, SHORTEST_ROW = 64 }; /* Edges run as scalar code. */
enum { SHORTEST_TILE = 4 }; /* A period that repays a piece if its iterations have loops inside. */

/* A value that lies between `low` and `high`, plus the loop's variable if it `follows`. */
typedef struct {
    tr_node *low, *high;
    bool follows;
} span;

typedef struct {
    tr_node *loop;
    tr_builder b;
    tr_node *first;      /* The first iteration that has not run. */
    tr_node *from, *end; /* The piece. */
    int shortest_period;
} piece;

/* ---- Branches that choose an index ---- */

static bool only_adjusts_integers(const tr_block *arm, const tr_node *loop) {
    int size = 0;
    TR_EACH (n, arm) {
        bool is_local =
            tr_uses_variable(n) && tr_within(n->target, loop) && n->target->type == TR_I32;
        bool is_cheap = n->kind == TR_OP && tr_ops[n->op].cost == 1 && !tr_is_float(n->type);
        if (++size > MAX_ARM || !(is_local || is_cheap)) return false;
    }
    return true;
}

static void flatten_arm(tr_builder *b, const tr_block *arm, tr_node *taken) {
    while (arm->first) {
        tr_node *n = arm->first;
        if (n->kind == TR_SET) n->in[0] = tr_select(b, taken, n->in[0], tr_get(b, n->target));
        tr_move(b, n);
    }
}

/* if k < 0: k = 0   =>   k = select(k < 0, 0, k) */
static void flatten_branches(tr_ir *ir, tr_block *block) {
    TR_EACH (n, block) {
        flatten_branches(ir, &n->body);
        flatten_branches(ir, &n->other);
        const tr_node *loop = n->kind == TR_IF ? tr_loop_around(n) : NULL;
        if (!loop || !only_adjusts_integers(&n->body, loop) ||
            !only_adjusts_integers(&n->other, loop))
            continue;
        tr_builder b = tr_before(ir, n);
        flatten_arm(&b, &n->body, n->in[0]);
        flatten_arm(&b, &n->other, tr_unary(&b, TR_NOT, n->in[0]));
        tr_replace(ir, n, NULL);
    }
}

/* ---- Spans ---- */

static tr_node *wide(piece *p, int64_t value) { return tr_const(p->b.ir, TR_I64, (tr_bits)value); }

/* `low` is NULL if the value has no such form. */
static span span_of(piece *p, tr_node *n, int depth) {
    n = tr_original(n);
    if (n->type != TR_I32 || depth == MAX_DEPTH) return (span){0};
    if (n == p->loop) return (span){wide(p, 0), wide(p, 0), true};
    if (!tr_within(n, p->loop)) {
        tr_node *value = tr_cast(&p->b, TR_I64, n);
        return (span){value, value, false};
    }
    if (n->kind == TR_FOR && !tr_has_bound_in(n, p->loop))
        return (span){tr_cast(&p->b, TR_I64, n->in[0]),
                      tr_with_number(&p->b, TR_SUB, tr_cast(&p->b, TR_I64, n->in[1]), 1), false};
    if (!tr_is_op(n, TR_ADD) && !tr_is_op(n, TR_SUB)) return (span){0};
    span x = span_of(p, n->in[0], depth + 1), y = span_of(p, n->in[1], depth + 1);
    if (!x.low || !y.low || (y.follows && (x.follows || n->op == TR_SUB))) return (span){0};
    bool adds = n->op == TR_ADD;
    return (span){tr_binary(&p->b, n->op, x.low, adds ? y.low : y.high),
                  tr_binary(&p->b, n->op, x.high, adds ? y.high : y.low), x.follows || y.follows};
}

/* Narrows the piece to where the value lies from `least` to `most`, and so has not wrapped. */
static void confine(piece *p, span value, tr_node *least, tr_node *most) {
    tr_node *from = tr_binary(&p->b, TR_SUB, least ? least : wide(p, INT32_MIN), value.low);
    tr_node *last = tr_binary(&p->b, TR_SUB, most ? most : wide(p, INT32_MAX), value.high);
    p->from = tr_binary(&p->b, TR_MAX, p->from, from);
    p->end = tr_binary(&p->b, TR_MIN, p->end, tr_with_number(&p->b, TR_ADD, last, 1));
}

/* ---- The rules. Each narrows the piece, and returns the node's value in it; or returns NULL. ---- */

/* Which operand follows the loop while the other is fixed, or -1. */
static int following_side(piece *p, const tr_node *n, span *value) {
    for (int side = 0; side < 2; side++) {
        *value = span_of(p, n->in[side], 0);
        if (value->follows && !tr_within(tr_original(n->in[!side]), p->loop)) return side;
    }
    return -1;
}

static tr_node *limit_of(piece *p, tr_node *n) { return tr_cast(&p->b, TR_I64, tr_original(n)); }

static tr_node *without_clamp(piece *p, const tr_node *n) {
    span value;
    int side = following_side(p, n, &value);
    if (side < 0) return NULL;
    tr_node *limit = limit_of(p, n->in[!side]);
    confine(p, value, n->op == TR_MAX ? limit : NULL, n->op == TR_MIN ? limit : NULL);
    return n->in[side];
}

static tr_node *without_reflection(piece *p, const tr_node *n) {
    span value = span_of(p, n->in[0], 0);
    if (!value.follows) return NULL;
    confine(p, value, wide(p, 0), NULL);
    return n->in[0];
}

/* Within one period the quotient is fixed. */
static tr_node *without_division(piece *p, const tr_node *n) {
    span value;
    if (following_side(p, n, &value) != 0) return NULL;
    tr_builder *b = &p->b, there = tr_before(b->ir, (tr_node *)n);
    tr_node *period = limit_of(p, n->in[1]);
    if (n->op == TR_MOD && n->index) { /* See tr_find_edges. */
        confine(p, value, wide(p, 0), tr_with_number(b, TR_SUB, period, 1));
        return n->in[0];
    }
    tr_node *is_long = tr_with_number(b, TR_GE, period, p->shortest_period);
    if (tr_is_int(is_long, 0)) return NULL;
    tr_node *top = tr_cast(b, TR_I32, tr_binary(b, TR_ADD, p->first, value.high));
    tr_node *quotient = tr_binary(b, TR_FLOORDIV, top, tr_original(n->in[1]));
    tr_node *start = tr_binary(b, TR_MUL, tr_cast(b, TR_I64, quotient), period);
    confine(p, value, start, tr_with_number(b, TR_SUB, tr_binary(b, TR_ADD, start, period), 1));
    confine(p, value, NULL, NULL);
    p->end = tr_select(b, is_long, p->end, p->first);
    if (period->kind == TR_CONST && (double)period->bits < tr_expected_trips(p->loop))
        p->loop->loop.most_trips = (int)period->bits;
    if (n->op == TR_FLOORDIV) return quotient;
    return tr_binary(&there, TR_SUB, tr_original(n->in[0]), tr_cast(b, TR_I32, start));
}

static bool assume(piece *p, tr_node *test, bool truth, int depth) {
    test = tr_original(test);
    if (test->kind != TR_OP || depth == MAX_DEPTH) return false;
    if (test->op == TR_NOT) return assume(p, test->in[0], !truth, depth + 1);
    if (test->op == (truth ? TR_AND : TR_OR))
        return assume(p, test->in[0], truth, depth + 1) && assume(p, test->in[1], truth, depth + 1);
    span value;
    int side = tr_op_has(test->op, TR_COMPARES) ? following_side(p, test, &value) : -1;
    if (side < 0 || test->op == (truth ? TR_EQ : TR_NE)) return false;
    tr_node *limit = limit_of(p, test->in[!side]);
    bool strict = (test->op == TR_LT || test->op == TR_GT) == truth;
    bool above = ((test->op == TR_GT || test->op == TR_GE) == truth) != side;
    if (test->op == TR_EQ || test->op == TR_NE) { /* A small number is taken for the lower edge. */
        strict = true;
        above = limit->kind == TR_CONST && (int64_t)limit->bits <= FEW_TRIPS;
    }
    limit = tr_with_number(&p->b, above ? TR_ADD : TR_SUB, limit, strict);
    confine(p, value, above ? limit : NULL, above ? NULL : limit);
    return true;
}

/* The usual arm is the one that follows the loop or, if both do, the one that was tested. */
static tr_node *without_choice(piece *p, const tr_node *n) {
    tr_node *test = tr_original(n->in[0]);
    int rank[3] = {0};
    for (int arm = 1; arm < 3; arm++) {
        rank[arm] = span_of(p, n->in[arm], 0).follows;
        for (int i = 0; rank[arm] && i < test->count; i++)
            rank[arm] += tr_original(test->in[i]) == tr_original(n->in[arm]);
    }
    bool truth = rank[1] > rank[2];
    piece trial = *p;
    if (rank[1] == rank[2] || !assume(&trial, test, truth, 0)) return NULL;
    *p = trial;
    return n->in[truth ? 1 : 2];
}

/* ---- Tests for the edges of a grid ---- */

/* Whether the sum has the variable of a long innermost loop in it. */
static bool goes_along_row(const tr_linear *x) {
    for (int i = 0; tr_is_known(x) && i < x->count; i++) {
        tr_node *loop = x->terms[i].atom;
        if (loop->kind == TR_FOR && tr_most_trips(loop) >= SHORTEST_ROW && !tr_is_short(loop) &&
            !tr_is_below(loop, TR_TRIPS, SLIM_TRIPS + 1))
            return true;
    }
    return false;
}

static int usual_sign(const tr_linear *gap) {
    return (tr_lower_bound(*gap) >= -WIDEST_EDGE) - (tr_upper_bound(*gap) <= WIDEST_EDGE);
}

/* A comparison's `index` becomes the sign that its left less its right has, away from the edges. A
 * remainder's says that it wraps only at the edges. Only the loops as written show that; a thread's
 * share may end anywhere. With masks of their own, vectors take the tests for next to nothing. */
void tr_find_edges(tr_ir *ir, const tr_machine *machine) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_OP || n->count != 2 || n->in[0]->type != TR_I32) continue;
        bool is_test = tr_op_has(n->op, TR_COMPARES) && !machine->has_masks;
        if (!is_test && n->op != TR_MOD) continue;
        tr_linear left = tr_linear_of(n->in[0]), gap = tr_linear_difference(n->in[0], n->in[1]);
        if (!is_test)
            n->index = usual_sign(&left) > 0 && usual_sign(&gap) < 0;
        else if (goes_along_row(&gap))
            n->index = usual_sign(&gap);
    }
}

/* Only the loop that is sure to be the vectors' gains. */
static bool is_edge_test(const tr_node *n, const tr_node *loop) {
    return n->kind == TR_OP && tr_op_has(n->op, TR_COMPARES) && n->index &&
           loop->loop.independent && !tr_contains_any(&loop->body, TR_REPEATS);
}

static tr_node *without_edge_test(piece *p, const tr_node *n) {
    tr_node test = *n;
    if (n->op == TR_EQ || n->op == TR_NE) test.op = n->index > 0 ? TR_GT : TR_LT;
    bool holds = (test.op == TR_GT || test.op == TR_GE) == (n->index > 0);
    if (!assume(p, &test, holds, 0)) return NULL;
    return tr_const(p->b.ir, TR_BOOL, test.op == n->op ? holds : n->op == TR_NE);
}

/* Such a loop is cut for the tests that lower/strays.c makes. An outer one is not, since that would
 * leave its rows as they were. */
static bool may_stray(const tr_ir *ir, const tr_node *loop) {
    return ir->options.bounds == TR_BOUNDS_ZERO && !tr_contains_any(&loop->body, TR_REPEATS);
}

static bool is_range_test(const tr_node *n) {
    return (tr_is_op(n, TR_LT) || tr_is_op(n, TR_GE)) && n->in[0]->type == TR_U32 &&
           tr_is_op(n->in[0], TR_CAST);
}

static tr_node *without_range_test(piece *p, const tr_node *n) {
    span value = span_of(p, n->in[0]->in[0], 0);
    if (!value.follows || tr_within(tr_original(n->in[1]), p->loop)) return NULL;
    confine(p, value, wide(p, 0), tr_with_number(&p->b, TR_SUB, limit_of(p, n->in[1]), 1));
    confine(p, value, NULL, NULL);
    return tr_const(p->b.ir, TR_BOOL, n->op == TR_LT);
}

static tr_node *(*const rules[TR_OP_COUNT])(piece *p, const tr_node *n) = {
    [TR_MIN] = without_clamp,    [TR_MAX] = without_clamp,         [TR_ABS] = without_reflection,
    [TR_MOD] = without_division, [TR_FLOORDIV] = without_division, [TR_SELECT] = without_choice};

/* ---- The loop ---- */

/* Marks, with the loop as their note, the operations that an index comes from. */
static void mark_sources(tr_node *loop, tr_node *n, int depth) {
    n = tr_original(n);
    if (n->kind != TR_OP || n->note == loop || depth == 2 * MAX_DEPTH || !tr_within(n, loop))
        return;
    n->note = loop;
    for (int i = 0; i < n->count; i++) mark_sources(loop, n->in[i], depth + 1);
}

/* Rewrites the indices of the unit axes, or of all, for the piece. Returns whether any changed. */
static bool straighten_indices(piece *p, bool all_axes) {
    TR_EACH_INSIDE (n, &p->loop->body) {
        n->note = NULL;
        for (int axis = 0; tr_is_access(n) && axis < n->access.buffer->rank; axis++)
            if (all_axes || axis == tr_layout_of(p->b.ir, n)->unit_axis ||
                tr_layout_of(p->b.ir, n)->members)
                mark_sources(p->loop, n->in[axis], 0);
    }
    bool changed = false, strays = may_stray(p->b.ir, p->loop);
    TR_EACH_INSIDE (n, &p->loop->body) {
        bool has_rule = n->note == p->loop && n->type == TR_I32 && rules[n->op];
        tr_node *plain = has_rule ? rules[n->op](p, n) : NULL;
        if (strays && is_range_test(n)) plain = without_range_test(p, n);
        if (is_edge_test(n, p->loop)) plain = without_edge_test(p, n);
        if (plain) tr_replace(p->b.ir, n, plain);
        changed |= plain != NULL;
    }
    return changed;
}

static bool partition(tr_ir *ir, tr_node *loop) {
    tr_builder outside = tr_before(ir, loop), all = tr_open(&outside, TR_BLOCK);
    tr_node *whole = all.block->owner, *end = tr_cast(&all, TR_I64, loop->in[1]);
    tr_node *next = tr_variable(&all, "next", tr_cast(&all, TR_I64, loop->in[0]));
    tr_builder turn = tr_open(&all, TR_LOOP);
    turn.block->owner->loop.most_trips = 2;
    tr_node *first = tr_get(&turn, next), *inner = tr_clone_loop(&turn, loop);
    piece p = {inner, tr_before(ir, inner),
               first, first,
               end,   tr_contains_any(&loop->body, TR_REPEATS) ? SHORTEST_TILE : SHORTEST_PERIOD};
    if (!straighten_indices(&p, false)) {
        tr_unlink(whole);
        return false;
    }
    straighten_indices(&p, true);
    /* If no piece is left, the rest runs as it was. */
    tr_node *none = tr_binary(&p.b, TR_LE, p.end, first), *to = tr_select(&p.b, none, end, p.end);
    tr_node *from = tr_select(&p.b, none, end, tr_binary(&p.b, TR_MIN, p.from, to));
    loop->in[0] = tr_cast(&p.b, TR_I32, first);
    loop->in[1] = inner->in[0] = tr_cast(&p.b, TR_I32, from);
    inner->in[1] = tr_cast(&p.b, TR_I32, to);
    tr_move(&p.b, loop);
    tr_exit_if(&turn, tr_binary(&turn, TR_GE, to, end), whole);
    tr_set(&turn, next, to);

    tr_add_remark(ir, inner,
                  "its edges run apart, so that between them no index is clamped or wraps");
    loop->loop.is_share = false;
    loop->loop.size.below[TR_TRIPS] = SINGLE_LIMIT;
    loop->loop.id = 0;
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_has(n, TR_REPEATS)) n->loop.id = 0;
    return true;
}

static bool may_gain(const tr_ir *ir, const tr_node *loop) {
    if (loop->kind != TR_FOR || loop->type != TR_I32 || loop->loop.increment != 1 ||
        tr_expected_trips(loop) < SHORTEST_PERIOD || tr_escapes(loop))
        return false;
    bool bends = false, strays = may_stray(ir, loop);
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind == TR_FOR && n->loop.is_share) return false;
        bends |= n->kind == TR_OP && n->type == TR_I32 && rules[n->op];
        bends |= (strays && is_range_test(n)) || is_edge_test(n, loop);
    }
    return bends;
}

static void partition_in_block(tr_ir *ir, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (may_gain(ir, n) && partition(ir, n)) continue;
        partition_in_block(ir, &n->body);
        partition_in_block(ir, &n->other);
    }
}

void tr_partition_loops(tr_ir *ir) {
    flatten_branches(ir, &ir->body);
    tr_simplify(ir);
    partition_in_block(ir, &ir->body);
}
