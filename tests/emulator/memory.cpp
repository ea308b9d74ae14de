/* memory.cpp: allocations and copies. Addresses are never reused and have gaps between them, so
 * that an overrun or a use after free lands in no allocation. */
#include <sys/mman.h>
#include <unistd.h>

#include "emulator.h"

constexpr size_t ARENA_BYTES = size_t(256) << 30, LARGEST_ALLOCATION = size_t(8) << 30;
constexpr size_t GAP_BYTES = 64 * 1024;

struct Arena {
    uintptr_t start, next;
    bool holds(uintptr_t address) const {
        return start && address >= start && address < next + GAP_BYTES;
    }
};

static Arena device_arena, host_arena;
static auto &allocations = immortal<std::map<uintptr_t, Region>>();

static size_t whole_pages(size_t size) {
    size_t page = getpagesize();
    return (size + page - 1) / page * page;
}

static void *map_inaccessible(uintptr_t address, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    return mmap((void *)address, size, PROT_NONE, flags, -1, 0);
}

static uintptr_t take_addresses(Arena &arena, size_t size) {
    if (!arena.start) {
        void *reserved = map_inaccessible(0, ARENA_BYTES);
        if (reserved == MAP_FAILED) return 0;
        arena.start = arena.next = uintptr_t(reserved);
    }
    uintptr_t start = arena.next + GAP_BYTES, end = start + whole_pages(size);
    if (end + GAP_BYTES > arena.start + ARENA_BYTES) return 0;
    arena.next = end;
    return start;
}

static uint64_t &live_count(Space space) {
    return space == Space::HOST ? live.host_allocations : live.allocations;
}

static Result allocate(uintptr_t *address, size_t size, Space space) {
    if (!address || !size) return INVALID_VALUE;
    if (size > LARGEST_ALLOCATION) return OUT_OF_MEMORY;
    uintptr_t start = take_addresses(space == Space::HOST ? host_arena : device_arena, size);
    if (!start || mprotect((void *)start, size, PROT_READ | PROT_WRITE)) return OUT_OF_MEMORY;
    memset((void *)start, 0xFF, size);
    if (space == Space::DEVICE) mprotect((void *)start, size, PROT_NONE);
    allocations[ *address = start] = {start, size, space};
    live_count(space)++;
    return OK;
}

static bool mark_freed(uintptr_t address, Space space) {
    auto found = allocations.find(address);
    if (found == allocations.end()) return false;
    if (found->second.space != space || found->second.freed) return false;
    live_count(space)--;
    return found->second.freed = true;
}

static void release(uintptr_t address) {
    map_inaccessible(address, allocations[address].size);
    allocations.erase(address);
}

/* The real driver also waits for the device before it frees. */
static Result free_now(uintptr_t address, Space space) {
    if (!address) return OK;
    if (!mark_freed(address, space)) return INVALID_VALUE;
    Result result = finish_everything();
    release(address);
    return result;
}

/* Device memory is open only while stream work runs: host code that reads it crashes. */
void set_device_memory_accessible(bool accessible) {
    mprotect((void *)device_arena.start, device_arena.next - device_arena.start,
             accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

Region *find_allocation(uintptr_t address, size_t size) {
    auto above = allocations.upper_bound(address);
    if (above == allocations.begin()) return nullptr;
    Region &region = std::prev(above)->second;
    return region.holds(address, size) ? &region : nullptr;
}

static bool is_pageable(uintptr_t address) {
    return !device_arena.holds(address) && !host_arena.holds(address);
}

std::string describe_stray_address(uintptr_t address) {
    for (auto &[start, region] : allocations) {
        if (address + GAP_BYTES / 2 < start || address > start + region.size + GAP_BYTES / 2)
            continue;
        return format("offset %ld of an allocation of %zu bytes%s", long(address - start),
                      region.size, region.usable ? "" : " that its stream has not yet made");
    }
    const char *what = is_pageable(address) ? "is not device memory" : "is freed or unallocated";
    return format("address %#lx, which %s", address, what);
}

EXPORT Result cuMemAlloc_v2(uintptr_t *address, size_t size) {
    ENTER_CONTEXT();
    return allocate(address, size, Space::DEVICE);
}

EXPORT Result cuMemFree_v2(uintptr_t address) {
    ENTER_CONTEXT();
    return free_now(address, Space::DEVICE);
}

EXPORT Result cuMemAllocAsync(uintptr_t *address, size_t size, uintptr_t stream) {
    ENTER_CONTEXT();
    if (getenv("TREADLE_EMULATOR_NO_POOLS")) return INVALID_VALUE;
    if (!is_stream(stream)) return INVALID_HANDLE;
    if (Result failure = allocate(address, size, Space::DEVICE)) return failure;
    allocations[*address].usable = false;
    enqueue(stream, [start = *address] {
        if (Region *region = find_allocation(start, 1)) region->usable = true;
    });
    return OK;
}

EXPORT Result cuMemFreeAsync(uintptr_t address, uintptr_t stream) {
    ENTER_CONTEXT();
    if (!is_stream(stream)) return INVALID_HANDLE;
    if (!mark_freed(address, Space::DEVICE)) return INVALID_VALUE;
    enqueue(stream, [address] { release(address); });
    return OK;
}

EXPORT Result cuMemHostAlloc(uintptr_t *address, size_t size, unsigned) {
    ENTER_CONTEXT();
    return allocate(address, size, Space::HOST);
}

EXPORT Result cuMemHostGetDevicePointer_v2(uintptr_t *device, uintptr_t host, unsigned flags) {
    ENTER_CONTEXT();
    Region *region = find_allocation(host, 1);
    if (flags || !region || region->space != Space::HOST) return INVALID_VALUE;
    *device = host;
    return OK;
}

EXPORT Result cuMemFreeHost(uintptr_t address) {
    ENTER_CONTEXT();
    return free_now(address, Space::HOST);
}

/* A range is checked twice: at the call, and here when the stream reaches it. */
static bool still_usable(uintptr_t address, size_t size) {
    Region *region = find_allocation(address, size);
    if (!is_pageable(address) && !(region && region->usable))
        set_fault(ILLEGAL_ADDRESS,
                  "out of range: a copy or fill reached " + describe_stray_address(address));
    return !sticky_error;
}

static void copy_bytes(uintptr_t to, uintptr_t from, size_t size) {
    if (still_usable(to, size) && still_usable(from, size)) memmove((void *)to, (void *)from, size);
}

static bool is_host_range(uintptr_t address, size_t size) {
    if (is_pageable(address)) return address != 0;
    Region *region = find_allocation(address, size);
    return region && region->space == Space::HOST;
}

#define ENTER_TRANSFER(stream, size, ranges_are_valid)                                             \
    ENTER_CONTEXT();                                                                               \
    if (!is_stream(stream)) return INVALID_HANDLE;                                                 \
    if (!size) return OK;                                                                          \
    if (!(ranges_are_valid)) return INVALID_VALUE

/* Since CUDA 12.2, even a copy from or to pageable memory only "might be synchronous". */
EXPORT Result cuMemcpyHtoDAsync_v2(uintptr_t to, uintptr_t from, size_t size, uintptr_t stream) {
    ENTER_TRANSFER(stream, size, find_allocation(to, size) && is_host_range(from, size));
    statistics.bytes_to_device += size;
    enqueue(stream, [=] { copy_bytes(to, from, size); });
    return OK;
}

EXPORT Result cuMemcpyDtoHAsync_v2(uintptr_t to, uintptr_t from, size_t size, uintptr_t stream) {
    ENTER_TRANSFER(stream, size, is_host_range(to, size) && find_allocation(from, size));
    statistics.bytes_to_host += size;
    enqueue(stream, [=] { copy_bytes(to, from, size); });
    return OK;
}

EXPORT Result cuMemcpyDtoDAsync_v2(uintptr_t to, uintptr_t from, size_t size, uintptr_t stream) {
    ENTER_TRANSFER(stream, size, find_allocation(to, size) && find_allocation(from, size));
    enqueue(stream, [=] { copy_bytes(to, from, size); });
    return OK;
}

EXPORT Result cuMemsetD8Async(uintptr_t to, unsigned char byte, size_t size, uintptr_t stream) {
    ENTER_TRANSFER(stream, size, find_allocation(to, size));
    enqueue(stream, [=] {
        if (still_usable(to, size)) memset((void *)to, byte, size);
    });
    return OK;
}
