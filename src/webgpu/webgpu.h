/* Runs shaders on a WebGPU adapter, through wgpu-native, which is loaded when first needed. All work
 * happens in the order in which it was asked for. */
#pragma once

#include "webgpu/interface.h"

typedef struct {
    char name[96];
    bool is_software;
    unsigned features;
    int bindings;           /* Of one launch. */
    uint64_t largest_array; /* In bytes. */
} tr_adapter;

/* Where to look for the library, unless TREADLE_WGPU says. The text is copied. */
void tr_suggest_wgpu(const char *path);

/* Returns NULL, and says why, if there is none. */
const tr_adapter *tr_open_adapter(tr_error *error);

/* ---- Memory. WebGPU has no addresses, so these are made up: a mark that no real one has, the number
 * of a buffer, and an offset. The functions are like those of runtime/device.h. ---- */

enum { TR_ADAPTER_MARK_BIT = 62, TR_OFFSET_BITS = 32 };

static inline bool tr_is_on_adapter(const void *address) {
    return (uintptr_t)address >> TR_ADAPTER_MARK_BIT == 1;
}

tr_status tr_adapter_allocate(void **memory, size_t bytes, tr_error *error);
void tr_adapter_free(void *memory);
tr_status tr_adapter_clear(void *memory, size_t bytes, tr_error *error);
tr_status tr_adapter_write(void *to, const void *from, size_t bytes, tr_error *error);
tr_status tr_adapter_read(void *to, const void *from, size_t bytes, tr_error *error);
tr_status tr_adapter_sync(tr_error *error); /* Does nothing if no adapter is open. */

/* ---- Shaders ---- */

typedef struct {
    int slot, binding;
} tr_bound_array;

typedef struct {
    tr_device_program program; /* Its `module` is the layout of its bindings. */
    const tr_bound_array *arrays;
    int array_count, binding_count;
    const bool *is_single; /* By slot: it is passed as an f32. */
    const tr_type *results;
    const bool *resumes; /* By launch; see shader/shader.h. */
    int work_slots;      /* Of the work buffer. */
} tr_shader;

tr_status tr_load_shader(tr_shader *shader, const char *text, tr_error *error);
void tr_unload_shader(tr_shader *shader); /* Waits, like tr_unload_program. */

/* `call` is for the shader's program, and has no stream. */
void tr_call_shader(const tr_shader *shader, const tr_device_call *call, tr_run *run);
