/* The thread pool and the launch path, from several threads at once. ThreadSanitizer cannot see
 * into generated code, so the tasks here are written in C; the last test then runs a real
 * kernel. */
#include "check.h"

#include "base/limits.h"
#include "runtime/parallel.h"

#include <time.h>

enum { CALLERS = 3, ROUNDS = 300, COUNT = 5000, BINS = 37, FAILING_INDEX = 4321 };

/* Writes each element, sums the indices, and counts them into bins. */
static void task_code(tr_run *run, const tr_bits *captured, const tr_share *share) {
    int64_t *out = (int64_t *)(uintptr_t)captured[0], sum = 0;
    for (int64_t i = share->begin; i < share->end; i++) {
        if (captured[1] && i == FAILING_INDEX) {
            tr_stop_run(run, TR_INDEX_ERROR, NULL, "planted");
            return;
        }
        out[i]++;
        sum += i;
        ((int32_t *)share->targets[0])[i % BINS]++;
    }
    share->partials[0] = (tr_bits)sum;
}

static void run_task(tr_task *task, int threads, int64_t count, bool fails) {
    int64_t out[COUNT] = {0};
    int32_t bins[BINS] = {0};
    tr_bits slots[] = {(uintptr_t)bins, BINS, sizeof *bins}, captured[] = {(uintptr_t)out, fails},
            total;
    tr_error error;
    tr_run run = {.slots = slots, .tasks = task, .threads = threads, .error = &error};
    tr_begin_run(&run);
    int stopped = tr_run_parallel(&run, 0, task_code, captured, count, &total);
    CHECK(stopped == fails && tr_end_run(&run) == (fails ? TR_INDEX_ERROR : TR_OK));
    if (fails) return;
    CHECK((int64_t)total == count * (count - 1) / 2);
    for (int i = 0; i < COUNT; i++) CHECK(out[i] == (i < count));
    for (int i = 0; i < BINS; i++) CHECK(bins[i] == count / BINS + (i < count % BINS));
}

static void *call_tasks(void *task) {
    for (int round = 0; round < ROUNDS; round++) {
        bool fails = round % 10 == 9;
        run_task(task, 1 + round % 12, fails ? COUNT : round * 97 % COUNT, fails);
        /* Long enough for the workers to fall asleep. */
        if (round % 50 == 0) nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
    return NULL;
}

/* What the threads of one launch did, between them. */
static struct {
    _Atomic int64_t iterations;
    char *_Atomic copies[TR_MAX_THREADS];
} counted;

static void counting_code(tr_run *run, const tr_bits *captured, const tr_share *share) {
    counted.iterations += share->end - share->begin;
    if (!run->tasks->target_count) return;
    counted.copies[share->part] = share->targets[0];
    ((int32_t *)share->targets[0])[share->begin % BINS] += (int32_t)(share->end - share->begin);
}

/* More threads never make a large scatter repeat more iterations, or fill more copies, than a few. */
static void count_work_of_large_scatters(void) {
    enum { ELEMENTS = 2200 * 1000, ITERATIONS = 1000 * 1000, MOST_OWNERS = 4, MOST_THREADS = 8 };
    static int32_t bins[ELEMENTS];
    tr_bits slots[] = {(uintptr_t)bins, ELEMENTS, sizeof *bins};
    tr_task tasks[] = {
        {.cost = 100, .granule = 1, .by_owner = true},
        {.cost = 100, .granule = 1, .target_count = 1, .targets = {{{TR_SUM, TR_I32}, 0, 1}}}};
    for (int threads = 2; threads <= 64; threads += threads < 6 ? 1 : 29) {
        tr_error error;
        for (tr_task *task = tasks; task < tasks + TR_COUNT(tasks); task++) {
            tr_run run = {.slots = slots, .tasks = task, .threads = threads, .error = &error};
            counted.iterations = 0;
            tr_begin_run(&run);
            tr_run_parallel(&run, 0, counting_code, NULL, ITERATIONS, NULL);
            CHECK(tr_end_run(&run) == TR_OK);
            CHECK(counted.iterations <= (int64_t)ITERATIONS * (task->by_owner ? MOST_OWNERS : 1));
        }
        int64_t total = 0;
        for (int i = 0; i < BINS; bins[i++] = 0) total += bins[i];
        CHECK(total == ITERATIONS);
    }
    for (int member = MOST_THREADS; member < TR_MAX_THREADS; member++)
        CHECK(!counted.copies[member]);
}

static void *call_kernel(void *kernel) {
    static _Thread_local int32_t data[COUNT];
    for (int i = 0; i < COUNT; i++) data[i] = 2;
    for (int64_t round = 0; round < ROUNDS; round++) {
        const int64_t shape[] = {COUNT - round % 3};
        tr_arg array = tr_array(round % 2 ? TR_I32 : TR_U32, data, 1, shape), total;
        tr_error error;
        CHECK(tr_launch(kernel, &array, 1, &total, &error) == TR_OK &&
              total.scalar.i == 200 * shape[0]);
    }
    return NULL;
}

static int32_t counts[COUNT];

static void *add_to_counts(void *kernel) {
    for (int64_t round = 0; round < ROUNDS; round++) {
        tr_arg array = tr_array(TR_I32, counts, 1, (int64_t[]){COUNT});
        tr_error error;
        CHECK(tr_launch(kernel, &array, 1, NULL, &error) == TR_OK);
    }
    return NULL;
}

static void on_several_threads(void *(*work)(void *), void *argument) {
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) CHECK(pthread_create(&threads[i], NULL, work, argument) == 0);
    for (int i = 0; i < CALLERS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void launches_on_one_array_take_turns(void) {
    tr_error error;
    const char *text = "import treadle as ti\n"
                       "@ti.kernel\n"
                       "def bump(x: ti.types.ndarray()):\n"
                       "    for i in x:\n"
                       "        x[i] += 1\n";
    tr_module *module = tr_module_from_text("bump.py", text, NULL, &error);
    on_several_threads(add_to_counts, tr_module_kernel(module, "bump", &error));
    for (int i = 0; i < COUNT; i++) CHECK(counts[i] == CALLERS * ROUNDS);
    tr_module_free(module);
}

int main(void) {
    count_work_of_large_scatters();
    launches_on_one_array_take_turns();
    tr_task task = {.cost = 50,
                    .granule = 16,
                    .reduction_count = 1,
                    .target_count = 1,
                    .reductions = &(tr_reduction){TR_SUM, TR_I64},
                    .targets = {{{TR_SUM, TR_I32}, 0, 1}}};
    call_tasks(&task);
    on_several_threads(call_tasks, &task);
    task.irregular = true;
    on_several_threads(call_tasks, &task);

    tr_error error;
    const char *text = "import treadle as ti\n"
                       "@ti.kernel\n"
                       "def total(x: ti.types.ndarray()) -> ti.i32:\n"
                       "    s = 0\n"
                       "    for i, k in ti.ndrange(x.shape[0], 100):\n"
                       "        s += x[i]\n"
                       "    return s\n";
    tr_module *module = tr_module_from_text("total.py", text, &(tr_options){.threads = 4}, &error);
    CHECK(module);
    on_several_threads(call_kernel, tr_module_kernel(module, "total", &error));
    tr_module_free(module);
    return 0;
}
