/* Two iterations of a parallel loop, as linear constraints on the integers that they compute.
 * Whatever is not linear, or a quotient, an extreme or a choice of what is, becomes an unknown. */
#pragma once

#include "analysis/constraints.h"
#include "analysis/origins.h"

typedef struct {
    enum { TR_VALUE_OF, TR_QUOTIENT_OF, TR_PRODUCT_OF } role;
    const tr_node *node, *divisor;
    int iteration;
    int unknown, multiplier; /* The two unknowns in a product. The second is shared. */
} tr_symbol;

/* The iterations are number 0 and 1. They agree on the axes outside `level`. */
typedef struct {
    tr_solver *solver;
    const tr_origins *origins;
    int level;
    tr_symbol symbols[TR_MAX_UNKNOWNS]; /* By unknown, from 1. */
    int last_symbol;
    tr_formula facts; /* What defines those unknowns. */
    int visits, depth;
} tr_iterations;

tr_sum tr_value_in(tr_iterations *it, const tr_node *n, int iteration);

/* That the iteration runs this node. */
tr_formula tr_is_reached_in(tr_iterations *it, const tr_node *n, int iteration);

/* Equality, and what follows from it for products, such as `row * size + column`. */
tr_formula tr_are_equal(tr_iterations *it, tr_sum x, tr_sum y);

/* How each product met so far differs between the iterations, also where no equation shows it. */
tr_formula tr_relate_products(tr_iterations *it);
