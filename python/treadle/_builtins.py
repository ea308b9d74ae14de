"""The functions that the compiler defines, as Python code sees them."""

import builtins
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import types
from ._core import apply_if_plain, note_access
from ._matrix import Matrix, wrap
from ._pickling import Reduced, reduced


class Builtin:
    """A function of the kernel language. Some also work on numbers outside a kernel."""

    _ufunc: Any = None  # What it comes to for vectors and matrices, if that is one of NumPy's.

    def __init__(
        self, name: str, on_host: Callable[..., Any] | None = None, ufunc: Any = None
    ) -> None:
        self.name = f"ti.{name}"
        self._on_host, self._ufunc = on_host, ufunc or on_host

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> Reduced:
        return reduced("name", "treadle", self.name.removeprefix("ti."))

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if not keywords and (quick := apply_if_plain(self._ufunc, *args)) is not None:
            return quick
        if self._on_host is None:
            note_access()
            raise RuntimeError(f"{self.name} can be used only inside a kernel or a @ti.func")
        return self._on_host(*args, **keywords)


class Ndrange:
    """All indices of a box, the last changing fastest. An axis is `end` or `(begin, end)`."""

    def __init__(self, *axes: Any) -> None:
        if len(axes) > types.MAX_RANK or any(np.size(axis) not in (1, 2) for axis in axes):
            raise ValueError(
                f"ti.ndrange takes up to {types.MAX_RANK} lengths or pairs (begin, end)"
            )
        self.axes = tuple(range(*types.as_sequence(axis)) for axis in axes)

    @property
    def bounds(self) -> list[tuple[int, int]]:
        return [(axis.start, axis.stop) for axis in self.axes]

    @property
    def dimensions(self) -> list[int]:
        return [len(axis) for axis in self.axes]

    def grouped(self) -> "Grouped":
        return Grouped(self)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*self.axes)


class Grouped:
    """The indices of an `Ndrange`, each as one vector."""

    def __init__(self, indices: Ndrange) -> None:
        if not isinstance(indices, Ndrange):
            raise TypeError("outside a kernel, ti.grouped takes only a ti.ndrange")
        self.indices = indices

    def __iter__(self) -> Iterator[Any]:
        return map(wrap, self.indices)


def _of_all(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Takes several values, or one sequence of them."""

    def of_all(*values: Any) -> Any:
        is_sequence = len(values) == 1 and isinstance(values[0], list | tuple | range | Iterator)
        return functools.reduce(combine, values[0] if is_sequence else values)

    return of_all


def _cast(value: Any, dtype: Any) -> Any:
    return value.cast(dtype) if isinstance(value, Matrix) else types.resolve(dtype)(value)


def _rounding(
    of_number: Callable[[Any], Any], of_matrix: Callable[[Any], Any]
) -> Callable[..., Any]:
    def rounded(value: Any, dtype: Any = None) -> Any:
        whole = of_matrix(value) if isinstance(value, Matrix) else of_number(value)
        return whole if dtype is None else _cast(whole, dtype)

    return rounded


def _round_number(x: Any) -> int:
    """Halves go away from zero. Adding 0.5 first would take 0.49999999999999994 to 1."""
    return int(x) + int(2 * math.modf(x)[0])


def _round_matrix(x: Any) -> Any:
    fraction, whole = np.modf(np.asarray(x))
    return wrap(whole + np.trunc(2 * fraction))


def _erf(x: Any) -> Any:
    values = np.vectorize(math.erf, otypes=[float])(np.asarray(x))
    return wrap(values) if isinstance(x, Matrix) else values[()]


def _select(condition: Any, yes: Any, no: Any) -> Any:
    if isinstance(condition, Matrix):
        return wrap(np.where(np.asarray(condition), yes, no))
    return yes if condition else no


def _rescale_index(a: Any, b: Any, I: Any) -> Any:  # noqa: E741
    index = np.array(I if np.ndim(I) else [I])
    for axis, (old, new) in enumerate(zip(a.shape[: len(index)], b.shape, strict=False)):
        index[axis] = index[axis] // (old // new) if old > new else index[axis] * (new // old)
    return wrap(index)


def _static_assert(condition: Any, message: str = "the static assertion failed") -> None:
    if not condition:
        raise AssertionError(message)


sqrt = Builtin("sqrt", np.sqrt)
rsqrt = Builtin("rsqrt", lambda x: 1 / np.sqrt(x))
exp = Builtin("exp", np.exp)
log = Builtin("log", np.log)
sin = Builtin("sin", np.sin)
cos = Builtin("cos", np.cos)
tan = Builtin("tan", np.tan)
asin = Builtin("asin", np.arcsin)
acos = Builtin("acos", np.arccos)
atan2 = Builtin("atan2", np.arctan2)
tanh = Builtin("tanh", np.tanh)
atan = Builtin("math.atan", np.arctan)
sinh = Builtin("math.sinh", np.sinh)
cosh = Builtin("math.cosh", np.cosh)
expm1 = Builtin("math.expm1", np.expm1)
log1p = Builtin("math.log1p", np.log1p)
erf = Builtin("math.erf", _erf)
floor = Builtin("floor", _rounding(math.floor, np.floor), np.floor)
ceil = Builtin("ceil", _rounding(math.ceil, np.ceil), np.ceil)
round = Builtin("round", _rounding(_round_number, _round_matrix))
abs = Builtin("abs", builtins.abs)
pow = Builtin("pow", builtins.pow)
min = Builtin("min", _of_all(np.fmin), np.fmin)
max = Builtin("max", _of_all(np.fmax), np.fmax)
select = Builtin("select", _select)
static = Builtin("static", lambda *values: values[0] if len(values) == 1 else values)
cast = Builtin("cast", _cast)
bit_cast = Builtin("bit_cast")
bit_shr = Builtin("bit_shr")
popcnt = Builtin("popcnt")
raw_div = Builtin("raw_div")
raw_mod = Builtin("raw_mod")
atomic_add = Builtin("atomic_add")
atomic_sub = Builtin("atomic_sub")
atomic_mul = Builtin("atomic_mul")
atomic_min = Builtin("atomic_min")
atomic_max = Builtin("atomic_max")
atomic_and = Builtin("atomic_and")
atomic_or = Builtin("atomic_or")
atomic_xor = Builtin("atomic_xor")
random = Builtin("random")
randn = Builtin("randn")
poisson = Builtin("poisson")
ndrange = Builtin("ndrange", Ndrange)
loop_config = Builtin("loop_config")
scratch = Builtin("scratch")
global_thread_idx = Builtin("global_thread_idx")
static_assert = Builtin("static_assert", _static_assert)
static_print = Builtin("static_print", print)
grouped = Builtin("grouped", Grouped)
svd = Builtin("svd")
polar_decompose = Builtin("polar_decompose")
sym_eig = Builtin("sym_eig")
eig = Builtin("eig")
zero = Builtin("zero")
one = Builtin("one")
solve = Builtin("solve")
is_active = Builtin("is_active")
activate = Builtin("activate")
deactivate = Builtin("deactivate")
append = Builtin("append")
length = Builtin("length")
rescale_index = Builtin("rescale_index", _rescale_index)

# Hints, which change no result and are ignored.
assume_in_range = Builtin("assume_in_range")
block_local = Builtin("block_local")
cache_read_only = Builtin("cache_read_only")
loop_unique = Builtin("loop_unique")
no_activate = Builtin("no_activate")
stop_grad = Builtin("stop_grad")
