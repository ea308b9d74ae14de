"""Numba, BLAS and pocketfft versions of held_out.py."""

import numpy as np
from numba import prange
from scipy import fft

from bench.harness.jit import THREADS, share
from bench.harness.problem import Array
from bench.whole.held_out import SECOND_DIFFERENCE
from bench.whole.neighbours_peers import cell_list, sort_into_cells
from bench.whole.particles_peers import ONE, ZERO
from bench.whole.peers import f32, inline, solves, u32, with_numpy

WEIGHTS = tuple(map(f32, SECOND_DIFFERENCE))


@inline
def react_row(old: Array, new: Array, i: int, n: int) -> None:
    """The planes have a ghost column on each side."""
    up, down = (i - 1) % n, (i + 1) % n
    u, v, out = old[0, i], old[1, i], new[0, i]
    p, q = old[0, up], old[0, down]
    for j in range(n):
        around = p[j + 1] + q[j + 1] + u[j] + u[j + 2]
        out[j + 1] = f32(0.04) + u[j + 1] * (f32(0.32) - v[j + 1] * v[j + 1]) + f32(0.16) * around
    out[0], out[n + 1] = out[n], out[1]
    p, q, out = old[1, up], old[1, down], new[1, i]
    for j in range(n):
        around = p[j + 1] + q[j + 1] + v[j] + v[j + 2]
        out[j + 1] = v[j + 1] * (f32(0.58) + u[j + 1] * v[j + 1]) + f32(0.08) * around
    out[0], out[n + 1] = out[n], out[1]


@solves("gray_scott")
def gray_scott(c: Array, steps: int) -> None:
    n = len(c)
    old, new = np.empty((2, n, n + 2), f32), np.empty((2, n, n + 2), f32)
    for i in prange(n):
        for j in range(n):
            old[0, i, j + 1], old[1, i, j + 1] = c[i, j, 0], c[i, j, 1]
        for k in range(2):
            old[k, i, 0], old[k, i, n + 1] = c[i, n - 1, k], c[i, 0, k]
    for _ in range(steps):
        for i in prange(n):
            react_row(old, new, np.int64(i), n)
        for i in prange(n):
            react_row(new, old, np.int64(i), n)
    for i in prange(n):
        for j in range(n):
            c[i, j, 0], c[i, j, 1] = old[0, i, j + 1], old[1, i, j + 1]


@solves("seismic")
def seismic(u: Array, old: Array, speed: Array, steps: int) -> None:
    n = len(u) - 8
    for _ in range(2 * steps):
        for i in prange(4, n + 4):
            total = np.empty(n, f32)  # Spares LLVM a test for overlap with 25 rows.
            for j in range(4, n + 4):
                row, out, factor = u[i, j], old[i, j], speed[i, j]
                for k in range(n):
                    total[k] = f32(3) * WEIGHTS[0] * row[k + 4]
                for d in range(1, 5):
                    a, b, c, e = u[i - d, j], u[i + d, j], u[i, j - d], u[i, j + d]
                    left, right = row[4 - d :], row[4 + d :]
                    for k in range(n):
                        across = a[k + 4] + b[k + 4] + c[k + 4] + e[k + 4]
                        total[k] += WEIGHTS[d] * (across + left[k] + right[k])
                for k in range(n):
                    out[k + 4] = f32(2) * row[k + 4] - out[k + 4] + factor[k + 4] * total[k]
        u, old = old, u


@solves("boids")
def boids(x: Array, v: Array, cells: int, steps: int) -> None:
    (start, own, order), turn = cell_list(x, cells), np.empty_like(x)
    for _ in range(steps):
        sort_into_cells(x, cells, start, own, order)
        for place in prange(len(x)):
            p, px, py, seen = order[place], ZERO, ZERO, ZERO
            for row in range(-1, 2):
                middle = own[p] + row * cells
                for k in range(start[u32(middle - 1)], start[u32(middle + 2)]):
                    q = order[k]
                    dx, dy = x[q, 0] - x[p, 0], x[q, 1] - x[p, 1]
                    square = dx * dx + dy * dy
                    near, pull = f32(square < ONE), f32(0.5) - f32(0.1) / (square + f32(0.01))
                    px += near * (v[q, 0] - v[p, 0] + dx * pull)
                    py += near * (v[q, 1] - v[p, 1] + dy * pull)
                    seen += near
            turn[p, 0], turn[p, 1] = px / seen, py / seen
        for i in prange(len(x)):
            for axis in range(2):
                v[i, axis] += f32(0.1) * turn[i, axis]
                x[i, axis] += f32(0.01) * v[i, axis]


@solves("finite_volumes")
def finite_volumes(x: Array, q: Array, ends: Array, steps: int) -> None:
    changes = np.zeros((THREADS, len(q), 3), f32)
    for _ in range(steps):
        for thread in prange(THREADS):
            change, (first, end) = changes[thread], share(len(ends), thread)
            for e in range(first, end):
                a, b = u32(ends[e, 0]), u32(ends[e, 1])
                nx, ny, ha, hb = x[b, 0] - x[a, 0], x[b, 1] - x[a, 1], q[a, 0], q[b, 0]
                fastest = np.sqrt(f32(9.8) * max(ha, hb) * (nx * nx + ny * ny))
                of_a = f32(0.5) * ((q[a, 1] * nx + q[a, 2] * ny) / ha + fastest)
                of_b = f32(0.5) * ((q[b, 1] * nx + q[b, 2] * ny) / hb - fastest)
                push = f32(2.45) * (ha * ha + hb * hb)
                across = (
                    of_a * ha + of_b * hb,
                    of_a * q[a, 1] + of_b * q[b, 1] + push * nx,
                    of_a * q[a, 2] + of_b * q[b, 2] + push * ny,
                )
                for k in range(3):
                    change[a, k] -= across[k]
                    change[b, k] += across[k]
        flat, all_changes = q.reshape(-1), changes.reshape(THREADS, -1)
        for i in prange(len(flat)):
            for t in range(THREADS):
                flat[i] += f32(0.001) * all_changes[t, i]
                all_changes[t, i] = 0


@solves("ising")
def ising(spin: Array, luck: Array) -> None:
    """The nine chances of a flip come from a table, and the side is a power of two."""
    last = len(spin) - 1
    for sweep in range(10):
        chance = np.empty(9, f32)
        for k in range(9):
            chance[k] = np.exp(-2 * (0.1 + 0.03 * sweep) * (k - 4))
        for line in prange(len(spin)):
            i = np.int64(line)
            up, row, down, drawn = spin[(i - 1) & last], spin[i], spin[(i + 1) & last], luck[i]
            for k in range(len(row) // 2):
                j = u32(2 * k + ((i + sweep) & 1))
                around = up[j] + down[j] + row[u32((j + 1) & last)] + row[u32((j - 1) & last)]
                row[j] *= 1 - 2 * (drawn[j] < chance[u32(row[j] * around + 4)])


@with_numpy("perceptron")
@solves("perceptron", "serial")
def perceptron(x: Array, w1: Array, w2: Array, w3: Array, out: Array) -> None:
    hidden = np.maximum(np.maximum(x @ w1 + 0.01, 0.0) @ w2 + 0.01, 0.0)
    out[:] = np.maximum(hidden @ w3 + 0.01, 0.0)


@solves("spmv")
def spmv(start: Array, column: Array, value: Array, x: Array, y: Array) -> None:
    for i in prange(len(y)):
        total = 0.0
        for k in range(u32(start[i]), u32(start[i + 1])):
            total += value[k] * x[u32(column[k])]
        y[i] = total


@solves("stockham")
def stockham(z: Array) -> None:
    half, x, y = z.shape[1] // 2, z, np.empty_like(z)
    for stage in range(16):
        width = 1 << stage
        for p in prange(half // width):
            k, c, s = p * width, ROOTS[0, p * width], ROOTS[1, p * width]
            for q in range(width):
                a, b, to = u32(k + q), u32(k + q + half), u32(2 * k + q)
                re, im = x[0, a] - x[0, b], x[1, a] - x[1, b]
                y[0, to], y[1, to] = x[0, a] + x[0, b], x[1, a] + x[1, b]
                y[0, u32(to + width)], y[1, u32(to + width)] = re * c - im * s, re * s + im * c
        x, y = y, x


ANGLES = -np.pi * np.arange(2**15) / 2**15
ROOTS = np.array([np.cos(ANGLES), np.sin(ANGLES)])


@with_numpy("stockham")
def stockham_with_pocketfft(z: Array) -> None:
    values = np.empty(z.shape[1], complex)
    values.real, values.imag = z
    values = fft.fft(values, overwrite_x=True)
    z[0], z[1] = values.real, values.imag


@solves("azimuthal")
def azimuthal(data: Array, radius: Array, mean: Array) -> None:
    for ring in prange(len(mean)):
        inner, outer, total, count = ring / len(mean), (ring + 1) / len(mean), 0.0, 0
        for k in range(len(data)):
            is_inside = (inner <= radius[k]) & (radius[k] < outer)
            total += data[k] * is_inside
            count += is_inside
        mean[ring] = total / count


@solves("clipped")
def clipped(a: Array, b: Array, out: Array) -> None:
    for i in prange(len(a)):
        for j in range(a.shape[1]):
            out[i, j] = min(max(a[i, j], 2), 10) * 4 + b[i, j] * 3 + 9
