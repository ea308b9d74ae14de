/* The target description: what the passes ask of a machine. What differs between one CPU and
 * another is in tr_machine. */
#pragma once

#include "base/types.h"

typedef struct {
    bool has_vectors; /* A thread runs iterations side by side, in the lanes of vectors. */
    /* Threads come in blocks with shared memory, and each parallel loop is a launch of its own. */
    bool has_blocks;
    int atomic_bits; /* Of the narrowest type that has atomic instructions. */
    bool has_float_atomics;
    /* Writes can be ordered, so that threads can wait for each other, and the last block of a launch
     * can finish its reductions. */
    bool has_fences;
    int most_copies; /* Arrays that one loop may privatise. */
    /* The rest are for blocks. */
    bool has_warps;          /* Code may rely on a warp's width, and move 16 bytes at once. */
    bool has_only_words;     /* Integers of 64 bits may be emulated, and slow. */
    int warp, largest_block; /* Threads. */
    int shared_bytes;        /* For a block's scratch arrays. */
    int most_slots;          /* Words of arguments that a launch can pass. */
} tr_target_info;

extern const tr_target_info tr_targets[]; /* By tr_arch. */
