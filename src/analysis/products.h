/* Contractions: nests in which two or more loops pick an element, and others add up its terms. */
#pragma once

#include "analysis/conflict.h"

typedef struct {
    tr_node *nest, *innermost;
    tr_nodes elements, terms; /* The loops of each kind, outermost first. */
    const tr_buffer *output;  /* If the sums are kept in an array, and not in variables. */
    int sums;
    bool is_ragged; /* One of its loops is. */
} tr_product;

/* Needs simplified IR, but no layouts. */
bool tr_find_product(tr_ctx *cx, tr_node *nest, tr_product *found);

/* Whether the iterations in which the loop does anything may change as the nest runs. */
bool tr_is_ragged(const tr_node *loop, const tr_node *nest);

/* Whether a value, or an index of an access, is computed from the loop's variable. */
bool tr_moves_with(const tr_node *n, const tr_node *loop);

/* Whether the indices of an access come from nothing that is loaded in the loop. */
bool tr_has_plain_indices(const tr_node *access, const tr_node *loop);
