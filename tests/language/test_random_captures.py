"""Seeded kernels whose captured objects change between calls, against plain Python.

TREADLE_TEST_SEEDS=0:3000 runs other seeds.
"""

import itertools
import linecache
import os
import random

import pytest

import treadle as ti

pytestmark = pytest.mark.cpu_only

WORLD = """
import functools, types
import numpy as np
import treadle as ti

G, H, flag = 1, 2, True
items, table, grid = [1, 2, 3], {"a": 1, "b": [2]}, np.arange(4).reshape(2, 2)
config, vector, cell = types.ModuleType("config"), ti.Vector([1, 2]), ti.field(int, ())
config.n = 1

def make(n):
    @ti.pyfunc
    def get(): return n
    def plain(): return n + G
    def put(value):
        nonlocal n
        n = value
    return get, plain, put

closed, plain_closed, put = make(3)

@ti.pyfunc
def padded(x, by=2): return x + by
@ti.pyfunc
def seven(): return 7
def helper(x, by=1): return x * by + H
def seven_of(self): return 7
def other_helper(x, by=1): return x - by
def each():
    yield from items
def stored(): return cell[None] if flag else G
remembered = functools.partial(max, items)

class Doubling:
    def __get__(self, owner, kind): return 2 * H

class Base:
    rate, doubled = 1, Doubling()
    def __init__(self, n): self.n, self.parts = n, [n, 1]
    def __getattr__(self, name):
        if name == "late": return table["a"]
        raise AttributeError(name)
    def method(self, x): return self.rate + x
    @ti.pyfunc
    def force(self): return self.n
    @property
    def area(self): return self.n * self.rate
    @property
    def pair(self): return [self.n, G]
    @property
    def level(self): return cell[None] + self.n

class Derived(Base): pass
class Other(Base): rate = 5
thing = Derived(2)

@ti.dataclass
class Square:
    r: int
    @ti.pyfunc
    def size(this): return this.r * this.r

@ti.dataclass
class Line:
    r: int
    def size(line): return line.r

Shape, shape = Square, Square(3)
"""

# Each @ is another reading.
READINGS = """
    x; G; H; closed(); plain_closed(); padded(@); helper(@); helper(@, by=@); abs(@); max(@, @)
    (@ + @); (@ - @); (@ if flag else @); items[0]; items[-1]; len(items); sum(items); sum(each())
    sorted(items)[0]; remembered(); table['a']; table['b'][0]; table.get('c', 0); len(table)
    int('c' in table); grid[1, 0]; grid.sum(); (grid * 2)[0][1]; config.n; getattr(config, 'm', 0)
    int(hasattr(thing, 'extra')); vars(thing)['n']; globals()['G']; globals().get('NEW', 0)
    thing.n; thing.rate; thing.doubled; thing.late; thing.area; thing.pair[1]; thing.parts[0]
    thing.method(@); thing.force(); thing.level; stored(); Base(G).area; Derived(H).force()
    int(isinstance(thing, Other)); Derived.rate; vector[1]; vector.sum(); shape.r; shape.size()
    Shape(@ % 9).size(); t.n; t.method(@); t.force(); t.pair[0]; u.size(); ti.Vector([G, 1]).sum()
"""

# Each @ is a number.
CHANGES = """
    G = @; H = @; flag = not flag; put(@); closed, plain_closed, put = make(@); NEW = @
    padded.function.__defaults__ = (@,); helper.__defaults__ = (@,); cell[None] = @
    helper, other_helper = other_helper, helper; abs = helper; globals().pop('abs', 0)
    helper.__code__, other_helper.__code__ = other_helper.__code__, helper.__code__
    items[0] = @; items.append(@); items.reverse(); items = [@, @]; table['a'] = @; table['c'] = @
    table['b'][0] = @; table.pop('c', 0); grid[1, 0] = @; grid += 1; grid = grid.T; config.n = @
    config.m = @; thing.extra = 1; thing.n = @; thing.rate = @; vars(thing).pop('rate', 0)
    Base.rate = @; Derived.rate = @; thing.doubled = @; thing.late = @; Derived.late = @
    Derived.area = property(seven_of); thing.parts[0] = @; thing.method = helper
    thing.force = seven
    Derived.method = Base.method; Derived.force = ti.pyfunc(seven_of); Derived.level = @
    thing.__class__ = Other; thing = Derived(@); vector[1] = @; vector = ti.Vector([@, @])
    shape.r = @; shape = Line(shape.r); shape = Square(shape.r); Shape = Line; Shape = Square
"""


def forms_in(text):
    return [form.strip() for line in text.splitlines() for form in line.split(";") if form.strip()]


def filled(form, make):
    return "".join(make() if letter == "@" else letter for letter in form)


def reading(rng, depth):
    forms = [form for form in forms_in(READINGS) if depth or "@" not in form]
    return filled(rng.choice(forms), lambda: reading(rng, depth - 1))


def check(seed):
    rng = random.Random(seed)
    expression = " + ".join(f"{weight} * {reading(rng, 2)}" for weight in (1, 10, 100))
    text = f"{WORLD}def k(x: int, t: ti.template(), u: ti.template()) -> int: return {expression}\n"
    world, path = {"__name__": "world"}, f"<world {seed}>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    exec(compile(text, path, "exec"), world)
    kernel, done = ti.kernel(world["k"]), []
    # A few changes recur, so that numbers become hidden arguments.
    favourites = rng.sample(forms_in(CHANGES), 6)
    for x in range(10):
        arguments = x, world["thing"], world["shape"]
        assert kernel(*arguments) == world["k"](*arguments), (seed, expression, done)
        for form in itertools.chain(rng.sample(favourites, 4), rng.sample(forms_in(CHANGES), 4)):
            done.append(filled(form, lambda: str(rng.randrange(-9, 10))))
            exec(done[-1], world)
    del linecache.cache[path]


def test_captured_objects_that_change():
    ti.init(interpret=True)
    for seed in range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:60").split(":"))):
        check(seed)
