/* launch.h: the state of the kernel that is running, shared by the files that run and check it. */
#pragma once
#include <array>
#include <unordered_map>

#include "emulator.h"

/* Logical time: it advances at every synchronisation, and starts anew with each launch. */
using Time = uint32_t;
/* A place in the kernel's code, as an offset into its module. */
using Site = uint32_t;
#define CALLER Site(uintptr_t(__builtin_return_address(0)) - launch.base - 1)

/* fibre.cpp */

enum { STACK_BYTES = 512 * 1024 };
struct Fibre {
    char *stack = nullptr;
    void *saved = nullptr;
};

void create_fibre(Fibre &fibre, void (*body)());
void destroy_fibre(Fibre &fibre);
void resume_fibre(Fibre &fibre);
void suspend_fibre(Fibre &fibre);

/* Threads, warps and blocks. */

struct Channel;
/* When each flag or ticket was last read. What was published through it before then is visible. */
using Acquired = std::map<const Channel *, Time>;

enum class State { READY, AT_BARRIER, AT_WARP_OP, EXITED };

struct WarpCall {
    emu_warp_op op;
    unsigned mask;
    emu_bits value;
    int operand, width;
};

struct Thread {
    unsigned index;
    emu_index position;
    Fibre fibre;
    State state = State::READY;
    Site site; /* Where it waits. */
    WarpCall call;
    emu_bits result;
    std::array<Time, WARP> met_lane; /* When it last heard from each lane of its warp. */
    Acquired acquired;
    unsigned lane() const { return index % WARP; }
};

enum class Kind : uint8_t { NONE, READ, WRITE, ATOMIC };

/* The accesses that the lanes of a warp made at one site. Their n-th ones form one request. */
struct SiteLog {
    Space space;
    Kind kind;
    unsigned size;
    std::array<uint32_t, WARP> counts;
    std::vector<std::array<uintptr_t, WARP>> requests; /* Zero for a lane that took no part. */
};

struct Warp {
    unsigned alive = 0, waiting = 0; /* Lane masks. */
    Time all_met = 0;                /* When all 32 lanes last met. */
    std::unordered_map<uint64_t, SiteLog> sites;
    std::vector<SiteLog *> uncounted;
};

struct Block {
    uint32_t index;
    std::vector<Thread> threads;
    std::vector<Warp> warps;
    std::vector<Thread *> ready, asking_for_mask;
    unsigned alive = 0, at_barrier = 0, votes = 0;
    uint64_t polls = 0;
    Time last_barrier = 0;
    Acquired acquired, acquired_before_fence;
    std::string saved_shared; /* Its shared memory, while another block runs. */
    Warp &warp_of(const Thread &thread) { return warps[thread.index / WARP]; }
    Thread &lane_beside(const Thread &thread, unsigned lane) {
        return threads[thread.index - thread.lane() + lane];
    }
};

struct Launch {
    const Function *function;
    void **parameters;
    uintptr_t base;
    bool checked;
    Block *block;
    Thread *thread;
    Time now;
    uint64_t polls_without_progress;
    Region *recent[4]; /* Saves most look-ups of an address. */
};

extern Launch launch;
extern "C" __attribute__((visibility("default"))) emu_place emu_here;

#define EACH_LANE(lane, mask)                                                                      \
    for (unsigned rest = (mask), lane; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

/* grid.cpp */

std::string describe_thread(uint32_t block, unsigned thread, Site site);
void report_fault(Result code, const std::string &what, const Thread &thread, Site site);
/* Reports a fault of the running thread, and never returns to it. */
[[noreturn]] void fail_thread(Result code, const std::string &what, Site site);
void wait_in(State state, Site site);
void wake(Thread &thread);
/* Both let other threads run. The first is for a step that changed nothing, like one turn of a
 * spin loop, and the second for a step that another thread may have been waiting for. */
void poll(Site site);
void make_progress();

/* warps.cpp */

void answer_active_masks(Block &block);
void report_deadlock(Block &block);

/* ordering.cpp */

struct Access {
    uint32_t block;
    Time time;
    Site site;
    uint16_t thread;
    Kind kind;
};

bool is_ordered_within_block(const Access &earlier);
bool is_ordered(const Access &earlier);
void order_block();
void order_lanes(unsigned mask);
void publish(const Region &region, uintptr_t address);
void acquire(const Region &region, uintptr_t address);
void forget_ordering();

/* races.cpp */

void check_for_race(const Region &region, uintptr_t address, unsigned size, Kind kind, Site site);
void settle_racing_stores();
void forget_shared_accesses(uint32_t block);
void forget_accesses();

/* traffic.cpp */

void log_traffic(Space space, uintptr_t address, unsigned size, Kind kind, Site site, size_t piece);
void count_traffic(Warp &warp);

/* access.cpp */

const char *name_of(Kind kind);
