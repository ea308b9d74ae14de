"""Time whole programs under treadle and Taichi, beside practised Numba, BLAS and LAPACK.

Exits with 1 if treadle failed a program or gave a wrong result.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from bench.harness import machine, pages, report
from bench.harness.case import Case, selection
from bench.harness.contender import started
from bench.harness.inputs import Random
from bench.harness.measure import measure
from bench.harness.problem import Arguments, Problem
from bench.whole import peer_numba, programs

CONTENDERS = ("treadle", "taichi", "numba", "numpy")
FRAMES = 3  # Inputs that take turns, so that no branch predictor learns one.


def problem_for(name: str, random: Random) -> Problem:
    program = programs.PROGRAMS[name]
    inputs = [program.inputs(random) for _ in range(FRAMES)]
    frames = [{key: x for key, x in each.items() if np.ndim(x)} for each in inputs]
    outputs = program.outputs.split()
    problem = Problem(
        inputs[0], dict.fromkeys(outputs), program.tolerance, program.outliers, frames
    )
    reference = next(iter(peer_numba.variants(name, problem).values()))

    def results(frame: int) -> Arguments:
        return dict(zip(outputs, map(np.copy, reference.evaluate(frame)), strict=True))

    problem.expected, problem.expected_last = results(0), results(-1)
    return problem


def case_for(name: str) -> Case:
    def builder(random: Random) -> Problem:
        return problem_for(name, random)

    builder.__name__ = name
    return Case(name, builder, [None, (), None])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name for group in programs.GROUPS for name in programs.names_in(group)]
    lists = {"--groups": list(programs.GROUPS), "--only": names, "--contenders": CONTENDERS}
    for flag, choices in lists.items():
        parser.add_argument(flag, type=selection(choices), default=choices, help=", ".join(choices))
    parser.add_argument("--rounds", type=int, default=5, help="turns per variant (default: 5)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every variant's times")
    options = parser.parse_args()
    print(machine.describe())
    measurements = []
    with started("whole", options.contenders) as contenders:
        for group in options.groups:
            cases = [case_for(name) for name in programs.names_in(group) if name in options.only]
            rows = [measure(case, "cache", contenders, options.rounds) for case in cases]
            table = report.size_table(rows, options.contenders) + report.failures(rows)
            print(f"## {group}\n\n{table}" * bool(rows), flush=True)
            measurements += rows
    if options.json:
        pages.save_run(options.json, measurements)
    return int(any(measurement.failed("treadle") for measurement in measurements))


if __name__ == "__main__":
    sys.exit(main())
