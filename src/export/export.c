/* The files that `treadle build` writes for NAME.py.
 *     NAME.h, treadle.h      the functions, and the types of their status and errors
 *     NAME.c                 those functions, the kernels' tables and, for "c", the kernels
 *     NAME.runtime.h         included by NAME.c alone
 *     NAME.kernels.o         for "object": the kernels
 *     NAME.kernels.cu        for "cuda": the kernels
 * browser.c writes those for "webgpu". */
#include "export/export.h"

#include "emit/c.h"
#include "emit/cuda.h"
#include "export/browser.h"

typedef struct {
    tr_ctx *cx;
    tr_export_kind kind;
    const char *name;
    tr_export_kernel *kernels;
    int count;
    tr_printer *printer;
    const char *isa;                        /* That the kernels need, or NULL. */
    TR_LIST(tr_entry) variants;             /* Of all the kernels. */
    TR_LIST(const tr_instance *) instances; /* By variant. */
    TR_LIST(tr_output) outputs;
} exporter;

static const char *const variant_names[TR_ASSUMPTIONS] = {"likely", "usual", "strided", "aliased",
                                                          "general"};

/* A header of one of these names, in a folder given to -I, would hide the real one. */
static const char system_headers[] =
    " alloca assert complex ctype endian errno features fenv float inttypes limits locale math omp"
    " pthread sched setjmp signal stdarg stdatomic stdbool stddef stdint stdio stdlib string"
    " strings threads time tr treadle unistd wchar ";

static const char header_comment[] =
    "/* Made by treadle " TR_VERSION ". Each function runs one kernel%s.\n"
    " *\n"
    " * An array is a pointer to the element whose indices are all zero, then its extents, then "
    "its\n"
    " * steps in bytes, or NULL for C order. One with no axes is just the pointer. Arrays may "
    "have\n"
    " * any strides and alignment, and may overlap.\n"
    " *\n"
    " * A function returns TR_OK and sets its results, or else fills in `error`; the arrays may "
    "then\n"
    " * be partly updated. A result or `error` may be NULL. Threads may call at the same time. "
    "*/\n";

static const char cuda_comment[] = " on GPU 0, in `stream`,\n"
                                   " * which is a cudaStream_t or NULL. It waits only if the "
                                   "kernel returns a value, prints, or has a\n"
                                   " * check that may fail. The arrays' elements are in the GPU's "
                                   "memory, and all else in the host's";

/* The C file's runtime is C11, which nvcc does not take as CUDA, so the kernels have their own
 * file. */
static const char cuda_file[] = "/* Made by treadle " TR_VERSION "; see %s.h. */\n%s%s"
                                "\n/* ---- For the host ---- */\n%s";

static const char code_opening[] =
    "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n"
    "#include \"%s.h\"\n#include \"%s.runtime.h\"\n\n"
    "/* A kernel may make a test whose answer is known, never read an array of its own, or have a\n"
    " * very long line. */\n"
    "#pragma GCC diagnostic ignored \"-Wtype-limits\"\n"
    "#pragma GCC diagnostic ignored \"-Wbool-operation\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-but-set-variable\"\n"
    "#pragma GCC diagnostic ignored \"-Wtautological-compare\"\n"
    "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n"
    "#ifndef __clang__\n#pragma GCC diagnostic ignored \"-Wbool-compare\"\n#endif\n\n";

static void add_text(exporter *e, const char *name, const char *text) {
    TR_PUSH(e->cx, e->outputs, (tr_output){name, {text, strlen(text)}});
}

/* ---- Names ---- */

static const char *stem_of(tr_ctx *cx, const char *path) {
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    const char *dot = strrchr(base, '.');
    return dot ? tr_copy_text(cx, base, (size_t)(dot - base)) : base;
}

static const char *name_for_file(tr_ctx *cx, const char *path) {
    const char *name = tr_identifier(cx, stem_of(cx, path));
    bool clashes = strstr(system_headers, tr_format(cx, " %s ", name)) ||
                   strncmp(name, "tr_", strlen("tr_")) == 0;
    return clashes ? tr_format(cx, "ti_%s", name) : name;
}

static bool is_called_in(tr_ctx *cx, const char *code, const char *name) {
    return strstr(code, tr_format(cx, " %s(", name)) || strstr(code, tr_format(cx, "*%s(", name));
}

/* `code` is all that comes before the public functions in their file. */
static void name_functions(exporter *e, const char *code) {
    tr_names taken = {0};
    for (int i = 0; i < e->count; i++) {
        const char *stem = tr_identifier(
            e->cx, tr_format(e->cx, "%s_%s", e->name, e->kernels[i].instance->kernel->name));
        const char *name = stem;
        for (int copy = 2; tr_find_name(&taken, name) || tr_is_keyword(e->cx, name) ||
                           is_called_in(e->cx, code, name);
             copy++)
            name = tr_format(e->cx, "%s_%d", stem, copy);
        tr_set_name(e->cx, &taken, name, e);
        e->kernels[i].name = name;
    }
}

/* ---- The kernels' code. Each kind returns the C that defines or declares the variants. ---- */

static void make_variants(exporter *e, tr_export_kernel *kernel, const char *stem) {
    tr_make_variants(e->cx, kernel);
    for (tr_assumption i = kernel->first; i < TR_ASSUMPTIONS; i++) {
        kernel->variants[i].name = tr_format(e->cx, "%s_%s", stem, variant_names[i]);
        TR_PUSH(e->cx, e->variants, kernel->variants[i]);
        TR_PUSH(e->cx, e->instances, kernel->instance);
    }
}

static void add_kernel(exporter *e, int index, tr_export_instances instances) {
    tr_export_kernel *kernel = &e->kernels[index];
    *kernel = (tr_export_kernel){e->kind, instances.usual};
    const char *stem = tr_format(e->cx, "tr_%s_%d_%s", e->name, index,
                                 tr_identifier(e->cx, instances.usual->kernel->name));
    make_variants(e, kernel, stem);
    if (!instances.large) return;
    /* Few calls are large, so one variant serves all usual layouts, unless a loop is the cause. */
    tr_export_kernel large = {e->kind, instances.large,
                              .first = instances.usual->long_loops ? TR_USUAL : TR_STRIDED};
    kernel->large = tr_copy(e->cx, &large, sizeof large);
    make_variants(e, kernel->large, tr_format(e->cx, "%s_large", stem));
}

static const char *kernels_as_c(exporter *e) {
    tr_text code = {.cx = e->cx};
    for (int i = 0; i < e->variants.count; i++) {
        const tr_entry *variant = &e->variants.items[i];
        tr_write(&code, "\n%s", tr_print_c(e->printer, variant->ir, variant->name));
    }
    return tr_format(e->cx, "%s%s", tr_print_prelude(e->printer), code.bytes);
}

static const char *kernels_as_object(exporter *e) {
    const tr_isa *isa = tr_find_isa(e->kernels[0].instance->ir->options.isa);
    tr_text code = {.cx = e->cx};
    for (int i = 0; i < e->variants.count; i++)
        tr_write(&code, "__attribute__((visibility(\"hidden\"))) void %s(tr_run *run);\n",
                 e->variants.items[i].name);
    const char *text = tr_emit_llvm_module(e->cx, e->variants.items, e->variants.count, isa);
    tr_blob object = tr_compile_llvm(e->cx, text, isa, TR_OBJECT_TO_LINK);
    TR_PUSH(e->cx, e->outputs, (tr_output){tr_format(e->cx, "%s.kernels.o", e->name), object});
    e->isa = isa->name;
    return code.bytes;
}

static const char *kernels_as_cuda(exporter *e) {
    tr_cuda_export out = {tr_new_cuda_printer(e->cx), {e->cx}, {e->cx}, {e->cx}};
    for (int i = 0; i < e->variants.count; i++)
        tr_export_launches(&out, e->instances.items[i], &e->variants.items[i]);
    add_text(e, tr_format(e->cx, "%s.kernels.cu", e->name),
             tr_format(e->cx, cuda_file, e->name, tr_print_cuda_prelude(out.printer),
                       tr_text_string(&out.launches), tr_text_string(&out.finders)));
    return tr_text_string(&out.entries);
}

/* ---- Files ---- */

static bool draws_random_numbers(const exporter *e) {
    for (int k = 0; k < e->count; k++)
        if (e->kernels[k].instance->ir->random_key) return true;
    return false;
}

static void add_header(exporter *e) {
    tr_text out = {.cx = e->cx};
    tr_write(&out, header_comment, e->kind == TR_EXPORT_CUDA ? cuda_comment : " and waits for it");
    tr_write(&out, "#ifndef TR_EXPORT_%s_H\n#define TR_EXPORT_%s_H\n\n#include \"treadle.h\"\n\n",
             e->name, e->name);
    tr_write(&out, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    for (int k = 0; k < e->count; k++) tr_declare_export(e->printer, &out, &e->kernels[k]);
    if (draws_random_numbers(e))
        tr_write(&out,
                 "/* Restarts ti.random. Until then the seed is 0. */\nvoid tr_%s_seed(uint64_t "
                 "seed);\n\n",
                 e->name);
    tr_write(&out, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
    add_text(e, tr_format(e->cx, "%s.h", e->name), out.bytes);
    add_text(e, "treadle.h", tr_embedded_file(e->cx, "treadle.h"));
}

static void add_c_files(exporter *e, const char *kernels) {
    const char *runtime = tr_runtime_text(e->cx, e->kind);
    tr_tables tables = {e->printer, {e->cx}};
    name_functions(e, tr_format(e->cx, "%s%s", runtime, kernels));
    tr_write(&tables.text, "/* Made by treadle " TR_VERSION "; see %s.h. */\n", e->name);
    tr_write(&tables.text, code_opening, e->name, e->name);
    tr_write(&tables.text, "%s", kernels);
    for (int k = 0; k < e->count; k++) {
        tr_write(&tables.text, "\n");
        const char *table = tr_print_tables(&tables, &e->kernels[k], e->isa);
        tr_define_export(e->printer, &tables.text, &e->kernels[k], table);
    }
    if (draws_random_numbers(e))
        tr_write(&tables.text, "\nvoid tr_%s_seed(uint64_t seed) { tr_restart_keys(seed); }\n",
                 e->name);
    add_header(e);
    add_text(e, tr_format(e->cx, "%s.c", e->name), tables.text.bytes);
    add_text(e, tr_format(e->cx, "%s.runtime.h", e->name), runtime);
}

/* What --emit can be. */
static const struct {
    const char *name;
    const char *(*kernels)(exporter *e);
} kinds[] = {
    [TR_EXPORT_C] = {"c", kernels_as_c},
    [TR_EXPORT_OBJECT] = {"object", kernels_as_object},
    [TR_EXPORT_CUDA] = {"cuda", kernels_as_cuda},
    [TR_EXPORT_WEBGPU] = {"webgpu"},
};

static tr_export_kind kind_named(tr_ctx *cx, const char *emit) {
    tr_text known = {.cx = cx};
    for (int i = 0; i < TR_COUNT(kinds); i++) {
        if (strcmp(kinds[i].name, emit) == 0) return (tr_export_kind)i;
        tr_write(&known, "%s%s", !i ? "" : i + 1 < TR_COUNT(kinds) ? ", " : " or ", kinds[i].name);
    }
    tr_fail_with(cx, TR_VALUE_ERROR, "cannot emit '%.40s'; choose %s", emit, known.bytes);
}

void tr_export_kernels(tr_ctx *cx, const char *path, const tr_export_instances *instances,
                       int count, const char *emit, const char *folder) {
    if (kind_named(cx, emit) == TR_EXPORT_WEBGPU) {
        tr_web_kernel *kernels = TR_NEW(cx, tr_web_kernel, count);
        for (int k = 0; k < count; k++)
            kernels[k] = (tr_web_kernel){instances[k].usual->kernel->name, instances[k].usual,
                                         instances[k].samples};
        tr_export_for_browser(cx, stem_of(cx, path),
                              &(tr_web_export){kernels, .kernel_count = count}, folder);
        return;
    }
    exporter e = {
        cx,    kind_named(cx, emit), name_for_file(cx, path), TR_NEW(cx, tr_export_kernel, count),
        count, tr_new_c_printer(cx)};
    for (int k = 0; k < count; k++) add_kernel(&e, k, instances[k]);
    add_c_files(&e, kinds[e.kind].kernels(&e));
    tr_write_outputs(cx, folder, e.outputs.items, e.outputs.count);
}
