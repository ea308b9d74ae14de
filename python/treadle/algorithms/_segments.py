"""The second step of a sort: one thread sorts each segment of the codes, inside its cache.

Two passes of a radix sort order a segment by the top bits in which its codes differ. They take a
few more bits than its length has, so nearly all codes are then in place, whatever their width.
A short run that ties in those bits is sorted by insertion, and a long one is a segment for the
next round. No loop is a `while`, whose reads would be made afresh in case others write.
"""

from typing import Any

import treadle as ti

from ._arrays import Column, Static, Table

SHORT = 24  # The longest run to sort by insertion.
SPARE_BITS = 8  # With these, about one code in 256 ties with another.
MOST_DIGIT_BITS = 11


@ti.func
def _bit_length(value: Any) -> Any:
    smeared = ti.u64(value)
    for step in ti.static((1, 2, 4, 8, 16, 32)):
        smeared |= smeared >> step
    return ti.i32(ti.popcnt(smeared))


@ti.func
def _insertion_sort(codes: Column, order: Column, begin: Any, end: Any, tracks: Static) -> None:
    for i in range(begin + 1, end):
        code, origin, place = codes[i], order[i] if ti.static(tracks) else 0, i
        for _ in range(i - begin):
            if codes[place - 1] <= code:
                break
            codes[place] = codes[place - 1]
            if ti.static(tracks):
                order[place] = order[place - 1]
            place -= 1
        codes[place] = code
        if ti.static(tracks):
            order[place] = origin


@ti.func
def _sort_by_top_bits(
    codes: Column, order: Column, begin: Any, length: Any, low: Any, span: Any, tracks: Static
) -> Any:
    """Returns how many low bits of each code's distance from `low` it left out."""
    bits = min((min(span, _bit_length(length) + SPARE_BITS) + 1) // 2, MOST_DIGIT_BITS)
    bits = min(bits, _bit_length(length) + 1)
    shift = max(span - 2 * bits, 0) & 63
    mask = ti.cast((1 << bits) - 1, codes.dtype)
    # Only the first term counts. The others are limits from which a launch sizes the scratch.
    digits = min(max(1 << bits, 1), 1 << MOST_DIGIT_BITS, 4 * length)
    minor, major = ti.scratch(ti.u32, digits), ti.scratch(ti.u32, digits)
    moved = ti.scratch(codes.dtype, length)
    origins = ti.scratch(order.dtype, length if ti.static(tracks) else 1)
    for i in range(length):
        top = (codes[begin + i] - low) >> shift
        minor[top & mask] += 1
        major[top >> bits] += 1
    before_minor, before_major = ti.u32(0), ti.u32(0)
    for digit in range(digits):
        before_minor, minor[digit] = before_minor + minor[digit], before_minor
        before_major, major[digit] = before_major + major[digit], before_major
    for i in range(length):
        distance = codes[begin + i] - low
        place = ti.atomic_add(minor[(distance >> shift) & mask], 1)
        moved[place] = distance
        if ti.static(tracks):
            origins[place] = order[begin + i]
    for i in range(length):
        distance = moved[i]
        place = ti.atomic_add(major[distance >> (shift + bits)], 1)
        codes[begin + place] = distance + low
        if ti.static(tracks):
            order[begin + place] = origins[i]
    return shift


@ti.func
def _append(segments: Table, count: Static, begin: Any, end: Any) -> None:
    row = ti.atomic_add(count, 1)
    segments[row, 0], segments[row, 1] = begin, end


@ti.func
def _run_around(codes: Column, i: Any, begin: Any, end: Any, low: Any, shift: Any) -> Any:
    top, first, last = (codes[i] - low) >> shift, i - 1, i + 1
    for _ in range(i - 1 - begin):
        if (codes[first - 1] - low) >> shift != top:
            break
        first -= 1
    for _ in range(end - i - 1):
        if (codes[last] - low) >> shift != top:
            break
        last += 1
    return first, last


@ti.func
def _settle_ties(
    codes: Column,
    order: Column,
    tracks: Static,
    begin: Any,
    length: Any,
    low: Any,
    shift: Any,
    left: Table,
    left_count: Static,
) -> None:
    falls, count, settled = ti.scratch(ti.i32, length), 0, begin
    for i in range(1, length):
        if codes[begin + i] < codes[begin + i - 1]:
            falls[ti.atomic_add(count, 1)] = i
    for fall in range(count):
        if begin + falls[fall] < settled:
            continue
        first, settled = _run_around(codes, begin + falls[fall], begin, begin + length, low, shift)
        if settled - first > SHORT:
            _append(left, left_count, first, settled)
        else:
            _insertion_sort(codes, order, first, settled, tracks)


@ti.kernel
def sort_segments(
    codes: Column,
    order: Column,
    tracks: Static,
    segments: Table,
    count: ti.i64,
    longest: ti.i64,
    left: Table,
    too_long: Table,
) -> tuple[ti.i64, ti.i64]:
    """Takes `count` rows of `segments`, each a begin and an end. Returns how many runs it has
    listed in `left`, and how many segments in `too_long`."""
    left_count, long_count = ti.i64(0), ti.i64(0)
    for row in range(count):
        begin, end = segments[row, 0], segments[row, 1]
        if end - begin > longest:
            _append(too_long, long_count, begin, end)
            continue
        low, high = ~ti.cast(0, codes.dtype), ti.cast(0, codes.dtype)
        for i in range(begin, end):
            low, high = min(low, codes[i]), max(high, codes[i])
        if low >= high:
            continue
        length = ti.i32(min(max(end - begin, 0), longest))  # Scratch arrays need a stated limit.
        shift = _sort_by_top_bits(codes, order, begin, length, low, _bit_length(high - low), tracks)
        if shift:
            _settle_ties(codes, order, tracks, begin, length, low, shift, left, left_count)
    return left_count, long_count
