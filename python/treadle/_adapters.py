"""Kernel text that stands in for those parts of Python's library that are written in C."""

import cmath
import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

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


def _phase(z: Any) -> Any:
    return ti.atan2(complex(z).imag, z.real)


def _replace(instance: Any, /, **changes: Any) -> Any:
    return instance.__replace__(**changes)


_OURS: list[tuple[Any, Callable[..., Any]]] = [
    (vars(functools.partial)["__call__"], _call_partial),
    (vars(object)["__init__"], _start_nothing),
    (dataclasses.replace, _replace),
    (type, lambda instance: instance.__class__),
    (iter, lambda items: tuple(items)),
    (operator.add, lambda a, b: a + b),
    (operator.sub, lambda a, b: a - b),
    (operator.mul, lambda a, b: a * b),
    (operator.truediv, lambda a, b: a / b),
    (operator.floordiv, lambda a, b: a // b),
    (operator.mod, lambda a, b: a % b),
    (operator.pow, lambda a, b: a**b),
    (operator.matmul, lambda a, b: a @ b),
    (operator.and_, lambda a, b: a & b),
    (operator.or_, lambda a, b: a | b),
    (operator.xor, lambda a, b: a ^ b),
    (operator.lshift, lambda a, b: a << b),
    (operator.rshift, lambda a, b: a >> b),
    (operator.lt, lambda a, b: a < b),
    (operator.le, lambda a, b: a <= b),
    (operator.eq, lambda a, b: a == b),
    (operator.ne, lambda a, b: a != b),
    (operator.ge, lambda a, b: a >= b),
    (operator.gt, lambda a, b: a > b),
    (operator.neg, lambda a: -a),
    (operator.pos, lambda a: +a),
    (operator.invert, lambda a: ~a),
    (operator.not_, lambda a: not a),
    (operator.abs, ti.abs),
    (math.floor, lambda x: ti.floor(x, int)),
    (math.ceil, lambda x: ti.ceil(x, int)),
    (math.fabs, lambda x: abs(x * 1.0)),
    (math.hypot, lambda x, y: abs(complex(x, y))),
    (cmath.exp, lambda z: ti.exp(complex(z))),
    (cmath.log, lambda z: ti.log(complex(z))),
    (cmath.sqrt, lambda z: ti.sqrt(complex(z))),
    (cmath.sin, lambda z: ti.sin(complex(z))),
    (cmath.cos, lambda z: ti.cos(complex(z))),
    (cmath.phase, _phase),
    (cmath.rect, lambda r, phi: r * complex(ti.cos(phi), ti.sin(phi))),
    (np.angle, _phase),
    (np.conj, lambda z: z.conjugate()),
    (np.real, lambda z: z.real),
    (np.imag, lambda z: z.imag),
    (np.abs, ti.abs),
    (math.atan2, ti.atan2),
    (math.erf, ti.erf),
    (math.atan, ti.atan),
    (np.arctan, ti.atan),
    (math.asin, ti.asin),
    (math.acos, ti.acos),
    *(
        (getattr(module, name), getattr(ti, name))
        for module in (math, np)
        for name in "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh".split()
    ),
]
STAND_INS = {id(original): ours for original, ours in _OURS}
INITIALIZERS = {functools.partial: _start_partial}
