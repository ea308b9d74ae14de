"""What Python code does under a Tape gives the right gradient, or is refused."""

import math

import numpy as np
import pytest
from gradient_support import Any, field, loss_field

import treadle as ti

X = np.array([0.3, -0.7, 1.1, 0.5])


@ti.kernel
def add_squares(x: Any, loss: Any):
    for i in x:
        loss[None] += x[i] ** 2


@ti.kernel
def spoil(x: Any):
    for i in x:
        x[i] = 9


def run(text, x):
    wanted = {"needs_grad": True, "needs_dual": True}
    v = ti.Vector.field(2, ti.f64, 2, **wanted)
    s = ti.Struct.field({"a": ti.f64, "b": ti.f64, "c": ti.types.vector(2, ti.f64)}, 2, **wanted)
    exec(text, {"x": x, "v": v, "s": s, "math": math, "np": np, "ti": ti, "third": 1 / 3})


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize(
    "text",
    [
        "x[0] = math.sin(x[1])",
        "x[0] += math.exp(2 * x[1])",
        "a = math.sin(x[1])\nx[0] = a",
        "a = x[1]\nx[0] = float(a)",
        "x[0] = np.sin(x[1])",
        "x[0] = x[1] % 2",
        "x[0] = v[0].norm()",
        "a = v[0] * 2\nv[1] = a",
        "v[0] = ti.Vector([x[0], x[1]])",
        "v[0] = list(v[1])",
        "x[0:2] = x[2:4]",
        "x.fill(math.sin(x[1]))",
        "x.from_numpy(np.array([x[1]] * 4))",
        "s[0].a = math.sin(s[1].b)",
    ],
)
def test_a_lost_derivative_is_refused(text, mode):
    x, loss = field(X), loss_field()
    opened = ti.ad.Tape(loss) if mode == "reverse" else ti.ad.FwdMode(loss, x, [1, 2, 3, 4])
    with pytest.raises(RuntimeError, match="derivative was lost at <string>:1"), opened:
        run(text, x)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x[0], x[1] = x[1], x[0]", 2 * X),
        ("x[0], x[1] = third, x[0]", 2 * X * [1, 0, 1, 1]),
        ("x[0] = np.float64(2) * x[0] + np.int32(1) * x[0]", 2 * X * [9, 1, 1, 1]),
        ("assert (np.ones(2) * x[0]).tolist() == [0.3, 0.3]", 2 * X),
        ("x.fill(x[1])", 8 * X * [0, 1, 0, 0]),
        ("for i in range(4): x[i] = max(x[i], third)", 2 * X * [0, 0, 1, 1]),
        ("print(x[1], f'{x[2]:.1f}', v[0])\nx[0] = third", 2 * X * [0, 1, 1, 1]),
        ("math.sin(x[1])\nx[0] = 0.25\nx[2] *= 2", 2 * X * [0, 1, 4, 1]),
        ("x[0] = ti.ad.no_grad(lambda: math.sin(x[1]))()", 2 * X * [0, 1, 1, 1]),
        ("v[0].x = x[0]\nv[0].x *= 2\nx[0] = v[0].x", 2 * X * [4, 1, 1, 1]),
        ("s[0].a = x[0]\ns[0].a *= 2\nx[0] = s[0].a", 2 * X * [4, 1, 1, 1]),
    ],
)
def test_python_code_that_loses_nothing(text, expected):
    x, loss = field(X), loss_field()
    with ti.ad.Tape(loss):
        run(text, x)
        add_squares(x, loss)
    np.testing.assert_allclose(x.grad.to_numpy(), expected, rtol=1e-12)


@pytest.mark.parametrize("write", [spoil, lambda x: x.fill(9), lambda x: x.__setitem__(1, 9)])
def test_a_rule_may_overwrite_what_earlier_kernels_read(write):
    x, calls, loss = field(X), field(np.zeros(1)), loss_field()
    nothing = ti.ad.grad_replaced(lambda: None)

    @ti.ad.grad_for(nothing)
    def _():
        write(x)
        calls[0] += 1

    with ti.ad.Tape(loss):
        add_squares(x, loss)
        nothing()
        nothing()
    np.testing.assert_allclose(x.grad.to_numpy(), 2 * X, rtol=1e-12)
    assert np.array_equal(x.to_numpy(), X) and calls[0] == 2
