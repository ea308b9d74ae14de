/* jit.c: LLVM text to an object file, and an object file to code in this process. No LLVM object is
 * alive when we fail, so nothing leaks. */
#include "cpu/cpu.h"

#include "cpu/jit_masks.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <sys/mman.h>

/* Our own passes have done the loop work, so this only promotes variables and tidies addresses. */
#define PASSES "function(mem2reg,early-cse,simplifycfg,loop-mssa(licm))"

/* Our addresses are already in the form that strength reduction would give them, slowly. */
#define NO_REDUCTION "-disable-lsr"

/* That pass would move the comparisons that make masks back into inner loops. */
#define NO_SINKING "-disable-cgp"

/* In LLVM 19 that pass drops the status of a float atomic's store, and so updates are lost. */
#define NO_ZERO_REGISTER "-aarch64-enable-dead-defs=false"

/* An older LLVM maps code and constants separately, and they may land more than 2 GB apart. A linker
 * keeps them together, and refuses AArch64's large model in a position-independent program. */
#define CODE_MODEL (LLVM_VERSION_MAJOR < 19 ? LLVMCodeModelLarge : LLVMCodeModelSmall)

const char *const tr_llvm_identity =
    "LLVM " LLVM_VERSION_STRING " " PASSES " wide-logic " NO_REDUCTION " " NO_SINKING
    " " NO_ZERO_REGISTER;

/* LLVM ends the process if an allocation fails, so it runs only if this much can be had. That is
 * about twice the most that it was seen to take. */
enum { BYTES_TO_START = 8 << 20, BYTES_PER_TEXT_BYTE = 128, BYTES_PER_OBJECT_BYTE = 16 };

static void require_room(tr_ctx *cx, size_t bytes) {
    bytes += BYTES_TO_START;
    void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        tr_fail_with(cx, TR_MEMORY_ERROR, "out of memory: LLVM may need %zu MB for this kernel",
                     bytes >> 20);
    munmap(room, bytes);
}

static void initialise(void) {
    static bool done;
    if (done) return;
    done = true;

    const char *const options[] = {"treadle", NO_REDUCTION, NO_SINKING, NO_ZERO_REGISTER};
    LLVMParseCommandLineOptions(TR_COUNT(options), options, NULL);
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

static bool report(tr_error *error, const char *message) {
    tr_report(error, TR_INTERNAL_ERROR, NULL,
              "a fault in treadle, which we ask you to report: LLVM says: %s", message);
    return false;
}

static bool succeeded(tr_error *error, LLVMErrorRef failure) {
    if (!failure) return true;
    char *message = LLVMGetErrorMessage(failure);
    report(error, message);
    LLVMDisposeErrorMessage(message);
    return false;
}

/* Making one takes about a millisecond, so the last is kept. */
static LLVMTargetMachineRef machine_for(const tr_isa *isa, tr_llvm_output kind, char **message) {
    static LLVMTargetMachineRef machine;
    static const tr_isa *made_for;
    static LLVMCodeModel made_with;
    LLVMCodeModel model = kind == TR_OBJECT_TO_LINK ? LLVMCodeModelSmall : CODE_MODEL;
    if (machine && made_for == isa && made_with == model) return machine;
    LLVMTargetRef target;
    if (LLVMGetTargetFromTriple(isa->triple, &target, message)) return NULL;
    if (machine) LLVMDisposeTargetMachine(machine);
    made_for = isa;
    made_with = model;
    machine = LLVMCreateTargetMachine(target, isa->triple, isa->cpu, isa->features,
                                      LLVMCodeGenLevelDefault, LLVMRelocPIC, model);
    return machine;
}

static bool optimise(tr_error *error, LLVMModuleRef module, LLVMTargetMachineRef machine,
                     const tr_machine *vectors) {
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    bool done = succeeded(error, LLVMRunPasses(module, PASSES, machine, options));
    LLVMDisposePassBuilderOptions(options);
    if (done && !vectors->has_masks && vectors->vector_bits > TR_BLOCK_BITS)
        tr_keep_masks_wide(module, vectors->vector_bits);
    return done;
}

typedef struct {
    tr_error *error;
    bool failed;
} listener;

/* With no handler, LLVM ends the process at an error that a pass or the code generator reports. */
static void hear_diagnostic(LLVMDiagnosticInfoRef info, void *state) {
    listener *l = state;
    if (l->failed || LLVMGetDiagInfoSeverity(info) != LLVMDSError) return;
    char *message = LLVMGetDiagInfoDescription(info);
    l->failed = !report(l->error, message);
    LLVMDisposeMessage(message);
}

static LLVMMemoryBufferRef translate(tr_error *error, const char *text, const tr_isa *isa,
                                     tr_llvm_output kind) {
    LLVMCodeGenFileType file = kind == TR_ASSEMBLY_TEXT ? LLVMAssemblyFile : LLVMObjectFile;
    char *message = NULL;
    LLVMMemoryBufferRef output = NULL;
    LLVMModuleRef module = NULL;
    LLVMContextRef context = LLVMContextCreate();
    listener heard = {error};
    LLVMContextSetDiagnosticHandler(context, hear_diagnostic, &heard);
    LLVMTargetMachineRef machine = machine_for(isa, kind, &message);
    bool failed =
        !machine ||
        LLVMParseIRInContext(
            context, LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "kernel", true),
            &module, &message) ||
        LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    if (!failed) {
        LLVMDisposeMessage(message);
        message = NULL;
    }
    if (failed || (optimise(error, module, machine, &isa->machine) &&
                   LLVMTargetMachineEmitToMemoryBuffer(machine, module, file, &message, &output)))
        heard.failed = !report(error, message); /* LLVM gives a buffer even if it fails. */
    LLVMDisposeMessage(message);
    LLVMContextDispose(context); /* The module goes with it. */
    if (heard.failed && output) LLVMDisposeMemoryBuffer(output);
    return heard.failed ? NULL : output;
}

typedef struct {
    tr_ctx *cx;
    LLVMMemoryBufferRef buffer;
    tr_blob blob;
} copying;

static void copy_output(void *state) {
    copying *c = state;
    c->blob.size = LLVMGetBufferSize(c->buffer);
    c->blob.bytes = tr_copy_text(c->cx, LLVMGetBufferStart(c->buffer), c->blob.size);
}

tr_blob tr_compile_llvm(tr_ctx *cx, const char *text, const tr_isa *isa, tr_llvm_output kind) {
    require_room(cx, strlen(text) * BYTES_PER_TEXT_BYTE);
    initialise();
    copying c = {cx, .buffer = translate(cx->error, text, isa, kind)};
    bool copied = c.buffer && tr_attempt(cx, cx->error, copy_output, &c);
    if (c.buffer) LLVMDisposeMemoryBuffer(c.buffer);
    if (!copied) tr_bail(cx);
    return c.blob;
}

/* A library that is missing is no error: the code names only what was found in it. */
static void offer_library(LLVMOrcJITDylibRef library, const char *path) {
    LLVMOrcDefinitionGeneratorRef generator;
    LLVMErrorRef failure =
        LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&generator, path, 0, NULL, NULL);
    if (failure)
        LLVMConsumeError(failure);
    else
        LLVMOrcJITDylibAddGenerator(library, generator);
}

/* The JIT only links, so a plain target will do. Left to itself it would ask the processor for all
 * its features, each time, which is slow in a virtual machine. */
static LLVMOrcLLJITBuilderRef linker_for(tr_ctx *cx, const char *triple) {
    LLVMTargetRef target;
    if (LLVMGetTargetFromTriple(triple, &target, NULL)) {
        report(cx->error, "there is no target for this machine");
        tr_bail(cx);
    }
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine));
    return builder;
}

/* Each kernel has a JIT of its own, so that dropping the kernel frees all that it used. */
tr_code tr_load_object(tr_ctx *cx, tr_blob object) {
    require_room(cx, object.size * BYTES_PER_OBJECT_BYTE);
    initialise();
    LLVMOrcLLJITRef jit;
    LLVMOrcLLJITBuilderRef builder = linker_for(cx, tr_find_isa(NULL)->triple);
    if (!succeeded(cx->error, LLVMOrcCreateLLJIT(&jit, builder))) tr_bail(cx);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
    offer_library(library, "libm.so.6");
    offer_library(library, "libmvec.so.1");
    LLVMMemoryBufferRef copy =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.bytes, object.size, "kernel");
    LLVMOrcExecutorAddress address;
    tr_code code = {.owner = jit};
    if (!succeeded(cx->error, LLVMOrcLLJITAddObjectFile(jit, library, copy)) ||
        !succeeded(cx->error, LLVMOrcLLJITLookup(jit, &address, "entry"))) {
        tr_unload(code);
        tr_bail(cx);
    }
    code.entry = (void (*)(tr_run *))(uintptr_t)address;
    return code;
}

void tr_unload(tr_code code) {
    LLVMErrorRef failure = code.owner ? LLVMOrcDisposeLLJIT(code.owner) : NULL;
    if (failure) LLVMConsumeError(failure);
}
