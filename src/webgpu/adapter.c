/* Opens the adapter, and keeps its lock and its problems. */
#include "webgpu/queue.h"

#include "runtime/os.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SUBMISSIONS_AHEAD = 256
}; /* Each holds memory until the adapter is known to have done it. */

tr_wg_calls tr_wg;
tr_wg_state tr_web;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char suggested[PATH_MAX] = "libwgpu_native.so";
static atomic_bool is_open;
static bool is_forked;

void tr_note_problem(tr_status status, const char *format, ...) {
    if (!tr_all_is_well()) return;
    va_list args;
    va_start(args, format);
    vsnprintf(tr_web.problem.message, sizeof tr_web.problem.message, format, args);
    va_end(args);
    tr_web.problem.status = status;
}

static void note_error(void *const *device, int type, tr_wg_text message, void *data, void *more) {
    tr_note_problem(type == TR_WG_OUT_OF_MEMORY ? TR_MEMORY_ERROR : TR_DEVICE_ERROR,
                    "WebGPU reports: %.*s", (int)message.length, message.data);
}

/* ---- Opening. This library answers a request before it returns. ---- */

static void receive(int status, void *handle, tr_wg_text message, void *to, void *more) {
    *(void **)to = status == TR_WG_SUCCESS ? handle : NULL;
}

static tr_wg_callback into(void **handle) {
    return (tr_wg_callback){NULL, TR_WG_SPONTANEOUS, (void (*)(void))receive, {(void *)handle}};
}

static void *adapter_among(uint64_t backends) {
    tr_wg_instance_extras extras = {{.type = TR_WG_INSTANCE_EXTRAS}, backends};
    void *instance = tr_wg.new_instance(&(tr_wg_instance){&extras}), *adapter = NULL;
    tr_wg.request_adapter(instance, &(tr_wg_adapter_options){.power = TR_WG_HIGH_PERFORMANCE},
                          into(&adapter));
    if (!adapter) tr_wg.release_instance(instance);
    return adapter;
}

static void describe(void *adapter, tr_wg_limits *limits) {
    tr_wg_adapter_info info = {0};
    tr_adapter *a = &tr_web.adapter;
    tr_wg.adapter_info(adapter, &info);
    snprintf(a->name, sizeof a->name, "%.*s", (int)info.device.length, info.device.data);
    a->is_software = info.type == TR_WG_CPU_ADAPTER;
    tr_wg.free_info(info);
    tr_wg.adapter_limits(adapter, limits);
    a->bindings = 1 + (int)TR_MIN(limits->storage_buffers, 64U);
    a->largest_array =
        TR_MIN(TR_MIN(limits->storage_bytes, limits->buffer_bytes), INT32_MAX) & ~15ULL;
}

/* Each needs those before it. TREADLE_WEBGPU_PORTABLE gives the code that a browser gets. */
static void open_device(void *adapter) {
    static const int features[] = {TR_WG_SHADER_INT64, TR_WG_SHADER_F64,
                                   TR_WG_SHADER_INT64_ATOMICS};
    const char *portable = getenv("TREADLE_WEBGPU_PORTABLE");
    tr_wg_limits limits = {0};
    describe(adapter, &limits);
    int wanted[TR_COUNT(features)];
    tr_wg_device device = {
        .features = wanted, .limits = &limits, .errors.callback = (void (*)(void))note_error};
    if (portable && *portable)
        tr_web.adapter.bindings = TR_PORTABLE_BINDINGS;
    else if (strstr(tr_web.adapter.name, "llvmpipe"))
        tr_web.adapter.features = TR_LIMITS_TURNS;
    bool has_extras = !(portable && *portable) && tr_wg.has_feature(adapter, features[0]);
    for (int i = 0; has_extras && i < TR_COUNT(features); i++) {
        if (!tr_wg.has_feature(adapter, features[i])) continue;
        wanted[device.feature_count++] = features[i];
        tr_web.adapter.features |= 1U << i;
    }
    tr_wg.request_device(adapter, &device, into(&tr_web.device));
}

static void note_fork(void) { is_forked = true; }

static bool open_adapter(tr_error *error) {
    static const char *const symbols[] = {TR_WG_CALLS(TR_WG_SYMBOL)};
    tr_error cause;
    if (!tr_load_library("TREADLE_WGPU", (const char *[]){suggested, NULL}, symbols,
                         TR_COUNT(symbols), &tr_wg, &cause))
        return !tr_report(
            error, TR_DEVICE_ERROR, NULL,
            "WebGPU needs wgpu-native, which `pip install treadle[webgpu]` brings (%s)",
            cause.message);
    if (tr_wg.version() >> 24 != TR_WG_VERSION)
        return !tr_report(
            error, TR_DEVICE_ERROR, NULL,
            "WebGPU needs wgpu-native %d, which `pip install treadle[webgpu]` brings, "
            "but this is version %u",
            TR_WG_VERSION, tr_wg.version() >> 24);
    void *adapter = adapter_among(TR_WG_PRIMARY_BACKENDS);
    if (!adapter) adapter = adapter_among(TR_WG_GL_BACKEND);
    if (adapter) open_device(adapter);
    if (!tr_web.device)
        return !tr_report(error, TR_DEVICE_ERROR, NULL,
                          "WebGPU found no usable adapter; on Linux it needs a Vulkan driver");
    tr_web.queue = tr_wg.queue_of(tr_web.device);
    pthread_atfork(NULL, NULL, note_fork);
    return is_open = true;
}

void tr_suggest_wgpu(const char *path) {
    if (is_open) return;
    pthread_mutex_lock(&lock);
    snprintf(suggested, sizeof suggested, "%s", path);
    pthread_mutex_unlock(&lock);
}

const tr_adapter *tr_open_adapter(tr_error *error) {
    if (is_forked) {
        tr_report(error, TR_DEVICE_ERROR, NULL,
                  "WebGPU cannot be used after fork(); start the process afresh");
        return NULL;
    }
    if (is_open) return &tr_web.adapter;
    pthread_mutex_lock(&lock);
    bool opened = is_open || open_adapter(error);
    pthread_mutex_unlock(&lock);
    return opened ? &tr_web.adapter : NULL;
}

bool tr_adapter_is_open(void) { return is_open && !is_forked; }

/* ---- The queue ---- */

bool tr_enter_adapter(tr_error *error) {
    if (!tr_open_adapter(error)) return false;
    pthread_mutex_lock(&lock);
    return true;
}

tr_status tr_leave_adapter(tr_error *error) {
    tr_status status = tr_web.problem.status;
    if (status) *error = tr_web.problem;
    tr_web.problem.status = TR_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

void tr_await_queue(void) { tr_wg.poll(tr_web.device, true, NULL); }

void tr_submit(void *encoder) {
    static unsigned submissions;
    void *commands = tr_wg.finish(encoder, NULL);
    if (tr_all_is_well()) tr_wg.submit(tr_web.queue, 1, &commands);
    tr_wg.release_commands(commands);
    tr_wg.release_encoder(encoder);
    if (++submissions % SUBMISSIONS_AHEAD == 0) tr_await_queue();
}
