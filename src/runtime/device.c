/* The device's context, the order of work on it, and its memory. */
#include "runtime/device.h"

#include "runtime/cuda.h"

enum { WORD_PADDING = 16 };

tr_cuda_driver tr_cuda;

static struct {
    pthread_mutex_t lock;
    pthread_once_t once;
    tr_error problem; /* Why it could not be opened. */
    tr_device_limits limits;
    void *context;
    bool pushed, ordered;
    void *stream; /* The one that our last work went to. */
    void *event;  /* After that work, if that stream is not the default one. */
    void *mark;
    atomic_bool is_open;
} device = {.lock = PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT};

static _Thread_local bool holds_lock;
static bool is_forked;

bool tr_cuda_did(int result, const char *what, tr_error *error) {
    const char *text = NULL;
    if (!result) return true;
    tr_cuda.error_text(result, &text);
    tr_report(error, result == TR_CU_ERROR_OUT_OF_MEMORY ? TR_MEMORY_ERROR : TR_DEVICE_ERROR, NULL,
              "CUDA could not %s: %s (error %d)", what, text ? text : "no reason given", result);
    return false;
}

static int allocate_without_pool(uint64_t *memory, size_t bytes, void *stream) {
    return tr_cuda.allocate(memory, bytes);
}

static int free_without_pool(uint64_t memory, void *stream) {
    int result = tr_cuda.synchronise(stream);
    return result ? result : tr_cuda.free(memory);
}

static int read_limits(int id, tr_device_limits *l) {
    int major = 0, minor = 0, has_pools = 0;
    const struct {
        int attribute, *value;
    } wanted[] = {
        {TR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {TR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {TR_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &has_pools},
        {TR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &l->processors},
        {TR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &l->threads},
        {TR_CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, &l->blocks},
        {TR_CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, &l->registers},
        {TR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &l->shared_bytes},
        {TR_CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, &l->reserved_shared_bytes}};
    int result = tr_cuda.device_name(l->name, sizeof l->name, id);
    for (int i = 0; i < TR_COUNT(wanted) && !result; i++)
        result = tr_cuda.device_attribute(wanted[i].value, wanted[i].attribute, id);
    l->capability = 10 * major + minor;
    if (!has_pools) {
        tr_cuda.allocate_async = allocate_without_pool;
        tr_cuda.free_async = free_without_pool;
    }
    return result ? result : tr_cuda.version(&l->driver_version);
}

static void note_fork(void) { is_forked = true; }

static void open_once(void) {
#define AS_SYMBOL(name, symbol, ...) symbol,
    static const char *const symbols[] = {TR_CUDA_CALLS(AS_SYMBOL)}, *const names[] = {
                                                                         "libcuda.so.1", NULL};
    tr_error *error = &device.problem;
    int id;
    void *popped;
    if (!tr_load_library("TREADLE_CUDA_DRIVER", names, symbols, TR_COUNT(symbols), &tr_cuda,
                         error) ||
        !tr_cuda_did(tr_cuda.init(0), "start", error) ||
        !tr_cuda_did(tr_cuda.device(&id, 0), "find a GPU", error) ||
        !tr_cuda_did(read_limits(id, &device.limits), "describe the GPU", error) ||
        !tr_cuda_did(tr_cuda.retain_context(&device.context, id), "open the GPU", error) ||
        !tr_cuda_did(tr_cuda.push_context(device.context), "open the GPU", error))
        return;
    device.is_open = tr_cuda_did(tr_cuda.new_event(&device.event, TR_CU_EVENT_DISABLE_TIMING),
                                 "make an event", error) &&
                     tr_cuda_did(tr_cuda.new_event(&device.mark, TR_CU_EVENT_DISABLE_TIMING),
                                 "make an event", error);
    tr_cuda.pop_context(&popped);
    pthread_atfork(NULL, NULL, note_fork);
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

/* Another library may destroy its stream at any time, so the event is recorded on leaving. The
 * default stream is always there, and its event can wait until it is needed. */
static int follow_last_stream(void *stream) {
    if (stream == device.stream && !stream) return 0;
    int result = device.stream ? 0 : tr_cuda.record_event(device.event, NULL);
    if (!result) result = tr_cuda.wait_for_event(stream, device.event, 0);
    if (!result) device.stream = stream;
    return result;
}

bool tr_enter_device(void *stream, tr_error *error) {
    if (!tr_open_device(error)) return false;
    pthread_mutex_lock(&device.lock);
    holds_lock = true;
    device.pushed = tr_cuda_did(tr_cuda.push_context(device.context), "use the GPU", error);
    device.ordered =
        device.pushed && tr_cuda_did(follow_last_stream(stream), "order two streams", error);
    return device.ordered;
}

void tr_leave_device(void) {
    void *popped;
    if (!holds_lock) return;
    if (device.ordered && device.stream) tr_cuda.record_event(device.event, device.stream);
    if (device.pushed) tr_cuda.pop_context(&popped);
    holds_lock = false;
    pthread_mutex_unlock(&device.lock);
}

static tr_status leave_with(bool succeeded, const tr_error *error) {
    tr_leave_device();
    return succeeded ? TR_OK : error->status;
}

/* An atomic on a narrow element works on its whole word, so the size is rounded up. */
tr_status tr_device_allocate(void **memory, size_t bytes, tr_error *error) {
    uint64_t address = 0;
    bytes = (bytes / WORD_PADDING + 1) * WORD_PADDING;
    bool done = tr_enter_device(NULL, error) &&
                tr_cuda_did(tr_cuda.allocate(&address, bytes), "allocate an array", error) &&
                tr_cuda_did(tr_cuda.fill(address, 0, bytes, NULL), "clear an array", error);
    if (address && !done) tr_cuda.free(address);
    *memory = done ? (void *)(uintptr_t)address : NULL;
    return leave_with(done, error);
}

void tr_device_free(void *memory) {
    tr_error ignored;
    if (tr_enter_device(NULL, &ignored) && !tr_cuda.synchronise(NULL))
        tr_cuda.free((uintptr_t)memory);
    tr_leave_device();
}

tr_status tr_device_clear(void *memory, size_t bytes, void *stream, tr_error *error) {
    return leave_with(tr_enter_device(stream, error) &&
                          (!bytes || tr_cuda_did(tr_cuda.fill((uintptr_t)memory, 0, bytes, stream),
                                                 "clear an array", error)),
                      error);
}

/* The driver may read the source after its call returns, so this waits. */
tr_status tr_device_write(void *to, const void *from, size_t bytes, tr_error *error) {
    const char *what = "copy to the GPU";
    return leave_with(
        tr_enter_device(NULL, error) &&
            (!bytes ||
             tr_cuda_did(tr_cuda.to_device((uintptr_t)to, from, bytes, NULL), what, error)) &&
            tr_cuda_did(tr_cuda.synchronise(NULL), what, error),
        error);
}

tr_status tr_device_read(void *to, const void *from, size_t bytes, tr_error *error) {
    bool asked = tr_enter_device(NULL, error) &&
                 (!bytes || tr_cuda_did(tr_cuda.to_host(to, (uintptr_t)from, bytes, NULL),
                                        "copy from the GPU", error));
    return leave_with(asked, error) ? error->status : tr_device_sync(error);
}

tr_status tr_device_hand_over(void *stream, tr_error *error) {
    return leave_with(tr_enter_device(stream, error), error);
}

bool tr_device_renew_mark(void *stream) {
    tr_error ignored;
    bool renewed = tr_enter_device(stream, &ignored) && !tr_cuda.query_event(device.mark) &&
                   !tr_cuda.record_event(device.mark, stream);
    tr_leave_device();
    return renewed;
}

void tr_device_await_mark(void *stream) {
    tr_error ignored;
    if (tr_enter_device(stream, &ignored)) tr_cuda.await_event(device.mark);
    tr_leave_device();
}

bool tr_device_is_open(void) { return device.is_open && !is_forked; }
