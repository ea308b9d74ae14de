"""What the compiler asks of Python, through python/ext/host.c.

A method answers NotImplemented where there is no such thing.
"""

import builtins
import inspect
import itertools
import operator
import os
from types import ModuleType
from typing import Any

import numpy as np

from ._classes import GeneratedFunc, state_of
from ._field import element_viewed
from ._function import Func, Function, Namespace, RealFunc
from ._guards import is_constant, read_cell, read_global
from ._matrix import Matrix
from ._objects import ObjectReader
from ._plain import PlainFunc
from ._recipe import Fresh, Step, present
from ._sparse.host import TreeReader
from ._struct import Struct
from ._unsupported import UnsupportedError
from ._values import METHOD, OBJECT, Getter, as_python_sees, classify
from ._watching import FieldReachedError

MAX_RESULT_BYTES = 1 << 16


class Host(ObjectReader, TreeReader):
    """Serves one compilation."""

    def classify(self, value: Any) -> tuple[int, Any]:
        if isinstance(value, Fresh):
            return (METHOD, self._parts_of(value)) if value.kind == METHOD else (OBJECT, None)
        if self._is_written(value):
            return OBJECT, self.as_table(value)
        if element_viewed(value):
            return classify(value)
        # These two can change in place.
        if isinstance(value, Matrix):
            self._guard(np.ndarray.tobytes, self._guard(getattr, value, "_held"))
        elif isinstance(value, Struct):
            for name in self._guard(getattr, value, "_members"):
                self._guard(read_global, value._members, name)
        return classify(value)

    def show(self, value: Any, kind_only: bool) -> Any:
        return type(present(value)).__name__ if kind_only else self._read(str, value)

    def sequence(self, items: list[Any], is_list: bool) -> Any:
        """One that the kernel has written out. A callee may change a list, so each call has its
        own."""
        if is_list or any(isinstance(each, Step) for each in items):
            return self._read(_list_of if is_list else _tuple_of, *items)
        return tuple(items)

    # ---- Functions and their names ----

    def look_up(self, source: Function, name: str) -> Any:
        function, name = source.function, as_python_sees(name)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return self._variable(read_cell, cells[name], name)
        names = function.__globals__
        value: Any = NotImplemented
        if not isinstance(names, Namespace) or names.can_grow or name in names:
            value = self._variable(read_global, names, name)
        if value is NotImplemented and isinstance(names, Namespace):
            value = self._in_environment(names, name)
        return self._builtin(names, name) if value is NotImplemented else value

    def _variable(self, read: Any, owner: Any, name: str) -> Any:
        value = read(owner, name)
        # Nearly every kernel reads `ti`, and no program rebinds it between calls.
        is_ours = name == "ti" and (value is NotImplemented or isinstance(value, ModuleType))
        return value if is_ours or is_constant(owner) else self._keep(read, (owner, name), value)

    def _in_environment(self, names: Namespace, name: str) -> Any:
        if name == "ti":
            return names[name]
        if type(names.env) is dict:
            return self._variable(read_global, names.env, name)
        return self._read(_entry_of, names.env, name)

    def _builtin(self, names: dict[str, Any], name: str) -> Any:
        if name == "globals":  # Python's own would give those of this module.
            return lambda: names
        value = read_global(vars(builtins), name)
        if classify(value)[0] == OBJECT or not callable(value):  # The language fixes the others.
            return self._variable(read_global, vars(builtins), name)
        return value

    def visible_names(self, source: Function) -> list[str]:
        names = source.function.__globals__
        return [*source.function.__code__.co_freevars, *names, *getattr(names, "env", ())]

    def source(self, source: Function) -> tuple[Any, ...]:
        Function.compiled.add(source)
        path = os.fsencode(source.function.__code__.co_filename)
        is_plain = isinstance(source, PlainFunc | GeneratedFunc)
        text, is_real = source.text.encode(), isinstance(source, RealFunc)
        return path, text, source.first_line, source.class_name(), is_plain, is_real, source.rule

    def annotation(self, source: Function, name: str) -> Any:
        return source.annotation(as_python_sees(name))

    def default(self, source: Function, name: str) -> Any:
        function = source.function
        if not is_constant(function.__globals__):
            self._guard(getattr, function, "__defaults__")
        code, values = function.__code__, function.__defaults__ or ()
        if as_python_sees(name) in (function.__kwdefaults__ or ()):
            by_keyword = self._guard(getattr, function, "__kwdefaults__")
            return self._guard(read_global, by_keyword, as_python_sees(name))
        names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
        return dict(zip(names, values, strict=True))[as_python_sees(name)]

    # ---- Attributes ----

    def attribute_names(self, value: Any) -> list[str]:
        return dir(present(value))

    def attribute(self, owner: Any, name: str) -> Any:
        name = as_python_sees(name)
        if type(owner) is ModuleType and name in vars(owner):
            return self._keep(getattr, (owner, name), getattr(owner, name))
        member = inspect.getattr_static(type(present(owner)), name, None)
        if isinstance(member, property) and isinstance(member.fget, Func):
            return self._getter(owner, name)
        if isinstance(owner, type) and (generated := self._generated(owner, name)):
            return generated
        try:
            return self._read(getattr, owner, name, is_pure=True)
        except UnsupportedError:
            raise
        except AttributeError:
            return NotImplemented
        except FieldReachedError:
            if not isinstance(member, property):
                raise
            return self._getter(owner, name)

    def _getter(self, owner: Any, name: str) -> Getter:
        return Getter(self._accessor(self._member_for(owner, name, False, property).fget), owner)

    # ---- Items, operators and calls ----

    def item(self, owner: Any, key: Any) -> Any:
        if _is_plain_tuple(owner) and type(key) is int:
            return owner[key]
        if type(owner) is list and type(key) is int:
            return self._keep(operator.getitem, (owner, key), owner[key])
        try:
            return self._read(operator.getitem, owner, key, is_pure=True)
        except FieldReachedError:
            return NotImplemented

    def iterate(self, owner: Any, limit: int) -> Any:
        if not hasattr(type(present(owner)), "__iter__"):
            return NotImplemented
        if _is_plain_tuple(owner):
            return owner[:limit]
        items = self._read(_first_items, owner, limit, is_pure=True)
        if not isinstance(items, Fresh):
            return items
        count = self._read(len, items, may_hide=False)
        return tuple(self._read(operator.getitem, items, i) for i in range(count))

    def operate(self, name: str, operands: list[Any]) -> Any:
        if name == "len" and _is_plain_tuple(operands[0]):
            return len(operands[0])
        if name == "is_" and not any(isinstance(each, Fresh) for each in operands):
            return operands[0] is operands[1]
        if _bytes_of_result(name, *operands) > MAX_RESULT_BYTES:
            raise OverflowError(f"the result is larger than the limit of {MAX_RESULT_BYTES} bytes")
        function = len if name == "len" else getattr(operator, name)
        try:
            return self._read(function, *operands, is_pure=True, may_hide=False)
        except FieldReachedError:
            return NotImplemented

    def call(self, callee: Any, values: list[Any], names: list[str | None]) -> Any:
        """Answers NotImplemented if only a kernel can run the callee."""
        keywords = tuple(filter(None, names))
        if callee is print:  # It is ti.static_print, which prints once.
            return _call_with(keywords, print, *map(present, values))
        if callee is super and not any(isinstance(each, Fresh) for each in values):
            self._guard(getattr, values[-1], "__class__")
            return super(*values)
        if _reads_callers_frame(callee, values):
            raise TypeError(f"{callee.__name__}() cannot see the names of a kernel")
        self._state_before_call = state_of(self._kept_objects)
        try:
            if keywords:
                result = self._read_call(_call_with, (keywords,), callee, values)
            else:
                result = self._read_call(operator.call, (), callee, values)
        except FieldReachedError:
            return NotImplemented
        if isinstance(result, Fresh):
            result.is_result = True
        return result


def _call_with(keywords: tuple[str, ...], callee: Any, *values: Any) -> Any:
    """The last values are those of the keywords."""
    count = len(values) - len(keywords)
    return callee(*values[:count], **dict(zip(keywords, values[count:], strict=True)))


def _reads_callers_frame(callee: Any, values: list[Any]) -> bool:
    if callee is eval or callee is exec:
        return len(values) < 2
    return not values and any(callee is each for each in (dir, globals, locals, vars))


def _is_plain_tuple(value: Any) -> bool:
    """Whether its items never change. What is read from them in turn has guards of its own."""
    kind = type(value)
    reads = ("__getitem__", "__iter__", "__len__")
    return issubclass(kind, tuple) and all(getattr(kind, x) is getattr(tuple, x) for x in reads)


def _entry_of(names: Any, name: str) -> Any:
    return names.get(name, NotImplemented)


def _list_of(*items: Any) -> list[Any]:
    return list(items)


def _tuple_of(*items: Any) -> tuple[Any, ...]:
    return items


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
    result_bits = {"pow": bits * right, "lshift": right, "mul": bits + right.bit_length()}
    return result_bits.get(name, 0) // 8


def _first_items(owner: Any, limit: int) -> tuple[Any, ...]:
    return tuple(itertools.islice(owner, limit))
