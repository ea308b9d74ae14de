/* Any bytes as a kernel file. What the parser accepts goes on through the passes to one back end,
 * which the input's hash picks. */
#include "target.h"

#include "base/context.h"

static const char *const isas[] = {"sse3", "avx", "avx2", "avx512", "neon"};

/* NULL means `explain`. LLVM checks our text on the way to "asm", but takes ten times as long. */
static const char *const stages[] = {"llvm", "llvm",  "llvm", "c",     "c",  "cuda",
                                     "cuda", "nests", "ir",   "loops", NULL, "asm"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint64_t hash = tr_hash(data, size);
    const char *stage = stages[hash % TR_COUNT(stages)];
    tr_options options = {.isa = isas[hash % TR_COUNT(isas)], .threads = 4};
    tr_error error = {TR_OK, ""};
    char *text = as_text(data, size);
    tr_module *module = tr_module_from_text("fuzz.py", text, &options, &error);
    free(text);
    if (!module) check_refusal(&error);
    for (int i = 0; module && tr_module_kernel_name(module, i); i++) {
        tr_kernel *kernel = tr_module_kernel(module, tr_module_kernel_name(module, i), &error);
        char *shown = kernel ? tr_inspect(kernel, NULL, 0, stage, &error) : NULL;
        if (!shown) check_refusal(&error);
        free(shown);
    }
    tr_module_free(module);
    return 0;
}
