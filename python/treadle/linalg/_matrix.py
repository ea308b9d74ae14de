"""`SparseMatrix` and its operators."""

import numbers
import operator
import os
from typing import Any, Self

import numpy as np

import treadle as ti

from .._partners import require_constant
from .._storage import Array
from .._subscripts import checked_index
from ..algorithms._arrays import on_host, workspace
from . import _rows
from ._rows import Rows

MOST_PRINTED = 10_000  # Entries, zeros included.


def checked_dtype(dtype: Any) -> ti.types.DataType:
    resolved = ti.types.resolve(dtype)
    if resolved not in (ti.types.f32, ti.types.f64):
        raise TypeError(f"the dtype must be ti.f32 or ti.f64, not {resolved}")
    return resolved


def checked_shape(n: int, m: int | None, storage_format: str) -> tuple[int, int]:
    """Either format gives the same results, so all matrices are stored by rows."""
    if storage_format not in ("col_major", "row_major"):
        raise ValueError(f"storage_format is 'col_major' or 'row_major', not {storage_format!r}")
    shape = operator.index(n), operator.index(n if m is None else m)
    if not all(0 <= extent < 2**31 for extent in shape):
        raise ValueError(f"a sparse matrix has from 0 to 2**31 - 1 rows and columns, not {shape}")
    return shape


def checked_vector(vector: Any, length: int, name: str) -> Any:
    """An array that kernels take, with one axis and indices from 0."""
    if not isinstance(vector, Array | np.ndarray):
        kind = type(vector).__name__
        raise TypeError(f"{name} must be a field, a ti.ndarray or a NumPy array, not {kind}")
    require_constant(vector, name)
    array = vector._storage if isinstance(vector, Array) else np.asarray(vector)
    if np.dtype(array.dtype).kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.shape not in ((length,), (length, 1)):
        raise ValueError(f"{name} must have shape ({length},), but has {array.shape}")
    if len(array.shape) == 1:
        return array
    return array[:, 0] if isinstance(array, np.ndarray) else array.component((0,), (1,))


def result_like(vector: Any, length: int, dtype: Any) -> Any:
    """An ndarray for an ndarray, and otherwise a NumPy array."""
    if not isinstance(vector, ti.Ndarray):
        return np.empty(length, dtype)
    return ti.ndarray(vector.dtype if ti.types.is_real(vector.dtype) else dtype, length)


class SparseMatrix:
    """A matrix of `n` rows and `m` columns, which starts with no entries."""

    __array_ufunc__ = None  # So that NumPy's numbers leave `*` to this class.
    __iter__ = None

    def __init__(
        self,
        n: int = 0,
        m: int | None = None,
        sm: Rows | None = None,
        dtype: Any = ti.f32,
        storage_format: str = "col_major",
    ) -> None:
        if sm is None:
            shape, dtype = checked_shape(n, m, storage_format), checked_dtype(dtype)
            sm = _rows.from_triplets(workspace(ti.i64, 0), workspace(dtype, 0), shape, dtype)
        self.matrix = sm

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def n(self) -> int:
        return self.shape[0]

    @property
    def m(self) -> int:
        return self.shape[1]

    @property
    def dtype(self) -> ti.types.DataType:
        return ti.types.resolve(self.matrix.values.dtype)

    def _result_type(self, other: "SparseMatrix", fits: bool) -> ti.types.DataType:
        if not fits:
            raise ValueError(f"matrices of shapes {self.shape} and {other.shape} do not match")
        return self.dtype if self.dtype is other.dtype else ti.types.f64

    def _plus(self, sign: float, other: Any) -> Any:
        if not isinstance(other, SparseMatrix):
            return NotImplemented
        dtype = self._result_type(other, self.shape == other.shape)
        return SparseMatrix(sm=_rows.sum_of(self.matrix, sign, other.matrix, dtype))

    def _scaled(self, factor: Any, divisor: Any) -> Any:
        if not all(isinstance(each, numbers.Real) for each in (factor, divisor)):
            return NotImplemented
        values = workspace(self.dtype, *self.matrix.values.shape)
        _rows.scale(self.matrix.values, float(factor), float(divisor), values)
        return SparseMatrix(sm=self.matrix._replace(values=values))

    def _become(self, result: Any) -> Any:
        if result is NotImplemented:
            return result
        self.matrix = result.matrix
        return self

    def __add__(self, other: "SparseMatrix") -> Any:
        return self._plus(1, other)

    def __sub__(self, other: "SparseMatrix") -> Any:
        return self._plus(-1, other)

    def __iadd__(self, other: "SparseMatrix") -> Any:
        return self._become(self._plus(1, other))

    def __isub__(self, other: "SparseMatrix") -> Any:
        return self._become(self._plus(-1, other))

    def __neg__(self) -> Any:
        return self._scaled(-1, 1)

    def __copy__(self) -> Any:
        return self._scaled(1, 1)

    def __truediv__(self, divisor: float) -> Any:
        return self._scaled(1, divisor)

    def __mul__(self, other: Any) -> Any:
        """By a number, or entry by entry."""
        if not isinstance(other, SparseMatrix):
            return self._scaled(other, 1)
        dtype = self._result_type(other, self.shape == other.shape)
        values = workspace(dtype, *self.matrix.values.shape)
        _rows.multiply_entries(*self.matrix.arrays, *other.matrix.arrays, values)
        return SparseMatrix(sm=self.matrix._replace(values=values))

    __rmul__ = __mul__

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, SparseMatrix):
            dtype = self._result_type(other, self.m == other.n)
            return SparseMatrix(sm=_rows.product_of(self.matrix, other.matrix, dtype))
        vector = checked_vector(other, self.m, "the vector")
        result = result_like(other, self.n, self.dtype)
        _rows.multiply_vector(*self.matrix.arrays, vector, result)
        return result

    def transpose(self) -> Self:
        return type(self)(sm=_rows.combined([self.matrix], self.dtype, transposed=True))

    def __getitem__(self, index: tuple[int, int]) -> float:
        row, column = checked_index(index, self.shape)
        return _rows.look_up(*self.matrix.arrays, row, column)

    def __setitem__(self, index: tuple[int, int], value: float) -> None:
        """Adding an entry copies the matrix."""
        row, column = checked_index(index, self.shape)
        if not _rows.overwrite(*self.matrix.arrays, row, column, value):
            entry = self._rows_of(np.array([[row, column, value]]))
            self.matrix = _rows.sum_of(self.matrix, 1, entry, self.dtype)

    def _rows_of(self, triplets: Any) -> Rows:
        places = triplets[:, :2]
        is_valid = ((places >= 0) & (places < self.shape) & (places == np.floor(places))).all(1)
        if not is_valid.all():
            place = tuple(places[is_valid.argmin()].tolist())
            raise IndexError(f"{place} is not an index into a matrix of shape {self.shape}")
        keys, terms = places.astype(np.int64) @ [self.m, 1], triplets[:, 2].astype(np.float64)
        return _rows.from_triplets(keys, terms, self.shape, self.dtype)

    def build_from_ndarray(self, ndarray: Any) -> None:
        """Replaces the entries by those of an array of rows, columns and values, in threes."""
        if not isinstance(ndarray, Array | np.ndarray):
            raise TypeError(f"the triplets must be in an array, not a {type(ndarray).__name__}")
        scalars = np.ravel(ndarray.to_numpy() if isinstance(ndarray, Array) else ndarray)
        if scalars.size % 3:
            raise ValueError(f"{scalars.size} numbers do not make triplets")
        self.matrix = self._rows_of(scalars.reshape(-1, 3))

    def _entries(self) -> tuple[Any, Any, Any]:
        """The row, the column and the value of each, on the host."""
        starts, columns, values = map(on_host, self.matrix.arrays)
        return np.repeat(np.arange(self.n), np.diff(starts)), columns, values

    def to_numpy(self) -> Any:
        """The matrix as a dense array."""
        rows, columns, values = self._entries()
        dense = np.zeros(self.shape, self.dtype)
        dense[rows, columns] = values
        return dense

    def to_scipy(self) -> Any:
        """A copy, as a `scipy.sparse.csr_array`."""
        from scipy import sparse

        starts, columns, values = map(on_host, self.matrix.arrays)
        return sparse.csr_array((values, columns, starts), self.shape, copy=True)

    def mmwrite(self, filename: str | os.PathLike[str]) -> None:
        """Writes a Matrix Market file, by columns, with enough digits to read each value back."""
        rows, columns, values = self._entries()
        with open(filename, "w", encoding="ascii") as file:
            file.write("%%MatrixMarket matrix coordinate real general\n%\n")
            file.write(f"{self.n} {self.m} {len(values)}\n")
            for k in np.argsort(columns, kind="stable"):
                file.write(f"{rows[k] + 1} {columns[k] + 1} {exact_text(values[k])}\n")

    def __repr__(self) -> str:
        if not 0 < self.n * self.m <= MOST_PRINTED:
            count = self.matrix.values.shape[0]
            return f"<SparseMatrix of {self.dtype}, shape {self.shape}, {count} entries>"
        cells = [[f"{value:.4g}" for value in row] for row in self.to_numpy()]
        width = max(len(cell) for row in cells for cell in row)
        return "\n".join(f"[{', '.join(cell.rjust(width) for cell in row)}]" for row in cells)


def exact_text(value: Any) -> str:
    return str(value).removesuffix(".0")
