"""One way for one contender to solve a problem, ready to be checked and timed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.harness.problem import Arguments, Problem

Function = Callable[..., Any]

# Timed for comparison only: its input has been filtered beforehand, so it does not compete.
INDEX_LIST = "index list"


@dataclass
class Variant:
    function: Function
    # The positional arguments for each frame.
    calls: list[tuple[Any, ...]]
    # Restores the outputs, makes the call for one frame and returns the results.
    evaluate: Callable[[int], Sequence[Any]]
    # If given, it gets the arguments in place of `function`, and its time does not count.
    prepare: Function | None = None


class Registry:
    """A peer's functions, by task. `@registry("task")` adds one."""

    def __init__(self) -> None:
        self.functions: dict[str, list[Function]] = defaultdict(list)

    def __call__(self, task: str) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self.functions[task].append(function)
            return function

        return add


def place(value: Any) -> Any:
    """Copy an array to 16 bytes past a cache line, where NumPy's large arrays begin.

    Left to malloc, alignment would differ between the workers and decide close results.
    """
    if not isinstance(value, np.ndarray):
        return value
    if not value.flags.c_contiguous:
        return place(value.T).T if value.flags.f_contiguous else value
    storage = np.empty(value.nbytes + 64, np.uint8)
    start = (16 - storage.ctypes.data) % 64
    placed = storage[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
    placed[...] = value
    return placed


def convert_frames(problem: Problem, convert: Callable[[Any], Any] = place) -> list[Arguments]:
    """All the arguments of each frame. Frames share those that do not change."""
    shared = {name: convert(value) for name, value in problem.arguments.items()}
    return [shared | {name: convert(v) for name, v in frame.items()} for frame in problem.frames]


def host_variant(
    function: Function, names: Sequence[str], frames: list[Arguments], problem: Problem
) -> Variant:
    """For a function over NumPy arrays, which returns its results or else writes them in place."""
    calls = [tuple(frame[name] for name in names) for frame in frames]
    outputs = {name: frames[0][name] for name in problem.expected if name in problem.arguments}

    def evaluate(frame: int) -> Sequence[Any]:
        for name, output in outputs.items():
            output[...] = problem.arguments[name]
        returned = function(*calls[frame])
        if returned is None:
            return list(outputs.values())
        return returned if isinstance(returned, tuple) else [returned]

    return Variant(function, calls, evaluate)
