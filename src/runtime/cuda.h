/* The part of the CUDA driver that we call, loaded at run time, so that one build serves machines
 * with and without a GPU. Handles are opaque pointers, and a result of 0 is success. */
#pragma once

#include "runtime/os.h"

/* clang-format off */
#define TR_CUDA_CALLS(X)                                                                           \
    X(init,             "cuInit",                   unsigned)                                      \
    X(version,          "cuDriverGetVersion",       int *)                                         \
    X(error_text,       "cuGetErrorString",         int, const char **)                            \
    X(device,           "cuDeviceGet",              int *, int)                                    \
    X(device_name,      "cuDeviceGetName",          char *, int, int)                              \
    X(device_attribute, "cuDeviceGetAttribute",     int *, int, int)                               \
    X(retain_context,   "cuDevicePrimaryCtxRetain", void **, int)                                  \
    X(push_context,     "cuCtxPushCurrent_v2",      void *)                                        \
    X(pop_context,      "cuCtxPopCurrent_v2",       void **)                                       \
    X(allocate,         "cuMemAlloc_v2",            uint64_t *, size_t)                            \
    X(free,             "cuMemFree_v2",             uint64_t)                                      \
    X(allocate_mapped,  "cuMemHostAlloc",           void **, size_t, unsigned)                     \
    X(allocate_async,   "cuMemAllocAsync",          uint64_t *, size_t, void *)                    \
    X(free_async,       "cuMemFreeAsync",           uint64_t, void *)                              \
    X(to_device,        "cuMemcpyHtoDAsync_v2",     uint64_t, const void *, size_t, void *)        \
    X(to_host,          "cuMemcpyDtoHAsync_v2",     void *, uint64_t, size_t, void *)              \
    X(fill,             "cuMemsetD8Async",          uint64_t, unsigned char, size_t, void *)       \
    X(synchronise,      "cuStreamSynchronize",      void *)                                        \
    X(wait_for_event,   "cuStreamWaitEvent",        void *, void *, unsigned)                      \
    X(new_event,        "cuEventCreate",            void **, unsigned)                             \
    X(record_event,     "cuEventRecord",            void *, void *)                                \
    X(query_event,      "cuEventQuery",             void *)                                        \
    X(await_event,      "cuEventSynchronize",       void *)                                        \
    X(elapsed,          "cuEventElapsedTime",       float *, void *, void *)                       \
    X(load_module,      "cuModuleLoadData",         void **, const void *)                         \
    X(unload_module,    "cuModuleUnload",           void *)                                        \
    X(function,         "cuModuleGetFunction",      void **, void *, const char *)                 \
    X(function_attribute, "cuFuncGetAttribute",     int *, int, void *)                            \
    X(launch,           "cuLaunchKernel",           void *, unsigned, unsigned, unsigned, unsigned, \
                                                    unsigned, unsigned, unsigned, void *, void **, void **)
/* clang-format on */

/* Each is the number that cuda.h calls CU_<name> or CUDA_<name>. */
enum {
    TR_CU_ERROR_OUT_OF_MEMORY = 2,
    TR_CU_EVENT_DISABLE_TIMING = 2,
    TR_CU_MEMHOSTALLOC_DEVICEMAP = 2,
    TR_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    TR_CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
    TR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    TR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    TR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    TR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    TR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
    TR_CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
    TR_CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR = 106,
    TR_CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK = 111,
    TR_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
};

#define TR_AS_POINTER(name, symbol, ...) int (*name)(__VA_ARGS__);
#define TR_AS_SYMBOL(name, symbol, ...) symbol,
