#include "base/context.h"

#include <stdio.h>
#include <stdlib.h>

/* AddressSanitizer sees an overrun only at the end of a chunk, so there each block has its own. */
#ifdef TR_SANITIZED
enum { CHUNK_BYTES = 0, ROUNDING = 1 };
#else
enum { CHUNK_BYTES = 16 * 1024, ROUNDING = _Alignof(max_align_t) };
#endif

struct tr_chunk {
    struct tr_chunk *previous;
    size_t used, capacity;
    _Alignas(max_align_t) char bytes[];
};

bool tr_attempt(tr_ctx *cx, tr_error *error, void (*work)(void *state), void *state) {
    jmp_buf bail;
    const tr_ctx outer = *cx;
    volatile bool finished = false;
    cx->bail = &bail;
    cx->error = error;
    if (!setjmp(bail)) {
        work(state);
        finished = true;
    }
    cx->bail = outer.bail;
    cx->error = outer.error;
    return finished;
}

void tr_free_arena(tr_ctx *cx) {
    for (struct tr_chunk *chunk = cx->arena, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    cx->arena = NULL;
}

void tr_bail(tr_ctx *cx) { longjmp(*cx->bail, 1); }

void tr_fail(tr_ctx *cx, const tr_span *at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vreport(cx->error, TR_COMPILE_ERROR, at, format, args);
    va_end(args);
    tr_bail(cx);
}

void tr_fail_with(tr_ctx *cx, tr_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vreport(cx->error, status, NULL, format, args);
    va_end(args);
    tr_bail(cx);
}

void *tr_alloc(tr_ctx *cx, size_t size) {
    size = (size + ROUNDING - 1) / ROUNDING * ROUNDING;
    if (!cx->arena || size > cx->arena->capacity - cx->arena->used) {
        size_t capacity = TR_MAX(size, (size_t)CHUNK_BYTES);
        struct tr_chunk *fresh = calloc(1, sizeof *fresh + capacity);
        if (!fresh) tr_fail_with(cx, TR_MEMORY_ERROR, "out of memory while compiling a kernel");
        fresh->previous = cx->arena;
        fresh->capacity = capacity;
        cx->arena = fresh;
    }
    cx->arena->used += size;
    return cx->arena->bytes + cx->arena->used - size;
}

void *tr_copy(tr_ctx *cx, const void *from, size_t size) {
    void *copy = tr_alloc(cx, size);
    return size ? memcpy(copy, from, size) : copy;
}

char *tr_copy_text(tr_ctx *cx, const char *text, size_t length) {
    return memcpy(tr_alloc(cx, length + 1), text, length);
}

char *tr_format(tr_ctx *cx, const char *format, ...) {
    tr_text text = {.cx = cx};
    va_list args;
    va_start(args, format);
    tr_vwrite(&text, format, args);
    va_end(args);
    return text.bytes;
}

void *tr_grow(tr_ctx *cx, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity) return items;
    int larger = TR_MAX(4, 2 * count);
    void *grown = tr_alloc(cx, (size_t)larger * item_size);
    *capacity = larger;
    return count ? memcpy(grown, items, (size_t)count * item_size) : grown;
}

static void reserve(tr_text *text, size_t more) {
    if (text->length + more < text->capacity) return;
    size_t capacity = 2 * text->length + more + 1;
    char *grown = tr_alloc(text->cx, capacity);
    text->bytes = text->length ? memcpy(grown, text->bytes, text->length) : grown;
    text->capacity = capacity;
}

void tr_append(tr_text *text, const char *bytes, size_t length) {
    reserve(text, length);
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void tr_vwrite(tr_text *text, const char *format, va_list args) {
    char short_text[256];
    va_list again;
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(short_text, sizeof short_text, format, again);
    va_end(again);
    if (length < sizeof short_text) {
        tr_append(text, short_text, length);
        return;
    }
    reserve(text, length);
    vsnprintf(text->bytes + text->length, length + 1, format, args);
    text->length += length;
}

void tr_write(tr_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vwrite(text, format, args);
    va_end(args);
}

const char *tr_text_string(const tr_text *text) { return text->bytes ? text->bytes : ""; }

/* FNV-1a. No user of this relies on distinct inputs giving distinct hashes. */
uint64_t tr_hash(const void *bytes, size_t length) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash ^ (hash >> 32);
}
