/* emulator.h: what the parts of the library share. The README beside it has the map.
 * One lock guards all the state, and kernels run on the thread that holds it. */
#pragma once
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hooks.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

/* The driver's result codes: our name, its number, its name after "CUDA_". */
#define RESULTS(X)                                                                                 \
    X(OK, 0, "SUCCESS")                                                                            \
    X(INVALID_VALUE, 1, "ERROR_INVALID_VALUE")                                                     \
    X(OUT_OF_MEMORY, 2, "ERROR_OUT_OF_MEMORY")                                                     \
    X(NOT_INITIALIZED, 3, "ERROR_NOT_INITIALIZED")                                                 \
    X(INVALID_DEVICE, 101, "ERROR_INVALID_DEVICE")                                                 \
    X(INVALID_IMAGE, 200, "ERROR_INVALID_IMAGE")                                                   \
    X(INVALID_CONTEXT, 201, "ERROR_INVALID_CONTEXT")                                               \
    X(INVALID_HANDLE, 400, "ERROR_INVALID_HANDLE")                                                 \
    X(NOT_FOUND, 500, "ERROR_NOT_FOUND")                                                           \
    X(NOT_READY, 600, "ERROR_NOT_READY")                                                           \
    X(ILLEGAL_ADDRESS, 700, "ERROR_ILLEGAL_ADDRESS")                                               \
    X(OUT_OF_RESOURCES, 701, "ERROR_LAUNCH_OUT_OF_RESOURCES")                                      \
    X(LAUNCH_TIMEOUT, 702, "ERROR_LAUNCH_TIMEOUT")                                                 \
    X(MISALIGNED_ADDRESS, 716, "ERROR_MISALIGNED_ADDRESS")                                         \
    X(LAUNCH_FAILED, 719, "ERROR_LAUNCH_FAILED")
#define AS_RESULT(name, number, text) name = number,
enum Result { RESULTS(AS_RESULT) };

/* The limits of an H100. */
enum { WARP = 32, MAX_THREADS = 1024, MAX_REGISTERS = 65536, MAX_SHARED = 48 * 1024 };
enum { MAX_GRID_X = 0x7fffffff, MAX_GRID_YZ = 65535, MAX_BLOCK_Z = 64 };

/* control.cpp. __init__.py mirrors these two records, field for field. */

struct Traffic {
    uint64_t requests, sectors, bytes;
};

struct Statistics {
    uint64_t launches;
    Traffic loads, stores;
    uint64_t shared_requests, bank_conflicts, global_atomics, shared_atomics;
    uint64_t bytes_to_device, bytes_to_host, compilations, spill_bytes;
};

struct Live {
    uint64_t allocations, host_allocations, modules, streams, events, pending;
};

struct Settings {
    uint64_t seed, checked, sm_count, real_nvrtc;
};

struct Random {
    uint64_t state;
    uint32_t below(uint32_t limit) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        return (state >> 32) * limit >> 32;
    }
    template <class T> void shuffle(std::vector<T> &items) {
        for (size_t i = items.size(); i > 1; i--) std::swap(items[i - 1], items[below(i)]);
    }
};

/* For containers at file scope. They are never destroyed, because a client may still free its
 * memory from an exit handler. */
template <class T> T &immortal() { return *new T(); }

extern std::mutex big_lock;
extern Statistics statistics;
extern Live live;
extern Settings settings;
extern Random dice;
extern Result sticky_error;
extern std::string &fault_text;

__attribute__((format(printf, 1, 2))) std::string format(const char *pattern, ...);
void set_fault(Result code, const std::string &text);

/* context.cpp */

Result context_status();

/* Opens a driver call that needs a current context with no fault. */
#define ENTER_CONTEXT()                                                                            \
    std::lock_guard<std::mutex> guard(big_lock);                                                   \
    if (Result status = context_status()) return status

/* streams.cpp */

bool is_stream(uintptr_t stream);
void enqueue(uintptr_t stream, std::function<void()> action);
Result finish_stream(uintptr_t stream);
Result finish_everything();

/* memory.cpp */

enum class Space { DEVICE, HOST, SHARED, VARIABLE, CONSTANT };

/* A range of bytes that kernels may touch. */
struct Region {
    uintptr_t start;
    size_t size;
    Space space;
    bool usable = true; /* False until the stream has reached a cuMemAllocAsync. */
    bool freed = false; /* The free has been asked for, though the stream may not be there yet. */
    bool holds(uintptr_t address, size_t bytes) const {
        return address - start < size && bytes <= size - (address - start);
    }
};

Region *find_allocation(uintptr_t address, size_t size);
std::string describe_stray_address(uintptr_t address);
void set_device_memory_accessible(bool accessible);

EXPORT Result cuMemAlloc_v2(uintptr_t *address, size_t size);
EXPORT Result cuMemFree_v2(uintptr_t address);

/* nvrtc.cpp */

/* What stands for LTO-IR is this tag, and then the source. */
#define LTO_TAG "treadle-emulator-lto-1\n"

std::string make_image(const std::string &source, const std::string &log);

/* compile.cpp */

struct KernelText {
    std::string name, launch_bounds;
};

std::vector<KernelText> find_kernels(const std::string &source);
/* Returns the path of a shared object, or nothing and the reason in `log`. */
std::string compile_for_host(const std::string &source, std::string &log);
std::string source_line(const std::string &object, uintptr_t offset);

/* modules.cpp */

/* An image is text: this tag, the number of kernels, a line of Resources for each, the source's
 * length on a line, and the source. */
#define IMAGE_TAG "treadle-emulator-image-1\n"

struct Resources {
    int registers = 32, shared_bytes = -1 /* Unknown. */, local_bytes = 0, spill_bytes = 0;
};

struct Module;
struct Function {
    std::string name;
    Resources resources;
    const emu_kernel *entry;
    Module *module;
};

struct Module {
    std::string path;
    void *library;
    uintptr_t base;
    std::vector<Region> regions;
    std::vector<Function> functions;
};

EXPORT Result cuModuleLoadData(Module **loaded, const char *image);
EXPORT Result cuModuleUnload(Module *module);
EXPORT Result cuModuleGetFunction(const Function **found, Module *module, const char *name);
EXPORT Result cuLaunchKernel(const Function *function, unsigned grid_x, unsigned grid_y,
                             unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned dynamic_shared, uintptr_t stream, char **parameters,
                             void **extra);

/* grid.cpp */

void run_grid(const Function &function, emu_index grid, emu_index block, void **parameters);
