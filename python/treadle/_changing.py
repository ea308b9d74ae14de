"""Captured numbers that keep changing: which they are, and how each call works them out.

src/front/changing.c has the compiler's half.
"""

import functools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._guards import are_same
from ._matrix import Matrix

# An integer literal's type depends on where it lies among these. Those outside are never hidden.
INTEGER_BOUNDS = (-(2**63), -(2**31), 2**31, 2**32, 2**63)

MOST_REMEMBERED = 4096

_folder_of = functools.cache(_core.folder_of)  # A step is known by its function's identity.


class History:
    """What one kernel has captured since `ti.init`. A key says where a value came from."""

    def __init__(self, generation: int) -> None:
        self.generation = generation
        self.needed: set[Hashable] = set()  # At compile time.
        self._changed: set[Hashable] = set()
        self._prints: dict[Hashable, int] = {}

    def has_changes(self) -> bool:
        return bool(self._changed)

    def keeps_changing(self, key: Hashable, new_print: int) -> bool:
        """True from its second change on."""
        if key in self._changed and self._prints.get(key) != new_print:
            self._prints.pop(key, None)
            return key not in self.needed
        return False

    def record(self, prints: Mapping[Hashable, int], arrays: Sequence[Hashable]) -> None:
        """Takes a hash of each value that a compilation read; `arrays` are the keys of fields."""
        changed = {key for key, new in prints.items() if self._prints.get(key, new) != new}
        # A size that changes along with its fields costs no compilation of its own.
        if changed.isdisjoint(arrays):
            self._changed |= changed
        if len(self._prints) > MOST_REMEMBERED:
            self._prints.clear()
            self._changed.clear()
        self._prints.update(prints)


def form_of(value: Any) -> object:
    """All that compiled code assumes of a hidden value, or None if it cannot be hidden."""
    if isinstance(value, float | np.floating):
        return type(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        place = sum(map(int(value).__ge__, INTEGER_BOUNDS))
        return (type(value), place) if 0 < place < len(INTEGER_BOUNDS) else None
    return (value._array.dtype, value._array.shape) if isinstance(value, Matrix) else None


class Changing:
    """A step's result, as the compiler holds it."""

    def __init__(self, index: int, value: Any, keys: frozenset[Hashable]) -> None:
        self.index, self.value, self.keys = index, value, keys


class Components:
    """A changing vector or matrix, as the compiler reads it."""

    def __init__(self, items: tuple[Any, ...], shape: tuple[int, ...]) -> None:
        self.items, self.shape = items, shape


class Recipe:
    """The steps that give an instance's hidden arguments. Calling it takes them again."""

    def __init__(self) -> None:
        self._values: list[Any] = []  # Of the constants and the steps, when compiled.
        self._steps: list[tuple[int, Callable[..., Any], list[int], object]] = []
        self._known: dict[Hashable, Any] = {}
        self._outputs: list[int] = []
        self.latest_keys: frozenset[Hashable] = frozenset()  # Behind the step last asked for.

    def step(self, function: Callable[..., Any], *args: Any, keys: Any = ()) -> Any:
        """Returns the result as Changing; or as it is, and then a call checks that it stays so."""
        behind = (arg.keys for arg in args if isinstance(arg, Changing))
        self.latest_keys = frozenset(keys).union(*behind)
        inputs = [self._index_of(arg) for arg in args]
        name = (id(function), *inputs)
        if name not in self._known:
            value = function(*[self._values[i] for i in inputs])
            index, form = len(self._values), form_of(value)
            self._values.append(value)
            self._steps.append((index, function, inputs, form))
            self._known[name] = value if form is None else Changing(index, value, self.latest_keys)
        return self._known[name]

    def _index_of(self, arg: Any) -> int:
        if isinstance(arg, Changing):
            return arg.index
        name = repr(arg) if type(arg) in (int, float, str) else id(arg)
        if name not in self._known:
            self._known[name] = len(self._values)
            self._values.append(arg)
        index: int = self._known[name]
        return index

    def operate(self, name: str, operands: list[Any]) -> Any:
        """`name` is "truth", or that of one of the compiler's operators."""
        return self.step(operator.truth if name == "truth" else _folder_of(name), *operands)

    def details_of(self, changing: Changing) -> Any:
        if not isinstance(changing.value, Matrix):
            return changing.value
        items = (self.step(_component, changing, i) for i in range(changing.value._array.size))
        return Components(tuple(items), changing.value.get_shape())

    def finish(self, outputs: list[Changing]) -> "Recipe | None":
        self._outputs = [each.index for each in outputs]
        self._known.clear()
        return self if self._steps else None

    def __call__(self) -> list[Any] | bool:
        """The arguments; or, if the instance does not serve, whether it is likely to again."""
        values = self._values.copy()
        for index, function, inputs, form in self._steps:
            try:
                value = function(*map(values.__getitem__, inputs))
            except Exception:
                return False  # Compiling again will report it, with the line.
            if form is None:
                if not are_same(values[index], value):
                    return not isinstance(value, np.ndarray | list | tuple | dict)
            elif type(value) is not form and form_of(value) != form:
                return True
            values[index] = value
        return [values[i] for i in self._outputs]


def _component(matrix: Matrix, index: int) -> Any:
    return matrix._array.item(index)
