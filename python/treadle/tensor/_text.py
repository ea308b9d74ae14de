"""A plan as kernel text: one loop nest for each stage."""

import copy
import math
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Sequence

from .. import types
from .._core import CompileError
from .._names import Names
from ._expr import Expr, Var, is_float
from ._plan import Plan
from ._stages import Iterator
from ._tensors import Tensor, bounds_in

INDENT = "    "
LONGEST_OPERAND = 80  # A longer one goes to a local, which also keeps brackets within the limit.
MOST_LINES, DEEPEST_BLOCK = 200_000, 90


def constant(expr: Expr) -> str:
    """With its type, so that it means the same whatever ti.init chose as the defaults."""
    value = expr.value
    if isinstance(value, float) and not math.isfinite(value):
        return f"ti.{expr.type}({str(value).replace('inf', '1e999').replace('nan', '1e999 * 0')})"
    return f"ti.{expr.type}({(float(value) if is_float(expr.type) else int(value))!r})"


def is_lazy(expr: Expr) -> bool:
    return expr.op == "select" and any(each.may_fail for each in expr.operands[1:])


class Writer:
    """Writes the whole kernel, and notes what a schedule must call each loop."""

    def __init__(self, name: str, plan: Plan, copied: Sequence[Tensor] = ()) -> None:
        """The kernel starts by copying the inputs in `copied`, and reads only the copies."""
        self.plan, self.names = plan, Names()
        self.lines: list[str] = []
        self.labels: dict[Iterator, str] = {}
        self.loops_seen: Counter[str] = Counter()
        self.depth = 1
        # The text of what is already computed, in the open blocks.
        self.known: ChainMap[Expr, str] = ChainMap()
        self.uses: Counter[Expr] = Counter()
        # The number of the stage, and the text of the indices.
        self.reads: defaultdict[Tensor, set[tuple[int, str]]] = defaultdict(set)
        self.writes: dict[Tensor, tuple[int, str]] = {}

        computed = [each for each in plan.order if each not in plan.copies.values()]
        given = {each: self.names[each] for each in plan.arguments}
        given |= {each: self.names.fresh(f"given_{each.name}") for each in copied}
        parameters = [
            *(
                f"{given[each]}: ti.types.ndarray(ti.{each.type}, {len(each.shape)})"
                for each in plan.arguments
            ),
            *(f"{self.names[each]}: ti.{each.type}" for each in plan.scalars),
        ]
        self.lines.append(f"def {Names().fresh(name)}({', '.join(parameters)}):")
        for each in copied:
            self.write_copy(each, given[each])
        stored = [self.stored(each.tensor) for each in computed]
        self.declare([each for each in stored if each not in plan.arguments])
        self.outer_names = self.names
        for self.stage_number, self.stage in enumerate(computed):
            self.write_stage()
        self.names = self.outer_names
        if not computed:
            self.line("pass")
        self.text = "".join(f"{line}\n" for line in self.lines)

    def line(self, text: str) -> None:
        if len(self.lines) > MOST_LINES or self.depth > DEEPEST_BLOCK:
            raise CompileError(
                f"the formula of '{self.stage.tensor.name}' is too large, or has more than "
                f"{DEEPEST_BLOCK} selects and reductions inside each other; make it two tensors"
            )
        self.lines.append(f"{INDENT * self.depth}{text}")

    def stored(self, tensor: Tensor) -> Tensor:
        return self.plan.stand_ins.get(tensor, tensor)

    def write_copy(self, tensor: Tensor, source: str) -> None:
        name, index = self.names[tensor], self.names.fresh("index")
        self.line(f"{name} = ti.scratch(ti.{tensor.type}, {source}.shape)")
        self.line(f"for {index} in ti.grouped({source}): {name}[{index}] = {source}[{index}]")

    def can_replace(self, output: Tensor, source: Tensor) -> bool:
        """Whether each element of `source` is last read where that of `output` is written."""
        write = self.writes[output]
        return all(read[0] < write[0] or read == write for read in self.reads[source])

    def declare(self, temporaries: Sequence[Tensor]) -> None:
        for each in (*temporaries, *self.plan.scalars, *self.plan.sizes):
            name = self.names[each]
            if isinstance(each, Var):
                self.known[each] = name
        for size, (position, axis) in self.plan.sizes.items():
            array = self.names[self.plan.arguments[position]]
            self.line(f"{self.names[size]} = {array}.shape[{axis}]")
        for tensor in temporaries:
            shape = "".join(f"{self.plain(each)}, " for each in tensor.shape)
            shape = shape.removesuffix(", " if len(tensor.shape) > 1 else " ")
            self.line(f"{self.names[tensor]} = ti.scratch(ti.{tensor.type}, ({shape}))")

    # ---- Blocks ----

    def open(self, head: str) -> None:
        self.line(head)
        self.depth += 1
        self.known = self.known.new_child()

    def close(self) -> None:
        self.depth -= 1
        self.known = self.known.parents

    def open_loops(self, variables: Sequence[Var], reduction: Expr | None) -> None:
        ranges = []
        for var in variables:
            begin, end = map(self.plain, var.bounds)
            ranges.append(end if begin == "0" else f"{begin}, {end}")
        names = [self.names.fresh(var.name) for var in variables]
        if len(variables) == 1:
            self.open(f"for {names[0]} in range({ranges[0]}):")
        else:
            pairs = [
                each if var.bounds[0].op == "constant" and not var.bounds[0] else f"({each})"
                for var, each in zip(variables, ranges, strict=True)
            ]
            self.open(f"for {', '.join(names)} in ti.ndrange({', '.join(pairs)}):")
        for var, name in zip(variables, names, strict=True):
            if var in self.known:  # An inner reduction over the same axis has values of its own.
                self.known.update({each: "" for each in self.known if var in each.free})
            self.known[var] = name
            self.loops_seen[name] += 1
            for loop in self.stage.first_loops:
                if loop.var is var and loop.reduction is reduction:
                    self.labels.setdefault(loop, f"{name}#{self.loops_seen[name]}")

    def write_stage(self) -> None:
        tensor, body = self.stage.tensor, self.stage.body
        assert body is not None
        self.names = copy.copy(self.outer_names)
        self.names.taken = set(self.names.taken)
        self.names.repeats = {}
        parts = self.stage.parts()
        self.uses = Counter(each for part in parts for each in part.operands)
        if not tensor.indices:  # Its locals are in the kernel's own block, with the later stages.
            self.names = self.outer_names
            self.known = self.known.new_child()
            self.line(f"{self.target(tensor)} = {self.value(body)}")
            self.known = self.known.parents
            return
        self.open_loops(tensor.indices, None)
        self.line(f"{self.target(tensor)} = {self.value(body)}")
        self.close()

    # ---- Expressions ----

    def value(self, root: Expr) -> str:
        """Writes the statements that it needs. A formula may be too deep to recurse into."""
        waiting = [(root, False)]
        while waiting:
            expr, is_ready = waiting.pop()
            if self.known.get(expr):
                continue
            if not is_ready:
                waiting += [(expr, True), *((each, False) for each in reversed(self.needs(expr)))]
                continue
            text = self.spelt_out(expr)
            is_shared = self.uses[expr] > 1 and expr.op != "constant"
            if (is_shared or len(text) > LONGEST_OPERAND) and not text.isidentifier():
                if expr is not root or is_shared:
                    name = self.names.fresh("t")
                    self.line(f"{name} = {text}")
                    text = name
            self.known[expr] = text
        return self.known[root]

    def certain(self, root: Expr) -> dict[Expr, None]:
        """The parts that are still to be computed, and are so whenever this is."""
        found: dict[Expr, None] = {}
        waiting = [root]
        while waiting:
            expr = waiting.pop()
            if expr not in found and not self.known.get(expr):
                found[expr] = None
                waiting += self.needs(expr, False)
        return found

    def needs(self, expr: Expr, looks_inside: bool = True) -> Sequence[Expr]:
        if expr.op == "reduce":
            return expr.operands[1:]
        if not is_lazy(expr):
            return expr.operands
        if not looks_inside:
            return expr.operands[:1]
        then, otherwise = map(self.certain, expr.operands[1:])
        return [expr.operands[0], *(each for each in then if each in otherwise)]

    def plain(self, expr: Expr) -> str:
        """Where the context gives a number its type."""
        if expr.op == "constant" and math.isfinite(expr.value) and expr.type is not types.u1:
            return repr(float(expr.value) if is_float(expr.type) else int(expr.value))
        return self.value(expr)

    def subscript(self, indices: Iterable[Expr]) -> str:
        return f"[{', '.join(map(self.plain, indices)) or None}]"

    def target(self, tensor: Tensor) -> str:
        stored, subscript = self.stored(tensor), self.subscript(tensor.indices)
        self.writes[stored] = self.stage_number, subscript
        return self.names[stored] + subscript

    def element(self, tensor: Tensor, indices: Iterable[Expr]) -> str:
        stored, subscript = self.stored(tensor), self.subscript(indices)
        self.reads[stored].add((self.stage_number, subscript))
        return self.names[stored] + subscript

    def operands(self, expr: Expr) -> list[str]:
        others = [each for each in expr.operands if each.op != "constant"]
        has_context = len(expr.operands) == 2 and others and expr.op not in ("**", "<<", ">>")
        if has_context and (others[0].is_index or is_float(others[0].type)):
            return [self.plain(each) for each in expr.operands]
        return [self.known[each] for each in expr.operands]

    def spelt_out(self, expr: Expr) -> str:
        if expr.op == "constant":
            return constant(expr)
        if expr.op == "load":
            return self.element(self.stage.redirected.get(expr.value, expr.value), expr.operands)
        if expr.op == "reduce":
            return self.reduction(expr)
        if is_lazy(expr):
            return self.choice(expr)
        parts = self.operands(expr)
        if expr.op == "neg":
            return f"(-{parts[0]})"
        if expr.op == "~":
            return f"(not {parts[0]})" if expr.type is types.u1 else f"(~{parts[0]})"
        if expr.op.isidentifier():
            return f"ti.{expr.type if expr.op == 'cast' else expr.op}({', '.join(parts)})"
        return f"({parts[0]} {expr.op} {parts[1]})"

    def choice(self, expr: Expr) -> str:
        name = self.names.fresh("chosen")
        self.line(f"{name}: ti.{expr.type} = 0")
        heads = f"if {self.known[expr.operands[0]]}:", "else:"
        for head, side in zip(heads, expr.operands[1:], strict=True):
            self.open(head)
            self.line(f"{name} = {self.value(side)}")
            self.close()
        return name

    def reduction(self, expr: Expr) -> str:
        (op, axes), (term, start) = expr.value, expr.operands
        name = self.names.fresh(f"{self.stage.tensor.name}_total")
        self.line(f"{name}: ti.{expr.type} = {self.plain(start)}")
        # Threads share all the axes of an outermost ndrange.
        is_box = not any(each.free & set(axes) for each in bounds_in(expr))
        groups = [axes] if axes and is_box and self.depth == 1 else [[each] for each in axes]
        for group in groups:
            self.open_loops(group, expr)
        text = self.value(term)
        self.line(f"{name} {op}= {text}" if op in "+*" else f"{name} = ti.{op}({name}, {text})")
        for _ in groups:
            self.close()
        return name
