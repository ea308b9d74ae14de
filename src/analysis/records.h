/* Arrays of records: a short last axis whose members lie side by side, as in an (n, 3) array of
 * points or an array of complex numbers. Neighbouring lanes that take neighbouring records cover
 * one run of memory, which whole vectors can load and store. */
#pragma once

#include "analysis/variation.h"

/* The member that an access names. */
static inline int tr_member_of(const tr_node *access) {
    return (int)access->in[access->access.buffer->rank - 1]->bits;
}

/* Whether the access can go through whole vectors of records. A write can if it is one of a row of
 * writes to every member, which may all wait for the last; `writes` then gets them, by member. */
bool tr_is_by_records(const tr_ir *ir, const tr_lockstep *l, const tr_node *access,
                      const tr_node *writes[TR_MAX_MEMBERS]);
