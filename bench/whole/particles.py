"""The material point method: particles that scatter to a grid, and gather from it."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

from typing import Any

import numpy as np

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments
from bench.whole.programs import program
from bench.whole.stencils import Run


def blob(random: Random, count: int, axes: int, cells: int, steps: int) -> Arguments:
    arrays = {
        "x": random.uniform(0.2, 0.6, (count, axes)),
        "v": random.normal(0, 1, (count, axes)),
        "affine": np.zeros((count, axes, axes)),
        "strain": np.eye(axes) + random.normal(0, 0.01, (count, axes, axes)),
    }
    return {k: x.astype("f4") for k, x in arrays.items()} | {"cells": cells, "steps": steps}


def mpm(x: Any, v: Any, affine: Any, strain: Any, cells: int, steps: int) -> Run:
    """A neo-Hookean jelly, by the moving least squares method."""
    axes, dt, stiffness = x.n, 1e-4, 400.0
    momentum = ti.Vector.field(axes, ti.f32, (cells,) * axes)
    mass = ti.field(ti.f32, (cells,) * axes)

    @ti.kernel
    def substep():
        for cell in ti.grouped(mass):
            momentum[cell], mass[cell] = ti.Vector.zero(ti.f32, axes), 0
        for p in x:
            base = int(x[p] * cells - 0.5)
            f = x[p] * cells - base
            w = [0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2]
            one = ti.Matrix.identity(ti.f32, axes)
            strain[p] = (one + dt * affine[p]) @ strain[p]
            stress = strain[p] @ strain[p].transpose() + (strain[p].determinant() - 2) * one
            push = affine[p] - 4 * dt * cells**2 * stiffness * stress
            for offset in ti.static(ti.grouped(ti.ndrange(*(3,) * axes))):
                weight = 1.0
                for k in ti.static(range(axes)):
                    weight *= w[offset[k]][k]
                momentum[base + offset] += weight * (v[p] + push @ ((offset - f) / cells))
                mass[base + offset] += weight
        for cell in ti.grouped(mass):
            if mass[cell] > 0:
                speed = momentum[cell] / mass[cell]
                speed[1] -= dt * 9.8
                leaves = (cell < 3) & (speed < 0) | (cell > cells - 3) & (speed > 0)
                momentum[cell] = ti.select(leaves, 0, speed)
        for p in x:
            base = int(x[p] * cells - 0.5)
            f = x[p] * cells - base
            w = [0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2]
            new_v, new_affine = ti.Vector.zero(ti.f32, axes), ti.Matrix.zero(ti.f32, axes, axes)
            for offset in ti.static(ti.grouped(ti.ndrange(*(3,) * axes))):
                weight = 1.0
                for k in ti.static(range(axes)):
                    weight *= w[offset[k]][k]
                new_v += weight * momentum[base + offset]
                new_affine += 4 * cells * weight * momentum[base + offset].outer_product(offset - f)
            v[p], affine[p] = new_v, new_affine
            x[p] += dt * new_v

    def run() -> None:
        for _ in range(steps):
            substep()

    return run


COMPONENTS = {"x": 1, "v": 1, "affine": 2, "strain": 2}


@program(lambda r: blob(r, 16_384, 2, 128, 20), "x v", COMPONENTS, 1e-3)
def mpm_2d(**inputs: Any) -> Run:
    return mpm(**inputs)


@program(lambda r: blob(r, 65_536, 3, 64, 3), "x v", COMPONENTS, 1e-3)
def mpm_3d(**inputs: Any) -> Run:
    return mpm(**inputs)
