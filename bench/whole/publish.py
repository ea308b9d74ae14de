"""Write the tables of a run, as `run.py --json FILE` saved it, into docs/whole-programs.md."""

import argparse
from pathlib import Path

from bench.harness import pages, report
from bench.whole import programs
from bench.whole.run import CONTENDERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    machine, measurements = pages.load_run(parser.parse_args().run)
    parts = {"machine": machine}
    for group in programs.GROUPS:
        rows = [m for m in measurements if m.case in programs.names_in(group)]
        names = [name for name in CONTENDERS if any(m.best([name]) for m in rows)]
        parts[group] = report.size_table(rows, names)
    pages.fill("whole-programs.md", parts)


if __name__ == "__main__":
    main()
