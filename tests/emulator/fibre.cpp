/* fibre.cpp: stacks, and switching between a fibre and the scheduler. */
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "launch.h"

static auto &spare_stacks = immortal<std::vector<char *>>();

static char *take_stack() {
    if (!spare_stacks.empty()) {
        char *stack = spare_stacks.back();
        spare_stacks.pop_back();
        return stack;
    }
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void *stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (stack == MAP_FAILED) abort();
    mprotect(stack, getpagesize(), PROT_NONE);
    return (char *)stack;
}

void destroy_fibre(Fibre &fibre) {
    if (fibre.stack) spare_stacks.push_back(fibre.stack);
    fibre = {};
}

#ifdef __x86_64__

/* swapcontext makes a system call for the signal mask, and is 25 times slower than this. */
extern "C" void emu_switch_stacks(void **save, void *restore);
asm(R"(
    .pushsection .text
    .hidden emu_switch_stacks
    .globl emu_switch_stacks
emu_switch_stacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

static void *scheduler;

void create_fibre(Fibre &fibre, void (*body)()) {
    enum { SAVED_REGISTERS = 6 };
    fibre.stack = take_stack();
    /* Staggered, or the tops of all stacks would compete for the same few cache lines. */
    size_t stagger = uintptr_t(fibre.stack) / STACK_BYTES % 48 * 64;
    void **top = (void **)(fibre.stack + STACK_BYTES - stagger);
    top[-1] = nullptr; /* Where `body` would return to. */
    top[-2] = (void *)body;
    fibre.saved = top - 2 - SAVED_REGISTERS;
}

void resume_fibre(Fibre &fibre) { emu_switch_stacks(&scheduler, fibre.saved); }
void suspend_fibre(Fibre &fibre) { emu_switch_stacks(&fibre.saved, scheduler); }

#else

static ucontext_t scheduler;

void create_fibre(Fibre &fibre, void (*body)()) {
    fibre.stack = take_stack();
    ucontext_t *context = (ucontext_t *)(fibre.stack + STACK_BYTES) - 1;
    getcontext(context);
    context->uc_stack.ss_sp = fibre.stack;
    context->uc_stack.ss_size = STACK_BYTES - sizeof *context;
    context->uc_link = nullptr;
    makecontext(context, body, 0);
    fibre.saved = context;
}

void resume_fibre(Fibre &fibre) { swapcontext(&scheduler, (ucontext_t *)fibre.saved); }
void suspend_fibre(Fibre &fibre) { swapcontext((ucontext_t *)fibre.saved, &scheduler); }

#endif
