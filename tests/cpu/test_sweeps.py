"""Loops over grids, whose vectors run on from row to row and share their loads with neighbours."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded

import treadle as ti

pytestmark = pytest.mark.cpu_only

Array = ti.types.ndarray()
CROSS = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
BOX = tuple((di, dj) for di in (-1, 0, 1) for dj in (-2, -1, 0, 1, 2))
LOPSIDED = ((0, 1), (0, 3), (1, -2), (1, 0))


@ti.kernel
def weigh(u: Array, taps: ti.template(), edge: int, out: Array):
    for i, j in ti.ndrange((1, out.shape[0] - 1), (edge, out.shape[1] - edge)):
        out[i, j] = sum([(k + 1) * u[i + di, j + dj] for k, (di, dj) in enumerate(taps)])


def weighed(u, taps, edge, shape):
    out = np.full(shape, -1, u.dtype)
    if shape[1] > 2 * edge:
        rows, columns = shape[0] - 1, shape[1] - edge
        shifted = [u[1 + di : rows + di, edge + dj : columns + dj] for di, dj in taps]
        out[1:-1, edge:-edge] = sum((k + 1) * each for k, each in enumerate(shifted))
    return out


def has_masks():
    return "avx512" in weigh.explain(np.ones((9, 99)), CROSS, 1, np.ones((9, 99)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("taps, edge", [(CROSS, 1), (BOX, 2), (LOPSIDED, 3)])
def test_any_width_keeps_within_its_arrays_and_spares_the_gaps(rng, dtype, taps, edge):
    for width in [*range(1, 50), 64, 129, 200]:
        u = rng.integers(0, 99, (3 + width % 7, width)).astype(dtype)
        for layout, at_end in [("dense", False), ("dense", True), ("padded", width % 2 == 0)]:
            source, out = (Guarded(x, layout, at_end) for x in (u, np.full_like(u, -1)))
            weigh(source.view, taps, edge, out.view)
            assert_array_equal(out.view, weighed(u, taps, edge, u.shape))
            assert out.is_clean_outside()
    report = weigh.explain(u, taps, edge, np.empty_like(u))
    assert ("from row to row" in report) == ("share their loads" in report) == has_masks()


@pytest.mark.parametrize("shape", [(9001, 37), (700, 1021), (1500, 3001), (5, 70_001)])
def test_threads_start_in_mid_row_and_long_runs_do_not_drift(rng, shape):
    u = rng.integers(0, 99, shape).astype(np.float32)
    for threads in (1, 3):
        ti.init(cpu_max_num_threads=threads)
        out = np.full_like(u, -1)
        weigh(u, CROSS, 1, out)
        assert_array_equal(out, weighed(u, CROSS, 1, shape))


@pytest.mark.parametrize("shape", [(9, 301, 701), (4, 130, 2999), (3, 20_000, 19), (2000, 5, 120)])
def test_bands_cover_a_large_grid_once(rng, shape):
    @ti.kernel
    def add_slope(u: Array, out: Array):
        for i, j, k in ti.ndrange((1, u.shape[0] - 1), (2, u.shape[1]), (1, u.shape[2])):
            out[i, j, k] += u[i + 1, j, k] - u[i - 1, j - 2, k - 1]

    u = rng.integers(0, 99, shape).astype(np.float32)
    wanted = np.ones_like(u)
    wanted[1:-1, 2:, 1:] += u[2:, 2:, 1:] - u[:-2, :-2, :-1]
    for threads in (1, 3):
        ti.init(cpu_max_num_threads=threads)
        out = np.ones_like(u)
        add_slope(u, out)
        assert_array_equal(out, wanted)
    assert ("tiled into bands" in add_slope.explain(u, out)) == has_masks()


def test_rows_that_cannot_be_joined(rng):
    whole = rng.integers(0, 99, (12, 90)).astype(np.float32)
    repeated = np.broadcast_to(whole[0, :41], (12, 41))
    overlapping = np.lib.stride_tricks.sliding_window_view(whole[0], 41)[:12]
    for u in (whole[:, :41], whole[::-1, :41], whole[:, :42].copy(), repeated, overlapping):
        for edge in (1, 12):
            out = np.full((12, 41), -1, np.float32)
            weigh(u, CROSS, edge, out)
            assert_array_equal(out, weighed(u, CROSS, edge, out.shape))


def test_reductions_and_branches_ignore_the_gaps(rng):
    @ti.kernel
    def survey(u: Array, limit: Array, out: Array) -> tuple[ti.f64, ti.f64, int]:
        total, greatest, count = ti.f64(0), ti.f64(0), 0
        for i, j, k in ti.ndrange(u.shape[0], (1, u.shape[1]), (1, u.shape[2] - 1)):
            step = u[i, j, k + 1] - u[i, j, k - 1]
            total += step * u[i, j, k]
            ti.atomic_max(greatest, u[i, j, k])
            count += 1
            if step > limit[i]:
                out[i, j, k] += u[i, j - 1, k]
        return total, greatest, count

    for shape in [(2, 4, 5), (3, 9, 13), (40, 41, 42)]:
        u = rng.integers(0, 99, shape).astype(float)
        u[:, :, 0] += 1000
        limit, out = np.arange(shape[0], dtype=float), np.ones(shape)
        inner, step, wanted = u[:, 1:, 1:-1], u[:, 1:, 2:] - u[:, 1:, :-2], out.copy()
        wanted[:, 1:, 1:-1] += np.where(step > limit[:, None, None], u[:, :-1, 1:-1], 0)
        assert survey(u, limit, out) == ((step * inner).sum(), inner.max(), inner.size)
        assert_array_equal(out, wanted)


def test_a_sum_of_f32_stays_accurate_across_rows():
    @ti.kernel
    def total(u: Array) -> ti.f32:
        result = 0.0
        for i, j in ti.ndrange(u.shape[0], (1, u.shape[1] - 1)):
            result += u[i, j + 1] + u[i, j]
        return result

    u = np.full((70_001, 45), 0.1, np.float32)
    u[:, 0] = np.nan
    assert total(u) == pytest.approx(70_001 * 43 * 0.2, rel=5e-7)
    assert ("from row to row" in total.explain(u)) == has_masks()


def test_a_loop_that_uses_its_indices_keeps_its_rows(rng):
    @ti.kernel
    def tilt(u: Array, by_row: Array, out: Array):
        for i, j in ti.ndrange(u.shape[0], (1, u.shape[1] - 1)):
            out[i, j] = u[i, j + 1] - u[i, j - 1] + j + by_row[i]

    u, by_row, out = rng.integers(0, 99, (7, 77)), np.arange(7), np.zeros((7, 77), int)
    tilt(u, by_row, out)
    assert_array_equal(out[:, 1:-1], u[:, 2:] - u[:, :-2] + np.arange(1, 76) + by_row[:, None])
    assert "from row to row" not in tilt.explain(u, by_row, out)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_a_filter_wider_than_a_vector(rng, dtype):
    @ti.kernel
    def convolve(x: Array, first: int, out: Array):
        for i in range(first, first + out.shape[0]):
            out[i - first] = sum([k * x[i - first + k] for k in range(21)])

    for length in (21, 36, 37, 60, 300):
        x = rng.integers(0, 99, length).astype(dtype)
        for first, at_end in [(0, False), (-(2**31), True), (2**31 - 1 - length, True)]:
            out = Guarded(x[20:], "dense", at_end).view
            convolve(Guarded(x, "dense", at_end).view, first, out)
            assert_array_equal(out, np.correlate(x, np.arange(21)))
