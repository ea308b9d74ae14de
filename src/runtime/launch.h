/* What a running kernel sees of the world: its arguments, its error record, and the functions it
 * calls back. Generated code reaches all of it through one pointer, so it links to nothing. */
#pragma once

#include "base/diagnostic.h"
#include "base/types.h"

#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>

enum { TR_MAX_SITE_VALUES = 8192 };

/* Text that a run-time value follows. */
typedef struct {
    const char *text;
    tr_type type; /* TR_VOID in the last piece, which has no value. */
    const char
        *format;    /* A printf format for an int64_t, uint64_t or double; NULL for the usual. */
    int64_t offset; /* Is added to an integer first. */
} tr_piece;

/* A place in a kernel that prints or warns (`status` is TR_OK), or fails. */
typedef struct {
    tr_status status;
    const tr_span *at;
    tr_piece *pieces;
    int count;
    int warning; /* If it warns: a number from 1 up, which the sites of its line share. */
    atomic_bool *has_warned; /* They share this too. */
} tr_site;

typedef struct tr_timing {
    double seconds;
    double bytes; /* Of the arrays read, and again of those written. */
} tr_timing;

/* How a long kernel keeps in touch with its host. Each is called on the launching thread only. */
typedef struct tr_hooks {
    void (*will_take_long)(struct tr_hooks *hooks); /* May be called more than once. */
    bool (*interrupted)(struct tr_hooks *hooks);
    void (*print)(struct tr_hooks *hooks, const char *text, size_t length);
    void *stream;             /* On a GPU, the stream to launch on. */
    struct tr_timing *timing; /* If not NULL, the launch is timed. */
    /* May be NULL, for stderr. Returns whether the host has made an error of the warning. */
    bool (*warn)(struct tr_hooks *hooks, const tr_span *at, const char *text);
    bool awaits_errors; /* On a GPU, a launch that may fail is waited for. */
    bool has_finished;  /* Set before the last output is passed on. */
} tr_hooks;

struct tr_task;
struct tr_share;
typedef struct tr_run tr_run;
typedef void tr_task_code(tr_run *run, const tr_bits *captured, const struct tr_share *share);

struct tr_run {
    /* Generated code uses these. Those that return an int give non-zero once the run must stop. */
    const tr_bits *slots; /* A scalar takes one; an array its address, extents and byte strides. */
    tr_bits *results;
    int (*poll)(tr_run *run);
    void (*report)(tr_run *run, int site, const tr_bits *values);
    int (*parallel)(tr_run *run, int task, tr_task_code *code, const tr_bits *captured,
                    int64_t count, tr_bits *totals);

    const tr_site *sites;
    struct tr_task *tasks;
    int threads;
    tr_hooks *hooks;   /* May be NULL. */
    void *race_finder; /* The state of one that has put its own function in `report`. */
    tr_error *error;   /* Written by the one thread that set `stopped`. */
    atomic_bool stopped;
    pthread_t caller;
    int64_t
        last_heard; /* When the host was last asked about interrupts; 0 before the first poll. */
    struct tr_printed *_Atomic printed; /* Output not yet passed on, newest first. */
    void *stream;                       /* Of a kernel exported for CUDA, which has no hooks. */
};

/* Fills in the callbacks and the state; the caller sets what describes the kernel. */
void tr_begin_run(tr_run *run);
tr_status tr_end_run(tr_run *run);

int tr_poll(tr_run *run);
void tr_report_site(tr_run *run, int site, const tr_bits *values);
void tr_warn(tr_run *run, const tr_span *at, const char *text); /* On the launching thread. */
void tr_stop_run(tr_run *run, tr_status status, const tr_span *at, const char *message);

/* TREADLE_NUM_THREADS, or else the cores that this process may use. 0 if the setting is faulty. */
int tr_default_threads(tr_error *error);

int64_t tr_nanoseconds(void);

/* Makes this thread write a decimal point as Python does. Returns what to give uselocale afterwards. */
locale_t tr_use_c_locale(void);

/* Writes a number as Python would, into at least TR_NUMBER_BYTES. */
enum { TR_NUMBER_BYTES = 40 };
void tr_format_number(char *out, tr_type type, tr_bits bits);
