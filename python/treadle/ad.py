"""`ti.ad`, as far as a program that takes no gradient needs it."""

from collections.abc import Callable
from typing import Any, TypeVar

from ._unsupported import refused_class

Decorated = TypeVar("Decorated")

Tape = refused_class("ti.ad.Tape")
FwdMode = refused_class("ti.ad.FwdMode")
clear_all_gradients = refused_class("ti.ad.clear_all_gradients")


def no_grad(function: Decorated) -> Decorated:
    return function


grad_replaced = no_grad


def grad_for(primal: Any) -> Callable[[Decorated], Decorated]:
    return no_grad
