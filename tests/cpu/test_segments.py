"""Sums along the rows of a sparse matrix, whose vectors may reach back into the row before."""

import itertools

import numpy as np
import pytest
from random_kernels.guarded import Guarded
from support import Arr1

import treadle as ti

pytestmark = pytest.mark.cpu_only
LONG = 300_000  # Entries. With fewer, a sum that has no branch keeps its scalar tail.


@ti.kernel
def row_sums(begins: Arr1, ends: Arr1, indices: Arr1, x: Arr1, out: Arr1, positive: ti.template()):
    for row in out:
        total = 0
        for j in range(begins[row], ends[row]):
            if x[indices[j]] > 0 if ti.static(positive) else True:
                total += j * x[indices[j]]
        out[row] = total


@pytest.mark.parametrize("positive", [False, True])
def test_only_a_rows_own_entries_count(positive, isa, rng):
    begins = np.concatenate([np.arange(20), rng.integers(0, LONG - 40, 500), [LONG - 3, 9]])
    ends = np.concatenate([begins[:-2] + rng.integers(0, 40, 520), [LONG, 2]])
    x, out = rng.integers(-9, 9, 20_000), np.zeros(len(begins), np.int64)
    # Between the rows lie indices that are out of range, and beyond the array lies nothing.
    indices = Guarded(np.full(LONG, -(2**30), np.int32), "dense", at_end=False).view
    for begin, end in zip(begins, ends):
        indices[begin:end] = rng.integers(0, len(x), max(end - begin, 0))
    arguments = np.int32(begins), np.int32(ends), indices, x, out, positive

    row_sums(*arguments)
    kept = np.maximum(x, 0) if positive else x
    want = [np.arange(begin, end) @ kept[indices[begin:end]] for begin, end in zip(begins, ends)]
    np.testing.assert_array_equal(out, want)
    assert "prefetch indices" in row_sums.inspect(*arguments, stage="loops")

    indices[LONG - 2] = len(x)
    with pytest.raises(IndexError, match=f"index {len(x)} is out of range"):
        row_sums(*arguments)


def test_a_row_that_may_be_empty_is_no_event(rng):
    @ti.kernel
    def count(indptr: Arr1, indices: Arr1, out: Arr1):
        for row in range(indptr.shape[0] - 1):
            for j in range(indptr[row], indptr[row + 1]):
                out[indices[j]] += 1

    arguments = np.arange(0, 1001, 5), rng.integers(0, 50, 1000), np.zeros(50)
    count(*arguments)
    np.testing.assert_array_equal(arguments[2], np.bincount(arguments[1], minlength=50))
    assert "scanned" not in count.explain(*arguments)


@ti.kernel
def weighted(starts: Arr1, indices: Arr1, weights: Arr1, x: Arr1, out: Arr1, tests: ti.template()):
    for row in out:
        total = 0
        for j in range(starts[row], starts[row + 1]):
            if ti.static(not tests):
                total += weights[j] * x[indices[j]]
            elif x[indices[j]] > 0:
                total += weights[j]
        out[row] = total


@pytest.mark.parametrize("tests", [False, True])
@pytest.mark.parametrize("columns", [100, 20_000])  # The first fit in registers.
def test_the_first_faulty_index_of_a_row_is_reported(columns, tests, rng):
    starts = np.int32([0, 5, 5, 45, 60])
    indices = rng.integers(0, columns, 60, np.int32)
    weights, x = rng.integers(-9, 9, 60, np.int32), rng.integers(1, 9, columns, np.int32)
    out = np.zeros(4, np.int32)

    def refused(message, **changes):
        arguments = {"starts": starts, "indices": indices, "weights": weights} | changes
        with pytest.raises(IndexError, match=message):
            weighted(*arguments.values(), x, out, tests)

    faulty = indices.copy()
    faulty[[23, 40]] = columns, -7
    refused(f"index {columns} .* 'x'", indices=faulty)
    refused("index 59 .* 'weights'", weights=weights[:59])
    refused("index 58 .* 'indices'", indices=indices[:58])
    refused("index -1 ", starts=np.int32([0, 5, 5, -1, 60]))
    refused("index -2147483648 ", starts=np.int32([0, 5, 5, -(2**31), 60]))

    if tests:  # A weight that is never read need not exist.
        x[indices[50:]] = 0
    weighted(starts, indices, weights[: 50 if tests else 60], x, out, tests)
    terms = weights * (x[indices] > 0 if tests else x[indices])
    np.testing.assert_array_equal(out, [terms[a:b].sum() for a, b in itertools.pairwise(starts)])
