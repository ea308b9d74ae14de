"""Sets of kernels from many fields, each written without a look at how it compiles.

One text serves treadle, Taichi and, through as_numba.py, Numba. `@row` gives it its arguments and,
if it can be said with whole arrays, a version for NumPy and JAX.
"""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.harness.inputs import Random, stale
from bench.harness.problem import Array
from bench.harness.variant import Function

# What each set gave when it first ran, in cache, before anything was done for it: the geometric
# mean over the best peer, the worst row, and the number of rows under 0.7x.
SETS = {
    "first": (1.47, 0.33, 5),
    "second": (2.19, 0.08, 1),
    "third": (2.28, 0.14, 3),
    "fourth": (2.22, 0.78, 0),
}


class Data:
    """Makes arguments. `n` is about the number of elements, and `side` its square root."""

    def __init__(self, random: Random, n: int) -> None:
        self.random, self.n, self.side = random, n, math.isqrt(n)

    def real(self, *shape: int, low: float = -1, high: float = 1, dtype: Any = "f4") -> Array:
        return self.random.uniform(low, high, shape).astype(dtype)

    def whole(self, *shape: int, below: int, dtype: Any = "i4") -> Array:
        return self.random.integers(0, below, shape).astype(dtype)

    def pixels(self, *shape: int) -> Array:
        return self.whole(*shape, below=256, dtype="u1")

    def starts(self, rows: int, mean: int) -> Array:
        """Where each of some rows of varying length starts, and where the last ends."""
        lengths = self.random.multinomial(rows * mean, np.full(rows, 1 / rows))
        return np.concatenate([[0], lengths.cumsum()]).astype("i4")

    def out(self, *shape: int, dtype: Any = "f4") -> Array:
        return stale(shape, "i4").astype(dtype)


@dataclass(frozen=True)
class Row:
    text: Function
    arguments: Callable[[Data], tuple[Any, ...]]
    # Takes numpy or jax.numpy, then the arguments that it names. Returns the outputs.
    arrays: Function | None = None
    # For Numba's parallel builds, if the text updates shared elements: Numba has no atomics.
    threaded: Function | None = None
    tolerance: float = 1e-4
    outliers: float = 0.0


ROWS: dict[str, Row] = {}


def row(*arguments: Any, **options: Any) -> Callable[[Function], Function]:
    def add(text: Function) -> Function:
        ROWS[text.__name__] = Row(text, *arguments, **options)
        return text

    return add


def rows_of(name: str) -> dict[str, Row]:
    module = importlib.import_module(f"{__name__}.{name}").__name__
    return {name: row for name, row in ROWS.items() if row.text.__module__ == module}


def find(name: str) -> Row | None:
    return next((rows[name] for rows in map(rows_of, SETS) if name in rows), None)


def whole_array_versions(name: str, namespace: Any) -> list[Function]:
    row = find(name)
    if not row or not row.arrays:
        return []
    version: Any = functools.partial(row.arrays, namespace)
    version.__name__ = name
    return [version]
