"""Measurements as Markdown."""

import statistics
import textwrap
from collections.abc import Sequence

from bench.harness.contender import PEERS
from bench.harness.measure import Entry, Measurement

NONE = "-"


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def times(ratio: float | None) -> str:
    return NONE if ratio is None else f"{ratio:.2f}x"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Columns are padded, to be read in a terminal too."""
    first, *rest = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], rest)] for row in rows]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def cell(entry: Entry | None) -> str:
    if entry is None:
        return NONE
    return duration(entry.seconds) if entry.status == "ok" else entry.status


def speed_up(ours: Entry | None, theirs: Entry | None) -> float | None:
    if ours and theirs and ours.status == theirs.status == "ok":
        return theirs.seconds / ours.seconds
    return None


def over(measurement: Measurement, others: Sequence[str]) -> float | None:
    return speed_up(measurement.best(["treadle"]), measurement.best(others))


def mean_over(measurements: list[Measurement], others: Sequence[str]) -> str:
    ratios = [ratio for m in measurements if (ratio := over(m, others))]
    if not ratios:
        return NONE
    partial = f" ({len(ratios)} of {len(measurements)})" * (len(ratios) < len(measurements))
    return times(statistics.geometric_mean(ratios)) + partial


def bandwidth_cells(measurement: Measurement) -> list[str]:
    ours, limits = measurement.best(["treadle"]), measurement.bandwidth
    if not (limits and ours and ours.status == "ok"):
        return [NONE, NONE]
    # "copy" matches both ways to copy, and the kernel is held to the better one.
    matching = [name for name in limits if name.endswith(measurement.limit)]
    name = max(matching, key=lambda name: limits[name])
    achieved = measurement.traffic / ours.seconds / 1e9
    return [f"{achieved:.1f}", f"{achieved / limits[name]:.0%} of {name} {limits[name]:.1f}"]


def case_row(measurement: Measurement, names: Sequence[str]) -> list[str]:
    peer = measurement.best(PEERS)
    return [
        measurement.case,
        *(cell(measurement.best([name])) for name in names),
        peer.contender if peer and peer.status == "ok" else NONE,
        times(over(measurement, PEERS)),
        times(over(measurement, ["taichi"])),
    ]


def bandwidth_summary(measurements: list[Measurement]) -> str:
    readings = [m.bandwidth for m in measurements if m.bandwidth]
    if not readings:
        return ""
    ranges = [
        f"{name} {min(r[name] for r in readings):.1f}-{max(r[name] for r in readings):.1f}"
        for name in readings[0]
    ]
    return f"\nMemory bandwidth during the run, GB/s: {', '.join(ranges)}\n"


def size_table(measurements: list[Measurement], names: Sequence[str]) -> str:
    limits = any(m.bandwidth for m in measurements)
    header = ["case", *names, "best peer", "over best peer", "over taichi"]
    rows = [header + (["GB/s", "share of limit"] if limits else [])]
    for m in measurements:
        rows.append(case_row(m, names) + (bandwidth_cells(m) if limits else []))
        listed = [m.best([name], index_list=True) for name in names]
        if any(listed):
            rows.append([f"{m.case}, index list", *map(cell, listed)])
    means = [mean_over(measurements, PEERS), mean_over(measurements, ["taichi"])]
    rows.append(["geometric mean", *[""] * (len(names) + 1), *means])
    return table([row + [""] * (len(rows[0]) - len(row)) for row in rows])


def failures(measurements: list[Measurement]) -> str:
    return "".join(
        f"- {m.case}, {entry.contender} ({entry.variant}), {entry.status}: "
        f"{textwrap.indent(entry.detail, '  ').strip()}\n"
        for m in measurements
        for entry in m.entries
        if entry.status != "ok"
    )
