"""`@ti.dataclass`, which makes a struct type of a class."""

import inspect
import sys
import weakref
from collections import ChainMap
from typing import Any

from . import types
from ._function import Func
from ._pickling import Reduced, reduced, restores
from ._portable import original_of, portable

# By the id of their class and, for those that are only data, by their name and members.
_made: "weakref.WeakValueDictionary[Any, Dataclass]" = weakref.WeakValueDictionary()


class Dataclass(types.StructType):
    """A struct type that remembers its class, for `super()` and for others to extend."""

    def __init__(self, cls: type, members: dict[str, Any]) -> None:
        super().__init__(members, None, cls.__name__)
        self.python_class, _made[id(cls)] = cls, self
        del self.methods  # A pickle may not have filled in the class yet.

    def __getattr__(self, name: str) -> Any:
        if "methods" not in vars(self):
            self.methods = _methods_of(self.python_class)
        return self.methods if name == "methods" else super().__getattr__(name)

    def __reduce__(self) -> Reduced:
        """One that is only data needs no class, so that any program can open it."""
        cls = self.python_class
        if self.methods or cls.__bases__ != (object,) or type.__subclasses__(cls):
            return reduced("dataclass", portable(cls), self.members)
        return reduced("plain dataclass", cls.__module__, cls.__name__, self.members)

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


def _names_in(cls: type) -> ChainMap[str, Any]:
    return ChainMap(*map(dict, map(vars, cls.__mro__[:-1])))


def _methods_of(cls: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in _names_in(cls).items()
        if not name.endswith("__") or inspect.isfunction(value) or isinstance(value, Func)
    }


def _outline(kind: Any) -> Any:
    """Equal for equal types, and for dicts of them."""
    if isinstance(kind, dict):
        return tuple((name, _outline(each)) for name, each in kind.items())
    if isinstance(kind, types.MatrixType):
        return kind.shape, kind._declared
    return _outline(kind.members) if type(kind) is types.StructType and not kind.methods else kind


@restores("dataclass")
def _of_class(cls: type, members: dict[str, Any]) -> Dataclass:
    cls = original_of(cls)
    made = _made.get(id(cls)) or Dataclass(cls, members)
    if list(made.members) != list(members):
        raise TypeError(f"{made} was pickled with other members: {', '.join(members)}")
    return made


@restores("plain dataclass")
def _of_data(module: str, name: str, members: dict[str, Any]) -> Any:
    known = _made.get((module, name, _outline(members)))
    return known or dataclass(type(name, (), {"__module__": module, "__annotations__": members}))


def dataclass(cls: type) -> Any:
    """Makes a struct type of a class: its annotations are the members, its functions methods."""
    members = _members_of(cls, dict(sys._getframe(1).f_locals))
    if defaulted := members.keys() & _names_in(cls).keys():
        raise TypeError(f"the member '{min(defaulted)}' of a ti.dataclass cannot have a default")
    made = Dataclass(cls, members)
    if not made.methods and cls.__bases__ == (object,):
        _made[cls.__module__, cls.__name__, _outline(members)] = made
    cls.__struct_members__ = members  # type: ignore[attr-defined]
    for member in vars(cls).values():
        for func in _funcs_in(member):
            func.learn_name(cls.__name__, made)
    return made
