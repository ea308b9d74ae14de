/* Taint analysis: where the values in a parallel loop come from: which of its axes they change
 * with, and whether they depend on data. It needs simplified IR and the layouts. */
#pragma once

#include "ir/walk.h"

/* A level is the number of an axis, from the outermost, or one of these. */
enum {
    TR_NEVER = -2,
    TR_STEADY = -1,           /* The same all through the loop. */
    TR_ANYWHERE = TR_MAX_RANK /* It may change even within one iteration. */
};

typedef struct {
    int order;      /* In the loop's text. */
    int8_t changes; /* The innermost level with which the value may change. */
    int8_t data;    /* Likewise for the loaded and random values that it depends on. */
    bool is_given;  /* An integer that follows from the launch's extents and integer arguments. */
    tr_nodes sets;  /* Of a VAR in the loop: the assignments to it. */
} tr_origin;

typedef struct {
    const tr_ir *ir;
    tr_node *loop;
    tr_origin *of; /* By id. */
    tr_nodes exits;
} tr_origins;

tr_origins tr_find_origins(const tr_ir *ir, tr_node *loop);

/* Whether data at this level, or further in, decides if `n` is reached. */
bool tr_is_under_data_test(const tr_origins *o, const tr_node *n, int level);
