"""Checks and times one contender in a process of its own, which a crash or a hang can only end."""

import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from bench.harness.problem import Arguments, Problem

from .suite import Case

CALLS, ROUNDS = 32, 7
Call = Callable[[], Any]


@dataclass
class Outcome:
    fault: str = ""
    seconds: float = 0.0  # Per call; 0 if it was only checked.
    host_bound: bool = False


def calls_for(library: Any, case: Case, problem: Problem) -> list[Call]:
    """One for each frame; none if the library has no such task."""
    name = (case.kernel if library.__name__.endswith("treadle") else "") or case.task
    prepare = getattr(library, name, None)
    if not prepare:
        return []

    def upload(arguments: Arguments) -> Arguments:
        return {
            key: library.upload(value) if isinstance(value, np.ndarray) else value
            for key, value in arguments.items()
        }

    fixed = upload(problem.arguments)
    return [prepare(**fixed | upload(frame)) for frame in problem.frames]


def check(library: Any, calls: list[Call], problem: Problem) -> str:
    for index in sorted({0, len(calls) - 1}):
        results = [r if isinstance(r, float) else library.download(r) for r in calls[index]()]
        if fault := problem.fault(results, last=index > 0):
            return f"wrong result: {fault}"
    return ""


def measure(library: Any, calls: list[Call]) -> Outcome:
    """The wall time of a queue of calls, which is the one clock that all libraries share."""
    totals, queueing = [], []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        for index in range(CALLS):
            results = calls[index % len(calls)]()
        queueing.append(time.perf_counter() - start)
        library.wait(results)
        totals.append(time.perf_counter() - start)
    total = statistics.median(totals[1:])
    waits_anyway = isinstance(results[0], float)
    host_bound = statistics.median(queueing[1:]) > 0.9 * total and not waits_anyway
    return Outcome("", total / CALLS, host_bound)


def attempt(library: Any, case: Case, problem: Problem, timed: bool) -> Outcome | None:
    calls = calls_for(library, case, problem)
    if not calls:
        return None
    fault = check(library, calls, problem)
    return measure(library, calls) if timed and not fault else Outcome(fault)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def serve(name: str, jobs: list[tuple[Case, Problem]], timed: bool, pipe: Connection) -> None:
    try:
        library = importlib.import_module(f"{__package__}.with_{name}")
    except Exception as error:
        for _ in jobs:
            pipe.send(Outcome(f"cannot start: {describe(error)}"))
        return
    for case, problem in jobs:
        try:
            pipe.send(attempt(library, case, problem, timed))
        except Exception as error:
            # CUDA's errors stick to a process, so the other cases get a fresh one.
            pipe.send(Outcome(describe(error)))
            return


def run(
    name: str, jobs: list[tuple[Case, Problem]], timed: bool, seconds: float
) -> dict[str, Outcome]:
    """By case. Forking hands over the data with no copy; this process never starts CUDA."""
    outcomes: list[Outcome | None] = []
    deadline = time.monotonic() + seconds
    while len(outcomes) < len(jobs) and time.monotonic() < deadline:
        outcomes += run_some(name, jobs[len(outcomes) :], timed, deadline)
    outcomes += [Outcome("out of time")] * (len(jobs) - len(outcomes))
    return {case.name: o for (case, _), o in zip(jobs, outcomes, strict=True) if o}


def run_some(
    name: str, jobs: list[tuple[Case, Problem]], timed: bool, deadline: float
) -> list[Outcome | None]:
    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=serve, args=(name, jobs, timed, theirs)
    )
    process.start()
    theirs.close()
    outcomes: list[Outcome | None] = []
    try:
        while len(outcomes) < len(jobs) and ours.poll(max(0, deadline - time.monotonic())):
            outcomes.append(ours.recv())
    except EOFError:
        process.join(5)
        if process.exitcode or not outcomes:
            outcomes.append(Outcome(f"its process ended with status {process.exitcode}"))
    process.kill()
    process.join()
    return outcomes
