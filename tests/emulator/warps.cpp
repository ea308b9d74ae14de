/* warps.cpp: barriers and warp operations. Threads wait in them, and the last one to arrive
 * completes the operation for all. */
#include "launch.h"

int emu_barrier(int vote) {
    Block &block = *launch.block;
    Thread &self = *launch.thread;
    Site site = CALLER;
    block.votes += vote != 0;
    if (++block.at_barrier < block.threads.size()) {
        wait_in(State::AT_BARRIER, site);
        return self.result;
    }
    for (Thread &thread : block.threads) {
        if (&thread != &self && thread.site != site)
            fail_thread(LAUNCH_FAILED,
                        "divergent barrier: a different one holds " +
                            describe_thread(block.index, thread.index, thread.site),
                        site);
        thread.result = block.votes;
        wake(thread);
    }
    block.at_barrier = block.votes = 0;
    order_block();
    for (Warp &warp : block.warps) count_traffic(warp);
    wait_in(State::READY, site);
    return self.result;
}

/* A shuffle that points outside its group of `width` lanes gives the lane its own value. */
static unsigned source_lane(const WarpCall &call, unsigned lane) {
    unsigned first = lane & -call.width, end = first + call.width, operand = call.operand % 32u;
    switch (call.op) {
    case EMU_SHUFFLE_XOR: return (lane ^ operand) < end ? lane ^ operand : lane;
    case EMU_SHUFFLE_UP: return lane >= first + operand ? lane - operand : lane;
    case EMU_SHUFFLE_DOWN: return lane + operand < end ? lane + operand : lane;
    default: return first + operand % call.width;
    }
}

static unsigned lanes_holding(const Thread &thread, emu_bits value) {
    unsigned found = 0;
    EACH_LANE(lane, thread.call.mask) {
        if (launch.block->lane_beside(thread, lane).call.value == value) found |= 1u << lane;
    }
    return found;
}

static emu_bits shuffled_value(const Thread &thread) {
    unsigned source = source_lane(thread.call, thread.lane());
    if (thread.call.mask >> source & 1) return launch.block->lane_beside(thread, source).call.value;
    report_fault(LAUNCH_FAILED,
                 format("bad warp mask: a shuffle reads lane %u, which is not in %#010x", source,
                        thread.call.mask),
                 thread, thread.site);
    return 0;
}

static void complete_warp_op(Thread &last) {
    Block &block = *launch.block;
    Warp &warp = block.warp_of(last);
    emu_warp_op op = last.call.op;
    unsigned mask = last.call.mask, ballot = op == EMU_BALLOT ? lanes_holding(last, 1) : 0;
    EACH_LANE(lane, mask) {
        Thread &thread = block.lane_beside(last, lane);
        if (op == EMU_BALLOT || op == EMU_SYNC)
            thread.result = ballot;
        else if (op == EMU_MATCH)
            thread.result = lanes_holding(thread, thread.call.value);
        else
            thread.result = shuffled_value(thread);
        wake(thread);
    }
    warp.waiting &= ~mask;
    order_lanes(mask);
    if (mask == warp.alive) count_traffic(warp);
}

static bool all_have_arrived(const Thread &thread) {
    const WarpCall &call = thread.call;
    if (call.mask & ~launch.block->warp_of(thread).waiting) return false;
    EACH_LANE(lane, call.mask) {
        const WarpCall &other = launch.block->lane_beside(thread, lane).call;
        if (other.op != call.op || other.mask != call.mask) return false;
    }
    return true;
}

static void check_warp_call(const Thread &thread) {
    const WarpCall &call = thread.call;
    if (!(call.mask >> thread.lane() & 1))
        fail_thread(LAUNCH_FAILED, format("bad warp mask: %#010x omits the caller", call.mask),
                    thread.site);
    if (call.width < 1 || call.width > WARP || call.width & (call.width - 1))
        fail_thread(LAUNCH_FAILED, format("bad shuffle width: %d", call.width), thread.site);
}

emu_bits emu_warp(emu_warp_op op, unsigned mask, emu_bits value, int operand, int width) {
    Thread &self = *launch.thread;
    self.call = {op, mask, value, operand, width};
    self.site = CALLER;
    self.state = State::AT_WARP_OP;
    if (op == EMU_ACTIVE_MASK) {
        launch.block->asking_for_mask.push_back(&self);
    } else {
        check_warp_call(self);
        launch.block->warp_of(self).waiting |= 1u << self.lane();
        if (all_have_arrived(self)) complete_warp_op(self);
    }
    wait_in(self.state, self.site);
    return self.result;
}

/* The lanes that reached the same __activemask in the same round count as converged. */
void answer_active_masks(Block &block) {
    for (Thread *thread : block.asking_for_mask) {
        thread->result = 0;
        EACH_LANE(lane, block.warp_of(*thread).alive) {
            const Thread &other = block.lane_beside(*thread, lane);
            if (other.state == State::AT_WARP_OP && other.site == thread->site)
                thread->result |= 1u << lane;
        }
    }
    for (Thread *thread : block.asking_for_mask) wake(*thread);
    block.asking_for_mask.clear();
}

static std::string why_stuck(Block &block, const Thread &thread) {
    if (thread.state == State::AT_BARRIER)
        return format("divergent barrier: only %u of %zu threads reach it", block.at_barrier,
                      block.threads.size());
    unsigned mask = thread.call.mask, gone = mask & ~block.warp_of(thread).alive;
    if (!gone)
        return format("bad warp mask: not all of %#010x reach this operation with that mask", mask);
    unsigned lane = __builtin_ctz(gone);
    bool exists = thread.index - thread.lane() + lane < block.threads.size();
    return format("bad warp mask: %#010x names lane %u, which %s", mask, lane,
                  exists ? "has exited" : "is absent from the block");
}

/* A stuck warp operation is reported first, because it also keeps threads from a barrier. */
void report_deadlock(Block &block) {
    for (State state : {State::AT_WARP_OP, State::AT_BARRIER})
        for (const Thread &thread : block.threads)
            if (thread.state == state)
                return report_fault(LAUNCH_FAILED, why_stuck(block, thread), thread, thread.site);
}
