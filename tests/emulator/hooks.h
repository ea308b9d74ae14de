/* hooks.h: the calls from a compiled kernel into the emulator. Both sides include it. */
#pragma once

enum emu_warp_op {
    EMU_SYNC,
    EMU_SHUFFLE,
    EMU_SHUFFLE_XOR,
    EMU_SHUFFLE_UP,
    EMU_SHUFFLE_DOWN,
    EMU_BALLOT,
    EMU_MATCH,
    EMU_ACTIVE_MASK
};

/* Shared arrays are laid this far apart. None may exceed 48 KiB, so each is followed by a gap in
 * which overruns land. */
enum { EMU_SHARED_SPACING = 65536 };

struct emu_index {
    unsigned x, y, z;
};

struct emu_place {
    emu_index thread, block, block_size, grid_size;
};

struct emu_kernel {
    void (*call)(void **parameters);
    const unsigned *parameter_sizes; /* Ends with 0. */
    unsigned launch_bound;
};

typedef unsigned long long emu_bits;

#pragma GCC visibility push(default)
extern "C" {
/* Returns how many threads passed a true `vote`. */
int emu_barrier(int vote);
emu_bits emu_warp(emu_warp_op op, unsigned mask, emu_bits value, int operand, int width);
void emu_fence(bool whole_device);
/* No other thread runs between these two, which is what makes the pair atomic. */
emu_bits emu_atomic_load(void *address, unsigned size);
void emu_atomic_store(void *address, unsigned size, emu_bits value);
void *emu_copy(void *to, const void *from, unsigned long size);
void emu_pause();
void emu_trap();
}
#pragma GCC visibility pop
