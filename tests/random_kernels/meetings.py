"""Seeded parallel loops whose iterations may meet in an array, and a trace of whether they do.

Each is plain Python too, which gives the result of running it in order.
"""

import random
import types
from dataclasses import dataclass

import numpy as np

MARGIN = 6  # Elements before the one that index 0 of the loop stands for.
HEADING = "def k(a: A, b: A, keys: A, n: int, m: int, d: int, t: int):"


@dataclass
class Loop:
    text: str
    rank: int
    uses_data: bool  # In an index or a condition.
    hands_out: bool  # It uses the old value of an atomic update.
    is_aliased: bool


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.axes = ["i", "j"][: self.random.choice([1, 1, 2])]
        self.rank = self.random.choice([len(self.axes), len(self.axes), 1, 2])
        self.may_use_data = self.random.random() < 0.35
        self.uses_data = self.hands_out = False
        self.sizes = self.random.choice([("n", "m"), ("n", "m"), ("24", "19")])
        self.locals = []
        # Real loops index all their arrays much alike, which is what makes proofs hard.
        self.favourites = [self.position(axis) for axis in range(self.rank)]

    def pick(self, *options):
        return self.random.choice(options)

    def key(self):
        self.uses_data = True
        return f"keys[{' + '.join(self.axes)} + {self.pick(1, 2)}]"

    def position(self, axis):
        x = self.axes[(axis + (self.random.random() < 0.1)) % len(self.axes)]
        n, m = self.sizes
        if len(self.axes) > self.rank:
            return self.pick(f"i * {m} + j", f"j * {n} + i", "i * 20 + j", "i + j", "i * d + j", x)
        if axis >= len(self.axes):
            return self.pick("t", "t % 2", "d", "1", x)
        if self.may_use_data and self.random.random() < 0.3:
            return self.key()
        plain = [x] * 8 + [f"2 * {x}", f"3 * {x}", f"{x} * d", f"{n} - {x}"]
        folded = [f"{x} // 2", f"{x} % 5", f"({x} ^ d)", f"({x} + 1) % {n}", f"({x} & 7)"]
        blocks = [f"{x} // (d + 1) * 2 * (d + 1) + {x} % (d + 1)", f"{x} // 4 * 8 + {x} % 4"]
        return self.pick(*plain, *folded, *blocks)

    def index(self, axis):
        base = self.favourites[axis] if self.random.random() < 0.85 else self.position(axis)
        n = self.sizes[axis % len(self.axes)]
        step = self.pick(*["0"] * 7, "1", "-1", "2", "d", "d + 1", n, "t", *self.locals * 3)
        shape = self.pick(*["{}"] * 9, "max({}, 0)", f"min({{}}, {n} - 1)", f"({{}}) % {n}")
        return f"{shape.format(f'{base} + {step}')} + {MARGIN}"

    def element(self):
        return f"{self.pick('a', 'a', 'a', 'b')}[{', '.join(map(self.index, range(self.rank)))}]"

    def condition(self):
        x, both = self.pick(*self.axes), " + ".join(self.axes)
        if self.may_use_data and self.random.random() < 0.5:
            return f"{self.pick(self.key(), self.element())} % 3 > 0"
        plain = [
            f"({both}) % 2 == t % 2",
            f"({both} + d) & 1",
            f"({both}) % 2 != t",
            f"{x} % 3 == 1",
        ]
        edges = [f"{x} == 0", f"{x} > d", f"{x} < {self.axes[0]}", f"{x} == {self.sizes[0]} - 1"]
        test = self.pick(*plain, *plain, *edges, "t == 1")
        return self.pick(test, test, f"not ({test})", f"{test} {self.pick('and', 'or')} {x} > 2")

    def effect(self):
        value = f"({self.pick(self.element(), self.element(), '7')} * 3 + {self.axes[-1]}) % 1009"
        if self.random.random() < 0.06:
            self.hands_out = True
            return f"{self.element()} = ti.atomic_add(keys[0], 1)"
        return f"{self.element()} {self.pick('=', '=', '=', '+=', '^=')} {value}"

    def statement(self, depth):
        kind = self.pick(*["effect"] * 4, "if", "if", "else", "for", "local", "skip")
        name = f"{kind[0]}{len(self.locals)}"
        if kind == "effect" or depth == 2:
            return [self.effect()]
        if kind == "skip":
            return [f"if {self.condition()}: continue", self.effect()]
        if kind in ("if", "else"):
            lines = [f"if {self.condition()}:", *self.block(depth + 1)]
            return lines + (["else:", *self.block(depth + 1)] if kind == "else" else [])
        opening = [f"for {name} in range({self.pick('2', '3', 'd', '-1, 2')}):"]
        if kind == "local":
            opening = [
                f"{name} = {self.pick(0, 1)}",
                f"if {self.condition()}: {name} = 2",
                "if t < 9:",
            ]
        self.locals.append(name)
        lines = opening + self.block(depth + 1)
        self.locals.pop()
        return lines

    def block(self, depth):
        count = self.pick(1, 1, 1, 2)
        return [f"    {line}" for _ in range(count) for line in self.statement(depth)]

    def heading(self):
        n, m = self.sizes
        if len(self.axes) == 2:
            return f"for i, j in ti.ndrange({n}, {self.pick(m, f'(1, {m})')}):"
        bounds = [n, n, n, f"1, {n}", f"{n} - 1, -1, -1", f"t, {n}, 2", f"0, {n}, d + 1"]
        return f"for i in range({self.pick(*bounds)}):"


def generate_loop(seed):
    writer = Writer(seed)
    lines = [writer.heading(), *writer.block(0)]
    text = "\n    ".join([HEADING, *lines]) + "\n"
    uses_data = writer.uses_data or "% 3 > 0" in text
    return Loop(text, writer.rank, uses_data, writer.hands_out, seed % 8 == 7)


def arguments_for(loop, rng):
    """The arrays are large enough for every index, and sometimes in Fortran's order."""
    n, m = int(rng.integers(17, 41)), int(rng.integers(2, 22))
    shape = (1400,) if loop.rank == 1 else (210, 210)
    order = rng.choice(["C", "F"])
    a, b = (np.asarray(rng.integers(0, 1000, shape), np.int32, order) for _ in range(2))
    keys = rng.integers(0, rng.choice([4, 40]), 80, np.int32)
    scalars = {"n": n, "m": m, "d": int(rng.choice([0, 1, 2, 3])), "t": int(rng.integers(0, 3))}
    return {"a": a, "b": a if loop.is_aliased else b, "keys": keys} | scalars


def copy_of(arguments):
    copies = {id(x): np.copy(x) for x in arguments.values() if isinstance(x, np.ndarray)}
    return {name: copies.get(id(x), x) for name, x in arguments.items()}


class Checked:
    """An array of Python's integers, which has no negative indices."""

    def __init__(self, array):
        self.array = array

    def __getitem__(self, index):
        assert np.min(index) >= 0
        return int(self.array[index])

    def __setitem__(self, index, value):
        assert np.min(index) >= 0
        self.array[index] = value


def run_in_python(loop, arguments, backwards=False):
    """Changes the arrays. Going backwards shows whether the order of the iterations matters."""

    def add(_, term):
        arguments["keys"][0] += term
        return int(arguments["keys"][0]) - term

    def ndrange(n, columns):
        return [(i, j) for i in range(n) for j in range(*np.atleast_1d(columns))]

    names = {"A": None, "ti": types.SimpleNamespace(ndrange=ndrange, atomic_add=add)}
    heading, line, body = loop.text.split("\n", 2)
    if backwards:
        line = line.replace(" in ", " in reversed(").removesuffix(":") + "):"
    exec("\n".join([heading, line, body]), names)
    names["k"](**{k: Checked(x) if np.ndim(x) else x for k, x in arguments.items()})
    return arguments
