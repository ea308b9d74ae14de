"""Puts back what a `grad_for` function overwrites, if the adjoints that come after it need that."""

import functools
from typing import Any

from . import _core
from ._recording import Action


def _restorer(array: Any) -> Action:
    # These import the arrays, which import this.
    from ._gradient_check import assign, values_in
    from ._sparse.storage import SparseStorage

    storage = getattr(array, "_storage", array)
    if isinstance(storage, SparseStorage):  # Assigning all of it would activate every cell.
        box = (0,) * len(storage.shape), storage.shape
        return functools.partial(storage.restore, *box, storage.save(*box))
    return functools.partial(assign, storage, values_in(storage))


class _Guard:
    def __init__(self, log: _core.Recording, rule_number: int) -> None:
        self._log, self._rule_number = log, rule_number
        self._saved: dict[int, Action] = {}

    def save(self, array: Any, holder: Any, place: int = 0) -> None:
        if id(array) not in self._saved and self._log.protects(self._rule_number, holder, place):
            self._saved[id(array)] = _restorer(array)

    def run(self, launch: _core.Launch) -> Any:
        for place in launch.writes:
            self.save(launch.sources[place], launch, place)
        return launch()

    def restore(self) -> None:
        # Of views that overlap, the one that was met first has the oldest values.
        for put_back in reversed(self._saved.values()):
            put_back()


_guard: _Guard | None = None


def _set_guard(guard: _Guard | None) -> None:
    global _guard
    _guard = guard
    _core.intercept(guard.run if guard else None)


def undoing(rule: Action, log: _core.Recording) -> Action:
    """What to add to the log as its next rule."""
    number = log.rule_count

    def run() -> None:
        outer, guard = _guard, _Guard(log, number)
        _set_guard(guard)
        try:
            rule()
        finally:
            _set_guard(outer)
            guard.restore()

    return run


def before_write(array: Any) -> None:
    """By Python code, to a field or a ti.ndarray."""
    if _guard:
        _guard.save(array, array._storage)
