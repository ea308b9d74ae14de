/* variants.c: compile a kernel for each tr_assumption, since an export cannot compile at launch. */
#include "export/export.h"

#include "analysis/dependence.h"

enum { SAMPLE_EXTENT = 64, LONG_SAMPLE_EXTENT = 1 << 24 };

/* Every integer and extent is the same, except for the extents of buffer `longer`. */
static const tr_bits *sample_slots(tr_ctx *cx, const tr_ir *ir, const tr_buffer *longer) {
    tr_bits *slots = TR_NEW(cx, tr_bits, ir->slot_count);
    for (int i = 0; i < ir->slot_count; i++) slots[i] = SAMPLE_EXTENT;
    for (int axis = 0; longer && longer->slot >= 0 && axis < longer->rank; axis++)
        slots[longer->slot + 1 + axis] = LONG_SAMPLE_EXTENT;
    return slots;
}

/* One claim that no launch can prove would keep the usual variant from ever running. So a range
 * claim is assumed only if it holds for arrays of one size, or when one of them is far longer. */
static const uint8_t *provable_claims(tr_ctx *cx, const tr_instance *instance) {
    const tr_ir *ir = instance->ir;
    const tr_proof *proof = &instance->claims.proof;
    uint8_t *assumed = TR_NEW(cx, uint8_t, proof->claim_count);
    uint8_t *holds = TR_NEW(cx, uint8_t, proof->claim_count);
    tr_interval *work = TR_NEW(cx, tr_interval, proof->step_count);
    for (int i = -1; i < ir->buffers.count; i++) {
        tr_prove(proof, sample_slots(cx, ir, i < 0 ? NULL : ir->buffers.items[i]), work, holds);
        for (int k = 0; k < proof->claim_count; k++) {
            const tr_claim *claim = &instance->claims.claims.items[k];
            bool always = claim->kind == TR_SHORT && tr_constant_trips(claim->node) >= 0;
            assumed[k] |=
                holds[k] && (always || claim->kind == TR_IN_RANGE || claim->kind == TR_NO_WRAP);
        }
    }
    return assumed;
}

/* An array whose last index is always a constant, or counts up to one, is likely to have records of
 * just that length. Returns NULL if there is none. */
static const uint8_t *likely_members(tr_ctx *cx, const tr_ir *ir) {
    tr_bits *lengths = TR_NEW(cx, tr_bits, ir->buffers.count);
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_access(n) || n->access.buffer->rank < 2 || n->access.buffer->slot < 0) continue;
        const tr_node *index = n->in[n->access.buffer->rank - 1];
        const tr_node *limit = index->kind == TR_FOR ? index->in[1] : index;
        tr_bits length = limit->kind == TR_CONST ? limit->bits + (limit == index) : UINT64_MAX;
        lengths[n->access.buffer->index] = TR_MAX(lengths[n->access.buffer->index], length);
    }
    uint8_t *members = TR_NEW(cx, uint8_t, ir->buffers.count), any = 0;
    for (int i = 0; i < ir->buffers.count; i++)
        any |= members[i] =
            lengths[i] > 1 && lengths[i] <= TR_MAX_MEMBERS ? (uint8_t)lengths[i] : 0;
    return any ? members : NULL;
}

/* runtime/exported.c tests a launch for each fact here that code depends on to be right. */
static const tr_layout *assumed_layouts(tr_ctx *cx, const tr_export_kernel *kernel,
                                        tr_assumption assumption) {
    const tr_ir *ir = kernel->instance->ir;
    tr_layout *layouts = TR_NEW(cx, tr_layout, ir->buffers.count);
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *buffer = ir->buffers.items[i];
        tr_layout *layout = &layouts[i];
        *layout = (tr_layout){.group = (int16_t)i, .unit_axis = (int8_t)(buffer->on_stack - 1)};
        if (buffer->slot < 0) continue;
        if (assumption == TR_RECORDS) layout->members = kernel->members[i];
        if (assumption <= TR_USUAL) {
            layout->unit_axis = (int8_t)(buffer->rank - 1);
            layout->c_order = true;
        } else if (assumption == TR_GENERAL) {
            layout->group = 0;
            layout->tangled = layout->wide = true;
            layout->misaligned = tr_types[buffer->type].bytes > 1;
        }
    }
    return layouts;
}

void tr_make_variants(tr_ctx *cx, tr_export_kernel *kernel) {
    const tr_instance *instance = kernel->instance;
    const uint8_t *no_claims = TR_NEW(cx, uint8_t, instance->claims.claims.count);
    tr_back_end back_end = kernel->kind == TR_EXPORT_OBJECT ? TR_TO_LLVM : TR_TO_C;
    kernel->assumed = provable_claims(cx, instance);
    if (kernel->first == TR_RECORDS && kernel->kind == TR_EXPORT_OBJECT)
        kernel->members = likely_members(cx, instance->ir);
    if (!kernel->members) kernel->first = TR_MAX(kernel->first, TR_USUAL);
    for (tr_assumption i = kernel->first; i < TR_ASSUMPTIONS; i++) {
        const tr_layout *layouts = assumed_layouts(cx, kernel, i);
        const uint8_t *holds = i <= TR_USUAL ? kernel->assumed : no_claims;
        kernel->variants[i].ir = kernel->kind == TR_EXPORT_CUDA
                                     ? tr_specialise_for_gpu(cx, instance, layouts, holds, NULL)
                                     : tr_specialise(cx, instance, layouts, holds, back_end);
    }
}
