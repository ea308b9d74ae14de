"""Spike-timing-dependent plasticity: a spike adds a trace to the weights of its neuron's synapses.

Rows are presynaptic neurons. Only the weights that a spike reaches are changed, or clipped.
"""

import math
from typing import Any

from ._arrays import (
    Array,
    as_array,
    as_indices,
    as_scalar,
    check_shape,
    check_updatable,
    copy_of,
    is_bool,
    is_deferred,
    is_integer,
    join,
    result_type,
)
from ._forms import form_of
from ._layouts import CSC, CSR, FCN
from ._loops import COLUMNS, DATA, ROWS
from ._matrices import Matrix, csr, dense, fcn
from ._objects import stored_as
from ._products import Pair
from ._shortcuts import Job, operator


def _bounds(w_min: Any, w_max: Any, dtype: Any) -> Array:
    low = as_scalar(-math.inf if w_min is None else w_min, "w_min")
    high = as_scalar(math.inf if w_max is None else w_max, "w_max")
    if not (is_deferred(low) or is_deferred(high)) and not float(low) <= float(high):
        raise ValueError(f"w_min is {low}, which is not at most w_max, {high}")
    return join((low, high), dtype)


def _learn(
    matrix: Matrix,
    data: Any,
    spikes: Any,
    trace: Any,
    side: int,
    bounds: tuple[Any, Any],
    in_place: bool,
) -> Job:
    """The spikes are on the given side of the matrix, and the trace is on the other."""
    layout, index, data_shape, rows, columns = matrix
    data = as_array(data, "data")
    check_shape(data, data_shape, "the weights")
    if is_integer(data.dtype) or is_bool(data.dtype):
        raise TypeError(f"weights that learn must be floats, not {data.dtype}")
    spikes, trace = as_array(spikes, "the spikes"), as_array(trace, "the trace")
    check_shape(spikes, (rows if side == ROWS else columns,), "the spikes")
    check_shape(trace, (columns if side == ROWS else rows,), "the trace")
    bounded = bounds[0] is not None or bounds[1] is not None
    if bounded:
        index = *index, _bounds(*bounds, data.dtype)
    inputs = (spikes, trace, *index) if side == ROWS else (trace, spikes, *index)
    if in_place:
        check_updatable(data, inputs, "the weights")
    form = form_of(layout, DATA, side, False, bounded)
    dtype = result_type(data.dtype)
    return Job(form, inputs, data_shape, dtype, data if in_place else copy_of(data))


@operator
@stored_as(CSR)
def csr_on_pre(
    data: Any,
    indices: Any,
    indptr: Any,
    pre_spike: Any,
    post_trace: Any,
    w_min: Any = None,
    w_max: Any = None,
    *,
    shape: Pair,
    in_place: bool = False,
) -> Job:
    """For each spiking `pre`, `w[pre, post] += post_trace[post]`. Returns the new weights."""
    matrix = csr(indices, indptr, shape)
    return _learn(matrix, data, pre_spike, post_trace, ROWS, (w_min, w_max), in_place)


@operator
@stored_as(CSR)
def csr_on_post(
    data: Any,
    indices: Any,
    indptr: Any,
    pre_trace: Any,
    post_spike: Any,
    w_min: Any = None,
    w_max: Any = None,
    *,
    shape: Pair,
    in_place: bool = False,
    csc: tuple[Any, ...] | None = None,
) -> Job:
    """For each spiking `post`, `w[pre, post] += pre_trace[pre]`. Returns the new weights.

    Given what `csr_to_csc` returns as `csc`, it visits only the synapses of those that spike.
    """
    matrix, side = csr(indices, indptr, shape), COLUMNS
    if csc is not None:
        _, _, data_shape, rows, columns = matrix
        pre, starts, order = csc
        index = *csr(pre, starts, (columns, rows)).index_arrays, as_indices(order, "order")
        check_shape(index[0], data_shape, "the indices in csc")
        check_shape(index[2], data_shape, "the order in csc")
        matrix, side = Matrix(CSC, index, data_shape, columns, rows), ROWS
    return _learn(matrix, data, post_spike, pre_trace, side, (w_min, w_max), in_place)


@operator
@stored_as(FCN)
def fcn_on_pre(
    data: Any,
    indices: Any,
    pre_spike: Any,
    post_trace: Any,
    w_min: Any = None,
    w_max: Any = None,
    *,
    shape: Pair,
    in_place: bool = False,
) -> Job:
    """As `csr_on_pre`, with the storage of `fcnmv`."""
    return _learn(fcn(indices, shape), data, pre_spike, post_trace, ROWS, (w_min, w_max), in_place)


@operator
@stored_as(FCN)
def fcn_on_post(
    data: Any,
    indices: Any,
    pre_trace: Any,
    post_spike: Any,
    w_min: Any = None,
    w_max: Any = None,
    *,
    shape: Pair,
    in_place: bool = False,
) -> Job:
    """As `csr_on_post`, with the storage of `fcnmv`. It tests every synapse."""
    matrix = fcn(indices, shape)
    return _learn(matrix, data, post_spike, pre_trace, COLUMNS, (w_min, w_max), in_place)


@operator
def dense_on_pre(
    weights: Any,
    pre_spike: Any,
    post_trace: Any,
    w_min: Any = None,
    w_max: Any = None,
    *,
    in_place: bool = False,
) -> Job:
    """Adds `post_trace` to each row of `weights` that has a spike."""
    matrix = dense(as_array(weights, "weights"), False)
    return _learn(matrix, weights, pre_spike, post_trace, ROWS, (w_min, w_max), in_place)


@operator
def dense_on_post(
    weights: Any,
    pre_trace: Any,
    post_spike: Any,
    w_min: Any = None,
    w_max: Any = None,
    *,
    in_place: bool = False,
) -> Job:
    """Adds `pre_trace` to each column of `weights` that has a spike."""
    matrix = dense(as_array(weights, "weights"), True)
    return _learn(matrix, weights, post_spike, pre_trace, ROWS, (w_min, w_max), in_place)
