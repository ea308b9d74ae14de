/* One list holds the launches that run or wait. Each lies on its own thread's stack. */
#include "runtime/turns.h"

#include "runtime/local.h"

#include <time.h>

enum { NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000, LONGEST_SLEEP_NANOSECONDS = 50 * 1000 * 1000 };

tr_turn *_Atomic tr_turns;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

/* ---- Whether two launches meet ---- */

/* The most of the two that write any one array which both use; with no memory to tell, both. */
static int writers_of_shared_memory(const tr_turn *one, const tr_turn *other) {
    TR_LOCAL(tr_byte_range, ranges, one->count + other->count);
    if (!ranges) return 2;
    int own = tr_list_ranges(one->uses, one->count, one->slots, ranges), most = 0;
    int count = own + tr_list_ranges(other->uses, other->count, other->slots, ranges + own);
    for (int i = own; i < count; i++) ranges[i].index += one->count;
    tr_sort_ranges(ranges, count);
    TR_EACH_MEETING (a, b, ranges, count) {
        int mine = TR_MIN(a->index, b->index), theirs = TR_MAX(a->index, b->index) - one->count;
        if (mine >= one->count || theirs < 0) continue;
        const tr_buffer_use *x = &one->uses[mine], *y = &other->uses[theirs];
        if (x->written + y->written > most && (x->read || x->written) && (y->read || y->written) &&
            tr_may_overlap(x, one->slots, y, other->slots))
            most = x->written + y->written;
    }
    return most;
}

/* ---- Who goes first. The caller holds the lock. ---- */

/* Its thread has made another launch since, from a signal handler or while printing. */
static bool is_interrupted(const tr_turn *turn) {
    for (const tr_turn *later = turn->next; later; later = later->next)
        if (pthread_equal(later->thread, turn->thread)) return true;
    return false;
}

static bool is_nested(const tr_turn *turn) {
    for (const tr_turn *earlier = tr_turns; earlier != turn; earlier = earlier->next)
        if (pthread_equal(earlier->thread, turn->thread)) return true;
    return false;
}

typedef enum { GO, WAIT, REFUSE } verdict;

/* A nested launch never waits for an interrupted one, nor in the queue, since either may be waiting
 * for it. It may then see work half done, as any signal handler may, but must not lose an update. */
static verdict judge(const tr_turn *turn) {
    bool nested = is_nested(turn), is_earlier = true;
    verdict v = GO;
    for (const tr_turn *other = tr_turns; other; other = other->next) {
        is_earlier &= other != turn;
        bool is_ahead = other->state == TR_INSISTING && is_earlier && !nested;
        if (other->state != TR_RUNNING && !is_ahead) continue;
        int writers = writers_of_shared_memory(turn, other);
        if (nested && is_interrupted(other)) {
            if (writers == 2) return REFUSE;
        } else if (writers) {
            v = WAIT;
        }
    }
    return v;
}

/* The link that points to `turn`, or with NULL the last one. */
static tr_turn *_Atomic *link_to(const tr_turn *turn) {
    tr_turn *_Atomic *link = &tr_turns;
    while (*link != turn) link = &(*link)->next;
    return link;
}

static void append(tr_turn *turn, tr_turn_state state) {
    turn->state = state;
    turn->thread = pthread_self();
    atomic_store_explicit(&turn->next, NULL, memory_order_relaxed);
    atomic_store_explicit(link_to(NULL), turn, memory_order_release);
}

/* ---- Taking turns ---- */

tr_status tr_try_turn(tr_turn *turn, tr_error *error) {
    pthread_mutex_lock(&lock);
    if (turn->state == TR_UNLISTED)
        append(turn, TR_WAITING);
    else
        turn->state = TR_INSISTING;
    verdict v = judge(turn);
    if (v == GO) turn->state = TR_RUNNING;
    pthread_mutex_unlock(&lock);
    if (v != REFUSE) return TR_OK;
    return tr_report(error, TR_VALUE_ERROR, NULL,
                     "this call would write memory that an interrupted kernel is still writing; "
                     "make it after that kernel returns, not in a signal handler or during print");
}

void tr_await_turn(const tr_turn *turn) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += LONGEST_SLEEP_NANOSECONDS;
    until.tv_sec += until.tv_nsec / NANOSECONDS_PER_SECOND;
    until.tv_nsec %= NANOSECONDS_PER_SECOND;
    pthread_mutex_lock(&lock);
    if (judge(turn) == WAIT) pthread_cond_timedwait(&ended, &lock, &until);
    pthread_mutex_unlock(&lock);
}

void tr_seize_turn(tr_turn *turn) {
    pthread_mutex_lock(&lock);
    append(turn, TR_RUNNING);
    pthread_mutex_unlock(&lock);
}

void tr_end_turn(tr_turn *turn) {
    if (turn->state == TR_UNLISTED) return;
    pthread_mutex_lock(&lock);
    atomic_store_explicit(link_to(turn), turn->next, memory_order_release);
    turn->state = TR_UNLISTED;
    if (tr_turns) pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&lock);
}

/* ---- fork ---- */

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void give_back_lock(void) { pthread_mutex_unlock(&lock); }

static void forget_other_threads(void) {
    for (tr_turn *turn = tr_turns; turn; turn = turn->next)
        if (!pthread_equal(turn->thread, pthread_self())) *link_to(turn) = turn->next;
    pthread_cond_init(&ended, NULL);
    give_back_lock();
}

__attribute__((constructor)) static void guard_fork(void) {
    pthread_atfork(take_lock, give_back_lock, forget_other_threads);
}
