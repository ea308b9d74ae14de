"""Prefix sums, in three steps: add up each block, scan those totals, and scan each block."""

import math
import operator
from typing import Any

import treadle as ti

from ._arrays import Column, columns_of, workspace

SHORTEST_BLOCK = 1024


@ti.kernel
def _scan(x: Column, length: ti.i64, size: ti.i64, carries: Column) -> None:
    # A block's total is the last of its running sums, to the bit. So the sums of floats that are
    # not negative never fall, which a search in a cumulative distribution relies on.
    for block in range(carries.shape[0] - 1):
        total = ti.cast(0, carries.dtype)
        ti.loop_config(serialize=True)
        for i in range(block * size, (block + 1) * size):
            total += ti.cast(x[i], carries.dtype)
        carries[block + 1] = total
    carries[0] = 0
    ti.loop_config(serialize=True)
    for block in range(1, carries.shape[0]):
        carries[block] += carries[block - 1]
    for block in carries:
        carry, total = carries[block], ti.cast(0, carries.dtype)
        for i in range(block * size, min((block + 1) * size, length)):
            total += ti.cast(x[i], carries.dtype)
            x[i] = carry + total


def scan(column: Any, length: int) -> None:
    """The blocks depend on the length alone, so the sums are the same on any number of threads."""
    size = max(SHORTEST_BLOCK, math.isqrt(length))
    wide = ti.f64 if ti.types.is_real(column.dtype) else ti.i64
    _scan(column, length, size, workspace(wide, max(1, -(-length // size))))


class PrefixSumExecutor:
    """Replaces each of the first `length` elements of an array by the sum up to and with it."""

    def __init__(self, length: int) -> None:
        self.sorting_length = operator.index(length)  # Taichi's name for it.
        if length < 0:
            raise ValueError(f"the length cannot be negative, but is {length}")

    def run(self, input_arr: Any) -> None:
        for column in columns_of(input_arr, "the array"):
            if column.shape[0] < self.sorting_length:
                raise ValueError(
                    f"the array has {column.shape[0]} elements, but the executor was made for "
                    f"{self.sorting_length}"
                )
            scan(column, self.sorting_length)
