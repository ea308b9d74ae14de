"""A program changes its arrays, so each call starts afresh, from the next frame's values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench.harness.problem import Arguments, Problem, parameters
from bench.harness.variant import Function, Variant, place


def restarting(run: Callable[[], Any], storage: Arguments, problem: Problem) -> Variant:
    """`storage` holds the NumPy arrays or fields that `run` works on."""

    def prepare(frame: int) -> None:
        for name, values in problem.frames[frame].items():
            if isinstance(storage[name], np.ndarray):
                storage[name][...] = values
            else:
                storage[name].from_numpy(values)

    def evaluate(frame: int) -> Sequence[Any]:
        prepare(frame)
        run()
        outputs = [storage[name] for name in problem.expected]
        return [each if isinstance(each, np.ndarray) else each.to_numpy() for each in outputs]

    return Variant(run, [(frame,) for frame in range(len(problem.frames))], evaluate, prepare)


def peer_variants(functions: dict[str, Function], problem: Problem) -> dict[str, Variant]:
    storage = {name: place(value) for name, value in problem.arguments.items()}

    def variant(function: Function) -> Variant:
        values = [storage[name] for name in parameters(function)]
        return restarting(lambda: function(*values), storage, problem)

    return {name: variant(function) for name, function in functions.items()}
