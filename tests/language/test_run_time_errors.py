"""Errors that a running kernel raises."""

import os
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import BIG, Arr1

import treadle as ti


def test_index_out_of_range_raises():
    """Pitfall: an index past either end writes to neighbouring memory instead of raising."""

    @ti.kernel
    def fill_shifted(a: Arr1, shift: ti.i32):
        for i in range(a.shape[0]):
            a[i + shift] = 1

    backing = np.zeros(300, np.int32)
    for shift in (1, -1, 64, -64):
        with pytest.raises(IndexError):
            fill_shifted(backing[100:200], shift)
        assert not backing[:100].any() and not backing[200:].any()

    fill_shifted(backing[100:200], 0)
    assert backing.sum() == 100


def test_integer_division_by_zero_raises():
    """Pitfall: an error met on a worker thread is lost or kills the process."""

    @ti.kernel
    def divide(a: Arr1, b: Arr1, out: Arr1):
        for i in range(a.shape[0]):
            out[i] = a[i] // b[i]

    a = np.arange(BIG, dtype=np.int32)
    b = np.full(BIG, 7, np.int32)
    out = np.zeros_like(a)
    for where in (0, BIG * 2 // 3, BIG - 1):
        b[where] = 0
        with pytest.raises(ZeroDivisionError):
            divide(a, b, out)
        b[where] = 7
    divide(a, b, out)
    assert_array_equal(out, a // 7)


def test_compile_error_points_at_the_source():
    """Pitfall: a mistake in a kernel is reported without its file, line and text."""
    with pytest.raises(ti.CompileError) as caught:

        @ti.kernel
        def amplify(a: Arr1):
            for i in range(a.shape[0]):
                a[i] = a[i] * gain_never_defined  # noqa: F821

        amplify(np.ones(4, np.float32))

    text = "a[i] = a[i] * gain_never_defined"
    with open(__file__) as source:
        line = next(n for n, s in enumerate(source, 1) if s.strip().startswith(text))
    message = str(caught.value)
    assert os.path.basename(__file__) in message
    assert re.search(rf"\b{line}\b", message)
    assert text in message


def test_loop_whose_length_would_wrap_is_not_cut_short():
    @ti.kernel
    def count_pairs(x: Arr1) -> ti.i64:
        n, pairs = x.shape[0], ti.i64(0)
        for _ in range(n * (n - 1) // 2):
            pairs += 1
        return pairs

    assert count_pairs(np.zeros(100)) == 4950
    with pytest.raises(OverflowError, match="cast the operands"):
        count_pairs(np.zeros(50_000))


@pytest.mark.parametrize("serial", [False, True])
def test_positions_in_a_long_loop_with_loaded_bounds_do_not_wrap_unseen(serial):
    @ti.kernel
    def last_position(sides: Arr1) -> ti.i64:
        last, rows, columns = ti.i64(0), sides[0], sides[1]
        ti.loop_config(serialize=serial)
        for i, j in ti.ndrange(rows, columns):
            last = max(last, i * columns + j)
        return last

    assert last_position(np.int32([30, 7])) == 209
    with pytest.raises(OverflowError, match=r"cast its bounds to ti\.i64"):
        last_position(np.int32([2**16, 2**15]))


def test_long_serial_loop_with_two_axes_has_wide_positions():
    @ti.kernel
    def first_position(rows: int, columns: int) -> ti.i64:
        ti.loop_config(serialize=True)
        for i, j in ti.ndrange((rows - 2, rows), (-columns, columns)):
            return i * columns + j
        return 0

    assert first_position(9, 2**29) == 6 * 2**29


def test_unsigned_bound_beyond_i64_is_not_taken_as_negative():
    @ti.kernel
    def count(begin: ti.u64, end: ti.u64) -> int:
        total = 0
        for _i, _j in ti.ndrange(2, (begin, end)):
            total += 1
        return total

    assert count(2**63 - 6, 2**63 - 1) == 10
    with pytest.raises(OverflowError, match="does not fit in i64"):
        count(2**63 - 2, 2**63 + 3)
