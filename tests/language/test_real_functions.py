"""ti.real_func: typed parameters, references and recursion."""

import numpy as np
import pytest
from exported import export

import treadle as ti

vec3 = ti.types.vector(3, ti.f64)
Mixed = ti.types.struct(small=ti.i8, half=ti.f16, flag=ti.u1, wide=ti.i64, where=vec3)


@ti.real_func
def fibonacci(n: ti.i32) -> ti.i32:
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)


@ti.real_func
def triangle(n: ti.i32) -> ti.i64:
    return triangle(n - 1) + n if n else 0


def plain_fibonacci(n):
    return n if n < 2 else plain_fibonacci(n - 1) + plain_fibonacci(n - 2)


def test_loops_are_serial_and_can_return():
    @ti.real_func
    def first_above(a: ti.types.ndarray(), limit: ti.i32) -> ti.i32:
        for i in a:
            if a[i] > limit:
                return i

    @ti.kernel
    def run(a: ti.types.ndarray(), limit: ti.f32) -> ti.i32:
        return first_above(a, limit)

    a = np.arange(100, dtype=np.int32) * 2
    assert run(a, 41.5) == 21
    with pytest.raises(ValueError, match=r"first_above\(\) reached its end"):
        run(a, 500)


def test_recursion_in_a_parallel_loop():
    @ti.kernel
    def run(out: ti.types.ndarray()) -> ti.i32:
        total = 0
        for i in out:
            out[i] = fibonacci(i % 12)
            total += fibonacci(i % 5)
        return total

    out = np.zeros(300, np.int32)
    assert run(out) == sum(plain_fibonacci(i % 5) for i in range(300))
    assert out.tolist() == [plain_fibonacci(i % 12) for i in range(300)]


def test_the_limit_on_depth():
    @ti.kernel
    def serial(n: ti.i32) -> ti.i64:
        return triangle(n)

    @ti.kernel
    def parallel(out: ti.types.ndarray(), n: ti.i32):
        for i in out:
            out[i] = triangle(n - i)

    out = np.zeros(3, np.int64)
    for too_deep in (lambda: serial(10001), lambda: serial(-1), lambda: parallel(out, 10001)):
        with pytest.raises(RecursionError, match="limit of 10000"):
            too_deep()
            ti.sync()
    assert serial(10000) == 10000 * 10001 // 2
    parallel(out, 10000)
    assert out.tolist() == [n * (n + 1) // 2 for n in (10000, 9999, 9998)]


TANGLE = """
def first(n: int, m: int) -> int:
    total = n
    if n > 0:
        for k in range(m, 0, -2):
            if k == 3:
                continue
            total += k * second(n - 1, k) - total // 3
            if total > 5000:
                break
    else:
        total = third(m) - m
    return total % 1009

def second(n: int, m: int) -> int:
    seen = 1
    while m > 0 and (n <= 0 or second(n - 1, m - 1) % 7 != 0):
        seen = seen * 3 + (first(n - 1, m) if n > 0 else third(seen % 4))
        m -= 2
    return seen % 997

def third(n: int) -> int:
    if n <= 0:
        return 2
    return third(n - 1) * n + first(-1, n - 1)
"""


def test_mutual_recursion_from_loops_and_conditions():
    plain = {}
    exec(TANGLE, plain)
    run = ti.kernel_from_source(
        TANGLE.replace("def ", "@ti.real_func\ndef ")
        + "def run(out: ti.types.ndarray()):\n    for n, m in out:\n        out[n, m] = first(n, m)"
    )
    out = np.zeros((5, 7), np.int32)
    run(out)
    assert out.tolist() == [[plain["first"](n, m) for m in range(7)] for n in range(5)]


@pytest.mark.not_on_webgpu
def test_many_functions_that_all_call_each_other():
    calls = " + ".join(f"f{k}(n - 1, x + {k})" for k in range(9))
    text = "".join(
        f"def f{k}(n: int, x: int) -> int:\n    return {calls} - x if n else x * {k}\n"
        for k in range(9)
    )
    plain = {}
    exec(text, plain)
    run = ti.kernel_from_source(
        text.replace("def ", "@ti.real_func\ndef ") + "def run(n: int) -> int:\n    return f0(n, 1)"
    )
    assert run(4) == plain["f0"](4, 1)


def test_values_of_every_type_last_across_a_call():
    @ti.real_func
    def walk(n: ti.i32, m: Mixed) -> (Mixed, vec3):
        if n == 0:
            return m, vec3(0)
        local = vec3(n, 0.1, -n)
        for k in range(3):
            local[(k + n) % 3] += k
        deepest, total = walk(n - 1, Mixed(m.small - 1, m.half / 2, not m.flag, m.wide * 3, -local))
        own = m.small + ti.f64(m.half) + m.flag + m.wide
        return deepest, total + local[n % 3] * m.where + own

    @ti.kernel
    def run(out: ti.types.ndarray()):
        for i in range(2):
            deepest, total = walk(4, Mixed(-3, 1.5, True, -(2**40), vec3(1, 2, 3)))
            for k in ti.static(range(3)):
                out[i, k] = total[k]
            out[i, 3] = deepest.wide

    total, where = np.zeros(3), np.array([1.0, 2, 3])
    for step, n in enumerate(range(4, 0, -1)):
        local = np.array([n, 0.1, -n]) + np.roll([0, 1, 2], n)
        total += local[n % 3] * where - 3 - step + 1.5 / 2**step + (step % 2 == 0) - 2**40 * 3**step
        where = -local
    out = np.zeros((2, 4))
    run(out)
    np.testing.assert_allclose(out, [[*total, -(2**40) * 81]] * 2, rtol=1e-15)


def test_references():
    @ti.real_func
    def count_leaves(depth: ti.i32, count: ti.ref(ti.i32)):
        if depth == 0:
            count += 1
        else:
            own = 0
            count_leaves(depth - 1, own)
            count_leaves(depth - 1, count)
            count += 2 * own

    @ti.real_func
    def spread(a: ti.types.ndarray(), i: ti.i32, cell: ti.ref(ti.i32)):
        if i > 0:
            spread(a, i - 1, a[i - 1])
            cell += a[i - 1] + 1

    @ti.kernel
    def run(a: ti.types.ndarray()) -> ti.i32:
        count = 0
        for _ in range(100):
            count_leaves(4, count)
        spread(a, 5, a[5])
        return count

    a = np.zeros(6, np.int32)
    assert run(a) == 100 * 3**4
    assert a.tolist() == list(range(6))


def test_two_references_to_one_local():
    @ti.real_func
    def grow(n: ti.i32, a: ti.ref(ti.i32), b: ti.ref(ti.i32)):
        if n > 0:
            own = 1
            grow(n - 1, own, own)
            a += own
            b *= 2

    @ti.kernel
    def run() -> (ti.i32, ti.i32):
        a, b = 0, 1
        grow(4, a, b)
        return a, b

    assert run() == (2 * (1 + 2 * (1 + 2 * (1 + 1))), 2)


@pytest.mark.cpu_only
@pytest.mark.parametrize("way", ["exported", "interpreted"])
def test_other_back_ends(way, tmp_path):
    text = """
import treadle as ti
@ti.real_func
def total(n: int, calls: ti.ref(int)) -> int:
    calls += 1
    return n + total(n - 1, calls) if n else 0
@ti.kernel
def run(x: ti.types.ndarray(ti.i32, 1)):
    ti.loop_config(block_dim=32)
    for i in x:
        calls = 0
        value = total(x[i], calls)
        x[i] = ti.simt.warp.shfl_xor_i32(-1, value + calls, 1)
"""
    ti.init(interpret=True)
    run = export(text, tmp_path)["run"] if way == "exported" else ti.kernel_from_source(text)
    x = np.arange(70, dtype=np.int32)
    run(x)
    assert x.tolist() == [sum(range(n + 1)) + n + 1 for n in np.arange(70) ^ 1]
    with pytest.raises(RecursionError):
        run(np.full(2, -1, np.int32))


def test_methods_and_templates():
    @ti.dataclass
    class Counter:
        value: ti.i32

        @ti.real_func
        def add(self, n: ti.i32):
            if n > 0:
                self.value += n
                self.add(n - 1)

    @ti.data_oriented
    class Tree:
        def __init__(self):
            self.leaves = ti.field(ti.i32, 37)

        @ti.real_func
        def total(self, x: ti.template(), sign: ti.template(), low: int, high: int) -> int:
            if high - low == 1:
                return sign * x[low]
            middle = (low + high) // 2
            return self.total(x, sign, low, middle) + self.total(x, -sign, middle, high)

        @ti.kernel
        def run(self) -> (int, int):
            counter = Counter(1)
            counter.add(10)
            return self.total(self.leaves, 1, 0, 37), counter.value

    def plain(low, high):
        middle = (low + high) // 2
        return low**2 if high - low == 1 else plain(low, middle) - plain(middle, high)

    tree = Tree()
    tree.leaves.from_numpy(np.arange(37, dtype=np.int32) ** 2)
    assert tree.run() == (plain(0, 37), 56)


def test_each_call_draws_new_random_numbers():
    @ti.real_func
    def fill(a: ti.types.ndarray(), low: int, high: int):
        if high - low == 1:
            a[low] = ti.random(ti.f64)
        else:
            for half in range(2):
                begin = low + half * (high - low) // 2
                fill(a, begin, begin + (high - low) // 2)

    @ti.kernel
    def run(a: ti.types.ndarray()):
        for i in range(4):
            fill(a, 16 * i, 16 * i + 16)

    a = np.zeros(64)
    run(a)
    assert len(set(a)) == 64


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("def f(n) -> int:\n    return n", "'n' is a parameter of a real function"),
        ("def f(n: int):\n    return n", "must declare its type"),
        ("def f(n: int) -> int:\n    n += 1", "returns none"),
        (
            "def f(n: int):\n    s = ti.scratch(int, 4)\n    f(n)\n    s[n] = 1",
            "'s' cannot last across a recursive call",
        ),
        ("def f(n: int):\n    ti.simt.block.sync()\n    f(n)", "cannot work with other threads"),
    ],
)
def test_refusals(function, message):
    run = ti.kernel_from_source(f"@ti.real_func\n{function}\ndef run(n: int):\n    f(n)")
    with pytest.raises(ti.CompileError, match=rf"(?s):\d+:\d+: .*{message}"):
        run(1)
