"""The first step of a sort, on all threads: moves keys into buckets that fit the cache.

A key's bin is the top bits of its code's distance from the least code. Bins are many, and
neighbours share a bucket until it is full. So the buckets are about equal even for floats, whose
top bits are far from uniform. Integers that crowd at the low end get bins on a logarithmic scale.

Cursors advance by `ti.atomic_add`, although each has one owner. Vectors can then work out the
indices, and the loop takes less than half the time of one with a load and a store.
"""

from typing import Any, NamedTuple

import numpy as np

import treadle as ti

from ._arrays import Column, Static, Table
from ._codes import Coding, code_of

SAMPLES = 64
LOGARITHMIC_SHIFT = 17  # It leaves an f32 its exponent and six more bits.


class Bins(NamedTuple):
    """The arguments that say which keys a kernel takes, and what their bins are."""

    begin: int
    end: int
    low: int
    shift: int
    coding: Coding
    is_logarithmic: bool


@ti.func
def _bin_of(code: Any, low: Any, shift: Any, coding: Static, is_logarithmic: Static) -> Any:
    distance = code - coding.code(low)
    if ti.static(is_logarithmic):
        return ti.bit_cast(ti.f32(distance), ti.u32) >> LOGARITHMIC_SHIFT
    else:
        return distance >> (shift & (coding.width - 1))


@ti.kernel
def _samples_up_to(keys: Column, begin: ti.i64, end: ti.i64, limit: ti.u64, coding: Static) -> int:
    count = 0
    for sample in range(SAMPLES):
        count += code_of(keys[_start_of(sample, SAMPLES, begin, end)], coding) <= limit
    return count


def choose_bins(
    keys: Any, begin: int, end: int, low: int, high: int, coding: Coding, bits: int
) -> tuple[Bins, int]:
    """Returns their number too."""
    span = high - low
    shift = max(span.bit_length() - bits, 0)
    may_crowd = shift and not coding.infinity
    if may_crowd and _samples_up_to(keys, begin, end, low + span // 256, coding) > SAMPLES // 4:
        last = int(np.float32(2 ** span.bit_length()).view(np.uint32)) >> LOGARITHMIC_SHIFT
        return Bins(begin, end, low, shift, coding, True), last + 1
    return Bins(begin, end, low, shift, coding, False), (span >> shift) + 1


@ti.func
def _start_of(chunk: Any, chunks: Any, begin: Any, end: Any) -> Any:
    return begin + (end - begin) * chunk // chunks


@ti.kernel
def count_bins(
    keys: Column,
    begin: ti.i64,
    end: ti.i64,
    low: ti.u64,
    shift: ti.i64,
    coding: Static,
    is_logarithmic: Static,
    counts: Table,
) -> None:
    """Makes a histogram for each chunk of the keys."""
    chunks, bins = counts.shape
    for chunk in range(chunks):
        for b in range(bins):
            counts[chunk, b] = 0
        first, last = _start_of(chunk, chunks, begin, end), _start_of(chunk + 1, chunks, begin, end)
        for i in range(first, last):
            counts[
                chunk, _bin_of(code_of(keys[i], coding), low, shift, coding, is_logarithmic)
            ] += 1


@ti.kernel
def plan_buckets(
    counts: Table, begin: ti.i64, size: ti.i64, bucket_of: Column, cursors: Table, segments: Table
) -> ti.i64:
    """Gives each bin a bucket, and each chunk its place in that. Returns the number of buckets,
    which it lists as segments."""
    chunks, bins = counts.shape
    totals = ti.scratch(ti.i64, bins)
    for b in range(bins):
        for chunk in range(chunks):
            totals[b] += counts[chunk, b]
    bucket, first_bin, first, last = 0, 0, begin, begin
    ti.loop_config(serialize=True)
    for b in range(bins):
        bucket_of[b] = bucket
        last += totals[b]
        if b == bins - 1 or (last > first and last - first + totals[b + 1] > size):
            segments[bucket, 0], segments[bucket, 1] = first, last
            for chunk in range(chunks):
                cursors[chunk, bucket] = first
                for member in range(first_bin, b + 1):
                    first += counts[chunk, member]
            bucket, first_bin = bucket + 1, b + 1
    return bucket


@ti.kernel
def scatter(
    keys: Column,
    origins: Column,
    begin: ti.i64,
    end: ti.i64,
    low: ti.u64,
    shift: ti.i64,
    coding: Static,
    is_logarithmic: Static,
    bucket_of: Column,
    cursors: Table,
    codes: Column,
    order: Column,
    tracking: Static,
) -> None:
    """Writes the codes to their buckets. `order` gets each one's first position, which is in
    `origins` if it has been moved before."""
    chunks = cursors.shape[0]
    for chunk in range(chunks):
        first, last = _start_of(chunk, chunks, begin, end), _start_of(chunk + 1, chunks, begin, end)
        for i in range(first, last):
            code = code_of(keys[i], coding)
            bucket = bucket_of[_bin_of(code, low, shift, coding, is_logarithmic)]
            place = ti.atomic_add(cursors[chunk, bucket], 1)
            codes[place] = code
            if ti.static(tracking is not None):
                order[place] = origins[i] if ti.static(tracking == "origins") else i


@ti.kernel
def fill(low: ti.u64, bucket_of: Column, segments: Table, codes: Column) -> None:
    """Stands in for `scatter` if each bucket has one code, which is that of its last bin."""
    last = bucket_of.shape[0] - 1
    for b in bucket_of:
        if b == last or bucket_of[min(b + 1, last)] != bucket_of[b]:
            for i in range(segments[bucket_of[b], 0], segments[bucket_of[b], 1]):
                codes[i] = low + ti.u64(b)
