"""ti.func, ti.static and ti.template."""

import math

import numpy as np
import pytest
from support import BIG, Arr1

import treadle as ti


def test_defaults_and_keywords():
    scale = 10

    @ti.func
    def affine(x, a=scale, b=0.5, extra=None):
        if ti.static(extra is not None):
            x += extra
        return a * x + b

    scale = 1000  # As in Python, the default was fixed at the `def`.

    @ti.kernel
    def k(x: int) -> tuple[float, float, float, float]:
        return affine(x), affine(x, 2), affine(b=1, x=x), affine(*(x, 1), extra=x)

    assert k(3) == (30.5, 6.5, 31, 6.5)


def test_arguments_are_copied_and_annotations_convert():
    @ti.func
    def twice(x: ti.i32) -> ti.u8:
        x *= 2
        return x

    @ti.func
    def tenth_of(x, factor):
        return x * (factor**1 * 2) / 2

    @ti.kernel
    def k(x: ti.f64) -> tuple[ti.f64, ti.f64, ti.f64]:
        y = x
        return twice(y), y, tenth_of(x, 0.1)

    assert k(200.9) == (400 - 256, 200.9, 200.9 * 0.1)


def test_template_arguments_are_references():
    @ti.func
    def swap(a: ti.template(), b: ti.template()):
        a, b = b, a

    @ti.func
    def bump(a: ti.template()):
        a += 1

    @ti.kernel
    def k(x: Arr1) -> tuple[int, int]:
        local, count = 9, 0
        swap(x[0], b=x[1])
        swap(local, x[2])
        for i in range(BIG):
            bump(count)
        return local, count

    x = np.array([1, 2, 3], np.int32)
    assert k(x) == (3, BIG)
    assert x.tolist() == [2, 1, 9]


def test_tuple_results_and_early_returns_in_a_vector_loop(rng):
    @ti.func
    def ordered(a, b):
        if a <= b:
            return a, b
        return b, a

    @ti.func
    def lowest_bit(n: int) -> int:
        for bit in range(8):
            if n >> bit & 1:
                return bit
        return -1

    @ti.kernel
    def k(x: Arr1, y: Arr1):
        for i in x:
            low, high = ordered(x[i], y[i])
            x[i], y[i] = lowest_bit(low), high

    x, y = rng.integers(0, 40, (2, 1003), dtype=np.int32)
    want = [(int(v) & -int(v)).bit_length() - 1 for v in np.minimum(x, y)], np.maximum(x, y)
    k(x, y)
    np.testing.assert_array_equal([x, y], want)


def test_literal_result_takes_the_float_type_it_meets():
    @ti.func
    def rate(x):
        if x > 0:
            return 0.1
        return 0.2

    @ti.kernel
    def k(x: ti.f64, y: Arr1) -> tuple[ti.f64, ti.f64]:
        return x * rate(x), x * (0.1 if x > 0 else 0.3 if y[0] else 0.7)

    assert k(3, np.ones(1)) == (3 * 0.1, 3 * 0.1)
    assert k(-3, np.ones(1)) == (-3 * 0.2, -3 * 0.3)


def test_static_recursion_and_funcs_as_arguments():
    @ti.func
    def factorial(n: ti.template()):
        if ti.static(n == 0):
            return 1
        else:
            return n * factorial(n - 1)

    @ti.func
    def repeat(f: ti.template(), x, times: ti.template()):
        return x if ti.static(times == 0) else f(repeat(f, x, times - 1))

    @ti.kernel
    def k(x: ti.f64) -> tuple[int, ti.f64]:
        return factorial(10), repeat(ti.sqrt, x, 3)

    assert k(256) == (math.factorial(10), 2)


def test_loop_in_a_func_is_a_top_level_loop():
    @ti.func
    def fill(x: Arr1, value):
        for i in x:
            x[i] = value

    @ti.kernel
    def k(x: Arr1):
        fill(x, 4)

    x = np.zeros(BIG)
    k(x)
    assert (x == 4).all()
    assert "parallel" in k.explain(x)


def test_funcs_and_builtins_cannot_be_called_from_python():
    @ti.func
    def f():
        pass

    with pytest.raises(RuntimeError, match="only from a kernel"):
        f()
    with pytest.raises(RuntimeError, match="only inside a kernel"):
        ti.loop_config()


def test_static_loops_over_python_iterables():
    offsets, weights = [(-1, 0), (0, 1)], {"w0": 2, "w1": 3, "a:b": 4}

    def reference(x: int) -> int:
        total = 0
        for n, (a, b) in ti.static(enumerate(offsets, 1)):
            total += n * a * x + b * weights[f"w{n - 1}"]
        for name, w in ti.static(weights.items()):
            if ti.static(name == "w" + "0"):
                continue
            total += w * x
        for p, q in ti.static(zip(range(3), reversed(range(3)), strict=True)):
            total = total * 2 + p - q
            if ti.static(p == 1):
                break
        return total + sum([x * i * j for i in range(4) if i != 2 for j in (1, 5)])

    assert ti.kernel(reference)(7) == reference(7)


def test_static_if_compiles_one_branch_and_aliases_share():
    @ti.kernel
    def k(x: ti.types.ndarray()) -> int:
        alias, rank = ti.static(x, len(x.shape))
        ti.static_assert(rank <= 2, f"rank {rank} is too high")
        if ti.static(rank == 1):
            alias[0] = 1
        elif ti.static(x.dtype == ti.f64):
            for i, j in ti.static(ti.ndrange(2, (1, 3))):
                alias[i, j] = 2
        return rank

    line, grid = np.zeros(2), np.zeros((2, 3))
    assert (k(line), k(grid)) == (1, 2)
    assert (line.tolist(), grid.tolist()) == ([1, 0], [[0, 2, 2]] * 2)
    with pytest.raises(ti.CompileError, match="failed: rank 3 is too high"):
        k(np.zeros((1, 1, 1)))


def test_run_time_break_in_a_static_loop():
    @ti.kernel
    def k(limit: int) -> int:
        total = 0
        for i in ti.static(range(5)):
            if i == limit:
                break
            total += i
        return total

    assert [k(limit) for limit in (0, 3, 9)] == [0, 3, 10]


def test_each_template_value_gets_its_own_instance():
    @ti.kernel
    def k(n: ti.template(), x: ti.f64) -> ti.f64:
        if ti.static(isinstance(n, tuple | list)):
            return x * sum(n)
        elif ti.static(isinstance(n, bool)):
            return -1
        else:
            return x / n if ti.static(n) else math.copysign(1, n)

    changing = [1, 2]
    values = [1, True, 2, 2.5, 0.0, -0.0, (1, 2), (1, 3), changing, np.float32(4), 1]
    assert [k(v, 10) for v in values] == [10, -1, 5, 4, 1, -1, 30, 40, 30, 2.5, 10]
    changing.append(5)
    assert k(changing, 10) == 80


def test_types_funcs_and_strings_as_template_arguments():
    @ti.func
    def double(x):
        return 2 * x

    @ti.kernel
    def k(dtype: ti.template(), f: ti.template(), mode: ti.template(), x: float) -> float:
        y = f(ti.cast(x, dtype))
        return -y if ti.static(mode in ("minus", "-")) else y

    assert k(ti.i32, double, "minus", 2.75) == -4
    assert k(float, ti.abs, "plus", -2.75) == 2.75
