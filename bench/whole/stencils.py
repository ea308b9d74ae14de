"""The stencils, sweeps and tables of NPBench and PolyBench, as plain loops on f64 arrays."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as ti
from bench.harness.problem import Array
from bench.whole.programs import program

Nd: Any = ti.types.ndarray()
Reference: Any = ti.template()
Run = Callable[[], None]


@program(lambda r: {"a": r.random((350, 350)), "b": r.random((350, 350)), "steps": 40}, "a")
def jacobi_2d(a: Array, b: Array, steps: int) -> Run:
    @ti.kernel
    def sweep(u: Nd, new: Nd):
        for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            new[i, j] = 0.2 * (u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i + 1, j] + u[i - 1, j])

    def run() -> None:
        for _ in range(steps):
            sweep(a, b)
            sweep(b, a)

    return run


@program(lambda r: {"a": r.random((40, 40, 40)), "b": r.random((40, 40, 40)), "steps": 50}, "a")
def heat_3d(a: Array, b: Array, steps: int) -> Run:
    @ti.kernel
    def diffuse(u: Nd, new: Nd):
        n = u.shape[0]
        for i, j, k in ti.ndrange((1, n - 1), (1, n - 1), (1, n - 1)):
            twice = 2.0 * u[i, j, k]
            new[i, j, k] = (
                0.125 * (u[i + 1, j, k] - twice + u[i - 1, j, k])
                + 0.125 * (u[i, j + 1, k] - twice + u[i, j - 1, k])
                + 0.125 * (u[i, j, k + 1] - twice + u[i, j, k - 1])
                + u[i, j, k]
            )

    def run() -> None:
        for _ in range(steps):
            diffuse(a, b)
            diffuse(b, a)

    return run


@program(lambda r: {k: r.random((400, 450)) for k in ("ex", "ey", "hz")} | {"steps": 30}, "hz")
def fdtd_2d(ex: Array, ey: Array, hz: Array, steps: int) -> Run:
    @ti.kernel
    def step(ex: Nd, ey: Nd, hz: Nd, source: float):
        n, m = hz.shape[0], hz.shape[1]
        for j in range(m):
            ey[0, j] = source
        for i, j in ti.ndrange((1, n), m):
            ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i, j in ti.ndrange(n, (1, m)):
            ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i, j in ti.ndrange(n - 1, m - 1):
            hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])

    def run() -> None:
        for t in range(steps):
            step(ex, ey, hz, t)

    return run


@program(lambda r: {"a": r.random((400, 400)), "steps": 10}, "a")
def seidel_2d(a: Array, steps: int) -> Run:
    @ti.kernel
    def sweep(u: Nd):
        ti.loop_config(serialize=True)
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                above = u[i - 1, j - 1] + u[i - 1, j] + u[i - 1, j + 1]
                below = u[i + 1, j - 1] + u[i + 1, j] + u[i + 1, j + 1]
                u[i, j] = (above + u[i, j - 1] + u[i, j] + u[i, j + 1] + below) / 9.0

    def run() -> None:
        for _ in range(steps):
            sweep(a)

    return run


@program(
    lambda r: {
        "phi": r.random((132, 132, 60)),
        "rate": r.random((128, 128, 60)),
        "out": np.zeros((128, 128, 60)),
    },
    "out",
)
def hdiff(phi: Array, rate: Array, out: Array) -> Run:
    @ti.func
    def laplacian(u: Reference, i: int, j: int, k: int) -> float:
        return 4.0 * u[i, j, k] - (
            u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k]
        )

    @ti.func
    def limited(flux: float, slope: float) -> float:
        return 0.0 if flux * slope > 0 else flux

    @ti.kernel
    def diffuse(u: Nd, rate: Nd, out: Nd):
        for x, y, k in out:
            i, j = x + 2, y + 2
            middle, own = laplacian(u, i, j, k), u[i, j, k]
            east = limited(laplacian(u, i + 1, j, k) - middle, u[i + 1, j, k] - own)
            west = limited(middle - laplacian(u, i - 1, j, k), own - u[i - 1, j, k])
            north = limited(laplacian(u, i, j + 1, k) - middle, u[i, j + 1, k] - own)
            south = limited(middle - laplacian(u, i, j - 1, k), own - u[i, j - 1, k])
            out[x, y, k] = own - rate[x, y, k] * (east - west + north - south)

    return lambda: diffuse(phi, rate, out)


@program(
    lambda r: (
        {k: r.random((112, 112, 80)) for k in ("tendency", "stage", "old", "c", "d")}
        | {"wind": 0.1 * r.random((113, 112, 80))}
    ),
    "tendency",
)
def vadv(tendency: Array, stage: Array, old: Array, wind: Array, c: Array, d: Array) -> Run:
    @ti.kernel
    def advect(tendency: Nd, u: Nd, old: Nd, wind: Nd, c: Nd, d: Nd):
        levels = u.shape[2]
        for i, j in ti.ndrange(u.shape[0], u.shape[1]):
            for k in range(levels):
                lower, upper, correction, c_below, d_below = 0.0, 0.0, 0.0, 0.0, 0.0
                if k > 0:
                    lower = -0.125 * (wind[i + 1, j, k] + wind[i, j, k])
                    correction -= lower * (u[i, j, k - 1] - u[i, j, k])
                    c_below, d_below = c[i, j, k - 1], d[i, j, k - 1]
                if k < levels - 1:
                    upper = 0.125 * (wind[i + 1, j, k + 1] + wind[i, j, k + 1])
                    correction -= upper * (u[i, j, k + 1] - u[i, j, k])
                scale = 1.0 / (0.15 - lower - upper - c_below * lower)
                c[i, j, k] = upper * scale
                right = 0.15 * old[i, j, k] + tendency[i, j, k] + correction
                d[i, j, k] = (right - d_below * lower) * scale
            above = 0.0
            for back in range(levels):
                k = levels - 1 - back
                above = d[i, j, k] - c[i, j, k] * above
                tendency[i, j, k] = 0.15 * (above - old[i, j, k])

    return lambda: advect(tendency, stage, old, wind, c, d)


@program(lambda r: {k: 0.01 * r.random((121, 121)) for k in "uvp"} | {"steps": 10}, "u v p")
def cavity_flow(u: Array, v: Array, p: Array, steps: int) -> Run:
    n = len(u)
    h, dt, nu = 2 / (n - 1), 1e-4, 0.1
    b, p2, u2, v2 = (np.zeros_like(u) for _ in range(4))

    @ti.kernel
    def source(u: Nd, v: Nd, b: Nd):
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            ux, uy = (u[i, j + 1] - u[i, j - 1]) / (2 * h), (u[i + 1, j] - u[i - 1, j]) / (2 * h)
            vx, vy = (v[i, j + 1] - v[i, j - 1]) / (2 * h), (v[i + 1, j] - v[i - 1, j]) / (2 * h)
            b[i, j] = (ux + vy) / dt - ux * ux - 2 * uy * vx - vy * vy

    @ti.kernel
    def relax(p: Nd, b: Nd, new: Nd):
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            around = p[i, j + 1] + p[i, j - 1] + p[i + 1, j] + p[i - 1, j]
            new[i, j] = 0.25 * around - 0.25 * h * h * b[i, j]
        for i in range(n):
            new[i, n - 1], new[i, 0] = new[i, n - 2], new[i, 1]
        for j in range(n):
            new[0, j], new[n - 1, j] = new[1, j], 0

    @ti.func
    def moved(w: Reference, i: int, j: int, speed: float, rise: float) -> float:
        around = w[i, j + 1] + w[i, j - 1] + w[i + 1, j] + w[i - 1, j] - 4 * w[i, j]
        carried = speed * (w[i, j] - w[i, j - 1]) + rise * (w[i, j] - w[i - 1, j])
        return w[i, j] - dt / h * carried + nu * dt / h**2 * around

    @ti.kernel
    def advance(u: Nd, v: Nd, p: Nd, u2: Nd, v2: Nd):
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            u2[i, j] = moved(u, i, j, u[i, j], v[i, j]) - dt / (2 * h) * (p[i, j + 1] - p[i, j - 1])
            v2[i, j] = moved(v, i, j, u[i, j], v[i, j]) - dt / (2 * h) * (p[i + 1, j] - p[i - 1, j])
        for i, j in u:
            u[i, j], v[i, j] = 1.0 if i == n - 1 else u2[i, j], v2[i, j]

    def run() -> None:
        for _ in range(steps):
            source(u, v, b)
            for _ in range(25):
                relax(p, b, p2)
                relax(p2, b, p)
            advance(u, v, p, u2, v2)

    return run


@program(lambda r: {"u": r.random((200, 200)), "steps": 10}, "u")
def adi(u: Array, steps: int) -> Run:
    n = len(u)
    v, p, q = (np.zeros_like(u) for _ in range(3))
    a, b, d, e = -2.0, 5.0, -1.0, 3.0

    @ti.kernel
    def step(u: Nd, v: Nd, p: Nd, q: Nd):
        for i in range(1, n - 1):
            v[0, i], p[i, 0], q[i, 0] = 1.0, 0.0, 1.0
            for j in range(1, n - 1):
                pivot = a * p[i, j - 1] + b
                right = -d * u[j, i - 1] + (1 + 2 * d) * u[j, i] - d * u[j, i + 1]
                p[i, j], q[i, j] = -a / pivot, (right - a * q[i, j - 1]) / pivot
            v[n - 1, i] = 1.0
            for back in range(1, n - 1):
                j = n - 1 - back
                v[j, i] = p[i, j] * v[j + 1, i] + q[i, j]
        for i in range(1, n - 1):
            u[i, 0], p[i, 0], q[i, 0] = 1.0, 0.0, 1.0
            for j in range(1, n - 1):
                pivot = d * p[i, j - 1] + e
                right = -a * v[i - 1, j] + (1 + 2 * a) * v[i, j] - a * v[i + 1, j]
                p[i, j], q[i, j] = -d / pivot, (right - d * q[i, j - 1]) / pivot
            u[i, n - 1] = 1.0
            for back in range(1, n - 1):
                j = n - 1 - back
                u[i, j] = p[i, j] * u[i, j + 1] + q[i, j]

    def run() -> None:
        for _ in range(steps):
            step(u, v, p, q)

    return run


@program(lambda r: {"image": r.random((1000, 750)), "out": np.zeros((1000, 750))}, "out")
def deriche(image: Array, out: Array) -> Run:
    rows = np.zeros_like(image)

    @ti.kernel
    def smooth(image: Nd, rows: Nd, out: Nd):
        n, m = image.shape[0], image.shape[1]
        for i in range(n):
            y1, y2, x1 = 0.0, 0.0, 0.0
            for j in range(m):
                y1, y2, x1 = 0.2 * image[i, j] - 0.1 * x1 + 0.84 * y1 - 0.6 * y2, y1, image[i, j]
                rows[i, j] = y1
            y1, y2, x1, x2 = 0.0, 0.0, 0.0, 0.0
            for back in range(m):
                j = m - 1 - back
                y1, y2, x1, x2 = 0.18 * x1 - 0.11 * x2 + 0.84 * y1 - 0.6 * y2, y1, image[i, j], x1
                rows[i, j] += y1
        for j in range(m):
            y1, y2, x1 = 0.0, 0.0, 0.0
            for i in range(n):
                y1, y2, x1 = 0.2 * rows[i, j] - 0.1 * x1 + 0.84 * y1 - 0.6 * y2, y1, rows[i, j]
                out[i, j] = y1
            y1, y2, x1, x2 = 0.0, 0.0, 0.0, 0.0
            for back in range(n):
                i = n - 1 - back
                y1, y2, x1, x2 = 0.18 * x1 - 0.11 * x2 + 0.84 * y1 - 0.6 * y2, y1, rows[i, j], x1
                out[i, j] += y1

    return lambda: smooth(image, rows, out)


@program(lambda r: {"path": r.integers(1, 1000, (400, 400), np.int32)}, "path", tolerance=0)
def floyd_warshall(path: Array) -> Run:
    @ti.kernel
    def pass_through(path: Nd, k: int):
        for i, j in path:
            path[i, j] = ti.min(path[i, j], path[i, k] + path[k, j])

    def run() -> None:
        for k in range(len(path)):
            pass_through(path, k)

    return run


@program(
    lambda r: (
        {k: r.integers(0, 4, 1500, np.int32) for k in ("left", "right")}
        | {"cost": np.add.outer(*[np.arange(1500, dtype=np.int32)] * 2)}
    ),
    "cost",
    tolerance=0,
)
def edit_distance(left: Array, right: Array, cost: Array) -> Run:
    @ti.kernel
    def fill(left: Nd, right: Nd, cost: Nd):
        ti.loop_config(serialize=True)
        for i in range(1, cost.shape[0]):
            for j in range(1, cost.shape[1]):
                swap = cost[i - 1, j - 1] + (1 if left[i] != right[j] else 0)
                cost[i, j] = ti.min(swap, ti.min(cost[i - 1, j], cost[i, j - 1]) + 1)

    return lambda: fill(left, right, cost)
