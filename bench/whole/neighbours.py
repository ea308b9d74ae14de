"""Particles that find their neighbours through a grid of cells."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

from typing import Any

import numpy as np

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments
from bench.whole.programs import program
from bench.whole.stencils import Run

Vector: Any = ti.template()
COMPONENTS = {"x": 1, "v": 1}


def lattice(random: Random, side: int, axes: int, spacing: float, steps: int) -> Arguments:
    """In units of a cell, with two empty cells all round, and in no order."""
    sites = np.indices((side,) * axes).reshape(axes, -1).T
    x = random.permutation(2 + spacing * (sites + 0.5 + random.uniform(-0.1, 0.1, sites.shape)))
    v = random.normal(0, 1, x.shape)
    cells = int(side * spacing) + 5
    return {"x": x.astype("f4"), "v": v.astype("f4"), "cells": cells, "steps": steps}


@ti.data_oriented
class CellList:
    """A counting sort: the particles of cell `c` are `order[start[c]:start[c + 1]]`."""

    def __init__(self, x: Any, cells: int) -> None:
        self.x, self.cells, self.total = x, cells, cells**x.n
        self.start, self.filled = ti.field(int, self.total + 1), ti.field(int, self.total)
        self.order = ti.field(int, x.shape)

    @ti.func
    def number(self, cell: Vector) -> int:
        flat = 0
        for k in ti.static(range(self.x.n)):
            flat = flat * self.cells + cell[k]
        return flat

    @ti.kernel
    def build(self):
        for c in self.filled:
            self.filled[c] = 0
        for p in self.x:
            self.filled[self.number(int(self.x[p]))] += 1
        ti.loop_config(serialize=True)
        for c in range(self.total):
            self.start[c + 1] = self.start[c] + self.filled[c]
            self.filled[c] = self.start[c]
        for p in self.x:
            self.order[ti.atomic_add(self.filled[self.number(int(self.x[p]))], 1)] = p


@program(lambda r: lattice(r, 200, 2, 0.8, 5), "x v", COMPONENTS, 1e-3, 1e-3)
def dem(x: Any, v: Any, cells: int, steps: int) -> Run:
    """Discs with a spring and a dashpot. Each pair is visited once, and pushes both."""
    grid, force, dt = CellList(x, cells), ti.Vector.field(2, float, x.shape), 1e-3

    @ti.kernel
    def collide():
        for p in x:
            force[p] = [0, -9.8]
        for p in x:
            cell = int(x[p])
            for i in range(cell[0] - 1, cell[0] + 2):
                for j in range(cell[1] - 1, cell[1] + 2):
                    for k in range(grid.start[i * cells + j], grid.start[i * cells + j + 1]):
                        q = grid.order[k]
                        if p < q:
                            gap = x[q] - x[p]
                            distance = gap.norm()
                            if distance < 0.85:
                                normal = gap / distance
                                closing = (v[p] - v[q]).dot(normal)
                                push = (2000 * (0.85 - distance) + 5 * closing) * normal
                                force[p] -= push
                                force[q] += push
        for p in x:
            v[p] += dt * force[p]
            x[p] += dt * v[p]

    def run() -> None:
        for _ in range(steps):
            grid.build()
            collide()

    return run


@program(lambda r: lattice(r, 28, 3, 0.5, 1), "x v", COMPONENTS, 1e-3)
def sph(x: Any, v: Any, cells: int, steps: int) -> Run:
    """A weakly compressible fluid, whose smoothing length is one cell."""
    grid, dt = CellList(x, cells), 1e-3
    density, change = ti.field(float, x.shape), ti.Vector.field(3, float, x.shape)

    @ti.kernel
    def advance():
        for p in x:
            total = 0.0
            for offset in ti.grouped(ti.ndrange((-1, 2), (-1, 2), (-1, 2))):
                c = grid.number(int(x[p]) + offset)
                for k in range(grid.start[c], grid.start[c + 1]):
                    square = (x[p] - x[grid.order[k]]).norm_sqr()
                    if square < 1:
                        total += (1 - square) ** 3
            density[p] = total
        for p in x:
            force = ti.Vector([0.0, -9.8, 0.0])
            for offset in ti.grouped(ti.ndrange((-1, 2), (-1, 2), (-1, 2))):
                c = grid.number(int(x[p]) + offset)
                for k in range(grid.start[c], grid.start[c + 1]):
                    q = grid.order[k]
                    gap = x[p] - x[q]
                    distance = gap.norm()
                    if q != p and distance < 1:
                        pressure = 50 * (density[p] + density[q] - 10) / density[q]
                        force += pressure * (1 - distance) ** 2 / distance * gap
                        force += 2 * (1 - distance) / density[q] * (v[q] - v[p])
            change[p] = dt * force
        for p in x:
            v[p] += change[p]
            x[p] += dt * v[p]

    def run() -> None:
        for _ in range(steps):
            grid.build()
            advance()

    return run


@program(lambda r: lattice(r, 20, 3, 0.4, 10), "x v", COMPONENTS, 2e-3, 1e-3)
def lennard_jones(x: Any, v: Any, cells: int, steps: int) -> Run:
    """Molecular dynamics. One list of neighbours, a cell wide, serves all the steps."""
    grid, dt = CellList(x, cells), 1e-3
    count, near = ti.field(int, x.shape), ti.field(int, (x.shape[0], 128))

    @ti.kernel
    def list_neighbours():
        for p in x:
            found = 0
            for offset in ti.grouped(ti.ndrange((-1, 2), (-1, 2), (-1, 2))):
                c = grid.number(int(x[p]) + offset)
                for k in range(grid.start[c], grid.start[c + 1]):
                    q = grid.order[k]
                    if q != p and (x[p] - x[q]).norm_sqr() < 1:
                        near[p, found] = q
                        found += 1
            count[p] = found

    @ti.kernel
    def advance():
        for p in x:
            force = ti.Vector.zero(float, 3)
            for k in range(count[p]):
                gap = x[p] - x[near[p, k]]
                square = gap.norm_sqr()
                if square < 0.8:
                    sixth = (0.12 / square) ** 3
                    force += 24 * sixth * (2 * sixth - 1) / square * gap
            v[p] += dt * force
        for p in x:
            x[p] += dt * v[p]

    def run() -> None:
        grid.build()
        list_neighbours()
        for _ in range(steps):
            advance()

    return run
