/* Any bytes as a schedule, for whichever kernel below it names. One that is accepted goes on to a
 * back end. If that is machine code, the kernel runs, and must do what the interpreter does. */
#include "target.h"

#include "base/context.h"

#define SIGNATURE "(a: A, b: A, out: A):\n"

static const char *const kernels[][2] = {
    {"product", "    for i, j in out:\n"
                "        for k in range(a.shape[0]):\n"
                "            out[i, j] += a[k, j] * b[i, k]\n"},
    {"blur", "    rows = ti.scratch(int, a.shape)\n"
             "    for y, x in ti.ndrange(a.shape[0], a.shape[1] - 1):\n"
             "        rows[y, x] = a[y, x] + a[y, x + 1]\n"
             "    for i, j in ti.ndrange(a.shape[0] - 2, a.shape[1] - 1):\n"
             "        out[i, j] = rows[i, j] + rows[i + 2, j]\n"},
    {"waves", "    ti.loop_config(serialize=True)\n"
              "    for i in range(1, 9):\n"
              "        for j in range(1, 20):\n"
              "            out[i, j] += out[i - 1, j + 1] + out[i, j - 1] * a[i, j]\n"},
    {"tally", "    total = 0\n"
              "    for i in range(a.shape[0]):\n"
              "        for j in range(i % 3, a.shape[1], 2):\n"
              "            if b[i, j] > 2:\n"
              "                out[0, a[i, j]] += 1\n"
              "                total += b[i, j]\n"
              "    for k in range(a.shape[0]):\n"
              "        b[k, 0] = total\n"
              "    for m in range(a.shape[0]):\n"
              "        a[m, 1] = b[m, 0] + m\n"},
};

/* NULL means to run it. */
static const char *const stages[] = {"llvm", "c", "cuda", NULL};

enum { ROWS = 11, COLUMNS = 21, MARGIN = 64, ARRAYS = 3 };

typedef struct {
    int32_t items[ARRAYS][MARGIN + ROWS * COLUMNS + MARGIN];
} memory;

static tr_status run(tr_kernel *kernel, memory *m, tr_error *error) {
    static const int64_t shape[] = {ROWS, COLUMNS};
    tr_arg args[ARRAYS];
    for (int k = 0; k < ARRAYS; k++) {
        for (int i = 0; i < TR_COUNT(m->items[k]); i++) m->items[k][i] = (i * i + 5 * k) % 7;
        args[k] = tr_array(TR_I32, m->items[k] + MARGIN, 2, shape);
    }
    return tr_launch(kernel, args, ARRAYS, NULL, error);
}

static tr_module *module_for(int index, bool interpret) {
    char text[1024];
    snprintf(text, sizeof text,
             "import treadle as ti\nA = ti.types.ndarray(int, 2)\n@ti.kernel\ndef %s" SIGNATURE
             "%s",
             kernels[index][0], kernels[index][1]);
    tr_options options = {.threads = 2, .no_disk_cache = true, .interpret = interpret};
    tr_module *module = tr_module_from_text("fuzz.py", text, &options, &(tr_error){0});
    CHECK(module);
    return module;
}

static const memory *expected(int index) {
    static memory results[TR_COUNT(kernels)];
    static bool known[TR_COUNT(kernels)];
    if (!known[index]) {
        tr_error error;
        tr_module *module = module_for(index, true);
        CHECK(!run(tr_module_kernel(module, kernels[index][0], &error), &results[index], &error));
        tr_module_free(module);
    }
    known[index] = true;
    return &results[index];
}

/* Whether the schedule was accepted. */
static bool try_on(tr_module *module, int index, const char *stage, tr_error *error) {
    tr_kernel *kernel = tr_module_kernel(module, kernels[index][0], error);
    CHECK(kernel);
    if (stage) {
        char *shown = tr_inspect(kernel, NULL, 0, stage, error);
        bool accepted = shown != NULL;
        free(shown);
        return accepted;
    }
    memory got;
    if (run(kernel, &got, error)) return false;
    CHECK(memcmp(&got, expected(index), sizeof got) == 0);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = as_text(data, size);
    int index = TR_COUNT(kernels) - 1;
    while (index && !strstr(text, kernels[index][0])) index--;
    const char *stage = stages[tr_hash(data, size) % TR_COUNT(stages)];
    tr_error error = {TR_OK, ""};
    tr_module *module = module_for(index, false);
    if (tr_module_schedule(module, "fuzz.schedule", text, &error) ||
        !try_on(module, index, stage, &error)) {
        bool is_refusal = error.status == TR_SCHEDULE_ERROR || error.status == TR_COMPILE_ERROR;
        if (!is_refusal) fprintf(stderr, "%s\n", error.message);
        CHECK(is_refusal);
    }
    tr_module_free(module);
    free(text);
    return 0;
}
