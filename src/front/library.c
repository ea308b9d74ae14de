/* Finds the functions that are written in the kernel language, under src/prelude. A file is read
 * when a kernel first names something in it.
 *
 * They are inlined like any func, with two differences: their arguments are not copied, so a
 * constant stays one, and a fault in them is reported at the user's call. */
#include "front/builtin.h"

static const unsigned char matrix_text[] = {
#include "prelude/matrix.py.inc"
};
static const unsigned char shading_text[] = {
#include "prelude/shading.py.inc"
};
static const unsigned char decompose_text[] = {
#include "prelude/decompose.py.inc"
};

static const unsigned char complex_text[] = {
#include "prelude/complex.py.inc"
};

static const unsigned char simt_text[] = {
#include "prelude/simt.py.inc"
};

static const unsigned char special_text[] = {
#include "prelude/special.py.inc"
};

static const unsigned char poisson_text[] = {
#include "prelude/poisson.py.inc"
};

enum { MATRIX, SHADING, DECOMPOSE, COMPLEX, SIMT, SPECIAL, POISSON };
static const unsigned char *const texts[TR_LIBRARY_FILES] = {
    matrix_text, shading_text, decompose_text, complex_text, simt_text, special_text, poisson_text};

/* A name that ends in a dot stands for all the names in the file. The first match counts. */
static const struct {
    const char *name;
    int file;
    const char *own_name; /* If the file calls it something else. */
} homes[] = {
    {"ti.Matrix.", MATRIX},
    {"ti.Vector.", MATRIX},
    {"ti.math.atan", SPECIAL},
    {"ti.math.cosh", SPECIAL},
    {"ti.math.erf", SPECIAL},
    {"ti.math.expm1", SPECIAL},
    {"ti.math.log1p", SPECIAL},
    {"ti.math.sinh", SPECIAL},
    {"ti.math.", SHADING},
    {"ti.poisson", POISSON},
    {"ti.svd", DECOMPOSE},
    {"ti.sym_eig", DECOMPOSE},
    {"ti.polar_decompose", DECOMPOSE},
    {"ti.eig", DECOMPOSE},
    {"ti.solve", MATRIX, "_solve"},
    {"ti.zero", MATRIX, "_zero_like"},
    {"ti.one", MATRIX, "_one_like"},
    {"complex.", COMPLEX},
    {"ti.simt.block.", SIMT},
    {"ti.simt.warp.", SIMT},
    {"ti.global_thread_idx", SIMT},
};

static tr_file_host *file_at(tr_evaluator *ev, int index) {
    if (!ev->library[index])
        ev->library[index] =
            tr_read_module(ev->cx, "<library>", (const char *)texts[index], &ev->ir->options);
    return ev->library[index];
}

tr_file_host *tr_library_of(const tr_evaluator *ev, const void *function) {
    const tr_known_object *known = tr_find_known(ev, function);
    return known ? known->library : NULL;
}

void tr_note_library_func(tr_evaluator *ev, tr_file_host *file, void *function) {
    if (tr_library_of(ev, function)) return;
    tr_function_text text = {0};
    if (file->host.source(&file->host, function, &text) != TR_FOUND)
        tr_fail_with(ev->cx, TR_INTERNAL_ERROR, "%s", file->host.problem);
    TR_PUSH(ev->cx, ev->known,
            (tr_known_object){function, .def = text.def, .library = file, .rule = text.rule});
}

bool tr_library_global(tr_evaluator *ev, tr_file_host *file, const char *name, tr_value *out) {
    if (!tr_find_global(file, name, out)) return false;
    if (out->kind == VALUE_FUNC) tr_note_library_func(ev, file, out->handle);
    return true;
}

bool tr_find_in_library(tr_evaluator *ev, const char *name, tr_value *out) {
    for (int i = 0; i < TR_COUNT(homes); i++) {
        const char *rest = tr_after_prefix(name, homes[i].name);
        if (!rest || (*rest && rest[-1] != '.')) continue;
        const char *own_name = homes[i].own_name ? homes[i].own_name : strrchr(name, '.') + 1;
        return tr_library_global(ev, file_at(ev, homes[i].file), own_name, out);
    }
    return false;
}

void tr_suggest_from_library(tr_evaluator *ev, const char *prefix, tr_speller *speller) {
    for (int i = 0; i < TR_COUNT(homes) && *speller->wrong != '_'; i++) {
        const char *bare = tr_after_prefix(homes[i].name, prefix);
        if (!bare || strchr(bare, '.')) continue;
        if (*bare)
            tr_consider_name(speller, bare);
        else
            tr_suggest_globals(file_at(ev, homes[i].file), speller);
    }
}

tr_value tr_call_library(tr_evaluator *ev, const char *name, const tr_value *values, int count) {
    tr_value function;
    tr_arguments args = {name};
    if (!tr_find_in_library(ev, name, &function))
        tr_fail_with(ev->cx, TR_INTERNAL_ERROR, "the library has no %s", name);
    for (int i = 0; i < count; i++) tr_add_argument(ev, &args, NULL, values[i]);
    return tr_call_value(ev, function, &args);
}
