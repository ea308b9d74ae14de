"""Reductions: their results, their accuracy, and that their bits never change."""

import functools
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import BIG, Arr1, Arr2

import treadle as ti

Any = ti.types.ndarray()
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
UPDATES = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@pytest.mark.parametrize("dtype", [*INTEGERS, np.float32, np.float64])
def test_every_update_at_once_under_a_condition(dtype, rng):
    names = list(UPDATES)[: 8 if dtype in INTEGERS else 5]
    lines = "".join(f"\n            ti.atomic_{n}(out[{k}], x[i])" for k, n in enumerate(names))
    kernel = ti.kernel_from_source(
        f"def k(x: Any, keep: Any, out: Any):\n    for i in x:\n        if keep[i]:{lines}",
        {"Any": Any},
    )
    values = [1, 3, 5, 7, 77] if dtype in INTEGERS else [-1, 1]
    x, keep = rng.choice(values, 2 * BIG).astype(dtype)[::2], rng.random(BIG) < 0.7
    out = np.full(len(names), 3, dtype)
    kernel(x, keep, out)
    assert_array_equal(out, [UPDATES[n].reduce(x[keep], dtype=dtype, initial=3) for n in names])
    assert kernel.explain(x, keep, out).count("fixed tree") == len(names)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.float32, np.float64])
def test_each_atomic_returns_the_old_value(dtype):
    for name in list(UPDATES)[: 8 if dtype in INTEGERS else 5]:
        kernel = ti.kernel_from_source(
            f"""
            def k(cells: Any, where: Any, x: Any, old: Any):
                for i in x:
                    old[i] = ti.atomic_{name}(cells[where[i]], x[i])
            """,
            {"Any": Any},
        )
        cells, x = np.full(37, 6, dtype), np.arange(37).astype(dtype)
        where, old = np.arange(37, dtype=np.int32)[::-1], np.zeros(37, dtype)
        kernel(cells, where, x, old)
        assert_array_equal(old, 6)
        assert_array_equal(cells[where], UPDATES[name](dtype(6), x))


def test_the_racy_sum_of_one_to_a_hundred():
    total = ti.field(ti.i32, shape=1)

    @ti.kernel
    def in_a_local() -> ti.i32:
        s = 0
        for i in range(100):
            s = s + (i + 1)
        return s

    @ti.kernel
    def in_a_field():
        for i in range(100):
            total[0] = total[0] + i + 1

    in_a_field()
    assert in_a_local() == total[0] == 5050


def test_plain_forms_of_each_reduction(rng):
    @ti.kernel
    def summarise(x: Arr1, cell: Any) -> tuple[ti.i32, ti.i32, ti.i32]:
        low, rest, bits = 10**6, 7, 0
        for i in x:
            low = min(x[i], low)
            rest = rest - x[i] + 1
            bits = x[i] ^ bits
            cell[None] = ti.max(cell[None], x[i])
        return low, rest, bits

    x, cell = rng.integers(-999, 999, BIG, np.int32), np.array(-5000, np.int32)
    parity = functools.reduce(operator.xor, x.tolist())
    assert summarise(x, cell) == (x.min(), 7 - x.sum() + BIG, parity)
    assert cell == x.max()


@pytest.mark.parametrize("place", ["s", "out[0]"])
def test_what_is_no_reduction_is_refused_with_both_lines(place):
    kernel = ti.kernel_from_source(
        f"""
        def k(x: Any, out: Any):
            s = 0
            for i in x:
                seen = {place}
                {place} = 2 * seen + x[i]
            out[0] = s
        """,
        {"Any": Any},
    )
    with pytest.raises(ti.CompileError, match=r"(?s)>:6:.*race.*>:5:.*read here"):
        kernel(np.ones(9, np.int32), np.ones(1, np.int32))


def test_sharing_that_is_not_refused(rng):
    @ti.kernel
    def mixed(x: Arr1, out: Arr1) -> tuple[ti.i32, ti.i32, ti.i32]:
        once, found, temporary, last = 3, 0, 0, -1
        for _ in range(1):
            once = 2 * once + x[0]
        for i in x:
            temporary = x[i] * 2
            out[i] = temporary + 1
            if x[i] == 5 and not found:
                found = 1
        for i in x:
            if x[i] == 5:
                last = i
        return once, found, last

    x, out = rng.integers(0, 9, BIG, np.int32), np.zeros(BIG, np.int32)
    assert mixed(x, out) == (6 + x[0], 1, np.flatnonzero(x == 5)[-1])
    assert_array_equal(out, 2 * x + 1)


def test_a_reduction_that_never_runs_touches_nothing():
    @ti.kernel
    def add_large(x: Arr1, out: Arr1, where: ti.i32):
        for i in x:
            if x[i] > 5:
                out[where] += x[i]

    out = np.array([-0.0], np.float32)
    for where in (0, 10**9):
        add_large(np.ones(BIG, np.float32), out, where)
    assert np.signbit(out[0])
    with pytest.raises(IndexError):
        add_large(np.full(BIG, 6, np.float32), out, 10**9)


def test_extremes_ignore_nan_and_reach_infinity():
    @ti.kernel
    def greatest(x: Arr1, start: ti.f32) -> ti.f32:
        best = start
        for i in x:
            ti.atomic_max(best, x[i])
        return best

    x = np.full(BIG, np.nan, np.float32)
    assert np.isnan(greatest(x, np.nan))
    assert greatest(x, -np.inf) == -np.inf
    x[BIG // 2] = -3e38
    assert greatest(x, np.nan) == greatest(x, -np.inf) == x[BIG // 2]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("length", [5, 3000, BIG])
def test_extremes_that_start_from_nan_take_an_infinite_term(dtype, length):
    @ti.kernel
    def extremes(x: Arr1, keys: Arr1, one: Arr1, bins: Arr1, rows: Arr1):
        for i in x:
            ti.atomic_min(one[0], x[i])
        for i in x:
            ti.atomic_max(bins[keys[i]], -x[i])
        for row in rows:
            least = rows[row]
            for i in range(x.shape[0] - row):
                least = min(least, x[i])
            rows[row] = least

    x, keys = np.full(length, np.nan, dtype), np.arange(length) % 3
    x[-1] = np.inf
    one, bins, rows = (np.full(size, np.nan, dtype) for size in (1, 3, 2))
    extremes(x, keys, one, bins, rows)
    assert_array_equal(one, [np.inf])
    assert_array_equal(bins, np.where(np.arange(3) == keys[-1], -np.inf, np.nan))
    assert_array_equal(rows, [np.inf, np.nan])


@ti.kernel
def total_of(x: Arr1) -> ti.f64:
    s = 0.0
    for i in x:
        s += x[i]
    return s


@ti.kernel
def energy(x: Arr2, out: Any):
    for i in range(x.shape[0]):
        for j in range(i % 7, x.shape[1]):
            if x[i, j] > 0:
                out[None] += ti.exp(x[i, j] * 1e-3) * x[i, j]


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_same_bits_for_any_threads_and_alignment(dtype, rng):
    values = (rng.standard_normal(600_000) * 10.0 ** rng.integers(-3, 4, 600_000)).astype(dtype)
    results = set()
    for threads, offset in [(1, 0), (2, 1), (3, 5), (7, 8), (16, 15)]:
        ti.init(cpu_max_num_threads=threads)
        x = np.empty(len(values) + 16, dtype)[offset:][: len(values)]
        x[:] = values
        for _ in range(3):
            out = np.zeros((), dtype)
            energy(x.reshape(2000, 300), out)
            results.add((total_of(x), out.item()))
    assert len(results) == 1


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind", ["uniform", "constant", "normal"])
def test_long_f32_sum_is_as_accurate_as_numpys(kind, rng):
    x = np.empty(10**8, np.float32)
    if kind == "constant":  # Every addition rounds the same way: the worst case.
        x.fill(0.1)
    else:
        x.reshape(10, -1)[:] = (rng.random if kind == "uniform" else rng.standard_normal)(10**7)
    exact = x.sum(dtype=np.float64)
    last_place = np.spacing(np.float32(abs(exact)))
    assert abs(total_of(x) - exact) <= max(abs(float(x.sum()) - exact), last_place)


def test_serialize_keeps_the_order_of_a_sum(rng):
    @ti.kernel
    def in_order(x: Arr1, out: Arr1) -> ti.f32:
        s = 0.0
        ti.loop_config(serialize=True)
        for i in x:
            s += x[i]
        ti.loop_config(serialize=True)
        for i in x:
            out[0] += x[i]
        return s

    x, out = rng.standard_normal(5000).astype(np.float32), np.zeros(1, np.float32)
    assert in_order(x, out) == out[0] == np.cumsum(x)[-1]


NESTS = [
    "for i in range(n):\n        for j in range(m):\n            out[{0}] += x[i, j]",
    "for j in range(m):\n        for i in range(n):\n            out[{0}] += x[i, j]",
    "for i, j in x:\n        out[{0}] = out[{0}] + x[i, j]",
]


@pytest.mark.parametrize("nest", NESTS)
@pytest.mark.parametrize("kept", ["i", "j"])
def test_row_and_column_sums_in_any_nesting(nest, kept, rng, says):
    text = f"def k(x: Any, out: Any):\n    n, m = x.shape\n    {nest.format(kept)}"
    kernel = ti.kernel_from_source(text, {"Any": Any})
    for shape in [(1, 1), (3, 700), (700, 3), (17, 65), (403, 301)]:
        whole = rng.integers(-9, 10, shape).astype(np.float32)
        for x in (whole, whole.T, whole[::-1, ::2]):
            want = x.sum(axis=int(kept == "i")) + 5
            out = np.full_like(want, 5)
            kernel(x, out)
            assert_array_equal(out, want)
    for x in (whole, whole.T):
        report = kernel.explain(x, np.zeros(x.shape[kept == "j"], np.float32))
        says(report, "vectorised along")
        says(report, "atomic instructions", False, on_gpu="a reduction (sum) in registers")


def test_statistics_of_the_columns_of_a_large_array(isa, rng, says):
    @ti.kernel
    def columns(x: Arr2, first: ti.i32, last: ti.i32, out: Arr2):
        for j in range(x.shape[1]):
            total, top = j * 1.0, -1.0
            for i in range(first, last):
                total += x[i, j]
                top = max(top, x[i, j])
            out[0, j], out[1, j] = total, top

    x = rng.integers(0, 1000, (131, 9001)).astype(np.float32)
    for first, last in [(0, 131), (3, 19), (50, 50), (60, 20), (9, 10)]:
        out = np.zeros((2, 9001), np.float32)
        columns(x, first, last, out)
        assert_array_equal(out[0], x[first:last].sum(axis=0) + np.arange(9001))
        assert_array_equal(out[1], x[first:last].max(axis=0, initial=-1))
    says(columns.explain(x, 0, 131, out), "tiled")


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
@pytest.mark.parametrize(
    "choice",
    [
        ["k = i % 4"],
        ["k = i // 1000"],
        ["k = int(i * 0.0009765625)"],
        ["k = int(x[i])"],
        ["k = 0", "if x[i] > 1:", "    k = 1"],
        ["k = 0", "if x[0] >= 0:", "    k = 1"],
        ["k = 0", "while k < x[i]:", "    k += 1"],
    ],
    ids=lambda lines: lines[-2:][0],
)
def test_plain_sum_into_an_element_that_iterations_share(choice, dtype, rng):
    lines = [*choice, "out[k] = out[k] + x[i]"]
    text = "def add(x: Arr1, out: Arr1):\n    for i in range(x.shape[0]):\n"
    text += "".join(f"        {line}\n" for line in lines)
    env, x = {"Arr1": Arr1}, rng.integers(0, 4, 20_003)
    out, want = np.zeros(21, dtype), np.zeros(21, np.int64)
    ti.kernel_from_source(text, env)(x.astype(np.float64 if dtype is np.float32 else int), out)
    exec(text, env)
    env["add"](x, want)
    assert_array_equal(out, want.astype(dtype))


def test_plain_sums_that_overlap_or_mix_types(rng):
    @ti.kernel
    def convolve(a: Arr1, b: Arr1, out: Arr1, whole: Arr1):
        for i, j in ti.ndrange(a.shape[0], b.shape[0]):
            out[i + j] = out[i + j] + a[i] * b[j]
            whole[0] = whole[0] + 1.5

    a, b = rng.integers(0, 9, 500), rng.integers(0, 9, 300)
    out, whole = np.zeros(799, int), np.zeros(1, np.int32)
    convolve(a, b, out, whole)
    assert_array_equal(out, np.convolve(a, b))
    assert whole[0] == 500 * 300


def test_race_on_an_element_chosen_through_a_variable_is_refused():
    @ti.kernel
    def smooth(x: Arr1, out: Arr1, second: ti.i32):
        for i in x:
            k = 0
            if second:
                k = 1
            out[k] = 0.5 * out[k] + x[i]

    with pytest.raises(ti.CompileError, match="race"):
        smooth(np.ones(100), np.zeros(2), 1)


@pytest.mark.cpu_only
def test_same_bits_for_elements_chosen_at_run_time(rng):
    @ti.kernel
    def record(x: Arr1, step: Any, log: Arr1, out: Arr1, k: ti.i32):
        for i in x:
            if x[i] > 0:
                log[step[None]] += x[i]
            out[k] += x[i]
            ti.atomic_max(out[k + 1], x[i])

    x, results = rng.normal(size=BIG), set()
    for threads in (1, 2, 3, 4):
        ti.init(cpu_max_num_threads=threads)
        log, out = np.zeros(3), np.zeros(3)
        record(x, np.array(2), log, out, 1)
        results.add((*log, *out))
    assert len(results) == 1
    np.testing.assert_allclose(results.pop(), [0, 0, x[x > 0].sum(), 0, x.sum(), x.max()])


def test_element_that_a_row_shares_through_an_index_loaded_twice():
    @ti.kernel
    def running(m: Arr2, where: Arr1, sums: Arr1, before: Arr2):
        for i, j in m:
            so_far = sums[where[i]]
            before[i, j] = so_far
            sums[where[i]] = so_far + m[i, j]

    sums, before = np.zeros(3), np.zeros((3, 100))
    running(np.ones((3, 100)), np.arange(3), sums, before)
    assert_array_equal(sums, [100] * 3)
    assert_array_equal(before, [np.arange(100)] * 3)


def test_plain_sums_of_vectors(rng):
    @ti.kernel
    def gather(where: Arr1, cells: ti.template(), total: ti.template()):
        for i in where:
            v = ti.Vector([1, where[i]])
            cells[where[i]] = cells[where[i]] + v
            total[None] = total[None] + v

    where = rng.integers(0, 3, 10_000, np.int32)
    cells, total = ti.Vector.field(2, ti.i32, 3), ti.Vector.field(2, ti.i32, ())
    gather(where, cells, total)
    assert_array_equal(cells.to_numpy().T, [np.bincount(where), np.bincount(where, where)])
    assert_array_equal(total.to_numpy(), [len(where), where.sum()])
