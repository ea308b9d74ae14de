"""The derivatives and batches of forms, for JAX and PyTorch alike.

A form is linear in either operand, so its derivatives are other forms of the same matrix. Events
are treated as linear too, which is what a surrogate gradient needs. The compiler cannot derive
that, since a kernel only tests an event, and skips the rows that have none.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._forms import Form, form_of
from ._loops import COLUMNS, DATA, ROWS
from ._types import Array, Shape


class Library(NamedTuple):
    """`apply(form, inputs, shape, dtype, base)` adds a form's result to `base`, or else to zeros.
    `functions` is the module with the library's functions on arrays."""

    apply: Callable[[Form, Sequence[Array], Shape, Any, Array], Array]
    functions: Any


def _linear_in(form: Form, side: int | None, result: int) -> Form:
    events = None if form.events == side else form.events
    return form_of(form.layout, result, events, form.spread, False)


def add_tangents(
    library: Library,
    form: Form,
    inputs: Sequence[Array],
    changes: Sequence[Array],
    out: Any,
    tangent: Array,
) -> Array:
    """Adds to the base's tangent what the operands' do to the result. None stands for zeros."""
    for i, side in enumerate(form.operands):
        if changes[i] is not None:
            changed = [*inputs[:i], changes[i], *inputs[i + 1 :]]
            linear = _linear_in(form, side, form.result)
            tangent = library.apply(linear, changed, out.shape, out.dtype, tangent)
    return tangent


def cotangent_of(
    library: Library, form: Form, inputs: Sequence[Array], i: int, like: Any, cotangent: Array
) -> Array:
    """That of operand `i`, which is not read."""
    sides = dict(zip(form.operands, inputs, strict=False)) | {form.result: cotangent}
    transposed = _linear_in(form, form.operands[i], form.operands[i])
    operands = [sides[each] for each in transposed.operands]
    return library.apply(transposed, [*operands, *inputs[2:]], like.shape, like.dtype, None)


def without_bounds(library: Library, form: Form, inputs: Sequence[Array], base: Array) -> Array:
    return library.apply(_linear_in(form, None, DATA), inputs[:-1], base.shape, base.dtype, base)


def where_clipped(
    library: Library, unbounded: Array, result: Array, bounds: Any, otherwise: Array
) -> Array:
    """Takes from `bounds` where a weight has been raised or lowered to one."""
    where = library.functions.where
    return where(unbounded < result, bounds[0], where(unbounded > result, bounds[1], otherwise))


def can_widen(form: Form, axes: Sequence[int | None]) -> bool:
    """Whether a batch on these axes of the inputs is one of operands for a single matrix."""
    batched = [i for i, axis in enumerate(axes) if axis is not None]
    return batched == [1] and form.result != DATA and not form.spread


def widened(
    library: Library,
    form: Form,
    inputs: Sequence[Array],
    axis: int,
    out: Any,
    base: Array,
    base_axis: int | None,
) -> Array:
    """The results for such a batch, along a last axis, from one operand with a last axis."""
    functions = library.functions
    x = functions.moveaxis(inputs[1], axis, -1)
    shape = merged = (*out.shape, x.shape[-1])
    if base is not None:
        base = base[..., None] if base_axis is None else functions.moveaxis(base, base_axis, -1)
        base = functions.broadcast_to(base, shape)
    if (x.ndim if form.result == COLUMNS else len(shape)) == 3:  # It had a batch axis already.
        merged = (*shape[:-2], shape[-2] * shape[-1])
        x = x.reshape(*x.shape[:-2], merged[-1])
        base = None if base is None else base.reshape(merged)
    return library.apply(form, [inputs[0], x, *inputs[2:]], merged, out.dtype, base).reshape(shape)


def is_matrix_product(form: Form, inputs: Sequence[Array], on_cpu: bool) -> bool:
    """With nothing to skip, a dense form is an ordinary product, and the library has the best of
    those. The kernels for a batch list its events serially, which suits no GPU."""
    skips = inputs[1].ndim == 1 or (form.result == COLUMNS and on_cpu)
    return form.layout.is_dense and not (form.events is not None and skips)


def subscripts_of(form: Form, inputs: Sequence[Array]) -> str:
    """That product, for `einsum`."""
    batch = "b" * (inputs[1].ndim - 1)
    axes = {DATA: "cr" if form.layout.transposed else "rc", ROWS: f"r{batch}", COLUMNS: f"c{batch}"}
    first, second = (axes[side] for side in form.operands)
    return f"{first},{second}->{axes[form.result]}"
