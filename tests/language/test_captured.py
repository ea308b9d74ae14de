"""A kernel follows the Python values that it read, and keeps nothing alive for ever."""

import fractions
import functools
import gc
import sys
import types
import weakref

import numpy as np
import pytest
from support import Arr1

import treadle as ti

GAIN = 2


class Settings:
    step = 1

    def __init__(self):
        self.size = 10

    @property
    def area(self):
        return self.size * self.step

    @property
    def sides(self):
        return [1, self.size]

    @property
    def samples(self):
        return np.full(2, self.size)

    @property
    def share(self):
        return fractions.Fraction(self.size, 3)

    @property
    def vector(self):
        return ti.types.vector(self.size, int)

    def scaled(self, x):
        return x * self.area * GAIN


@pytest.fixture
def rebind(monkeypatch):
    return functools.partial(monkeypatch.setattr, sys.modules[__name__])


def gain_plus(x):
    return GAIN + x


def test_rebound_global(rebind):
    @ti.func
    def gain():
        return GAIN

    @ti.kernel
    def k() -> ti.f64:
        return gain() * 10

    for value in (2, 3, 0.1, True, np.int64(2**40), 2):
        rebind("GAIN", value)
        assert k() == value * 10


def test_deleted_global_is_reported(monkeypatch):
    @ti.kernel
    def k() -> int:
        return GAIN

    assert k() == 2
    monkeypatch.delitem(globals(), "GAIN")
    with pytest.raises(ti.CompileError, match="'GAIN' is not defined"):
        k()


def test_closures_are_separate_and_live():
    def make(n):
        @ti.kernel
        def k() -> int:
            return n

        def change(value):
            nonlocal n
            n = value

        return k, change

    (first, change), (second, _) = make(1), make(2)
    assert (first(), second()) == (1, 2)
    change(5)
    assert (first(), second()) == (5, 2)


@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("settings.size", "settings.size = 4"),
        ("settings.area", "Settings.step = 3"),
        ("settings.scaled(2)", "settings.size = 4"),
        ("settings.scaled(2)", "Settings.step = 3"),
        ("items[1]", "items[1] = 9"),
        ("items[-1]", "items.append(9)"),
        ("len(items)", "items.append(9)"),
        ("sum(items[1:])", "items[2] = 9"),
        ("sorted(items)[0]", "items[2] = -9"),
        ("9 in items", "items[0] = 9"),
        ("table['a'][0]", "table['a'][0] = 9"),
        ("table.get('b', 0)", "table['b'] = 9"),
        ("sum([len(v) for v in table.values()])", "table['b'] = [1]"),
        ("matrix[1, 0]", "matrix[1, 0] = 9"),
        ("matrix[1][0]", "matrix[1, 0] = 9"),
        ("matrix.sum()", "matrix[1, 0] = 9"),
        ("(matrix * 2)[0, 0]", "matrix[0, 0] = 9"),
        ("config.dt", "config.dt = 9"),
        ("from_module()", "config.dt = 9"),
        ("from_class()", "Settings.step = 3"),
        ("from_list()", "items[0] = 9"),
        ("from_argument(slotted)", "slotted.area = 3"),
        ("from_argument(tangled)", "tangled.area = 3"),
        ("from_default()", "items[0] = 9"),
        ("from_partial()", "items[0] = 9"),
        ("from_argument(settings)", "Settings.step = 3"),
        ("from_argument(config)", "config.area = 3"),
        ("from_keyword()", "items[0] = 9"),
        ("from_member()", "Settings.step = 3"),
        ("from_hook()", "items[0] = 9"),
        ("from_itself()", "from_itself.rate = 9"),
        ("from_bytes()", "data[0] = 9"),
        ("from_objects()", "items[0] = 9"),
        ("from_depths()", "items[0] = 9"),
        ("Sum() + 1", "items[0] = 9"),
        ("settings.sides[1]", "settings.size = 4"),
        ("settings.samples[0]", "settings.size = 4"),
    ],
)
def test_change_is_followed(expression, change, monkeypatch):
    monkeypatch.setattr(Settings, "step", 1)
    env = {"Settings": Settings, "settings": Settings(), "config": types.ModuleType("config")}
    env |= {"items": [1, 2, 3], "table": {"a": [1]}, "matrix": np.eye(2), "functools": functools}
    env |= {"np": np, "__name__": __name__}
    setup = """
config.dt = config.area = 1
def from_module(): return config.dt
def from_class(): return Settings.step
def from_list(): return items[0]
def from_default(values=items): return values[0]
def from_argument(owner): return owner.area
class Slotted: __slots__ = ['area', 'unset']
slotted, tangled = Slotted(), type('Tangled', (), {})()
slotted.area = tangled.area = 1
tangled.neighbours = [tangled] * 1000
from_partial = functools.partial(max, items)
def from_keyword(*, values=items): return values[0]
def from_member(): return holder['inner'].scaled(1)
def from_hook(): return holder['hooks'][0]()
def from_itself(): return from_itself.rate
def from_bytes(): return data[0]
def from_objects(): return objects[1][0]
def from_depths(): return deep[0][0][0][0][0][0][0][0][0][0][0]
class Sum:
    def __add__(self, other): return items[0] + other
holder, data, from_itself.rate = {'inner': settings, 'hooks': [from_list]}, bytearray(1), 1
objects, deep = np.array([None, items], object), [[[[[[[[[[items]]]]]]]]]]
"""
    exec(setup, env)
    k = ti.kernel_from_source(f"def k() -> ti.f64: return {expression}", env)
    before = eval(expression, env)
    assert k() == before
    exec(change, env)
    assert k() == eval(expression, env) != before


def test_python_function_that_reads_a_global(rebind):
    @ti.kernel
    def k() -> int:
        return ti.static(gain_plus(1))

    assert k() == 3
    rebind("GAIN", 7)
    assert k() == 8
    rebind("gain_plus", lambda x: -x)
    assert k() == -1


def test_unchanged_values_do_not_compile_again(capsys):
    settings, items = Settings(), [1.5, float("nan")]

    def noted():
        return settings.scaled(items[0])

    @ti.kernel
    def k(x: float) -> float:
        ti.static_print("compiled")
        return x + noted() + len(items)

    assert [k(x) for x in range(3)] == [32, 33, 34]
    assert capsys.readouterr().out == "compiled\n"


@pytest.mark.parametrize(
    "expression",
    [
        "table.get('a')",
        "sum(table.values())",
        "matrix.sum()",
        "settings.sides[1]",
        "settings.samples[0]",
        "settings.share.numerator",
        "settings.vector(1).sum()",
    ],
)
def test_a_value_that_each_reading_makes_anew_does_not_compile_again(expression, capsys):
    env = {"table": {"a": 10}, "matrix": np.eye(10), "settings": Settings()}
    k = ti.kernel_from_source(f"def k() -> int:\n ti.static_print(1)\n return {expression}", env)
    assert [k(), k(), k()] == [10] * 3
    assert capsys.readouterr().out == "1\n"


def test_values_that_the_compiler_cannot_hold():
    deep = ti.f32
    for _ in range(100_000):
        deep = ti.types.struct(inner=deep)
    for value, words in [(deep, "RecursionError"), ("a\0b", "null character")]:
        with pytest.raises(ti.CompileError, match=words):
            ti.kernel_from_source("def k(): print(value)", {"value": value})()


def test_python_exception_is_the_cause_of_the_compile_error():
    k = ti.kernel_from_source("def k() -> int: return table['b']", {"table": {}})
    with pytest.raises(ti.CompileError, match="KeyError") as caught:
        k()
    assert isinstance(caught.value.__cause__, KeyError)


def test_arguments_are_not_kept():
    @ti.kernel
    def k(x: Arr1):
        x[3] = 1

    for size in (5, 2):
        x = np.zeros(size)
        alive = weakref.ref(x)
        try:
            k(x)
        except IndexError:
            pass
        del x
        assert alive() is None


def test_kernel_and_what_it_captured_are_collected():
    def make():
        x = ti.field(float, 10)

        @ti.kernel
        def k():
            x[0] = 1

        k()
        k.itself = k
        return weakref.ref(k), weakref.ref(x)

    generated = ti.kernel_from_source("@ti.kernel\ndef k(): pass")
    generated()
    references = [*make(), weakref.ref(generated)]
    del generated
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_replaced_field_is_let_go():
    x = ti.field(int, 3)

    @ti.kernel
    def k() -> int:
        return x.shape[0] + x[0]

    assert k() == 3
    old, x = weakref.ref(x), ti.field(int, 5)
    assert k() == 5
    gc.collect()
    assert old() is None
