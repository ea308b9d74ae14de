"""Types, and the symbols and casts that carry them."""

import enum
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from .. import types


class DynamicType(enum.Enum):
    """A type that the configuration chooses. Each value is the name of the option."""

    NUMERIC_TYPE = "default_dtype"
    INDEX_TYPE = "index_dtype"

    def __str__(self) -> str:
        return self.value


numeric_t, index_t = DynamicType.NUMERIC_TYPE, DynamicType.INDEX_TYPE
Type = np.dtype[Any] | DynamicType

# Types are named as in C, which NumPy understands except for these.
C_NAMES = {"float": "float32", "int": "int32", "unsigned int": "uint32", "size_t": "uint64"}


def create_type(spec: Any) -> np.dtype[Any]:
    """Takes a name such as "double" or "int32_t", or a NumPy or treadle type."""
    name = spec
    if isinstance(spec, str):
        name = spec.strip().removeprefix("const ")
        name = C_NAMES.get(name, name.removesuffix("_t"))
    try:
        if name is not None:
            return types.resolve(np.dtype(name)).dtype
    except (TypeError, ValueError, SyntaxError):
        pass
    raise ValueError(f"{spec!r} is not a type that a stencil can have, such as 'double' or 'int32'")


def as_type(spec: Any) -> Type:
    return spec if isinstance(spec, DynamicType) else create_type(spec)


def assumptions_for(dtype: Type) -> dict[str, bool]:
    if isinstance(dtype, DynamicType):
        return {"integer" if dtype is index_t else "real": True}
    by_kind = {"f": ["real"], "i": ["integer"], "u": ["integer", "nonnegative"], "b": []}
    return dict.fromkeys(by_kind[dtype.kind], True)


class TypedSymbol(sp.Symbol):
    dtype: Type
    key: tuple[Any, ...]  # SymPy compares symbols often, so this is worked out once.

    def __new__(cls, name: str, dtype: Any, **assumptions: bool) -> Any:
        dtype = as_type(dtype)
        # Symbol.__new__ would give every symbol of this name the same object, whatever its type.
        symbol = sp.Symbol.__xnew__(cls, name, **assumptions_for(dtype) | assumptions)
        symbol.dtype = dtype
        symbol.key = (*sp.Symbol._hashable_content(symbol), str(dtype))
        return symbol

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.key

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.dtype), self.assumptions0


def typed_symbols(names: str, dtype: Any, **assumptions: bool) -> Any:
    return sp.symbols(names, cls=TypedSymbol, dtype=dtype, **assumptions)


class TypeAtom(sp.Atom):
    """A type, as an argument of a SymPy function."""

    dtype: Type

    def __new__(cls, dtype: Any) -> Any:
        atom = super().__new__(cls)
        atom.dtype = as_type(dtype)
        return atom

    def _hashable_content(self) -> tuple[str]:
        return (str(self.dtype),)

    def __getnewargs__(self) -> tuple[Type]:
        return (self.dtype,)

    def _sympystr(self, printer: Any) -> str:
        return str(self.dtype)


class tcast(sp.Function):
    """`tcast(expr, dtype)` converts as `ti.cast` does."""

    def __new__(cls, expr: Any, dtype: Any, **options: Any) -> Any:
        atom = dtype if isinstance(dtype, TypeAtom) else TypeAtom(dtype)
        return super().__new__(cls, expr, atom, evaluate=False)

    @property
    def dtype(self) -> Any:
        return self.args[1].dtype

    def _eval_is_integer(self) -> bool | None:
        return assumptions_for(self.dtype).get("integer")

    def _eval_is_commutative(self) -> bool:
        return True


COUNTERS = tuple(TypedSymbol(f"ctr_{axis}", index_t) for axis in range(types.MAX_RANK))
DEFAULTS = SimpleNamespace(spatial_counters=COUNTERS[:3])

# The middle of the current cell.
x_, y_, z_ = (counter + sp.Rational(1, 2) for counter in COUNTERS[:3])
