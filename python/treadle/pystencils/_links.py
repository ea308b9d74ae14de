"""Cheap addresses for the kernels that run over an index list, as boundary conditions do.

    f[x + cx[d], y + cy[d], inverse[d]] = f[x, y, d]
=>  if 1 <= x < 33 and 1 <= y < 33 and 0 <= d < 9:
        cell = x + 34 * y
        f[cell + offsets[d]] = f[cell + offsets_1[d]]
    else: the same, with a check for each axis

An array of fixed shape is passed with one axis, and what the tables add to an index is worked out
here. Checking and multiplying each axis of each access would take twice as long as the rest.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from pystencils.backend.ast import expressions as tree
from pystencils.backend.ast.analysis import collect_undefined_symbols

from ._arrays import FieldArray

MOST_DIRECTIONS = 256

# A plain function, as only that can raise an IndexError.
WITHIN = """\
def within(index, extent, axis, name):
    if not 0 <= index < extent:
        raise IndexError(f"index {index} is out of range for axis {axis} of '{name}', whose extent is {extent}")
    return ti.i32(index)
"""  # noqa: E501


class Interior:
    """The entries of a list for which some accesses are sure to be in range.

    `known` has the locals that may choose a direction, and `table_of` gives a constant table.
    """

    def __init__(
        self, positions: tuple[Any, ...], known: set[Any], table_of: Callable[[Any], Any]
    ) -> None:
        self.positions, self.known, self.table_of = positions, known - set(positions), table_of
        self.ranges: dict[Any, range] = {}  # Of the positions and the directions.
        self.offsets: dict[int, tuple[Any, list[int]]] = {}  # By the id of an access.

    def add(self, access: Any, array: FieldArray) -> None:
        """Does nothing unless the access is at the cell, plus what one direction decides."""
        count = len(self.positions)
        for index, position in zip(access.index, self.positions, strict=False):
            if not isinstance(index, tree.PsAdd) or symbol_of(index.operand1) is not position:
                return
        parts = [each.operand2 for each in access.index[:count]] + access.index[count:]
        needs = set().union(*map(collect_undefined_symbols, parts))
        directions = [each for each in needs if self.table_of(each) is None]
        if len(directions) > 1 or not self.known.issuperset(directions):
            return
        direction = directions[0] if directions else None
        shape, strides = array.fixed_layout()
        tried = (self.steps(parts, direction, d, shape) for d in range(MOST_DIRECTIONS))
        steps = list(itertools.takewhile(bool, tried if direction else [next(tried)]))
        if not steps:
            return
        for axis, position in enumerate(self.positions):
            along = [0, *(each[axis] for each in steps)]
            self.limit(position, -min(along), shape[axis] - max(along))
        if direction:
            self.limit(direction, 0, len(steps))
        self.offsets[id(access)] = direction, [int(np.dot(each, strides)) for each in steps]

    def limit(self, symbol: Any, begin: int, end: int) -> None:
        old = self.ranges.get(symbol, range(begin, end))
        self.ranges[symbol] = range(max(begin, old.start), min(end, old.stop))

    def distance(self, symbol: Any, name: str) -> str:
        """From the start of its range, and unsigned, so that one comparison tests both ends."""
        kind, start = f"ti.u{max(symbol.dtype.width, 32)}", self.ranges[symbol].start
        return f"{kind}({name}) - {kind}({start})" if start else f"{kind}({name})"

    def test(self, symbol: Any, name: str) -> str:
        return f"{self.distance(symbol, name)} < {len(self.ranges[symbol])}"

    def cell(self, names: list[str], strides: tuple[int, ...]) -> str:
        """Its index along the one axis, in a form whose range the compiler knows from the tests."""
        axes = list(zip(self.positions, names, strides, strict=False))
        terms = [f"({self.distance(symbol, name)}) * {stride}" for symbol, name, stride in axes]
        corner = sum(self.ranges[symbol].start * stride for symbol, _, stride in axes)
        return f"ti.i32({' + '.join(terms)}) + {corner}"

    def steps(self, parts: list[Any], direction: Any, d: int, shape: tuple[int, ...]) -> list[int]:
        """Along each axis, for one direction. There are none if that is not a valid one."""
        try:
            values = [self.evaluate(each, direction, d) for each in parts]
        except LookupError:
            return []
        lengths = itertools.zip_longest(values, shape, fillvalue=1)
        for axis, (value, length) in enumerate(lengths):
            if not (-length if axis < len(self.positions) else -1) < value < length:
                return []
        return values[: len(shape)]

    def evaluate(self, node: Any, direction: Any, d: int) -> int:
        """Raises LookupError for anything but arithmetic on tables that does not wrap."""
        match node:
            case tree.PsConstantExpr(constant):
                value = int(constant.value)
            case tree.PsSymbolExpr(symbol) if symbol is direction:
                value = d
            case tree.PsSubscript(table, indices) if self.table_of(symbol_of(table)) is not None:
                at = tuple(self.evaluate(each, direction, d) for each in indices)
                if min(at) < 0:
                    raise IndexError
                value = int(self.table_of(table.symbol)[at])
            case tree.PsAdd() | tree.PsSub() | tree.PsMul() | tree.PsNeg():
                operands = (self.evaluate(each, direction, d) for each in node.children)
                value = node.python_operator(*operands)
            case _:
                raise LookupError
        limits = np.iinfo(node.dtype.numpy_dtype)
        if not limits.min <= value <= limits.max:
            raise LookupError
        return value


def symbol_of(node: Any) -> Any:
    return node.symbol if isinstance(node, tree.PsSymbolExpr) else None
