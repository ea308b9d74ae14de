"""`@ti.dataclass`, which makes a struct type of a class."""

import inspect
import sys
from collections import ChainMap
from typing import Any

from . import types
from ._function import Func


class Dataclass(types.StructType):
    """A struct type that remembers its class, for `super()` and for others to extend."""

    def __init__(self, cls: type, members: dict[str, Any], methods: dict[str, Any]) -> None:
        super().__init__(members, methods, cls.__name__)
        self.python_class = cls

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (self.python_class,)


def python_class(kind: Any) -> Any:
    return kind.python_class if isinstance(kind, Dataclass) else kind


def _members_of(cls: type, around: dict[str, Any]) -> dict[str, Any]:
    """Those of the bases come first. `around` has the locals beside the class."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        known = vars(base).get("__struct_members__")
        members |= known or inspect.get_annotations(
            base, locals={**around, **vars(base)}, eval_str=True
        )
    return members


def _funcs_in(member: Any) -> list[Func]:
    inner = [member, *(getattr(member, name, None) for name in ("__func__", "fget", "fset"))]
    return [each for each in inner if isinstance(each, Func)]


def dataclass(cls: type) -> Any:
    """Makes a struct type of a class: its annotations are the members, its functions methods."""
    members = _members_of(cls, dict(sys._getframe(1).f_locals))
    names = ChainMap(*map(dict, map(vars, cls.__mro__[:-1])))
    if defaulted := members.keys() & names.keys():
        raise TypeError(f"the member '{min(defaulted)}' of a ti.dataclass cannot have a default")
    methods = {
        name: value
        for name, value in names.items()
        if not name.endswith("__") or inspect.isfunction(value) or isinstance(value, Func)
    }
    made = Dataclass(cls, members, methods)
    cls.__struct_members__ = members  # type: ignore[attr-defined]
    for member in vars(cls).values():
        for func in _funcs_in(member):
            func.learn_name(cls.__name__, made)
    return made
