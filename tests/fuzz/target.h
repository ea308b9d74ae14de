/* What libFuzzer, or replay.c in its place, calls for each input. A fault ends the process. */
#pragma once

#include "../c/check.h"

#include <treadle.h>

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The caller frees it. */
static inline char *as_text(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    CHECK(text);
    return size ? memcpy(text, data, size) : text;
}

/* An input may be refused, but only as the user's mistake, and with a reason. */
static inline void check_refusal(const tr_error *error) {
    bool is_ours = error->status == TR_OK || error->status == TR_INTERNAL_ERROR ||
                   error->status == TR_MEMORY_ERROR;
    if (is_ours) fprintf(stderr, "status %d: %s\n", error->status, error->message);
    CHECK(!is_ours && error->message[0]);
}
