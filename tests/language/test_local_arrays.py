"""Local vectors with run-time indices, which live in memory, and small tables, which do not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from support import Arr1, Arr2

import treadle as ti


@ti.kernel
def sort_rows(x: Arr2, out: Arr2):
    for i in range(x.shape[0]):
        kept = ti.Vector.zero(ti.f32, 24)
        for j in range(x.shape[1]):
            k = j
            while k > 0 and kept[k - 1] > x[i, j]:
                kept[k] = kept[k - 1]
                k -= 1
            kept[k] = x[i, j]
        for j in range(x.shape[1]):
            out[i, j] = kept[j]


def test_each_iteration_has_its_own(isa, rng):
    x = rng.random((301, 21), "f4")
    out = np.zeros_like(x)
    sort_rows(x, out)
    assert_array_equal(out, np.sort(x))
    assert "local kept" in sort_rows.inspect(x, out)


def test_an_index_past_the_end_is_refused():
    with pytest.raises(IndexError, match="index 24"):
        sort_rows(np.ones((40, 25), "f4"), np.ones((40, 25), "f4"))


def test_updates_rows_and_widening_in_a_matrix(rng):
    @ti.kernel
    def pair_counts(x: Arr2, out: Arr2, seen: Arr1):
        for i in range(x.shape[0]):
            counts = ti.Matrix([[0] * 10 for _ in range(3)])
            for j in range(x.shape[1]):
                counts[j % 3, x[i, j]] += 0.5
            row = counts[x[i, 0] % 3, :]
            for k in ti.static(range(10)):
                out[i, k] = row[k] + counts[2, 9]
            seen[int(counts[0, 0])] = seen[int(counts[0, 0])] + 1

    x = rng.integers(0, 10, (500, 30)).astype("u1")
    out, seen, counts = np.zeros((500, 10), "f4"), np.zeros(6, "i4"), np.zeros((500, 3, 10))
    pair_counts(x, out, seen)
    np.add.at(counts, (np.arange(500)[:, None], np.arange(30) % 3, x), 0.5)
    assert_array_equal(out, counts[np.arange(500), x[:, 0] % 3] + counts[:, 2, 9:])
    assert_array_equal(seen, np.bincount(counts[:, 0, 0].astype(int), minlength=6))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["f4", "i1", "f2"])
def test_tables_of_every_size(rng, dtype):
    @ti.kernel
    def look_up(table: Arr1, keys: Arr1, out: Arr1):
        for i in keys:
            if keys[i] != 7:
                out[i] = table[keys[i] - 1]

    for size in (1, 33, 256, 257):
        table = Guarded(rng.integers(-99, 99, size).astype(dtype), "dense", at_end=True).view
        keys, out = rng.integers(1, size + 1, 1001), np.zeros(1001, dtype)
        look_up(table, keys, out)
        assert_array_equal(out, np.where(keys != 7, table[keys - 1], 0))
        with pytest.raises(IndexError):
            look_up(table, keys + size, out)


def test_a_vector_that_unrolling_leaves_with_constant_indices(rng):
    @ti.kernel
    def medians(x: Arr1, out: Arr1):
        for i in out:
            window = ti.Vector.zero(ti.i32, 9)
            for k in range(9):
                window[k] = x[i + k]
            for a in range(5):
                for b in range(a + 1, 9):
                    window[a], window[b] = min(window[a], window[b]), max(window[a], window[b])
            out[i] = window[4]

    x, out = rng.integers(0, 99, 108, "i4"), np.zeros(100, "i4")
    medians(x, out)
    assert_array_equal(out, np.median(np.lib.stride_tricks.sliding_window_view(x, 9), axis=1))


def test_in_a_serial_loop():
    @ti.kernel
    def k(a: ti.types.ndarray()):
        ti.loop_config(serialize=True)
        for i in a:
            v = ti.Vector([10 * j for j in range(40)])
            v[i] += 1
            a[i] = v[a[i]]

    a = np.int32([0, 5, 2, 39])
    k(a)
    assert a.tolist() == [1, 50, 21, 390]
