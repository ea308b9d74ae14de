#include "runtime/copies.h"

#include <string.h>

enum { CELLS_IN_RUN = 256 }; /* They stay in the nearest cache while each component is merged. */

/* Returns how many there are. */
static int find_cell_extents(const tr_target *target, const tr_bits *slots, int64_t *extents) {
    int count = 0;
    for (int axis = 0; axis < target->rank; axis++)
        if (!target->components || target->components[0].indices[axis] == TR_CELL_AXIS)
            extents[count++] = (int64_t)slots[target->slot + 1 + axis];
    return count;
}

int64_t tr_count_cells(const tr_target *target, const tr_bits *slots) {
    int64_t extents[TR_MAX_RANK], cells = 1;
    for (int axis = find_cell_extents(target, slots, extents); axis-- > 0;) cells *= extents[axis];
    return cells;
}

/* Most of a grid is often empty, and comparing is far quicker than merging. */
static bool is_untouched(tr_reduction r, const char *elements, int64_t count) {
    size_t bytes = (size_t)tr_types[r.type].bytes;
    tr_bits identity;
    tr_fill_identity(r.reducer, r.type, &identity, 1);
    return memcmp(elements, &identity, bytes) == 0 &&
           memcmp(elements, elements + bytes, (size_t)(count - 1) * bytes) == 0;
}

/* Merges `count` cells of one row, from `place` on. No update has reached those that lie outside
 * this component's array. */
static void merge_component(const tr_target *target, const tr_plane *c, const tr_bits *slots,
                            const int64_t *place, const char *from, int64_t count) {
    const int64_t *shape = (const int64_t *)slots + c->slot + 1, *strides = shape + c->rank;
    int64_t offset = 0, room = 0, step = 0;
    for (int axis = 0; axis < c->rank; axis++) {
        bool is_cell_axis = c->indices[axis] == TR_CELL_AXIS;
        int64_t index = is_cell_axis ? *place++ : c->indices[axis];
        if (c->slices[axis].slot)
            index = (int64_t)(slots[c->slices[axis].slot - 1] + (tr_bits)c->slices[axis].offset);
        if (index < 0 || index >= shape[axis]) return;
        offset += index * strides[axis];
        if (!is_cell_axis) continue;
        room = shape[axis] - index;
        step = strides[axis] / tr_types[target->reduction.type].bytes;
    }
    tr_combine_spaced(target->reduction.reducer, target->reduction.type,
                      (char *)(uintptr_t)slots[c->slot] + offset, step, from, target->width,
                      TR_MIN(count, room));
}

static void merge_cells(const tr_target *target, const tr_bits *slots, const char *copy,
                        int64_t first, int64_t end) {
    int64_t extents[TR_MAX_RANK] = {0}, place[TR_MAX_RANK] = {0};
    int64_t bytes = tr_types[target->reduction.type].bytes;
    int last = find_cell_extents(target, slots, extents) - 1;
    for (int64_t count; first < end; first += count) {
        for (int64_t axis = last, rest = first; axis >= 0; rest /= extents[axis--])
            place[axis] = rest % extents[axis];
        count = TR_MIN(TR_MIN(end - first, extents[last] - place[last]), CELLS_IN_RUN);
        const char *run = copy + first * target->width * bytes;
        if (is_untouched(target->reduction, run, count * target->width)) continue;
        for (int k = 0; k < target->component_count; k++)
            merge_component(target, &target->components[k], slots, place, run + k * bytes, count);
    }
}

void tr_merge_copy(const tr_target *target, const tr_bits *slots, const char *copy, int64_t first,
                   int64_t end) {
    tr_reduction r = target->reduction;
    int64_t skip = first * tr_types[r.type].bytes;
    if (target->components)
        merge_cells(target, slots, copy, first, end);
    else
        tr_combine(r.reducer, r.type, (char *)(uintptr_t)slots[target->slot] + skip, copy + skip,
                   end - first);
}
