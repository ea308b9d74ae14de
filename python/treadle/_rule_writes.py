"""Puts back what a `grad_for` function overwrites, if the adjoints that come after it need that."""

from collections.abc import Callable
from typing import Any

from . import _core
from ._recording import Action

Saver = Callable[[Any], Action]  # Copies an array, and returns what puts it back.


class _Guard:
    def __init__(self, log: _core.Recording, rule_number: int, saver: Saver) -> None:
        self._log, self._rule_number, self._saver = log, rule_number, saver
        self._saved: dict[int, Action] = {}

    def save(self, array: Any, holder: Any, place: int = 0) -> None:
        if id(array) not in self._saved and self._log.protects(self._rule_number, holder, place):
            self._saved[id(array)] = self._saver(array)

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


def undoing(rule: Action, log: _core.Recording, saver: Saver) -> Action:
    """What to add to the log as its next rule."""
    number = log.rule_count

    def run() -> None:
        outer, guard = _guard, _Guard(log, number, saver)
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
