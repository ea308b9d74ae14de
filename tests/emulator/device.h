/* device.h: what NVRTC predefines, for a host C++ compiler. It is force-included before each
 * source, and includes no system header, because parsing one would cost more than the kernel.
 * Everything is inlined, so that each use has an address of its own to count and to report. */
#pragma GCC system_header
#include "hooks.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13 /* A release that needs no inline PTX to get round its faults. */
#define __CUDACC_VER_MINOR__ 4
#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ static __attribute__((aligned(EMU_SHARED_SPACING)))
#define __builtin_assume(condition) ((void)0)
#define EMU_INLINE static __forceinline__

typedef unsigned long size_t;
typedef long ptrdiff_t;

/* Constant on this side, so that reading it is not instrumented. */
extern "C" const emu_place emu_here;
#define threadIdx (emu_here.thread)
#define blockIdx (emu_here.block)
#define blockDim (emu_here.block_size)
#define gridDim (emu_here.grid_size)
static const int warpSize = 32;

/* Vector types. */

#define EMU_VECTORS(name, T)                                                                       \
    struct __align__(2 * sizeof(T)) name##2 {                                                      \
        T x, y;                                                                                    \
    };                                                                                             \
    struct name##3 {                                                                               \
        T x, y, z;                                                                                 \
    };                                                                                             \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {                                 \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    EMU_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                                 \
    EMU_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                         \
    EMU_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMU_VECTORS(char, signed char)
EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(short, short)
EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)
EMU_VECTORS(uint, unsigned)
EMU_VECTORS(longlong, long long)
EMU_VECTORS(ulonglong, unsigned long long)
EMU_VECTORS(float, float)
EMU_VECTORS(double, double)

/* Bits. */

EMU_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
EMU_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
EMU_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
EMU_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
EMU_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
EMU_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
EMU_INLINE int __ffs(int x) { return __builtin_ffs(x); }
EMU_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
EMU_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
EMU_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
EMU_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
EMU_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
EMU_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (emu_bits)a * b >> 32; }
EMU_INLINE emu_bits __umul64hi(emu_bits a, emu_bits b) { return (unsigned __int128)a * b >> 64; }

template <class T> EMU_INLINE emu_bits emu_to_bits(T x) {
    if constexpr (sizeof(T) == 8)
        return __builtin_bit_cast(emu_bits, x);
    else if constexpr (sizeof(T) == 4)
        return __builtin_bit_cast(unsigned, x);
    else
        return x;
}

template <class T> EMU_INLINE T emu_from_bits(emu_bits x) {
    if constexpr (sizeof(T) == 8)
        return __builtin_bit_cast(T, x);
    else if constexpr (sizeof(T) == 4)
        return __builtin_bit_cast(T, (unsigned)x);
    else
        return x;
}

/* Memory. */

template <class T> EMU_INLINE T __ldg(const T *p) { return *p; }
template <class T> EMU_INLINE T __ldcg(const T *p) { return *p; }
template <class T> EMU_INLINE T __ldcs(const T *p) { return *p; }
template <class T> EMU_INLINE void __stcg(T *p, decltype(T()) value) { *p = value; }
template <class T> EMU_INLINE void __stcs(T *p, decltype(T()) value) { *p = value; }
#define memcpy emu_copy

/* Barriers and warp operations. */

EMU_INLINE void __syncthreads() { emu_barrier(0); }
EMU_INLINE int __syncthreads_count(int vote) { return emu_barrier(vote); }
EMU_INLINE int __syncthreads_or(int vote) { return emu_barrier(vote) != 0; }
EMU_INLINE int __syncthreads_and(int vote) { return emu_barrier(!vote) == 0; }
EMU_INLINE void __threadfence() { emu_fence(true); }
EMU_INLINE void __threadfence_system() { emu_fence(true); }
EMU_INLINE void __threadfence_block() { emu_fence(false); }
EMU_INLINE void __nanosleep(unsigned) { emu_pause(); }
EMU_INLINE void __trap() { emu_trap(); }
EMU_INLINE void __syncwarp(unsigned mask = ~0u) { emu_warp(EMU_SYNC, mask, 0, 0, 32); }
EMU_INLINE unsigned __activemask() { return emu_warp(EMU_ACTIVE_MASK, 0, 0, 0, 32); }
EMU_INLINE unsigned __ballot_sync(unsigned mask, int vote) {
    return emu_warp(EMU_BALLOT, mask, vote != 0, 0, 32);
}
EMU_INLINE int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
EMU_INLINE int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) == mask; }

/* Unary plus promotes narrow integers, as overload resolution does in CUDA. */
template <class T> EMU_INLINE unsigned __match_any_sync(unsigned mask, T value) {
    return emu_warp(EMU_MATCH, mask, emu_to_bits(+value), 0, 32);
}

#define EMU_SHUFFLE_AS(name, op)                                                                   \
    template <class T> EMU_INLINE auto name(unsigned mask, T value, int operand, int width = 32) { \
        emu_bits got = emu_warp(op, mask, emu_to_bits(+value), operand, width);                    \
        return emu_from_bits<decltype(+value)>(got);                                               \
    }
EMU_SHUFFLE_AS(__shfl_sync, EMU_SHUFFLE)
EMU_SHUFFLE_AS(__shfl_xor_sync, EMU_SHUFFLE_XOR)
EMU_SHUFFLE_AS(__shfl_up_sync, EMU_SHUFFLE_UP)
EMU_SHUFFLE_AS(__shfl_down_sync, EMU_SHUFFLE_DOWN)

/* Atomics: overloads rather than templates, so that a type which CUDA lacks is refused here too. */

#define EMU_ATOMIC(T, name, result, ...)                                                           \
    EMU_INLINE T name(T *p, ##__VA_ARGS__, T x) {                                                  \
        T old = emu_from_bits<T>(emu_atomic_load(p, sizeof(T)));                                   \
        emu_atomic_store(p, sizeof(T), emu_to_bits<T>(result));                                    \
        return old;                                                                                \
    }
#define EMU_ORDER_ATOMICS(T)                                                                       \
    EMU_ATOMIC(T, atomicMin, x < old ? x : old)                                                    \
    EMU_ATOMIC(T, atomicMax, x > old ? x : old)                                                    \
    EMU_ATOMIC(T, atomicAnd, (old & x))                                                            \
    EMU_ATOMIC(T, atomicOr, old | x)                                                               \
    EMU_ATOMIC(T, atomicXor, old ^ x)
#define EMU_INTEGER_ATOMICS(T)                                                                     \
    EMU_ORDER_ATOMICS(T)                                                                           \
    EMU_ATOMIC(T, atomicAdd, old + x)                                                              \
    EMU_ATOMIC(T, atomicExch, x)                                                                   \
    EMU_ATOMIC(T, atomicCAS, old == expected ? x : old, T expected)
EMU_INTEGER_ATOMICS(int)
EMU_INTEGER_ATOMICS(unsigned)
EMU_INTEGER_ATOMICS(unsigned long long)
EMU_ORDER_ATOMICS(long long)
EMU_ATOMIC(int, atomicSub, old - x)
EMU_ATOMIC(unsigned, atomicSub, old - x)
EMU_ATOMIC(unsigned, atomicInc, old >= x ? 0 : old + 1)
EMU_ATOMIC(unsigned, atomicDec, old == 0 || old > x ? x : old - 1)
/* As a GPU does in global memory. */
static inline float emu_flushed(float x) { return __builtin_fabsf(x) < __FLT_MIN__ ? x * 0 : x; }
EMU_ATOMIC(float, atomicAdd, emu_flushed(emu_flushed(old) + emu_flushed(x)))
EMU_ATOMIC(double, atomicAdd, old + x)
EMU_ATOMIC(float, atomicExch, x)
EMU_ATOMIC(unsigned short, atomicCAS, old == expected ? x : old, unsigned short expected)

/* Maths. The host's library does the work, so the last bit may differ from a GPU's. */

#define EMU_MATHS(name, parameters)                                                                \
    extern "C" double name parameters(double);                                                     \
    extern "C" float name##f parameters(float);                                                    \
    float name parameters(float) __asm__(#name "f");
#define EMU_ONE(T) (T)
#define EMU_TWO(T) (T, T)
#define EMU_THREE(T) (T, T, T)
#define EMU_WITH_INT(T) (T, int)
#define EMU_WITH_INT_RESULT(T) (T, int *)
// clang-format off
#define EMU_UNARY_MATHS(X)                                                                         \
    X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh)         \
    X(atanh) X(exp) X(exp2) X(exp10) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sqrt) X(cbrt)     \
    X(erf) X(erfc) X(lgamma) X(tgamma) X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint)          \
    X(nearbyint)
#define EMU_BINARY_MATHS(X)                                                                        \
    X(atan2) X(pow) X(fmod) X(remainder) X(fmin) X(fmax) X(fdim) X(hypot) X(copysign) X(nextafter)
// clang-format on
#define EMU_UNARY(name) EMU_MATHS(name, EMU_ONE)
#define EMU_BINARY(name) EMU_MATHS(name, EMU_TWO)
EMU_UNARY_MATHS(EMU_UNARY)
EMU_BINARY_MATHS(EMU_BINARY)
EMU_MATHS(fma, EMU_THREE)
EMU_MATHS(ldexp, EMU_WITH_INT)
EMU_MATHS(scalbn, EMU_WITH_INT)
EMU_MATHS(frexp, EMU_WITH_INT_RESULT)

#define EMU_FLOAT_OPERATIONS(T, letter, suffix)                                                    \
    EMU_INLINE T __##letter##add_rn(T a, T b) { return a + b; }                                    \
    EMU_INLINE T __##letter##sub_rn(T a, T b) { return a - b; }                                    \
    EMU_INLINE T __##letter##mul_rn(T a, T b) { return a * b; }                                    \
    EMU_INLINE T __##letter##div_rn(T a, T b) { return a / b; }                                    \
    EMU_INLINE T __##letter##rcp_rn(T x) { return 1 / x; }                                         \
    EMU_INLINE T __##letter##sqrt_rn(T x) { return sqrt(x); }                                      \
    EMU_INLINE T __fma##suffix##_rn(T a, T b, T c) { return fma(a, b, c); }                        \
    EMU_INLINE T rsqrt##suffix(T x) { return 1 / sqrt((double)x); }                                \
    EMU_INLINE bool isnan(T x) { return __builtin_isnan(x); }                                      \
    EMU_INLINE bool isinf(T x) { return __builtin_isinf(x); }                                      \
    EMU_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }                                \
    EMU_INLINE bool signbit(T x) { return __builtin_signbit(x); }                                  \
    EMU_INLINE T abs(T x) { return fabs(x); }                                                      \
    EMU_INLINE T min(T a, T b) { return fmin(a, b); }                                              \
    EMU_INLINE T max(T a, T b) { return fmax(a, b); }
EMU_FLOAT_OPERATIONS(float, f, f)
EMU_FLOAT_OPERATIONS(double, d, )
EMU_INLINE float rsqrt(float x) { return rsqrtf(x); }
EMU_INLINE float __fdividef(float a, float b) { return a / b; }
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __powf powf

#define EMU_MIN_MAX(T)                                                                             \
    EMU_INLINE T min(T a, T b) { return a < b ? a : b; }                                           \
    EMU_INLINE T max(T a, T b) { return a > b ? a : b; }
#define EMU_INTEGER_OPERATIONS(T)                                                                  \
    EMU_MIN_MAX(T)                                                                                 \
    EMU_MIN_MAX(unsigned T)                                                                        \
    EMU_INLINE T abs(T x) { return x < 0 ? -x : x; }
EMU_INTEGER_OPERATIONS(int)
EMU_INTEGER_OPERATIONS(long)
EMU_INTEGER_OPERATIONS(long long)
EMU_INLINE long long llabs(long long x) { return abs(x); }

/* Entry points. One EMU_KERNEL line per kernel is appended to the source; the types of the
 * parameters tell the driver how many bytes to copy at a launch. */

#define EMU_UNCHECKED __attribute__((no_sanitize_thread))
template <int...> struct emu_indices {};
template <auto kernel> struct emu_entry;
template <class... Parameter, void (*kernel)(Parameter...)> struct emu_entry<kernel> {
    static constexpr unsigned sizes[] = {sizeof(Parameter)..., 0};
    template <int... i> EMU_UNCHECKED static void unpack(void **values, emu_indices<i...>) {
        kernel(*(Parameter *)values[i]...);
    }
    EMU_UNCHECKED static void call(void **values) {
        unpack(values, emu_indices<__integer_pack(int(sizeof...(Parameter)))...>());
    }
};
#define EMU_KERNEL(name, bound, ...)                                                               \
    extern "C" const emu_kernel emu_kernel_##name = {emu_entry<name>::call,                        \
                                                     emu_entry<name>::sizes, bound};
