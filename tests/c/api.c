/* treadle.h, as a C program uses it. */
#include "check.h"

#include <treadle.h>

#include <string.h>

static const char text[] = "import math\n"
                           "import treadle as ti\n"
                           "OFFSET = 2 * math.floor(math.pi)\n"
                           "@ti.kernel\n"
                           "def stamp(a: ti.types.ndarray(ndim=2), scale: ti.i8):\n"
                           "    for i, j in a:\n"
                           "        a[i, j] = (10 * i + j) * scale + OFFSET\n"
                           "@ti.kernel\n"
                           "def divide(a: ti.i64, b: ti.i64) -> tuple[ti.i64, ti.f32, ti.u8]:\n"
                           "    return a // b, a / b, a\n"
                           "@ti.kernel\n"
                           "def blur(x: ti.types.ndarray(ti.f64), y: ti.types.ndarray(ti.f64)):\n"
                           "    for i in range(1, x.shape[0]):\n"
                           "        y[i] = x[i - 1] * x[i] * ti.random(ti.f64)\n"
                           "@ti.kernel\n"
                           "def misspelt(value: ti.i32) -> ti.i32:\n"
                           "    return valeu\n";

static tr_error error;

static bool failed_with(tr_status status, tr_status wanted, const char *words) {
    return status == wanted && error.status == wanted && strstr(error.message, words);
}

static void test_layouts_and_types(tr_kernel *stamp) {
    const int64_t shape[] = {3, 5}, transposed[] = {8, 24};
    int32_t ints[3][5];
    tr_arg args[] = {tr_array(TR_I32, ints, 2, shape), tr_int(-2)};
    CHECK(tr_launch(stamp, args, 2, NULL, &error) == TR_OK);

    double reals[5][3];
    args[0] = tr_array(TR_F64, reals, 2, shape);
    args[0].strides = transposed;
    CHECK(tr_launch(stamp, args, 2, NULL, &error) == TR_OK);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 5; j++)
            CHECK(ints[i][j] == 6 - 2 * (10 * i + j) && reals[j][i] == ints[i][j]);
}

/* With ones for `x`, each y[i] is its random number, and so is its slope. */
static void test_adjoint(tr_module *module) {
    const int64_t length = 3, less = 2;
    double x[] = {1, 1, 1}, y[3] = {0}, x_grad[3] = {0}, y_grad[] = {1, 1, 1};
    tr_arg args[] = {tr_array(TR_F64, x, 1, &length), tr_array(TR_F64, y, 1, &length),
                     tr_array(TR_F64, x_grad, 1, &length), tr_array(TR_F64, y_grad, 1, &length)};
    tr_kernel *adjoint = tr_module_kernel(module, "blur.grad", &error);
    CHECK(adjoint && adjoint == tr_module_kernel(module, "blur.grad", &error));
    CHECK(tr_launch(tr_module_kernel(module, "blur", &error), args, 2, NULL, &error) == TR_OK);
    CHECK(tr_launch(adjoint, args, 4, NULL, &error) == TR_OK);
    CHECK(y[1] > 0 && x_grad[0] == y[1] && x_grad[2] == y[2] && y_grad[1] == 0);
    args[3].shape = &less;
    CHECK(failed_with(tr_launch(adjoint, args, 4, NULL, &error), TR_VALUE_ERROR, "shape"));
}

static void test_wrong_arguments(tr_kernel *stamp) {
    float data[4] = {0};
    const int64_t shape[] = {2, 2}, negative[] = {2, -2};
    const tr_arg array = tr_array(TR_F32, data, 2, shape);
    tr_arg frozen = array;
    frozen.read_only = true;
    const struct {
        tr_arg args[2];
        tr_status status;
        const char *words;
    } cases[] = {
        {{tr_int(1), tr_int(1)}, TR_TYPE_ERROR, "'a' must be a 2-D array, but got the integer 1"},
        {{array, tr_float(0.5)}, TR_TYPE_ERROR, "'scale' must be an integer of type i8"},
        {{array, tr_int(128)}, TR_OVERFLOW_ERROR, "the integer 128"},
        {{array, array}, TR_TYPE_ERROR, "but got a 2-D array of f32"},
        {{frozen, tr_int(1)}, TR_VALUE_ERROR, "read-only"},
        {{tr_array(TR_F32, data, 1, shape), tr_int(1)}, TR_VALUE_ERROR, "got a 1-D array"},
        {{tr_array(TR_F32, NULL, 2, shape), tr_int(1)}, TR_VALUE_ERROR, "no valid"},
        {{tr_array(TR_F32, data, 2, negative), tr_int(1)}, TR_VALUE_ERROR, "no valid"},
        {{tr_array(TR_VOID, data, 2, shape), tr_int(1)}, TR_VALUE_ERROR, "no valid"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK(failed_with(tr_launch(stamp, cases[i].args, 2, NULL, &error), cases[i].status,
                          cases[i].words));
    CHECK(failed_with(tr_launch(stamp, &array, 1, NULL, &error), TR_TYPE_ERROR, "takes 2"));
    CHECK(data[3] == 0);
    CHECK(!tr_explain(stamp, NULL, 0, &error) && strstr(error.message, "dtype and ndim"));
}

static void test_results(tr_kernel *divide) {
    tr_arg args[] = {tr_int(-7), tr_int(0)}, results[3];
    CHECK(tr_kernel_result_count(divide) == 3);
    CHECK(
        failed_with(tr_launch(divide, args, 2, results, &error), TR_DIVISION_ERROR, "test.py:10:"));
    args[1] = tr_int(2);
    CHECK(tr_launch(divide, args, 2, results, &error) == TR_OK);
    CHECK(results[0].type == TR_I64 && results[0].scalar.i == -4);
    CHECK(results[1].type == TR_F32 && results[1].scalar.f == -3.5);
    CHECK(results[2].type == TR_U8 && results[2].scalar.u == 249);

    char *shown = tr_inspect(divide, NULL, 0, "ir", &error);
    CHECK(shown && strstr(shown, "a // b"));
    free(shown);
    CHECK(!tr_inspect(divide, NULL, 0, "poetry", &error) && error.status == TR_VALUE_ERROR);
}

static void test_module(const tr_options *options) {
    tr_module *module = tr_module_from_text("test.py", text, options, &error);
    CHECK(module && strcmp(tr_module_kernel_name(module, 1), "divide") == 0);
    CHECK(!tr_module_kernel_name(module, 4));
    tr_kernel *stamp = tr_module_kernel(module, "stamp", &error);
    CHECK(stamp && stamp == tr_module_kernel(module, "stamp", &error));
    test_layouts_and_types(stamp);
    test_wrong_arguments(stamp);
    test_adjoint(module);
    test_results(tr_module_kernel(module, "divide", &error));

    CHECK(!tr_module_kernel(module, "absent", &error) && strstr(error.message, "stamp, divide"));
    tr_arg one = tr_int(1);
    tr_status status =
        tr_launch(tr_module_kernel(module, "misspelt", &error), &one, 1, NULL, &error);
    CHECK(failed_with(status, TR_COMPILE_ERROR, "did you mean 'value'?"));
    tr_module_free(module);
}

int main(void) {
    test_module(NULL);
    test_module(&(tr_options){.interpret = true});
    test_module(&(tr_options){.no_disk_cache = true, .threads = 3});
    CHECK(!tr_module_from_text("test.py", text, &(tr_options){.isa = "mmx"}, &error));
    CHECK(!tr_module_from_text("test.py", text, &(tr_options){.threads = -1}, &error));
    CHECK(!tr_module_from_text("test.py", "x = (1,\n", NULL, &error) &&
          strstr(error.message, "test.py:1:5"));
    return 0;
}
