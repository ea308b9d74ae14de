"""Conversions between the formats of a matrix."""

from typing import Any

import numpy as np

from .._core import on_gpu
from .._traced import as_one_node
from . import _indexing
from ._arrays import Array, DType, as_dtype, as_indices, as_shape, launch, result_type
from ._forms import fitted, form_of
from ._loops import COLUMNS, ROWS
from ._matrices import Matrix, as_weights, coo, csr
from ._objects import from_structure, parts_of
from ._products import Pair
from ._shortcuts import Job, operator


def _index_type(largest: int, beside: Array) -> DType:
    is_wide = largest >= 2**31 or as_dtype(beside.dtype).itemsize == 8
    return np.dtype(np.int64 if is_wide else np.int32)


def _sort(keys: Array, values: Array, limit: int) -> list[Array]:
    """The values in order of their keys, where each key starts, and where each value came from."""
    dtype = _index_type(keys.shape[0], keys)
    outs = (values.shape, values.dtype), ((limit + 1,), dtype), (keys.shape, dtype)
    return launch(_indexing.sort_by_key, (keys, values), *outs)


@as_one_node
def coo_to_csr(
    pre_ids: Any, post_ids: Any, *, num_row: int, return_order: bool = False
) -> tuple[Array, ...]:
    """Gives `(indices, indptr)`. With `return_order`, also an `order` for `data[order]`."""
    _, (row, col), _, rows, _ = coo(pre_ids, post_ids, (num_row, 0))
    return tuple(_sort(row, col, rows)[: 3 if return_order else 2])


@as_one_node
def csr_to_coo(indices: Any, indptr: Any) -> tuple[Array, Array]:
    """Gives `(row, col)`."""
    indices, indptr = as_indices(indices, "indices"), as_indices(indptr, "indptr")
    out = indices.shape, _index_type(indptr.shape[0], indices)
    return launch(_indexing.list_rows, (indices, indptr), out)[0], indices


@as_one_node
def csr_to_csc(indices: Any, indptr: Any, *, shape: Pair) -> tuple[Array, ...]:
    """Gives the transpose's `(indices, indptr, order)`. Its weights are `data[order]`."""
    row, col = csr_to_coo(*csr(indices, indptr, shape).index_arrays)
    return tuple(_sort(col, row, as_shape(shape)[1]))


def to_dense(matrix: Matrix, data: Any) -> Job:
    layout, index, data_shape, rows, columns = matrix
    every_row = np.ones(rows, bool)
    data = as_weights(data, data_shape, every_row)
    inputs = data, every_row, *index
    form = fitted(form_of(layout, COLUMNS, ROWS, spread=True), inputs, not on_gpu())
    return Job(form, inputs, (rows, columns), result_type(data.dtype), None, constant=every_row)


@operator
def _parts_to_dense(data: Any, layout: int, first: Array, second: Array, shape: Pair) -> Job:
    return to_dense(from_structure(layout, first, second, shape), data)


@operator
def csr_to_dense(
    data: Any, indices: Any = None, indptr: Any = None, *, shape: Pair | None = None
) -> Job | Array:
    """Duplicate entries add up. A matrix object may stand for the three arrays."""
    if indptr is not None:
        return to_dense(csr(indices, indptr, shape), data)
    parts = parts_of(data, shape)
    full = _parts_to_dense(parts.data, *parts.structure())
    return full.T if parts.is_transpose else full
