"""Stencils written as SymPy assignments, with the names of pystencils 2. See docs/stencil.md."""

from . import sympyextensions
from ._assignments import (
    AddAugmentedAssignment,
    Assignment,
    AssignmentCollection,
    assignment_from_stencil,
)
from ._config import AUTO, CreateKernelConfig, Target, make_slice
from ._field import Field, FieldType, fields
from ._kernel import Kernel, create_kernel, get_code_str, inspect, show_code
from ._rules import KernelConstraintsError
from ._symbols import (
    DEFAULTS,
    DynamicType,
    TypedSymbol,
    create_type,
    index_t,
    numeric_t,
    tcast,
    typed_symbols,
    x_,
    y_,
    z_,
)
from .sympyextensions.reduction import (
    AddReductionAssignment,
    MaxReductionAssignment,
    MinReductionAssignment,
    MulReductionAssignment,
    ReductionOp,
    SubReductionAssignment,
    reduction_assignment,
)

__all__ = [
    "AUTO",
    "DEFAULTS",
    "AddAugmentedAssignment",
    "AddReductionAssignment",
    "Assignment",
    "AssignmentCollection",
    "CreateKernelConfig",
    "DynamicType",
    "Field",
    "FieldType",
    "Kernel",
    "KernelConstraintsError",
    "MaxReductionAssignment",
    "MinReductionAssignment",
    "MulReductionAssignment",
    "ReductionOp",
    "SubReductionAssignment",
    "Target",
    "TypedSymbol",
    "assignment_from_stencil",
    "create_kernel",
    "create_type",
    "fields",
    "get_code_str",
    "index_t",
    "inspect",
    "make_slice",
    "numeric_t",
    "reduction_assignment",
    "show_code",
    "sympyextensions",
    "tcast",
    "typed_symbols",
    "x_",
    "y_",
    "z_",
]
