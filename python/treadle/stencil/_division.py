"""Puts a quotient back together wherever its last bit can decide a whole number or a branch.

SymPy spreads (a + b) / 3 into a/3 + b/3, whose rounded terms may add up to just under a whole
number, and keeps a // 3 as floor(a/3), which a float cannot hold for a large a. And the
printer would multiply a float by a rounded 1/49, which makes 49.0 // 49 zero.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from ._symbols import tcast

LARGEST_DENOMINATOR = 2**24  # Beyond this a float32 numerator is not exact, so nothing is gained.

STEPS = (sp.floor, sp.ceiling, sp.Mod, sp.sign, sp.Heaviside, sp.Rel)

IsInteger = Callable[[Any], bool]


class Quotient(sp.Function):
    """One division of floats, which SymPy leaves alone."""


class FloorQuotient(sp.Function):
    """`//` of two integers."""

    is_integer = True


def jumps(expr: Any, is_integer: IsInteger) -> bool:
    """Whether the least change in an argument can change its value by a whole step."""
    return isinstance(expr, STEPS) or (isinstance(expr, tcast) and is_integer(expr))


def deciding_places(assignments: list[Any], is_integer: IsInteger) -> set[Any]:
    """The symbols and elements that are given a value on which a jump depends."""
    needed: set[Any] = set()
    for each in reversed(assignments):
        if is_integer(each.lhs):
            needed.add(each.lhs)
        if each.lhs in needed:
            needed |= each.rhs.free_symbols
            continue
        for part in each.rhs.atoms(*STEPS, tcast):
            if jumps(part, is_integer):
                needed |= part.free_symbols
    return needed


def with_exact_division(expr: Any, is_integer: IsInteger, decides: bool = False) -> Any:
    """`decides` says that a jump depends on the expression."""
    decides = decides or jumps(expr, is_integer)
    if isinstance(expr, sp.floor | sp.ceiling):
        pair = expr.args[0].as_numer_denom()
        parts = [with_exact_division(each, is_integer, decides) for each in pair]
        if all(map(is_integer, parts)):
            return rounded(expr.func, *(without_overflow(each, is_integer) for each in parts))
        if parts[1] != 1 and (expr.args[0].is_Mul or parts[1].is_number):
            return expr.func(Quotient(*parts), evaluate=False)
    if decides and not expr.is_number and (pair := as_quotient(expr))[1] != 1:
        return Quotient(*(with_exact_division(each, is_integer, decides) for each in pair))
    args = tuple(with_exact_division(each, is_integer, decides) for each in expr.args)
    if args != expr.args:
        expr = expr.func(*args)
    is_whole = expr.is_Add and all(is_integer(t.as_coeff_Mul(rational=True)[1]) for t in expr.args)
    return Quotient(*pair) if is_whole and (pair := as_quotient(expr))[1] != 1 else expr


def as_quotient(expr: Any) -> tuple[Any, Any]:
    """The numerator and the denominator of a product, or of a sum that a number divides."""
    if expr.is_Mul:
        return tuple(sp.fraction(expr))
    terms = [term.as_coeff_Mul(rational=True) for term in expr.args] if expr.is_Add else []
    denominator = math.lcm(*(weight.q for weight, _ in terms))
    if denominator.bit_count() == 1 or denominator > LARGEST_DENOMINATOR:
        return expr, sp.S.One
    return sp.Add(*(sp.Float(w * denominator) * t for w, t in terms)), sp.Integer(denominator)


def without_overflow(expr: Any, is_integer: IsInteger) -> Any:
    """A common denominator brings in products that the user did not write."""
    if expr.is_Atom:
        return expr
    narrow = (s for s in expr.free_symbols if getattr(s, "dtype", None) != np.uint64)
    return expr.xreplace({s: tcast(s, "int64") for s in narrow if is_integer(s)})


def rounded(direction: Any, numerator: Any, denominator: Any) -> Any:
    if denominator == 1:
        return numerator
    below = FloorQuotient(numerator, denominator)
    if direction is sp.floor:
        return below
    return below + sp.Piecewise((0, sp.Eq(below * denominator, numerator)), (1, True))
