"""Runs kernel text as ordinary Python, one iteration after another, without treadle.

It relies on two habits of the generator: an integer local is only assigned floats, or integers of
its own type, and both arms of a conditional expression have one type.
"""

import ast
import functools
import itertools
import operator
from types import SimpleNamespace

import numpy as np

from . import program as program_module
from .scalars import FUNCTIONS, I32, I64, TYPES, maximum, minimum, round_to_even
from .vectors import Vector, copied, on_each, struct_type, vector_type

UPDATES = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": on_each(minimum),
    "max": on_each(maximum),
}
TEMPLATE = "passed by reference"


class Array:
    """Works in place on a NumPy view, so arguments that overlap there overlap here."""

    def __init__(self, view, array, clamps):
        self.view, self.clamps = view, clamps
        self.kind = TYPES.get(array.type, bool)
        self.offset = array.field.offset if array.field else 0
        self.extents = view.shape[: len(array.shape)]
        self.has_vectors = bool(array.element)

    def _checked(self, key):
        key = () if key is None else key if type(key) in (tuple, Vector) else (key,)
        key = [int(index) - self.offset for index in key]
        if self.clamps:
            return tuple(max(min(i, size - 1), 0) for i, size in zip(key, self.extents))
        if key and not 0 <= min(key) <= max(key) < 2**31:
            raise IndexError(key)
        return tuple(key)

    def __getitem__(self, key):
        if not self.has_vectors:
            return self.kind(self.view.item(self._checked(key)))
        items = np.frompyfunc(self.kind, 1, 1)(self.view[self._checked(key)])
        return Vector(items, functools.partial(self.__setitem__, key))

    def __setitem__(self, key, value):
        if self.has_vectors:
            self.view[self._checked(key)] = on_each(lambda x: x.real)(value).items
        else:
            self.view[self._checked(key)] = self.kind.of(value).real

    def __iter__(self):
        return ndrange(*self.extents)


class StructField(SimpleNamespace):
    def __getitem__(self, key):
        return StructElement(self, key)


class StructElement:
    def __init__(self, field, key):
        vars(self).update(_field=field, _key=key)

    def __getattr__(self, member):
        return getattr(self._field, member)[self._key]

    def __setattr__(self, member, value):
        getattr(self._field, member)[self._key] = value


def typed_range(*bounds):
    wide = any(getattr(bound, "rank", 0) > I32.rank for bound in bounds)
    return map(I64 if wide else I32, range(*bounds))


def ndrange(*axes):
    ranges = [typed_range(*axis) if type(axis) is tuple else typed_range(axis) for axis in axes]
    return itertools.product(*ranges) if len(ranges) > 1 else ranges[0]


def grouped(indices):
    return (Vector(list(index) if type(index) is tuple else [index]) for index in indices)


def update(name, owner, key, term):
    get, put = (getattr, setattr) if type(key) is str else (operator.getitem, operator.setitem)
    old = copied(get(owner, key))
    put(owner, key, UPDATES[name](old, term))
    return old


def func(function):
    names = function.__code__.co_varnames
    shared = [function.__annotations__.get(name) is TEMPLATE for name in names]
    return lambda *values, **named: function(
        *(value if is_shared else copied(value) for value, is_shared in zip(values, shared)),
        **named,
    )


class SpellOutPlaces(ast.NodeTransformer):
    """Python cannot pass a place to a function, and its assignment does not copy."""

    def visit_Call(self, call):
        self.generic_visit(call)
        found = isinstance(call.func, ast.Attribute) and call.func.attr.startswith("atomic_")
        if not found:
            return call
        name, place, term = call.func.attr.removeprefix("atomic_"), *call.args
        if isinstance(place, ast.Name):
            text = (
                f"({place.id}, {place.id} := UPDATES[{name!r}]({place.id}, {ast.unparse(term)}))[0]"
            )
            return ast.parse(text, mode="eval").body
        key = place.slice if isinstance(place, ast.Subscript) else ast.Constant(place.attr)
        return ast.Call(ast.Name("update"), [ast.Constant(name), place.value, key, term], [])

    def visit_Assign(self, assign):
        self.generic_visit(assign)
        assign.value = ast.Call(ast.Name("copied"), [assign.value], [])
        return assign


def converter(type_or_maker):
    return getattr(type_or_maker, "of", type_or_maker)


LANGUAGE = SimpleNamespace(
    **TYPES,
    **{name: on_each(function) for name, function in FUNCTIONS.items()},
    u1=bool,
    kernel=lambda function: function,
    func=func,
    static=lambda value: value,
    template=lambda: TEMPLATE,
    loop_config=lambda **_: None,
    ndrange=ndrange,
    grouped=grouped,
    Vector=Vector,
    Matrix=SimpleNamespace(rows=Vector),
    math=SimpleNamespace(clamp=lambda x, low, high: maximum(low, minimum(high, x))),
    types=SimpleNamespace(
        ndarray=lambda *_: TEMPLATE,
        vector=vector_type,
        matrix=vector_type,
        struct=lambda **members: struct_type(**{n: converter(t) for n, t in members.items()}),
    ),
)


def reference_for(program):
    """A function to call in place of the program's kernel, with an array for each field."""

    def scratch(kind, shape):
        array = program_module.Array("scratch", kind.__name__, shape)
        return Array(np.zeros([int(size) for size in shape], kind.dtype), array, program.clamps)

    names = {"ti": SimpleNamespace(**vars(LANGUAGE), scratch=scratch), "range": typed_range}
    names |= {"UPDATES": UPDATES, "update": update, "copied": copied}
    names["round"] = on_each(round_to_even)
    exec(ast.unparse(SpellOutPlaces().visit(ast.parse(program.text))), names)
    kernel = names["kernel"]

    def call(**arguments):
        typed = {}
        for array in program.arrays:
            record = array.field and array.field.record
            home = vars(typed.setdefault(record, StructField())) if record else typed
            home |= {n: Array(arguments.pop(n), array, program.clamps) for n in array.names}
        typed |= {name: kernel.__annotations__[name](value) for name, value in arguments.items()}
        with np.errstate(all="ignore"):
            result = kernel(**typed)
        return None if result is None else result.real

    return call
