"""Solids: finite elements, cloth, and many small worlds of rigid bodies."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

import itertools
from typing import Any

import numpy as np

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments
from bench.whole.programs import program
from bench.whole.stencils import Run

SPRINGS = tuple((i, j) for i in range(-2, 3) for j in range(-2, 3) if 0 < abs(i) + abs(j) <= 2)


def cube(random: Random) -> Arguments:
    """Six tetrahedra in each cell of a grid, whose nodes are then moved a little."""
    side = 24
    rest = np.indices((side,) * 3).reshape(3, -1).T
    corners = np.flatnonzero((rest < side - 1).all(axis=1))
    paths = [np.cumsum([0, *order]) for order in itertools.permutations([1, side, side**2])]
    nodes = (corners[:, None, None] + paths).reshape(-1, 4)
    edges = (rest[nodes[:, 1:]] - rest[nodes[:, :1]]).transpose(0, 2, 1)
    x = rest + random.normal(0, 0.03, rest.shape)
    floats = {"x": x, "v": np.zeros_like(x), "inverse": np.linalg.inv(edges)}
    return {k: a.astype("f4") for k, a in floats.items()} | {
        "nodes": nodes.astype("i4"),
        "steps": 5,
    }


@program(cube, "x v", {"x": 1, "v": 1, "inverse": 2, "nodes": 1}, 1e-3)
def fem(x: Any, v: Any, inverse: Any, nodes: Any, steps: int) -> Run:
    """Explicit steps of a St Venant-Kirchhoff solid."""
    force, dt = ti.Vector.field(3, float, x.shape), 1e-3

    @ti.kernel
    def step():
        for p in x:
            force[p] = [0, -9.8, 0]
        for e in nodes:
            own, one = nodes[e], ti.Matrix.identity(float, 3)
            f = ti.Matrix.cols([x[own[k]] - x[own[0]] for k in ti.static(range(1, 4))]) @ inverse[e]
            green = 0.5 * (f.transpose() @ f - one)
            h = -f @ (200 * green + 100 * green.trace() * one) @ inverse[e].transpose()
            for k in ti.static(range(3)):
                force[own[k + 1]] += h[:, k]
                force[own[0]] -= h[:, k]
        for p in x:
            v[p] += dt * force[p]
            x[p] += dt * v[p]

    def run() -> None:
        for _ in range(steps):
            step()

    return run


def sheet(random: Random) -> Arguments:
    i, j = np.indices((128, 128)) / 128 - 0.5
    x = np.stack([i, np.full_like(i, 0.299), j], axis=-1) + random.normal(0, 1e-4, (128, 128, 3))
    return {"x": x.astype("f4"), "v": np.zeros_like(x, "f4"), "steps": 20}


@program(sheet, "x", {"x": 1, "v": 1}, 1e-4)
def cloth(x: Any, v: Any, steps: int) -> Run:
    """A grid of masses, each with twelve damped springs, falling on a ball."""
    n, dt = x.shape[0], 1e-4
    change = ti.Vector.field(3, float, x.shape)

    @ti.kernel
    def step():
        for i, j in x:
            force = ti.Vector([0, -9.8, 0])
            for a, b in ti.static(SPRINGS):
                if 0 <= i + a < n and 0 <= j + b < n:
                    gap = x[i, j] - x[i + a, j + b]
                    way, rest = gap.normalized(), (a * a + b * b) ** 0.5 / n
                    force -= 3e4 * (gap.norm() / rest - 1) * way
                    force -= 80 * (v[i, j] - v[i + a, j + b]).dot(way) * way
            change[i, j] = dt * force
        for i, j in x:
            v[i, j] += change[i, j]
            if x[i, j].norm() <= 0.3:
                normal = x[i, j].normalized()
                v[i, j] -= ti.min(v[i, j].dot(normal), 0) * normal
            x[i, j] += dt * v[i, j]

    def run() -> None:
        for _ in range(steps):
            step()

    return run


def worlds(random: Random) -> Arguments:
    x = random.uniform(0, 3, (16, 24, 3))
    turn = np.tile([1, 0, 0, 0], (16, 24, 1))
    arrays = {"x": x, "v": random.normal(0, 1, x.shape), "turn": turn, "spin": np.zeros_like(x)}
    return {k: a.astype("f4") for k, a in arrays.items()} | {"steps": 100}


@program(worlds, "x turn", {"x": 1, "v": 1, "turn": 1, "spin": 1}, 2e-3, 0.02)
def rigid_worlds(x: Any, v: Any, turn: Any, spin: Any, steps: int) -> Run:
    """Balls with friction. Each world resolves its own contacts, one after another."""
    count, bodies, dt = x.shape[0], x.shape[1], 1e-3

    @ti.kernel
    def collide():
        for w in range(count):
            for a in range(bodies):
                for b in range(a):
                    gap = x[w, a] - x[w, b]
                    if gap.norm_sqr() < 0.5:
                        normal, speed = gap.normalized(), v[w, a] - v[w, b]
                        slip = speed - 0.35 * (spin[w, a] + spin[w, b]).cross(normal)
                        impulse = -0.5 * ti.min(speed.dot(normal), 0) * normal - 0.01 * slip
                        v[w, a] += impulse
                        v[w, b] -= impulse
                        spin[w, a] += 3 * impulse.cross(normal)
                        spin[w, b] += 3 * impulse.cross(normal)

    @ti.kernel
    def move():
        for w, a in x:
            v[w, a][1] -= 9.8 * dt
            if x[w, a][1] < 0.35:
                v[w, a][1] = ti.max(v[w, a][1], 0)
            x[w, a] += dt * v[w, a]
            q, s = turn[w, a], 0.5 * dt * spin[w, a]
            axis = q[1:] + q[0] * s + s.cross(q[1:])
            turn[w, a] = ti.Vector([q[0] - s.dot(q[1:]), axis[0], axis[1], axis[2]]).normalized()

    def run() -> None:
        for _ in range(steps):
            collide()
            move()

    return run
