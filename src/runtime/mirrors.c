/* Mirrors the host's arrays on the GPU for one call, and copies back those that it writes. Each
 * copy has the original's strides, alignment and overlaps, so the same code serves for both. */
#include "runtime/device_table.h"

#include "runtime/layout.h"
#include "runtime/local.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

bool tr_table_did(const tr_device_table *d, int result, const char *what, tr_error *error) {
    if (result) d->fail(result, what, error);
    return !result;
}

static bool copy_in(const tr_device_table *d, const tr_device_call *c, tr_byte_range whole,
                    tr_mirror *m, tr_error *error) {
    uint64_t skew = whole.first % ALIGNMENT, bytes = whole.end - whole.first, memory;
    if (!tr_table_did(d, d->allocate_async(&memory, skew + bytes + sizeof(int32_t), c->stream),
                      "allocate a copy of an array", error))
        return false;
    m->memory = memory;
    m->shift = memory + skew - whole.first;
    return tr_table_did(
        d, d->to_device(memory + skew, (const void *)(uintptr_t)whole.first, bytes, c->stream),
        "copy to the GPU", error);
}

bool tr_send_arrays(const tr_device_table *d, const tr_device_call *c, tr_bits *slots,
                    tr_mirror *mirrors, tr_error *error) {
    TR_LOCAL(tr_byte_range, ranges, c->array_count);
    if (!ranges) return !tr_lacks_memory(error);
    int count = 0;
    for (int i = 0; i < c->array_count; i++) {
        const tr_host_array *a = &c->arrays[i];
        tr_mirror *m = &mirrors[i];
        tr_find_span(slots + a->slot, a->rank, a->element_bytes, &m->first, &m->end);
        if (m->first < m->end) ranges[count++] = (tr_byte_range){m->first, m->end, i};
    }
    tr_sort_ranges(ranges, count);
    for (int i = 0, next = 0; i < count;) {
        tr_byte_range whole = ranges[i];
        for (; next < count && ranges[next].first < whole.end; next++)
            whole.end = TR_MAX(whole.end, ranges[next].end);
        if (!copy_in(d, c, whole, &mirrors[whole.index], error)) return false;
        for (; i < next; i++)
            slots[c->arrays[ranges[i].index].slot] += mirrors[ranges[i].index].shift =
                mirrors[whole.index].shift;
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
static bool copy_out(const tr_device_table *d, const tr_device_call *c, const tr_host_array *array,
                     const tr_bits *slots, const tr_mirror *s, tr_error *error) {
    const char *what = "copy from the GPU";
    size_t bytes = s->end - s->first;
    char *original = (char *)(uintptr_t)s->first,
         *landing = array->dense ? original : malloc(bytes);
    if (!landing)
        return !tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory for a copy of an array");
    bool fine =
        tr_table_did(d, d->to_host(landing, s->first + s->shift, bytes, c->stream), what, error);
    if (array->dense) return fine;
    fine = fine && tr_table_did(d, d->synchronise(c->stream), what, error);
    size_t origin = slots[array->slot] - s->first;
    if (fine)
        copy_elements(array, (const int64_t *)slots + array->slot + 1, 0, original + origin,
                      landing + origin);
    free(landing);
    return fine;
}

bool tr_fetch_arrays(const tr_device_table *d, const tr_device_call *c, const tr_bits *host_slots,
                     const tr_mirror *mirrors, tr_error *error) {
    for (int i = 0; i < c->array_count; i++)
        if (c->arrays[i].written && mirrors[i].first < mirrors[i].end &&
            !copy_out(d, c, &c->arrays[i], host_slots, &mirrors[i], error))
            return false;
    return true;
}

void tr_free_mirrors(const tr_device_table *d, const tr_device_call *c, const tr_mirror *mirrors) {
    for (int i = 0; i < c->array_count; i++)
        if (mirrors[i].memory) d->free_async(mirrors[i].memory, c->stream);
}
