/* An error from LLVM's code generator is ours to report, and the process lives on. */
#include "check.h"
#include "cpu/cpu.h"

static void compile(void *cx) {
    const char *text = "declare void @f() \"dontcall-error\"=\"planted\"\n"
                       "define void @entry() {\n  call void @f()\n  ret void\n}\n";
    tr_compile_llvm(cx, text, tr_find_isa(NULL), TR_OBJECT_TO_LOAD);
}

int main(void) {
    if (!tr_llvm_identity) return 0;
    tr_ctx cx = {0};
    tr_error error;
    CHECK(!tr_attempt(&cx, &error, compile, &cx));
    CHECK(error.status == TR_INTERNAL_ERROR && strstr(error.message, "planted"));
    tr_free_arena(&cx);
    return 0;
}
