/* Dependence analysis for a parallel loop: whether two of its iterations meet in an element, in a
 * way that lets their order show. It needs simplified IR and the layouts. */
#pragma once

#include "analysis/linear.h"

/* On a launch's extents and integer arguments. */
typedef struct {
    tr_linear sum;
    enum { TR_NOT_NEGATIVE, TR_IS_ZERO, TR_IS_MULTIPLE } relation;
    int64_t modulus;
} tr_condition;

bool tr_are_same_conditions(const tr_condition *a, const tr_condition *b);

typedef TR_LIST(tr_condition) tr_case; /* All of them hold. */

/* Of iterations that differ on one axis, and agree on those outside it. */
typedef struct tr_meeting {
    const char *reason;     /* Why they must run in order; NULL if the text shows no meeting. */
    TR_LIST(tr_case) cases; /* They meet only in one of these. With none, in any launch. */
    const char *chance;     /* Where they may meet, depending on the data; or NULL. */
} tr_meeting;

/* Returns one for each axis. */
tr_meeting *tr_find_meetings(const tr_ir *ir, tr_node *loop);

/* Whether these accesses are updates that every iteration may make, in any order. The old values
 * that they give may depend on that order. */
bool tr_update_alike(const tr_node *a, const tr_node *b);

/* Whether the access is to anything but an array that the loop's body declares. */
bool tr_is_shared_among_iterations(const tr_node *access, const tr_node *loop);
