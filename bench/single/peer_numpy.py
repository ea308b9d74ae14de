"""NumPy and SciPy versions.

A function names the arguments it wants. `matrix` is the CSR arrays as a SciPy matrix and `scratch`
a spare array like `x`; both are made before timing.
"""

from typing import Any

import numpy as np
from scipy.linalg import blas

from bench.harness.inputs import as_matrix
from bench.harness.problem import Array, Problem, parameters
from bench.harness.variant import Registry, Variant, convert_frames, host_variant, place
from bench.single import fresh

solves = Registry()
DERIVED = {"matrix": as_matrix, "scratch": lambda arguments: place(arguments["x"])}


def variants(task: str, problem: Problem) -> dict[str, Variant]:
    frames, found = convert_frames(problem), {}
    for function in solves.functions[task] or fresh.whole_array_versions(task, np):
        names = parameters(function)
        derived = {name: DERIVED[name](frames[0]) for name in names if name in DERIVED}
        complete = [frame | derived for frame in frames]
        found[function.__name__] = host_variant(function, names, complete, problem)
    return found


@solves("triad")
def triad(a: float, x: Array, y: Array, out: Array) -> None:
    np.multiply(x, a, out=out)
    out += y


@solves("axpy")
def axpy(a: float, x: Array, y: Array, scratch: Array) -> None:
    y += np.multiply(x, a, out=scratch)


@solves("axpy")
def axpy_blas(a: float, x: Array, y: Array) -> None:
    blas.saxpy(x, y, len(x), a)


@solves("maths")
def maths(x: Array, out: Array, scratch: Array) -> None:
    np.sqrt(x, out=out)
    out += np.sin(x, out=scratch)


@solves("activation")
def activation(x: Array) -> Array:
    return np.where(x < 0, np.exp(x) - 1, np.minimum(x, 0.5 * x + 0.5))


@solves("hodgkin_huxley")
def hodgkin_huxley(
    v: Array, m: Array, h: Array, n: Array, current: Array, dt: float
) -> tuple[Array, ...]:
    v40, v55, v65 = v + 40, v + 55, v + 65
    alpha_m, beta_m = 0.1 * v40 / (1 - np.exp(v40 * -0.1)), 4 * np.exp(v65 * (-1 / 18))
    alpha_h, beta_h = 0.07 * np.exp(v65 * -0.05), 1 / (1 + np.exp((v + 35) * -0.1))
    alpha_n, beta_n = 0.01 * v55 / (1 - np.exp(v55 * -0.1)), 0.125 * np.exp(v65 * -0.0125)
    ionic = 120 * m * m * m * h * (v - 50) + 36 * (n * n) ** 2 * (v + 77) + 0.3 * (v + 54.4)
    return (
        v + dt * (current - ionic),
        m + dt * (alpha_m - (alpha_m + beta_m) * m),
        h + dt * (alpha_h - (alpha_h + beta_h) * h),
        n + dt * (alpha_n - (alpha_n + beta_n) * n),
    )


@solves("mandelbrot")
def mandelbrot(step: float, limit: int, out: Array) -> None:
    axis = np.arange(len(out), dtype=np.float32) * step
    points = ((axis - 2) + 1j * (axis[:, None] - 1.25)).ravel()
    z, alive, counts = points.copy(), np.arange(out.size), out.reshape(-1)
    counts[:] = limit
    for count in range(1, limit):
        inside = z.real**2 + z.imag**2 <= 4
        counts[alive[~inside]] = count
        z, points, alive = z[inside], points[inside], alive[inside]
        z *= z
        z += points


@solves("csr_product")
def csr_product(matrix: Any, x: Array) -> Any:
    return matrix @ x


@solves("sum_3d")
def sum_3d(x: Array) -> Any:
    return x.sum()


@solves("sum_3d")
def sum_3d_einsum(x: Array) -> Any:
    return np.einsum("ijk->", x)


@solves("min_max_dot")
def min_max_dot(x: Array, y: Array, out: Array) -> None:
    out[0], out[1], out[2] = x.min(), x.max(), x @ y


@solves("column_sums")
def column_sums(x: Array, out: Array) -> None:
    x.sum(axis=0, out=out)


@solves("row_sums")
def row_sums(x: Array, out: Array) -> None:
    x.sum(axis=1, out=out)


@solves("row_sums")
def row_sums_einsum(x: Array, out: Array) -> None:
    np.einsum("ij->i", x, out=out)


@solves("histogram")
def histogram(x: Array, out: Array) -> Array:
    return np.bincount((x * len(out)).astype(np.intp), minlength=len(out))


@solves("scatter_add")
def scatter_add(indices: Array, values: Array, out: Array) -> None:
    out.fill(0)
    np.add.at(out, indices, values)


@solves("event_scatter")
def event_scatter(indptr: Array, indices: Array, weights: Array, events: Array, out: Array) -> None:
    active = np.flatnonzero(events)
    stops = indptr[active + 1]
    lengths = stops - indptr[active]
    synapses = np.repeat(stops - lengths.cumsum(), lengths)
    synapses += np.arange(len(synapses))
    out.fill(0)
    np.add.at(out, indices[synapses], weights[synapses])


@solves("event_scatter")
def event_scatter_rows(matrix: Any, events: Array) -> Any:
    return matrix[np.flatnonzero(events)].sum(axis=0)


@solves("lif_layer")
def lif_layer(matrix: Any, spikes: Array, v: Array, decay: float) -> tuple[Array, Array]:
    potential = matrix @ spikes
    potential += decay * v
    fired = potential >= 1
    return np.where(fired, 0, potential), fired.astype(np.float32)


@solves("stencil_5")
def stencil_5(u: Array, rate: float, out: Array) -> None:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    around *= rate
    np.add(around, (1 - 4 * rate) * u[1:-1, 1:-1], out=out[1:-1, 1:-1])


@solves("stencil_7")
def stencil_7(u: Array, rate: float, out: Array) -> None:
    s = slice(1, -1)
    around = u[:-2, s, s] + u[2:, s, s] + u[s, :-2, s] + u[s, 2:, s] + u[s, s, :-2] + u[s, s, 2:]
    around *= rate
    np.add(around, (1 - 6 * rate) * u[s, s, s], out=out[s, s, s])


@solves("n_body")
def n_body(
    x: Array, y: Array, z: Array, mass: Array, softening: float, ax: Array, ay: Array, az: Array
) -> None:
    # Blocks of rows keep the pairwise temporaries in cache.
    rows = max(1, 32_768 // len(x))
    for start in range(0, len(x), rows):
        block = slice(start, start + rows)
        dx, dy, dz = x - x[block, None], y - y[block, None], z - z[block, None]
        squared = dx * dx + dy * dy + dz * dz + softening
        pull = mass / (squared * np.sqrt(squared))
        for offset, out in ((dx, ax), (dy, ay), (dz, az)):
            np.vecdot(pull, offset, out=out[block])


@solves("matmul")
def matmul(a: Array, b: Array, out: Array) -> None:
    np.matmul(a, b, out=out)
