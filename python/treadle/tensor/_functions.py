"""The functions that an expression can use, and reductions."""

import builtins
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import types
from ._expr import Expr, Var, arithmetic, as_expr, cast, common_type, folded, is_float, node

Axes = Var | Iterable[Var]


def real(name: str, *values: Any) -> Expr:
    operands = [as_expr(each) for each in values]
    dtype = common_type(*operands, Expr(0.0))
    if all(each.is_weak for each in operands):
        return folded(name, *operands)
    return node(name, dtype, *(cast(each, dtype) for each in operands))


def of_reals(name: str, keeps_integers: bool = False) -> Callable[[Any], Expr]:
    def function(x: Any) -> Expr:
        return as_expr(x) if keeps_integers and not is_float(as_expr(x).type) else real(name, x)

    function.__name__ = function.__qualname__ = name
    return function


exp, log, sqrt, rsqrt, tanh = map(of_reals, ("exp", "log", "sqrt", "rsqrt", "tanh"))
sin, cos, tan, asin, acos = map(of_reals, ("sin", "cos", "tan", "asin", "acos"))
floor, ceil, round = (of_reals(name, True) for name in ("floor", "ceil", "round"))


def atan2(y: Any, x: Any) -> Expr:
    return real("atan2", y, x)


def atan(x: Any) -> Expr:
    return atan2(x, 1)


def logarithm(x: Any, base: int) -> Expr:
    """Exact for a power of the base, so that rounding it up or down counts digits."""
    near = log(x) / math.log(base)
    nearest = round(near)
    if near.is_weak:
        return nearest if base**nearest == x else near
    power = node("**", near.type, cast(base, near.type), cast(nearest, types.i32))
    return select(power == x, nearest, near)


def log2(x: Any) -> Expr:
    return logarithm(x, 2)


def log10(x: Any) -> Expr:
    return logarithm(x, 10)


def sigmoid(x: Any) -> Expr:
    return 1 / (1 + exp(as_expr(x) * -1.0))


def abs(x: Any) -> Expr:
    return builtins.abs(as_expr(x))


def pow(base: Any, exponent: Any) -> Expr:
    return as_expr(base) ** as_expr(exponent)


def min(first: Any, *others: Any) -> Expr:
    return functools.reduce(functools.partial(arithmetic, "min"), others, as_expr(first))


def max(first: Any, *others: Any) -> Expr:
    return functools.reduce(functools.partial(arithmetic, "max"), others, as_expr(first))


def isnan(x: Any) -> Expr:
    return as_expr(x) != as_expr(x)


def isinf(x: Any) -> Expr:
    return abs(x) == math.inf


def isfinite(x: Any) -> Expr:
    return abs(x) < math.inf


def logical_and(a: Any, b: Any) -> Expr:
    """`b` is evaluated only where `a` holds."""
    return select(a, cast(b, bool), False)


def logical_or(a: Any, b: Any) -> Expr:
    """`b` is evaluated only where `a` does not hold."""
    return select(a, True, cast(b, bool))


def logical_not(a: Any) -> Expr:
    return ~cast(a, bool)


def select(condition: Any, then: Any, otherwise: Any) -> Expr:
    """Only the chosen side is evaluated, so the other may read out of range."""
    sides = as_expr(then), as_expr(otherwise)
    dtype = common_type(*sides)
    return node("select", dtype, cast(condition, bool), *(cast(each, dtype) for each in sides))


class Reduction(NamedTuple):
    """The `value` of a "reduce" node, whose operands are its term and its start."""

    op: str
    axes: tuple[Var, ...]


def identity(op: str, dtype: types.DataType) -> float:
    if op in ("+", "*"):
        return int(op == "*")
    if is_float(dtype):
        return math.inf if op == "min" else -math.inf
    if dtype is types.u1:
        return op == "min"
    limits = np.iinfo(dtype.dtype)
    return limits.max if op == "min" else limits.min


def reduce(op: str, value: Any, over: Axes, init: Any) -> Expr:
    axes = (over,) if isinstance(over, Expr) else tuple(over)
    for axis in axes:
        if not isinstance(axis, Var) or not axis.bounds:
            raise TypeError(f"a reduction needs axes such as Var(32, 'k'), but got {axis!r}")
    if len(set(axes)) < len(axes):
        raise ValueError(f"an axis is repeated in {list(axes)}")
    term = as_expr(value)
    result = total = common_type(term, term if init is None else as_expr(init))
    if op in ("+", "*") and result is types.u1:
        result = total = types.i32
    if op in ("+", "*") and result is types.f16:  # Such a sum would stop growing at 2048.
        total = types.f32
    start = cast(identity(op, total) if init is None else init, total)
    made = node("reduce", total, cast(term, total), start, value=Reduction(op, axes))
    free = term.free
    for axis in reversed(axes):
        free = (free - {axis}).union(*(bound.free for bound in axis.bounds))
    made.free = free | start.free
    return cast(made, result)


def reduce_sum(e: Any, reduce_axis: Axes, init: Any = None) -> Expr:
    return reduce("+", e, reduce_axis, init)


def reduce_mul(e: Any, reduce_axis: Axes, init: Any = None) -> Expr:
    return reduce("*", e, reduce_axis, init)


def reduce_min(e: Any, reduce_axis: Axes, init: Any = None) -> Expr:
    return reduce("min", e, reduce_axis, init)


def reduce_max(e: Any, reduce_axis: Axes, init: Any = None) -> Expr:
    return reduce("max", e, reduce_axis, init)


def reduce_all(e: Any, reduce_axis: Axes, init: Any = True) -> Expr:
    return reduce("min", cast(e, bool), reduce_axis, cast(init, bool))


def reduce_any(e: Any, reduce_axis: Axes, init: Any = False) -> Expr:
    return reduce("max", cast(e, bool), reduce_axis, cast(init, bool))
