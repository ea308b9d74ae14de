"""Rules that give a func a slope of its own."""

from collections.abc import Callable
from typing import Any

from ._core import forget_instances
from ._function import Func, wrapping


def jvp_for(func: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes the decorated function the derivative of a `ti.func`, in both modes.

    It is kernel text. It takes the func's parameters and then a tangent for each, and returns the
    tangent of the result, which must be linear in those.
    """
    if not isinstance(func, Func):
        raise TypeError(f"ti.ad.jvp_for takes a function marked with @ti.func, but got {func!r}")

    def decorate(function: Callable[..., Any]) -> Any:
        rule = function if isinstance(function, Func) else wrapping(Func(function), function)
        wanted, found = (each.function.__code__.co_argcount for each in (func, rule))
        if found != 2 * wanted:
            raise TypeError(
                f"the rule for {func.function.__name__}() must take its {wanted} parameters and a "
                f"tangent for each, but takes {found}"
            )
        func.rule = rule
        if func in Func.compiled:
            forget_instances()
        return rule

    return decorate
