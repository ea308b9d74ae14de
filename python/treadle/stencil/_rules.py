"""What a list of assignments takes and gives, and the rules that it must keep."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.codegen.ast import AugmentedAssignment

from ._assignments import inputs_of
from ._field import Extent, Field, FieldType
from ._symbols import COUNTERS
from .sympyextensions.reduction import ReductionAssignment, ReductionOp


class KernelConstraintsError(ValueError):
    """The assignments do not make a kernel."""


def by_name(things: Any) -> list[Any]:
    return sorted(things, key=lambda thing: thing.name)


@dataclass
class Survey:
    read: set[Any] = field(default_factory=set)  # Field elements, as are those written.
    written: set[Any] = field(default_factory=set)
    free: set[Any] = field(default_factory=set)  # With counters and extents.
    defined: set[Any] = field(default_factory=set)
    reduced: dict[Any, ReductionOp] = field(default_factory=dict)

    @property
    def fields(self) -> list[Field]:
        return by_name({access.field for access in self.read | self.written})

    @property
    def swept(self) -> list[Field]:
        """The fields whose cells the kernel visits."""
        generic = [each for each in self.fields if each.field_type is FieldType.GENERIC]
        return generic or self.fields[:1]

    @property
    def scalars(self) -> list[Any]:
        return by_name(s for s in self.free if s not in COUNTERS and not isinstance(s, Extent))

    def note_inputs(self, symbols: set[Any]) -> None:
        accesses = {symbol for symbol in symbols if isinstance(symbol, Field.Access)}
        self.read |= accesses
        self.free |= symbols - accesses - self.defined

    def note_write(self, assignment: Any, allow_double_writes: bool) -> None:
        access = assignment.lhs
        is_update = isinstance(assignment, AugmentedAssignment)
        if access in self.written and not is_update and not allow_double_writes:
            raise KernelConstraintsError(f"{access} is written twice; set allow_double_writes")
        self.written.add(access)

    def note_definition(self, symbol: Any) -> None:
        if not isinstance(symbol, sp.Symbol) or symbol in COUNTERS or isinstance(symbol, Extent):
            raise KernelConstraintsError(f"{symbol} cannot be assigned")
        if symbol in self.defined:
            raise KernelConstraintsError(f"{symbol} is assigned twice")
        if symbol in self.free:
            raise KernelConstraintsError(f"{symbol} is used before it is assigned")
        self.defined.add(symbol)

    def note_reduction(self, symbol: Any, op: ReductionOp) -> None:
        op = ReductionOp.Add if op is ReductionOp.Sub else op
        if self.reduced.setdefault(symbol, op) is not op:
            raise KernelConstraintsError(f"{symbol} is the result of two kinds of reduction")

    def cells_interact(self) -> bool:
        """Whether an element that one cell writes may be read or written by another."""
        accesses = defaultdict(list)
        for access in self.read | self.written:
            accesses[access.field].append(access)
        return any(
            may_meet(write, other) for write in self.written for other in accesses[write.field]
        )


def may_meet(write: Any, other: Any) -> bool:
    if any((a - b).is_Integer and a != b for a, b in zip(write.index, other.index, strict=True)):
        return False
    is_fixed = all(offset.is_Integer for offset in write.offsets)
    is_absolute = write.is_absolute_access or other.is_absolute_access
    return is_absolute or not is_fixed or write.offsets != other.offsets


def check_names(found: Survey) -> None:
    """Two symbols that look alike are nearly always meant to be one."""
    seen: dict[str, Any] = {}
    for thing in (*found.fields, *found.scalars, *found.reduced, *found.defined):
        if thing.name not in seen:
            seen[thing.name] = thing
        elif thing in found.reduced and thing == seen[thing.name]:
            raise KernelConstraintsError(f"{thing} is reduced into, so it can have no other use")
        elif isinstance(thing, sp.Dummy) or isinstance(seen[thing.name], sp.Dummy):
            if thing not in found.defined:
                raise KernelConstraintsError(f"two parameters are named {thing.name!r}")
        elif not isinstance(seen[thing.name], Field) or thing not in found.defined:
            raise KernelConstraintsError(f"two unlike fields or symbols are named {thing.name!r}")


def check_shapes(found: Survey) -> None:
    if not found.fields:
        raise KernelConstraintsError("the assignments use no field, so there are no cells to visit")
    first, *others = found.swept
    for other in others:
        pairs = list(zip(first.spatial_shape, other.spatial_shape, strict=False))
        differ = any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
        if differ or first.spatial_dimensions != other.spatial_dimensions:
            raise KernelConstraintsError(f"{first!r} and {other!r} differ in their spatial shapes")
    for access in found.read | found.written:
        if not access.is_absolute_access and len(access.offsets) != first.spatial_dimensions:
            raise KernelConstraintsError(f"{access} has not the axes of {first!r}")
    names = {each.name for each in found.fields}
    for symbol in found.free:
        if symbol in COUNTERS[first.spatial_dimensions :]:
            raise KernelConstraintsError(f"{first!r} has no axis for {symbol}")
        if isinstance(symbol, Extent) and symbol.field_name not in names:
            raise KernelConstraintsError(f"only the shape of {symbol.field_name!r} is used")


def survey(assignments: list[Any], bounds: set[Any], allow_double_writes: bool) -> Survey:
    """`bounds` are the symbols that the loops need."""
    found = Survey()
    found.note_inputs(bounds)
    for each in assignments:
        found.note_inputs(inputs_of(each))
        if isinstance(each, ReductionAssignment):
            found.note_reduction(each.lhs, each.reduction_op)
        elif isinstance(each.lhs, Field.Access):
            found.note_write(each, allow_double_writes)
        else:
            found.note_definition(each.lhs)
    check_names(found)
    check_shapes(found)
    return found
