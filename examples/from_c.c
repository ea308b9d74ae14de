/* Compiles a kernel from text, runs it on C arrays, and shows an error.
 *     cc from_c.c $(pkg-config --cflags --libs treadle) */
#include <treadle.h>

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000 };

static const char text[] = "import treadle as ti\n"
                           "Floats = ti.types.ndarray(ti.f32, 1)\n"
                           "@ti.kernel\n"
                           "def scale(x: Floats, factor: ti.f32, out: Floats) -> ti.f32:\n"
                           "    total = 0.0\n"
                           "    for i in x:\n"
                           "        out[i] = factor * x[i]\n"
                           "        total += out[i]\n"
                           "    return total\n";

static bool run(tr_kernel *kernel, tr_error *error) {
    static float x[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)i;
    const int64_t shape[] = {COUNT}, too_short[] = {COUNT - 1};
    tr_arg args[] = {tr_array(TR_F32, x, 1, shape), tr_float(2), tr_array(TR_F32, out, 1, shape)};
    tr_arg total;
    if (tr_launch(kernel, args, 3, &total, error) != TR_OK) return false;
    printf("out[7] = %g, total = %g\n", out[7], total.scalar.f);

    char *report = tr_explain(kernel, args, 3, error);
    if (!report) return false;
    printf("%s", report);
    free(report);

    args[2].shape = too_short;
    if (tr_launch(kernel, args, 3, &total, error) == TR_INDEX_ERROR)
        printf("With an output that is too short:\n%s\n", error->message);
    return true;
}

int main(void) {
    tr_error error;
    tr_module *module = tr_module_from_text("scale.py", text, NULL, &error);
    tr_kernel *kernel = module ? tr_module_kernel(module, "scale", &error) : NULL;
    bool fine = kernel && run(kernel, &error);
    if (!fine) fprintf(stderr, "%s\n", error.message);
    tr_module_free(module);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
