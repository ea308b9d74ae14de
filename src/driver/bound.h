/* A bound launch is an instance with its arguments in place and its variant chosen. It is repeated on
 * a copy of its slots, in which addresses and most scalars may differ. Python's inline cache, JAX's
 * plans and the FFT's callbacks each hold one. */
#pragma once

#include "driver/driver.h"

typedef struct {
    tr_instance *instance;             /* It must outlive this. */
    const tr_variant *_Atomic variant; /* NULL until it is chosen. */
    tr_bits *slots;
    tr_arg args[]; /* Their shapes and strides lie in the slots, which follow them. */
} tr_bound_launch;

/* The caller gives the memory, since it knows how long that must live. */
size_t tr_bound_bytes(const tr_instance *instance);
void tr_bind_launch(tr_bound_launch *b, tr_instance *instance, const tr_variant *variant,
                    const tr_arg *args, const tr_bits *slots);
tr_status tr_settle_variant(tr_bound_launch *b, tr_error *error);

/* Each of these puts another argument in `slots`, and tells whether the variant still serves. If an
 * array lies elsewhere, bits of `moved` are set, and tr_may_move has the last word. */
static inline bool tr_rebind_scalar(const tr_bound_launch *b, const tr_place *p, tr_bits bits,
                                    tr_bits *slots) {
    slots[p->slot] = bits;
    return !p->is_fixed || bits == b->slots[p->slot];
}

static inline bool tr_rebind_array(const tr_bound_launch *b, const tr_place *p, const tr_arg *known,
                                   const tr_arg *array, tr_bits *slots, tr_bits *moved) {
    int rank = p->rank;
    if (array->type != p->type || array->rank != rank ||
        array->element_rank != known->element_rank || array->on_device ||
        (array->read_only && p->written) || !array->data)
        return false;
    const tr_bits *before = b->slots + p->slot;
    slots += p->slot;
    slots[0] = (uintptr_t)array->data;
    *moved |= slots[0] ^ before[0];
    for (int axis = 0; axis < rank; axis++) {
        tr_bits extent = (tr_bits)array->shape[axis], stride = (tr_bits)array->strides[axis];
        if (extent != before[1 + axis] || stride != before[1 + rank + axis]) return false;
        slots[1 + axis] = extent;
        slots[1 + rank + axis] = stride;
    }
    return true;
}

static inline bool tr_may_move(const tr_bound_launch *b, const tr_bits *slots) {
    return b->variant->lies_plainly &&
           tr_lie_plainly(b->instance->uses, b->instance->ir->buffers.count, slots);
}
