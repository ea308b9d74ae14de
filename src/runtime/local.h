/* Arrays that last for a call, and whose length grows with a kernel's arguments. A short one is on the
 * stack, for speed, and a long one on the heap, since a thread's stack may be small. */
#pragma once

#include "base/diagnostic.h"

#include <stdlib.h>

enum { TR_LOCAL_BYTES = 8 << 10 };

/* It is malloc, in launch.c, since clang-tidy would not see that `cleanup` frees its result. */
void *tr_new_local(size_t bytes);
static inline void tr_free_local(void **memory) {
    if (*memory) free(*memory);
}

/* Declares `name`, which is NULL if there is no memory for it. No longjmp may leave its block. */
#define TR_LOCAL(type, name, count)                                                                \
    const size_t name##_bytes = (size_t)(count) * sizeof(type);                                    \
    type name##_near[TR_LOCAL_BYTES / sizeof(type)];                                               \
    __attribute__((cleanup(tr_free_local))) void *name##_far =                                     \
        name##_bytes > sizeof name##_near ? tr_new_local(name##_bytes) : NULL;                     \
    __typeof__(type) *const name = name##_bytes > sizeof name##_near ? name##_far : name##_near

static inline tr_status tr_lacks_memory(tr_error *error) {
    tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory while launching a kernel");
    return TR_MEMORY_ERROR;
}
