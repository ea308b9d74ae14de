/* What follows the steps of a schedule, for the loops that they leave open: which are parallel, in
 * what order, and which become vectors. */
#pragma once

#include "analysis/variation.h"
#include "ir/build.h"
#include "schedule/schedule.h"

/* What the cost model needs to know of a machine. */
typedef struct {
    int vector_bits, vector_registers;
    bool has_masks;  /* Any lanes of a load or store can be switched off for nothing. */
    bool has_lookup; /* One instruction gives each lane any of TR_PAGE_BITS bits. */
    bool converts_halves;
    bool fuses; /* It multiplies and adds with one rounding. */
} tr_machine;

/* ---- Copies that make gathers cheaper. They are for a CPU, before scratch is placed. ---- */

void tr_copy_for_gathers(tr_ir *ir);
void tr_make_packed_copy(tr_ir *ir, tr_node *nest);

/* Whether this is `x[a loaded index, constants]`, from an argument that none of `writers` changes. */
bool tr_reads_column(const tr_ir *ir, const tr_node *n, tr_node *const *writers);
bool tr_in_same_column(const tr_node *x, const tr_node *y);

/* Opens a parallel loop, on the threads of `nest`, to fill a copy. */
tr_builder tr_open_loop_before(tr_ir *ir, tr_node *nest, tr_node *length);

/* ---- Loops ---- */

/* Joins, reorders, collapses and splits off the axes of parallel loops. */
void tr_arrange_nests(tr_ir *ir);

/* These come before outlining, and are for a CPU. */
void tr_skew_sweeps(tr_ir *ir);
void tr_find_edges(tr_ir *ir, const tr_machine *machine); /* For tr_partition_loops. */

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
