/* Copies the host's arrays to the GPU for one launch, and those that it writes back again. Each
 * copy has the original's strides, alignment and overlaps, so the same code serves for both. */
#include "runtime/device.h"

#include "runtime/cuda.h"
#include "runtime/layout.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

/* Widens a span until no other lies partly in it. */
static tr_staged with_overlaps(tr_staged s, const tr_staged *all, int count) {
    for (int i = 0; i < count; i++) {
        bool overlaps = all[i].first < s.end && s.first < all[i].end;
        if (!overlaps || (s.first <= all[i].first && all[i].end <= s.end)) continue;
        s.first = TR_MIN(s.first, all[i].first);
        s.end = TR_MAX(s.end, all[i].end);
        i = -1;
    }
    return s;
}

static bool copy_in(const tr_device_launch *l, tr_staged *staged, int index, tr_error *error) {
    tr_staged whole = with_overlaps(staged[index], staged, l->array_count);
    uint64_t skew = whole.first % ALIGNMENT, bytes = whole.end - whole.first, memory;
    if (!tr_cuda_did(tr_cuda.allocate_async(&memory, skew + bytes + sizeof(int32_t), l->stream),
                     "allocate a copy of an array", error))
        return false;
    staged[index].memory = memory;
    for (int i = index; i < l->array_count; i++) {
        if (staged[i].first < whole.first || staged[i].end > whole.end) continue;
        staged[i].shift = memory + skew - whole.first;
        staged[i].is_copied = true;
    }
    return tr_cuda_did(
        tr_cuda.to_device(memory + skew, (const void *)(uintptr_t)whole.first, bytes, l->stream),
        "copy to the GPU", error);
}

bool tr_stage_arrays(const tr_device_launch *l, tr_bits *slots, tr_staged *staged,
                     tr_error *error) {
    for (int i = 0; i < l->array_count; i++) {
        const tr_host_array *a = &l->arrays[i];
        tr_find_span(slots + a->slot, a->rank, a->element_bytes, &staged[i].first, &staged[i].end);
    }
    for (int i = 0; i < l->array_count; i++) {
        if (staged[i].first < staged[i].end && !staged[i].is_copied &&
            !copy_in(l, staged, i, error))
            return false;
        slots[l->arrays[i].slot] += staged[i].shift;
    }
    return true;
}

static void copy_elements(const tr_host_array *array, const int64_t *shape, int axis, char *to,
                          const char *from) {
    if (axis == array->rank) {
        memcpy(to, from, (size_t)array->element_bytes);
        return;
    }
    int64_t stride = shape[array->rank + axis];
    for (int64_t i = 0; i < shape[axis]; i++)
        copy_elements(array, shape, axis + 1, to + i * stride, from + i * stride);
}

/* What lies in the gaps of a view is not ours to write, even with the values that it had. */
static bool copy_out(const tr_device_launch *l, const tr_host_array *array, const tr_bits *slots,
                     const tr_staged *s, tr_error *error) {
    const char *what = "copy from the GPU";
    size_t bytes = s->end - s->first;
    char *original = (char *)(uintptr_t)s->first,
         *landing = array->dense ? original : malloc(bytes);
    if (!landing)
        return !tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory for a copy of an array");
    bool fine =
        tr_cuda_did(tr_cuda.to_host(landing, s->first + s->shift, bytes, l->stream), what, error);
    if (array->dense) return fine;
    fine = fine && tr_cuda_did(tr_cuda.synchronise(l->stream), what, error);
    size_t origin = slots[array->slot] - s->first;
    if (fine)
        copy_elements(array, (const int64_t *)slots + array->slot + 1, 0, original + origin,
                      landing + origin);
    free(landing);
    return fine;
}

bool tr_fetch_arrays(const tr_device_launch *l, const tr_bits *host_slots, const tr_staged *staged,
                     tr_error *error) {
    for (int i = 0; i < l->array_count; i++)
        if (l->arrays[i].written && staged[i].first < staged[i].end &&
            !copy_out(l, &l->arrays[i], host_slots, &staged[i], error))
            return false;
    return true;
}

void tr_free_staged(const tr_device_launch *l, const tr_staged *staged) {
    for (int i = 0; i < l->array_count; i++)
        if (staged[i].memory) tr_cuda.free_async(staged[i].memory, l->stream);
}
