"""Time a windowed power spectrum with treadle.fft, and as three steps in NumPy and SciPy.

Exits with 1 if a result is wrong.
"""

import itertools
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.fft

import treadle as ti
from bench.harness import machine, report
from bench.harness.worker import sample
from treadle import fft

ROUNDS, TURN_SECONDS = 4, 0.04
CASES = (
    ("float32", 16384, 1024),
    ("complex64", 16384, 1024),
    ("float64", 4096, 2048),
    ("complex128", 4096, 2048),
    ("float32", 40000, 400),
    ("float32", 128, 65536),
    ("float32", 1024, 1024),
    ("float32", 16, 256),
)
LEGEND = """\
Both make a new array, and SciPy gets as many workers as treadle has threads. "three steps" is the
faster of two ways to take the power. "transform alone" is SciPy's, with no window and no power.
"""


@ti.func
def windowed(x, row, i, window):  # type: ignore[no-untyped-def]
    return x * window[i]


@ti.func
def power(z, row, k):  # type: ignore[no-untyped-def]
    return z.norm_sqr()


def by_magnitude(spectrum: Any) -> Any:
    magnitude = np.abs(spectrum)
    return np.square(magnitude, out=magnitude)


def by_parts(spectrum: Any) -> Any:
    return spectrum.real**2 + spectrum.imag**2


def best_times(functions: list[Callable[[], Any]]) -> list[float]:
    """Each one's best median over the rounds, in which they take turns."""
    rounds = [
        [statistics.median(sample(f, itertools.repeat(()), 1, TURN_SECONDS)) for f in functions]
        for _ in range(ROUNDS)
    ]
    return [min(each) for each in zip(*rounds, strict=True)]


def measure(dtype: str, rows: int, length: int, threads: int) -> list[str]:
    x = np.empty((rows, length), dtype)
    parts = x.view(x.real.dtype)
    np.random.default_rng(0).random(dtype=parts.dtype, out=parts)
    parts -= 0.5
    window = np.hanning(length).astype(parts.dtype)
    name = "fft" if x.dtype.kind == "c" else "rfft"
    theirs = partial(getattr(scipy.fft, name), workers=threads)
    ours = partial(getattr(fft, name), x, load=windowed, load_args=(window,), store=power)

    def three_steps(take_power: Callable[[Any], Any]) -> Any:
        return take_power(theirs(x * window, overwrite_x=True))

    want = three_steps(by_parts)
    if not np.abs(ours() - want).max() <= 100 * np.finfo(want.dtype).eps * want.max():
        sys.exit(f"the spectrum of {rows} x {length} {dtype} is wrong")
    peers = [partial(three_steps, way) for way in (by_magnitude, by_parts)]
    fused, alone, *steps = best_times([ours, partial(theirs, x), *peers])
    cells = map(report.duration, (fused, min(steps), alone))
    return [f"{rows} x {length} {dtype}", str(threads), *cells, report.times(min(steps) / fused)]


def main() -> None:
    print(machine.describe(), LEGEND, sep="\n")
    rows = [["input", "threads", "treadle", "three steps", "transform alone", "speed-up"]]
    for threads in sorted({1, machine.cores()}):
        ti.init(cpu_max_num_threads=threads)
        rows += [measure(*case, threads) for case in CASES]
    print(report.table(rows))


if __name__ == "__main__":
    main()
