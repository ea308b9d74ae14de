"""Assignments, and collections of them."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp
from sympy.codegen import ast

from ._field import Field

AddAugmentedAssignment = ast.AddAugmentedAssignment
SEVERAL = (list, tuple, sp.MatrixBase)


class Assignment(ast.Assignment):
    """`lhs` is a field's element or a new symbol. Two lists or matrices give a tuple of these."""

    def __new__(cls, lhs: Any, rhs: Any) -> Any:
        if not isinstance(lhs, SEVERAL) or not isinstance(rhs, SEVERAL):
            return super().__new__(cls, lhs, rhs)
        if len(lhs) != len(rhs):
            raise ValueError(f"{len(rhs)} values cannot be assigned to {len(lhs)} places")
        return tuple(map(cls, lhs, rhs))

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.doprint(self.lhs)} ← {printer.doprint(self.rhs)}"

    def _latex(self, printer: Any) -> str:
        return rf"{printer.doprint(self.lhs)} \leftarrow {printer.doprint(self.rhs)}"


def refuse_pystencils_objects(*objects: Any) -> None:
    """They look like this package's, and its field elements would pass for plain symbols."""
    for each in objects:
        package = str(type(each).__module__).partition(".")[0]  # SymPy leaves some as None.
        if package in ("pystencils", "lbmpy"):
            raise TypeError(
                f"treadle.stencil has its own fields and assignments, and cannot take pystencils' "
                f"{type(each).__name__}; call treadle.pystencils.install(), and then pystencils' "
                f"own create_kernel"
            )


def listed(assignments: Any) -> list[Any]:
    """The assignments in any nest of sequences, collections and dictionaries, in order."""
    if isinstance(assignments, ast.AssignmentBase):
        refuse_pystencils_objects(*assignments.atoms(sp.Symbol, sp.Function), assignments)
        return [assignments]
    refuse_pystencils_objects(assignments)
    if isinstance(assignments, Mapping):
        return listed(Assignment(*pair) for pair in assignments.items())
    if isinstance(assignments, str) or not isinstance(assignments, Iterable):
        raise TypeError(f"expected an assignment, but got {assignments!r}")
    return [each for item in assignments for each in listed(item)]


def symbols_in(expr: Any) -> set[Any]:
    """Its symbols and field elements, and those that the elements' positions depend on."""
    found: set[Any] = expr.atoms(sp.Symbol)
    return found.union(*map(symbols_placing, found))


def symbols_placing(symbol: Any) -> set[Any]:
    is_indirect = isinstance(symbol, Field.Access) and symbol.is_indirect
    return symbols_in(sp.Tuple(*symbol.offsets, *symbol.index)) if is_indirect else set()


def inputs_of(assignment: Any) -> set[Any]:
    """What must have a value before the assignment can run."""
    updated = {assignment.lhs} if isinstance(assignment, ast.AugmentedAssignment) else set()
    return symbols_in(assignment.rhs) | symbols_placing(assignment.lhs) | updated


def sorted_topologically(assignments: list[Any]) -> list[Any]:
    """Each symbol's definition comes before its uses."""
    places = {a.lhs: i for i, a in enumerate(assignments) if not isinstance(a.lhs, Field.Access)}
    needs = [sorted(places[s] for s in inputs_of(a) & places.keys()) for a in assignments]
    order = graphlib.TopologicalSorter(dict(enumerate(needs))).static_order()
    return [assignments[i] for i in order]


def fields_among(symbols: Iterable[Any]) -> set[Field]:
    return {symbol.field for symbol in symbols if isinstance(symbol, Field.Access)}


class AssignmentCollection:
    """Definitions of symbols, and then the assignments that use them."""

    def __init__(self, main_assignments: Any, subexpressions: Any = None) -> None:
        self.main_assignments = listed(main_assignments)
        self.subexpressions = listed(subexpressions or [])

    @property
    def all_assignments(self) -> list[Any]:
        return self.subexpressions + self.main_assignments

    @property
    def main_assignments_dict(self) -> dict[Any, Any]:
        return {each.lhs: each.rhs for each in self.main_assignments}

    @property
    def subexpressions_dict(self) -> dict[Any, Any]:
        return {each.lhs: each.rhs for each in self.subexpressions}

    @property
    def rhs_symbols(self) -> set[Any]:
        return set().union(*map(inputs_of, self))

    @property
    def bound_symbols(self) -> set[Any]:
        return {each.lhs for each in self}

    @property
    def free_symbols(self) -> set[Any]:
        return self.rhs_symbols - self.bound_symbols

    @property
    def defined_symbols(self) -> set[Any]:
        return set(self.main_assignments_dict)

    @property
    def free_fields(self) -> set[Field]:
        return fields_among(self.free_symbols)

    @property
    def bound_fields(self) -> set[Field]:
        return fields_among(self.bound_symbols)

    def atoms(self, *kinds: Any) -> set[Any]:
        return set().union(*(each.atoms(*kinds) for each in self))

    def add_subexpression(self, rhs: Any, lhs: Any = None, topological_sort: bool = True) -> Any:
        """Returns the symbol, which is a new one unless it is given."""
        if lhs is None:
            taken = {symbol.name for symbol in self.rhs_symbols | self.bound_symbols}
            names = (f"xi_{number}" for number in itertools.count())
            lhs = sp.Symbol(next(name for name in names if name not in taken))
        self.subexpressions.append(Assignment(lhs, rhs))
        self.topological_sort(topological_sort, False)
        return lhs

    def topological_sort(
        self, sort_subexpressions: bool = True, sort_main_assignments: bool = True
    ) -> None:
        if sort_subexpressions:
            self.subexpressions = sorted_topologically(self.subexpressions)
        if sort_main_assignments:
            self.main_assignments = sorted_topologically(self.main_assignments)

    def copy(
        self, main_assignments: Any = None, subexpressions: Any = None
    ) -> "AssignmentCollection":
        return AssignmentCollection(
            self.main_assignments if main_assignments is None else main_assignments,
            self.subexpressions if subexpressions is None else subexpressions,
        )

    def subs(self, *args: Any, **keywords: Any) -> "AssignmentCollection":
        parts = self.main_assignments, self.subexpressions
        return AssignmentCollection(*([a.subs(*args, **keywords) for a in part] for part in parts))

    def new_with_substitutions(self, substitutions: Mapping[Any, Any]) -> "AssignmentCollection":
        return self.subs(substitutions, simultaneous=True)

    def new_without_subexpressions(self) -> "AssignmentCollection":
        main = self.main_assignments
        for definition in reversed(self.subexpressions):
            main = [each.subs(definition.lhs, definition.rhs) for each in main]
        return AssignmentCollection(main)

    def new_without_unused_subexpressions(self) -> "AssignmentCollection":
        needed, kept = AssignmentCollection(self.main_assignments).rhs_symbols, []
        for each in reversed(self.subexpressions):
            if each.lhs in needed or isinstance(each.lhs, Field.Access):
                needed |= inputs_of(each)
                kept.append(each)
        return self.copy(subexpressions=kept[::-1])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.all_assignments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AssignmentCollection) and list(self) == list(other)

    def __repr__(self) -> str:
        parts = {"Subexpressions": self.subexpressions, "Main assignments": self.main_assignments}
        return "".join(
            f"{title}:\n" + "".join(f"\t{each}\n" for each in part) for title, part in parts.items()
        )


def assignment_from_stencil(
    stencil_array: Any,
    input_field: Any,
    output_field: Any,
    normalization_factor: Any = None,
    order: str = "visual",
) -> Assignment:
    """A weighted sum of neighbours. In "visual" order, the first row is the northmost."""
    if order not in ("visual", "numpy"):
        raise ValueError(f"order must be 'visual' or 'numpy', not {order!r}")
    weights = np.array(stencil_array, dtype=object)
    if order == "visual":
        weights = np.swapaxes(weights[::-1], 0, 1)
    source, target = (f.center if isinstance(f, Field) else f for f in (input_field, output_field))
    middle = np.array(weights.shape) // 2
    total = sp.Add(*(w * source.get_shifted(*(at - middle)) for at, w in np.ndenumerate(weights)))
    return Assignment(target, total * (1 if normalization_factor is None else normalization_factor))
