#include "cli/command.h"

#include "base/limits.h"
#include "treadle.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FINE, FAULTY_KERNEL, FAULTY_CALL };
enum { MOST_DERIVATIVES = 256 };

static const char usage[] =
    "usage: treadle check FILE                    compile every kernel, and report its faults\n"
    "       treadle show FILE KERNEL [--stage S]  print ir (default), nests, loops, llvm,\n"
    "                                             asm, c, cuda, ptx, wgsl or after:PASS\n"
    "       treadle explain FILE KERNEL           say what was done with each loop, and why\n"
    "       treadle build FILE -o DIR [--emit E]  export as c (default), object, cuda\n"
    "                                             or webgpu; --with KERNEL.grad adds that\n"
    "       treadle run SCRIPT [ARGS]             run it, with `import taichi` meaning treadle\n"
    "       treadle --version\n"
    "The first four take --schedule FILE, a saved schedule for one or more of the kernels.\n"
    "FILE is a Python file whose kernels state the dtype and ndim of their arrays. It is not "
    "run.\n";

static int fail(const tr_error *error) {
    bool bad_call = error->status == TR_VALUE_ERROR;
    fprintf(stderr, "%s%s\n", bad_call ? "treadle: " : "", error->message);
    return bad_call ? FAULTY_CALL : FAULTY_KERNEL;
}

static int misuse(const char *problem, const char *word) {
    fprintf(stderr, "treadle: %s%s\n%s", problem, word, usage);
    return FAULTY_CALL;
}

/* Reads one byte more than a text may have, so that the compiler refuses a longer one. */
static char *read_text(const char *path) {
    char *text = calloc(TR_MAX_SOURCE_BYTES + 2, 1);
    FILE *file = text ? fopen(path, "rbe") : NULL;
    size_t length = file ? fread(text, 1, TR_MAX_SOURCE_BYTES + 1, file) : 0;
    const char *problem = !file || ferror(file)    ? strerror(errno)
                          : strlen(text) != length ? "it has a zero byte, so it is not UTF-8 text"
                                                   : NULL;
    if (file) fclose(file);
    if (!problem) return text;
    fprintf(stderr, "treadle: cannot read %s: %s\n", path, problem);
    free(text);
    return NULL;
}

/* With no stage, explains. */
static int show(tr_module *module, const char *name, const char *stage, bool quietly) {
    tr_error error;
    tr_kernel *kernel = tr_module_kernel(module, name, &error);
    char *text = !kernel ? NULL
                 : stage ? tr_inspect(kernel, NULL, 0, stage, &error)
                         : tr_explain(kernel, NULL, 0, &error);
    if (!text) return fail(&error);
    if (quietly)
        printf("%s: ok\n", name);
    else
        fputs(text, stdout);
    free(text);
    return FINE;
}

static int check(tr_module *module, const char *path) {
    if (!tr_module_kernel_name(module, 0)) {
        fprintf(stderr,
                "treadle: %s has no @ti.kernel at its top level, after `import treadle as ti`\n",
                path);
        return FAULTY_CALL;
    }
    int status = FINE;
    for (int i = 0; tr_module_kernel_name(module, i); i++)
        if (show(module, tr_module_kernel_name(module, i), "loops", true)) status = FAULTY_KERNEL;
    return status;
}

typedef struct {
    const char *stage, *emit, *folder, *schedule;
    const char **derivatives; /* They end in NULL. */
} flags;

static int build(tr_module *module, flags given) {
    tr_error error;
    for (const char **name = given.derivatives; *name; name++)
        if (!tr_module_kernel(module, *name, &error)) return fail(&error);
    return tr_export(module, given.emit ? given.emit : "c", given.folder, &error) ? fail(&error)
                                                                                  : FINE;
}

static int add_schedule(tr_module *module, const char *path) {
    char *text = read_text(path);
    if (!text) return FAULTY_CALL;
    tr_error error;
    int status = tr_module_schedule(module, path, text, &error) ? fail(&error) : FINE;
    free(text);
    return status;
}

static int run(const char *path, const char *kernel, flags given) {
    char *text = read_text(path);
    if (!text) return FAULTY_CALL;
    tr_error error;
    tr_module *module = tr_module_from_text(path, text, NULL, &error);
    free(text);
    int status = !module          ? fail(&error)
                 : given.schedule ? add_schedule(module, given.schedule)
                                  : FINE;
    if (!status)
        status = kernel         ? show(module, kernel, given.stage, false)
                 : given.folder ? build(module, given)
                                : check(module, path);
    tr_module_free(module);
    return status;
}

/* Reads `flag VALUE` or `flag=VALUE` at words[*i], if that is what is there. */
static bool read_flag(int count, char **words, int *i, const char *flag, const char **value) {
    size_t length = strlen(flag);
    if (strncmp(words[*i], flag, length) != 0) return false;
    const char *rest = words[*i] + length;
    if (rest[0] ? rest[0] != '=' : *i + 1 == count) return false;
    *value = rest[0] ? rest + 1 : words[++*i];
    return true;
}

static int dispatch(int count, char **words) {
    const char *names[4] = {0};
    const char *derivatives[MOST_DERIVATIVES + 1] = {0};
    flags given = {.derivatives = derivatives};
    int named = 0, derived = 0;
    for (int i = 0; i < count; i++) {
        if (derived < MOST_DERIVATIVES &&
            read_flag(count, words, &i, "--with", &derivatives[derived])) {
            derived++;
            continue;
        }
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return fputs(usage, stdout) < 0;
        if (strcmp(words[i], "--version") == 0) return puts("treadle " TR_VERSION) < 0;
        if (read_flag(count, words, &i, "--stage", &given.stage) ||
            read_flag(count, words, &i, "--emit", &given.emit) ||
            read_flag(count, words, &i, "--schedule", &given.schedule) ||
            read_flag(count, words, &i, "-o", &given.folder))
            continue;
        if (words[i][0] == '-' || named == 3) return misuse("unexpected ", words[i]);
        names[named++] = words[i];
    }
    if (!named) return misuse("no command", "");
    if (strcmp(names[0], "run") == 0)
        return misuse("run needs a script, and Python: ", "python -m treadle run SCRIPT");
    bool checks = strcmp(names[0], "check") == 0, shows = strcmp(names[0], "show") == 0;
    bool builds = strcmp(names[0], "build") == 0;
    if (!checks && !shows && !builds && strcmp(names[0], "explain") != 0)
        return misuse("no such command: ", names[0]);
    if (named != (checks || builds ? 2 : 3) || (given.stage && !shows) ||
        (builds ? !given.folder : given.folder || given.emit || derived))
        return misuse("wrong arguments for ", names[0]);
    if (shows && !given.stage) given.stage = "ir";
    return run(names[1], names[2], given);
}

int tr_command(int count, char **words) {
    int status = dispatch(count, words);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    perror("treadle: cannot write the output");
    return FAULTY_CALL;
}
