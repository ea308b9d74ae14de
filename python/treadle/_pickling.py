"""The form of our pickles: each object is one call of `treadle.restore(version, kind, *parts)`.

So what users store names no private module or attribute, and those are free to move. A change to
the parts of a kind takes a new version, and `restore` must then convert those of the older ones.

Pickles from before there was a version name what follows, which tests/process/test_pickles.py holds
in place. The classes that were stored by their attributes convert them in `__setstate__`.

    _field      Component, Field, Layout, StructField       _matrix     wrap
    _storage    Memory, Storage                             _ndarray    Ndarray
    types       MatrixType, StructType, the scalar types    _snode      SNode
    _function   BoundKernel, Instances                      _struct     typed
"""

import importlib
import operator
import pickle
from collections.abc import Callable, Container
from typing import Any, TypeVar

VERSION = 1

Reduced = tuple[Any, ...]
Restorer = TypeVar("Restorer", bound=Callable[..., Any])

_restorers: dict[str, Callable[..., Any]] = {}


def restores(kind: str) -> Callable[[Restorer], Restorer]:
    """Marks what makes an object of this kind from its parts."""

    def register(restorer: Restorer) -> Restorer:
        _restorers[kind] = restorer
        return restorer

    return register


def reduced(kind: str, *parts: Any) -> Reduced:
    """What `__reduce__` returns."""
    return restore, (VERSION, kind, *parts)


def other_attributes(value: Any, own: Container[str]) -> dict[str, Any] | None:
    """Those that the parts do not cover, such as a label that the program has put on a field."""
    return {name: each for name, each in vars(value).items() if name not in own} or None


def restore(version: int, kind: str, *parts: Any) -> Any:
    """Makes an object from what a pickle holds of it. Only pickles need to call this."""
    if version != VERSION or kind not in _restorers:
        raise pickle.UnpicklingError(
            f"this pickle needs a later treadle: it holds a {kind!r} of format {version}, "
            f"and this treadle's format is {VERSION}"
        )
    return _restorers[kind](*parts)


restore.__module__ = "treadle"


@restores("name")
def named(module: str, path: str) -> Any:
    return operator.attrgetter(path)(importlib.import_module(module))
