"""Time whole steps of lbmpy with treadle as its compiler, and with its own vectorised OpenMP code.

Exits with 1 if their flows differ.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from pystencils.jit import CpuJit

import treadle.pystencils
from bench.harness import machine, pages, report
from bench.harness.case import SIZES, selection
from bench.lattice import flows

TURN_SECONDS = 0.05
REST_SECONDS = 0.03  # Idle threads of either pool spin for a while, and would slow the other's.
CHECKED_PAIRS = 3

Calls = list[tuple[Callable[..., Any], dict[str, Any]]]


def both_ways(flow: Any) -> tuple[Calls, Calls]:
    """The calls of two steps, as lbmpy's time loop makes them: by treadle, and by its own code."""
    ours, jit = flow.get_time_loop()._call_data, CpuJit()
    kernels = {call for call, _ in ours if hasattr(call, "kernel")}
    own = {call: jit.compile(call.kernel) for call in kernels}
    return ours, [(own.get(call, call), arguments) for call, arguments in ours]


def step_time(calls: Calls, pairs: int) -> float:
    start = time.perf_counter()
    for _ in range(pairs):
        for call, arguments in calls:
            call(**arguments)
    return (time.perf_counter() - start) / (2 * pairs)


def agree(flow: Any, ours: Calls, theirs: Calls) -> bool:
    populations = flow.data_handling.cpu_arrays[flow.pdf_array_name]
    inside = (slice(1, -1),) * flow.dim
    start, results = populations.copy(), []
    for calls in ours, theirs:
        populations[...] = start
        step_time(calls, CHECKED_PAIRS)
        results.append(populations[inside].copy())
    return bool(np.allclose(results[0], results[1], rtol=0, atol=1e-14))


def turn(calls: Calls) -> float:
    time.sleep(REST_SECONDS)
    pairs = 1 + int(TURN_SECONDS / 10 / step_time(calls, 1))
    return statistics.median(step_time(calls, pairs) for _ in range(5 if pairs > 1 else 2))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=selection(SIZES), default=SIZES, help=", ".join(SIZES))
    parser.add_argument("--rounds", type=int, default=5, help="turns for each (default: 5)")
    parser.add_argument("--publish", action="store_true", help="write into docs/pystencils.md")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Boundary setup may take very long")
    treadle.pystencils.install()
    rows, ratios = [["Flow", "Cells", "treadle", "Its own code", "Ratio"]], []
    for name in flows.FLOWS:
        for size in options.sizes:
            flow = flows.create(name, size)
            pair = both_ways(flow)
            if not agree(flow, *pair):
                print(f"{name}, {size}: the flows differ")
                return 1
            turns = [list(map(turn, pair)) for _ in range(max(options.rounds, 1))]
            ours, theirs = map(min, zip(*turns, strict=True))
            ratios.append(theirs / ours)
            times = report.duration(ours), report.duration(theirs), report.times(ratios[-1])
            rows.append([name, " × ".join(map(str, flow.domain_size)), *times])  # noqa: RUF001
            print(*rows[-1], sep="  ", file=sys.stderr)
    rows.append(["Geometric mean", "", "", "", report.times(statistics.geometric_mean(ratios))])
    versions = ", ".join(f"{each} {machine.version(each)}" for each in ("pystencils", "lbmpy"))
    text = f"{machine.processor()}, {machine.cores()} cores; {versions}.\n\n{report.table(rows)}"
    print(text)
    if options.publish:
        pages.fill("pystencils.md", {"steps": text})
    return 0


if __name__ == "__main__":
    sys.exit(main())
