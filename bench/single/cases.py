"""The cases: data, expected results and sizes.

To add one, write its builder and its line in `CASES` here, a kernel of the same name in
kernels.py, and a function marked with the builder's name in each peer_*.py.

A case that states no tolerance must be matched exactly; inputs.py says why that is fair.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.harness.case import Case
from bench.harness.inputs import Random, as_matrix, csr, exact, firing, stale, uniform, wide
from bench.harness.problem import Arguments, Array, Problem, parameters
from bench.single import fresh, reference

GROUPS = ("main", *fresh.SETS)
EPSILON = float(np.finfo(np.float32).eps)


def with_frames(
    arguments: Arguments, name: str, vectors: list[Array], expect: Callable[[Array], Arguments]
) -> Problem:
    """Argument `name` takes each of `vectors` in turn, so that no branch predictor learns one."""
    return Problem(
        arguments,
        expect(vectors[0]),
        frames=[{name: vector} for vector in vectors],
        expected_last=expect(vectors[-1]),
    )


def triad(random: Random, n: int) -> Problem:
    x, y = exact(random, n), exact(random, n)
    arguments = {"a": 0.75, "x": x, "y": y, "out": stale(n)}
    return Problem(arguments, {"out": 0.75 * wide(x) + y}, traffic=12 * n)


def axpy(random: Random, n: int) -> Problem:
    x, y = exact(random, n), exact(random, n)
    return Problem({"a": 0.75, "x": x, "y": y}, {"y": 0.75 * wide(x) + y}, traffic=12 * n)


def maths(random: Random, n: int) -> Problem:
    x = uniform(random, n, 0, 20)
    expected = {"out": np.sqrt(wide(x)) + np.sin(wide(x))}
    # 4 ulp for each function; the terms never cancel by more than a factor of two.
    return Problem({"x": x, "out": stale(n)}, expected, tolerance=8 * EPSILON)


def activation(random: Random, n: int) -> Problem:
    x = uniform(random, n, -2, 3)
    v = wide(x)
    expected = {"out": np.where(v < 0, np.expm1(v), np.where(v < 1, v, 0.5 * v + 0.5))}
    # 4 ulp of an exponential below 1, and a rounding. The function is continuous at its joints.
    return Problem({"x": x, "out": stale(n)}, expected, tolerance=5 * EPSILON)


def hodgkin_huxley(random: Random, n: int) -> Problem:
    """Out of place, so that every call meets the same state."""
    v = uniform(random, n, -80, 40)
    # The textbook rates are 0 / 0 at these two voltages.
    v[(abs(v + 40) < 0.5) | (abs(v + 55) < 0.5)] += 1
    state = {"v": v} | {gate: uniform(random, n, 0, 1) for gate in "mhn"}
    state["current"] = uniform(random, n, 0, 10)
    expected = reference.hodgkin_huxley(**{k: wide(x) for k, x in state.items()}, dt=0.01)
    arguments = state | {"dt": 0.01} | {name: stale(n) for name in expected}
    # The new voltage can be a difference of terms near 60, each a few roundings off.
    return Problem(arguments, expected, tolerance=256 * EPSILON)


def mandelbrot(_: Random, side: int) -> Problem:
    step, limit = 2.5 / side, 200
    arguments = {"step": step, "limit": limit, "out": stale((side, side), np.int32)}
    # Orbits near the set's edge are chaotic: in f32, 0.1-0.3% of the pixels get another count.
    return Problem(arguments, {"out": reference.mandelbrot(side, step, limit)}, outliers=0.005)


def csr_product(random: Random, rows: int, per_row: int) -> Problem:
    matrix, x = csr(random, rows, per_row), exact(random, rows)
    return Problem(matrix | {"x": x, "out": stale(rows)}, {"out": as_matrix(matrix) @ wide(x)})


def sum_3d(random: Random, side: int) -> Problem:
    x = exact(random, (side, side, side))
    return Problem({"x": x}, {"total": x.sum(dtype=np.float64)}, traffic=x.nbytes)


def min_max_dot(random: Random, n: int) -> Problem:
    x, y = exact(random, n), exact(random, n, steps=2)
    expected = {"out": np.array([x.min(), x.max(), (wide(x) * y).sum()])}
    return Problem({"x": x, "y": y, "out": stale(3)}, expected, traffic=8 * n)


def axis_sums(random: Random, side: int, axis: int) -> Problem:
    x = exact(random, (side, side))
    expected = {"out": x.sum(axis, dtype=np.float64)}
    return Problem({"x": x, "out": stale(side)}, expected, traffic=x.nbytes + 4 * side)


def column_sums(random: Random, side: int) -> Problem:
    return axis_sums(random, side, 0)


def row_sums(random: Random, side: int) -> Problem:
    return axis_sums(random, side, 1)


def histogram(random: Random, n: int) -> Problem:
    x = uniform(random, n, 0, 1)
    expected = {"out": np.bincount((wide(x) * 64).astype(np.intp), minlength=64)}
    return Problem({"x": x, "out": stale(64, np.int32)}, expected)


def scatter_add(random: Random, n: int, bins: int) -> Problem:
    indices, values = random.integers(0, bins, n, dtype=np.int32), exact(random, n)
    arguments = {"indices": indices, "values": values, "out": stale(bins)}
    return Problem(arguments, {"out": np.bincount(indices, wide(values), bins)})


def event_scatter(random: Random, rows: int, per_row: int, frames: int, rate: float) -> Problem:
    matrix = csr(random, rows, per_row)
    vectors = [firing(random, rows, rate) for _ in range(frames)]
    arguments = matrix | {"events": vectors[0], "out": stale(rows)}
    return with_frames(arguments, "events", vectors, lambda e: {"out": wide(e) @ as_matrix(matrix)})


def lif_layer(random: Random, rows: int, per_row: int, frames: int) -> Problem:
    matrix, v = csr(random, rows, per_row), exact(random, rows)
    vectors = [firing(random, rows, 0.1).astype(np.float32) for _ in range(frames)]

    def expect(spikes: Array) -> Arguments:
        potential = 0.875 * wide(v) + as_matrix(matrix) @ wide(spikes)
        return {"v_next": np.where(potential >= 1, 0, potential), "fired": wide(potential >= 1)}

    state = {"spikes": vectors[0], "v": v, "decay": 0.875}
    outputs = {"v_next": stale(rows), "fired": stale(rows)}
    return with_frames(matrix | state | outputs, "spikes", vectors, expect)


def stencil(random: Random, shape: tuple[int, ...]) -> Problem:
    u = exact(random, shape)
    arguments = {"u": u, "rate": 0.125, "out": np.zeros_like(u)}
    return Problem(arguments, {"out": reference.diffuse(wide(u), 0.125)}, traffic=2 * u.nbytes)


def stencil_5(random: Random, side: int) -> Problem:
    return stencil(random, (side, side))


def stencil_7(random: Random, side: int) -> Problem:
    return stencil(random, (side, side, side))


def n_body(random: Random, n: int) -> Problem:
    position, mass = uniform(random, (3, n), -1, 1), uniform(random, n, 0, 2 / n)
    result = reference.accelerations(wide(position), wide(mass), 0.01)
    expected = dict(zip(("ax", "ay", "az"), result, strict=True))
    arguments = dict(zip("xyz", position, strict=True)) | {"mass": mass, "softening": 0.01}
    arguments |= {name: stale(n) for name in expected}
    # The terms' magnitudes add up to about 1, and n roundings add up like a random walk.
    return Problem(arguments, expected, tolerance=2 * n**0.5 * EPSILON)


def matmul(random: Random, n: int) -> Problem:
    a, b = exact(random, (n, n)), exact(random, (n, n))
    return Problem({"a": a, "b": b, "out": stale((n, n))}, {"out": wide(a) @ wide(b)})


def empty(_: Random) -> Problem:
    return Problem({}, {})


def near_empty(random: Random) -> Problem:
    x, y = exact(random, 4), exact(random, 4)
    return Problem({"x": x, "y": y, "out": stale(4)}, {"out": wide(x) + y})


def fresh_case(name: str, row: fresh.Row) -> Case:
    """The expected results are those of Numba's serial build."""

    def build(random: Random, n: int) -> Problem:
        arguments = dict(
            zip(parameters(row.text), row.arguments(fresh.Data(random, n)), strict=True)
        )
        outputs = {key: value.copy() for key, value in arguments.items() if key.startswith("out")}
        as_numba = importlib.import_module("bench.single.fresh.as_numba")
        returned = as_numba.build(row, False)(*(arguments | outputs).values())
        return Problem(arguments, outputs or {"result": returned}, row.tolerance, row.outliers)

    build.__name__ = name
    return Case(name, build, [None, 100_000, None])


def cases_in(group: str) -> list[Case]:
    return (
        CASES if group == "main" else [fresh_case(*pair) for pair in fresh.rows_of(group).items()]
    )


def event_sizes(rate: float) -> list[Any]:
    return [(1000, 8, 256, rate), (4000, 30, 128, rate), (180_000, 100, 256, rate)]


# Small is about 1,000 elements, cache about 1 MB in all, memory 100-200 MB. The compute-bound
# cases (mandelbrot, n_body, matmul) are scaled by time instead. Large extents avoid powers of two,
# which would measure cache-set conflicts.
MATRIX_SIDES = [32, 500, 6000]
CASES = [
    Case("triad", triad, [1000, 85_000, 13_000_000], limit="copy"),
    Case("axpy", axpy, [1000, 125_000, 20_000_000], limit="update"),
    Case("maths", maths, [1000, 125_000, 14_000_000]),
    Case("activation", activation, [1000, 125_000, 14_000_000]),
    Case("hodgkin_huxley", hodgkin_huxley, [1000, 28_000, 3_000_000]),
    Case("mandelbrot", mandelbrot, [32, 500, 1200]),
    Case("csr_product", csr_product, [(10, 100), (1250, 100), (180_000, 100)]),
    Case("csr_short_rows", csr_product, [(125, 8), (13_000, 8), (1_600_000, 8)]),
    Case("sum_3d", sum_3d, [10, 63, 340], limit="read"),
    Case("min_max_dot", min_max_dot, [1000, 125_000, 20_000_000], limit="read"),
    Case("column_sums_ij", column_sums, MATRIX_SIDES, "column_sums_ij", "read"),
    Case("column_sums_ji", column_sums, MATRIX_SIDES, "column_sums_ji", "read"),
    Case("row_sums_ij", row_sums, MATRIX_SIDES, "row_sums_ij", "read"),
    Case("row_sums_ji", row_sums, MATRIX_SIDES, "row_sums_ji", "read"),
    Case("histogram", histogram, [1000, 250_000, 30_000_000]),
    Case("scatter_add", scatter_add, [(1000, 500), (100_000, 50_000), (12_000_000, 6_000_000)]),
    Case("events_0.1", event_scatter, event_sizes(0.001)),
    Case("events_1", event_scatter, event_sizes(0.01)),
    Case("events_5", event_scatter, event_sizes(0.05)),
    Case("lif_layer", lif_layer, [(100, 10, 1024), (1000, 100, 64), (180_000, 100, 16)]),
    Case("stencil_5", stencil_5, [32, 360, 4000]),
    Case("stencil_7", stencil_7, [10, 50, 250]),
    Case("n_body", n_body, [32, 2000, 12_000]),
    Case("matmul", matmul, [32, 290, 1200]),
]

# Rows that differ only in their spelling or their data count as one kind. A sum along rows is a
# sum of an array, in many short runs.
KINDS = {
    "streaming arithmetic": ["triad", "axpy"],
    "elementwise maths": ["maths"],
    "branchy activation": ["activation"],
    "Hodgkin-Huxley step": ["hodgkin_huxley"],
    "sums": ["sum_3d", "row_sums_ij", "row_sums_ji"],
    "several reductions": ["min_max_dot"],
    "column sums": ["column_sums_ij", "column_sums_ji"],
    "histogram": ["histogram"],
    "scatter": ["scatter_add"],
    "CSR product": ["csr_product", "csr_short_rows"],
    "event-driven scatter": ["events_0.1", "events_1", "events_5"],
    "LIF layer": ["lif_layer"],
    "5-point stencil": ["stencil_5"],
    "7-point stencil": ["stencil_7"],
    "escape-time loop": ["mandelbrot"],
    "n-body": ["n_body"],
    "matrix product": ["matmul"],
}

# The cost of a call, for bench.latency.
CALL_CASES = [Case("empty", empty, [()]), Case("near_empty", near_empty, [()])]
