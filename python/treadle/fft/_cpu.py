"""Loads, transforms with SciPy, and stores a group of rows at a time, while it is in the cache."""

import contextlib
import functools
import itertools
import os
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from .. import _core
from ._arrays import COMPLEX, as_pairs
from ._job import Job

# Of the input and the output of a group together. The first is a core's usual share of the caches.
# Smaller groups spend more on Python's calls, but let more threads share a small batch.
GROUP_BYTES, LEAST_GROUP_BYTES = 2 << 20, 512 << 10
ROWS_PER_VECTOR = 4  # SciPy puts a row in each SIMD lane, and does those left over one by one.
# Threads take long runs of groups, since two that first touch the same page must both wait for it.
RUNS_PER_THREAD = 4
MOST_THREADS = 1024
CACHE_LINE = 64
WIDEST_ELEMENT = 16  # Bytes.
LEAST_ALIGNED = 1 << 14  # Elements. Fewer gain less than it costs to look up an address.


class Plan(NamedTuple):
    group: int  # Rows.
    threads: int
    reason: str = ""


@functools.cache
def _pool() -> "futures.ThreadPoolExecutor":
    """It starts threads as they are needed."""
    return futures.ThreadPoolExecutor(MOST_THREADS, "treadle.fft")


os.register_at_fork(after_in_child=_pool.cache_clear)


def _port(job: Job, side: int, rows: int) -> NDArray[Any]:
    shape, dtype = job.port_shape(side, rows), job.precision.dtype
    if rows * job.length < LEAST_ALIGNED:
        return np.empty(shape, dtype)
    memory = np.empty(job.port_bytes(side, rows) + CACHE_LINE, np.uint8)
    skip = -memory.__array_interface__["data"][0] % CACHE_LINE
    return np.ndarray(shape, dtype, memory, skip)


def _no_ports(job: Job) -> list[Any]:
    """Stand-ins with no rows, for asking what else the two kernels touch."""
    dtype = job.precision.dtype
    return [np.empty((0, 0, 2) if each else (0, 0), dtype) for each in job.complex_ports]


def _plan(job: Job) -> Plan:
    if job.rows * job.length * WIDEST_ELEMENT <= LEAST_GROUP_BYTES:  # It is quicker to tell.
        return Plan(job.rows, 1)
    row_bytes = job.port_bytes(0, 1) * (1 if all(job.complex_ports) else 2)
    total = job.rows * row_bytes

    def rows_in(size: int) -> int:
        return min(max(size // (row_bytes * ROWS_PER_VECTOR), 1) * ROWS_PER_VECTOR, job.rows)

    if total <= LEAST_GROUP_BYTES:
        return Plan(job.rows, 1)
    is_one_group = job.rows <= ROWS_PER_VECTOR
    effects = job.effects(job.calls(_no_ports(job), not is_one_group))
    if is_one_group:
        return Plan(job.rows, effects.threads)
    if effects.ends_meet:
        return Plan(job.rows, effects.threads, "one end writes memory that the other uses")
    if effects.ordered:
        return Plan(rows_in(GROUP_BYTES), 1, "a callback writes an array or draws random numbers")
    share = total // (effects.threads * RUNS_PER_THREAD)
    group = rows_in(min(max(share, LEAST_GROUP_BYTES), GROUP_BYTES))
    return Plan(group, min(effects.threads, -(-job.rows // group)))


def _transform(job: Job, port: NDArray[Any], workers: int) -> NDArray[Any]:
    """It is not scaled, and is in place if both ports are complex."""
    complex_in, complex_out = job.complex_ports
    data = port.view(COMPLEX[job.precision])[..., 0] if complex_in else port
    if job.inverse:
        function = scipy.fft.ifft if complex_out else scipy.fft.irfft
        return as_pairs(function(data, job.length, -1, "forward", True, workers))
    function = scipy.fft.fft if complex_in else scipy.fft.rfft
    return as_pairs(function(data, None, -1, None, True, workers))


def _take_whole(job: Job, workers: int) -> None:
    (load, store), port = job.kernels(), _port(job, 0, job.rows)
    load(port, 0, *job.arguments[0])
    store(_transform(job, port, workers), 0, *job.arguments[1])


def _work_through(job: Job, group: int, runs: Iterator[range]) -> None:
    """Each run lists the first rows of some groups."""
    load, store = job.kernels(serial=True)
    whole = _port(job, 0, group)
    try:
        for first in itertools.chain.from_iterable(runs):
            port = whole[: job.rows - first]
            load(port, first, *job.arguments[0])
            store(_transform(job, port, 1), first, *job.arguments[1])
    finally:
        deque(runs, 0)  # After an error, the other threads find nothing left.


def run(job: Job) -> None:
    group, threads, _ = _plan(job)
    is_whole = group == job.rows
    if is_whole and not job.ends[0].shares_turn:
        return _take_whole(job, threads)
    load, store = job.calls(_no_ports(job), serial=not is_whole)
    _core.in_turn(load, store, _take_groups, (job, group, threads))


def _take_groups(job: Job, group: int, threads: int) -> None:
    if group == job.rows:
        return _take_whole(job, threads)
    firsts = range(0, job.rows, group)
    if threads == 1:
        return _work_through(job, group, iter([firsts]))
    size = -(-len(firsts) // (threads * RUNS_PER_THREAD))
    runs = iter([firsts[k : k + size] for k in range(0, len(firsts), size)])
    others = []
    try:
        # No thread can start once the main one has ended. This one then takes all the runs.
        with contextlib.suppress(RuntimeError):
            for _ in range(threads - 1):
                others.append(_pool().submit(_work_through, job, group, runs))
        _work_through(job, group, runs)
    finally:
        futures.wait(others)
    for other in others:
        other.result()


def explain(job: Job) -> str:
    group, threads, reason = _plan(job)
    steps = "three whole passes" if group == job.rows else f"groups of {group} rows"
    calls = job.calls([_port(job, side, group) for side in (0, 1)], group < job.rows)
    head = f"SciPy, in {steps}, on {threads} thread{'s' * (threads > 1)}"
    reports = "".join(kernel.explain(*arguments) for kernel, arguments in calls)
    return f"{head}{reason and ', because '}{reason}\n{reports}"
