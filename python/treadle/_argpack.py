"""Argument packs: bundles of arguments, which a kernel sees as structs that can hold arrays too."""

from collections.abc import Mapping
from typing import Any

from . import _struct, types
from ._matrix import Matrix
from ._pickling import Reduced, reduced, restores


@restores("argument pack")
class ArgPack:
    """The arguments in a pack, read and assigned as `pack.a` or `pack["a"]`."""

    _struct_type: "ArgPackType"
    _members: dict[str, Any]

    def __init__(self, kind: "ArgPackType", members: dict[str, Any]) -> None:
        vars(self).update(_struct_type=kind, _members=members)

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_members", ()):
            raise AttributeError(f"the argument pack has no member '{name}'")
        return self._members[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.__getattr__(name)
        self._members[name] = _as_member(self._struct_type.members[name], name, value)

    __setattr__ = __setitem__

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return str(self.to_dict())

    def __reduce__(self) -> Reduced:
        return reduced("argument pack", self._struct_type, dict(self._members))

    @property
    def keys(self) -> list[str]:
        return list(self._members)

    @property
    def items(self) -> Any:
        return self._members.items()

    def to_dict(self) -> dict[str, Any]:
        return {name: _as_plain(value) for name, value in self.items}


def _as_plain(value: Any) -> Any:
    if isinstance(value, ArgPack | _struct.Struct):
        return value.to_dict()
    return value.to_list() if isinstance(value, Matrix) else value


@restores("argument pack type")
class ArgPackType(types.StructType):
    """The annotation of a pack. Calling it makes one, with zeros for what is left out."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        super().__init__({}, name="argpack")
        self.members = {name: _as_annotation(each) for name, each in members.items()}

    def __repr__(self) -> str:
        return f"argpack({', '.join(self.members)})"

    def __reduce__(self) -> Reduced:
        return reduced("argument pack type", self.members)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, ArgPack) and value._struct_type.members == self.members

    def __call__(self, *args: Any, **named: Any) -> ArgPack:
        given = dict(zip(self.members, args, strict=False)) | named
        if len(given) != len(args) + len(named) or not given.keys() <= self.members.keys():
            raise TypeError(f"the pack takes at most one value for each of {list(self.members)}")
        members = {}
        for name, kind in self.members.items():
            value = _as_member(kind, name, given[name]) if name in given else _left_out(kind)
            # As in Taichi, a new pack has its own copy of an inner one. Arrays are never copied.
            members[name] = kind(**value._members) if isinstance(value, ArgPack) else value
        return ArgPack(self, members)

    def members_in(self, value: Any, label: str) -> Mapping[str, Any]:
        """What an argument gives to each member. `label` names the argument."""
        if not isinstance(value, ArgPack) or value._members.keys() != self.members.keys():
            raise TypeError(f"{label} must be made by {self}, but got {value!r}")
        return value._members


def _as_annotation(kind: Any) -> Any:
    if kind is types.NdarrayType or kind is types.NDArray:
        return types.NdarrayType()
    if not isinstance(kind, types.NdarrayType) and not types.has_members(kind):
        types.split(kind)
    return kind


def _left_out(kind: Any) -> Any:
    """A call refuses the None of an array or a builder that has not been given since."""
    if type(kind) is ArgPackType:
        return kind()
    if types.is_complex(kind):
        return 0j
    return None if isinstance(kind, types.NdarrayType | ArgPackType) else _struct.convert(kind, 0)


def _as_member(kind: Any, name: str, value: Any) -> Any:
    if isinstance(kind, types.NdarrayType) or (value is None and isinstance(kind, ArgPackType)):
        return value
    if isinstance(kind, ArgPackType):
        if isinstance(value, Mapping):
            return kind(**value)
        kind.members_in(value, f"the member '{name}'")
        return value
    if types.is_complex(kind):
        return value  # A call checks it.
    if isinstance(kind, types.StructType | types.MatrixType):
        return _struct.convert(kind, value)
    number = types.as_numbers(value)
    if isinstance(number, list):
        raise TypeError(f"the member '{name}' must be a number, but got {value!r}")
    # An integer is not wrapped, so that a call can refuse one that does not fit.
    return {"f": float, "b": bool}.get(types.resolve(kind).dtype.kind, int)(number)


types._Makers.argpack_type = ArgPackType
