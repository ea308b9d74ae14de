"""Image pipelines: their inputs, and their results in NumPy. Colours are planes: [c, y, x]."""

import numpy as np

from bench.harness.inputs import Random, stale, uniform, wide
from bench.harness.problem import Array, Problem

GRAY = (0.299, 0.587, 0.114)
GAUSSIAN = (0.036, 0.111, 0.217, 0.272, 0.217, 0.111, 0.036)
CHAIN_LENGTH = 6


def weighted(image: Array, weights: tuple[float, ...], axis: int) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(image, len(weights), axis)
    return np.asarray(sum(weight * windows[..., k] for k, weight in enumerate(weights)))


def box(image: Array, axis: int) -> Array:
    return weighted(image, (1, 1, 1), axis)


def gray_of(image: Array) -> Array:
    return np.tensordot(GRAY, wide(image), 1)


def problem_of(image: Array, out: Array, tolerance: float = 1e-5) -> Problem:
    start = np.full(out.shape, 7777, image.dtype) if tolerance == 0 else stale(out.shape)
    return Problem({"image": image, "out": start}, {"out": out}, tolerance)


def blur_u16(random: Random, height: int, width: int) -> Problem:
    image = random.integers(0, 1 << 12, (height + 2, width + 2), np.uint16)
    return problem_of(image, box(box(image, 1) // 3, 0) // 3, 0)


def blur_f32(random: Random, height: int, width: int) -> Problem:
    image = uniform(random, (height + 2, width + 2), 0, 1)
    return problem_of(image, box(box(wide(image), 1), 0) / 9)


def unsharp(random: Random, height: int, width: int) -> Problem:
    image = uniform(random, (3, height + 6, width + 6), 0.25, 1)
    gray = gray_of(image)
    blurred = weighted(weighted(gray, GAUSSIAN, 0), GAUSSIAN, 1)
    gray = gray[3:-3, 3:-3]
    return problem_of(image, (2 * gray - blurred) / gray * image[:, 3:-3, 3:-3])


def harris(random: Random, height: int, width: int) -> Problem:
    image = uniform(random, (3, height + 4, width + 4), 0, 1)
    gray = gray_of(image)
    dx, dy = (weighted(weighted(gray, (-1, 0, 1), k), (1, 2, 1), 1 - k) / 12 for k in (1, 0))
    xx, yy, xy = (box(box(product, 0), 1) for product in (dx * dx, dy * dy, dx * dy))
    return problem_of(image, xx * yy - xy * xy - 0.04 * (xx + yy) ** 2)


def chain(random: Random, height: int, width: int) -> Problem:
    """Steps of diffusion, each of which repeats the edge of the one before."""
    image = uniform(random, (height, width), 0, 1)
    out = wide(image)
    for _ in range(CHAIN_LENGTH):
        p = np.pad(out, 1, mode="edge")
        out = 0.2 * (out + p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])
    return problem_of(image, out)


PIPELINES = (blur_u16, blur_f32, unsharp, harris, chain)
