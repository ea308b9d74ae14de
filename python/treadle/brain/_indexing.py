# mypy: ignore-errors
"""Kernels that are no forms: they convert index arrays, or help to update an array in place."""

import treadle as ti

from ._forms import Checked
from ._layouts import check_indptr


@ti.func
def count_each(keys, counts):
    """Key k is counted at k + 1, so that a running sum gives where each key starts."""
    limit = counts.shape[0] - 1
    for j in keys:
        assert 0 <= keys[j] < limit, f"index {keys[j]}, at position {j}, is not in range({limit})"
        counts[ti.i64(keys[j]) + 1] += 1


@ti.kernel
def sort_by_key(keys: Checked, values: Checked, moved: Checked, indptr: Checked, order: Checked):
    """A counting sort, which keeps the order of equal keys."""
    count_each(keys, indptr)
    start = indptr.dtype(0)
    ti.loop_config(serialize=True)
    for k in range(1, indptr.shape[0]):  # Each start stands one place late, and rises to the next.
        start, indptr[k] = start + indptr[k], start
    ti.loop_config(serialize=True)
    for j in keys:
        place = ti.atomic_add(indptr[ti.i64(keys[j]) + 1], 1)
        moved[place], order[place] = values[j], j


@ti.kernel
def list_rows(indices: Checked, indptr: Checked, row: Checked):
    check_indptr(indptr, indices.shape[0])
    for i in range(indptr.shape[0] - 1):
        for j in range(indptr[i], indptr[i + 1]):
            row[j] = i


@ti.kernel
def take_row(ring: Checked, row: ti.i32, taken: Checked):
    for column in taken:
        taken[column], ring[row, column] = ring[row, column], 0


@ti.kernel
def wait_for(array: Checked, result: Checked):
    """It does nothing, but a caller must have `result` first."""
