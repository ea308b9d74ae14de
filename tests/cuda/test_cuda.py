"""What the CUDA back end does for speed and safety, seen in the emulator's counts.

On a real GPU there are no counts, and only the results and the reports are checked.
"""

import gc
import re

import emulator
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from scipy import sparse
from support import Arr1

import treadle as ti

pytestmark = pytest.mark.usefixtures("cuda")

SECTOR_BYTES, WARP = 32, 32
N = 20_000


def kernel_of(text):
    return ti.kernel_from_source(text, {"Any": ti.types.ndarray()})


@pytest.fixture
def counts(emulated):
    """Gives the counts so far. On a real GPU it ends the test, so it comes last."""

    def take():
        if not emulated:
            pytest.skip("the results are right; the rest needs the emulator's counts")
        emulator.synchronize()
        return emulator.statistics()

    return take


@pytest.fixture
def many(emulated):
    """Enough iterations that a loop is not a small one for this GPU."""
    return 4096 if emulated else 1 << 17


def whole_numbers(rng, shape, dtype=np.float32):
    return rng.integers(-9, 10, shape).astype(dtype)


def block_size(report):
    return int(re.search(r"launch \d+: blocks of (\d+) threads", report)[1])


# ---- Memory ----

LOOP_ORDERS = {
    "rows outside": "for i in range(n):\n        for j in range(m):",
    "columns outside": "for j in range(m):\n        for i in range(n):",
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("loops", LOOP_ORDERS)
@pytest.mark.parametrize("kept", "ij")
def test_row_and_column_sums_coalesce(kept, loops, order, rng, counts):
    sums = kernel_of(
        f"def k(x: Any, out: Any):\n    n, m = x.shape\n    {LOOP_ORDERS[loops]}\n"
        f"            out[{kept}] += x[i, j]"
    )
    x = whole_numbers(rng, (128, 192)).copy(order)
    want = x.sum(axis=int(kept == "i"))
    out = np.zeros_like(want)
    sums(x, out)
    assert_array_equal(out, want)
    report = sums.explain(x, out)
    assert "coalesce" in report and "removed" not in report
    # A walk across the rows would take eight times as many. Our copy may start inside a sector.
    assert counts().load_sectors < 1.4 * x.nbytes / SECTOR_BYTES


def aligned(values, skew=0):
    memory = np.zeros(values.nbytes + 512, np.uint8)
    start = -memory.ctypes.data % 256 + skew
    copy = memory[start : start + values.nbytes].view(values.dtype)
    copy[:] = values
    return copy


@ti.kernel
def axpy(x: Arr1, y: Arr1):
    for i in y:
        y[i] += 2 * x[i]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("skew", [0, 8])
def test_accesses_have_16_bytes_where_aligned(dtype, skew, many, rng, counts):
    x, y = (aligned(whole_numbers(rng, 2 * many + 3, dtype), skew) for _ in "xy")
    want = y + 2 * x
    axpy(x, y)
    assert_array_equal(y, want)
    assert "up to 16 bytes" in axpy.explain(x, y)
    seen, width = counts(), x.itemsize if skew else 16
    assert seen.load_bytes / seen.load_requests / WARP == pytest.approx(width, rel=0.03)
    assert seen.store_bytes / seen.store_requests / WARP == pytest.approx(width, rel=0.03)


# ---- Reductions ----


@ti.kernel
def total_of(x: Arr1) -> ti.f32:
    s = 0.0
    for i in x:
        s += x[i]
    return s


def test_a_reduction_is_one_launch_with_no_atomic_on_the_total(rng, counts):
    x = whole_numbers(rng, N)
    assert total_of(x) == x.sum()
    report = total_of.explain(x)
    assert "fixed tree" in report and report.count("launch ") == 1
    seen = counts()
    assert seen.launches == 1 and seen.bank_conflicts == 0
    assert seen.global_atomics <= 17  # A ticket for each block, and one to reset them.


def test_a_reduction_has_the_same_bits_in_any_order_of_threads(rng, emulated):
    x = (rng.standard_normal(N) * 10.0 ** rng.integers(-3, 4, N)).astype(np.float32)
    totals = set()
    for seed in range(5, 0, -1):
        if emulated:
            emulator.configure(seed=seed)
        totals.add(total_of(aligned(x, 4 * seed)))
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(x.sum(dtype=float), abs=1e-6 * np.abs(x).sum(dtype=float))


# ---- Sparse rows and histograms ----

PRODUCT = """
def k(starts: Any, columns: Any, w: Any, x: Any, y: Any):
    for row in y:
        t = 0.0
        for j in range(starts[row], starts[row + 1]):
            t += w[j] * x[columns[j]]
        y[row] = t
"""

DELIVERY = """
def k(starts: Any, columns: Any, w: Any, x: Any, y: Any):
    for row in x:
        if x[row]:
            for j in range(starts[row], starts[row + 1]):
                y[columns[j]] += w[j]
"""


def rows_of_length(rng, rows, length, width=8):
    starts = np.arange(rows + 1, dtype=np.int32) * length
    columns = rng.integers(0, width, rows * length, np.int32)
    arrays = starts, columns, whole_numbers(rng, rows * length)
    return arrays, sparse.csr_array(arrays[::-1], (rows, width))


@pytest.mark.parametrize(("rows", "length"), [(0, 5), (600, 0), (600, 4), (600, 16), (600, 128)])
def test_a_warp_or_part_of_one_takes_each_row(rows, length, rng, counts):
    product = kernel_of(PRODUCT)
    arrays, matrix = rows_of_length(rng, rows, length)
    x, y = whole_numbers(rng, 8), np.ones(rows, np.float32)
    # At the start of a page, or the count of sectors would depend on where NumPy put them.
    *arrays, x = (Guarded(each, "dense", at_end=False).view for each in (*arrays, x))
    product(*arrays, x, y)
    assert_array_equal(y, matrix @ x)
    assert "a warp, or part of one, to an iteration" in product.explain(*arrays, x, y)
    seen = counts()
    if matrix.nnz:
        # Short rows share a warp, so that its lanes are busy, and long ones are read in order.
        assert seen.load_bytes / seen.load_requests > 0.9 * WARP * 4
        assert seen.load_sectors / seen.load_requests < 6


def test_rows_of_a_flat_array_are_shared_too(rng):
    sums = kernel_of(
        "def k(x: Any, n: int, y: Any):\n    for i in y:\n        t = 0.0\n"
        "        for j in range(n): t += x[i * n + j]\n        y[i] = t"
    )
    x, y = whole_numbers(rng, 7 * 90), np.ones(7, np.float32)
    sums(x, 90, y)
    assert_array_equal(y, x.reshape(7, 90).sum(1))
    assert "a warp, or part of one, to an iteration" in sums.explain(x, 90, y)


def test_a_ballot_skips_silent_rows(rng, counts):
    deliver = kernel_of(DELIVERY)
    arrays, matrix = rows_of_length(rng, 4096, 128, width=5000)
    events, y = np.zeros(4096, bool), np.zeros(5000, np.float32)
    events[[0, 31, 32, 1000, 4095]] = True
    deliver(*arrays, events, y)
    assert_array_equal(y, events @ matrix)
    assert "after a ballot" in deliver.explain(*arrays, events, y)
    per_row = 4 + 2 * 128 / WARP  # Its event and its bounds, and then its columns and weights.
    assert counts().load_requests <= len(events) / WARP + per_row * events.sum()


HISTOGRAM = "def k(keys: Any, bins: Any):\n    for i in keys:\n        bins[keys[i]] += 1"


@pytest.mark.parametrize("size", [16, 2048, 2049])
def test_a_histogram_is_kept_in_shared_memory_if_it_fits(size, rng, counts):
    histogram = kernel_of(HISTOGRAM)
    keys, bins = rng.integers(size - 16, size, N, np.int32), np.ones(size, np.int32)
    histogram(keys, bins)
    assert_array_equal(bins, 1 + np.bincount(keys))
    fits = size <= 2048
    assert ("per block, in shared memory" in histogram.explain(keys, bins)) == fits
    seen = counts()
    assert seen.shared_atomics == N * fits
    assert seen.global_atomics < N / 100 if fits else seen.global_atomics == N


@pytest.mark.parametrize("shape", [(4, 5), (1, 7), (7, 1)])
@pytest.mark.parametrize("order", "CF")
def test_a_histogram_of_two_axes(shape, order, rng):
    histogram = kernel_of(
        "def k(a: Any, b: Any, bins: Any):\n    for i in a:\n        bins[a[i], b[i]] += 1"
    )
    keys = [rng.integers(0, extent, 3000, np.int32) for extent in shape]
    bins, want = np.ones(shape, np.int32, order), np.ones(shape)
    histogram(*keys, bins)
    np.add.at(want, tuple(keys), 1)
    assert_array_equal(bins, want)
    assert "in shared memory" in histogram.explain(*keys, np.ones((7, 7), np.int32))


# ---- The size of a block ----


@pytest.mark.parametrize(("asked", "given"), [(1, 32), (96, 96), (100, 128), (1024, 1024)])
def test_block_dim_is_followed_in_whole_warps(asked, given, rng):
    total = kernel_of(
        f"def k(x: Any) -> ti.f32:\n    s = 0.0\n    ti.loop_config(block_dim={asked})\n"
        "    for i in x:\n        s += x[i]\n    return s"
    )
    x = whole_numbers(rng, N)
    assert total(x) == x.sum()
    report = total.explain(x)
    assert block_size(report) == given and "block_dim" in report
    assert f"__launch_bounds__({given})" in total.inspect(x, stage="cuda")


def test_a_small_loop_gets_small_blocks():
    report = total_of.explain(np.ones(100, np.float32))
    assert block_size(report) == 64 and "the loop is small" in report


def test_block_size_follows_the_count_of_registers(emulated, many, rng):
    if emulated and not emulator.has_real_nvrtc():
        pytest.skip("only the real NVRTC counts registers")
    live = 140  # A processor has registers for one block of 256 such threads, or three of 128.
    lines = "".join(f"\n        t{k} = x[i, {k}]" for k in range(live))
    turn = "".join(f"\n            t{k} += t{(k + 1) % live}" for k in range(live))
    busy = kernel_of(
        f"def k(x: Any, y: Any, n: int):\n    for i in y:{lines}\n"
        f"        for _ in range(n):{turn}\n        y[i] = t0"
    )
    x, y = whole_numbers(rng, (many, live)), np.zeros(many, np.float32)
    busy(x, y, 2)
    assert_array_equal(y, x[:, :3] @ [1, 2, 1])
    report = busy.explain(x, y, 2)
    assert 128 < int(re.search(r"(\d+) registers", report)[1]) <= 168
    assert block_size(report) == 128
    assert block_size(total_of.explain(y)) == 256


# ---- Stages ----


@ti.kernel
def normalise(x: Arr1, log: Arr1, stop: int) -> int:
    log[0] = 1
    if stop == 0:
        return 10
    top = 0
    for i in x:
        ti.atomic_max(top, x[i])
    bits = 0
    while top >> bits:
        bits += 1
        if bits == stop:
            return 11
    log[1] = bits
    for i in x:
        x[i] -= bits
    log[2] = x[x.shape[0] - 1]
    return top


@pytest.mark.parametrize("stop", [0, 3, -1])
def test_serial_code_and_early_returns_between_loops(stop, rng, counts):
    x, log = rng.integers(0, 1000, N, np.int32), np.zeros(3, np.int32)
    before, finishes = x.copy(), stop < 0
    assert normalise(x, log, stop) == {0: 10, 3: 11, -1: before.max()}[stop]
    assert_array_equal(x, before - 10 * finishes)
    assert_array_equal(log, [1, 10 * finishes, x[-1] * finishes])
    report = normalise.explain(x, log, stop)
    assert "one thread of the GPU" in report and report.count("launch ") == 4
    assert counts().launches == 4


def test_data_written_before_a_flag_is_fenced(emulated):
    relay = kernel_of(
        """
        def k(ready: Any, data: Any):
            for i in range(1, data.shape[0]):
                while ready[i - 1] == 0:
                    pass
                data[i] = data[i - 1] + 2
                ready[i] = 1
        """
    )
    ready, data = np.zeros(200, np.int32), np.zeros(200, np.int32)
    ready[0] = 1
    relay(ready, data)
    assert_array_equal(data, 2 * np.arange(200))


@pytest.mark.parametrize("sign", "+-")
def test_an_atomic_sum_keeps_zeros_and_subnormals(sign):
    kernel = kernel_of(f"def k(x: Any, at: Any, w: Any):\n    for i in at: x[at[i]] {sign}= w[i]")
    values = np.array([0.0, -0.0, 1e-40, -3e-40, 1], np.float32)
    x, w = np.repeat(values, 500), np.tile(values, 500)
    want = x + w if sign == "+" else x - w
    kernel(x, np.arange(len(x)), w)
    assert x.tobytes() == want.tobytes()


def test_a_narrow_atomic_does_not_race_with_its_neighbours():
    kernel = kernel_of(
        "def k(x: Any, at: Any):\n    for i in at:\n        x[at[i]] = 3\n        x[at[i]] ^= 5"
    )
    x = np.zeros(301, np.uint8)
    kernel(x, np.arange(301))
    assert_array_equal(x, 6)


# ---- Errors and output ----

# Each loop adds to `s`, so that the threads that fail are waited for. `at[i]` indexes `x`.
MAPPINGS = {
    "one iteration to a thread": "for _ in range(n):\n            s += x[at[i]] * _",
    "neighbouring iterations to a thread": "s += x[at[i]]",
    "in shared memory": "x[at[i]] += 1\n        s += 1",
    "a warp, or part of one": "for j in range(i, i + n):\n            s += x[at[j] // 2 * 2]",
    "a warp, or part of one, to": "for j in range(i, i + x[at[i]]):\n            s += at[j]",
    "after a ballot": "if at[i]:\n            for j in range(i, i + n): s += x[at[j]]",
}


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_a_range_error_stops_all_that_follows(mapping, many, capsys):
    kernel = kernel_of(
        f"def k(x: Any, at: Any, n: int, later: Any):\n    s = 0\n    for i in range({many + 1}):\n"
        f"        {MAPPINGS[mapping]}\n    print('after')\n    later[0] = s\n"
        "    for i in range(1, 9):\n        later[i] = 1"
    )
    x, at, later = np.ones(8, np.int32), np.full(many + 9, 2, np.int32), np.zeros(9, np.int32)
    assert mapping in kernel.explain(x, at, 8, later)
    for where in (0, 1234, many):
        at[where] = 8
        with pytest.raises(IndexError, match=r"index 8 is out of range.* of 'x'"):
            kernel(x, at, 8, later)
        at[where] = 2
        assert not later.any() and not capsys.readouterr().out
    kernel(x, at, 8, later)
    assert later.all() and capsys.readouterr().out == "after\n"


def test_an_error_ends_the_threads_that_wait():
    relay = kernel_of(
        """
        def k(ready: Any, at: Any):
            for i in range(1, ready.shape[0]):
                while ready[i - 1] == 0:
                    pass
                ready[at[i]] = 1
        """
    )
    ready, at = np.zeros(200, np.int32), np.arange(200)
    ready[0], at[70] = 1, -1
    with pytest.raises(IndexError):
        relay(ready, at)


def test_print_from_every_stage_and_more_than_fits(capsys):
    chatter = kernel_of(
        """
        def k(n: int):
            print("first")
            for i in range(n):
                print(i, i / 2, i * 2)
            print("last")
        """
    )
    with pytest.raises(MemoryError, match="the rest are lost"):
        chatter(70_000)
    assert len(capsys.readouterr().out.splitlines()) == 1 + 2**18 // 4
    chatter(700)
    first, *lines, last = capsys.readouterr().out.splitlines()
    assert (first, last) == ("first", "last")
    assert sorted(lines) == sorted(f"{i} {i / 2} {i * 2}" for i in range(700))


def test_arguments_beyond_the_4_kb_of_a_launch():
    names = [f"a{k}" for k in range(40)]
    last = kernel_of(f"def k({', '.join(f'{name}: Any' for name in names)}): a39[(0,) * 7] += 1")
    arrays = [np.zeros([1] * 7) for _ in names]
    last(*arrays)
    assert [array.item() for array in arrays] == [0] * 39 + [1]


def test_nothing_is_left_on_the_device(emulated):
    if not emulated:
        pytest.skip("only the emulator counts what is live")

    def use_and_drop():
        histogram, bins = kernel_of(HISTOGRAM), ti.ndarray(ti.i32, 4)
        histogram(np.zeros(N, np.int32), bins)
        histogram.explain(np.zeros(9, np.int32), bins)
        with pytest.raises(IndexError):
            histogram(np.full(9, 4, np.int32), np.zeros(8, np.int32)[::2])
        del histogram, bins
        gc.collect()
        emulator.synchronize()
        return emulator.live()

    # The first use makes what the process keeps: the work array and an event.
    assert use_and_drop() == use_and_drop()


def test_image_from_the_disk_cache_is_aligned_for_the_driver(counts):
    for term in 10, 100:  # In its file the image follows the text, whose length thus varies.
        for _ in range(2):
            assert kernel_of(f"def k(x: int) -> int:\n    return x + {term}")(1) == term + 1
    assert counts().compilations == 2
