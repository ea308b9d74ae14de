/* Ahead-of-time output for a browser: an ES module that runs kernels on WebGPU, and its types. */
#pragma once

#include "export/export.h"

typedef struct {
    const char *name;
    const tr_instance *instance;
    const tr_arg *args; /* As for a launch. */
    /* So many of the first parameters keep those arguments, as does all that the kernel captures. The
     * rest are samples, and JavaScript passes them. */
    int fixed_count;
} tr_web_kernel;

typedef struct {
    const char *name;
    tr_arg array;
} tr_web_field;

typedef struct {
    const tr_web_kernel *kernels;
    const tr_web_field *fields; /* Those that JavaScript can name. */
    int kernel_count, field_count;
} tr_web_export;

/* Writes NAME.js and NAME.d.ts, or fails and writes nothing. Fixed arrays start with the values that
 * they have now. The caller holds the compiler's lock. */
void tr_export_for_browser(tr_ctx *cx, const char *name, const tr_web_export *what,
                           const char *folder);

/* ---- For the export's own files ---- */

static inline bool tr_is_passed(const tr_web_kernel *k, int arg) {
    return arg >= k->fixed_count && arg < k->instance->kernel->param_count &&
           k->instance->places[arg].slot >= 0;
}

/* The fixed arrays all lie in one buffer. */
typedef struct {
    TR_LIST(tr_byte_range) pieces; /* Of our memory, in order. */
    uint64_t *offsets, bytes;      /* In the buffer. */
} tr_web_memory;

uint64_t tr_offset_in(const tr_web_memory *memory, const tr_arg *array);
const char *tr_js_string(tr_ctx *cx, const char *text);

/* Describes a kernel to browser_calls.js. */
void tr_write_web_kernel(tr_text *out, const tr_web_kernel *kernel, const tr_web_memory *memory);

/* ---- browser_tables.c. Each writes a JavaScript expression. ---- */
void tr_write_js_array(tr_text *out, const int64_t *numbers, int count);
void tr_write_js_proof(tr_text *out, const tr_proof *proof);
void tr_write_js_site(tr_text *out, const tr_site *site);
void tr_write_js_scratch(tr_text *out, const tr_scratch_plan *plan);

/* Functions of the slots. The first need only be near, and is "null" if the host cannot tell. */
const char *tr_js_thread_count(tr_ctx *cx, const tr_node *threads);
void tr_write_js_loop_test(tr_text *out, const tr_instance *instance);
