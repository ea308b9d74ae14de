"""Runs kernel text as ordinary Python, one iteration after another, without treadle.

It relies on two habits of the generator: a local is only assigned values of its own type, and
both arms of a conditional expression have one type.
"""

import ast
import itertools
import operator
from types import SimpleNamespace

import numpy as np

from .scalars import FUNCTIONS, I32, I64, TYPES, maximum, minimum

UPDATES = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": minimum,
    "max": maximum,
}


class Array:
    """Works in place on a NumPy view, so arguments that overlap there overlap here."""

    def __init__(self, view):
        self.view = view
        self.kind = TYPES[f"{view.dtype.kind}{8 * view.itemsize}"]
        self.shape = tuple(map(I32, view.shape))

    def _checked(self, key):
        key = () if key is None else tuple(map(int, key)) if type(key) is tuple else (int(key),)
        if key and not 0 <= min(key) <= max(key) < 2**31:
            raise IndexError(key)
        return key

    def __getitem__(self, key):
        return self.kind(self.view.item(self._checked(key)))

    def __setitem__(self, key, value):
        self.view[self._checked(key)] = self.kind.of(value).real

    def __iter__(self):
        return ndrange(*self.shape)

    def update(self, name, key, term):
        old = self[key]
        self[key] = UPDATES[name](old, self.kind.of(term))
        return old


class ClampedArray(Array):
    def _checked(self, key):
        key = () if key is None else key if type(key) is tuple else (key,)
        return tuple(max(min(int(i), size - 1), 0) for i, size in zip(key, self.view.shape))


def typed_range(*bounds):
    wide = any(getattr(bound, "rank", 0) > I32.rank for bound in bounds)
    return map(I64 if wide else I32, range(*bounds))


def ndrange(*axes):
    ranges = [typed_range(*axis) if type(axis) is tuple else typed_range(axis) for axis in axes]
    return itertools.product(*ranges) if len(ranges) > 1 else ranges[0]


class SpellOutAtomics(ast.NodeTransformer):
    """Python cannot pass a place to a function."""

    def visit_Call(self, call):
        self.generic_visit(call)
        _, found, name = ast.unparse(call.func).partition("ti.atomic_")
        if not found:
            return call
        place, term = call.args[0], ast.unparse(call.args[1])
        if isinstance(place, ast.Name):
            text = f"({place.id}, {place.id} := UPDATES[{name!r}]({place.id}, {term}))[0]"
        else:
            text = f"{place.value.id}.update({name!r}, ({ast.unparse(place.slice)}), {term})"
        return ast.parse(text, mode="eval").body


def language(clamps):
    return SimpleNamespace(
        **TYPES,
        **FUNCTIONS,
        kernel=lambda function: function,
        func=lambda function: function,
        static=lambda value: value,
        loop_config=lambda **_: None,
        ndrange=ndrange,
        types=SimpleNamespace(ndarray=lambda: ClampedArray if clamps else Array),
    )


def reference_for(program):
    """A function to call in place of the program's kernel, which is named `kernel`."""
    names = {"ti": language(program.clamps), "range": typed_range, "UPDATES": UPDATES}
    exec(ast.unparse(SpellOutAtomics().visit(ast.parse(program.text))), names)
    kernel = names["kernel"]

    def call(**arguments):
        typed = {name: kernel.__annotations__[name](value) for name, value in arguments.items()}
        with np.errstate(all="ignore"):
            kernel(**typed)

    return call
