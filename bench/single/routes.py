"""Time treadle against itself: with other settings, and called in other ways.

Each figure is a route's time over that of a plain call from Python, in cache. Exits with 1 if a
route gives a wrong result.
"""

import argparse
import contextlib
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

import treadle as ti
from bench.harness import machine, report
from bench.harness.case import Case, selection
from bench.harness.variant import convert_frames
from bench.single import fresh, from_c, kernels
from bench.single.cases import GROUPS, cases_in
from treadle.jax import XLACustomOp

Repeat = Callable[[int], Any]

TURN_SECONDS = 0.002
TURNS = 3
ROUNDS = 3  # Of all the routes in turn, since the machine's speed drifts.
REST_SECONDS = 0.001  # For the last route's threads to stop spinning.


class Trial:
    """One case, with its arguments placed once for all routes."""

    def __init__(self, case: Case) -> None:
        self.name, self.problem = case.name, case.build("cache")
        row = fresh.find(case.name)
        self.text = row.text if row else getattr(kernels, case.kernel or case.task).__wrapped__
        self.arguments = convert_frames(self.problem)[0]
        self.values = list(self.arguments.values())

    def is_right(self, repeat: Repeat) -> bool:
        for name in self.problem.expected:
            self.arguments[name][...] = self.problem.arguments[name]
        results = repeat(1) or [self.arguments[name] for name in self.problem.expected]
        return not self.problem.fault([np.asarray(each) for each in results], last=False)


def from_python(trial: Trial, isa: str = "", **options: Any) -> Repeat:
    os.environ["TREADLE_ISA"] = isa
    ti.init(arch=ti.cpu, **options)
    kernel = ti.kernel(trial.text)

    def repeat(count: int) -> None:
        for _ in range(count):
            kernel(*trial.values)

    return repeat


def in_a_scan(trial: Trial) -> Repeat:
    """The outputs are the carry. Only the number of steps is left to run time."""
    from_python(trial)
    names, outputs = list(trial.arguments), list(trial.problem.expected)
    arrays = [name for name in names if isinstance(trial.arguments[name], np.ndarray)]
    scalars = {name: trial.arguments[name] for name in names if name not in arrays}
    aliases = {arrays.index(name): k for k, name in enumerate(outputs)}
    operator = XLACustomOp(ti.kernel(trial.text), input_output_aliases=aliases)

    @jax.jit
    def steps(count: int, given: dict[str, jax.Array]) -> list[jax.Array]:
        def step(_: int, carry: list[jax.Array]) -> list[jax.Array]:
            now = given | dict(zip(outputs, carry, strict=True))
            return operator(*(now[name] for name in arrays), outs=carry, **scalars)

        return jax.lax.fori_loop(0, count, step, [given[name] for name in outputs])

    given = {name: jax.numpy.array(trial.problem.arguments[name]) for name in arrays}
    return lambda count: jax.block_until_ready(steps(count, given))


def seconds_per_call(repeat: Repeat) -> float:
    """The slope between two counts, which leaves out the cost of starting the loop."""

    def least(count: int) -> float:
        times = []
        for _ in range(TURNS):
            start = time.perf_counter()
            repeat(count)
            times.append(time.perf_counter() - start)
        return min(times)

    time.sleep(REST_SECONDS)
    few = math.ceil(TURN_SECONDS / least(10))
    return (least(11 * few) - least(few)) / (10 * few)


@contextlib.contextmanager
def routes_for(trials: list[Trial]) -> Iterator[dict[str, Callable[[Trial], Repeat]]]:
    with tempfile.TemporaryDirectory(prefix="treadle-bench-") as folder:
        distinct = {trial.text.__name__: (trial.text, trial.values) for trial in trials}
        program = from_c.Program(Path(folder), list(distinct.values()))
        yield {
            "plain": from_python,
            "unchecked": lambda trial: from_python(trial, check_out_of_bound=False),
            "avx2": lambda trial: from_python(trial, "avx2"),
            "scalar": lambda trial: from_python(trial, "scalar"),
            "4 threads a core": lambda t: from_python(t, cpu_max_num_threads=4 * machine.cores()),
            "JAX loop": in_a_scan,
            "C API": lambda t: program.repeater(t.text.__name__, t.values, exported=False),
            "object": lambda t: program.repeater(t.text.__name__, t.values, exported=True),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=selection(GROUPS), default=GROUPS)
    cases = [case for group in parser.parse_args().groups for case in cases_in(group)]
    trials = [Trial(case) for case in cases]
    trials = [trial for trial in trials if set(trial.problem.expected) <= set(trial.arguments)]
    jax.config.update("jax_enable_x64", True)
    times: list[list[float]] = []
    with routes_for(trials) as routes:
        for trial in trials:
            if wrong := [
                name for name, route in routes.items() if not trial.is_right(route(trial))
            ]:
                print(f"{trial.name} is wrong by the route {wrong[0]!r}")
                return 1
            rounds = [
                [seconds_per_call(route(trial)) for route in routes.values()] for _ in range(ROUNDS)
            ]
            times.append([statistics.median(each) for each in zip(*rounds, strict=True)])
    ratios = [[each / plain for each in others] for plain, *others in times]
    rows = [
        [trial.name, report.duration(seconds[0]), *map(report.times, shares)]
        for trial, seconds, shares in zip(trials, times, ratios, strict=True)
    ]
    medians = [report.times(statistics.median(column)) for column in zip(*ratios, strict=True)]
    print(report.table([["case", *routes], *rows, ["median", "", *medians]]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
