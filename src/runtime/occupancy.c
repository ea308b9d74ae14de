/* How many threads a processor can hold at once, given what each block needs. This holds from sm_75
 * on. */
#include "runtime/device.h"

enum {
    REGISTER_GRANULE = 256, /* Per warp. */
    REGISTER_FILES = 4,     /* A warp's registers all come from one. */
    MIN_BLOCK = 64,
    MAX_BLOCK = 512,
};

static int round_up(int value, int granule) { return (value + granule - 1) / granule * granule; }

int tr_resident_blocks(const tr_device_limits *limits, int threads, int registers,
                       int shared_bytes) {
    int warps = round_up(threads, TR_WARP) / TR_WARP;
    int per_warp = round_up(TR_MAX(registers, 1) * TR_WARP, REGISTER_GRANULE);
    int by_registers = limits->registers / REGISTER_FILES / per_warp * REGISTER_FILES / warps;
    int shared_granule = limits->capability < 80 ? 256 : 128;
    int shared = round_up(shared_bytes + limits->reserved_shared_bytes, shared_granule);
    int by_shared = shared ? limits->shared_bytes / shared : limits->blocks;
    return TR_MIN(TR_MIN(by_registers, by_shared),
                  TR_MIN(limits->blocks, limits->threads / TR_WARP / warps));
}

int64_t tr_blocks_to_fill(const tr_device_limits *limits, const tr_device_launch *launch) {
    int each =
        tr_resident_blocks(limits, launch->block_size, launch->registers, launch->shared_bytes);
    return (int64_t)limits->processors * TR_MAX(each, 1);
}

/* Another size costs a second compile, so it must hold an eighth more threads. */
int tr_best_block_size(const tr_device_limits *limits, int usual, int registers, int shared_bytes) {
    int best = usual,
        most = usual * tr_resident_blocks(limits, usual, registers, shared_bytes) * 9 / 8 - 1;
    for (int size = MAX_BLOCK; size >= MIN_BLOCK; size /= 2) {
        int resident = size * tr_resident_blocks(limits, size, registers, shared_bytes);
        if (resident <= most) continue;
        best = size;
        most = resident;
    }
    return best;
}
