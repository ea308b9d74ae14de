#include "base/diagnostic.h"

#include "base/types.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MAX_QUOTED_BYTES = 200, /* A longer line is shown only around the span. */
    MAX_CALLS_SHOWN = 6,
    MAX_NAME_BYTES = 64,
};

static void vappend(tr_error *error, const char *format, va_list args) {
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, args);
}

TR_PRINTF(2) static void append(tr_error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vappend(error, format, args);
    va_end(args);
}

static bool continues_character(char byte) { return ((unsigned char)byte & 0xC0) == 0x80; }

static int count_characters(const char *from, const char *to) {
    int count = 0;
    for (; from < to; from++) count += !continues_character(*from);
    return count;
}

static const char *start_of_line(const tr_span *at) {
    const char *start = at->source->text + at->offset;
    while (start > at->source->text && start[-1] != '\n') start--;
    return start;
}

static void quote_line(tr_error *error, const tr_span *at) {
    const char *mark = at->source->text + at->offset;
    const char *start = start_of_line(at), *end = mark + strcspn(mark, "\n");
    while (start < mark && isspace((unsigned char)*start)) start++;
    if (mark - start > MAX_QUOTED_BYTES) start = mark - MAX_QUOTED_BYTES / 2;
    if (end - mark > MAX_QUOTED_BYTES) end = mark + MAX_QUOTED_BYTES;
    while (start < mark && continues_character(*start)) start++;
    while (end > mark && continues_character(*end)) end--;

    append(error, "\n    %.*s\n    ", (int)(end - start), start);
    for (const char *c = start; c < mark; c++)
        if (!continues_character(*c)) append(error, *c == '\t' ? "\t" : " ");
    append(error, "^");
    for (int i = count_characters(mark, TR_MIN(end, mark + at->length)); i > 1; i--)
        append(error, "~");
}

static void append_entry(tr_error *error, const char *label, const tr_span *at, const char *format,
                         va_list args) {
    if (at) {
        int column = 1 + count_characters(start_of_line(at), at->source->text + at->offset);
        append(error, "%s:%d:%d: %s: ", at->source->path, at->line, column, label);
    }
    vappend(error, format, args);
    if (at) quote_line(error, at);
}

void tr_vreport(tr_error *error, tr_status status, const tr_span *at, const char *format,
                va_list args) {
    error->status = status;
    error->message[0] = '\0';
    append_entry(error, "error", at, format, args);
    int shown = 0;
    for (; at && at->caller; at = at->caller) {
        const tr_span *call = at->caller;
        bool recurses = call->source == at->source && call->offset == at->offset;
        if (!call->caller || (!recurses && ++shown < MAX_CALLS_SHOWN))
            tr_add_note(error, call, "called from here");
    }
}

tr_status tr_report(tr_error *error, tr_status status, const tr_span *at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vreport(error, status, at, format, args);
    va_end(args);
    return status;
}

void tr_add_note(tr_error *error, const tr_span *at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append(error, at ? "\n" : "\nnote: ");
    append_entry(error, "note", at, format, args);
    va_end(args);
}

/* Edits that turn one name into the other, ignoring case; swapping two neighbours is one edit. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int table[MAX_NAME_BYTES + 1][MAX_NAME_BYTES + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = TR_MIN(table[i - 1][j], table[i][j - 1]) + 1;
                best = TR_MIN(best, table[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = TR_MIN(best, table[i - 2][j - 2] + 1);
            table[i][j] = best;
        }
    }
    return table[a_length][b_length];
}

void tr_consider_name(tr_speller *speller, const char *name) {
    size_t length = strlen(speller->wrong), other = strlen(name);
    if (length > MAX_NAME_BYTES || other > MAX_NAME_BYTES) return;
    int distance = edit_distance(speller->wrong, (int)length, name, (int)other);
    bool plausible = distance <= (int)(TR_MAX(length, other) + 1) / 3;
    if (plausible && (!speller->best || distance < speller->distance)) {
        speller->best = name;
        speller->distance = distance;
    }
}
