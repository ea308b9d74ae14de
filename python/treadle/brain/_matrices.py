"""Checks a matrix's arrays against its shape, and multiplies by it.

Only shapes and types are looked at here. The kernels check the values, as they use them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from .._core import on_gpu
from . import _layouts
from ._arrays import (
    Array,
    Shape,
    as_array,
    as_dtype,
    as_indices,
    as_shape,
    check_holds,
    check_shape,
    check_updatable,
    is_bool,
    is_integer,
    per_synapse,
    result_type,
)
from ._forms import fitted, form_of
from ._loops import COLUMNS, ROWS
from ._shortcuts import Job


class Matrix(NamedTuple):
    layout: Any
    index_arrays: tuple[Array, ...]
    data_shape: Shape
    rows: int
    columns: int


def csr(indices: Any, indptr: Any, shape: Any) -> Matrix:
    indices, indptr = as_indices(indices, "indices"), as_indices(indptr, "indptr")
    rows, columns = as_shape(shape)
    if indptr.shape[0] != rows + 1:
        raise ValueError(f"indptr has {indptr.shape[0]} elements, but {rows} rows need {rows + 1}")
    return Matrix(_layouts.CSR, (indices, indptr), indices.shape, rows, columns)


def coo(row: Any, col: Any, shape: Any) -> Matrix:
    row, col = as_indices(row, "row"), as_indices(col, "col")
    check_shape(col, row.shape, "col")
    return Matrix(_layouts.COO, (row, col), row.shape, *as_shape(shape))


def fcn(indices: Any, shape: Any) -> Matrix:
    indices = as_indices(indices, "indices", 2)
    rows, columns = as_shape(shape)
    if indices.shape[0] != rows:
        raise ValueError(f"indices has {indices.shape[0]} rows, but the matrix has {rows}")
    return Matrix(_layouts.FCN, (indices,), indices.shape, rows, columns)


def dense(data: Array, transposed: bool) -> Matrix:
    if len(data.shape) != 2:
        raise ValueError(f"the weights must be 2-D, but their shape is {data.shape}")
    rows, columns = data.shape
    if transposed:
        return Matrix(_layouts.TRANSPOSED_DENSE, (), data.shape, columns, rows)
    return Matrix(_layouts.DENSE, (), data.shape, rows, columns)


def as_weights(data: Any, shape: Shape, beside: Array) -> Array:
    """A Python number takes the type of an array of floats beside it."""
    is_float = not (is_bool(beside.dtype) or is_integer(beside.dtype))
    if type(data) is float or type(data) is int:
        return np.array(data, as_dtype(beside.dtype) if is_float else None)
    if is_float and getattr(data, "weak_type", False) and is_integer(data.dtype):
        data = data * 1.0  # It was a Python integer before `jit`. Integers have no gradient.
    return per_synapse(as_array(data, "data"), shape, "data")


def multiply(
    matrix: Matrix, data: Any, x: Any, ndim: int, events: bool, transpose: bool, add_to: Any
) -> Job:
    """`x` has `ndim` axes. A second axis is a batch."""
    layout, index, data_shape, rows, columns = matrix
    x = as_array(x, "the operand")
    side, other, taken, given = (
        (ROWS, COLUMNS, rows, columns) if transpose else (COLUMNS, ROWS, columns, rows)
    )
    if len(x.shape) != ndim or x.shape[0] != taken:
        wanted = f"({taken},)" if ndim == 1 else f"({taken}, batch)"
        raise ValueError(f"the operand must have shape {wanted} for this matrix, not {x.shape}")
    shape: Shape = (given,)
    if ndim == 2:
        shape = given, x.shape[1]
        x = np.ascontiguousarray(x) if type(x) is ndarray else x
    if add_to is not None:
        add_to = as_array(add_to, "add_to")
        check_shape(add_to, shape, "add_to")
    data = as_weights(data, data_shape, x if add_to is None else add_to)
    events = events or is_bool(x.dtype)
    dtype = result_type(data.dtype) if events else result_type(data.dtype, x.dtype)
    if add_to is not None:
        check_holds(add_to.dtype, dtype, "add_to")
        check_updatable(add_to, (data, x, *index), "add_to")
    form, inputs = form_of(layout, other, side if events else None), (data, x, *index)
    return Job(fitted(form, inputs, not on_gpu()), inputs, shape, dtype, add_to)
