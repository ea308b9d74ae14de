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

void tr_make_sorted_copies(tr_ir *ir); /* For a CPU, before scratch is placed. */

/* Joins, reorders, collapses and splits off the axes of parallel loops. */
void tr_arrange_nests(tr_ir *ir);

void tr_skew_sweeps(tr_ir *ir); /* For a CPU, before outlining. */

/* These come after outlining, and are for a CPU. */
void tr_unroll_short_loops(tr_ir *ir);
void tr_carry_in_variables(tr_ir *ir);
void tr_join_ranges(tr_ir *ir);
void tr_step_over_residues(tr_ir *ir);
void tr_partition_loops(tr_ir *ir);
void tr_guard_ordered_loops(tr_ir *ir);

/* The branch that holds all of a loop's effects, if vectors could find the iterations that take
 * it. */
tr_node *tr_scannable_branch(const tr_ir *ir, const tr_node *loop);

/* ---- cost.c: all costs are in instructions ---- */

double tr_expected_trips(const tr_node *loop);
double tr_scalar_cost(const tr_node *n); /* Without the nodes inside it. */
