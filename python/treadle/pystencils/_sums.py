"""The order of the terms of float sums, and of the factors of float products.

SymPy keeps no order among terms, and pystencils lets its C++ compiler choose one. treadle keeps the
order of its text, so it is chosen here:

    a*x + b*y + c*z,  d*w + c*z + b*y   =>   b*y + c*z + a*x,  b*y + c*z + d*w

Products that several sums have come first, so that those share a beginning. Plain values are added
in pairs, the earliest first, so that few additions wait for each other. Factors too come earliest
first, which lets the compiler fold the constants among them.

Whatever a divisor depends on keeps its order. Its terms may cancel, as in an entropic collision at
rest, and another order could leave exactly zero where this one leaves a rounding error.
"""

import heapq
from collections import Counter
from typing import Any, NamedTuple

from pystencils.backend.ast import expressions as tree
from pystencils.backend.ast import structural
from pystencils.backend.ast.iteration import dfs_preorder


class Term(NamedTuple):
    depth: int  # The longest chain of operations that leads to it.
    number: int  # Equal expressions have equal numbers.
    is_negated: bool
    value: Any  # An expression, or a pair of terms.


def is_sum(node: Any) -> bool:
    return isinstance(node, tree.PsAdd | tree.PsSub) and node.dtype.is_float()


def is_product(node: Any) -> bool:
    return isinstance(node, tree.PsMul) and node.dtype.is_float()


def signed_parts(node: Any) -> list[tuple[bool, Any]]:
    parts, left = [], [(False, node)]
    while left:
        is_negated, node = left.pop()
        if is_sum(node):
            left.append((is_negated != isinstance(node, tree.PsSub), node.operand2))
            left.append((is_negated, node.operand1))
        elif isinstance(node, tree.PsMul) and is_minus_one(node.operand1):
            parts.append((not is_negated, node.operand2))
        else:
            parts.append((is_negated, node))
    return parts


def is_minus_one(node: Any) -> bool:
    return isinstance(node, tree.PsConstantExpr) and node.constant.value == -1


def feeding_divisors(loops: Any) -> set[int]:
    """The ids of the expressions that some divisor depends on."""
    nodes, found = list(dfs_preorder(loops)), set()
    values = {x.declared_symbol: x.rhs for x in nodes if isinstance(x, structural.PsDeclaration)}
    left = [each.operand2 for each in nodes if isinstance(each, tree.PsDiv)]
    while left:
        for part in dfs_preorder(left.pop()):
            found.add(id(part))
            if isinstance(part, tree.PsSymbolExpr) and part.symbol in values:
                left.append(values.pop(part.symbol))
    return found


class Sums:
    def __init__(self, loops: Any) -> None:
        self.numbers: dict[Any, int] = {}
        self.depths: dict[Any, int] = {}  # Of the symbols.
        self.depths_by_id: dict[int, int] = {}
        self.terms: dict[int, list[Term]] = {}  # By the id of a sum.
        self.kept = feeding_divisors(loops)
        self.visit(loops)
        self.counts = Counter(term[1:3] for terms in self.terms.values() for term in terms)

    def visit(self, node: Any) -> tuple[int, int]:
        """Returns its depth and its number."""
        depth, number = self.measure(node)
        self.depths_by_id[id(node)] = depth
        return depth, number

    def measure(self, node: Any) -> tuple[int, int]:
        if is_sum(node):
            terms = [Term(*self.visit(part), sign, part) for sign, part in signed_parts(node)]
            self.terms[id(node)] = terms
            depth = max(term.depth for term in terms) + (len(terms) - 1).bit_length()
            return depth, self.number(tuple(term[1:3] for term in terms))
        inside = [self.visit(each) for each in node.children]
        depth = max((depth for depth, _ in inside), default=0)
        match node:
            case structural.PsDeclaration():
                self.depths[node.declared_symbol] = depth
            case tree.PsSymbolExpr(symbol):
                return self.depths.get(symbol, 0), self.number(symbol)
            case tree.PsConstantExpr(constant):
                return 0, self.number(constant)
        # What comes from constants and parameters alone is ready before the loop.
        depth = 1 if isinstance(node, tree.PsBufferAcc) else depth + bool(depth)
        return depth, self.number((type(node), *(number for _, number in inside)))

    def number(self, key: Any) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def in_order(self, node: Any) -> list[Term]:
        """To be added from the left."""
        if id(node) not in self.terms:  # A part of a longer one, as the term of a reduction is.
            self.visit(node)
        terms = self.terms[id(node)]
        products = [term for term in terms if isinstance(term.value, tree.PsMul)]
        products.sort(key=lambda term: (-self.counts[term[1:3]], *term[:3]))
        shared = sum(self.counts[term[1:3]] > 1 for term in products)
        plain = in_pairs([term for term in terms if not isinstance(term.value, tree.PsMul)])
        at = shared if shared > 1 else 0
        return products[:at] + plain + products[at:]

    def factors(self, node: Any) -> list[Any]:
        """To be multiplied from the left."""
        found = []
        while is_product(node):
            found.append(node.operand2)
            node = node.operand1
        return sorted([node, *found[::-1]], key=lambda each: self.depths_by_id.get(id(each), 0))


def in_pairs(terms: list[Term]) -> list[Term]:
    """One term for them all, unless there are none."""
    heap = [(term.depth, place, term) for place, term in enumerate(terms)]
    heapq.heapify(heap)
    while len(heap) > 1:
        (_, _, a), (depth, place, b) = heapq.heappop(heap), heapq.heappop(heap)
        is_negated = a.is_negated and b.is_negated
        pair = [each._replace(is_negated=each.is_negated != is_negated) for each in (a, b)]
        pair.sort(key=lambda each: each.is_negated)
        heapq.heappush(heap, (depth + 1, place, Term(depth + 1, -1, is_negated, pair)))
    return [term for _, _, term in heap]
