/* cufft.cpp: the mock of cuFFT, for batches of packed rows. A transform is a plain sum on the host.
 * Callbacks are called by a kernel before it and one after it, so all the checks apply to them. */
#include <complex>

#include "emulator.h"

enum FftResult {
    FFT_OK = 0,
    FFT_BAD_PLAN = 1,
    FFT_BAD_VALUE = 4,
    FFT_FAILED = 6,
    FFT_LINK_FAILED = 19
};

/* The low bits of a cufftType, and the bit that makes it f64. */
enum { COMPLEX_TO_COMPLEX = 0x29, REAL_TO_COMPLEX = 0x2a, COMPLEX_TO_REAL = 0x2c, DOUBLE = 0x40 };
enum { CALLBACK_BLOCK = 64 };

struct FftEnd {
    std::string source; /* Of its callback, if any, and of the kernel that calls it. */
    void **info;
    const Function *kernel;
    uintptr_t rows; /* Where that kernel keeps the elements. */
    int parts;
    size_t width;
};

struct FftPlan {
    FftEnd ends[2];
    Module *module;
    size_t length, batch, scalar;
    uintptr_t stream;
    size_t count(int side) const { return batch * ends[side].width; }
    size_t bytes(int side) const { return count(side) * ends[side].parts * scalar; }
};

static auto &plans = immortal<std::map<int, FftPlan>>();

static bool has_context() {
    std::lock_guard<std::mutex> guard(big_lock);
    return context_status() == OK;
}

#define ENTER_PLAN(handle)                                                                         \
    if (!has_context()) return FFT_FAILED;                                                         \
    if (!plans.count(handle)) return FFT_BAD_PLAN;                                                 \
    FftPlan &plan = plans[handle]

EXPORT int cufftGetVersion(int *version) {
    *version = 12000;
    return FFT_OK;
}

EXPORT int cufftCreate(int *handle) {
    static int last;
    if (!has_context()) return FFT_FAILED;
    plans[*handle = ++last] = {};
    return FFT_OK;
}

EXPORT int cufftDestroy(int handle) {
    ENTER_PLAN(handle);
    if (plan.module) cuModuleUnload(plan.module);
    for (FftEnd &end : plan.ends) cuMemFree_v2(end.rows);
    plans.erase(handle);
    return FFT_OK;
}

EXPORT int cufftSetStream(int handle, uintptr_t stream) {
    ENTER_PLAN(handle);
    plan.stream = stream;
    return FFT_OK;
}

/* The pointer to the function has the type that goes with `kind`, so no other type compiles. */
EXPORT int cufftXtSetJITCallback(int handle, const char *name, const char *code, size_t size,
                                 int kind, void **info) {
    static const char *const types[] = {"float2", "double2", "float", "double"};
    ENTER_PLAN(handle);
    size_t tag = strlen(LTO_TAG);
    if (plan.length || kind < 0 || kind > 7 || size <= tag || strncmp(code, LTO_TAG, tag))
        return FFT_BAD_VALUE;
    int side = kind / 4;
    const char *call =
        side ? "void (*call)(void *, unsigned long long, T, void *, void *) = %s;\n"
               "T element = rows[offset]; call(data, offset, element, info, 0);"
             : "T (*call)(void *, unsigned long long, void *, void *) = %s;\n"
               "T element = call(data, offset, info, 0); rows[offset] = element;";
    plan.ends[side].info = info;
    plan.ends[side].source =
        format("namespace side%d {\n", side) + (code + tag) +
        format("}\nextern \"C\" __global__ void end%d(void *data, %s *rows, size_t count, void *info) {\n"
               "using namespace side%d; typedef %s T;\n"
               "size_t offset = blockIdx.x * blockDim.x + threadIdx.x;\n"
               "if (offset >= count) return;\n",
               side, types[kind % 4], side, types[kind % 4]) +
        format(call, name) + "\n}\n";
    return FFT_OK;
}

static int link_callbacks(FftPlan &plan) {
    std::string source = plan.ends[0].source + plan.ends[1].source;
    if (source.empty()) return FFT_OK;
    if (getenv("TREADLE_EMULATOR_NO_LINKER") ||
        cuModuleLoadData(&plan.module, make_image(source, "").c_str()))
        return FFT_LINK_FAILED;
    for (int side = 0; side < 2; side++)
        if (cuModuleGetFunction(&plan.ends[side].kernel, plan.module, format("end%d", side).c_str()) ||
            cuMemAlloc_v2(&plan.ends[side].rows, plan.bytes(side)))
            return FFT_LINK_FAILED;
    return FFT_OK;
}

EXPORT int cufftMakePlanMany64(int handle, int rank, long long *length, long long *in_shape,
                               long long, long long, long long *out_shape, long long, long long,
                               int type, long long batch, size_t *work_bytes) {
    ENTER_PLAN(handle);
    int kind = type & ~DOUBLE;
    if (plan.length || rank != 1 || *length < 1 || batch < 1 || in_shape || out_shape ||
        (kind != COMPLEX_TO_COMPLEX && kind != REAL_TO_COMPLEX && kind != COMPLEX_TO_REAL))
        return FFT_BAD_VALUE;
    plan.length = *length;
    plan.batch = batch;
    plan.scalar = type & DOUBLE ? sizeof(double) : sizeof(float);
    for (int side = 0; side < 2; side++) {
        bool is_real = kind == (side ? COMPLEX_TO_REAL : REAL_TO_COMPLEX);
        plan.ends[side].parts = is_real ? 1 : 2;
        plan.ends[side].width = is_real || kind == COMPLEX_TO_COMPLEX ? *length : *length / 2 + 1;
    }
    *work_bytes = 0;
    return link_callbacks(plan);
}

using Number = std::complex<double>;

/* Half of a spectrum stands for the whole. cuFFT leaves the result undefined if that is not the
 * spectrum of real numbers, and here it is NaN. */
template <class T> static std::vector<Number> read_row(const FftPlan &plan, const T *in) {
    const FftEnd &end = plan.ends[0];
    std::vector<Number> row(plan.length);
    for (size_t i = 0; i < end.width; i++) {
        row[i] = Number(in[i * end.parts], end.parts == 2 ? in[2 * i + 1] : 0);
        if (plan.ends[1].parts == 2) continue;
        size_t mirror = (plan.length - i) % plan.length;
        row[mirror] = mirror == i && row[i].imag() ? NAN : conj(row[i]);
    }
    return row;
}

template <class T> static void sum_rows(const FftPlan &plan, const T *in, T *out, int sign) {
    for (size_t r = 0; r < plan.batch; r++) {
        auto row = read_row(plan, in + r * plan.ends[0].width * plan.ends[0].parts);
        for (size_t k = 0; k < plan.ends[1].width; k++) {
            Number sum;
            for (size_t i = 0; i < plan.length; i++)
                sum += row[i] * std::polar(1.0, sign * 2 * M_PI * (i * k % plan.length) / plan.length);
            *out++ = sum.real();
            if (plan.ends[1].parts == 2) *out++ = sum.imag();
        }
    }
}

static bool call_back(const FftPlan &plan, int side, uintptr_t data) {
    const FftEnd &end = plan.ends[side];
    size_t count = plan.count(side);
    char *parameters[] = {(char *)&data, (char *)&end.rows, (char *)&count, (char *)end.info};
    return !plan.module || !cuLaunchKernel(end.kernel, (count - 1) / CALLBACK_BLOCK + 1, 1, 1,
                                           CALLBACK_BLOCK, 1, 1, 0, plan.stream, parameters, nullptr);
}

static bool enqueue_sums(const FftPlan &plan, uintptr_t in, uintptr_t out, int direction) {
    std::lock_guard<std::mutex> guard(big_lock);
    if (!is_stream(plan.stream) || !find_allocation(in, plan.bytes(0)) ||
        !find_allocation(out, plan.bytes(1)))
        return false;
    if (plan.module) in = plan.ends[0].rows, out = plan.ends[1].rows;
    int sign = plan.ends[0].parts == 1 ? -1 : plan.ends[1].parts == 1 ? 1 : direction;
    enqueue(plan.stream, [=] {
        if (plan.scalar == sizeof(double))
            sum_rows(plan, (const double *)in, (double *)out, sign);
        else
            sum_rows(plan, (const float *)in, (float *)out, sign);
    });
    return true;
}

EXPORT int cufftXtExec(int handle, uintptr_t in, uintptr_t out, int direction) {
    ENTER_PLAN(handle);
    if (!plan.length) return FFT_BAD_PLAN;
    /* A real transform in place would need padded rows. */
    if (abs(direction) != 1 || (in == out && plan.ends[0].parts != plan.ends[1].parts))
        return FFT_BAD_VALUE;
    bool queued = call_back(plan, 0, in) && enqueue_sums(plan, in, out, direction) &&
                  call_back(plan, 1, out);
    return queued ? FFT_OK : FFT_FAILED;
}
