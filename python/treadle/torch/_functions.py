"""Applies an autograd function with no more of PyTorch's machinery than the call needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

PLAIN = (Tensor, torch.nn.Parameter)

is_transformed = torch._C._are_functorch_transforms_active  # By `torch.func`.


def is_watched() -> bool:
    """Whether something records operators, and would miss a kernel that ran by itself."""
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._is_tracing())


def is_ordinary(tensor: Tensor) -> bool:
    """Whether its elements are in memory as they are, and not to be worked out by PyTorch."""
    has_memory = type(tensor) in PLAIN and torch._C._has_storage(tensor) and tensor.data_ptr() != 0
    return has_memory and not tensor.is_neg()


def may_have_derivative(value: Any) -> bool:
    return isinstance(value, Tensor) and (
        (value.requires_grad and torch.is_grad_enabled())
        or ((forward_ad._current_level >= 0 or is_transformed()) and value.is_floating_point())
    )


def quickly(function: Any) -> Callable[..., Any]:
    """`torch.func` needs a function with `setup_context`, and for such a one PyTorch inspects the
    signature at each call. That takes longer than all the rest of a small call."""

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = function.forward(*inputs)
        function.setup_context(ctx, inputs, output)
        return output

    methods = {"forward": forward, "backward": function.backward, "jvp": function.jvp}
    members = {name: staticmethod(each) for name, each in methods.items()}
    plain: Any = type(function)(function.__name__, (torch.autograd.Function,), members)

    def apply(*inputs: Any) -> Any:
        if is_transformed():
            return function.apply(*inputs)
        is_recorded = any(map(may_have_derivative, inputs))
        return plain.apply(*inputs) if is_recorded else function.forward(*inputs)

    return apply
