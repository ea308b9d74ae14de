/* The state of one compilation: an arena, and a way out on failure. There are no globals.
 * Passes never free and never test for NULL. */
#pragma once

#include "base/diagnostic.h"
#include "base/types.h"

#include <setjmp.h>

typedef struct {
    struct tr_chunk *arena;
    jmp_buf *bail;
    tr_error *error;
} tr_ctx;

/* Runs `work`. Returns false, with `error` filled in, if it fails. Attempts may nest. */
bool tr_attempt(tr_ctx *cx, tr_error *error, void (*work)(void *state), void *state);
void tr_free_arena(tr_ctx *cx);

/* Each abandons the innermost attempt. tr_bail is for when the error is already written. */
_Noreturn void tr_bail(tr_ctx *cx);
_Noreturn void tr_fail(tr_ctx *cx, const tr_span *at, const char *format, ...) TR_PRINTF(3);
_Noreturn void tr_fail_with(tr_ctx *cx, tr_status status, const char *format, ...) TR_PRINTF(3);

/* Returns zeroed memory that lives until the arena is freed. */
void *tr_alloc(tr_ctx *cx, size_t size) __attribute__((returns_nonnull));
#define TR_NEW(cx, type, count) ((type *)tr_alloc(cx, sizeof(type) * (size_t)(count)))

void *tr_copy(tr_ctx *cx, const void *from, size_t size);
char *tr_copy_text(tr_ctx *cx, const char *text, size_t length);
char *tr_format(tr_ctx *cx, const char *format, ...) TR_PRINTF(2);

/* Copies a text, dropping a byte order mark and making every line end in "\n". */
const tr_source *tr_new_source(tr_ctx *cx, const char *path, const char *text, int first_line);

/* A growing array in the arena. Growth moves the items, so keep no pointers to them. */
#define TR_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }
#define TR_PUSH(cx, list, ...)                                                                     \
    do {                                                                                           \
        __typeof__(*(list).items) pushed_ = (__VA_ARGS__);                                         \
        (list).items = tr_grow(cx, (list).items, (list).count, &(list).capacity, sizeof pushed_);  \
        (list).items[(list).count++] = pushed_;                                                    \
    } while (0)
void *tr_grow(tr_ctx *cx, void *items, int count, int *capacity, size_t item_size);

/* A growing string in the arena. */
typedef struct {
    tr_ctx *cx;
    char *bytes;
    size_t length, capacity;
} tr_text;

void tr_append(tr_text *text, const char *bytes, size_t length);
void tr_write(tr_text *text, const char *format, ...) TR_PRINTF(2);
void tr_vwrite(tr_text *text, const char *format, va_list args);
const char *tr_text_string(const tr_text *text);

typedef struct {
    const char *bytes;
    size_t size;
} tr_blob;

uint64_t tr_hash(const void *bytes, size_t length);
