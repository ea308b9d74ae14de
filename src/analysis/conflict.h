/* Dependence and alias analysis: whether two accesses can touch one element in iterations that a
 * rewrite would put in another order. It needs simplified IR and the layouts. */
#pragma once

#include "analysis/linear.h"
#include "analysis/scratch.h"

typedef struct {
    tr_node *first, *second; /* NULL if there is no conflict. */
} tr_conflict;

/* Which pairs of executions are asked about. Loops around `loop` are in the same iteration. */
typedef struct {
    tr_node *loop;      /* The first access is in an earlier iteration of this than the second. */
    tr_node *backwards; /* If not NULL, it is also in a later iteration of this inner loop. */
    bool may_regroup;   /* Updates that commute are no conflict. */
    const tr_buffer *only, *except; /* Each may be NULL. */
} tr_passing;

/* With no loop in `how`, any two executions count. */
tr_conflict tr_find_conflict(const tr_ir *ir, tr_stretch first, tr_stretch second, tr_passing how);

/* A quick test of two accesses to one array, which looks at no condition. */
bool tr_indices_differ(const tr_node *first, const tr_node *second, tr_passing how);

/* Whether two accesses reach different elements, if the loops around both are at one iteration. */
bool tr_differ_at_once(const tr_ir *ir, const tr_node *a, const tr_node *b);
