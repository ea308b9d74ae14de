"""Readings whose results feed later ones, and which each call therefore takes again in order."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ._hidden_arguments import form_of

# Whether the compiled code serves for a step's new result: a test, or the class that it must have.
Check = type | Callable[[Any], bool]


@dataclasses.dataclass(eq=False)
class Step:
    """A result that differs from call to call, as the compiler holds it."""

    index: int
    value: Any
    twin: Any  # What the same steps gave when they were taken a second time.
    key: Hashable  # Where it came from; see History.
    sources: frozenset[Hashable]  # The keys of the changing numbers behind it.


class Changing(Step):
    """A number, vector or matrix that is a hidden argument."""


@dataclasses.dataclass(eq=False)
class Fresh(Step):
    """An object that each reading makes anew. Only its class and what is read from it count."""

    kind: int
    is_result: bool = False  # Of a call in the kernel, and so held by nothing else.


def present(value: Any) -> Any:
    return value.value if isinstance(value, Step) else value


def has_form_of(value: Any) -> Check:
    form = form_of(value)
    return form if isinstance(form, type) else lambda new: form_of(new) == form


class Recipe:
    """An instance's steps. Calling it takes them again, and gives the hidden arguments."""

    def __init__(self) -> None:
        self._values: list[Any] = []  # The constants, and a place for each step's result.
        self._steps: list[tuple[int, Callable[..., Any], list[int], Check]] = []
        self._outputs: list[int] = []
        self._choices: set[int] = set()  # The steps that depend on a changing number.

    def add(self, function: Callable[..., Any], args: Sequence[Any], check: Check) -> int:
        inputs = [arg.index if isinstance(arg, Step) else self._place(arg) for arg in args]
        index = self._place(None)
        self._steps.append((index, function, inputs, check))
        if any(isinstance(arg, Step) and arg.sources for arg in args):
            self._choices.add(index)
        return index

    def _place(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def finish(self, outputs: list[Changing]) -> "Recipe | None":
        self._outputs = [each.index for each in outputs]
        return self if self._steps else None

    def readings(self) -> list[tuple[Callable[..., Any], tuple[Any, ...]]]:
        """Each step's function and arguments, with None for the result of an earlier step."""
        return [(step[1], tuple(self._values[i] for i in step[2])) for step in self._steps]

    def __call__(self) -> list[Any] | bool:
        """The arguments; or, if the instance does not serve, whether it is likely to again."""
        values = self._values.copy()
        for index, function, inputs, check in self._steps:
            try:
                value = values[index] = function(*map(values.__getitem__, inputs))
            except Exception:
                return False  # Compiling again will report it, with the line.
            if type(value) is not check and (isinstance(check, type) or not check(value)):
                is_choice = index in self._choices
                is_container = isinstance(value, np.ndarray | list | tuple | dict)
                return isinstance(value, int | float | np.generic) or (
                    is_choice and not is_container
                )
        return [values[i] for i in self._outputs]
