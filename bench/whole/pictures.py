"""Rendering: rays through a bounding volume hierarchy, and Gaussian splats in tiles."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

from typing import Any

import numpy as np

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments
from bench.whole.programs import program
from bench.whole.stencils import Run

LEAVES, TILE = 4096, 16


def spheres(random: Random) -> Arguments:
    """A complete tree, split at medians: node k has the children 2k and 2k + 1."""
    centres = random.uniform([-1, -1, 2], [1, 1, 4], (LEAVES, 3))
    for level in range(LEAVES.bit_length() - 1):
        groups = centres.reshape(2**level, -1, 3)
        order = groups[:, :, level % 3].argsort(axis=1)
        centres = np.take_along_axis(groups, order[:, :, None], axis=1).reshape(-1, 3)
    low, high = (np.concatenate([centres, centres + r]).astype("f4") for r in (-0.025, 0.025))
    for node in range(LEAVES - 1, 0, -1):
        children = slice(2 * node, 2 * node + 2)
        low[node], high[node] = low[children].min(axis=0), high[children].max(axis=0)
    return {"low": low, "high": high, "depth": np.zeros((256, 256), "f4")}


@program(spheres, "depth", {"low": 1, "high": 1}, 1e-3, 1e-3)
def bvh(low: Any, high: Any, depth: Any) -> Run:
    n = depth.shape[0]

    @ti.kernel
    def trace():
        for i, j in depth:
            way = ti.Vector([(i + 0.5) / n - 0.5, (j + 0.5) / n - 0.5, 1.0]).normalized()
            stack, top, nearest = ti.Vector.zero(int, 32), 1, 10.0
            stack[0] = 1
            while top > 0:
                top -= 1
                node = stack[top]
                near, far = low[node] / way, high[node] / way
                enter, leave = ti.min(near, far).max(), ti.max(near, far).min()
                if enter <= leave and enter < nearest:
                    if node < LEAVES:
                        stack[top], stack[top + 1] = 2 * node + 1, 2 * node
                        top += 2
                    else:
                        centre = 0.5 * (low[node] + high[node])
                        along = centre.dot(way)
                        room = 0.025**2 - (centre - along * way).norm_sqr()
                        if room > 0:
                            nearest = ti.min(nearest, along - ti.sqrt(room))
            depth[i, j] = nearest

    return trace


def splats(random: Random) -> Arguments:
    """Each tile lists the splats that reach it, nearest first, in a row of `listed`."""
    count, side = 6000, 384
    centre, width = random.uniform(0, side, (count, 2)), random.uniform(1.5, 5, (count, 2))
    conic = np.column_stack([0.5 / width**2, random.uniform(-0.4, 0.4, count) / width.prod(axis=1)])
    middles = (np.indices((side // TILE,) * 2).reshape(2, -1).T + 0.5) * TILE
    reaches = (abs(middles[:, None] - centre) < 3 * width + TILE / 2).all(axis=2)
    listed = np.flatnonzero(reaches) % count
    start = np.concatenate([[0], reaches.sum(axis=1).cumsum()])
    floats = {"centre": centre, "conic": conic, "colour": random.random((count, 4))}
    floats["image"] = np.zeros((side, side, 3))
    lists = {"start": start, "listed": np.resize(listed, 8 * count)}
    return {k: a.astype("f4") for k, a in floats.items()} | {
        k: a.astype("i4") for k, a in lists.items()
    }


@program(splats, "image", {"centre": 1, "conic": 1, "colour": 1, "image": 1}, 5e-3)
def splatting(centre: Any, conic: Any, colour: Any, start: Any, listed: Any, image: Any) -> Run:
    tiles = image.shape[1] // TILE

    @ti.kernel
    def blend():
        for i, j in image:
            tile = i // TILE * tiles + j // TILE
            light, clear = ti.Vector.zero(float, 3), 1.0
            for k in range(start[tile], start[tile + 1]):
                s = listed[k]
                d = ti.Vector([i, j]) - centre[s]
                power = (
                    conic[s][0] * d[0] ** 2 + conic[s][1] * d[1] ** 2 + conic[s][2] * d[0] * d[1]
                )
                alpha = colour[s][3] * ti.exp(-power)
                if alpha >= 1 / 255:
                    light += clear * alpha * colour[s][:3]
                    clear *= 1 - alpha
                    if clear < 1e-3:
                        break
            image[i, j] = light

    return blend
