#include "runtime/scratch.h"

#include "runtime/local.h"
#include "runtime/os.h"

#include <stdlib.h>

enum {
    SCRATCH_ALIGNMENT = 64,
    SCRATCH_HUGE_PAGE = 2 << 20,
    /* Fresh pages cost more than most kernels that fill them, so one block serves launch after
     * launch. A larger one goes back to the system. */
    MAX_KEPT_SCRATCH = 256 << 20,
};

static uint64_t scratch_rounded_up(uint64_t bytes, uint64_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

/* A thread's rows start on cache lines, so that vectors are aligned and threads share none. */
static uint64_t lay_out_array(const tr_scratch_array *array, tr_bits *slots) {
    uint64_t bytes = (uint64_t)array->element_bytes;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (array->sharers && (axis == 0 || bytes >= 4 * (uint64_t)SCRATCH_ALIGNMENT))
            bytes = scratch_rounded_up(bytes, SCRATCH_ALIGNMENT);
        slots[1 + array->rank + axis] = bytes;
        if (__builtin_mul_overflow(bytes, slots[1 + axis], &bytes) || bytes > (uint64_t)1 << 48)
            return UINT64_MAX;
    }
    return bytes;
}

tr_status tr_lay_out_scratch(const tr_scratch_plan *plan, tr_bits *slots, int threads,
                             size_t *bytes, tr_error *error) {
    TR_LOCAL(tr_interval, most, plan->proof.op_count);
    if (!most) return tr_lacks_memory(error);
    tr_prove(&plan->proof, slots, most, NULL);
    *bytes = 0;
    for (int i = 0; i < plan->count; i++) {
        const tr_scratch_array *array = &plan->arrays[i];
        tr_bits *own = slots + array->slot;
        for (int axis = 0; axis < array->rank; axis++)
            own[1 + axis] = (tr_bits)TR_MAX(most[array->bounds[axis]].high, 1);
        if (array->sharers) own[1] = (tr_bits)(threads / array->sharers);
        uint64_t size = lay_out_array(array, own);
        if (size / (uint64_t)array->element_bytes > (array->may_be_large ? 1ULL << 48 : 0x7FF00000))
            return tr_report(error, TR_MEMORY_ERROR, NULL,
                             "the scratch array '%s' is too large for these arguments",
                             array->name);
        own[0] = *bytes;
        *bytes += scratch_rounded_up(size, SCRATCH_ALIGNMENT);
    }
    return TR_OK;
}

void tr_move_scratch(const tr_scratch_plan *plan, tr_bits *slots, uint64_t address) {
    for (int i = 0; i < plan->count; i++) slots[plan->arrays[i].slot] += address;
}

tr_memory *tr_take_memory(tr_kept_memory *kept, size_t size) {
    tr_memory *block = atomic_exchange(kept, NULL);
    if (block && block->size >= size) return block;
    free(block);
    size_t unit = size < SCRATCH_HUGE_PAGE ? _Alignof(tr_memory) : SCRATCH_HUGE_PAGE;
    size_t whole = scratch_rounded_up(sizeof *block + size, unit);
    block = aligned_alloc(unit, whole);
    if (!block) return NULL;
    if (unit == SCRATCH_HUGE_PAGE) tr_prefer_huge_pages(block, whole);
    block->size = size;
    return block;
}

void tr_keep_memory(tr_kept_memory *kept, tr_memory *block) {
    free(block->size > MAX_KEPT_SCRATCH ? block : atomic_exchange(kept, block));
}

static tr_kept_memory kept_scratch;

void tr_run_with_scratch(const tr_scratch_plan *plan, void (*entry)(tr_run *run), tr_run *run) {
    const tr_bits *arguments = run->slots;
    TR_LOCAL(tr_bits, slots, plan->slot_count);
    if (slots) memcpy(slots, arguments, (size_t)plan->first_slot * sizeof *slots);
    size_t size;
    if (slots ? tr_lay_out_scratch(plan, slots, run->threads, &size, run->error)
              : tr_lacks_memory(run->error)) {
        run->stopped = true;
        return;
    }
    tr_memory *block = tr_take_memory(&kept_scratch, size);
    if (!block) {
        tr_stop_run(run, TR_MEMORY_ERROR, NULL, "out of memory for the kernel's scratch arrays");
        return;
    }
    tr_move_scratch(plan, slots, (uintptr_t)block->bytes);
    run->slots = slots;
    entry(run);
    run->slots = arguments;
    tr_keep_memory(&kept_scratch, block);
}
