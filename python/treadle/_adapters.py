"""Kernel text that stands in for those parts of Python's library that are written in C."""

import cmath
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from . import _builtins as ti

_treadle_constant = True


def _start_partial(self: Any, func: Any, /, *args: Any, **keywords: Any) -> None:
    self.func, self.args, self.keywords = func, args, keywords


def _call_partial(self: Any, /, *args: Any, **keywords: Any) -> Any:
    names = (*self.keywords, *keywords)
    merged = {name: keywords[name] if name in keywords else self.keywords[name] for name in names}
    return self.func(*self.args, *args, **merged)


def _start_nothing(self: Any) -> None:
    pass


def _replace(instance: Any, /, **changes: Any) -> Any:
    return instance.__replace__(**changes)


STAND_INS: dict[int, Callable[..., Any]] = {
    id(original): ours
    for original, ours in (
        (vars(functools.partial)["__call__"], _call_partial),
        (vars(object)["__init__"], _start_nothing),
        (dataclasses.replace, _replace),
        (type, lambda instance: instance.__class__),
        (cmath.exp, lambda z: ti.exp(complex(z))),
        (cmath.log, lambda z: ti.log(complex(z))),
        (cmath.sqrt, lambda z: ti.sqrt(complex(z))),
        (cmath.sin, lambda z: ti.sin(complex(z))),
        (cmath.cos, lambda z: ti.cos(complex(z))),
        (cmath.phase, lambda z: ti.atan2(complex(z).imag, z.real)),
        (cmath.rect, lambda r, phi: r * complex(ti.cos(phi), ti.sin(phi))),
    )
}
INITIALIZERS = {functools.partial: _start_partial}
