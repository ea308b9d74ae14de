"""Saves a run, and writes tables from it into the manual."""

import dataclasses
import json
import re
from pathlib import Path

from bench.harness import machine
from bench.harness.measure import Entry, Measurement

DOCS = Path(__file__).parents[2] / "docs"


def save_run(path: Path, measurements: list[Measurement]) -> None:
    results = [dataclasses.asdict(measurement) for measurement in measurements]
    record = {"machine": machine.describe(), "measurements": results}
    path.write_text(json.dumps(record, indent=1) + "\n")


def load_run(path: Path) -> tuple[str, list[Measurement]]:
    """The machine's description, and the measurements."""
    record = json.loads(path.read_text())
    for each in record["measurements"]:
        each["entries"] = [Entry(**entry) for entry in each["entries"]]
    return record["machine"], [Measurement(**each) for each in record["measurements"]]


def fill(name: str, parts: dict[str, str]) -> None:
    """Replaces what stands between `<!-- part -->` and `<!-- end -->` in a page."""
    page = DOCS / name
    marked = re.compile(rf"(<!-- ({'|'.join(parts)}) -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda m: f"{m[1]}\n{parts[m[2]]}\n{m[3]}", page.read_text()))
