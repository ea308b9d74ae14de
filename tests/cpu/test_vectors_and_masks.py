"""Masks, tails and the order of iterations."""

import numpy as np
from numpy.testing import assert_array_equal
from support import Arr1

import treadle as ti


def test_every_tail_length():
    """Pitfall: the last, partly filled vector is dropped, repeated or stored in full."""

    @ti.kernel
    def add_index(a: Arr1):
        for i in range(a.shape[0]):
            a[i] = a[i] + i + 1

    for n in range(131):
        backing = np.full(n + 70, 10, np.float32)
        want = backing.copy()
        want[3 : 3 + n] += np.arange(1, n + 1)
        add_index(backing[3 : 3 + n])
        assert_array_equal(backing, want, err_msg=f"length {n}")


def test_guarded_division_does_not_raise(rng):
    """Pitfall: a lane that is switched off still divides by its zero."""

    @ti.kernel
    def safe_divide(a: Arr1, b: Arr1, quotient: Arr1, rest: Arr1):
        for i in range(a.shape[0]):
            if b[i] != 0:
                quotient[i] = a[i] // b[i]
            rest[i] = a[i] % b[i] if b[i] != 0 else -1

    a = rng.integers(0, 1000, 203).astype(np.int32)
    b = rng.integers(0, 3, 203).astype(np.int32)
    quotient = np.full(203, -9, np.int32)
    rest = np.zeros(203, np.int32)
    safe_divide(a, b, quotient, rest)
    assert_array_equal(quotient, np.where(b != 0, a // np.maximum(b, 1), -9))
    assert_array_equal(rest, np.where(b != 0, a % np.maximum(b, 1), -1))


def test_guarded_load_does_not_raise(rng):
    """Pitfall: a load behind `if`, `and` or `or` is made or checked though its guard failed."""

    @ti.kernel
    def look_up(table: Arr1, keys: Arr1, value: Arr1, even: Arr1, missing_or_odd: Arr1):
        n = table.shape[0]
        for i in range(keys.shape[0]):
            k = keys[i]
            if 0 <= k < n:
                value[i] = table[k]
            if k >= 0 and k < n and table[k] % 2 == 0:
                even[i] = 1
            if k < 0 or k >= n or table[k] % 2 == 1:
                missing_or_odd[i] = 1

    table = np.arange(100, 120, dtype=np.int32)
    keys = rng.choice([-(2**31), -1, 0, 7, 12, 19, 20, 2**31 - 1], 157).astype(np.int32)
    value, even, missing_or_odd = (np.zeros(157, np.int32) for _ in range(3))
    look_up(table, keys, value, even, missing_or_odd)
    inside = (keys >= 0) & (keys < 20)
    assert_array_equal(value, np.where(inside, table[np.clip(keys, 0, 19)], 0))
    assert_array_equal(even, inside & (keys % 2 == 0))
    assert_array_equal(missing_or_odd, 1 - even)


def test_while_loop_with_a_different_trip_count_per_lane():
    """Pitfall: a lane that has left a loop, by its test or by `break`, keeps being updated."""

    @ti.kernel
    def hailstone(steps: Arr1, last: Arr1):
        for i in range(steps.shape[0]):
            v = i + 1
            count = 0
            while v != 1:
                if v > 2000:
                    break
                if v % 2 == 0:
                    v = v // 2
                else:
                    v = 3 * v + 1
                count += 1
            steps[i] = count
            last[i] = v

    def reference(v):
        count = 0
        while 1 < v <= 2000:
            v = 3 * v + 1 if v % 2 else v // 2
            count += 1
        return count, v

    steps, last = np.zeros(301, np.int32), np.zeros(301, np.int32)
    hailstone(steps, last)
    assert list(zip(steps.tolist(), last.tolist())) == [reference(v) for v in range(1, 302)]


def test_continue_in_a_parallel_loop(rng):
    """Pitfall: `continue` loses the stores made before it or fails to skip those after it."""

    @ti.kernel
    def triage(kind: Arr1, out: Arr1) -> ti.i32:
        finished = 0
        for i in range(kind.shape[0]):
            if kind[i] == 0:
                out[i] = 10
                continue
            out[i] = 20
            if kind[i] == 1:
                continue
            out[i] = 30
            finished += 1
        return finished

    kind = rng.integers(0, 3, 275).astype(np.int32)
    out = np.zeros_like(kind)
    assert triage(kind, out) == np.count_nonzero(kind == 2)
    assert_array_equal(out, 10 * (kind + 1))


def test_empty_and_backward_ranges():
    """Pitfall: a range whose end is not past its start runs once, or nearly for ever."""

    @ti.kernel
    def count(lo: ti.i32, hi: ti.i32) -> ti.i32:
        n = 0
        for i in range(lo, hi):
            n += 1
        for i, j in ti.ndrange((lo, hi), (lo, hi)):
            n += 100
        return n

    for lo, hi in [(0, 0), (5, 5), (9, 2), (0, -1), (-3, -8), (-3, 2), (0, 1)]:
        length = len(range(lo, hi))
        assert count(lo, hi) == length + 100 * length**2


def test_serial_loop_sees_earlier_iterations(rng):
    """Pitfall: a serial loop is vectorised although each step reads what an earlier one wrote."""

    @ti.kernel
    def lagged_sum(a: Arr1, lag: ti.i32):
        ti.loop_config(serialize=True)
        for i in range(lag, a.shape[0]):
            a[i] += a[i - lag]

    for lag in (1, 3, 8, 17):
        a = rng.integers(-9, 10, 400).astype(np.int32)
        want = a.tolist()
        for i in range(lag, 400):
            want[i] += want[i - lag]
        lagged_sum(a, lag)
        assert a.tolist() == want


def test_lane_that_enters_a_loop_again_finds_its_local_as_it_left_it():
    @ti.kernel
    def count(trips: Arr1, out: Arr1):
        for i in out:
            steps, total = 0, 0
            for turn in range(3):
                for j in range(trips[i]):
                    steps += 1
                    total += steps
            out[i] = total

    trips, out = np.arange(100, dtype=np.int32) % 5, np.zeros(100, np.int32)
    count(trips, out)
    np.testing.assert_array_equal(out, 3 * trips * (3 * trips + 1) // 2)
