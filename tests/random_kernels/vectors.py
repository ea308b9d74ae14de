"""The kernel language's vectors, matrices and structs, in plain Python."""

import functools
import operator
from types import SimpleNamespace

import numpy as np

from .scalars import maximum, minimum

SWIZZLE = "xyzw"


def as_items(value):
    """A NumPy array of objects. NumPy only arranges them; the arithmetic is their own."""
    if isinstance(value, Vector):
        return value.items
    if isinstance(value, list):
        return np.stack([as_items(item) for item in value])
    items = np.empty((), object)
    items[()] = value
    return items


def as_value(items):
    return Vector(items) if isinstance(items, np.ndarray) else items


def on_each(function):
    """Makes a function of scalars work on each component, and repeat a scalar."""

    def apply(*values):
        if not any(isinstance(value, Vector) for value in values):
            return function(*values)
        return Vector(np.frompyfunc(function, len(values), 1)(*map(as_items, values)))

    return apply


class Vector:
    """A vector or a matrix. That of an array's element has `on_change`, to write it back."""

    __array_ufunc__ = None

    def __init__(self, items, on_change=None):
        vars(self).update(items=as_items(items) if isinstance(items, list) else items)
        vars(self).update(on_change=on_change)

    def _key(self, key):
        key = key if type(key) is tuple else (key,)
        return tuple(part if isinstance(part, slice | list) else int(part) for part in key)

    def __getitem__(self, key):
        return as_value(self.items[self._key(key)])

    def __setitem__(self, key, value):
        self.items[self._key(key)] = value.items if isinstance(value, Vector) else value
        if self.on_change:
            self.on_change(self)

    def _swizzle(self, letters):
        places = [SWIZZLE.index(letter) for letter in letters]
        return places if len(places) > 1 else places[0]

    def __getattr__(self, letters):
        if letters.strip(SWIZZLE):
            raise AttributeError(letters)
        return self[self._swizzle(letters)]

    def __setattr__(self, letters, value):
        self[self._swizzle(letters)] = value

    def __matmul__(self, other):
        columns = [self[:, k] for k in range(self.items.shape[1])]
        product = operator.mul if other.items.ndim == 1 else Vector.outer_product
        return functools.reduce(operator.add, map(product, columns, other))

    def _reduced(self, function):
        return functools.reduce(function, self.items.flat)

    sum = functools.partialmethod(_reduced, operator.add)
    min = functools.partialmethod(_reduced, minimum)
    max = functools.partialmethod(_reduced, maximum)
    any = functools.partialmethod(_reduced, operator.or_)
    all = functools.partialmethod(_reduced, operator.and_)

    def dot(self, other):
        return (self * other).sum()

    def norm_sqr(self):
        return self.dot(self)

    def trace(self):
        return Vector(self.items.diagonal()).sum()

    def determinant(self):
        return self[0, 0] * self[1, 1] - self[0, 1] * self[1, 0]

    def transpose(self):
        return Vector(self.items.T.copy())

    def outer_product(self, other):
        return Vector(self.items[:, None]) * other

    def cross(self, other):
        return self.yzx * other.zxy - self.zxy * other.yzx


def _install():
    for name in ("add", "sub", "mul", "mod", "and_", "or_", "xor"):
        function, name = on_each(getattr(operator, name)), name.rstrip("_")
        setattr(Vector, f"__{name}__", function)
        setattr(Vector, f"__r{name}__", lambda a, b, function=function: function(b, a))
    for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs"):
        setattr(Vector, f"__{name}__", on_each(getattr(operator, name)))


_install()


def copied(value):
    """Assignment copies, and so does passing an argument."""
    if isinstance(value, Vector):
        return Vector(value.items.copy())
    if isinstance(value, SimpleNamespace):
        return SimpleNamespace(**{name: copied(member) for name, member in vars(value).items()})
    return value


def vector_type(*facts):
    *shape, kind = facts
    return lambda value: on_each(kind.of)(Vector(np.broadcast_to(as_items(value), shape)))


def struct_type(**members):
    def make(**given):
        return SimpleNamespace(**{name: of(given.get(name, 0)) for name, of in members.items()})

    return make
