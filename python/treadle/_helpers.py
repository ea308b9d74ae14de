"""All that the extension calls in Python, by name, through tr_call_helper."""

from typing import Any

import numpy as np

from . import (
    _adapting,
    _autotune,
    _copies,
    _dlpack,
    _function,
    _guards,
    _hiding,
    _host,
    _partners,
    _pickled_kernels,
    _signature,
    _tape,
    _templates,
    _traced,
    _values,
    _watching,
)
from ._core import Kernel, View
from ._schedule import Schedule
from ._storage import Array
from ._tables import Table

Host, host_for_body = _host.Host, _hiding.HidingHost
are_same, as_python_sees = _guards.are_same, _values.as_python_sees
refuse_access = _watching.refuse_access
current_stream = _dlpack.current_stream
bind_kernel, watch_templates = _function.BoundKernel, _templates.watch
may_come_back = _templates.may_come_back
split_arguments, join_results = _signature.split_arguments, _signature.join_results
reduce_kernel = _pickled_kernels.reduce_kernel
adapt, with_elements = _adapting.adapt, _adapting.with_elements
Adjoint, constant_places = _partners.Adjoint, _partners.constant_places
default_memory_limit = _tape.default_memory_limit
view_of_member = _partners.view_of_member
is_open, device_memory = _copies.is_open, _copies.device_memory
copy_on_device, differ_on_device = _copies.copy_on_device, _copies.differ_on_device
range_of = _values.range_of
type_with_code, builtin_named = _values.type_with_code, _values.builtin_named
matrix_of, matrix_type_of = _values.matrix_of, _values.matrix_type_of


def as_array(value: Any) -> View | np.ndarray[Any, Any] | None:
    """A view of an argument's own memory, never a copy."""
    if isinstance(value, Array | Table):
        return value._storage
    if isinstance(value, np.generic):
        return None
    if hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__"):
        return _traced.untraced(_dlpack.borrow, value)
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return None


def as_argument(value: Any, kernel: str, name: str) -> View | np.ndarray[Any, Any] | None:
    try:
        return as_array(value)
    except BufferError as error:
        raise BufferError(f"{kernel}(): argument '{name}' cannot be used: {error}") from None


def describe_argument(value: Any) -> str:
    if isinstance(value, np.ma.MaskedArray):
        return "a masked array; pass its .data or .filled()"
    if isinstance(value, np.ndarray):
        return f"a {value.ndim}-D array of {value.dtype}"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    name = type(value).__name__
    if name.endswith("Tracer"):
        return "a value that JAX is tracing; call the kernel through treadle.jax.XLACustomOp"
    if isinstance(value, int | float | np.number):
        return f"the {name} {value}"
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def write(text: bytes) -> None:
    print(text.decode(errors="replace"), end="")


def inspect(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> str:
    keywords = dict(keywords or {})
    return kernel._show(str(keywords.pop("stage", "ir")), *args, **keywords)


def schedule(kernel: Kernel, text: Any) -> Schedule:
    return Schedule(kernel, text)


def autotune(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Kernel:
    return _autotune.autotune(kernel, *args, **(keywords or {}))


def explain(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> str:
    return kernel._show(None, *args, **(keywords or {}))
