"""`ti.ad`: gradients of kernels."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from . import _recording, _tape
from ._core import Kernel
from ._forward_mode import FwdMode
from ._slopes import jvp_for
from ._tape import Tape

__all__ = [
    "FwdMode",
    "Tape",
    "clear_all_gradients",
    "grad_for",
    "grad_replaced",
    "jvp_for",
    "no_grad",
]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Rule = TypeVar("Rule", bound=Callable[..., Any])


def clear_all_gradients() -> None:
    """Zeroes the `grad` of every field."""
    _tape.clear_all("grad")


def _do_nothing(*args: Any, **keywords: Any) -> None:
    """The `grad` of a function that is marked `no_grad`."""


def _with_rule(function: Callable[..., Any], rule: Callable[..., Any] | None) -> Any:
    @functools.wraps(function, updated=())
    def marked(*args: Any, **keywords: Any) -> Any:
        if not _recording.current:
            return function(*args, **keywords)
        rule = vars(marked)["grad"]
        if rule is None:
            raise RuntimeError(
                f"{marked.__name__}() is marked ti.ad.grad_replaced, but no function is marked "
                f"ti.ad.grad_for({marked.__name__})"
            )
        adjoint = None if rule is _do_nothing else functools.partial(rule, *args, **keywords)
        return _recording.current.call_rule(lambda: function(*args, **keywords), adjoint)

    vars(marked)["grad"] = rule
    return marked


def no_grad(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a function or a kernel whose work is to leave all derivatives as they are."""
    return _with_rule(function, _do_nothing)  # type: ignore[no-any-return]


def grad_replaced(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a function for which a Tape calls the one marked `grad_for`, on its way back."""
    return _with_rule(function, None)  # type: ignore[no-any-return]


def grad_for(primal: Callable[..., Any]) -> Callable[[Rule], Rule]:
    """Marks the function that is given the arguments of `primal`, and does its adjoint's work."""
    if isinstance(primal, Kernel):
        raise RuntimeError(
            "a kernel has a gradient already; call it in a Python function, and mark that "
            "ti.ad.grad_replaced"
        )
    if vars(primal).get("grad", NotImplemented) is not None:
        raise RuntimeError(
            f"{primal.__name__}() must be marked ti.ad.grad_replaced, and have no rule yet"
        )

    def mark(rule: Rule) -> Rule:
        vars(primal)["grad"] = rule
        return rule

    return mark
