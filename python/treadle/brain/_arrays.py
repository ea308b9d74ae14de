"""Takes arrays from NumPy, JAX, PyTorch or treadle, and runs kernels on whichever they are."""

import functools
import importlib
import operator
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy import ndarray

import treadle as ti

from .._dlpack import note_write
from .._partners import require_constant
from ._forms import Form
from ._loops import DATA
from ._types import Array as Array
from ._types import DType as DType
from ._types import Shape as Shape


def is_jax(value: object) -> bool:
    jax = sys.modules.get("jax")  # No JAX array can exist before JAX is imported.
    return type(value) is not ndarray and jax is not None and isinstance(value, jax.Array)


def is_tensor(value: object) -> bool:
    torch = None if type(value) is ndarray else sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


@functools.cache
def _for_tensors() -> Any:
    return importlib.import_module("._torch", __package__)


def is_deferred(value: object) -> bool:
    """Whether its elements may not be known yet, or must not leave their library."""
    return is_jax(value) or (is_tensor(value) and not _for_tensors().are_plain([value]))


@functools.cache
def as_dtype(dtype: Any) -> DType:
    """NumPy has no bf16, so that of a tensor counts as the f32 in which it is computed."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.").replace("bfloat16", "float32")
    known: DType = np.dtype(dtype)
    return known


def converted(array: Array, dtype: Any) -> Array:
    return array.to(_for_tensors().torch_type(dtype)) if is_tensor(array) else array.astype(dtype)


def copy_of(array: Array) -> Array:
    """One that can be updated, and leave the original as it is."""
    if isinstance(array, ti.Ndarray):
        copy = ti.ndarray(array.dtype, array.shape)
        copy.copy_from(array)
        return copy
    return array if is_jax(array) else array.clone() if is_tensor(array) else array.copy()


def join(numbers: Sequence[Any], dtype: Any) -> Array:
    """A few numbers as one array. Any of them may be traced."""
    dtype = as_dtype(dtype)
    if any(map(is_tensor, numbers)):
        return _for_tensors().join(numbers, dtype)
    if not any(map(is_jax, numbers)):
        return np.array(numbers, dtype)
    jax = sys.modules["jax"]
    return jax.numpy.array(numbers, jax.dtypes.canonicalize_dtype(dtype))


class HasUnitsError(TypeError):
    """An argument is a quantity, where plain numbers are needed."""


def class_name(value: Any) -> str:
    return f"{type(value).__module__.partition('.')[0]} {type(value).__name__}"


def _check_plain(value: Any, name: str) -> None:
    """NumPy would drop some libraries' units, and read brainevent's events one by one."""
    holder = value if isinstance(value, ndarray) else type(value)
    if any(hasattr(holder, each) for each in ("unit", "units", "dimensions")):
        raise HasUnitsError(
            f"{name} is a {class_name(value)}, but must be plain numbers; only weights, operands "
            "and what they add to may have units, and only those of brainunit"
        )
    if type(value).__module__.startswith("brainevent"):
        raise TypeError(
            f"{name} must be an array, not a {class_name(value)}; of brainevent's events only a "
            "BinaryArray of bools is taken, so pass the array inside it"
        )


def as_array(value: Any, name: str) -> Array:
    if type(value) is ndarray or is_jax(value) or is_tensor(value):
        return value
    require_constant(value, name)  # A Tape would see no slope in events, nor in a new result.
    if isinstance(value, ti.Ndarray):
        return value
    if hasattr(value, "__jax_array__"):
        return as_array(value.__jax_array__(), name)
    if type(value).__name__ == "BinaryArray" and is_bool(value.dtype):
        return as_array(value.value, name)
    if type(value) not in (int, float):
        _check_plain(value, name)
    array = np.asanyarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must be an array of numbers, not {type(value).__name__}")
    return array


def as_indices(value: Any, name: str, ndim: int = 1) -> Array:
    array = as_array(value, name)
    if len(array.shape) != ndim:
        raise ValueError(f"{name} must be {ndim}-D, but its shape is {array.shape}")
    if not is_integer(array.dtype):
        if 0 in array.shape:  # An empty list has become an array of floats.
            return np.zeros(array.shape, np.int32)
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    return array


def as_shape(shape: Any) -> tuple[int, int]:
    try:
        rows, columns = shape
        rows, columns = operator.index(rows), operator.index(columns)
    except (TypeError, ValueError):
        raise TypeError(f"shape must be a pair of integers, not {shape!r}") from None
    if rows < 0 or columns < 0:
        raise ValueError(f"shape cannot be negative, but it is {shape}")
    return rows, columns


def as_scalar(value: Any, name: str) -> Array:
    array = as_array(value, name)
    if array.shape == ():
        return array
    if array.shape.count(1) != len(array.shape):
        raise ValueError(f"{name} must be one number, but its shape is {array.shape}")
    return (array.to_numpy() if isinstance(array, ti.Ndarray) else array).reshape(())


def as_integer(value: Any, name: str) -> Any:
    """A Python integer, unless it is deferred."""
    if type(value) is int:
        return value
    array = as_scalar(value, name)
    if not is_integer(array.dtype):
        raise TypeError(f"{name} must be an integer, not {array.dtype}")
    return array if is_deferred(array) else int(array[()])


def per_synapse(array: Array, shape: Shape, name: str) -> Array:
    """One element for each synapse, or else one for all, which is then given no axes."""
    if array.shape == shape or array.shape == ():
        return array
    if array.shape.count(1) == len(array.shape):
        return as_scalar(array, name)
    raise ValueError(f"{name} must have one element or shape {shape}, not {array.shape}")


def check_shape(array: Array, shape: Shape, name: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape} for this matrix, not {array.shape}")


@functools.cache
def is_integer(dtype: Any) -> bool:
    return as_dtype(dtype).kind in "iu"


@functools.cache
def is_bool(dtype: Any) -> bool:
    return bool(as_dtype(dtype).kind == "b")


@functools.cache
def result_type(*dtypes: Any) -> DType:
    """A float prevails over an integer of any size, as in JAX and in kernels."""
    known = [as_dtype(dtype) for dtype in dtypes]
    if any(dtype.kind == "c" for dtype in known):
        raise TypeError("complex numbers are not supported")
    floats = [dtype for dtype in known if dtype.kind not in "biu"]
    result = np.result_type(*floats or known)
    return np.dtype(np.float32) if result.kind == "b" else result


@functools.cache
def check_holds(target: Any, dtype: Any, name: str) -> None:
    if is_bool(target) or (is_integer(target) and not is_integer(dtype)):
        raise TypeError(f"{name} holds {target}, so values of {dtype} cannot be added to it")


def check_updatable(target: Array, inputs: Sequence[Array], name: str) -> None:
    """JAX would return a new array, and the caller would go on with the old one."""
    if not is_jax(target) and any(map(is_jax, inputs)):
        raise TypeError(
            f"{name} cannot be updated in place, since another argument is a JAX array; "
            "pass a JAX array, and use the result"
        )


def zeros_beside(arrays: Sequence[Array], shape: Shape, dtype: DType) -> Array:
    if any(isinstance(array, ti.Ndarray) for array in arrays):
        return ti.ndarray(dtype, shape)
    return np.zeros(shape, dtype)


def reword(error: BaseException) -> NoReturn:
    """A kernel's failure, as a fault in the caller's arguments."""
    if isinstance(error, AssertionError):
        raise ValueError(str(error)) from None
    if isinstance(error, IndexError):
        raise IndexError(f"the matrix is malformed: {error}") from None
    raise error


def call(kernel: ti.Kernel, arguments: Sequence[Array]) -> None:
    try:
        kernel(*arguments)
    except (AssertionError, IndexError) as error:
        reword(error)


def launch(kernel: ti.Kernel, inputs: Sequence[Array], *outs: tuple[Shape, Any]) -> list[Array]:
    """Runs a kernel whose last parameters are new arrays of zeros, of these shapes and types."""
    if any(map(is_jax, inputs)):
        from . import _jax

        return _jax.launch(kernel, inputs, outs)
    if any(map(is_tensor, inputs)):
        return list(_for_tensors().launch(kernel, inputs, outs))
    results = [zeros_beside(inputs, shape, np.dtype(dtype)) for shape, dtype in outs]
    call(kernel, (*inputs, *results))
    return results


def _in_single_precision(
    form: Form, inputs: Sequence[Array], shape: Shape, dtype: DType, base: Array
) -> Array:
    """In f16, a sum of ones would stop at 2048."""
    is_numpy = isinstance(base, ndarray)
    wide = (base if is_numpy else base.to_numpy()).astype(np.float32)
    evaluate(form, inputs, shape, dtype, wide)
    if is_numpy:
        base[...] = wide
    else:
        base.from_numpy(wide.astype(np.float16))
    return base


def _on_tensors(
    form: Form, inputs: Sequence[Array], shape: Shape, dtype: DType, base: Array
) -> Array:
    """NumPy's way is quicker, and updates `base` with no copy."""
    tensors = _for_tensors()
    if not tensors.are_plain((base, *inputs)):
        return tensors.evaluate(form, inputs, shape, dtype, base)
    result = evaluate(form, list(map(tensors.viewed, inputs)), shape, dtype, tensors.viewed(base))
    return tensors.from_view(result) if base is None else base


def evaluate(form: Form, inputs: Sequence[Array], shape: Shape, dtype: DType, base: Array) -> Array:
    """Adds a form's result to `base`, or else to zeros. Only JAX leaves `base` as it was."""
    if any(map(is_jax, (base, *inputs))):
        from . import _jax

        return _jax.evaluate(form, inputs, shape, dtype, base)
    if any(map(is_tensor, (base, *inputs))):
        return _on_tensors(form, inputs, shape, dtype, base)
    is_given = base is not None
    if is_given:
        note_write(base)
    else:
        base = zeros_beside(inputs, shape, dtype)
    if base.dtype in (np.float16, ti.f16) and not (is_given and form.result == DATA):
        return _in_single_precision(form, inputs, shape, dtype, base)
    inputs = [apart_from(base, array) for array in inputs] if is_given else inputs
    call(form.kernel, (*inputs, base))
    return base


def apart_from(base: Array, array: Array) -> Array:
    """An operand must not change while the kernel adds to `base`."""
    if isinstance(base, ndarray) and isinstance(array, ndarray):
        return array.copy() if np.may_share_memory(base, array) else array
    return array.to_numpy() if array is base else array
