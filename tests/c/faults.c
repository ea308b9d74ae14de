/* Makes the library's requests for memory, threads and files fail, one request at a time. Each time
 * the result must be right or the error clean; the sanitizers watch for what leaks or dangles.
 *
 *     faults FOLDER [STRIDE]      STRIDE 1 tries every allocation; FOLDER is for exports */
#include "check.h"

#include <treadle.h>

#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_STRIDE = 97, LENGTH = 1 << 18, BINS = 8 };

static const char text[] =
    "import treadle as ti\n"
    "@ti.func\n"
    "def doubled(v): return ti.Vector([v, v]).sum()\n"
    "@ti.kernel\n"
    "def count(keys: ti.types.ndarray(ti.i32, 1), bins: ti.types.ndarray(ti.i32, 1)) -> int:\n"
    "    total = 0\n"
    "    for i in keys:\n"
    "        bins[keys[i]] += 1\n"
    "        total += doubled(keys[i])\n"
    "    return total\n";

/* How many more requests of a kind succeed before one fails. Below zero, that one has been. */
static atomic_long memory = -1, threads = -1, files = -1;

static bool fails(atomic_long *left, int reason) {
    if (atomic_fetch_sub(left, 1)) return false;
    errno = reason;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define WRAP(left, reason, failure, type, name, parameters, ...)                                   \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return fails(&left, reason) ? failure : __real_##name(__VA_ARGS__);                        \
    }
/* clang-format off */
WRAP(memory, ENOMEM, NULL, void *, malloc, (size_t size), size)
WRAP(memory, ENOMEM, NULL, void *, calloc, (size_t count, size_t size), count, size)
WRAP(memory, ENOMEM, NULL, void *, aligned_alloc, (size_t align, size_t size), align, size)
WRAP(memory, ENOMEM, NULL, char *, strdup, (const char *from), from)
WRAP(memory, ENOMEM, NULL, FILE *, open_memstream, (char **to, size_t *size), to, size)
WRAP(files, EROFS, -1, int, mkostemp, (char *name, int flags), name, flags)
WRAP(files, ENOSPC, -1, ssize_t, write, (int file, const void *from, size_t size), file, from, size)
WRAP(files, ENOSPC, -1, int, rename, (const char *from, const char *to), from, to)
WRAP(threads, EAGAIN, EAGAIN, int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *how, void *(*work)(void *), void *state),
     thread, how, work, state)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static tr_error error;
static int32_t keys[LENGTH];
static const char *folder;

static tr_status launch(tr_kernel *kernel, int64_t length, int64_t bin_count) {
    int32_t bins[BINS] = {0};
    tr_arg args[] = {tr_array(TR_I32, keys, 1, &length), tr_array(TR_I32, bins, 1, &bin_count)};
    tr_arg total;
    if (tr_launch(kernel, args, 2, &total, &error)) return error.status;
    CHECK(total.scalar.i == length * (BINS - 1));
    for (int i = 0; i < BINS; i++) CHECK(bins[i] == length / BINS);
    return TR_OK;
}

/* ---- Things to do with a module. Each gives TR_OK, or the status of what stopped it. ---- */

static tr_status run(tr_module *module, tr_kernel *kernel) { return launch(kernel, LENGTH, BINS); }

static tr_status run_briefly(tr_module *module, tr_kernel *kernel) {
    return launch(kernel, BINS, BINS);
}

static tr_status run_out_of_range(tr_module *module, tr_kernel *kernel) {
    tr_status status = launch(kernel, BINS, BINS - 1);
    CHECK(status != TR_OK);
    return status == TR_INDEX_ERROR ? TR_OK : status;
}

static tr_status show_cuda(tr_module *module, tr_kernel *kernel) {
    char *shown = tr_inspect(kernel, NULL, 0, "cuda", &error);
    if (!shown) return error.status;
    CHECK(strstr(shown, "__global__"));
    free(shown);
    return TR_OK;
}

static tr_status export_c(tr_module *module, tr_kernel *kernel) {
    return tr_export(module, "c", folder, &error);
}

typedef tr_status action(tr_module *module, tr_kernel *kernel);

/* Returns whether the failure came. After an error the module must still work. */
static bool attempt(action *act, tr_options options, atomic_long *left, long successes) {
    *left = successes;
    tr_module *module = tr_module_from_text("faults.py", text, &options, &error);
    tr_kernel *kernel = module ? tr_module_kernel(module, "count", &error) : NULL;
    tr_status status = kernel ? act(module, kernel) : error.status;
    bool came = atomic_exchange(left, -1) < 0;
    bool is_clean = came && left == &memory && status == TR_MEMORY_ERROR;
    if (status && !is_clean) fprintf(stderr, "after %ld: %s\n", successes, error.message);
    CHECK(!status || is_clean);
    if (status && module)
        CHECK(run_briefly(module, tr_module_kernel(module, "count", &error)) == TR_OK);
    tr_module_free(module);
    return came;
}

static void fail_each_allocation(const char *name, action *act, tr_options options, long stride) {
    long tried = 0, successes = 0;
    while (attempt(act, options, &memory, successes)) successes = ++tried * stride;
    /* The last few are those of the run time, which are each of their own kind. */
    for (long last = successes - stride + 1; attempt(act, options, &memory, last); last++) tried++;
    printf("%s: %ld allocations failed in turn\n", name, tried);
    CHECK(tried > 0);
}

/* Empties the cache's folder, and returns how many files it had. */
static size_t clear_cache(void) {
    char pattern[4096];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/*", getenv("TREADLE_CACHE_DIR"));
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) CHECK(unlink(found.gl_pathv[i]) == 0);
    globfree(&found);
    return count;
}

int main(int argc, char **argv) {
    CHECK(argc > 1 && getenv("TREADLE_CACHE_DIR"));
    folder = argv[1];
    long stride = argc > 2 ? strtol(argv[2], NULL, 10) : USUAL_STRIDE;
    for (int i = 0; i < LENGTH; i++) keys[i] = i % BINS;

    /* No worker starts, and then only one. */
    CHECK(attempt(run, (tr_options){.threads = 4}, &threads, 0));
    CHECK(attempt(run, (tr_options){.threads = 4}, &threads, 1));

    clear_cache();
    long step = 0;
    while (attempt(run, (tr_options){0}, &files, step++)) CHECK(clear_cache() == 0);
    CHECK(step > 3);

    fail_each_allocation("run", run, (tr_options){.threads = 4}, stride);
    fail_each_allocation("error", run_out_of_range, (tr_options){.interpret = true}, stride);
    fail_each_allocation("cuda", show_cuda, (tr_options){.interpret = true}, stride);
    fail_each_allocation("export", export_c, (tr_options){.interpret = true}, stride);
    return 0;
}
