"""Loops that the CPU unrolls or cuts into pieces, and walks with a step, against plain Python."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from support import BIG, Arr1

import treadle as ti

pytestmark = pytest.mark.cpu_only


def text_of(body):
    return "def k(a: Any, out: Any):\n    n = out.shape[0]\n    " + body.replace("\n", "\n    ")


def check(body, *arrays, at_end=True):
    """Runs the body as a kernel and as Python, over arrays `a` and `out`. Returns its loops."""
    text = text_of(body)
    names = {"Any": ti.types.ndarray()}
    kernel = ti.kernel_from_source(text, names)
    exec(text, names)
    for a, out in zip(arrays[::2], arrays[1::2]):
        got = [Guarded(x, "dense", at_end).view if x.flags.c_contiguous else x for x in (a, out)]
        want = out.copy()
        names["k"](a, want)
        kernel(*got)
        assert_array_equal(got[1], want)
    return kernel.inspect(*got, stage="loops")


def pairs(rng, *shapes, dtype="i4"):
    return [rng.integers(0, 50, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize(
    "index",
    [
        "min(max(i - 2, 0), n - 1)",
        "max(min(n - 1, i + 70), 3)",
        "(i + 1) % n",
        "(i - 45 + n) % n",
        "(i - 1) % (n // 3)",
        "(i + 2147483517) % n",
        "i // (n // 2) + i % 40",
        "abs(i - 3)",
        "i - 1 if i > 0 else n - 1",
        "0 if i == n - 1 else i + 1",
        "i + 2 if 0 <= i + 2 < n else 0",
    ],
)
def test_bent_indices_are_straight_between_the_edges(rng, index):
    arrays = pairs(rng, 60, 5, 90, 33, 200, 131)
    loops = check(f"for i in range(n):\n    out[i] = a[{index}]", *arrays)
    assert "var next" in loops


def test_an_index_that_branches_mend_in_an_inner_loop(rng):
    body = """for i in range(n):
    for d in range(-a[0] % 9 - 8, 3):
        k = i + d
        if k < 0:
            k += n
        if k >= n:
            k = 2 * n - 2 - k
        out[i] += a[k]"""
    assert "var next" in check(body, *pairs(rng, 9, 9, 100, 100))


def test_pieces_keep_the_order_of_a_serial_loop(rng):
    body = "for _ in range(1):\n    for i in range(n):\n        out[i] = a[i] + out[(i - 1) % n]"
    assert "var next" in check(body, *pairs(rng, 100, 100))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(("step", "dtype"), [(2, "f8"), (3, "u1"), (6, "f4")])
def test_a_step_touches_nothing_beyond_the_last_lane(isa, rng, step, dtype, at_end):
    arrays = [x for n in (32, 37) for x in pairs(rng, step * (n - 1) + 1, n, dtype=dtype)]
    check(f"for i in range(n):\n    out[i] = a[{step} * i]", *arrays, at_end=at_end)
    scatter = f"for i in range(a.shape[0]):\n    if a[i] > 9: out[{step} * i] += a[i]"
    check(scatter, *arrays[::-1], at_end=at_end)


def test_backward_walks_and_views_with_a_step(isa, rng):
    a, out = pairs(rng, 71, 71)
    check("for i in range(n):\n    if i % 5: out[n - 1 - i] += a[i] - a[n - 1 - i] * 2", a, out)
    before = np.arange(213, dtype="i4")
    backing = before.copy()
    check("for i in range(n):\n    out[i] = a[i]", a[::-1], backing[::3])
    assert_array_equal(backing.reshape(-1, 3)[:, 1:], before.reshape(-1, 3)[:, 1:])


def test_pairs_in_a_flat_array(isa, rng):
    body = """for i in range(n // 2):
    out[2 * i] = a[2 * i + 1]
    out[2 * i + 1] += a[2 * i]"""
    check(body, *pairs(rng, 70, 70))


@pytest.mark.parametrize("shape", [(3, 3), (2, 6), (4, 4), (1, 7)])
def test_small_matrices_are_records(rng, shape):
    body = """for i in range(n):
    t = 0
    for j in range(a.shape[1]):
        for k in range(a.shape[2]):
            t += a[i, j, k]
            out[i, j, k] = t
            t -= out[i, j, k] // 2"""
    check(body, *pairs(rng, (85, *shape), (85, *shape)))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_lanes_that_walk_rows_touch_only_those_rows(rng, dtype, monkeypatch):
    body = """for i in range(n):
    t = a[i, 0]
    if i % 7 != 3:
        for j in range(2, a.shape[1]):
            t = max(t, a[i, j - 1])
            out[i, j] = t"""
    shapes = [(37, 41), (37, 41), (16, 18), (16, 18)]
    arrays = pairs(rng, *shapes, dtype=dtype)
    check(body, *arrays)
    monkeypatch.setenv("TREADLE_ISA", "avx512")
    ti.init()
    kernel = ti.kernel_from_source(text_of(body), {"Any": ti.types.ndarray()})
    assert "unzip" in kernel.inspect(*arrays[:2], stage="loops")


def test_transposing(rng):
    body = "for i in range(n):\n    for j in range(a.shape[0]):\n        out[i, j] = a[j, i]"
    check(body, *pairs(rng, (50, 35), (35, 50), (17, 1), (1, 17)))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("value", ["a[k] - a[k + 1]", "a[k + 2] * a[k] + a[k + 1]", "a[i // 4]"])
def test_gathers_of_neighbours(isa, rng, value, at_end):
    body = f"for i in range(n):\n    k = (i * i + 97) % {298 + ('2' not in value)}\n"
    body += f"    out[i] = {value}"
    check(body, *pairs(rng, 300, 1200), at_end=at_end)


def test_a_neighbour_past_the_end_is_an_error():
    body = "for i in range(n):\n    k = out[i]\n    out[i] = a[k] + a[k + 1]"
    kernel = ti.kernel_from_source(text_of(body), {"Any": ti.types.ndarray()})
    with pytest.raises(IndexError, match="index 300"):
        kernel(Guarded(np.ones(300, "i4"), "dense", True).view, np.full(64, 299, "i4"))


@pytest.mark.parametrize(
    "step",
    [
        "if a[i] > 20:\n            out[c] = a[i]\n            c += 1",
        "if a[i] > 20:\n            c += 1\n            out[c] = i",
        "c += a[i]\n        out[i] = c",
        "out[i] = c\n        c += a[i]",
        "out[c % 7] = i\n        c += 3",
    ],
)
def test_counters_go_in_order(isa, rng, step):
    body = f"for _ in range(1):\n    c = 1\n    for i in range(a.shape[0]):\n        {step}\n"
    check(body + "    out[0] = c", *pairs(rng, 203, 205))


def test_packing_in_parallel_loses_nothing(isa, rng):
    @ti.kernel
    def keep_large(x: Arr1, out: Arr1) -> int:
        count = 0
        for i in x:
            if x[i] > 0.7:
                out[ti.atomic_add(count, 1)] = x[i]
        return count

    x = rng.random(BIG, "f4")
    out = Guarded(np.zeros((x > 0.7).sum(), "f4"), "dense", at_end=True).view
    assert keep_large(x, out) == len(out)
    assert_array_equal(np.sort(out), np.sort(x[x > 0.7]))


@pytest.mark.parametrize(
    "loop",
    [
        "for j in range(1, m): out[i, j] = out[i, j - 1] + a[i, j]",
        "for j in range(1, m): out[i, m - 1 - j] -= out[i, m - j] // 2",
        "for j in range(a[i, 0], m - 1): out[i, j + 1] += out[i, j] % 5",
        "for j in range(2, m): out[i, j] = out[i, j - 2] - out[i, j - 1] // 3",
        "for j in range(1, m):\n        if j % 7 < 1: continue\n        out[i, j] += out[i, j-1]",
        "for j in range(i % 3, i % 3 + 9): out[i, j // 3] += a[i, j]",
    ],
)
def test_recurrences_through_memory(rng, loop):
    body = f"m = a.shape[1]\nfor i in range(n):\n    {loop}"
    check(body, *pairs(rng, (21, 45), (21, 45)))


@pytest.mark.parametrize(("start", "wrong"), [(40, 40), (25, -1)])
def test_a_falling_index_fails_where_python_would_leave_the_array(start, wrong):
    @ti.kernel
    def backwards(a: Arr1, out: Arr1, starts: Arr1):
        for row in starts:
            first = starts[row]
            for i in range(out.shape[0]):
                out[i] += a[first - i]

    a, out = np.arange(40, dtype="i4"), np.zeros(30, "i4")
    backwards(a, out, np.array([29], "i4"))
    assert_array_equal(out, a[29::-1])
    with pytest.raises(IndexError, match=f"index {wrong} "):
        backwards(a, out, np.array([start], "i4"))


def test_rows_around_a_pivot_run_on_threads(rng):
    @ti.kernel
    def relax(path: ti.types.ndarray(), k: int):
        for i, j in path:
            path[i, j] = min(path[i, j], path[i, k] + path[k, j])

    path = rng.integers(1, 1000, (300, 300), np.int32)
    want = path.copy()
    for k in range(0, 300, 23):
        relax(path, k)
        want = np.minimum(want, want[:, k, None] + want[k])
    assert_array_equal(path, want)
    assert "threads share its iterations" in relax.explain(path, 5)


def test_a_serial_sum_into_an_element_keeps_its_order(rng):
    @ti.kernel
    def add_earlier(a: Arr1):
        ti.loop_config(serialize=True)
        for i in a:
            for k in range(i):
                a[i] += a[k]

    a = rng.normal(size=90).astype("f4")
    want = a.copy()
    for i in range(len(a)):
        for k in range(i):
            want[i] += want[k]
    add_earlier(a)
    assert_array_equal(a, want)
