"""A kernel's array parameters: what each asks of its argument, and how it is indexed.

A faulty argument raises the same class of error as it does in pystencils.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from pystencils import Field, FieldType
from pystencils.jit.error import JitError

from .. import _core, types

Shape = tuple[int, ...]


class Slices:
    """Stands for an array, to learn which part of it a field calls its interior."""

    def __getitem__(self, slices: tuple[slice, ...]) -> tuple[slice, ...]:
        return slices


def ghost_layers(field: Any, rank: int) -> list[tuple[int, int]]:
    """Before and after each axis. Indices count from the interior, and may be negative."""
    slices = field.view_ndarray(Slices()) if hasattr(field, "view_ndarray") else Slices()
    slices = () if isinstance(slices, Slices) else slices
    if any(each.step or (each.start or 0) < 0 or (each.stop or 0) > 0 for each in slices):
        raise JitError(f"treadle cannot compile the view that the field {field.name} takes")
    layers = [(each.start or 0, -(each.stop or 0)) for each in slices]
    return layers + [(0, 0)] * (rank - len(layers))


def fixed(sizes: Any) -> list[int | None]:
    return [int(each) if isinstance(each, int | np.integer) else None for each in sizes]


def shown(sizes: list[int | None]) -> str:
    return f"({', '.join('*' if each is None else str(each) for each in sizes)})"


class Pointer:
    """An array that the kernel sees as a run of elements, such as the result of a reduction."""

    spatial_rank = 0  # The number of axes on which it must agree with the other arrays.
    is_fixed = True  # Its strides are the same in each call, or do not matter.

    def __init__(self, name: str, dtype: np.dtype[Any]) -> None:
        self.name, self.dtype = name, dtype

    def check(self, array: Any) -> Shape:
        """Returns the shape that the kernel sees."""
        if not hasattr(array, "shape") or isinstance(array, np.generic):
            raise TypeError(f"'{self.name}' must be an array, not {type(array).__name__}")
        if isinstance(array, np.ndarray) and not self.dtype.names and array.dtype != self.dtype:
            raise TypeError(f"'{self.name}' must hold {self.dtype}, but holds {array.dtype}")
        return tuple(array.shape)


class FieldArray(Pointer):
    """The array of a field. It may lack last axes of length 1, or have more of them."""

    def __init__(self, field: Any, buffer: Any, dtype: np.dtype[Any]) -> None:
        super().__init__(field.name, dtype)
        is_classic = isinstance(field, Field)
        layout = field if is_classic else field.get_buffer_spec()
        self.shape, self.strides = fixed(layout.shape), fixed(layout.strides)
        self.layers = ghost_layers(field, buffer.dim)
        self.is_buffer = is_classic and field.field_type == FieldType.BUFFER
        if not is_classic:
            self.spatial_rank = field.get_iteration_limits().rank
        elif field.field_type == FieldType.GENERIC:
            self.spatial_rank = field.spatial_dimensions
        least = field.spatial_dimensions if is_classic else len(self.shape)
        while len(self.shape) > least and self.shape[-1] == 1:
            del self.shape[-1], self.strides[-1]
        self.is_fixed = bool(dtype.names) or None not in self.strides

    def fixed_layout(self) -> tuple[Shape, Shape]:
        """Its shape and its strides. Both are empty unless 32 bits can number its elements."""
        shape, strides = (tuple(n or 0 for n in each) for each in (self.shape, self.strides))
        is_plain = min(shape + strides) > 0 and not (self.dtype.names or np.any(self.layers))
        return (shape, strides) if is_plain and span(shape, strides) < 2**31 else ((), ())

    def lacks_components(self, rank: int) -> bool:
        """A buffer with several values for each cell may come with one axis."""
        return self.is_buffer and rank == 1 and len(self.shape) == 2

    def check(self, array: Any) -> Shape:
        whole = super().check(array)
        layers = self.layers + [(0, 0)] * len(whole)
        shape = tuple(max(n - sum(ghosts), 0) for n, ghosts in zip(whole, layers, strict=False))
        if self.lacks_components(len(shape)):
            return shape
        wanted = self.shape + [1] * (len(shape) - len(self.shape))
        if not agree(wanted, shape):
            inside = " inside its ghost layers" if shape != whole else ""
            raise ValueError(
                f"'{self.name}' must have the shape {shown(self.shape)}{inside}, but has {shape}"
            )
        if isinstance(array, np.ndarray) and not self.is_buffer:
            strides = element_strides(array)[: len(self.strides)]
            if not agree(self.strides, strides):
                raise ValueError(
                    f"'{self.name}' must have the strides {shown(self.strides)}, but has {strides}"
                )
        return shape


def span(shape: Shape, strides: Shape) -> int:
    """From the first element to the last, with the gaps."""
    return 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))


def agree(wanted: list[int | None], actual: Shape) -> bool:
    pairs = zip(wanted, actual, strict=False)
    return len(wanted) == len(actual) and all(each in (None, n) for each, n in pairs)


def check_arrays(arrays: list[Pointer], arguments: dict[str, Any]) -> None:
    grids = {each.name: each.check(arguments[each.name])[: each.spatial_rank] for each in arrays}
    grids = {name: grid for name, grid in grids.items() if grid}
    if len(set(grids.values())) > 1:
        listed = ", ".join(f"'{name}' has {grid}" for name, grid in grids.items())
        raise ValueError(f"the fields must have the same spatial shape, but {listed}")


def element_strides(array: Any) -> Shape:
    if hasattr(array, "strides"):
        return tuple(each // array.dtype.itemsize for each in array.strides)
    if hasattr(array, "stride"):  # PyTorch's.
        return tuple(array.stride())
    raise TypeError(f"the kernel uses a stride, which a {type(array).__name__} does not tell")


def member_of(array: Any, name: str, member: str, dtype: np.dtype[Any]) -> Any:
    """One member of all the records, in the same memory."""
    members = getattr(getattr(array, "dtype", None), "fields", None) or {}
    if member not in members or members[member][0] != dtype:
        raise TypeError(f"'{name}' must hold records with a member '{member}' of {dtype}")
    if isinstance(array, np.ndarray):
        return unowned(array[member])
    # CuPy has no views of members. Its records are aligned.
    return array[..., None].view(dtype)[..., members[member][1] // dtype.itemsize]


def flattened(array: NDArray[Any]) -> Any:
    """Its memory along one axis, with the gaps."""
    length = span(array.shape, element_strides(array))
    return unowned(as_strided(array, (length,), (array.itemsize,)))


def unowned(array: NDArray[Any]) -> Any:
    """A view that a recipe may hold, since it does not keep the memory alive."""
    if not array.flags.writeable:
        return array
    code = types.resolve(array.dtype).code
    return _core.View(array.ctypes.data, code, array.shape, array.strides, False)
