#include "runtime/block_copies.h"

#include "runtime/os.h"

#include <stdatomic.h>
#include <string.h>

enum {
    KEPT_BLOCK_COPIES = 64,
    LARGEST_KEPT_COPY = 256 << 20, /* In bytes that may have been touched. */
    UNUSED_BLOCKS = 2,             /* The ledger does not count those that are always zero. */
};

/* While a copy is kept, its first word is its size. */
static char *_Atomic kept_block_copies[KEPT_BLOCK_COPIES];

size_t tr_bytes_of_block(const tr_target *target) {
    return (size_t)target->block_cells * (size_t)target->width *
           tr_types[target->reduction.type].bytes;
}

int64_t tr_blocks_in_use(const tr_target *target, const tr_bits *slots) {
    return UNUSED_BLOCKS + *(const int32_t *)(uintptr_t)slots[target->slot];
}

static tr_zeros take_kept_copy(void) {
    for (int i = 0; i < KEPT_BLOCK_COPIES; i++) {
        tr_zeros copy = {kept_block_copies[i] ? atomic_exchange(&kept_block_copies[i], NULL)
                                              : NULL};
        if (!copy.pages) continue;
        memcpy(&copy.size, copy.pages, sizeof copy.size);
        memset(copy.pages, 0, sizeof copy.size);
        return copy;
    }
    return (tr_zeros){0};
}

tr_zeros tr_take_block_copy(const tr_target *target) {
    size_t size = (size_t)tr_flag_bytes(target->capacity) +
                  (size_t)target->capacity * tr_bytes_of_block(target);
    tr_zeros kept = take_kept_copy();
    if (kept.size >= size) return kept;
    if (kept.pages) tr_release_pages(kept.pages, kept.size);
    return (tr_zeros){tr_reserve_pages(size), size};
}

void tr_keep_block_copy(const tr_target *target, const tr_bits *slots, tr_zeros copy) {
    bool is_small =
        (size_t)tr_blocks_in_use(target, slots) * tr_bytes_of_block(target) <= LARGEST_KEPT_COPY;
    memcpy(copy.pages, &copy.size, sizeof copy.size);
    for (int i = 0; is_small && i < KEPT_BLOCK_COPIES; i++)
        if (atomic_compare_exchange_strong(&kept_block_copies[i], &(char *){NULL}, copy.pages))
            return;
    tr_release_pages(copy.pages, copy.size);
}

void tr_free_block_copies(void) {
    for (tr_zeros copy; (copy = take_kept_copy()).pages;) tr_release_pages(copy.pages, copy.size);
}

/* With the usual widths as constants, the compiler makes vector code. */
#define TR_SUBTRACT(type)                                                                          \
    do {                                                                                           \
        type *restrict to = (type *)field;                                                         \
        const type *restrict from = (const type *)copy;                                            \
        for (int64_t i = 0; width == 1 && i < count; i++) to[i] -= from[i];                        \
        for (int64_t i = 0; width == 4 && i < count; i++) to[i] -= from[4 * i];                    \
        for (int64_t i = 0; width != 1 && width != 4 && i < count; i++) to[i] -= from[width * i];  \
    } while (0)

static void subtract_plane(tr_type type, char *field, const char *copy, int64_t width,
                           int64_t count) {
    if (type == TR_F32)
        TR_SUBTRACT(float);
    else if (type == TR_F64)
        TR_SUBTRACT(double);
    else if (tr_types[type].bits == 32)
        TR_SUBTRACT(uint32_t);
    else
        TR_SUBTRACT(uint64_t);
}

void tr_merge_blocks(const tr_target *target, const tr_bits *slots, tr_zeros copy, int64_t first,
                     int64_t end) {
    tr_type type = target->reduction.type;
    int64_t bytes = tr_types[type].bytes;
    size_t size = tr_bytes_of_block(target);
    for (char *flag = copy.pages + first;
         (flag = memchr(flag, 1, (size_t)(copy.pages + end - flag)));) {
        int64_t block = flag - copy.pages;
        char *cells = copy.pages + tr_flag_bytes(target->capacity) + (size_t)block * size;
        for (int k = 0; k < target->component_count; k++) {
            const tr_plane *c = &target->components[k];
            char *field =
                (char *)(uintptr_t)slots[c->slot] + (block * c->block_stride + c->offset) * bytes;
            subtract_plane(type, field, cells + k * bytes, target->width, target->block_cells);
        }
        memset(cells, 0, size);
        *flag = 0;
    }
}
