"""Products with stored matrices. docs/brain.md has the conventions that they share."""

from typing import Any

from ._arrays import Array, as_array
from ._layouts import FCN
from ._matrices import coo, csr, dense, fcn, multiply
from ._objects import from_structure, parts_of, stored_as
from ._shortcuts import Job, operator

Pair = tuple[int, int]


@operator
def _product_of_parts(
    layout: int,
    first: Array,
    second: Array,
    shape: Pair,
    data: Any,
    vector: Any,
    ndim: int,
    of_events: bool,
    transpose: bool,
    add_to: Any,
) -> Job:
    matrix = from_structure(layout, first, second, shape)
    return multiply(matrix, data, vector, ndim, of_events, transpose, add_to)


def _product_of_object(
    matrix: Any,
    operands: tuple[Any, Any],
    shape: Any,
    ndim: int,
    events: bool,
    transpose: bool,
    add_to: Any,
) -> Array:
    """The operand came second, or else by its name. Only a call with arrays can be repeated."""
    parts = parts_of(matrix, shape)
    x, transpose = operands[operands[0] is None], bool(transpose) != parts.is_transpose
    return _product_of_parts(*parts.structure(), parts.data, x, ndim, events, transpose, add_to)


@operator
def csrmv(
    data: Any,
    indices: Any = None,
    indptr: Any = None,
    vector: Any = None,
    *,
    shape: Pair | None = None,
    transpose: bool = False,
    add_to: Any = None,
) -> Job | Array:
    """`W @ vector`, or `W.T @ vector`. A matrix object may stand for the first three arguments."""
    if indptr is None:
        return _product_of_object(data, (indices, vector), shape, 1, False, transpose, add_to)
    return multiply(csr(indices, indptr, shape), data, vector, 1, False, transpose, add_to)


@operator
def csrmm(
    data: Any,
    indices: Any = None,
    indptr: Any = None,
    matrix: Any = None,
    *,
    shape: Pair | None = None,
    transpose: bool = False,
    add_to: Any = None,
) -> Job | Array:
    """As `csrmv`, for each column of `matrix`."""
    if indptr is None:
        return _product_of_object(data, (indices, matrix), shape, 2, False, transpose, add_to)
    return multiply(csr(indices, indptr, shape), data, matrix, 2, False, transpose, add_to)


@operator
def event_csrmv(
    data: Any,
    indices: Any = None,
    indptr: Any = None,
    events: Any = None,
    *,
    shape: Pair | None = None,
    transpose: bool = False,
    add_to: Any = None,
) -> Job | Array:
    """As `csrmv`, but whatever is not zero counts as 1. `transpose` skips silent rows."""
    if indptr is None:
        return _product_of_object(data, (indices, events), shape, 1, True, transpose, add_to)
    return multiply(csr(indices, indptr, shape), data, events, 1, True, transpose, add_to)


@operator
def event_csrmm(
    data: Any,
    indices: Any = None,
    indptr: Any = None,
    matrix: Any = None,
    *,
    shape: Pair | None = None,
    transpose: bool = False,
    add_to: Any = None,
) -> Job | Array:
    """As `event_csrmv`, for each column of `matrix`."""
    if indptr is None:
        return _product_of_object(data, (indices, matrix), shape, 2, True, transpose, add_to)
    return multiply(csr(indices, indptr, shape), data, matrix, 2, True, transpose, add_to)


@operator
def coomv(
    data: Any,
    row: Any = None,
    col: Any = None,
    vector: Any = None,
    *,
    shape: Pair | None = None,
    rows_sorted: bool = False,
    cols_sorted: bool = False,
    transpose: bool = False,
    method: str = "cusparse",
    add_to: Any = None,
) -> Job | Array:
    """As `csrmv`, for entries in any order. `method` and the `_sorted` hints have no effect."""
    if col is None:
        return _product_of_object(data, (row, vector), shape, 1, False, transpose, add_to)
    return multiply(coo(row, col, shape), data, vector, 1, False, transpose, add_to)


@operator
@stored_as(FCN)
def fcnmv(
    data: Any,
    indices: Any,
    vector: Any,
    *,
    shape: Pair,
    transpose: bool = False,
    add_to: Any = None,
) -> Job:
    """As `csrmv`, with a fixed number of entries in each row: `indices` is `(rows, k)`."""
    return multiply(fcn(indices, shape), data, vector, 1, False, transpose, add_to)


@operator
@stored_as(FCN)
def fcnmm(
    data: Any,
    indices: Any,
    matrix: Any,
    *,
    shape: Pair,
    transpose: bool = False,
    add_to: Any = None,
) -> Job:
    """As `fcnmv`, for each column of `matrix`."""
    return multiply(fcn(indices, shape), data, matrix, 2, False, transpose, add_to)


@operator
@stored_as(FCN)
def event_fcnmv(
    data: Any,
    indices: Any,
    events: Any,
    *,
    shape: Pair,
    transpose: bool = False,
    add_to: Any = None,
) -> Job:
    """As `event_csrmv`, with the storage of `fcnmv`."""
    return multiply(fcn(indices, shape), data, events, 1, True, transpose, add_to)


@operator
@stored_as(FCN)
def event_fcnmm(
    data: Any,
    indices: Any,
    matrix: Any,
    *,
    shape: Pair,
    transpose: bool = False,
    add_to: Any = None,
) -> Job:
    """As `event_fcnmv`, for each column of `matrix`."""
    return multiply(fcn(indices, shape), data, matrix, 2, True, transpose, add_to)


@operator
def event_densemv(weights: Any, events: Any, *, transpose: bool = False, add_to: Any = None) -> Job:
    """The sum of the columns of `weights` that have an event, or with `transpose` of the rows."""
    weights = as_array(weights, "weights")
    return multiply(dense(weights, not transpose), weights, events, 1, True, True, add_to)


@operator
def event_densemm(weights: Any, matrix: Any, *, transpose: bool = False, add_to: Any = None) -> Job:
    """As `event_densemv`, for each column of `matrix`."""
    weights = as_array(weights, "weights")
    return multiply(dense(weights, not transpose), weights, matrix, 2, True, True, add_to)
