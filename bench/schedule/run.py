"""Time plainly written kernels: image pipelines beside Halide, and products beside OpenBLAS.

Exits with 1 if any gives a wrong result.
"""

import argparse
import sys
from collections.abc import Sequence

from bench.harness import machine, report
from bench.harness.case import SIZES, Case, selection
from bench.harness.contender import started
from bench.harness.measure import measure, seconds_of
from bench.schedule.pipelines import PIPELINES
from bench.single import cases

OURS = "scheduled"
IMAGES = [(200, 300), (720, 1280), (3000, 4000)]
SIDES = [64, 65, 100, 128, 161, 256, 333, 512, 601, 777, 1000, 1024]


def compare(peer: str, rows: dict[str, tuple[Case, str]], rounds: int) -> bool:
    lines = [["", peer, "Its best", "Default", "Ratio", "By hand", "Ratio"]]
    with started("schedule", [OURS, peer]) as contenders:
        for label, (case, size) in rows.items() if len(contenders) == 2 else []:
            result = measure(case, size, contenders, rounds)
            if failures := report.failures([result]):
                print(failures)
                return False
            best = min((e for e in result.entries if e.contender == peer), key=lambda e: e.seconds)
            lines.append([label, report.duration(best.seconds), best.variant])
            for ours in (seconds_of(result, OURS, way) for way in ("default", "hand")):
                lines[-1] += [report.duration(ours), report.times(best.seconds / ours)]
    print(report.table(lines), flush=True)
    return len(contenders) == 2


def pipelines(names: Sequence[str], sizes: Sequence[str]) -> dict[str, tuple[Case, str]]:
    chosen = [Case(each.__name__, each, IMAGES) for each in PIPELINES if each.__name__ in names]
    return {
        f"{case.name}, {height} x {width}": (case, size)
        for case in chosen
        for size, (height, width) in zip(SIZES, IMAGES, strict=True)
        if size in sizes
    }


def products() -> dict[str, tuple[Case, str]]:
    return {f"matmul, {n}": (Case("matmul", cases.matmul, [n]), SIZES[0]) for n in SIDES}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    lists = {"--only": [*(each.__name__ for each in PIPELINES), "matmul"], "--sizes": list(SIZES)}
    for flag, choices in lists.items():
        parser.add_argument(flag, type=selection(choices), default=choices, help=", ".join(choices))
    parser.add_argument("--rounds", type=int, default=5, help="turns per variant (default: 5)")
    options = parser.parse_args()
    print(f"{machine.describe()}- Peer: Halide {machine.version('halide')}\n")
    tables = {
        "halide": pipelines(options.only, options.sizes),
        "numpy": products() if "matmul" in options.only else {},
    }
    right = [compare(peer, rows, max(options.rounds, 1)) for peer, rows in tables.items() if rows]
    return int(not all(right))


if __name__ == "__main__":
    sys.exit(main())
