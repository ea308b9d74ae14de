"""Keeps `x[0], x[1] = x[1], x[0]` a swap, although both values are live views.

The first assignment changes what the second value shows. So a run of assignments from element to
element remembers what it overwrites, and hands that on when the value goes back into an array that
the run has taken from. Any subscript that gives a view, and any other assignment, ends the run.
"""

import copy
import threading
from typing import Any

Place = tuple[int, tuple[int, ...]]  # The id of an array, and an index into it.


class _Run(threading.local):
    def __init__(self) -> None:
        self.arrays: set[int] = set()  # Those that it has taken from.
        self.moved: set[Place] = set()  # Their values are safe in another place.
        self.displaced: dict[Place, tuple[Any, str]] = {}  # The old value, and the new one's text.


_run = _Run()
LONGEST_RUN = 256


def end_run() -> None:
    if _run.arrays:
        _run.__init__()  # type: ignore[misc]


def value_to_store(array: Any, key: Any, value: Any) -> Any:
    """The value to store when an element of `array` is assigned `value`."""
    source = getattr(value, "_place_viewed", None)
    if source is None or len(_run.displaced) >= LONGEST_RUN:
        end_run()
        return value
    overwritten, value = array._get(key), copy.copy(value)
    target = overwritten._place_viewed
    old, replacement = _run.displaced.pop(source, (None, ""))
    # If the replacement is gone, a kernel has run since, and this is no swap.
    if id(array) in _run.arrays and replacement == _text_of(value):
        value = old
    else:
        _run.moved.add(source)
    _run.arrays.add(source[0])
    if target in _run.moved:
        _run.moved.remove(target)
    else:
        _run.displaced[target] = copy.copy(overwritten), _text_of(value)
    return value


def _text_of(value: Any) -> str:
    """Unlike the numbers themselves, it is equal for NaNs."""
    return repr(value.to_dict() if hasattr(type(value), "to_dict") else value.to_list())
