"""Kernels as operators, each beside the same function in the array functions of JAX or PyTorch."""

from typing import NamedTuple

import numpy as np
from support import Arr1

import treadle as ti

Arr2 = ti.types.ndarray(ndim=2)
TARGETS = np.array([2, 0, 2, 1, 0], np.int32)


class Case(NamedTuple):
    """`shapes` are those of the inputs that have derivatives. `outs` are shapes too."""

    kernel: object
    reference: object
    shapes: list
    outs: list
    aliases: dict | None = None
    constants: tuple = ()  # The first inputs.
    params: dict | None = None

    def inputs(self, seed=0):
        random = np.random.default_rng(seed)
        return [random.uniform(0.5, 1.5, shape) for shape in self.shapes]


@ti.kernel
def chain(x: Arr1, y: Arr1, gain: ti.f64, out: Arr1):
    for i in x:
        out[i] = gain * ti.sin(x[i] * y[i]) + x[i] ** 2 * gain**2


@ti.kernel
def scatter(targets: Arr1, values: Arr1, out: Arr1):
    for i in targets:
        out[targets[i]] += values[i] * values[targets[i]]


@ti.kernel
def in_place(v: Arr1, rate: ti.f64, drive: Arr1, old: Arr1):
    for i in v:
        old[i] = v[i] * drive[i]
        v[i] = ti.tanh(v[i] * rate) + drive[i]
        v[i] *= v[i]


@ti.kernel
def reads_back(x: Arr1, middle: Arr1, total: ti.types.ndarray(ndim=0)):
    for i in x:
        middle[i] += ti.exp(x[i])
    for i in range(1, x.shape[0]):
        total[None] += middle[i - 1] * middle[i]


@ti.kernel
def recurs(x: Arr1, steps: ti.i32, out: Arr1, power: ti.template()):
    for i in x:
        y = x[i]
        for _ in range(steps):
            y = ti.sin(y) * x[i] ** power
        out[i] = y


@ti.kernel
def product(a: Arr2, b: Arr2, out: Arr2):
    for i, j in out:
        for k in range(b.shape[0]):
            out[i, j] += a[i, k] * b[k, j]


@ti.kernel
def shifts(x: Arr1, gain: Arr1):
    ti.loop_config(serialize=True)
    for i in range(1, x.shape[0] - 1):
        x[i] = x[i - 1] * x[i + 1] * gain[0]


def _shifts(xp, x, gain):
    first = x[0] * x[2] * gain[0]
    return [xp.stack([x[0], first, first * x[3] * gain[0], x[3]])]


def _scatter(xp, values):
    terms = [values[i] * values[int(target)] for i, target in enumerate(TARGETS)]
    return [xp.stack([terms[1] + terms[4], terms[3], terms[0] + terms[2]])]


CASES = {
    "chain": Case(
        chain, lambda xp, x, y, g: [g * xp.sin(x * y) + x**2 * g**2], [(3,), (3,), ()], [(3,)]
    ),
    "scatter": Case(scatter, _scatter, [(5,)], [(3,)], constants=(TARGETS,)),
    "in place": Case(
        in_place,
        lambda xp, v, rate, drive: [v * drive, (xp.tanh(v * rate) + drive) ** 2],
        [(3,), (1,), (3,)],
        [(3,), (3,)],
        {0: 1},
    ),
    "reads back": Case(
        reads_back, lambda xp, x: [xp.exp(x), xp.exp(x[1:] + x[:-1]).sum()], [(4,)], [(4,), ()]
    ),
    "recurs": Case(
        recurs,
        lambda xp, x: [xp.sin(xp.sin(xp.sin(x) * x**2) * x**2) * x**2],
        [(3,)],
        [(3,)],
        params={"steps": 3, "power": 2},
    ),
    "product": Case(product, lambda xp, a, b: [a @ b], [(2, 3), (3, 2)], [(2, 2)]),
    "serial": Case(shifts, _shifts, [(4,), (1,)], [(4,)], {0: 0}),
}


@ti.kernel
def compact(x: Arr1, count: Arr1, out: Arr1):
    """On several threads, the order of the results differs from run to run."""
    for i in x:
        out[ti.atomic_add(count[0], 1)] = ti.sqrt(x[i]) ** 2
