/* What a shader and the code that launches it agree on. An export for a browser has the same numbers. */
#pragma once

#include "runtime/device.h"

/* What an adapter has beyond the standard. */
enum { TR_HAS_I64 = 1, TR_HAS_F64 = 2, TR_HAS_64_BIT_ATOMICS = 4 };
enum {
    TR_LIMITS_TURNS = 8
}; /* A flaw, in the same set: a thread may take only 65,535 turns of loops. */

/* The first is a uniform buffer, and the rest are for storage. */
enum { TR_PARAMS_BINDING, TR_WORK_BINDING, TR_SCRATCH_BINDING, TR_FIRST_ARRAY_BINDING };

enum {
    TR_PORTABLE_BINDINGS = 1 + 8,
    TR_MOST_GROUPS = 65535,
    TR_MOST_PARTIALS = 1024, /* Of one reduction, and so the most groups of its launch. */
    TR_THREADS_SCRATCH_BYTES =
        64 << 20, /* Fewer threads run if their own arrays would need more. */
};

/* The parameters are slots of two words, low one first. These come before the kernel's own. An
 * array's address is its offset in its binding, and an f16 or f32 has the bits of an f32. Results and
 * reported values are held in the same way. */
enum {
    TR_CALL_SLOT = -4, /* Counts the calls, from 1. */
    TR_ZERO_SLOT,      /* A zero that the shader's compiler cannot know. */
    TR_SITES_SLOT,     /* Tells the host whose error it is. */
    TR_HEAD_SLOTS = 4,
    TR_MOST_SHADER_SLOTS = 8192 - TR_HEAD_SLOTS, /* A uniform buffer may have 64 KB. */
};

static inline tr_bits tr_as_single(tr_bits value) {
    tr_bits slot = 0;
    tr_write_element(TR_F32, &slot, value);
    return slot;
}

/* The work buffer, in slots too. */
enum {
    TR_WORK_STOPPED, /* The last call in which a thread failed. */
    TR_WORK_GROUPS,  /* Of the last launch with reductions. */
    TR_WORK_POINT,   /* Where a launch that has stopped early is to go on, or 0. */
    TR_WORK_WARNED,  /* By the number of a warning: the last call that logged it. */
    TR_WORK_FAILED =
        TR_WORK_WARNED + TR_WARNED_LENGTH, /* Set by the thread that fills in the error. */
    TR_WORK_PRINTED,                       /* How many slots of the log have been asked for. */
    TR_WORK_RESULTS,
    TR_WORK_ERROR = TR_WORK_RESULTS + TR_MAX_RESULTS, /* TR_SITES_SLOT, a site, and its values. */
    TR_WORK_LOG = TR_WORK_ERROR + 2 + TR_MAX_SITE_VALUES, /* For each print: its site and values. */
    /* A slot for each buffer, which shared scalars use; then one for each reduction and group; and
     * then what a launch that has stopped early keeps. */
    TR_WORK_FRAME = TR_WORK_LOG + TR_LOG_LENGTH + 1 + TR_MAX_SITE_VALUES,
};
