"""Times the programs in examples/ under treadle and under Taichi, on the same text.

Each runs in a process of its own, with no disk cache. "Compile" is the time to set up and take the
first step, less one later step. The exit status is 1 if the two come to different states.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.harness import language, machine

# With the steps after which to compare: enough for the jelly to land, for one.
PROGRAMS = {
    "flow": 100,
    "jelly": 1200,
    "galaxies": 20,
    "path_tracer": 20,
    "reaction_diffusion": 200,
}
DRAWS_RANDOM_NUMBERS = {"path_tracer"}  # Only its mean can be compared.
TOLERANCE, TOLERANCE_OF_MEAN = 1e-4, 1e-2
BATCH_SECONDS = 0.02


class Run(NamedTuple):
    compile_seconds: float
    step_seconds: float
    state: Any


def seconds_per_step(simulation: Any, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        simulation.step()
    return (time.perf_counter() - start) / steps


def run(compiler: str, program: str, seconds: float) -> Run:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For Taichi's banners.
    language.start(compiler, offline_cache=False)
    sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
    module = importlib.import_module(program)
    start = time.perf_counter()
    simulation = module.Simulation()
    simulation.step()
    first = time.perf_counter() - start
    later = seconds_per_step(simulation, PROGRAMS[program] - 1)
    state = simulation.state.to_numpy()
    steps = max(1, round(BATCH_SECONDS / later))
    batches = max(3, round(seconds / (steps * later)))
    step = statistics.median(seconds_per_step(simulation, steps) for _ in range(batches))
    return Run(first - later, step, state)


def run_apart(compiler: str, program: str, seconds: float) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, compiler, program, seconds).result()


def best_runs(program: str, seconds: float, rounds: int) -> list[Run]:
    """The compilers take turns, so that other work on the machine is as likely to hit either."""
    turns = [
        [run_apart(compiler, program, seconds) for compiler in ("treadle", "taichi")]
        for _ in range(rounds)
    ]
    return [
        min(runs, key=lambda run: run.step_seconds)._replace(
            compile_seconds=min(run.compile_seconds for run in runs)
        )
        for runs in zip(*turns, strict=True)
    ]


def difference(program: str, ours: Any, theirs: Any) -> float:
    """Relative to the largest value."""
    if program in DRAWS_RANDOM_NUMBERS:
        ours, theirs = ours.mean(dtype=float), theirs.mean(dtype=float)
        return float(abs(ours - theirs) / theirs)
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--seconds", type=float, default=0.3, help="of steps, in each round")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"there is no program {min(unknown)!r}")

    print(machine.describe())
    print("| Program | Step, ms | Taichi's | Speed-up | Compile, ms | Taichi's | Difference |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    gains, agree = [], True
    for program in options.programs:
        ours, theirs = best_runs(program, options.seconds, options.rounds)
        gains.append(theirs.step_seconds / ours.step_seconds)
        apart = difference(program, ours.state, theirs.state)
        agree &= apart < (TOLERANCE_OF_MEAN if program in DRAWS_RANDOM_NUMBERS else TOLERANCE)
        print(
            f"| {program} | {ours.step_seconds * 1e3:.3g} | {theirs.step_seconds * 1e3:.3g} "
            f"| {gains[-1]:.1f}x | {ours.compile_seconds * 1e3:.0f} "
            f"| {theirs.compile_seconds * 1e3:.0f} | {apart:.0e} |",
            flush=True,
        )
    print(f"\nThe geometric mean of the speed-ups is {statistics.geometric_mean(gains):.1f}x.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
