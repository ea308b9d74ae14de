/* access.cpp: the hooks that run before each load, store and atomic of a kernel. They check its
 * range and alignment, then pass it on to the race detector and the counters. */
#include "launch.h"

const char *name_of(Kind kind) {
    return kind == Kind::READ ? "load" : kind == Kind::WRITE ? "store" : "atomic";
}

static bool is_private(uintptr_t address) {
    return address - uintptr_t(launch.thread->fibre.stack) < STACK_BYTES ||
           address - uintptr_t(&emu_here) < sizeof emu_here;
}

static Region *find_region(uintptr_t address, unsigned size) {
    for (Region *region : launch.recent)
        if (region && region->holds(address, size)) return region;
    Region *found = find_allocation(address, size);
    if (found && !found->usable) return nullptr;
    for (Region &region : launch.function->module->regions)
        if (region.holds(address, size)) found = &region;
    static unsigned victim;
    return launch.recent[victim++ % std::size(launch.recent)] = found;
}

static std::string describe_address(uintptr_t address) {
    enum { NEAR = (EMU_SHARED_SPACING - MAX_SHARED) / 2 };
    for (const Region &region : launch.function->module->regions)
        if (region.space == Space::SHARED && address + NEAR - region.start < region.size + 2 * NEAR)
            return format("offset %ld of a shared array of %zu bytes", long(address - region.start),
                          region.size);
    return describe_stray_address(address);
}

[[noreturn]] static void fail_access(Result code, const char *problem, uintptr_t address,
                                     unsigned size, Kind kind, Site site) {
    fail_thread(code,
                format("%s: %s of %u bytes at ", problem, name_of(kind), size) +
                    describe_address(address),
                site);
}

static Region &locate(uintptr_t address, unsigned size, Kind kind, Site site) {
    Region *region = find_region(address, size);
    if (!region || (region->space == Space::CONSTANT && kind != Kind::READ))
        fail_access(ILLEGAL_ADDRESS, "out of range", address, size, kind, site);
    if (address & (size - 1) && region->space != Space::CONSTANT)
        fail_access(MISALIGNED_ADDRESS, "misaligned", address, size, kind, site);
    return *region;
}

static void check_piece(uintptr_t address, unsigned size, Kind kind, Site site, size_t piece) {
    Region &region = locate(address, size, kind, site);
    if (!launch.checked || region.space == Space::CONSTANT) return;
    check_for_race(region, address, size, kind, site);
    log_traffic(region.space, address, size, kind, site, piece);
}

/* Racing stores are settled at the next store but not at a load: a copy of a struct calls both
 * its hooks before it moves anything. */
static void plain_access(uintptr_t address, unsigned size, Kind kind, Site site) {
    if (is_private(address)) return;
    if (kind == Kind::WRITE) settle_racing_stores();
    check_piece(address, size, kind, site, 0);
}

/* The alignment of a copied struct is unknown here, so it moves in the widest pieces that fit. */
static void range_access(uintptr_t address, size_t size, Kind kind, Site site) {
    if (is_private(address)) return;
    if (kind == Kind::WRITE) settle_racing_stores();
    unsigned width = 1u << __builtin_ctzl(address | size | 16);
    for (size_t piece = 0; piece < size / width; piece++)
        check_piece(address + piece * width, width, kind, site, piece);
}

/* Others run first, so that the access itself follows its bookkeeping with nothing between. */
static void volatile_access(uintptr_t address, unsigned size, Kind kind, Site site) {
    if (is_private(address)) return;
    settle_racing_stores();
    if (kind == Kind::READ)
        poll(site);
    else
        make_progress();
    Region &region = locate(address, size, kind, site);
    if (!launch.checked || region.space == Space::CONSTANT) return;
    if (kind == Kind::READ)
        acquire(region, address);
    else
        publish(region, address);
    log_traffic(region.space, address, size, kind, site, 0);
}

emu_bits emu_atomic_load(void *pointer, unsigned size) {
    uintptr_t address = uintptr_t(pointer);
    settle_racing_stores();
    Region &region = locate(address, size, Kind::ATOMIC, CALLER);
    (region.space == Space::SHARED ? statistics.shared_atomics : statistics.global_atomics)++;
    if (launch.checked) {
        acquire(region, address);
        check_for_race(region, address, size, Kind::ATOMIC, CALLER);
        publish(region, address);
    }
    emu_bits value = 0;
    memcpy(&value, pointer, size);
    return value;
}

void emu_atomic_store(void *pointer, unsigned size, emu_bits value) {
    if (!memcmp(pointer, &value, size)) return poll(CALLER);
    memcpy(pointer, &value, size);
    make_progress();
}

void *emu_copy(void *to, const void *from, unsigned long size) {
    range_access(uintptr_t(from), size, Kind::READ, CALLER);
    range_access(uintptr_t(to), size, Kind::WRITE, CALLER);
    return memmove(to, from, size);
}

/* The names below are those that -fsanitize=thread calls. */

#define HOOK(name, handler, size, kind)                                                            \
    EXPORT void __tsan_##name##size(uintptr_t address) { handler(address, size, kind, CALLER); }
#define HOOKS(size)                                                                                \
    HOOK(read, plain_access, size, Kind::READ)                                                     \
    HOOK(write, plain_access, size, Kind::WRITE)                                                   \
    HOOK(volatile_read, volatile_access, size, Kind::READ)                                         \
    HOOK(volatile_write, volatile_access, size, Kind::WRITE)
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

EXPORT void __tsan_read_range(uintptr_t address, size_t size) {
    range_access(address, size, Kind::READ, CALLER);
}

EXPORT void __tsan_write_range(uintptr_t address, size_t size) {
    range_access(address, size, Kind::WRITE, CALLER);
}

EXPORT void __tsan_init() {}
