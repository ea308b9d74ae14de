/* Takes each file's kernels through the whole compiler, for every instruction set. A kernel may be
 * faulty, but the compiler may not be; the sanitizers watch both ways out. */
#include "check.h"

#include <treadle.h>

#include <string.h>

enum { MAX_BYTES = 1 << 20 };

static int compile_all(const char *path, const char *text, const char *isa) {
    tr_error error = {TR_OK, ""};
    int compiled = 0;
    tr_module *module = tr_module_from_text(path, text, &(tr_options){.isa = isa}, &error);
    for (int i = 0; module && tr_module_kernel_name(module, i); i++) {
        tr_kernel *kernel = tr_module_kernel(module, tr_module_kernel_name(module, i), &error);
        char *assembly = kernel ? tr_inspect(kernel, NULL, 0, "asm", &error) : NULL;
        if (!assembly && error.status != TR_COMPILE_ERROR) fprintf(stderr, "%s\n", error.message);
        CHECK(assembly ? strstr(assembly, "entry:") != NULL : error.status == TR_COMPILE_ERROR);
        compiled += assembly != NULL;
        free(assembly);
    }
    CHECK(module || error.status == TR_COMPILE_ERROR);
    tr_module_free(module);
    return compiled;
}

int main(int argc, char **argv) {
    static const char *const isas[] = {"sse3", "avx", "avx2", "avx512", "neon"};
    static char text[MAX_BYTES];
    int compiled = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        CHECK(file);
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
        for (size_t k = 0; k < sizeof isas / sizeof *isas; k++)
            compiled += compile_all(argv[i], text, isas[k]);
    }
    CHECK(compiled > 100);
    return 0;
}
