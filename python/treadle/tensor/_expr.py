"""Scalar expressions. They are immutable, and share their operands."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core, types
from ..types import DataType

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
SHOWN_DEPTH = 6


def truncated_quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


# What can be done to a size. Python's own numbers are combined like this at once.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "neg": operator.neg,
    "raw_div": truncated_quotient,
    "min": min,
    "max": max,
}
KEEP_SIGN = ("+", "*", "//", "%", "min", "max")


def data_type(dtype: Any) -> DataType:
    """Takes "float32", np.float32 or ti.f32."""
    names = {each.dtype.name: each for each in types.ALL}
    if not isinstance(dtype, str):
        return types.resolve(dtype)
    if dtype not in names:
        raise ValueError(f"there is no dtype {dtype!r}; the dtypes are {', '.join(names)}")
    return names[dtype]


def is_float(dtype: DataType) -> bool:
    return dtype.dtype.kind == "f"


def holds(dtype: DataType, value: float) -> bool:
    if is_float(dtype) or isinstance(value, float):
        return is_float(dtype)
    if dtype is types.u1:
        return isinstance(value, bool)
    limits = np.iinfo(dtype.dtype)
    return limits.min <= value <= limits.max


def operator_method(op: str, is_reflected: bool = False) -> Callable[["Expr", Any], "Expr"]:
    def method(self: "Expr", other: Any) -> Any:
        if not isinstance(other, Expr | int | float | np.number | np.bool_):
            return NotImplemented
        return binary(op, other, self) if is_reflected else binary(op, self, other)

    return method


class Expr:
    """A number, or a formula for one. Python's operators make more."""

    __array_ufunc__ = None  # So that a NumPy scalar on the left leaves the work to this class.
    __hash__ = object.__hash__

    op: str
    type: DataType
    operands: tuple["Expr", ...] = ()
    value: Any = None  # A constant's number, a load's tensor, or a reduction's operator and axes.
    is_weak = False  # A Python number, which takes the type that it meets.
    is_index = False  # It is made of indices, sizes and whole numbers alone.
    never_negative = False
    may_fail = False  # So it must not be evaluated under a condition that is false.
    free: frozenset["Var"] = frozenset()

    def __init__(self, value: Any) -> None:
        if isinstance(value, Expr):
            vars(self).update(vars(value))
            if isinstance(value, Var):  # Which is known by its identity.
                self.op, self.operands = "cast", (value,)
            return
        self.op, self.is_weak = "constant", not isinstance(value, np.generic)
        if isinstance(value, np.number | np.bool_):
            self.type, self.value = types.resolve(value.dtype), value.item()
        elif isinstance(value, int | float):
            fits = (types.u1, types.i32, types.i64, types.u64, types.f32)
            self.type, self.value = next(each for each in fits if holds(each, value)), value
            if is_float(self.type) and isinstance(value, int):
                raise OverflowError("an integer in an expression must fit in 64 bits")
        else:
            hint = "; call it with indices to get an element" if hasattr(value, "to_tensor") else ""
            raise TypeError(f"expected a number or an expression, but got {value!r}{hint}")
        self.is_index = self.type is types.i32
        self.never_negative = self.value >= 0

    def __repr__(self) -> str:
        return describe(self, SHOWN_DEPTH)

    def __bool__(self) -> bool:
        if self.op != "constant":
            raise TypeError(
                f"{self} has no value yet; use select for 'if', & | ~ for 'and', 'or' and 'not', "
                "and this module's min and max"
            )
        return bool(self.value)

    def __index__(self) -> int:
        if self.op != "constant" or is_float(self.type):
            raise TypeError(f"{self} is not an integer constant")
        return int(self.value)

    def __float__(self) -> float:
        if self.op != "constant":
            raise TypeError(f"{self} is not a constant; use this module's functions on it")
        return float(self.value)

    def __neg__(self) -> "Expr":
        return arithmetic("neg", self)

    def __pos__(self) -> "Expr":
        return self

    def __abs__(self) -> "Expr":
        if self.is_weak and is_float(self.type):
            return folded("abs", self)
        return self if self.type is types.u1 else node("abs", self.type, self)

    def __invert__(self) -> "Expr":
        return node("~", whole("~", self).type, self)

    def astype(self, dtype: Any) -> "Expr":
        return cast(self, dtype)

    def expr(self) -> "Expr":
        return self

    __add__, __radd__ = operator_method("+"), operator_method("+", True)
    __sub__, __rsub__ = operator_method("-"), operator_method("-", True)
    __mul__, __rmul__ = operator_method("*"), operator_method("*", True)
    __truediv__, __rtruediv__ = operator_method("/"), operator_method("/", True)
    __floordiv__, __rfloordiv__ = operator_method("//"), operator_method("//", True)
    __mod__, __rmod__ = operator_method("%"), operator_method("%", True)
    __pow__, __rpow__ = operator_method("**"), operator_method("**", True)
    __and__, __rand__ = operator_method("&"), operator_method("&", True)
    __or__, __ror__ = operator_method("|"), operator_method("|", True)
    __xor__, __rxor__ = operator_method("^"), operator_method("^", True)
    __lshift__, __rlshift__ = operator_method("<<"), operator_method("<<", True)
    __rshift__, __rrshift__ = operator_method(">>"), operator_method(">>", True)
    __lt__, __le__ = operator_method("<"), operator_method("<=")
    __gt__, __ge__ = operator_method(">"), operator_method(">=")
    __eq__, __ne__ = operator_method("=="), operator_method("!=")  # type: ignore[assignment]

    # Last, since they hide the built-in types from the rest of the class.
    int = as_int32 = __index__
    float = as_float = __float__


class Var(Expr):
    """`Var(end, name)` and `Var(begin, end, name)` are axes to reduce over.

    `Var(name)` is a size or an integer that is known only at the call, and `Var(name, dtype)` is a
    scalar argument of that type.
    """

    def __init__(self, *args: Any, name: str | None = None, dtype: Any = None) -> None:
        given = list(args)
        if given and isinstance(given[0], str) and len(given) <= 2:
            name, dtype = given[0], given[1] if given[1:] else dtype
            given = []
        elif given and isinstance(given[-1], str):
            name = given.pop()
        if len(given) > 2 or not isinstance(name, str) or (given and dtype is not None):
            raise TypeError("expected Var(end, name), Var(begin, end, name) or Var(name, dtype)")
        self.op, self.name, self.free = "var", name, frozenset([self])
        self.type = data_type("int32" if dtype is None else dtype)
        self.is_index = self.type is types.i32
        self.bounds = tuple(index(each, "a bound") for each in [0, *given][-2:]) if given else ()
        self.never_negative = bool(given) and self.bounds[0].never_negative


def as_expr(value: Any) -> Expr:
    return value if isinstance(value, Expr) else Expr(value)


def node(op: str, dtype: DataType, *operands: Expr, value: Any = None) -> Expr:
    made = Expr.__new__(Expr)
    made.op, made.type, made.operands, made.value = op, dtype, operands, value
    made.free = frozenset[Var]().union(*(each.free for each in operands))
    made.is_index = op in ARITHMETIC and all(each.is_index for each in operands)
    made.never_negative = (
        made.is_index and op in KEEP_SIGN and all(each.never_negative for each in operands)
    )
    divides = op in ("//", "%", "raw_div", "**") and not is_float(dtype)
    made.may_fail = (
        op in ("load", "reduce")
        or (divides and not (operands[1].op == "constant" and operands[1].value > 0))
        or any(each.may_fail for each in operands)
    )
    return made


def whole(what: str, value: Any) -> Expr:
    expr = as_expr(value)
    if is_float(expr.type):
        raise TypeError(f"{what} needs an integer, but {expr} is a {expr.type.dtype}")
    return expr


def index(value: Any, what: str) -> Expr:
    """An integer, of which a constant has the default type if that can hold it."""
    expr = whole(what, value)
    if expr.op == "constant":
        return Expr(int(expr.value))
    if expr.op == "cast" and expr.operands[0].type is expr.type:  # As Expr(var) is.
        expr = expr.operands[0]
    return cast(expr, types.i32) if expr.type is types.u1 else expr


def cast(value: Any, dtype: Any) -> Expr:
    """Converts as kernels do: a float that becomes an integer is truncated, and saturates."""
    expr, wanted = as_expr(value), data_type(dtype)
    if expr.is_weak and holds(wanted, expr.value):
        made = Expr(expr)
        made.type, made.is_weak, made.is_index = wanted, False, wanted is types.i32
        return made
    return expr if expr.type is wanted else node("cast", wanted, expr)


def common_type(*operands: Expr) -> DataType:
    """The kernel language's promotion, but a Python number yields to any type that can hold it."""
    strong = [each.type for each in operands if not each.is_weak]
    chosen = max(strong, key=types.ALL.index, default=types.u1)
    unfit = [each.type for each in operands if each.is_weak and not holds(chosen, each.value)]
    if chosen is types.u32 and types.i32 in unfit:  # A negative number.
        unfit.append(types.i64)
    return max([chosen, *unfit], key=types.ALL.index)


def folded(name: str, *operands: Expr) -> Expr:
    """A function of Python's floats is another, which loses no digits until it meets a type."""
    return Expr(float(_core.folder_of(name)(*(float(each.value) for each in operands))))


def wraps_sign(dtype: DataType, operands: Sequence[Expr]) -> bool:
    """Whether one may be negative though the type is unsigned. A kernel orders those by value."""
    signed = (each for each in operands if each.type.dtype.kind == "i")
    return dtype.dtype.kind == "u" and any(e.op != "constant" or e.value < 0 for e in signed)


def arithmetic(op: str, *values: Any) -> Expr:
    operands = [as_expr(each) for each in values]
    dtype = common_type(*operands)
    if dtype is types.u1 and op not in ("min", "max"):
        dtype = types.i32
    if op == "/" and not is_float(dtype):
        # CINN's quotient of integers is C's. The compiler can say more of one that rounds down.
        op = "//" if all(each.never_negative for each in operands) else "raw_div"
    if op in ARITHMETIC and all(each.is_weak for each in operands):
        result = ARITHMETIC[op](*(each.value for each in operands))
        return Expr(float(result) if is_float(dtype) else result)
    if op in ("min", "max") and wraps_sign(dtype, operands):
        wider = {types.u8: types.i16, types.u16: types.i32}.get(dtype, types.i64)
        return node(op, wider if op == "min" else dtype, *(cast(e, e.type) for e in operands))
    return node(op, dtype, *(cast(each, dtype) for each in operands))


def binary(op: str, left: Any, right: Any) -> Expr:
    a, b = as_expr(left), as_expr(right)
    dtype = common_type(a, b)
    if op in ("<<", ">>"):
        dtype = types.i32 if whole(op, a).type is types.u1 else a.type
        return node(op, dtype, cast(a, dtype), index(b, op))
    if op in ("&", "|", "^"):
        return node(op, dtype, cast(whole(op, a), dtype), cast(whole(op, b), dtype))
    if op == "**" and is_float(dtype) and a.is_weak and b.is_weak:
        return folded("pow", a, b)
    if op == "**" and is_float(a.type) and not a.is_weak and b.is_weak and b.is_index:
        return node(op, dtype, a, b)
    if op not in COMPARISONS:
        return arithmetic(op, a, b)
    if a.is_weak and b.is_weak:
        outcomes = (a.value < b.value, a.value <= b.value, a.value > b.value, a.value >= b.value)
        return Expr((*outcomes, a.value == b.value, a.value != b.value)[COMPARISONS.index(op)])
    if op not in ("==", "!=") and wraps_sign(dtype, [a, b]):
        return node(op, types.u1, cast(a, a.type), cast(b, b.type))
    return node(op, types.u1, cast(a, dtype), cast(b, dtype))


def evaluate(size: Expr, values: Mapping[Var, int]) -> int:
    if isinstance(size, Var):
        return values[size]
    if size.op == "constant":
        return int(size.value)
    if size.op == "cast":
        return evaluate(size.operands[0], values)
    return int(ARITHMETIC[size.op](*(evaluate(each, values) for each in size.operands)))


def describe(expr: Expr, depth: int) -> str:
    if isinstance(expr, Var):
        return expr.name
    if expr.op == "constant":
        return str(expr.value)
    if not depth:
        return "..."
    parts = [describe(each, depth - 1) for each in expr.operands]
    if expr.op == "load":
        return f"{expr.value.name}[{', '.join(parts)}]"
    symbol = {"neg": "-", "raw_div": "/", "cast": expr.type.dtype.name}.get(expr.op, expr.op)
    if symbol.isidentifier():
        return f"{symbol}({', '.join(parts)})"
    return f"({symbol}{parts[0]})" if len(parts) == 1 else f"({parts[0]} {symbol} {parts[1]})"
