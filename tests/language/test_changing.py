"""Captured values that keep changing become hidden arguments, and give what constants would."""

import gc
import math
import weakref

import numpy as np
import pytest
from support import Arr1, last_line_of, write_script

import treadle as ti
from treadle import _hiding


@pytest.fixture
def instances(monkeypatch):
    """Gets an item for each instance that is compiled."""
    made, finish = [], _hiding.HidingHost.finish
    monkeypatch.setattr(_hiding.HidingHost, "finish", lambda *a: made.append(1) or finish(*a))
    return made


def kernel_of(expression, env):
    text = f"def k(x: ti.f64, y: ti.f32, i: ti.i32) -> ti.f64: return {expression}"
    return ti.kernel_from_source(text, env)


def check_against_constants(expression, values, instances, most):
    env = {"math": math, "np": np, "table": [1.5 * k for k in range(9)]}
    env["twice"] = lambda v, plus=0: 2 * v + plus
    kernel, results = kernel_of(expression, env), []
    for env["t"] in values:
        results.append(kernel(0.3, 0.7, 5))
    assert len(instances) <= most
    ti.init(interpret=True)
    np.testing.assert_equal(
        results, [kernel_of(expression, env | {"t": t})(0.3, 0.7, 5) for t in values]
    )


@pytest.mark.parametrize(
    "expression",
    [
        "x * t",
        "y * t",
        "i * t",
        "y * (t * t / 3 - 1e-9)",
        "x * (t % 0.3) * (t // 0.3) * float(t) * int(10 * t)",
        "x * math.sin(t) * ti.exp(-t) * ti.atan2(t, 2) * t**1.5",
        "i // (ti.floor(9 * t) + 1) * round(t, 2) * round(10 * t)",
        "x * max(t, 0.5) * abs(-t) * twice(t, plus=t)",
        "x * ti.sqrt(0.9 - t)",
        "x * ti.rsqrt(t) * ti.raw_mod(t, 0.25) * (t * 2**70)",
        "x * (t if i > 2 else 0)",
        "(ti.Vector([t, 2 * t]) * x).y",
    ],
)
def test_floats(expression, instances):
    check_against_constants(expression, [0.1 + 0.13 * k for k in range(8)], instances, 3)


@pytest.mark.parametrize(
    "expression",
    ["i * t", "y / (t + 1)", "x * (t / 7)", "i + (t << 2 | 1) % 5", "y**t", "x * table[t]"],
)
def test_integers(expression, instances):
    check_against_constants(expression, range(9), instances, 3)


@pytest.mark.parametrize(
    ("expression", "values", "most"),
    [
        ("i if t > 4 else y", range(12), 4),
        ("(t % 2 and 2**24 + 1) or y", range(12), 4),
        ("i * t", [2**31 + k for k in range(-4, 4)], 4),
        ("i * t", [1, 2, 3, 4.5, 5, 6.5, True, 7, 2**70], 6),
        ("x * ti.raw_div(t, 2)", range(1, 6), 5),
        ("x * (t > 2.0**53)", [2**53 + k for k in range(-3, 3)], 4),
        ("x * ((t << 70) >> 69)", range(-3, 2), 5),
        ("x * (t / 3)", np.arange(8, dtype=np.float32) / 7, 3),
        ("x * (t * 100)", np.arange(8, dtype=np.int8), 3),
        ("x * t.sum()", [ti.Vector([0.1 * k, 1 / 3]) for k in range(8)], 3),
        ("ti.Vector([t, 0]).norm()", range(10**5, 10**5 + 5), 3),
        ("ti.Vector([t, 0.5]).norm_sqr() + ti.math.ivec2(t, 1).norm()", range(10**5, 10**5 + 5), 3),
        ("x * ti.math.vec2(t, 1).norm_sqr()", [0.1 * k for k in range(6)], 3),
        ("(ti.Vector([t, 1]) ** 2).x", range(10**5, 10**5 + 5), 3),
        ("twice(ti.Vector([t, 1])).x", range(2**30, 2**30 + 5), 5),
        ("x * np.array([1, 2]).dot(np.full(2, t))", range(6), 3),
        ("x * len([k for k in range(t)])", range(1, 7), 6),
    ],
)
def test_values_that_change_the_code(expression, values, most, instances):
    check_against_constants(expression, values, instances, most)


def test_attributes_items_closures_and_functions(instances):
    settings, gravity, scale = {"rate": 0.0}, ti.Vector([0.0, 0.0]), 0

    @ti.data_oriented
    class Clock:
        def __init__(self):
            self.time, self.count, self.out = 0.0, 0, ti.field(ti.f64, 16)

        def phase(self):
            return self.time / 4

        @ti.kernel
        def tick(self):
            for i in range(self.count):
                self.out[i] = self.time + settings["rate"] + gravity.y * scale + self.phase()

    clock = Clock()
    for step in range(1, 12):
        clock.time, clock.count, scale = step / 2, step, step
        settings["rate"], gravity.y = 3.0 * step, -step
        clock.tick()
        expected = [step / 2 + 3 * step - step**2 + step / 8] * step + [0] * (16 - step)
        assert clock.out.to_numpy().tolist() == expected
    assert len(instances) == 3


def test_one_value_is_hidden_though_another_is_needed_at_compile_time(instances):
    @ti.func
    def repeated(count: ti.template(), term):
        return sum([term for _ in range(count)])

    @ti.kernel
    def k() -> int:
        return repeated(n, t)

    for t in range(40):
        n = 1 + t % 3
        assert k() == n * t
    assert len(instances) < 10


def test_a_choice_among_fields_is_compiled_once_for_each(instances):
    fields = [ti.field(int, ()) for _ in range(2)]

    @ti.kernel
    def k():
        fields[step % 2][None] += step

    for step in range(20):
        k()
    assert [each[None] for each in fields] == [90, 100] and len(instances) == 4


def test_a_size_that_changes_with_its_field_stays_a_constant():
    env = {}
    k = ti.kernel_from_source("def k(i: int): x[i % n] = 1", env)
    for n in (3, 5, 7, 9):
        env.update(n=n, x=ti.field(int, n))
        assert "captured" not in k.inspect(0)


def test_errors_are_still_reported():
    k = ti.kernel_from_source("def k(x: Arr1): x[t] = 1 / (t - 4)", env := {"Arr1": Arr1})
    for env["t"] in range(4):
        k(np.zeros(6))
    for env["t"], error in [(4, ti.CompileError), (6, IndexError), ("a", ti.CompileError)]:
        with pytest.raises(error):
            k(np.zeros(6))


def test_a_kernel_with_hidden_arguments_is_collected():
    env = {}
    env["k"] = ti.kernel_from_source("def k() -> int: return t", env)
    for env["t"] in range(5):
        assert env["k"]() == env["t"]
    alive = weakref.ref(env["k"])
    env = None
    gc.collect()
    assert alive() is None


CELLS = [
    "import treadle as ti\ngain = 1",
    "@ti.func\ndef scaled(x):\n    return gain * x",
    "@ti.kernel\ndef k(x: int) -> int:\n    return scaled(x)",
    "seen = []\nfor gain in range(5):\n    seen.append(k(2))",
    "@ti.func\ndef scaled(x):\n    return -x",
    "print(seen, k(2))",
]


@pytest.mark.cpu_only
def test_cells_of_ipython(tmp_path):
    pytest.importorskip("IPython")
    body = f"""
        from IPython import InteractiveShell
        for cell in {CELLS!r}:
            InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
    """
    last = last_line_of(write_script(tmp_path, body), IPYTHONDIR=str(tmp_path))
    assert last == "[0, 2, 4, 6, 8] -2"


BUFFERS = {
    "ndarray": lambda: ti.ndarray(ti.f64, 4),
    "field": lambda: ti.field(ti.f64, 4),
    "numpy": lambda: np.zeros(4),
}


class Buffers:
    def __init__(self, make):
        self.old, self.new, self.spare, self.time = make(), make(), make(), 0.0

    @ti.kernel
    def step(self):
        for i in range(4):
            self.new[i] = 2 * self.old[i] + self.time


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("tick", [0, 0.5])
@pytest.mark.parametrize("kind", BUFFERS)
def test_buffers_that_take_turns_stop_compiling(kind, tick, count, instances):
    b, expected = Buffers(BUFFERS[kind]), 1
    b.old[3] = 1
    for step in range(16):
        if step == 8:
            instances.clear()
            gc.collect()
        b.step()
        expected = 2 * expected + b.time
        b.old, b.new = b.new, b.old
        if count == 3:
            b.new, b.spare = b.spare, b.new
        b.time += tick
    assert b.old[3] == expected and not instances


@pytest.mark.parametrize("kind", BUFFERS)
def test_a_buffer_that_is_dropped_after_its_turn_is_let_go(kind):
    b = Buffers(BUFFERS[kind])
    for _ in range(2):
        b.step()
        b.old, b.new = b.new, b.old
    dropped, b.new = weakref.ref(b.new), b.spare
    b.step()
    gc.collect()
    assert dropped() is None
