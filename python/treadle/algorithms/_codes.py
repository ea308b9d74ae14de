"""Turns keys into codes, which are unsigned integers in the keys' order, and back.

Keys come as their bits. An integer's code has the sign bit flipped, and a negative float's has all
bits flipped. That would tell -0.0 from 0.0 and one NaN from another. So if there are such keys,
each of the two groups gets one code while it is sorted, and its own bits back afterwards.
"""

from typing import Any, NamedTuple

import numpy as np

import treadle as ti

from ._arrays import UNSIGNED, Column, Static


class Coding(NamedTuple):
    code: Any  # The type of a code.
    width: int  # Of a key, in bits.
    sign: int = 0
    infinity: int = 0  # Its bits, if the keys are floats.
    merges: bool = False  # Whether all zeros share a code, and all NaNs another.


def coding_for(dtype: Any) -> Coding:
    dtype = np.dtype(dtype)
    size, is_float = dtype.itemsize, dtype.kind == "f"
    sign = 1 << 8 * size - 1 if dtype.kind in "if" else 0
    infinity = int(np.array(np.inf, dtype).view(UNSIGNED[size].dtype)) if is_float else 0
    return Coding(UNSIGNED[max(size, 4)], 8 * size, sign, infinity)


@ti.func
def _flipped(bits: Any, is_negative: Any, coding: Static) -> Any:
    """`is_negative` is 0 or 1."""
    flips = coding.code(coding.sign)
    if ti.static(coding.infinity):
        flips |= (coding.code(0) - is_negative) & coding.code(coding.sign - 1)
    return bits ^ flips


@ti.func
def _exact_code(key: Any, coding: Static) -> Any:
    return _flipped(coding.code(key), coding.code(key) >> (coding.width - 1), coding)


@ti.func
def _merged_code(key: Any, coding: Static) -> Any:
    size, infinity = coding.code(key) & coding.code(coding.sign - 1), coding.code(coding.infinity)
    merged = min(size, infinity + coding.code(1)) | coding.code(coding.sign)
    # A size of zero wraps around, so one comparison finds zeros and NaNs.
    return ti.select(size - coding.code(1) >= infinity, merged, _exact_code(key, coding))


@ti.func
def code_of(key: Any, coding: Static) -> Any:
    if ti.static(coding.merges):
        return _merged_code(key, coding)
    else:
        return _exact_code(key, coding)


@ti.kernel
def survey(keys: Column, begin: ti.i64, end: ti.i64, coding: Static) -> tuple[ti.u64, ti.u64, bool]:
    """The least and the greatest code, and whether the coding has to merge."""
    low, high, changes = ~coding.code(0), coding.code(0), coding.code(0)
    for i in range(begin, end):
        code = _exact_code(keys[i], coding)
        if ti.static(coding.infinity):
            merged = _merged_code(keys[i], coding)
            changes |= code ^ merged
            code = merged
        low, high = min(low, code), max(high, code)
    return low, high, changes != 0


@ti.kernel
def unmerge(keys: Column, codes: Column, coding: Static) -> None:
    """Gives the zeros and NaNs among sorted codes their exact ones, from the unsorted keys."""
    zero, nan = coding.code(coding.sign), coding.code(coding.sign + coding.infinity + 1)
    next_zero = first_not_below(codes, 0, codes.shape[0], zero)
    next_nan = first_not_below(codes, 0, codes.shape[0], nan)
    ti.loop_config(serialize=True)
    for i in keys:
        size = coding.code(keys[i]) & coding.code(coding.sign - 1)
        if size - coding.code(1) >= coding.code(coding.infinity):
            codes[next_nan if size else next_zero] = _exact_code(keys[i], coding)
            next_nan += size != 0
            next_zero += size == 0


@ti.func
def first_not_below(rising: Column, begin: Any, end: Any, value: Any) -> Any:
    """Its index, or `end`."""
    low, high = ti.i64(begin), ti.i64(end)
    while low < high:
        middle = (low + high) // 2
        if rising[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@ti.kernel
def decode(codes: Column, keys: Column, coding: Static) -> None:
    for i in codes:
        keys[i] = _flipped(codes[i], (codes[i] >> (coding.width - 1)) ^ coding.code(1), coding)
