"""Write a run's tables into docs/performance.md, and its chart into docs/images/speed.svg.

The run is the file that `run.py --groups '*' --json FILE` saved.
"""

import argparse
import statistics
from collections.abc import Iterable
from pathlib import Path

from bench.harness import chart, pages, report
from bench.harness.case import SIZES
from bench.harness.contender import PEERS
from bench.harness.measure import Measurement
from bench.single import fresh
from bench.single.cases import CASES, KINDS

SIZE_NAMES = ("Small", "In cache", "From memory")
PEER_NAMES = {"numba": "", "numpy": " (NumPy)", "jax": " (JAX)", "taichi": " (Taichi)"}

Run = dict[tuple[str, str], Measurement]


def ratio(measurement: Measurement) -> float:
    value = report.over(measurement, PEERS)
    if value is None:
        raise SystemExit(f"{measurement.case} has no ratio at size {measurement.size}")
    return value


def mean(run: Run, names: Iterable[str], size: str) -> float:
    return statistics.geometric_mean(ratio(run[name, size]) for name in names)


def by_kind(run: Run) -> dict[str, list[float]]:
    rows = {kind: [mean(run, names, size) for size in SIZES] for kind, names in KINDS.items()}
    columns = zip(*rows.values(), strict=True)
    return rows | {"geometric mean": [statistics.geometric_mean(column) for column in columns]}


def summary(run: Run) -> str:
    names = [case.name for case in CASES]
    rows = {
        f"Over the best peer, {len(KINDS)} kinds": by_kind(run)["geometric mean"],
        f"Over the best peer, {len(names)} rows": [mean(run, names, size) for size in SIZES],
        "The worst row": [min(ratio(run[name, size]) for name in names) for size in SIZES],
    }
    lines = [[label, *map(report.times, values)] for label, values in rows.items()]
    return report.table([["", *SIZE_NAMES], *lines])


def cells(measurement: Measurement) -> list[str]:
    peer = measurement.best(PEERS)
    name = PEER_NAMES[peer.contender] if peer else ""
    return [report.cell(measurement.best(["treadle"])), report.times(ratio(measurement)) + name]


def kernels(run: Run) -> str:
    header = ["Kernel", *(title for name in SIZE_NAMES for title in (name, "Ratio"))]
    rows = [
        [f"`{case.name}`", *(cell for size in SIZES for cell in cells(run[case.name, size]))]
        for case in CASES
    ]
    return report.table([header, *rows])


def bandwidth(run: Run) -> str:
    limited = [run[case.name, "memory"] for case in CASES if case.limit]
    rows = [[f"`{m.case}`", *report.bandwidth_cells(m)] for m in limited]
    return report.table([["Kernel", "GB/s", "Share of the limit, in GB/s"], *rows])


def losses(run: Run) -> str:
    lines = []
    for size, title in zip(SIZES, SIZE_NAMES, strict=True):
        ratios = sorted((ratio(m), name) for (name, at), m in run.items() if at == size)
        behind = [f"`{name}` {value:.2f}x" for value, name in ratios if value < 0.995]
        lines.append(f"| {title} | {', '.join(behind) or 'None'} |\n")
    return "| Size | Rows in which a peer is faster |\n| --- | --- |\n" + "".join(lines)


def unseen(run: Run) -> str:
    rows = [["Set", "At first: mean", "Worst", "Under 0.7x", "Now: mean", "Worst", "Under 0.7x"]]
    for name, (first_mean, worst, under) in fresh.SETS.items():
        now = [ratio(run[kernel, "cache"]) for kernel in fresh.rows_of(name)]
        rows.append([f"[{name}](../bench/single/fresh/{name}.py)"])
        rows[-1] += [report.times(first_mean), report.times(worst), str(under)]
        rows[-1] += [report.times(statistics.geometric_mean(now)), report.times(min(now))]
        rows[-1].append(str(sum(value < 0.7 for value in now)))
    return report.table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    machine, measurements = pages.load_run(parser.parse_args().run)
    run: Run = {(each.case, each.size): each for each in measurements}
    parts = {part.__name__: part(run) for part in (summary, kernels, bandwidth, losses, unseen)}
    pages.fill("performance.md", parts | {"machine": machine})
    title = "Speed over the fastest of Taichi, Numba, JAX and NumPy"
    (pages.DOCS / "images/speed.svg").write_text(chart.dot_chart(title, SIZE_NAMES, by_kind(run)))
    print(parts["summary"], parts["unseen"], parts["losses"], sep="\n")


if __name__ == "__main__":
    main()
