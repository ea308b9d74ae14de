/* Interval analysis: writes the program that bounds a kernel's integers from its extents and
 * arguments. Each launch runs it; see runtime/proof.h. */
#pragma once

#include "ir/ir.h"
#include "runtime/proof.h"

enum { TR_MAX_PROOF_DEPTH = 24 };

/* A proof op, and whether its interval can say more than its type does. */
typedef struct {
    int op;
    bool informed;
} tr_range;

typedef struct {
    const tr_node *value, *limit;
    tr_proof_op_kind relation;
    bool busy;
} tr_guard;

typedef struct {
    const tr_ir *ir;
    TR_LIST(tr_proof_op) ops;
    TR_LIST(int) slots;       /* All that the ops read. */
    TR_LIST(tr_guard) guards; /* What the branches around this point have established. */
    struct tr_memo {
        int epoch;
        tr_range range;
    } * memos; /* By id. */
    int epoch; /* Changes with the guards. */
} tr_prover;

tr_prover *tr_new_prover(const tr_ir *ir);

tr_range tr_range_of(tr_prover *p, const tr_node *n);
tr_range tr_just_number(tr_prover *p, int64_t value);
tr_range tr_combine_ranges(tr_prover *p, tr_proof_op_kind kind, tr_type type, tr_range a,
                           tr_range b);
tr_range tr_add_proof_op(tr_prover *p, tr_proof_op op, bool informed);

/* Later ranges take the condition to have this value, until the guards are cut back to `count`. */
void tr_assume(tr_prover *p, const tr_node *condition, bool truth);
void tr_drop_guards(tr_prover *p, int count);

/* A proof with no claims, and for each value the op that bounds it, or -1 if none does. */
tr_proof tr_bound_values(const tr_ir *ir, tr_node *const *values, int count, int *ops);
