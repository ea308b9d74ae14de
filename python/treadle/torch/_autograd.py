"""A kernel and its derivatives as operators of `torch.library`, and their rules.

Those operators can have only a backward rule. So a call goes through an autograd function, which
adds forward mode and `torch.func`, and which skips the dispatcher if its tensors are ordinary.
"""

import ast
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._callee import check_arguments
from .._pure_call import Step
from ._functions import is_ordinary, is_watched, may_have_derivative, quickly
from ._names import look_up
from ._running import TICKET_LENGTH, Kernels, empty_tensors, run_derivative
from ._types import HOST, Like, device_of, torch_type


@dataclasses.dataclass(slots=True)
class Run:
    """A run of a kernel. It gives `outs` and then a ticket."""

    kernels: Kernels
    params: Mapping[str, Any]
    outs: Sequence[Like]
    is_differentiated: bool
    batch_rank: int = 0
    may_draw: bool = True

    def directly(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return self.kernels.run(tensors, self.outs, self.params, *self._options())

    def dispatched(self, tensors: Sequence[Tensor]) -> tuple[Any, tuple[Any, ...]]:
        name = self.kernels.name_with(self.params)
        return _run, (list(tensors), name, *_flattened(self.outs), *self._options())

    def over_batch(self, outs: Sequence[Like], randomness: str) -> "Run":
        may_draw = self.may_draw and randomness == "different"
        return dataclasses.replace(
            self, outs=outs, batch_rank=self.batch_rank + 1, may_draw=may_draw
        )

    def _options(self) -> tuple[bool, int, bool]:
        return self.is_differentiated, self.batch_rank, self.may_draw


@dataclasses.dataclass(slots=True)
class Derivative:
    """A derivative of a run. It takes the ticket after its inputs."""

    steps: tuple[Step, ...]
    outs: Sequence[Like]

    def directly(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return run_derivative(self.steps, tensors[:-1], tensors[-1], self.outs)

    def dispatched(self, tensors: Sequence[Tensor]) -> tuple[Any, tuple[Any, ...]]:
        text = repr([tuple(step) for step in self.steps])
        return _derivative, (list(tensors), text, *_flattened(self.outs))

    def over_batch(self, outs: Sequence[Like], randomness: str) -> "Derivative":
        return Derivative(self.steps, outs)


def new_run(kernels: Kernels, params: Any, tensors: Sequence[Tensor], outs: Any) -> Run:
    check_arguments(outs, params)
    likes = [Like(tuple(each.shape), torch_type(each.dtype)) for each in outs]
    return Run(kernels, params, likes, any(map(may_have_derivative, tensors)))


def _remember(ctx: Any, steps: tuple[Step, ...], ins: Sequence[Tensor], outs: Any) -> Any:
    """Saves the inputs and then the ticket, which is the last output of a run."""
    saved = ins if steps else (*ins, outs[-1])
    ctx.steps, ctx.outs = steps, [Like(each.shape, each.dtype) for each in outs]
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*saved)
    return saved


def _derived(ctx: Any, step: Step, seeds: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """The results, by the input or the output that each is the derivative of."""
    if not (step.inputs and step.outputs):
        return {}
    *ins, ticket = ctx.saved_tensors
    likes = ins if step.is_reverse else ctx.outs
    outs = [Like(likes[k].shape, likes[k].dtype) for k in step.results]
    task = Derivative((*ctx.steps, step), outs)
    results = apply(task, *ins, *[seeds[k] for k in step.seeds], ticket)
    return dict(zip(step.results, results, strict=True))


def _gradients(ctx: Any, needs: Sequence[bool], cotangents: Sequence[Any]) -> list[Tensor | None]:
    wanted = tuple([i for i, is_needed in enumerate(needs) if is_needed])
    found = _derived(ctx, Step(True, wanted, _floats(cotangents)), cotangents)
    return [found.get(i) for i in range(len(needs))]


def _floats(values: Sequence[Any]) -> tuple[int, ...]:
    return tuple([i for i, x in enumerate(values) if x is not None and x.dtype.is_floating_point])


class Kernel(torch.autograd.Function):
    @staticmethod
    def forward(task: Run | Derivative, *tensors: Tensor) -> tuple[Tensor, ...]:
        if not is_watched() and all(map(is_ordinary, tensors)):
            return tuple(task.directly(tensors))
        operator, arguments = task.dispatched(tensors)
        return tuple(operator(*arguments))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        steps = inputs[0].steps if isinstance(inputs[0], Derivative) else ()
        ctx.save_for_forward(*_remember(ctx, steps, inputs[1:], output))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        return None, *_gradients(ctx, ctx.needs_input_grad[1:], cotangents)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        found = _derived(ctx, Step(False, _floats(tangents), _floats(ctx.outs)), tangents)
        return tuple(found.get(j) for j in range(len(ctx.outs)))

    @staticmethod
    def vmap(info: Any, axes: Any, task: Run | Derivative, *tensors: Tensor) -> Any:
        size = info.batch_size
        batched = [
            x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)
            for x, axis in zip(tensors, axes[1:], strict=True)
        ]
        outs = [Like((size, *each.shape), each.dtype) for each in task.outs]
        results = apply(task.over_batch(outs, info.randomness), *batched)
        return results, (0,) * len(results)


apply = quickly(Kernel)


# The operators. A schema has no lists of lists, so the shapes of their outputs are joined up.


def _flattened(outs: Sequence[Like]) -> tuple[list[Any], list[int], str]:
    extents = [extent for each in outs for extent in each.shape]
    dtypes = " ".join(str(each.dtype).removeprefix("torch.") for each in outs)
    return extents, [len(each.shape) for each in outs], dtypes


def _likes(extents: Sequence[Any], ranks: Sequence[int], dtypes: str) -> list[Like]:
    rest = iter(extents)
    pairs = zip(ranks, (getattr(torch, name) for name in dtypes.split()), strict=True)
    return [Like(tuple(next(rest) for _ in range(rank)), dtype) for rank, dtype in pairs]


@functools.lru_cache
def _steps_in(text: str) -> tuple[Step, ...]:
    return tuple(Step(*each) for each in ast.literal_eval(text))


OUTS = "SymInt[] extents, int[] ranks, str dtypes"
OPTIONS = "bool is_differentiated, int batch_rank, bool may_draw"


@torch.library.custom_op(
    "treadle::run",
    mutates_args=(),
    schema=f"(Tensor[] tensors, str name, {OUTS}, {OPTIONS}) -> Tensor[]",
    tags=[torch.Tag.nondeterministic_seeded],
)
def _run(tensors: list[Tensor], name: str, *rest: Any) -> list[Tensor]:
    kernels, params = look_up(name)
    return Run(kernels, params, _likes(*rest[:3]), *rest[3:]).directly(tensors)


@_run.register_fake
def _(tensors: list[Tensor], name: str, *rest: Any) -> list[Tensor]:
    outs, batch_rank = _likes(*rest[:3]), rest[4]
    ticket = Like((*outs[0].shape[:batch_rank], TICKET_LENGTH), torch.int64)
    return empty_tensors(outs, device_of(tensors)) + empty_tensors([ticket], HOST)


@torch.library.custom_op(
    "treadle::derivative",
    mutates_args=(),
    schema=f"(Tensor[] tensors, str steps, {OUTS}) -> Tensor[]",
)
def _derivative(tensors: list[Tensor], steps: str, *outs: Any) -> list[Tensor]:
    return Derivative(_steps_in(steps), _likes(*outs)).directly(tensors)


@_derivative.register_fake
def _(tensors: list[Tensor], steps: str, *outs: Any) -> list[Tensor]:
    return empty_tensors(_likes(*outs), device_of(tensors))


def _backward(ctx: Any, cotangents: Sequence[Tensor | None]) -> Any:
    needs, *others = ctx.needs_input_grad
    return _gradients(ctx, needs, cotangents), *[[] if each == [] else None for each in others]


def _remember_run(ctx: Any, inputs: Any, output: Any) -> None:
    _remember(ctx, (), inputs[0], output)


def _remember_derivative(ctx: Any, inputs: Any, output: Any) -> None:
    _remember(ctx, _steps_in(inputs[1]), inputs[0], output)


_run.register_autograd(_backward, setup_context=_remember_run)
_derivative.register_autograd(_backward, setup_context=_remember_derivative)
