/* streams.cpp: streams and events. Work runs as late as CUDA allows: only when something waits
 * for it, and then only that work and what it depends on. A missing wait thus gives stale data
 * every time, where a GPU would give it now and then. */
#include <chrono>

#include "emulator.h"

using Ticket = uint64_t; /* Names a piece of work. One that is not pending has finished. */

struct Work {
    std::function<void()> action;
    std::vector<Ticket> after;
};

struct Stream {
    bool blocking = true; /* It waits for the legacy default stream, and that for it. */
    bool destroyed = false;
    Ticket last = 0;
};

struct Event {
    bool timed;
    Ticket record = 0;
    std::shared_ptr<double> milliseconds = nullptr;
};

enum : uintptr_t { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };
enum : unsigned { STREAM_NON_BLOCKING = 1, EVENT_WITHOUT_TIMING = 2 };

static auto &pending = immortal<std::map<Ticket, Work>>();
static auto &streams = immortal<std::map<uintptr_t, Stream>>();
static auto &events = immortal<std::map<uintptr_t, Event>>();

/* Handles are never reused, so a stale one is always refused. */
static uintptr_t new_handle() {
    static uintptr_t last = 0x10000;
    return last += 16;
}

bool is_stream(uintptr_t handle) {
    return handle <= PER_THREAD_STREAM || (streams.count(handle) && !streams[handle].destroyed);
}

static Stream &stream_named(uintptr_t handle) {
    static thread_local uintptr_t own = new_handle();
    if (handle == PER_THREAD_STREAM) return streams[own];
    return streams[handle ? handle : LEGACY_STREAM];
}

static Ticket add_work(uintptr_t handle, Work work) {
    static Ticket last_ticket;
    Stream &stream = stream_named(handle), &legacy = stream_named(LEGACY_STREAM);
    work.after.push_back(stream.last);
    if (&stream == &legacy) {
        for (auto &[_, other] : streams)
            if (other.blocking && pending.count(other.last)) work.after.push_back(other.last);
    } else if (stream.blocking) {
        work.after.push_back(legacy.last);
    }
    pending[++last_ticket] = std::move(work);
    live.pending++;
    return stream.last = last_ticket;
}

void enqueue(uintptr_t stream, std::function<void()> action) {
    add_work(stream, {std::move(action), {}});
}

/* Not recursive, because a chain can be a million launches long. */
static Result finish(std::vector<Ticket> wanted) {
    if (pending.empty()) return sticky_error;
    set_device_memory_accessible(true);
    while (!wanted.empty()) {
        auto found = pending.find(wanted.back());
        if (found == pending.end()) {
            wanted.pop_back();
        } else if (Work &work = found->second; !work.after.empty()) {
            dice.shuffle(work.after);
            wanted.insert(wanted.end(), work.after.begin(), work.after.end());
            work.after.clear();
        } else {
            if (work.action) work.action();
            pending.erase(found);
            live.pending--;
        }
    }
    set_device_memory_accessible(false);
    return sticky_error;
}

Result finish_stream(uintptr_t stream) { return finish({add_work(stream, {})}); }

Result finish_everything() {
    std::vector<Ticket> ends;
    for (auto &[_, stream] : streams)
        if (pending.count(stream.last)) ends.push_back(stream.last);
    dice.shuffle(ends);
    return finish(ends);
}

EXPORT Result cuStreamCreate(uintptr_t *stream, unsigned flags) {
    ENTER_CONTEXT();
    if (flags > STREAM_NON_BLOCKING) return INVALID_VALUE;
    streams[ *stream = new_handle()].blocking = flags != STREAM_NON_BLOCKING;
    live.streams++;
    return OK;
}

EXPORT Result cuStreamDestroy_v2(uintptr_t stream) {
    ENTER_CONTEXT();
    if (stream <= PER_THREAD_STREAM || !is_stream(stream)) return INVALID_HANDLE;
    streams[stream].destroyed = true;
    if (!pending.count(streams[stream].last)) streams.erase(stream);
    live.streams--;
    return OK;
}

EXPORT Result cuStreamSynchronize(uintptr_t stream) {
    ENTER_CONTEXT();
    return is_stream(stream) ? finish_stream(stream) : INVALID_HANDLE;
}

EXPORT Result cuStreamWaitEvent(uintptr_t stream, uintptr_t event, unsigned flags) {
    ENTER_CONTEXT();
    if (!is_stream(stream) || !events.count(event)) return INVALID_HANDLE;
    if (flags) return INVALID_VALUE;
    add_work(stream, {nullptr, {events[event].record}});
    return OK;
}

EXPORT Result cuEventCreate(uintptr_t *event, unsigned flags) {
    ENTER_CONTEXT();
    events[ *event = new_handle()] = {!(flags & EVENT_WITHOUT_TIMING)};
    live.events++;
    return OK;
}

EXPORT Result cuEventDestroy_v2(uintptr_t event) {
    ENTER_CONTEXT();
    if (!events.erase(event)) return INVALID_HANDLE;
    live.events--;
    return OK;
}

static double milliseconds_now() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::milli>(now).count();
}

EXPORT Result cuEventRecord(uintptr_t event, uintptr_t stream) {
    ENTER_CONTEXT();
    if (!is_stream(stream) || !events.count(event)) return INVALID_HANDLE;
    auto time = events[event].milliseconds = std::make_shared<double>();
    events[event].record = add_work(stream, {[time] { *time = milliseconds_now(); }, {}});
    return OK;
}

EXPORT Result cuEventQuery(uintptr_t event) {
    ENTER_CONTEXT();
    if (!events.count(event)) return INVALID_HANDLE;
    return pending.count(events[event].record) ? NOT_READY : OK;
}

EXPORT Result cuEventSynchronize(uintptr_t event) {
    ENTER_CONTEXT();
    return events.count(event) ? finish({events[event].record}) : INVALID_HANDLE;
}

EXPORT Result cuEventElapsedTime(float *milliseconds, uintptr_t start, uintptr_t end) {
    ENTER_CONTEXT();
    for (uintptr_t event : {start, end})
        if (!events.count(event) || !events[event].timed || !events[event].record)
            return INVALID_HANDLE;
    if (pending.count(events[start].record) || pending.count(events[end].record)) return NOT_READY;
    *milliseconds = *events[end].milliseconds - *events[start].milliseconds;
    return OK;
}

EXPORT Result cuEventElapsedTime_v2(float *milliseconds, uintptr_t start, uintptr_t end) {
    return cuEventElapsedTime(milliseconds, start, end);
}
