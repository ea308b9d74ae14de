"""Time gradients: clearing, the forward pass and the backward pass together.

Each result is checked against JAX's in f64. Exits with 1 if treadle failed or gave a wrong one.
"""

import argparse
import sys

from bench.gradients import peer_jax
from bench.gradients.workloads import WORKLOADS, Gradients
from bench.harness import machine, pages, report
from bench.harness.case import Case, selection
from bench.harness.contender import started
from bench.harness.inputs import Random
from bench.harness.measure import Measurement, measure
from bench.harness.problem import Problem

CONTENDERS = ("treadle", "taichi", "jax", "warp", "torch")
TOLERANCE = 2e-3


def case_for(name: str) -> Case:
    def builder(random: Random) -> Problem:
        arguments = WORKLOADS[name].inputs(random)
        return Gradients(arguments, peer_jax.reference(name, arguments), TOLERANCE)

    builder.__name__ = name
    return Case(name, builder, [None, (), None])


def table_of(measurements: list[Measurement], names: list[str]) -> str:
    peers = [name for name in names if name != "treadle"]
    rows = [["workload", *names, "over best peer"]]
    for m in measurements:
        cells = [report.cell(m.best([name])) for name in names]
        rows.append([m.case, *cells, report.times(report.over(m, peers))])
    rows.append(["geometric mean", *[""] * len(names), report.mean_over(measurements, peers)])
    return report.table(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, choices in {"--only": list(WORKLOADS), "--contenders": list(CONTENDERS)}.items():
        parser.add_argument(flag, type=selection(choices), default=choices, help=", ".join(choices))
    parser.add_argument("--rounds", type=int, default=7, help="turns per variant (default: 7)")
    parser.add_argument("--publish", action="store_true", help="write into docs/gradients.md")
    options = parser.parse_args()
    with started("gradients", options.contenders) as contenders:
        rows = [
            measure(case_for(name), "cache", contenders, options.rounds) for name in options.only
        ]
    table = f"{machine.describe()}\n{table_of(rows, options.contenders)}"
    print(table + report.failures(rows))
    if options.publish:
        pages.fill("gradients.md", {"speed": table})
    return int(any(row.failed("treadle") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
