"""Forms as operators on PyTorch's tensors, for calls that PyTorch differentiates or traces."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import treadle as ti

from ..torch import CustomOp
from ..torch._functions import is_ordinary, is_transformed, is_watched, may_have_derivative, quickly
from ..torch._types import Like, device_of, torch_type
from . import _rules
from ._forms import Form, fitted
from ._types import Array, DType, Shape

NARROW = (torch.bfloat16, torch.float16)  # Kernels have no bf16, and sums in f16 are too coarse.


def are_plain(arrays: Sequence[Array]) -> bool:
    """Whether NumPy's views of the tensors can stand for them, with nothing lost."""
    return not (is_transformed() or is_watched()) and all(
        is_ordinary(x) and x.is_cpu and x.dtype != torch.bfloat16 and not may_have_derivative(x)
        for x in arrays
        if isinstance(x, Tensor)
    )


def viewed(array: Array) -> Array:
    return array.detach().numpy() if isinstance(array, Tensor) else array


def from_view(array: Array) -> Tensor:
    return torch.from_numpy(array.to_numpy() if isinstance(array, ti.Ndarray) else array)


def _as_tensors(arrays: Sequence[Array], beside: Array = None) -> list[Tensor]:
    device = device_of([each for each in (beside, *arrays) if isinstance(each, Tensor)])
    return [
        (x if isinstance(x, Tensor) else torch.tensor(x.__array__())).to(device) for x in arrays
    ]


def join(numbers: Sequence[Any], dtype: DType) -> Tensor:
    scalars = [each if isinstance(each, Tensor) else torch.tensor(each) for each in numbers]
    return torch.stack([each.to(torch_type(dtype)) for each in _as_tensors(scalars)])


@functools.cache
def _operator(kernel: ti.Kernel, base: int | None = None) -> CustomOp:
    return CustomOp(kernel, None if base is None else {base: 0})


def launch(kernel: ti.Kernel, inputs: Sequence[Array], outs: Sequence[Any]) -> list[Tensor]:
    return _operator(kernel)(*_as_tensors(inputs), outs=[Like(*each) for each in outs])


def _result_type(dtype: DType, operands: Sequence[Array]) -> torch.dtype:
    """The checks take bf16 for f32. An integer result could not carry the events' derivative."""
    own, tensors = torch_type(dtype), [each for each in operands if isinstance(each, Tensor)]
    floats = {each.dtype for each in tensors if each.is_floating_point()}
    if own == torch.float32 and floats == {torch.bfloat16}:
        return torch.bfloat16
    is_lost = not own.is_floating_point and any(map(may_have_derivative, tensors))
    return torch.promote_types(floats.pop(), torch.float32) if is_lost else own


def evaluate(form: Form, inputs: Sequence[Array], shape: Shape, dtype: DType, base: Array) -> Array:
    if base is not None and not isinstance(base, Tensor):
        raise TypeError(
            "only a tensor can be updated with a result that PyTorch differentiates or traces"
        )
    result_type = _result_type(dtype, inputs[:2]) if base is None else base.dtype
    tensors = *_as_tensors(inputs, base), base
    *wide, start = (x.float() if x is not None and x.dtype in NARROW else x for x in tensors)
    if not result_type.is_floating_point and may_have_derivative(wide[1]):
        raise TypeError(
            "a sum in integers has no derivative in its events; add to a tensor of floats, "
            "or detach the events"
        )
    result = _apply(
        form, wide, shape, torch.float32 if result_type in NARROW else result_type, start
    )
    return result.to(result_type) if base is None else base.copy_(result)


def _apply(form: Form, inputs: Sequence[Tensor], shape: Shape, dtype: Any, base: Any) -> Any:
    out = Like(tuple(shape), dtype)
    if not form.bounded:
        return _product(Task(form, out), base, *inputs)
    result = _compute(form, [each.detach() for each in inputs], out, base.detach())
    unbounded = _rules.without_bounds(TORCH, form, inputs, base)
    return _rules.where_clipped(TORCH, unbounded, result, inputs[-1], unbounded)


def _compute(form: Form, inputs: Sequence[Tensor], out: Like, base: Tensor | None) -> Tensor:
    if not form.bounded and _rules.is_matrix_product(form, inputs, inputs[0].is_cpu):
        pairs = zip(form.operands, inputs, strict=True)
        operands = [(x != 0 if side == form.events else x).to(out.dtype) for side, x in pairs]
        product = torch.einsum(_rules.subscripts_of(form, inputs), *operands)
        return product if base is None else base + product
    if inputs[1].ndim == 2:
        inputs = [inputs[0], inputs[1].contiguous(), *inputs[2:]]
    kernel = fitted(form, inputs, inputs[0].is_cpu).kernel
    if base is None:
        return _operator(kernel)(*inputs, outs=[out])[0]
    return _operator(kernel, len(inputs))(*inputs, base, outs=[out])[0]


TORCH = _rules.Library(_apply, torch)


class Task:
    """Not a tuple, which `torch.func` would take apart."""

    def __init__(self, form: Form, out: Like) -> None:
        self.form, self.out = form, out


class Product(torch.autograd.Function):
    @staticmethod
    def forward(task: Task, base: Tensor | None, *inputs: Tensor) -> Tensor:
        return _compute(task.form, inputs, task.out, base)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.task = inputs[0]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[2:])
        ctx.save_for_forward(*inputs[2:])

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor | None) -> Any:
        inputs, results = ctx.saved_tensors, [None] * len(ctx.needs_input_grad)
        results[1] = cotangent if ctx.needs_input_grad[1] else None
        for i, x in enumerate(inputs[:2]):
            if cotangent is not None and ctx.needs_input_grad[2 + i]:
                results[2 + i] = _rules.cotangent_of(TORCH, ctx.task.form, inputs, i, x, cotangent)
        return tuple(results)

    @staticmethod
    def jvp(ctx: Any, _: None, tangent: Tensor | None, *changes: Tensor | None) -> Any:
        form, out, inputs = ctx.task.form, ctx.task.out, ctx.saved_tensors
        found = _rules.add_tangents(TORCH, form, inputs, changes, out, tangent)
        if found is tangent:  # The result's tangent must not be the base's own memory.
            return inputs[0].new_zeros(out.shape, dtype=out.dtype) + (0 if found is None else found)
        return found

    @staticmethod
    def vmap(info: Any, axes: Any, task: Task, base: Any, *inputs: Tensor) -> tuple[Tensor, int]:
        form, out = task.form, task.out
        if _rules.can_widen(form, axes[2:]):
            return _rules.widened(TORCH, form, inputs, axes[3], out, base, axes[1]), len(out.shape)

        def item(k: int) -> list[Any]:
            pairs = zip((base, *inputs), axes[1:], strict=True)
            return [x if axis is None else x.select(axis, k) for x, axis in pairs]

        return torch.stack([_product(task, *item(k)) for k in range(info.batch_size)]), 0


_product = quickly(Product)
