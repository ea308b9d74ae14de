/* What follows the steps of a schedule, for the loops that they leave open: which are parallel, in
 * what order, and which become vectors. */
#pragma once

#include "analysis/variation.h"
#include "schedule/schedule.h"

/* What the cost model needs to know of a machine. */
typedef struct {
    int vector_bits, vector_registers;
    bool has_masks;  /* Any lanes of a load or store can be switched off for nothing. */
    bool has_lookup; /* One instruction gives each lane any of TR_PAGE_BITS bits. */
    bool converts_halves;
    bool fuses; /* It multiplies and adds with one rounding. */
} tr_machine;

/* Joins, reorders, collapses and splits off the axes of parallel loops. */
void tr_arrange_nests(tr_ir *ir);

/* These come after outlining, and are for a CPU. */
void tr_unroll_short_loops(tr_ir *ir);
void tr_carry_in_variables(tr_ir *ir);
void tr_partition_loops(tr_ir *ir);
void tr_guard_ordered_loops(tr_ir *ir);

/* Whether vectors could work this out ahead of the iterations before, given the loop's writers. */
bool tr_is_part_of_test(const tr_ir *ir, const tr_node *n, tr_node *const *writers);

/* The branch that holds all of a loop's effects, if vectors could find the iterations that take
 * it. */
tr_node *tr_scannable_branch(const tr_ir *ir, const tr_node *loop);

/* ---- accesses.c ---- */

/* The comparison, or the load of a bool, that is all that is wanted of a gather from a small array,
 * if it could be looked up among bits computed once per share; else NULL. */
tr_node *tr_tabulated_test(const tr_ir *ir, const tr_machine *machine, tr_node *load);

/* If this is a gather from an array that fits in a few registers: how many pairs it takes. */
int tr_table_pages(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                   const tr_node *n);

/* Whether this is a load such as `a[i // 2]`, for which the lanes cover one short run. */
bool tr_repeats_elements(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                         const tr_node *n);

/* Whether all lanes add to one integer, and each wants its old value; and whether this is a store
 * at such a value, which the lanes make side by side. */
bool tr_hands_out(const tr_ir *ir, const tr_lockstep *l, const tr_node *n);
bool tr_packs(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l, const tr_node *n);

/* Whether each lane walks along a row of its own, in the inner loop that holds this access. */
bool tr_walks_rows(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                   const tr_node *n);

/* Whether an access is to scattered elements, and each lane needs an instruction for it. */
bool tr_is_lane_by_lane(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                        tr_node *n);

/* ---- cost.c: all costs are in instructions ---- */

double tr_expected_trips(const tr_node *loop);
double tr_scalar_cost(const tr_node *n); /* Without the nodes inside it. */
double tr_vector_cost(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                      const tr_block *block, int lanes);
double tr_nanoseconds_for(double cost);
