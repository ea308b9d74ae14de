"""Forms as JAX operators."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad

import treadle as ti

from ..jax import XLACustomOp
from ..jax._batches import apply_to_batch
from . import _rules
from ._forms import Form, fitted
from ._in_place import after_reads, note_reads
from ._loops import COLUMNS
from ._types import Array, DType, Shape


@functools.cache
def _plain_operator(kernel: ti.Kernel) -> XLACustomOp:
    return XLACustomOp(kernel)


def _check_narrowing(arrays: Sequence[Array]) -> None:
    """Without x64, JAX would wrap a NumPy index that is far out of range into one that is not."""
    for array in arrays:
        narrow = jax.dtypes.canonicalize_dtype(array.dtype)
        if isinstance(array, np.ndarray) and narrow != array.dtype and narrow.kind in "iu":
            if (array.astype(narrow) != array).any():
                raise ValueError(f"an integer does not fit in {narrow}; turn on jax_enable_x64")


def launch(
    kernel: ti.Kernel, inputs: Sequence[Array], outs: Sequence[tuple[Shape, Any]]
) -> list[Array]:
    _check_narrowing(inputs)
    return _plain_operator(kernel)(*inputs, outs=[jax.ShapeDtypeStruct(*out) for out in outs])


def evaluate(form: Form, inputs: Sequence[Array], shape: Shape, dtype: DType, base: Array) -> Array:
    _check_narrowing(inputs)
    dtype = _differentiable(dtype, inputs[1].dtype) if base is None else base.dtype
    result = _evaluate(
        form, shape, jax.dtypes.canonicalize_dtype(dtype), after_reads(base), *inputs
    )
    note_reads(inputs[:2], result)
    return result


def _is_float(dtype: DType) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def _differentiable(dtype: DType, operand: DType) -> Any:
    """Integer weights would give an integer result, which cannot carry the events' derivative."""
    is_lost = _is_float(operand) and not _is_float(dtype)
    return jnp.promote_types(operand, jnp.float32) if is_lost else dtype


@jax.custom_jvp
def _without_derivative(events: Array) -> Array:
    return events


@_without_derivative.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> NoReturn:
    raise TypeError(
        "a sum in integers has no derivative in its events; add to an array of floats, "
        "or pass the events through jax.lax.stop_gradient"
    )


@functools.partial(jax.jit, static_argnums=(0, 1, 2), inline=True)
def _evaluate(form: Form, shape: Shape, dtype: DType, base: Array, *inputs: Array) -> Array:
    """Kernels have no bf16, and sums in f16 are too coarse."""

    def widened(dtype: DType) -> Any:
        return jnp.float32 if dtype in (jnp.bfloat16, jnp.float16) else dtype

    base, *wide = (x if x is None else x.astype(widened(x.dtype)) for x in (base, *inputs))
    if _is_float(inputs[1].dtype) and not _is_float(dtype):
        wide[1] = _without_derivative(wide[1])
    return _apply(form, wide, shape, widened(dtype), base).astype(dtype)


def _apply(form: Form, inputs: Sequence[Array], shape: Shape, dtype: DType, base: Array) -> Array:
    on_cpu = jax.default_backend() == "cpu"
    if _rules.is_matrix_product(form, inputs, on_cpu):
        product = _dense_product(form, inputs, dtype)
        return product if base is None else base + product
    if form.spread and form.result == COLUMNS and base is None:
        base = jnp.zeros(shape, dtype)  # It is most of the work, and XLA uses threads.
    operator = _operator(fitted(form, inputs, on_cpu), len(inputs), base is not None)
    outs = [jax.ShapeDtypeStruct(shape, dtype)]
    return operator(*inputs, *[] if base is None else [base], outs=outs)[0]


JAX = _rules.Library(_apply, jnp)


@jax.custom_jvp
def _as_events(x: Array) -> Array:
    """Zeros and ones, with the derivative of `x`."""
    return (x != 0).astype(x.dtype)


_as_events.defjvps(lambda tangent, *_: tangent)


def _dense_product(form: Form, inputs: Sequence[Array], dtype: DType) -> Array:
    operands = [
        (_as_events(x) if side == form.events else x).astype(dtype)
        for side, x in zip(form.operands, inputs, strict=True)
    ]
    return jnp.einsum(_rules.subscripts_of(form, inputs), *operands, precision="highest")


@functools.cache
def _operator(form: Form, count: int, has_base: bool) -> XLACustomOp:
    operator = XLACustomOp(form.kernel, input_output_aliases={count: 0} if has_base else None)
    rules = Rules(form, count, operator)
    operator.def_jvp_rule(rules.differentiate)
    operator.def_transpose_rule(rules.transpose)
    operator.def_batching_rule(rules.batch)
    return operator


def _is_zero(tangent: Any) -> bool:
    return tangent is None or isinstance(tangent, ad.Zero) or tangent.dtype == jax.dtypes.float0


class Rules:
    """An operator's arguments are `count` inputs, and then perhaps the base that it adds to."""

    def __init__(self, form: Form, count: int, operator: XLACustomOp) -> None:
        self.form, self.count, self.operator = form, count, operator

    def _split(self, arguments: Sequence[Any]) -> tuple[list[Any], Any]:
        return list(arguments[: self.count]), arguments[-1] if arguments[self.count :] else None

    def differentiate(self, arguments: Sequence[Any], tangents: Sequence[Any], *, outs: Any) -> Any:
        form = self.form
        (result,) = self.operator(*arguments, outs=outs)
        (inputs, base), (changes, tangent) = self._split(arguments), self._split(tangents)
        zero = ad.Zero(jax.typeof(result).to_tangent_aval())
        if not _is_float(result.dtype):
            return [result], [zero]
        tangent, *changes = (None if _is_zero(each) else each for each in (tangent, *changes))
        linear = inputs[:-1] if form.bounded else inputs
        tangent = _rules.add_tangents(JAX, form, linear, changes, outs[0], tangent)
        if form.bounded:
            unbounded = _rules.without_bounds(JAX, form, inputs, base)
            bounds = (0, 0) if changes[-1] is None else changes[-1]
            tangent = jnp.zeros_like(result) if tangent is None else tangent
            tangent = _rules.where_clipped(JAX, unbounded, result, bounds, tangent)
        return [result], [zero if tangent is None else tangent]

    def transpose(self, cotangents: Sequence[Any], *arguments: Any, outs: Any) -> list[Any]:
        (cotangent,), (inputs, base) = cotangents, self._split(arguments)
        results: list[Any] = [None] * len(arguments)
        if _is_zero(cotangent):
            return results
        if ad.is_undefined_primal(base):
            results[-1] = cotangent
        for i, x in enumerate(inputs[:2]):
            if ad.is_undefined_primal(x):
                results[i] = _rules.cotangent_of(JAX, self.form, inputs, i, x.aval, cotangent)
        return results

    def batch(self, arguments: Sequence[Any], axes: Sequence[Any], *, outs: Any) -> Any:
        form, (out,) = self.form, outs
        (inputs, base), (input_axes, base_axis) = self._split(arguments), self._split(axes)
        if not _rules.can_widen(form, input_axes):
            return apply_to_batch(
                self.operator.primitive, self.operator._kernels, arguments, axes, outs=outs
            )
        result = _rules.widened(JAX, form, inputs, input_axes[1], out, base, base_axis)
        return [result], [len(out.shape)]
