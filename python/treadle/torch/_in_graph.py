"""What `torch.compile` traces in place of an operator, or of one of treadle's own functions.

Each becomes one node of the first graph, and later stages trace through that as Python runs it.
"""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._autograd import apply, new_run
from ._dynamo import call_outside_graph, check_captures, fixed, pending_changes
from ._names import look_up
from ._types import Like, torch_type


def call_operator(op: Any, ins: Sequence[Tensor], outs: Any, params: dict[str, Any]) -> Any:
    name = _name_for(op, tuple(params), *[fixed(each) for each in params.values()])
    likes = [(tuple(each.shape), torch_type(each.dtype)) for each in outs]
    return _operator_node(name, pending_changes(), likes, *ins)


@torch.compiler.assume_constant_result
def _name_for(op: Any, keywords: tuple[str, ...], *values: Any) -> str:
    return str(op._kernels.name_with(dict(zip(keywords, values, strict=True))))


@torch.compiler.allow_in_graph
def _operator_node(name: str, pending: str, outs: Sequence[Any], *ins: Tensor) -> Any:
    kernels, params = look_up(name)
    run = new_run(kernels, params, ins, [Like(*each) for each in outs])
    if pending:
        check_captures(kernels.bind(ins, run.outs, params, 0).launch, pending)
    return apply(run, *ins)[:-1]


def call_function(function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    """The function must be known by its own name."""
    if not any(isinstance(each, Tensor) for each in (*args, *keywords.values())):
        return call_outside_graph(function, args, keywords)
    named = {name: fixed(value) for name, value in keywords.items()}
    return _function_node(function.__module__, function.__name__, fixed(args), named)


@torch.compiler.allow_in_graph
def _function_node(module: str, name: str, args: Any, keywords: dict[str, Any]) -> Any:
    return getattr(importlib.import_module(module), name)(*args, **keywords)
