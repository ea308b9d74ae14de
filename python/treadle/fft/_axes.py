"""A transform over several axes, as one pass along each. The first loads, and the last stores."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._builtins import static
from .._function import func
from .._matrix import Vector
from .._storage import Shape
from . import _arrays
from ._transform import Options, Transform, check_callback

Pass = tuple[Transform, int | None, int]  # With its length and its axis.


@functools.lru_cache(64)
def _with_index(callback: Any, rank: int, axis: int) -> Any:
    """A callback for one pass, whose own arguments start with the shape."""
    others = tuple(k for k in range(rank) if k != axis)

    def with_index(value: Any, row: Any, i: Any, *arguments: Any) -> Any:
        index, rest = Vector([i] * rank), row
        for k in static(reversed(others)):
            index[k] = rest if static(k == others[0]) else rest % arguments[k]
            rest //= arguments[k]
        return callback(value, index, *arguments[rank:])

    return func(with_index)


def _end(name: str, options: dict[str, Any], shape: Shape, axis: int) -> dict[str, Any]:
    """The options for the pass that has this callback, and an array of this shape at that end."""
    callback, values = options.pop(name, None), options.pop(f"{name}_args", ())
    check_callback(callback, values, name)
    if callback is None:
        return {}
    return {name: _with_index(callback, len(shape), axis), f"{name}_args": (*shape, *values)}


def _shape_of(x: Any) -> Shape:
    return tuple(x.shape) if _arrays.is_traced(x) else _arrays.operand(x, "x").shape


class TransformOfAxes:
    """Called as NumPy's is, with the further `Options`. `last` transforms the last of the axes."""

    def __init__(
        self, name: str, last: Transform, others: Transform, axes: Shape | None = None
    ) -> None:
        self.__name__, self._last, self._others, self._usual_axes = name, last, others, axes

    def __repr__(self) -> str:
        return f"<treadle.fft.{self.__name__}>"

    def _passes(self, shape: Shape, s: Any, axes: Any) -> list[Pass]:
        axes = self._usual_axes if axes is None else axes
        axes = range(-len(shape if s is None else s), 0) if axes is None else axes
        axes = normalize_axis_tuple(axes, len(shape), "axes")
        lengths = [None] * len(axes) if s is None else list(map(operator.index, s))
        if not axes or len(lengths) != len(axes):
            raise ValueError(f"there must be an axis, and a length in s for each: {axes} and {s}")
        passes = [
            (self._last if axis == axes[-1] else self._others, shape[axis] if n == -1 else n, axis)
            for n, axis in zip(lengths, axes, strict=True)
        ]
        return passes if self._last._real_out else passes[::-1]

    def __call__(
        self,
        x: Any,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str | None = None,
        **options: Unpack[Options],
    ) -> Any:
        """Returns `out`, or a new array; or None if `store` returns nothing."""
        x = np.asarray(x) if isinstance(x, list | tuple) else x
        rest: dict[str, Any] = dict(options)
        shape = _shape_of(x)
        passes, result = self._passes(shape, s, axes), list(shape)
        for transform, n, axis in passes:
            result[axis] = transform._lengths(n, shape[axis])[2]
        ends: list[dict[str, Any]] = [{} for _ in passes]
        ends[0] |= _end("load", rest, shape, passes[0][2])
        ends[-1] |= _end("store", rest, tuple(result), passes[-1][2])
        ends[-1]["out"] = rest.pop("out", None)
        for k, ((transform, n, axis), end) in enumerate(zip(passes, ends, strict=True)):
            fits = transform is self._others and result[axis] == shape[axis] and "store" not in end
            if k and fits and end.get("out") is None and not _arrays.is_traced(x):
                end["out"] = x  # It is ours by now.
            x = transform(x, n, axis, norm, **(rest | end))
        return x
