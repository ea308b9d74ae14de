"""Updates of shared data."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import BIG, Arr1

import treadle as ti


def test_scatter_add_with_repeated_indices(rng):
    """Pitfall: updates are lost when two lanes of one vector, or two threads, hit the same cell."""

    @ti.kernel
    def histogram(keys: Arr1, counts: Arr1):
        for i in range(keys.shape[0]):
            counts[keys[i]] += 1

    for keys in (rng.integers(0, 5, BIG), np.full(100, 3), np.arange(100) // 2 % 5):
        counts = np.full(5, 1000, np.int32)
        histogram(keys.astype(np.int32), counts)
        assert_array_equal(counts, 1000 + np.bincount(keys, minlength=5))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
@pytest.mark.parametrize(
    ("name", "ufunc"),
    [
        ("add", np.add),
        ("sub", np.subtract),
        ("mul", np.multiply),
        ("max", np.maximum),
        ("and", np.bitwise_and),
    ],
)
def test_binning_on_either_side_of_the_limits_for_tallies(rng, name, ufunc, dtype):
    """Small arrays keep several tallies for each element, if the loop is long enough."""
    update = getattr(ti, f"atomic_{name}")

    @ti.kernel
    def bin_terms(x: Arr1, terms: Arr1, out: Arr1):
        for i in x:
            term = terms[i]
            update(out[int(x[i] * out.shape[0])], term)

    for bins, count in [(1, 63), (1, 64), (3, 1003), (256, 300_005), (257, 300_005)]:
        keys = rng.integers(0, bins, count)
        terms = (rng.integers(0, 100, count) | 9).astype(dtype)
        out = rng.integers(1, 100, bins).astype(dtype)
        expected = out.copy()
        ufunc.at(expected, keys, terms)
        bin_terms(((keys + 0.5) / bins).astype(np.float32), terms, out)
        assert_array_equal(out, expected)


def test_atomic_add_hands_out_distinct_old_values(rng):
    """Pitfall: an atomic whose result is used is turned into a private partial sum."""

    @ti.kernel
    def compact(keep: Arr1, cursor: Arr1, out: Arr1):
        for i in range(keep.shape[0]):
            if keep[i] != 0:
                slot = ti.atomic_add(cursor[0], 1)
                out[slot] = i

    keep = (rng.random(BIG) < 0.3).astype(np.int32)
    want = np.flatnonzero(keep)
    cursor = np.zeros(1, np.int32)
    out = np.full(len(want), -1, np.int32)
    compact(keep, cursor, out)
    assert cursor[0] == len(want)
    assert_array_equal(np.sort(out), want)


def test_reduction_uses_its_starting_value_exactly_once(rng):
    """Pitfall: private copies of a reduction start from the wrong value."""

    @ti.kernel
    def summarise(x: Arr1, hits: Arr1, top: Arr1):
        n = 1000
        best = -1e30
        for i in range(x.shape[0]):
            if x[i] < -50.0:
                n += 1
            ti.atomic_max(best, x[i])
        hits[0] = n
        top[0] = best

    x = -rng.integers(3, 100, BIG).astype(np.float32)  # the maximum is below zero
    hits, top = np.zeros(1, np.int32), np.zeros(1, np.float32)
    summarise(x, hits, top)
    assert hits[0] == 1000 + np.count_nonzero(x < -50)
    assert top[0] == x.max()


def test_plain_update_of_a_shared_scalar_is_a_reduction(rng):
    """Pitfall: `s = s + x` in a parallel loop silently loses updates."""
    x = rng.integers(0, 100, BIG).astype(np.int32)

    @ti.kernel
    def total(x: Arr1) -> ti.i32:
        s = 0
        for i in range(x.shape[0]):
            s = s + x[i]
        return s

    assert total(x) == x.sum()


def test_float_sum_has_the_same_bits_for_any_thread_count(rng):
    """Pitfall: a float reduction changes from run to run or with the number of threads."""
    x = (rng.standard_normal(BIG) * 10.0 ** rng.integers(-3, 4, BIG)).astype(np.float32)
    results = []
    for threads in (1, 2, 5):
        ti.init(arch=ti.cpu, cpu_max_num_threads=threads)

        @ti.kernel
        def total(x: Arr1) -> ti.f32:
            s = 0.0
            for i in range(x.shape[0]):
                s += x[i]
            return s

        results += [float(total(x)) for _ in range(3)]
    assert len({r.hex() for r in results}) == 1
    assert abs(results[0] - x.sum(dtype=np.float64)) < 1e-5 * np.abs(x).sum(dtype=np.float64)


def test_atomic_sums_keep_subnormal_numbers():
    @ti.kernel
    def scatter(terms: Arr1, keys: Arr1, out: Arr1):
        for i in terms:
            out[keys[i]] += terms[i]

    least = np.finfo(np.float32).smallest_subnormal
    keys, out = np.arange(600) % 3, np.full(40_000, least)[::2]  # The gaps rule out copies.
    scatter(np.float32(keys) * least, keys, out)
    assert_array_equal(out[:4] / least, [1, 201, 401, 1])
