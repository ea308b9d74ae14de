/* How a running call gets on with the interpreter, and with calls on other threads. */
#pragma once

#include "extension.h"

#include "runtime/turns.h"

typedef struct {
    tr_hooks hooks;
    PyThreadState *released; /* While we do not hold the interpreter's lock. */
    tr_turn *turn;           /* Of the launch that is under way, or NULL. */
    bool raised;
} tr_python_hooks;

tr_python_hooks tr_new_hooks(void);

/* A handler for pthread_cleanup_push. While Python shuts down, it ends a thread that asks for its
 * lock. The workers and the list of turns may still use that thread's stack, so it stays instead, as
 * in Python 3.14. */
void tr_sleep_for_good(void *unused);

/* Each of these leaves the caller with the interpreter's lock. The second returns false if it has
 * raised an exception. After it, tr_end_turn must follow whatever it returns. */
void tr_retake_lock(tr_python_hooks *h);
bool tr_wait_for_turn(tr_turn *turn);
