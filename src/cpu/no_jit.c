/* Stands in for jit.c in a build without LLVM, where the interpreter runs kernels. */
#include "cpu/cpu.h"

const char *const tr_llvm_identity = NULL;

static _Noreturn void refuse(tr_ctx *cx) {
    tr_fail_with(cx, TR_VALUE_ERROR,
                 "this build of treadle has no LLVM, so it makes no machine code");
}

tr_blob tr_compile_llvm(tr_ctx *cx, const char *text, const tr_isa *isa, tr_llvm_output kind) {
    refuse(cx);
}
tr_code tr_load_object(tr_ctx *cx, tr_blob object) { refuse(cx); }
void tr_unload(tr_code code) {}
