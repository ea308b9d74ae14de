/* An instance made from another's IR takes the arrays that a rewrite adds, and guards them too. */
#include "check.h"

#include "driver/driver.h"
#include "ir/build.h"

/* The shared total puts a buffer that is no argument between the old array and the new one. */
static const char text[] = "import treadle as ti\n"
                           "@ti.kernel\n"
                           "def twice(a: ti.types.ndarray(), step: ti.i32) -> ti.i32:\n"
                           "    total = 0\n"
                           "    for i in range(a.shape[0]):\n"
                           "        total += a[i]\n"
                           "        a[i] = 2 * a[i] + step\n"
                           "    return total\n";

/* Adds the array `tape`, which gets a copy of each element that is stored in `a`. */
static void record_stores(tr_ir *ir, void *state) {
    tr_buffer *tape = tr_add_buffer(ir, "tape", TR_I32, 1, true);
    tape->written = true;
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind != TR_STORE || n->access.buffer != ir->buffers.items[0]) continue;
        tr_builder b = tr_before(ir, n);
        tr_clone_node(&b, n, n->count, n->in)->access.buffer = tape;
    }
}

static void refuse(tr_ir *ir, void *state) { tr_fail(ir->cx, NULL, "it has no derivative"); }

static tr_arg view(int32_t *data, const int64_t *length) {
    return tr_array(TR_I32, data, 1, length);
}

static void check_derived(tr_instance *plain, tr_error *error) {
    tr_instance *taped = tr_derive_instance(plain, record_stores, NULL, error);
    CHECK(taped && taped->arg_count == plain->arg_count + 1);
    int32_t a[41] = {0}, tape[40] = {0};
    int64_t length = 40, less = 39;
    tr_bits total;
    for (int i = 0; i < 40; i++) a[i] = i;
    tr_arg args[] = {view(a, &length), tr_int(1), view(tape, &length)};
    CHECK(!tr_run_instance(taped, args, &total, NULL, error) && total == 780);
    for (int i = 0; i < 40; i++) CHECK(a[i] == 2 * i + 1 && tape[i] == a[i]);
    CHECK(!tr_run_instance(plain, args, &total, NULL, error) && a[5] == 23 && tape[5] == 11);

    /* Now each iteration writes what the next one reads, so they must run in order. */
    a[0] = 0;
    args[2] = view(a + 1, &length);
    CHECK(!tr_run_instance(taped, args, &total, NULL, error));
    for (int i = 0; i < 20; i++) CHECK(a[i] == (2 << i) - 1);

    args[2] = view(tape, &less);
    CHECK(tr_run_instance(taped, args, &total, NULL, error) == TR_INDEX_ERROR);
    CHECK(strstr(error->message, "tape"));
    tr_free_instance(taped);
}

static void check_all(void *cx) {
    tr_error error;
    tr_options options = {0};
    CHECK(!tr_resolve_options(&options, &error));
    tr_file_host *file = tr_read_module(cx, "twice.py", text, &options);
    tr_declaration *kernel =
        tr_declare_kernel(cx, &file->host, tr_find_kernel(cx, file, "twice"), &options);
    tr_arg samples[] = {view(&(int32_t){0}, &(int64_t){1}), tr_int(0)};
    tr_instance *plain = tr_new_instance(&file->host, kernel, samples, NULL, false, &error);
    CHECK(plain);
    CHECK(!tr_derive_instance(plain, refuse, NULL, &error) && strstr(error.message, "derivative"));
    check_derived(plain, &error);
    tr_free_instance(plain);
}

int main(void) {
    tr_ctx cx = {0};
    tr_error error;
    CHECK(tr_attempt(&cx, &error, check_all, &cx));
    tr_free_arena(&cx);
    return 0;
}
