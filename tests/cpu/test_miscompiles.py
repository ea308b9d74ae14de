"""Kernels that a pass once got wrong, each reduced to the least that shows it."""

import numpy as np
import pytest
from random_kernels.guarded import Guarded
from support import Arr1, Arr2, kernel_of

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


@pytest.mark.parametrize("word", ["break", "continue"])
@pytest.mark.parametrize(
    ("first", "change", "result"),
    [("n = ti.static(0)", "n = ti.static(n + 1)", "n"), ("n = x", "n = y", "n[0]")],
)
def test_compile_time_value_that_a_run_time_exit_would_decide(word, first, change, result):
    loop = f"for k in ti.static(range(2)):\n  if x[k]: {word}\n  {change}"
    kernel = kernel_of("x, y", f"{first}\n{loop}\ny[0] = {result}")
    with pytest.raises(ti.CompileError, match="'n' is a compile-time value, but a run-time"):
        kernel(np.ones(2, np.int32), np.zeros(2, np.int32))


def test_compile_time_counter_serves_until_a_run_time_break():
    @ti.kernel
    def number(x: Arr1):
        n = ti.static(10)
        for k in ti.static(range(4)):
            if x[k]:
                break
            n = ti.static(n + 1)
            x[k] = n

    x = np.array([0, 0, 1, 0], np.int32)
    number(x)
    assert x.tolist() == [11, 12, 1, 0]


@pytest.mark.parametrize(
    "test",
    [
        "ti.math.vec2 == ti.math.vec3",
        "given == ti.math.vec2",
        "given is ti.math.ivec2",
        "ti.types.struct(a=int) == ti.types.struct(b=float)",
        "ti.ndrange(2) == ti.ndrange(3)",
        "range(2) == range(3)",
        "range(0, 1, 5) == range(1)",
        "not range(0)",
    ],
)
def test_comparing_what_the_kernel_itself_has_made(test):
    names = {"ti": ti, "given": ti.math.vec2}
    out = np.zeros(1, np.int32)
    kernel_of("out", f"out[0] = ti.static({test})", given=ti.math.vec2)(out)
    assert out[0] == eval(test, names)


def test_loop_config_is_not_taken_by_a_loop_in_the_bounds():
    @ti.func
    def count(x):
        found = 0
        for k in x:
            found += x[k] > 0
        return found

    @ti.kernel
    def first_large(x: Arr1) -> ti.i32:
        ti.loop_config(serialize=True)
        for i in range(count(x)):
            if x[i] > 2:
                return i
        return -1

    assert first_large(np.array([1, 2, 3, 4], np.int32)) == 2


def test_range_whose_length_is_no_i64():
    @ti.kernel
    def length(begin: ti.i64, end: ti.i64, step: ti.i64) -> ti.i32:
        count = 0
        for _ in range(begin, end, step):
            count += 1
        return count

    far = 2**61
    for bounds in (-2 * far, 2 * far - 1, far), (2 * far - 1, -2 * far, -far), (far, -far, 1):
        assert length(*bounds) == len(range(*bounds))
    for bounds in (-3 * far, 3 * far, far), (3 * far, -3 * far, far), (0, 5, -4 * far):
        with pytest.raises(OverflowError, match="does not fit in i64"):
            length(*bounds)
            ti.sync()


@pytest.mark.cpu_only  # The proof is the same for a GPU, but its checks print as branches.
def test_extent_that_is_a_narrowing_cast():
    @ti.kernel
    def poke(out: Arr1, n: ti.i64):
        for i in out:
            row = ti.scratch(ti.i32, ti.i32(min(n, 2**33)))
            row[7] = i
            out[i] = row[7]

    # Running it would set gigabytes aside.
    assert "check(7," in poke.inspect(np.zeros(1, np.int32), 2**32 + 2, stage="loops")


def test_carried_element_is_not_loaded_before_the_assertion_that_guards_it():
    @ti.kernel
    def chain(a: Arr1, start: ti.i32):
        ti.loop_config(serialize=True)
        for j in range(start, start + 100):
            assert j < a.shape[0]
            a[j] = a[j - 1] + 1

    with pytest.raises(AssertionError):
        chain(Guarded(np.zeros(10, np.int32), "dense", at_end=True).view, 20)
        ti.sync()


@pytest.mark.parametrize("factors", [(4, 8), (8, 4), (4, 4)])
@pytest.mark.parametrize("piece", ["outer", "inner"])
def test_pieces_of_loops_with_one_end_need_not_end_together(factors, piece):
    @ti.kernel
    def fill(a: Arr1, b: Arr1):
        for i in a:
            a[i] += 1
        for j in b:
            b[j] += 2

    schedule = fill.schedule()
    schedule.split("i", factors[0])
    schedule.split("j", factors[1])
    schedule.merge(f"i_{piece}", f"j_{piece}")
    a, b = np.zeros((2, 61), np.int32)
    schedule.build()(a, b)
    assert (a == 1).all() and (b == 2).all()


def test_row_number_is_not_loaded_for_a_lane_that_is_off():
    @ti.kernel
    def smooth(x: Arr2, rows: Arr1, out: Arr1):
        for i in out:
            if i >= 9:
                row, total = rows[i - 9], 0.0
                for j in range(x.shape[1]):
                    total = total * 0.5 + x[row, j]
                out[i] = total

    rows = Guarded(np.zeros(64, np.int32), "dense", at_end=False).view
    out = np.zeros(64, np.float32)
    smooth(np.ones((4, 64), np.float32), rows, out)
    assert out.tolist() == [0] * 9 + [2] * 55


def test_half_divided_by_a_power_of_two_whose_inverse_is_no_half():
    x = np.array([0, 2.0**-12], np.float16)
    want = x / np.float16(2.0**-20)
    kernel_of("x", "for i in x: x[i] = x[i] / 2.0**-20")(x)
    np.testing.assert_array_equal(x, want)


@pytest.mark.parametrize("order", "CF")
def test_steps_on_the_loops_of_a_cache_suit_every_layout(order):
    @ti.kernel
    def double(a: ti.types.ndarray(), out: ti.types.ndarray()):
        for i, j in out:
            out[i, j] = 2 * a[i, j]

    steps = "treadle schedule 1\ncache_read a local\nfuse a_read_cache.0 a_read_cache.1"
    a, out = np.arange(35).reshape(5, 7).copy(order), np.zeros((5, 7), int)
    double.schedule(steps).build()(a, out)
    np.testing.assert_array_equal(out, 2 * a)
