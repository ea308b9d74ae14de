/* accumulate.c: gather the updates of one element in a variable, and apply them once.
 *     for j: out[i] += m[i, j]    =>    var t = 0; for j: t += m[i, j]; if t != 0: out[i] += t
 * The test compares with the identity. If they differ, an update ran, so its range check has
 * passed; if not, there is nothing to apply. */
#include "lower/lower.h"

#include "analysis/dependence.h"

static const tr_node *without_offset(const tr_node *index) {
    return tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST ? index->in[0] : index;
}

/* As `out[k + 1]` is to `out[k]`, if `k` does not change. */
static bool is_neighbour(const tr_ir *ir, const tr_node *n, const tr_node *update) {
    if (n->access.buffer != update->access.buffer || tr_layout_of(ir, n)->tangled) return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        const tr_node *x = n->in[axis], *y = update->in[axis];
        if (without_offset(x) != without_offset(y) || x == y) continue;
        if (x == without_offset(y) || y == without_offset(x) || !tr_same(x->in[1], y->in[1]))
            return true;
    }
    return false;
}

static bool can_defer(const tr_ir *ir, const tr_node *update, const tr_node *loop) {
    tr_reducer reducer = tr_commutes(update);
    if (!reducer || !tr_has_invariant_indices(update, loop)) return false;
    if (tr_is_float(update->type) && tr_keeps_order(loop, NULL)) return false;
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_is_access(n) || tr_are_apart(ir, n, update) || is_neighbour(ir, n, update))
            continue;
        if (tr_commutes(n) != reducer || n->type != update->type) return false;
    }
    return true;
}

static tr_accumulator start_accumulator(tr_builder *b, const tr_node *update, bool is_long) {
    tr_reducer reducer = tr_commutes(update);
    tr_type type = is_long && update->type == TR_F16 ? TR_F32 : update->type;
    is_long &= reducer == TR_SUM && update->type == TR_F32;
    if (is_long) type = TR_F64;
    tr_node *var = tr_variable(b, update->access.buffer->name,
                               tr_const(b->ir, type, tr_identity(reducer, type)));
    var->var.role = is_long ? TR_LONG_SUM : TR_LOCAL;
    return (tr_accumulator){var, reducer, *update};
}

static void redirect(tr_ir *ir, tr_node *update, tr_node *var) {
    tr_builder b = tr_before(ir, update);
    tr_node *term = tr_cast(&b, var->type, tr_operand_value(update));
    tr_set(&b, var, tr_binary(&b, update->op, tr_get(&b, var), term));
    tr_replace(ir, update, NULL);
}

tr_accumulators tr_accumulate(tr_builder *b, tr_node *loop, int limit) {
    tr_accumulators all = {0};
    TR_EACH_INSIDE (n, &loop->body) {
        if (all.count == limit || !can_defer(b->ir, n, loop)) continue;
        tr_accumulator a = start_accumulator(b, n, loop->loop.parallel);
        tr_add_remark(b->ir, n, "'%s': a reduction (%s) in registers%s", a.var->var.name,
                      tr_reducer_name(a.reducer),
                      loop->loop.parallel
                          ? " and then a fixed tree, because all iterations update one place"
                          : ", because the place does not change in an inner loop");
        TR_EACH_INSIDE (other, &loop->body) {
            if (other->kind != TR_ATOMIC || !tr_same_indices(other, &a.place)) continue;
            a.place.access.exclusive &= other->access.exclusive;
            redirect(b->ir, other, a.var);
        }
        TR_PUSH(b->ir->cx, all, a);
    }
    return all;
}

void tr_deposit(tr_builder *b, const tr_accumulator *a, tr_node *total, bool exclusive) {
    tr_builder then = tr_open_if(b, tr_is_not_identity(b, a->reducer, total));
    tr_node *update = tr_clone_node(&then, &a->place, a->place.count, a->place.in);
    update->op = tr_reducer_op(a->reducer);
    update->in[update->count - 1] = total;
    update->access.exclusive |= exclusive;
}

static void accumulate_in_block(tr_ir *ir, tr_block *block) {
    TR_EACH (n, block) {
        /* Outermost first: that is where an element is applied least often. */
        if (n->kind == TR_FOR && !tr_escapes(n)) {
            tr_builder before = tr_before(ir, n), after = tr_after(ir, n);
            tr_accumulators all = tr_accumulate(&before, n, TR_MAX_REDUCTIONS);
            for (int i = 0; i < all.count; i++)
                tr_deposit(&after, &all.items[i], tr_get(&after, all.items[i].var), false);
        }
        accumulate_in_block(ir, &n->body);
        accumulate_in_block(ir, &n->other);
    }
}

void tr_accumulate_in_inner_loops(tr_ir *ir) { accumulate_in_block(ir, &ir->body); }
