/* Text as people save it, made into the form that the readers expect. */
#include "base/context.h"

#include "base/limits.h"

const tr_source *tr_new_source(tr_ctx *cx, const char *path, const char *text, int first_line) {
    size_t length = strlen(text);
    if (length > TR_MAX_SOURCE_BYTES)
        tr_fail(cx, NULL, "%s: error: the text is longer than the limit of %d bytes", path,
                TR_MAX_SOURCE_BYTES);
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
    char *copy = tr_alloc(cx, length + 1), *out = copy;
    for (; *text; text++) {
        if (*text != '\r')
            *out++ = *text;
        else if (text[1] != '\n')
            *out++ = '\n';
    }
    tr_source source = {tr_copy_text(cx, path, strlen(path)), copy, first_line};
    return tr_copy(cx, &source, sizeof source);
}
