"""Random values and layouts for a generated program's parameters."""

import math

import numpy as np

from .fields import as_fields
from .guarded import LAYOUTS, Guarded
from .scalars import TYPES

EDGES = [2.0**bits + step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, -0.5, 0)]
WILD = [0.0, 0.1, 0.5, 0.49999997, 1.5, 2.5, 3.0, 1e-30, 1e30, math.inf, math.nan, *EDGES]


def random_numbers(rng, type_name, shape):
    dtype = TYPES[type_name].dtype
    if dtype.kind == "f":
        return np.asarray(rng.integers(-16, 17, shape) / 4, dtype)
    info = np.iinfo(dtype)
    small = np.asarray(rng.integers(-4 if info.min else 0, 9, shape), dtype)
    anything = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    edges = rng.choice(np.array([info.min, info.max, info.max // 2 + 1], dtype), shape)
    draw = rng.random(shape) * rng.choice([0.5, 1, 3])
    return np.where(draw < 0.7, small, np.where(draw < 0.85, edges, anything))


def random_indices(rng, content, shape, sizes):
    relation, extent = content.split(" ", 1)
    limit = eval(extent, {}, sizes)
    values = rng.integers(0, max(limit, 1), shape)
    if relation == "about" and values.size and rng.random() < 0.4:
        values[rng.choice([0, -1, len(values) // 2])] = rng.choice([-1, limit, 2**30])
    return values


def random_contents(rng, array, shape, sizes):
    if array.content == "plain":
        return random_numbers(rng, array.type, shape)
    if array.content == "wild":
        values = rng.choice(WILD, shape) * rng.choice([-1, 1], shape)
    elif array.content == "events":
        values = rng.random(shape) < rng.choice([0, 0.02, 0.1, 0.5, 1])
    elif array.content == "permutation":
        values = rng.permutation(shape[0])
    elif array.content == "offsets":
        values = np.cumsum(rng.integers(0, 5, shape) * rng.integers(0, 2, shape))
    else:
        values = random_indices(rng, array.content, shape, sizes)
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(bool if array.type == "u1" else TYPES[array.type].dtype)


class Arguments:
    """One call's inputs, of which `fresh` makes any number of copies."""

    def __init__(self, program, sizes, layouts, rng):
        self.scalars = sizes | {
            name: random_numbers(rng, kind, ()).item() for name, kind in program.scalars.items()
        }
        self.scalars |= {
            name: random_numbers(rng, *vector).tolist() for name, vector in program.vectors.items()
        }
        self.arrays = []
        for array, layout in zip(program.arrays, layouts):
            shape = [eval(extent, {}, sizes) for extent in array.shape]
            if array.twin == "shifted":
                shape[-1] += 1
            values = random_contents(rng, array, (*shape, *array.element), sizes)
            self.arrays.append((array, values, layout, rng.random() < 0.7))

    def fresh(self):
        """The keyword arguments of a kernel's call, and the memory behind each array."""
        keywords, memory = self.fresh_arrays()
        as_fields([array for array, *_ in self.arrays if array.field], keywords, memory)
        return keywords, memory

    def fresh_arrays(self):
        """The same, with an array in the place of each field."""
        keywords, memory = dict(self.scalars), {}
        for array, values, layout, at_end in self.arrays:
            memory[array.name] = Guarded(values, layout, at_end)
            views = [memory[array.name].view] * 2
            if array.twin == "reversed":
                views[1] = views[0][::-1]
            elif array.twin == "shifted":
                views = [views[0][..., 1:], views[0][..., :-1]]
            keywords |= zip(array.names, views)
        return keywords, memory


def random_layouts(program, rng):
    style = rng.choice(["dense", "dense", "dense", "fortran", "mixed", "mixed"])
    return [rng.choice(LAYOUTS) if style == "mixed" else style for _ in program.arrays]
