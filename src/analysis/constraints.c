/* The solver tries each branch of a formula's disjunctions. A conjunction is decided as in the Omega
 * test: Euclid's algorithm removes the equalities, and Fourier-Motzkin elimination the rest. */
#include "analysis/constraints.h"

#include <stdlib.h>

enum { MAX_ROWS = 160, MAX_FORMULAS = 4000, MAX_CHOICES = 200 };

#define HUGE_FACTOR ((tr_wide)1 << 52) /* Keeps all arithmetic here clear of overflow. */

typedef struct {
    enum { CONSTRAINT, BOTH, EITHER } kind;
    int left, right; /* For a constraint, `left` is its place among the atoms. */
} formula_node;

struct tr_solver {
    tr_ctx *cx;
    int budget;
    TR_LIST(formula_node) formulas;
    tr_constraints atoms;
    /* The branch that is being searched. */
    TR_LIST(int) assumed;
    TR_LIST(tr_formula) choices;
    /* The system from which unknowns are being eliminated; those from `width` on are not in it. */
    tr_constraints rows, multiples;
    int width;
    uint64_t kept;
    tr_on_solution *found;
    void *state;
};

/* ---- Sums ---- */

static bool is_huge(tr_wide value) { return value > HUGE_FACTOR || value < -HUGE_FACTOR; }

tr_sum tr_sum_constant(tr_wide value) {
    return is_huge(value) ? (tr_sum){.is_lost = true} : (tr_sum){{(int64_t)value}};
}

tr_sum tr_sum_unknown(int unknown) {
    tr_sum x = {.is_lost = unknown <= 0 || unknown >= TR_MAX_UNKNOWNS};
    if (!x.is_lost) x.of[unknown] = 1;
    return x;
}

/* x = scale * x + factor * y, in the first `width` places. */
static void combine(tr_sum *x, tr_wide scale, tr_wide factor, const tr_sum *y, int width) {
    x->is_lost |= y->is_lost || is_huge(factor);
    for (int u = 0; u < width && !x->is_lost; u++) {
        tr_wide value = scale * x->of[u] + factor * y->of[u];
        x->is_lost = is_huge(value);
        x->of[u] = (int64_t)value;
    }
}

tr_sum tr_sum_add(tr_sum x, tr_wide factor, tr_sum y) {
    combine(&x, 1, factor, &y, TR_MAX_UNKNOWNS);
    return x;
}

tr_sum tr_sum_plus(tr_sum x, tr_wide constant) {
    return tr_sum_add(x, 1, tr_sum_constant(constant));
}

tr_sum tr_sum_times(tr_wide factor, tr_sum x) { return tr_sum_add(tr_sum_constant(0), factor, x); }

/* Of the factors; 0 if it is a constant. */
static int64_t common_divisor(const tr_sum *x, int width) {
    int64_t divisor = 0;
    for (int u = 1; u < width && divisor != 1; u++)
        if (x->of[u]) divisor = tr_gcd(divisor, x->of[u]);
    return divisor;
}

/* ---- Formulas ---- */

void tr_forget_formulas(tr_solver *s) { s->formulas.count = s->atoms.count = 0; }

tr_solver *tr_new_solver(tr_ctx *cx, int budget) {
    return tr_copy(cx, &(tr_solver){cx, budget}, sizeof(tr_solver));
}

static const formula_node *node_of(const tr_solver *s, tr_formula f) {
    return &s->formulas.items[f - TR_TRUE - 1];
}

static tr_formula add_formula(tr_solver *s, formula_node node) {
    TR_PUSH(s->cx, s->formulas, node);
    return TR_TRUE + s->formulas.count;
}

static tr_formula constrain(tr_solver *s, tr_constraint c) {
    if (c.sum.is_lost || s->formulas.count > MAX_FORMULAS) return TR_TRUE;
    if (!common_divisor(&c.sum, TR_MAX_UNKNOWNS))
        return (c.relation == TR_ZERO ? !c.sum.of[0] : c.sum.of[0] >= 0) ? TR_TRUE : TR_FALSE;
    TR_PUSH(s->cx, s->atoms, c);
    return add_formula(s, (formula_node){CONSTRAINT, s->atoms.count - 1});
}

tr_formula tr_is_at_least(tr_solver *s, tr_sum x, tr_sum y) {
    return constrain(s, (tr_constraint){tr_sum_add(x, -1, y), TR_AT_LEAST_ZERO});
}

tr_formula tr_is_exactly(tr_solver *s, tr_sum x, tr_sum y) {
    return constrain(s, (tr_constraint){tr_sum_add(x, -1, y), TR_ZERO});
}

tr_formula tr_is_less(tr_solver *s, tr_sum x, tr_sum y) {
    return tr_is_at_least(s, y, tr_sum_plus(x, 1));
}

tr_formula tr_is_number(tr_solver *s, tr_sum x, int value) {
    return tr_is_exactly(s, x, tr_sum_constant(value));
}

tr_formula tr_both(tr_solver *s, tr_formula a, tr_formula b) {
    if (a == TR_FALSE || b == TR_TRUE) return a;
    return b == TR_FALSE || a == TR_TRUE ? b : add_formula(s, (formula_node){BOTH, a, b});
}

tr_formula tr_either(tr_solver *s, tr_formula a, tr_formula b) {
    if (a == TR_TRUE || b == TR_FALSE) return a;
    return b == TR_TRUE || a == TR_FALSE ? b : add_formula(s, (formula_node){EITHER, a, b});
}

/* ---- Tidying a system. Each function returns false if it finds that there is no solution. ---- */

static void drop_row(tr_solver *s, int i) { s->rows.items[i] = s->rows.items[--s->rows.count]; }

/* Rounding the constant down is what makes use of the unknowns' being integers. */
static bool divide_rows(tr_solver *s) {
    for (int i = s->rows.count; i-- > 0;) {
        tr_sum *x = &s->rows.items[i].sum;
        bool is_equality = s->rows.items[i].relation == TR_ZERO;
        int64_t divisor = x->is_lost ? 0 : common_divisor(x, s->width);
        if (!divisor) {
            if (!x->is_lost && (is_equality ? x->of[0] != 0 : x->of[0] < 0)) return false;
            drop_row(s, i);
        } else if (divisor > 1) {
            int64_t rest = x->of[0] % divisor;
            if (is_equality && rest) return false;
            for (int u = 0; u < s->width; u++) x->of[u] /= divisor;
            x->of[0] -= rest < 0;
        }
    }
    return true;
}

static bool have_like_factors(const tr_sum *x, int sign, const tr_sum *y, int width) {
    int u = 1;
    while (u < width && x->of[u] == sign * y->of[u]) u++;
    return u == width;
}

/* Keeps the tighter of two parallel bounds, and makes an equality of two that touch. */
static bool merge_bounds(tr_solver *s) {
    for (int i = s->rows.count; i-- > 0;) {
        const tr_constraint *later = &s->rows.items[i];
        for (int k = 0; k < i && later->relation == TR_AT_LEAST_ZERO; k++) {
            tr_constraint *row = &s->rows.items[k];
            int64_t gap = row->sum.of[0] + later->sum.of[0];
            if (row->relation != TR_AT_LEAST_ZERO) continue;
            if (have_like_factors(&row->sum, 1, &later->sum, s->width)) {
                row->sum.of[0] = TR_MIN(row->sum.of[0], later->sum.of[0]);
            } else if (gap <= 0 && have_like_factors(&row->sum, -1, &later->sum, s->width)) {
                if (gap < 0) return false;
                row->relation = TR_ZERO;
            } else {
                continue;
            }
            drop_row(s, i);
            break;
        }
    }
    return true;
}

/* ---- Eliminating unknowns ---- */

static bool may_go(const tr_sum *x, int u, uint64_t kept) { return x->of[u] && !(kept >> u & 1); }

static int unknown_with_least_factor(const tr_solver *s, const tr_sum *x, uint64_t kept) {
    int best = 0;
    for (int u = 1; u < s->width; u++)
        if (may_go(x, u, kept) && (!best || llabs(x->of[u]) < llabs(x->of[best]))) best = u;
    return best;
}

/* One round of Euclid's algorithm on an equality's factors, by a change of the unknown `pivot`.
 * Returns whether there was any other factor to reduce. */
static bool reduce_factors(tr_solver *s, const tr_sum *equality, int pivot, uint64_t kept) {
    bool any = false;
    for (int u = 1; u < s->width; u++) {
        if (u == pivot || !may_go(equality, u, kept)) continue;
        int64_t times = equality->of[u] / equality->of[pivot];
        for (int i = 0; i < s->rows.count; i++) {
            tr_sum *x = &s->rows.items[i].sum;
            tr_wide value = x->of[u] - (tr_wide)times * x->of[pivot];
            x->is_lost |= is_huge(value);
            x->of[u] = x->is_lost ? 0 : (int64_t)value;
        }
        any = true;
    }
    return any;
}

/* Cancels `u` in a row by adding a multiple of another. The first is only scaled up. */
static void cancel(tr_sum *x, int u, const tr_sum *y, int width) {
    combine(x, llabs(y->of[u]), y->of[u] > 0 ? -x->of[u] : x->of[u], y, width);
}

static bool use_an_equality(tr_solver *s, uint64_t kept) {
    for (int i = 0; i < s->rows.count; i++) {
        const tr_constraint *row = &s->rows.items[i];
        int pivot = row->relation == TR_ZERO ? unknown_with_least_factor(s, &row->sum, kept) : 0;
        if (!pivot) continue;
        int64_t size = llabs(row->sum.of[pivot]);
        if (size > 1 && reduce_factors(s, &row->sum, pivot, kept)) return true;
        tr_sum equality = row->sum;
        drop_row(s, i);
        for (int k = 0; k < s->rows.count; k++)
            if (s->rows.items[k].sum.of[pivot])
                cancel(&s->rows.items[k].sum, pivot, &equality, s->width);
        equality.of[pivot] = 0;
        if (size > 1) TR_PUSH(s->cx, s->multiples, (tr_constraint){equality, TR_MULTIPLE, size});
        return true;
    }
    return false;
}

/* Nothing is lost if all its lower bounds, or all its upper ones, have a factor of one. */
static int cheapest_unknown(const tr_solver *s, uint64_t kept) {
    int best = 0, least = 0;
    for (int u = 1; u < s->width; u++) {
        int bounds[2] = {0}, inexact[2] = {0};
        for (int i = 0; i < s->rows.count; i++) {
            const tr_sum *x = &s->rows.items[i].sum;
            bounds[x->of[u] > 0] += may_go(x, u, kept);
            inexact[x->of[u] > 0] |= llabs(x->of[u]) > 1;
        }
        int cost = bounds[0] * bounds[1] + (inexact[0] && inexact[1] ? MAX_ROWS : 0);
        if (!(bounds[0] + bounds[1]) || (best && cost >= least)) continue;
        best = u;
        least = cost;
    }
    return best;
}

static bool pair_off_bounds(tr_solver *s, uint64_t kept) {
    int u = cheapest_unknown(s, kept), count = s->rows.count;
    for (int low = 0; u && low < count; low++) {
        for (int high = 0; s->rows.items[low].sum.of[u] > 0 && high < count; high++) {
            if (s->rows.items[high].sum.of[u] >= 0 || s->rows.count >= MAX_ROWS) continue;
            tr_constraint pair = s->rows.items[low];
            cancel(&pair.sum, u, &s->rows.items[high].sum, s->width);
            TR_PUSH(s->cx, s->rows, pair);
        }
    }
    for (int i = count; u && i-- > 0;)
        if (s->rows.items[i].sum.of[u]) drop_row(s, i);
    return u;
}

/* Leaves in `rows` what the assumed constraints say of the kept unknowns. */
static bool project(tr_solver *s, uint64_t kept) {
    s->budget--;
    s->rows.count = s->multiples.count = s->width = 0;
    for (int i = 0; i < TR_MIN(s->assumed.count, MAX_ROWS); i++) {
        const tr_constraint *c = &s->atoms.items[s->assumed.items[i]];
        TR_PUSH(s->cx, s->rows, *c);
        for (int u = s->width; u < TR_MAX_UNKNOWNS; u++)
            if (c->sum.of[u]) s->width = u + 1;
    }
    do {
        if (!divide_rows(s) || !merge_bounds(s)) return false;
    } while (use_an_equality(s, kept) || pair_off_bounds(s, kept));
    for (int i = 0; i < s->multiples.count; i++) TR_PUSH(s->cx, s->rows, s->multiples.items[i]);
    return true;
}

/* ---- The search. Each function returns whether to go on with it. ---- */

/* Formulas share their parts, so the counts are capped to keep this from growing without end. */
static void assume(tr_solver *s, tr_formula f) {
    if (f == TR_TRUE || s->assumed.count >= MAX_ROWS || s->choices.count >= MAX_CHOICES) return;
    const formula_node *n = node_of(s, f);
    if (n->kind == CONSTRAINT) TR_PUSH(s->cx, s->assumed, n->left);
    if (n->kind == EITHER) TR_PUSH(s->cx, s->choices, f);
    if (n->kind != BOTH) return;
    assume(s, n->left);
    assume(s, n->right);
}

static bool search(tr_solver *s, tr_formula f, int chosen);

static bool try_each_branch(tr_solver *s, tr_formula f, int chosen) {
    const formula_node *n = node_of(s, f);
    if (n->kind != EITHER) return search(s, f, chosen);
    return try_each_branch(s, n->left, chosen) && try_each_branch(s, n->right, chosen);
}

/* Assumes `f`, once so many of the choices have been made. */
static bool search(tr_solver *s, tr_formula f, int chosen) {
    if (s->budget <= 0) {
        s->found(s->state, &(tr_constraints){0});
        return false;
    }
    int assumed = s->assumed.count, choices = s->choices.count;
    bool goes_on = true;
    assume(s, f);
    if (project(s, 0)) {
        if (chosen < s->choices.count)
            goes_on = try_each_branch(s, s->choices.items[chosen], chosen + 1);
        else if (!s->kept)
            goes_on = s->found(s->state, &(tr_constraints){0});
        else if (project(s, s->kept))
            goes_on = s->found(s->state, &s->rows);
    }
    s->assumed.count = assumed;
    s->choices.count = choices;
    return goes_on;
}

void tr_solve(tr_solver *s, tr_formula formula, uint64_t kept, tr_on_solution *found, void *state) {
    s->kept = kept;
    s->found = found;
    s->state = state;
    if (formula != TR_FALSE) search(s, formula, 0);
}
