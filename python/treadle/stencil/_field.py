"""Fields, which stand for arrays, and their elements, which are SymPy symbols."""

import enum
import math
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ..types import MAX_RANK
from ._symbols import TypedSymbol, as_type, index_t, numeric_t

# Each letter of a direction such as "NE": its axis, and which way it points.
COMPASS = {"E": (0, 1), "W": (0, -1), "N": (1, 1), "S": (1, -1), "T": (2, 1), "B": (2, -1)}

Layout = str | Sequence[int]


class FieldType(enum.Enum):
    GENERIC = enum.auto()
    CUSTOM = enum.auto()  # A table of any shape, which does not set the cells that are visited.


class Extent(TypedSymbol):
    """The length of an axis that the array of each call decides."""

    def __new__(cls, field_name: str, axis: int) -> Any:
        symbol = super().__new__(cls, f"_size_{field_name}_{axis}", index_t)
        symbol.field_name, symbol.axis = field_name, axis
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.field_name, self.axis), {}


def memory_order(layout: Layout, spatial: int, rank: int) -> tuple[int, ...]:
    """All the axes, from the one with the longest stride to the one with the shortest."""
    cells, components = tuple(range(spatial)), tuple(range(spatial, rank))
    if not isinstance(layout, str):
        order = tuple(map(operator.index, layout))
        order += components if len(order) == spatial else ()
        if sorted(order) != list(range(rank)):
            raise ValueError(f"the layout {layout!r} is not an order of {rank} axes")
        return order
    match layout.lower():
        case "c" | "numpy":
            return cells + components
        case "f" | "reverse_numpy" | "fzyx" | "soa":
            return (cells + components)[::-1]
        case "zyxf" | "aos":
            return cells[::-1] + components
    raise ValueError(f"{layout!r} is not a layout, such as 'numpy', 'fzyx' or 'zyxf'")


def offsets_towards(direction: str, dimensions: int) -> tuple[int, ...]:
    """(1, 0) for "E", and (-2, 2) for "2NW"."""
    if not re.fullmatch(r"C|(\d*[EWNSTB]+)+", direction):
        raise ValueError(f"{direction!r} is not a direction, such as 'C', 'N' or '2SW'")
    offsets = [0] * dimensions
    for count, letters in re.findall(r"(\d*)([EWNSTB]+)", direction):
        for axis, sign in map(COMPASS.__getitem__, letters):
            if axis >= dimensions:
                raise ValueError(f"a {dimensions}-D field has no direction {direction!r}")
            offsets[axis] += sign * int(count or 1)
    return tuple(offsets)


def as_indices(values: Iterable[Any]) -> tuple[Any, ...]:
    indices = tuple(sp.sympify(value, strict=True) for value in values)
    for index in indices:
        if not isinstance(index, sp.Expr) or (index.is_number and not index.is_Integer):
            raise ValueError(f"an offset or index must be an integer, not {index}")
    return indices


class Field:
    """An array with spatial axes, which a kernel sweeps, and then any axes of components."""

    def __init__(
        self,
        name: str,
        spatial_shape: Sequence[int | None],
        index_shape: Sequence[int | None],
        dtype: Any,
        layout: Layout,
        field_type: FieldType,
    ) -> None:
        """A length of None is free."""
        lengths = (*spatial_shape, *index_shape)
        if not isinstance(name, str):
            raise TypeError(f"a field's name must be a string, not {name!r}")
        if not spatial_shape or len(lengths) > MAX_RANK:
            raise ValueError(f"a field needs a spatial axis, and at most {MAX_RANK} axes in all")
        if any(length is not None and operator.index(length) < 0 for length in lengths):
            raise ValueError(f"the field {name!r} has an axis of negative length")
        self.name, self.dtype, self.field_type = name, as_type(dtype), FieldType(field_type)
        self.shape: tuple[Any, ...] = tuple(
            Extent(name, axis) if length is None else int(length)
            for axis, length in enumerate(lengths)
        )
        self.spatial_dimensions, self.index_dimensions = len(spatial_shape), len(index_shape)
        self.ndim = len(lengths)
        self.spatial_shape = self.shape[: self.spatial_dimensions]
        self.index_shape = self.shape[self.spatial_dimensions :]
        self.order = memory_order(layout, self.spatial_dimensions, self.ndim)
        self.layout = tuple(axis for axis in self.order if axis < self.spatial_dimensions)
        self.key = repr((name, lengths, str(self.dtype), self.layout, self.field_type))

    @staticmethod
    def create_generic(
        field_name: str,
        spatial_dimensions: int,
        dtype: Any = numeric_t,
        index_dimensions: int = 0,
        layout: Layout = "numpy",
        index_shape: Sequence[int] | None = None,
        field_type: FieldType = FieldType.GENERIC,
    ) -> "Field":
        if index_shape and index_dimensions not in (0, len(index_shape)):
            raise ValueError(f"index_shape {index_shape} has not {index_dimensions} dimensions")
        cells = [None] * min(spatial_dimensions, MAX_RANK + 1)
        free = [None] * min(index_dimensions, MAX_RANK)
        return Field(field_name, cells, index_shape or free, dtype, layout, field_type)

    @staticmethod
    def create_fixed_size(
        field_name: str,
        shape: Sequence[int],
        index_dimensions: int = 0,
        dtype: Any = numeric_t,
        layout: Layout = "numpy",
        field_type: FieldType = FieldType.GENERIC,
    ) -> "Field":
        spatial = max(len(shape) - index_dimensions, 0)
        return Field(field_name, shape[:spatial], shape[spatial:], dtype, layout, field_type)

    @staticmethod
    def create_from_numpy_array(
        field_name: str,
        array: Any,
        index_dimensions: int = 0,
        field_type: FieldType = FieldType.GENERIC,
    ) -> "Field":
        if not hasattr(array, "strides"):
            raise TypeError(f"the field {field_name!r} needs an array, not {type(array).__name__}")
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        return Field.create_fixed_size(
            field_name, array.shape, index_dimensions, array.dtype, order, field_type
        )

    def new_field_with_different_name(self, new_name: str) -> "Field":
        lengths = [length if isinstance(length, int) else None for length in self.shape]
        cells, components = lengths[: self.spatial_dimensions], lengths[self.spatial_dimensions :]
        return Field(new_name, cells, components, self.dtype, self.order, self.field_type)

    @property
    def has_fixed_shape(self) -> bool:
        return all(isinstance(length, int) for length in self.shape)

    def values_per_cell(self) -> Any:
        return math.prod(self.index_shape)

    @property
    def center(self) -> "Field.Access":
        return Field.Access(self, (0,) * self.spatial_dimensions)

    @property
    def center_vector(self) -> Any:
        return self.neighbor_vector((0,) * self.spatial_dimensions)

    def neighbor(self, coord_id: int, offset: Any) -> "Field.Access":
        return self.center.neighbor(coord_id, offset)

    def neighbors(self, stencil: Iterable[Any]) -> list["Field.Access"]:
        return [self[offsets] for offsets in stencil]

    def neighbor_vector(self, offsets: Any) -> Any:
        """All the components of one cell, as a column or a matrix."""
        if not all(isinstance(length, int) for length in self.index_shape):
            raise ValueError(f"the field {self.name!r} has no fixed number of components")
        components = [self[offsets](*index) for index in np.ndindex(self.index_shape)]
        if self.index_dimensions > 2:
            return sp.Array(components, self.index_shape)
        return sp.Matrix(*(*self.index_shape, 1, 1)[:2], components)

    def absolute_access(self, position: Sequence[Any], index: Sequence[Any] = ()) -> "Field.Access":
        return Field.Access(self, position, index, True)

    def __getitem__(self, offsets: Any) -> "Field.Access":
        if isinstance(offsets, str):
            offsets = offsets_towards(offsets, self.spatial_dimensions)
        is_several = isinstance(offsets, tuple | list | np.ndarray | sp.Tuple | sp.MatrixBase)
        return Field.Access(self, tuple(offsets) if is_several else (offsets,))

    __iter__ = None  # Otherwise Python would try every offset of a 1-D field.

    def __call__(self, *index: Any) -> "Field.Access":
        return self.center(*index)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Field) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        components = f"({','.join(map(str, self.index_shape))})" if self.index_shape else ""
        is_fixed = isinstance(self.shape[0], int)
        size = ",".join(map(str, self.spatial_shape)) if is_fixed else f"{len(self.layout)}D"
        return f"{self.name}{components}: {self.dtype}[{size}]"

    class Access(TypedSymbol):
        """One component of the cell that lies at some offsets from the current one."""

        field: "Field"
        offsets: tuple[Any, ...]
        index: tuple[Any, ...]
        is_absolute_access: bool

        def __new__(
            cls,
            field: "Field",
            offsets: Sequence[Any],
            index: Sequence[Any] = (),
            is_absolute_access: bool = False,
        ) -> Any:
            offsets, index = as_indices(offsets), as_indices(index or [0] * field.index_dimensions)
            check_position(field, offsets, index)
            name = f"{field.name}[{'at ' * is_absolute_access}{','.join(map(str, offsets))}]"
            name += f"({','.join(map(str, index))})" if index else ""
            access = super().__new__(cls, name, field.dtype)
            access.field, access.offsets, access.index = field, offsets, index
            access.is_absolute_access = is_absolute_access
            access.key += (field.key, *offsets, *index)
            return access

        def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
            return (self.field, self.offsets, self.index, self.is_absolute_access), {}

        def __call__(self, *index: Any) -> "Field.Access":
            if any(each != 0 for each in self.index):
                raise ValueError(f"{self} already has an index")
            is_scalar = not self.index and index == (0,)
            return self if is_scalar else self.at_index(*index)

        def _moved(self, offsets: Sequence[Any], index: Sequence[Any]) -> "Field.Access":
            return Field.Access(self.field, offsets, index, self.is_absolute_access)

        def at_index(self, *index: Any) -> "Field.Access":
            return self._moved(self.offsets, index)

        def get_shifted(self, *shift: Any) -> "Field.Access":
            offsets = [old + more for old, more in zip(self.offsets, shift, strict=True)]
            return self._moved(offsets, self.index)

        def neighbor(self, coord_id: int, offset: Any) -> "Field.Access":
            shift = [0] * len(self.offsets)
            shift[coord_id] = offset
            return self.get_shifted(*shift)

        @property
        def required_ghost_layers(self) -> int:
            return max((abs(int(each)) for each in self.offsets if each.is_Integer), default=0)

        @property
        def is_indirect(self) -> bool:
            """Whether its position depends on values that are known only at run time."""
            return not all(each.is_Integer for each in self.offsets + self.index)

        def _eval_subs(self, old: Any, new: Any) -> Any:
            if not self.is_indirect:
                return self
            offsets = [each.subs(old, new) for each in self.offsets]
            return self._moved(offsets, [each.subs(old, new) for each in self.index])

        def _latex(self, printer: Any) -> str:
            below, above = (",".join(map(printer.doprint, x)) for x in (self.offsets, self.index))
            return f"{{{printer.doprint(sp.Symbol(self.field.name))}}}_{{({below})}}^{{{above}}}"


def check_position(field: Field, offsets: tuple[Any, ...], index: tuple[Any, ...]) -> None:
    if len(offsets) != field.spatial_dimensions:
        raise ValueError(f"{field!r} takes {field.spatial_dimensions} offsets, not {len(offsets)}")
    if len(index) != field.index_dimensions:
        raise ValueError(f"{field!r} takes {field.index_dimensions} indices, not {len(index)}")
    for each, length in zip(index, field.index_shape, strict=True):
        if each.is_Integer and (each < 0 or (isinstance(length, int) and each >= length)):
            raise ValueError(f"{field!r} has no component {each}")


NAME = r"(\w+)\s*(?:\((\s*\d+\s*(?:,\s*\d+\s*)*)\))?"
KIND = re.compile(r"\s*(\w*)\s*\[\s*(?:(\d+)\s*[dD]|(\d+(?:\s*,\s*\d+)*))\s*\]\s*")


def integers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def described_fields(
    description: str, layout: Layout, field_type: FieldType, arrays: dict[str, Any]
) -> list[Field]:
    names, colon, rest = description.partition(":")
    kind = KIND.fullmatch(rest if colon else "float64[2D]")
    if not kind or not re.fullmatch(rf"\s*(?:{NAME}[\s,]*+)++", names):
        raise ValueError(f"{description!r} is not like 'a, b(3): double[2D]' or 'a: [20, 30]'")
    dtype = {"": numeric_t, "dyn": numeric_t, "dynidx": index_t}.get(kind[1], kind[1])
    made = []
    for name, text in re.findall(NAME, names):
        components = integers_in(text)
        if name in arrays:
            field = Field.create_from_numpy_array(name, arrays[name], len(components), field_type)
            if field.index_shape != components:
                raise ValueError(f"the array for {name!r} has not the components {components}")
        elif kind[2]:
            field = Field.create_generic(
                name, int(kind[2]), dtype, 0, layout, components, field_type
            )
        else:
            field = Field(name, integers_in(kind[3]), components, dtype, layout, field_type)
        made.append(field)
    if unused := arrays.keys() - {field.name for field in made}:
        raise TypeError(f"fields() got {min(unused)!r}, which is not in the description")
    return made


def fields(
    description: str | None = None,
    index_dimensions: int = 0,
    layout: Layout | None = None,
    field_type: FieldType = FieldType.GENERIC,
    **arrays: Any,
) -> Any:
    """One field, or a list: from text such as "a, b(3): double[2D]", or like some arrays."""
    if description:
        made = described_fields(description, layout or "numpy", field_type, arrays)
    elif layout is not None or not arrays:
        raise ValueError("fields() needs a description, or else arrays and no layout")
    else:
        made = [
            Field.create_from_numpy_array(name, array, index_dimensions, field_type)
            for name, array in arrays.items()
        ]
    return made[0] if len(made) == 1 else made
