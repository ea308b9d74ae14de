"""Arrays and other arguments as kernels take them, in which a complex number is a vector of 2."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, _dlpack, types
from .._field import Field
from .._ndarray import Ndarray
from .._partners import require_constant
from .._storage import Shape, zeros

COMPLEX = {types.f32: np.complex64, types.f64: np.complex128}
EXTRAS = "load_args", "store_args"
SCALARS = frozenset(each.dtype for each in types.ALL)


class Operand(NamedTuple):
    argument: Any  # A NumPy array or a view.
    shape: Shape
    dtype: np.dtype[Any]  # Of its scalars.
    is_complex: bool


class TracedError(TypeError):
    """An array has no values yet, since JAX is tracing it."""


def is_traced(value: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.core.Tracer)


def as_pairs(array: NDArray[Any]) -> NDArray[Any]:
    """A view with a last axis for the two parts of a complex number. A real array is unchanged."""
    return array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array


def operand(array: Any, name: str) -> Operand:
    if isinstance(array, np.ndarray):
        pairs = as_pairs(array)
        if pairs.dtype not in SCALARS:
            raise TypeError(f"{name} has elements of {array.dtype}, which kernels cannot read")
        return Operand(pairs, array.shape, pairs.dtype, pairs is not array)
    require_constant(array, name)
    if isinstance(array, Field):
        if any(array._offset):
            raise ValueError(f"{name} cannot be a field with an offset")
        array = Ndarray(array._storage, array.element_shape)
    elif not isinstance(array, Ndarray):
        if is_traced(array):
            raise TracedError(
                f"{name} is being traced by JAX, so only the transform itself takes it"
            )
        if not hasattr(array, "__dlpack__"):
            raise TypeError(f"{name} must be an array, but got a {type(array).__name__}")
        array = _dlpack.borrow(array, takes_complex=True)
    code, shape, _, element_rank = array._layout
    if element_rank and (element_rank, shape[-1]) != (1, 2):
        raise TypeError(f"the elements of {name} must be numbers, or vectors of 2 for complex ones")
    return Operand(
        array, shape[: -element_rank or None], types.ALL[code - 1].dtype, bool(element_rank)
    )


def empty_like(x: Any, shape: Shape, precision: types.DataType, is_complex: bool) -> Any:
    """One of our own arrays if `x` is one or is on the GPU, and else one of NumPy's."""
    if isinstance(x, Ndarray) or (isinstance(x, _core.View) and x._layout[2]):
        element = (2,) if is_complex else ()
        return Ndarray(zeros(precision, shape, element, together=True), element)
    return np.empty(shape, COMPLEX[precision] if is_complex else precision.dtype)


def extra(value: Any) -> tuple[str, Any]:
    """The annotation of a callback's own argument, as text, and what to pass for it."""
    if type(value) is np.ndarray and value.dtype in SCALARS:  # The usual case, so it comes first.
        return "Array", value
    if isinstance(value, bool | np.bool_):
        return "bool", value
    if isinstance(value, int | np.integer):
        return "int", value
    if isinstance(value, float | np.floating):
        return "Real", value
    if isinstance(value, complex | np.complexfloating):
        return "Pair", (value.real, value.imag)
    if isinstance(value, Ndarray):
        return "Array", value
    if isinstance(value, Field) or not (hasattr(value, "__dlpack__") or is_traced(value)):
        return "Constant", value
    array = operand(value, "an argument of a callback")
    return "Pairs" if array.is_complex else "Array", array.argument
