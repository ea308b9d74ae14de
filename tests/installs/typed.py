"""A program that passes `mypy --strict`. Each `type: ignore` marks a fault that mypy must find."""

from typing import Annotated, Any, assert_type

import numpy as np

import treadle as ti

Floats = Annotated[ti.types.NDArray, ti.types.ndarray(ti.f32, 1)]
Points = Annotated[ti.types.NDArray, ti.types.ndarray(ti.math.vec3, 1)]


@ti.func
def square(x: ti.f32) -> ti.f32:
    return x * x


@ti.kernel
def energy(x: Floats, count: ti.i32, gain: float) -> ti.f64:
    total: ti.f64 = 0.0
    ti.loop_config(serialize=False)
    for i in range(ti.min(count, x.shape[0])):
        total += gain * square(ti.abs(x[i]))
    return total


@ti.kernel
def move(points: Points, step: ti.math.vec3) -> None:
    for i in points:
        points[i] += ti.math.normalize(step)


@ti.data_oriented
class Counter:
    def __init__(self) -> None:
        self.counts = ti.field(ti.i32, 4)

    @ti.func
    def last(self) -> int:
        return int(self.counts[3])

    @ti.kernel
    def add(self, other: Annotated[Any, ti.template()], x: ti.types.NDArray) -> int:
        for i in x:
            self.counts[i] += other[i] + int(x[i])
        return self.last()


def faults() -> None:
    energy([1.0], 1, 2.0)  # type: ignore[arg-type]
    energy(np.ones(1), 1.5, 2.0)  # type: ignore[arg-type]
    energy(np.ones(1), 1)  # type: ignore[call-arg]
    Counter().add(None)  # type: ignore[call-arg]
    square("x")  # type: ignore[arg-type]
    ti.init(cpu_max_num_threads="2")  # type: ignore[arg-type]
    ti.sqroot(2.0)  # type: ignore[attr-defined]


if __name__ == "__main__":
    x = np.arange(4, dtype=np.float32)
    assert assert_type(energy(x, 3, gain=2.0), float) == 10
    assert "vector" in assert_type(energy.explain(x, 3, 2.0), str)
    assert energy(ti.ndarray(ti.f32, 4), 4, 1.0) == 0
    points = np.zeros((2, 3), np.float32)
    move(points, ti.math.vec3(0, 2, 0))
    assert points.tolist() == [[0, 1, 0]] * 2
    counter = Counter()
    assert assert_type(counter.add(counter.counts, x), int) == 3
