"""Seeded input data.

Where it can be, data lies on a binary grid and has zero mean. Every product and partial sum then
fits in the 24 bits of an f32, so a result is exact in any order of summation, with or without
fused multiply-add. Such cases need no tolerance, and one lost update in millions shows.
"""

from typing import Any

import numpy as np
from scipy import sparse

from bench.harness.problem import Arguments, Array

Random = np.random.Generator
Shape = int | tuple[int, ...]


def exact(random: Random, shape: Shape, steps: int = 64) -> Array:
    """Standard normal values, rounded to multiples of `1 / steps`."""
    values = random.standard_normal(shape, dtype=np.float32)
    values *= steps
    np.rint(values, out=values)
    values /= steps
    return values


def uniform(random: Random, shape: Shape, low: float, high: float) -> Array:
    return low + (high - low) * random.random(shape, dtype=np.float32)


def stale(shape: Shape, dtype: Any = np.float32) -> Array:
    """An output full of a value that gives away an element which was not written or cleared."""
    return np.full(shape, -7777, dtype)


def wide(values: Array) -> Array:
    return values.astype(np.float64)


def csr(random: Random, rows: int, per_row: int) -> Arguments:
    """A square matrix whose rows vary in length, with columns in order within a row."""
    indptr = np.zeros(rows + 1, np.int32)
    np.cumsum(random.poisson(per_row, rows), out=indptr[1:])
    indices = random.integers(0, rows, indptr[-1], dtype=np.int32)
    matrix = sparse.csr_array((exact(random, len(indices)), indices, indptr), shape=(rows, rows))
    matrix.sort_indices()
    return {"indptr": matrix.indptr, "indices": matrix.indices, "weights": matrix.data}


def as_matrix(arguments: Arguments) -> Any:
    rows = len(arguments["indptr"]) - 1
    parts = arguments["weights"], arguments["indices"], arguments["indptr"]
    return sparse.csr_array(parts, shape=(rows, rows))


def firing(random: Random, length: int, rate: float) -> Array:
    """A bool vector with a fixed number set, so that every frame is about as much work."""
    events = np.zeros(length, np.bool_)
    events[random.choice(length, max(1, round(rate * length)), replace=False)] = True
    return events
