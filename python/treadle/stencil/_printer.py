"""SymPy expressions as kernel text. No name reaches the text except through Names."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from .. import types
from .._names import Names
from ._division import FloorQuotient, Quotient, with_exact_division
from ._field import Extent, Field
from ._rules import KernelConstraintsError
from ._symbols import COUNTERS, DynamicType, TypedSymbol, numeric_t, tcast

LONGEST_CHAIN = 7  # A longer sum is bracketed in pieces, which can be added up side by side.

CALLS = {
    **{name: f"ti.{name}" for name in "exp log sin cos tan asin acos atan2 tanh floor".split()},
    **{"Abs": "ti.abs", "ceiling": "ti.ceil", "Min": "ti.min", "Max": "ti.max"},
    **{name: f"ti.math.{name}" for name in ("atan", "cosh", "erf", "sinh")},
}
# The functions that keep integers whole.
EXACT = (sp.Add, sp.Mul, sp.Abs, sp.Min, sp.Max, sp.Mod, sp.sign, FloorQuotient)
# Those that can be said in terms of others, with no loss of accuracy.
REWRITTEN: dict[Any, Callable[..., Any]] = {
    sp.cot: lambda x: 1 / sp.tan(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.sign: lambda x: sp.Piecewise((1, x > 0), (-1, x < 0), (x, True), evaluate=False),
    sp.Heaviside: lambda x, at_zero: sp.Piecewise(
        (1, x > 0), (0, x < 0), (at_zero, sp.Eq(x, 0)), (x, True), evaluate=False
    ),
    # SymPy brings these in when it cannot tell that a plain symbol is real.
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
    sp.UnevaluatedExpr: lambda x: x,
}


class Printer(StrPrinter):
    printmethod = "_kernel_text"  # The default would let a class print itself, names and all.

    def __init__(self, names: Names, dynamic: dict[DynamicType, np.dtype[Any]]) -> None:
        super().__init__({"order": "none"})  # Sorting the terms takes longer than compiling them.
        self.names, self.dynamic = names, dynamic
        self.fields: dict[str, Field] = {}
        self.integers: dict[Any, bool] = {}  # For symbols whose type comes from their value.
        self.uniform: set[Any] = set()  # The symbols that are the same in all cells.
        self.in_index = False

    def dtype_of(self, thing: Any) -> np.dtype[Any]:
        dtype = getattr(thing, "dtype", numeric_t)
        return self.dynamic[dtype] if isinstance(dtype, DynamicType) else dtype

    def type_of(self, thing: Any) -> str:
        return f"ti.{types.resolve(self.dtype_of(thing))}"

    def is_integer(self, expr: Any) -> bool:
        """Whether it is certain to have an integer type."""
        if expr in self.integers:
            return self.integers[expr]
        if isinstance(expr, sp.Symbol | tcast):
            return self.dtype_of(expr).kind != "f"
        if isinstance(expr, sp.Piecewise):
            return all(self.is_integer(value) for value, _ in expr.args)
        is_exact = isinstance(expr, EXACT) or (expr.is_Pow and expr.exp.is_positive)
        return bool(expr.is_Integer or (is_exact and all(map(self.is_integer, expr.args))))

    def index(self, expr: Any) -> str:
        """The text of an index or a loop bound, in which counters keep their own narrow type."""
        for symbol in expr.free_symbols:
            if not self.is_integer(symbol) and not expr.has(sp.floor, sp.ceiling, tcast, sp.Rel):
                raise KernelConstraintsError(
                    f"{symbol} is used as an index, so it needs an integer type"
                )
        expr = with_exact_division(expr, self.is_integer, decides=True)
        outer, self.in_index = self.in_index, True
        text = str(self._print(expr))
        self.in_index = outer
        return text if self.is_integer(expr) else f"ti.i64({text})"

    def _print(self, expr: Any, **options: Any) -> Any:
        if expr.func in REWRITTEN:
            return f"({self._print(REWRITTEN[expr.func](*expr.args))})"
        if isinstance(expr, sp.Expr) and expr.is_number and not expr.has(tcast):
            return number(expr)
        for kind in type(expr).__mro__:
            # SymPy's methods for other classes write what is not kernel text.
            if method := vars(Printer).get(f"_print_{kind.__name__}"):
                return method(self, expr)
        if expr.func is not getattr(sp, type(expr).__name__, None) or str(expr.func) not in CALLS:
            raise KernelConstraintsError(f"a kernel cannot compute {type(expr).__name__}: {expr}")
        return f"{CALLS[str(expr.func)]}({self.stringify(expr.args, ', ')})"

    def _print_Symbol(self, symbol: Any) -> str:
        return self.names[symbol]

    def _print_TypedSymbol(self, symbol: TypedSymbol) -> str:
        if isinstance(symbol, Extent):
            text = f"{self.names[self.fields[symbol.field_name]]}.shape[{symbol.axis}]"
        elif symbol in COUNTERS:
            text = self.names[symbol]
        else:
            return self.widened(symbol, self.names[symbol])
        return text if self.in_index else self.widened(symbol, f"{self.type_of(symbol)}({text})")

    def _print_Access(self, access: Field.Access) -> str:
        return self.widened(access, self.place(access))

    def widened(self, thing: Any, text: str) -> str:
        """SymPy reorders and negates terms freely, so a - b must not wrap in a narrow type."""
        dtype = self.dtype_of(thing)
        if dtype == np.uint32:
            return f"ti.i64({text})"
        return f"ti.i32({text})" if dtype.kind in "iu" and dtype.itemsize < 4 else text

    def place(self, access: Any) -> str:
        """The text of a symbol or an element, as something to assign."""
        if not isinstance(access, Field.Access):
            return self.names[access]
        indices = [self.index(each) for each in access.offsets + access.index]
        for axis, offset in enumerate(() if access.is_absolute_access else access.offsets):
            counter, text = self.names[COUNTERS[axis]], indices[axis]
            if offset.is_Integer and offset <= 0:
                indices[axis] = f"{counter} - {-offset}" if offset else counter
            else:
                indices[axis] = f"{counter} + {text if offset.is_Atom else f'({text})'}"
        return f"{self.names[access.field]}[{', '.join(indices)}]"

    def _print_tcast(self, expr: tcast) -> str:
        return self.widened(expr, f"{self.type_of(expr)}({self._print(expr.args[0])})")

    def _print_Add(self, expr: Any, order: Any = None) -> str:
        size = max(LONGEST_CHAIN, math.isqrt(len(expr.args)))
        pieces = [expr.args[i : i + size] for i in range(0, len(expr.args), size)]
        texts = [
            StrPrinter._print_Add(self, sp.Add(*p, evaluate=False)) if p[1:] else self._print(p[0])
            for p in pieces
        ]
        return str(texts[0]) if len(texts) == 1 else " + ".join(f"({text})" for text in texts)

    def _print_Mul(self, expr: Any) -> str:
        """A constant or uniform divisor becomes a factor, which is worked out once."""
        coefficient, factors = sp.S.One, []
        for factor in expr.args:
            if factor.is_number and not factor.has(tcast):
                coefficient *= factor
            else:
                factors.append(factor)
        sign = "-" if coefficient.is_extended_negative else ""
        coefficient = -coefficient if sign else coefficient
        above, below = [], []
        for factor in factors:
            if self.needs_dividing(factor):
                below.append(1 / factor)
            else:
                above.append(factor)
        # floor(n / 49) would be wrong if n were multiplied by a rounded 1/49.
        if coefficient.is_Rational and coefficient.q > 1 and all(map(self.is_integer, above)):
            below.append(sp.Integer(coefficient.q))
            coefficient = sp.Integer(coefficient.p)
        above.sort(key=lambda factor: not factor.free_symbols <= self.uniform)
        if coefficient is not sp.S.One or not above:
            above.insert(0, coefficient)
        product = "*".join(map(self.factor, above))
        return sign + "/".join([product, *map(self.factor, below)])

    def needs_dividing(self, factor: Any) -> bool:
        if not (factor.is_Pow and factor.exp.is_Number and factor.exp < 0):
            return False
        return self.is_integer(1 / factor) or not factor.free_symbols <= self.uniform

    def factor(self, expr: Any) -> str:
        return str(self.parenthesize(expr, PRECEDENCE["Mul"]))

    def _print_Pow(self, expr: Any, rational: bool = False) -> str:
        base, exponent = expr.args
        if exponent.is_Number and exponent < 0:
            return f"(1/{self.factor(sp.Pow(base, -exponent))})"
        if exponent.is_Rational and exponent.q == 2:
            root = f"ti.sqrt({self._print(base)})"
            return root if exponent.p == 1 else f"{root}**{exponent.p}"
        left, right = (self.parenthesize(each, PRECEDENCE["Pow"]) for each in expr.args)
        if self.is_integer(expr.base) and self.is_integer(exponent) and not exponent.is_nonnegative:
            left = f"(1.0*{left})"  # An integer has no negative powers.
        return f"{left}**{right}"

    def _print_Mod(self, expr: Any) -> str:
        return "(({}) % ({}))".format(*map(self._print, expr.args))

    def _print_Quotient(self, expr: Quotient) -> str:
        return "(({}) / ({}))".format(*map(self._print, expr.args))

    def _print_FloorQuotient(self, expr: FloorQuotient) -> str:
        return "(({}) // ({}))".format(*map(self._print, expr.args))

    def _print_Piecewise(self, expr: Any) -> str:
        *cases, (otherwise, always) = expr.args
        if always is not sp.true:
            raise KernelConstraintsError(f"the last condition must be True in {expr}")
        texts = [f"{self._print(value)} if {self._print(test)} else " for value, test in cases]
        return f"({''.join(texts)}{self._print(otherwise)})"

    def _print_ITE(self, expr: Any) -> str:
        return "({1} if {0} else {2})".format(*map(self._print, expr.args))

    def _print_Relational(self, expr: Any) -> str:
        return f"({self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)})"

    def _print_And(self, expr: Any) -> str:
        return self.joined(" and ", expr)

    def _print_Or(self, expr: Any) -> str:
        return self.joined(" or ", expr)

    def _print_Xor(self, expr: Any) -> str:
        return self.joined(" ^ ", expr)

    def joined(self, operator: str, expr: Any) -> str:
        return f"({operator.join(f'ti.u1({self._print(each)})' for each in expr.args)})"

    def _print_Not(self, expr: Any) -> str:
        return f"(not {self._print(expr.args[0])})"

    def _print_BooleanAtom(self, expr: Any) -> str:
        return str(bool(expr))


def number(expr: Any) -> str:
    """A literal, which takes the type of what it meets."""
    if expr.is_Integer and abs(expr) < 2**63:
        return str(int(expr))
    try:
        text = repr(float(expr))
    except TypeError:
        raise KernelConstraintsError(f"{expr} is not a real number") from None
    return text.replace("inf", "1e999").replace("nan", "(1e999 * 0)")
