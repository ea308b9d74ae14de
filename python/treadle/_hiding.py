"""The host for a kernel's body, which makes hidden arguments of the values that keep changing."""

import functools
import operator
from collections.abc import Hashable
from typing import Any

from . import _values
from ._changing import Changing, Components, History, Recipe, form_of
from ._field import Field, StructField
from ._function import Function
from ._guards import ATTRIBUTE, CELL, GLOBAL, PROBE, Guard, contents
from ._host import Host
from ._matrix import Matrix

Suspects = tuple[frozenset[Hashable], ...]


def _cell_contents(cell: Any, name: str) -> Any:
    return cell.cell_contents


READERS = {GLOBAL: operator.getitem, CELL: _cell_contents, ATTRIBUTE: getattr}


def _key_of(guard: Guard) -> Hashable:
    """Unlike a guard's own key, this is the same in each compilation."""
    kind, owner, detail, _ = guard
    if kind != PROBE:
        return id(owner), detail
    return id(owner), id(detail[0]), *map(_print_of, detail[1:])


def _print_of(value: Any) -> int:
    """A number that nearly always changes when the value does."""
    if isinstance(value, Matrix):
        value = contents(value)
    try:
        return hash(value) if isinstance(value, str | tuple) or form_of(value) else id(value)
    except TypeError:
        return 0


class HidingHost(Host):
    """If compiling fails, `suspects` grows by the keys last used, which then stay constants."""

    def __init__(self, kernel: Function, generation: int, suspects: Suspects | None) -> None:
        super().__init__()
        if kernel.history is None or kernel.history.generation != generation:
            kernel.history = History(generation)
        self._history: History = kernel.history
        self._suspects = suspects or ()
        self._recipe = Recipe()

    def more_suspects(self) -> Suspects | None:
        keys = self._recipe.latest_keys
        return (*self._suspects, keys) if keys else None

    def finish(self, hidden: list[Changing]) -> Recipe | None:
        """Ends a compilation that succeeded."""
        # Only the last suspect is sure to have been the cause.
        self._history.needed.update(*self._suspects[-1:])
        values = {_key_of(guard): guard[3] for guard in self.guards()}
        arrays = [key for key, value in values.items() if isinstance(value, Field | StructField)]
        self._history.record({key: _print_of(value) for key, value in values.items()}, arrays)
        return self._recipe.finish(hidden)

    def _keeps_changing(self, guard: Guard) -> bool:
        key = _key_of(guard)
        suspected = any(key in keys for keys in self._suspects)
        return not suspected and self._history.keeps_changing(key, _print_of(guard[3]))

    def _read(self, method: Any, *args: Any) -> Any:
        """Does as a plain host, but has a step stand for the guard on a number that changes."""
        if not self._history.has_changes():
            return method(self, *args)
        plain = Host()
        value = method(plain, *args)
        guards = plain.guards()
        if len(guards) != 1 or not form_of(value) or not self._keeps_changing(guards[0]):
            self._guards.update(plain._guards)
            return value
        kind, owner, detail, _ = guards[0]
        read = (owner, *detail) if kind == PROBE else (READERS[kind], owner, detail)
        return self._recipe.step(*read, keys=[_key_of(guards[0])])

    def look_up(self, source: Function, name: str) -> Any:
        return self._read(Host.look_up, source, name)

    def attribute(self, owner: Any, name: str) -> Any:
        return self._read(Host.attribute, owner, name)

    def item(self, owner: Any, key: Any) -> Any:
        if isinstance(key, Changing):
            return self._recipe.step(operator.getitem, owner, key)
        return self._read(Host.item, owner, key)

    def operate(self, name: str, operands: list[Any]) -> Any:
        if any(isinstance(each, Changing) for each in operands):
            return self._recipe.operate(name, operands)
        return super().operate(name, operands)

    def call(self, callee: Any, values: list[Any], names: list[str | None]) -> Any:
        """A call that reads something that changes is made again each time, so needs no guards."""
        keys: list[Hashable] = []
        if self._history.has_changes():
            plain = Host()
            plain.watch_call(callee, [each for each in values if not isinstance(each, Changing)])
            keys = [_key_of(guard) for guard in plain.guards() if self._keeps_changing(guard)]
        if not keys and not any(isinstance(each, Changing) for each in values):
            return super().call(callee, values, names)
        function = functools.partial(self.make_call, callee, names) if any(names) else callee
        return self._recipe.step(function, *values, keys=keys)

    def classify(self, value: Any) -> tuple[int, Any]:
        if isinstance(value, Changing):
            return _values.CHANGING, (self._recipe.details_of(value),)
        if isinstance(value, Components):
            return _values.MATRIX, (value.items, (*value.shape, 0)[:2])
        return super().classify(value)
