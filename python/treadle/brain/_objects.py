"""The matrices of SciPy and of brainevent, as the arrays that they hold."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ._arrays import Array, as_shape, class_name
from ._layouts import COO, CSR, FCN
from ._matrices import Matrix, coo, csr, fcn
from ._units import with_units

# The layout of each kind of matrix, and whether that describes its transpose.
OF_SCIPY = {"csr": (CSR, False), "csc": (CSR, True), "coo": (COO, False)}
OF_BRAINEVENT = {
    "CSR": (CSR, False),
    "CSC": (CSR, True),
    "FixedNumPerPre": (FCN, False),
    "FixedNumPerPost": (FCN, True),
}
LAYOUTS = CSR, COO, FCN
DESCRIPTIONS = {CSR: "a matrix in CSR form", FCN: "brainevent's FixedNumPerPre"}


class Parts(NamedTuple):
    layout: Any
    is_transpose: bool
    data: Array
    index_arrays: tuple[Array, ...]
    shape: tuple[int, int]  # Of the matrix that the arrays describe.

    def structure(self) -> tuple[int, Array, Array, tuple[int, int]]:
        """The arguments of `from_structure`: only numbers and arrays, as a repeated call needs."""
        return LAYOUTS.index(self.layout), self.index_arrays[0], self.index_arrays[-1], self.shape


def from_structure(number: int, first: Array, second: Array, shape: Any) -> Matrix:
    if LAYOUTS[number] is FCN:
        return fcn(first, shape)
    return (coo if LAYOUTS[number] is COO else csr)(first, second, shape)


def _is_matrix(value: Any) -> bool:
    return hasattr(value, "todense")


def _kind_of(matrix: Any) -> tuple[Any, bool] | None:
    for kind in type(matrix).__mro__:
        if kind.__module__.startswith("scipy.sparse"):
            return OF_SCIPY.get(matrix.format)
        if kind.__module__.startswith("brainevent"):
            return OF_BRAINEVENT.get(kind.__name__)
    return None


def parts_of(matrix: Any, shape: Any) -> Parts:
    if (kind := _kind_of(matrix)) is None and type(matrix).__module__.startswith("scipy.sparse"):
        kind = _kind_of(matrix := matrix.tocsr())
    if kind is None:
        raise TypeError(
            f"a {class_name(matrix)} cannot stand for a matrix's arrays; give those arrays, a "
            f"SciPy matrix, or one of brainevent's {', '.join(OF_BRAINEVENT)}"
        )
    if shape is not None and as_shape(shape) != tuple(matrix.shape):
        raise ValueError(f"shape is {shape}, but the matrix has shape {matrix.shape}")
    layout, is_transpose = kind
    index = tuple([getattr(matrix, name) for name in layout.index_names])
    return Parts(layout, is_transpose, matrix.data, index, matrix.shape[:: 1 - 2 * is_transpose])


def stored_as(layout: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Lets a matrix stand for the leading arrays and `shape`. It is never converted, since other
    arguments, or the result, may be in the order of its weights."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        of_arrays = with_units(function)

        @functools.wraps(function)
        def call(*args: Any, **named: Any) -> Any:
            if not args or not _is_matrix(args[0]):
                return of_arrays(*args, **named)
            if _kind_of(args[0]) != (layout, False):
                raise TypeError(
                    f"{function.__name__}() takes a matrix's arrays or {DESCRIPTIONS[layout]}, "
                    f"not a {class_name(args[0])}"
                )
            _, _, data, index, shape = parts_of(args[0], named.pop("shape", None))
            return of_arrays(data, *index, *args[1:], shape=shape, **named)

        return call

    return decorate
