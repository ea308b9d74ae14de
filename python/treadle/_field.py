"""Fields: arrays of our own, which kernels capture by name."""

from collections.abc import Sequence
from typing import Any

from ._storage import Array, zeros


class Field(Array):
    """An array of scalars with a fixed shape, which starts at zero."""

    def __repr__(self) -> str:
        return f"<ti.field of {self.dtype}, shape {self.shape}>"


def field(dtype: Any, shape: int | Sequence[int]) -> Field:
    """Makes a field; `shape=()` gives one element, `x[None]`."""
    return Field(zeros(dtype, shape))
