"""Fields: arrays of our own, which kernels capture by name."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import types


class Field:
    """An array of scalars with a fixed shape, which starts at zero."""

    def __init__(self, dtype: Any, shape: int | Sequence[int]) -> None:
        self._dtype = types.resolve(dtype)
        self._array: NDArray[Any] = np.zeros(shape, self._dtype.dtype)
        if self._array.ndim > types.MAX_RANK:
            raise ValueError(f"a field has at most {types.MAX_RANK} axes, not {self._array.ndim}")

    @property
    def dtype(self) -> types.DataType:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    def _index(self, key: Any) -> tuple[int, ...]:
        parts = () if key is None else key if isinstance(key, tuple | list) else (key,)
        index = tuple(map(operator.index, parts))
        if len(index) != len(self.shape):
            raise IndexError(f"a field of shape {self.shape} cannot take {len(index)} indices")
        if not all(0 <= i < extent for i, extent in zip(index, self.shape, strict=True)):
            raise IndexError(f"index {key} is out of range for a field of shape {self.shape}")
        return index

    def __getitem__(self, key: Any) -> Any:
        return self._array.item(self._index(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._array[self._index(key)] = value

    __iter__ = None  # Python would otherwise iterate by indexing, and find a 2-D field empty.

    def __repr__(self) -> str:
        return f"<ti.field of {self.dtype}, shape {self.shape}>"

    def __str__(self) -> str:
        return str(self._array)

    def fill(self, value: Any) -> None:
        self._array.fill(value)

    def to_numpy(self, dtype: Any = None) -> NDArray[Any]:
        """A copy of the elements."""
        return np.array(self._array, dtype)

    def from_numpy(self, array: Any) -> None:
        """Copies in an array of the same shape, converting its elements."""
        if np.shape(array) != self.shape:
            raise ValueError(f"the field has shape {self.shape}, but got {np.shape(array)}")
        self._array[...] = array

    def copy_from(self, other: "Field") -> None:
        self.from_numpy(other._array)


def field(dtype: Any, shape: int | Sequence[int]) -> Field:
    """Makes a field; `shape=()` gives one element, `x[None]`."""
    return Field(dtype, shape)
