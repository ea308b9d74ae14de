/* What the files of this folder share. All is for the thread that has entered the adapter. */
#pragma once

#include "runtime/device_table.h"
#include "webgpu/api.h"
#include "webgpu/webgpu.h"

typedef struct {
    TR_WG_CALLS(TR_WG_POINTER)
} tr_wg_calls;

typedef struct {
    void *device, *queue;
    tr_adapter adapter;
    tr_error problem; /* The first that the library reported since the adapter was entered. */
} tr_wg_state;

extern tr_wg_calls tr_wg;
extern tr_wg_state tr_web;

/* ---- adapter.c ---- */

/* Takes the adapter's lock, if it returns true. */
bool tr_enter_adapter(tr_error *error);
tr_status tr_leave_adapter(tr_error *error); /* Reports the problem, if there is one. */
bool tr_adapter_is_open(void);

static inline bool tr_all_is_well(void) { return !tr_web.problem.status; }
void tr_note_problem(tr_status status, const char *format, ...) TR_PRINTF(2);

/* Releases the encoder. After a problem it submits nothing, since the library would end the process. */
void tr_submit(void *encoder);
void tr_await_queue(void);

/* ---- memory.c. After a problem these do nothing. ---- */

void *tr_new_buffer(uint64_t bytes, uint64_t usage);
uint64_t tr_new_memory(uint64_t bytes); /* Its address, or 0. */
void tr_free_memory(uint64_t address);
void *tr_buffer_at(uint64_t address);
uint64_t tr_size_at(uint64_t address); /* Of that whole buffer. */

void tr_fetch_bytes(void *to, uint64_t from, size_t bytes);
void tr_clear_bytes(uint64_t at, size_t bytes);

extern const tr_device_table tr_adapter_memory; /* Only what mirrors need. */

/* ---- replies.c ---- */

uint64_t
tr_begin_work(int slots); /* The address of the work buffer, for a call that is to follow. */

/* Waits for all calls, and keeps their first error. If given a shader, it was the last one's. */
void tr_collect(const tr_shader *shader, tr_run *run);
void tr_raise_pending(void); /* Makes that error the problem. */
