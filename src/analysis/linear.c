#include "analysis/linear.h"

enum {
    MAX_DEPTH = 16,
    MAX_FACTOR = 1 << 20, /* A larger one could wrap without passing through a range check. */
    MAX_VISITS = 200,     /* Of nodes, for one sum. */
    MAX_CASES = 4000,     /* Looked at, for one bound. */
};

#define HUGE_NUMBER ((int64_t)1 << 40) /* Keeps all arithmetic here clear of overflow. */

/* ---- Sums ---- */

static bool is_huge(tr_wide value) { return value > HUGE_NUMBER || value < -HUGE_NUMBER; }
static tr_linear alone(tr_node *atom) { return (tr_linear){0, 1, {{atom, 1}}}; }

tr_linear tr_linear_sum(tr_linear x, int64_t factor, tr_linear y) {
    tr_wide constant = x.constant + (tr_wide)factor * y.constant;
    if (!tr_is_known(&x) || !tr_is_known(&y) || is_huge(constant)) return TR_UNKNOWN;
    x.constant = (int64_t)constant;
    for (int k = 0; k < y.count; k++) {
        int i = 0;
        while (i < x.count && x.terms[i].atom != y.terms[k].atom) i++;
        tr_wide sum = (i < x.count ? x.terms[i].factor : 0) + (tr_wide)factor * y.terms[k].factor;
        if (i == TR_MAX_TERMS || is_huge(sum)) return TR_UNKNOWN;
        x.count += i == x.count;
        x.terms[i] = (struct tr_term){y.terms[k].atom, (int64_t)sum};
        if (!sum) x.terms[i] = x.terms[--x.count];
    }
    return x;
}

tr_linear tr_linear_plus(tr_linear x, int64_t constant) {
    return tr_linear_sum(x, 1, tr_linear_constant(constant));
}

static tr_linear scaled(tr_linear x, int64_t factor) {
    return tr_linear_sum(tr_linear_constant(0), factor, x);
}

/* The value that tr_build_saturated narrowed, or NULL. */
static tr_node *unsaturated(const tr_node *cast) {
    const tr_node *raised = cast->in[0];
    if (!tr_is_op(raised, TR_MAX) || !tr_is_int(raised->in[1], INT32_MIN)) return NULL;
    const tr_node *lowered = raised->in[0];
    return tr_is_op(lowered, TR_MIN) && tr_is_int(lowered->in[1], INT32_MAX) ? lowered->in[0]
                                                                             : NULL;
}

static tr_linear spelt_out(tr_node *n, int *visits);

static tr_linear sum_for(tr_node *n, int *visits) {
    n = tr_original(n);
    tr_linear x = tr_is_index_type(n->type) && --*visits > 0 ? spelt_out(n, visits) : TR_UNKNOWN;
    for (int i = 0; tr_is_known(&x) && i < x.count; i++)
        if (x.terms[i].factor > MAX_FACTOR || x.terms[i].factor < -MAX_FACTOR) return alone(n);
    return tr_is_known(&x) ? x : alone(n);
}

static tr_linear spelt_out(tr_node *n, int *visits) {
    if (n->kind == TR_CONST) return tr_linear_plus(tr_linear_constant(0), (int64_t)n->bits);
    if (n->kind != TR_OP) return TR_UNKNOWN;
    tr_node *x = n->in[0], *y = n->in[n->count - 1];
    switch (n->op) {
    case TR_ADD:
    case TR_SUB: {
        tr_linear left = sum_for(x, visits);
        return tr_linear_sum(left, n->op == TR_ADD ? 1 : -1, sum_for(y, visits));
    }
    case TR_NEG: return scaled(sum_for(x, visits), -1);
    case TR_MUL:
        return y->kind == TR_CONST ? scaled(sum_for(x, visits), (int64_t)y->bits) : TR_UNKNOWN;
    case TR_CAST:
        if (x->type == TR_I64) x = unsaturated(n);
        return x && tr_is_index_type(x->type) ? sum_for(x, visits) : TR_UNKNOWN;
    default: return TR_UNKNOWN;
    }
}

tr_linear tr_linear_of(tr_node *n) { return sum_for(n, &(int){MAX_VISITS}); }

tr_linear tr_linear_difference(tr_node *x, tr_node *y) {
    return tr_linear_sum(tr_linear_of(x), -1, tr_linear_of(y));
}

int64_t tr_factor_of(const tr_linear *x, const tr_node *atom) {
    for (int i = 0; tr_is_known(x) && i < x->count; i++)
        if (x->terms[i].atom == atom) return x->terms[i].factor;
    return 0;
}

tr_linear tr_linear_divide(tr_linear x, int64_t divisor, tr_linear *quotient) {
    bool is_whole = x.constant > 0 || x.constant % divisor == 0;
    *quotient = tr_linear_constant(is_whole ? x.constant / divisor : 0);
    for (int i = 0; i < x.count; i++)
        if (x.terms[i].factor % divisor == 0)
            *quotient =
                tr_linear_sum(*quotient, x.terms[i].factor / divisor, alone(x.terms[i].atom));
    return tr_linear_sum(x, -divisor, *quotient);
}

bool tr_is_steady(const tr_linear *x, const tr_node *scope) {
    for (int i = 0; tr_is_known(x) && i < x->count; i++)
        if (tr_within(x->terms[i].atom, scope)) return false;
    return tr_is_known(x);
}

/* ---- What an atom says of itself ---- */

static bool is_extreme(const tr_node *n) {
    return tr_is_index_type(n->type) && (tr_is_op(n, TR_MIN) || tr_is_op(n, TR_MAX));
}

/* Of a division that rounds down, by a constant; else 0. */
static int64_t divisor_of(const tr_node *n) {
    if (n->kind != TR_OP || n->count != 2 || n->in[1]->kind != TR_CONST ||
        !tr_is_index_type(n->type))
        return 0;
    tr_bits y = n->in[1]->bits;
    if (n->op == TR_SHR && y < 20) return (int64_t)1 << y;
    return n->op == TR_FLOORDIV && y <= MAX_FACTOR ? (int64_t)y : 0;
}

/* A quotient or remainder of a fused loop's variable, by a length that is not a constant. */
static bool is_part_of_count(const tr_node *n) {
    if (!tr_is_op(n, TR_FLOORDIV) && !tr_is_op(n, TR_MOD)) return false;
    const tr_node *x = n->in[0];
    return x->kind == TR_FOR && tr_is_int(x->in[0], 0) && !tr_within(n->in[1], x) &&
           tr_lower_bound(tr_linear_of(n->in[1])) >= 0;
}

/* The limit on one side of an atom that is neither an extreme nor a quotient. */
static tr_linear limit_of(tr_node *atom, bool upper) {
    if (atom->kind == TR_FOR) return tr_linear_plus(tr_linear_of(atom->in[upper]), -upper);
    if (atom->kind == TR_EXTENT && !upper) return tr_linear_constant(0);
    if (atom->kind != TR_OP || !tr_is_index_type(atom->type)) return TR_UNKNOWN;
    tr_node *y = atom->in[atom->count - 1];
    if (is_part_of_count(atom) && (!upper || atom->op == TR_MOD))
        return upper ? tr_linear_plus(tr_linear_of(y), -1) : tr_linear_constant(0);
    if (atom->op == TR_CAST && y->type < TR_I32)
        return tr_linear_constant((int64_t)(upper ? tr_type_max(y->type) : tr_type_min(y->type)));
    if ((atom->op == TR_MOD || atom->op == TR_AND) && y->kind == TR_CONST && (int64_t)y->bits > 0)
        return upper ? tr_linear_plus(tr_linear_of(y), -(atom->op == TR_MOD))
                     : tr_linear_constant(0);
    return TR_UNKNOWN;
}

/* Greater for what changes more often. A loop's variable comes before what its body computes. */
static int depth_of(const tr_node *atom) {
    int depth = atom->kind == TR_FOR ? 2 : atom->block != NULL;
    while ((atom = tr_parent(atom))) depth += 2;
    return depth;
}

/* ---- Constant bounds, by putting each atom's limit in its place ---- */

/* Both of its operands must be looked at. That loses nothing, so it is done first. */
static bool needs_both(struct tr_term term) {
    return is_extreme(term.atom) && (term.atom->op == TR_MAX) == (term.factor > 0);
}

static int next_term(const tr_linear *x) {
    int best = 0;
    for (int i = 0; i < x->count; i++) {
        if (needs_both(x->terms[i])) return i;
        int deeper = depth_of(x->terms[i].atom) - depth_of(x->terms[best].atom);
        if (deeper > 0 || (!deeper && is_extreme(x->terms[i].atom))) best = i;
    }
    return best;
}

static int64_t upper_bound(tr_linear x, int *cases, int depth) {
    if (!tr_is_known(&x) || --*cases < 0 || depth > 4 * MAX_DEPTH) return INT64_MAX;
    if (!x.count) return x.constant;
    struct tr_term term = x.terms[next_term(&x)];
    tr_node *atom = term.atom;
    x = tr_linear_sum(x, -term.factor, alone(atom));
    if (is_extreme(atom)) {
        int64_t first =
            upper_bound(tr_linear_sum(x, term.factor, tr_linear_of(atom->in[0])), cases, depth + 1);
        if (first == INT64_MAX && needs_both(term)) return first;
        int64_t second =
            upper_bound(tr_linear_sum(x, term.factor, tr_linear_of(atom->in[1])), cases, depth + 1);
        return needs_both(term) ? TR_MAX(first, second) : TR_MIN(first, second);
    }
    int64_t divisor = divisor_of(atom);
    if (!divisor)
        return upper_bound(tr_linear_sum(x, term.factor, limit_of(atom, term.factor > 0)), cases,
                           depth + 1);
    /* a - (d - 1) <= d * (a // d) <= a */
    tr_linear dividend =
        tr_linear_plus(tr_linear_of(atom->in[0]), term.factor > 0 ? 0 : 1 - divisor);
    int64_t most =
        upper_bound(tr_linear_sum(scaled(x, divisor), term.factor, dividend), cases, depth + 1);
    return most == INT64_MAX ? most : most / divisor - (most % divisor < 0);
}

int64_t tr_upper_bound(tr_linear x) { return upper_bound(x, &(int){MAX_CASES}, 0); }
int64_t tr_lower_bound(tr_linear x) { return -tr_upper_bound(scaled(x, -1)); }

bool tr_is_at_most(tr_linear x, tr_linear y) {
    return tr_upper_bound(tr_linear_sum(x, -1, y)) <= 0;
}

bool tr_is_equal(tr_linear x, tr_linear y) { return tr_is_at_most(x, y) && tr_is_at_most(y, x); }

int64_t tr_most_trips(tr_node *loop) {
    int64_t most = tr_upper_bound(tr_linear_difference(loop->in[1], loop->in[0]));
    return TR_MAX(most, 0);
}

/* ---- Back to nodes ---- */

static tr_node *number(tr_builder *b, tr_type type, int64_t value) {
    return tr_const(b->ir, type, tr_wrap(type, (uint64_t)value));
}

tr_node *tr_build_linear(tr_builder *b, tr_linear x, tr_type type) {
    tr_node *sum = number(b, type, 0);
    while (x.count) {
        int first = 0;
        for (int i = 1; i < x.count; i++)
            if (depth_of(x.terms[i].atom) < depth_of(x.terms[first].atom)) first = i;
        struct tr_term term = x.terms[first];
        x.terms[first] = x.terms[--x.count];
        tr_node *size = number(b, type, term.factor < 0 ? -term.factor : term.factor);
        sum = tr_binary(b, term.factor < 0 ? TR_SUB : TR_ADD, sum,
                        tr_binary(b, TR_MUL, tr_cast(b, type, term.atom), size));
    }
    return tr_binary(b, TR_ADD, sum, number(b, type, x.constant));
}

tr_node *tr_build_saturated(tr_builder *b, tr_linear x, tr_type type) {
    bool is_plain =
        x.count == 1 && !x.constant && x.terms->factor == 1 && x.terms->atom->type == type;
    if (type == TR_I64 || is_plain) return tr_build_linear(b, x, type);
    tr_node *lowered = tr_with_number(b, TR_MIN, tr_build_linear(b, x, TR_I64), INT32_MAX);
    return tr_cast(b, type, tr_with_number(b, TR_MAX, lowered, INT32_MIN));
}

tr_linear tr_linear_extreme(tr_builder *b, tr_op op, tr_linear x, tr_linear y) {
    if (!tr_is_known(&x) || !tr_is_known(&y)) return TR_UNKNOWN;
    if (tr_is_at_most(x, y)) return op == TR_MIN ? x : y;
    if (tr_is_at_most(y, x)) return op == TR_MIN ? y : x;
    tr_node *left = tr_build_linear(b, x, TR_I64);
    return tr_linear_of(tr_binary(b, op, left, tr_build_linear(b, y, TR_I64)));
}

/* ---- Bounds in terms of other values ---- */

typedef struct {
    tr_builder *b;
    const tr_node *scope;
    int visits;
} reacher;

static tr_linear reach(reacher *r, bool upper, tr_linear x);

static tr_linear reach_of_atom(reacher *r, bool upper, tr_node *atom) {
    if (!tr_within(atom, r->scope)) return tr_is_index_type(atom->type) ? alone(atom) : TR_UNKNOWN;
    if (--r->visits < 0) return TR_UNKNOWN;
    tr_op outwards = upper ? TR_MAX : TR_MIN;
    if (is_extreme(atom) || (tr_is_op(atom, TR_SELECT) && tr_is_index_type(atom->type))) {
        tr_op op = atom->op == TR_SELECT ? outwards : atom->op;
        tr_linear x = reach(r, upper, tr_linear_of(atom->in[atom->count - 2]));
        tr_linear y = reach(r, upper, tr_linear_of(atom->in[atom->count - 1]));
        if (op != outwards && tr_is_known(&x) != tr_is_known(&y)) return tr_is_known(&x) ? x : y;
        return tr_linear_extreme(r->b, op, x, y);
    }
    int64_t divisor = divisor_of(atom);
    tr_linear x = reach(r, upper, divisor ? tr_linear_of(atom->in[0]) : limit_of(atom, upper));
    if (!divisor || !tr_is_known(&x)) return x;
    return tr_linear_of(
        tr_with_number(r->b, TR_FLOORDIV, tr_build_linear(r->b, x, TR_I64), (double)divisor));
}

static tr_linear reach(reacher *r, bool upper, tr_linear x) {
    if (!tr_is_known(&x)) return x;
    tr_linear sum = tr_linear_constant(x.constant);
    for (int i = 0; i < x.count; i++)
        sum = tr_linear_sum(sum, x.terms[i].factor,
                            reach_of_atom(r, upper == (x.terms[i].factor > 0), x.terms[i].atom));
    return sum;
}

tr_linear tr_reach(tr_builder *b, tr_op op, tr_linear x, const tr_node *scope) {
    return reach(&(reacher){b, scope, 4 * MAX_DEPTH}, op == TR_MAX, x);
}
