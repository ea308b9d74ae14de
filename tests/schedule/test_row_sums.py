"""Sums along the rows of a matrix run several rows at once. Data is small whole numbers, so that
any order of adding gives NumPy's result exactly."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from support import automatic_steps, kernel_of

pytestmark = pytest.mark.cpu_only

LOCAL = """
for i in y:
    s = y[i]
    for k in range(a.shape[1]):
        s += a[i, k] * x[k]
    y[i] = s
"""
TWO_SUMS = """
for i in y:
    s, t = y[i], y[i]
    for k in range(a.shape[1]):
        s += a[i, k] * (x[k] + 1)
        t += a[i, k]
    y[i] += s - t
"""
UPDATE = "for i in y:\n    for k in range(a.shape[1]):\n        y[i] += a[i, k] * x[k]\n"
COLUMNS = "for r, c in a:\n    z[c] += a[r, c] * {}\n"
CLEAR = "for c in z:\n    z[c] = 0\n"


def whole(rng, *shape, dtype=np.float64):
    return rng.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("text", [LOCAL, UPDATE, TWO_SUMS])
def test_rows_share_their_loads(rng, text, dtype):
    kernel = kernel_of("a, x, y", text)
    for m, n in (33, 24), (40, 25), (47, 31), (301, 530):
        a, x, y = (whole(rng, *shape, dtype=dtype) for shape in ((m, n), (n,), (m,)))
        held = [Guarded(each, "dense", at_end=True) for each in (a, x, y)]
        kernel(*(each.view for each in held))
        assert_array_equal(held[2].view, y + a @ x)
        assert "unroll i_inner" in automatic_steps(kernel, a, x, y)


def test_a_row_that_needs_the_one_before_waits_for_it(rng):
    a, x = np.eye(40, k=-1), whole(rng, 40)
    want = np.cumsum(x)
    kernel_of("a, x, y", LOCAL)(a, x, x)
    assert_array_equal(x, want)


@pytest.mark.parametrize("rows", [1501, 1496])
def test_columns_are_summed_in_the_same_pass(rng, rows):
    kernel = kernel_of("a, x, y, z", LOCAL + CLEAR + COLUMNS.format("y[r]"))
    a, x, y, z = whole(rng, rows, 1403), whole(rng, 1403), np.zeros(rows), np.ones(1403)
    kernel(a, x, y, z)
    assert_array_equal(z, a @ x @ a)
    assert "merge" in automatic_steps(kernel, a, x, y, z)


def test_columns_come_first_and_have_more_rows(rng):
    kernel = kernel_of("a, x, y, z", COLUMNS.format("r") + UPDATE)
    a, x, y, z = whole(rng, 1501, 1403), whole(rng, 1403), np.zeros(1003), np.zeros(1403)
    kernel(a, x, y, z)
    assert_array_equal(y, a[:1003] @ x)
    assert_array_equal(z, np.arange(1501) @ a)
    assert "merge" in automatic_steps(kernel, a, x, y, z)


def test_rows_that_need_the_columns_totals_wait_for_them(rng):
    kernel = kernel_of("a, z, y", COLUMNS.format("2") + UPDATE.replace("x[", "z["))
    a, z, y = whole(rng, 1501, 1403), np.zeros(1403), np.zeros(1501)
    kernel(a, z, y)
    assert_array_equal(y, a @ (2 * a.sum(axis=0)))


def test_lanes_that_walk_short_rows_fetch_the_next_ones(rng):
    text = """
for i, j in ti.ndrange(x.shape[0], x.shape[1]):
    t = 0.0
    for k in range(x.shape[2]):
        if k > 0:
            t += x[i, j, k - 1]
        y[i, j, k] = t
"""
    x = rng.integers(0, 4, (150, 131, 70)).astype(np.float32)
    y, kernel = np.zeros_like(x), kernel_of("x, y", text)
    schedule = kernel.schedule()
    schedule.vectorize("j")
    kernel = schedule.build()
    kernel(x, y)
    assert_array_equal(y, x.cumsum(axis=2) - x)
    assert "prefetch x" in kernel.inspect(x, y, stage="after:vectorise")
