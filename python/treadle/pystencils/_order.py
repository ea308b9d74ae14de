"""Whether the cells of a kernel must run in order.

Without OpenMP pystencils runs them in order. treadle keeps the order of cells whose indices show
that they meet, but not of those for which only the data can tell, as with a list that names one
cell twice. So those kernels are found here.
"""

from collections import defaultdict
from typing import Any

from pystencils.backend.ast import expressions as tree
from pystencils.backend.ast import structural
from pystencils.backend.ast.iteration import dfs_preorder

CHOICES = (structural.PsConditional, tree.PsTernary, tree.PsAnd, tree.PsOr)


def data_decide_meetings(loops: Any) -> bool:
    nodes = list(dfs_preorder(loops))
    assignments = [each for each in nodes if isinstance(each, structural.PsAssignment)]
    written = {array_of(each.lhs) for each in assignments} - {None}
    assigned = {each.lhs.symbol for each in assignments if isinstance(each.lhs, tree.PsSymbolExpr)}
    has_choices = any(isinstance(each, CHOICES) for each in nodes)
    places = defaultdict(set)
    for access in nodes:
        if isinstance(access, tree.PsLookup) or (array := array_of(access)) not in written:
            continue
        parts = [part for index in access.children[1:] for part in dfs_preorder(index)]
        if any(array_of(each) or getattr(each, "symbol", None) in assigned for each in parts):
            return True
        if has_choices:
            places[array].add(tuple(str(each) for each in access.children[1:] if varies(each)))
    return any(len(each) > 1 for each in places.values())


def array_of(node: Any) -> Any:
    """The symbol of the array that a node reads or writes, or None."""
    match node:
        case tree.PsLookup(record):
            return array_of(record)
        case tree.PsBufferAcc(base) | tree.PsMemAcc(base) | tree.PsSubscript(base):
            return getattr(base, "symbol", None)
    return None


def varies(index: Any) -> bool:
    return not isinstance(index, tree.PsConstantExpr)
