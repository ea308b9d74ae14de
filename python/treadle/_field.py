"""Fields: arrays of our own, which kernels capture by name."""

import enum
import functools
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core, _struct, types
from ._matrix import Matrix
from ._pickling import Reduced, other_attributes, reduced, restores
from ._snode import SNode, all_fields, root
from ._sparse.storage import SparseStorage
from ._storage import Array, Shape, Storage, as_offset, as_shape, zeros
from ._subscripts import checked_box, checked_index, is_slicing
from ._unsupported import refuse_member

AXIS_LETTERS = "ijklmnopqrst"
DERIVATIVES = ("grad", "dual")

_PARTS = "_dtype element_shape _storage _offset _components _is_destroyed _likeness _whole _index"


class Layout(enum.Enum):
    """Whether an element's components lie together, or each in an array of its own."""

    AOS = enum.auto()
    SOA = enum.auto()

    def __reduce_ex__(self, protocol: object) -> Reduced:
        return reduced("name", "treadle", f"Layout.{self.name}")


class Field(Array):
    """An array of scalars, vectors or matrices with a fixed shape, which starts at zero."""

    needs_grad = needs_dual = False

    _is_destroyed = False
    _note_access = staticmethod(_core.note_access)

    def __init__(self, dtype: types.DataType, element_shape: Shape = ()) -> None:
        self._dtype, self.element_shape = dtype, element_shape
        all_fields.add(self)

    def _place(
        self, shape: Shape, offset: Shape, order: Shape | None, together: bool, leaf: Any = None
    ) -> None:
        if "_storage" in vars(self) or self._is_destroyed:
            raise RuntimeError("this field has a shape already, so it cannot be placed again")
        if offset and len(offset) != len(shape):
            raise ValueError(f"the offset {offset} does not match the shape {shape}")
        self._offset = offset if any(offset) else ()
        if not leaf or not leaf._level:
            self._storage = zeros(self._dtype, shape, self.element_shape, order, together)
            return
        storage = leaf._level.tree.add_field(leaf._level, self._dtype, self.element_shape)
        storage.field, storage.is_derivative = self, isinstance(self, Derivative)
        self._storage, self.snode, storage.snode = storage, leaf, leaf

    def _destroy(self) -> None:
        self._is_destroyed = True
        vars(self).pop("_likeness", None)
        for component in vars(self).pop("_components", {}).values():
            component._destroy()
        for name in vars(self).keys() & DERIVATIVES:
            vars(self)[name]._destroy()
        if isinstance(storage := vars(self).pop("_storage", None), Storage):  # Or its tree does.
            storage.withdraw()
            storage.memory.discard()

    def __getattr__(self, name: str) -> Any:
        if name == "_storage" and self._is_destroyed:
            raise RuntimeError("this field cannot be used, because its tree was destroyed")
        if name == "_storage":
            raise RuntimeError("this field has no shape yet; give it one, or place it in ti.root")
        if name in DERIVATIVES:
            return vars(self).setdefault(name, Derivative(self, name))
        refuse_member(name, f"a field has no attribute '{name}'")

    def _want(self, name: str) -> None:
        """Gives it a `grad` or a `dual`."""
        setattr(self, f"needs_{name}", True)
        self._share_derivatives()

    def _share_derivatives(self) -> None:
        for index, component in vars(self).get("_components", {}).items():
            for name in DERIVATIVES:
                if not isinstance(component, Component) and (whole := self._derivative(name)):
                    setattr(component, name, whole._component(index))

    def _derivative(self, name: str) -> "Field | None":
        own = vars(self).get(name)
        is_placed = isinstance(own, Component) or (own is not None and "_storage" in vars(own))
        has_one = self._dtype.dtype.kind == "f" and (is_placed or getattr(self, f"needs_{name}"))
        return getattr(self, name) if has_one else None

    @property
    def dtype(self) -> types.DataType:
        return self._dtype

    @functools.cached_property
    def snode(self) -> Any:
        """Its leaf in a tree, unless `place` gave it another."""
        if isinstance(self._storage, SparseStorage):
            return self._storage.snode
        extents = dict(enumerate(self.shape))
        return SNode(extents, SNode(extents, root))

    def parent(self, n: int = 1) -> Any:
        return self.snode.parent(n)

    def _get(self, key: Any) -> Any:
        if isinstance(self._storage, SparseStorage) and is_slicing(key):
            return self._storage.get_box(checked_box(key, self.shape, self._offset))
        return super()._get(key)

    def get_scalar_field(self, *indices: int) -> "Field":
        """One component of every element, as a field that shares the memory."""
        index = checked_index(indices[: len(self.element_shape)], self.element_shape)
        return self._component(index)

    def _component(self, index: Shape) -> "Field":
        """The same object each time, so that a kernel sees one array."""
        known: dict[Shape, Field] = vars(self).setdefault("_components", {})
        goes_by_parts = any(isinstance(each, Component) for each in known.values())
        if index not in known and (goes_by_parts or "_storage" not in vars(self)):
            known[index] = Component(self, index)
        elif index not in known:
            known[index] = Field(self._dtype)
            known[index]._view_component(self, index)
            self._share_derivatives()
        return known[index]

    def _view_component(self, whole: "Field", index: Shape) -> None:
        self._offset = whole._offset
        self._storage = whole._storage.component(index, whole.element_shape)

    def __reduce__(self) -> Reduced:
        storage = vars(self).get("_storage")
        components = vars(self).get("_components", {}) if storage else {}
        parts = self._dtype, self.element_shape, storage, self._offset, components
        return *reduced("field", *parts, self._is_destroyed), other_attributes(self, _PARTS.split())

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        vars(self).pop("_likeness", None)  # A pickle with no version has it in another form.

    def __repr__(self) -> str:
        place = f"shape {self.shape}" if "_storage" in vars(self) else "not placed"
        return f"<ti.field of {self._describe_element()}, {place}>"


@restores("field")
def _restored(
    dtype: types.DataType,
    element_shape: Shape,
    storage: Storage | None,
    offset: Shape,
    components: dict[Shape, Field],
    is_destroyed: bool,
) -> Field:
    made = Field(dtype, element_shape)
    vars(made).update(_offset=offset, _components=dict(components), _is_destroyed=is_destroyed)
    if storage:
        made._storage = storage
    if isinstance(storage, SparseStorage):
        storage.field = made
    return made


restores("component")(Field._component)


class Component(Field):
    """One component of a field that is placed by its components. The first places the whole."""

    def __init__(self, whole: Field, index: Shape) -> None:
        super().__init__(whole.dtype)
        self._whole, self._index = whole, index

    def _destroy(self) -> None:
        super()._destroy()
        if not self._whole._is_destroyed:
            self._whole._destroy()

    def _place(
        self, shape: Shape, offset: Shape, order: Shape | None, together: bool, leaf: Any = None
    ) -> None:
        if "_storage" not in vars(self._whole):
            self._whole._place(shape, offset, order, together, leaf)
        if (self._whole.shape, self._whole._offset) != (shape, offset if any(offset) else ()):
            raise ValueError("the components of a field must all be given one shape and offset")
        if self._whole.snode._level is not (leaf and leaf._level):
            raise ValueError("the components of a sparse field must all be placed in alike levels")
        self._view_component(self._whole, self._index)

    def __reduce__(self) -> Reduced:
        if "_storage" not in vars(self._whole):
            return reduced("component", self._whole, self._index)
        _ = self._storage  # It is made at its first use.
        return super().__reduce__()

    def __getattr__(self, name: str) -> Any:
        if name == "_storage" and "_whole" in vars(self):
            self._view_component(self._whole, self._index)
            return self._storage
        if name in DERIVATIVES and "_whole" in vars(self):
            return getattr(self._whole, name)._component(self._index)
        return super().__getattr__(name)

    def _want(self, name: str) -> None:
        self._whole._want(name)

    def _derivative(self, name: str) -> Field | None:
        return getattr(self, name) if self._whole._derivative(name) else None


class Derivative(Field):
    """`x.grad` or `x.dual`. If it is not placed, it takes the layout of `x` at its first use."""

    def __init__(self, whole: Field, name: str) -> None:
        super().__init__(whole.dtype, whole.element_shape)
        self._whole, self._name = whole, name

    def _place(
        self, shape: Shape, offset: Shape, order: Shape | None, together: bool, leaf: Any = None
    ) -> None:
        super()._place(shape, offset, order, together, leaf)
        del self._whole, self._name  # Or neither would be freed until the garbage collector ran.

    def _want(self, name: str) -> None:
        """It has no derivative of its own."""

    def __reduce__(self) -> Reduced:
        if "_whole" in vars(self):
            return reduced("derivative", self._whole, self._name)
        return super().__reduce__()

    def __getattr__(self, name: str) -> Any:
        if name != "_storage" or "_whole" not in vars(self) or self._is_destroyed:
            return super().__getattr__(name)
        if not getattr(self._whole, f"needs_{self._name}"):
            raise RuntimeError(
                f"this field has no {self._name}; make it with needs_{self._name}=True, or call "
                f"ti.root.lazy_{self._name}() once it is placed"
            )
        self._offset, self._storage = self._whole._offset, self._whole._storage.zeros_like()
        del self._whole, self._name
        return self._storage


@restores("derivative")
def _unused_derivative(whole: Field, name: str) -> Any:
    return getattr(whole, name) if name in DERIVATIVES else None


class Element(_struct.Struct):
    """A live view of one struct of a field."""

    __slots__ = ()

    @property
    def _members(self) -> dict[str, Any]:
        """The members as they are now. It stays one object, which a guard can watch."""
        members, (whole, index) = super()._members, self._home
        whole._note_access()
        for name, member in whole._fields.items():
            if not isinstance(members.get(name), Matrix | Element):  # Those are live themselves.
                members[name] = member._get(index)
        return members


class StructField(_core.Indexed):
    """A field of structs, kept as one field for each member."""

    _note_access = staticmethod(_core.note_access)

    def __init__(self, kind: types.StructType) -> None:
        if not kind.members:
            raise TypeError("a field of structs needs a struct with members")
        self._struct_type = kind
        self._fields = {name: field(member) for name, member in kind.members.items()}

    def _place(
        self, shape: Shape, offset: Shape, order: Shape | None, together: bool, leaf: Any = None
    ) -> None:
        for member in self._fields.values():
            member._place(shape, offset, order, together, leaf)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_fields", ()):
            return self._fields[name]
        if name in DERIVATIVES:
            members = {key: getattr(member, name) for key, member in self._fields.items()}
            return vars(self).setdefault(name, _of_members(self._struct_type, members))
        # Members come first, as programs call them `parent` and the like.
        if name in ("snode", "parent"):
            return getattr(next(iter(self._fields.values())), name)
        if name in ("field_dict", "struct_methods"):
            return MappingProxyType(
                self._fields if name == "field_dict" else self._struct_type.methods
            )
        if name == "dtype":
            return self._struct_type
        refuse_member(name, f"the field's structs have no member '{name}'")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __str__(self) -> str:
        return str(self.to_numpy())

    def get_member_field(self, key: str) -> Any:
        return self._fields[key]

    @property
    def keys(self) -> list[str]:
        return list(self._fields)

    @property
    def shape(self) -> Shape:
        shape: Shape = next(iter(self._fields.values())).shape
        return shape

    def _get(self, key: Any) -> Any:
        if is_slicing(key):
            return {name: member._get(key) for name, member in self._fields.items()}
        return _core.struct_at(self._struct_type, (self, self._checked(key)))

    def _checked(self, key: Any) -> Shape:
        """The key as plain integers, which cannot change later."""
        first = next(iter(self._fields.values()))
        if isinstance(first, StructField):
            return first._checked(key)
        index = checked_index(key, first.shape, first._offset)
        return tuple(map(operator.add, index, first._offset)) if first._offset else index

    def _store(self, key: Any, value: Any) -> None:
        for name, part in _struct.members_of(self._struct_type, value).items():
            self._fields[name]._store(key, part)

    def _want(self, name: str) -> None:
        for member in self._fields.values():
            member._want(name)

    def _destroy(self) -> None:
        for member in self._fields.values():
            member._destroy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a field of structs is no array; take one member, or call to_numpy()")

    if TYPE_CHECKING:  # As for an Array.

        def __iter__(self) -> Iterator[Any]: ...
    else:
        __iter__ = None

    def __reduce__(self) -> Reduced:
        others = other_attributes(self, ("_struct_type", "_fields"))
        return *reduced("struct field", self._struct_type, self._fields), others

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if "_fields" in attributes:  # A pickle with no version.
            self._struct_type = vars(self).pop("_type")

    def __repr__(self) -> str:
        return f"<ti.field of structs with {', '.join(self._fields)}>"

    def fill(self, value: Any) -> None:
        for name, part in _struct.members_of(self._struct_type, value).items():
            self._fields[name].fill(part)

    def to_numpy(self) -> dict[str, Any]:
        return {name: member.to_numpy() for name, member in self._fields.items()}

    def from_numpy(self, arrays: Mapping[str, Any]) -> None:
        for name, member in self._fields.items():
            member.from_numpy(arrays[name])

    def to_torch(self, device: Any = None) -> dict[str, Any]:
        return {name: member.to_torch(device) for name, member in self._fields.items()}

    def from_torch(self, tensors: Mapping[str, Any]) -> None:
        for name, member in self._fields.items():
            member.from_torch(tensors[name])

    def copy_from(self, other: "StructField") -> None:
        for name, member in self._fields.items():
            member.copy_from(other._fields[name])


class ComplexField(StructField):
    """A field of complex numbers, kept as the fields `real` and `imag`."""

    def __init__(self, kind: Any) -> None:
        part = types.resolve(types.COMPLEX_PARTS[kind])
        self._struct_type: Any = np.complex64 if part is types.f32 else np.complex128
        self._fields = {"real": field(part), "imag": field(part)}

    def __getitem__(self, key: Any) -> Any:
        return (_joined if is_slicing(key) else complex)(self.real[key], self.imag[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.real[key], self.imag[key] = np.real(value), np.imag(value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a field of complex numbers cannot be given to NumPy without a copy")
        array = np.asarray(self.to_numpy(), dtype)
        array.flags.writeable = bool(copy)  # A change to it would be lost.
        return array

    def __repr__(self) -> str:
        return f"<ti.field of {self._struct_type.__name__}>"

    def fill(self, value: Any) -> None:
        self.real.fill(np.real(value))
        self.imag.fill(np.imag(value))

    def to_numpy(self) -> Any:
        return _joined(self.real.to_numpy(), self.imag.to_numpy())

    def from_numpy(self, arrays: Any) -> None:
        super().from_numpy({"real": np.real(arrays), "imag": np.imag(arrays)})

    def to_torch(self, device: Any = None) -> Any:
        return self.real.to_torch(device) + 1j * self.imag.to_torch(device)

    def from_torch(self, tensors: Any) -> None:
        self.from_numpy(tensors.numpy(force=True))


def _joined(real: Any, imag: Any) -> Any:
    made = np.array(real, np.result_type(real, np.complex64))
    made.imag = imag
    return made


def _unplaced(dtype: Any) -> Any:
    if types.is_complex(dtype):
        return ComplexField(dtype)
    return StructField(dtype) if isinstance(dtype, types.StructType) else Field(*types.split(dtype))


@restores("struct field")
def _of_members(kind: types.StructType, fields: dict[str, Any]) -> StructField:
    made: StructField = _unplaced(kind)
    made._fields = dict(fields)
    return made


def element_viewed(value: Any) -> tuple[Any, ...] | None:
    """If the value is a live view of an element: the array, and then the indices."""
    if isinstance(value, Element):
        return value._home[0], *value._home[1]
    if not isinstance(value, Matrix) or value._home is None:
        return None
    array, index = value._home
    return array, *(map(operator.add, index, array._offset) if array._offset else index)


def _axes_in(order: str, rank: int) -> Shape:
    if sorted(order) != list(AXIS_LETTERS[:rank]):
        raise ValueError(f"order must have each of '{AXIS_LETTERS[:rank]}' once, not '{order}'")
    return tuple(map(AXIS_LETTERS.index, order))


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
    made = _unplaced(dtype)
    for derivative in itertools.compress(DERIVATIVES, (needs_grad, needs_dual)):
        made._want(derivative)
    if shape is not None:
        extents = as_shape(shape)
        axes = None if order is None else _axes_in(order, len(extents))
        made._place(extents, as_offset(offset), axes, Layout(layout) is Layout.AOS)
    elif offset is not None or order is not None:
        raise ValueError("a field with an offset or an order needs a shape too")
    return made


types._Makers.field = field
_core.introduce(Element=Element)
