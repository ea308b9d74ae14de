/* The GPU: its memory, and launches on it. All our work on it happens in the order in which it was
 * asked for, whichever streams it is put on. A stream of NULL is CUDA's default one. */
#pragma once

#include "runtime/launch.h"
#include "runtime/scratch.h"

enum { TR_WARP = 32 };

typedef struct {
    char name[96];
    int capability; /* 90 for sm_90. */
    int processors;
    int threads, blocks, registers, shared_bytes; /* The most that one processor holds. */
    int reserved_shared_bytes;                    /* For each block. */
    int driver_version;                           /* 13000 for CUDA 13.0. */
} tr_device_limits;

/* Returns NULL, and says why, if there is no usable GPU. */
const tr_device_limits *tr_open_device(tr_error *error);

tr_status tr_device_allocate(void **memory, size_t bytes, tr_error *error); /* Set to zero. */
void tr_device_free(void *memory);
tr_status tr_device_clear(void *memory, size_t bytes, void *stream, tr_error *error);
tr_status tr_device_write(void *to, const void *from, size_t bytes, tr_error *error);

/* These two wait for all launches, and report the first error that one of them met. */
tr_status tr_device_read(void *to, const void *from, size_t bytes, tr_error *error);
tr_status tr_device_sync(tr_error *error);

/* Orders another library's stream after all our work so far, without waiting. */
tr_status tr_device_hand_over(void *stream, tr_error *error);

/* The mark is a point in our work. If the device has passed it, this moves it to the end of our
 * work so far and returns true. `stream` is the one last used, so that no other is disturbed. */
bool tr_device_renew_mark(void *stream);
void tr_device_await_mark(void *stream);

/* Whether this process has opened the GPU, and so may have work on it. */
bool tr_device_is_open(void);

/* Takes the device's lock, and orders `stream` after all our earlier work. Whatever it returns,
 * tr_leave_device must follow. */
bool tr_enter_device(void *stream, tr_error *error);
void tr_leave_device(void);
tr_status tr_leave_with(bool succeeded, const tr_error *error); /* Also gives the outcome. */

/* ---- launch_device.c ---- */

/* Every kernel is given one array of words in the device's memory. These are places in it. */
enum {
    TR_STOPPED_WORD, /* The `launch` of the last launch in which a thread failed. */
    TR_TICKET_WORD,  /* How many blocks have given their partial results. */
    TR_FAILED_WORD,  /* Set by the one thread that fills in the error. */
    TR_PRINTED_WORD, /* How many words of the log have been asked for. */
    TR_REPLY_WORD,   /* The address of the reply. */
    TR_WARNED_WORDS, /* By the number of a warning: the last launch that logged it. */
    TR_WARNED_LENGTH = 256,
    TR_LOG_WORDS =
        TR_WARNED_WORDS + TR_WARNED_LENGTH, /* For each print: its site and its values. */
    TR_LOG_LENGTH = 1 << 18,
    /* A word for each buffer, which shared scalars use; then one per reduction and block. */
    TR_FRAME_WORDS = TR_LOG_WORDS + TR_LOG_LENGTH + 1 + TR_MAX_SITE_VALUES,
};

#define TR_LOST_OUTPUT                                                                             \
    "the kernel printed more than the %d values that one launch on the GPU can; the rest are lost"

/* The reply is in the host's memory, since a copy from the device would double the cost of a wait. */
enum {
    TR_ERROR_WORDS, /* The address of the table of sites, or 0; then the site, and its values. */
    TR_RESULT_WORDS = TR_ERROR_WORDS + 2 + TR_MAX_SITE_VALUES,
    TR_REPLY_LENGTH = TR_RESULT_WORDS + TR_MAX_RESULTS,
};

/* A kernel's one parameter is these words, and then the slots. It may have 4 KB. If the slots do not
 * fit, its last word points to the rest of them, in the device's memory. */
enum { TR_WORK_PARAM, TR_SITES_PARAM, TR_LAUNCH_PARAM, TR_SLOT_PARAMS, TR_MAX_PARAM_WORDS = 512 };

static inline int tr_slots_in_parameter(int slot_count) {
    int room = TR_MAX_PARAM_WORDS - TR_SLOT_PARAMS;
    return slot_count <= room ? slot_count : room - 1;
}

typedef struct {
    void *function;
    int block_size, reductions;
    int registers, shared_bytes;
} tr_device_launch;

typedef struct {
    void *module;
    tr_device_launch *launches;
    int launch_count, slot_count, buffer_count, result_count;
    bool prints, may_fail;
    const tr_scratch_plan *scratch; /* NULL if it has no scratch arrays. */
} tr_device_program;

/* Finds the function and the needs of each launch: in the image or, if they were linked into the
 * process, with `find`, which returns a result as the device does. */
typedef int tr_launch_finder(int launch, void **function);
tr_status tr_load_program(tr_device_program *program, const void *image, tr_launch_finder *find,
                          tr_error *error);

/* Waits for the device, since an error that is yet to be reported may be in this program's
 * sites. */
void tr_unload_program(tr_device_program *program);

/* An array of the host that a launch uses. */
typedef struct {
    int slot, rank, element_bytes;
    bool written, dense;
} tr_host_array;

typedef struct {
    const tr_device_program *program;
    const int64_t *blocks; /* For each launch. */
    const tr_host_array *arrays;
    int array_count;
    void *stream;
    double *seconds; /* If not NULL, gets the time that the launches took. */
    bool waits;      /* Even if only an error could come of it. */
} tr_device_call;

static inline bool tr_is_awaited(const tr_device_call *c) {
    return c->waits || c->program->result_count || c->program->prints || c->array_count ||
           c->seconds;
}

/* Returns at once, unless the call is awaited. */
void tr_call_on_device(const tr_device_call *call, tr_run *run);

/* For code that another library launches. The caller of each has entered the device. The first
 * completes `params`, which have the sites and the slots, and copies them to the device. The second
 * waits for it, so that no error that is yet to be reported needs its sites any more. */
bool tr_send_params(void *to, tr_bits *params, int slot_count, void *stream, tr_error *error);
bool tr_settle_errors(tr_error *error);

/* ---- exported_device.c ---- */

/* One variant of an exported kernel, whose launches nvcc has compiled. */
typedef struct {
    tr_device_program program;
    tr_launch_finder *find;
    atomic_bool is_found;
} tr_linked_program;

void tr_launch_linked(tr_linked_program *linked, tr_run *run);

/* ---- occupancy.c ---- */

/* How many blocks one processor holds at once. */
int tr_resident_blocks(const tr_device_limits *limits, int threads, int registers,
                       int shared_bytes);

/* The block size that keeps most threads resident; `usual` unless another is clearly better. */
int tr_best_block_size(const tr_device_limits *limits, int usual, int registers, int shared_bytes);

/* How many blocks of a launch the whole device holds at once; at least one for each processor. */
int64_t tr_blocks_to_fill(const tr_device_limits *limits, const tr_device_launch *launch);
