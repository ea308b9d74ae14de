"""Numba versions. Each is built with and without fastmath, and serial, parallel or both.

Constants and scalars are cast to f32, because a Python float would make Numba compute in f64.
Indices loaded from memory are cast to unsigned, which spares the test for a negative one.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange

from bench.harness.jit import THREADS, build, share
from bench.harness.problem import Array, Problem, parameters
from bench.harness.variant import Function, Variant, convert_frames, host_variant
from bench.single import fresh
from bench.single.fresh import as_numba

f32, u32 = np.float32, np.uint32
BUILDS: dict[str, dict[str, Function]] = {}


def solves(task: str, modes: str = "serial parallel") -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        builds = BUILDS.setdefault(task, {})
        for mode in modes.split():
            name = f"{function.__name__} {mode}"
            builds[name] = build(function, mode == "parallel", fastmath=False)
            builds[f"{name} fastmath"] = build(function, mode == "parallel", fastmath=True)
        return function

    return add


def variants(task: str, problem: Problem) -> dict[str, Variant]:
    frames = convert_frames(problem)
    if row := fresh.find(task):
        return {
            mode: host_variant(
                as_numba.build(row, mode == "parallel"), list(frames[0]), frames, problem
            )
            for mode in ("serial", "parallel")
        }
    return {
        name: host_variant(function, parameters(function), frames, problem)
        for name, function in BUILDS.get(task, {}).items()
    }


@numba.njit(inline="always")
def merge(copies: Array, out: Array) -> None:
    for b in range(len(out)):
        out[b] = copies[0, b]
    for thread in range(1, THREADS):
        for b in range(len(out)):
            out[b] += copies[thread, b]


@solves("triad")
def triad(a: float, x: Array, y: Array, out: Array) -> None:
    for i in prange(len(x)):
        out[i] = f32(a) * x[i] + y[i]


@solves("axpy")
def axpy(a: float, x: Array, y: Array) -> None:
    for i in prange(len(x)):
        y[i] += f32(a) * x[i]


@solves("maths")
def maths(x: Array, out: Array) -> None:
    for i in prange(len(x)):
        out[i] = math.sqrt(x[i]) + math.sin(x[i])


@solves("activation")
def activation(x: Array, out: Array) -> None:
    for i in prange(len(x)):
        v = x[i]
        if v < f32(0):
            out[i] = math.exp(v) - f32(1)
        elif v < f32(1):
            out[i] = v
        else:
            out[i] = f32(0.5) * v + f32(0.5)


@solves("hodgkin_huxley")
def hodgkin_huxley(
    v: Array,
    m: Array,
    h: Array,
    n: Array,
    current: Array,
    dt: float,
    v_next: Array,
    m_next: Array,
    h_next: Array,
    n_next: Array,
) -> None:
    one, step = f32(1), f32(dt)
    for i in prange(len(v)):
        u = v[i]
        alpha_m = f32(0.1) * (u + f32(40)) / (one - math.exp(-(u + f32(40)) / f32(10)))
        beta_m = f32(4) * math.exp(-(u + f32(65)) / f32(18))
        alpha_h = f32(0.07) * math.exp(-(u + f32(65)) / f32(20))
        beta_h = one / (one + math.exp(-(u + f32(35)) / f32(10)))
        alpha_n = f32(0.01) * (u + f32(55)) / (one - math.exp(-(u + f32(55)) / f32(10)))
        beta_n = f32(0.125) * math.exp(-(u + f32(65)) / f32(80))
        sodium = f32(120) * m[i] * m[i] * m[i] * h[i] * (u - f32(50))
        potassium = f32(36) * n[i] * n[i] * n[i] * n[i] * (u + f32(77))
        leak = f32(0.3) * (u + f32(54.4))
        v_next[i] = u + step * (current[i] - sodium - potassium - leak)
        m_next[i] = m[i] + step * (alpha_m * (one - m[i]) - beta_m * m[i])
        h_next[i] = h[i] + step * (alpha_h * (one - h[i]) - beta_h * h[i])
        n_next[i] = n[i] + step * (alpha_n * (one - n[i]) - beta_n * n[i])


@solves("mandelbrot")
def mandelbrot(step: float, limit: int, out: Array) -> None:
    # Rows differ in cost and prange cuts its range into blocks, so deal them out in turn.
    for thread in prange(THREADS):
        for i in range(thread, out.shape[0], THREADS):
            imag = f32(i) * f32(step) - f32(1.25)
            for j in range(out.shape[1]):
                real = f32(j) * f32(step) - f32(2)
                x, y, count = f32(0), f32(0), 0
                while count < limit and x * x + y * y <= f32(4):
                    x, y = x * x - y * y + real, f32(2) * x * y + imag
                    count += 1
                out[i, j] = count


@solves("csr_product")
def csr_product(indptr: Array, indices: Array, weights: Array, x: Array, out: Array) -> None:
    for row in prange(len(out)):
        total = f32(0)
        for j in range(u32(indptr[row]), u32(indptr[row + 1])):
            total += weights[j] * x[u32(indices[j])]
        out[row] = total


@solves("sum_3d")
def sum_3d(x: Array) -> Any:
    flat = x.reshape(x.size)
    total = f32(0)
    for i in prange(len(flat)):
        total += flat[i]
    return total


@solves("min_max_dot")
def min_max_dot(x: Array, y: Array, out: Array) -> None:
    low, high, dot = f32(np.inf), f32(-np.inf), f32(0)
    for i in prange(len(x)):
        low = min(low, x[i])
        high = max(high, x[i])
        dot += x[i] * y[i]
    out[0], out[1], out[2] = low, high, dot


@solves("column_sums", "serial")
def column_sums(x: Array, out: Array) -> None:
    out[:] = 0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[j] += x[i, j]


@solves("column_sums", "parallel")
def column_sums_copies(x: Array, out: Array) -> None:
    copies = np.empty((THREADS, len(out)), f32)
    for thread in prange(THREADS):
        start, stop = share(len(x), thread)
        mine, rows = np.zeros(len(out), f32), x[start:stop]
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                mine[j] += rows[i, j]
        for j in range(len(out)):
            copies[thread, j] = mine[j]
    merge(copies, out)


@solves("row_sums")
def row_sums(x: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
        out[i] = total


@solves("histogram", "serial")
def histogram(x: Array, out: Array) -> None:
    out[:] = 0
    for value in x:
        out[u32(value * f32(len(out)))] += 1


@solves("histogram", "parallel")
def histogram_copies(x: Array, out: Array) -> None:
    # The padding keeps the threads off each other's cache lines.
    copies = np.empty((THREADS, len(out) + 64), np.int32)
    for thread in prange(THREADS):
        start, stop = share(len(x), thread)
        mine = copies[thread]
        mine[:] = 0
        for value in x[start:stop]:
            mine[u32(value * f32(len(out)))] += 1
    merge(copies, out)


@solves("scatter_add", "serial")
def scatter_add(indices: Array, values: Array, out: Array) -> None:
    out[:] = 0
    for i in range(len(indices)):
        out[u32(indices[i])] += values[i]


@solves("scatter_add", "parallel")
def scatter_add_copies(indices: Array, values: Array, out: Array) -> None:
    copies = np.empty((THREADS, len(out)), f32)
    for thread in prange(THREADS):
        start, stop = share(len(indices), thread)
        mine = copies[thread]
        mine[:] = 0
        for i in range(np.uint64(start), np.uint64(stop)):
            mine[u32(indices[i])] += values[i]
    merge(copies, out)


@solves("event_scatter", "serial")
def event_scatter(indptr: Array, indices: Array, weights: Array, events: Array, out: Array) -> None:
    out[:] = 0
    for row in range(len(events)):
        if events[row]:
            for j in range(u32(indptr[row]), u32(indptr[row + 1])):
                out[u32(indices[j])] += weights[j]


@solves("event_scatter", "parallel")
def event_scatter_copies(
    indptr: Array, indices: Array, weights: Array, events: Array, out: Array
) -> None:
    copies = np.empty((THREADS, len(out)), f32)
    for thread in prange(THREADS):
        start, stop = share(len(events), thread)
        mine = copies[thread]
        mine[:] = 0
        for row in range(start, stop):
            if events[row]:
                for j in range(u32(indptr[row]), u32(indptr[row + 1])):
                    mine[u32(indices[j])] += weights[j]
    merge(copies, out)


@solves("lif_layer")
def lif_layer(
    indptr: Array,
    indices: Array,
    weights: Array,
    spikes: Array,
    v: Array,
    decay: float,
    v_next: Array,
    fired: Array,
) -> None:
    for post in prange(len(v)):
        potential = f32(decay) * v[post]
        for j in range(u32(indptr[post]), u32(indptr[post + 1])):
            # Spikes are 0 or 1, and a product is cheaper than a branch that cannot be predicted.
            potential += weights[j] * spikes[u32(indices[j])]
        fired[post] = potential >= f32(1)
        v_next[post] = f32(0) if potential >= f32(1) else potential


@solves("stencil_5")
def stencil_5(u: Array, rate: float, out: Array) -> None:
    # Indices that count up from zero let LLVM drop the test for negative ones, and vectorise.
    for i in prange(u.shape[0] - 2):
        above, row, below, target = u[i], u[i + 1], u[i + 2], out[i + 1]
        for j in range(u.shape[1] - 2):
            around = above[j + 1] + below[j + 1] + row[j] + row[j + 2]
            target[j + 1] = row[j + 1] + f32(rate) * (around - f32(4) * row[j + 1])


@solves("stencil_7")
def stencil_7(u: Array, rate: float, out: Array) -> None:
    for i in prange(u.shape[0] - 2):
        front, plane, back, target = u[i], u[i + 1], u[i + 2], out[i + 1]
        for j in range(u.shape[1] - 2):
            for k in range(u.shape[2] - 2):
                centre = plane[j + 1, k + 1]
                around = front[j + 1, k + 1] + back[j + 1, k + 1]
                around += plane[j, k + 1] + plane[j + 2, k + 1]
                around += plane[j + 1, k] + plane[j + 1, k + 2]
                target[j + 1, k + 1] = centre + f32(rate) * (around - f32(6) * centre)


@solves("n_body")
def n_body(
    x: Array, y: Array, z: Array, mass: Array, softening: float, ax: Array, ay: Array, az: Array
) -> None:
    for i in prange(len(x)):
        sum_x, sum_y, sum_z = f32(0), f32(0), f32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            squared = dx * dx + dy * dy + dz * dz + f32(softening)
            pull = mass[j] / (squared * math.sqrt(squared))
            sum_x += pull * dx
            sum_y += pull * dy
            sum_z += pull * dz
        ax[i], ay[i], az[i] = sum_x, sum_y, sum_z


@solves("matmul")
def matmul(a: Array, b: Array, out: Array) -> None:
    for i in prange(a.shape[0]):
        out[i] = 0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(b.shape[1]):
                out[i, j] += factor * b[k, j]


@solves("empty", "serial")
def empty() -> None:
    pass


@solves("near_empty", "serial")
def near_empty(x: Array, y: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = x[i] + y[i]
