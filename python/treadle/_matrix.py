"""Vectors and matrices as Python code sees them: thin wrappers of NumPy arrays.

A kernel reads their components as constants, and has its own methods, in src/prelude/matrix.py.
The operators, subscripts and swizzles start in C; python/ext/values.h says what is left for here.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _followed, types
from ._pickling import Reduced, reduced, restores

if TYPE_CHECKING:
    from ._field import Field
    from ._ndarray import Ndarray
    from ._storage import Array

    Home = tuple[Array, tuple[int, ...]]  # An element of an array.

# NumPy would do these on booleans as logic, or not at all. A kernel counts with them.
ARITHMETIC = (np.add, np.subtract, np.negative, np.multiply, np.matmul)


def wrap(array: Any, home: "Home | None" = None) -> Any:
    """A number, a Vector or a Matrix. With a `home`, it is a live view of that element."""
    array = np.asarray(array)
    if array.ndim not in (1, 2):
        return array.item() if array.ndim == 0 else array
    made = Matrix.__new__(Vector if array.ndim == 1 else Matrix)
    made._hold(array, home)
    return made


@restores("matrix")
def _restored(components: list[Any], dtype: str) -> Any:
    return wrap(np.array(components, dtype))


def _converted(values: Any, dtype: Any) -> NDArray[Any]:
    array = np.array(values)
    if array.dtype == float and (array >= 2**63).any():  # NumPy makes floats of a u64 and an int.
        exact = np.array(values, object)
        if all(isinstance(x, int | np.integer) and x >= 0 for x in exact.flat):
            array = exact.astype(np.uint64)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise TypeError(f"expected a list of numbers, or a list of such rows, but got {values!r}")
    return array if dtype is None else types.resolve(dtype).convert(array)


class Matrix(_core.MatrixBase):
    """`Matrix([[1, 2], [3, 4]])`. Operators work on each component, and `@` is the product."""

    __slots__ = ()

    def _take(self, arr: Any, dt: Any = None) -> None:
        self._hold(_converted(arr, dt), None)

    def _fetch(self) -> None:
        if self._home is not None:
            self._refreshed()
            _followed.note_whole_read(self._home[0])

    def _refreshed(self) -> NDArray[Any]:
        """As `_array`, for a use that loses no derivative."""
        if self._home is not None:
            array, index = self._home
            array._note_access()
            self._held[...] = array._storage.get_all(index)
        return self._held

    def __reduce__(self) -> Reduced:
        return reduced("matrix", self.to_list(), self._held.dtype.name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        is_call = method == "__call__"
        if is_call and not keywords and (quick := _core.apply_if_plain(ufunc, *inputs)) is not None:
            return quick
        # As with `v += w`, the result is a new value, so it may have another type.
        if any(isinstance(each, Matrix) for each in keywords.get("out", ())):
            del keywords["out"]
        shapes = [each.get_shape() for each in inputs if isinstance(each, Matrix)]
        if is_call and not ufunc.signature and len(set(shapes)) > 1:
            raise ValueError(f"the operands have unlike shapes: {shapes[0]} and {shapes[1]}")
        counts = ufunc in ARITHMETIC
        arrays = (each._widened(counts) if isinstance(each, Matrix) else each for each in inputs)
        result = getattr(ufunc, method)(*arrays, **keywords)
        return result if "out" in keywords or isinstance(result, tuple) else wrap(result)

    def _widened(self, booleans_too: bool = True) -> NDArray[Any]:
        """Python code computes in 64 bits, whatever type the components were stored in."""
        kind = self._held.dtype.kind
        if (kind == "b" and not booleans_too) or self._held.itemsize == 8:
            return self._array
        return self._array.astype(np.float64 if kind == "f" else np.int64)

    def __bool__(self) -> bool:
        """Whether all components are true, so that `if v == w:` means what it says."""
        return self.all()

    def _rows(self) -> list[Any]:
        return list(map(wrap, self.to_numpy()))

    def __repr__(self) -> str:
        return str(self._refreshed())

    def _checked(self, key: Any) -> Any:
        """A row would be a copy, so `m[0][1] = 2` would change nothing."""
        if self.ndim == 2 and isinstance(key, int | np.integer):
            raise IndexError(f"a matrix takes 2 indices, as in m[{key}, 0] or m[{key}, :]")
        return key

    def _get(self, key: Any) -> Any:
        value = wrap(np.array(self._refreshed()[self._checked(key)]))
        if self._home is None:
            return value
        if not isinstance(value, float):
            _followed.note_whole_read(self._home[0])
            return value
        parts = zip(key if isinstance(key, tuple) else (key,), self._held.shape, strict=True)
        index = tuple(range(extent)[part] for part, extent in parts)
        return _followed.read(self._home[0], self._home[1] + index, value)

    def _set(self, key: Any, value: Any) -> None:
        key, given, value = self._checked(key), value, types.as_numbers(value)
        if self._home is not None:
            array, index = self._home
            self._refreshed()[key] = value
            where = index + (key if isinstance(key, tuple) else (key,))
            _followed.write(array, where, given, lambda: array._storage.set(index, self._held))
            return
        if self._array.dtype.kind != "f" and np.asarray(value).dtype.kind == "f":
            self._hold(self._array.astype(float), None)
        self._array[key] = value

    @property
    def n(self) -> int:
        return len(self._held)

    @property
    def m(self) -> int:
        return int(self._held.shape[1]) if self.ndim == 2 else 1

    @property
    def ndim(self) -> int:
        return self._held.ndim

    @property
    def entries(self) -> NDArray[Any]:
        """Read-only, as a change to a copy would be lost."""
        entries = self.to_numpy()
        entries.flags.writeable = False
        return entries

    def get_shape(self) -> tuple[int, ...]:
        return self._held.shape

    def to_numpy(self) -> NDArray[Any]:
        return self._array.copy()

    def to_list(self) -> Any:
        return self._array.tolist()

    def cast(self, dtype: Any) -> Any:
        return wrap(_converted(self._array, dtype))

    def fill(self, val: Any) -> None:
        self[...] = val

    def sum(self) -> Any:
        total = _core.sum_if_plain(self)
        return self._widened().sum().item() if total is None else total

    def min(self) -> Any:
        return np.fmin.reduce(self._array, None).item()

    def max(self) -> Any:
        return np.fmax.reduce(self._array, None).item()

    def any(self) -> bool:
        return bool(self._array.any())

    def all(self) -> bool:
        return bool(self._array.all())

    def norm_sqr(self) -> Any:
        return (self * self).sum()

    def norm(self, eps: float = 0) -> Any:
        return (self.norm_sqr() + eps) ** 0.5

    def norm_inv(self, eps: float = 0) -> Any:
        return 1 / self.norm(eps)

    def normalized(self, eps: float = 0) -> Any:
        return self / (self.norm() + eps)

    def dot(self, other: Any) -> Any:
        return self @ other

    def cross(self, other: Any) -> Any:
        other = other if isinstance(other, Matrix) else wrap(other)
        if not isinstance(other, Matrix) or not self._held.shape == other._held.shape in (
            (2,),
            (3,),
        ):
            raise ValueError("cross() takes two vectors of 2, or two of 3")
        if len(self) == 2:
            return self[0] * other[1] - self[1] * other[0]
        return (self * other.yzx - self.yzx * other).yzx

    def outer_product(self, other: Any) -> Any:
        return wrap(np.outer(self._widened(), np.asarray(other)))

    def transpose(self) -> Any:
        return wrap(self._array.T.copy())

    def trace(self) -> Any:
        if self.get_shape() != (self.n, self.n):
            raise ValueError(f"trace() takes a square matrix, not one of shape {self.get_shape()}")
        return wrap(np.trace(self._widened()))

    def determinant(self) -> Any:
        return wrap(np.linalg.det(self._widened()))

    def inverse(self) -> Any:
        return wrap(np.linalg.inv(self._widened()))

    @staticmethod
    def zero(dt: Any, n: int, m: int | None = None) -> Any:
        return types.MatrixType(n, m, dt)(0)

    @staticmethod
    def one(dt: Any, n: int, m: int | None = None) -> Any:
        return types.MatrixType(n, m, dt)(1)

    @staticmethod
    def unit(n: int, i: int, dt: Any = None) -> Any:
        if i not in range(n):
            raise IndexError(f"a vector of {n} has no component {i}")
        return Vector(np.arange(n) == i, dt or int)

    @staticmethod
    def identity(dt: Any, n: int) -> Any:
        return Matrix(np.eye(n), dt)

    @staticmethod
    def diag(dim: int, val: Any) -> Any:
        return Matrix(np.diag([val] * dim))

    @staticmethod
    def rows(rows: Any) -> Any:
        return Matrix(rows)

    @staticmethod
    def cols(cols: Any) -> Any:
        return Matrix(cols).transpose()

    @staticmethod
    def field(n: int, m: int, dtype: Any, *args: Any, **options: Any) -> "Field":
        """A field of matrices. The other arguments are those of `ti.field`."""
        return types.MatrixType(n, m, dtype).field(*args, **options)

    @staticmethod
    def ndarray(n: int, m: int, dtype: Any, *args: Any, **options: Any) -> "Ndarray":
        return types.MatrixType(n, m, dtype).ndarray(*args, **options)


class Vector(Matrix):
    """`Vector([1, 2, 3])`: a matrix with one index."""

    __slots__ = ()

    @staticmethod
    def field(n: int, dtype: Any, *args: Any, **options: Any) -> "Field":  # type: ignore[override]
        return types.MatrixType(n, None, dtype).field(*args, **options)

    @staticmethod
    def ndarray(n: int, dtype: Any, *args: Any, **options: Any) -> "Ndarray":  # type: ignore[override]
        return types.MatrixType(n, None, dtype).ndarray(*args, **options)


def construct(kind: types.MatrixType, parts: tuple[Any, ...]) -> Any:
    """What calling a type gives: its components in order, or one number for them all."""
    if (quick := _core.construct_if_plain(kind, parts)) is not None:
        return quick
    flat = np.concatenate([np.asarray(part, object).ravel() for part in parts])
    shape = kind.shape or np.shape(parts[0])
    if flat.size == 1 and np.ndim(parts[0]) == 0:
        return wrap(_converted(np.full(shape, flat[0], object).tolist(), kind.dtype))
    if flat.size != np.prod(shape):
        raise ValueError(f"the type has shape {shape}, but is given {flat.size} components")
    return wrap(_converted(flat.reshape(shape).tolist(), kind.dtype))


types._Makers.matrix = construct
_core.introduce(Vector=Vector, Matrix=Matrix)
_core.introduce(DataType=types.DataType, MatrixType=types.MatrixType, defaults=types.defaults)
