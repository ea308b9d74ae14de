"""kernel.grad, and ti.ad.FwdMode."""

import numpy as np
import pytest
from gradient_support import Any, field, loss_field

import treadle as ti

X = np.array([0.3, -0.7, 1.1])


@ti.kernel
def product(a: Any, b: Any, out: Any):
    for i in out:
        out[i] = a[i] * b[i]


def ndarray(values, **options):
    made = ti.ndarray(ti.f64, len(values), **options)
    made.from_numpy(values)
    return made


def close(array, expected):
    np.testing.assert_allclose(array.to_numpy(), expected, rtol=1e-12)


def test_a_load_adds_and_a_store_consumes():
    a, b, out = field(X), ndarray(X + 1, needs_grad=True), field(X)
    product(a, b, out)
    a.grad.fill(10)
    out.grad.fill(2)
    product.grad(a, out=out, b=b)
    close(a.grad, 10 + 2 * (X + 1))
    close(b.grad, 2 * X)
    close(out.grad, 0)
    close(out, X * (X + 1))


def test_a_method_has_an_adjoint_that_can_be_read():
    @ti.data_oriented
    class Body:
        def __init__(self):
            self.x, self.energy = field(X), loss_field()

        @ti.kernel
        def measure(self, factor: ti.f64):
            for i in self.x:
                self.energy[None] += factor * ti.sin(self.x[i])

    body = Body()
    body.energy.grad[None] = 1
    body.measure.grad(2)
    Body.measure.grad(body, 3)
    close(body.x.grad, 5 * np.cos(X))
    close(body.energy.grad, 1)
    assert "cos" in body.measure.grad.inspect(2) and "sin" not in body.measure.grad.inspect(2)
    assert "for i in self.x" in body.measure.grad.explain(2)


def test_an_annotation_makes_a_parameter_constant():
    @ti.kernel
    def scale(a: Any, b: ti.types.ndarray(needs_grad=False), out: Any):
        for i in out:
            out[i] = a[i] * b[i]

    a, out = ndarray(X, needs_grad=True), ndarray(X, needs_grad=True)
    out.grad.fill(1)
    scale.grad(a, a, out)
    close(a.grad, X)
    with ti.ad.Tape() as tape:
        scale(a, a, out)
    out.grad.fill(3)
    tape.grad()
    close(a.grad, 3 * X)


def test_an_adjoint_whose_values_were_overwritten_asks_for_a_tape():
    x = field(X)
    with pytest.raises(ti.CompileError, match="Tape"):
        product.grad(x, x, x)


def test_a_kernel_reaches_the_gradient_of_an_ndarray():
    @ti.func
    def descend(array, i):
        array[i] -= 0.5 * array.grad[i]

    @ti.kernel
    def step(x: Any):
        for i in x.grad:
            descend(x, i)
            x.grad[i] = i

    for x in ndarray(X, needs_grad=True), ndarray(X, needs_grad=True), field(X):
        x.grad.fill(4)
        step(x)
        close(x, X - 2)
        close(x.grad, [0, 1, 2])
    for constant in ndarray(X), X.copy():
        with pytest.raises(TypeError, match="'x' has no grad"):
            step(constant)


def test_forward_mode_leaves_results_and_clears_its_seed():
    x, y, array = field(X), field(X), ndarray(X, needs_dual=True)
    y.dual.fill(5)
    array.dual.fill(5)
    with ti.ad.FwdMode([y, array], x, seed=[1, 0, 2]):
        product(x, y, array)
        product(array, x, y)
        array[2] = 1
    close(array.dual, [X[0], 0, 0])
    close(y.dual, 2 * X**2 * [1, 0, 2])
    close(x.dual, 0)


def test_forward_mode_in_place_and_through_marked_functions():
    x = field([3.0])
    square = ti.ad.grad_replaced(lambda: product(x, x, x))
    ti.ad.grad_for(square)(lambda: None)
    with ti.ad.FwdMode(x, x):
        square()
        ti.ad.no_grad(product)(x, x, x)
    assert (x[0], x.dual[0]) == (81, 6)


def test_forward_mode_refuses_what_it_cannot_seed():
    x, plain = field(X), field(X, needs_grad=False)
    for error, message, arguments in [
        (RuntimeError, "needs a seed", (x, x)),
        (ValueError, "the seed has 2", (x, x, [1, 2])),
        (RuntimeError, "needs_dual=True", (plain, x, [1, 2, 3])),
        (TypeError, "must be a field", (x, X, [1, 2, 3])),
    ]:
        with pytest.raises(error, match=message), ti.ad.FwdMode(*arguments):
            pass
