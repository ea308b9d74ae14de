"""Time what a JAX operator costs on top of its kernel: per call, and per step of a scan.

Each figure is the least of the rounds. Exits with 1 if a result is wrong.
"""

import functools
import sys
import timeit
from collections.abc import Callable
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

import treadle as ti
from bench.harness import machine, report
from treadle.jax import XLACustomOp

Array = Annotated[ti.types.NDArray, ti.types.ndarray(ndim=1)]
Step = Callable[[Any], Any]
ROUNDS, ELEMENTS_PER_ROUND, MOST_STEPS = 7, 50_000_000, 20_000


@ti.kernel
def add_one(x: Array, out: Array) -> None:
    for i in x:
        out[i] = x[i] + 1


@ti.kernel
def add_one_in_place(x: Array) -> None:
    for i in x:
        x[i] += 1


@ti.kernel
def add_one_to_zero(x: Array, out: Array) -> None:
    for i in x:
        out[i] += x[i] + 1


@ti.kernel
def add_six(x: Array, a: Array, b: Array, c: Array, d: Array, e: Array, f: Array) -> None:
    for i in x:
        x[i] += a[i] + b[i] + c[i] + d[i] + e[i] + f[i]


def contenders(size: int) -> dict[str, Step]:
    """Each adds 1 to every element."""
    in_place = functools.partial(XLACustomOp, input_output_aliases={0: 0})
    # XLA would make an array of equal elements afresh at each step.
    five = np.random.default_rng(0).integers(0, 9, (5, size))
    terms = [jnp.array(each, jnp.float32) for each in (*five, 1 - five.sum(0))]

    def step(op: XLACustomOp, *more: Any) -> Step:
        return lambda x: op(x, *more, outs=[x])[0]

    return {
        "in place": step(in_place(add_one_in_place)),
        "in place, 7 arrays": step(in_place(add_six), *terms),
        "overwritten output": step(XLACustomOp(add_one)),
        "cleared output": step(XLACustomOp(add_one_to_zero)),
        "JAX's own x + 1": lambda x: x + 1,
    }


def seconds(function: Step, x: Any, added: int, calls: int) -> float:
    if not np.array_equal(function(x), np.asarray(x) + added):
        sys.exit("a result is wrong")
    times = timeit.repeat(lambda: function(x).block_until_ready(), number=calls, repeat=ROUNDS)
    return min(times) / calls


def row(name: str, step: Step, size: int) -> list[str]:
    x, steps = jnp.zeros(size), min(MOST_STEPS, ELEMENTS_PER_ROUND // size)
    scan = jax.jit(lambda x: jax.lax.scan(lambda x, _: (step(x), None), x, length=steps)[0])
    batch = jnp.zeros((steps // 10, size))
    times = [
        seconds(step, x, 1, steps // 50),
        seconds(jax.jit(step), x, 1, steps // 50),
        seconds(scan, x, steps, 1) / steps,
        seconds(jax.jit(jax.vmap(step)), batch, 1, 1) / len(batch),
    ]
    return [name, f"{size:,}", *map(report.duration, times)]


def main() -> None:
    print(machine.describe())
    header = ["x + 1", "elements", "eager call", "jitted call", "scan step", "vmap item"]
    sizes = (4, 4_000, 400_000)
    rows = [row(*each, size) for size in sizes for each in contenders(size).items()]
    print(report.table([header, *rows]))


if __name__ == "__main__":
    main()
