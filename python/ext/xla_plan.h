/* A plan is one call of a kernel in a JAX program, with all settled but where its operands are. The
 * program names it by a key. */
#pragma once

#include "extension.h"

/* One place of a launch, and the operand or the result that it is given. */
typedef struct {
    int place;
    int operand, result; /* -1 for none. An array that is updated in place has both. */
    tr_type type;        /* Of the operand. */
    int slot;
    size_t bytes;
    bool is_scalar; /* It may come in any shape of one element. */
    bool cleared;
} tr_link;

typedef struct tr_plan {
    PyObject ob_base;
    PyObject *owner; /* See tr_bind_kernel. */
    tr_bound_launch *bound;
    tr_link *links;
    int link_count, operand_count, result_count;
    bool prints;
    bool varies; /* An operand may decide which variant runs. */

    int64_t key; /* 0 until it is published. */
    struct tr_plan *next;
    atomic_int users;
    PyObject *weak_references;
} tr_plan;

/* These need no interpreter lock. The plan, or NULL, stays alive until it is given back. */
tr_plan *tr_borrow_plan(int64_t key);
void tr_give_back_plan(tr_plan *plan);
