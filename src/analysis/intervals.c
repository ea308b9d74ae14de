#include "analysis/intervals.h"

enum { MAX_OPS = 100000 };

static tr_range range_of(tr_prover *p, const tr_node *n, int depth);

/* Intervals are of int64_t, so that a u64 is followed only through what keeps it small. */
static tr_interval limits_of(tr_type type) {
    if (type == TR_U64) type = TR_I64;
    return (tr_interval){(int64_t)tr_type_min(type), (int64_t)tr_type_max(type)};
}

tr_range tr_add_proof_op(tr_prover *p, tr_proof_op op, bool informed) {
    TR_PUSH(p->ir->cx, p->ops, op);
    return (tr_range){p->ops.count - 1, informed};
}

tr_range tr_combine_ranges(tr_prover *p, tr_proof_op_kind kind, tr_type type, tr_range a,
                           tr_range b) {
    bool narrows = kind >= TR_PROOF_BELOW || kind == TR_PROOF_AND || kind == TR_PROOF_MIN ||
                   kind == TR_PROOF_MAX || kind == TR_PROOF_MOD || kind == TR_PROOF_SHR;
    bool informed = narrows ? a.informed || b.informed : a.informed && b.informed;
    return tr_add_proof_op(p, (tr_proof_op){kind, a.op, b.op, limits_of(type)},
                           informed || type < TR_I32);
}

tr_range tr_just_number(tr_prover *p, int64_t value) {
    return tr_add_proof_op(p, (tr_proof_op){TR_PROOF_RANGE, .range = {value, value}}, true);
}

static tr_range anything(tr_prover *p, tr_type type) {
    return tr_add_proof_op(p, (tr_proof_op){TR_PROOF_RANGE, .range = limits_of(type)},
                           type < TR_I32);
}

static tr_range from_slot(tr_prover *p, int slot) {
    int i = 0;
    while (i < p->slots.count && p->slots.items[i] != slot) i++;
    if (i == p->slots.count) TR_PUSH(p->ir->cx, p->slots, slot);
    return tr_add_proof_op(p, (tr_proof_op){TR_PROOF_SLOT, .a = slot}, true);
}

static void assume(tr_prover *p, const tr_node *condition, bool truth, int depth) {
    static const struct {
        tr_op op, opposite;
        tr_proof_op_kind left, right;
    } relations[] = {{TR_LT, TR_GE, TR_PROOF_BELOW, TR_PROOF_ABOVE},
                     {TR_LE, TR_GT, TR_PROOF_AT_MOST, TR_PROOF_AT_LEAST},
                     {TR_GT, TR_LE, TR_PROOF_ABOVE, TR_PROOF_BELOW},
                     {TR_GE, TR_LT, TR_PROOF_AT_LEAST, TR_PROOF_AT_MOST},
                     {TR_EQ, TR_NE, TR_PROOF_AT_MOST, TR_PROOF_AT_LEAST},
                     {TR_EQ, TR_NE, TR_PROOF_AT_LEAST, TR_PROOF_AT_MOST},
                     {TR_NE, TR_EQ, TR_PROOF_UNEQUAL, TR_PROOF_UNEQUAL}};
    if (condition->kind != TR_OP || depth == TR_MAX_PROOF_DEPTH / 2) return;
    const tr_node *x = condition->in[0], *y = condition->in[condition->count - 1];
    if (condition->op == TR_NOT) assume(p, x, !truth, depth + 1);
    if (condition->op == (truth ? TR_AND : TR_OR)) {
        assume(p, x, truth, depth + 1);
        assume(p, y, truth, depth + 1);
    }
    for (int i = 0; i < TR_COUNT(relations) && tr_is_integer(x->type) && x->type != TR_U64; i++) {
        if (condition->op != (truth ? relations[i].op : relations[i].opposite)) continue;
        TR_PUSH(p->ir->cx, p->guards, (tr_guard){x, y, relations[i].left, false});
        TR_PUSH(p->ir->cx, p->guards, (tr_guard){y, x, relations[i].right, false});
        p->epoch++;
    }
}

void tr_drop_guards(tr_prover *p, int count) {
    p->epoch += p->guards.count != count;
    p->guards.count = count;
}

static tr_range range_of_arm(tr_prover *p, const tr_node *select, bool truth, int depth) {
    int guards = p->guards.count;
    assume(p, select->in[0], truth, 0);
    tr_range r = range_of(p, select->in[truth ? 1 : 2], depth);
    tr_drop_guards(p, guards);
    return r;
}

static tr_range range_of_op(tr_prover *p, const tr_node *n, int depth) {
    static const tr_proof_op_kind kinds[TR_OP_COUNT] = {
        [TR_ADD] = TR_PROOF_ADD, [TR_SUB] = TR_PROOF_SUB,      [TR_MUL] = TR_PROOF_MUL,
        [TR_MOD] = TR_PROOF_MOD, [TR_FLOORDIV] = TR_PROOF_DIV, [TR_SHR] = TR_PROOF_SHR,
        [TR_AND] = TR_PROOF_AND, [TR_MIN] = TR_PROOF_MIN,      [TR_MAX] = TR_PROOF_MAX,
        [TR_ABS] = TR_PROOF_ABS, [TR_CAST] = TR_PROOF_CAST,    [TR_NEG] = TR_PROOF_SUB,
        [TR_SHL] = TR_PROOF_SHL, [TR_XOR] = TR_PROOF_XOR};
    if (n->type == TR_U64 && n->op != TR_MOD && n->op != TR_AND) return anything(p, n->type);
    if (n->op == TR_SELECT) {
        tr_range yes = range_of_arm(p, n, true, depth + 3);
        return tr_combine_ranges(p, TR_PROOF_EITHER, n->type, yes,
                                 range_of_arm(p, n, false, depth + 3));
    }
    if (!kinds[n->op] || tr_is_float(n->in[0]->type)) return anything(p, n->type);
    tr_range left = n->op == TR_NEG ? tr_just_number(p, 0) : range_of(p, n->in[0], depth);
    return tr_combine_ranges(p, kinds[n->op], n->type, left,
                             range_of(p, n->in[n->count - 1], depth));
}

static tr_range unguarded_range(tr_prover *p, const tr_node *n, int depth) {
    switch (n->kind) {
    case TR_CONST: return tr_just_number(p, (int64_t)n->bits);
    case TR_PARAM: return from_slot(p, n->param.slot);
    case TR_EXTENT: return from_slot(p, n->access.buffer->slot + 1 + n->access.axis);
    case TR_OP: return range_of_op(p, n, depth);
    case TR_FOR: {
        tr_range begin = range_of(p, n->in[0], depth);
        return tr_combine_ranges(p, TR_PROOF_LOOP, n->type, begin, range_of(p, n->in[1], depth));
    }
    default: return anything(p, n->type);
    }
}

static tr_range range_of(tr_prover *p, const tr_node *n, int depth) {
    if (p->memos[n->id].epoch == p->epoch) return p->memos[n->id].range;
    if (depth >= TR_MAX_PROOF_DEPTH || p->ops.count > MAX_OPS) return anything(p, n->type);
    tr_range r = unguarded_range(p, n, depth + 1);
    for (int i = 0; i < p->guards.count && n->kind != TR_CONST; i++) {
        tr_guard g = p->guards.items[i];
        if (g.value != n || g.busy) continue;
        /* Guards come in pairs, each of which mentions the other's value. */
        p->guards.items[i].busy = p->guards.items[i ^ 1].busy = true;
        tr_range limit = range_of(p, g.limit, depth + 1);
        p->guards.items[i].busy = p->guards.items[i ^ 1].busy = false;
        if (limit.informed) r = tr_combine_ranges(p, g.relation, n->type, r, limit);
    }
    p->memos[n->id] = (struct tr_memo){p->epoch, r};
    return r;
}

tr_range tr_range_of(tr_prover *p, const tr_node *n) { return range_of(p, n, 0); }

void tr_assume(tr_prover *p, const tr_node *condition, bool truth) {
    assume(p, condition, truth, 0);
}

tr_prover *tr_new_prover(const tr_ir *ir) {
    tr_prover p = {ir, .memos = TR_NEW(ir->cx, struct tr_memo, ir->node_count), .epoch = 1};
    return tr_copy(ir->cx, &p, sizeof p);
}

/* `max(x, 0)` is informed, but only of how small it can be. */
static bool has_upper_limit(tr_prover *p, const tr_node *n) {
    if (tr_is_op(n, TR_CAST) && n->type >= TR_I32 && tr_is_integer(n->in[0]->type))
        return has_upper_limit(p, n->in[0]);
    bool has_floor = tr_is_op(n, TR_MAX) && n->in[1]->kind == TR_CONST;
    return has_floor ? has_upper_limit(p, n->in[0]) : tr_range_of(p, n).informed;
}

tr_proof tr_bound_values(const tr_ir *ir, tr_node *const *values, int count, int *ops) {
    tr_prover *p = tr_new_prover(ir);
    for (int i = 0; i < count; i++) {
        ops[i] = has_upper_limit(p, values[i]) ? tr_range_of(p, values[i]).op : -1;
    }
    return (tr_proof){p->ops.items, p->ops.count, 0};
}
