/* Boxes of an array's indices, small sets of them, and copying the elements in one. */
#pragma once

#include "analysis/regions.h"

int64_t tr_box_size(const tr_box *box);
bool tr_boxes_meet(const tr_box *a, const tr_box *b);
bool tr_box_holds(const tr_box *outer, const tr_box *inner);
tr_box tr_box_around(const tr_box *a, const tr_box *b);
tr_box tr_common_box(const tr_box *a, const tr_box *b); /* They must meet. */

/* A set has room for few boxes. Those that touch are joined, so a time axis needs only one. */
typedef TR_LIST(tr_box) tr_box_set;

/* Without room, the first makes the set too large, and the second too small. */
void tr_add_at_least(tr_ctx *cx, tr_box_set *set, const tr_box *box);
void tr_add_at_most(tr_ctx *cx, tr_box_set *set, const tr_box *box);

/* It may leave some of the box in the set. */
void tr_remove_box(tr_box_set *set, const tr_box *box);
bool tr_set_meets(const tr_box_set *set, const tr_box *box);
bool tr_set_holds(const tr_box_set *set, const tr_box *box); /* It may err towards no. */

/* Where the elements of a box lie. */
typedef struct {
    char *first;
    int64_t strides[TR_MAX_RANK];
} tr_elements;

/* For the host's memory. `bytes` is the size of one element. */
void tr_copy_elements(const tr_box *box, int bytes, const tr_elements *to, const tr_elements *from,
                      int threads);
bool tr_elements_differ(const tr_box *box, int bytes, const tr_elements *a, const tr_elements *b);

/* It writes only pages that are not zero yet. Most of a gradient is, as stores have consumed it, and
 * a page that was never written takes no memory. */
void tr_clear_bytes(char *first, int64_t bytes, int threads);
