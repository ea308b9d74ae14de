/* A launch's arrays: their place among the slots, and the few facts that code is specialised on. */
#pragma once

#include "base/diagnostic.h"
#include "base/types.h"

enum { TR_PAGE_BITS = 1024, TR_MAX_PAGES = 8 };
enum { TR_WIDE_MARGIN = 1 << 20 };
enum { TR_MAX_MEMBERS = 16, TR_FIXED_AXES = 5 };

/* What a variant of a kernel assumes of a buffer. Variants are told apart by comparing bytes. */
typedef struct {
    int16_t group;               /* Buffers that may overlap a written one have the same group. */
    int8_t unit_axis;            /* The axis whose elements are adjacent, or -1. */
    bool tangled;                /* Within its group, unlike indices may name the same memory. */
    bool c_order, fortran_order; /* Dense. */
    bool gapless; /* It is written, and is dense in some order of its axes other than C's. */
    bool misaligned;
    bool wide;      /* An offset in elements, plus TR_WIDE_MARGIN, may not fit in 32 bits. */
    bool oversized; /* Too large to give each thread a copy. */
    bool distant;   /* Too large for the nearer caches, so the order of its accesses matters. */
    bool long_list; /* Integers, too many for the processor to learn the branches they cause. */
    bool uncached;  /* Only written or only read, and too large to stay in any cache. */
    uint8_t pages;  /* If it is small and may be tested by a gather: its length in pages of bits. */
    uint8_t word_pages; /* Likewise if it is gathered from, with an element to each word. */
    uint8_t members; /* The extent of a short last axis, if its rows follow with no gap; else 0. */
    uint8_t member_rows; /* Likewise of the axis before that, if the two together are short. */
    int8_t
        last_stride; /* With no unit axis: the last one's stride in elements, if small; else 0. */
    int32_t fixed_strides[TR_FIXED_AXES]; /* In elements, if the kernel has asked; else 0. */
} tr_layout;

/* The stride of an axis in elements, or 0 if the layout does not tell. */
static inline int tr_stride_along(const tr_layout *layout, int rank, int axis) {
    if (axis == layout->unit_axis) return 1;
    if (axis == rank - 1) return layout->last_stride;
    if (axis == rank - 2) return layout->members;
    return axis == rank - 3 ? layout->members * layout->member_rows : 0;
}

/* What a kernel does with one of its buffers; see tr_buffer. */
typedef struct {
    tr_type type;
    int rank, slot;
    bool written, read, tested;
    bool for_gpu;
    bool gathered;
    bool has_fixed_strides;
} tr_buffer_use;

/* For a table of so many bits; 0 if that is too many. */
uint8_t tr_pages_for(int64_t length);

/* Whether it has a type and, if it is an array, a possible shape and data. */
bool tr_is_valid(const tr_arg *arg);

/* Whether its indices need 64 bits. */
bool tr_is_large(const tr_arg *array);

/* Writes its address, extents and strides. */
void tr_put_array(const tr_arg *array, tr_bits *slots);

/* The bytes that an array lies among; they are equal if it is empty. */
static inline void tr_span_of(const void *data, int rank, const int64_t *shape,
                              const int64_t *strides, int element_bytes, uint64_t *first,
                              uint64_t *end) {
    uint64_t low = (uintptr_t)data, high = low + (uint64_t)element_bytes;
    for (int axis = 0; axis < rank; axis++) {
        if (!shape[axis]) {
            high = low;
            break;
        }
        uint64_t reach = (uint64_t)strides[axis] * (uint64_t)(shape[axis] - 1);
        low += strides[axis] < 0 ? reach : 0;
        high += strides[axis] < 0 ? 0 : reach;
    }
    *first = low;
    *end = high;
}

/* The same, given its slots. */
static inline void tr_find_span(const tr_bits *slots, int rank, int element_bytes, uint64_t *first,
                                uint64_t *end) {
    const int64_t *shape = (const int64_t *)slots + 1;
    tr_span_of((void *)(uintptr_t)slots[0], rank, shape, shape + rank, element_bytes, first, end);
}

/* Sorted by address, these show which of many arrays meet without a look at every pair. */
typedef struct {
    uint64_t first, end;
    int index; /* Of its array. */
} tr_byte_range;

/* Returns how many arrays are not empty, and so have one. */
int tr_list_ranges(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots,
                   tr_byte_range *ranges);
void tr_sort_ranges(tr_byte_range *ranges, int count);

/* Each pair of sorted ranges of which the second starts within the first. */
#define TR_EACH_MEETING(a, b, ranges, count)                                                       \
    for (const tr_byte_range *(a) = (ranges); (a) < (ranges) + (count); (a)++)                     \
        for (const tr_byte_range *(b) = (a) + 1;                                                   \
             (b) < (ranges) + (count) && (b)->first < (a)->end; (b)++)

/* For arrays of two launches. */
bool tr_may_overlap(const tr_buffer_use *a, const tr_bits *a_slots, const tr_buffer_use *b,
                    const tr_bits *b_slots);

tr_status tr_find_layouts(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots,
                          tr_layout *layouts, tr_error *error);

/* Whether each array starts at a multiple of its elements' size, and none that is written overlaps
 * another. Their layouts then follow from their extents and strides alone. */
bool tr_lie_plainly(const tr_buffer_use *buffers, int buffer_count, const tr_bits *slots);
