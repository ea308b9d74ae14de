"""Arrays as arguments: views, aliasing, flags and size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import Arr1, Arr2

import treadle as ti


def test_views_are_read_and_written_in_place():
    """Pitfall: a transposed, reversed or stepped view is treated as if it were contiguous."""

    @ti.kernel
    def stamp(a: Arr2):
        for i, j in ti.ndrange(a.shape[0], a.shape[1]):
            a[i, j] = a[i, j] * 2 + i * 1000 + j

    for view in (
        lambda m: m,
        lambda m: m.T,
        lambda m: m[::-1, ::-1],
        lambda m: m[1::3, 2::2],
        lambda m: m[:, 5:6],
    ):
        got = np.arange(23 * 41, dtype=np.int32).reshape(23, 41)
        want = got.copy()
        i, j = np.indices(view(want).shape)
        view(want)[...] = view(want) * 2 + i * 1000 + j
        stamp(view(got))
        assert_array_equal(got, want)


def test_same_array_passed_twice():
    """Pitfall: a load is reused across a store because two arguments are assumed not to alias."""

    @ti.kernel
    def bump_then_add(a: Arr1, b: Arr1, out: Arr1):
        for i in range(a.shape[0]):
            before = b[i]
            a[i] = a[i] + 5
            out[i] = before + b[i]

    start = np.arange(333, dtype=np.int32)
    out = np.zeros_like(start)
    bump_then_add(start.copy(), start.copy(), out)
    assert_array_equal(out, 2 * start)

    both = start.copy()
    bump_then_add(both, both, out)
    assert_array_equal(out, 2 * start + 5)
    assert_array_equal(both, start + 5)


def test_read_only_array_is_not_written():
    """Pitfall: the writeable flag is ignored, or a read-only input is needlessly refused."""

    @ti.kernel
    def copy(src: Arr1, dst: Arr1):
        for i in range(src.shape[0]):
            dst[i] = src[i]

    frozen = np.arange(50, dtype=np.float32)
    frozen.flags.writeable = False
    other = np.zeros(50, np.float32)
    copy(frozen, other)
    assert_array_equal(other, frozen)

    with pytest.raises(ValueError, match="read-only"):
        copy(np.ones(50, np.float32), frozen)
    assert_array_equal(frozen, np.arange(50))


@pytest.mark.cpu_only
def test_matrix_with_more_than_2_to_the_31_elements():
    """Pitfall: the flat offset of a 2-D index is computed in 32 bits."""

    @ti.kernel
    def mark(a: Arr2, first_row: ti.i32):
        for i in range(first_row, a.shape[0]):
            a[i, a.shape[1] - 1] = ti.cast(i - first_row + 1, ti.u8)

    a = np.zeros((65_600, 32_768), np.uint8)  # only the few pages that are touched use memory
    assert (a.shape[0] - 40) * a.shape[1] > 2**31
    mark(a, a.shape[0] - 40)
    assert_array_equal(a[-41:, -1], np.arange(41))


@pytest.mark.cpu_only
def test_positions_in_a_loop_of_two_to_the_31_iterations_do_not_wrap():
    @ti.kernel
    def last_in_grid(n: int, a: ti.types.ndarray()) -> ti.i64:
        last = ti.i64(0)
        for i, j in ti.ndrange(n, a.shape[0]):
            ti.atomic_max(last, i * a.shape[0] + j)
        return last

    @ti.kernel
    def last_of_square(a: ti.types.ndarray()) -> ti.i64:
        last = ti.i64(0)
        for i in range(a.shape[0] * a.shape[0]):
            ti.atomic_max(last, i)
        return last

    for side in (100, 46_400, 100):
        assert last_in_grid(side, np.zeros(side)) == side * side - 1
        assert last_of_square(np.zeros(side)) == side * side - 1


def test_a_masked_array_is_refused():
    @ti.kernel
    def first(a: ti.types.ndarray()) -> float:
        return a[0]

    with pytest.raises(TypeError, match=r"'a'.*masked array"):
        first(np.ma.array([1.0, 2.0], mask=[True, False]))


def test_a_dtype_from_outside_numpy_is_refused():
    scaled = np._core._multiarray_umath._get_sfloat_dtype()(2.0)
    assert scaled.num == -1
    with pytest.raises(TypeError, match="ScaledFloat"):
        ti.kernel_from_source("def k(x: ti.types.ndarray()): pass")(np.ones(2).view(scaled))
