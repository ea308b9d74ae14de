"""What the compiler asks of Python, through python/ext/host.c.

A method answers NotImplemented where there is no such thing.
"""

import itertools
import operator
import os
import sys
import unicodedata
from types import MethodType
from typing import Any

import numpy as np

from ._function import Func, Function
from ._guards import ATTRIBUTE, GLOBAL, Watcher, is_constant
from ._matrix import Matrix
from ._struct import Struct
from ._unsupported import UnsupportedError
from ._values import Getter, classify

MAX_RESULT_BYTES = 1 << 16


class Host(Watcher):
    """Serves one compilation."""

    def classify(self, value: Any) -> tuple[int, Any]:
        # These two can change in place.
        if isinstance(value, Matrix):
            self._probe(np.ndarray.tobytes, self._guard(ATTRIBUTE, value, "_array", value._array))
        elif isinstance(value, Struct):
            for name, member in self._guard(ATTRIBUTE, value, "_members", value._members).items():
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
            if not is_constant(owner):
                self._probe(operator.getitem, vars(home), sys.intern(name))
            return value
        if self._guard_if_remade(value, getattr, owner, sys.intern(name)):
            return value
        return self._guard(ATTRIBUTE, owner, name, value)

    def item(self, owner: Any, key: Any) -> Any:
        if isinstance(owner, tuple):
            return owner[key]
        if self._guard_if_remade(value := owner[key], operator.getitem, owner, key):
            return value
        return self._probe(operator.getitem, owner, key)

    def call(self, callee: Any, values: list[Any], names: list[str | None]) -> Any:
        self.watch_call(callee, values)
        return self.make_call(callee, names, *values)

    def watch_call(self, callee: Any, values: list[Any]) -> None:
        self.watch(callee, getattr(callee, "__self__", None), *values)

    @staticmethod
    def make_call(callee: Any, names: list[str | None], *values: Any) -> Any:
        keywords = {name: value for name, value in zip(names, values, strict=True) if name}
        return callee(*values[: len(values) - len(keywords)], **keywords)

    def operate(self, name: str, operands: list[Any]) -> Any:
        if name == "len":
            return self._probe(len, *operands)
        self.watch(*operands)
        if _bytes_of_result(name, *operands) > MAX_RESULT_BYTES:
            raise OverflowError(f"the result is larger than the limit of {MAX_RESULT_BYTES} bytes")
        return getattr(operator, name)(*operands)

    def iterate(self, owner: Any, limit: int) -> Any:
        if not hasattr(owner, "__iter__"):
            return NotImplemented
        if isinstance(owner, tuple | range) or iter(owner) is owner:
            return _first_items(owner, limit)
        return self._probe(_first_items, owner, limit)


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


def as_python_sees(name: str) -> str:
    return unicodedata.normalize("NFKC", name)
