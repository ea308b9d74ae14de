/* Divergence analysis: which values of a loop in lockstep are uniform, linear or varying. */
#pragma once

#include "ir/ir.h"

typedef enum { TR_UNIFORM, TR_LINEAR, TR_VARYING } tr_shape;

typedef struct tr_variation {
    tr_shape shape;
    int64_t stride;   /* If linear: what each lane adds to the one before. */
    bool divergent;   /* Some lanes may skip or leave this IF, FOR or BLOCK while others do not. */
    bool masked;      /* A SET that must spare the lanes that are off. */
    tr_node *running; /* The accumulator of which this value is a running result, if any. */
    tr_reducer reducer; /* Of an accumulator. */
    tr_node *readers;   /* Of a VAR: the innermost node that holds all its GETs. */
    /* For the vectoriser. */
    void *emitted;
    const tr_buffer *tile; /* Of a transposed access, */
    tr_node *strip;        /* and the first iteration that it holds. */
    uint64_t strategies;   /* Of an access: a bit for each that matches, once that is known. */
    bool is_named;         /* `explain` has been told which it got. */
} tr_variation;

typedef struct {
    tr_node *loop;
    TR_LIST(tr_node *) accumulators; /* The outer variables that the loop assigns. */
    const char *obstacle;            /* Why one of them is not a reduction, if so. */
} tr_lockstep;

/* Leaves its findings in the notes of the loop's nodes and of its accumulators. */
tr_lockstep tr_analyse_lockstep(const tr_ir *ir, tr_node *loop);

/* For any node; one from outside the loop is uniform. */
const tr_variation *tr_variation_of(const tr_lockstep *l, const tr_node *n);

/* Whether this is an access to a local array of which each lane has its own. */
bool tr_is_per_lane(const tr_lockstep *l, const tr_node *n);

/* How the lanes of an access lie in memory. */
typedef enum {
    TR_ONE_PLACE,
    TR_CONSECUTIVE,
    TR_SPREAD,   /* Each lane has an element to itself. */
    TR_SCATTERED /* Lanes may meet. */
} tr_pattern;

tr_pattern tr_pattern_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *access);
