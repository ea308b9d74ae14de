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


def _generator(primitive: Any, operator: Operator | None) -> Callable[..., Any]:
    """brainevent calls this with a primitive's parameters, and the result with its arrays."""
    theirs = primitive._kernels["cpu"][primitive.get_default("cpu")].kernel_generator

    def generate(**parameters: Any) -> Any:
        if operator is None or parameters.get("weighted"):  # No form has events with sizes.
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
    operators = {getattr(brainevent, f"{name}_p"): each for name, each in OPERATORS.items()}
    # A matrix hands the name of its back end to every primitive, so the others must know it too.
    for primitive in brainevent.get_registry().values():
        default, operator = primitive.get_default("cpu"), operators.get(primitive)
        if default and BACKEND not in primitive.available_backends("cpu"):
            primitive.def_kernel(BACKEND, "cpu", _generator(primitive, operator))
        if operator and default != BACKEND:
            _replaced[primitive] = default
            primitive.set_default("cpu", BACKEND)


def uninstall() -> None:
    """Gives each operator the default that it had before `install`."""
    while _replaced:
        primitive, default = _replaced.popitem()
        primitive.set_default("cpu", default)
