"""Subscripts of fields and `ti.ndarray` in Python code, checked and counted from 0."""

import operator
from typing import Any

from ._matrix import Matrix

Shape = tuple[int, ...]


def _parts_of(key: Any) -> Any:
    return () if key is None else key if isinstance(key, tuple | list | Matrix) else (key,)


def checked_index(key: Any, shape: Shape, offset: Shape = ()) -> Shape:
    """The indices in a subscript, of which None has none, counted from `offset`."""
    try:
        index = tuple(map(operator.index, _parts_of(key)))
    except TypeError:
        raise TypeError(f"indices must be integers or slices, not {key!r}") from None
    if len(index) != len(shape):
        raise IndexError(f"an array of shape {shape} cannot take {len(index)} indices")
    if offset:
        index = tuple(map(operator.sub, index, offset))
    if not all(0 <= i < extent for i, extent in zip(index, shape, strict=True)):
        start = f" and offset {offset}" if offset else ""
        raise IndexError(f"index {key} is out of range for an array of shape {shape}{start}")
    return index


def is_slicing(key: Any) -> bool:
    return any(part is ... or isinstance(part, slice) for part in _parts_of(key))


def checked_box(key: Any, shape: Shape, offset: Shape) -> tuple[Any, ...]:
    """A subscript with slices, as NumPy takes it. It never reaches the axes of an element."""
    parts = list(_parts_of(key))
    gap = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    before, after = parts[:gap], parts[gap + 1 :]
    if (missing := len(shape) - len(before) - len(after)) < 0:
        raise IndexError(f"an array of shape {shape} cannot take {len(shape) - missing} indices")
    axes = zip(
        [*before, *[slice(None)] * missing, *after], shape, offset or [0] * len(shape), strict=True
    )
    return *(_on_axis(*axis) for axis in axes), ...


def _on_axis(part: Any, extent: int, first: int) -> int | slice:
    if not isinstance(part, slice):
        return checked_index((part,), (extent,), (first,) if first else ())[0]
    if not first:
        return part
    # With an offset, a negative end is an index like any other, and does not count from the back.
    # In NumPy's terms, whatever lies before the first element is -extent - 1.
    ends = (None if end is None else operator.index(end) - first for end in (part.start, part.stop))
    start, stop = (-extent - 1 if end is not None and end < 0 else end for end in ends)
    return slice(start, stop, part.step)
