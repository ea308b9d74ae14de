"""Structs as Python code sees them, and `@ti.dataclass`."""

import warnings
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, types
from ._matrix import Matrix
from ._pickling import Reduced, reduced, restores

if TYPE_CHECKING:
    from ._field import StructField

# Set by treadle.as_taichi. Taichi lets a program assign a member that a struct lacks.
warns_of_unknown_members = False


def _assign_unknown_member(name: str) -> None:
    """Nothing is stored, so a program that needs the value stops where it reads it."""
    message = f"the struct has no member '{name}'"
    if not warns_of_unknown_members:
        raise AttributeError(message)
    warnings.warn(f"{message}, so this assignment does nothing", RuntimeWarning, 3)


class Struct(_core.StructBase):
    """`Struct(a=1, b=2.0)`: named members, read as `s.a` or `s["a"]`."""

    __slots__ = ("__weakref__",)

    def __init__(self, members: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        given = {**(members or {}), **named}
        types.check_member_names(given)
        for name, value in given.items():
            self._members[name] = _as_value(value)

    def _get(self, name: str) -> Any:
        return self._members[name]

    def _set(self, name: str, value: Any) -> None:
        if name not in self._members:
            _assign_unknown_member(name)
        elif self._struct_type:
            self._members[name] = convert(self._struct_type.members[name], value)
        else:
            self._members[name] = _as_value(value)

    def _method(self, name: str) -> Any:
        """Any attribute that is neither a member nor of this class."""
        methods = self._struct_type.methods if self._struct_type else {}
        if name in methods:
            binds = hasattr(methods[name], "__get__") and not isinstance(methods[name], classmethod)
            return methods[name].__get__(self) if binds else getattr(self._struct_type, name)
        if name in ("entries", "methods"):  # Read-only, as a change to an element's would be lost.
            return MappingProxyType(self._members if name == "entries" else methods)
        raise AttributeError(f"the struct has no member '{name}'")

    def __dir__(self) -> list[str]:
        return [
            *super().__dir__(),
            *self._members,
            *(self._struct_type.methods if self._struct_type else ()),
        ]

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return str(_as_plain(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and _as_plain(self) == _as_plain(other)

    __hash__ = object.__hash__

    def __reduce__(self) -> Reduced:
        """A copy of a field's element has no tie to the field."""
        return reduced("struct", self._struct_type, _as_value(self)._members)

    @property
    def keys(self) -> list[str]:
        return list(self._members)

    @property
    def items(self) -> Any:
        return self._members.items()

    def to_dict(self, include_methods: bool = False, include_ndim: bool = False) -> dict[str, Any]:
        members = self._members.items()
        made = {name: _as_plain(value, include_methods, include_ndim) for name, value in members}
        if include_methods:
            made["__struct_methods"] = dict(self._struct_type.methods if self._struct_type else {})
        if include_ndim:
            made["__matrix_ndim"] = {key: x.ndim for key, x in members if isinstance(x, Matrix)}
        return made

    @staticmethod
    def field(
        members: Mapping[str, Any],
        *args: Any,
        methods: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> "StructField":
        """A field of structs. The other arguments are those of `ti.field`."""
        return types.StructType(members, methods).field(*args, **options)


def _forwarder(name: str) -> Any:
    def operate(self: Struct, *operands: Any) -> Any:
        if self._struct_type and name in self._struct_type.methods:
            return self._method(name)(*operands)
        if operands:
            return NotImplemented
        raise TypeError(f"the struct has no method '{name}'")

    return operate


# Python looks for an operator only in the class, and all structs have one class.
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()
for _name in (
    *_ARITHMETIC,
    *(f"r{x}" for x in _ARITHMETIC),
    *"neg pos abs invert lt le gt ge".split(),
):
    setattr(Struct, f"__{_name}__", _forwarder(f"__{_name}__"))


def _as_value(value: Any) -> Any:
    """A copy, as assigning it in a kernel would make."""
    if isinstance(value, Struct):
        return typed(
            value._struct_type, {name: _as_value(each) for name, each in value._members.items()}
        )
    if isinstance(value, Mapping):
        return Struct(value)
    return Matrix(value) if isinstance(value, list | tuple | Matrix) else value


def _as_plain(value: Any, *options: bool) -> Any:
    if isinstance(value, Struct):
        return Struct.to_dict(value, *options)
    return value.to_list() if isinstance(value, Matrix) else value


@restores("struct")
def typed(kind: types.StructType | None, members: dict[str, Any]) -> Struct:
    made: Struct = _core.struct_with(kind, dict(members))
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
    if (quick := _core.construct_if_plain(kind, (value,))) is not None:
        return quick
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
_core.introduce(Struct=Struct)
