"""Branches, loops, scopes and returns. Most kernels here are their own reference, run by Python."""

import itertools

import numpy as np
import pytest
from support import BIG, Arr1, Arr2

import treadle as ti


def collatz(n: int) -> int:
    steps = 0
    while n > 0:
        m = n + 0
        while m != 1:
            m = m // 2 if m % 2 == 0 else 3 * m + 1
            steps += 1
        break
    return steps


def grade(n: int) -> int:
    if n < 0:
        return -1
    elif n < 5:
        pass
    elif n % 2:
        return 1
    else:
        return 2
    return 0


def smallest_factor(n: int) -> int:
    d = 2
    while True:
        if d * d > n:
            return n
        if n % d == 0:
            return d
        d += 1


def nested_exits(n: int) -> int:
    total = 0
    ti.loop_config(serialize=True)
    for i in range(n):
        if i % 3 == 0:
            continue
        for j in range(i):
            if j == 4:
                break
            if (i + j) % 2:
                continue
            total = total * 3 % 1001 + j
        if total > 900:
            break
    return total


def unpacking(n: int) -> int:
    a, (b, c) = n, (1, 2)
    d = e = a + b
    a, b, c = b, c, a
    pair = [d, e]
    pair[1] += a
    f, g = pair
    return a + 10 * b + 100 * c + 1000 * f + 10000 * g


def short_circuits(n: int) -> int:
    return (n != 0 and 100 // n > 9) + 2 * (n == 0 or 100 % n == 0) + (100 // n if n else 7) * 4


def return_before_a_parallel_loop(n: int) -> int:
    if n < 3:
        return -1
    total = 0
    for i in range(n):
        total += i
    return total


def end_is_read_once(n: int) -> int:
    end, count = n, 0
    ti.loop_config(serialize=True)
    for i in range(end):
        end -= 1
        count += 1
    return count


@pytest.mark.parametrize(
    "function",
    [
        collatz,
        grade,
        smallest_factor,
        nested_exits,
        unpacking,
        short_circuits,
        return_before_a_parallel_loop,
        end_is_read_once,
    ],
)
def test_agrees_with_python(function, monkeypatch):
    inputs = range(-3, 60)
    got = list(map(ti.kernel(function), inputs))
    monkeypatch.setattr(ti, "loop_config", lambda **_: None)
    assert got == list(map(function, inputs))


def test_range_with_a_run_time_step():
    @ti.kernel
    def k(begin: int, end: int, step: int, out: Arr1) -> int:
        count = 0
        ti.loop_config(serialize=True)
        for i in range(begin, end, step):
            out[count] = i
            count += 1
        return count

    out, top = np.zeros(50, np.int32), 2**31 - 1
    cases = itertools.product((-7, 0, 12), (-8, 0, 13), (-5, -1, 1, 3, 40))
    for bounds in (*cases, (top - 5, top, 4), (-top, top, 2**30), (top, -top - 1, -top - 1)):
        assert out[: k(*bounds, out)].tolist() == list(range(*bounds))
    with pytest.raises(ValueError, match="step of a range is zero"):
        k(0, 5, 0, out)


@pytest.mark.parametrize("bounds", [(1, BIG, 3), (BIG - 1, -1, -1), (BIG - 2, 5, -7)])
def test_parallel_range_with_a_constant_step(bounds):
    @ti.kernel
    def k(out: Arr1):
        for i in range(*bounds):
            out[i] += i

    out, want = np.zeros(BIG, np.int32), np.zeros(BIG, np.int32)
    k(out)
    want[np.arange(*bounds)] = np.arange(*bounds)
    np.testing.assert_array_equal(out, want)


def test_ndrange_and_loops_over_arrays():
    @ti.kernel
    def k(x: ti.types.ndarray(ndim=3), y: Arr2):
        for i, j, l in ti.ndrange(x.shape[0], (1, 4), (2, x.shape[2])):
            x[i, j, l] = 100 * i + 10 * j + l
        for i, j in y:
            y[i, j] = x[i, j, 2]
        for i, j in ti.ndrange(*y.shape):
            y[i, j] += len(y)
        for i, j in ti.ndrange((3, 1), (4, 2)):
            y[0, 0] = -1

    x, y = np.zeros((3, 5, 9), np.int32), np.zeros((3, 5), np.int64)
    k(x, y)
    want = np.zeros_like(x)
    want[:, 1:4, 2:] = np.tensordot([100, 10, 1], np.indices(x.shape), 1)[:, 1:4, 2:]
    np.testing.assert_array_equal(x, want)
    np.testing.assert_array_equal(y, want[:, :, 2] + 3)


def test_array_of_the_highest_rank():
    names = ", ".join("abcdefghijkl")
    k = ti.kernel_from_source(f"""
        def k(x: ti.types.ndarray()):
            for {names} in x:
                x[{names}] = sum(({names}))
    """)
    x = np.zeros((2,) * 12, np.int32)
    k(x)
    np.testing.assert_array_equal(x, np.indices(x.shape).sum(0))


def test_break_leaves_every_axis_of_a_serial_ndrange():
    @ti.kernel
    def k() -> int:
        seen = 0
        ti.loop_config(serialize=True)
        for i, j in ti.ndrange(4, 5):
            if i == 2 and j == 1:
                break
            seen += 1
        return seen

    assert k() == 11


@pytest.mark.parametrize("config", ["parallelize=1", "parallelize=2", "block_dim=64"])
def test_loop_config_keeps_the_result_and_ends_with_its_loop(config):
    k = ti.kernel_from_source(f"""
        def k(x: ti.types.ndarray()):
            ti.loop_config({config})
            for i in x:
                x[i] = i
            for j in x:
                x[j] *= 2
    """)
    x = np.zeros(BIG, np.int32)
    k(x)
    np.testing.assert_array_equal(x, 2 * np.arange(BIG))
    assert "serial" not in k.explain(x).partition("for j")[2]


def test_loop_under_a_constant_if_is_serial():
    @ti.kernel
    def k(x: Arr1):
        if True:
            for i in range(1, x.shape[0]):
                x[i] += x[i - 1]

    x = np.ones(BIG, np.int32)
    k(x)
    np.testing.assert_array_equal(x, np.arange(1, BIG + 1))


def test_integer_to_a_negative_power_raises():
    k = ti.kernel_from_source("def k(n: int) -> int: return 2**n")
    with pytest.raises(ValueError, match="negative"):
        k(-1)


def test_float_as_a_condition():
    @ti.kernel
    def k(x: float) -> int:
        if x:
            return 1
        return 0 if not x else 2

    values = [0.0, -0.0, 0.25, float("nan")]
    assert list(map(k, values)) == list(map(bool, values))


@pytest.mark.parametrize(
    "block",
    [
        "if n: i = 1",
        "if n: i = (1, 2)",
        "for i in range(n): pass",
        "for i in ti.static(range(2)): pass",
        "if ti.static(True): i = ti.static(1)",
    ],
)
def test_name_whose_block_has_ended_does_not_become_the_global(block):
    k = ti.kernel_from_source(f"def k(n: int) -> int:\n    {block}\n    return i", {"i": 7})
    with pytest.raises(ti.CompileError, match="'i' is not defined here"):
        k(1)


def test_comprehension_variable_hides_a_global_only_inside():
    k = ti.kernel_from_source("def k() -> int: return sum([i for i in range(4)]) + i", {"i": 10})
    assert k() == 16


@pytest.mark.parametrize("how", ["init", "annotation"])
def test_clamped_indices(how, rng):
    if how == "init":
        ti.init(check_out_of_bound="clamp")

    @ti.kernel
    def k(x: ti.types.ndarray(boundary="unsafe" if how == "init" else "clamp"), out: Arr2):
        for i, j in out:
            out[i, j] = x[i - 1, j] + x[i, j + 2]

    x, out = rng.random((7, 37)), np.zeros((7, 37))
    k(x, out)
    padded = np.pad(x, 2, "edge")
    np.testing.assert_array_equal(out, padded[1:-3, 2:-2] + padded[2:-2, 4:])
    with pytest.raises(IndexError):
        k(np.zeros((0, 3)), out)


@pytest.mark.parametrize("option", ["clamp", False])
def test_an_array_can_insist_on_checks(option):
    ti.init(check_out_of_bound=option)

    @ti.kernel
    def k(x: ti.types.ndarray(boundary="check"), i: int) -> float:
        return x[i]

    assert k(np.arange(3.0), 2) == 2
    with pytest.raises(IndexError, match="index 3 is out of range") as caught:
        k(np.arange(3.0), 3)
    assert "nearest" not in str(caught.value)


@pytest.mark.cpu_only  # Only the view is copied to a GPU.
def test_unchecked_mode_reads_past_a_view():
    @ti.kernel
    def k(x: Arr1, i: int) -> int:
        return x[i]

    view = np.arange(10)[:5]
    with pytest.raises(IndexError, match="clamp"):
        k(view, 7)
    ti.init(check_out_of_bound=False)
    assert k(view, 7) == 7
    ti.init(check_out_of_bound=False, debug=True)
    with pytest.raises(IndexError):
        k(view, 7)


def test_explain_says_why_a_loop_under_an_if_is_serial():
    @ti.kernel
    def count(n: int) -> int:
        total = 0
        if n > 0:
            for _i, _j in ti.ndrange(n, n):
                for _k in range(n):
                    total += 1
        return total

    assert count(3) == 27
    assert count.explain(3).count("under an `if`") == 1
