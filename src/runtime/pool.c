/* Each worker has a mailbox. The caller offers it the job; the worker accepts, or the caller takes
 * the offer back once the chunks have run out. So a launch never waits for a thread to wake. */
#include "runtime/pool.h"

#include "base/limits.h"
#include "runtime/launch.h"
#include "runtime/os.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LINE = 128, /* Two cache lines, because the hardware fetches them in pairs. */
    SPINS_PER_CHECK = 256,
    /* Waking a thread takes some 50 us. Spinning for a few times that keeps workers ready between
     * the calls of a time-stepping loop. */
    WORKER_SPIN_NANOSECONDS = 300 * 1000,
    CALLER_SPIN_NANOSECONDS = 2 * 1000 * 1000,
    CALLER_NAP_NANOSECONDS = 50 * 1000,
    WAKING_GROUP =
        8, /* A signal costs its sender a few microseconds, so 64 are sent in two rounds. */
};

enum { IDLE, OFFERED, WORKING };

typedef struct {
    _Alignas(LINE) atomic_int state;
    atomic_bool asleep;
    const tr_job *job;
    int members;
    atomic_int caller_core;
    uint64_t float_mode;
    _Atomic int64_t next; /* This member's own chunks, which others take when they run out. */
    int64_t end;
    const void *wanted[TR_WANTED_SOON];
    _Alignas(LINE) pthread_mutex_t lock;
    pthread_cond_t wake;
    int followers; /* The members after this one that it is to wake. `lock` guards it. */
} member;

static struct {
    member members[TR_MAX_THREADS];
    atomic_bool claimed;
    int workers;
    bool knows_of_fork;
} pool;

/* Workers take the caller's rounding and flush-to-zero modes, or else a result would depend on
 * which thread ran a chunk. */
#if defined(__x86_64__)
static void relax(void) { __builtin_ia32_pause(); }
static uint64_t get_float_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3FU; }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#else
static void relax(void) { __asm__ volatile("yield"); }
static uint64_t get_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

static void take_chunks(const tr_job *job, int self, int members) {
    /* With a chunk each there is little to take from others, and each look is a cache miss. Only
     * the caller looks then, since it must see to the chunks of workers that have not woken. */
    int owners = self && job->chunks <= members ? 1 : members;
    for (int i = 0; i < owners; i++) {
        member *owner = &pool.members[self + i - (self + i < members ? 0 : members)];
        while (atomic_load_explicit(&owner->next, memory_order_relaxed) < owner->end) {
            int64_t chunk = atomic_fetch_add_explicit(&owner->next, 1, memory_order_relaxed);
            if (chunk < owner->end) job->run(job, self, chunk);
        }
    }
}

/* Yields now and then, so that spinning does not starve a thread with work on the same core. */
static bool spin_until(member *m, int state, int64_t nanoseconds) {
    int64_t deadline = 0;
    for (;;) {
        for (int i = 0; i < SPINS_PER_CHECK; i++) {
            if (atomic_load_explicit(&m->state, memory_order_acquire) == state) return true;
            relax();
        }
        int64_t now = tr_nanoseconds();
        if (!deadline) deadline = now + nanoseconds;
        if (now >= deadline) return false;
        sched_yield();
    }
}

/* Returns whether it was asleep, in which case it goes on to wake its followers. */
static bool wake(member *m, int followers) {
    if (!atomic_load(&m->asleep)) return false;
    pthread_mutex_lock(&m->lock);
    bool asleep = atomic_load(&m->asleep);
    if (asleep) m->followers = TR_MAX(m->followers, followers);
    pthread_cond_signal(&m->wake);
    pthread_mutex_unlock(&m->lock);
    return asleep;
}

static void sleep_until_offered(member *self) {
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->asleep, true);
    /* One wait is enough: an offer taken back meanwhile still means that more are likely. */
    if (atomic_load(&self->state) != OFFERED) pthread_cond_wait(&self->wake, &self->lock);
    atomic_store(&self->asleep, false);
    int followers = self->followers;
    self->followers = 0;
    pthread_mutex_unlock(&self->lock);
    for (int i = 1; i <= followers; i++) wake(self + i, 0);
}

/* The system often wakes a worker on its caller's core, and leaves it there for many milliseconds
 * while another core idles. */
static void leave_callers_core(const member *self) {
    int core = tr_current_core();
    if (core >= 0 && core == atomic_load_explicit(&self->caller_core, memory_order_relaxed))
        tr_leave_core(core, (int)(self - pool.members));
}

static void fetch_pair(const void *address) {
    __builtin_prefetch(address);
    __builtin_prefetch((const void *)((uintptr_t)address + LINE / 2));
}

static void *work(void *argument) {
    member *self = argument;
    for (;;) {
        if (!spin_until(self, OFFERED, WORKER_SPIN_NANOSECONDS)) sleep_until_offered(self);
        leave_callers_core(self);
        int offered = OFFERED;
        if (!atomic_compare_exchange_strong(&self->state, &offered, WORKING)) continue;
        /* Left alone, these would miss the cache one after another. */
        for (int i = 0; i < TR_WANTED_SOON; i++) fetch_pair(self->wanted[i]);
        fetch_pair(self->job);
        if (get_float_mode() != self->float_mode) set_float_mode(self->float_mode);
        take_chunks(self->job, (int)(self - pool.members), self->members);
        atomic_store_explicit(&self->state, IDLE, memory_order_release);
    }
    return NULL;
}

/* The child of a fork has none of the workers, and perhaps not the thread that held the pool. */
static void forget_workers(void) {
    pool.workers = 0;
    atomic_store(&pool.claimed, false);
}

static bool start_worker(member *m) {
    atomic_store(&m->state, IDLE);
    atomic_store(&m->asleep, false);
    m->followers = 0;
    pthread_mutex_init(&m->lock, NULL);
    pthread_cond_init(&m->wake, NULL);

    /* Signals are for the host's threads, but a fault's must reach the thread that caused it. */
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    sigset_t all, before;
    sigfillset(&all);
    for (int i = 0; i < TR_COUNT(faults); i++) sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, work, m) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

int tr_claim_pool(int wanted) {
    if (wanted < 2 || atomic_exchange_explicit(&pool.claimed, true, memory_order_acquire)) return 1;
    if (!pool.knows_of_fork) pool.knows_of_fork = pthread_atfork(NULL, NULL, forget_workers) == 0;
    while (pool.knows_of_fork && pool.workers + 1 < wanted &&
           start_worker(&pool.members[pool.workers + 1]))
        pool.workers++;
    int members = TR_MIN(wanted, pool.workers + 1);
    if (members == 1) tr_release_pool();
    return members;
}

void tr_release_pool(void) { atomic_store_explicit(&pool.claimed, false, memory_order_release); }

static void wake_workers(int members) {
    int group = members > WAKING_GROUP ? WAKING_GROUP : 1;
    for (int i = 1; i < members; i++) {
        int followers = TR_MIN(group, members - i) - 1;
        if (wake(&pool.members[i], followers)) i += followers;
    }
}

static void wait_for(member *m, const tr_job *job) {
    int state = atomic_load_explicit(&m->state, memory_order_acquire);
    if (state == OFFERED && atomic_compare_exchange_strong(&m->state, &state, IDLE)) return;
    for (int64_t spin = CALLER_SPIN_NANOSECONDS; !spin_until(m, IDLE, spin); spin = 0) {
        if (job->while_waiting) job->while_waiting(job);
        nanosleep(&(struct timespec){.tv_nsec = CALLER_NAP_NANOSECONDS}, NULL);
    }
}

void tr_run_job(const tr_job *job, int members) {
    uint64_t float_mode = get_float_mode();
    int core = tr_current_core();
    for (int i = 0; i < members; i++) {
        member *m = &pool.members[i];
        m->job = job;
        m->members = members;
        m->float_mode = float_mode;
        memcpy(m->wanted, job->wanted, sizeof m->wanted);
        atomic_store_explicit(&m->caller_core, core, memory_order_relaxed);
        m->end = job->chunks * (i + 1) / members;
        atomic_store_explicit(&m->next, job->chunks * i / members, memory_order_relaxed);
    }
    /* Only the last store waits, for all of them, so that their cache misses overlap. If a worker
     * still misses its offer, that is taken back like any other. */
    for (int i = 1; i < members - 1; i++)
        atomic_store_explicit(&pool.members[i].state, OFFERED, memory_order_release);
    atomic_store(&pool.members[members - 1].state, OFFERED);
    wake_workers(members);
    take_chunks(job, 0, members);
    for (int i = 1; i < members; i++) wait_for(&pool.members[i], job);
}

static atomic_int own_cores = TR_MAX_THREADS, processes_in_quota = 1, last_counted;

void tr_share_cores(int cores, int processes) {
    own_cores = cores;
    processes_in_quota = TR_MAX(processes, 1);
}

int tr_usable_cores(void) {
    long cores = tr_allowed_cores(), share = tr_cores_in_quota() / processes_in_quota;
    int count = (int)TR_MAX(TR_MIN(TR_MIN(cores, share), TR_MIN(own_cores, TR_MAX_THREADS)), 1);
    last_counted = count;
    return count;
}

int tr_cores_last_counted(void) {
    int cores = atomic_load_explicit(&last_counted, memory_order_relaxed);
    return cores ? cores : tr_usable_cores();
}
