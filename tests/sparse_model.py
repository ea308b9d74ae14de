"""Random sparse trees, each beside a model of it in plain dicts and sets."""

import itertools
import math

import numpy as np

import treadle as ti

MOST_CELLS = 3000


class Node:
    """A cell is a tuple of indices along `axes`."""

    def __init__(self, kind, parent, sizes, snode):
        self.kind, self.parent, self.sizes, self.snode = kind, parent, sizes, snode
        above = parent.extents if parent else {}
        self.extents = {a: above.get(a, 1) * sizes.get(a, 1) for a in sorted({*above, *sizes})}
        self.axes, self.shape = list(self.extents), tuple(self.extents.values())
        self.children, self.fields = [], []
        self.active, self.lengths = set(), {}
        if parent:
            parent.children.append(self)

    def up(self, cell):
        own = dict(zip(self.axes, cell, strict=True))
        return tuple(own[a] // self.sizes.get(a, 1) for a in self.parent.axes)

    def inside(self, cell):
        """Its cells within one of its parent's."""
        above = dict(zip(self.parent.axes, cell, strict=True))
        starts = [(above.get(a, 0) * self.sizes.get(a, 1), self.sizes.get(a, 1)) for a in self.axes]
        return itertools.product(*(range(start, start + size) for start, size in starts))

    def position(self, cell):
        return cell[self.axes.index(*self.sizes)]

    def is_sparse(self):
        return self.kind != "dense" or bool(self.parent and self.parent.is_sparse())

    def is_active(self, cell):
        if self.kind == "dense":
            return not self.parent or self.parent.is_active(self.up(cell))
        if self.kind == "dynamic":
            return self.position(cell) < self.lengths.get(self.up(cell), 0)
        return cell in self.active

    def cells(self):
        return [cell for cell in np.ndindex(self.shape) if self.is_active(cell)]

    def activate(self, cell):
        if self.kind == "dynamic":
            owner = self.up(cell)
            self.lengths[owner] = max(self.lengths.get(owner, 0), self.position(cell) + 1)
        self.active.add(cell)
        if self.parent:
            self.parent.activate(self.up(cell))

    def deactivate(self, cell):
        self.active.discard(cell)
        for field in self.fields:
            field.values.pop(cell, None)
        for child in self.children:
            child.deactivate_within(cell)

    def deactivate_within(self, owner):
        self.lengths.pop(owner, None)
        for cell in self.inside(owner):
            self.deactivate(cell)

    def deactivate_all(self):
        if self.kind == "dense":
            for child in self.children:
                child.deactivate_all()
            return
        for owner in np.ndindex(self.parent.shape):
            self.deactivate_within(owner)

    def subtree(self):
        return [self, *(each for child in self.children for each in child.subtree())]


class Field:
    """Of small whole numbers. A vector holds v and 2 * v."""

    def __init__(self, node, random):
        self.node, self.values = node, {}
        self.is_vector = random.random() < 0.3
        dtype = random.choice([ti.i32, ti.i32, ti.f32, ti.f64, ti.i64])
        self.real = ti.Vector.field(2, dtype) if self.is_vector else ti.field(dtype)
        is_shifted = random.random() < 0.3
        self.offset = tuple(random.randint(-9, 9) * is_shifted for _ in node.axes)
        node.snode.place(self.real, offset=self.offset)
        node.fields.append(self)

    def write(self, cell, value):
        self.node.activate(cell)
        self.values[cell] = value

    def add(self, cell, value):
        self.write(cell, self.values.get(cell, 0) + value)

    def shifted(self, cell):
        return tuple(map(sum, zip(cell, self.offset, strict=True)))

    def as_array(self):
        array = np.zeros(self.node.shape)
        for cell, value in self.values.items():
            array[cell] = value
        return np.stack([array, 2 * array], -1) if self.is_vector else array


def add_node(parent, random):
    kind = random.choice(["pointer", "pointer", "bitmasked", "dense", "dense", "dynamic"])
    room = MOST_CELLS // math.prod(parent.shape)
    free = [axis for axis in range(4) if axis not in parent.axes]
    if kind == "dynamic" and free and room >= 3:
        sizes = {random.choice(free): random.randint(3, min(room, 12))}
        snode = parent.snode.dynamic([*sizes], *sizes.values(), random.choice([None, 1, 2, 4]))
        return Node(kind, parent, sizes, snode)
    kind = "pointer" if kind == "dynamic" else kind
    sizes = {}
    for axis in random.sample(range(3), random.choice([1, 2, 2, 3])):
        sizes[axis] = min(random.choice([1, 2, 2, 3, 4, 4, 8]), max(room, 1))
        room //= sizes[axis]
    return Node(kind, parent, sizes, getattr(parent.snode, kind)([*sizes], [*sizes.values()]))


def random_tree(random):
    """Gives its root, its levels and its fields."""
    root = Node("dense", None, {}, ti.FieldsBuilder())
    nodes = [root]
    while len(nodes) < 3 or not nodes[-1].is_sparse() or random.random() < 0.5 * (len(nodes) < 6):
        parent = nodes[-1] if random.random() < 0.8 else random.choice(nodes)
        nodes.append(add_node(parent, random))
    sparse = [node for node in nodes if node.is_sparse()]
    placed = [node for node in sparse if not node.children or random.random() < 0.3]
    return root, sparse, [Field(node, random) for node in placed]
