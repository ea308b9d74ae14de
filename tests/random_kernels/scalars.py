"""The kernel language's scalar types and operators, in plain Python."""

import math
import operator

import numpy as np


class Inexact(Exception):
    """A float result could depend on fusing or regrouping, so there is no one right answer."""


class Integer(int):
    @classmethod
    def of(cls, value):
        if isinstance(value, float):
            value = 0 if math.isnan(value) else int(min(max(float(value), cls.least), cls.most))
        return cls(((int(value) - cls.least) & cls.mask) + cls.least)

    def __neg__(self):
        return self.of(-int(self))

    def __invert__(self):
        return self.of(~int(self))

    def __abs__(self):
        return self.of(abs(int(self)))


class Real(float):
    @classmethod
    def of(cls, value):
        if cls.bits == 64:
            return cls(value)
        if cls.bits == 16:
            return cls(np.float16(float(value)))
        if isinstance(value, int):  # Through a Python float it would be rounded twice.
            return cls(np.float32(np.int64(int(value)) if value < 0 else np.uint64(int(value))))
        return cls(np.float32(value))

    def __neg__(self):
        return type(self)(-float(self))

    def __abs__(self):
        return type(self)(abs(float(self)))


def _make_type(rank, name):
    dtype = np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    facts = {"rank": rank, "dtype": dtype, "bits": 8 * dtype.itemsize}
    if dtype.kind == "f":
        return type(name, (Real,), facts)
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return type(name, (Integer,), facts | {"least": least, "most": most, "mask": most - least})


# In order of promotion.
TYPES = {
    name: _make_type(rank, name)
    for rank, name in enumerate("i8 u8 i16 u16 i32 u32 i64 u64 f16 f32 f64".split())
}
I32, I64, F16, F32, F64 = (TYPES[name] for name in ("i32", "i64", "f16", "f32", "f64"))

# The generator rounds what these give to a multiple of 1 / CURVE_STEPS.
CURVES = ("sin", "cos", "tan", "exp", "log", "tanh", "asin", "acos")
CURVE_STEPS = 8


def _natural(kind):
    return {int: I32, bool: I32, float: F32}.get(kind, kind)


def _promote(left, right):
    if {left, right} == {F16, float}:  # A literal takes the float type that it meets.
        return F16
    return max(_natural(left), _natural(right), key=lambda kind: kind.rank)


_KINDS = [*TYPES.values(), int, bool, float]
_SCALARS = frozenset(_KINDS)
_PROMOTED = {(a, b): _promote(a, b) for a in _KINDS for b in _KINDS}


def promoted(a, b):
    """The type in which two operands meet, and their plain values in that type."""
    kind = _PROMOTED[type(a), type(b)]
    plain = float if kind.rank >= F16.rank else int
    return (
        kind,
        plain(a if type(a) is kind else kind.of(a)),
        plain(b if type(b) is kind else kind.of(b)),
    )


def _exact(kind, value):
    """Sums of such values are the same in any order, with bits to spare."""
    limit, steps = (64, 4) if kind is F16 else (2**16, 32)
    if not (abs(value) < limit and (value * steps).is_integer()):
        raise Inexact(value)
    return kind(value)


def _arithmetic(function):
    def apply(a, b):
        kind, a, b = promoted(a, b)
        result = function(a, b)
        return _exact(kind, result) if type(result) is float else kind.of(result)

    return apply


def _flooring(function):
    """`//` and `%` of floats are defined to the bit, so any operands will do."""

    def apply(a, b):
        kind, a, b = promoted(a, b)
        if b == 0 and isinstance(b, float):
            return kind(np.float64(a) / b if function is operator.floordiv else math.nan)
        return kind.of(function(a, b))

    return apply


def _ordered(a, b):
    """As `promoted`, but integers keep their values."""
    kind, x, y = promoted(a, b)
    return (kind, x, y) if issubclass(kind, Real) else (kind, int(a), int(b))


def _comparison(function):
    meet = promoted if function in (operator.eq, operator.ne) else _ordered
    return lambda a, b: function(*meet(a, b)[1:])


def _divide(a, b):
    kind = _PROMOTED[type(a), type(b)]
    return kind(kind.dtype.type(kind.of(a)) / kind.dtype.type(kind.of(b)))


def _power(base, exponent):
    kind = _natural(type(base))
    if isinstance(base, float):
        return _exact(kind, float(base) ** int(exponent))
    return kind.of(pow(int(base), int(exponent), 2**64))


def _shift(function):
    def apply(value, count):
        count = int(count)
        return _natural(type(value)).of(function(int(value), count if 0 <= count < 64 else 64))

    return apply


def _on_scalars(function):
    """Lets a vector or a matrix on the right take over."""
    return lambda a, b: function(a, b) if type(b) in _SCALARS else NotImplemented


def _install():
    wrapping = ("add", "sub", "mul", "and_", "or_", "xor")
    binary = {name.rstrip("_"): _arithmetic(getattr(operator, name)) for name in wrapping}
    binary |= {"lshift": _shift(operator.lshift), "rshift": _shift(operator.rshift)}
    binary |= {"floordiv": _flooring(operator.floordiv), "mod": _flooring(operator.mod)}
    binary |= {"truediv": _divide, "pow": _power}
    for base in (Integer, Real):
        for name, function in binary.items():
            setattr(base, f"__{name}__", _on_scalars(function))
            setattr(base, f"__r{name}__", lambda a, b, function=function: function(b, a))
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            setattr(base, f"__{name}__", _on_scalars(_comparison(getattr(operator, name))))


_install()


def _extreme(choose):
    def apply(a, b):
        kind, a, b = _ordered(a, b)
        chosen = b if a != a else a if b != b else choose(a, b)
        # The lesser of a signed and an unsigned integer is signed. The generator casts it at once.
        return I64(chosen) if kind.dtype.kind == "u" and chosen < 0 else kind(chosen)

    return apply


def _truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _rounding(function):
    return lambda x: type(x)(function(float(x))) if math.isfinite(x) else x


def _curve(function):
    def apply(x):
        y = function(float(x))
        if abs(y * CURVE_STEPS % 1 - 0.5) < 1e-3:
            raise Inexact(y)
        return type(x).of(y)

    return apply


def select(condition, a, b):
    kind, a, b = promoted(a, b)
    return kind(a if condition else b)


def bit_shr(value, count):
    return type(value).of((int(value) & value.mask) >> (int(count) if 0 <= int(count) < 64 else 64))


minimum, maximum = _extreme(min), _extreme(max)
round_to_even = _rounding(round)

FUNCTIONS = {
    "cast": lambda value, kind: kind.of(value),
    "bit_cast": lambda value, kind: kind(value.dtype.type(value.real).view(kind.dtype).item()),
    "popcnt": lambda value: I32((int(value) & value.mask).bit_count()),
    "select": select,
    "min": minimum,
    "max": maximum,
    "bit_shr": bit_shr,
    "raw_div": _arithmetic(_truncated),
    "raw_mod": _arithmetic(lambda a, b: a - b * _truncated(a, b)),
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    "round": _rounding(lambda x: math.copysign(math.floor(abs(x)) + (abs(x) % 1 >= 0.5), x)),
    "sqrt": lambda x: type(x)(np.sqrt(x.dtype.type(x))),
} | {name: _curve(getattr(math, name)) for name in CURVES}
