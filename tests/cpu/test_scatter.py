"""Each way of keeping scattered updates from racing, and loops driven by events."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support import BIG, Arr1, kernel_of

import treadle as ti


@ti.kernel
def scatter(where: Arr1, x: Arr1, out: Arr1):
    for i in where:
        out[where[i]] += x[i]


def misaligned(count):
    return np.zeros(4 * count + 1, np.uint8)[1:].view(np.float32)


@pytest.mark.parametrize(
    ("make_out", "threads", "strategy"),
    [
        (lambda: np.zeros(50, np.float32), 4, "a private copy per thread"),
        (lambda: np.zeros(30_000, np.float32), 4, "a private copy per thread"),
        (lambda: np.zeros(3_000_000, np.float32), 3, "its own range"),
        (lambda: np.zeros(3_000_000, np.float32), 8, "its own range"),
        (lambda: np.zeros(100, np.float32)[::2], 4, "atomic instructions, because it has gaps"),
        (lambda: misaligned(50), 4, "misaligned"),
    ],
)
def test_each_strategy_with_duplicates(isa, make_out, threads, strategy, rng, says):
    ti.init(cpu_max_num_threads=threads)
    out = make_out()
    out += 3
    want = out.copy()
    for count in (0, 21, BIG, BIG):
        where = rng.integers(0, len(out), count, np.int32)
        where[count // 2 :] = np.sort(where[count // 2 :] // 8 * 8)
        x = rng.integers(-4, 5, count).astype(np.float32)
        scatter(where, x, out)
        np.add.at(want, where, x)
        assert_array_equal(out, want)
    on_gpu = "misaligned" if strategy == "misaligned" else "parallel on the GPU"
    says(scatter.explain(where, x, out), strategy, on_gpu=on_gpu)
    where[BIG // 2] = len(out)
    with pytest.raises(IndexError, match=f"index {len(out)} is out of range"):
        scatter(where, x, out)


LARGE_SCATTERS = {
    "its own range": "out[where[i]] += x[i]",
    "a private copy per thread": "out[where[i]] += x[i]\n    seen[i] = 1",
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("threads", [2, 3, 4, 5, 8, 17, 64])
@pytest.mark.parametrize("strategy", LARGE_SCATTERS)
def test_a_large_scatter_has_no_atomics_on_any_number_of_threads(strategy, threads, rng):
    ti.init(cpu_max_num_threads=threads)
    kernel = kernel_of("where, x, out, seen", f"for i in where:\n    {LARGE_SCATTERS[strategy]}")
    where, out = rng.integers(0, 2_200_000, BIG, np.int32), np.zeros(2_200_000, np.float32)
    arguments = where, np.ones(BIG, np.float32), out, np.zeros(BIG, np.int8)
    kernel(*arguments)
    assert_array_equal(out, np.bincount(where, minlength=len(out)))
    assert strategy in kernel.explain(*arguments)
    code = kernel.inspect(*arguments, stage="llvm")
    assert code.count("atomicrmw") + code.count("cmpxchg") == 0


def test_a_large_scatter_that_is_mostly_other_work_keeps_all_threads(rng, says):
    body = """
for i in where:
    t = 0
    for k in range(where[i] % 50):
        t += k
    out[where[i]] += t"""
    kernel = kernel_of("where, out", body)
    where, out = rng.integers(0, 2_200_000, BIG, np.int32), np.zeros(2_200_000, np.int32)
    kernel(where, out)
    assert_array_equal(out, np.bincount(where, where % 50 * (where % 50 - 1) // 2, len(out)))
    says(kernel.explain(where, out), "atomic instructions, because it is too large")


def test_one_owner_needs_no_atomics_unless_arguments_overlap():
    @ti.kernel
    def bump(a: Arr1, b: Arr1):
        for i in a:
            a[i] += 1
            b[i] += 2

    x = np.zeros(BIG + 1, np.int32)
    assert bump.explain(x, x.copy()).count("each iteration owns") == 2
    assert "atomic instructions" in bump.explain(x[:-1], x[1:])
    bump(x[:-1], x[1:])
    assert_array_equal(x, [1] + [3] * (BIG - 1) + [2])


def test_computed_bins_with_weights_counts_and_extremes(isa, rng):
    @ti.kernel
    def weigh(x: Arr1, w: Arr1, out: Arr1):
        for i in x:
            out[int(x[i] * out.shape[0])] -= w[i]

    @ti.kernel
    def survey(x: Arr1, w: Arr1, counts: Arr1, top: Arr1):
        for i in x:
            k = int(x[i] * 16)
            counts[k] = counts[k] + 1
            ti.atomic_max(top[k], w[i])

    for count in (0, 1, 255, 256, 257, BIG):
        x, w = rng.random(count, np.float32), rng.integers(-50, -1, count).astype(np.float32)
        bins = (x * 16).astype(int)
        out, counts, top = np.zeros(16, np.float32), np.ones(16, np.int64), np.full(16, -np.inf)
        weigh(x, w, out)
        survey(x, w, counts, top)
        assert_array_equal(out, -np.bincount(bins, w, 16))
        assert_array_equal(counts, 1 + np.bincount(bins, minlength=16))
        assert_array_equal(top, [w[bins == k].max(initial=-np.inf) for k in range(16)])


@pytest.mark.parametrize(("update", "value"), [("*=", 3), ("//=", 1), ("<<=", 1), ("**=", 3)])
def test_every_augmented_assignment_is_atomic(update, value):
    kernel = ti.kernel_from_source(
        f"""
        def k(out: Arr1, n: ti.i32, value: ti.u32):
            for i in range(n):
                out[i % 2] {update} value
                out[2] += 1
        """,
        {"Arr1": Arr1},
    )
    rounds = 20 if update == "<<=" else 30_000
    out = np.array([5, 5, 0], np.uint32)
    kernel(out, 2 * rounds, value)
    want = {
        "*=": 5 * 3**rounds,
        "//=": 5,
        "<<=": 5 << rounds,
        "**=": pow(5, 3**rounds % 2**31, 2**32),
    }
    assert out.tolist() == [want[update] % 2**32] * 2 + [2 * rounds]


def test_a_while_that_waits_for_the_previous_iteration(says, request):
    @ti.kernel
    def relay(done: Arr1):
        for i in range(1, done.shape[0]):
            while done[i - 1] == 0:
                pass
            done[i] = done[i - 1] + 1

    length = 3000 if request.config.getoption("arch") == "cpu" else 600
    done = np.zeros(length, np.int32)
    done[0] = 1
    relay(done)
    assert_array_equal(done, np.arange(1, length + 1))
    says(relay.explain(done), "runs in order on one thread", on_gpu="in one thread")


EVENT_KERNEL = """
def deliver(rows: Arr1, targets: Arr1, weights: Arr1, events: Arr1, out: Arr1):
    ti.loop_config(serialize={serial})
    for row in events:
        if not events[row]:
            continue
        for j in range(rows[row], rows[row + 1]):
            out[targets[j]] += weights[j]
"""


@pytest.mark.parametrize("serial", [False, True])
@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.int32, np.float32, np.float64])
def test_events_of_each_type_at_each_rate(serial, dtype, rng, says):
    deliver = ti.kernel_from_source(EVENT_KERNEL.format(serial=serial), {"Arr1": Arr1})
    for count in (1, 63, 64, 65, 511, 513, 5000):
        matrix = sparse.random_array((count, 200), density=0.1, format="csr", rng=rng)
        matrix.data = rng.integers(1, 9, matrix.nnz).astype(np.float32)
        for rate in (0, 0.01, 0.3, 1):
            events, out = (rng.random(count) < rate).astype(dtype), np.zeros(200, np.float32)
            args = (matrix.indptr, matrix.indices, matrix.data, events, out)
            deliver(*args)
            assert_array_equal(out, events.astype(np.float32) @ matrix)
    says(deliver.explain(*args), "scanned", on_gpu="in one thread" if serial else "after a ballot")


def test_a_scan_keeps_order_and_stops_at_a_break(isa, rng, says):
    @ti.kernel
    def first_active(events: Arr1, out: Arr1):
        count = 0
        ti.loop_config(serialize=True)
        for row in events:
            if events[row] > 0.5:
                if count == out.shape[0]:
                    break
                for k in range(count, out.shape[0]):
                    out[k] = row
                count += 1

    events, out = rng.random(3001), np.zeros(700, np.int32)
    first_active(events, out)
    assert_array_equal(out, np.flatnonzero(events > 0.5)[:700])
    says(first_active.explain(events, out), "scanned", on_gpu="in one thread")


@pytest.mark.parametrize(
    "value",
    ["table[code[i]]", "x[code[i]]", "x[2 * i + 1]", "x[999 - i]", "m[i, 2]", "m[code[i], 1]"],
)
def test_a_scan_whose_condition_is_not_read_in_order(isa, value, rng, says):
    """It has more lanes than a table in registers can serve."""
    kernel = kernel_of(
        "code, table, x, m, out",
        f"for i in code:\n    if {value} > x[i]:\n        for j in range(code[i]): out[i] += j",
    )
    shapes = {"table": 256, "x": 1000, "m": (300, 3)}
    arrays = {name: rng.integers(0, 99, shape, np.int32) for name, shape in shapes.items()}
    code, out, i = rng.integers(0, 256, 300, np.uint8), np.zeros(300, np.int32), np.arange(300)
    kernel(code, *arrays.values(), out)
    passes = eval(value, arrays | {"code": code, "i": i}) > arrays["x"][i]
    assert_array_equal(out, passes * (code * (code - 1.0) / 2))
    says(kernel.explain(code, *arrays.values(), out), "scanned")


@pytest.mark.parametrize("dtype", [np.bool_, np.float32, np.float64])
def test_inputs_gathered_only_to_be_tested(isa, dtype, rng, says):
    kernel = ti.kernel_from_source(
        f"""
        def gather(rows: Arr1, sources: Arr1, weights: Arr1, spikes: Arr1, out: Arr1):
            for row in out:
                for j in range(rows[row], rows[row + 1]):
                    if spikes[sources[j]]{"" if dtype is np.bool_ else " > 0.5"}:
                        out[row] += weights[j]
        """,
        {"Arr1": Arr1},
    )
    for inputs in (1, 33, 1024, 1025, 4000, 8192, 8193):
        rows = np.cumsum([0, *rng.integers(0, 70, 300)], dtype=np.int32)
        sources = rng.integers(0, inputs, rows[-1], np.int32)
        sources[::9] = inputs - 1
        weights = rng.integers(1, 9, rows[-1]).astype(np.float32)
        spikes, out = (rng.random(inputs) < 0.4).astype(dtype), np.zeros(300, np.float32)
        kernel(rows, sources, weights, spikes, out)
        assert_array_equal(out, sparse.csr_array((weights, sources, rows)) @ spikes)
        report = kernel.explain(rows, sources, weights, spikes, out)
        says(report, "table of bits", isa == "avx512" and inputs <= 8192)
        with pytest.raises(IndexError, match="of 'spikes'"):
            kernel(rows, sources, weights, spikes[:-1], out)
        with pytest.raises(IndexError, match="of 'weights'"):
            kernel(rows, sources, weights[:-40], np.ones_like(spikes), out)


@pytest.mark.cpu_only
def test_fewer_elements_than_threads_in_a_view_that_spans_much_memory():
    table = np.zeros((3, 4_000_000), np.float32)
    where = np.arange(10 * BIG, dtype=np.int32) % 3
    for _ in range(5):
        scatter(where, np.ones(len(where), np.float32), table[:, 0])
    assert_array_equal(table[:, 0], 5 * np.bincount(where))
