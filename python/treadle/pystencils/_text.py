"""The text of a kernel: its parameters, its loops and their body."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from pystencils.backend.ast import expressions as tree
from pystencils.backend.ast import structural
from pystencils.backend.ast.analysis import collect_undefined_symbols
from pystencils.backend.ast.iteration import dfs_preorder
from pystencils.types import PsScalarType

from . import _links, _philox
from ._printer import FLATTENED, INDENT, Parameter, Printer, dtype_of, refuse, type_name

UPDATES = {
    "+": "{} += {}",
    "-": "{} -= {}",
    "*": "{} *= {}",
    "min": "ti.atomic_min({}, {})",
    "max": "ti.atomic_max({}, {})",
}


def indented(lines: Iterable[str]) -> list[str]:
    return [INDENT + line for line in lines]


class Writer:
    def __init__(self, printer: Printer) -> None:
        self.printer = printer

    def kernel(self, name: str, in_order: bool) -> str:
        printer = self.printer
        body = ["ti.loop_config(serialize=True)"] * in_order + [*self.lines(printer.nest.loops)]
        parameters = [
            f"{given}: {self.annotation(each)}," for each, given in printer.parameters.items()
        ]
        parameters += [
            f"{given}: ti.types.ndarray({type_name(table.dtype)}, ndim={table.ndim}),"
            for given, table in printer.tables.items()
        ]
        funcs = [_philox.GENERATORS[each] for each in sorted(printer.generators)]
        funcs = [_philox.ROUNDS] * bool(funcs) + funcs
        funcs += [_links.WITHIN] * (FLATTENED in printer.ranks.values())
        head = [f"def {printer.names.fresh(name)}(", *indented(parameters), "):"]
        return "\n".join([*funcs, *head, *indented(body), ""])

    def annotation(self, parameter: Parameter) -> str:
        kind = type_name(parameter.dtype)
        if parameter.kind not in ("array", "flattened"):
            return kind
        rank = self.printer.ranks.get(parameter.keyword, 1)
        return f"ti.types.ndarray({kind}, ndim={1 if rank == FLATTENED else rank})"

    def block(self, statements: Iterable[Any]) -> list[str]:
        return indented([line for each in statements for line in self.lines(each)] or ["pass"])

    def lines(self, node: Any) -> Iterator[str]:
        printer = self.printer
        match node:
            case structural.PsBlock(statements):
                for each in statements:
                    yield from self.lines(each)
            case structural.PsLoop():
                yield from self.loops(node)
            case structural.PsConditional(condition, then, otherwise):
                yield f"if {printer(condition)}:"
                yield from self.block([then])
                if otherwise:
                    yield "else:"
                    yield from self.block([otherwise])
            case structural.PsDeclaration(tree.PsSymbolExpr(symbol), value):
                yield from self.declaration(symbol, value)
            case structural.PsAssignment(tree.PsSymbolExpr(symbol), update) if (
                symbol in printer.nest.reductions
            ):
                yield self.reduction(printer.nest.reductions[symbol], update.children[1])
            case structural.PsAssignment(place, value):
                yield from self.assignment(printer.place(place), value)
            case structural.PsComment() | structural.PsPragma():
                pass
            case _:
                refuse(f"the statement {type(node).__name__}")

    def loops(self, loop: Any) -> Iterator[str]:
        """Loops that make a box become one, so that threads can share all of its cells."""
        printer, box = self.printer, [loop]
        while is_plain(box[-1]) and (inner := only_loop_in(box[-1])) and is_plain(inner):
            needs = collect_undefined_symbols(inner.start) | collect_undefined_symbols(inner.stop)
            if not needs.isdisjoint(each.counter.symbol for each in box):
                break
            box.append(inner)
        bounds = [f"{printer.index(each.start)}, {printer.index(each.stop)}" for each in box]
        if len(box) > 1:
            cells = f"ti.ndrange({', '.join(f'({each})' for each in bounds)})"
        else:
            cells = f"range({bounds[0]}{'' if is_plain(loop) else ', ' + printer.index(loop.step)})"
        printer.counters.update(each.counter.symbol for each in box)
        yield f"for {', '.join(printer.names[each.counter.symbol] for each in box)} in {cells}:"
        yield from self.cell(box[-1].body.statements)

    def cell(self, statements: list[Any]) -> Iterator[str]:
        """From its first access to a flattened array on, a body has two copies; see _links.py."""
        printer = self.printer
        head = list(itertools.takewhile(lambda each: not self.flat_accesses([each]), statements))
        rest = statements[len(head) :]
        yield from self.block(head)
        interior = _links.Interior(
            printer.nest.positions,
            printer.locals,
            lambda symbol: printer.tables.get(printer.names.given.get(symbol, "")),
        )
        for access in self.flat_accesses(rest):
            interior.add(access, printer.field_array(access.buffer))
        if not interior.offsets:
            yield from self.block(rest) if rest else []
            return
        tests = " and ".join(interior.test(each, printer.names[each]) for each in interior.ranges)
        printer.interior = interior
        inside = self.block(rest)
        cells = indented(f"{name} = {text}" for text, name in printer.cells.items())
        yield from indented([f"if {tests}:", *cells, *inside])
        printer.interior = None
        yield from indented(["else:", *self.block(rest)])

    def flat_accesses(self, statements: list[Any]) -> list[Any]:
        ranks = self.printer.ranks
        nodes = (node for each in statements for node in dfs_preorder(each))
        if FLATTENED not in ranks.values():
            return []
        accesses = (each for each in nodes if isinstance(each, tree.PsBufferAcc))
        return [each for each in accesses if ranks[each.buffer.name] == FLATTENED]

    def declaration(self, symbol: Any, value: Any) -> Iterator[str]:
        printer = self.printer
        name = printer.names[symbol]
        if isinstance(value, tree.PsArrayInitList):
            if (text := printer.table(name, value)) != name:
                yield f"{name} = {text}"
        elif isinstance(symbol.dtype, PsScalarType):
            yield from self.assignment(f"{name}: {type_name(dtype_of(symbol.dtype))}", value)
        elif isinstance(value, tree.PsCall | tree.PsAddressOf):  # The call gives random numbers.
            yield f"{name} = {printer(value)}"
        else:
            refuse(f"the variable {symbol.name}, whose type is {symbol.dtype}")
        printer.locals.add(symbol)

    def assignment(self, place: str, value: Any) -> list[str]:
        printer = self.printer
        before = printer.before = [] if printer.nest.positions else None
        text, printer.before = printer(value), None
        return [*(before or []), f"{place} = {text}"]

    def reduction(self, reduction: Any, term: Any) -> str:
        place = self.printer.pointee(reduction.writeback_ptr_symbol, "0")
        kind = type_name(dtype_of(reduction.local_symbol.dtype))
        return UPDATES[reduction.op.value].format(place, f"{kind}({self.printer(term)})")


def is_plain(loop: Any) -> bool:
    return isinstance(loop.step, tree.PsConstantExpr) and loop.step.constant.value == 1


def only_loop_in(loop: Any) -> Any:
    inner = loop.body.statements
    return inner[0] if len(inner) == 1 and isinstance(inner[0], structural.PsLoop) else None
