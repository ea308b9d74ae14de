/* Multiversioning: an export cannot compile at launch, so it has code for each tr_assumption. */
#include "export/export.h"

#include "analysis/dependence.h"

enum { SAMPLE_EXTENT = 64, LONG_SAMPLE_EXTENT = 1 << 24 };

/* Every integer and extent is the same, except for the extents of buffer `longer`, and fixed ones. */
static const tr_bits *sample_slots(tr_ctx *cx, const tr_ir *ir, const tr_buffer *longer,
                                   const tr_bits *fixed, const bool *is_fixed) {
    tr_bits *slots = TR_NEW(cx, tr_bits, ir->slot_count);
    for (int i = 0; i < ir->slot_count; i++) slots[i] = SAMPLE_EXTENT;
    for (int axis = 0; longer && longer->slot >= 0 && axis < longer->rank; axis++)
        slots[longer->slot + 1 + axis] = LONG_SAMPLE_EXTENT;
    for (int i = 0; fixed && i < ir->slot_count; i++)
        if (is_fixed[i]) slots[i] = fixed[i];
    return slots;
}

/* How many variants had best rely on a claim that can hold. What only guides the schedule goes to
 * the first alone, so that a launch that it does not suit still has its ranges proved. */
static uint8_t reliance_on(const tr_claim *claim, bool may_guess) {
    if (claim->kind == TR_APART) return TR_GENERAL;
    bool always = claim->limit == TR_SHORT_LIMIT && claim->measure == TR_TRIPS &&
                  tr_constant_trips(claim->node) >= 0;
    if (always || claim->kind == TR_IN_RANGE || claim->kind == TR_NO_WRAP) return TR_USUAL + 1;
    return may_guess && (claim->measure == TR_SUM_TERMS || claim->kind == TR_SAME_END ||
                         claim->kind == TR_SPANS);
}

/* One claim that no launch can prove would keep the usual variant from ever running. So a range
 * claim is assumed only if it holds for arrays of one size, or when one of them is far longer. */
const uint8_t *tr_provable_claims(tr_ctx *cx, const tr_instance *instance, bool may_guess,
                                  const tr_bits *fixed, const bool *is_fixed) {
    const tr_ir *ir = instance->ir;
    const tr_proof *proof = &instance->claims.proof;
    uint8_t *assumed = TR_NEW(cx, uint8_t, proof->claim_count);
    uint8_t *holds = TR_NEW(cx, uint8_t, proof->claim_count);
    tr_interval *work = TR_NEW(cx, tr_interval, proof->op_count);
    for (int i = -1; i < ir->buffers.count; i++) {
        tr_prove(proof, sample_slots(cx, ir, i < 0 ? NULL : ir->buffers.items[i], fixed, is_fixed),
                 work, holds);
        for (int k = 0; k < proof->claim_count; k++) {
            const tr_claim *claim = &instance->claims.claims.items[k];
            if (holds[k] || claim->kind == TR_APART) assumed[k] = reliance_on(claim, may_guess);
        }
    }
    return assumed;
}

/* One more than the greatest value that the text lets an index take; INT64_MAX if it does not say. */
static int64_t length_implied_by(const tr_node *index) {
    const tr_node *limit = index->kind == TR_FOR || tr_is_op(index, TR_AND) ? index->in[1] : index;
    if (limit->kind == TR_CONST && limit->bits < INT32_MAX)
        return (int64_t)limit->bits + (index->kind != TR_FOR);
    return tr_is_op(index, TR_CAST) && index->in[0]->type == TR_U8 ? UINT8_MAX + 1 : INT64_MAX;
}

/* An array's last axis is likely to be just as long as its indices imply. Returns NULL if nothing
 * would follow from that. */
static const tr_guess *guess_layouts(tr_ctx *cx, const tr_ir *ir) {
    int64_t *lengths = TR_NEW(cx, int64_t, ir->buffers.count);
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_access(n) || !n->access.buffer->rank) continue;
        int64_t *length = &lengths[n->access.buffer->index];
        *length = TR_MAX(*length, length_implied_by(n->in[n->access.buffer->rank - 1]));
    }
    tr_guess *guesses = TR_NEW(cx, tr_guess, ir->buffers.count);
    bool any = false;
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *array = ir->buffers.items[i];
        tr_guess *g = &guesses[i];
        if (array->slot < 0) continue;
        if (array->rank > 1 && lengths[i] > 1 && lengths[i] <= TR_MAX_MEMBERS)
            g->members = (uint8_t)lengths[i];
        if (array->gathered && !array->written && tr_find_isa(ir->options.isa)->machine.has_lookup)
            g->word_pages = tr_pages_for(32 * TR_MIN(lengths[i], INT32_MAX));
        any |= g->members || g->word_pages;
    }
    return any ? guesses : NULL;
}

/* The first array that could be the very same view as this one. */
static int16_t first_alike(const tr_ir *ir, const tr_buffer *array) {
    tr_buffer *const *other = ir->buffers.items;
    while ((*other)->slot < 0 || (*other)->type != array->type || (*other)->rank != array->rank)
        other++;
    return (int16_t)(*other)->index;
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
        if (assumption == TR_LIKELY && kernel->guesses) {
            layout->members = kernel->guesses[i].members;
            layout->word_pages = kernel->guesses[i].word_pages;
        }
        layout->wide = assumption >= TR_ALIASED || kernel->instance->for_large_calls;
        if (assumption <= TR_USUAL) {
            layout->unit_axis = (int8_t)(buffer->rank - 1);
            layout->c_order = true;
        } else if (assumption == TR_ALIASED) {
            layout->group = first_alike(ir, buffer);
        } else if (assumption == TR_GENERAL) {
            layout->group = 0;
            layout->tangled = true;
            layout->misaligned = tr_types[buffer->type].bytes > 1;
        }
    }
    return layouts;
}

const uint8_t *tr_assumed_claims(tr_ctx *cx, const tr_instance *instance, const uint8_t *assumed,
                                 tr_assumption assumption) {
    int count = instance->claims.claims.count;
    uint8_t *holds = TR_NEW(cx, uint8_t, count);
    for (int k = 0; k < count; k++) holds[k] = assumption < assumed[k];
    return holds;
}

void tr_make_variants(tr_ctx *cx, tr_export_kernel *kernel) {
    const tr_instance *instance = kernel->instance;
    tr_back_end back_end = kernel->kind == TR_EXPORT_CUDA     ? TR_TO_CUDA
                           : kernel->kind == TR_EXPORT_OBJECT ? TR_TO_LLVM
                                                              : TR_TO_C;
    bool may_guess = kernel->first == TR_LIKELY && kernel->kind == TR_EXPORT_OBJECT;
    kernel->assumed = tr_provable_claims(cx, instance, may_guess, NULL, NULL);
    if (may_guess) kernel->guesses = guess_layouts(cx, instance->ir);
    if (!kernel->guesses && !memchr(kernel->assumed, 1, (size_t)instance->claims.claims.count))
        kernel->first = TR_MAX(kernel->first, TR_USUAL);
    for (tr_assumption i = kernel->first; i < TR_ASSUMPTIONS; i++) {
        const tr_layout *layouts = assumed_layouts(cx, kernel, i);
        const uint8_t *holds = tr_assumed_claims(cx, instance, kernel->assumed, i);
        kernel->variants[i].ir = tr_specialise(cx, instance, layouts, holds, (tr_goal){back_end});
    }
}
