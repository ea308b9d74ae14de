/* treadle.h with TR_CUDA. test_gpu_setup.py builds this and gives it a driver. */
#include "check.h"
#include "runtime/device.h"

static const char text[] = "import treadle as ti\n"
                           "@ti.kernel\n"
                           "def bump(x: ti.types.ndarray(), i: int):\n"
                           "    x[i] += 1\n";

int main(void) {
    tr_error error;
    tr_module *module = tr_module_from_text("gpu.py", text, &(tr_options){.arch = TR_CUDA}, &error);
    CHECK(module);
    tr_kernel *bump = tr_module_kernel(module, "bump", &error);
    int32_t x[2] = {0};
    tr_arg args[] = {tr_array(TR_I32, x, 1, (int64_t[]){2}), tr_int(1)};
    CHECK(!tr_launch(bump, args, 2, NULL, &error) && x[1] == 1);

    CHECK(!tr_device_allocate(&args[0].data, sizeof x, &error));
    args[0].on_device = true;
    void *per_thread_stream = (void *)2;
    for (int i = 0; i < 3; i++) CHECK(!tr_launch_async(bump, args, 2, per_thread_stream, &error));
    CHECK(!tr_device_read(x, args[0].data, sizeof x, &error) && x[1] == 3);

    args[1] = tr_int(2);
    CHECK(tr_launch(bump, args, 2, NULL, &error) == TR_INDEX_ERROR);
    CHECK(!tr_launch_async(bump, args, 2, NULL, &error));
    CHECK(tr_sync(&error) == TR_INDEX_ERROR);
    CHECK(!tr_sync(&error));
    tr_device_free(args[0].data);
    tr_module_free(module);
    return 0;
}
