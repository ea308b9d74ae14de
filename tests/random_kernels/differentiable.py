"""Small seeded kernels whose values stay moderate, so that differences can check their slopes.

They take two vectors, a matrix, a list of indices and a count. Anything may be overwritten.
"""

import random

import numpy as np

N = 9

HEADING = f"""
N = {N}
Array = ti.types.ndarray()

@ti.func
def bend(u, v):
    if u > v + 0.3:
        return ti.sin(u * v)
    ti.loop_config(serialize=True)
    for n in range(3):
        u = u * 0.8 + 0.1 * ti.cos(v * u)
        if u < 0.2:
            return u * v
    return u - v

@ti.kernel
def kernel(x: Array, y: Array, m: Array, k: Array, count: ti.i32):
"""

UNARY = [
    "ti.sin({})",
    "ti.cos({})",
    "ti.tanh({})",
    "ti.sqrt(1 + ({})**2)",
    "ti.log(2 + ti.sin({}))",
    "ti.exp(ti.cos({}))",
    "abs({})",
    "(-{})",
    "(0.5 * {})",
]
BINARY = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} * {})",
    "({} / (2 + ti.cos({})))",
    "ti.min({}, {})",
    "ti.max({}, {})",
    "ti.atan2({}, 2 + ti.sin({}))",
    "bend({}, {})",
    "ti.Vector([{}, {}, 1.0]).norm()",
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.names = [], 0
        self.locals, self.fixed, self.indices, self.arrays, self.vectors = (
            [],
            [],
            [],
            ["x", "y"],
            [],
        )
        self.exits, self.is_parallel = [], False

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def add(self, depth, text):
        self.lines.append("    " * depth + text)

    # ---- Expressions ----

    def index(self):
        """Each loop's variable lies between 1 and N - 2."""
        if not self.indices or self.chance(0.12):
            return self.pick("0", "3", "count", "count + 1", "k[2]")
        i = self.indices[0] if self.chance(0.4) else self.pick(*self.indices)
        odd = (f"k[{i}]", f"N - 1 - {i}", f"({i} + 2) % N", f"max({i} - 2, 0)")
        return self.pick(i, i, i, i, f"{i} + 1", f"{i} - 1", self.pick(*odd))

    def element(self):
        if self.vectors and self.chance(0.3):
            return f"{self.pick(*self.vectors)}[({self.index()}) % 3]"
        if self.chance(0.35):
            return f"m[{self.index()}, {self.index()}]"
        return f"{self.pick(*self.arrays)}[{self.index()}]"

    def value(self, depth=2):
        if depth and self.chance(0.08):
            return f"({self.value(depth - 1)} if {self.condition()} else {self.value(depth - 1)})"
        if depth and self.chance(0.75):
            form = self.pick(*(UNARY if self.chance(0.35) else BINARY))
            return form.format(*(self.value(depth - 1) for _ in range(form.count("{}"))))
        if self.chance(0.06):
            return self.pick("0.7", "ti.random(float)")
        names = self.locals + self.fixed
        return self.pick(*names) if names and self.chance(0.45) else self.element()

    def condition(self):
        if self.chance(0.4):
            return self.pick("({}) % 2 == 0", "{} > 3", "{} != 4").format(self.index())
        return f"{self.value(0)} {self.pick('<', '>')} {self.random.uniform(0.2, 0.8):.3f}"

    def bounded(self):
        return f"ti.sin({self.value()})"

    # ---- Statements ----

    def write(self, depth, place):
        form = self.pick(
            *["{0} = {1}"] * 4,
            *["{0} += 0.3 * {1}"] * 3,
            "{0} -= 0.3 * {1}",
            "{0} *= {1}",
            "{0} = 0.5 * {0} + {1}",
            self.pick("ti.atomic_max({0}, {1})", "ti.atomic_min({0}, {1})"),
        )
        self.add(depth, form.format(place, self.bounded()))

    def declare(self, depth):
        if self.chance(0.15):
            self.add(depth, f"{(name := self.name('t'))} = ti.scratch(float, N)")
            self.arrays = [*self.arrays, name, name]
        elif self.indices and self.chance(0.2):
            parts = ", ".join(self.value(0) for _ in range(3))
            self.add(depth, f"{(name := self.name('v'))} = ti.Vector([{parts}])")
            self.vectors = [*self.vectors, name]
        else:
            self.add(depth, f"{(name := self.name('s'))} = {self.value(1)}")
            self.locals = [*self.locals, name]

    def branch(self, depth):
        self.add(depth, f"if {self.condition()}:")
        if self.exits and self.chance(0.45):
            self.add(depth + 1, self.pick(*self.exits))
            return
        self.block(depth + 1, self.pick(1, 2))
        if self.chance(0.4):
            self.add(depth, "else:")
            self.block(depth + 1, 1)

    def serial_loop(self, depth):
        outer, i = (self.indices, self.exits), self.name("j")
        if self.chance(0.6 if depth == 1 else 0.2):
            self.add(depth, f"{(turn := self.name('n'))} = 0")
            self.add(depth, f"while {turn} < {self.pick('count', 'k[1]', '37')}:")
            self.add(depth + 1, f"{turn} += 1")
            self.add(depth + 1, f"{i} = {turn} % (N - 2) + 1")
        else:
            if depth == 1:
                self.add(depth, "ti.loop_config(serialize=True)")
            ends = ["N - 1", "4", "count + 1", "min(k[0], N - 1)", *self.indices]
            self.add(depth, f"for {i} in range(1, {self.pick(*ends)}):")
        self.indices = [*self.indices, i]
        self.exits = ["break", "continue", *["return"] * (not self.is_parallel)]
        self.block(depth + 1, self.pick(1, 2, 3))
        self.indices, self.exits = outer

    def parallel_loop(self):
        outer = self.locals, self.exits
        self.indices = [self.name("i") for _ in range(self.pick(1, 1, 2))]
        ranges = ", ".join(self.pick("(1, N - 1)", "(2, count + 1)") for _ in self.indices)
        self.add(1, f"for {', '.join(self.indices)} in ti.ndrange({ranges}):")
        self.fixed, self.locals, self.exits, self.is_parallel = self.locals, [], ["continue"], True
        if self.fixed and self.chance(0.5):
            total = self.pick(*self.fixed)
            self.fixed = [each for each in self.fixed if each != total]
            self.add(2, f"{total} {self.pick('+=', '+=', '*=')} {self.bounded()}")
        self.block(2, self.pick(1, 2, 3))
        self.locals, self.exits = outer
        self.fixed, self.indices, self.is_parallel = [], [], False

    def statement(self, depth):
        if depth == 1 and self.chance(0.5):
            self.parallel_loop()
        elif depth < 4 and self.chance(0.22):
            self.serial_loop(depth)
        elif depth < 5 and self.chance(0.2):
            self.branch(depth)
        elif self.locals and self.chance(0.45):
            self.write(depth, self.pick(*self.locals))
        else:
            self.write(depth, self.element())

    def block(self, depth, statements):
        outer = self.locals, self.arrays, self.vectors
        declares = depth < 4 and self.chance(0.55)
        if declares:
            self.declare(depth)
        for _ in range(statements):
            self.statement(depth)
        if declares:
            self.write(depth, f"y[{self.index()}]")
        self.locals, self.arrays, self.vectors = outer


def arguments_for(seed):
    """One in seven has the same array twice."""
    rng = np.random.default_rng(seed)
    x, y, m = (rng.uniform(0.1, 0.9, shape) for shape in (N, N, (N, N)))
    indices = rng.integers(0, N, N, dtype=np.int32)
    return x, x if seed % 7 == 6 else y, m, indices, int(rng.integers(2, N - 2))


def stencil_for(seed):
    """A nest that only reads `m` and `x`, at affine, clamped or wrapped indices."""
    pick = (writer := Writer(seed)).pick
    axes = ["i", "j"][: pick(1, 2, 2)]
    inner = ["p", "q"][: pick(0, 0, 1, 1, 2)]

    def index():
        plain = f"{pick(*axes)} + {pick(-1, 0, 0, 1, *inner, *(f'1 - {each}' for each in inner))}"
        odd = f"max({plain} - 2, 0)", f"min({plain} + 2, N - 2)", f"({plain} + N - 3) % N"
        return pick(plain, plain, plain, pick(*odd), pick("count", "2", *inner, *inner))

    def term():
        loads = [pick(f"m[{index()}, {index()}]", f"x[{index()}]") for _ in range(pick(1, 2, 2))]
        return pick("{}", "-{}", "0.5 * {}", "ti.sin({})").format(" * ".join(loads))

    ranges = [pick("(1, N - 2)", "(2, count)") for _ in axes]
    writer.add(1, "t = ti.scratch(float, (N, N))")
    writer.add(1, f"for {', '.join(axes)} in ti.ndrange({', '.join(ranges)}):")
    writer.add(2, "s = 0.0")
    for depth, each in enumerate(inner, 2):
        writer.add(depth, f"for {each} in range({pick('3', '1, 3', 'min(count - 2, 3)')}):")
    for _ in range(pick(1, 2, 4)):
        guard = pick("", "", "", f"if {pick(*axes)} > 2: ", "if k[i] > 3: ")
        writer.add(2 + len(inner), f"{guard}s += {term()}")
    writer.add(2, f"t[i, {axes[-1]}] = {pick('s', 'ti.max(s, 0.1)')}")
    writer.add(1, "for i, j in m: y[i] += t[i, j] * (j + 1)")
    return HEADING + "\n".join(writer.lines) + "\n"


def text_for(seed):
    if seed % 5 == 4:
        return stencil_for(seed)
    writer = Writer(seed)
    writer.exits = ["return"]
    writer.block(1, writer.pick(1, 1, 2))
    return HEADING + "\n".join(writer.lines) + "\n"
