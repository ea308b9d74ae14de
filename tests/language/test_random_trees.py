"""Seeded sequences of operations on random sparse trees, against a model in plain Python."""

import os
import pickle
import random as randomness

import numpy as np
import pytest
from sparse_model import random_tree

import treadle as ti

pytestmark = pytest.mark.not_on_webgpu

STEPS = 40


def seeds(default):
    given = os.environ.get("TREADLE_TEST_SEEDS")
    return range(*map(int, given.split(":"))) if given else default


def row(count, offset=None):
    """The text of the indices in row k of `a`, which has the value in its first column."""
    return ", ".join(f"a[k, {1 + axis}] + {offset[axis] if offset else 0}" for axis in range(count))


class Run:
    """Each operation is done on the tree and on the model. Kernels are kept by their text."""

    def __init__(self, seed):
        self.random = randomness.Random(seed)
        self.root, self.nodes, self.fields = random_tree(self.random)
        self.names = {f"n{k}": node.snode for k, node in enumerate(self.nodes)}
        self.names |= {f"x{k}": field.real for k, field in enumerate(self.fields)}
        self.kernels = {}

    def call(self, body, array):
        if body not in self.kernels:
            text = (
                f"def kernel(a: ti.types.ndarray()):\n    {body.replace(chr(10), chr(10) + '    ')}"
            )
            self.kernels[body] = ti.kernel_from_source(text, self.names)
        self.kernels[body](array)
        return array

    def for_rows(self, statement, rows):
        array = np.array([(value, *cell, 0) for value, cell in rows], np.int32)
        return self.call(f"for k in range(a.shape[0]):\n    {statement}", array)

    def some_cells(self, shape, most=12):
        count = self.random.randint(1, most)
        return [tuple(map(self.random.randrange, shape)) for _ in range(count)]

    def node(self, *kinds):
        fit = [(f"n{k}", node) for k, node in enumerate(self.nodes) if node.kind in kinds]
        return self.random.choice(fit) if fit else (None, None)

    def field(self):
        k = self.random.randrange(len(self.fields))
        return f"x{k}", self.fields[k]

    @staticmethod
    def value(field, text):
        return f"ti.Vector([1, 2]) * ({text})" if field.is_vector else text

    @staticmethod
    def first(name, field, index):
        return f"ti.i32({name}[{index}]{'[0]' * field.is_vector})"

    # ---- The operations ----

    def store(self):
        name, field = self.field()
        rows = [(self.random.randint(0, 9), cell) for cell in {*self.some_cells(field.node.shape)}]
        index = row(len(field.offset), field.offset)
        self.for_rows(f"{name}[{index}] = {self.value(field, 'a[k, 0]')}", rows)
        for value, cell in rows:
            field.write(cell, value)

    def add(self):
        name, field = self.field()
        rows = [(self.random.randint(0, 9), cell) for cell in self.some_cells(field.node.shape)] * 9
        index = row(len(field.offset), field.offset)
        self.for_rows(f"{name}[{index}] += {self.value(field, 'a[k, 0]')}", rows)
        for value, cell in rows:
            field.add(cell, value)

    def from_python(self):
        _, field = self.field()
        for cell in self.some_cells(field.node.shape, 2):
            field.real[field.shifted(cell)] = [5, 10] if field.is_vector else 5
            field.write(cell, 5)
        for cell in self.some_cells(field.node.shape, 2):
            assert np.array_equal(field.real[field.shifted(cell)], field.as_array()[cell])

    def fill(self):
        _, field = self.field()
        field.real.fill([3, 6] if field.is_vector else 3)
        field.values = dict.fromkeys(field.node.cells(), 3)

    def from_numpy(self):
        _, field = self.field()
        field.values = {}
        for cell in self.some_cells(field.node.shape):
            field.write(cell, 4)
        field.real.from_numpy(field.as_array())

    def activate(self):
        name, node = self.node("pointer", "bitmasked", "dynamic")
        cells = self.some_cells(node.shape, 4)
        self.for_rows(f"ti.activate({name}, [{row(len(node.axes))}])", [(0, c) for c in cells])
        for cell in cells:
            node.activate(cell)

    def deactivate(self):
        name, node = self.node("pointer", "bitmasked", "dynamic")
        owner = node.parent if node.kind == "dynamic" else node
        cells = self.some_cells(owner.shape, 3) + owner.cells()[:1] * 2
        self.for_rows(f"ti.deactivate({name}, [{row(len(owner.axes))}])", [(0, c) for c in cells])
        for cell in cells:
            (node.deactivate_within if node.kind == "dynamic" else node.deactivate)(cell)

    def deactivate_in_loop(self):
        name, node = self.node("pointer", "bitmasked")
        if node:
            body = f"for I in ti.grouped({name}):\n    if I.sum() % 3 == a[0]:\n        "
            self.call(
                f"{body}ti.deactivate({name}, I)", np.array([remainder := self.random.randrange(3)])
            )
            for cell in node.cells():
                if sum(cell) % 3 == remainder:
                    node.deactivate(cell)

    def deactivate_all(self):
        node = self.random.choice([*self.nodes, self.root])
        node.snode.deactivate_all()
        node.deactivate_all()

    def append(self):
        name, field = self.field()
        node = field.node
        if node.kind != "dynamic":
            return
        (axis,), (most,) = node.sizes, node.sizes.values()
        at, rows, lengths = node.axes.index(axis), [], []
        for owner in self.some_cells(node.parent.shape, 3) * 2:
            if (length := node.lengths.get(owner, 0)) < most:
                field.write((*owner[:at], length, *owner[at:]), 7)
                rows.append((7, owner))
                lengths.append((*owner, length))
        index = row(len(node.axes) - 1, field.offset[:at] + field.offset[at + 1 :])
        target = f"{name}[{index}]" if index else name
        if rows:
            call = f"{target}.append({self.value(field, 'a[k, 0]')})"
            given = self.for_rows(f"a[k, {len(node.axes)}] = {call}", rows)
            assert sorted(map(tuple, given[:, 1:].tolist())) == sorted(lengths)

    def write_after_deactivating(self):
        """Within one kernel, in order."""
        name, field = self.field()
        node, (cell,) = field.node, self.some_cells(field.node.shape, 1)
        above = cell
        while node.kind == "dense":
            node, above = node.parent, node.up(above)
        above = node.up(above) if node.kind == "dynamic" else above
        index, count = row(len(cell), field.offset), len(cell)
        key = ", ".join(f"a[k, {1 + count + axis}]" for axis in range(len(above)))
        body = f"""k = 0
{name}[{index}] = {self.value(field, "7")}
ti.deactivate(n{self.nodes.index(node)}, [{key}])
a[0, 0] = {self.first(name, field, index)}
{name}[{index}] += {self.value(field, "1")}"""
        assert self.call(body, np.array([[9, *cell, *above]], np.int32))[0, 0] == 0
        field.write(cell, 7)
        (node.deactivate_within if node.kind == "dynamic" else node.deactivate)(above)
        field.write(cell, 1)

    def near_index(self, looped, target):
        """An index into `target` from a loop's I, as text and as a function."""
        forms = [
            "{} + 1",
            "{} - 1",
            "{}",
            "{}",
            "{} // 2",
            "{} * 2 + 1",
            "({} + 3) // 2",
            "{} - 5",
            "1",
        ]
        chooser = randomness.Random(len(self.kernels) % 3 + 3 * len(target.node.axes))
        texts = [
            chooser.choice(forms).format(f"I[{k % len(looped.axes)}]")
            for k in range(len(target.offset))
        ]
        inside = " and ".join(
            f"0 <= {text} < {n}" for text, n in zip(texts, target.node.shape, strict=True)
        )
        index = ", ".join(
            f"{text} + {first}" for text, first in zip(texts, target.offset, strict=True)
        )
        pairs = []
        for cell in looped.cells():
            if eval(inside, {"I": cell}):
                pairs.append((cell, tuple(eval(text, {"I": cell}) for text in texts)))
        return inside, index, pairs

    def read_nearby(self):
        looped_name, looped = self.node("pointer", "bitmasked", "dynamic", "dense")
        name, field = self.field()
        inside, index, pairs = self.near_index(looped, field)
        body = f"for I in ti.grouped({looped_name}):\n    if {inside}:\n        "
        found = self.call(
            f"{body}a[I] = 1 + {self.first(name, field, index)}", np.zeros(looped.shape, np.int32)
        )
        expected = np.zeros(looped.shape, np.int32)
        for cell, near in pairs:
            expected[cell] = 1 + field.values.get(near, 0)
        np.testing.assert_array_equal(found, expected)

    def add_nearby(self):
        """A loop may or may not visit what it activates, so it must activate none of its own."""
        looped_name, looped = self.node("pointer", "bitmasked", "dynamic", "dense")
        name, field = self.field()
        inside, index, pairs = self.near_index(looped, field)
        before = looped.cells()
        for _, near in pairs:
            field.node.activate(near)
        if looped.cells() != before:
            self.for_rows(
                f"ti.activate({name}, [{row(len(field.offset))}])", [(0, near) for _, near in pairs]
            )
            return
        body = f"for I in ti.grouped({looped_name}):\n    if {inside}:\n        "
        self.call(f"{body}{name}[{index}] += {self.value(field, '1')}", np.zeros(1))
        for _, near in pairs:
            field.add(near, 1)

    def copy(self):
        copies = pickle.loads(pickle.dumps([field.real for field in self.fields]))
        for field, made in zip(self.fields, copies, strict=True):
            np.testing.assert_array_equal(made.to_numpy(), field.as_array())
            made.fill([1, 1] if field.is_vector else 1)
            assert made.to_numpy().sum() == len(field.node.cells()) * (1 + field.is_vector)

    # ---- Comparing ----

    def compare(self):
        for field in self.fields:
            np.testing.assert_array_equal(field.real.to_numpy(), field.as_array())
        for k, node in enumerate(self.nodes):
            body = f"for I in ti.grouped(n{k}):\n    a[I] += 1"
            if node.kind in ("pointer", "bitmasked"):
                body += f"\nfor I in ti.grouped(a):\n    a[I] += ti.is_active(n{k}, I)"
            elif node.kind == "dynamic":
                position = node.axes.index(*node.sizes)
                body += f"\nfor I in ti.grouped(a):\n    a[I] += I[{position}] < ti.length(n{k}, I)"
            expected = np.zeros(node.shape, np.int32)
            for cell in node.cells():
                expected[cell] = 1 if node.kind == "dense" else 2
            np.testing.assert_array_equal(self.call(body, np.zeros_like(expected)), expected)


OPERATIONS = """store store add add from_python fill from_numpy activate deactivate deactivate
    deactivate_in_loop deactivate_all append append write_after_deactivating read_nearby read_nearby
    add_nearby""".split()


def run_sequence(seed, steps, copies=False):
    run = Run(seed)
    for name in ["store", *run.random.choices(OPERATIONS, k=steps), *["copy"] * copies]:
        print(name)  # pytest shows these after a failure.
        getattr(run, name)()
        run.compare()


@pytest.mark.cpu_only
@pytest.mark.parametrize("seed", seeds(range(6)))
def test_interpreted(seed):
    ti.init(interpret=True)
    run_sequence(seed, STEPS, copies=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", seeds(range(100, 103)))
def test_compiled(seed, request):
    run_sequence(seed, STEPS if request.config.getoption("arch") == "cpu" else 8)
