"""pystencils' typed expressions as kernel text, with the meaning that they have in C."""

import math
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from pystencils.backend import functions
from pystencils.backend.ast import expressions as tree
from pystencils.backend.memory import BufferBasePtr
from pystencils.codegen.properties import FieldShape, FieldStride
from pystencils.jit.error import JitError
from pystencils.types import PsPointerType, PsScalarType, PsStructType

from .. import _settings, types
from .._names import Names
from . import _philox
from ._arrays import FieldArray, Pointer
from ._links import Interior
from ._nest import Nest
from ._sums import Sums, Term, is_product, is_sum

CHOICE, OR, AND, NOT, RELATION, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, ATOM = range(
    13
)

OPERATORS = {
    tree.PsOr: ("or", OR),
    tree.PsAnd: ("and", AND),
    tree.PsEq: ("==", RELATION),
    tree.PsNe: ("!=", RELATION),
    tree.PsLt: ("<", RELATION),
    tree.PsLe: ("<=", RELATION),
    tree.PsGt: (">", RELATION),
    tree.PsGe: (">=", RELATION),
    tree.PsBitwiseOr: ("|", BIT_OR),
    tree.PsBitwiseXor: ("^", BIT_XOR),
    tree.PsBitwiseAnd: ("&", BIT_AND),
    tree.PsLeftShift: ("<<", SHIFT),
    tree.PsRightShift: (">>", SHIFT),
    tree.PsAdd: ("+", SUM),
    tree.PsSub: ("-", SUM),
    tree.PsMul: ("*", PRODUCT),
    tree.PsDiv: ("/", PRODUCT),
}
INTEGER_DIVISIONS = {
    tree.PsDiv: "ti.raw_div",
    tree.PsIntDiv: "ti.raw_div",
    tree.PsRem: "ti.raw_mod",
}
CALLS = {
    **{name: f"ti.{name}({{}})" for name in "exp log sin cos tan tanh asin acos sqrt".split()},
    **{name: f"ti.{name}({{}})" for name in ("abs", "floor", "ceil")},
    **{name: f"ti.{name}({{}}, {{}})" for name in ("min", "max", "pow", "atan2")},
    **{name: f"ti.math.{name}({{}})" for name in ("sinh", "cosh", "atan")},
    **{name: f"{name}({', '.join(['{}'] * 6)})" for name in _philox.GENERATORS},
    "dividef": "(({}) / ({}))",
    "sqrt_rn": "ti.sqrt({})",
    "rsqrt_rn": "ti.rsqrt({})",
}
CONSTANTS = {"pi": math.pi, "e": math.e, "pos_infinity": math.inf, "neg_infinity": -math.inf}
RESERVED = ("within", "philox", *_philox.GENERATORS)
FLATTENED = -1
INDENT = "    "
MANY_CASES = 4
SMALL_OFFSET = 1 << 20


class Text(NamedTuple):
    text: str
    precedence: int = ATOM

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


class Parameter(NamedTuple):
    """One of the kernel text's. It is a keyword argument, or some part or view of one."""

    keyword: str
    dtype: np.dtype[Any]
    kind: Literal["scalar", "array", "flattened", "stride", "address"]
    member: str | None = None  # Of an array of records.
    axis: int = 0  # Of a stride.

    @property
    def name(self) -> str:
        return self.keyword if self.member is None else f"{self.keyword}_{self.member}"


def refuse(what: str) -> NoReturn:
    raise JitError(f"treadle cannot compile {what}")


def dtype_of(kind: Any) -> np.dtype[Any]:
    if not isinstance(kind, PsScalarType):
        refuse(f"a value of the type {kind}")
    return np.dtype(kind.numpy_dtype)


def is_pointer(symbol: Any) -> bool:
    return isinstance(symbol.dtype, PsPointerType)


def is_table_of(table: Any, numbers: list[int]) -> bool:
    return bool(table.dtype == np.int32 and table.tolist() == numbers)


def type_name(dtype: np.dtype[Any]) -> str:
    return f"ti.{types.resolve(dtype).name}"


def literal(value: Any, dtype: np.dtype[Any]) -> str:
    text = repr(dtype.type(value).item()).replace("inf", "1e999").replace("nan", "0 * 1e999")
    return text if dtype.kind == "b" else f"{type_name(dtype)}({text})"


def constant_in(node: Any) -> Any:
    """The value of a number or a fraction, or None."""
    match node:
        case tree.PsConstantExpr(constant):
            return constant.value
        case tree.PsDiv(tree.PsConstantExpr(a), tree.PsConstantExpr(b)) if node.dtype.is_float():
            return a.value / b.value
    return None


def promoted(text: str, dtype: np.dtype[Any]) -> Text:
    """C works on short integers as ints."""
    return Text(f"ti.i32({text})" if dtype.kind in "iu" and dtype.itemsize < 4 else text)


def shifted(index: str, by: int) -> str:
    return f"{index} {'+' if by > 0 else '-'} {abs(by)}" if by else index


class Printer:
    """Also gathers the parameters.

    `ranks` has each array's number of axes, or FLATTENED. `keywords` has all that a call must give.
    """

    def __init__(self, nest: Nest, keywords: set[str], ranks: dict[str, int]) -> None:
        self.nest, self.keywords, self.ranks = nest, keywords, ranks
        self.interior: Interior | None = None  # While the text is for that part of a list.
        self.before: list[str] | None = None  # Where statements may be put ahead of this one.
        self.cells: dict[str, str] = {}  # The names that it has for a cell's flat index, by text.
        self.sums = Sums(nest.loops)
        self.names = Names(RESERVED)
        self.parameters: dict[Parameter, str] = {}
        self.arrays: dict[str, Pointer] = {}
        self.counters: set[Any] = set()
        self.locals: set[Any] = set()
        self.generators: set[str] = set()
        self.tables: dict[str, Any] = {}

    def __call__(self, node: Any) -> str:
        return self.value(node).text

    def value(self, node: Any) -> Text:
        match node:
            case tree.PsConstantExpr(constant):
                dtype = dtype_of(node.dtype)
                return promoted(literal(constant.value, dtype), dtype)
            case tree.PsUndefined():
                return Text(literal(0, dtype_of(node.dtype)))
            case tree.PsSymbolExpr(symbol) if symbol in self.locals and is_pointer(symbol):
                return Text(self.names[symbol])
            case tree.PsLvalue():
                return promoted(self.place(node), dtype_of(node.dtype))
            case tree.PsCast(_, operand):
                dtype = dtype_of(node.dtype)
                return promoted(f"{type_name(dtype)}({self(operand)})", dtype)
            case tree.PsNeg(operand):
                return Text(f"-{self.value(operand).within(SIGN)}", SIGN)
            case tree.PsNot(operand):
                return Text(f"not {self.value(operand).within(NOT)}", NOT)
            case _ if is_sum(node) and id(node) not in self.sums.kept:
                return self.sum(self.sums.in_order(node))
            case _ if is_product(node) and id(node) not in self.sums.kept:
                factors = (self.value(each).within(SIGN) for each in self.sums.factors(node))
                return Text(" * ".join(factors), PRODUCT)
            case tree.PsBinOp(a, b) if type(node) in INTEGER_DIVISIONS and node.dtype.is_int():
                return Text(f"{INTEGER_DIVISIONS[type(node)]}({self(a)}, {self(b)})")
            case tree.PsBinOp(a, b) if type(node) in OPERATORS:
                sign, precedence = OPERATORS[type(node)]
                left = self.value(a).within(precedence + (precedence == RELATION))
                right = self.if_needed(b) if precedence <= AND else self.value(b)
                return Text(f"{left} {sign} {right.within(precedence + 1)}", precedence)
            case tree.PsTernary():
                return self.choice(node)
            case tree.PsCall(function, args):
                return Text(self.call(function, args, node.dtype))
            case tree.PsAddressOf(place):
                return Text(self.address(place))
        refuse(f"the node {type(node).__name__}")

    def if_needed(self, node: Any) -> Text:
        """For an expression of which no part may be worked out beforehand."""
        before, self.before = self.before, None
        text, self.before = self.value(node), before
        return text

    def sum(self, terms: list[Term]) -> Text:
        texts = [self.sum(x.value) if type(x.value) is list else self.value(x.value) for x in terms]
        text = f"-{texts[0].within(SIGN)}" if terms[0].is_negated else texts[0].within(SUM)
        for term, each in zip(terms[1:], texts[1:], strict=True):
            text += f" {'-' if term.is_negated else '+'} {each.within(PRODUCT)}"
        return Text(text, SUM)

    def choice(self, node: Any) -> Text:
        """treadle would work out all the cheap cases, which suits vectors. A list has none, so a
        choice among many becomes a statement before the present one."""
        cases, before = [], self.before
        while isinstance(node, tree.PsTernary):
            cases.append((self.if_needed(node.condition), self.if_needed(node.case_then)))
            node = node.case_else
        last = self.if_needed(node).text
        if before is None or len(cases) < MANY_CASES:
            chain = (f"{then.within(OR)} if {test.within(OR)} else " for test, then in cases)
            return Text("".join(chain) + last, CHOICE)
        name, dtype = self.names.fresh("chosen"), dtype_of(node.dtype)
        before.append(f"{name}: {type_name(dtype)} = 0")
        for place, (test, then) in enumerate(cases):
            before += [f"{'elif' if place else 'if'} {test.text}:", f"{INDENT}{name} = {then.text}"]
        before += ["else:", f"{INDENT}{name} = {last}"]
        return promoted(name, dtype)

    def call(self, function: Any, args: Any, kind: Any) -> str:
        if isinstance(function, functions.PsConstantFunction):
            return literal(CONSTANTS[function.name], dtype_of(kind))
        if not isinstance(function, functions.PsIrFunction) or function.name not in CALLS:
            refuse(f"the function {function.name}")
        if function.name in _philox.GENERATORS:
            self.generators.add(function.name)
        return CALLS[function.name].format(*map(self, args))

    def place(self, node: Any) -> str:
        match node:
            case tree.PsSymbolExpr(symbol):
                plain = self.position(symbol)
                return (
                    f"{type_name(dtype_of(symbol.dtype))}({plain})"
                    if plain
                    else self.symbol(symbol)
                )
            case tree.PsBufferAcc():
                return self.element(node, None, dtype_of(node.dtype))
            case tree.PsLookup(tree.PsBufferAcc() as record, member):
                return self.element(record, member, dtype_of(node.dtype))
            case tree.PsSubscript(tree.PsSymbolExpr(table), indices) if table in self.locals:
                return self.names[table] + "".join(f"[{self.index(each)}]" for each in indices)
            case tree.PsSubscript(tree.PsArrayInitList() as items, indices):
                table = self.table(self.names.fresh("table"), items)
                return table + "".join(f"[{self.index(each)}]" for each in indices)
            case tree.PsMemAcc(tree.PsSymbolExpr(pointer), at) | tree.PsSubscript(
                tree.PsSymbolExpr(pointer), [at]
            ) if is_pointer(pointer):
                return self.pointee(pointer, self.index(at))
        refuse(f"the access {node}")

    def table(self, name: str, items: Any) -> str:
        """On the CPU, a table of constants is an argument with this name."""
        dtype, values = dtype_of(items.items[0].dtype), list(map(constant_in, items.items))
        if None not in values and self.nest.arch != _settings.CUDA:
            self.tables[name] = np.array(values, dtype).reshape(items.shape)
            return name

        def nested(part: Any) -> str:
            if not isinstance(part, list):
                return f"{type_name(dtype)}({self(part)})"
            return f"[{', '.join(map(nested, part))}]"

        return nested(items.items_grid.tolist())

    # Indices

    def index(self, node: Any) -> str:
        """A counter or a length, and a small offset, are left untyped. treadle then chooses 32 or
        64 bits by the size of the arrays."""
        plain = self.plain_index(node)
        return self(node) if plain is None else shifted(*plain) if plain[0] else str(plain[1])

    def plain_index(self, node: Any) -> tuple[str, int] | None:
        match node:
            case tree.PsConstantExpr(constant) if abs(int(constant.value)) < SMALL_OFFSET:
                return "", int(constant.value)
            case tree.PsSymbolExpr(symbol) if text := self.position(symbol):
                return text, 0
            case tree.PsAdd(a, b) | tree.PsSub(a, b):
                left, right = self.plain_index(a), self.plain_index(b)
                if left and right and not right[0]:
                    return left[0], node.python_operator(left[1], right[1])
        return None

    def position(self, symbol: Any) -> str | None:
        """The untyped text of a counter or a length."""
        if symbol in self.counters:
            return self.names[symbol]
        extent = self.property_of(symbol, FieldShape)
        if not extent:
            return None
        array, axis = extent
        if self.ranks[array.name] == FLATTENED:
            return str(array.shape[axis])
        if array.dtype.names:
            member = array.dtype.names[0]
            name = self.parameter(Parameter(array.name, array.dtype[member], "array", member))
        else:
            name = self.parameter(Parameter(array.name, array.dtype, "array"))
        length = shifted(f"{name}.shape[{axis}]", -sum(array.layers[axis]))
        if array.lacks_components(self.ranks[array.name]):
            return f"({length} // {array.shape[1]})"
        return length

    # Parameters

    def property_of(self, symbol: Any, kind: type) -> tuple[FieldArray, int] | None:
        """The array and the axis whose length or stride a symbol is."""
        owners = {each.field.name: each.coordinate for each in symbol.get_properties(kind)}
        for buffer in self.nest.fields:
            if buffer.name in owners and buffer.name in self.keywords:
                return self.field_array(buffer), owners[buffer.name]
        return None

    def parameter(self, parameter: Parameter) -> str:
        return self.parameters.setdefault(parameter, self.names[parameter])

    def symbol(self, symbol: Any) -> str:
        if symbol in self.locals:
            return self.names[symbol]
        dtype = dtype_of(symbol.dtype)
        if stride := self.property_of(symbol, FieldStride):
            return self.parameter(Parameter(stride[0].name, dtype, "stride", axis=stride[1]))
        if symbol.name not in self.keywords:  # pystencils has found that it cannot matter.
            return literal(0, dtype)
        return self.parameter(Parameter(symbol.name, dtype, "scalar"))

    def field_array(self, buffer: Any) -> FieldArray:
        array = self.arrays.get(buffer.name)
        if not isinstance(array, FieldArray):
            kind = buffer.element_type
            dtype = kind.numpy_dtype if isinstance(kind, PsStructType) else dtype_of(kind)
            array = self.arrays[buffer.name] = FieldArray(self.nest.fields[buffer], buffer, dtype)
        return array

    def element(self, access: Any, member: str | None, dtype: np.dtype[Any]) -> str:
        array = self.field_array(access.buffer)
        rank = self.ranks[array.name]
        if rank == FLATTENED:
            name = self.parameter(Parameter(array.name, dtype, "flattened"))
            return f"{name}[{self.flat_index(access, array, name)}]"
        name = self.parameter(Parameter(array.name, dtype, "array", member))
        indices = [
            shifted(f"({self.index(each)})", ghosts) if ghosts else self.index(each)
            for each, (ghosts, _) in zip(access.index, array.layers, strict=True)
        ]
        if array.lacks_components(rank):
            return f"{name}[({indices[0]}) * {array.shape[1]} + ({indices[1]})]"
        return f"{name}[{', '.join((indices + ['0'] * rank)[:rank]) or None}]"

    def flat_index(self, access: Any, array: FieldArray, name: str) -> str:
        """See _links.py."""
        shape, strides = array.fixed_layout()
        if not self.interior or id(access) not in self.interior.offsets:
            axes = enumerate(zip(access.index, shape, strides, strict=False))
            return " + ".join(
                f"{self.checked(index, length, axis, name)} * {stride}"
                for axis, (index, length, stride) in axes
            )
        cell = self.interior.cell([self.names[each] for each in self.nest.positions], strides)
        if cell not in self.cells:
            self.cells[cell] = self.names.fresh("cell")
        cell = self.cells[cell]
        direction, offsets = self.interior.offsets[id(access)]
        if not direction:
            return shifted(cell, offsets[0])
        same = (name for name, each in self.tables.items() if is_table_of(each, offsets))
        table = next(same, None) or self.names.fresh("offsets")
        self.tables[table] = np.array(offsets, np.int32)
        return f"{cell} + {table}[{self.interior.distance(direction, self.names[direction])}]"

    def checked(self, index: Any, length: int, axis: int, name: str) -> str:
        """Python would repeat a check of a plain number at each call, so none is given one."""
        if isinstance(index, tree.PsConstantExpr) and 0 <= index.constant.value < length:
            return str(index.constant.value)
        return f"within({self(index)}, {length}, {axis}, '{name}')"

    def address(self, place: Any) -> str:
        """As a number, which is all that can be done with it."""
        if not isinstance(place, tree.PsBufferAcc):
            refuse(f"the address of {place}")
        array = self.field_array(place.buffer)
        dtype = np.dtype(np.int64)
        terms = [self.parameter(Parameter(array.name, dtype, "address"))]
        for axis, (index, (ghosts, _)) in enumerate(zip(place.index, array.layers, strict=True)):
            stride = self.parameter(Parameter(array.name, dtype, "stride", axis=axis))
            terms.append(
                f"({shifted(self.index(index), ghosts)}) * {stride} * {array.dtype.itemsize}"
            )
        return f"({' + '.join(terms)})"

    def pointee(self, pointer: Any, index: str) -> str:
        if pointer in self.locals or pointer.get_properties(BufferBasePtr):
            refuse(f"an access through the pointer {pointer.name}")
        dtype, rank = dtype_of(pointer.dtype.base_type), self.ranks.get(pointer.name, 1)
        self.arrays.setdefault(pointer.name, Pointer(pointer.name, dtype))
        name = self.parameter(Parameter(pointer.name, dtype, "array"))
        if rank != 1 and index != "0":
            raise ValueError(f"'{pointer.name}' must have one axis, but has {rank}")
        return f"{name}[{', '.join([index] * rank) or None}]"
