"""Programs whose gradients other systems refuse or get wrong, under a Tape and in forward mode.

Each has a model in plain Python, whose central differences are the expected gradient.
"""

import numpy as np
import pytest
from gradient_support import field, loss_field

import treadle as ti

pytestmark = pytest.mark.slow

X = np.array([0.3, -0.7, 1.1, 0.5, 1.9, -1.4])
N = len(X)
PROGRAMS = {}


def program(model):
    def add(text):
        PROGRAMS[text.__name__] = text, model
        return text

    return add


def iterated(step, value, count):
    for _ in range(count):
        value = step(value)
    return value


def summing(x, loss):
    @ti.kernel
    def add_squares():
        for i in x:
            loss[None] += x[i] ** 2

    return add_squares


@program(lambda x: (np.sin(np.sin(x)) ** 2).sum())
def in_place(x, loss):
    @ti.kernel
    def step():
        for i in x:
            x[i] = ti.sin(x[i])

    step()
    step()
    summing(x, loss)()


@program(lambda x: sum((np.sin(k * x) ** 2).sum() for k in (1, 2, 3)))
def reused_buffer(x, loss):
    buffer = field(X)
    add = summing(buffer, loss)

    @ti.kernel
    def step(k: ti.f64):
        for i in x:
            buffer[i] = ti.sin(k * x[i])

    for k in 1, 2, 3:
        step(k)
        add()


@program(lambda x: (np.prod(x.reshape(3, 2), 0) ** 2 * [0, 4]).sum())
def product_with_a_zero(x, loss):
    products = field([0.0, 2.0])

    @ti.kernel
    def multiply():
        for i in x:
            products[i % 2] *= x[i]

    multiply()
    summing(products, loss)()


@program(lambda x: (x**2).sum() + 2 * N * 0.25 + (x**2).sum())
def fills(x, loss):
    y = field(X)
    add = summing(y, loss)
    y.copy_from(x)
    add()
    y.fill(0.5)
    add()
    y.copy_from(x)
    x.from_numpy(X)
    add()
    y.fill(0.5)
    add()


@program(lambda x: (x**2).sum() + (x[1:] ** 2).sum())
def write_from_python(x, loss):
    add = summing(x, loss)
    add()
    x[0] = 0
    add()


@program(lambda x: (x[:3] ** 3).sum())
def changing_integer_field(x, loss):
    at = ti.field(int, ())

    @ti.kernel
    def step():
        loss[None] += x[at[None]] ** 3
        at[None] += 1

    for _ in range(3):
        step()


@program(lambda x: (np.exp(x[x > 0]) ** 2).sum())
def atomic_counter(x, loss):
    count, packed = ti.field(int, ()), field(0 * X)

    @ti.kernel
    def pack():
        for i in x:
            if x[i] > 0:
                packed[ti.atomic_add(count[None], 1)] = ti.exp(x[i])

    pack()
    summing(packed, loss)()


@program(lambda x: np.sin(x).max() ** 2)
def atomic_max(x, loss):
    most = field([-9.0])

    @ti.kernel
    def find():
        for i in x:
            ti.atomic_max(most[0], ti.sin(x[i]))

    find()
    summing(most, loss)()


@program(lambda x: sum(iterated(lambda v: np.sin(v) + 0.01 * x, x, n).sum() for n in (5, 40, 900)))
def inner_loop_that_carries(x, loss):
    @ti.kernel
    def run(trips: int):
        for i in x:
            v = x[i]
            for _ in range(trips):
                v = ti.sin(v) + 0.01 * x[i]
            loss[None] += v

    for trips in 5, 40, 900:
        run(trips)


@program(lambda x: sum(iterated(np.cos, x[0], k) ** 2 for k in range(N)))
def serial_recurrence(x, loss):
    @ti.kernel
    def run():
        ti.loop_config(serialize=True)
        for i in range(N - 1):
            x[i + 1] = ti.cos(x[i])

    run()
    summing(x, loss)()


def grown(v):
    while abs(v) < 20:
        v = v * 1.5 + np.sin(v)
        if v < -6:
            break
    return v


@program(lambda x: sum(map(grown, x)))
def while_and_break(x, loss):
    @ti.kernel
    def run():
        for i in x:
            v = x[i]
            while abs(v) < 20:
                v = v * 1.5 + ti.sin(v)
                if v < -6:
                    break
            loss[None] += v

    run()


@program(lambda x: (x / np.sqrt((x**2).sum())) @ np.arange(N))
def statements_between_loops(x, loss):
    @ti.kernel
    def run():
        total = ti.f64(0)
        for i in x:
            total += x[i] ** 2
        length = ti.sqrt(total)
        for i in x:
            loss[None] += i * x[i] / length

    run()


@program(lambda x: (x**3).sum())
def kernel_with_a_result(x, loss):
    @ti.kernel
    def run() -> int:
        for i in x:
            loss[None] += x[i] ** 3
        return 7

    assert run() == 7


@program(lambda x: np.where(x > 0, np.sqrt(abs(x)), x).sum())
def guarded_square_root(x, loss):
    @ti.kernel
    def run():
        for i in x:
            loss[None] += ti.select(x[i] > 0, ti.sqrt(x[i]), x[i])

    run()


@program(lambda x: np.linalg.svd([x[:3], x[3:], [1, 2, 4]])[1] @ [1, 2, 3])
def singular_values(x, loss):
    @ti.kernel
    def run():
        _, sizes, _ = ti.svd(ti.Matrix([[x[0], x[1], x[2]], [x[3], x[4], x[5]], [1, 2, 4]]), ti.f64)
        loss[None] += sizes[0, 0] + 2 * sizes[1, 1] + 3 * abs(sizes[2, 2])

    run()


@program(lambda x: (np.round(3.1 * x) * np.tan(x))[x > -1].sum())
def round_tan_and_continue(x, loss):
    @ti.kernel
    def run():
        for i in x:
            if x[i] <= -1:
                continue
            loss[None] += ti.round(3.1 * x[i]) * ti.tan(x[i])

    run()


def central_differences(model):
    return np.array([(model(X + step) - model(X - step)) / 2e-6 for step in 1e-6 * np.eye(N)])


@pytest.mark.parametrize("name", PROGRAMS)
def test_both_modes_agree_with_finite_differences(name):
    text, model = PROGRAMS[name]
    ti.init(default_fp=ti.f64)
    x, loss, expected = field(X), loss_field(), central_differences(model)
    with ti.ad.Tape(loss):
        text(x, loss)
    assert loss[None] == pytest.approx(model(X))
    np.testing.assert_allclose(x.grad.to_numpy(), expected, rtol=1e-6, atol=1e-7)

    x, loss, seed = field(X), loss_field(), np.arange(1.0, N + 1)
    with ti.ad.FwdMode(loss, x, list(seed)):
        text(x, loss)
    assert loss.dual[None] == pytest.approx(expected @ seed, rel=1e-6)


def test_the_adjoint_sees_the_draws_of_its_own_call():
    x, y, loss = field(X), field(0 * X), loss_field()

    @ti.kernel
    def add_noisy():
        for i in x:
            y[i] += x[i] * ti.random(ti.f64)

    with ti.ad.Tape(loss):
        add_noisy()
        add_noisy()
        summing(y, loss)()
    np.testing.assert_allclose(x.grad.to_numpy(), 2 * y.to_numpy() ** 2 / X)
