"""PyTorch versions, for the workloads that it has operators for. The chain is also compiled."""

from typing import Any

import torch
from torch import Tensor

from bench.gradients import workloads as w
from bench.harness.problem import Problem, parameters
from bench.harness.variant import Function, Registry, Variant

solves = Registry()


def variants(name: str, problem: Problem) -> dict[str, Variant]:
    tensors = {
        key: torch.tensor(value, requires_grad=key in problem.expected)
        for key, value in problem.arguments.items()
    }
    wanted = [tensors[key] for key in problem.expected]

    def variant(loss: Function, values: list[Tensor]) -> Variant:
        def run() -> Any:
            return torch.autograd.grad(loss(*values), wanted)

        return Variant(run, [()], lambda frame: [each.numpy() for each in run()])

    found = {}
    for loss in solves.functions[name]:
        values = [tensors[key] for key in parameters(loss)]
        found["eager"] = variant(loss, values)
        if loss is chain:
            found["compiled"] = variant(torch.compile(loss), values)
    return found


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, over: Tensor) -> Tensor:
        context.save_for_backward(over)
        return (over > 0).float()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return gradients[0] / (1 + w.SHARPNESS * context.saved_tensors[0].abs()) ** 2


@solves("neurons")
def neurons(weights: Tensor, drive: Tensor) -> Tensor:
    v = spikes = torch.zeros_like(drive[0])
    for current in drive:
        v = torch.addmm(torch.addcmul(current, v, 1 - spikes, value=w.DECAY), spikes, weights)
        spikes = Spike.apply(v - w.THRESHOLD)
    return v.square().sum()


@solves("warping")
def warping(image: Tensor, flow: Tensor, target: Tensor) -> Tensor:
    n = len(image)
    pixels = torch.stack(torch.meshgrid(torch.arange(n), torch.arange(n), indexing="ij"), -1)
    # grid_sample takes the column first, which is the row of the transpose.
    grid = (pixels + flow) * (2 / (n - 1)) - 1
    moved = torch.nn.functional.grid_sample(image.T[None, None], grid[None], align_corners=True)
    return (moved[0, 0] - target).square().sum()


@solves("chain")
def chain(x: Tensor) -> Tensor:
    y = torch.tanh(1.5 * x) * torch.sin(x)
    return (torch.sqrt(1 + y * y) * torch.exp(-0.5 * y)).sum()
