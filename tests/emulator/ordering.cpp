/* ordering.cpp: whether an earlier access is guaranteed to precede what this thread does now.
 * Within a block, that takes a barrier or a warp operation, and comparing times is enough.
 * Otherwise it takes a chain:
 *     the access, a fence, an atomic or volatile store to X  |  an atomic or volatile load of X
 * Vector clocks over a whole grid would be too big, so the links are recorded as they happen and
 * a chain is looked for only when two accesses conflict. */
#include <algorithm>

#include "launch.h"

/* What one thread knew of its block at one time. */
struct View {
    unsigned thread;
    Time time, last_barrier;
    std::array<Time, WARP> met_lane;

    bool includes(unsigned other, Time when) const {
        if (other == thread) return when <= time;
        return when < last_barrier ||
               (other / WARP == thread / WARP && when < met_lane[other % WARP]);
    }
};

struct Fence {
    View view;
    bool whole_device;
};

/* A flag or ticket: a location that was stored to after a fence. */
struct Channel {
    std::map<uint32_t, std::vector<View>> stores; /* By block. */
    Acquired passed_on;                           /* What the publishers had acquired themselves. */
};

static auto &fences = immortal<std::map<uint32_t, std::vector<Fence>>>(); /* By block. */
static auto &channels = immortal<std::map<std::pair<uintptr_t, uint32_t>, Channel>>();

static View take_view() {
    const Thread &self = *launch.thread;
    View view = {self.index, launch.now++, launch.block->last_barrier, self.met_lane};
    for (Time &time : view.met_lane) time = std::max(time, launch.block->warp_of(self).all_met);
    return view;
}

static void merge(Acquired &into, const Acquired &from) {
    for (auto [channel, time] : from) into[channel] = std::max(into[channel], time);
}

bool is_ordered_within_block(const Access &earlier) {
    const Thread &self = *launch.thread;
    if (earlier.block != launch.block->index) return false;
    if (earlier.thread == self.index || earlier.time < launch.block->last_barrier) return true;
    if (earlier.thread / WARP != self.index / WARP) return false;
    unsigned lane = earlier.thread % WARP;
    return earlier.time < std::max(self.met_lane[lane], launch.block->warp_of(self).all_met);
}

static bool was_published(const Access &access, const Channel &channel, Time read_at) {
    auto stores = channel.stores.find(access.block);
    if (stores == channel.stores.end()) return false;
    /* The publishing atomic itself has been seen too, so the last block may reset the ticket. */
    if (access.kind == Kind::ATOMIC && access.time < read_at)
        for (const View &store : stores->second)
            if (store.thread == access.thread && store.time == access.time) return true;
    for (const Fence &fence : fences[access.block]) {
        if (!fence.whole_device && access.block != launch.block->index) continue;
        if (!fence.view.includes(access.thread, access.time)) continue;
        for (const View &store : stores->second)
            if (store.time < read_at && store.includes(fence.view.thread, fence.view.time))
                return true;
    }
    return false;
}

bool is_ordered(const Access &earlier) {
    if (is_ordered_within_block(earlier)) return true;
    for (const Acquired *acquired : {&launch.thread->acquired, &launch.block->acquired})
        for (auto [channel, time] : *acquired)
            if (was_published(earlier, *channel, time)) return true;
    return false;
}

void order_block() {
    Block &block = *launch.block;
    block.last_barrier = ++launch.now;
    for (Thread &thread : block.threads) {
        merge(block.acquired, thread.acquired);
        thread.acquired.clear();
    }
}

static void share_acquired(unsigned mask) {
    Acquired all;
    EACH_LANE(lane, mask) { merge(all, launch.block->lane_beside(*launch.thread, lane).acquired); }
    EACH_LANE(lane, mask) { launch.block->lane_beside(*launch.thread, lane).acquired = all; }
}

void order_lanes(unsigned mask) {
    if (!launch.checked) return;
    Block &block = *launch.block;
    Thread &self = *launch.thread;
    Time now = ++launch.now;
    if (!channels.empty()) share_acquired(mask);
    if (mask == ~0u) {
        block.warp_of(self).all_met = now;
        return;
    }
    std::array<Time, WARP> met = {};
    EACH_LANE(lane, mask) {
        const Thread &other = block.lane_beside(self, lane);
        for (int i = 0; i < WARP; i++) met[i] = std::max(met[i], other.met_lane[i]);
        met[lane] = now;
    }
    EACH_LANE(lane, mask) { block.lane_beside(self, lane).met_lane = met; }
}

void emu_fence(bool whole_device) {
    if (!launch.checked) return;
    Block &block = *launch.block;
    fences[block.index].push_back({take_view(), whole_device});
    merge(block.acquired_before_fence, launch.thread->acquired);
    merge(block.acquired_before_fence, block.acquired);
}

/* Every block has its shared memory at the same addresses. */
static std::pair<uintptr_t, uint32_t> channel_key(const Region &region, uintptr_t address) {
    return {address, region.space == Space::SHARED ? launch.block->index : 0};
}

void publish(const Region &region, uintptr_t address) {
    if (!fences.count(launch.block->index)) return;
    Channel &channel = channels[channel_key(region, address)];
    channel.stores[launch.block->index].push_back(take_view());
    merge(channel.passed_on, launch.block->acquired_before_fence);
}

void acquire(const Region &region, uintptr_t address) {
    auto found = channels.find(channel_key(region, address));
    if (found == channels.end()) return;
    merge(launch.thread->acquired, found->second.passed_on);
    launch.thread->acquired[&found->second] = launch.now;
}

void forget_ordering() {
    fences.clear();
    channels.clear();
}
