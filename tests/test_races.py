"""Loops with an evident race give Python's result. Those that only look alike stay parallel."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import BIG, kernel_of

import treadle as ti

RACES = {
    "cursor": "if x[i] % 3: a[count[0]] = x[i]; count[0] += 1",
    "cursor read last": "count[1] += 1; a[count[1] - 1] = x[i]",
    "running total": "a[i] = count[2]; count[2] += x[i]",
    "cursor for each key": "a[count[x[i] % 4] * 4 % n + x[i] % 4] = i; count[x[i] % 4] += 1",
    "prefix sum": "a[i] = a[i - 1] + x[i]",
    "prefix sum in place": "a[i] += a[i - 1]",
    "shift": "a[i + 3] = a[i]",
    "last value": "a[0] = x[i] + i",
}

LOOK_ALIKES = {
    "own element": "a[i] += x[i]; x[i] = a[i]",
    "red and black": "if i % 2: a[i] = a[i - 1] + a[i + 1]",
    "other half": "a[i] = a[i + n + 4]",
    "another counter": "a[i] = count[1]; count[0] += 1",
    "one match": "if i * 2 == n: a[0] = x[i]",
    "permuted": "a[n - i + x[i] // 99] += a[n - i + x[i] // 99]",
}


def run_both(body, rng):
    """Returns the report of `explain`, once the kernel has agreed with Python."""
    text = f"def k(x: A, a: A, count: A, n: int):\n  for i in range(1, n):\n    {body}\n"
    names, n = {"A": ti.types.ndarray()}, 20_000
    got = [rng.integers(0, 50, n), rng.integers(0, 9, 2 * n + 8), np.zeros(4, np.int64)]
    want = [array.tolist() for array in got]
    kernel = ti.kernel_from_source(text, names)
    kernel(*got, n)
    exec(text, names)
    names["k"](*want, n)
    assert [array.tolist() for array in got] == want
    return kernel.explain(*got, n)


@pytest.mark.parametrize("case", RACES)
def test_race_runs_in_order(case, rng):
    assert "runs in order on one thread" in run_both(RACES[case], rng)


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_look_alike_stays_parallel(case, rng):
    assert "runs in order" not in run_both(LOOK_ALIKES[case], rng)


def test_race_through_an_array_that_is_passed_twice_runs_in_order(rng):
    @ti.kernel
    def add_previous(source: ti.types.ndarray(), target: ti.types.ndarray()):
        for i in range(1, source.shape[0]):
            target[i] = source[i - 1] + source[i]

    a = rng.integers(0, 9, 20_000)
    want = np.cumsum(a)
    add_previous(a, a)
    assert_array_equal(a, want)
    assert "runs in order" in add_previous.explain(a, a)
    assert "runs in order" not in add_previous.explain(a, want)


@pytest.mark.parametrize("statement", ["if a[i] > 1: b[i] = a[i - 1] + 1", "b[i] = a[i - 20] + 1"])
def test_any_neighbour_counts_in_an_array_that_is_passed_twice(statement, rng):
    body, a = f"for i in range(20, 20_000):\n  {statement}", rng.integers(0, 9, 20_000)
    want = a.tolist()
    exec(body, {"a": want, "b": want})
    kernel_of("a, b", body)(a, a)
    assert a.tolist() == want


@ti.kernel
def gather_then_add(o: ti.types.ndarray(), index: ti.types.ndarray()):
    for i in index:
        o[0] += ti.sin(o[index[i]])


@ti.kernel
def add_then_store(o: ti.types.ndarray(), index: ti.types.ndarray()):
    for i in index:
        value = ti.sin(o[index[i]])
        o[0] += value
        o[index[i]] = value


@pytest.mark.parametrize("kernel", [gather_then_add, add_then_store])
def test_sum_into_an_array_that_the_loop_also_uses_has_fixed_bits(kernel, rng):
    values = rng.standard_normal(BIG + 1).astype(np.float32)
    index, totals = rng.permutation(BIG) + 1, set()
    for threads in (1, 2, 3):
        ti.init(cpu_max_num_threads=threads)
        o = values.copy()
        kernel(o, index)
        totals.add(o[0])
    assert len(totals) == 1
    exact = values[0] + np.sin(values[1:].astype(float)).sum()
    assert abs(o[0] - exact) < 1e-3


@pytest.mark.parametrize("place", [0, 1])
def test_iteration_sees_its_own_update(place):
    @ti.kernel
    def k(o: ti.types.ndarray(), places: ti.types.ndarray(), seen: ti.types.ndarray()):
        for i in places:
            if i == 777:
                for j in range(3):
                    seen[j] = o[places[i]]
                    o[0] += 2.0
                o[places[i]] = o[places[i]] * 10
                o[0] += 1.0

    o, seen = np.array([1.0, 5.0]), np.zeros(3)
    k(o, np.full(2000, place), seen)
    assert_array_equal(seen, [[1, 3, 5], [5, 5, 5]][place])
    assert_array_equal(o, [[71, 5], [8, 50]][place])
