"""treadle or Taichi as a contender. `language.start` must have run before this is imported."""

import numpy as np

import treadle as ti
from bench.harness.problem import Problem
from bench.harness.variant import INDEX_LIST, Variant, convert_frames, host_variant, place
from bench.single import fresh, kernels


def variants(kernel: str, problem: Problem) -> dict[str, Variant]:
    names, frames = list(problem.arguments), convert_frames(problem)
    row = fresh.find(kernel)
    function = ti.kernel(row.text) if row else getattr(kernels, kernel)
    found = {"plain": host_variant(function, names, frames, problem)}
    if from_list := getattr(kernels, f"{kernel}_from_list", None):
        filtered = [
            frame | {"events": place(np.flatnonzero(frame["events"]).astype(np.int32))}
            for frame in frames
        ]
        found[INDEX_LIST] = host_variant(from_list, names, filtered, problem)
    return found
