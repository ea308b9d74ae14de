"""A sum of floats that does not depend on their order, because it is done in integers.

Each term is scaled by the largest, and cut into three digits that are so short that the sum of each
digit over all terms fits in an i64. What lies below the last digit is dropped.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._function import kernel_from_source
from ._job import allreduce, steps

# The scale comes as two factors, since one might overflow.
_sum_digits = kernel_from_source("""
Digits = ti.types.vector(3, ti.i64)

def sum_digits(x: ti.types.ndarray(), a: ti.f64, b: ti.f64, base: ti.f64) -> Digits:
    sums = Digits(0)
    for index in ti.grouped(x):
        rest = ti.f64(x[index]) * a * b
        for k in ti.static(range(3)):
            digit = ti.i64(rest)
            sums[k] += digit
            rest = (rest - digit) * base
    return sums
""")


def total(terms: NDArray[Any], count: int) -> float:
    """Over all ranks, which have `count` terms between them."""
    low, high = map(float, allreduce([-terms.min(), terms.max()], "max"))
    if not math.isfinite(low) or not math.isfinite(high):
        return high - low
    bits = 63 - count.bit_length()
    shift = bits - math.frexp(max(low, high))[1]
    sums = _sum_digits(terms, 2.0 ** (shift // 2), 2.0 ** (shift - shift // 2), 2.0**bits)
    first, second, third = map(int, np.sum(steps.begin().allgather(sums.to_numpy()), axis=0))
    exact = ((first << 2 * bits) + (second << bits) + third) / Fraction(2) ** (shift + 2 * bits)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
