"""A stable radix sort. It sorts the keys' codes and, if there are values, their positions.

The caller's arrays are only read until the order is known.
"""

import os
from typing import Any

import numpy as np

import treadle as ti

from .. import _core
from . import _codes, _partition, _segments
from ._arrays import Column, bits_of, columns_of, copy, on_host, workspace
from ._codes import Coding


@ti.kernel
def _gather(source: Column, order: Column, target: Column) -> None:
    for i in order:
        target[i] = source[order[i]]


class Sorter:
    """Holds the codes, and in `order` the position that each came from, if it `tracks` those."""

    def __init__(self, length: int, coding: Coding, tracks: bool) -> None:
        self.index = ti.i32 if length < 2**31 else ti.i64
        self.codes, self.tracks = workspace(coding.code, length), tracks
        self.order = workspace(self.index, length if tracks else 1)
        self.of_codes = _codes.coding_for(coding.code)
        # A GPU wants many small pieces of work. A CPU wants a bucket to fit its nearest caches, and
        # few enough buckets that a line of each stays there while they are filled.
        if _core.on_gpu():
            self.bucket, self.most_buckets, self.longest, self.most_chunks = 128, 4096, 512, 1024
        else:
            self.bucket, self.most_buckets, self.longest = 8000, 512, 1 << 17
            self.most_chunks = 2 * len(os.sched_getaffinity(0))
        self.spares: list[Any] = []

    def sort(self, keys: Any, low: int, high: int, coding: Coding) -> None:
        buckets = self._partition(keys, self.order, 0, keys.shape[0], low, high, coding, "indices")
        waiting = self._sort_segments(*buckets)
        while waiting:
            waiting += self._split(*waiting.pop())

    def _split(self, begin: int, end: int) -> list[Any]:
        """Takes a segment that is too long for one thread, and returns any such that remain."""
        low, high, _ = _codes.survey(self.codes, begin, end, self.of_codes)
        if low == high:
            return []
        arrays = self.codes, self.order
        self.spares = self.spares or [workspace(each.dtype, *each.shape) for each in arrays]
        codes, origins = self.spares
        copy(self.codes, codes, begin, end)
        if self.tracks:
            copy(self.order, origins, begin, end)
        buckets = self._partition(codes, origins, begin, end, low, high, self.of_codes, "origins")
        return self._sort_segments(*buckets)

    def _partition(
        self,
        keys: Any,
        origins: Any,
        begin: int,
        end: int,
        low: int,
        high: int,
        coding: Coding,
        tracking: str,
    ) -> tuple[Any, int, int]:
        """Returns a table of the buckets that are left to sort, their number and total length."""
        length = end - begin
        bin_bits = min(max((length // 64).bit_length(), 8), 12 if _core.on_gpu() else 15)
        binning, bins = _partition.choose_bins(keys, begin, end, low, high, coding, bin_bits)
        is_last = (
            not binning.shift and bins <= self.most_buckets
        )  # Each code can have its own bucket.
        size = 0 if is_last else max(self.bucket, length // self.most_buckets)
        chunks = min(self.most_chunks, 1 + length // max(8 * bins, 4 * self.bucket))
        most = min(bins, 2 * length // (size + 1) + 2)  # Any two neighbours hold more than `size`.
        counts, cursors = workspace(self.index, chunks, bins), workspace(ti.i64, chunks, most + 16)
        bucket_of, segments = workspace(ti.u16, bins), workspace(ti.i64, most, 2)
        _partition.count_bins(keys, *binning, counts)
        count = _partition.plan_buckets(counts, begin, size, bucket_of, cursors, segments)
        if is_last and not self.tracks:
            _partition.fill(low, bucket_of, segments, self.codes)
        else:
            targets = self.codes, self.order, tracking if self.tracks else None
            _partition.scatter(keys, origins, *binning, bucket_of, cursors, *targets)
        return segments, 0 if is_last else count, length

    def _sort_segments(self, segments: Any, count: int, length: int) -> list[Any]:
        """Returns the begin and end of those that are too long for one thread."""
        longest = min(self.longest, length)
        arrays = self.codes, self.order, self.tracks
        waiting: list[Any] = []
        while count:
            left = workspace(ti.i64, length // _segments.SHORT + 1, 2)
            too_long = workspace(ti.i64, length // longest, 2)
            count, long_count = _segments.sort_segments(
                *arrays, segments, count, longest, left, too_long
            )
            waiting += on_host(too_long)[:long_count].tolist() if long_count else []
            segments = left
        return waiting


def parallel_sort(keys: Any, values: Any = None) -> None:
    """Sorts `keys` in place, and moves each element of `values` along with its key.

    Equal keys keep their order. -0.0 equals 0.0, and NaNs come last.
    """
    columns = columns_of(keys, "keys")
    if len(columns) != 1 or len(keys.shape) != 1:
        raise TypeError("keys must have one axis, and each key must be one real number")
    moved = [] if values is None else columns_of(values, "values")
    length = columns[0].shape[0]
    if moved and moved[0].shape[0] != length:
        raise ValueError(f"there are {length} keys, but {moved[0].shape[0]} values")
    sort_columns(columns[0], moved)


def sort_columns(keys: Any, values: list[Any]) -> None:
    length, coding, bits = keys.shape[0], _codes.coding_for(keys.dtype), bits_of(keys)
    low, high, merges = _codes.survey(bits, 0, length, coding)
    if low >= high:
        return
    sorter = Sorter(length, coding, tracks=bool(values))
    sorter.sort(bits, low, high, coding._replace(merges=merges))
    if merges:
        _codes.unmerge(bits, sorter.codes, coding)
    for column in map(bits_of, values):
        gathered = workspace(np.dtype(column.dtype), length)
        _gather(column, sorter.order, gathered)
        copy(gathered, column, 0, length)
    _codes.decode(sorter.codes, bits, coding)  # Last, since the keys may be among the values.
