"""Lets XLA update an array where it lies, also in a `lax.scan`.

XLA copies an array before an update unless every read of the old values is sure to come first, and
only the flow of data makes it sure. Its own barriers are gone by the time that it decides.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import get_opaque_trace_state

from ..jax import XLACustomOp
from . import _indexing
from ._types import Array

# By the id of a traced array: each result that was made from it, and the trace that this is in.
_readers: dict[int, list[tuple["weakref.ref[Any]", Any]]] = {}

_wait = XLACustomOp(_indexing.wait_for, input_output_aliases={0: 0})
_take = XLACustomOp(_indexing.take_row, input_output_aliases={0: 0})


def _is_traced(array: Array) -> bool:
    """Kernels have no bf16, so such an array is copied in any case."""
    return isinstance(array, jax.core.Tracer) and array.dtype != jnp.bfloat16


def note_reads(arrays: Sequence[Array], result: Array) -> None:
    for array in filter(_is_traced, arrays if _is_traced(result) else ()):
        if id(array) not in _readers:
            _readers[id(array)] = []
            weakref.finalize(array, _readers.pop, id(array))
        _readers[id(array)].append((weakref.ref(result), get_opaque_trace_state()))


def after_reads(array: Array) -> Array:
    """The same array, as a value that depends on the operators that have read it."""
    for reader, trace in _readers.get(id(array), ()):
        if (result := reader()) is not None and trace == get_opaque_trace_state():
            (array,) = _wait(array, result, outs=[array])
    return array


def _batch_wait(arrays: Sequence[Array], axes: Sequence[Any], *, outs: Any) -> Any:
    return _wait(*arrays, outs=arrays[:1]), axes[:1]


_wait.def_batching_rule(_batch_wait)
_wait.defjvp(lambda tangent, *_, outs: [tangent], None)
_wait.def_transpose_rule(lambda cotangents, *_, outs: [*cotangents, None])


def take_row(ring: Array, row: Any) -> tuple[Array, Array]:
    """One row, and the ring with that row cleared."""
    wide = ring.astype(jnp.float32) if ring.dtype == jnp.bfloat16 else ring
    outs = wide, jax.ShapeDtypeStruct(wide.shape[1:], wide.dtype)
    rest, taken = _take(wide, row, outs=outs)
    return taken.astype(ring.dtype), rest.astype(ring.dtype)
