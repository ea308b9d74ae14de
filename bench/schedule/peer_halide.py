"""Halide as a contender. Each pipeline has several schedules, of which the fastest counts."""

import functools
from collections.abc import Callable
from typing import Any

import halide as hl

from bench.harness.problem import Problem
from bench.harness.variant import Variant, convert_frames, host_variant
from bench.schedule.pipelines import CHAIN_LENGTH, GAUSSIAN, GRAY

x, y, c, xi, yi = map(hl.Var, ("x", "y", "c", "xi", "yi"))
TARGET = hl.get_host_target()

# The output, and the stages that are worth storing. Halide inlines the others.
Pipeline = tuple[Any, list[Any]]


def stage(value: Any, *more_axes: Any) -> Any:
    function = hl.Func()
    function[(x, y, *more_axes)] = value
    return function


def gray_of(image: Any) -> Any:
    return stage(sum(hl.f32(weight) * image[x, y, k] for k, weight in enumerate(GRAY)))


def blur(image: Any, third: Callable[[Any], Any]) -> Pipeline:
    rows = stage(third(image[x, y] + image[x + 1, y] + image[x + 2, y]))
    return stage(third(rows[x, y] + rows[x, y + 1] + rows[x, y + 2])), [rows]


def unsharp(image: Any) -> Pipeline:
    gray = gray_of(image)
    tall = stage(sum(hl.f32(weight) * gray[x, y + k] for k, weight in enumerate(GAUSSIAN)))
    blurred = sum(hl.f32(weight) * tall[x + k, y] for k, weight in enumerate(GAUSSIAN))
    ratio = stage((2 * gray[x + 3, y + 3] - blurred) / gray[x + 3, y + 3])
    out = stage(ratio[x, y] * image[x + 3, y + 3, c], c)
    return out.bound(c, 0, 3).reorder(c, x, y).unroll(c), [gray, tall]


def harris(image: Any) -> Pipeline:
    gray = gray_of(image)
    smoothing = list(enumerate((1, 2, 1)))
    twelfth = hl.f32(1 / 12)
    dx = stage(sum(w * (gray[x + 2, y + k] - gray[x, y + k]) for k, w in smoothing) * twelfth)
    dy = stage(sum(w * (gray[x + k, y + 2] - gray[x + k, y]) for k, w in smoothing) * twelfth)
    around = [(x + k % 3, y + k // 3) for k in range(9)]
    xx, yy, xy = (sum(f[at] * g[at] for at in around) for f, g in ((dx, dx), (dy, dy), (dx, dy)))
    return stage(xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy)), [gray, dx, dy]


def chain(image: Any) -> Pipeline:
    stages = [image]
    for _ in range(CHAIN_LENGTH):
        old = hl.BoundaryConditions.repeat_edge(
            stage(stages[-1][x, y]), [hl.Range(0, image.width()), hl.Range(0, image.height())]
        )
        around = old[x, y - 1] + old[x, y + 1] + old[x - 1, y] + old[x + 1, y]
        stages.append(stage(hl.f32(0.2) * (old[x, y] + around)))
    return stages[-1], stages[1:-1]


PIPELINES: dict[str, Callable[[Any], Pipeline]] = {
    "blur_u16": functools.partial(blur, third=lambda total: total // 3),
    "blur_f32": functools.partial(blur, third=lambda total: total * hl.f32(1 / 3)),
    "unsharp": unsharp,
    "harris": harris,
    "chain": chain,
}


def sliding(out: Any, stages: list[Any], lanes: int, height: int) -> None:
    """Each thread slides down a strip, and keeps only the last few rows of each stage."""
    out.split(y, y, yi, height).parallel(y).vectorize(x, lanes)
    for each in stages:
        each.store_at(out, y).compute_at(out, yi).vectorize(x, lanes)


def sliding_vectors(out: Any, stages: list[Any], lanes: int, height: int) -> None:
    """Likewise, but all stages take turns for each vector."""
    out.split(y, y, yi, height).parallel(y).vectorize(x, lanes)
    for each in stages:
        each.store_at(out, y).compute_at(out, x).vectorize(x, lanes)


def tiled(out: Any, stages: list[Any], lanes: int, height: int) -> None:
    out.tile(x, y, xi, yi, 256, height).parallel(y).vectorize(xi, lanes)
    for each in stages:
        each.store_at(out, x).compute_at(out, x).vectorize(x, lanes)


def inlined(out: Any, _: list[Any], lanes: int, height: int) -> None:
    out.split(y, y, yi, height).parallel(y).vectorize(x, lanes)


def stored(out: Any, stages: list[Any], lanes: int, height: int) -> None:
    for each in (*stages, out):
        each.compute_root().split(y, y, yi, height).parallel(y).vectorize(x, lanes)


def in_strips(out: Any, stages: list[Any], lanes: int, height: int) -> None:
    out.split(y, y, yi, height).parallel(y).vectorize(x, lanes)
    for each in stages:
        each.compute_at(out, y).vectorize(x, lanes)


def schedules_for(task: str) -> list[tuple[Callable[..., None], int]]:
    usual = [(sliding, 32), (sliding, 128), (tiled, 32), (in_strips, 32), (stored, 32)]
    return [*usual, (sliding_vectors, 32), (inlined, 32)] if task.startswith("blur") else usual


@functools.cache
def compiled(task: str, schedule: Callable[..., None], height: int, element: str, rank: int) -> Any:
    image = hl.ImageParam(hl.UInt(16) if element == "uint16" else hl.Float(32), rank)
    out, stages = PIPELINES[task](image)
    for axis in range(rank):
        image.dim(axis).set_min(0)
        out.output_buffer().dim(min(axis, out.dimensions() - 1)).set_min(0)
    schedule(out, stages, TARGET.natural_vector_size(image.type()), height)
    if task == "harris" and schedule is not stored:
        stages[1].compute_with(stages[2], x)
    return out.compile_to_callable([image], TARGET)


def variants(task: str, problem: Problem) -> dict[str, Variant]:
    frames = convert_frames(problem)
    image, out = frames[0].values()
    buffers = {"image_buffer": hl.Buffer(image), "out_buffer": hl.Buffer(out)}
    return {
        f"{schedule.__name__} {height}": host_variant(
            compiled(task, schedule, height, image.dtype.name, image.ndim),
            list(buffers),
            [frames[0] | buffers],
            problem,
        )
        for schedule, height in schedules_for(task)
    }
