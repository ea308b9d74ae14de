"""Fluids and linear solvers on regular grids."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

from typing import Any

import numpy as np

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments
from bench.whole.programs import program
from bench.whole.stencils import Run

Field: Any = ti.template()
WAYS = (0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)
WEIGHTS = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4
OPPOSITE = 0, 3, 4, 1, 2, 7, 8, 5, 6


def channel(random: Random) -> Arguments:
    i, j = np.indices((400, 200))
    wall = (np.hypot(i - random.uniform(80, 120), j - 100) < 20) | (i % 399 == 0) | (j % 199 == 0)
    f = np.array(WEIGHTS) * random.uniform(0.95, 1.05, (400, 200, 9))
    return {"f": f.astype("f4"), "wall": wall.astype("i4"), "steps": 10}


@program(channel, "f", {"f": 1}, 1e-5)
def lattice_boltzmann(f: Any, wall: Any, steps: int) -> Run:
    """D2Q9, pulling from the neighbours and bouncing back at walls."""
    other = ti.Vector.field(9, float, f.shape)

    @ti.kernel
    def step(old: Field, new: Field):
        for i, j in old:
            if wall[i, j] == 0:
                pulled, u = ti.Vector.zero(float, 9), ti.Vector([0.0, 0.0])
                for k in ti.static(range(9)):
                    if wall[i - WAYS[k][0], j - WAYS[k][1]] == 0:
                        pulled[k] = old[i - WAYS[k][0], j - WAYS[k][1]][k]
                    else:
                        pulled[k] = old[i, j][OPPOSITE[k]]
                    u += pulled[k] * ti.Vector(WAYS[k])
                rho = pulled.sum()
                u /= rho
                for k in ti.static(range(9)):
                    along = u.dot(ti.Vector(WAYS[k]))
                    rest = WEIGHTS[k] * rho * (1 + 3 * along + 4.5 * along**2 - 1.5 * u.norm_sqr())
                    new[i, j][k] = pulled[k] + 1.6 * (rest - pulled[k])

    def run() -> None:
        for _ in range(steps):
            step(f, other)
            step(other, f)

    return run


def poisson(random: Random, side: int, steps: int) -> Arguments:
    source = np.pad(random.normal(0, 1, (side - 2,) * 2), 1).astype("f4")
    return {"u": np.zeros_like(source), "source": source, "steps": steps}


@program(lambda r: poisson(r, 513, 3), "u", {}, 1e-2)
def multigrid(u: Any, source: Any, steps: int) -> Run:
    """V-cycles with a red-black smoother."""
    sides = [(u.shape[0] - 1 >> level) + 1 for level in range(1, 7)]
    us, fs = ([first] + [ti.field(float, (n, n)) for n in sides] for first in (u, source))

    @ti.kernel
    def smooth(u: Field, f: Field, colour: int):
        for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            if (i + j) % 2 == colour:
                u[i, j] = 0.25 * (f[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    @ti.kernel
    def restrict(u: Field, f: Field, coarse_u: Field, coarse_f: Field):
        for a, b in ti.ndrange((1, coarse_f.shape[0] - 1), (1, coarse_f.shape[1] - 1)):
            i, j = 2 * a, 2 * b
            around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
            coarse_u[a, b], coarse_f[a, b] = 0, 2 * (f[i, j] + around - 4 * u[i, j])

    @ti.kernel
    def prolong(u: Field, coarse: Field):
        for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            a, b, c, d = i // 2, j // 2, (i + 1) // 2, (j + 1) // 2
            u[i, j] += 0.25 * (coarse[a, b] + coarse[c, b] + coarse[a, d] + coarse[c, d])

    def relax(level: int, times: int) -> None:
        for _ in range(times):
            smooth(us[level], fs[level], 0)
            smooth(us[level], fs[level], 1)

    def run() -> None:
        for _ in range(steps):
            for level in range(6):
                relax(level, 2)
                restrict(us[level], fs[level], us[level + 1], fs[level + 1])
            relax(6, 20)
            for level in reversed(range(6)):
                prolong(us[level], us[level + 1])
                relax(level, 2)

    return run


@program(lambda r: poisson(r, 384, 50), "u", {}, 2e-2)
def conjugate_gradients(u: Any, source: Any, steps: int) -> Run:
    n = u.shape[0]
    r, p, q = (ti.field(float, u.shape) for _ in range(3))

    @ti.kernel
    def multiply():
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            q[i, j] = 4 * p[i, j] - p[i - 1, j] - p[i + 1, j] - p[i, j - 1] - p[i, j + 1]

    @ti.kernel
    def dot(a: Field, b: Field) -> float:
        total = 0.0
        for i, j in a:
            total += a[i, j] * b[i, j]
        return total

    @ti.kernel
    def descend(alpha: float):
        for i, j in u:
            u[i, j] += alpha * p[i, j]
            r[i, j] -= alpha * q[i, j]

    @ti.kernel
    def turn(beta: float):
        for i, j in p:
            p[i, j] = r[i, j] + beta * p[i, j]

    def run() -> None:
        r.copy_from(source)
        p.copy_from(source)
        square = dot(r, r)
        for _ in range(steps):
            multiply()
            descend(square / dot(p, q))
            square, before = dot(r, r), square
            turn(square / before)

    return run


def eddies(random: Random) -> Arguments:
    i, j = np.indices((384, 384)) / 30 + random.uniform(0, 6)
    flow = 2 * np.stack([np.sin(j) + np.cos(i / 2), np.cos(i)], axis=-1)
    return {"flow": flow.astype("f4"), "dye": random.random((384, 384, 3), "f4"), "steps": 3}


@program(eddies, "flow dye", {"flow": 1, "dye": 1}, 1e-3)
def stable_fluids(flow: Any, dye: Any, steps: int) -> Run:
    """Semi-Lagrangian advection, and a projection by Jacobi's method. Edges are clamped."""
    n = flow.shape[0]
    new_flow, new_dye = ti.Vector.field(2, float, (n, n)), ti.Vector.field(3, float, (n, n))
    divergence, p, p2 = (ti.field(float, (n, n)) for _ in range(3))

    @ti.func
    def at(f: Field, i: int, j: int):
        return f[ti.max(0, ti.min(n - 1, i)), ti.max(0, ti.min(n - 1, j))]

    @ti.func
    def sample(f: Field, place: Field):
        i, j = ti.floor(place[0], int), ti.floor(place[1], int)
        s, t = place[0] - i, place[1] - j
        low = at(f, i, j) + s * (at(f, i + 1, j) - at(f, i, j))
        high = at(f, i, j + 1) + s * (at(f, i + 1, j + 1) - at(f, i, j + 1))
        return low + t * (high - low)

    @ti.kernel
    def advect():
        for i, j in flow:
            place = ti.Vector([i, j]) - flow[i, j]
            new_flow[i, j], new_dye[i, j] = sample(flow, place), sample(dye, place)
        for i, j in flow:
            across = at(new_flow, i + 1, j)[0] - at(new_flow, i - 1, j)[0]
            divergence[i, j] = 0.5 * (
                across + at(new_flow, i, j + 1)[1] - at(new_flow, i, j - 1)[1]
            )
            p[i, j] = 0

    @ti.kernel
    def relax(old: Field, new: Field):
        for i, j in old:
            around = at(old, i - 1, j) + at(old, i + 1, j) + at(old, i, j - 1) + at(old, i, j + 1)
            new[i, j] = 0.25 * (around - divergence[i, j])

    @ti.kernel
    def project():
        for i, j in flow:
            slope = ti.Vector(
                [at(p, i + 1, j) - at(p, i - 1, j), at(p, i, j + 1) - at(p, i, j - 1)]
            )
            flow[i, j], dye[i, j] = new_flow[i, j] - 0.5 * slope, new_dye[i, j]

    def run() -> None:
        for _ in range(steps):
            advect()
            for _ in range(15):
                relax(p, p2)
                relax(p2, p)
            project()

    return run
