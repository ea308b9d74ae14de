"""Time treadle.stencil beside pystencils, and check that they agree with NumPy and each other.

Exits with 1 if either gives a wrong result.
"""

import argparse
import functools
import importlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence

from bench.harness import machine, report
from bench.harness.case import SIZES, Case, selection
from bench.harness.contender import started
from bench.harness.measure import measure, seconds_of
from bench.harness.problem import Array, count_mismatches
from bench.stencil import symbolic

OURS, THEIRS = "stencil", "pystencils"


def case_for(name: str) -> Case:
    builder = functools.partial(symbolic.problem_for, name)
    vars(builder)["__name__"] = name
    return Case(name, builder, symbolic.STENCILS[name][1])


def print_ratios(title: str, rivals: Sequence[str], times: dict[str, list[float]]) -> None:
    """Each list of times is treadle's, and then those of the rivals."""
    rows = [[title, "treadle", *(word for rival in rivals for word in (rival, "Ratio"))]]
    for name, (ours, *others) in times.items():
        cells = [(report.duration(each), report.times(each / ours)) for each in others]
        rows.append([name, report.duration(ours), *(cell for pair in cells for cell in pair)])
    columns = zip(*([each / row[0] for each in row[1:]] for row in times.values()), strict=True)
    means = [report.times(statistics.geometric_mean(column)) for column in columns]
    rows.append(["Geometric mean", "", *(cell for mean in means for cell in ("", mean))])
    print(report.table(rows), flush=True)


def time_calls(names: Sequence[str], sizes: Sequence[str], rounds: int) -> bool:
    with started("stencil", [OURS, THEIRS]) as contenders:
        for size in sizes if len(contenders) == 2 else []:
            results = [measure(case_for(name), size, contenders, rounds) for name in names]
            if failures := report.failures(results):
                print(failures)
                return False
            rivals = [(OURS, ""), (THEIRS, "OpenMP"), (THEIRS, "serial")]
            times = {m.case: [seconds_of(m, *rival) for rival in rivals] for m in results}
            print_ratios(size, ["OpenMP", "Serial"], times)
        return len(contenders) == 2


def first_results(contender: str, names: Sequence[str]) -> list[tuple[float, Array]]:
    """For each stencil, the seconds from create_kernel to a result, with empty disk caches."""
    results = []
    with tempfile.TemporaryDirectory(prefix="treadle-bench-") as folder:
        os.environ.update(XDG_CACHE_HOME=folder, TREADLE_CACHE_DIR=folder)
        module = importlib.import_module(f"bench.stencil.peer_{contender}")
        for name in names:
            config, *_ = module.configs().values()
            arguments = case_for(name).build("cache").arguments
            assignments = symbolic.STENCILS[name][0].assignments(module.ps)
            start = time.perf_counter()
            symbolic.compiled(module.ps, name, config, assignments)(**arguments)
            results.append((time.perf_counter() - start, arguments["dst"]))
    return results


def time_first_results(names: Sequence[str]) -> bool:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        both = [pool.apply(first_results, (contender, names)) for contender in (OURS, THEIRS)]
    times, agree = {}, True
    for name, (ours, result), (theirs, wanted) in zip(names, *both, strict=True):
        times[name] = [ours, theirs]
        if count_mismatches(
            result.ravel(), wanted.ravel(), case_for(name).build("small").tolerance
        ):
            print(f"{name}: treadle and pystencils disagree")
            agree = False
    print_ratios("first result", ["OpenMP"], times)
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    lists = {"--only": list(symbolic.STENCILS), "--sizes": [*SIZES, "first"]}
    for flag, choices in lists.items():
        parser.add_argument(flag, type=selection(choices), default=choices, help=", ".join(choices))
    parser.add_argument("--rounds", type=int, default=5, help="turns per variant (default: 5)")
    options = parser.parse_args()
    print(f"{machine.describe()}- Peer: pystencils {machine.version(THEIRS)}\n")
    sizes = [size for size in options.sizes if size in SIZES]
    right = not sizes or time_calls(options.only, sizes, max(options.rounds, 1))
    return int(not (right and ("first" not in options.sizes or time_first_results(options.only))))


if __name__ == "__main__":
    sys.exit(main())
