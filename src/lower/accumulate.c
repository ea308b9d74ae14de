/* Register promotion: gather the updates of one element in a variable, and apply them once.
 *     for j: out[i] += m[i, j]    =>    var t = 0; for j: t += m[i, j]; if t != 0: out[i] += t
 * The test compares with the identity. If they differ, an update ran, so its range check has
 * passed; if not, there is nothing to apply. */
#include "lower/lower.h"

#include "analysis/dependence.h"

/* Each sum may need a test at each other access, so unrolling could make very many. */
enum { MAX_WITNESSES = 256 };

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

static bool may_meet(const tr_ir *ir, const tr_node *n, const tr_node *update) {
    return tr_is_access(n) && !tr_are_apart(ir, n, update) && !is_neighbour(ir, n, update);
}

static bool may_see(const tr_ir *ir, const tr_node *n, const tr_node *update) {
    return may_meet(ir, n, update) &&
           (tr_commutes(n) != tr_commutes(update) || n->type != update->type);
}

/* In a parallel loop, only the iteration that made an update is sure to see it. So a sum that
 * rounds keeps its fixed order even beside accesses that may be to its element; see `settle`. */
static bool can_hide_from(const tr_node *n, const tr_node *update, const tr_node *loop) {
    tr_reducer reducer = tr_commutes(update);
    bool rounds = tr_is_float(update->type) && (reducer == TR_SUM || reducer == TR_PRODUCT);
    bool is_rival = n->kind == TR_ATOMIC && tr_has_invariant_indices(n, loop);
    return rounds && loop->loop.parallel && !loop->loop.may_meet && !is_rival &&
           !tr_is_in_while(n, loop);
}

static bool can_defer(const tr_ir *ir, const tr_node *update, const tr_node *loop, bool may_hide) {
    tr_reducer reducer = tr_commutes(update);
    if (!reducer || !tr_has_invariant_indices(update, loop)) return false;
    if (tr_is_float(update->type) && tr_keeps_order(loop, NULL)) return false;
    TR_EACH_INSIDE (n, &loop->body)
        if (may_see(ir, n, update) && !(may_hide && can_hide_from(n, update, loop))) return false;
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

/* An access that may be to the element of the accumulator with this index. */
typedef struct {
    tr_node *access;
    int accumulator;
} witness;

typedef TR_LIST(witness) witnesses;

/* Applies what has been gathered so far, if the access `n` turns out to be to the same element. */
static void settle(tr_ir *ir, const tr_accumulator *a, tr_node *n) {
    tr_builder b = tr_before(ir, n);
    tr_node *same = tr_const(ir, TR_BOOL, true);
    for (int axis = 0; !tr_layout_of(ir, n)->tangled && axis < n->access.buffer->rank; axis++) {
        tr_node *ours = tr_cast(&b, TR_I64, a->place.in[axis]);
        same = tr_binary(&b, TR_AND, same,
                         tr_binary(&b, TR_EQ, tr_cast(&b, TR_I64, n->in[axis]), ours));
    }
    b = tr_open_if(&b, same);
    tr_deposit(&b, a, tr_get(&b, a->var), false);
    tr_set(&b, a->var, tr_const(ir, a->var->type, tr_identity(a->reducer, a->var->type)));
}

/* Those before the first update, and before any inner loop around it, come too early to see one. */
static void find_witnesses(tr_ir *ir, tr_node *update, tr_node *loop, int index, witnesses *found) {
    tr_node *first = update;
    for (tr_node *n = update, *axis = tr_innermost_axis(loop); n != axis; n = tr_parent(n))
        if (tr_has(n, TR_REPEATS)) first = n;
    for (tr_node *n = first; n; n = tr_following(n, &loop->body))
        if (may_see(ir, n, update)) TR_PUSH(ir->cx, *found, (witness){n, index});
}

tr_accumulators tr_accumulate(tr_builder *b, tr_node *loop, int limit) {
    tr_accumulators all = {0};
    witnesses found = {0};
    TR_EACH_INSIDE (n, &loop->body) {
        if (all.count == limit || !can_defer(b->ir, n, loop, found.count < MAX_WITNESSES)) continue;
        tr_accumulator a = start_accumulator(b, n, loop->loop.parallel);
        tr_add_remark(b->ir, n, "'%s': a reduction (%s) in registers%s", a.var->var.name,
                      tr_reducer_name(a.reducer),
                      loop->loop.parallel
                          ? " and then a fixed tree, because all iterations update one place"
                          : ", because the place does not change in an inner loop");
        if (loop->loop.parallel) find_witnesses(b->ir, n, loop, all.count, &found);
        TR_EACH_INSIDE (other, &loop->body) {
            if (other->kind != TR_ATOMIC || !tr_same_indices(other, &a.place)) continue;
            a.place.access.exclusive &= other->access.exclusive;
            redirect(b->ir, other, a.var);
        }
        TR_PUSH(b->ir->cx, all, a);
    }
    for (int i = 0; i < found.count; i++)
        settle(b->ir, &all.items[found.items[i].accumulator], found.items[i].access);
    return all;
}

void tr_deposit(tr_builder *b, const tr_accumulator *a, tr_node *total, bool exclusive) {
    tr_builder then = tr_open_if(b, tr_is_not_identity(b, a->reducer, total));
    tr_node *update = tr_clone_node(&then, &a->place, a->place.count, a->place.in);
    update->op = tr_reducer_op(a->reducer);
    update->in[update->count - 1] = total;
    update->access.exclusive |= exclusive;
}

void tr_accumulate_around(tr_ir *ir, tr_node *loop, int limit) {
    tr_builder before = tr_before(ir, loop), after = tr_after(ir, loop);
    tr_accumulators all = tr_accumulate(&before, loop, limit);
    for (int i = 0; i < all.count; i++)
        tr_deposit(&after, &all.items[i], tr_get(&after, all.items[i].var), false);
}

/* Outermost first: that is where an element is applied least often. */
void tr_accumulate_in_inner_loops(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && !tr_escapes(n)) tr_accumulate_around(ir, n, TR_MAX_REDUCTIONS);
}
