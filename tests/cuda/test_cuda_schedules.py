"""Schedules that bind loops to a GPU's blocks and threads, and keep tiles in shared memory."""

import emulator
import numpy as np
import pytest
from support import Arr1, Arr2
from test_schedules import blur, product, scheduled

import treadle as ti

pytestmark = pytest.mark.usefixtures("cuda")


def bound(rows, columns):
    return (
        f"bind {rows}_outer blockIdx.y; bind {columns}_outer blockIdx.x; "
        f"bind {rows}_inner threadIdx.y; bind {columns}_inner threadIdx.x"
    )


@ti.kernel
def transpose(a: Arr2, out: Arr2):
    for i, j in out:
        out[i, j] = a[j, i]


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
def test_a_tiled_transpose_is_coalesced_and_has_no_bank_conflicts(rng, emulated, dtype):
    tiled = scheduled(
        transpose, f"tile i j 32 32; {bound('i', 'j')}; cache_read a shared at j_outer"
    )
    for shape in [(45, 70), (64, 96)]:
        a = rng.integers(0, 200, shape).astype(dtype)
        out = np.zeros(shape[::-1], dtype)
        tiled(a, out)
        np.testing.assert_array_equal(out, a.T)
    if emulated:
        a, out = (
            ti.ndarray(getattr(ti, f"{dtype[0]}{8 * a.itemsize}"), each)
            for each in (shape, shape[::-1])
        )
        emulator.reset_statistics()
        tiled(a, out)
        ti.sync()
        counts = emulator.statistics()
        assert counts.shared_requests >= 2 * 64 * 96 // 32 and counts.bank_conflicts == 0
        assert 32 * counts.load_sectors == counts.load_bytes
        assert 32 * counts.store_sectors == counts.store_bytes


def test_an_unpadded_tile_would_have_conflicts(emulated):
    """With one axis, a tile has no rows to pad."""

    @ti.kernel
    def k(a: Arr2, out: Arr2):
        for tile in range(2):
            t = ti.scratch(ti.f32, 1024)
            for p in range(1024):
                t[p] = a[32 * tile + p // 32, p % 32]
            for q in range(1024):
                out[q // 32, 32 * tile + q % 32] = t[q % 32 * 32 + q // 32]

    a, out = np.arange(2048, dtype="f4").reshape(64, 32), np.zeros((32, 64), "f4")
    scheduled(k, "bind q threadIdx.x")(a, out)
    np.testing.assert_array_equal(out, a.T)
    assert not emulated or emulator.statistics().bank_conflicts >= 64


def test_a_tiled_product(rng):
    tiled = scheduled(
        product,
        f"tile i j 16 16; split k 16; reorder k_outer k_inner i_inner j_inner; {bound('i', 'j')}; "
        "cache_read a shared at k_outer; cache_read b shared at k_outer",
    )
    a, b = (rng.integers(0, 9, shape).astype("f4") for shape in [(35, 40), (40, 19)])
    c = np.zeros((35, 19), "f4")
    tiled(a, b, c)
    np.testing.assert_array_equal(c, a @ b)
    report = tiled.explain(a, b, c)
    assert "'s' is in registers" in report and report.count("is in shared memory") == 2
    with pytest.raises(IndexError, match="'b'"):
        tiled(a, b[:33], c)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (f"tile y x 8 32; {bound('y', 'x')}; compute_at t x_outer", "in shared memory"),
        ("split y 8; compute_at t y_outer; bind x threadIdx.x", "in global memory"),
        ("bind y threadIdx.x; bind x blockIdx.x; compute_inline t", "a block to an iteration"),
        ("bind y threadIdx.y; bind x threadIdx.x", "a block to an iteration"),
    ],
)
def test_a_stage_in_a_block(rng, steps, words):
    a, out = rng.integers(0, 9, (22, 47)).astype("f4"), np.zeros((20, 45), "f4")
    fast = scheduled(blur, steps)
    fast(a, out)
    np.testing.assert_array_equal(
        out, np.lib.stride_tricks.sliding_window_view(a, (3, 3)).sum((2, 3))
    )
    assert words in fast.explain(a, out)


@pytest.mark.parametrize("threads", [7, 32, 100, 2000])
def test_a_block_adds_up_a_row(rng, threads):
    @ti.kernel
    def k(a: Arr2, out: Arr1) -> int:
        total = 0
        for i in out:
            s = 1
            for j in range(threads):
                s += a[i, j]
                total += 1
            out[i] += s
        return total

    a, out = rng.integers(0, 9, (5, threads), np.int32), np.ones(5, np.int32)
    assert scheduled(k, "bind i blockIdx.x; bind j threadIdx.x")(a, out) == a.size
    np.testing.assert_array_equal(out, a.sum(1) + 2)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("bind i threadIdx.x; bind j threadIdx.x", "already bound"),
        ("parallel j", "must be outermost"),
    ],
)
def test_refusals(steps, words):
    a = np.zeros((4, 4), "f4")
    with pytest.raises(ti.ScheduleError, match=words):
        scheduled(transpose, steps)(a, a.copy())


@pytest.mark.parametrize(
    "steps", ["bind i threadIdx.y; bind j threadIdx.x", "bind i threadIdx.x; bind j blockIdx.x"]
)
def test_a_bound_loop_is_judged_where_it_ends_up(steps):
    @ti.kernel
    def waves(a: ti.types.ndarray(ndim=3)):
        for i in range(a.shape[0]):
            for k in range(1, a.shape[1]):
                for j in range(1, a.shape[2]):
                    a[i, k, j] = a[i, k - 1, j - 1] + 1

    with pytest.raises(ti.ScheduleError, match="from one iteration to another of 'j'"):
        scheduled(waves, steps)(np.zeros((3, 9, 70), "f4"))


@pytest.mark.parametrize(
    ("first", "error"),
    [("z = a[r, 0]", IndexError), ("z = 0; assert r >= 0; assert r < a.shape[0]", AssertionError)],
)
def test_a_failed_check_guards_what_reordering_moved_away_from_it(first, error):
    ti.init(debug=True)
    text = f"""
def gather(rows: Arr1, a: Arr2, out: Arr2):
    for i in rows:
        r = rows[i]
        {first}
        for j in range(out.shape[1]):
            out[i, j] = a[r, j] + z
"""
    gather = ti.kernel_from_source(text, {"Arr1": Arr1, "Arr2": Arr2})
    rows = np.where(np.arange(40) == 17, 10**8, 3).astype(np.int32)
    fast = scheduled(gather, "split i 8; reorder j i_inner; bind i_inner threadIdx.x")
    with pytest.raises(error):
        fast(rows, np.ones((9, 5), "f4"), np.ones((40, 5), "f4"))


def test_threads_alone_may_be_bound():
    a, out = np.arange(1200, dtype="f4").reshape(30, 40), np.zeros((40, 30), "f4")
    fast = scheduled(transpose, "bind j threadIdx.x")
    fast(a, out)
    np.testing.assert_array_equal(out, a.T)
    assert "the threads of a block share 'j'" in fast.explain(a, out)


def test_threads_cannot_share_a_sum_that_fusing_put_in_memory():
    a = np.ones((9, 9), "f4")
    with pytest.raises(ti.ScheduleError, match=r"could change the result.*'j_k_fused'"):
        scheduled(product, "bind j threadIdx.y; bind k threadIdx.x")(a, a, a.copy())
