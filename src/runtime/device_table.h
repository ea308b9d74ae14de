/* What the runtime asks of a kind of device. cuda.c fills it in, and webgpu/memory.c the part
 * that mirrors use. A result of 0 is success.
 * All but `enter` and `fail` are called between `enter` and `leave`, by one thread at a time. */
#pragma once

#include "runtime/device.h"

typedef struct {
    void (*fail)(int result, const char *what, tr_error *error);
    int (*enter)(void *stream); /* Orders `stream` after all our earlier work. */
    void (*leave)(void);        /* Follows `enter`, even if that failed. */
    int (*synchronise)(void *stream);

    int (*allocate)(uint64_t *memory, size_t bytes);
    int (*free)(uint64_t memory);
    int (*allocate_async)(uint64_t *memory, size_t bytes, void *stream);
    int (*free_async)(uint64_t memory, void *stream);
    int (*allocate_mapped)(void **memory, size_t bytes); /* The host's, which kernels can write. */
    int (*to_device)(uint64_t to, const void *from, size_t bytes, void *stream);
    int (*to_host)(void *to, uint64_t from, size_t bytes, void *stream);
    int (*fill)(uint64_t to, unsigned char byte, size_t bytes, void *stream);

    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*function)(void **function, void *module, const char *name);
    int (*read_needs)(tr_device_launch *launch); /* Its registers and its shared memory. */
    int (*launch)(const tr_device_launch *launch, int64_t blocks, tr_bits *params, void *stream);

    int (*renew_mark)(void *stream); /* Fails if the device has not passed the last one. */
    int (*await_mark)(void);
    int (*note_time)(bool at_end, void *stream);
    int (*elapsed)(double *seconds);
} tr_device_table;

extern tr_device_table tr_device;

bool tr_open_cuda(tr_device_table *table, tr_device_limits *limits, tr_error *error);

/* Whether a call succeeded; if not, reports what the device says. */
bool tr_device_did(int result, const char *what, tr_error *error);

/* ---- mirrors.c. The caller has entered the device. ---- */

typedef struct {
    uint64_t first, end; /* In the host's memory. */
    uint64_t memory;     /* On the device. Arrays that overlap share the first one's. */
    uint64_t shift;      /* From the host's addresses to the device's. */
} tr_mirror;

/* As tr_device_did, for any device. */
bool tr_table_did(const tr_device_table *device, int result, const char *what, tr_error *error);

/* Copies the arrays in, and points the slots at the copies. `mirrors` starts as zeros. */
bool tr_send_arrays(const tr_device_table *device, const tr_device_call *call, tr_bits *slots,
                    tr_mirror *mirrors, tr_error *error);
bool tr_fetch_arrays(const tr_device_table *device, const tr_device_call *call,
                     const tr_bits *host_slots, const tr_mirror *mirrors, tr_error *error);
void tr_free_mirrors(const tr_device_table *device, const tr_device_call *call,
                     const tr_mirror *mirrors);
