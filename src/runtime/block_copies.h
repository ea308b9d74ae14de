/* Private copies of sparse fields, which may gain blocks while the loop runs.
 *
 * A copy is a range of addresses with room for every block, which is all zeros between loops, so
 * only the pages that a thread touches cost anything. Just before it lies a byte for each block,
 * which the thread sets when it updates that block. It holds minus the sum of the updates, since
 * subtracting zero leaves even -0.0 as it is. */
#pragma once

#include "runtime/copies.h"

typedef struct {
    char *pages;
    size_t size;
} tr_zeros;

static inline int64_t tr_flag_bytes(int64_t capacity) { return (capacity + 63) / 64 * 64; }

tr_zeros tr_take_block_copy(const tr_target *target); /* It has no pages if none are left. */
void tr_keep_block_copy(const tr_target *target, const tr_bits *slots, tr_zeros copy);
void tr_free_block_copies(void); /* Those that are kept. */

int64_t tr_blocks_in_use(const tr_target *target, const tr_bits *slots); /* Or once in use. */
size_t tr_bytes_of_block(const tr_target *target);

/* Applies the blocks from `first` up to `end` to the fields, and clears them. */
void tr_merge_blocks(const tr_target *target, const tr_bits *slots, tr_zeros copy, int64_t first,
                     int64_t end);
