/* modules.cpp: loading images, and queueing launches of their kernels. */
#include <algorithm>
#include <cstdio>
#include <dlfcn.h>
#include <link.h>
#include <set>

#include "emulator.h"

static auto &modules = immortal<std::set<Module *>>();
static auto &functions = immortal<std::set<const Function *>>();

static bool parse_image(const char *image, Module &module, std::string &source) {
    if (strncmp(image, IMAGE_TAG, strlen(IMAGE_TAG))) return false;
    char *at;
    for (long count = strtol(image + strlen(IMAGE_TAG), &at, 10); count > 0; count--) {
        char name[1024];
        Resources used;
        int length;
        if (sscanf(at, "%1023s %d %d %d %d%n", name, &used.registers, &used.shared_bytes,
                   &used.local_bytes, &used.spill_bytes, &length) != 5)
            return false;
        at += length;
        module.functions.push_back({name, used, nullptr, &module});
    }
    size_t size = strtoul(at, &at, 10);
    if (*at != '\n') return false;
    source = at + 1;
    return source.size() == size;
}

static std::string read_file(const std::string &path) {
    std::string bytes;
    FILE *file = fopen(path.c_str(), "rbe");
    if (!file) return bytes;
    char chunk[16384];
    while (size_t size = fread(chunk, 1, sizeof chunk, file)) bytes.append(chunk, size);
    fclose(file);
    return bytes;
}

using SharedSizes = std::map<std::string, size_t>; /* By symbol name. */

/* A __shared__ array was compiled as a static local, and the names of those begin with _ZZ. */
static void add_variable(Module &module, const Elf64_Sym &symbol, const char *name,
                         SharedSizes &sizes) {
    bool shared = !strncmp(name, "_ZZ", 3) && symbol.st_value % EMU_SHARED_SPACING == 0;
    if (shared) sizes[name] = symbol.st_size;
    module.regions.push_back(
        {module.base + symbol.st_value, symbol.st_size, shared ? Space::SHARED : Space::VARIABLE});
}

/* The object's symbol table gives the exact extent of every array. */
static SharedSizes find_regions(Module &module) {
    SharedSizes sizes;
    std::string file = read_file(module.path);
    if (file.empty()) return sizes;
    auto *header = (const Elf64_Ehdr *)file.data();
    auto *sections = (const Elf64_Shdr *)&file[header->e_shoff];
    for (auto *section = sections; section < sections + header->e_shnum; section++) {
        if ((section->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC &&
            section->sh_type == SHT_PROGBITS)
            module.regions.push_back(
                {module.base + section->sh_addr, section->sh_size, Space::CONSTANT});
        if (section->sh_type != SHT_SYMTAB) continue;
        const char *names = &file[sections[section->sh_link].sh_offset];
        auto *symbols = (const Elf64_Sym *)&file[section->sh_offset];
        for (auto *s = symbols; s < symbols + section->sh_size / sizeof *s; s++)
            if (ELF64_ST_TYPE(s->st_info) == STT_OBJECT && s->st_shndx < header->e_shnum &&
                sections[s->st_shndx].sh_flags & SHF_WRITE)
                add_variable(module, *s, names + s->st_name, sizes);
    }
    return sizes;
}

/* Stands in for the real compiler's count. It misses arrays declared in functions called. */
static int shared_bytes_declared_in(const std::string &kernel, const SharedSizes &sizes) {
    std::string prefix = format("_ZZ%zu%sE", kernel.size(), kernel.c_str());
    int total = 0;
    for (auto &[name, size] : sizes)
        if (!name.compare(0, prefix.size(), prefix)) total += size;
    return total;
}

static bool open_module(Module &module, const std::string &source) {
    std::string log;
    module.path = compile_for_host(source, log);
    module.library = module.path.empty() ? nullptr : dlopen(module.path.c_str(), RTLD_NOW);
    if (!module.library) {
        fprintf(stderr, "emulator: %s\n", module.path.empty() ? log.c_str() : dlerror());
        return false;
    }
    link_map *map;
    dlinfo(module.library, RTLD_DI_LINKMAP, &map);
    module.base = map->l_addr;
    SharedSizes sizes = find_regions(module);
    for (Function &function : module.functions) {
        std::string symbol = "emu_kernel_" + function.name;
        function.entry = (const emu_kernel *)dlsym(module.library, symbol.c_str());
        if (!function.entry) return false;
        if (function.resources.shared_bytes < 0)
            function.resources.shared_bytes = shared_bytes_declared_in(function.name, sizes);
    }
    return true;
}

EXPORT Result cuModuleLoadData(Module **loaded, const char *image) {
    ENTER_CONTEXT();
    if (!loaded || !image) return INVALID_VALUE;
    if (uintptr_t(image) % alignof(uint64_t)) return INVALID_IMAGE; /* A real one is 64-bit ELF. */
    auto module = std::make_unique<Module>();
    std::string source;
    if (!parse_image(image, *module, source) || !open_module(*module, source)) return INVALID_IMAGE;
    for (const Function &function : module->functions) {
        functions.insert(&function);
        statistics.spill_bytes += function.resources.spill_bytes;
    }
    modules.insert(*loaded = module.release());
    live.modules++;
    return OK;
}

EXPORT Result cuModuleUnload(Module *module) {
    ENTER_CONTEXT();
    if (!modules.erase(module)) return INVALID_HANDLE;
    Result result = finish_everything();
    for (const Function &function : module->functions) functions.erase(&function);
    dlclose(module->library);
    delete module;
    live.modules--;
    return result;
}

EXPORT Result cuModuleGetFunction(const Function **found, Module *module, const char *name) {
    ENTER_CONTEXT();
    if (!modules.count(module)) return INVALID_HANDLE;
    for (const Function &function : module->functions) {
        /* A kernel without extern "C" has no symbol of its plain name, here or on a GPU. */
        if (function.name != name || !dlsym(module->library, name)) continue;
        *found = &function;
        return OK;
    }
    return NOT_FOUND;
}

static unsigned launch_bound(const Function &function) {
    return function.entry->launch_bound ? function.entry->launch_bound : unsigned(MAX_THREADS);
}

/* Registers are handed out to a warp 256 at a time, from four equal files. */
static unsigned threads_that_fit(const Function &function) {
    int per_warp = (std::max(function.resources.registers, 1) * WARP + 255) / 256 * 256;
    return std::min<int>(MAX_REGISTERS / 4 / per_warp * 4 * WARP, MAX_THREADS);
}

EXPORT Result cuFuncGetAttribute(int *value, int attribute, const Function *function) {
    ENTER_CONTEXT();
    if (!functions.count(function)) return INVALID_HANDLE;
    enum { THREADS, SHARED, CONSTANT, LOCAL, REGISTERS, PTX_VERSION, BINARY_VERSION };
    switch (attribute) {
    case THREADS: *value = std::min(launch_bound(*function), threads_that_fit(*function)); break;
    case SHARED: *value = function->resources.shared_bytes; break;
    case CONSTANT: *value = 0; break;
    case LOCAL: *value = function->resources.local_bytes; break;
    case REGISTERS: *value = function->resources.registers; break;
    case PTX_VERSION:
    case BINARY_VERSION: *value = 90; break;
    default: return INVALID_VALUE;
    }
    return OK;
}

static bool is_within(emu_index size, emu_index limit) {
    return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

static Result check_launch(const Function &function, emu_index grid, emu_index block,
                           size_t dynamic_shared) {
    if (!is_within(grid, {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ})) return INVALID_VALUE;
    if (!is_within(block, {MAX_THREADS, MAX_THREADS, MAX_BLOCK_Z})) return INVALID_VALUE;
    if (function.resources.shared_bytes + dynamic_shared > MAX_SHARED) return INVALID_VALUE;
    unsigned threads = block.x * block.y * block.z;
    if (threads > launch_bound(function) || threads > MAX_THREADS) return INVALID_VALUE;
    return threads > threads_that_fit(function) ? OUT_OF_RESOURCES : OK;
}

EXPORT Result cuLaunchKernel(const Function *function, unsigned grid_x, unsigned grid_y,
                             unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned dynamic_shared, uintptr_t stream, char **parameters,
                             void **extra) {
    ENTER_CONTEXT();
    if (!functions.count(function) || !is_stream(stream)) return INVALID_HANDLE;
    emu_index grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    if (Result failure = check_launch(*function, grid, block, dynamic_shared)) return failure;
    const unsigned *sizes = function->entry->parameter_sizes;
    if (extra || (sizes[0] && !parameters)) return INVALID_VALUE;

    /* The caller may reuse its parameters as soon as we return. */
    std::vector<std::vector<char>> copies;
    for (int i = 0; sizes[i]; i++) copies.emplace_back(parameters[i], parameters[i] + sizes[i]);
    statistics.launches++;
    enqueue(stream, [=]() mutable {
        std::vector<void *> pointers;
        for (auto &copy : copies) pointers.push_back(copy.data());
        if (!sticky_error) run_grid(*function, grid, block, pointers.data());
    });
    return OK;
}
