"""Matrices as compressed sparse rows, and the kernels on them.

A sum merges rows. Whatever else changes the pattern lists triplets, sorts them, and adds up those
with one key. A key is an entry's place in the matrix, counted by rows.
"""

from typing import Any, NamedTuple

import treadle as ti

from ..algorithms._arrays import Column, Static, on_host, workspace
from ..algorithms._codes import first_not_below
from ..algorithms._scan import scan
from ..algorithms._sort import sort_columns

NO_COLUMN = 2**31 - 1
BLOCK = 128  # How many rows share one search for their first triplet.
BATCH = 1 << 22  # How many terms of a product are listed at a time.


class Rows(NamedTuple):
    """Within a row the columns rise. The pattern is never changed, so matrices may share it."""

    starts: Any
    columns: Any
    values: Any
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.starts.shape[0] - 1, self.width

    @property
    def arrays(self) -> tuple[Any, Any, Any]:
        return self.starts, self.columns, self.values


@ti.kernel
def _mark_new_keys(keys: Column, ranks: Column) -> None:
    ranks[0] = 0
    for k in keys:
        ranks[k + 1] = k == 0 or keys[k] != keys[max(k - 1, 0)]


@ti.kernel
def element(array: Column, index: ti.i64) -> ti.i64:
    return ti.i64(array[index])


@ti.kernel
def _compress(
    keys: Column,
    terms: Column,
    ranks: Column,
    starts: Column,
    columns: Column,
    values: Column,
    width: ti.i64,
) -> None:
    for block in range(starts.shape[0] // BLOCK + 1):
        k, total = first_not_below(keys, 0, keys.shape[0], block * width * BLOCK), ti.f64(0)
        for row in range(
            block * BLOCK, block * BLOCK + min(BLOCK, starts.shape[0] - block * BLOCK)
        ):
            starts[row] = ranks[k]
            while k < keys.shape[0] and keys[k] < row * width + width:
                slot = ranks[k + 1] - 1
                total = terms[k] + (total if slot < ranks[k] else 0)
                columns[slot], values[slot] = keys[k] - row * width, total
                k += 1


def from_triplets(keys: Any, terms: Any, shape: tuple[int, int], dtype: Any) -> Rows:
    """It reorders `keys` and `terms`."""
    count = keys.shape[0]
    sort_columns(keys, [terms])
    ranks = workspace(ti.i64, count + 1)  # How many distinct keys come before each.
    _mark_new_keys(keys, ranks)
    scan(ranks, count + 1)
    size = element(ranks, count)
    starts, columns = workspace(ti.i64, shape[0] + 1), workspace(ti.i32, size)
    rows = Rows(starts, columns, workspace(dtype, size), shape[1])
    _compress(keys, terms, ranks, *rows)
    return rows


@ti.kernel
def _list_entries(
    starts: Column,
    columns: Column,
    values: Column,
    row_step: ti.i64,
    column_step: ti.i64,
    first: ti.i64,
    keys: Column,
    terms: Column,
) -> None:
    for row in range(starts.shape[0] - 1):
        for k in range(starts[row], starts[row + 1]):
            keys[first + k] = row * row_step + columns[k] * column_step
            terms[first + k] = values[k]


def combined(parts: list[Rows], dtype: Any, transposed: bool = False) -> Rows:
    height, width = parts[0].shape
    steps, shape = ((1, height), (width, height)) if transposed else ((width, 1), (height, width))
    count, first = sum(rows.values.shape[0] for rows in parts), 0
    keys, terms = workspace(ti.i64, count), workspace(dtype, count)
    for rows in parts:
        _list_entries(*rows.arrays, *steps, first, keys, terms)
        first += rows.values.shape[0]
    return from_triplets(keys, terms, shape, dtype)


@ti.kernel
def _merge(
    starts: Column,
    columns: Column,
    values: Column,
    sign: ti.f64,
    right_starts: Column,
    right_columns: Column,
    right_values: Column,
    out_starts: Column,
    out_columns: Column,
    out_values: Column,
    only_counts: Static,
) -> None:
    """If it only counts, it puts the length of each row in the place of its end."""
    out_starts[0] = 0
    for row in range(starts.shape[0] - 1):
        k, end, j, right_end = (
            starts[row],
            starts[row + 1],
            right_starts[row],
            right_starts[row + 1],
        )
        slot = ti.i64(0) if ti.static(only_counts) else out_starts[row]
        while k < end or j < right_end:
            left = columns[k] if k < end else NO_COLUMN
            right = right_columns[j] if j < right_end else NO_COLUMN
            if ti.static(not only_counts):
                out_columns[slot] = min(left, right)
                term = sign * right_values[j] if right <= left else 0
                out_values[slot] = values[k] + term if left <= right else term
            k, j, slot = k + (left <= right), j + (right <= left), slot + 1
        if ti.static(only_counts):
            out_starts[row + 1] = slot


def sum_of(left: Rows, sign: float, right: Rows, dtype: Any) -> Rows:
    height, operands = left.shape[0], (*left.arrays, sign, *right.arrays)
    starts = workspace(ti.i64, height + 1)
    _merge(*operands, starts, workspace(ti.i32, 0), workspace(dtype, 0), True)
    scan(starts, height + 1)
    size = element(starts, height)
    rows = Rows(starts, workspace(ti.i32, size), workspace(dtype, size), left.width)
    _merge(*operands, *rows.arrays, False)
    return rows


@ti.kernel
def _count_terms(columns: Column, right_starts: Column, offsets: Column) -> None:
    offsets[0] = 0
    for k in columns:
        offsets[k + 1] = right_starts[columns[k] + 1] - right_starts[columns[k]]


@ti.kernel
def _list_terms(
    starts: Column,
    columns: Column,
    values: Column,
    right_starts: Column,
    right_columns: Column,
    right_values: Column,
    width: ti.i64,
    offsets: Column,
    begin: ti.i64,
    end: ti.i64,
    keys: Column,
    terms: Column,
) -> None:
    for row in range(begin, end):
        for k in range(starts[row], starts[row + 1]):
            first, slot = right_starts[columns[k]], offsets[k] - offsets[starts[begin]]
            for j in range(right_starts[columns[k] + 1] - first):
                keys[slot + j] = row * width + right_columns[first + j]
                terms[slot + j] = ti.f64(values[k]) * right_values[first + j]


def product_of(left: Rows, right: Rows, dtype: Any) -> Rows:
    """Rows are taken in batches, since there may be far more terms than entries of the result."""
    shape, size = (left.shape[0], right.width), left.values.shape[0]
    offsets = workspace(ti.i64, size + 1)
    _count_terms(left.columns, right.starts, offsets)
    scan(offsets, size + 1)
    before_row, begin = on_host(offsets)[on_host(left.starts)], 0
    parts: list[Rows] = []
    while begin < shape[0] or not parts:
        end = min(int(before_row.searchsorted(before_row[begin] + BATCH)), shape[0])
        count = int(before_row[end] - before_row[begin])
        keys, terms = workspace(ti.i64, count), workspace(ti.f64, count)
        _list_terms(*left.arrays, *right, offsets, begin, end, keys, terms)
        parts.append(from_triplets(keys, terms, shape, dtype))
        begin = end
    return parts[0] if len(parts) == 1 else combined(parts, dtype)


@ti.func
def _place_of(starts: Column, columns: Column, row: Any, column: Any) -> Any:
    """It is -1 for an entry that is not stored."""
    k = first_not_below(columns, starts[row], starts[row + 1], column)
    return k if k < starts[row + 1] and columns[k] == column else ti.i64(-1)


@ti.kernel
def look_up(starts: Column, columns: Column, values: Column, row: ti.i64, column: ti.i64) -> ti.f64:
    k = _place_of(starts, columns, row, column)
    return values[k] if k >= 0 else 0


@ti.kernel
def overwrite(
    starts: Column, columns: Column, values: Column, row: ti.i64, column: ti.i64, value: ti.f64
) -> bool:
    """Returns whether the entry is stored."""
    k = _place_of(starts, columns, row, column)
    if k >= 0:
        values[k] = value
    return bool(k >= 0)


@ti.kernel
def multiply_entries(
    starts: Column,
    columns: Column,
    values: Column,
    right_starts: Column,
    right_columns: Column,
    right_values: Column,
    out: Column,
) -> None:
    for row in range(starts.shape[0] - 1):
        for k in range(starts[row], starts[row + 1]):
            other = _place_of(right_starts, right_columns, row, columns[k])
            out[k] = values[k] * right_values[other] if other >= 0 else 0


@ti.kernel
def scale(values: Column, factor: ti.f64, divisor: ti.f64, out: Column) -> None:
    for k in values:
        out[k] = values[k] * factor / divisor


@ti.kernel
def invert_diagonal(starts: Column, columns: Column, values: Column, out: Column) -> None:
    """A zero gives 1."""
    for row in out:
        k = _place_of(starts, columns, row, row)
        out[row] = 1 / ti.f64(values[k]) if k >= 0 and values[k] != 0 else 1


@ti.kernel
def multiply_vector(
    starts: Column, columns: Column, values: Column, x: Column, out: Column
) -> None:
    for row in out:
        total = ti.cast(0, out.dtype)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total
