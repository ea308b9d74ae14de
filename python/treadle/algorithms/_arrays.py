"""Gives kernels one view of fields, ndarrays and NumPy arrays: as columns of scalars."""

from typing import Annotated, Any, TypeAlias

import numpy as np

import treadle as ti

from .. import _core, types
from .._field import StructField
from .._partners import require_constant
from .._storage import Array, Storage, zeros

Column: TypeAlias = Annotated[Any, types.ndarray(ndim=1)]
Table: TypeAlias = Annotated[Any, types.ndarray(ndim=2)]
Static: TypeAlias = Annotated[Any, types.template()]

UNSIGNED = {1: types.u8, 2: types.u16, 4: types.u32, 8: types.u64}


def columns_of(array: Any, name: str) -> list[Any]:
    """A writable view of each scalar in the elements of a 1-D array, with indices from 0."""
    if isinstance(array, StructField):
        members = map(array.get_member_field, array.keys)
        return [column for member in members for column in columns_of(member, name)]
    if isinstance(array, np.ndarray):
        return _columns_in_numpy(array, name)
    if not isinstance(array, Array):
        raise TypeError(
            f"{name} must be a field, a ti.ndarray or a NumPy array, not {type(array).__name__}"
        )
    require_constant(array, name)
    if len(array.shape) != 1:
        raise ValueError(f"{name} must have one axis, but has shape {array.shape}")
    element = array.element_shape
    return [array._storage.component(index, element) for index in np.ndindex(element)]


def _columns_in_numpy(array: Any, name: str) -> list[Any]:
    if not array.ndim:
        raise ValueError(f"{name} must have an axis, but has shape ()")
    if not array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be left behind")
    array = np.asarray(array)
    if array.dtype.names:
        return [column for key in array.dtype.names for column in columns_of(array[key], name)]
    if array.dtype.kind == "c":
        return columns_of(array.real, name) + columns_of(array.imag, name)
    if not any(array.dtype == known.dtype for known in types.ALL):
        raise TypeError(f"{name} holds {array.dtype}, which kernels have no type for")
    return [array[:, *index] for index in np.ndindex(array.shape[1:])]


def bits_of(column: Any) -> Any:
    """The same memory as unsigned integers, so that one kernel serves each width."""
    unsigned = UNSIGNED[np.dtype(column.dtype).itemsize]
    if isinstance(column, Storage):
        return Storage(column.memory, unsigned, column.shape, column.strides, column.offset)
    return column.view(unsigned.dtype)


def workspace(dtype: Any, *shape: int) -> Any:
    """An array with no particular values, where kernels run."""
    return zeros(dtype, shape) if _core.on_gpu() else np.empty(shape, dtype)


def on_host(array: Any) -> Any:
    return array.to_numpy() if isinstance(array, Storage) else array


@ti.kernel
def copy(source: Column, target: Column, begin: ti.i64, end: ti.i64) -> None:
    for i in range(begin, end):
        target[i] = source[i]
