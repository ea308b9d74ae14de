/* CUDA as a table of device functions. No other file calls its driver. */
#include "runtime/cuda.h"

#include "runtime/device_table.h"

static struct { TR_CUDA_CALLS(TR_AS_POINTER) } cuda;

static struct {
    void *context;
    bool pushed, ordered;
    void *stream; /* The one that our last work went to. */
    void *event;  /* After that work, if that stream is not the default one. */
    void *mark, *timers[2];
} queue;

static void cuda_fail(int result, const char *what, tr_error *error) {
    const char *text = NULL;
    cuda.error_text(result, &text);
    tr_report(error, result == TR_CU_ERROR_OUT_OF_MEMORY ? TR_MEMORY_ERROR : TR_DEVICE_ERROR, NULL,
              "CUDA could not %s: %s (error %d)", what, text ? text : "no reason given", result);
}

/* Another library may destroy its stream at any time, so the event is recorded on leaving. The
 * default stream is always there, and its event can wait until it is needed. */
static int follow_last_stream(void *stream) {
    if (stream == queue.stream && !stream) return 0;
    int result = queue.stream ? 0 : cuda.record_event(queue.event, NULL);
    if (!result) result = cuda.wait_for_event(stream, queue.event, 0);
    if (!result) queue.stream = stream;
    return result;
}

static int cuda_enter(void *stream) {
    int result = cuda.push_context(queue.context);
    queue.pushed = !result;
    if (!result) result = follow_last_stream(stream);
    queue.ordered = !result;
    return result;
}

static void cuda_leave(void) {
    void *popped;
    if (queue.ordered && queue.stream) cuda.record_event(queue.event, queue.stream);
    if (queue.pushed) cuda.pop_context(&popped);
}

static int allocate_mapped(void **memory, size_t bytes) {
    return cuda.allocate_mapped(memory, bytes, TR_CU_MEMHOSTALLOC_DEVICEMAP);
}

static int read_needs(tr_device_launch *s) {
    int result = cuda.function_attribute(&s->registers, TR_CU_FUNC_ATTRIBUTE_NUM_REGS, s->function);
    if (result) return result;
    return cuda.function_attribute(&s->shared_bytes, TR_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                   s->function);
}

static int cuda_launch(const tr_device_launch *l, int64_t blocks, tr_bits *params, void *stream) {
    return cuda.launch(l->function, (unsigned)blocks, 1, 1, (unsigned)l->block_size, 1, 1, 0,
                       stream, (void *[]){params}, NULL);
}

static int renew_mark(void *stream) {
    return cuda.query_event(queue.mark) || cuda.record_event(queue.mark, stream);
}

static int await_mark(void) { return cuda.await_event(queue.mark); }

static int note_time(bool at_end, void *stream) {
    int result = queue.timers[at_end] ? 0 : cuda.new_event(&queue.timers[at_end], 0);
    return result ? result : cuda.record_event(queue.timers[at_end], stream);
}

static int read_time(double *seconds) {
    float milliseconds = 0;
    int result = cuda.elapsed(&milliseconds, queue.timers[0], queue.timers[1]);
    *seconds = milliseconds / 1e3;
    return result;
}

static int allocate_without_pool(uint64_t *memory, size_t bytes, void *stream) {
    return cuda.allocate(memory, bytes);
}

static int free_without_pool(uint64_t memory, void *stream) {
    int result = cuda.synchronise(stream);
    return result ? result : cuda.free(memory);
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
    int result = cuda.device_name(l->name, sizeof l->name, id);
    for (int i = 0; i < TR_COUNT(wanted) && !result; i++)
        result = cuda.device_attribute(wanted[i].value, wanted[i].attribute, id);
    l->capability = 10 * major + minor;
    if (!has_pools) {
        cuda.allocate_async = allocate_without_pool;
        cuda.free_async = free_without_pool;
    }
    return result ? result : cuda.version(&l->driver_version);
}

static int make_context(int id) {
    void *popped;
    int result = cuda.retain_context(&queue.context, id);
    if (!result) result = cuda.push_context(queue.context);
    if (result) return result;
    result = cuda.new_event(&queue.event, TR_CU_EVENT_DISABLE_TIMING);
    if (!result) result = cuda.new_event(&queue.mark, TR_CU_EVENT_DISABLE_TIMING);
    cuda.pop_context(&popped);
    return result;
}

bool tr_open_cuda(tr_device_table *table, tr_device_limits *limits, tr_error *error) {
    static const char *const symbols[] = {TR_CUDA_CALLS(TR_AS_SYMBOL)};
    int id;
    table->fail = cuda_fail;
    if (!tr_load_library("TREADLE_CUDA_DRIVER", (const char *[]){"libcuda.so.1", NULL}, symbols,
                         TR_COUNT(symbols), &cuda, error) ||
        !tr_device_did(cuda.init(0), "start", error) ||
        !tr_device_did(cuda.device(&id, 0), "find a GPU", error) ||
        !tr_device_did(read_limits(id, limits), "describe the GPU", error))
        return false;
    *table = (tr_device_table){
        cuda_fail,    cuda_enter,          cuda_leave,       cuda.synchronise,   cuda.allocate,
        cuda.free,    cuda.allocate_async, cuda.free_async,  allocate_mapped,    cuda.to_device,
        cuda.to_host, cuda.fill,           cuda.load_module, cuda.unload_module, cuda.function,
        read_needs,   cuda_launch,         renew_mark,       await_mark,         note_time,
        read_time};
    return tr_device_did(make_context(id), "open the GPU", error);
}
