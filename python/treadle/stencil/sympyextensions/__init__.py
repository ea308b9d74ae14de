"""The additions to SymPy, where pystencils keeps them."""

from .._symbols import TypedSymbol, tcast
from .reduction import ReductionOp, reduction_assignment

__all__ = ["ReductionOp", "TypedSymbol", "reduction_assignment", "tcast"]
