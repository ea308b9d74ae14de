/* context.cpp: the driver's calls for errors, the one device and its primary context. */
#include <cstdio>

#include "emulator.h"

static bool initialized;
static int primary_context_users; /* Its address serves as the context's handle. */
static thread_local int context_depth;

Result context_status() {
    if (!initialized) return NOT_INITIALIZED;
    if (!context_depth || !primary_context_users) return INVALID_CONTEXT;
    return sticky_error;
}

#define ENTER_DEVICE(device)                                                                       \
    std::lock_guard<std::mutex> guard(big_lock);                                                   \
    if (!initialized) return NOT_INITIALIZED;                                                      \
    if (device != 0) return INVALID_DEVICE

EXPORT Result cuInit(unsigned flags) {
    std::lock_guard<std::mutex> guard(big_lock);
    if (flags) return INVALID_VALUE;
    initialized = true;
    return OK;
}

EXPORT Result cuDriverGetVersion(int *version) {
    const char *chosen = getenv("TREADLE_EMULATOR_DRIVER_VERSION");
    *version = chosen ? atoi(chosen) : 13000;
    return OK;
}

EXPORT Result cuGetErrorName(int code, const char **name) {
#define AS_NAME(ours, number, text)                                                                \
    case number: *name = "CUDA_" text; return OK;
    switch (code) { RESULTS(AS_NAME) }
    *name = nullptr;
    return INVALID_VALUE;
}

/* A fault's text is its error string, so that it reaches whoever reads the client's message. */
EXPORT Result cuGetErrorString(int code, const char **text) {
    static thread_local char copy[2048];
    std::lock_guard<std::mutex> guard(big_lock);
    if (!code || code != sticky_error) return cuGetErrorName(code, text);
    snprintf(copy, sizeof copy, "%s", fault_text.c_str());
    *text = copy;
    return OK;
}

EXPORT Result cuDeviceGetCount(int *count) {
    ENTER_DEVICE(0);
    *count = 1;
    return OK;
}

EXPORT Result cuDeviceGet(int *device, int ordinal) {
    ENTER_DEVICE(ordinal);
    *device = 0;
    return OK;
}

EXPORT Result cuDeviceGetName(char *name, int capacity, int device) {
    ENTER_DEVICE(device);
    if (capacity <= 0) return INVALID_VALUE;
    snprintf(name, capacity, "Emulated H100");
    return OK;
}

EXPORT Result cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER_DEVICE(device);
    int has_pools = !getenv("TREADLE_EMULATOR_NO_POOLS");
    const struct {
        int attribute, value;
    } known[] = {
        {1, MAX_THREADS},             /* threads per block */
        {2, MAX_THREADS},             /* block size in x */
        {3, MAX_THREADS},             /* ... y */
        {4, MAX_BLOCK_Z},             /* ... z */
        {5, MAX_GRID_X},              /* grid size in x */
        {6, MAX_GRID_YZ},             /* ... y */
        {7, MAX_GRID_YZ},             /* ... z */
        {8, MAX_SHARED},              /* shared bytes per block */
        {9, 65536},                   /* constant bytes */
        {10, WARP},                   /* warp size */
        {12, MAX_REGISTERS},          /* registers per block */
        {13, 1980000},                /* clock in kHz */
        {16, int(settings.sm_count)}, /* SMs */
        {18, 0},                      /* is integrated */
        {19, 1},                      /* maps host memory */
        {36, 2619000},                /* memory clock in kHz */
        {37, 5120},                   /* memory bus width */
        {38, 50 << 20},               /* L2 bytes */
        {39, 2048},                   /* threads per SM */
        {41, 1},                      /* unified addressing */
        {75, 9},                      /* compute capability, major */
        {76, 0},                      /* ... minor */
        {81, 228 * 1024},             /* shared bytes per SM */
        {82, MAX_REGISTERS},          /* registers per SM */
        {97, 227 * 1024},             /* shared bytes per block, on request */
        {106, 32},                    /* blocks per SM */
        {111, 1024},                  /* shared bytes reserved per block */
        {115, has_pools},             /* has memory pools */
    };
    for (auto row : known) {
        if (row.attribute != attribute) continue;
        *value = row.value;
        return OK;
    }
    return INVALID_VALUE;
}

EXPORT Result cuDevicePrimaryCtxRetain(void **context, int device) {
    ENTER_DEVICE(device);
    primary_context_users++;
    *context = &primary_context_users;
    return OK;
}

EXPORT Result cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER_DEVICE(device);
    if (!primary_context_users) return INVALID_CONTEXT;
    primary_context_users--;
    return OK;
}

EXPORT Result cuCtxPushCurrent_v2(void *context) {
    ENTER_DEVICE(0);
    if (context != &primary_context_users) return INVALID_CONTEXT;
    context_depth++;
    return OK;
}

EXPORT Result cuCtxPopCurrent_v2(void **context) {
    ENTER_DEVICE(0);
    if (!context_depth) return INVALID_CONTEXT;
    context_depth--;
    if (context) *context = &primary_context_users;
    return OK;
}

EXPORT Result cuCtxGetCurrent(void **context) {
    ENTER_DEVICE(0);
    *context = context_depth ? &primary_context_users : nullptr;
    return OK;
}

EXPORT Result cuCtxSynchronize() {
    ENTER_CONTEXT();
    return finish_everything();
}
