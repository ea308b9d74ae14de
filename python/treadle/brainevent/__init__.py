"""treadle as a back end of brainevent, and so of BrainPy. docs/brainevent.md describes it."""

import functools
from collections.abc import Callable
from typing import Any

import brainevent

from ._operators import OPERATORS, Operator

__all__ = ["BACKEND", "VERSIONS", "install", "uninstall"]

BACKEND = "treadle"
# Even a patch release has changed which matrix a seed stands for, so each one is checked first.
VERSIONS = ("0.2.1", "0.3.0", "0.4.2")

_replaced: dict[Any, str] = {}  # The default that each primitive had.


def _generator(primitive: Any, operator: Operator) -> Callable[..., Any]:
    """brainevent calls this with a primitive's parameters, and the result with its arrays."""
    theirs = primitive._kernels["cpu"][primitive.get_default("cpu")].kernel_generator

    def generate(**parameters: Any) -> Any:
        if parameters.get("weighted"):  # Events that have sizes, for which there is no form.
            return theirs(**parameters)
        return functools.partial(operator, **parameters)

    return generate


def install() -> None:
    """Makes treadle the default on the CPU for the products and the learning rules."""
    if brainevent.__version__ not in VERSIONS:
        raise ImportError(
            f"treadle works with brainevent {', '.join(VERSIONS)}, but this is "
            f"{brainevent.__version__}; install one of those"
        )
    for name, operator in OPERATORS.items():
        primitive = getattr(brainevent, f"{name}_p")
        if BACKEND not in primitive.available_backends("cpu"):
            primitive.def_kernel(BACKEND, "cpu", _generator(primitive, operator))
        if (default := primitive.get_default("cpu")) != BACKEND:
            _replaced[primitive] = default
            primitive.set_default("cpu", BACKEND)


def uninstall() -> None:
    """Gives each operator the default that it had before `install`."""
    while _replaced:
        primitive, default = _replaced.popitem()
        primitive.set_default("cpu", default)
