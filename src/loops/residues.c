/* Guard elimination: turn a test of the index's parity into the loop's step.
 *     for j in range(a, b): if (i + j) % 2 == colour: work(j)
 * =>  offset = (colour - i) % 2;   for k: work(2 * k + offset)
 * No lane idles then, and no store needs a mask. The period is a power of two, so that a sum which
 * wraps keeps its remainder. */
#include "loops/loops.h"

#include "analysis/dependence.h"

enum { MAX_PERIOD = 8, MAX_DEPTH = 8 };

/* A test that holds just when `index % period` is `wanted`, or when it is not. */
typedef struct {
    tr_node *test, *index, *wanted;
    int period;
    bool is_equal;
} residue;

static int period_of(const tr_node *n, const tr_node *loop) {
    if ((!tr_is_op(n, TR_MOD) && !tr_is_op(n, TR_AND)) || n->in[1]->kind != TR_CONST ||
        !tr_follows(n->in[0], loop, loop))
        return 0;
    tr_bits period = n->in[1]->bits + (n->op == TR_AND);
    return period >= 2 && period <= MAX_PERIOD && !(period & (period - 1)) ? (int)period : 0;
}

/* A test of a remainder without which `test` cannot be `truth`. */
static residue find_residue(tr_node *test, bool truth, const tr_node *loop, int depth) {
    if (test->kind != TR_OP || depth == MAX_DEPTH) return (residue){0};
    if (test->op == TR_NOT) return find_residue(test->in[0], !truth, loop, depth + 1);
    for (int side = 0; side < 2 && test->op == (truth ? TR_AND : TR_OR); side++) {
        residue r = find_residue(test->in[side], truth, loop, depth + 1);
        if (r.test) return r;
    }
    for (int side = 0; side < 2 && (test->op == TR_EQ || test->op == TR_NE); side++) {
        tr_node *rest = test->in[side], *wanted = test->in[!side];
        int period = tr_within(wanted, loop) ? 0 : period_of(rest, loop);
        bool is_equal = (test->op == TR_EQ) == truth;
        if (is_equal ? period : period == 2 && (tr_is_int(wanted, 0) || tr_is_int(wanted, 1)))
            return (residue){test, rest->in[0], wanted, period, is_equal};
    }
    return (residue){0};
}

/* The residue of the only iterations in which the block does anything. */
static residue residue_of(const tr_block *block, const tr_node *loop) {
    TR_EACH (n, block) {
        if (tr_has(n, TR_PURE) || n->kind == TR_LOAD || n->kind == TR_VAR) continue;
        if (n->kind == TR_BLOCK && !n->next) return residue_of(&n->body, loop);
        if (n->kind != TR_IF) break;
        const tr_node *skip = n->body.first;
        if (skip && skip->kind == TR_EXIT && skip->target == block->owner)
            return find_residue(n->in[0], false, loop, 0);
        if (n->next || (n->body.first && n->other.first)) break;
        return find_residue(n->in[0], n->body.first != NULL, loop, 0);
    }
    return (residue){0};
}

/* The least k for which `k * period + offset` is at least `bound`. */
static tr_node *first_step_from(tr_builder *b, tr_node *bound, tr_node *offset, int period) {
    tr_node *is_past = tr_binary(b, TR_GT, tr_with_number(b, TR_AND, bound, period - 1), offset);
    return tr_binary(b, TR_ADD, tr_with_number(b, TR_FLOORDIV, bound, period),
                     tr_cast(b, TR_I32, is_past));
}

static void step_over(tr_ir *ir, tr_node *loop, residue r) {
    tr_add_remark(ir, loop, "it steps by %d, over the iterations that do nothing", r.period);
    tr_builder b = tr_before(ir, loop);
    tr_node *wanted = r.is_equal ? r.wanted : tr_with_number(&b, TR_XOR, r.wanted, 1);
    tr_node *zero = tr_number(&b, loop, 0);
    tr_node *offset = tr_binary(&b, TR_SUB, wanted, tr_index_at(&b, r.index, loop, zero));
    offset = tr_with_number(&b, TR_AND, offset, r.period - 1);
    tr_node *bounds[2];
    for (int i = 0; i < 2; i++) bounds[i] = first_step_from(&b, loop->in[i], offset, r.period);
    tr_node *can_hold = tr_with_number(&b, TR_LT, tr_as_unsigned(&b, wanted), r.period);
    bounds[1] = tr_select(&b, can_hold, bounds[1], bounds[0]);
    tr_node *steps = tr_clone_node(&b, loop, 2, bounds);
    tr_forget_end(steps);

    tr_builder inside = tr_at_end(ir, &steps->body);
    tr_node *index =
        tr_binary(&inside, TR_ADD, tr_with_number(&inside, TR_MUL, steps, r.period), offset);
    tr_replace(ir, r.test, tr_const(ir, TR_BOOL, (r.test->op == TR_EQ) == r.is_equal));
    tr_move_rest(&inside, loop->body.first);
    tr_replace(ir, loop, index);
}

void tr_step_over_residues(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) {
        tr_node *loop = all.items[i];
        if (loop->kind != TR_FOR || loop->type != TR_I32 || loop->loop.increment != 1 ||
            loop->loop.directions || tr_contains_any(&loop->body, TR_REPEATS))
            continue;
        residue r = residue_of(&loop->body, loop);
        if (r.test) step_over(ir, loop, r);
    }
}
