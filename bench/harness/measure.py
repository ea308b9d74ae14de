"""Checks and times every variant of every contender on one case at one size."""

import math
import pickle
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.harness.case import Case
from bench.harness.contender import Contender, ContenderError
from bench.harness.variant import INDEX_LIST

# A variant this slow, and this far behind the fastest, gets no second turn.
HOPELESS_SECONDS = 0.02
HOPELESS_RATIO = 5


@dataclass
class Entry:
    contender: str
    variant: str
    # The median seconds per call in each round.
    medians: list[float] = field(default_factory=list)
    # "ok", "wrong" or "error"; `detail` explains the last two.
    status: str = "ok"
    detail: str = ""

    @property
    def seconds(self) -> float:
        return min(self.medians, default=math.inf) if self.status == "ok" else math.inf


@dataclass
class Measurement:
    case: str
    size: str
    entries: list[Entry]
    traffic: int = 0
    limit: str = ""
    # The machine's GB/s by kind of access, measured around this case.
    bandwidth: dict[str, float] = field(default_factory=dict)

    def failed(self, contender: str) -> bool:
        return any(e.contender == contender and e.status != "ok" for e in self.entries)

    def best(self, contenders: Sequence[str], index_list: bool = False) -> Entry | None:
        """The fastest entry among the contenders; a failed one only if none succeeded."""
        entries = [
            entry
            for entry in self.entries
            if entry.contender in contenders and (entry.variant == INDEX_LIST) == index_list
        ]
        return min(entries, key=lambda entry: entry.seconds, default=None)


def seconds_of(measurement: Measurement, contender: str, variant: str = "") -> float:
    entries = [e for e in measurement.entries if e.contender == contender]
    return min((e.seconds for e in entries if e.variant.startswith(variant)), default=math.inf)


def attempt(contender: Contender, entry: Entry, request: str, *arguments: Any) -> Any:
    if entry.status != "ok":
        return None
    try:
        return contender.ask(request, entry.variant, *arguments)
    except ContenderError as error:
        entry.status, entry.detail = "error", str(error)
        return None


def check(contender: Contender, entry: Entry, last: bool) -> None:
    if fault := attempt(contender, entry, "check", last):
        entry.status, entry.detail = "wrong", f"{fault}, {'after' if last else 'before'} timing"


def load(contender: Contender, case: Case, path: Path) -> list[Entry]:
    try:
        contender.revive()
        names = contender.ask("load", path, case.task, case.kernel or case.task)
    except ContenderError as error:
        return [Entry(contender.name, "loading", status="error", detail=str(error))]
    return [Entry(contender.name, name) for name in names]


def hopeless(entry: Entry, fastest: float) -> bool:
    # treadle's own time is the subject of the table, so it is always measured in full.
    slow = entry.seconds > max(HOPELESS_SECONDS, HOPELESS_RATIO * fastest)
    return slow and entry.contender != "treadle"


def take_turns(runners: list[tuple[Contender, Entry]], rounds: int) -> None:
    for _ in range(rounds):
        for contender, entry in runners:
            if seconds := attempt(contender, entry, "turn"):
                entry.medians.append(seconds)
        # Only other contenders set the bar, so treadle's speed never cuts the best peer short.
        others = [entry.seconds for _, entry in runners if entry.contender != "treadle"]
        fastest = min(others, default=math.inf)
        runners = [(c, entry) for c, entry in runners if not hopeless(entry, fastest)]


def measure(case: Case, size: str, contenders: list[Contender], rounds: int) -> Measurement:
    problem = case.build(size)
    with tempfile.NamedTemporaryFile(prefix="treadle-bench-") as file:
        pickle.dump(problem, file, pickle.HIGHEST_PROTOCOL)
        file.flush()
        runners = [(c, entry) for c in contenders for entry in load(c, case, Path(file.name))]
    for contender, entry in runners:
        check(contender, entry, last=False)
    take_turns(runners, rounds)
    for contender, entry in runners:
        check(contender, entry, last=True)
    return Measurement(case.name, size, [e for _, e in runners], problem.traffic, case.limit)
