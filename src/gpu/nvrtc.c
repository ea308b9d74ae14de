/* NVRTC, loaded at run time. The caller keeps two threads from being in here at once. */
#include "gpu/gpu.h"

#include "runtime/cuda.h"

#include <stdlib.h>

static struct {
    int (*version)(int *major, int *minor);
    const char *(*error_text)(int result);
    int (*create)(void **program, const char *text, const char *name, int headers,
                  const char *const *, const char *const *);
    int (*compile)(void *program, int count, const char *const *options);
    int (*destroy)(void **program);
    struct output {
        int (*size)(void *program, size_t *size);
        int (*get)(void *program, char *out);
    } log, cubin, ptx;
} nvrtc;

bool tr_load_nvrtc(tr_error *error) {
    static const char *const symbols[] = {
        "nvrtcVersion",        "nvrtcGetErrorString", "nvrtcCreateProgram",
        "nvrtcCompileProgram", "nvrtcDestroyProgram", "nvrtcGetProgramLogSize",
        "nvrtcGetProgramLog",  "nvrtcGetCUBINSize",   "nvrtcGetCUBIN",
        "nvrtcGetPTXSize",     "nvrtcGetPTX"};
    static const char *const names[] = {"libnvrtc.so.13", "/usr/local/cuda/lib64/libnvrtc.so",
                                        "libnvrtc.so.12", NULL};
    _Static_assert(TR_COUNT(symbols) * sizeof(void *) == sizeof nvrtc, "a symbol for each pointer");
    return nvrtc.ptx.get ||
           tr_load_library("TREADLE_NVRTC", names, symbols, TR_COUNT(symbols), &nvrtc, error);
}

const char *tr_nvrtc_identity(tr_ctx *cx) {
    int major = 0, minor = 0;
    if (!tr_load_nvrtc(cx->error)) tr_bail(cx);
    nvrtc.version(&major, &minor);
    const char *chosen = getenv("TREADLE_NVRTC");
    return tr_format(cx, "NVRTC %d.%d %s", major, minor, chosen ? chosen : "");
}

typedef struct {
    tr_ctx *cx;
    void *program;
    const char *architecture;
    bool as_ptx, spilled;
    tr_blob result;
} compiling;

static tr_blob fetch(const compiling *c, const struct output *output) {
    size_t size = 0;
    int result = output->size(c->program, &size);
    char *bytes = tr_alloc(c->cx, size + 1);
    if (!result) result = output->get(c->program, bytes);
    if (result)
        tr_fail_with(c->cx, TR_DEVICE_ERROR, "NVRTC gave no output: %s", nvrtc.error_text(result));
    return (tr_blob){bytes, size};
}

static bool has_spills(const char *log) {
    for (const char *at = log; (at = strstr(at, " bytes spill stores")); at++)
        if (at - log < 2 || strncmp(at - 2, " 0", 2) != 0) return true;
    return false;
}

static void compile(void *state) {
    compiling *c = state;
    const char *const options[] = {c->architecture, "--std=c++17", "--ptxas-options=-v",
                                   "--ptxas-options=--minnctapersm=1"};
    int result = nvrtc.compile(c->program, TR_COUNT(options) - !c->spilled, options);
    const char *log = fetch(c, &nvrtc.log).bytes;
    if (result)
        tr_fail_with(c->cx, TR_DEVICE_ERROR, "NVRTC could not compile a kernel (%s):\n%s",
                     nvrtc.error_text(result), log);
    c->result = fetch(c, c->as_ptx ? &nvrtc.ptx : &nvrtc.cubin);
    c->spilled = has_spills(log);
}

static void compile_once(compiling *c, const char *text) {
    int result = nvrtc.create(&c->program, text, "kernel.cu", 0, NULL, NULL);
    if (result)
        tr_fail_with(c->cx, TR_DEVICE_ERROR, "NVRTC could not start: %s", nvrtc.error_text(result));
    bool done = tr_attempt(c->cx, c->cx->error, compile, c);
    nvrtc.destroy(&c->program);
    if (!done) tr_bail(c->cx);
}

tr_blob tr_compile_cuda(tr_ctx *cx, const char *text, int capability, bool as_ptx) {
    if (!tr_load_nvrtc(cx->error)) tr_bail(cx);
    compiling c = {cx, NULL, tr_format(cx, "--gpu-architecture=sm_%d", capability),
                   .as_ptx = as_ptx};
    compile_once(&c, text);
    /* ptxas may spill registers to fit more blocks on a processor. We would rather have fewer. */
    if (c.spilled) compile_once(&c, text);
    return c.result;
}
