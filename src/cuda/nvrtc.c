/* NVRTC, loaded at run time. The caller keeps two threads from being in here at once. */
#include "cuda/compile.h"

#include "cuda/nvrtc.h"
#include "runtime/cuda.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define AS_POINTER(name, symbol, result, ...) result (*name)(__VA_ARGS__);
typedef struct {
    TR_NVRTC_CALLS(AS_POINTER)
} nvrtc_calls;
static nvrtc_calls nvrtc;

static int major, minor; /* Zero until it is loaded. */

/* NVRTC opens this by name, and so finds it only on the search path, unless it is already
 * loaded. */
static void load_builtins(void) {
    void *address;
    Dl_info library;
    char path[PATH_MAX];
    memcpy(&address, &nvrtc.version, sizeof address);
    const char *slash = dladdr(address, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (!slash) return;
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - library.dli_fname),
             library.dli_fname, major, minor);
    dlopen(path, RTLD_LAZY);
}

static bool open_nvrtc(const char *name, tr_error *error) {
    static const char *const symbols[] = {TR_NVRTC_CALLS(TR_AS_SYMBOL)};
    nvrtc_calls calls;
    if (!tr_load_library("TREADLE_NVRTC", (const char *[]){name, NULL}, symbols, TR_COUNT(symbols),
                         &calls, error))
        return false;
    nvrtc = calls;
    nvrtc.version(&major, &minor);
    load_builtins();
    return true;
}

/* The newest that this NVRTC knows and the GPU can run, or 0. If that is an older one than the GPU's
 * own, the driver finishes the code. The list has gaps: NVRTC 12.8 knows 100 and 120, but not 103. */
static int newest_known(int capability) {
    int count = 0;
    nvrtc.arch_count(&count);
    int ascending[count + 1];
    if (nvrtc.archs(ascending)) return capability;
    while (count && ascending[count - 1] > capability) count--;
    return count ? ascending[count - 1] : 0;
}

/* A driver runs the code of its own major version of CUDA, and of older ones. */
static bool suits(const tr_device_limits *device, tr_error *error) {
    if (device && major > device->driver_version / 1000)
        return !tr_report(error, TR_DEVICE_ERROR, NULL,
                          "NVRTC %d.%d is too new for the driver, which is for CUDA %d", major,
                          minor, device->driver_version / 1000);
    if (device && !newest_known(device->capability))
        return !tr_report(error, TR_DEVICE_ERROR, NULL,
                          "NVRTC %d.%d is too new for the GPU, which is sm_%d", major, minor,
                          device->capability);
    return true;
}

bool tr_load_nvrtc(const tr_device_limits *device, tr_error *error) {
    static const char *const names[] = {"libnvrtc.so.13", "/usr/local/cuda/lib64/libnvrtc.so",
                                        "libnvrtc.so.12"};
    tr_error reason;
    bool found = major && suits(device, &reason);
    for (int i = 0; !found && i < TR_COUNT(names); i++)
        found = open_nvrtc(names[i], &reason) && suits(device, &reason);
    if (!found && (!major || suits(device, error))) *error = reason;
    return found;
}

const char *tr_nvrtc_identity(tr_ctx *cx) {
    if (!tr_load_nvrtc(NULL, cx->error)) tr_bail(cx);
    const char *chosen = getenv("TREADLE_NVRTC");
    return tr_format(cx, "NVRTC %d.%d %s", major, minor, chosen ? chosen : "");
}

typedef struct {
    tr_ctx *cx;
    void *program;
    const char *architecture;
    bool as_ptx, to_link, spilled;
    tr_blob result;
} compiling;

static tr_blob fetch(const compiling *c, int (*get_size)(void *, size_t *),
                     int (*get)(void *, char *)) {
    size_t size = 0;
    int result = get_size(c->program, &size);
    char *bytes = tr_alloc(c->cx, size + 1);
    if (!result) result = get(c->program, bytes);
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
    const char *options[5] = {c->architecture, "--std=c++17",
                              c->to_link ? "--dlink-time-opt" : "--ptxas-options=-v"};
    int count = 3;
    if (c->to_link) options[count++] = "--relocatable-device-code=true";
    if (c->spilled) options[count++] = "--ptxas-options=--minnctapersm=1";
    /* Beside a driver NVRTC has a cache of its own. We have one too, and need ptxas's log. */
    if (100 * major + minor >= 1209) options[count++] = "--no-cache";
    int result = nvrtc.compile(c->program, count, options);
    const char *log = fetch(c, nvrtc.log_size, nvrtc.log).bytes;
    if (result)
        tr_fail_with(c->cx, TR_DEVICE_ERROR, "NVRTC could not compile a kernel (%s):\n%s",
                     nvrtc.error_text(result), log);
    c->result = c->to_link  ? fetch(c, nvrtc.lto_size, nvrtc.lto)
                : c->as_ptx ? fetch(c, nvrtc.ptx_size, nvrtc.ptx)
                            : fetch(c, nvrtc.cubin_size, nvrtc.cubin);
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

static int known_capability(tr_ctx *cx, int capability) {
    if (!tr_load_nvrtc(NULL, cx->error)) tr_bail(cx);
    int known = newest_known(capability);
    return known ? known : capability;
}

tr_blob tr_compile_cuda(tr_ctx *cx, const char *text, int capability, bool as_ptx) {
    int known = known_capability(cx, capability);
    const char *kind = known < capability ? "compute" : "sm";
    compiling c = {cx, NULL, tr_format(cx, "--gpu-architecture=%s_%d", kind, known),
                   .as_ptx = as_ptx || known < capability};
    compile_once(&c, text);
    /* ptxas may spill registers to fit more blocks on a processor. We would rather have fewer. */
    if (c.spilled) compile_once(&c, text);
    return c.result;
}

tr_blob tr_compile_cuda_to_link(tr_ctx *cx, const char *text, int capability) {
    int known = known_capability(cx, capability);
    compiling c = {cx, NULL, tr_format(cx, "--gpu-architecture=compute_%d", known),
                   .to_link = true};
    compile_once(&c, text);
    return c.result;
}
