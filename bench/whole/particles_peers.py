"""Numba versions of particles.py. Each thread has a grid of its own, with the mass interleaved."""

from typing import Any

import numpy as np
from numba import prange

from bench.harness.jit import THREADS, share
from bench.harness.problem import Array
from bench.whole.peers import f32, inline, inline_late, solves, u32

DT, HALF, ONE, ZERO = f32(1e-4), f32(0.5), f32(1), f32(0)
Triple = tuple[Any, Any, Any]


@inline_late
def spline(position: float, cells: float) -> tuple[Any, float, Triple]:
    base = u32(position * cells - HALF)
    f = position * cells - f32(base)
    left, middle, right = f32(1.5) - f, f - ONE, f - HALF
    return base, f, (HALF * left * left, f32(0.75) - middle * middle, HALF * right * right)


@inline
def walled(speed: float, cell: int, cells: int) -> Any:
    return ZERO if (cell < 3 and speed < 0) or (cell > cells - 3 and speed > 0) else speed


@solves("mpm_2d")
def mpm_2d(x: Array, v: Array, affine: Array, strain: Array, cells: int, steps: int) -> None:
    grids, n, h = np.zeros((THREADS, cells, cells, 4), f32), f32(cells), f32(1 / cells)
    speed, scale = np.zeros((cells, cells, 2), f32), f32(4e-4 * cells**2 * 400)
    for _ in range(steps):
        for thread in prange(THREADS):
            grid, (first, end) = grids[thread], share(len(x), thread)
            for p in range(first, end):
                (bx, fx, wx), (by, fy, wy) = spline(x[p, 0], n), spline(x[p, 1], n)
                c00, c01, c10, c11 = (
                    affine[p, 0, 0],
                    affine[p, 0, 1],
                    affine[p, 1, 0],
                    affine[p, 1, 1],
                )
                a, b, c, d = strain[p, 0, 0], strain[p, 0, 1], strain[p, 1, 0], strain[p, 1, 1]
                a, c = a + DT * (c00 * a + c01 * c), c + DT * (c10 * a + c11 * c)
                b, d = b + DT * (c00 * b + c01 * d), d + DT * (c10 * b + c11 * d)
                strain[p, 0, 0], strain[p, 0, 1], strain[p, 1, 0], strain[p, 1, 1] = a, b, c, d
                bulk, shear = a * d - b * c - f32(2), scale * (a * c + b * d)
                p00, p01 = h * (c00 - scale * (a * a + b * b + bulk)), h * (c01 - shear)
                p10, p11 = h * (c10 - shear), h * (c11 - scale * (c * c + d * d + bulk))
                vx, vy = v[p, 0] - p00 * fx - p01 * fy, v[p, 1] - p10 * fx - p11 * fy
                for i in range(3):
                    for j in range(3):
                        w, gi, gj = wx[i] * wy[j], u32(bx + i), u32(by + j)
                        grid[gi, gj, 0] += w * (vx + p00 * f32(i) + p01 * f32(j))
                        grid[gi, gj, 1] += w * (vy + p10 * f32(i) + p11 * f32(j))
                        grid[gi, gj, 2] += w
        for i in prange(cells):
            for j in range(cells):
                mx = my = m = ZERO
                for t in range(THREADS):
                    mx, my, m = (
                        mx + grids[t, i, j, 0],
                        my + grids[t, i, j, 1],
                        m + grids[t, i, j, 2],
                    )
                if m > 0:
                    speed[i, j, 0] = walled(mx / m, i, cells)
                    speed[i, j, 1] = walled(my / m - DT * f32(9.8), j, cells)
                    for t in range(THREADS):
                        grids[t, i, j, 0] = grids[t, i, j, 1] = grids[t, i, j, 2] = 0
        for p in prange(len(x)):
            (bx, fx, wx), (by, fy, wy) = spline(x[p, 0], n), spline(x[p, 1], n)
            vx = vy = c00 = c01 = c10 = c11 = ZERO
            for i in range(3):
                for j in range(3):
                    w, gi, gj = wx[i] * wy[j], u32(bx + i), u32(by + j)
                    gx, gy, dx, dy = (
                        w * speed[gi, gj, 0],
                        w * speed[gi, gj, 1],
                        f32(i) - fx,
                        f32(j) - fy,
                    )
                    vx, vy = vx + gx, vy + gy
                    c00, c01, c10, c11 = c00 + gx * dx, c01 + gx * dy, c10 + gy * dx, c11 + gy * dy
            k = f32(4) * n
            affine[p, 0, 0], affine[p, 0, 1] = k * c00, k * c01
            affine[p, 1, 0], affine[p, 1, 1] = k * c10, k * c11
            v[p, 0], v[p, 1], x[p, 0], x[p, 1] = vx, vy, x[p, 0] + DT * vx, x[p, 1] + DT * vy


@inline_late
def row_of(m: Array, p: int, i: int) -> Triple:
    return m[p, i, 0], m[p, i, 1], m[p, i, 2]


@inline
def dot(a: Triple, b: Triple) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def plus(a: Triple, factor: Any, b: Triple) -> Triple:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline_late
def mixed(start: Triple, factors: Triple, rows: Triple, scale: Any) -> Triple:
    start = plus(plus(start, scale * factors[0], rows[0]), scale * factors[1], rows[1])
    return plus(start, scale * factors[2], rows[2])


@inline_late
def pushes(affine: Array, strain: Array, p: int, scale: float) -> Triple:
    """Advances the strain. Returns the rows of the affine momentum."""
    c = row_of(affine, p, 0), row_of(affine, p, 1), row_of(affine, p, 2)
    f = row_of(strain, p, 0), row_of(strain, p, 1), row_of(strain, p, 2)
    f = mixed(f[0], c[0], f, DT), mixed(f[1], c[1], f, DT), mixed(f[2], c[2], f, DT)
    for i in range(3):
        strain[p, i, 0], strain[p, i, 1], strain[p, i, 2] = f[i]
    bulk = dot(f[0], cross(f[1], f[2])) - f32(2)
    xy, xz, yz = dot(f[0], f[1]), dot(f[0], f[2]), dot(f[1], f[2])
    return (
        plus(c[0], -scale, (dot(f[0], f[0]) + bulk, xy, xz)),
        plus(c[1], -scale, (xy, dot(f[1], f[1]) + bulk, yz)),
        plus(c[2], -scale, (xz, yz, dot(f[2], f[2]) + bulk)),
    )


@inline_late
def scatter(grid: Array, x: Array, v: Array, affine: Array, strain: Array, span: Any) -> None:
    n, h, scale = f32(len(grid)), f32(1 / len(grid)), f32(4e-4 * len(grid) ** 2 * 400)
    for p in range(span[0], span[1]):
        (bx, fx, wx), (by, fy, wy) = spline(x[p, 0], n), spline(x[p, 1], n)
        bz, fz, wz = spline(x[p, 2], n)
        a, b, c = pushes(affine, strain, p, scale)
        columns = (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])
        corner = mixed((v[p, 0], v[p, 1], v[p, 2]), (fx, fy, fz), columns, -h)
        for i in range(3):
            for j in range(3):
                edge = plus(plus(corner, h * f32(i), columns[0]), h * f32(j), columns[1])
                for k in range(3):
                    w, m = wx[i] * wy[j] * wz[k], plus(edge, h * f32(k), columns[2])
                    gi, gj, gk = u32(bx + i), u32(by + j), u32(bz + k)
                    grid[gi, gj, gk, 0] += w * m[0]
                    grid[gi, gj, gk, 1] += w * m[1]
                    grid[gi, gj, gk, 2] += w * m[2]
                    grid[gi, gj, gk, 3] += w


@solves("mpm_3d")
def mpm_3d(x: Array, v: Array, affine: Array, strain: Array, cells: int, steps: int) -> None:
    grids, n = np.zeros((THREADS, cells, cells, cells, 4), f32), f32(cells)
    speed = np.zeros((cells, cells, cells, 3), f32)
    for _ in range(steps):
        for thread in prange(THREADS):
            scatter(grids[thread], x, v, affine, strain, share(len(x), thread))
        for i in prange(cells):
            for j in range(cells):
                for k in range(cells):
                    mass = ZERO
                    for t in range(THREADS):
                        mass += grids[t, i, j, k, 3]
                    if mass == 0:
                        continue
                    m = ZERO, -DT * f32(9.8), ZERO
                    for t in range(THREADS):
                        own = grids[t, i, j, k]
                        m = plus(m, ONE / mass, (own[0], own[1], own[2]))
                        own[0] = own[1] = own[2] = own[3] = 0
                    speed[i, j, k, 0] = walled(m[0], i, cells)
                    speed[i, j, k, 1] = walled(m[1], j, cells)
                    speed[i, j, k, 2] = walled(m[2], k, cells)
        for p in prange(len(x)):
            (bx, fx, wx), (by, fy, wy) = spline(x[p, 0], n), spline(x[p, 1], n)
            bz, fz, wz = spline(x[p, 2], n)
            new = cx = cy = cz = ZERO, ZERO, ZERO
            for i in range(3):
                for j in range(3):
                    for k in range(3):
                        w, gi, gj, gk = wx[i] * wy[j] * wz[k], u32(bx + i), u32(by + j), u32(bz + k)
                        g = speed[gi, gj, gk, 0], speed[gi, gj, gk, 1], speed[gi, gj, gk, 2]
                        new, cx = plus(new, w, g), plus(cx, w * (f32(i) - fx), g)
                        cy, cz = plus(cy, w * (f32(j) - fy), g), plus(cz, w * (f32(k) - fz), g)
            for i in range(3):
                affine[p, i, 0], affine[p, i, 1] = f32(4) * n * cx[i], f32(4) * n * cy[i]
                affine[p, i, 2], v[p, i] = f32(4) * n * cz[i], new[i]
                x[p, i] += DT * new[i]
