/* The stated limits on a kernel's size. docs/limits.md lists them for users. They keep the
 * compiler's recursion within a small thread stack and make a refusal quick. */
#pragma once

#include "treadle.h"

enum {
    TR_MAX_SOURCE_BYTES = 4 << 20,
    TR_MAX_NESTING = 100,       /* Brackets or indented blocks inside each other, in the text. */
    TR_MAX_SYNTAX_DEPTH = 1000, /* Operands in one chain such as a + b + c, across inlined calls. */
    TR_MAX_BLOCK_DEPTH = 256,   /* Branches and loops inside each other, after inlining. */
    TR_MAX_INLINE_DEPTH = 64,
    TR_MAX_RECURSION_DEPTH = 10000, /* Calls of real functions, inside the first. */
    TR_MAX_SIMT_BLOCK = 1024,       /* Threads in a block, as on a GPU. */
    TR_MAX_UNROLL = 65536,          /* Items in one compile-time loop or sequence. */
    TR_MAX_OPERATIONS = 200000,     /* Run-time operations after inlining and unrolling. */
    TR_MAX_STEPS = 2000000,         /* Expressions and statements evaluated at compile time. */
    TR_MAX_ARRAYS = 16384,          /* Array arguments and captured fields together. */
    TR_MAX_COMPONENTS = 4096,       /* Of one vector or matrix. */
    TR_MAX_HIDDEN = 64, /* Hidden arguments. Past this, captured numbers stay constants. */
    TR_MAX_THREADS = 1024,
    TR_MAX_SCHEDULE_BYTES = 64 << 10,
    TR_MAX_SCHEDULE_STEPS = 200, /* For one kernel. */
    TR_MAX_UNROLLED = 10000,     /* Operations from one `unroll`. Vectors may make 20 of each. */
};
