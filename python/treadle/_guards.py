"""What a compilation has read from Python, so that each call can tell whether it has changed.

A guard is (kind, owner, key, value): how to read something again, and what that gave.
python/ext/guards.c checks them.
"""

import array
import builtins
import collections
import enum
import functools
import operator
import os
import sys
import sysconfig
from collections.abc import Callable
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from ._field import Field, StructField
from ._matrix import Matrix
from ._storage import Storage
from ._struct import Struct
from ._values import OBJECT, OUR_MODULES, classify
from .types import MatrixType

Guard = tuple[int, Any, Any, Any]
GLOBAL, CELL, ATTRIBUTE, PROBE = range(4)  # A probe's owner is a function, and its key arguments.
DEEPEST = 32  # Levels of containers and attributes that are looked into.

Method = MethodType | BuiltinMethodType | MethodWrapperType  # Each reading makes a new one.
CODE = (FunctionType, MethodType, classmethod, staticmethod, property, functools.partial)


def are_same(old: Any, new: Any) -> bool:
    """Whether a kernel compiled for one value serves for the other."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, float | complex | np.generic):
        return np.asarray(old).tobytes() == np.asarray(new).tobytes()
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(are_same, old, new))
    if isinstance(old, Matrix | Struct):
        return are_same(contents(old), contents(new))
    if isinstance(old, np.ndarray):  # A fresh view of the same elements.
        return bool(old.__array_interface__ == new.__array_interface__)
    if isinstance(old, MatrixType):
        return bool((old.shape, old.dtype) == (new.shape, new.dtype))
    return isinstance(old, int | str | bytes | range | Method) and bool(old == new)


def contents(value: Any, depth: int = DEEPEST, seen: dict[int, Any] | None = None) -> Any:
    """What a function that is handed the value might read, in a form that will not change."""
    if isinstance(value, Matrix | array.array | bytearray):
        return contents(np.asarray(value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    seen = {} if seen is None else seen
    parts = _parts_of(value) if depth and id(value) not in seen else None
    if parts is None:
        return value
    seen[id(value)] = value
    return type(value), *(contents(part, depth - 1, seen) for part in parts)


def _contents_of_result(read: Callable[..., Any], *args: Any) -> Any:
    return contents(read(*args))


def _within(value: Any) -> list[Any]:
    """The value, and all but the numbers and strings that can be reached from it."""
    found, waiting = {}, [value]
    while waiting:
        each = waiting.pop()
        if id(each) not in found and type(each) not in (int, float, bool, str):
            found[id(each)] = each
            waiting += _parts_of(each) or ()
    return list(found.values())


def _parts_of(value: Any) -> list[Any] | None:
    if isinstance(value, Struct):
        return _parts_of(value._members)
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset | collections.deque):
        return list(value)
    if isinstance(value, np.ndarray):
        return [*value.shape, *value.flat] if value.dtype == object else None
    slots = hasattr(type(value), "__slots__")
    if not (slots or hasattr(value, "__dict__")) or _is_fixed(value):
        return None
    members = dict(getattr(value, "__dict__", {}))
    for owner in type(value).__mro__ if slots else ():
        for name, member in vars(owner).items():
            if isinstance(member, MemberDescriptorType):
                members[name] = getattr(value, name, None)
    members.pop("_treadle_instances", None)
    return _parts_of(members)


def _is_fixed(value: Any) -> bool:
    fixed = type | ModuleType | FunctionType | enum.Enum | np.ufunc | Storage | Field | StructField
    return isinstance(value, fixed) or classify(value)[0] != OBJECT


def is_constant(owner: Any) -> bool:
    """Whether it is one of our objects, or the globals of one of our modules, that never changes.

    A kernel made of many small funcs would otherwise spend most of a short call on its guards.
    """
    members = owner if type(owner) is dict else {}
    return "_treadle_constant" in members or hasattr(type(owner), "_treadle_constant")


def _is_library(path: str) -> bool:
    return path.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    # Not sys.prefix: with the system's Python that is /usr, which holds many a program too.
    folders = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return ("<frozen", *(folder + os.sep for folder in folders))


def _homes_of(owner: Any) -> list[Any]:
    """The program's own modules and classes in which an attribute of `owner` may be found."""
    if isinstance(owner, ModuleType):
        return [owner] if _is_programs(owner) else []
    classes = (owner if isinstance(owner, type) else type(owner)).__mro__
    return [c for c in classes if _is_programs(sys.modules.get(getattr(c, "__module__", "")))]


def _is_programs(module: ModuleType | None) -> bool:
    name = getattr(module, "__name__", "")
    if name in sys.builtin_module_names or name.partition(".")[0] == "treadle":
        return False
    return not _is_library(getattr(module, "__file__", None) or "")


def _member(home: Any, name: str) -> Any:
    return vars(home)[name]


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


class Watcher:
    """Reads values, and leaves a guard on each that can change."""

    def __init__(self) -> None:
        self._guards: dict[Any, Guard] = {}
        self._homes: dict[int, Any] = {}  # The program's modules and classes that were reached.
        self._names: set[str] = set()  # Those that its functions use.
        self._watched: dict[int, Any] = {}

    def guards(self) -> tuple[Guard, ...]:
        return tuple(self._guards.values())

    def _guard(self, kind: int, owner: Any, name: str, value: Any) -> Any:
        # Nearly every kernel reads `ti`, and no program rebinds it between calls.
        is_ours = isinstance(value, ModuleType) and value.__name__ in OUR_MODULES
        if not (is_ours or is_constant(owner)):
            self._guards[kind, id(owner), name] = (kind, owner, sys.intern(name), value)
        return value

    def _probe(self, read: Callable[..., Any], *args: Any) -> Any:
        value = read(*args)
        self._guards[read, *map(id, args)] = (PROBE, read, args, value)
        return value

    def _guard_if_remade(self, value: Any, read: Callable[..., Any], *args: Any) -> bool:
        """A property may make a new list at each reading; then its contents are guarded."""
        again = read(*args)
        if are_same(value, again) or not are_same(contents(value), contents(again)):
            return False
        self._probe(_contents_of_result, read, *args)
        return True

    def watch(self, *values: Any) -> None:
        """Guards what Python code, run now, can reach through the values."""
        self._watch(*values)
        self._watch_members()

    def _watch(self, *values: Any) -> None:
        for value in values:
            if id(value) in self._watched:
                continue
            self._watched[id(value)] = value
            if not (isinstance(value, CODE) or _is_fixed(value)) and contents(value) is not value:
                self._probe(contents, value)
            for each in _within(value):
                self._homes.update((id(home), home) for home in _homes_of(each))
                self._watch_code(each)

    def _watch_code(self, value: Any) -> None:
        if isinstance(value, MethodType | classmethod | staticmethod):
            self._watch(getattr(value, "__self__", None), value.__func__)
        elif isinstance(value, property):
            self._watch(value.fget)
        elif isinstance(value, functools.partial):
            self._watch(value.func, *value.args, *value.keywords.values())
        elif isinstance(value, FunctionType):
            self._watch_function(value)

    def _watch_function(self, function: FunctionType) -> None:
        """A library's functions are taken to be pure; the program's own may read its globals."""
        code = function.__code__
        if _is_library(code.co_filename) or (ATTRIBUTE, id(function), "__code__") in self._guards:
            return
        self._guard(ATTRIBUTE, function, "__code__", code)
        names = _names_in(code)
        self._names |= names
        self._watch(*(self._look_up(function, name) for name in (*names, *code.co_freevars)))
        self._watch(*filter(None, (function.__defaults__, function.__kwdefaults__, vars(function))))

    def _watch_members(self) -> None:
        """Guards each member of a module or class that was reached, if some code may use it."""
        while fresh := [
            (home, name)
            for home in self._homes.values()
            for name, member in vars(home).items()
            if name in self._names or (name.endswith("__") and isinstance(member, FunctionType))
            if (_member, id(home), id(sys.intern(name))) not in self._guards
        ]:
            self._watch(*[self._probe(_member, home, sys.intern(name)) for home, name in fresh])

    def _look_up(self, function: FunctionType, name: str) -> Any:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        names = function.__globals__
        try:
            if name in cells:
                return self._guard(CELL, cells[name], name, cells[name].cell_contents)
            if name in names:
                return self._guard(GLOBAL, names, name, names[name])
            if name != "ti" or name in getattr(names, "env", ()):
                return self._probe(operator.getitem, names, sys.intern(name))
            return names[name]
        except ValueError:  # An empty cell.
            return NotImplemented
        except KeyError:
            return getattr(builtins, name, NotImplemented)
