/* Join the runtime's own sources into one header. Every function and object in it is made static,
 * so that any number of exports, and libtreadle too, can be in one program. */
#include "export/export.h"

static const struct {
    const char *path, *text;
} files[] = {
#include "export/sources.inc"
};

static const char *const always_needed[] = {
    "base/types.c",       "base/diagnostic.c", "runtime/combine.c",      "runtime/launch.c",
    "runtime/parallel.c", "runtime/layout.c",  "runtime/processor.c",    "runtime/proof.c",
    "runtime/exported.c", "runtime/random.c",  "runtime/scratch.c",      "runtime/long_loop.c",
    "runtime/os.c",       "runtime/copies.c",  "runtime/block_copies.c",
};

static const char *const needed_for_cuda[] = {
    "runtime/library.c",       "runtime/device.c",    "runtime/mirrors.c",
    "runtime/launch_device.c", "runtime/occupancy.c", "runtime/exported_device.c",
    "runtime/cuda.c",
};

static const char opening[] =
    "/* treadle's runtime, for the code beside this file. Made by treadle " TR_VERSION ". */\n"
    "#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__)\n"
    "#error \"-ffast-math would change results: add -fno-fast-math for this file\"\n"
    "#endif\n"
    "#pragma GCC diagnostic ignored \"-Wunused-function\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n"
    "#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n";

typedef struct {
    tr_text text;
    tr_names included;
} joiner;

const char *tr_embedded_file(tr_ctx *cx, const char *path) {
    for (int i = 0; i < TR_COUNT(files); i++)
        if (strcmp(files[i].path, path) == 0) return files[i].text;
    tr_fail_with(cx, TR_INTERNAL_ERROR, "a fault in treadle: cmake/embed.cmake lacks %s", path);
}

static const char *after(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

/* Our sources are formatted, so a declaration at the top level starts in the first column. */
static bool declares_public_name(const char *line) {
    if (line[0] < 'a' || line[0] > 'z' || after(line, "static ") || after(line, "typedef "))
        return false;
    bool is_object = strchr(line, ';') && !after(line, "struct ");
    return strstr(line, "tr_") && (is_object || strpbrk(line, "([")) && !after(line, "enum ");
}

static void join(joiner *j, const char *path) {
    tr_ctx *cx = j->text.cx;
    if (tr_find_name(&j->included, path)) return;
    tr_set_name(cx, &j->included, path, j);
    tr_write(&j->text, "\n/* ---- %s ---- */\n", path);
    for (const char *rest = tr_embedded_file(cx, path), *end; (end = strchr(rest, '\n'));
         rest = end + 1) {
        const char *line = tr_copy_text(cx, rest, (size_t)(end - rest));
        const char *header = after(line, "#include \""), *external = after(line, "extern ");
        if (header)
            join(j, tr_copy_text(cx, header, strcspn(header, "\"")));
        else if (declares_public_name(line))
            tr_write(&j->text, "static %s\n", external ? external : line);
        else if (!after(line, "#pragma once"))
            tr_write(&j->text, "%s\n", line);
    }
}

const char *tr_runtime_text(tr_ctx *cx, tr_export_kind kind) {
    bool with_pool = kind == TR_EXPORT_OBJECT;
    joiner j = {{cx}};
    tr_set_name(cx, &j.included, "treadle.h", &j); /* The export's header includes it. */
    tr_write(&j.text, "%s", opening);
    for (int i = 0; i < TR_COUNT(always_needed); i++) join(&j, always_needed[i]);
    join(&j, with_pool ? "runtime/pool.c" : "runtime/openmp_pool.c");
    for (int i = 0; kind == TR_EXPORT_CUDA && i < TR_COUNT(needed_for_cuda); i++)
        join(&j, needed_for_cuda[i]);
    return j.text.bytes;
}
