"""JAX versions: jitted, over device arrays, and waited for.

A function names the arguments it wants and returns its results. `rows` is the row of each stored
element of a CSR matrix, made before timing.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bench.harness.problem import Arguments, Problem, parameters
from bench.harness.variant import Function, Registry, Variant, convert_frames
from bench.single import fresh

jax.config.update("jax_platforms", "cpu")
solves = Registry()


def variants(task: str, problem: Problem) -> dict[str, Variant]:
    wide = any(getattr(value, "itemsize", 0) == 8 for value in problem.arguments.values())
    jax.config.update("jax_enable_x64", wide)
    frames, found = convert_frames(problem, jnp.array), {}
    if "indptr" in problem.arguments:
        lengths = np.diff(problem.arguments["indptr"])
        rows = jnp.array(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
        frames = [frame | {"rows": rows} for frame in frames]
    for function in solves.functions[task] or fresh.whole_array_versions(task, jnp):
        found[function.__name__] = allocating(function, frames)
        if problem.expected and all(name in problem.arguments for name in problem.expected):
            found[f"{function.__name__} donated"] = donating(function, frames, problem)
    return found


def as_tuple(results: Any) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def allocating(function: Function, frames: list[Arguments]) -> Variant:
    jitted, names = jax.jit(function), parameters(function)
    calls = [tuple(frame[name] for name in names) for frame in frames]

    def call(*arguments: Array) -> tuple[Array, ...]:
        results = as_tuple(jitted(*arguments))
        for result in results:
            result.block_until_ready()
        return results

    return Variant(call, calls, lambda frame: [np.asarray(r) for r in call(*calls[frame])])


def donating(function: Function, frames: list[Arguments], problem: Problem) -> Variant:
    """Each call reuses the last one's results as its output buffers: JAX's form of `out=`."""
    outputs, names = list(problem.expected), parameters(function)
    inputs = [name for name in names if name not in outputs]
    calls = [tuple(frame[name] for name in inputs) for frame in frames]
    buffers: tuple[Array, ...] = ()

    def step(donated: tuple[Array, ...], *arguments: Array) -> tuple[Array, ...]:
        values = dict(zip(outputs + inputs, donated + arguments, strict=True))
        return as_tuple(function(*(values[name] for name in names)))

    jitted = jax.jit(step, donate_argnums=0, keep_unused=True)

    def call(*arguments: Array) -> None:
        nonlocal buffers
        buffers = jitted(buffers, *arguments)
        for buffer in buffers:
            buffer.block_until_ready()

    def evaluate(frame: int) -> Sequence[Any]:
        nonlocal buffers
        buffers = tuple(jnp.array(problem.arguments[name]) for name in outputs)
        call(*calls[frame])
        # Copies, because a buffer that NumPy still views cannot be donated.
        return [np.array(buffer) for buffer in buffers]

    return Variant(call, calls, evaluate)


@solves("triad")
@solves("axpy")
def triad(a: Array, x: Array, y: Array) -> Array:
    return a * x + y


@solves("maths")
def maths(x: Array) -> Array:
    return jnp.sqrt(x) + jnp.sin(x)


@solves("activation")
def activation(x: Array) -> Array:
    return jnp.where(x < 0, jnp.exp(x) - 1, jnp.where(x < 1, x, 0.5 * x + 0.5))


@solves("hodgkin_huxley")
def hodgkin_huxley(
    v: Array, m: Array, h: Array, n: Array, current: Array, dt: Array
) -> tuple[Array, ...]:
    alpha_m, beta_m = 0.1 * (v + 40) / (1 - jnp.exp(-(v + 40) / 10)), 4 * jnp.exp(-(v + 65) / 18)
    alpha_h, beta_h = 0.07 * jnp.exp(-(v + 65) / 20), 1 / (1 + jnp.exp(-(v + 35) / 10))
    alpha_n = 0.01 * (v + 55) / (1 - jnp.exp(-(v + 55) / 10))
    beta_n = 0.125 * jnp.exp(-(v + 65) / 80)
    ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
    return (
        v + dt * (current - ionic),
        m + dt * (alpha_m * (1 - m) - beta_m * m),
        h + dt * (alpha_h * (1 - h) - beta_h * h),
        n + dt * (alpha_n * (1 - n) - beta_n * n),
    )


@solves("mandelbrot")
def mandelbrot(step: Array, limit: Array, out: Array) -> Any:
    axis = jnp.arange(len(out)) * step
    real, imag = axis - 2, axis[:, None] - 1.25

    # An orbit that has left never returns (infinity and NaN fail the test too), so none is frozen.
    def advance(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, count = state
        return x * x - y * y + real, 2 * x * y + imag, count + (x * x + y * y <= 4)

    zero = jnp.zeros(out.shape)
    return jax.lax.fori_loop(0, limit, advance, (zero, zero, jnp.zeros_like(out)))[2]


@solves("csr_product")
def csr_product(rows: Array, indices: Array, weights: Array, x: Array) -> Array:
    terms = weights * x.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.ops.segment_sum(terms, rows, len(x), indices_are_sorted=True)


@solves("sum_3d")
def sum_3d(x: Array) -> Array:
    return x.sum()


@solves("min_max_dot")
def min_max_dot(x: Array, y: Array) -> Array:
    return jnp.stack([x.min(), x.max(), x @ y])


@solves("column_sums")
def column_sums(x: Array) -> Array:
    return x.sum(axis=0)


@solves("row_sums")
def row_sums(x: Array) -> Array:
    return x.sum(axis=1)


@solves("histogram")
def histogram(x: Array, out: Array) -> Array:
    return jnp.bincount((x * len(out)).astype(jnp.int32), length=len(out))


@solves("scatter_add")
def scatter_add(indices: Array, values: Array, out: Array) -> Array:
    return jax.ops.segment_sum(values, indices, len(out))


@solves("event_scatter")
def event_scatter(rows: Array, indices: Array, weights: Array, events: Array) -> Array:
    # Shapes are static under jit, so silent rows are masked rather than skipped.
    return jax.ops.segment_sum(jnp.where(events[rows], weights, 0), indices, len(events))


@solves("lif_layer")
def lif_layer(
    rows: Array, indices: Array, weights: Array, spikes: Array, v: Array, decay: Array
) -> tuple[Array, Array]:
    potential = decay * v + csr_product(rows, indices, weights, spikes)
    return jnp.where(potential >= 1, 0, potential), (potential >= 1).astype(jnp.float32)


@solves("stencil_5")
def stencil_5(u: Array, rate: Array) -> Array:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return jnp.pad(u[1:-1, 1:-1] + rate * (around - 4 * u[1:-1, 1:-1]), 1)


@solves("stencil_7")
def stencil_7(u: Array, rate: Array) -> Array:
    s = slice(1, -1)
    around = u[:-2, s, s] + u[2:, s, s] + u[s, :-2, s] + u[s, 2:, s] + u[s, s, :-2] + u[s, s, 2:]
    return jnp.pad(u[s, s, s] + rate * (around - 6 * u[s, s, s]), 1)


@solves("n_body")
def n_body(x: Array, y: Array, z: Array, mass: Array, softening: Array) -> Any:
    def accelerate(body: tuple[Array, ...]) -> tuple[Array, ...]:
        dx, dy, dz = x - body[0], y - body[1], z - body[2]
        pull = mass * jax.lax.rsqrt(dx * dx + dy * dy + dz * dz + softening) ** 3
        return (pull * dx).sum(), (pull * dy).sum(), (pull * dz).sum()

    # Batches keep XLA from holding all the pairs in memory.
    return jax.lax.map(accelerate, (x, y, z), batch_size=min(len(x), 100))


@solves("matmul")
def matmul(a: Array, b: Array) -> Array:
    return a @ b


@solves("empty")
def empty() -> tuple[()]:
    return ()


@solves("near_empty")
def near_empty(x: Array, y: Array) -> Array:
    return x + y
