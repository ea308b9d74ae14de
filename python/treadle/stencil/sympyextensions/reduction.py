"""Assignments that fold a term from each cell into one number."""

import enum
from typing import Any, ClassVar

from sympy.codegen.ast import AssignmentBase

from .._field import Field
from .._symbols import TypedSymbol


class ReductionOp(enum.Enum):
    Add = "+"
    Sub = "-"
    Mul = "*"
    Min = "min"
    Max = "max"


class ReductionAssignment(AssignmentBase):
    """A call passes an array for the symbol, and the terms are folded into its first element."""

    reduction_op: ClassVar[ReductionOp]

    def __new__(cls, lhs: TypedSymbol, rhs: Any) -> Any:
        if not isinstance(lhs, TypedSymbol) or isinstance(lhs, Field.Access):
            raise TypeError(
                f"a reduction needs a TypedSymbol on its left, but {lhs} is a {type(lhs).__name__}"
            )
        return super().__new__(cls, lhs, rhs)

    @property
    def op(self) -> str:
        return f"{self.reduction_op.value}="

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.doprint(self.lhs)} {self.op} {printer.doprint(self.rhs)}"


class AddReductionAssignment(ReductionAssignment):
    reduction_op = ReductionOp.Add


class SubReductionAssignment(ReductionAssignment):
    reduction_op = ReductionOp.Sub


class MulReductionAssignment(ReductionAssignment):
    reduction_op = ReductionOp.Mul


class MinReductionAssignment(ReductionAssignment):
    reduction_op = ReductionOp.Min


class MaxReductionAssignment(ReductionAssignment):
    reduction_op = ReductionOp.Max


_CLASSES = {cls.reduction_op: cls for cls in ReductionAssignment.__subclasses__()}


def reduction_assignment(lhs: TypedSymbol, op: ReductionOp, rhs: Any) -> ReductionAssignment:
    return _CLASSES[ReductionOp(op)](lhs, rhs)
