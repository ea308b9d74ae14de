"""Matrices in each of treadle.brain's formats, beside their dense forms."""

import numpy as np
import pytest

SHAPE = (70, 45)


def cpu_only(*values):
    """A case that would take the emulator long to compile, and show it nothing new."""
    return pytest.param(*values, marks=pytest.mark.cpu_only)


def entries(rng, shape=SHAPE, count=400):
    """Rows in order, and columns in none. There are duplicates, and the first and last rows and
    some between are empty."""
    row = np.sort(rng.choice(np.arange(1, shape[0] - 1, 2), count))
    return row.astype(np.int32), rng.integers(0, shape[1], count).astype(np.int32)


def indptr_of(row, rows=SHAPE[0]):
    return np.searchsorted(row, np.arange(rows + 1)).astype(row.dtype)


def in_full(data, row, col, shape=SHAPE):
    full = np.zeros(shape)
    np.add.at(full, (row, col), data)
    return full


def some_events(rng, shape, dtype=bool, share=0.3):
    """Events that are not booleans have all sizes and both signs."""
    active = rng.random(shape) < share
    return active if dtype is bool else (active * rng.choice([-2, 1, 3], shape)).astype(dtype)


def assert_close(got, want):
    assert got.shape == want.shape
    tolerance = 1e-12 if got.dtype == np.float64 else 2e-5
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
