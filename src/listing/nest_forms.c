/* Rewrite IR that is about to be printed, so that it reads as one would write it.
 *     (256 * o + n) // 32         =>  n // 32 + 8 * o
 *     for i in [0, 32), 8 lanes   =>  for i in [0, 4), with 8 * i + iota in its place
 *     c[i] = %1; d[i] = %1 + 1    =>  c[i] = %1; d[i] = c[i] + 1
 * Only arithmetic on indices is rearranged, never that on data. */
#include "listing/nest_text.h"

static void resolve_operands(tr_node *n) {
    for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
}

/* ---- Checks ---- */

static bool is_check(const tr_ir *ir, const tr_node *n) {
    if (n->kind != TR_IF || n->other.first || !n->body.first) return n->kind == TR_BOUNDS;
    const tr_node *only = n->body.first;
    return !only->next && tr_fails(ir, only) && !tr_fails_assertion(ir, only);
}

static void drop_checks(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++)
        if (is_check(ir, all.items[i])) tr_unlink(all.items[i]);
    tr_simplify(ir);
}

/* ---- Vectors ---- */

/* Whether all lanes take one path, and no variable is carried from one to the next. */
static bool reads_as_vectors(tr_ir *ir, const tr_node *loop) {
    bool *varies = TR_NEW(ir->cx, bool, ir->node_count);
    varies[loop->id] = true;
    TR_EACH_INSIDE (n, &loop->body) {
        varies[n->id] = n->kind == TR_GET && tr_within(n->target, loop);
        for (int i = 0; i < n->count; i++) varies[n->id] |= varies[n->in[i]->id];
        bool is_plain = n->kind == TR_FOR || n->kind == TR_IF ? !varies[n->id]
                        : tr_assigns(n)
                            ? tr_within(n->target, loop)
                            : tr_is_access(n) || n->kind == TR_VAR || !tr_is_statement(n);
        if (!is_plain) return false;
    }
    return true;
}

static void spell_out_lanes(tr_ir *ir, tr_node *loop) {
    int width = loop->loop.asked_lanes;
    tr_builder b = tr_before(ir, loop);
    tr_node *length = tr_binary(&b, TR_SUB, loop->in[1], loop->in[0]);
    tr_node *zero = tr_number(&b, loop, 0), *turn = zero;
    if (tr_most_trips(loop) > width || loop->loop.directions->threaded) {
        tr_node *last =
            tr_with_number(&b, TR_FLOORDIV, tr_with_number(&b, TR_SUB, length, 1), width);
        turn = tr_clone_node(&b, loop, 2, (tr_node *[]){zero, tr_with_number(&b, TR_ADD, last, 1)});
        turn->loop.asked_lanes = 0;
        b = tr_at_end(ir, &turn->body);
    }
    tr_node *done = tr_with_number(&b, TR_MUL, turn, width);
    tr_node *lanes = tr_with_number(&b, TR_MIN, tr_binary(&b, TR_SUB, length, done), width);
    tr_node *iota = TR_ADD_NODE(&b, TR_IOTA, loop->type, lanes);
    tr_node *index = tr_binary(&b, TR_ADD, tr_binary(&b, TR_ADD, done, loop->in[0]), iota);
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_VAR) n->note = iota;
    tr_move_rest(&b, loop->body.first);
    tr_replace(ir, loop, index);
}

/* Afterwards the note on a VAR is the IOTA of the vector loop that it was in, or NULL. */
static void spell_out_vectors(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) all.items[i]->note = NULL;
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (n->kind == TR_FOR && n->loop.asked_lanes > 1 && reads_as_vectors(ir, n))
            spell_out_lanes(ir, n);
    }
}

/* ---- Indices ---- */

/* tr_binary would fold the terms back into its own order. */
static tr_node *operation(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    tr_node *n = TR_ADD_NODE(b, TR_OP, x->type, x, y);
    n->op = op;
    return n;
}

static tr_node *whole_number(tr_builder *b, int64_t value) {
    return tr_const(b->ir, TR_I64, (tr_bits)value);
}

static int rank_of(struct tr_term term) {
    return term.atom->kind == TR_IOTA ? 4 : 2 * (term.factor < 0) + (term.atom->kind == TR_FOR);
}

static bool comes_first(struct tr_term x, struct tr_term y) {
    if (rank_of(x) != rank_of(y)) return rank_of(x) < rank_of(y);
    if (x.factor != y.factor) return (x.factor > y.factor) == (x.factor > 0);
    return x.atom->id < y.atom->id;
}

static tr_node *add_term(tr_builder *b, tr_node *sum, struct tr_term term) {
    bool subtracts = sum && term.factor < 0 && term.atom->kind != TR_IOTA;
    int64_t factor = subtracts ? -term.factor : term.factor;
    tr_node *product =
        factor == 1 ? term.atom : operation(b, TR_MUL, term.atom, whole_number(b, factor));
    return sum ? operation(b, subtracts ? TR_SUB : TR_ADD, sum, product) : product;
}

static tr_node *add_constant(tr_builder *b, tr_node *sum, int64_t *constant) {
    int64_t value = *constant;
    *constant = 0;
    if (!value) return sum;
    return sum ? operation(b, TR_ADD, sum, whole_number(b, value)) : whole_number(b, value);
}

static tr_node *ordered_sum(tr_builder *b, tr_linear x) {
    tr_node *sum = NULL;
    while (x.count) {
        int first = 0;
        for (int i = 1; i < x.count; i++)
            if (comes_first(x.terms[i], x.terms[first])) first = i;
        struct tr_term term = x.terms[first];
        x.terms[first] = x.terms[--x.count];
        if (term.atom->kind == TR_IOTA || (!sum && term.factor < 0))
            sum = add_constant(b, sum, &x.constant);
        sum = add_term(b, sum, term);
    }
    sum = add_constant(b, sum, &x.constant);
    return sum ? sum : whole_number(b, 0);
}

/* (d * q + r) // d is q + r // d, and (d * q + r) % d is r % d. */
static tr_node *divided(tr_builder *b, tr_node *n) {
    int64_t divisor = (int64_t)n->in[1]->bits;
    tr_linear quotient, rest = tr_linear_divide(tr_linear_of(n->in[0]), divisor, &quotient);
    if (!tr_is_known(&rest)) return n;
    bool is_small = tr_lower_bound(rest) >= 0 && tr_upper_bound(rest) < divisor;
    if (is_small) return ordered_sum(b, n->op == TR_MOD ? rest : quotient);
    tr_node *part = operation(b, n->op, ordered_sum(b, rest), n->in[1]);
    if (n->op == TR_MOD) return part;
    quotient = tr_linear_sum(quotient, 1, tr_linear_of(part));
    return tr_is_known(&quotient) ? ordered_sum(b, quotient) : n;
}

static tr_node *extreme(tr_node *n) {
    tr_node *x = n->in[0], *y = n->in[1];
    /* tr_build_saturated's limits. */
    if (tr_is_int(y, n->op == TR_MIN ? INT32_MAX : INT32_MIN)) return x;
    if (tr_is_at_most(tr_linear_of(x), tr_linear_of(y))) return n->op == TR_MIN ? x : y;
    if (tr_is_at_most(tr_linear_of(y), tr_linear_of(x))) return n->op == TR_MIN ? y : x;
    return n;
}

/* Splitting leaves tests such as `x < min(y, z)`, of which a part often holds already. */
static tr_node *simpler_test(tr_builder *b, tr_node *n) {
    tr_node *x = n->in[0], *y = n->in[1];
    if (n->op == TR_EQ && tr_is_op(x, TR_MIN) && tr_same(x->in[1], y))
        return tr_binary(b, TR_GE, x->in[0], y);
    if (n->op != TR_LT) return n;
    tr_linear next = tr_linear_plus(tr_linear_of(x), 1);
    if (tr_is_at_most(next, tr_linear_of(y))) return tr_const(b->ir, TR_BOOL, 1);
    for (int side = 0; side < 2 && tr_is_op(y, TR_MIN); side++)
        if (tr_is_at_most(next, tr_linear_of(y->in[side])))
            return tr_binary(b, TR_LT, x, y->in[!side]);
    return n;
}

static tr_node *simpler_conjunction(tr_node *n) {
    enum { MAX_SEARCHED = 16 };
    tr_node *x = n->in[0], *y = n->in[1];
    if (tr_is_int(x, 1)) return y;
    for (int i = 0; i < MAX_SEARCHED && tr_is_op(x, TR_AND) && x->in[1] != y; i++) x = x->in[0];
    bool is_known = tr_is_int(y, 1) || x == y || (tr_is_op(x, TR_AND) && x->in[1] == y);
    return is_known ? n->in[0] : n;
}

static tr_node *simpler_index(tr_builder *b, tr_node *n) {
    if (tr_op_has(n->op, TR_COMPARES)) return simpler_test(b, n);
    if (!tr_is_index_type(n->type)) return n;
    if (n->op == TR_CAST) return n->in[0];
    if (n->op == TR_MIN || n->op == TR_MAX) return extreme(n);
    if (n->op == TR_FLOORDIV || n->op == TR_MOD)
        return n->in[1]->kind == TR_CONST && (int64_t)n->in[1]->bits > 0 ? divided(b, n) : n;
    tr_linear x = tr_linear_of(n);
    return tr_factor_of(&x, n) ? n : ordered_sum(b, x);
}

static bool works_on_indices(const tr_node *n) {
    for (int i = 0; i < n->count; i++) {
        const tr_node *x = n->in[i];
        bool is_given = !x->block || x->kind == TR_FOR || x->kind == TR_IOTA;
        if (!tr_is_index_type(x->type) || !(is_given || (x->kind == TR_OP && x->note)))
            return false;
    }
    return n->kind == TR_OP;
}

/* A test that holds, or a producer's loop that compute_at has narrowed to one element. */
static bool runs_once(tr_node *n) {
    if (n->kind != TR_FOR) return n->kind == TR_IF && tr_is_int(n->in[0], 1);
    tr_linear length = tr_linear_difference(n->in[1], n->in[0]);
    return n->in[0]->kind != TR_CONST && !length.count && length.constant == 1;
}

/* Leaves a note on the operators that work only on loops' variables, extents and arguments. */
static void simplify_indices(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        resolve_operands(n);
        if (n->kind == TR_OP) n->note = NULL;
        if (tr_is_op(n, TR_AND) && n->type == TR_BOOL && simpler_conjunction(n) != n)
            tr_replace(ir, n, simpler_conjunction(n));
        if (runs_once(n)) {
            tr_builder after = tr_after(ir, n);
            tr_move_rest(&after, n->body.first);
            tr_replace(ir, n, n->in[0]);
        }
        if (!works_on_indices(n)) continue;
        tr_builder b = tr_before(ir, n);
        const tr_node *before = n->previous;
        tr_node *simpler = simpler_index(&b, n);
        for (tr_node *made = n; made != before; made = made->previous)
            made->note = tr_is_float(made->type) ? NULL : made;
        if (simpler != n) tr_replace(ir, n, simpler);
    }
}

/* ---- Stored values ---- */

/* The simplifier hands a stored value straight to a later load. This puts the load back. */
static void read_stored_values(tr_ir *ir) {
    int known = ir->node_count;
    tr_node **loads = TR_NEW(ir->cx, tr_node *, known);
    TR_EACH_INSIDE (n, &ir->body) {
        for (int i = 0; n->id < known && i < n->count; i++) {
            tr_node *load = loads[n->in[i]->id];
            if (load && tr_statement_in(load->block, n)) n->in[i] = load;
        }
        tr_node *value = n->kind == TR_STORE ? tr_operand_value(n) : NULL;
        if (!value || value->id >= known) continue;
        if (value->kind != TR_LOAD && (value->kind != TR_OP || value->note)) continue;
        tr_builder b = tr_after(ir, n);
        loads[value->id] = tr_access_at(&b, TR_LOAD, n->access.buffer, n->in, NULL);
    }
}

void tr_make_readable(tr_ir *ir) {
    drop_checks(ir);
    spell_out_vectors(ir);
    simplify_indices(ir);
    read_stored_values(ir);
}
