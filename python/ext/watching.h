/* Python code that is run for a kernel's sake must not reach a field, as it would do so once and
 * before the kernel. This says whether such code is running on this thread. */
#pragma once

#include "extension.h"

typedef enum { TR_NOT_READING, TR_READING, TR_REACHED_FIELD } tr_reading_state;

extern _Thread_local tr_reading_state tr_reading;

/* Returns what tr_end_reading needs. */
static inline tr_reading_state tr_begin_reading(void) {
    tr_reading_state outer = tr_reading;
    tr_reading = TR_READING;
    return outer;
}

/* Returns false if the code reached a field, whether or not it caught the exception. */
static inline bool tr_end_reading(tr_reading_state outer) {
    bool clean = tr_reading == TR_READING;
    tr_reading = outer;
    return clean;
}

/* Comes before whatever only a kernel may do. During a reading it raises, and returns false. */
bool tr_note_access(void);
