"""Derivatives through sparse fields, against finite differences of the same steps in NumPy."""

import numpy as np
import pytest

import treadle as ti

pytestmark = pytest.mark.not_on_webgpu

N = 32


def make_fields(kind, count):
    level = ti.root.pointer(ti.i, N // 4)
    fields = [ti.field(ti.f64) for _ in range(count)]
    getattr(level, kind)(ti.i, 4).place(*fields)
    loss = ti.field(ti.f64, (), needs_grad=True, needs_dual=True)
    level.lazy_grad()
    level.lazy_dual()
    return level, loss, *fields


def slopes(function, values, step=1e-6):
    moves = step * np.eye(len(values))
    return [(function(values + move) - function(values - move)) / (2 * step) for move in moves]


@ti.kernel
def spread(source: ti.template(), target: ti.template()):
    for i in source:
        target[i] = ti.sin(source[i - 1] + 2 * source[i]) + source[i + 1]


@ti.kernel
def add_up(x: ti.template(), loss: ti.template()):
    for i in x:
        loss[None] += x[i] ** 2 + x[i + 1]


def spread_in_numpy(x, active):
    return active * (np.sin(np.roll(x, 1) + 2 * x) + np.roll(x, -1))


def total_in_numpy(x, active):
    return (active * (x**2 + np.roll(x, -1))).sum()


def start(rng):
    active = np.zeros(N)
    active[8:12] = active[20:24] = 1
    return active, active * rng.uniform(0.5, 1, N)


@pytest.mark.parametrize("last", [pytest.param(11, marks=pytest.mark.cpu_only), 9])
def test_the_gradient_of_reading_an_inactive_cell_activates_it(last, rng):
    """The adjoint does not visit that cell, whether it is in the same block or in the next."""
    _, loss, x = make_fields("bitmasked", 1)
    active, values = start(rng)
    active[last + 1 : 12] = values[last + 1 : 12] = 0
    x.from_numpy(values)
    loss.grad[None] = 1
    add_up.grad(x, loss)
    np.testing.assert_allclose(
        x.grad.to_numpy(), slopes(lambda v: total_in_numpy(v, active), values), atol=1e-8
    )
    x.fill(1)
    assert x.to_numpy().nonzero()[0].tolist() == [*range(8, last + 2), *range(20, 25)]


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind", ["dense", "bitmasked"])
def test_a_tape_goes_back_over_the_cells_that_were_active_then(kind, rng):
    """The fields take turns, so the tape must also bring back their values."""
    ti.init(interpret=kind == "bitmasked")
    _, loss, x, y = make_fields(kind, 2)
    active, values = start(rng)
    x.from_numpy(values)
    with ti.ad.Tape(loss):
        spread(x, y)
        spread(y, x)
        spread(x, y)
        add_up(y, loss)
        x[13] = 1

    def steps(v):
        inactive = v * (1 - active)  # No loop writes these.
        v = spread_in_numpy(spread_in_numpy(v, active), active) + inactive
        return total_in_numpy(spread_in_numpy(v, active), active)

    assert loss[None] == pytest.approx(steps(values))
    expected = np.array(slopes(steps, values))
    np.testing.assert_allclose(x.grad.to_numpy(), expected, atol=1e-7)
    assert x[13] == 1


@pytest.mark.slow
def test_a_grid_that_is_rebuilt_in_each_step(rng):
    level, loss, grid = make_fields("dense", 1)
    x = ti.field(ti.f64, (3, 5), needs_grad=True)

    @ti.kernel
    def deposit(t: ti.i32):
        for p in range(5):
            grid[int(x[t, p])] += x[t, p] ** 2

    @ti.kernel
    def move(t: ti.i32):
        for p in range(5):
            x[t + 1, p] = x[t, p] + 3 * ti.sin(grid[int(x[t, p])])

    def steps(positions):
        total = 0
        for _ in range(2):
            cells = positions.astype(int)
            mass = np.bincount(cells, positions**2, N)
            total += total_in_numpy(mass, np.isin(np.arange(N) // 4, cells // 4))
            positions = positions + 3 * np.sin(mass[cells])
        return total

    x[0, :] = positions = rng.uniform(8, 20, 5)
    with ti.ad.Tape(loss):
        for t in range(2):
            level.deactivate_all()
            deposit(t)
            add_up(grid, loss)
            move(t)
    np.testing.assert_allclose(x.grad[0, :], slopes(steps, positions), rtol=1e-5)


@pytest.mark.cpu_only
def test_forward_mode(rng):
    _, loss, x, y = make_fields("dense", 2)
    active, values = start(rng)
    x.from_numpy(values)
    with ti.ad.FwdMode(loss, x, seed=active):
        spread(x, y)
        add_up(y, loss)
    expected = slopes(lambda v: total_in_numpy(spread_in_numpy(v, active), active), values) @ active
    assert loss.dual[None] == pytest.approx(expected)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ti.deactivate(level, 0)", "cannot undo ti.deactivate"),
        ("loss[None] += x[0] * ti.is_active(level, 1)", "a Tape does not keep it"),
        (
            "for i in x:\n        x[i] *= x[i]\n    for i in x:\n        x[i] *= x[i]",
            "sparse field",
        ),
    ],
)
def test_what_a_tape_refuses(body, message):
    level, loss, x = make_fields("dense", 1)
    kernel = ti.kernel_from_source(f"def f():\n    {body}", {"level": level, "loss": loss, "x": x})
    with pytest.raises(ti.CompileError, match=message), ti.ad.Tape(loss):
        kernel()


@pytest.mark.cpu_only
def test_a_gradient_in_another_tree_is_refused():
    x, loss = ti.field(ti.f64), ti.field(ti.f64, (), needs_grad=True)
    for each in x, x.grad:
        ti.root.pointer(ti.i, 4).dense(ti.i, 4).place(each)
    with pytest.raises(ValueError, match="in the field's level"):
        add_up.grad(x, loss)
