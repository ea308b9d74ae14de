/* The instances that are made from another for its derivatives. That one keeps and frees them. Each of
 * these may be called from many threads at once, and returns NULL if it fails. */
#pragma once

#include "analysis/regions.h"
#include "autodiff/autodiff.h"
#include "driver/driver.h"

typedef struct tr_derivative {
    struct tr_derivative *next;
    tr_instance *instance;
    tr_derivation derivation;
    bool is_general;         /* It assumes nothing of a launch's integers. */
    const uint8_t *promises; /* If not NULL, it is no derivative, but from tr_with_promises. */
} tr_derivative;

typedef struct {
    tr_mode mode;
    tr_state state;
    bool is_general;
    /* By argument: the array for its tangents or its gradient, or NULL for a constant. */
    const tr_arg *const *partners;
    bool is_by_hand; /* As in tr_derivation. */
} tr_pairing;

/* The derivative that serves for these arguments. It takes them, and then the partners in order. */
const tr_derivative *tr_find_derivative(tr_instance *primal, const tr_arg *args,
                                        const tr_pairing *pairing, tr_error *error);

/* Whether the adjoint needs this argument as it was before the call. */
bool tr_wants_before(const tr_derivative *derivative, const tr_place *place_in_primal);

/* The instance itself, or one like it whose results do not depend on the timing of threads. */
tr_instance *tr_repeatable(tr_instance *instance, tr_error *error);

/* One that does less, for a caller who promises so much of each argument; see tr_use_promises. */
tr_instance *tr_with_promises(tr_instance *instance, const uint8_t *promises, tr_error *error);

const tr_regions *tr_regions_of(tr_instance *instance, tr_error *error);

const char *tr_argument_name(const tr_instance *instance, int index);
