/* compile.cpp: turns CUDA text into a host shared object, cached beside this library.
 * The text is compiled with -fsanitize=thread but linked without the sanitizer's run time, so that
 * every load and store calls our own hooks (access.cpp). It is not optimised: that is quicker, and
 * keeps each access as wide as it was written. */
#include <atomic>
#include <cstdio>
#include <dlfcn.h>
#include <unistd.h>

#include "emulator.h"

static const char HOST_COMPILER[] =
    "g++ -x c++ -std=gnu++17 -O0 -w -pipe -fPIC -shared -nostdlib -Wl,-Bsymbolic -fwrapv "
    "-gdwarf-4 -g1 " /* addr2line 2.40 gets file names wrong in version 5. */
    "-fno-exceptions -fno-rtti -fno-gnu-unique -fno-threadsafe-statics -fno-stack-protector "
    "-fno-asynchronous-unwind-tables -ffp-contract=off -fsigned-char -fstack-clash-protection "
    "-fsanitize=thread --param tsan-distinguish-volatile=1 "
    "--param tsan-instrument-func-entry-exit=0";

static bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_'; }

/* Returns the next word or punctuation mark, or nothing at the end. */
static std::string next_token(const char *&at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (!strncmp(at, "//", 2))
            at += strcspn(at, "\n");
        else if (!strncmp(at, "/*", 2) && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else
            break;
    }
    const char *start = at;
    while (is_word_character(*at)) at++;
    if (at == start && *at) at++;
    return {start, at};
}

/* Returns the text up to the parenthesis that closes the one just read. */
static std::string parenthesized(const char *&at) {
    const char *start = at;
    for (int depth = 1; depth && *at;) {
        std::string token = next_token(at);
        depth += (token == "(") - (token == ")");
    }
    return {start, at > start ? at - 1 : at};
}

/* kernel = "__global__" {word | "__launch_bounds__" "(" text ")"} name "(" text ")" "{" */
std::vector<KernelText> find_kernels(const std::string &source) {
    std::vector<KernelText> kernels;
    std::string previous, bounds;
    bool in_heading = false;
    for (const char *at = source.c_str(); *at;) {
        std::string token = next_token(at);
        if (token == "__global__") {
            in_heading = true;
        } else if (token == "(" && previous == "__launch_bounds__") {
            bounds = parenthesized(at);
        } else if (token == "(" && in_heading) {
            parenthesized(at);
            if (next_token(at) == "{") kernels.push_back({previous, bounds.empty() ? "0" : bounds});
            in_heading = false;
            bounds.clear();
        }
        previous = token;
    }
    return kernels;
}

static std::string quoted(const std::string &word) {
    std::string text = "'";
    for (char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return text + "'";
}

static bool run_command(const std::string &command, std::string &output) {
    FILE *pipe = popen((command + " 2>&1").c_str(), "re");
    if (!pipe) return false;
    for (int c; (c = fgetc(pipe)) != EOF;) output += char(c);
    return pclose(pipe) == 0;
}

static std::string own_path() {
    Dl_info info;
    dladdr((void *)own_path, &info);
    return info.dli_fname;
}

static bool write_translation_unit(const std::string &path, const std::string &source) {
    FILE *file = fopen(path.c_str(), "we");
    if (!file) return false;
    fprintf(file, "#line 1 \"kernel.cu\"\n%s\n#line 1 \"entry-points\"\n", source.c_str());
    for (const KernelText &kernel : find_kernels(source))
        fprintf(file, "EMU_KERNEL(%s, %s)\n", kernel.name.c_str(), kernel.launch_bounds.c_str());
    return fclose(file) == 0;
}

std::string compile_for_host(const std::string &source, std::string &log) {
    static std::atomic<int> attempts;
    std::string library = own_path(), folder = library.substr(0, library.rfind('/'));
    size_t hash = std::hash<std::string>()(source);
    std::string object = folder + format("/modules/%016zx-%zu.so", hash, source.size());
    if (access(object.c_str(), R_OK) == 0) return object;

    /* Private names and a rename, since other processes may be compiling the same text. */
    std::string draft = object + format(".%d.%d", getpid(), attempts++), text = draft + ".cu";
    std::string command = HOST_COMPILER + (" -include " + quoted(folder + "/device.h")) + " " +
                          quoted(text) + " -x none " + quoted(library) + " -lgcc -o " +
                          quoted(draft);
    bool built = write_translation_unit(text, source) && run_command(command, log) &&
                 rename(draft.c_str(), object.c_str()) == 0;
    unlink(text.c_str());
    if (!built) log += "the emulator could not compile this source for the host\n";
    return built ? object : "";
}

/* With inlining there are several lines: the innermost comes first, then its callers. */
std::string source_line(const std::string &object, uintptr_t offset) {
    static const char marker[] = "kernel.cu:";
    std::string output, lines;
    run_command(format("addr2line -i %#lx -e ", offset) + quoted(object), output);
    for (const char *at = output.c_str(); (at = strstr(at, marker));) {
        at += strlen(marker);
        lines += format(lines.empty() ? "line %d" : " from line %d", atoi(at));
    }
    return lines.empty() ? format("code offset %#lx", offset) : lines;
}
