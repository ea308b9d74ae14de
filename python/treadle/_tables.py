"""Captured NumPy arrays and long lists, as arrays that a kernel reads at run-time indices."""

from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _core, _records, types
from ._field import element_viewed
from ._matrix import Matrix
from ._watching import refuse_access

# A shorter list is compiled in, as a choice among its items.
LONGEST_CHOICE = 16


class Table:
    """Looks like a field to the compiler."""

    _offset = ()

    def __init__(self, array: NDArray[Any], element_shape: tuple[int, ...]) -> None:
        self.dtype, self.element_shape = types.resolve(array.dtype), element_shape
        self.shape = array.shape[: array.ndim - len(element_shape)]
        self._storage = _View(array.ctypes.data, self.dtype.code, array.shape, array.strides, False)
        self._storage.array = array

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        refuse_access()


class StructTable:
    """Looks like a field of structs."""

    def __init__(self, array: NDArray[Any], kind: Any) -> None:
        arrays, members = _records.member_arrays(kind, array, "a table"), _records.members_of(kind)
        shapes = {
            name: each.shape if isinstance(each, types.MatrixType) else ()
            for name, each in members.items()
        }
        self._struct_type = kind
        self._fields = {name: table_of(arrays[name], shapes[name]) for name in members}


class Written(NamedTuple):
    """The addresses of a captured array that the kernel writes."""

    first: int
    end: int

    @classmethod
    def by(cls, array: NDArray[Any]) -> "Written":
        reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
        below, above = sum(x for x in reaches if x < 0), sum(x for x in reaches if x > 0)
        return cls(array.ctypes.data + below, array.ctypes.data + above + array.itemsize)

    def meets(self, array: NDArray[Any]) -> bool:
        other = self.by(array)
        return max(self.first, other.first) < min(self.end, other.end)


class _View(_core.View):
    array: NDArray[Any]  # It owns the memory.


def table_of(array: NDArray[Any], element_shape: tuple[int, ...] = ()) -> Any:
    kind = _records.element_type(array)
    return Table(array, element_shape) if kind is None else StructTable(array, kind)


def holds_only_numbers(value: Any) -> bool:
    """In plain lists, tuples and vectors. NumPy would also take fields and named tuples apart."""
    if type(value) in (list, tuple):
        return all(map(holds_only_numbers, value))
    is_own = isinstance(value, Matrix) and not element_viewed(value)
    return is_own or isinstance(value, int | float | complex | np.number | np.ndarray)


def has_integer_column(rows: Any) -> bool:
    """Beside floats, as in a list of weighted edges. One array would make floats of the indices."""
    if not all(type(row) in (list, tuple) for row in rows):
        return False
    columns = [[x for row in rows for x in row[k : k + 1]] for k in range(len(rows[0]))]
    return len({_are_integers(column) for column in columns}) > 1 or any(
        map(has_integer_column, columns)
    )


def _are_integers(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_are_integers, value))
    return np.asarray(value).dtype.kind in "biu"


def can_be_read_in_place(value: Any) -> bool:
    is_array = type(value) in (np.ndarray, np.memmap, np.recarray)
    return is_array and value.dtype.isnative


def contents_of(table: Any) -> tuple[str, tuple[int, ...], bytes] | None:
    """Its elements as they are now, or None if they are not numbers in rows of one length."""
    try:
        array = np.asarray(table)
    except ValueError:
        return None
    if array.dtype.kind not in "biufc" or np.ma.is_masked(table):
        return None
    dtype = array.dtype.newbyteorder("=")
    if isinstance(table, list | tuple) and dtype == np.int64:  # As a literal would be typed.
        usual = types.resolve(int).dtype
        dtype = usual if np.array_equal(array.astype(usual), array) else dtype
    return dtype.str, array.shape, array.astype(dtype, copy=False).tobytes()


def array_with(dtype: str, shape: tuple[int, ...], elements: bytes) -> NDArray[Any]:
    return np.frombuffer(elements, dtype).reshape(shape)
