/* traffic.cpp: counts sectors and bank conflicts. Lanes run one after another here, so their
 * accesses are logged, and put together into warp requests when the warp next meets or ends. */
#include <algorithm>

#include "launch.h"

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4 };
/* Bounds the log of a spin loop. Beyond it, lanes are counted as if they had diverged. */
enum { MAX_LOGGED_REQUESTS = 65536 };

void log_traffic(Space space, uintptr_t address, unsigned size, Kind kind, Site site,
                 size_t piece) {
    Warp &warp = launch.block->warp_of(*launch.thread);
    bool shared = space == Space::SHARED, write = kind == Kind::WRITE;
    SiteLog &log =
        warp.sites[site | (uint64_t(piece) << 7 | size << 2 | shared << 1 | write) << 32];
    if (log.requests.size() == MAX_LOGGED_REQUESTS) count_traffic(warp);
    if (log.requests.empty()) {
        log.space = space;
        log.kind = kind;
        log.size = size;
        log.counts = {};
        warp.uncounted.push_back(&log);
    }
    unsigned lane = launch.thread->lane(), turn = log.counts[lane]++;
    if (turn == log.requests.size()) log.requests.emplace_back();
    log.requests[turn][lane] = address;
}

/* Stores the distinct values of address / unit in `units`, and returns how many there are. */
static int distinct_units(const uintptr_t *addresses, int lanes, unsigned unit, uintptr_t *units) {
    int count = 0;
    for (int lane = 0; lane < lanes; lane++)
        if (addresses[lane]) units[count++] = addresses[lane] / unit;
    std::sort(units, units + count);
    return std::unique(units, units + count) - units;
}

/* An access is aligned and at most 16 bytes wide, so it lies in one sector. */
static void count_global(const std::array<uintptr_t, WARP> &request, unsigned size, Traffic &sum) {
    uintptr_t sectors[WARP];
    sum.requests++;
    sum.sectors += distinct_units(request.data(), WARP, SECTOR_BYTES, sectors);
    sum.bytes += size * (WARP - std::count(request.begin(), request.end(), 0));
}

/* The banks serve 128 bytes at a time, so 8-byte accesses go by half warps and 16-byte ones by
 * quarters. Lanes that want the same word share it. A conflict is one extra pass. */
static void count_shared(const std::array<uintptr_t, WARP> &request, unsigned size) {
    unsigned unit = std::max<unsigned>(size, BANK_BYTES);
    int lanes = BANKS * BANK_BYTES / unit;
    statistics.shared_requests++;
    for (int first = 0; first < WARP; first += lanes) {
        uintptr_t units[WARP];
        int count = distinct_units(&request[first], lanes, unit, units), passes = 1;
        int per_bank[BANKS] = {};
        for (int i = 0; i < count; i++) passes = std::max(passes, ++per_bank[units[i] % lanes]);
        statistics.bank_conflicts += passes - 1;
    }
}

void count_traffic(Warp &warp) {
    for (SiteLog *log : warp.uncounted) {
        Traffic &sum = log->kind == Kind::READ ? statistics.loads : statistics.stores;
        for (const auto &request : log->requests) {
            if (log->space == Space::SHARED)
                count_shared(request, log->size);
            else
                count_global(request, log->size, sum);
        }
        log->requests.clear();
    }
    warp.uncounted.clear();
}
