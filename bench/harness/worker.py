"""One contender's process: `worker.py SUITE CONTENDER DESCRIPTOR`, driven by contender.py."""

import gc
import importlib
import itertools
import pickle
import statistics
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.harness import language
from bench.harness.problem import Problem
from bench.harness.variant import Function, Variant

WARM_UP_SECONDS = 0.004  # Wakes the thread pool and refills the caches after another's turn.
TURN_SECONDS = 0.015
SAMPLE_SECONDS = 0.0003  # Long enough to hide the clock, short enough to dodge interruptions.


def time_calls(function: Function, calls: Iterator[tuple[Any, ...]], count: int) -> float:
    """Seconds per call."""
    batch = list(itertools.islice(calls, count))
    start = time.perf_counter()
    for arguments in batch:
        function(*arguments)
    return (time.perf_counter() - start) / count


def sample(
    function: Function, calls: Iterator[tuple[Any, ...]], count: int, seconds: float
) -> list[float]:
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while not samples or time.perf_counter() < deadline:
        samples.append(time_calls(function, calls, count))
    return samples


def time_afresh(function: Function, prepare: Function, calls: Iterator[tuple[Any, ...]]) -> float:
    prepare(*next(calls))
    return time_calls(function, itertools.repeat(()), 1)


class Worker:
    """Each public method is a request that the driver can make."""

    problem: Problem

    def __init__(self, suite: str, name: str) -> None:
        self.suite, self.name = suite, name
        self.same_text = name in ("treadle", "taichi")
        self.variants: dict[str, Variant] = {}
        self.calls: dict[str, Iterator[tuple[Any, ...]]] = {}

    def start(self) -> None:
        if self.same_text:
            language.start(self.name)
        module = "same_text" if self.same_text else f"peer_{self.name}"
        self.module = importlib.import_module(f"bench.{self.suite}.{module}")

    def load(self, path: Path, task: str, kernel: str) -> list[str]:
        self.variants, self.calls = {}, {}
        with path.open("rb") as file:
            self.problem = pickle.load(file)
        self.variants = self.module.variants(kernel if self.same_text else task, self.problem)
        # One endless cycle per variant, so that short turns still reach every frame.
        self.calls = {name: itertools.cycle(v.calls) for name, v in self.variants.items()}
        return list(self.variants)

    def check(self, name: str, last: bool) -> str | None:
        return self.problem.fault(self.variants[name].evaluate(-1 if last else 0), last)

    def turn(self, name: str) -> float:
        """The median seconds per call over one turn."""
        function, calls = self.variants[name].function, self.calls[name]
        gc.disable()
        try:
            if prepare := self.variants[name].prepare:
                return statistics.median(time_afresh(function, prepare, calls) for _ in range(3))
            estimate = min(sample(function, calls, 1, WARM_UP_SECONDS))
            if estimate > TURN_SECONDS:
                return estimate  # Warming up makes no difference to so long a call.
            count = 1 + int(SAMPLE_SECONDS / estimate)
            return statistics.median(sample(function, calls, count, TURN_SECONDS))
        finally:
            gc.enable()


def serve(worker: Worker, connection: Connection) -> None:
    while True:
        try:
            request, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((True, getattr(worker, request)(*arguments)))
        except Exception as error:  # One contender's failure must not end the run.
            connection.send((False, f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    serve(Worker(sys.argv[1], sys.argv[2]), Connection(int(sys.argv[3])))
