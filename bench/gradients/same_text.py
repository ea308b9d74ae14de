"""treadle or Taichi as a contender. `language.start` must have run before this is imported."""

from typing import Any

import treadle as ti
from bench.gradients import kernels
from bench.harness.problem import Array, Problem
from bench.harness.variant import Variant


def field_with(array: Array, needs_grad: bool) -> Any:
    """Last axes of up to four are those of a vector or a matrix."""
    components = tuple(extent for extent in array.shape if extent <= 4)
    dtype = {"float32": ti.f32, "int32": ti.i32}[array.dtype.name]
    make: Any = (ti.field, ti.Vector.field, ti.Matrix.field)[len(components)]
    shape = array.shape[: array.ndim - len(components)]
    made = make(*components, dtype, shape, needs_grad=needs_grad)
    made.from_numpy(array)
    return made


def variants(name: str, problem: Problem) -> dict[str, Variant]:
    ti.init(arch=ti.cpu, log_level=ti.ERROR)
    fields = {key: field_with(x, key in problem.expected) for key, x in problem.arguments.items()}
    loss = ti.field(float, (), needs_grad=True)
    forward = getattr(kernels, name)(loss, **fields)

    def run() -> None:
        with ti.ad.Tape(loss):
            forward()

    def evaluate(frame: int) -> list[Array]:
        run()
        return [fields[key].grad.to_numpy() for key in problem.expected]

    return {"tape": Variant(run, [()], evaluate)} if forward else {}
