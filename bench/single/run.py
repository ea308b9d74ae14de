"""Time the same kernels under treadle and Taichi, beside Numba, JAX and NumPy versions.

Exits with 1 if treadle failed a case or gave a wrong result.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from bench.harness import machine, pages, report
from bench.harness.case import SIZES, Case, selection
from bench.harness.contender import CONTENDERS, Contender, started
from bench.harness.measure import Measurement, measure
from bench.single.cases import GROUPS, cases_in

LEGEND = """\
Times are whole calls from Python, of each contender's fastest correct variant; "numpy" includes
SciPy. A ratio is the other's time divided by treadle's. "index list" rows are given the active
rows ready-made, and do not compete.
"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Lists are separated by commas, and may use * as a wildcard."
    )
    names = [case.name for group in GROUPS for case in cases_in(group)]
    lists = {"--groups": GROUPS, "--only": names, "--sizes": SIZES, "--contenders": CONTENDERS}
    for flag, choices in lists.items():
        parser.add_argument(flag, type=selection(choices), default=choices, help=", ".join(choices))
    parser.set_defaults(groups=["main"])
    parser.add_argument("--rounds", type=int, default=5, help="turns per variant (default: 5)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every variant's times")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def read_bandwidth() -> dict[str, float]:
    try:
        return machine.bandwidth()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"Memory bandwidth is unavailable: {error}\n")
        return {}


def run_case(case: Case, size: str, contenders: list[Contender], rounds: int) -> Measurement:
    if size != "memory" or not case.limit:
        return measure(case, size, contenders, rounds)
    # On a shared machine the limit drifts by tens of percent, so read it on both sides of the case.
    before = read_bandwidth()
    measurement = measure(case, size, contenders, rounds)
    after = read_bandwidth() if before else {}
    measurement.bandwidth = {name: max(before[name], rate) for name, rate in after.items()}
    return measurement


def run_size(
    size: str, contenders: list[Contender], options: argparse.Namespace
) -> list[Measurement]:
    print(f"## {size}\n", flush=True)
    cases = [c for group in options.groups for c in cases_in(group) if c.name in options.only]
    cases = [case for case in cases if case.sizes[SIZES.index(size)] is not None]
    measurements = [run_case(case, size, contenders, options.rounds) for case in cases]
    table = report.size_table(measurements, options.contenders)
    print(table + report.bandwidth_summary(measurements), flush=True)
    if failures := report.failures(measurements):
        print(failures)
    return measurements


def main() -> int:
    options = parse_options()
    print(machine.describe(), LEGEND, sep="\n")
    measurements: list[Measurement] = []
    with started("single", options.contenders) as contenders:
        if not contenders:
            return 1
        for size in options.sizes:
            measurements += run_size(size, contenders, options)
    if options.json:
        pages.save_run(options.json, measurements)
    return int(any(measurement.failed("treadle") for measurement in measurements))


if __name__ == "__main__":
    sys.exit(main())
