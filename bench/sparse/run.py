"""Time five programs on sparse trees under treadle and Taichi, which get the same text.

Exits with 1 if their results differ.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

import numpy as np

from bench.harness import language, machine, pages

NAMES = ("mpm", "level_set", "life", "cell_lists", "multigrid")
WARM_STEPS, TOLERANCE = 2, 1e-3


def work(compiler: str, name: str, steps: int, threads: int | None) -> None:
    """With one thread it takes processor time, which other programs do not disturb."""
    language.start(compiler, **({"cpu_max_num_threads": threads} if threads else {}))
    from bench.sparse.programs import PROGRAMS

    step, summary = PROGRAMS[name]()
    clock, times = time.process_time if threads == 1 else time.perf_counter, []
    for _ in range(WARM_STEPS + steps):
        start = clock()
        step()
        sys.modules["treadle"].sync()
        times.append(clock() - start)
    print(json.dumps([statistics.median(times[WARM_STEPS:]), [*map(float, summary())]]))


def measure(compiler: str, name: str) -> tuple[float, list[float]]:
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--work", compiler, name]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, summary = json.loads(output.splitlines()[-1])
    return seconds, summary


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--steps", type=int, default=15, help="how many to time (default: 15)")
    parser.add_argument("--threads", type=int, help="(default: one for each core)")
    parser.add_argument("--publish", action="store_true", help="write into docs/sparse.md")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        compiler, name = options.work
        work(compiler, name, options.steps, options.threads)
        return 0
    lines = ["| Program | treadle, ms | Taichi, ms | Speed-up |", "| --- | ---: | ---: | ---: |"]
    ratios, wrong = [], []
    for name in options.only:
        (ours, result), (theirs, expected) = measure("treadle", name), measure("taichi", name)
        ratios.append(theirs / ours)
        lines.append(f"| `{name}` | {1e3 * ours:.1f} | {1e3 * theirs:.1f} | {ratios[-1]:.1f}x |")
        if not np.allclose(result, expected, rtol=TOLERANCE, atol=0):
            wrong.append(f"{name}: treadle gives {result}, but Taichi gives {expected}")
    lines.append(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.1f}x |")
    table = "\n".join([machine.describe(), "", *lines, ""])
    print(table, *wrong, sep="\n")
    if options.publish and not wrong:
        pages.fill("sparse.md", {"speed": table})
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
