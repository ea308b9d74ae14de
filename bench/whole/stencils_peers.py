"""Numba versions of stencils.py."""

import numpy as np
from numba import prange

from bench.harness.jit import THREADS, share
from bench.harness.problem import Array
from bench.whole.peers import inline, solves


@solves("jacobi_2d")
def jacobi_2d(a: Array, b: Array, steps: int) -> None:
    for _ in range(2 * steps):
        for i in prange(1, a.shape[0] - 1):
            up, row, down, out = a[i - 1], a[i], a[i + 1], b[i]
            for j in range(len(row) - 2):
                out[j + 1] = 0.2 * (row[j + 1] + row[j] + row[j + 2] + down[j + 1] + up[j + 1])
        a, b = b, a


@solves("heat_3d")
def heat_3d(a: Array, b: Array, steps: int) -> None:
    n = len(a)
    for _ in range(2 * steps):
        for i in prange(1, n - 1):
            for j in range(1, n - 1):
                row, out = a[i, j], b[i, j]
                p, q, r, s = a[i - 1, j], a[i + 1, j], a[i, j - 1], a[i, j + 1]
                for k in range(n - 2):
                    around = p[k + 1] + q[k + 1] + r[k + 1] + s[k + 1] + row[k] + row[k + 2]
                    out[k + 1] = 0.125 * around + 0.25 * row[k + 1]
        a, b = b, a


@inline
def electric_row(ex: Array, ey: Array, hz: Array, i: int, source: float) -> None:
    x, y, z = ex[i], ey[i], hz[i]
    if i == 0:
        y[:] = source
    else:
        before = hz[i - 1]
        for j in range(len(z)):
            y[j] -= 0.5 * (z[j] - before[j])
    for j in range(len(z) - 1):
        x[j + 1] -= 0.5 * (z[j + 1] - z[j])


@inline
def magnetic_row(ex: Array, ey: Array, hz: Array, i: int) -> None:
    x, y, after, z = ex[i], ey[i], ey[i + 1], hz[i]
    for j in range(len(z) - 1):
        z[j] -= 0.7 * (x[j + 1] - x[j] + after[j] - y[j])


@solves("fdtd_2d", "serial")
def fdtd_in_one_pass(ex: Array, ey: Array, hz: Array, steps: int) -> None:
    for t in range(steps):
        for i in range(len(hz)):
            electric_row(ex, ey, hz, i, t)
            if i > 0:
                magnetic_row(ex, ey, hz, i - 1)


@solves("fdtd_2d", "parallel")
def fdtd_2d(ex: Array, ey: Array, hz: Array, steps: int) -> None:
    for t in range(steps):
        for i in prange(len(hz)):
            electric_row(ex, ey, hz, np.int64(i), t)
        for i in prange(len(hz) - 1):
            magnetic_row(ex, ey, hz, np.int64(i))


@solves("seidel_2d", "serial")
def seidel_2d(a: Array, steps: int) -> None:
    """As in NPBench, all but the recurrence is summed a row at a time."""
    rest = np.empty(a.shape[1] - 2)
    for _ in range(steps):
        for i in range(1, a.shape[0] - 1):
            up, row, down = a[i - 1], a[i], a[i + 1]
            for j in range(len(rest)):
                above, below = up[j] + up[j + 1] + up[j + 2], down[j] + down[j + 1] + down[j + 2]
                rest[j] = (above + row[j + 1] + row[j + 2] + below) / 9.0
            left = row[0]
            for j in range(len(rest)):
                left = rest[j] + left * (1 / 9.0)
                row[j + 1] = left


@inline
def laplacian(u: Array, i: int, j: int, k: int) -> float:
    return 4.0 * u[i, j, k] - (u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k])


@inline
def limited(flux: float, slope: float) -> float:
    return 0.0 if flux * slope > 0 else flux


@solves("hdiff")
def hdiff(phi: Array, rate: Array, out: Array) -> None:
    line = np.empty((THREADS, out.shape[2]))  # Spares LLVM a test for overlap with 13 rows.
    for thread in prange(THREADS):
        first, end = share(len(out), thread)
        change = line[thread]
        for i in range(first + 2, end + 2):
            for j in range(2, out.shape[1] + 2):
                for k in range(out.shape[2]):
                    middle, own = laplacian(phi, i, j, k), phi[i, j, k]
                    east = limited(laplacian(phi, i + 1, j, k) - middle, phi[i + 1, j, k] - own)
                    west = limited(middle - laplacian(phi, i - 1, j, k), own - phi[i - 1, j, k])
                    north = limited(laplacian(phi, i, j + 1, k) - middle, phi[i, j + 1, k] - own)
                    south = limited(middle - laplacian(phi, i, j - 1, k), own - phi[i, j - 1, k])
                    change[k] = east - west + north - south
                for k in range(out.shape[2]):
                    out[i - 2, j - 2, k] = phi[i, j, k] - rate[i - 2, j - 2, k] * change[k]


@solves("vadv")
def vadv(tendency: Array, stage: Array, old: Array, wind: Array) -> None:
    levels = stage.shape[2]
    for i in prange(len(stage)):
        c, d, speed = np.empty(levels), np.empty(levels), np.zeros(levels + 1)
        for j in range(stage.shape[1]):
            u, before, out = stage[i, j], old[i, j], tendency[i, j]
            for k in range(1, levels):
                speed[k] = 0.125 * (wind[i + 1, j, k] + wind[i, j, k])
            c_below = d_below = 0.0
            for k in range(levels):
                lower, upper = -speed[k], speed[k + 1]
                fall, rise = u[max(k - 1, 0)] - u[k], u[min(k + 1, levels - 1)] - u[k]
                scale = 1.0 / (0.15 - lower - upper - c_below * lower)
                right = 0.15 * before[k] + out[k] - lower * fall - upper * rise
                c[k] = c_below = upper * scale
                d[k] = d_below = (right - d_below * lower) * scale
            above = 0.0
            for k in range(levels - 1, -1, -1):
                above = d[k] - c[k] * above
                out[k] = 0.15 * (above - before[k])


@inline
def moved(w: Array, i: int, j: int, speed: float, rise: float, h: float) -> float:
    around = w[i, j + 1] + w[i, j - 1] + w[i + 1, j] + w[i - 1, j] - 4 * w[i, j]
    carried = speed * (w[i, j] - w[i, j - 1]) + rise * (w[i, j] - w[i - 1, j])
    return w[i, j] - 1e-4 / h * carried + 1e-5 / h**2 * around


@solves("cavity_flow")
def cavity_flow(u: Array, v: Array, p: Array, steps: int) -> None:
    n = len(u)
    h, dt = 2 / (n - 1), 1e-4
    b, new, u2, v2 = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n))
    for _ in range(steps):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                ux, uy = u[i, j + 1] - u[i, j - 1], u[i + 1, j] - u[i - 1, j]
                vx, vy = v[i, j + 1] - v[i, j - 1], v[i + 1, j] - v[i - 1, j]
                squares = (ux * ux + 2 * uy * vx + vy * vy) / (2 * h)
                b[i, j] = 0.125 * h * ((ux + vy) / dt - squares)
        for _ in range(50):
            for i in prange(1, n - 1):
                up, row, down, source, out = p[i - 1], p[i], p[i + 1], b[i], new[i]
                for j in range(n - 2):
                    around = row[j + 2] + row[j] + down[j + 1] + up[j + 1]
                    out[j + 1] = 0.25 * around - source[j + 1]
                out[n - 1], out[0] = out[n - 2], out[1]
            for j in range(n):
                new[0, j], new[n - 1, j] = new[1, j], 0
            p, new = new, p
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                push = dt / (2 * h) * (p[i, j + 1] - p[i, j - 1])
                u2[i, j] = moved(u, i, j, u[i, j], v[i, j], h) - push
            for j in range(1, n - 1):
                push = dt / (2 * h) * (p[i + 1, j] - p[i - 1, j])
                v2[i, j] = moved(v, i, j, u[i, j], v[i, j], h) - push
        for i in range(n):
            for j in range(n):
                u[i, j], v[i, j] = 1.0 if i == n - 1 else u2[i, j], v2[i, j]


@solves("adi")
def adi(u: Array, steps: int) -> None:
    """The sweep down the columns takes whole rows at a time."""
    n = len(u)
    v, p, q = np.zeros((n, n)), np.zeros((n, n)), np.ones((n, n))
    a, b, d, e = -2.0, 5.0, -1.0, 3.0
    for _ in range(steps):
        for thread in prange(THREADS):
            first, end = share(n - 2, thread)
            for i in range(first + 1, end + 1):
                v[0, i] = v[n - 1, i] = 1.0
            for j in range(1, n - 1):
                row, p0, q0, p1, q1 = (
                    u[j, first:],
                    p[j - 1, first:],
                    q[j - 1, first:],
                    p[j, first:],
                    q[j, first:],
                )
                for i in range(end - first):
                    scale = 1 / (a * p0[i + 1] + b)
                    right = -d * row[i] + (1 + 2 * d) * row[i + 1] - d * row[i + 2]
                    p1[i + 1], q1[i + 1] = -a * scale, (right - a * q0[i + 1]) * scale
            for j in range(n - 2, 0, -1):
                out, below, p1, q1 = v[j, first:], v[j + 1, first:], p[j, first:], q[j, first:]
                for i in range(end - first):
                    out[i + 1] = p1[i + 1] * below[i + 1] + q1[i + 1]
        for i in prange(1, n - 1):
            p_left, q_left, right_end = 0.0, 1.0, 1.0
            for j in range(1, n - 1):
                scale = 1 / (d * p_left + e)
                right = -a * v[i - 1, j] + (1 + 2 * a) * v[i, j] - a * v[i + 1, j]
                p[i, j] = p_left = -d * scale
                q[i, j] = q_left = (right - d * q_left) * scale
            u[i, 0] = u[i, n - 1] = 1.0
            for j in range(n - 2, 0, -1):
                u[i, j] = right_end = p[i, j] * right_end + q[i, j]


@solves("deriche")
def deriche(image: Array, out: Array) -> None:
    """The filter down the columns takes whole rows at a time."""
    n, m = image.shape
    rows = np.empty_like(image)
    for i in prange(n):
        y1 = y2 = x1 = x2 = 0.0
        for j in range(m):
            y1, y2, x1 = 0.2 * image[i, j] - 0.1 * x1 - 0.6 * y2 + 0.84 * y1, y1, image[i, j]
            rows[i, j] = y1
        y1 = y2 = x1 = 0.0
        for j in range(m - 1, -1, -1):
            y1, y2, x1, x2 = 0.18 * x1 - 0.11 * x2 - 0.6 * y2 + 0.84 * y1, y1, image[i, j], x1
            rows[i, j] += y1
    for thread in prange(THREADS):
        first, end = share(m, thread)
        zeros = np.zeros(end - first)
        for i in range(n):
            x, y = rows[i, first:end], out[i, first:end]
            before = rows[i - 1, first:end] if i > 0 else zeros
            last, older = (
                out[i - 1, first:end] if i > 0 else zeros,
                out[i - 2, first:end] if i > 1 else zeros,
            )
            for j in range(len(x)):
                y[j] = 0.2 * x[j] - 0.1 * before[j] + 0.84 * last[j] - 0.6 * older[j]
        last, older = np.zeros(end - first), np.zeros(end - first)
        for i in range(n - 1, -1, -1):
            x = rows[i + 1, first:end] if i < n - 1 else zeros
            before, y = rows[i + 2, first:end] if i < n - 2 else zeros, out[i, first:end]
            for j in range(len(y)):
                older[j] = 0.18 * x[j] - 0.11 * before[j] + 0.84 * last[j] - 0.6 * older[j]
                y[j] += older[j]
            last, older = older, last


@solves("floyd_warshall")
def floyd_warshall(path: Array) -> None:
    for k in range(len(path)):
        onward = path[k].copy()
        for i in prange(len(path)):
            row, there = path[i], path[i, k]
            for j in range(len(row)):
                row[j] = min(row[j], np.int32(there + onward[j]))


@solves("edit_distance", "serial")
def edit_distance(left: Array, right: Array, cost: Array) -> None:
    """What does not need the cell to the left is done for a whole row first."""
    best = np.empty(cost.shape[1] - 1, np.int32)
    for i in range(1, len(cost)):
        up, row, letter = cost[i - 1], cost[i], left[i]
        for j in range(len(best)):
            best[j] = min(np.int32(up[j] + (letter != right[j + 1])), np.int32(up[j + 1] + 1))
        last = row[0]
        for j in range(len(best)):
            row[j + 1] = last = min(best[j], np.int32(last + 1))
