/* Automatic differentiation, as a rewrite of an instance's IR. Each array that is differentiated has
 * a partner of its own shape, which holds its tangents or its gradient. */
#pragma once

#include "analysis/meetings.h"

typedef enum { TR_FORWARD, TR_REVERSE } tr_mode;

/* What the arrays hold when an adjoint runs: their contents from before or after the call. */
typedef enum { TR_EITHER_STATE, TR_STATE_BEFORE, TR_STATE_AFTER } tr_state;

/* A fact about the launch's integers, on which a derivative rests. */
typedef struct {
    tr_condition condition;
    bool holds;
} tr_premise;

typedef struct {
    tr_mode mode;
    tr_state state;
    /* The slots of the arrays and scalars that get partners. Those follow the other arguments. */
    const int *paired;
    int pair_count;
    const int *same_as;   /* By buffer: the first one that is the same array. */
    const tr_bits *slots; /* Of the launch, or NULL if nothing may be assumed of its integers. */
    bool is_by_hand;      /* The call itself may not have gone through tr_make_repeatable. */
    /* These are filled in. */
    TR_LIST(tr_premise) assumptions;
    bool *wants_before; /* By buffer. */
} tr_derivation;

void tr_differentiate(tr_ir *ir, tr_derivation *derivation);
bool tr_meets_assumptions(const tr_derivation *derivation, const tr_bits *slots);

/* ---- promises.c ---- */

/* What a caller may promise of an array, if none that is written overlaps another. */
enum { TR_UNWANTED = 1 /* Nothing reads it after the launch. */, TR_STARTS_AT_ZERO = 2 };

/* Takes a byte of those for each buffer. It also drops what is printed. */
void tr_use_promises(tr_ir *ir, const uint8_t *promises);

/* ---- repeatable.c ---- */

/* Whether the order in which threads happen to run could show in the results. */
bool tr_depends_on_timing(const tr_ir *ir);
void tr_make_repeatable(tr_ir *ir);

/* ---- trees.c ---- */
void tr_refuse_changes_of_trees(const tr_ir *primal, const tr_derivation *derivation);
void tr_refuse_lost_activity(const tr_ir *derived, const tr_derivation *derivation);

/* ---- marks.c ---- */
void tr_spread_stops(tr_ir *ir); /* Takes IR straight from the front end. */
void tr_remove_marks(tr_ir *ir);

/* ---- buffers.c. Around any rewrite of an instance's IR. ---- */

void tr_unshare_tables(tr_ir *clone); /* Gives it buffers and sites of its own. */

/* These drop what the instance's passes will work out again. */
void tr_begin_deriving(tr_ir *ir);
void tr_end_deriving(tr_ir *ir);
