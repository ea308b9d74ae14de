"""Seeded kernels of loop nests over small integers: pipelines through scratch arrays, products, and
serial sweeps whose iterations depend on each other. The text also runs as plain Python."""

import itertools
import random
from types import SimpleNamespace

import numpy as np

MARGIN = 3  # Arguments have this many more elements than the loops on each side.


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines = []
        self.sources = ["a", "b"]  # Arrays of shape (n + 6, m + 6) that may be read.
        self.count = 0

    def chance(self, share):
        return self.rng.random() < share

    def emit(self, depth, line):
        self.lines.append("    " * (depth + 1) + line)

    def index(self, variable, size):
        shift = self.rng.choice([0, 0, 0, 1, -1, 2, -2])
        usual = f"{variable} + {MARGIN + shift}"
        odd = [
            f"{variable} // 2 + {MARGIN + shift}",
            f"min(max({variable} + {2 * shift}, 0), {size} + 1)",
            f"{size} + 2 - {variable}",
            f"min(2 * {variable} + 2, {size} + 5)",
            f"({variable} + 2) % 5",
            "4",
        ]
        return self.rng.choice(odd) if self.chance(0.2) else usual

    def read(self, i, j, sources=None):
        sources = sources or self.sources
        array = sources[-1] if self.chance(0.6) else self.rng.choice(sources)
        if self.chance(0.04):
            return f"{array}[a[{i} + 3, {j} + 3] % 6, {j} + 3]"
        if self.chance(0.06):
            return f"{array}[min({j} + 3, n + 5), min({i} + 3, m + 5)]"
        return f"{array}[{self.index(i, 'n')}, {self.index(j, 'm')}]"

    def value(self, i, j, sources=None):
        terms = [
            f"{self.rng.randint(1, 5)} * {self.read(i, j, sources)}"
            for _ in range(self.rng.randint(1, 3))
        ]
        return f"({' + '.join(terms)} + {self.rng.choice([i, j, '1'])}) & 255"

    def open_nest(self, serial=False, whole=False):
        """Returns the depth inside, and the two variables."""
        self.count += 1
        i, j = (f"i{self.count}", f"j{self.count}") if self.chance(0.8) else ("i", "j")
        rows, columns = [
            (
                f"-2, {size} + 2"
                if whole
                else self.rng.choice([f"0, {size}"] * 4 + [f"1, {size} + 1", f"-1, {size} - 1"])
            )
            for size in "nm"
        ]
        if serial:
            self.emit(0, "ti.loop_config(serialize=True)")
        if self.chance(0.5):
            self.emit(0, f"for {i}, {j} in ti.ndrange(({rows}), ({columns})):")
            return 1, i, j
        if not whole and self.chance(0.12):
            columns = self.rng.choice(
                [f"min({i}, m)", f"max({i}, 0), m", f"b[{i} + 3, 0] % (m + 1)"]
            )
        self.emit(0, f"for {i} in range({rows}):")
        self.emit(1, f"for {j} in range({columns}):")
        return 2, i, j

    def write_elements(self, target, whole=False):
        if whole and self.chance(0.3):
            self.count += 1
            i, j = f"v{self.count}", f"u{self.count}"
            self.emit(0, f"for {i}, {j} in ti.ndrange(n + 6, m + 6):")
            self.emit(1, f"{target}[{i}, {j}] = ({self.sources[-1]}[{i}, {j}] * 3 + {j}) & 255")
            return
        depth, i, j = self.open_nest(whole=whole and self.chance(0.5))
        shifted = whole and "-2" in "".join(self.lines[-2:])
        place = f"{target}[{i} + 3, {j} + 3]"
        value = (
            f"({self.sources[-1]}[{i} + 2, {j} + 4] + b[{i} + 3, {j} + 3]) & 255"
            if shifted
            else None
        )
        form = self.rng.choice(["plain"] * 3 + ["sum", "update", "branch", "local"])
        k = f"k{self.count}"
        if value or form == "plain":
            self.emit(depth, f"{place} = {value or self.value(i, j)}")
        elif form == "branch":
            self.emit(depth, f"if {self.read(i, j)} & 1:")
            self.emit(depth + 1, f"{place} = {self.value(i, j)}")
        elif form == "local":
            self.emit(depth, f"row = ti.scratch(ti.i32, {self.rng.choice(['4', 'p + 4'])})")
            self.emit(depth, f"for {k} in range({self.rng.choice([2, 4])}):")
            self.emit(depth + 1, f"row[{k}] += {self.read(i, j)} + {k}")
            self.emit(depth, f"{place} = (row[1] + row[{self.read(i, j)} & 3]) & 255")
        else:
            self.write_sum(depth, place, form == "sum", (i, j, k))

    def write_sum(self, depth, place, in_local, variables):
        i, j, k = variables
        total = "s" if in_local else place
        if in_local or self.chance(0.5):
            self.emit(depth, f"{total} = {self.rng.choice(['0', self.read(i, j)])}")
        self.emit(depth, f"for {k} in range({self.rng.choice(['p', 'p', '3'])}):")
        term = f"{self.sources[-1]}[{i} + 3, {k}] * b[{k}, {j} + 3] & 15"
        if self.chance(0.3):
            term = f"{self.sources[-1]}[{i} + {k} % 3 + 2, {j} + 3]"
        if self.chance(0.2):
            self.emit(depth + 1, f"{total} = ({total} * 3 + ({term})) & 255")
        else:
            self.emit(depth + 1, f"{total} += {term}")
        if in_local:
            self.emit(depth, f"{place} = s & 255")

    def write_scratch(self):
        name = f"t{self.count}"
        self.emit(0, f"{name} = ti.scratch(ti.i32, (n + 6, m + 6))")
        self.write_elements(name, whole=True)
        self.sources.append(name)

    def write_output(self):
        target = self.rng.choice(["x", "y"])
        self.sources = [each for each in self.sources if each != target]
        self.write_elements(target)
        self.sources.append(target)

    def write_sweep(self):
        target = self.rng.choice(["x", "y"])
        depth, i, j = self.open_nest(serial=True)
        for _ in range(self.rng.randint(1, 2)):
            place = f"{target}[{self.index(i, 'n')}, {self.index(j, 'm')}]"
            self.emit(
                depth,
                f"{place} {self.rng.choice(['=', '=', '^='])} {self.value(i, j, ['a', target])}",
            )
        if self.chance(0.15):
            self.emit(
                depth,
                f"total = {self.rng.choice(['total + ', '3 * total + '])}{self.read(i, j)} & 4095",
            )
        if depth == 2 and self.chance(0.3):
            self.emit(1, f"{target}[{i} + 3, 1] = {target}[{self.index(i, 'n')}, 4] + 1 & 255")

    def write_reduction(self):
        depth, i, j = self.open_nest(serial=self.chance(0.3))
        place = self.rng.choice(
            ["total", f"z[{i} + 3]", f"z[{j} + 3]", f"z[{self.read(i, j)} % 6]"]
        )
        self.emit(depth, f"{place} += {self.value(i, j)}")


def generate_nests(seed):
    w = Writer(seed)
    for _ in range(w.rng.choice([0, 0, 1, 1, 2, 3])):
        w.write_scratch()
    stages = [w.write_output] * 3 + [w.write_sweep] * 2 + [w.write_reduction]
    for _ in range(w.rng.choice([1, 1, 2])):
        w.rng.choice(stages)()
    fixed = w.chance(0.3)
    sizes = [w.rng.choice([1, 5, 8, 16, 19, 32, 37]) for _ in range(2)] + [w.rng.randint(0, 6)]
    arrays = [f"{name}: ti.types.ndarray(ti.i32, {1 if name == 'z' else 2})" for name in "abxyz"]
    head = [f"def nests({', '.join(arrays)}, n_: int, m_: int, p_: int) -> int:"]
    head.append(f"    n, m, p = {', '.join(map(str, sizes)) if fixed else 'n_, m_, p_'}")
    return "\n".join([*head, "    total = 0", *w.lines, "    return total", ""]), sizes


def values_for(sizes, seed):
    rng, (n, m, _) = np.random.default_rng(seed), sizes
    shapes = [(n + 2 * MARGIN, m + 2 * MARGIN)] * 4 + [(max(n, m) + 2 * MARGIN,)]
    return [rng.integers(0, 256, shape, np.int32) for shape in shapes]


def run_in_python(text, arrays, sizes):
    plain = SimpleNamespace(
        i32=np.int32,
        types=SimpleNamespace(ndarray=lambda *_: None),
        scratch=lambda dtype, shape: np.zeros(shape, dtype),
        loop_config=lambda **_: None,
        ndrange=lambda *axes: itertools.product(*(range(*np.atleast_1d(axis)) for axis in axes)),
    )
    names = {"ti": plain}
    exec(text, names)
    return names["nests"](*arrays, *sizes)
