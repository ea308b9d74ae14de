"""The cases, at sizes far beyond an H100's 50 MB of cache, and what treadle aims at in each."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.harness.problem import Problem
from bench.single import cases

COPY_SHARE, PEER_FACTOR = 0.9, 2.0


@dataclass(frozen=True)
class Case:
    name: str
    builder: Callable[..., Problem]
    size: tuple[Any, ...]
    tiny_size: tuple[Any, ...]
    # "copy" for COPY_SHARE of a copy's bandwidth, "peer" for PEER_FACTOR times the best peer.
    target: str = ""
    # The function in kernels.py or with_treadle.py, if its name is not the builder's.
    kernel: str = ""

    @property
    def task(self) -> str:
        return self.builder.__name__


def copy(random: np.random.Generator, n: int) -> Problem:
    """The yardstick, which only peers run: the driver's own copy."""
    x = random.random(n, np.float32)
    return Problem({"x": x, "out": np.zeros_like(x)}, {"out": x}, traffic=2 * x.nbytes)


def activation(random: np.random.Generator, n: int) -> Problem:
    problem = cases.activation(random, n)
    problem.traffic = 8 * n
    return problem


VECTOR, SIDE, ROWS, FRAMES = (80_000_000,), (15_000,), 500_000, 16
COPY = Case("copy", copy, (120_000_000,), (1000,))
CASES = [
    COPY,
    Case("triad", cases.triad, VECTOR, (1000,), "copy"),
    Case("axpy", cases.axpy, VECTOR, (1000,), "copy"),
    Case("activation", activation, VECTOR, (1000,), "copy"),
    Case("sum_3d", cases.sum_3d, (620,), (10,), "copy"),
    Case("min_max_dot", cases.min_max_dot, VECTOR, (1000,), "copy"),
    Case("column_sums_ij", cases.column_sums, SIDE, (33,), "copy", "column_sums_ij"),
    Case("column_sums_ji", cases.column_sums, SIDE, (33,), "copy", "column_sums_ji"),
    Case("row_sums_ij", cases.row_sums, SIDE, (33,), "copy", "row_sums_ij"),
    Case("row_sums_ji", cases.row_sums, SIDE, (33,), "copy", "row_sums_ji"),
    Case("stencil_5", cases.stencil_5, (8000,), (40,)),
    Case("stencil_7", cases.stencil_7, (400,), (12,)),
    Case("csr_product", cases.csr_product, (ROWS, 100), (40, 50)),
    Case("csr_short_rows", cases.csr_product, (10 * ROWS, 8), (100, 8)),
    Case("events_1", cases.event_scatter, (ROWS, 100, FRAMES, 0.01), (200, 8, 2, 0.01), "peer"),
    Case("events_5", cases.event_scatter, (ROWS, 100, FRAMES, 0.05), (200, 8, 2, 0.05), "peer"),
    Case(
        "event_csrmv",
        cases.event_scatter,
        (ROWS, 100, FRAMES, 0.01),
        (200, 8, 2, 0.01),
        "peer",
        "event_csrmv",
    ),
    Case("csrmv", cases.csr_product, (ROWS, 100), (40, 50), "", "csrmv"),
    Case("lif_layer", cases.lif_layer, (ROWS, 100, FRAMES), (50, 20, 2), "peer"),
]


def build(chosen: list[Case], tiny: bool) -> dict[str, Problem]:
    """Each case's problem. Cases that differ only in their kernel share one."""
    keys = {case.name: (case.builder, case.tiny_size if tiny else case.size) for case in chosen}
    with ThreadPoolExecutor() as pool:
        built = {
            key: pool.submit(key[0], np.random.default_rng(0), *key[1])
            for key in set(keys.values())
        }
    return {name: built[key].result() for name, key in keys.items()}
