"""Taichi's decorators, with the private attributes by which libraries recognise what they made."""

import copy
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import treadle

from .._function import Class
from .._partners import Adjoint
from .._snode import SNode, all_fields
from ..types import NdarrayType


def kernel(function: Callable[..., Any]) -> Any:
    made = treadle.kernel(function)
    annotations = made._source.annotations
    for name, kind in annotations.items():
        if isinstance(kind, NdarrayType) and kind.element_shape:
            # Taichi does not check the type of these components, and programs pass another.
            annotations[name] = copy.copy(kind)
            annotations[name].dtype = None
    proxy: Any = weakref.proxy(made)  # A cycle would keep its fields alive.
    vars(made)["_adjoint"] = Adjoint(proxy)
    return made


def data_oriented(cls: Class) -> Class:
    cls._data_oriented = True  # type: ignore[attr-defined]
    return cls


def _pointer_of(leaf: SNode) -> SimpleNamespace:
    """What `field.snode.ptr` is asked."""

    def has(name: str) -> bool:
        return any(vars(f).get("snode") is leaf and f._derivative(name) for f in list(all_fields))

    return SimpleNamespace(has_adjoint=lambda: has("grad"), has_dual=lambda: has("dual"))


SNode.ptr = property(_pointer_of)  # type: ignore[attr-defined]
