"""Runs Python code for the compiler, and stops code whose result must not be compiled in."""

import datetime
import functools
import gc
import operator
import os
import pickle
import random
import sys
import time
from collections.abc import Callable, Sequence
from types import BuiltinMethodType, FrameType, MethodType
from typing import Any, NoReturn

from . import _core

_METHODS = (MethodType, BuiltinMethodType)
_TIMELESS = {"get_clock_info", "mktime", "sleep", "strptime"}  # Of the module `time`.


class FieldReachedError(Exception):
    """The code reaches a field or calls a func, so that only a kernel can run it."""


def refuse_access() -> NoReturn:
    raise FieldReachedError(
        "this Python code reaches a field or a func, and cannot be compiled; write it as a @ti.func"
    )


class UnrepeatableError(Exception):
    """The code gives another result each time, so that no one result can stand for it."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"this Python code {reason}, but every iteration would get one value; "
            "use ti.random, or pass the value as an argument"
        )


class Watcher:
    """Serves one compilation."""

    def __init__(self) -> None:
        self._names: set[str] = set()  # Those that the code being watched uses.
        # If the kernel writes a NumPy array, any of the program's code might read it unseen.
        self.stops_programs = False

    def run_twice(
        self, function: Callable[..., Any], args: Sequence[Any], twins: Sequence[Any]
    ) -> tuple[Any, Any]:
        """Only the second run is judged, as the first may import modules and fill caches."""
        self._names = {each.__name__ for each in (function, *args) if type(each) in _METHODS}
        if function is operator.call:  # Only a call that Python code makes is reported.
            function = _call_first
        value = _core.call_watched(self._see, _call, (function, args))
        generators = self._generators if self._names & _names_of_draws() else []
        states = list(map(_state_of, generators))
        twin = _core.call_watched(self._see_and_judge, _call, (function, twins))
        if states != list(map(_state_of, generators)):
            raise UnrepeatableError("draws a random number")
        return value, twin

    def _see(self, frame: FrameType, builtin: Any) -> None:
        """Is told of each call: of `builtin`, or else of the Python function that has `frame`."""
        if builtin is None:
            self._names.update(frame.f_code.co_names)
            if self.stops_programs and frame.f_globals.get("__package__") != __package__:
                _core.note_access()

    def _see_and_judge(self, frame: FrameType, builtin: Any) -> None:
        self._see(frame, builtin)
        if builtin is os.urandom:
            raise _Stop(UnrepeatableError("draws a random number"))
        if builtin is not None and _is_clock(builtin):
            raise _Stop(UnrepeatableError("reads the clock"))

    @functools.cached_property
    def _generators(self) -> list[Any]:
        """NumPy's draws are not reported as calls, so they are told by the states they change."""
        numpy = sys.modules.get("numpy.random")
        kinds = (random.Random, *((numpy.BitGenerator, numpy.RandomState) if numpy else ()))
        return [each for each in gc.get_objects() if issubclass(type(each), kinds)]


class _Stop(BaseException):
    """Carries an error past the handlers of the code that is being watched."""


def _call(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    try:
        return function(*args)
    except _Stop as stop:
        raise stop.args[0] from None


def _call_first(callee: Any, *args: Any) -> Any:
    return callee(*args)


def _is_clock(builtin: Any) -> bool:
    owner, name = builtin.__self__, builtin.__name__
    if type(owner) is type and issubclass(owner, datetime.date):
        return name in ("now", "today", "utcnow")
    return builtin is os.times or (owner is time and name not in _TIMELESS)


def _names_of_draws() -> frozenset[str]:
    numpy = sys.modules.get("numpy.random")  # NumPy imports it only when it is asked for.
    return _public_names((random.Random, *((numpy.Generator, numpy.RandomState) if numpy else ())))


@functools.cache
def _public_names(classes: tuple[type, ...]) -> frozenset[str]:
    return frozenset(name for each in classes for name in dir(each) if name[0] != "_")


def _state_of(generator: Any) -> Any:
    """Two kinds make normal numbers in pairs, and keep the spare one in their own state."""
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    is_legacy = hasattr(generator, "get_state")
    return pickle.dumps(generator.get_state(legacy=False) if is_legacy else generator.state)
