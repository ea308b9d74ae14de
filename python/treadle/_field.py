"""Fields: arrays of our own, which kernels capture by name."""

import enum
import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _struct, types
from ._storage import Array, Shape, as_shape, checked_index, zeros
from ._unsupported import refuse

AXIS_LETTERS = "ijklmnopqrst"


class Layout(enum.Enum):
    """Whether an element's components lie together, or each in an array of its own."""

    AOS = enum.auto()
    SOA = enum.auto()


class Field(Array):
    """An array of scalars, vectors or matrices with a fixed shape, which starts at zero."""

    def __init__(self, dtype: types.DataType, element_shape: Shape = ()) -> None:
        self._dtype, self.element_shape = dtype, element_shape

    def _place(self, shape: Shape, offset: Shape, order: Shape | None, together: bool) -> None:
        if "_storage" in vars(self):
            raise RuntimeError("this field has a shape already, so it cannot be placed again")
        if offset and len(offset) != len(shape):
            raise ValueError(f"the offset {offset} does not match the shape {shape}")
        self._offset = offset if any(offset) else ()
        self._storage = zeros(self._dtype, shape, self.element_shape, order, together)

    def __getattr__(self, name: str) -> Any:
        if name == "_storage":
            raise RuntimeError("this field has no shape yet; give it one, or place it in ti.root")
        if name in ("grad", "dual"):
            refuse(f".{name}", "automatic differentiation")
        raise AttributeError(f"a field has no attribute '{name}'")

    @property
    def dtype(self) -> types.DataType:
        return self._dtype

    @functools.cached_property
    def snode(self) -> Any:
        """Its leaf in a tree, unless `place` gave it another."""
        from ._snode import SNode, root

        extents = dict(enumerate(self.shape))
        return SNode(extents, SNode(extents, root))

    def parent(self, n: int = 1) -> Any:
        return self.snode.parent(n)

    def get_scalar_field(self, *indices: int) -> "Field":
        """One component of every element, as a field that shares the memory."""
        index = checked_index(indices[: len(self.element_shape)], self.element_shape)
        return Component(self, index) if "_storage" not in vars(self) else self._component(index)

    def _component(self, index: Shape) -> "Field":
        """The same object each time, so that a kernel sees one array."""
        known: dict[Shape, Field] = vars(self).setdefault("_components", {})
        if index not in known:
            known[index] = Field(self._dtype)
            known[index]._view_component(self, index)
        return known[index]

    def _view_component(self, whole: "Field", index: Shape) -> None:
        self._offset = whole._offset
        self._storage = whole._storage.component(index, whole.element_shape)

    def __repr__(self) -> str:
        place = f"shape {self.shape}" if "_storage" in vars(self) else "not placed"
        return f"<ti.field of {self._describe_element()}, {place}>"


class Component(Field):
    """One component of a field that has no shape yet. Placing it places the whole field."""

    def __init__(self, whole: Field, index: Shape) -> None:
        super().__init__(whole.dtype)
        self._whole, self._index = whole, index

    def _place(self, shape: Shape, offset: Shape, order: Shape | None, together: bool) -> None:
        if "_storage" not in vars(self._whole):
            self._whole._place(shape, offset, order, together)
        if (self._whole.shape, self._whole._offset) != (shape, offset if any(offset) else ()):
            raise ValueError("the components of a field must all be given one shape and offset")
        self._view_component(self._whole, self._index)

    def __getattr__(self, name: str) -> Any:
        if name == "_storage" and "_whole" in vars(self):
            self._view_component(self._whole, self._index)
            return self._storage
        return super().__getattr__(name)


class StructField:
    """A field of structs, kept as one field for each member."""

    def __init__(self, kind: types.StructType) -> None:
        if not kind.members:
            raise TypeError("a field of structs needs a struct with members")
        self._type = kind
        self._fields = {name: field(member) for name, member in kind.members.items()}

    def _place(self, shape: Shape, offset: Shape, order: Shape | None, together: bool) -> None:
        for member in self._fields.values():
            member._place(shape, offset, order, together)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_fields", ()):
            return self._fields[name]
        if name in ("grad", "dual"):
            refuse(f".{name}", "automatic differentiation")
        raise AttributeError(f"the field's structs have no member '{name}'")

    def get_member_field(self, key: str) -> Any:
        return self._fields[key]

    @property
    def keys(self) -> list[str]:
        return list(self._fields)

    @property
    def shape(self) -> Shape:
        shape: Shape = next(iter(self._fields.values())).shape
        return shape

    def __getitem__(self, key: Any) -> _struct.Struct:
        members = {name: member[key] for name, member in self._fields.items()}
        return _struct.typed(self._type, members, (self._fields, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        for name, part in _struct.members_of(self._type, value).items():
            self._fields[name][key] = part

    if TYPE_CHECKING:  # As for an Array.

        def __iter__(self) -> Iterator[Any]: ...
    else:
        __iter__ = None

    def __repr__(self) -> str:
        return f"<ti.field of structs with {', '.join(self._fields)}>"

    def fill(self, value: Any) -> None:
        for name, part in _struct.members_of(self._type, value).items():
            self._fields[name].fill(part)

    def to_numpy(self) -> dict[str, Any]:
        return {name: member.to_numpy() for name, member in self._fields.items()}

    def from_numpy(self, arrays: Mapping[str, Any]) -> None:
        for name, member in self._fields.items():
            member.from_numpy(arrays[name])

    def copy_from(self, other: "StructField") -> None:
        self.from_numpy(other.to_numpy())


def _axes_in(order: str, rank: int) -> Shape:
    if sorted(order) != list(AXIS_LETTERS[:rank]):
        raise ValueError(f"order must have each of '{AXIS_LETTERS[:rank]}' once, not '{order}'")
    return tuple(map(AXIS_LETTERS.index, order))


def as_offset(offset: Any) -> Shape:
    return () if offset is None else tuple(map(operator.index, types.as_sequence(offset)))


def field(
    dtype: Any,
    shape: int | Sequence[int] | None = None,
    order: str | None = None,
    name: str = "",
    offset: int | Sequence[int] | None = None,
    needs_grad: bool = False,
    needs_dual: bool = False,
    layout: Layout = Layout.SOA,
) -> Any:
    """Makes a field; `shape=()` gives one element, `x[None]`. With no shape, it awaits `place`."""
    if needs_grad or needs_dual:
        refuse("needs_grad" if needs_grad else "needs_dual", "automatic differentiation")
    made = StructField(dtype) if isinstance(dtype, types.StructType) else Field(*types.split(dtype))
    if shape is not None:
        extents = as_shape(shape)
        axes = None if order is None else _axes_in(order, len(extents))
        made._place(extents, as_offset(offset), axes, Layout(layout) is Layout.AOS)
    elif offset is not None or order is not None:
        raise ValueError("a field with an offset or an order needs a shape too")
    return made
