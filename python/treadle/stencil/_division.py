"""Puts a quotient back together wherever its last bit can decide a whole number.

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

IsInteger = Callable[[Any], bool]


class Quotient(sp.Function):
    """One division of floats, which SymPy leaves alone."""


class FloorQuotient(sp.Function):
    """`//` of two integers."""

    is_integer = True


def with_exact_division(expr: Any, is_integer: IsInteger) -> Any:
    if isinstance(expr, sp.floor | sp.ceiling):
        parts = [with_exact_division(each, is_integer) for each in expr.args[0].as_numer_denom()]
        if all(map(is_integer, parts)):
            return rounded(expr.func, *(without_overflow(each, is_integer) for each in parts))
        if parts[1] != 1 and (expr.args[0].is_Mul or parts[1].is_number):
            return expr.func(Quotient(*parts), evaluate=False)
    args = tuple(with_exact_division(each, is_integer) for each in expr.args)
    if args != expr.args:
        expr = expr.func(*args)
    return over_one_denominator(expr, is_integer) if expr.is_Add else expr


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


def over_one_denominator(total: Any, is_integer: IsInteger) -> Any:
    terms = [term.as_coeff_Mul(rational=True) for term in total.args]
    denominator = math.lcm(*(weight.q for weight, _ in terms))
    is_exact = denominator.bit_count() == 1
    if is_exact or denominator > LARGEST_DENOMINATOR or not all(is_integer(t) for _, t in terms):
        return total
    return Quotient(sp.Add(*(sp.Float(w * denominator) * t for w, t in terms)), denominator)
