"""Programs that were written after the compiler's rules, and for which none has been changed."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

import math
from typing import Any

import numpy as np
from scipy.spatial import Delaunay

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments, Array
from bench.whole.grids import Field
from bench.whole.neighbours import COMPONENTS, CellList, lattice
from bench.whole.programs import program
from bench.whole.stencils import Nd, Run

SECOND_DIFFERENCE = -205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560


@program(lambda r: {"c": r.random((384, 384, 2), "f4"), "steps": 10}, "c", {"c": 1}, 1e-4)
def gray_scott(c: Any, steps: int) -> Run:
    """Reaction and diffusion on a torus."""
    n, other = c.shape[0], ti.Vector.field(2, float, c.shape)

    @ti.kernel
    def react(old: Field, new: Field):
        for i, j in old:
            own = old[i, j]
            around = old[(i + 1) % n, j] + old[(i - 1) % n, j]
            around += old[i, (j + 1) % n] + old[i, (j - 1) % n]
            rate = own[0] * own[1] ** 2
            change = ti.Vector([0.04 * (1 - own[0]) - rate, rate - 0.1 * own[1]])
            new[i, j] = own + change + ti.Vector([0.16, 0.08]) * (around - 4 * own)

    def run() -> None:
        for _ in range(steps):
            react(c, other)
            react(other, c)

    return run


@program(
    lambda r: {k: 0.1 * r.random((88, 88, 88), "f4") for k in ("u", "old", "speed")} | {"steps": 3},
    "u",
    {},
    1e-4,
)
def seismic(u: Any, old: Any, speed: Any, steps: int) -> Run:
    """Sound in rock, with differences of the eighth order."""
    inside = (4, u.shape[0] - 4)

    @ti.kernel
    def advance(now: Field, before: Field):
        for cell in ti.grouped(ti.ndrange(inside, inside, inside)):
            total = 3 * SECOND_DIFFERENCE[0] * now[cell]
            for axis, d in ti.static(ti.ndrange(3, (1, 5))):
                reach = d * ti.Vector.unit(3, axis, int)
                total += SECOND_DIFFERENCE[d] * (now[cell + reach] + now[cell - reach])
            before[cell] = 2 * now[cell] - before[cell] + speed[cell] * total

    def run() -> None:
        for _ in range(steps):
            advance(u, old)
            advance(old, u)

    return run


@program(lambda r: lattice(r, 150, 2, 0.4, 2), "x v", COMPONENTS, 1e-3, 1e-2)
def boids(x: Any, v: Any, cells: int, steps: int) -> Run:
    """Each bird steers by those within one cell's width."""
    grid, turn = CellList(x, cells), ti.Vector.field(2, float, x.shape)

    @ti.kernel
    def steer():
        for p in x:
            pull, seen = ti.Vector([0.0, 0.0]), 0
            for offset in ti.grouped(ti.ndrange((-1, 2), (-1, 2))):
                c = grid.number(int(x[p]) + offset)
                for k in range(grid.start[c], grid.start[c + 1]):
                    q = grid.order[k]
                    gap = x[q] - x[p]
                    if gap.norm_sqr() < 1:
                        pull += v[q] - v[p] + gap * (0.5 - 0.1 / (gap.norm_sqr() + 0.01))
                        seen += 1
            turn[p] = pull / seen
        for p in x:
            v[p] += 0.1 * turn[p]
            x[p] += 0.01 * v[p]

    def run() -> None:
        for _ in range(steps):
            grid.build()
            steer()

    return run


def triangulation(random: Random) -> Arguments:
    """The points are numbered by strips, as a mesher would leave them."""
    points = random.random((20_000, 2))
    points = points[np.lexsort((points[:, 1], (100 * points[:, 0]).astype(int)))]
    corners = Delaunay(points).simplices
    pairs = np.stack([corners, np.roll(corners, 1, axis=1)], axis=2).reshape(-1, 2)
    ends = np.unique(np.sort(pairs, axis=1), axis=0)[:59_900]
    floats = {"x": points, "q": random.random((len(points), 3)) + np.array([1, 0, 0])}
    return {k: a.astype("f4") for k, a in floats.items()} | {"ends": ends.astype("i4"), "steps": 10}


@program(triangulation, "q", {"x": 1, "q": 1, "ends": 1}, 1e-3)
def finite_volumes(x: Any, q: Any, ends: Any, steps: int) -> Run:
    """Shallow water on an unstructured mesh, with a flux along each edge."""
    change = ti.Vector.field(3, float, q.shape)

    @ti.func
    def flux(state: Field, normal: Field):
        moving = ti.Vector([state[1], state[2]]).dot(normal) / state[0]
        return moving * state + 4.9 * state[0] ** 2 * ti.Vector([0.0, normal[0], normal[1]])

    @ti.kernel
    def advance():
        for e in ends:
            a, b = ends[e]
            normal = x[b] - x[a]
            fastest = ti.sqrt(9.8 * ti.max(q[a][0], q[b][0]) * normal.norm_sqr())
            across = 0.5 * (flux(q[a], normal) + flux(q[b], normal) - fastest * (q[b] - q[a]))
            change[a] -= across
            change[b] += across
        for p in q:
            q[p] += 0.001 * change[p]
            change[p] = [0, 0, 0]

    def run() -> None:
        for _ in range(steps):
            advance()

    return run


@program(
    lambda r: {
        "spin": 2 * r.integers(0, 2, (512, 512), "i4") - 1,
        "luck": r.random((512, 512), "f4"),
    },
    "spin",
    {},
    0,
    1e-3,
)
def ising(spin: Any, luck: Any) -> Run:
    """Metropolis sweeps over a chequerboard. The random numbers are given, to be the peers' too."""
    n = spin.shape[0]

    @ti.kernel
    def sweep(colour: int, beta: float):
        for i, j in spin:
            if (i + j) % 2 == colour:
                around = spin[(i + 1) % n, j] + spin[(i - 1) % n, j]
                around += spin[i, (j + 1) % n] + spin[i, (j - 1) % n]
                if luck[i, j] < ti.exp(-2 * beta * spin[i, j] * around):
                    spin[i, j] = -spin[i, j]

    def run() -> None:
        for k in range(10):
            sweep(k % 2, 0.1 + 0.03 * k)

    return run


def layers(random: Random) -> Arguments:
    shapes = {"x": (64, 600), "w1": (600, 800), "w2": (800, 400), "w3": (400, 100)}
    return {k: random.normal(0, 0.05, s) for k, s in shapes.items()} | {"out": np.zeros((64, 100))}


@program(layers, "out")
def perceptron(x: Array, w1: Array, w2: Array, w3: Array, out: Array) -> Run:
    first, second = np.zeros((len(x), len(w2))), np.zeros((len(x), len(w3)))

    @ti.kernel
    def layer(x: Nd, w: Nd, y: Nd):
        for i, j in y:
            total = 0.01
            for k in range(w.shape[0]):
                total += x[i, k] * w[k, j]
            y[i, j] = ti.max(total, 0.0)

    def run() -> None:
        layer(x, w1, first)
        layer(first, w2, second)
        layer(second, w3, out)

    return run


def sparse_rows(random: Random) -> Arguments:
    rows, entries = 32_768, 524_288
    start = np.concatenate([[0], np.sort(random.integers(0, entries, rows - 1)), [entries]])
    lists = {"start": start.astype("i4"), "column": random.integers(0, rows, entries, "i4")}
    return lists | {"value": random.random(entries), "x": random.random(rows), "y": np.zeros(rows)}


@program(sparse_rows, "y")
def spmv(start: Array, column: Array, value: Array, x: Array, y: Array) -> Run:
    @ti.kernel
    def multiply(start: Nd, column: Nd, value: Nd, x: Nd, y: Nd):
        for i in y:
            total = 0.0
            for k in range(start[i], start[i + 1]):
                total += value[k] * x[column[k]]
            y[i] = total

    return lambda: multiply(start, column, value, x, y)


@program(lambda r: {"z": r.random((2, 2**16))}, "z")
def stockham(z: Array) -> Run:
    """A Fourier transform of radix 2. The rows of `z` are the real and imaginary parts."""
    half, other = z.shape[1] // 2, np.zeros_like(z)
    turns = np.exp(-1j * math.pi * np.arange(half) / half)
    roots = np.array([turns.real, turns.imag])

    @ti.kernel
    def stage(x: Nd, y: Nd, roots: Nd, width: int):
        for p, q in ti.ndrange(half // width, width):
            k, c, s = p * width + q, roots[0, p * width], roots[1, p * width]
            re, im = x[0, k] - x[0, k + half], x[1, k] - x[1, k + half]
            to = 2 * p * width + q
            y[0, to], y[1, to] = x[0, k] + x[0, k + half], x[1, k] + x[1, k + half]
            y[0, to + width], y[1, to + width] = re * c - im * s, re * s + im * c

    def run() -> None:
        for k in range(0, 16, 2):
            stage(z, other, roots, 2**k)
            stage(other, z, roots, 2 ** (k + 1))

    return run


@program(
    lambda r: {k: r.random(40_000) for k in ("data", "radius")} | {"mean": np.zeros(200)}, "mean"
)
def azimuthal(data: Array, radius: Array, mean: Array) -> Run:
    """The mean over each ring, which looks at every point, as NPBench's naive version does."""

    @ti.kernel
    def integrate(data: Nd, radius: Nd, mean: Nd):
        for ring in mean:
            inner, outer = ring / mean.shape[0], (ring + 1) / mean.shape[0]
            total, count = 0.0, 0
            for k in range(data.shape[0]):
                if inner <= radius[k] < outer:
                    total += data[k]
                    count += 1
            mean[ring] = total / count

    return lambda: integrate(data, radius, mean)


@program(
    lambda r: {k: r.integers(0, 1000, (2000, 2000)) for k in ("a", "b", "out")}, "out", None, 0
)
def clipped(a: Array, b: Array, out: Array) -> Run:
    @ti.kernel
    def combine(a: Nd, b: Nd, out: Nd, p: int, q: int, r: int):
        for i, j in out:
            out[i, j] = ti.min(ti.max(a[i, j], 2), 10) * p + b[i, j] * q + r

    return lambda: combine(a, b, out, 4, 3, 9)
