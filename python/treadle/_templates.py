"""Drops the instances whose template arguments, or replaced captures, the program has let go of.

An instance holds its arguments and much that they hold, which may in turn hold them. Weak
references cannot express that, and lists and tuples take none. So this counts references, as
Python's collector does: an object is still the program's if it has more of them than the instances
account for. It runs none of the objects' code, and a wrong verdict could only cost a compilation.
"""

import collections
import gc
import sys
import time
import weakref
from collections.abc import Iterator
from types import CodeType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

from ._core import Indexed, Kernel
from ._matrix import Matrix
from ._struct import Struct
from .types import MatrixType

IDLE_SHARE = 0.1  # Of a program's time, the most that goes on sweeps which find nothing.

_ATOMS = (int, float, complex, str, bytes, range, NoneType, np.generic)
_VALUES = (*_ATOMS, Matrix, Struct, MatrixType, type)  # An equal one may be passed later.
_ARRAYS = (Indexed, np.ndarray)
_BORDERS = (*_ATOMS, type, ModuleType, CodeType, Kernel)  # The whole program lies behind these.

_kernels: "weakref.WeakValueDictionary[int, Kernel]" = weakref.WeakValueDictionary()
_next_sweep = 0.0


def watch(kernel: Kernel) -> None:
    """Takes a kernel that has template parameters, or that awaits an object."""
    _kernels[id(kernel)] = kernel
    if _before_collection not in gc.callbacks:
        gc.callbacks.append(_before_collection)


def may_come_back(kernel: Kernel, captured: Any) -> bool:
    """Whether to keep an instance now that another object has taken this one's place."""
    global _next_sweep
    if not any(_identities_in(captured)):
        return False
    watch(kernel)
    _next_sweep = 0.0  # If it is garbage, it may be large.
    return True


def _before_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] == 2 and not sys.is_finalizing():
        _sweep()


def sweep_now_and_then() -> None:
    """Each new argument brings a compilation, but a full collection may be far off."""
    global _next_sweep
    start = time.process_time()
    if _kernels and start >= _next_sweep and not _sweep():
        _next_sweep = start + (time.process_time() - start) / IDLE_SHARE


def _sweep() -> bool:
    """Returns whether it dropped anything."""
    tables = [kernel._instances for ref in _kernels.valuerefs() if (kernel := ref())]
    lists = [each for shared, by_object in tables for each in (shared, *by_object.values())]
    needs = {each: set(_identities_in(_needed_by(each))) for one in lists for each in one.copy()}
    dropped = _held_only_by([instance for instance, objects in needs.items() if objects])
    for each in lists:
        each[:] = [instance for instance in each if dropped.isdisjoint(needs.get(instance, ()))]
    for _, by_object in tables:
        for address in dropped & by_object.keys():
            by_object.pop(address, None)
    return any(not dropped.isdisjoint(objects) for objects in needs.values())


def _needed_by(instance: Any) -> tuple[Any, ...]:
    if instance.awaited is None:
        return (instance.templates,)
    arrays = (value for *_, value in instance.guards if issubclass(type(value), _ARRAYS))
    return instance.templates, instance.awaited, *arrays


def _identities_in(value: Any) -> Iterator[int]:
    """Of the objects without which no later argument can match this one."""
    waiting = [value]
    while waiting:
        kind = type(value := waiting.pop())
        if issubclass(kind, tuple):
            waiting.extend(tuple.__iter__(value))
        elif kind is MethodType:
            yield id(value.__self__)
        elif not issubclass(kind, _VALUES):
            yield id(value)


def _inside(holders: list[Any]) -> list[Any]:
    """What they refer to directly, once for each reference."""
    return [
        each
        for each in gc.get_referents(*holders)
        if not issubclass(type(each), _BORDERS)
        and not (issubclass(type(each), dict) and dict.__contains__(each, "__builtins__"))
    ]


def _reach(start: list[Any], counts: collections.Counter[int]) -> dict[int, Any]:
    """All that can be reached from these objects, by identity. Counts the references to each."""
    found = {id(each): each for each in start}
    while start:
        inside = _inside(start)
        counts.update(map(id, inside))
        fresh = {id(each): each for each in inside if id(each) not in found}
        found.update(fresh)
        start = list(fresh.values())
    return found


def _held_only_by(instances: list[Any]) -> set[int]:
    counts: collections.Counter[int] = collections.Counter()
    found = _reach(instances, counts)
    for key in map(id, instances):
        del found[key]
    found[0] = object()  # Its count is that of the references which this function makes.
    totals = dict(zip(found, map(sys.getrefcount, found.values()), strict=True))
    used = [found[key] for key, total in totals.items() if total - totals[0] > counts[key]]
    return found.keys() - _reach(used, counts).keys()
