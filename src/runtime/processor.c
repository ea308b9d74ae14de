#include "runtime/processor.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

/* The rest of x86-64-v3, which older compilers' __builtin_cpu_supports lacks. A virtual machine takes
 * tens of microseconds over each `cpuid`, so the answer is kept. */
static bool has_f16c_movbe_and_lzcnt(void) {
    static _Atomic int answer = -1;
    if (answer < 0) {
        unsigned a, b, basic = 0, extended = 0, d;
        __get_cpuid(1, &a, &b, &basic, &d);
        __get_cpuid(0x80000001, &a, &b, &extended, &d);
        answer = basic & bit_F16C && basic & bit_MOVBE && extended & bit_LZCNT;
    }
    return answer;
}
#endif

bool tr_processor_runs(const char *isa) {
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
    __builtin_cpu_init(); /* An exported kernel may be called from a constructor. */
    bool avx = HAS("avx") && HAS("sse4.2") && HAS("popcnt");
    bool avx2 =
        avx && HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && has_f16c_movbe_and_lzcnt();
    bool avx512 = avx2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") &&
                  HAS("avx512vl");
    return (avx512 && strcmp(isa, "avx512") == 0) ||
           (avx2 && (strcmp(isa, "avx2") == 0 || strcmp(isa, "scalar") == 0)) ||
           (avx && strcmp(isa, "avx") == 0) || (HAS("sse3") && strcmp(isa, "sse3") == 0);
#elif defined(__aarch64__)
    return strcmp(isa, "neon") == 0;
#else
#error "treadle runs on x86-64 and AArch64"
#endif
}
