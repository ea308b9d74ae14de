/* races.cpp: finds data races. Each word of memory has a cell with a few of its past accesses,
 * and a new access must be ordered after those that it conflicts with. This works on ordering,
 * not on luck: the two accesses need not run close together. */
#include "launch.h"

/* Two of each, so that a thread's own access does not hide another thread's. */
struct Cell {
    Access writes[2], reads[2];
};

/* The cells of one region, in pages made on first use. A page has a cell per word until something
 * narrower touches it, and then one per byte. */
enum { PAGE_BYTES = 1024, WORD = 4 };
using Page = std::vector<Cell>;
using Shadow = std::vector<Page>;

/* The hooks run before the store, so whether it changes the value is known only later. */
struct RacingStore {
    const Region *region;
    uintptr_t address;
    unsigned size;
    char before[WORD];
    Access earlier;
    Site site;
};

using Shadows = std::unordered_map<const Region *, Shadow>;
static auto &global_shadows = immortal<Shadows>();
static auto &shared_shadows = immortal<std::map<uint32_t, Shadows>>(); /* By block. */
static auto &racing_stores = immortal<std::vector<RacingStore>>();

static Page &page_at(const Region &region, size_t offset, unsigned size) {
    bool shared = region.space == Space::SHARED;
    Shadow &shadow = (shared ? shared_shadows[launch.block->index] : global_shadows)[&region];
    if (shadow.empty()) shadow.resize(region.size / PAGE_BYTES + 1);
    Page &page = shadow[offset / PAGE_BYTES];
    if (page.empty()) page.resize(PAGE_BYTES / WORD);
    if (size < WORD && page.size() < PAGE_BYTES) {
        Page bytes(PAGE_BYTES);
        for (size_t i = 0; i < PAGE_BYTES; i++) bytes[i] = page[i / WORD];
        page.swap(bytes);
    }
    return page;
}

static void report_race(const Region &region, uintptr_t address, Kind kind, Site site,
                        const Access &earlier) {
    if (sticky_error) return;
    std::string other = describe_thread(earlier.block, earlier.thread, earlier.site);
    std::string what =
        format("data race on %s memory: the %s at offset %zu of %zu bytes is not ordered after "
               "the %s by %s",
               region.space == Space::SHARED ? "shared" : "global", name_of(kind),
               address - region.start, region.size, name_of(earlier.kind), other.c_str());
    report_fault(LAUNCH_FAILED, what, *launch.thread, site);
}

void settle_racing_stores() {
    for (const RacingStore &store : racing_stores)
        if (memcmp(store.before, (void *)store.address, store.size))
            report_race(*store.region, store.address, Kind::WRITE, store.site, store.earlier);
    racing_stores.clear();
}

static void check_pair(const Region &region, uintptr_t address, unsigned size, const Access &now,
                       const Access &earlier) {
    if (earlier.kind == Kind::NONE) return;
    if (earlier.kind == now.kind && now.kind != Kind::WRITE) return;
    if (is_ordered(earlier)) return;
    if (earlier.kind == now.kind) {
        racing_stores.push_back({&region, address, size, {}, earlier, now.site});
        memcpy(racing_stores.back().before, (void *)address, size);
        return;
    }
    report_race(region, address, now.kind, now.site, earlier);
    wait_in(State::READY, now.site); /* Never resumed, now that there is a fault. */
}

/* Prefers the slot whose access the new one supersedes. An atomic does not supersede a plain
 * store, with which other threads' atomics could still race. */
static void remember(Access (&slots)[2], const Access &now) {
    const Access &first = slots[0];
    bool weaker = now.kind == Kind::ATOMIC && first.kind == Kind::WRITE;
    bool superseded = first.kind == Kind::NONE || (!weaker && is_ordered_within_block(first));
    slots[superseded ? 0 : 1] = now;
}

static void check_cell(const Region &region, uintptr_t address, unsigned size, Cell &cell,
                       const Access &now) {
    for (const Access &write : cell.writes) check_pair(region, address, size, now, write);
    if (now.kind == Kind::READ) return remember(cell.reads, now);
    for (const Access &read : cell.reads) check_pair(region, address, size, now, read);
    remember(cell.writes, now);
}

void check_for_race(const Region &region, uintptr_t address, unsigned size, Kind kind, Site site) {
    Access now = {launch.block->index, launch.now, site, uint16_t(launch.thread->index), kind};
    for (uintptr_t end = address + size; address < end;) {
        size_t offset = address - region.start;
        Page &page = page_at(region, offset, size);
        unsigned step = page.size() == PAGE_BYTES ? 1 : WORD;
        check_cell(region, address, step, page[offset % PAGE_BYTES / step], now);
        address += step;
    }
}

void forget_shared_accesses(uint32_t block) { shared_shadows.erase(block); }

void forget_accesses() {
    global_shadows.clear();
    shared_shadows.clear();
}
