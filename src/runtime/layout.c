/* Alias analysis at run time, and the other facts of a layout. This runs on every launch. */
#include "runtime/layout.h"

#include "runtime/local.h"
#include "runtime/os.h"
#include "runtime/parallel.h"

enum {
    USUAL_CACHE_BYTES = 32 << 20,
    NEAR_CACHE_BYTES = 4 << 20,
    LEARNABLE_ELEMENTS = 1 << 18, /* Zen 5 learns the lengths of 13,000 rows, and not of 60,000. */
    FEW_ARRAYS = 24, /* Up to here, comparing each pair is faster than a general sort. */
    SHORT_RECORD = 4,
    LEAST_FOR_LONG_RECORDS = 512, /* Elements. */
};

typedef struct {
    const int64_t *shape, *strides;
    uint64_t first, end; /* The bytes that it lies among; equal if it is empty. */
    bool group_is_read;  /* In the first of a group. */
} view;

bool tr_is_valid(const tr_arg *arg) {
    if (arg->type < TR_BOOL || arg->type > TR_F64) return false;
    if (!arg->is_array) return true;
    if (arg->rank < 0 || arg->rank > TR_MAX_RANK || (arg->rank && !arg->shape)) return false;
    bool empty = false;
    for (int axis = 0; axis < arg->rank; axis++) {
        if (arg->shape[axis] < 0) return false;
        empty |= arg->shape[axis] == 0;
    }
    return arg->data || empty;
}

bool tr_is_large(const tr_arg *array) {
    int64_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        /* An empty array's other extents must fit too. */
        if (array->shape[axis] > INT32_MAX) return true;
        elements *= TR_MAX(array->shape[axis], 1);
        if (elements > INT32_MAX) return true;
    }
    return false;
}

void tr_put_array(const tr_arg *array, tr_bits *slots) {
    slots[0] = (uintptr_t)array->data;
    tr_bits dense = (tr_bits)tr_types[array->type].bytes;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        slots[1 + axis] = (tr_bits)array->shape[axis];
        slots[1 + array->rank + axis] = array->strides ? (tr_bits)array->strides[axis] : dense;
        dense *= slots[1 + axis];
    }
}

static int64_t magnitude(int64_t x) { return x < 0 ? -x : x; }

static bool is_dense(const tr_buffer_use *buffer, const view *v, int from, int stride) {
    int64_t expected = tr_types[buffer->type].bytes;
    for (int axis = from; axis >= 0 && axis < buffer->rank; axis += stride) {
        if (v->shape[axis] > 1 && v->strides[axis] != expected) return false;
        expected *= v->shape[axis];
    }
    return true;
}

/* It cannot if each stride is longer than all that the axes with shorter strides cover. */
static bool may_overlap_itself(const tr_buffer_use *buffer, const view *v) {
    for (int axis = 0; axis < buffer->rank; axis++) {
        int64_t stride = magnitude(v->strides[axis]), covered = tr_types[buffer->type].bytes;
        for (int other = 0; other < buffer->rank; other++)
            if (other != axis && magnitude(v->strides[other]) <= stride)
                covered += magnitude(v->strides[other]) * (v->shape[other] - 1);
        if (v->shape[axis] > 1 && stride < covered) return true;
    }
    return false;
}

/* For an array that does not overlap itself. A negative stride counts as a gap. */
static bool fills_its_span(const tr_buffer_use *buffer, const view *v, uint64_t origin) {
    uint64_t bytes = (uint64_t)tr_types[buffer->type].bytes;
    for (int axis = 0; axis < buffer->rank; axis++) bytes *= (uint64_t)v->shape[axis];
    return v->first == origin && v->end - v->first == bytes;
}

/* A power of two, so that few lengths need code of their own. */
uint8_t tr_pages_for(int64_t length) {
    for (int pages = 1; pages <= TR_MAX_PAGES; pages *= 2)
        if (length <= (int64_t)pages * TR_PAGE_BITS) return (uint8_t)pages;
    return 0;
}

/* Each length of record has code of its own, so only large arrays are told apart by long ones. */
static void find_records(const tr_buffer_use *buffer, const view *v, tr_layout *layout) {
    int last = buffer->rank - 1;
    int64_t bytes = tr_types[buffer->type].bytes, length = v->shape[last];
    bool is_large = v->end - v->first >= LEAST_FOR_LONG_RECORDS * (uint64_t)bytes;
    if (layout->unit_axis < 0 && !layout->misaligned) {
        int64_t stride = v->strides[last] / bytes;
        if (stride == -1 || (stride > 1 && stride <= SHORT_RECORD))
            layout->last_stride = (int8_t)stride;
    }
    if (last < 1 || length < 2 || length > (is_large ? TR_MAX_MEMBERS : SHORT_RECORD) ||
        v->strides[last] != bytes || v->strides[last - 1] != length * bytes)
        return;
    layout->members = (uint8_t)length;
    int64_t rows = v->shape[last - 1];
    if (last > 1 && is_large && rows > 1 && rows <= TR_MAX_MEMBERS / length &&
        v->strides[last - 2] == rows * length * bytes)
        layout->member_rows = (uint8_t)rows;
}

static void fix_strides(const tr_buffer_use *buffer, const view *v, tr_layout *layout) {
    if (buffer->for_gpu || layout->wide || layout->misaligned) return;
    for (int axis = 0; axis < TR_MIN(buffer->rank, TR_FIXED_AXES); axis++)
        if (v->shape[axis] > 1 && v->first != v->end)
            layout->fixed_strides[axis] =
                (int32_t)(v->strides[axis] / tr_types[buffer->type].bytes);
}

static view view_of(const tr_buffer_use *buffer, const tr_bits *slots) {
    const int64_t *shape = (const int64_t *)slots + 1;
    view v = {shape, shape + buffer->rank, 0, 0};
    tr_find_span(slots, buffer->rank, tr_types[buffer->type].bytes, &v.first, &v.end);
    return v;
}

static view measure(const tr_buffer_use *buffer, const tr_bits *slots, tr_layout *layout) {
    int bytes = tr_types[buffer->type].bytes;
    view v = view_of(buffer, slots);
    const int64_t *shape = v.shape;
    uint64_t low_bits = slots[0];
    bool empty = v.first == v.end;
    for (int axis = 0; axis < buffer->rank; axis++) {
        if (shape[axis] <= 1) continue;
        low_bits |= (uint64_t)v.strides[axis];
        if (v.strides[axis] == bytes) layout->unit_axis = (int8_t)axis;
    }
    /* An axis with one element has no stride to be wrong. */
    if (layout->unit_axis < 0 && buffer->rank && (empty || shape[buffer->rank - 1] == 1))
        layout->unit_axis = (int8_t)(buffer->rank - 1);

    layout->misaligned = !empty && (low_bits & (uint64_t)(bytes - 1));
    layout->wide = v.end - v.first > (uint64_t)(INT32_MAX - TR_WIDE_MARGIN) * (uint64_t)bytes;
    layout->c_order = empty || is_dense(buffer, &v, buffer->rank - 1, -1);
    layout->fortran_order = !layout->c_order && is_dense(buffer, &v, 0, 1);
    layout->distant = !buffer->for_gpu && buffer->rank > 1 && v.end - v.first > NEAR_CACHE_BYTES;
    layout->long_list = !buffer->for_gpu && buffer->rank == 1 && !buffer->written &&
                        tr_is_integer(buffer->type) && shape[0] > LEARNABLE_ELEMENTS;
    uint64_t largest_copy = buffer->for_gpu ? TR_MAX_BLOCK_COPY_BYTES : TR_MAX_COPY_BYTES;
    layout->oversized = buffer->written && buffer->read && v.end - v.first > largest_copy;
    layout->tangled = buffer->written && !layout->c_order && may_overlap_itself(buffer, &v);
    layout->gapless = buffer->written && !layout->c_order && !layout->tangled &&
                      fills_its_span(buffer, &v, slots[0]);
    if (buffer->rank && !buffer->for_gpu) find_records(buffer, &v, layout);
    if (buffer->has_fixed_strides) fix_strides(buffer, &v, layout);
    if (buffer->tested && !buffer->for_gpu && layout->unit_axis == 0 && !buffer->written)
        layout->pages = tr_pages_for(shape[0]);
    if (buffer->gathered && !buffer->for_gpu && layout->unit_axis == 0 && !buffer->written)
        layout->word_pages = tr_pages_for(32 * TR_MIN(shape[0], INT32_MAX));
    return v;
}

static bool are_one_view(const tr_buffer_use *a, const tr_buffer_use *b, const tr_bits *slots) {
    return a->type == b->type && a->rank == b->rank &&
           memcmp(slots + a->slot, slots + b->slot, (1 + 2 * (size_t)a->rank) * sizeof *slots) == 0;
}

/* Where a view's elements lie within a period of so many bytes: from its first byte, this far. */
static uint64_t reach_within(const tr_buffer_use *buffer, const view *v, uint64_t period) {
    uint64_t reach = (uint64_t)tr_types[buffer->type].bytes;
    for (int axis = 0; axis < buffer->rank; axis++) {
        uint64_t stride = (uint64_t)magnitude(v->strides[axis]);
        if (stride % period) reach += stride * (uint64_t)(v->shape[axis] - 1);
    }
    return reach;
}

/* Views such as two columns of a table take turns in memory, with one of the strides as a period. */
static bool may_overlap(const tr_buffer_use *a, const view *x, const tr_buffer_use *b,
                        const view *y) {
    if (TR_MAX(x->first, y->first) >= TR_MIN(x->end, y->end)) return false;
    for (int axis = 0; x->first != y->first && axis < a->rank + b->rank; axis++) {
        uint64_t period =
            (uint64_t)magnitude(axis < a->rank ? x->strides[axis] : y->strides[axis - a->rank]);
        uint64_t gap = period ? (y->first % period + period - x->first % period) % period : 0;
        if (gap && reach_within(a, x, period) <= gap && reach_within(b, y, period) <= period - gap)
            return false;
    }
    return true;
}

bool tr_may_overlap(const tr_buffer_use *a, const tr_bits *a_slots, const tr_buffer_use *b,
                    const tr_bits *b_slots) {
    view x = view_of(a, a_slots + a->slot), y = view_of(b, b_slots + b->slot);
    return may_overlap(a, &x, b, &y);
}

static void join_groups(tr_layout *layouts, int count, int a, int b, bool tangled) {
    int first = layouts[a].group, second = layouts[b].group;
    if (first == second && (layouts[a].tangled || !tangled)) return;
    tangled |= layouts[a].tangled || layouts[b].tangled;
    for (int i = 0; i < count; i++) {
        if (layouts[i].group != first && layouts[i].group != second) continue;
        layouts[i].group = (int16_t)TR_MIN(first, second);
        layouts[i].tangled = tangled;
        layouts[i].pages = layouts[i].word_pages = 0;
    }
}

static uint64_t cache_bytes(void) {
    static _Atomic long known;
    if (!known) known = TR_MIN(tr_last_cache_bytes(USUAL_CACHE_BYTES), 2L * USUAL_CACHE_BYTES);
    return (uint64_t)known;
}

static int by_address(const void *a, const void *b) {
    uint64_t x = ((const tr_byte_range *)a)->first, y = ((const tr_byte_range *)b)->first;
    return (x > y) - (x < y);
}

void tr_sort_ranges(tr_byte_range *ranges, int count) {
    if (count > FEW_ARRAYS) qsort(ranges, (size_t)count, sizeof *ranges, by_address);
    for (int i = 1, k; i < count; i++) {
        tr_byte_range next = ranges[i];
        for (k = i; k && ranges[k - 1].first > next.first; k--) ranges[k] = ranges[k - 1];
        ranges[k] = next;
    }
}

int tr_list_ranges(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots,
                   tr_byte_range *ranges) {
    tr_byte_range *next = ranges;
    for (int i = 0; i < buffer_count; i++) {
        if (buffers[i].slot < 0) continue;
        view v = view_of(&buffers[i], slots + buffers[i].slot);
        if (v.first < v.end) *next++ = (tr_byte_range){v.first, v.end, i};
    }
    return (int)(next - ranges);
}

static void find_groups(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots,
                        const view *views, tr_byte_range *ranges, int count, tr_layout *layouts) {
    tr_sort_ranges(ranges, count);
    TR_EACH_MEETING (a, b, ranges, count) {
        const tr_buffer_use *x = &buffers[a->index], *y = &buffers[b->index];
        if ((x->written || y->written) && may_overlap(x, &views[a->index], y, &views[b->index]))
            join_groups(layouts, buffer_count, a->index, b->index, !are_one_view(x, y, slots));
    }
}

static void find_uncached(const tr_buffer_use *buffers, int count, view *views,
                          tr_layout *layouts) {
    for (int i = 0; i < count; i++)
        if (buffers[i].slot >= 0) views[layouts[i].group].group_is_read |= buffers[i].read;
    for (int i = 0; i < count; i++)
        layouts[i].uncached = buffers[i].slot >= 0 && !buffers[i].for_gpu &&
                              !(buffers[i].written && views[layouts[i].group].group_is_read) &&
                              views[i].end - views[i].first > NEAR_CACHE_BYTES;
}

tr_status tr_find_layouts(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots,
                          tr_layout *layouts, tr_error *error) {
    TR_LOCAL(view, views, buffer_count);
    TR_LOCAL(tr_byte_range, ranges, buffer_count);
    if (!views || !ranges) return tr_lacks_memory(error);
    uint64_t total = 0;
    int count = 0;
    for (int i = 0; i < buffer_count; i++) {
        memset(&layouts[i], 0, sizeof *layouts);
        layouts[i].group = (int16_t)i;
        layouts[i].unit_axis = (int8_t)(buffers[i].slot < 0 ? buffers[i].rank - 1 : -1);
        if (buffers[i].slot < 0) continue;
        views[i] = measure(&buffers[i], slots + buffers[i].slot, &layouts[i]);
        ranges[count++] = (tr_byte_range){views[i].first, views[i].end, i};
        total += views[i].end - views[i].first;
    }
    find_groups(buffers, buffer_count, slots, views, ranges, count, layouts);
    if (total > NEAR_CACHE_BYTES && total > cache_bytes())
        find_uncached(buffers, buffer_count, views, layouts);
    return TR_OK;
}

static bool is_aligned(const tr_buffer_use *buffer, const tr_bits *slots) {
    return !(slots[buffer->slot] & (uint64_t)(tr_types[buffer->type].bytes - 1));
}

__attribute__((noinline)) static bool many_lie_plainly(const tr_buffer_use *buffers,
                                                       int buffer_count, const tr_bits *slots) {
    TR_LOCAL(tr_byte_range, ranges, buffer_count);
    if (!ranges) return false;
    int count = tr_list_ranges(buffers, buffer_count, slots, ranges);
    tr_sort_ranges(ranges, count);
    uint64_t end = 0, written_end = 0; /* Of all the arrays that start earlier. */
    for (const tr_byte_range *r = ranges; r < ranges + count; r++) {
        const tr_buffer_use *buffer = &buffers[r->index];
        if (!is_aligned(buffer, slots) || r->first < (buffer->written ? end : written_end))
            return false;
        end = TR_MAX(end, r->end);
        if (buffer->written) written_end = r->end;
    }
    return true;
}

bool tr_lie_plainly(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots) {
    if (buffer_count > FEW_ARRAYS) return many_lie_plainly(buffers, buffer_count, slots);
    uint64_t first[FEW_ARRAYS], end[FEW_ARRAYS];
    for (int i = 0; i < buffer_count; i++) {
        first[i] = end[i] = 0;
        if (buffers[i].slot < 0) continue;
        if (!is_aligned(&buffers[i], slots)) return false;
        tr_find_span(slots + buffers[i].slot, buffers[i].rank, tr_types[buffers[i].type].bytes,
                     &first[i], &end[i]);
        for (int j = 0; j < i; j++)
            if (first[i] < end[j] && first[j] < end[i] &&
                (buffers[i].written || buffers[j].written))
                return false;
    }
    return true;
}
