/* Places in source text, and the messages that point at them. Nothing here allocates. */
#pragma once

#include "treadle.h"

#include <stdarg.h>

#define TR_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef struct {
    const char *path;
    const char *text; /* UTF-8, with "\n" as the only line ending. */
    int first_line;   /* The line of the file on which the text starts. */
} tr_source;

typedef struct tr_span {
    const tr_source *source;
    int line, offset, length;
    const struct tr_span *caller; /* The call through which this text was inlined. */
} tr_span;

/* Starts a message. With a span the user sees
 *     blur.py:7:12: error: '&' is not defined for f64
 *         y[i] = x[i] & mask
 *                ^~~~~~~~~~~
 * and then each call that led there. Returns `status`. */
tr_status tr_report(tr_error *error, tr_status status, const tr_span *at, const char *format, ...)
    TR_PRINTF(4);
void tr_vreport(tr_error *error, tr_status status, const tr_span *at, const char *format,
                va_list args);

/* Adds a second place, or a hint, to a message. */
void tr_add_note(tr_error *error, const tr_span *at, const char *format, ...) TR_PRINTF(3);

/* Finds the known name that a misspelt one most likely meant. */
typedef struct {
    const char *wrong, *best;
    int distance;
} tr_speller;

void tr_consider_name(tr_speller *speller, const char *name);
