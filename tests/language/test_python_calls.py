"""Functions with no decorator: inlined if they must be, and else called again at each launch."""

import cProfile
import datetime
import functools
import importlib
import itertools
import math
import os
import random
import sys
import sysconfig
import time
import types

import numpy as np
import pytest
from support import Arr1

import treadle as ti


def kernel_of(expression, env, parameters=""):
    return ti.kernel_from_source(f"def k({parameters}) -> ti.f64: return {expression}", env)


def smooth(x: float, edge=2) -> int:
    if x > edge:
        return edge
    return x * x / edge


def test_function_given_a_run_time_value(monkeypatch):
    k = kernel_of("smooth(x) + smooth(x, edge=4) + smooth(1)", {"smooth": smooth}, "x: ti.f64")
    for x in (0.1, 3, 5):
        assert k(x) == pytest.approx(smooth(x) + smooth(x, 4) + 0.5, rel=1e-15)
    monkeypatch.setattr(smooth, "__defaults__", (8,))
    assert k(3) == 9 / 8 + 9 / 4 + 1 / 8


def test_lambdas():
    by = 3
    steps = (lambda x: by * x, lambda x, y=2: x if x < y else y, (lambda: lambda x: x or -1)())
    k = kernel_of("sum([step(x) for step in steps])", {"steps": steps}, "x: int")
    assert [k(x) for x in range(4)] == [sum(step(x) for step in steps) for x in range(4)]


def test_arrays_vectors_funcs_and_callable_objects():
    @ti.func
    def three():
        return 3

    def through():
        return three()

    def noise():
        return ti.random()

    class Scale:
        by = 2

        def __call__(self, v):
            return self.by * v

    def fill(out):
        for i in out:
            out[i] = scale(ti.Vector([i, through()])).sum() + noise()

    @ti.kernel
    def k(out: Arr1):
        fill(out)

    scale, out = Scale(), np.zeros(4)
    for scale.by in (2, 5):
        k(out)
        assert np.floor(out).tolist() == [scale.by * (i + 3) for i in range(4)]
        assert len(set(out % 1)) == 4


class Tally:
    def __init__(self):
        self.n = ti.field(int, ())

    def bump(self):
        self.n[None] += 1

    def read(self):
        return self.n[None]

    @property
    def twice(self):
        return 2 * self.read()

    def total(self):
        return int(self.n.to_numpy().sum())

    def __getitem__(self, key):
        return self.n[None]


def test_methods_and_properties_that_reach_a_field():
    @ti.kernel
    def k(tally: ti.template()) -> int:
        tally.bump()
        return tally.twice + tally.read()

    tally = Tally()
    assert [k(tally), k(tally), tally.n[None]] == [3, 6, 2]


@pytest.mark.parametrize("changes", [0, 4])
def test_function_that_comes_to_reach_a_field(changes):
    points, is_live = ti.types.struct(n=int).field(shape=1), False

    def count():
        return points[0].n if is_live else idle

    @ti.kernel
    def k() -> int:
        points[0].n += 1
        return count()

    for idle in range(changes, -1, -1):  # The result may have become a hidden argument.
        assert k() == idle
    points[0].n, is_live = 0, True
    assert k() == 1


def test_function_may_call_a_kernel_only_if_that_has_no_fields():
    tally = Tally()
    bump, square = (
        kernel_of("tally.bump() or 0", {"tally": tally}),
        kernel_of("x * x", {}, "x: int"),
    )
    bump(), bump()
    assert kernel_of("f()", {"f": lambda: square(3)})() == 9
    with pytest.raises(ti.CompileError, match="cannot call a kernel"):
        kernel_of("f()", {"f": lambda: bump()})()
    assert tally.read() == 2


def test_function_that_catches_exceptions_is_not_misled():
    tally = Tally()

    def careful():
        try:
            return np.asarray(tally.n).item()
        except BaseException:
            return -1

    with pytest.raises(ti.CompileError):
        kernel_of("careful()", {"careful": careful})()


@pytest.mark.parametrize("expression", ["t.total()", "short()", "np.arcsinh(x)"])
def test_code_that_cannot_be_compiled_is_a_located_error(expression):
    t = Tally()
    env = {"t": t, "short": lambda: {t.n[None]}.pop(), "np": np}
    with pytest.raises(ti.CompileError, match=r"<kernel text \d+>:1:"):
        kernel_of(expression, env, "x: float")(1)


def test_function_whose_file_has_changed_is_not_compiled(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 1\n")
    module = importlib.import_module("edited")
    del sys.modules["edited"]
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 100\n")
    with pytest.raises(ti.CompileError, match="does not hold the code that Python runs"):
        kernel_of("f(x)", {"f": module.f}, "x: int")(1)


@pytest.mark.parametrize("folder", ["purelib", "stdlib"])
def test_function_of_a_library_is_followed(folder):
    names = {"rate": 1}
    exec(compile("def f(): return rate", f"{sysconfig.get_path(folder)}/m.py", "exec"), names)
    k = kernel_of("f()", {"f": names["f"]})
    for names["rate"] in range(6):
        assert k() == names["rate"]


def test_state_outside_python_is_followed(monkeypatch):
    k = kernel_of("int(os.getenv('RATE')) + math.sqrt(4)", {"os": os, "math": math})
    for rate in range(5):
        monkeypatch.setenv("RATE", str(rate))
        assert k() == rate + 2


def test_objects_that_a_call_does_not_touch_are_left_alone():
    class Touchy:
        def __getattribute__(self, name):
            raise SystemExit(name)

    owner = types.SimpleNamespace(other=Touchy(), size=3)
    assert kernel_of("size(owner)", {"owner": owner, "size": lambda each: each.size})() == 3


@pytest.mark.parametrize(
    "expression",
    [
        "random.random()",
        "random.getrandbits(1)",
        "np.random.randint(1000) > 998",
        "np.random.rand(3)[0]",
        "np.random.randn() > 9",
        "rng.integers(2)",
        "rare()",
        "rarely_in_python()",
        "unseeded()",
        "time.time()",
        "minute()",
        "careful()",
        "datetime.date.today().year",
        "next(counter)",
        "sum(used_up)",
    ],
)
def test_random_numbers_and_clocks_are_refused(expression):
    env = {"random": random, "np": np, "time": time, "datetime": datetime}
    env |= {"rng": np.random.default_rng(0), "counter": itertools.count(), "used_up": iter([1])}
    helpers = """
held = [rng]
def rare(): return held[0].random() < 1e-9
def rarely_in_python(): return random.gauss(0, 1) > 9
def unseeded(): return np.random.default_rng().random() < 1e-9
def minute(): return int(time.time()) // 60
def careful():
    try: return time.monotonic() > 0
    except Exception: return 0
"""
    exec(helpers, env)
    with pytest.raises(ti.CompileError, match=r"(?s)>:1:.*ti\.random"):
        kernel_of(expression, env)()


def test_seeded_and_cached_draws_are_constants():
    def seeded():
        return np.random.default_rng(1).random() + random.Random(1).random()

    cached = functools.cache(random.random)
    k = kernel_of("seeded() + cached()", {"seeded": seeded, "cached": cached})
    assert k() == k() == seeded() + cached()


def test_call_that_changes_what_the_kernel_reads_is_refused():
    with pytest.raises(ti.CompileError, match="changes a value that it reads"):
        kernel_of("(items.append(1), len(items))[1]", {"items": []})()


@pytest.mark.parametrize(
    "expression",
    [
        "sum(squares())",
        "np.array([data[0], 1]).sum()",
        "Box(data).items[0]",
        "Box(data).first()",
        "make_func(2)(data[0])",
        "adder(2)(x) + data[0]",
        "make_type()(data[0]).a",
        "[(s := list_of()).pop(), s.pop(), len(s)][1]",
        "data[0] + (Box(data).items is data) - 1",
        "data[0] + len(Box([1]).popped()) ",
    ],
)
def test_objects_that_each_call_makes_anew_cost_no_compilation(expression, capsys):
    data = [1]

    class Box:
        def __init__(self, items):
            self.items = items

        @ti.pyfunc
        def first(self):
            return self.items[0]

        def popped(self):
            self.items.pop()
            return self.items

    def make_func(by):
        @ti.pyfunc
        def scaled(x):
            return by * x

        return scaled

    def adder(by):
        def add(x):
            return x + by

        return add

    env = {"data": data, "np": np, "Box": Box, "make_func": make_func, "adder": adder, "x": 1}
    env["squares"], env["list_of"] = lambda: (v * v for v in data), lambda: [*data, 0]
    env["make_type"] = lambda: ti.types.struct(a=ti.i32)
    text = f"def k(x: int) -> int:\n ti.static_print()\n return {expression}"
    k = ti.kernel_from_source(text, env)
    for data[0] in (1, 1, 1, 2, 2, 2):
        assert k(1) == eval(expression, dict(env))
    assert capsys.readouterr().out == "\n\n"


def test_profiler_survives_a_compilation():
    def after():
        pass

    with cProfile.Profile() as profile:
        assert kernel_of("f()", {"f": lambda: 1})() == 1
        after()
    assert after.__code__ in [entry.code for entry in profile.getstats()]
