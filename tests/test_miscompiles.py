"""Kernels that a pass once got wrong, each reduced to the least that shows it."""

import numpy as np
import pytest
from random_kernels.guarded import Guarded
from support import Arr1

import treadle as ti


@ti.func
def scramble(x):
    """Costly enough that vectors would pay, even with scattered accesses."""
    for _ in ti.static(range(12)):
        x = (x * 5 + 1) ^ (x >> 3)
    return x & 1023


def scrambled(x):
    x = np.array([x], np.int32)
    for _ in range(12):
        x = (x * 5 + 1) ^ (x >> 3)
    return x[0] & 1023


def test_offset_of_minus_one_reaches_into_the_previous_iteration():
    @ti.kernel
    def chain(a: Arr1, n: ti.i32):
        ti.loop_config(serialize=True)
        for i in range(1, n):
            a[2 * i + 1] = scramble(a[2 * i - 1] + i)

    a = np.ones(200, np.int32)
    expected = a.copy()
    for i in range(1, 100):
        expected[2 * i + 1] = scrambled(expected[2 * i - 1] + i)
    chain(a, 100)
    np.testing.assert_array_equal(a, expected)


def test_strides_whose_product_wraps_name_one_element():
    @ti.kernel
    def chain(a: Arr1, n: ti.i32):
        ti.loop_config(serialize=True)
        for i in range(n):
            a[i * 65536 * 65536] = scramble(a[i * 65536 * 65536] + i)

    a, expected = np.ones(1, np.int32), 1
    for i in range(100):
        expected = scrambled(expected + i)
    chain(a, 100)
    assert a[0] == expected


def test_load_is_not_moved_ahead_of_the_division_that_fails_first():
    @ti.kernel
    def scale(table: Arr1, out: Arr1, k: ti.i32):
        for i in out:
            out[i] = i // k + table[k - 1]

    table = Guarded(np.ones(4, np.int32), "dense", at_end=False).view
    with pytest.raises(ZeroDivisionError):
        scale(table, np.zeros(40, np.int32), 0)


def test_reduction_with_a_term_that_folds_away_is_not_refused():
    @ti.kernel
    def weighted(x: Arr1, out: Arr1):
        total, bits = 0, -1
        for i in x:
            for weight in ti.static(range(3)):
                total = total + weight * x[i]
                bits = bits & (weight * x[i])
                out[2] = out[2] + weight
        out[0], out[1] = total, bits

    out = np.zeros(3, np.int32)
    weighted(np.full(100, 7, np.int32), out)
    assert out.tolist() == [2100, 0, 300]


@ti.func
def element_at(a: ti.template(), index):
    return a[index]


@pytest.mark.parametrize("step", [2, -3])
def test_variable_of_a_stepped_loop_is_passed_to_a_func(step):
    @ti.kernel
    def pick(x: Arr1, out: Arr1, begin: ti.i32, end: ti.i32, step: ti.i32):
        for i in range(begin, end, step):
            out[i] = element_at(x, i) + ti.math.clamp(i, 5, 30)

    x, out = np.arange(40) ** 2, np.zeros(40, np.int64)
    indices = range(1, 40)[::step]
    pick(x, out, indices.start, indices.stop, step)
    assert out.tolist() == [i * i + min(max(i, 5), 30) if i in indices else 0 for i in range(40)]


def test_vector_argument_with_a_large_and_a_small_u64():
    @ti.kernel
    def difference(v: ti.types.vector(2, ti.u64)) -> ti.u64:
        return v[0] - v[1]

    pair = [2**64 - 1, 2]
    for given in (pair, ti.Vector(pair), ti.types.vector(2, ti.u64)(*pair)):
        assert difference(given) == 2**64 - 3


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_atomic_on_aarch64_keeps_the_status_of_its_store(dtype, monkeypatch):
    monkeypatch.setenv("TREADLE_ISA", "neon")
    ti.init()

    @ti.kernel
    def count(where: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in where:
            out[where[i]] += 1

    text = count.inspect(np.zeros(99, np.int32), np.zeros(8, dtype)[::2], stage="asm")
    statuses = [line.split()[1] for line in text.splitlines() if "stlxr" in line]
    assert statuses and "wzr," not in statuses
