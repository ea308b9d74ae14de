/* nvrtc.cpp: the mock of NVRTC. Its image holds the source itself, so that it stays valid in a
 * client's disk cache. Where the real NVRTC is installed, that must accept the source too. */
#include <algorithm>
#include <cstdio>
#include <dlfcn.h>
#include <iterator>
#include <sstream>
#include <thread>

#include "emulator.h"

enum NvrtcResult {
    NVRTC_OK = 0,
    NVRTC_BAD_INPUT = 3,
    NVRTC_BAD_PROGRAM = 4,
    NVRTC_BAD_OPTION = 5,
    NVRTC_FAILED = 6
};

struct Program {
    std::string source, name, log, image, cubin, lto;
};

static void *real_nvrtc() {
    static void *library = [] {
        for (const char *name : {"libnvrtc.so.13", "libnvrtc.so.12"})
            if (void *found = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return found;
        return (void *)nullptr;
    }();
    return library;
}

template <class... Argument> static int call_real(const char *name, Argument... arguments) {
    return ((int (*)(Argument...))dlsym(real_nvrtc(), name))(arguments...);
}

EXPORT int emu_has_real_nvrtc() { return real_nvrtc() != nullptr; }

static int compile_for_gpu(Program &program, std::vector<const char *> options) {
    options.push_back("--ptxas-options=-v");
    void *real, *none = nullptr;
    if (int failure = call_real("nvrtcCreateProgram", &real, program.source.c_str(),
                                program.name.c_str(), 0, none, none))
        return failure;
    int result = call_real("nvrtcCompileProgram", real, int(options.size()), options.data());
    size_t size = 0;
    call_real("nvrtcGetProgramLogSize", real, &size);
    std::vector<char> log(size + 1);
    call_real("nvrtcGetProgramLog", real, log.data());
    program.log = log.data();
    call_real("nvrtcDestroyProgram", &real);
    return result;
}

static int number_before(const std::string &text, const char *words) {
    size_t end = text.find(words);
    if (end == std::string::npos) return 0;
    return atoi(text.c_str() + text.find_last_not_of("0123456789", end - 1) + 1);
}

static Resources resources_in_log(const std::string &log, const std::string &kernel) {
    size_t start = log.find("entry function '" + kernel + "'");
    if (start == std::string::npos) return {};
    std::string part = log.substr(start, log.find("entry function '", start + 1) - start);
    return {number_before(part, " registers"), number_before(part, " bytes smem"),
            number_before(part, " bytes stack frame"),
            number_before(part, " bytes spill stores") + number_before(part, " bytes spill loads")};
}

/* The host compiler gets the -D options as part of the text. */
static std::string with_definitions(const std::string &source,
                                    const std::vector<const char *> &options) {
    std::string definitions;
    for (std::string option : options) {
        if (option.compare(0, 2, "-D")) continue;
        size_t equals = option.find('=');
        if (equals == std::string::npos)
            option += " 1";
        else
            option[equals] = ' ';
        definitions += "#define " + option.substr(2) + "\n";
    }
    return definitions.empty() ? source : definitions + "#line 1\n" + source;
}

std::string make_image(const std::string &source, const std::string &log) {
    std::vector<KernelText> kernels = find_kernels(source);
    std::string image = format(IMAGE_TAG "%zu\n", kernels.size());
    for (const KernelText &kernel : kernels) {
        Resources used = resources_in_log(log, kernel.name);
        image += format("%s %d %d %d %d\n", kernel.name.c_str(), used.registers, used.shared_bytes,
                        used.local_bytes, used.spill_bytes);
    }
    return image + format("%zu\n", source.size()) + source;
}

EXPORT int nvrtcVersion(int *major, int *minor) {
    if (!major || !minor) return NVRTC_BAD_INPUT;
    *major = 13;
    *minor = 0;
    return NVRTC_OK;
}

static std::vector<int> known_architectures() {
    const char *chosen = getenv("TREADLE_EMULATOR_KNOWN_SM");
    std::istringstream words(chosen ? chosen : "75 80 86 89 90 100 120 121");
    return {std::istream_iterator<int>(words), {}};
}

EXPORT int nvrtcGetNumSupportedArchs(int *count) {
    *count = int(known_architectures().size());
    return NVRTC_OK;
}

EXPORT int nvrtcGetSupportedArchs(int *architectures) {
    for (int known : known_architectures()) *architectures++ = known;
    return NVRTC_OK;
}

EXPORT const char *nvrtcGetErrorString(int result) {
    switch (result) {
    case NVRTC_OK: return "NVRTC_SUCCESS";
    case NVRTC_BAD_INPUT: return "NVRTC_ERROR_INVALID_INPUT";
    case NVRTC_BAD_PROGRAM: return "NVRTC_ERROR_INVALID_PROGRAM";
    case NVRTC_BAD_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_FAILED: return "NVRTC_ERROR_COMPILATION";
    }
    return "an NVRTC error that the emulator does not know";
}

EXPORT int nvrtcCreateProgram(Program **program, const char *source, const char *name,
                              int header_count, const char *const *, const char *const *) {
    if (!program) return NVRTC_BAD_PROGRAM;
    if (!source || header_count) return NVRTC_BAD_INPUT;
    *program = new Program{source, name ? name : "kernel.cu", "", "", "", ""};
    return NVRTC_OK;
}

EXPORT int nvrtcDestroyProgram(Program **program) {
    if (!program || !*program) return NVRTC_BAD_PROGRAM;
    delete *program;
    *program = nullptr;
    return NVRTC_OK;
}

EXPORT int nvrtcCompileProgram(Program *program, int count, const char *const *option_array) {
    if (!program) return NVRTC_BAD_PROGRAM;
    std::vector<const char *> options(option_array, option_array + count);
    std::unique_lock<std::mutex> guard(big_lock);
    statistics.compilations++;
    bool use_real = settings.real_nvrtc;
    guard.unlock();

    bool is_virtual = false;
    for (const char *option : options) {
        if (strstr(option, "--gpu-architecture=") != option) continue;
        std::vector<int> known = known_architectures();
        if (!std::count(known.begin(), known.end(), atoi(strrchr(option, '_') + 1)))
            return NVRTC_BAD_OPTION;
        is_virtual = strstr(option, "=compute_");
    }
    if (std::count(options.begin(), options.end(), std::string("--dlink-time-opt"))) {
        program->lto = LTO_TAG + program->source;
        return use_real && real_nvrtc() ? compile_for_gpu(*program, options) : NVRTC_OK;
    }

    /* Compiling is most of a test's time, so the two compilers run side by side. */
    std::string source = with_definitions(program->source, options), host_log, object;
    std::thread host([&] { object = compile_for_host(source, host_log); });
    int failure = use_real && real_nvrtc() ? compile_for_gpu(*program, options) : NVRTC_OK;
    host.join();
    if (failure) return failure;
    program->log += host_log;
    if (object.empty()) return NVRTC_FAILED;
    program->image = make_image(source, program->log);
    program->cubin = is_virtual ? "" : program->image;
    return NVRTC_OK;
}

#define TEXT_GETTERS(name, member)                                                                 \
    EXPORT int name##Size(Program *program, size_t *size) {                                        \
        if (!program) return NVRTC_BAD_PROGRAM;                                                    \
        *size = program->member.size() + 1;                                                        \
        return NVRTC_OK;                                                                           \
    }                                                                                              \
    EXPORT int name(Program *program, char *text) {                                                \
        if (!program) return NVRTC_BAD_PROGRAM;                                                    \
        strcpy(text, program->member.c_str());                                                     \
        return NVRTC_OK;                                                                           \
    }
TEXT_GETTERS(nvrtcGetProgramLog, log)
TEXT_GETTERS(nvrtcGetCUBIN, cubin)
TEXT_GETTERS(nvrtcGetPTX, image)
TEXT_GETTERS(nvrtcGetLTOIR, lto)
