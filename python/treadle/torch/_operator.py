"""CustomOp: a PyTorch operator whose work a kernel does."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ._autograd import apply, new_run
from ._running import Kernels

EXACT_TYPES = {float: torch.float64, int: torch.int64, bool: torch.bool}


class CustomOp:
    """An operator that runs a kernel, and has the kernel's derivatives.

    The kernel takes the inputs, and then the outputs that are not aliased to an input.
    """

    def __init__(self, kernel: Any, input_output_aliases: Mapping[int, int] | None = None) -> None:
        self.kernel = kernel
        self._kernels = Kernels(kernel, input_output_aliases)

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomOp, (self.kernel, self._kernels.aliases)

    def __call__(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> list[Tensor]:
        """Each of `outs` has a shape and a dtype. `params` go, by name, to the kernel's templates
        and scalars."""
        tensors = _as_tensors(ins)
        if torch.compiler.is_dynamo_compiling():
            from . import _in_graph  # It imports the tracer, which takes seconds.

            return list(_in_graph.call_operator(self, tensors, outs, params))
        return list(apply(new_run(self._kernels, params, tensors, outs), *tensors)[:-1])

    def explain(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> str:
        """The kernel's report on such a call, and how each output starts."""
        likes = new_run(self._kernels, params, (), outs).outs
        return self._kernels.bind(_as_tensors(ins), likes, params, 0).fastest.plan.explain()

    def opcheck(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> dict[str, str]:
        """Runs `torch.library.opcheck` on the operator behind such a call."""
        tensors = _as_tensors(ins)
        run = new_run(self._kernels, params, tensors, outs)
        return torch.library.opcheck(*run.dispatched(tensors))


def _as_tensors(values: Sequence[Any]) -> list[Tensor]:
    return [each if isinstance(each, Tensor) else _as_tensor(each) for each in values]


def _as_tensor(value: Any) -> Tensor:
    """A Python number keeps all its digits."""
    if type(value) in EXACT_TYPES:
        return torch.scalar_tensor(value, dtype=EXACT_TYPES[type(value)], device="cpu")
    return torch.asarray(value, copy=True, device="cpu")
