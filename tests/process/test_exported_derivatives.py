"""Derivatives through the command, and exported to C."""

import subprocess

import pytest
from exported import STRICT, run
from support import run_command

pytestmark = pytest.mark.cpu_only

KERNELS = """
import treadle as ti

Floats = ti.types.ndarray(ti.f64, ndim=1)

@ti.func
def step(x):
    return 1.0 if x > 0 else 0.0

@ti.ad.jvp_for(step)
def _(x, d_x):
    return 0.5 * d_x

@ti.kernel
def smooth(x: Floats, rate: ti.f64, y: Floats):
    total = ti.f64(0)
    for i in x:
        total += step(x[i])
    for i in range(1, x.shape[0]):
        y[i] = rate * x[i - 1] * x[i] + total

@ti.kernel
def square(x: Floats):
    for i in x:
        x[i] *= x[i]
"""

PROGRAM = r"""
#include "model.h"
#include <stdio.h>
int main(void) {
    double x[] = {1, 2, 3}, y[3] = {0}, x_grad[3] = {0}, y_grad[] = {1, 1, 1}, rate_grad = 0;
    const int64_t n[] = {3}, less[] = {2};
    tr_error error;
    if (model_smooth_grad(x, n, 0, 10, y, n, 0, x_grad, n, 0, &rate_grad, y_grad, n, 0, &error))
        return puts(error.message);
    printf("%g %g %g, %g\n", x_grad[0], x_grad[1], x_grad[2], rate_grad);
    double ones[] = {1, 1, 1};
    if (model_square_grad_from_inputs(x, n, 0, ones, n, 0, &error)) return puts(error.message);
    if (model_square_dual(x, n, 0, ones, n, 0, &error)) return puts(error.message);
    printf("%g %g\n", x[2], ones[2]);
    printf("%d ", model_square_dual(x, n, 0, ones, less, 0, &error) == TR_INDEX_ERROR);
    printf("%d\n", model_smooth_grad(x, n, 0, 1, x, n, 0, x_grad, n, 0, &rate_grad, y_grad, n, 0,
                                     &error) == TR_VALUE_ERROR);
    return 0;
}
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(KERNELS)
    return tmp_path / "model.py"


@pytest.mark.slow
def test_derivatives_are_exported(model, tmp_path, capfd):
    wanted = ["smooth.grad(x, rate, y)", "square.grad_from_inputs", "square.dual"]
    flags = [f"--with={name}" for name in wanted]
    assert run_command(capfd, "build", model, "-o", tmp_path, *flags) == (0, "", "")
    (tmp_path / "main.c").write_text(PROGRAM)
    command = ["cc", *STRICT, "-fopenmp", "main.c", "model.c", "-lm", "-o", "main"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert run(tmp_path / "main") == "21 41 21, 8\n9 36\n1 1\n"


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("smooth.dual(x, y).grad_from_inputs", 0, "x.dual.grad"),
        ("square.grad", 1, "overwritten"),
        ("square.slope", 2, "only with .grad"),
        ("square.grad(z)", 2, "no parameter 'z'"),
        ("square.grad(x", 2, "must end in"),
    ],
)
def test_a_suffix_names_a_derivative(model, name, status, words, capfd):
    found, output, errors = run_command(capfd, "show", model, name)
    assert found == status and words in output + errors
