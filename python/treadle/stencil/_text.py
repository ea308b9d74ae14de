"""The text of a kernel: its parameters, the checks of their shapes, the loops and their body."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.codegen.ast import AugmentedAssignment

from ._assignments import inputs_of
from ._division import FloorQuotient, deciding_places, with_exact_division
from ._field import Field
from ._printer import Printer
from ._rules import KernelConstraintsError, Survey
from ._space import Axis
from ._symbols import COUNTERS, TypedSymbol
from .sympyextensions.reduction import ReductionAssignment, ReductionOp

INDENT = "    "


def parameter_list(found: Survey, printer: Printer) -> list[str]:
    ranks = {each: each.ndim for each in found.fields} | dict.fromkeys(found.reduced, 1)
    arrays = [
        f"{printer.names[each]}: ti.types.ndarray({printer.type_of(each)}, ndim={rank})"
        for each, rank in ranks.items()
    ]
    return arrays + [f"{printer.names[each]}: {printer.type_of(each)}" for each in found.scalars]


def shape_checks(found: Survey, printer: Printer) -> Iterator[str]:
    first = found.swept[0]
    for field in found.fields:
        name = printer.names[field]
        for axis, length in enumerate(field.shape):
            actual = f"{name}.shape[{axis}]"
            wanted = [str(length)] if isinstance(length, int) else []
            if field in found.swept[1:] and axis < field.spatial_dimensions:
                wanted.append(f"{printer.names[first]}.shape[{axis}]")
            for each in wanted:
                message = f"axis {axis} of '{name}' has length {{{actual}}}, not {{{each}}}"
                yield f'assert {actual} == {each}, f"{message}"'


def loops(axes: list[Axis], printer: Printer) -> list[str]:
    """One line for each depth. The outer axes that are plain ranges make one loop."""
    plain = 0
    while plain < len(axes) and axes[plain].step == 1 and axes[plain].needs.isdisjoint(COUNTERS):
        plain += 1
    counters = [printer.names[axis.counter] for axis in axes]
    bounds = [f"{printer.index(axis.begin)}, {printer.index(axis.end)}" for axis in axes]
    ranges = ", ".join(f"({each})" for each in bounds[:plain])
    lines = [f"for {', '.join(counters[:plain])} in ti.ndrange({ranges}):"] if plain else []
    for k in range(plain, len(axes)):
        lines.append(f"for {counters[k]} in range({bounds[k]}, {printer.index(axes[k].step)}):")
    return lines


def runs_of(assignments: list[Any]) -> Iterator[list[Any]]:
    """Cuts the list wherever an element is read that may have changed since the last cut.

    To SymPy an element is a symbol, whose value never changes.
    """
    run: list[Any] = []
    written: dict[Field, set[Any]] = {}
    for each in assignments:
        reads = [s for s in inputs_of(each) if isinstance(s, Field.Access) and s.field in written]
        if any(may_be_same(read, write) for read in reads for write in written[read.field]):
            yield run
            run, written = [], {}
        run.append(each)
        if isinstance(each.lhs, Field.Access):
            written.setdefault(each.lhs.field, set()).add(each.lhs)
    yield run


def may_be_same(a: Any, b: Any) -> bool:
    is_known = not (a.is_indirect or b.is_indirect) and a.is_absolute_access == b.is_absolute_access
    return bool(a == b or not is_known)


class Body:
    """The statements for one cell, with each common subexpression just before its first use."""

    def __init__(self, printer: Printer, found: Survey, deciding: set[Any]) -> None:
        self.printer, self.deciding = printer, deciding
        self.shared: dict[Any, Any] = {}
        self.sources: dict[Any, set[Field]] = {}  # Of the shared values that are up to date.
        self.lines: list[str] = []
        # An index that may be out of range must stay under the condition that guards it.
        self.guarded = [a for a in found.read if a.is_indirect or a.is_absolute_access]

    def add_run(self, run: list[Any]) -> None:
        symbols = iter(lambda: sp.Dummy("xi"), None)
        values = list(map(self.value_of, run))
        # A division of integers, too, must stay under the condition that keeps it from zero.
        divisions = sp.Tuple(*values).atoms(sp.Mod, FloorQuotient)
        divisors = [s for each in divisions for s in each.args[1].free_symbols]
        shared, values = sp.cse(values, symbols, order="none", ignore=self.guarded + divisors)
        self.shared, self.sources = dict(shared), {}
        for assignment, value in zip(run, values, strict=True):
            self.define_inputs(value)
            self.lines.append(self.statement(assignment, value))
            if isinstance(assignment.lhs, Field.Access):
                self.forget_other_fields(assignment.lhs.field)

    def forget_other_fields(self, written: Field) -> None:
        """A call may pass one array for two fields. If it does not, the compiler shares again."""
        self.sources = {s: fields for s, fields in self.sources.items() if fields <= {written}}

    def value_of(self, assignment: Any) -> Any:
        """A plain symbol takes the type of its value, which those after it need to know."""
        decides = assignment.lhs in self.deciding
        value = with_exact_division(assignment.rhs, self.printer.is_integer, decides)
        if not isinstance(assignment.lhs, TypedSymbol) and value.free_symbols:
            self.printer.integers[assignment.lhs] = self.printer.is_integer(value)
        return value

    def define_inputs(self, expr: Any) -> set[Field]:
        """Returns the fields that the expression reads, itself or through shared values."""
        fields: set[Field] = set()
        for part in sp.preorder_traversal(expr):
            if isinstance(part, Field.Access):
                fields.add(part.field)
            elif part.is_Dummy and part in self.shared:
                if part not in self.sources:
                    self.sources[part] = self.define_inputs(self.shared[part])
                    self.define_shared(part, self.shared[part])
                fields |= self.sources[part]
        return fields

    def define_shared(self, symbol: Any, value: Any) -> None:
        printer = self.printer
        text = printer.doprint(value)
        printer.integers[symbol] = printer.is_integer(value)
        self.note_if_uniform(symbol, value)
        if value.free_symbols:
            self.lines.append(f"{printer.names[symbol]} = {text}")
        else:  # A local would have a type of its own, and might widen what it meets.
            printer.names.given[symbol] = f"({text})"

    def note_if_uniform(self, symbol: Any, value: Any) -> None:
        if value.free_symbols <= self.printer.uniform:
            self.printer.uniform.add(symbol)

    def statement(self, assignment: Any, value: Any) -> str:
        printer, lhs = self.printer, assignment.lhs
        if not isinstance(value, sp.Expr | sp.logic.boolalg.Boolean):
            raise KernelConstraintsError(f"{lhs} is assigned {value}, which is not a number")
        place, text = printer.place(lhs), printer.doprint(value)
        if isinstance(assignment, ReductionAssignment):
            op, term = assignment.reduction_op, f"{printer.type_of(lhs)}({text})"
            if op in (ReductionOp.Min, ReductionOp.Max):
                return f"ti.atomic_{op.value}({place}[0], {term})"
            return f"{place}[0] {assignment.op} {term}"
        if isinstance(assignment, AugmentedAssignment):
            return f"{place} = {printer.doprint(lhs)} {assignment.binop} ({text})"
        if isinstance(lhs, Field.Access):
            return f"{place} = {text}"
        is_typed = lhs not in printer.integers and (
            isinstance(lhs, TypedSymbol) or printer.is_integer(value)
        )
        self.note_if_uniform(lhs, value)
        return f"{place}: {printer.type_of(lhs)} = {text}" if is_typed else f"{place} = {text}"


def kernel_text(
    name: str, assignments: list[Any], found: Survey, axes: list[Axis], printer: Printer
) -> tuple[str, str]:
    """The text up to the loops, and the rest; ti.loop_config can go between."""
    printer.fields = {field.name: field for field in found.fields}
    printer.uniform = found.free.difference(COUNTERS)
    head = [f"def {name}(", *(f"{INDENT}{each}," for each in parameter_list(found, printer)), "):"]
    head += [INDENT + line for line in shape_checks(found, printer)]
    nest = [INDENT * depth + line for depth, line in enumerate(loops(axes, printer), 1)]
    body = Body(printer, found, deciding_places(assignments, printer.is_integer))
    for run in runs_of(assignments):
        body.add_run(run)
    nest += [INDENT * (len(nest) + 1) + line for line in body.lines]
    return "\n".join([*head, ""]), "\n".join([*nest, ""])
