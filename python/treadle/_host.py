"""What the compiler asks of Python, through python/ext/host.c.

Each read of something that can change leaves a guard, which python/ext/guards.c checks at every
call. A method answers NotImplemented where there is no such thing.
"""

import builtins
import collections
import enum
import functools
import itertools
import operator
import os
import sys
import sysconfig
import unicodedata
from collections.abc import Callable
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import _autotune, _dlpack, _function, _signature, _values
from ._core import Kernel, View
from ._field import Field, StructField
from ._function import BoundKernel, Func, Function
from ._matrix import Matrix
from ._schedule import Schedule
from ._storage import Array, Storage
from ._struct import Struct
from ._unsupported import UnsupportedError, refuse
from ._values import OBJECT, OUR_MODULES, Getter, classify

GLOBAL, CELL, ATTRIBUTE, PROBE = range(4)  # The kinds of guard.
MAX_RESULT_BYTES = 1 << 16


def are_same(old: Any, new: Any) -> bool:
    """Whether a kernel compiled for one value serves for the other."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, float | np.generic):
        return np.asarray(old).tobytes() == np.asarray(new).tobytes()
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(are_same, old, new))
    if isinstance(old, Matrix | Struct):
        return are_same(contents(old), contents(new))
    if isinstance(old, np.ndarray):  # A fresh view of the same elements.
        return bool(old.__array_interface__ == new.__array_interface__)
    return isinstance(old, int | str | bytes | range | MethodType) and bool(old == new)


def contents(value: Any, depth: int = 8, seen: dict[int, Any] | None = None) -> Any:
    """What a function that is handed the value might read, in a form that will not change."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, Matrix):
        return value._array.dtype.char, contents(value._array)
    seen = {} if seen is None else seen
    parts = _parts_of(value) if depth and id(value) not in seen else None
    if parts is None:
        return value
    seen[id(value)] = value
    return tuple(contents(part, depth - 1, seen) for part in parts)


def _parts_of(value: Any) -> list[Any] | None:
    if isinstance(value, Struct):
        return _parts_of(value._members)
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | collections.deque):
        return list(value)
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


def _is_constant(owner: Any) -> bool:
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


class Host:
    """Serves one compilation."""

    def __init__(self) -> None:
        self._guards: dict[Any, tuple[int, Any, Any, Any]] = {}
        self._homes: dict[int, Any] = {}
        self._names = {"__call__", "__init__"}

    def guards(self) -> tuple[Any, ...]:
        return tuple(self._guards.values())

    def _guard(self, kind: int, owner: Any, name: str, value: Any) -> Any:
        # Nearly every kernel reads `ti`, and no program rebinds it between calls.
        is_ours = isinstance(value, ModuleType) and value.__name__ in OUR_MODULES
        if not (is_ours or _is_constant(owner)):
            self._guards[kind, id(owner), name] = (kind, owner, sys.intern(name), value)
        return value

    def _probe(self, read: Callable[..., Any], *args: Any) -> Any:
        value = read(*args)
        self._guards[read, *map(id, args)] = (PROBE, read, args, value)
        return value

    def _watch(self, *values: Any) -> None:
        """Guards what Python code, run now, can reach through the values."""
        for value in values:
            self._homes.update((id(home), home) for home in _homes_of(value))
            if isinstance(value, MethodType | classmethod | staticmethod):
                self._watch(getattr(value, "__self__", None), value.__func__)
            elif isinstance(value, property):
                self._watch(value.fget)
            elif isinstance(value, functools.partial):
                self._watch(value.func, *value.args, *value.keywords.values())
            elif isinstance(value, FunctionType):
                self._watch_function(value)
            elif not _is_fixed(value) and contents(value) is not value:
                self._probe(contents, value)

    def _watch_function(self, function: FunctionType) -> None:
        """A library's functions are taken to be pure; the program's own may read its globals."""
        code = function.__code__
        if _is_library(code.co_filename) or (ATTRIBUTE, id(function), "__code__") in self._guards:
            return
        self._guard(ATTRIBUTE, function, "__code__", code)
        names = _names_in(code)
        self._names |= names
        self._watch(*(self._look_up(function, name) for name in (*names, *code.co_freevars)))
        self._watch(*function.__defaults__ or ())

    def _watch_members(self) -> None:
        """Guards each member of a module or class that was reached, if some code has its name."""
        while fresh := [
            (home, name)
            for home in self._homes.values()
            for name in self._names & vars(home).keys()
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

    def classify(self, value: Any) -> tuple[int, Any]:
        # These two can change in place.
        if isinstance(value, Matrix):
            self._probe(np.ndarray.tobytes, self._guard(ATTRIBUTE, value, "_array", value._array))
        elif isinstance(value, Struct):
            for name, member in value._members.items():
                self._guard(GLOBAL, value._members, name, member)
        return classify(value)

    def look_up(self, source: Function, name: str) -> Any:
        return self._look_up(source.function, as_python_sees(name))

    def visible_names(self, source: Function) -> list[str]:
        names = source.function.__globals__
        return [*source.function.__code__.co_freevars, *names, *getattr(names, "env", ())]

    def attribute_names(self, value: Any) -> list[str]:
        return dir(value)

    def source(self, source: Function) -> tuple[bytes, bytes, int, str | None]:
        path = os.fsencode(source.function.__code__.co_filename)
        return path, source.text.encode(), source.first_line, source.class_name()

    def annotation(self, source: Function, name: str) -> Any:
        return source.annotation(as_python_sees(name))

    def default(self, source: Function, name: str) -> Any:
        code, values = source.function.__code__, source.function.__defaults__ or ()
        names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
        return dict(zip(names, values, strict=True))[as_python_sees(name)]

    def attribute(self, owner: Any, name: str) -> Any:
        name = as_python_sees(name)
        member = getattr(type(owner), name, None)
        if isinstance(member, property) and isinstance(member.fget, Func):
            return Getter(self._guard(ATTRIBUTE, type(owner), name, member).fget, owner)
        try:
            value = getattr(owner, name)
        except UnsupportedError:
            raise
        except AttributeError:
            return NotImplemented
        if isinstance(value, MethodType) and isinstance(member, Func) and value.__func__ is member:
            # Binding it again at each call would run Python code.
            home = next(each for each in type(owner).__mro__ if name in vars(each))
            if not _is_constant(owner):
                self._probe(operator.getitem, vars(home), sys.intern(name))
            return value
        return self._guard(ATTRIBUTE, owner, name, value)

    def item(self, owner: Any, key: Any) -> Any:
        if isinstance(owner, tuple):
            return owner[key]
        return self._probe(operator.getitem, owner, key)

    def call(self, callee: Any, values: list[Any], names: list[str | None]) -> Any:
        self.watch_call(callee, values)
        return self.make_call(callee, names, *values)

    def watch_call(self, callee: Any, values: list[Any]) -> None:
        self._watch(callee, getattr(callee, "__self__", None), *values)
        self._watch_members()

    @staticmethod
    def make_call(callee: Any, names: list[str | None], *values: Any) -> Any:
        keywords = {name: value for name, value in zip(names, values, strict=True) if name}
        return callee(*values[: len(values) - len(keywords)], **keywords)

    def operate(self, name: str, operands: list[Any]) -> Any:
        if name == "len":
            return self._probe(len, *operands)
        self._watch(*operands)
        if _bytes_of_result(name, *operands) > MAX_RESULT_BYTES:
            raise OverflowError(f"the result is larger than the limit of {MAX_RESULT_BYTES} bytes")
        return getattr(operator, name)(*operands)

    def iterate(self, owner: Any, limit: int) -> Any:
        if not hasattr(owner, "__iter__"):
            return NotImplemented
        if isinstance(owner, tuple | range) or iter(owner) is owner:
            return _first_items(owner, limit)
        return self._probe(_first_items, owner, limit)


def host_for_body(*args: Any) -> Host:
    from ._hiding import HidingHost  # It imports this module.

    return HidingHost(*args)


def _bytes_of_result(name: str, left: Any, right: Any = None) -> int:
    """Roughly, for the operators with which a few characters can take Python minutes."""
    if name == "mul" and isinstance(left, int) and isinstance(right, str):
        left, right = right, left
    if not isinstance(right, int):
        return 0
    if isinstance(left, str):
        return len(left) * right if name == "mul" else 0
    if not isinstance(left, int) or not left:
        return 0
    bits = left.bit_length() - 1
    return {"pow": bits * right, "lshift": right, "mul": bits + right.bit_length()}.get(
        name, 0
    ) // 8


def _first_items(owner: Any, limit: int) -> tuple[Any, ...]:
    return tuple(itertools.islice(owner, limit))


def as_python_sees(name: str) -> str:
    return unicodedata.normalize("NFKC", name)


def as_array(value: Any) -> View | np.ndarray[Any, Any] | None:
    """A view of an argument's own memory, never a copy."""
    if isinstance(value, Array):
        return value._storage
    if isinstance(value, np.generic):
        return None
    if hasattr(value, "__dlpack__"):
        return _dlpack.borrow(value)
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return None


def as_argument(value: Any, kernel: str, name: str) -> View | np.ndarray[Any, Any] | None:
    try:
        return as_array(value)
    except BufferError as error:
        raise BufferError(f"{kernel}(): argument '{name}' cannot be used: {error}") from None


current_stream = _dlpack.current_stream
bind_kernel, keep_instances = BoundKernel, _function.keep_instances
split_arguments, join_results = _signature.split_arguments, _signature.join_results
join_halves, range_of = _values.join_halves, _values.range_of
type_with_code, builtin_named = _values.type_with_code, _values.builtin_named
matrix_of, matrix_type_of = _values.matrix_of, _values.matrix_type_of


def describe_argument(value: Any) -> str:
    if isinstance(value, np.ma.MaskedArray):
        return "a masked array; pass its .data or .filled()"
    if isinstance(value, np.ndarray):
        return f"a {value.ndim}-D array of {value.dtype}"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    name = type(value).__name__
    if isinstance(value, int | float | np.number):
        return f"the {name} {value}"
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def refuse_gradient() -> None:
    refuse("kernel.grad", "automatic differentiation")


def write(text: bytes) -> None:
    print(text.decode(errors="replace"), end="")


def inspect(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> str:
    keywords = dict(keywords or {})
    return kernel._show(str(keywords.pop("stage", "ir")), *args, **keywords)


def schedule(kernel: Kernel, text: Any) -> Schedule:
    return Schedule(kernel, text)


def autotune(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Kernel:
    return _autotune.autotune(kernel, *args, **(keywords or {}))


def explain(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> str:
    return kernel._show(None, *args, **(keywords or {}))
