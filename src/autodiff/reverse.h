/* What the files of reverse mode share.
 *
 * The adjoint of a block is a sweep, which runs the block again, and then the adjoint of each statement
 * from last to first. That of a branch or a loop makes sweeps of its own, so nothing that an inner block
 * computes has to be stored. Only its state must be at hand: the variables from outside it. */
#pragma once

#include "autodiff/derivative.h"

/* The gradient of one value. */
typedef struct {
    tr_node *value; /* NULL stands for zero. */
    /* If not NULL, a factor of it that is zero where a choice went the other way. The value must then be
     * zero too, whatever the other factors are. */
    tr_node *gate;
    bool is_scaled; /* There are such other factors. */
} tr_gradient;

/* A variable, or a versioned array, that a statement takes from outside. */
typedef struct {
    const tr_node *var;
    const tr_buffer *array;
    bool is_changed;
    /* What it held before the statement, in the latest sweep. */
    tr_node *value;
    const tr_buffer *contents;
} tr_state_item;

typedef TR_LIST(tr_state_item) tr_state_items;

/* What stands for a node of the primal, at the place where code is being added. */
typedef struct {
    tr_node *copy;
    tr_gradient gradient; /* From the uses in its own block. */
    tr_node *sum;         /* A variable for those in inner blocks; of a VAR, for all of them. */
    bool is_used_inside;  /* There are such uses. */
    bool is_gated;        /* Some term in that has had a gate. */
    const tr_buffer *log; /* Of a LOAD: what it gave in each iteration; or NULL. */
    tr_state_items *state;
} tr_image;

typedef struct {
    const tr_buffer *copy, *partner;
    int sweep;       /* The one that declared the copy. Only that one writes it. */
    tr_nodes logged; /* Its loads that are overwritten later. */
} tr_array_image;

/* A node that would have a wrong value. If it is needed, the adjoint is made again in another way. */
typedef struct {
    const tr_node *made;
    tr_node *cause; /* A loop that must save its state, or a load. */
} tr_placeholder;

typedef struct {
    tr_differentiator *d;
    tr_ir *ir;
    tr_image *nodes;        /* By id. */
    tr_array_image *arrays; /* By buffer. */
    int sweep;
    TR_LIST(tr_placeholder) placeholders;
} tr_reverser;

static inline tr_node *tr_copy_of(const tr_reverser *r, tr_node *n) {
    return n->block ? r->nodes[n->id].copy : n;
}

/* ---- replay.c ---- */

/* Makes a sweep. If it is for an adjoint, it keeps the state of each statement. */
void tr_sweep(tr_reverser *r, tr_builder *b, const tr_block *block, bool for_adjoint);
void tr_map_indices(const tr_reverser *r, const tr_node *access, tr_node **indices);

/* The outermost loop for whose iterations a log of this load would have no limit, or NULL. */
tr_node *tr_unlimited_loop(tr_reverser *r, const tr_node *load);
tr_state_items *tr_state_of(tr_reverser *r, tr_node *statement);

/* Gives the item a new place, for the next sweep to change; and with that its earlier contents. */
void tr_renew(tr_reverser *r, tr_builder *b, const tr_state_item *item);
void tr_restore(tr_reverser *r, tr_builder *b, const tr_state_item *item);

/* ---- adjoint.c ---- */
void tr_reverse_block(tr_reverser *r, tr_builder *b, const tr_block *block);

/* ---- checkpoints.c. The statement is a loop, or the BLOCK around one. ---- */
void tr_reverse_loop(tr_reverser *r, tr_builder *b, tr_node *statement);
