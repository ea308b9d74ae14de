"""Captured numbers that keep changing: which they are, and what code assumes of them.

src/front/hidden_arguments.c has the compiler's half.
"""

from collections.abc import Hashable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ._field import element_viewed
from ._guards import Method, bytes_of, is_immutable
from ._matrix import Matrix

# An integer literal's type depends on where it lies among these. Those outside are never hidden.
INTEGER_BOUNDS = (-(2**63), -(2**31), 2**31, 2**32, 2**63)

MOST_REMEMBERED = 4096


class History:
    """What one kernel has captured since `ti.init`. A key says where a value came from."""

    def __init__(self, generation: int) -> None:
        self.generation = generation
        self.needed: set[Hashable] = set()  # At compile time.
        self._changed: set[Hashable] = set()
        self._prints: dict[Hashable, int] = {}
        self._arrays: WeakValueDictionary[int, Any] = WeakValueDictionary()  # The fields so far.

    def has_changes(self) -> bool:
        return bool(self._changed)

    def keeps_changing(self, key: Hashable, new_print: int) -> bool:
        """True from its second change on."""
        if key in self._changed and self._prints.get(key) != new_print:
            self._prints.pop(key, None)
            return key not in self.needed
        return False

    def record(self, prints: Mapping[Hashable, int], arrays: Mapping[Hashable, Any]) -> None:
        """Takes a hash of each value that a compilation read; `arrays` has the fields."""
        changed = {key for key, new in prints.items() if self._prints.get(key, new) != new}
        # A size that changes along with new fields costs no compilation of its own.
        if all(id(arrays[key]) in self._arrays for key in changed.intersection(arrays)):
            self._changed |= changed.difference(arrays)
        if len(self._prints) > MOST_REMEMBERED:
            self._prints.clear()
            self._changed.clear()
        self._prints.update(prints)
        self._arrays.update({id(each): each for each in arrays.values()})


def form_of(value: Any) -> object:
    """All that compiled code assumes of a hidden value, or None if it cannot be hidden."""
    if isinstance(value, float | np.floating):
        return type(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        place = sum(map(int(value).__ge__, INTEGER_BOUNDS))
        return (type(value), place) if 0 < place < len(INTEGER_BOUNDS) else None
    is_own = isinstance(value, Matrix) and not element_viewed(value)
    return (value._array.dtype, value._array.shape) if is_own else None


class Components:
    """A changing vector or matrix, as the compiler reads it."""

    def __init__(self, items: tuple[Any, ...], shape: tuple[int, ...]) -> None:
        self.items, self.shape = items, shape


def print_of(value: Any) -> int:
    """A number that nearly always changes when the value does."""
    if isinstance(value, Matrix) and not element_viewed(value):
        return hash(bytes_of(value))
    is_value = is_immutable(value) or issubclass(type(value), Method) or form_of(value)
    try:
        return hash(value) if is_value else id(value)
    except TypeError:
        return 0
