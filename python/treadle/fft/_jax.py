"""A transform of traced arrays: XLA's own, between the two kernels as JAX operators."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import types
from .._core import Kernel
from ..jax import XLACustomOp
from . import _arrays, _kernels
from ._job import Job


def _stand_in(value: Any) -> Any:
    """Takes a JAX array's place while the call is checked. One with no axes is a number."""
    if not isinstance(value, jax.Array):
        return value
    zero = np.zeros((), value.dtype)
    return np.broadcast_to(zero, value.shape) if value.shape else zero[()]


def _as_pairs(array: Any) -> Any:
    return jnp.stack([array.real, array.imag], -1) if jnp.iscomplexobj(array) else array


def _as_complex(pairs: Any) -> Any:
    return jax.lax.complex(pairs[..., 0], pairs[..., 1])


def _precision(asked: Any) -> Any:
    if jax.dtypes.canonicalize_dtype(float) == np.float64:
        return asked
    if asked is not None and types.resolve(asked) is types.f64:
        raise ValueError("a traced transform in f64 needs jax_enable_x64")
    return asked or types.f32


@functools.lru_cache(64)
def _operator(kernel: Kernel, written: int) -> XLACustomOp:
    return XLACustomOp(kernel, input_output_aliases={written: 0})


def _run_end(job: Job, side: int, arrays: Sequence[Any], extras: Sequence[Any], **more: Any) -> Any:
    """`arrays` are the port and the caller's array, of which side 0 writes the first."""
    inputs = list(arrays)
    for name, value in zip(_kernels.extra_names(job.ends[side]), extras, strict=True):
        if isinstance(value, jax.Array | np.ndarray):
            inputs.append(_as_pairs(value))
        else:
            more[name] = _arrays.extra(value)[1]
    return _operator(job.kernels()[side], side)(*inputs, outs=[arrays[side]], first=0, **more)[0]


def _load(job: Job, x: Any, extras: Sequence[Any]) -> Any:
    """The rows to transform."""
    end, dtype = job.ends[0], job.precision.dtype
    if end.callback is None:
        rows = jnp.moveaxis(x, end.axis, -1).reshape(job.rows, x.shape[end.axis])
        return rows.astype(_arrays.COMPLEX[job.precision] if end.complex_port else dtype)
    arrays = jnp.zeros(job.port_shape(0, job.rows), dtype), _as_pairs(x)
    port = _run_end(job, 0, arrays, extras, length=job.length)
    return _as_complex(port) if end.complex_port else port


def _store(job: Job, rows: Any, like: Any, extras: Sequence[Any]) -> Any:
    end = job.ends[1]
    if end.callback is None:
        last = np.moveaxis(like, end.axis, -1)
        return jnp.moveaxis(rows.reshape(last.shape), -1, end.axis)
    arrays = _as_pairs(rows), jnp.zeros_like(_arrays.as_pairs(like))
    result = _run_end(job, 1, arrays, extras, scale=1.0)
    return _as_complex(result) if end.complex_array else result


def run(transform: Any, x: Any, n: Any, axis: Any, norm: Any, options: dict[str, Any]) -> Any:
    if options.get("out") is not None:
        raise TypeError(
            "a traced transform takes no out, since JAX changes no array; use its result"
        )
    x, extras = jnp.asarray(x), [options.get(name, ()) for name in _arrays.EXTRAS]
    checked = options | {"precision": _precision(options.get("precision"))}
    for name, values in zip(_arrays.EXTRAS, extras, strict=True):
        checked[name] = list(map(_stand_in, values)) if isinstance(values, tuple | list) else values
    job, like = transform._prepare(np.asarray(_stand_in(x)), n, axis, norm, **checked)
    if like is None:
        raise TypeError(
            "in a traced transform store must return a value, since JAX changes no array"
        )
    rows = getattr(jnp.fft, transform.__name__)(_load(job, x, extras[0]), job.length, -1, norm)
    return _store(job, rows, like, extras[1])
