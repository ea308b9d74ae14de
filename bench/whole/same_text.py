"""treadle or Taichi as a contender. `language.start` must have run before this is imported."""

from typing import Any

import numpy as np

import treadle as ti
from bench.harness.problem import Array, Problem
from bench.harness.variant import Variant, place
from bench.whole import programs
from bench.whole.restarts import restarting


def field_like(array: Array, axes: int) -> Any:
    dtype = {"float32": ti.f32, "int32": ti.i32}[array.dtype.name]
    shape, components = array.shape[: array.ndim - axes], array.shape[array.ndim - axes :]
    make: Any = (ti.field, ti.Vector.field, ti.Matrix.field)[axes]
    return make(*components, dtype, shape)


def variants(name: str, problem: Problem) -> dict[str, Variant]:
    programs.load()
    program = programs.PROGRAMS[name]
    # As in the programs themselves, the arrays' precision is the default one.
    ti.init(arch=ti.cpu, default_fp=ti.f64 if program.fields is None else ti.f32)
    storage = {key: place(value) for key, value in problem.arguments.items()}
    for key, value in problem.arguments.items():
        if program.fields is not None and isinstance(value, np.ndarray):
            storage[key] = field_like(value, program.fields.get(key, 0))
    return {"plain": restarting(program.text(**storage), storage, problem)}
