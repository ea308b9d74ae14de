"""Numba versions of neighbours.py. Three cells in a row are one run of the sorted list."""

from typing import Any

import numpy as np
from numba import prange

from bench.harness.jit import THREADS, share
from bench.harness.problem import Array
from bench.whole.particles_peers import ONE, ZERO, Triple, dot, plus
from bench.whole.peers import f32, inline, solves, u32

DT = f32(1e-3)


@inline
def sort_into_cells(x: Array, cells: int, start: Array, own: Array, order: Array) -> None:
    start.fill(0)
    for p in range(len(x)):
        flat = 0
        for k in range(x.shape[1]):
            flat = flat * cells + int(x[p, k])
        own[p] = flat
        start[own[p]] += 1
    for c in range(1, len(start)):
        start[c] += start[c - 1]
    for p in range(len(x) - 1, -1, -1):
        start[own[p]] -= 1
        order[start[own[p]]] = p


@inline
def cell_list(x: Array, cells: int) -> Triple:
    return np.empty(cells ** x.shape[1] + 1, u32), np.empty(len(x), u32), np.empty(len(x), u32)


@inline
def gap(x: Array, p: Any, q: Any) -> Triple:
    return x[p, 0] - x[q, 0], x[p, 1] - x[q, 1], x[p, 2] - x[q, 2]


@inline
def run_of(start: Array, cell: int, row: int, cells: int) -> Any:
    """The particles in one of the nine rows of three cells around a cell."""
    middle = cell + ((row // 3 - 1) * cells + row % 3 - 1) * cells
    return range(start[u32(middle - 1)], start[u32(middle + 2)])


@solves("dem")
def dem(x: Array, v: Array, cells: int, steps: int) -> None:
    (start, own, order), forces = cell_list(x, cells), np.zeros((THREADS, len(x), 2), f32)
    for _ in range(steps):
        sort_into_cells(x, cells, start, own, order)
        for thread in prange(THREADS):
            force, (first, end) = forces[thread], share(len(x), thread)
            for place in range(first, end):  # In the cells' order, each against those after it.
                p = order[place]
                px, py, fx, fy, c = x[p, 0], x[p, 1], ZERO, ZERO, own[p]
                for row in range(2):
                    begin = start[u32(c + cells - 1)] if row else u32(place + 1)
                    for k in range(begin, start[u32(c + row * cells + 2)]):
                        q = order[u32(k)]
                        dx, dy = x[q, 0] - px, x[q, 1] - py
                        if dx * dx + dy * dy < f32(0.85**2):
                            distance = np.sqrt(dx * dx + dy * dy)
                            dx, dy = dx / distance, dy / distance
                            closing = (v[p, 0] - v[q, 0]) * dx + (v[p, 1] - v[q, 1]) * dy
                            push = f32(2000) * (f32(0.85) - distance) + f32(5) * closing
                            fx, fy = fx - push * dx, fy - push * dy
                            force[q, 0] += push * dx
                            force[q, 1] += push * dy
                force[p, 0] += fx
                force[p, 1] += fy
        for i in prange(len(x)):
            fx, fy = ZERO, f32(-9.8)
            for t in range(THREADS):
                fx, fy = fx + forces[t, i, 0], fy + forces[t, i, 1]
                forces[t, i, 0] = forces[t, i, 1] = 0
            v[i, 0], v[i, 1] = v[i, 0] + DT * fx, v[i, 1] + DT * fy
            x[i, 0], x[i, 1] = x[i, 0] + DT * v[i, 0], x[i, 1] + DT * v[i, 1]


@solves("sph")
def sph(x: Array, v: Array, cells: int, steps: int) -> None:
    (start, own, order), density, change = (
        cell_list(x, cells),
        np.empty(len(x), f32),
        np.empty_like(x),
    )
    for _ in range(steps):
        sort_into_cells(x, cells, start, own, order)
        for p in prange(len(x)):
            total = ZERO
            for row in range(9):
                for k in run_of(start, own[p], row, cells):
                    d = gap(x, p, order[k])
                    near = max(ONE - dot(d, d), ZERO)
                    total += near * near * near
            density[p] = total
        for p in prange(len(x)):
            force = ZERO, f32(-9.8), ZERO
            for row in range(9):
                for k in run_of(start, own[p], row, cells):
                    q = order[k]
                    d = gap(x, p, q)
                    if dot(d, d) < ONE and q != p:
                        distance = np.sqrt(dot(d, d))
                        near = (ONE - distance) / density[q]
                        pressure = f32(50) * (density[p] + density[q] - f32(10))
                        force = plus(force, pressure * near * (ONE - distance) / distance, d)
                        force = plus(force, f32(2) * near, gap(v, q, p))
            change[p, 0], change[p, 1], change[p, 2] = force
        for p in prange(len(x)):
            for axis in range(3):
                v[p, axis] += DT * change[p, axis]
                x[p, axis] += DT * v[p, axis]


@solves("lennard_jones")
def lennard_jones(x: Array, v: Array, cells: int, steps: int) -> None:
    start, own, order = cell_list(x, cells)
    count, near = np.empty(len(x), u32), np.empty((len(x), 128), u32)
    sort_into_cells(x, cells, start, own, order)
    for p in prange(len(x)):
        found = u32(0)
        for row in range(9):
            for k in run_of(start, own[p], row, cells):
                near[p, found] = q = order[k]
                d = gap(x, p, q)
                found = u32(found + ((dot(d, d) < ONE) & (q != p)))
        count[p] = found
    for _ in range(steps):
        for p in prange(len(x)):
            force = ZERO, ZERO, ZERO
            for k in range(count[p]):
                d = gap(x, p, near[p, k])
                inverse = ONE / dot(d, d) if dot(d, d) < f32(0.8) else ZERO
                sixth = f32(0.12**3) * inverse * inverse * inverse
                force = plus(force, f32(24) * sixth * (f32(2) * sixth - ONE) * inverse, d)
            for axis in range(3):
                v[p, axis] += DT * force[axis]
        for p in prange(len(x)):
            for axis in range(3):
                x[p, axis] += DT * v[p, axis]
