/* grid.cpp: the scheduler. Each CUDA thread is a fibre, which runs until it must wait. Blocks run
 * one at a time in random order. One that seems to be spinning is set aside, and the lowest block
 * not yet started goes next, since that is the one a GPU would be sure to have started. */
#include <cfenv>
#include <deque>

#include "launch.h"

enum { POLLS_PER_THREAD_IN_A_TURN = 64, MAX_RESIDENT_THREADS = 16384 };
constexpr uint64_t POLLS_BEFORE_GIVING_UP = 10'000'000;

Launch launch;
emu_place emu_here;

static emu_index position_in(emu_index size, uint32_t index) {
    return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

static uint64_t volume(emu_index size) { return uint64_t(size.x) * size.y * size.z; }

std::string describe_thread(uint32_t block, unsigned thread, Site site) {
    std::string line = source_line(launch.function->module->path, site);
    return format("thread %u of block %u at %s", thread, block, line.c_str());
}

void report_fault(Result code, const std::string &what, const Thread &thread, Site site) {
    if (sticky_error) return;
    set_fault(code, what + "; in kernel " + launch.function->name + ", " +
                        describe_thread(launch.block->index, thread.index, site));
}

void fail_thread(Result code, const std::string &what, Site site) {
    report_fault(code, what, *launch.thread, site);
    for (;;) suspend_fibre(launch.thread->fibre);
}

void wait_in(State state, Site site) {
    Thread &thread = *launch.thread;
    thread.state = state;
    thread.site = site;
    suspend_fibre(thread.fibre);
}

void wake(Thread &thread) {
    thread.state = State::READY;
    launch.block->ready.push_back(&thread);
}

static void give_way() {
    wake(*launch.thread);
    suspend_fibre(launch.thread->fibre);
}

void poll(Site site) {
    if (++launch.polls_without_progress > POLLS_BEFORE_GIVING_UP)
        fail_thread(LAUNCH_TIMEOUT, "endless wait: a loop spins on a value that nothing changes",
                    site);
    launch.block->polls++;
    if (dice.below(2) == 0) give_way();
}

void make_progress() {
    launch.polls_without_progress = 0;
    if (dice.below(8) == 0) give_way();
}

void emu_pause() { poll(CALLER); }
void emu_trap() { fail_thread(LAUNCH_FAILED, "trap: the kernel called __trap", CALLER); }

static void thread_body() {
    launch.function->entry->call(launch.parameters);
    wait_in(State::EXITED, 0);
}

static void run_thread(Block &block, Thread &thread) {
    launch.thread = &thread;
    emu_here.thread = thread.position;
    if (!thread.fibre.stack) create_fibre(thread.fibre, thread_body);
    resume_fibre(thread.fibre);
    settle_racing_stores();
    if (thread.state != State::EXITED) return;
    destroy_fibre(thread.fibre);
    launch.polls_without_progress = 0;
    block.alive--;
    Warp &warp = block.warp_of(thread);
    warp.alive &= ~(1u << thread.lane());
    if (!warp.alive) count_traffic(warp);
}

static std::unique_ptr<Block> create_block(uint32_t index) {
    auto block = std::make_unique<Block>();
    block->index = index;
    block->alive = volume(emu_here.block_size);
    block->threads.resize(block->alive);
    block->warps.resize((block->alive + WARP - 1) / WARP);
    for (unsigned i = 0; i < block->alive; i++) {
        Thread &thread = block->threads[i];
        thread.index = i;
        thread.position = position_in(emu_here.block_size, i);
        block->warp_of(thread).alive |= 1u << thread.lane();
        block->ready.push_back(&thread);
    }
    return block;
}

static void restore_shared_memory(Block &block) {
    size_t offset = 0;
    for (const Region &region : launch.function->module->regions) {
        if (region.space != Space::SHARED) continue;
        if (block.saved_shared.empty())
            memset((void *)region.start, 0xFF, region.size);
        else
            memcpy((void *)region.start, &block.saved_shared[offset], region.size);
        offset += region.size;
    }
}

static void save_shared_memory(Block &block) {
    block.saved_shared.clear();
    for (const Region &region : launch.function->module->regions)
        if (region.space == Space::SHARED)
            block.saved_shared.append((char *)region.start, region.size);
}

/* Runs the block until it ends, faults or has spun for a while. */
static void take_turn(Block &block) {
    launch.block = &block;
    emu_here.block = position_in(emu_here.grid_size, block.index);
    restore_shared_memory(block);
    block.polls = 0;
    std::vector<Thread *> round;
    while (block.alive && !sticky_error) {
        if (block.polls > POLLS_PER_THREAD_IN_A_TURN * block.threads.size())
            return save_shared_memory(block);
        answer_active_masks(block);
        if (block.ready.empty()) return report_deadlock(block);
        round.clear();
        round.swap(block.ready);
        dice.shuffle(round);
        for (Thread *thread : round)
            if (!sticky_error) run_thread(block, *thread);
    }
    forget_shared_accesses(block.index);
}

/* Hands out each block's index once. */
class Unstarted {
    std::vector<uint32_t> shuffled;
    std::vector<bool> started;
    uint32_t lowest = 0;

  public:
    uint32_t count;

    explicit Unstarted(uint32_t blocks) : started(blocks), count(blocks) {
        for (uint32_t i = 0; i < blocks; i++) shuffled.push_back(i);
        dice.shuffle(shuffled);
    }
    uint32_t take_any() {
        while (started[shuffled.back()]) shuffled.pop_back();
        return take(shuffled.back());
    }
    uint32_t take_lowest() {
        while (started[lowest]) lowest++;
        return take(lowest);
    }

  private:
    uint32_t take(uint32_t index) {
        started[index] = true;
        count--;
        return index;
    }
};

static void run_blocks() {
    Unstarted unstarted(volume(emu_here.grid_size));
    std::deque<std::unique_ptr<Block>> set_aside;
    auto run = [&](std::unique_ptr<Block> block) {
        if (!sticky_error) take_turn(*block);
        if (block->alive) set_aside.push_back(std::move(block));
    };
    while (!sticky_error && (unstarted.count || !set_aside.empty())) {
        if (set_aside.empty()) {
            run(create_block(unstarted.take_any()));
            continue;
        }
        if (unstarted.count &&
            set_aside.size() * volume(emu_here.block_size) < MAX_RESIDENT_THREADS)
            run(create_block(unstarted.take_lowest()));
        std::unique_ptr<Block> oldest = std::move(set_aside.front());
        set_aside.pop_front();
        run(std::move(oldest));
    }
    for (auto &block : set_aside)
        for (Thread &thread : block->threads) destroy_fibre(thread.fibre);
}

void run_grid(const Function &function, emu_index grid, emu_index block, void **parameters) {
    if (volume(grid) > MAX_GRID_X) return set_fault(LAUNCH_FAILED, "too many blocks to emulate");
    launch = {};
    launch.function = &function;
    launch.parameters = parameters;
    launch.base = function.module->base;
    launch.checked = settings.checked;
    emu_here.grid_size = grid;
    emu_here.block_size = block;

    /* A GPU does not inherit the caller's rounding mode or its flushing of subnormals. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    run_blocks();
    fesetenv(&callers);
    forget_accesses();
    forget_ordering();
}
