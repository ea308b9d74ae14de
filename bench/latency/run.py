"""Time a call, a compile, and a process from its start to its first result.

Exits with 1 if treadle failed or gave a wrong result.
"""

import argparse
import subprocess
import sys
import tempfile
import time

from bench.harness import machine, report
from bench.harness.contender import PATIENCE_SECONDS, environment, started
from bench.harness.measure import Entry, Measurement, measure
from bench.single.cases import CALL_CASES

NAMES = ("treadle", "numba", "taichi", "jax")
LEGEND = """\
Numba is serial. A ratio is the other's time divided by treadle's. "near_empty" adds two arrays of
4 elements into a third. "compile" runs from defining a 20-line kernel to its result, after another
kernel has run. "start" runs from launching Python to a first result. Disk caches start empty.
"""


def cold_run(name: str) -> tuple[float, float]:
    """Seconds to compile, and seconds from launch to the first result."""
    command = [sys.executable, "-m", "bench.latency.cold_start", name]
    with tempfile.TemporaryDirectory(prefix="treadle-bench-") as cache:
        variables = environment() | {"TREADLE_CACHE_DIR": cache}
        # The monotonic clock is shared by all processes, so the child's exit is left out.
        launched = time.monotonic()
        output = subprocess.check_output(
            command, env=variables, text=True, stderr=subprocess.PIPE, timeout=PATIENCE_SECONDS
        )
    first_result, compiling = map(float, output.splitlines()[-1].split())
    return compiling, first_result - launched


def record_cold_run(entries: tuple[Entry, Entry]) -> None:
    try:
        for entry, seconds in zip(entries, cold_run(entries[0].contender), strict=True):
            entry.medians.append(seconds)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        for entry in entries:
            entry.status, entry.detail = "error", str(error.stderr or error)


def measure_cold(names: list[str], rounds: int) -> list[Measurement]:
    pairs = [(Entry(name, "cold"), Entry(name, "cold")) for name in names]
    for _ in range(rounds):
        for pair in pairs:
            if pair[0].status == "ok":
                record_cold_run(pair)
    return [
        Measurement(case, "small", [pair[index] for pair in pairs])
        for index, case in enumerate(("compile", "start"))
    ]


def row(measurement: Measurement) -> list[str]:
    cells = [report.cell(measurement.best([name])) for name in NAMES]
    ratios = [report.times(report.over(measurement, [name])) for name in NAMES[1:]]
    return [measurement.case, *cells, *ratios]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="turns per contender (default: 5)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    print(machine.describe(), LEGEND, sep="\n")
    with started("single", NAMES) as contenders:
        measurements = [measure(case, "small", contenders, rounds) for case in CALL_CASES]
    measurements += measure_cold([c.name for c in contenders if c.name != "jax"], rounds)
    header = ["latency", *NAMES, *(f"over {name}" for name in NAMES[1:])]
    print(report.table([header, *map(row, measurements)]))
    print(report.failures(measurements), end="")
    return int(any(measurement.failed("treadle") for measurement in measurements))


if __name__ == "__main__":
    sys.exit(main())
