/* The schedules that the autotuner tries. */
#include "driver/choices.h"

#include "automatic/automatic.h"

typedef struct {
    tr_ctx cx;
    const tr_instance *instance;
    const tr_arg *args;
    char *text;
} listing;

static void list(void *state) {
    listing *l = state;
    const tr_ir *ir = l->instance->ir;
    const tr_proof *proof = &l->instance->claims.proof;
    tr_bits *slots = TR_NEW(&l->cx, tr_bits, ir->slot_count);
    tr_layout *layouts = TR_NEW(&l->cx, tr_layout, ir->buffers.count);
    uint8_t *holds = TR_NEW(&l->cx, uint8_t, proof->claim_count);
    if (tr_fill_slots(l->instance, l->args, slots, l->cx.error)) tr_bail(&l->cx);
    tr_find_layouts(l->instance->uses, ir->buffers.count, slots, layouts);
    tr_prove(proof, slots, TR_NEW(&l->cx, tr_interval, proof->step_count), holds);
    tr_ir *ready = tr_specialise(&l->cx, l->instance, layouts, holds, TR_TO_READ);
    tr_simplify(ready);
    l->text = strdup(tr_list_schedules(ready, &tr_find_isa(ir->options.isa)->machine));
    if (!l->text) tr_fail_with(&l->cx, TR_MEMORY_ERROR, "out of memory");
}

char *tr_show_choices(tr_instance *instance, const tr_arg *args, tr_error *error) {
    listing l = {.instance = instance, .args = args};
    tr_lock_compiler();
    tr_attempt(&l.cx, error, list, &l);
    tr_unlock_compiler();
    tr_free_arena(&l.cx);
    return l.text;
}
