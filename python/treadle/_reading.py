"""How a compilation reads from Python, so that nothing that it reads can go stale.

There is one rule: each call of the kernel makes every reading again, be it of an attribute, an item
or a function's result. So nothing has to be known of the code behind it. While compiling, a reading
is made twice, and that tells how the calls are to check it.

    The two results         Each call
    are the same            compares the result, by a guard or by a step of the recipe
    are distinct objects    hands its own object to the steps that read from it
    are other numbers       The code is refused.
"""

import builtins
import cmath
import functools
import math
from collections.abc import Callable, Hashable
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from ._builtins import Builtin
from ._guards import Guard, are_alike, are_same, guard_for, is_constant, is_immutable
from ._hidden_arguments import form_of, print_of
from ._recipe import Changing, Fresh, Recipe, Step, has_form_of, present
from ._values import METHOD, OBJECT, classify
from ._watching import UnrepeatableError, Watcher
from .types import MAX_RANK

Read = Callable[..., Any]
Args = tuple[Any, ...]

_PURE = {
    id(getattr(builtins, name))
    for name in (
        "abs bin bool chr complex divmod float format getattr hasattr hex int len max min oct ord "
        "pow range repr round str sum tuple type"
    ).split()
}


def _is_pure(callee: Any) -> bool:
    """Whether its result is sure to depend on its arguments alone."""
    if type(callee) is BuiltinFunctionType and id(callee) not in _PURE:
        owner = callee.__self__
        return owner is math or owner is cmath or (owner is not None and is_immutable(owner))
    if type(callee) is np.ufunc:  # Not one that np.frompyfunc made.
        return vars(np).get(callee.__name__) is callee
    if type(callee) is FunctionType:
        return is_constant(callee.__globals__)
    return id(callee) in _PURE or type(callee) is Builtin


def _are_fixed(args: Any) -> bool:
    return all(is_immutable(each) or is_constant(each) for each in args)


def _name_of(read: Read, args: Args) -> Hashable:
    """Equal only for equal readings, as long as their arguments live."""
    return id(read), *map(_name_of_argument, args)


def _name_of_argument(value: Any) -> Any:
    if type(value) is tuple and len(value) <= MAX_RANK:  # An index, which is made anew each time.
        return tuple(map(_name_of_argument, value))
    if type(value) is float:
        return value.hex()
    return (type(value), value) if type(value) in (int, str) else id(value)


def _key_of(read: Read, args: Args) -> Hashable:
    """Unlike a name, this is the same in each compilation."""
    return hash((id(read), *(x.key if isinstance(x, Step) else print_of(x) for x in args)))


class Reader:
    """Makes the readings of one compilation."""

    def __init__(self) -> None:
        self._guards: dict[Hashable, Guard] = {}
        self._recipe = Recipe()
        self._results: dict[Hashable, Any] = {}  # By key, those that are compiled in.
        self._latest_sources: frozenset[Hashable] = frozenset()
        self._steps: dict[Hashable, tuple[Args, Any]] = {}  # By name, those that need no repeating.
        self._calls: dict[Hashable, Callable[[], Any]] = {}
        self._plain_readings: dict[Hashable, Callable[[], Any]] = {}
        self._has_calls = False
        self._watcher = Watcher()

    def guards(self) -> tuple[Guard, ...]:
        return tuple(self._guards.values())

    def _keeps_changing(self, key: Hashable, value: Any) -> bool:
        return False

    def _guard(self, read: Read, *args: Any) -> Any:
        """Makes a reading that runs none of the program's code, and is never hidden."""
        return self._keep(read, args, read(*args), may_hide=False)

    def _read_call(self, caller: Read, leading: Args, callee: Any, values: list[Any]) -> Any:
        if _is_pure(callee) and _are_fixed(values):
            value = caller(*leading, callee, *values)
            if is_immutable(value):
                return value
        self._has_calls = True
        args = (*leading, callee, *values)
        value = self._read(caller, *args)
        if call := self._plain_readings.pop(name := _name_of(caller, args), None):
            self._calls[name] = call
        return value

    def _read(self, read: Read, *args: Any, is_pure: bool = False, may_hide: bool = True) -> Any:
        """Makes any reading. `is_pure` says that `read` looks at nothing but its arguments."""
        steps = [each for each in args if isinstance(each, Step)]
        if sources := frozenset().union(*(each.sources for each in steps)):
            self._latest_sources = sources
        value, twin = self._run_twice(read, args)
        if is_pure and _are_fixed(args) and are_same(value, twin):
            return value
        if are_same(value, twin):
            return self._keep(read, args, value, may_hide, sources)
        kind = classify(value)[0]
        if kind in (OBJECT, METHOD) and type(value) is type(twin):
            index = self._recipe.add(read, args, type(value))
            return Fresh(index, value, twin, _key_of(read, args), sources, kind)
        if not are_alike(value, twin):
            raise UnrepeatableError("gives another result each time")
        self._recipe.add(read, args, functools.partial(are_alike, value))
        return value

    def _run_twice(self, read: Read, args: Args) -> tuple[Any, Any]:
        twins = [each.twin if isinstance(each, Step) else each for each in args]
        run = functools.partial(self._watcher.run_twice, read, [*map(present, args)], twins)
        value, twin = run()
        # Another thread may have changed a number between the two.
        if form_of(value) and not are_same(value, twin) and not _has_fresh(args):
            return run()
        return value, twin

    def _keep(
        self,
        read: Read,
        args: Args,
        value: Any,
        may_hide: bool = True,
        sources: frozenset[Hashable] = frozenset(),
    ) -> Any:
        """Has each call check a result that can be compared. Returns what the compiler gets."""
        name, key = _name_of(read, args), _key_of(read, args)
        if name in self._steps:
            known = self._steps[name][1]
            if isinstance(known, Step):
                self._latest_sources = known.sources
            return known
        may_hide = may_hide and form_of(value) is not None
        if may_hide and not sources and self._keeps_changing(key, value):
            self._latest_sources = sources = frozenset([key])
        if may_hide and sources:
            index = self._recipe.add(read, args, has_form_of(value))
            value = Changing(index, value, value, key, sources)
        elif any(isinstance(each, Step) for each in args):
            self._recipe.add(read, args, functools.partial(are_same, value))
        else:
            first = self._guards.setdefault(name, guard_for(read, args, value))[3]
            self._plain_readings[name] = functools.partial(read, *args)
            self._results[key] = value
            return first if are_same(first, value) else value  # So that calls of it share a guard.
        if not sources:
            self._results[key] = value
        if not _has_fresh(args):  # A step may change a fresh object, so each is taken.
            self._steps[name] = args, value
        return value

    def _fix(self, function: Fresh) -> None:
        """Has each call check that a function which is made anew is like this one."""
        if not are_alike(function.value, function.twin):
            raise TypeError("this function is made anew each time, around other objects")
        self._recipe.add(present, [function], functools.partial(are_alike, function.value))

    def calls_change_readings(self) -> bool:
        """Whether one more round of the Python calls changes what the kernel has read."""
        if not self._has_calls:
            return False
        before = tuple(read() for read in self._plain_readings.values())
        for call in self._calls.values():
            call()
        self._recipe()
        return not are_same(before, tuple(read() for read in self._plain_readings.values()))


def _has_fresh(args: Args) -> bool:
    return any(isinstance(each, Fresh) for each in args)
