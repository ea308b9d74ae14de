"""Time the compiler against the size of a kernel: the step of examples/jelly.py, unrolled.

The times are processor time, with no disk cache, and the least of the rounds. If growth is linear,
the last column is constant.
"""

import argparse
import inspect
import sys
import textwrap
import time
from pathlib import Path
from typing import Any

import treadle as ti
from bench.harness import machine, report

COPIES = (1, 2, 5, 10)


def unrolled_step(example: Any, copies: int) -> ti.Kernel:
    text = inspect.getsource(example.Simulation)
    body = textwrap.dedent(text.partition("def step(self):\n")[2].partition("    def ")[0])
    head = f"def step(self):\n    for _ in ti.static(range({copies})):\n"
    return ti.kernel_from_source(head + textwrap.indent(body, " " * 8), vars(example))


def compile_seconds(example: Any, copies: int) -> float:
    """The first call less the second, which only runs."""
    ti.init(arch=ti.cpu, offline_cache=False, cpu_max_num_threads=2)
    simulation, step = example.Simulation(), unrolled_step(example, copies)
    start = time.process_time()
    step(simulation)
    middle = time.process_time()
    step(simulation)
    return (middle - start) - (time.process_time() - middle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="compiles per size (default: 3)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
    import jelly

    compile_seconds(jelly, 1)  # The first compile in a process also starts LLVM.
    rows = [["copies", "compile", "per copy"]]
    for copies in COPIES:
        ms = 1e3 * min(compile_seconds(jelly, copies) for _ in range(rounds))
        rows.append([str(copies), f"{ms:.0f} ms", f"{ms / copies:.0f} ms"])
    print(machine.describe(), report.table(rows), sep="\n")


if __name__ == "__main__":
    main()
