/* Delinearisation: what an equation with products, such as `row * size + column`, implies that is
 * linear. */
#include "analysis/symbolic.h"

enum { MAX_NESTED_PRODUCTS = 3 };

static tr_formula is_zero(tr_iterations *it, tr_sum x, int depth);

static int outermost_multiplier(const tr_iterations *it, const tr_sum *x) {
    for (int u = it->last_symbol; u > 0 && !x->is_lost; u--)
        if (x->of[u] && it->symbols[u].role == TR_PRODUCT_OF) return it->symbols[u].multiplier;
    return 0;
}

/* Each way that `whole` can be `count * size`, as linear constraints. */
static tr_formula is_product(tr_iterations *it, tr_sum whole, tr_sum count, tr_sum size,
                             int depth) {
    tr_solver *s = it->solver;
    tr_formula ways = tr_is_less(it->solver, size, tr_sum_constant(0));
    for (int k = -1; k <= 1; k++) {
        tr_formula is_k = is_zero(it, tr_sum_plus(count, -k), depth + 1);
        ways = tr_either(s, ways, tr_both(s, is_k, tr_is_exactly(s, whole, tr_sum_times(k, size))));
        if (!k) continue;
        tr_formula is_beyond = tr_is_at_least(s, tr_sum_times(k, count), tr_sum_constant(2));
        ways = tr_either(s, ways,
                         tr_both(s, is_beyond,
                                 tr_is_at_least(s, tr_sum_times(k, whole), tr_sum_times(2, size))));
    }
    return ways;
}

/* The terms with one multiplier are, between them, one product. */
static tr_formula is_zero(tr_iterations *it, tr_sum x, int depth) {
    tr_formula all = tr_is_number(it->solver, x, 0);
    for (int m; depth < MAX_NESTED_PRODUCTS && (m = outermost_multiplier(it, &x));) {
        tr_sum size = tr_sum_unknown(m), count = tr_sum_constant(x.of[m]);
        tr_sum whole = tr_sum_times(x.of[m], size);
        for (int u = 1; u <= it->last_symbol; u++) {
            if (it->symbols[u].role != TR_PRODUCT_OF || it->symbols[u].multiplier != m) continue;
            count = tr_sum_add(count, x.of[u], tr_sum_unknown(it->symbols[u].unknown));
            whole = tr_sum_add(whole, x.of[u], tr_sum_unknown(u));
        }
        all = tr_both(it->solver, all, is_product(it, whole, count, size, depth));
        x = tr_sum_add(x, -1, whole);
    }
    return all;
}

/* Whether these products are one expression, in the two iterations. */
static bool are_twins(const tr_iterations *it, const tr_symbol *a, const tr_symbol *b) {
    const tr_symbol *x = &it->symbols[a->unknown], *y = &it->symbols[b->unknown];
    return a->role == TR_PRODUCT_OF && b->role == TR_PRODUCT_OF && a->multiplier == b->multiplier &&
           x->node && x->node == y->node && x->role == y->role && x->iteration < y->iteration;
}

tr_formula tr_relate_products(tr_iterations *it) {
    tr_formula all = TR_TRUE;
    for (int u = 1; u <= it->last_symbol; u++) {
        for (int v = 1; v <= it->last_symbol; v++) {
            const tr_symbol *a = &it->symbols[u], *b = &it->symbols[v];
            if (!are_twins(it, a, b)) continue;
            tr_sum whole = tr_sum_add(tr_sum_unknown(u), -1, tr_sum_unknown(v));
            tr_sum count = tr_sum_add(tr_sum_unknown(a->unknown), -1, tr_sum_unknown(b->unknown));
            all = tr_both(it->solver, all,
                          is_product(it, whole, count, tr_sum_unknown(a->multiplier), 0));
        }
    }
    return all;
}

tr_formula tr_are_equal(tr_iterations *it, tr_sum x, tr_sum y) {
    return is_zero(it, tr_sum_add(x, -1, y), 0);
}
