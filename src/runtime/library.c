/* Opens a shared library that may be absent, such as the CUDA driver or NVRTC. */
#include "runtime/os.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

bool tr_load_library(const char *variable, const char *const *names, const char *const *symbols,
                     int count, void *pointers, tr_error *error) {
    const char *const chosen[] = {getenv(variable), NULL};
    void *library = NULL;
    for (names = chosen[0] && *chosen[0] ? chosen : names; *names && !library; names++)
        library = dlopen(*names, RTLD_NOW);
    for (int i = 0; i < count; i++) {
        void *address = library ? dlsym(library, symbols[i]) : NULL;
        if (!address) return !tr_report(error, TR_DEVICE_ERROR, NULL, "%s", dlerror());
        memcpy((char *)pointers + (size_t)i * sizeof address, &address, sizeof address);
    }
    return true;
}
