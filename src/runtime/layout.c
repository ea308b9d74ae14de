/* Alias analysis at run time, and the other facts of a layout. This runs on every launch. */
#include "runtime/layout.h"

#include "base/limits.h"
#include "runtime/os.h"
#include "runtime/parallel.h"

enum {
    USUAL_CACHE_BYTES = 32 << 20,
    NEAR_CACHE_BYTES = 4 << 20,
    LEARNABLE_ELEMENTS = 1 << 18, /* Zen 5 learns the lengths of 13,000 rows, and not of 60,000. */
    SHORT_RECORD = 4,
    LEAST_FOR_LONG_RECORDS = 512, /* Elements. */
};

typedef struct {
    const int64_t *shape, *strides;
    uint64_t first, end; /* The bytes that it lies among; equal if it is empty. */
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
    for (int axis = 0; axis < a->rank + b->rank; axis++) {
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

void tr_find_layouts(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots,
                     tr_layout *layouts) {
    view views[buffer_count + 1];
    uint64_t total = 0;
    int count = 0; /* Up to the last array. */
    for (int i = 0; i < buffer_count; i++) {
        memset(&layouts[i], 0, sizeof *layouts);
        layouts[i].group = (int16_t)i;
        layouts[i].unit_axis = (int8_t)(buffers[i].slot < 0 ? buffers[i].rank - 1 : -1);
        if (buffers[i].slot < 0) continue;
        while (count < i) views[count++] = (view){0};
        views[count++] = measure(&buffers[i], slots + buffers[i].slot, &layouts[i]);
        total += views[i].end - views[i].first;
    }
    for (int i = 0; i < count; i++) {
        if (!buffers[i].written) continue;
        for (int j = 0; j < count; j++)
            if (j != i && may_overlap(&buffers[i], &views[i], &buffers[j], &views[j]))
                join_groups(layouts, count, i, j, !are_one_view(&buffers[i], &buffers[j], slots));
    }
    for (int i = 0; total > NEAR_CACHE_BYTES && i < count; i++) {
        bool is_read = buffers[i].read;
        for (int j = 0; j < count; j++)
            is_read |= layouts[j].group == layouts[i].group && buffers[j].read;
        layouts[i].uncached = !buffers[i].for_gpu && !(buffers[i].written && is_read) &&
                              total > cache_bytes() &&
                              views[i].end - views[i].first > NEAR_CACHE_BYTES;
    }
}

bool tr_lie_plainly(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots) {
    uint64_t first[buffer_count + 1], end[buffer_count + 1];
    for (int i = 0; i < buffer_count; i++) {
        first[i] = end[i] = 0;
        if (buffers[i].slot < 0) continue;
        int bytes = tr_types[buffers[i].type].bytes;
        if (slots[buffers[i].slot] & (uint64_t)(bytes - 1)) return false;
        tr_find_span(slots + buffers[i].slot, buffers[i].rank, bytes, &first[i], &end[i]);
        for (int j = 0; j < i; j++)
            if (first[i] < end[j] && first[j] < end[i] &&
                (buffers[i].written || buffers[j].written))
                return false;
    }
    return true;
}
