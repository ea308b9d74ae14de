"""A fresh process for run.py: `cold_start.py CONTENDER`.

Its last line holds the monotonic clock at the first result, then the seconds from defining a
second, 20-line kernel to its result. It imports only what a user's script would.
"""

import importlib
import sys
import time
from typing import Any

import numpy as np

from bench.harness import language

LENGTH = 1000
PER_ROW = 10


def import_kernels(contender: str) -> Any:
    if contender == "numba":
        return importlib.import_module("bench.latency.cold_numba")
    language.start(contender, **({"offline_cache": False} if contender == "taichi" else {}))
    return importlib.import_module("bench.latency.cold_kernels")


def first_result(kernels: Any) -> float:
    x, out = np.arange(LENGTH, dtype=np.float32), np.zeros(LENGTH, np.float32)
    kernels.define_triad()(2.0, x, np.ones_like(x), out)
    finished = time.monotonic()
    if not np.array_equal(out, 2 * x + 1):
        sys.exit("wrong result from the first kernel")
    return finished


def expected_neurons(current: Any, v: Any, w: Any) -> list[Any]:
    u = v + 0.1 * (2 * np.exp((v + 50) / 2) - (v + 70) - w + current)
    w = w + 0.01 * (0.5 * (v + 70) - w)
    return [np.where(u > -40, -58, np.maximum(u, -75)), w + 6 * (u > -40)]


def compile_seconds(kernels: Any) -> float:
    random = np.random.default_rng(0)
    indptr = PER_ROW * np.arange(LENGTH + 1, dtype=np.int32)
    indices = random.integers(0, LENGTH, LENGTH * PER_ROW, dtype=np.int32)
    weights = random.random(len(indices), dtype=np.float32)
    spikes, w = random.random((2, LENGTH), dtype=np.float32)
    v = np.linspace(-80, -41, LENGTH, dtype=np.float32)
    current = (weights * (spikes[indices] > 0.5)).reshape(LENGTH, PER_ROW).sum(1, np.float64)
    expected = expected_neurons(current, v.astype(np.float64), w.astype(np.float64))
    start = time.perf_counter()
    kernels.define_neurons()(indptr, indices, weights, spikes, v, w)
    seconds = time.perf_counter() - start
    # A dozen f32 roundings, on terms no larger than the results.
    if not np.allclose([v, w], expected, rtol=1e-5, atol=1e-6):
        sys.exit("wrong result from the 20-line kernel")
    return seconds


if __name__ == "__main__":
    module = import_kernels(sys.argv[1])
    print(first_result(module), compile_seconds(module))
