/* The instruction sets, and what each does cheaply. */
#include "cpu/cpu.h"

#include <dlfcn.h>

#define X86 "x86_64-unknown-linux-gnu"

/* In order of preference within each family. */
static const tr_isa isas[] = {
    {"avx512", X86, "x86-64-v4", "", {512, 32, true, true}, {'b', 'd', 'e'}},
    {"avx2", X86, "x86-64-v3", "", {256, 16, false, false}, {'b', 'd'}},
    {"avx", X86, "x86-64-v2", "+avx", {256, 16, false, false}, {'b', 'c'}},
    {"sse3", X86, "x86-64", "+sse3", {128, 16, false, false}, {'b'}},
    {"neon", "aarch64-unknown-linux-gnu", "generic", "+neon", {128, 32, false, false}, {'n'}},
};

const char tr_isa_names[] = "sse3, avx, avx2, avx512 and neon";

bool tr_host_runs(const tr_isa *isa) {
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
    bool avx = HAS("avx") && HAS("sse4.2") && HAS("popcnt");
    bool avx2 = avx && HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2");
    bool avx512 = avx2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") &&
                  HAS("avx512vl");
    const bool runs[] = {avx512, avx2, avx, HAS("sse3"), false};
#elif defined(__aarch64__)
    const bool runs[] = {false, false, false, false, true};
#else
#error "treadle runs on x86-64 and AArch64"
#endif
    _Static_assert(TR_COUNT(runs) == TR_COUNT(isas), "one answer for each instruction set");
    return runs[isa - isas];
}

const tr_isa *tr_find_isa(const char *name) {
    for (int i = 0; i < TR_COUNT(isas); i++)
        if (name ? strcmp(name, isas[i].name) == 0 : tr_host_runs(&isas[i])) return &isas[i];
    return NULL;
}

bool tr_has_vector_function(const char *name) {
    void *library = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_NODELETE);
    bool found = library && dlsym(library, name);
    if (library) dlclose(library);
    return found;
}
