"""Time what a call costs on PyTorch's tensors, beside PyTorch's own operation.

Each figure is the least processor time of the rounds. Exits with 1 if a result is wrong.
"""

import sys
import time
import timeit
from typing import Any

import torch

from bench.harness import machine, report
from bench.latency.jax_calls import add_one
from treadle.torch import CustomOp

ROUNDS, CALLS = 15, 1000


def main() -> int:
    op = CustomOp(add_one)
    x, out, leaf = torch.arange(4.0), torch.zeros(4), torch.zeros(4, requires_grad=True)

    def gradient(result: Any) -> Any:
        return torch.autograd.grad(result, leaf, x)[0]

    rows = {
        "a plain call": (lambda: add_one(x, out), lambda: torch.add(x, 1, out=out)),
        "an operator": (lambda: op(x, outs=[x]), lambda: x + 1),
        "with its gradient": (lambda: gradient(op(leaf, outs=[x])[0]), lambda: gradient(leaf + 1)),
    }
    add_one(x, out)
    results = out - 1, op(x, outs=[x])[0] - 1, gradient(op(leaf, outs=[x])[0])
    table = [["x + 1, on 4 elements", "treadle", "PyTorch"]]
    for name, calls in rows.items():
        timers = [timeit.Timer(call, timer=time.thread_time) for call in calls]
        table.append(
            [name, *(report.duration(min(t.repeat(ROUNDS, CALLS)) / CALLS) for t in timers)]
        )
    print(machine.describe())
    print(report.table(table))
    return int(not all(torch.equal(each, x) for each in results))


if __name__ == "__main__":
    sys.exit(main())
