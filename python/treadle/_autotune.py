"""Times the schedules that the compiler proposes for a call, and keeps the fastest."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import types
from ._core import Kernel, ScheduleError

FIRST_LOOK = 0.004  # Seconds of launches for each candidate.
FINALISTS = 3
ROUNDS = 5
FINAL_SHARE = 0.2  # Of the budget.
CLEAR_GAIN = 1.03  # Less may be noise, and the default suits other sizes better.


@dataclass(eq=False)
class Candidate:
    kernel: Kernel
    seconds: float


def _as_array(code: int, memory: bytes, origin: int, shape: bytes, strides: bytes) -> Any:
    axes = [np.frombuffer(each, np.int64).tolist() for each in (shape, strides)]
    return np.ndarray(axes[0], types.ALL[code - 1].dtype, memory, origin, axes[1])


def _agree(got: Any, want: Any) -> bool:
    """Floats may differ as a regrouped sum does, by an amount that goes with its largest terms."""
    if np.array_equal(got, want) or want.dtype.kind != "f":
        return np.array_equal(got, want)
    share = math.sqrt(np.finfo(want.dtype).eps)
    largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    return bool(np.allclose(got, want, rtol=share, atol=share * largest, equal_nan=True))


class Search:
    def __init__(
        self, kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any], progress: bool
    ) -> None:
        self.args, self.keywords, self.progress = args, keywords, progress
        seconds, self.expected = self.run(kernel, FIRST_LOOK)
        self.default = Candidate(kernel, seconds)
        self.timed = [self.default]
        self.wrong = 0

    def run(self, kernel: Kernel, seconds: float) -> tuple[float, list[Any]]:
        median, outputs = kernel._trial(seconds, *self.args, **self.keywords)
        return median, [_as_array(*each) for each in outputs]

    def best(self) -> Candidate:
        return min(self.timed, key=lambda each: each.seconds)

    def proposals(self) -> Iterator[tuple[str, int]]:
        """Each text, and how many are known. Once they run out, the best so far is varied."""
        seen: set[str] = set()
        varied: list[Candidate] = []
        while (start := self.best()) not in varied:
            varied.append(start)
            same, *others = start.kernel._show("choices", *self.args, **self.keywords).split("\n\n")
            seen.add(same.strip())
            fresh = [text for text in map(str.strip, others) if text not in seen]
            seen.update(fresh)
            known = len(self.timed) + self.wrong + len(fresh)
            yield from ((text, known) for text in fresh)

    def explore(self, deadline: float) -> None:
        for text, known in self.proposals():
            if time.monotonic() > deadline:
                return
            kernel = self.default.kernel.schedule(text).build()
            seconds, outputs = self.run(kernel, FIRST_LOOK)
            if all(map(_agree, outputs, self.expected)):
                self.timed.append(Candidate(kernel, seconds))
            else:
                self.wrong += 1
            self.show(f"{len(self.timed) + self.wrong} of {known} tried", self.best(), "")

    def decide(self, seconds: float) -> Candidate:
        """The fastest few take turns with the default, so that one lucky timing cannot win."""
        rivals = sorted(self.timed[1:], key=lambda each: each.seconds)[:FINALISTS]
        self.timed = [self.default, *rivals]
        turn, deadline = seconds / ROUNDS / len(self.timed), time.monotonic() + seconds
        rounds: list[list[float]] = []
        while rivals and len(rounds) < ROUNDS and time.monotonic() < deadline:
            rounds.append([self.run(each.kernel, turn)[0] for each in self.timed])
        for each, times in zip(self.timed, zip(*rounds, strict=True), strict=False):
            each.seconds = float(np.median(times))
        best = self.best()
        return best if best.seconds * CLEAR_GAIN < self.default.seconds else self.default

    def show(self, state: str, best: Candidate, end: str) -> None:
        gain = self.default.seconds / best.seconds if best.seconds else 1
        dropped = f", {self.wrong} dropped for another result" if self.wrong else ""
        line = f"{best.kernel.__name__}: {state}{dropped}; {best.seconds * 1e6:.1f} us, {gain:.2f}x"
        if self.progress and (end or sys.stderr.isatty()):
            print(
                f"\r{line}\033[K" if sys.stderr.isatty() else line,
                end=end,
                file=sys.stderr,
                flush=True,
            )


def _recall(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any]) -> Kernel | None:
    text = kernel._remembered(None, *args, **keywords)
    if text is None:
        return None
    try:
        known: Kernel = kernel.schedule(text).build()
        known.explain(*args, **keywords)
    except ScheduleError:  # Another kernel may have the same IR, and other names for its loops.
        return None
    return known


def autotune(
    kernel: Kernel,
    /,
    *args: Any,
    budget: float = 3.0,
    progress: bool = True,
    again: bool = False,
    **keywords: Any,
) -> Kernel:
    if not budget >= 0:
        raise ValueError(f"the budget is a number of seconds, not {budget!r}")
    start = time.monotonic()
    known = None if again else _recall(kernel, args, keywords)
    if known:
        return known
    search = Search(kernel, args, keywords, progress)
    search.explore(start + budget * (1 - FINAL_SHARE))
    tried = len(search.timed) + search.wrong
    winner = search.decide(min(budget, 1.5) * FINAL_SHARE)
    search.show(f"{tried} schedules tried", winner, "\n")
    if tried > 1:
        kernel._remembered(str(winner.kernel.schedule()), *args, **keywords)
    return winner.kernel
