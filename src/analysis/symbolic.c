/* As in linear.h, sums of signed indices are taken not to wrap. */
#include "analysis/symbolic.h"

enum {
    MAX_VISITS = 3000, /* Of nodes, for one pair of accesses. */
    MAX_DEPTH = 40,
    MAX_FACTOR = 1 << 20, /* A larger one could wrap without passing through a range check. */
    SMALL_FACTOR = 64,    /* With a larger one, a hash such as `i * 7919 % n` may really wrap. */
};

static const tr_sum ZERO, LOST = {.is_lost = true};

static tr_formula holds(tr_iterations *it, const tr_node *condition, bool truth, int iteration);
static tr_formula is_reached(tr_iterations *it, const tr_node *n, const tr_block *from, bool truth,
                             int iteration);

static const tr_origin *origin_of(const tr_iterations *it, const tr_node *n) {
    return &it->origins->of[n->id];
}

static bool is_shared(const tr_iterations *it, const tr_node *n) {
    return origin_of(it, n)->changes < it->level;
}

static bool is_spent(tr_iterations *it) {
    return ++it->visits > MAX_VISITS || it->depth > MAX_DEPTH;
}

static tr_wide constant_of(const tr_node *n) { return tr_bits_int(n->type, n->bits); }

static tr_formula is_between(tr_iterations *it, tr_sum begin, tr_sum x, tr_sum end) {
    return tr_both(it->solver, tr_is_at_least(it->solver, x, begin),
                   tr_is_less(it->solver, x, end));
}

static void state(tr_iterations *it, tr_formula fact) {
    it->facts = tr_both(it->solver, it->facts, fact);
}

/* Both of `a` and `b` or, if not `truth`, either. */
static tr_formula join(tr_iterations *it, bool truth, tr_formula a, tr_formula b) {
    return truth ? tr_both(it->solver, a, b) : tr_either(it->solver, a, b);
}

static tr_formula choice(tr_iterations *it, const tr_formula *tests, const tr_formula *outcomes) {
    return tr_either(it->solver, tr_both(it->solver, tests[0], outcomes[0]),
                     tr_both(it->solver, tests[1], outcomes[1]));
}

/* ---- Unknowns ---- */

/* Two loads of one element that the loop never writes may be two nodes. */
static bool is_same_value(const tr_iterations *it, const tr_node *a, const tr_node *b) {
    if (!a || !b) return a == b;
    const tr_node *loop = it->origins->loop;
    return tr_same(a, b) ||
           (a->kind == TR_LOAD && b->kind == TR_LOAD && tr_within(a, loop) && tr_within(b, loop) &&
            origin_of(it, a)->changes < TR_ANYWHERE && tr_same_indices(a, b));
}

static int find_unknown(tr_iterations *it, tr_symbol wanted, bool *is_new) {
    if (wanted.node && is_shared(it, wanted.node)) wanted.iteration = 0;
    *is_new = false;
    for (int u = 1; u <= it->last_symbol; u++) {
        const tr_symbol *s = &it->symbols[u];
        if (s->role == wanted.role && s->iteration == wanted.iteration &&
            s->unknown == wanted.unknown && s->multiplier == wanted.multiplier &&
            is_same_value(it, s->node, wanted.node) &&
            is_same_value(it, s->divisor, wanted.divisor))
            return u;
    }
    if (it->last_symbol == TR_MAX_UNKNOWNS - 1) return 0;
    *is_new = true;
    it->symbols[++it->last_symbol] = wanted;
    return it->last_symbol;
}

static void define(tr_iterations *it, const tr_node *n, tr_sum value, int iteration);

static int unknown_for(tr_iterations *it, const tr_node *n, int iteration) {
    bool is_new;
    int u = find_unknown(it, (tr_symbol){TR_VALUE_OF, n, .iteration = iteration}, &is_new);
    it->depth++;
    if (is_new && !is_spent(it)) define(it, n, tr_sum_unknown(u), iteration);
    it->depth--;
    return u;
}

/* ---- Products and quotients ---- */

static tr_sum product(tr_iterations *it, tr_sum x, const tr_node *shared) {
    if (x.is_lost) return x;
    if (shared->kind == TR_CONST) return tr_sum_times(constant_of(shared), x);
    if (tr_is_op(shared, TR_MUL) && shared->in[1]->kind == TR_CONST && shared->type >= TR_I32)
        return tr_sum_times(constant_of(shared->in[1]), product(it, x, shared->in[0]));
    int multiplier = unknown_for(it, shared, 0);
    tr_sum sum = tr_sum_times(x.of[0], tr_sum_unknown(multiplier));
    for (int u = 1; u < TR_MAX_UNKNOWNS; u++) {
        tr_symbol part = {TR_PRODUCT_OF, .unknown = u, .multiplier = multiplier};
        if (x.of[u])
            sum = tr_sum_add(sum, x.of[u], tr_sum_unknown(find_unknown(it, part, &(bool){0})));
    }
    return sum;
}

static bool may_be_a_hash(const tr_iterations *it, const tr_node *n, const tr_sum *x) {
    tr_wide most = x->of[0] < 0 ? -(tr_wide)x->of[0] : x->of[0];
    for (int u = 1; u <= it->last_symbol; u++) {
        const tr_node *loop = it->symbols[u].role == TR_VALUE_OF ? it->symbols[u].node : NULL;
        tr_wide factor = x->of[u] < 0 ? -x->of[u] : x->of[u];
        if (factor <= SMALL_FACTOR) continue;
        if (!loop || loop->kind != TR_FOR || loop->in[0]->kind != TR_CONST ||
            loop->in[1]->kind != TR_CONST)
            return n->type != TR_I64;
        most += factor * TR_MAX(constant_of(loop->in[1]), -constant_of(loop->in[0]));
    }
    return most > tr_type_max(n->type);
}

/* By a constant, or else by a shared node. The quotient rounds down. */
static void divide(tr_iterations *it, const tr_node *dividend, const tr_node *divisor,
                   tr_wide constant, int iteration, tr_sum *quotient, tr_sum *remainder) {
    tr_sum x = tr_value_in(it, dividend, iteration);
    bool keeps_low_bits = constant && !(constant & (constant - 1)), is_new;
    if (!keeps_low_bits && may_be_a_hash(it, dividend, &x)) x = LOST;
    tr_symbol symbol = {TR_QUOTIENT_OF, dividend, constant ? NULL : divisor, iteration,
                        .multiplier = (int)constant};
    *quotient = tr_sum_unknown(find_unknown(it, symbol, &is_new));
    *remainder = tr_sum_add(
        x, -1, constant ? tr_sum_times(constant, *quotient) : product(it, *quotient, divisor));
    if (!is_new) return;
    tr_sum size = constant ? tr_sum_constant(constant) : tr_value_in(it, divisor, 0);
    /* Parity decides most colourings, and elimination alone would blur it. */
    tr_formula fits = constant == 2 ? tr_either(it->solver, tr_is_number(it->solver, *remainder, 0),
                                                tr_is_number(it->solver, *remainder, 1))
                                    : is_between(it, ZERO, *remainder, size);
    state(it, tr_either(it->solver, fits, tr_is_at_least(it->solver, ZERO, size)));
}

/* The constant that a division, a shift or a mask divides by, or 0. */
static tr_wide constant_divisor(const tr_node *n) {
    tr_wide y = n->in[1]->kind == TR_CONST ? constant_of(n->in[1]) : -1;
    if (n->op == TR_SHR) y = y >= 0 && y < 31 ? 1 << y : 0;
    if (n->op == TR_AND) y = y & (y + 1) ? 0 : y + 1;
    return y > 0 && y <= INT32_MAX ? y : 0;
}

static tr_sum value_of_division(tr_iterations *it, const tr_node *n, int iteration) {
    tr_wide constant = constant_divisor(n);
    bool is_plain = n->op != TR_SHR && n->op != TR_AND && n->in[1]->kind != TR_CONST;
    if (!constant && !(is_plain && is_shared(it, n->in[1]) && !is_shared(it, n))) return LOST;
    tr_sum quotient, remainder;
    divide(it, n->in[0], n->in[1], constant, iteration, &quotient, &remainder);
    return n->op == TR_FLOORDIV || n->op == TR_SHR || n->op == TR_RAW_DIV ? quotient : remainder;
}

/* ---- Values ---- */

/* As if no type had limits; lost if the operator is not of those that give a sum. */
static tr_sum exact_value(tr_iterations *it, const tr_node *n, int iteration) {
    const tr_node *x = n->in[0], *y = n->in[n->count - 1];
    switch (n->op) {
    case TR_ADD:
    case TR_SUB: {
        tr_sum left = tr_value_in(it, x, iteration);
        return tr_sum_add(left, n->op == TR_ADD ? 1 : -1, tr_value_in(it, y, iteration));
    }
    case TR_NEG: return tr_sum_times(-1, tr_value_in(it, x, iteration));
    case TR_CAST: return tr_value_in(it, x, iteration);
    case TR_SHL:
        if (y->kind != TR_CONST || y->bits > 30) return LOST;
        return tr_sum_times(1 << y->bits, tr_value_in(it, x, iteration));
    case TR_MUL:
        if (y->kind != TR_CONST && is_shared(it, x) == is_shared(it, y)) return LOST;
        return is_shared(it, y) ? product(it, tr_value_in(it, x, iteration), y)
                                : product(it, tr_value_in(it, y, iteration), x);
    case TR_FLOORDIV:
    case TR_MOD:
    case TR_SHR:
    case TR_AND: return value_of_division(it, n, iteration);
    default: return LOST;
    }
}

static bool is_division(const tr_node *n) {
    return n->op == TR_FLOORDIV || n->op == TR_MOD || n->op == TR_SHR || n->op == TR_AND;
}

static bool may_wrap(const tr_node *n) {
    tr_type from = n->in[0]->type;
    if (n->op != TR_CAST) return !is_division(n) && n->type != TR_I32 && n->type != TR_I64;
    return tr_type_min(from) < tr_type_min(n->type) || tr_type_max(from) > tr_type_max(n->type);
}

static bool has_large_factor(const tr_sum *x) {
    for (int u = 1; u < TR_MAX_UNKNOWNS; u++)
        if (x->of[u] > MAX_FACTOR || x->of[u] < -MAX_FACTOR) return true;
    return false;
}

tr_sum tr_value_in(tr_iterations *it, const tr_node *n, int iteration) {
    if (tr_is_float(n->type)) return LOST;
    if (n->kind == TR_CONST) return tr_sum_constant(constant_of(n));
    bool is_sum = n->kind == TR_OP && n->type != TR_BOOL && !tr_is_float(n->in[0]->type) &&
                  !may_wrap(n) && !(is_division(n) && is_shared(it, n)) && !is_spent(it);
    it->depth++;
    tr_sum sum = is_sum ? exact_value(it, n, iteration) : LOST;
    it->depth--;
    if (!sum.is_lost && (n->type != TR_I32 || !has_large_factor(&sum))) return sum;
    return tr_sum_unknown(unknown_for(it, n, iteration));
}

/* ---- What defines an unknown ---- */

static tr_formula equals(tr_iterations *it, tr_sum value, const tr_node *n, int iteration) {
    if (n->type != TR_BOOL) return tr_is_exactly(it->solver, value, tr_value_in(it, n, iteration));
    tr_formula tests[] = {holds(it, n, false, iteration), holds(it, n, true, iteration)};
    return choice(
        it, tests,
        (tr_formula[]){tr_is_number(it->solver, value, 0), tr_is_number(it->solver, value, 1)});
}

/* A variable holds what the last assignment that ran gave it, unless a loop repeats one. */
static tr_formula is_last_assigned(tr_iterations *it, const tr_node *get, tr_sum value,
                                   int iteration) {
    const tr_node *var = get->target;
    const tr_nodes *sets = &origin_of(it, var)->sets;
    tr_formula so_far = tr_is_number(it->solver, value, 0);
    if (!tr_within(var, it->origins->loop)) return TR_TRUE;
    for (int i = 0; i < sets->count; i++) {
        const tr_node *set = sets->items[i];
        if (tr_loop_around(set) != tr_loop_around(var) || is_spent(it)) return TR_TRUE;
        if (origin_of(it, set)->order > origin_of(it, get)->order) continue;
        tr_formula tests[] = {is_reached(it, set, var->block, false, iteration),
                              is_reached(it, set, var->block, true, iteration)};
        so_far =
            choice(it, tests, (tr_formula[]){so_far, equals(it, value, set->in[0], iteration)});
    }
    return so_far;
}

static tr_formula is_extreme(tr_iterations *it, tr_op op, tr_sum value, tr_sum x, tr_sum y) {
    tr_solver *s = it->solver;
    tr_formula tests[] = {tr_is_at_least(s, x, y), tr_is_less(it->solver, x, y)};
    return choice(it, tests,
                  (tr_formula[]){tr_is_exactly(s, value, op == TR_MAX ? x : y),
                                 tr_is_exactly(s, value, op == TR_MAX ? y : x)});
}

/* An exclusive or with a shared mask pairs the integers off, and `& 1` of any is that of a sum. */
static tr_formula is_partner(tr_iterations *it, const tr_node *n, tr_sum value, int iteration) {
    tr_solver *s = it->solver;
    tr_sum sum =
        tr_sum_add(tr_value_in(it, n->in[0], iteration), 1, tr_value_in(it, n->in[1], iteration));
    tr_symbol common = {TR_QUOTIENT_OF, n, n, iteration};
    tr_sum carries = tr_sum_unknown(find_unknown(it, common, &(bool){0}));
    tr_formula known = tr_is_exactly(s, tr_sum_add(value, 2, carries), sum);
    if (is_shared(it, n->in[0]) == is_shared(it, n->in[1]) || !iteration) return known;
    const tr_node *moving = n->in[is_shared(it, n->in[0])];
    tr_sum own = tr_value_in(it, moving, 1);
    tr_sum others[] = {tr_value_in(it, moving, 0), tr_value_in(it, n, 0)};
    for (int k = 0; k < 2; k++) {
        tr_formula same[2], differs[2];
        for (int side = 0; side < 2; side++) {
            tr_sum ours = side ? value : own, theirs = others[k != side];
            same[side] = tr_is_exactly(s, ours, theirs);
            differs[side] = tr_either(s, tr_is_less(it->solver, ours, theirs),
                                      tr_is_less(it->solver, theirs, ours));
        }
        known =
            tr_both(s, known,
                    tr_either(s, tr_both(s, same[0], same[1]), tr_both(s, differs[0], differs[1])));
    }
    return known;
}

static tr_formula is_result(tr_iterations *it, const tr_node *n, tr_sum value, int iteration) {
    tr_solver *s = it->solver;
    const tr_node *x = n->in[0], *y = n->in[n->count - 1];
    switch (n->op) {
    case TR_SELECT: {
        tr_formula tests[] = {holds(it, x, true, iteration), holds(it, x, false, iteration)};
        tr_formula first = equals(it, value, n->in[1], iteration);
        return choice(it, tests, (tr_formula[]){first, equals(it, value, y, iteration)});
    }
    case TR_MIN:
    case TR_MAX:
    case TR_ABS: {
        tr_sum left = tr_value_in(it, x, iteration);
        if (n->op == TR_ABS) return is_extreme(it, TR_MAX, value, left, tr_sum_times(-1, left));
        return is_extreme(it, n->op, value, left, tr_value_in(it, y, iteration));
    }
    case TR_XOR: return is_partner(it, n, value, iteration);
    case TR_RAW_DIV:
    case TR_RAW_MOD: {
        tr_formula is_negative = tr_is_less(it->solver, tr_value_in(it, x, iteration), ZERO);
        return tr_either(s, tr_is_exactly(s, value, value_of_division(it, n, iteration)),
                         is_negative);
    }
    default: break;
    }
    tr_sum exact = exact_value(it, n, iteration);
    tr_sum least = tr_sum_constant(tr_type_min(n->type)),
           most = tr_sum_constant(tr_type_max(n->type));
    tr_formula is_outside =
        tr_either(s, least.is_lost ? TR_FALSE : tr_is_less(it->solver, exact, least),
                  most.is_lost ? TR_FALSE : tr_is_less(it->solver, most, exact));
    return tr_either(s, tr_is_exactly(s, value, exact), is_division(n) ? TR_FALSE : is_outside);
}

static void define(tr_iterations *it, const tr_node *n, tr_sum value, int iteration) {
    if (n->kind == TR_EXTENT || !tr_is_signed(n->type))
        state(it, tr_is_at_least(it->solver, value, ZERO));
    if (n->type < TR_I32)
        state(it, tr_is_at_least(it->solver, tr_sum_constant(tr_type_max(n->type)), value));
    if (n->kind == TR_GET) state(it, is_last_assigned(it, n, value, iteration));
    if (n->kind != TR_OP || tr_is_float(n->in[n->count - 1]->type)) return;
    bool is_test = n->type == TR_BOOL && n->op != TR_SELECT;
    state(it, is_test ? equals(it, value, n, iteration) : is_result(it, n, value, iteration));
}

/* ---- Conditions ---- */

static tr_formula compares(tr_iterations *it, tr_op op, bool truth, tr_sum x, tr_sum y) {
    if (op == TR_EQ || op == TR_NE)
        return truth == (op == TR_EQ) ? tr_are_equal(it, x, y)
                                      : tr_either(it->solver, tr_is_less(it->solver, x, y),
                                                  tr_is_less(it->solver, y, x));
    bool is_strict = (op == TR_LT || op == TR_GT) == truth;
    bool is_less = (op == TR_LT || op == TR_LE) == truth;
    return tr_is_at_least(it->solver, is_less ? y : x, tr_sum_plus(is_less ? x : y, is_strict));
}

static tr_formula holds(tr_iterations *it, const tr_node *n, bool truth, int iteration) {
    if (is_spent(it)) return TR_TRUE;
    bool is_logic = tr_is_op(n, TR_NOT) || tr_is_op(n, TR_AND) || tr_is_op(n, TR_OR);
    bool compares_integers = n->kind == TR_OP && !tr_is_float(n->in[0]->type) &&
                             (tr_ops[n->op].flags & TR_COMPARES || n->op == TR_CAST);
    if (!is_logic && !compares_integers)
        return tr_is_number(it->solver, tr_value_in(it, n, iteration), truth);
    tr_formula result;
    it->depth++;
    if (is_logic) {
        result = holds(it, n->in[0], truth != (n->op == TR_NOT), iteration);
        if (n->op != TR_NOT)
            result =
                join(it, truth == (n->op == TR_AND), result, holds(it, n->in[1], truth, iteration));
    } else {
        tr_sum x = tr_value_in(it, n->in[0], iteration);
        result = n->op == TR_CAST
                     ? compares(it, TR_NE, truth, x, ZERO)
                     : compares(it, n->op, truth, x, tr_value_in(it, n->in[1], iteration));
    }
    it->depth--;
    return result;
}

/* ---- Control ---- */

static tr_formula passes_exits(tr_iterations *it, const tr_node *n, const tr_block *from,
                               bool truth, int iteration) {
    tr_formula all = truth ? TR_TRUE : TR_FALSE;
    const tr_nodes *exits = &it->origins->exits;
    for (int i = 0; i < exits->count; i++) {
        const tr_node *exit = exits->items[i];
        if (origin_of(it, exit)->order >= origin_of(it, n)->order) break;
        if (!tr_within(n, exit->target) || !tr_statement_in(from, exit->target)) continue;
        const tr_block *common = tr_statement_beside(exit, n)->block;
        /* In another arm of a branch, or in a loop of its own, it tells nothing. */
        bool tells = tr_statement_in(common, exit) != tr_statement_in(common, n) &&
                     tr_within(n, tr_loop_around(exit));
        if (tells)
            all = join(it, truth, all, is_reached(it, exit, common, !truth, iteration));
        else if (!truth)
            all = TR_TRUE;
    }
    return all;
}

/* That `n` runs or, if not `truth`, that it does not, once control has entered the block `from`. */
static tr_formula is_reached(tr_iterations *it, const tr_node *n, const tr_block *from, bool truth,
                             int iteration) {
    if (is_spent(it)) return TR_TRUE;
    it->depth++;
    tr_formula all = passes_exits(it, n, from, truth, iteration);
    for (; n->block != from; n = tr_parent(n)) {
        const tr_node *outer = tr_parent(n);
        if (outer->kind == TR_IF) {
            bool wanted = (n->block == &outer->body) == truth;
            all = join(it, truth, holds(it, outer->in[0], wanted, iteration), all);
        } else if (outer->kind ==
                   TR_FOR) { /* Nothing in a loop is asked whether it does not run. */
            tr_sum begin = tr_value_in(it, outer->in[0], iteration);
            tr_sum index = tr_value_in(it, outer, iteration);
            tr_sum end = tr_value_in(it, outer->in[1], iteration);
            all = tr_both(it->solver, is_between(it, begin, index, end), all);
        }
    }
    it->depth--;
    return all;
}

tr_formula tr_is_reached_in(tr_iterations *it, const tr_node *n, int iteration) {
    return is_reached(it, n, it->origins->loop->block, true, iteration);
}
