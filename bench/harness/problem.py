"""What a contender is given, and how its answer is judged."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arguments = dict[str, Any]

CHECK_BLOCK = 1 << 15  # Keeps the comparison's temporaries in cache.


@dataclass
class Problem:
    """One case at one size."""

    # In the order of the kernel's parameters.
    arguments: Arguments
    # By output name. A name that is no argument stands for the return value.
    expected: dict[str, Any]
    # An element may be off by `tolerance * (1 + abs(expected))`.
    tolerance: float = 0.0
    # The share of the elements that may be off by more.
    outliers: float = 0.0
    # Arguments that change from call to call. `expected` belongs to the first frame.
    frames: list[Arguments] = field(default_factory=lambda: [{}])
    expected_last: dict[str, Any] | None = None
    # The bytes that any implementation must read plus those it must write.
    traffic: int = 0

    def fault(self, results: Sequence[Any], last: bool) -> str | None:
        """Say what is wrong with the results for the first or the last frame, if anything."""
        expected = self.expected_last if last and self.expected_last else self.expected
        if len(results) != len(expected):
            return f"{len(results)} results, not {len(expected)}"
        for (name, wanted), got in zip(expected.items(), results, strict=True):
            if np.shape(got) != np.shape(wanted):
                return f"{name} has shape {np.shape(got)}, not {np.shape(wanted)}"
            bad = count_mismatches(np.ravel(got), np.ravel(wanted), self.tolerance)
            if bad > self.outliers * np.size(wanted):
                return f"{name} is off in {bad} of {np.size(wanted)} elements"
        return None


def count_mismatches(got: Array, wanted: Array, tolerance: float) -> int:
    good = 0
    for start in range(0, wanted.size, CHECK_BLOCK):
        a, b = got[start : start + CHECK_BLOCK], wanted[start : start + CHECK_BLOCK]
        # Counting the good ones makes a NaN a mismatch.
        good += int(
            np.count_nonzero(abs(a - b) <= tolerance * (1 + abs(b)) if tolerance else a == b)
        )
    return wanted.size - good


def parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)
