/* What scatters.c, which chooses the updates to turn into gathers, tells gather_nests.c. */
#pragma once

#include "autodiff/derivative.h"

enum { TR_MAX_SCATTER_LOOPS = 8 };

/* One index of an update: a loop's variable plus an offset, perhaps clamped or wrapped afterwards. */
typedef struct {
    tr_node *loop;    /* NULL if the index is the same all through the nest. */
    tr_linear offset; /* Of values from outside the nest, and variables of its inner loops. */
    tr_node *plain;   /* The operand of the clamps and wraps; or the index, if it has none. */
} tr_affine_index;

/* An update whose term is `core` times factors that can be worked out again. */
typedef struct {
    tr_node *update;
    tr_affine_index indices[TR_MAX_RANK];
    tr_node *loops[TR_MAX_SCATTER_LOOPS]; /* Around it: the parallel axes, and then inner loops. */
    int axis_count, loop_count;
    tr_node *core; /* It does not change in the inner loops. */
    tr_node *gate; /* Or NULL; see tr_keep_zero. */
    tr_nodes factors;
    bool is_negated;
    bool is_transposed; /* It is a product that is best summed with its two axes swapped. */
} tr_scatter;

typedef TR_LIST(tr_scatter *) tr_scatters;

static inline bool tr_is_conditional(const tr_scatter *s) {
    return tr_parent(s->update) != s->loops[s->loop_count - 1];
}

/* Takes the updates out of their nest. They are to one array, with the same loop on each axis. */
void tr_make_gather(tr_ir *ir, tr_scatters family);
