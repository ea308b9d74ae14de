/* A schedule, and its stored form. docs/schedules.md describes the text; users keep it in files, so
 * all that version 1 can say must go on meaning the same. */
#pragma once

#include "base/context.h"

/* clang-format off */
/*    name             word              names  numbers  what follows the word */
#define TR_VERBS(X)                                                                                \
    X(SPLIT,           "split",          1, 1,  1, 1,  "LOOP FACTOR")                              \
    X(FUSE,            "fuse",           2, 12, 0, 0,  "LOOP LOOP ...")                            \
    X(TILE,            "tile",           2, 2,  2, 2,  "LOOP LOOP FACTOR FACTOR")                  \
    X(REORDER,         "reorder",        2, 12, 0, 0,  "LOOP LOOP ...")                            \
    X(WIDEN,           "widen",          2, 2,  0, 0,  "LOOP LOOP")                                \
    X(MERGE,           "merge",          2, 2,  0, 0,  "LOOP LOOP")                                \
    X(UNROLL,          "unroll",         1, 1,  0, 1,  "LOOP [FACTOR]")                            \
    X(PARALLEL,        "parallel",       1, 1,  0, 0,  "LOOP")                                     \
    X(VECTORIZE,       "vectorize",      1, 1,  0, 1,  "LOOP [LANES]")                             \
    X(BIND,            "bind",           2, 2,  0, 0,  "LOOP blockIdx.x|y|z|threadIdx.x|y|z")      \
    X(BLOCK_DIM,       "block_dim",      1, 1,  1, 1,  "LOOP THREADS")                             \
    X(KEEP,            "keep",           1, 1,  0, 0,  "LOOP")                                     \
    X(COMPUTE_INLINE,  "compute_inline", 1, 1,  0, 0,  "ARRAY")                                    \
    X(COMPUTE_AT,      "compute_at",     2, 2,  0, 0,  "ARRAY LOOP")                               \
    X(CACHE_READ,      "cache_read",     2, 12, 0, 0,  "ARRAY local|shared [at LOOP | for ARRAY ...]") \
    X(CACHE_WRITE,     "cache_write",    2, 4,  0, 0,  "ARRAY local|shared [at LOOP]")
/* clang-format on */

#define TR_AS_VERB(name, ...) TR_DO_##name,
typedef enum { TR_VERBS(TR_AS_VERB) } tr_verb;

enum { TR_MAX_STEP_NAMES = 12 };

/* The axes of `bind`, those of a block's threads last. */
enum { TR_AXES = 6, TR_FIRST_THREAD_AXIS = 3 };
extern const char *const tr_axis_names[TR_AXES];

typedef struct {
    tr_verb verb;
    tr_span at;
    const char *names[TR_MAX_STEP_NAMES]; /* Of loops and arrays. */
    int name_count;
    int numbers[2]; /* Positive, or 0 if left out. */
    int axis;       /* Of `bind`. */
    bool shared;    /* Of a cache. */
    bool at_loop;   /* The cache's second name is a loop, and not the first of its readers. */
} tr_schedule_step;

typedef struct tr_schedule {
    const char *kernel; /* NULL if the text does not say which it is for. */
    const tr_span *at;
    TR_LIST(tr_schedule_step) steps;
    struct tr_schedule *next; /* For another kernel, in the same text. */
} tr_schedule;

/* Returns at least one schedule, or fails with TR_SCHEDULE_ERROR. */
const tr_schedule *tr_read_schedules(tr_ctx *cx, const char *path, const char *text);

/* The one for this kernel, or NULL. */
const tr_schedule *tr_schedule_for(const tr_schedule *first, const char *kernel);

/* A name as one word of the text. */
const char *tr_schedule_word(tr_ctx *cx, const char *name);

#define TR_SCHEDULE_HEADING "treadle schedule 1"
