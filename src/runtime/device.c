/* The device's lock, the order of work on it, and its memory. */
#include "runtime/device_table.h"

enum { WORD_PADDING = 16 };

tr_device_table tr_device;

static struct {
    pthread_mutex_t lock;
    pthread_once_t once;
    tr_error problem; /* Why it could not be opened. */
    tr_device_limits limits;
    atomic_bool is_open;
} device = {.lock = PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT};

static _Thread_local bool holds_lock;
static bool is_forked;

bool tr_device_did(int result, const char *what, tr_error *error) {
    return tr_table_did(&tr_device, result, what, error);
}

static void note_fork(void) { is_forked = true; }

static void open_once(void) {
    device.is_open = tr_open_cuda(&tr_device, &device.limits, &device.problem);
    if (device.is_open) pthread_atfork(NULL, NULL, note_fork);
}

const tr_device_limits *tr_open_device(tr_error *error) {
    pthread_once(&device.once, open_once);
    if (is_forked)
        tr_report(error, TR_DEVICE_ERROR, NULL,
                  "CUDA cannot be used after fork(); start the process afresh");
    else if (device.problem.status)
        tr_report(error, TR_DEVICE_ERROR, NULL, "%s", device.problem.message);
    else
        return &device.limits;
    return NULL;
}

bool tr_enter_device(void *stream, tr_error *error) {
    if (!tr_open_device(error)) return false;
    pthread_mutex_lock(&device.lock);
    holds_lock = true;
    return tr_device_did(tr_device.enter(stream), "use the GPU", error);
}

void tr_leave_device(void) {
    if (!holds_lock) return;
    tr_device.leave();
    holds_lock = false;
    pthread_mutex_unlock(&device.lock);
}

tr_status tr_leave_with(bool succeeded, const tr_error *error) {
    tr_leave_device();
    return succeeded ? TR_OK : error->status;
}

/* An atomic on a narrow element works on its whole word, so the size is rounded up. */
tr_status tr_device_allocate(void **memory, size_t bytes, tr_error *error) {
    uint64_t address = 0;
    bytes = (bytes / WORD_PADDING + 1) * WORD_PADDING;
    bool done = tr_enter_device(NULL, error) &&
                tr_device_did(tr_device.allocate(&address, bytes), "allocate an array", error) &&
                tr_device_did(tr_device.fill(address, 0, bytes, NULL), "clear an array", error);
    if (address && !done) tr_device.free(address);
    *memory = done ? (void *)(uintptr_t)address : NULL;
    return tr_leave_with(done, error);
}

void tr_device_free(void *memory) {
    tr_error ignored;
    if (tr_enter_device(NULL, &ignored) && !tr_device.synchronise(NULL))
        tr_device.free((uintptr_t)memory);
    tr_leave_device();
}

tr_status tr_device_clear(void *memory, size_t bytes, void *stream, tr_error *error) {
    return tr_leave_with(
        tr_enter_device(stream, error) &&
            (!bytes || tr_device_did(tr_device.fill((uintptr_t)memory, 0, bytes, stream),
                                     "clear an array", error)),
        error);
}

/* The driver may read the source after its call returns, so this waits. */
tr_status tr_device_write(void *to, const void *from, size_t bytes, tr_error *error) {
    const char *what = "copy to the GPU";
    return tr_leave_with(
        tr_enter_device(NULL, error) &&
            (!bytes ||
             tr_device_did(tr_device.to_device((uintptr_t)to, from, bytes, NULL), what, error)) &&
            tr_device_did(tr_device.synchronise(NULL), what, error),
        error);
}

tr_status tr_device_read(void *to, const void *from, size_t bytes, tr_error *error) {
    bool asked = tr_enter_device(NULL, error) &&
                 (!bytes || tr_device_did(tr_device.to_host(to, (uintptr_t)from, bytes, NULL),
                                          "copy from the GPU", error));
    return tr_leave_with(asked, error) ? error->status : tr_device_sync(error);
}

tr_status tr_device_hand_over(void *stream, tr_error *error) {
    return tr_leave_with(tr_enter_device(stream, error), error);
}

bool tr_device_renew_mark(void *stream) {
    tr_error ignored;
    bool renewed = tr_enter_device(stream, &ignored) && !tr_device.renew_mark(stream);
    tr_leave_device();
    return renewed;
}

void tr_device_await_mark(void *stream) {
    tr_error ignored;
    if (tr_enter_device(stream, &ignored)) tr_device.await_mark();
    tr_leave_device();
}

bool tr_device_is_open(void) { return device.is_open && !is_forked; }
