"""Structs as Python code sees them, and `@ti.dataclass`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import types
from ._matrix import Matrix
from ._pickling import Reduced, reduced, restores

if TYPE_CHECKING:
    from ._field import StructField


class Struct:
    """`Struct(a=1, b=2.0)`: named members, read as `s.a` or `s["a"]`."""

    _members: dict[str, Any]
    _type: types.StructType | None

    def __init__(self, members: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        given = {name: _as_value(value) for name, value in {**(members or {}), **named}.items()}
        vars(self).update(_members=given, _type=None)

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self._members:
            raise AttributeError(f"the struct has no member '{name}'")
        if self._type:
            self._members[name] = convert(self._type.members[name], value)
        else:
            self._members[name] = _as_value(value)

    __setattr__ = __setitem__

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_members", ()):
            return self._members[name]
        if vars(self).get("_type") and self._type and name in self._type.methods:
            method = self._type.methods[name]
            binds = hasattr(method, "__get__") and not isinstance(method, classmethod)
            return method.__get__(self) if binds else getattr(self._type, name)
        raise AttributeError(f"the struct has no member '{name}'")

    def __repr__(self) -> str:
        return str(self.to_dict())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and self.to_dict() == other.to_dict()

    __hash__ = object.__hash__

    def __reduce__(self) -> Reduced:
        """A copy of a field's element has no tie to the field."""
        return reduced("struct", self._type, _as_value(self)._members)

    @property
    def keys(self) -> list[str]:
        return list(self._members)

    @property
    def items(self) -> Any:
        return self._members.items()

    def to_dict(self) -> dict[str, Any]:
        return {name: _as_plain(value) for name, value in self._members.items()}

    @staticmethod
    def field(members: Mapping[str, Any], *args: Any, **options: Any) -> "StructField":
        """A field of structs. The other arguments are those of `ti.field`."""
        return types.StructType(members).field(*args, **options)


def _as_value(value: Any) -> Any:
    """A copy, as assigning it in a kernel would make."""
    if isinstance(value, Struct):
        return typed(value._type, {name: _as_value(each) for name, each in value._members.items()})
    if isinstance(value, Mapping):
        return Struct(value)
    return Matrix(value) if isinstance(value, list | tuple | Matrix) else value


def _as_plain(value: Any) -> Any:
    if isinstance(value, Struct):
        return value.to_dict()
    return value.to_list() if isinstance(value, Matrix) else value


@restores("struct")
def typed(kind: types.StructType | None, members: dict[str, Any]) -> Struct:
    made = Struct()
    vars(made).update(_members=members, _type=kind)
    return made


def members_of(kind: types.StructType, value: Any) -> dict[str, Any]:
    """What a struct or a dict gives to each member of a type. A number goes to them all."""
    given = value._members if isinstance(value, Struct) else value
    if not isinstance(given, Mapping):
        return dict.fromkeys(kind.members, value)
    if given.keys() != kind.members.keys():
        raise TypeError(f"expected the members {list(kind.members)}, but got {list(given)}")
    return {name: given[name] for name in kind.members}


def convert(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.StructType):
        parts = members_of(kind, value).items()
        return typed(kind, {name: convert(kind.members[name], part) for name, part in parts})
    return kind(value) if isinstance(kind, types.MatrixType) else types.resolve(kind)(value)


def _given(kind: Any, value: Any) -> Any:
    """As in Taichi, a number given for a struct goes to that struct's first member."""
    is_first = isinstance(kind, types.StructType) and kind.members and np.isscalar(value)
    return kind(value) if is_first else convert(kind, value)


def construct(kind: types.StructType, args: tuple[Any, ...], named: dict[str, Any]) -> Struct:
    """What calling a type gives. Members that are left out are zero."""
    given = dict(zip(kind.members, args, strict=False)) | named
    if len(given) != len(args) + len(named) or not given.keys() <= kind.members.keys():
        raise TypeError(f"the struct takes at most one value for each of {list(kind.members)}")
    members = kind.members.items()
    return typed(kind, {name: _given(each, given.get(name, 0)) for name, each in members})


types._Makers.struct = construct
