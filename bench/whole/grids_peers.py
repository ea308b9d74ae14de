"""Numba versions of grids.py."""

from typing import Any

import numpy as np
from numba import prange

from bench.harness.problem import Array
from bench.whole import grids
from bench.whole.particles_peers import HALF, ONE, ZERO
from bench.whole.peers import f32, inline, solves, u32

QUARTER = f32(0.25)
WAYS, WEIGHTS, OPPOSITE = np.array(grids.WAYS), f32(grids.WEIGHTS), np.array(grids.OPPOSITE)


@solves("lattice_boltzmann")
def lattice_boltzmann(f: Array, wall: Array, steps: int) -> None:
    """A plane for each direction, and short loops along a row, all of which are vectorised."""
    n, m = wall.shape
    old = np.ascontiguousarray(f.transpose(2, 0, 1))
    new = old.copy()
    for _ in range(2 * steps):
        for i in prange(1, n - 1):
            work = np.zeros((12, m - 2), f32)
            rho, ux, uy, solid = work[9], work[10], work[11], wall[i, 1:]
            for k in range(9):
                a, b = i - WAYS[k, 0], 1 - WAYS[k, 1]
                came, blocked, back, pulled = (
                    old[k, a, b:],
                    wall[a, b:],
                    old[OPPOSITE[k], i, 1:],
                    work[k],
                )
                for j in range(m - 2):
                    near, bounced = came[j], back[j]
                    pulled[j] = bounced if blocked[j] else near
            for j in range(m - 2):
                east, west = (
                    work[1, j] + work[5, j] + work[8, j],
                    work[3, j] + work[6, j] + work[7, j],
                )
                north, south = (
                    work[2, j] + work[5, j] + work[6, j],
                    work[4, j] + work[7, j] + work[8, j],
                )
                total = work[0, j] + work[2, j] + work[4, j] + east + west
                rho[j], ux[j], uy[j] = total, (east - west) / total, (north - south) / total
            for k in range(9):
                ex, ey, w, pulled, out = (
                    f32(WAYS[k, 0]),
                    f32(WAYS[k, 1]),
                    WEIGHTS[k],
                    work[k],
                    new[k, i, 1:],
                )
                for j in range(m - 2):
                    along, square = ex * ux[j] + ey * uy[j], ux[j] * ux[j] + uy[j] * uy[j]
                    rest = (
                        w * rho[j] * (ONE + along * (f32(3) + f32(4.5) * along) - f32(1.5) * square)
                    )
                    relaxed, kept = pulled[j] + f32(1.6) * (rest - pulled[j]), out[j]
                    out[j] = kept if solid[j] else relaxed
        old, new = new, old
    for i in prange(n):
        for j in range(m):
            for k in range(9):
                f[i, j, k] = old[k, i, j]


@inline
def smooth_row(u: Array, f: Array, i: int, colour: int) -> None:
    first = 1 + (i + 1 + colour) % 2
    up, row, down, source = u[i - 1, first:], u[i, first - 1 :], u[i + 1, first:], f[i, first:]
    for k in range((len(u) - first) // 2):
        row[2 * k + 1] = QUARTER * (
            source[2 * k] + up[2 * k] + down[2 * k] + row[2 * k] + row[2 * k + 2]
        )


@solves("multigrid")
def multigrid(u: Array, source: Array, steps: int) -> None:
    """Small levels stay on one thread."""
    us, fs = [u], [source]
    for level in range(1, 7):
        n = (len(u) - 1 >> level) + 1
        us.append(np.zeros((n, n), f32))
        fs.append(np.zeros((n, n), f32))
    for visit in range(13 * steps):
        place = visit % 13
        level = min(place, 12 - place)
        x, f, n = us[level], fs[level], len(us[level])
        if place > 6:
            coarse = us[level + 1]
            for i in prange(1, n - 1):
                low, high, row = coarse[i // 2], coarse[(i + 1) // 2], x[i]
                for b in range(len(low) - 1):
                    own = low[b] + high[b]
                    row[2 * b] += HALF * own
                    row[2 * b + 1] += QUARTER * (own + low[b + 1] + high[b + 1])
        for sweep in range(40 if level == 6 else 4):
            if n > 100:
                for i in prange(1, n - 1):
                    smooth_row(x, f, np.int64(i), sweep % 2)
            else:
                for i in range(1, n - 1):
                    smooth_row(x, f, i, sweep % 2)
        if place < 6:
            coarse_u, coarse_f = us[level + 1], fs[level + 1]
            for a in prange(1, len(coarse_f) - 1):
                up, row, down, rhs = x[2 * a - 1], x[2 * a], x[2 * a + 1], f[2 * a]
                for b in range(len(coarse_f) - 2):
                    j = 2 * b + 2
                    around = up[j] + down[j] + row[j - 1] + row[j + 1]
                    coarse_u[a, b + 1] = 0
                    coarse_f[a, b + 1] = f32(2) * (rhs[j] + around - f32(4) * row[j])


@inline
def multiply_row(p: Array, q: Array, i: int) -> Any:
    up, row, down, out, total = p[i - 1], p[i], p[i + 1], q[i], ZERO
    for j in range(len(row) - 2):
        out[j + 1] = f32(4) * row[j + 1] - up[j + 1] - down[j + 1] - row[j] - row[j + 2]
        total += out[j + 1] * row[j + 1]
    return total


@inline
def descend_row(u: Array, r: Array, p: Array, q: Array, alpha: float) -> Any:
    total = ZERO
    for j in range(len(u)):
        u[j] += alpha * p[j]
        r[j] -= alpha * q[j]
        total += r[j] * r[j]
    return total


@solves("conjugate_gradients")
def conjugate_gradients(u: Array, source: Array, steps: int) -> None:
    """Each dot product is part of the pass that makes its operand."""
    n, r, p, q = len(u), source.copy(), source.copy(), np.zeros_like(u)
    square = float(np.dot(r.ravel(), r.ravel())) + 0.0
    for _ in range(steps):
        curvature = new = 0.0
        for i in prange(1, n - 1):
            curvature += multiply_row(p, q, np.int64(i))
        alpha = f32(square / curvature)
        for i in prange(1, n - 1):
            new += descend_row(u[i], r[i], p[i], q[i], alpha)
        beta, square = f32(new / square), new
        for i in prange(1, n - 1):
            for j in range(n):
                p[i, j] = r[i, j] + beta * p[i, j]


@inline
def around(i: int, n: int) -> tuple[Any, Any]:
    return u32(max(np.int64(i) - 1, 0)), u32(min(np.int64(i) + 1, n - 1))


@inline
def corners(place: float, n: int) -> tuple[Any, Any, float]:
    low = np.floor(place)
    return u32(min(max(int(low), 0), n - 1)), u32(min(max(int(low) + 1, 0), n - 1)), place - low


@inline
def sample(f: Array, rows: Any, columns: Any, k: int) -> Any:
    (a, b, s), (c, d, t) = rows, columns
    low, high = (
        f[a, c, k] + s * (f[b, c, k] - f[a, c, k]),
        f[a, d, k] + s * (f[b, d, k] - f[a, d, k]),
    )
    return low + t * (high - low)


@solves("stable_fluids")
def stable_fluids(flow: Array, dye: Array, steps: int) -> None:
    n, new_flow, new_dye = len(flow), np.empty_like(flow), np.empty_like(dye)
    divergence, p, new = np.empty((n, n), f32), np.empty((n, n), f32), np.empty((n, n), f32)
    for _ in range(steps):
        for i in prange(n):
            for j in range(n):
                rows, columns = (
                    corners(f32(i) - flow[i, j, 0], n),
                    corners(f32(j) - flow[i, j, 1], n),
                )
                for k in range(2):
                    new_flow[i, j, k] = sample(flow, rows, columns, k)
                for k in range(3):
                    new_dye[i, j, k] = sample(dye, rows, columns, k)
        for i in prange(n):
            a, b = around(i, n)
            for j in range(n):
                c, d = around(j, n)
                across = new_flow[b, j, 0] - new_flow[a, j, 0]
                divergence[i, j], p[i, j] = (
                    HALF * (across + new_flow[i, d, 1] - new_flow[i, c, 1]),
                    0,
                )
        for _ in range(30):
            for i in prange(n):
                a, b = around(i, n)
                up, row, down, rhs, out = p[a], p[i], p[b], divergence[i], new[i]
                for j in range(n - 2):
                    out[j + 1] = QUARTER * (
                        up[j + 1] + down[j + 1] + row[j] + row[j + 2] - rhs[j + 1]
                    )
                out[0] = QUARTER * (up[0] + down[0] + row[0] + row[1] - rhs[0])
                out[-1] = QUARTER * (up[-1] + down[-1] + row[-2] + row[-1] - rhs[-1])
            p, new = new, p
        for i in prange(n):
            a, b = around(i, n)
            for j in range(n):
                c, d = around(j, n)
                flow[i, j, 0] = new_flow[i, j, 0] - HALF * (p[b, j] - p[a, j])
                flow[i, j, 1] = new_flow[i, j, 1] - HALF * (p[i, d] - p[i, c])
                for k in range(3):
                    dye[i, j, k] = new_dye[i, j, k]
