"""Tensors: inputs, and formulas for each element of a result."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .. import types
from ._expr import Expr, Var, as_expr, data_type, index, node

AXIS_NAMES = "ijkabcdefghlmnopqrstuvwxyz"
_unnamed = itertools.count()


def as_shape(shape: Any) -> tuple[Expr, ...]:
    extents = tuple(
        index(each, "a shape") for each in (shape if isinstance(shape, Iterable) else [shape])
    )
    if len(extents) >= types.MAX_RANK:
        raise ValueError(f"a tensor can have at most {types.MAX_RANK - 1} axes")
    for each in extents:
        if each.op == "constant" and each.value < 0:
            raise ValueError(f"the shape {extents} has a negative extent")
        if each.op != "constant" and (not each.is_index or any(var.bounds for var in each.free)):
            raise TypeError(f"a shape is made of integers and sizes such as Var('n'), not {each}")
    return extents


def walk(root: Expr) -> Iterator[Expr]:
    """Each part once, the whole before its operands. A formula may be too deep to recurse into."""
    seen, waiting = set(), [root]
    while waiting:
        expr = waiting.pop()
        if expr not in seen:
            seen.add(expr)
            yield expr
            waiting += reversed((*expr.operands, *bounds_in(expr)))


def bounds_in(expr: Expr) -> list[Expr]:
    return [each for axis in expr.value.axes for each in axis.bounds] if expr.op == "reduce" else []


class Tensor:
    """Calling it, or subscripting it, gives an element."""

    _made = itertools.count()

    def __init__(
        self,
        name: str,
        shape: tuple[Expr, ...],
        dtype: types.DataType,
        indices: Sequence[Var] = (),
        body: Expr | None = None,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a tensor's name must be a string, not {name!r}")
        self.name, self.shape, self.type = name or f"tensor_{next(_unnamed)}", shape, dtype
        self.indices, self.body = tuple(indices), body
        self.age = next(self._made)

    @property
    def dtype(self) -> str:
        return self.type.dtype.name

    def __repr__(self) -> str:
        return f"<tensor {self.name}: {self.dtype}{list(self.shape)}>"

    def __call__(self, *indices: Any) -> Expr:
        if len(indices) == 1 and isinstance(indices[0], list | tuple):
            indices = tuple(indices[0])
        if len(indices) != len(self.shape):
            raise IndexError(f"{self} needs {len(self.shape)} indices, but got {len(indices)}")
        return node("load", self.type, *(index(each, "an index") for each in indices), value=self)

    __getitem__ = __call__
    __iter__ = None  # Else Python would try each index in turn, for ever.

    def to_tensor(self) -> "Tensor":
        return self

    tensor = to_tensor


class Placeholder(Tensor):
    """An input."""

    def __init__(self, dtype: Any, name: str, shape: Any) -> None:
        super().__init__(name, as_shape(shape), data_type(dtype))


def compute(domain: Any, fn: Callable[[list[Var]], Any], name: str = "") -> Tensor:
    """The tensor with the shape `domain` whose element at the indices `v` is `fn(v)`."""
    shape = as_shape(domain)
    indices = [Var(extent, letter) for extent, letter in zip(shape, AXIS_NAMES, strict=False)]
    body = as_expr(fn(list(indices)))
    if strays := sorted(each.name for each in body.free - set(indices) if each.bounds):
        raise ValueError(
            f"the axis '{strays[0]}' is neither reduced over nor an index of '{name or body}'"
        )
    reduced = {axis.name for each in walk(body) if each.op == "reduce" for axis in each.value.axes}
    letters = (each for each in AXIS_NAMES if each not in reduced)
    for var in indices:
        var.name = next(letters, var.name)
    return Tensor(name, shape, body.type, indices, body)
