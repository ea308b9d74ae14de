"""Numba versions of pictures.py."""

import math

import numpy as np
from numba import prange

from bench.harness.problem import Array
from bench.whole.meshes_peers import NOTHING, get
from bench.whole.particles_peers import HALF, ONE, ZERO, dot, plus
from bench.whole.peers import f32, solves, u32
from bench.whole.pictures import LEAVES, TILE


@solves("bvh")
def bvh(low: Array, high: Array, depth: Array) -> None:
    n = f32(len(depth))
    for i in prange(len(depth)):
        stack = np.empty(32, u32)
        for j in range(len(depth)):
            way = (f32(i) + HALF) / n - HALF, (f32(j) + HALF) / n - HALF, ONE
            way = plus(NOTHING, ONE / np.sqrt(dot(way, way)), way)
            inverse = ONE / way[0], ONE / way[1], ONE / way[2]
            stack[0], top, nearest = 1, 1, f32(10)
            while top > 0:
                top -= 1
                node, enter, leave = stack[u32(top)], ZERO, nearest
                for k in range(3):
                    near, far = low[node, k] * inverse[k], high[node, k] * inverse[k]
                    enter, leave = max(enter, min(near, far)), min(leave, max(near, far))
                if enter > leave:
                    continue
                if node < LEAVES:
                    stack[u32(top)], stack[u32(top + 1)] = 2 * node + 1, 2 * node
                    top += 2
                    continue
                centre = plus(NOTHING, HALF, plus(get(low, node), ONE, get(high, node)))
                along = dot(centre, way)
                aside = plus(centre, -along, way)
                room = f32(0.025**2) - dot(aside, aside)
                if room > 0:
                    nearest = min(nearest, along - np.sqrt(room))
            depth[i, j] = nearest


@solves("splatting")
def splatting(
    centre: Array, conic: Array, colour: Array, start: Array, listed: Array, image: Array
) -> None:
    """A tile takes one splat at a time, and calls exp only where the splat can be seen."""
    tiles = len(image) // TILE
    for tile in prange(tiles * tiles):
        top, left = tile // tiles * TILE, tile % tiles * TILE
        light, clear = np.zeros((TILE, TILE, 3), f32), np.ones((TILE, TILE), f32)
        for k in range(start[tile], start[tile + 1]):
            s = u32(listed[k])
            (a, b, c), opacity = get(conic, s), colour[s, 3]
            limit = f32(math.log(f32(255) * opacity))
            for i in range(TILE):
                dx = f32(top + i) - centre[s, 0]
                for j in range(TILE):
                    dy = f32(left + j) - centre[s, 1]
                    power = a * dx * dx + dy * (b * dy + c * dx)
                    if power <= limit and clear[i, j] >= f32(1e-3):
                        seen = clear[i, j] * opacity * np.exp(-power)
                        for channel in range(3):
                            light[i, j, channel] += seen * colour[s, channel]
                        clear[i, j] -= seen
        for i in range(TILE):
            for j in range(TILE):
                for channel in range(3):
                    image[top + i, left + j, channel] = light[i, j, channel]
