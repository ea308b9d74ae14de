"""What `torch.compile` reads in place of a kernel's methods, which are in C.

It looks them up by name, while Python itself goes on calling the C functions.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ._core import Kernel, show_method
from ._function import BoundKernel, Parameters, Result


def is_traced() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_compiling() -> bool:
    """Whether the tracer, or a later stage, is running this code on tensors with no elements."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()


def untraced(function: Callable[..., Result], /, *args: Any) -> Result:
    if not is_traced():
        return function(*args)
    from .torch import _dynamo

    result: Result = _dynamo.call_outside_graph(function, args, {})
    return result


def call_as_one_node(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """For a function of a library that takes tensors. The tracer could not follow its checks."""
    if not is_traced():
        return function(*args, **keywords)
    from .torch import _in_graph

    return _in_graph.call_function(function, args, keywords)


def as_one_node(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    @functools.wraps(function)
    def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Any:
        return call_as_one_node(function, *args, **keywords)

    return call


def _call(kernel: Kernel, /, *args: Any, **keywords: Any) -> Any:
    if not is_traced():
        return kernel(*args, **keywords)
    from .torch import _plain_calls

    return _plain_calls.call(kernel, args, keywords)


def _bind(kernel: Kernel, owner: Any, kind: Any = None) -> Any:
    if owner is None:
        return kernel
    return functools.partial(kernel, owner) if is_traced() else BoundKernel(kernel, owner)


show_method(Kernel, "__call__", _call)
show_method(Kernel, "__get__", _bind)
