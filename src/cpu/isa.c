/* The instruction sets, and what each does cheaply. */
#include "cpu/cpu.h"

#include "runtime/processor.h"

#include <dlfcn.h>

#define X86 "x86_64-unknown-linux-gnu"

/* In order of preference within each family. */
static const tr_isa isas[] = {
    {"avx512", X86, "x86-64-v4", "", {512, 32, true, true, true, true}, {'b', 'd', 'e'}},
    {"avx2", X86, "x86-64-v3", "", {256, 16, false, false, true, true}, {'b', 'd'}},
    {"avx", X86, "x86-64-v2", "+avx", {256, 16, false, false}, {'b', 'c'}},
    {"sse3", X86, "x86-64", "+sse3", {128, 16, false, false}, {'b'}},
    /* avx2 without the vectoriser, to measure what that gains. */
    {"scalar", X86, "x86-64-v3", "", {0, 16, .fuses = true}, {0}},
    {"neon", "aarch64-unknown-linux-gnu", "generic", "+neon", {128, 32, .fuses = true}, {'n'}},
};

const char tr_isa_names[] = "sse3, avx, avx2, avx512 and neon";

bool tr_host_runs(const tr_isa *isa) { return tr_processor_runs(isa->name); }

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
