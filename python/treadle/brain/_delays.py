"""Delivery of spikes through synapses that each have their own delay."""

from typing import Any

import numpy as np

import treadle as ti

from .._traced import as_one_node
from ._arrays import (
    Array,
    as_array,
    as_indices,
    as_integer,
    as_shape,
    check_holds,
    check_shape,
    is_jax,
    is_tensor,
    join,
    per_synapse,
    result_type,
)
from ._forms import form_of
from ._layouts import CSR, DELAYED
from ._loops import COLUMNS, ROWS
from ._matrices import as_weights, csr
from ._objects import stored_as
from ._products import Pair
from ._shortcuts import Job, operator


def _as_ring(pending: Any, columns: int) -> Array:
    if isinstance(pending, ti.Ndarray):
        raise TypeError("pending must be a NumPy or JAX array, or a tensor")
    pending = as_array(pending, "pending")
    if pending.shape[1:] != (columns,) or not pending.shape[0]:
        raise ValueError(
            f"pending must have shape (longest delay + 1, {columns}), not {pending.shape}"
        )
    return pending


@operator
def _send(
    data: Any,
    indices: Any,
    indptr: Any,
    delays: Any,
    events: Any,
    pending: Any,
    now: Any,
    shape: Any,
) -> Job:
    """`now` is a row of the ring, so the calls repeat with each turn of it."""
    _, index, data_shape, rows, _ = csr(indices, indptr, shape)
    delays = per_synapse(as_array(delays, "delays"), data_shape, "delays")
    delays = as_indices(delays, "delays", len(delays.shape))
    events = as_array(events, "events")
    check_shape(events, (rows,), "events")
    data = as_weights(data, data_shape, pending)
    check_holds(pending.dtype, result_type(data.dtype), "pending")
    inputs = data, events, *index, delays, join((now, len(pending)), np.int32)
    return Job(form_of(DELAYED, COLUMNS, ROWS), inputs, pending.shape, pending.dtype, pending)


@as_one_node
@stored_as(CSR)
def delayed_event_csrmv(
    data: Any,
    indices: Any,
    indptr: Any,
    delays: Any,
    events: Any,
    pending: Any,
    step: Any,
    *,
    shape: Pair,
) -> tuple[Array, Array]:
    """`W.T @ events`, where each synapse's share arrives after its delay, counted in steps.

    Call it once for each `step`. `pending` holds what is on its way, and starts as zeros of shape
    `(longest delay + 1, columns)`. Returns what arrives now, and the `pending` for the next call,
    which for NumPy and PyTorch is the same array.
    """
    pending = _as_ring(pending, as_shape(shape)[1])
    now = as_integer(step, "step") % len(pending)
    pending = _send(data, indices, indptr, delays, events, pending, now, shape)
    if is_jax(pending):
        from ._in_place import take_row

        return take_row(pending, now)
    if is_tensor(pending):
        row = now.reshape(1) if is_tensor(now) else slice(now, now + 1)  # It may be traced.
        arrived, pending[row] = pending[row][0].clone(), 0
        return arrived, pending
    arrived = pending[now].copy()
    pending[now] = 0
    return arrived, pending
