"""Numbers that Python code reads from arrays under a Tape or a FwdMode, with their derivatives.

So `loss[None] /= n` and `x[0], x[1] = x[1], x[0]` are differentiated as a kernel would be.
"""

import math
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _recording, _rule_writes
from ._lost_numbers import Ledger, is_literal, line_being_run
from ._recording import Action, Subscript

Slope = Callable[[float, float], float]  # Of a result by one operand, given both operands.


def _method(function: Any, by_left: Slope, by_right: Slope, is_reflected: bool) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float | np.integer | np.floating):
            return NotImplemented
        left: Any
        right: Any
        left, right = (other, self) if is_reflected else (self, other)
        a, b = float(left), float(right)
        operands = (left, by_left), (right, by_right)
        terms = [(each, slope(a, b)) for each, slope in operands if is_followed(each)]
        return _combined(function(a, b), terms)

    return method


def _methods(function: Any, by_left: Slope, by_right: Slope) -> tuple[Any, Any]:
    return _method(function, by_left, by_right, False), _method(function, by_left, by_right, True)


def _slope_of_power(a: float, b: float) -> float:
    return 0 if b == 0 else math.inf if a == 0 and b < 1 else b * a ** (b - 1)


def _without_slope(name: str) -> Any:
    """A method of float that loses no derivative, as its result is no float."""

    def method(*operands: Any) -> Any:
        _note_use(*operands)
        return getattr(float, name)(*operands)

    return method


class Followed(float):
    """`change` is its gradient so far under a Tape, and its tangent under a FwdMode."""

    __slots__ = ("change", "recorder", "token")
    __array_priority__ = -1.0  # A NumPy scalar leaves an operator to this class; an array does not.

    def __init__(self, value: float) -> None:
        self.change, self.recorder = 0.0, weakref.ref(_recording.current)
        self.token = _ledger().add()

    __add__, __radd__ = _methods(operator.add, lambda a, b: 1, lambda a, b: 1)
    __sub__, __rsub__ = _methods(operator.sub, lambda a, b: 1, lambda a, b: -1)
    __mul__, __rmul__ = _methods(operator.mul, lambda a, b: b, lambda a, b: a)
    __truediv__, __rtruediv__ = _methods(
        operator.truediv, lambda a, b: 1 / b, lambda a, b: -a / b / b
    )
    __pow__, __rpow__ = _methods(
        operator.pow, _slope_of_power, lambda a, b: a**b * math.log(a) if a > 0 else 0
    )

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> float:
        return self

    def __abs__(self) -> Any:
        return _combined(abs(float(self)), [(self, (self > 0) - (self < 0))] * is_followed(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


for _name in "lt le gt ge eq ne bool int floor ceil trunc repr format".split():
    setattr(Followed, f"__{_name}__", _without_slope(f"__{_name}__"))


def is_followed(value: Any) -> bool:
    """Whether it came from the recorder that is open."""
    is_ours = isinstance(value, Followed) and value.recorder() is _recording.current
    return is_ours and _recording.current is not None


def _combined(value: Any, terms: list[tuple[Followed, float]]) -> Any:
    if not terms or not isinstance(value, float) or not _recording.current:
        return value
    _note_use(*(operand for operand, _ in terms))
    made = Followed(value)
    _recording.current.combine(made, terms)
    return made


def read(array: Any, index: Subscript, value: Any) -> Any:
    """The value of that scalar of a field or a ti.ndarray, followed if it has a derivative."""
    recorder = _recording.current
    if not recorder or not recorder.differentiates(array):
        return value
    made = Followed(value)
    recorder.read(array, index, made)
    return made


def write(array: Any, where: Subscript, value: Any, action: Action) -> None:
    """Does `action`, which assigns `value` to those scalars of a field or a ti.ndarray."""
    if not (recorder := _recording.current):
        _rule_writes.before_write(array)
        action()
        return
    recorder.write(array, where, action)
    if recorder.differentiates(array):
        for index, number in _among(value, where, array._storage.shape):
            _note_use(number)
            recorder.store(array, index, number)
        _note_store(value)


def _among(
    value: Any, where: Subscript, shape: tuple[int, ...]
) -> list[tuple[Subscript, Followed]]:
    """The followed numbers in what is assigned to `where`, each with the index that it goes to."""
    if not isinstance(value, Followed | list | tuple):
        return []
    numbers = np.array(value, object)
    if not any(map(is_followed, numbers.flat)):
        return []
    if not shape:
        return [((), numbers.item())]
    axes = [each[where] for each in np.broadcast_arrays(*np.indices(shape, sparse=True))]
    every = np.broadcast(numbers, *axes)
    return [(tuple(map(int, index)), x) for x, *index in every if is_followed(x)]


# ---- Values whose derivatives are not followed ----

_ledgers: weakref.WeakKeyDictionary[Any, Ledger] = weakref.WeakKeyDictionary()


def _ledger() -> Ledger:
    return _ledgers.get(_recording.current) or _ledgers.setdefault(_recording.current, Ledger())


def _note_use(*values: Any) -> None:
    for each in filter(is_followed, values):
        _ledger().use(each.token)


def _note_store(value: Any) -> None:
    if not _ledger().has_unused or np.asarray(value).dtype.kind in "biu":
        return
    line = line_being_run()
    is_of_unknown_origin = not all(
        is_followed(each) or isinstance(each, int) or is_literal(each, line[0].co_consts)
        for each in np.array(value, object).flat
    )
    _ledger().store(line, is_of_unknown_origin)


def note_whole_read(array: Any) -> None:
    """Of a vector, a matrix or a slice."""
    if _recording.current and _recording.current.differentiates(array):
        _ledger().add()


def require_none_lost(recorder: Any) -> None:
    """Comes when its `with` has ended."""
    if ledger := _ledgers.pop(recorder, None):
        ledger.require_none_lost()
