/* Launches from several threads take turns where one writes memory that another uses. */
#pragma once

#include "base/diagnostic.h"
#include "runtime/layout.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum {
    TR_UNLISTED,
    TR_WAITING,
    TR_INSISTING, /* It has been passed over once, so later launches now queue behind it. */
    TR_RUNNING
} tr_turn_state;

/* One launch's claim on its arrays. The caller sets the first four members. */
typedef struct tr_turn {
    const tr_buffer_use *uses;
    const tr_bits *slots;
    int count;
    tr_turn_state state;
    pthread_t thread;
    struct tr_turn *_Atomic next;
} tr_turn;

extern tr_turn *_Atomic tr_turns; /* The oldest, or NULL. */

/* Lists the turn, and makes it TR_RUNNING if it need not wait. It fails if the wait could not end. */
tr_status tr_try_turn(tr_turn *turn, tr_error *error);

/* Sleeps until another try is worth while, or for some tens of milliseconds. */
void tr_await_turn(const tr_turn *turn);

/* Lists a launch as running. The caller knows that it meets no other. */
void tr_seize_turn(tr_turn *turn);

/* Takes it off the list, if it is there. */
void tr_end_turn(tr_turn *turn);
