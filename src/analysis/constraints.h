/* Linear constraints on integers (Presburger formulas), and a solver for them.
 *
 * The solver errs on one side only: a formula that it calls unsatisfiable is so. Whatever is too
 * large for it counts as true, which is sound because a formula is never negated. */
#pragma once

#include "base/context.h"

enum { TR_MAX_UNKNOWNS = 64 };

/* `of[0]` is the constant, and `of[u]` the factor of the unknown `u`. */
typedef struct {
    int64_t of[TR_MAX_UNKNOWNS];
    bool is_lost; /* It was too large, so nothing is known of its value. */
} tr_sum;

tr_sum tr_sum_constant(tr_wide value);
tr_sum tr_sum_unknown(int unknown);                    /* Lost if there is no such unknown. */
tr_sum tr_sum_add(tr_sum x, tr_wide factor, tr_sum y); /* x + factor * y */
tr_sum tr_sum_plus(tr_sum x, tr_wide constant);
tr_sum tr_sum_times(tr_wide factor, tr_sum x);

typedef struct {
    tr_sum sum;
    enum { TR_AT_LEAST_ZERO, TR_ZERO, TR_MULTIPLE } relation;
    int64_t modulus; /* Of TR_MULTIPLE. */
} tr_constraint;

typedef TR_LIST(tr_constraint) tr_constraints;

typedef int tr_formula;
enum { TR_FALSE, TR_TRUE };

typedef struct tr_solver tr_solver;

/* It gives up once it has tested `budget` systems of constraints, over all its formulas. */
tr_solver *tr_new_solver(tr_ctx *cx, int budget);
void tr_forget_formulas(tr_solver *s);

tr_formula tr_is_at_least(tr_solver *s, tr_sum x, tr_sum y);
tr_formula tr_is_exactly(tr_solver *s, tr_sum x, tr_sum y);
tr_formula tr_is_less(tr_solver *s, tr_sum x, tr_sum y);
tr_formula tr_is_number(tr_solver *s, tr_sum x, int value);
tr_formula tr_both(tr_solver *s, tr_formula a, tr_formula b);
tr_formula tr_either(tr_solver *s, tr_formula a, tr_formula b);

/* Is told of one way in which a formula may hold, as constraints on the kept unknowns. With none,
 * it may hold whatever they are. Returns whether to look for further ways. */
typedef bool tr_on_solution(void *state, const tr_constraints *on_kept);

/* `kept` has a bit for each unknown. `found` is never called if the formula is unsatisfiable. */
void tr_solve(tr_solver *s, tr_formula formula, uint64_t kept, tr_on_solution *found, void *state);
