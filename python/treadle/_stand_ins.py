"""Arrays with no memory, for compiling a kernel before the real ones exist."""

import copy
import math

from ._core import View
from .types import DataType

PAGE = 4096


class StandIns:
    """Makes up addresses, so that the arrays are aligned, apart and in C order."""

    def __init__(self, on_device: bool = False) -> None:
        self._address, self._on_device = PAGE, on_device

    def continued(self) -> "StandIns":
        """Makes arrays that lie apart from all those made so far."""
        return copy.copy(self)

    def new(self, dtype: DataType, shape: tuple[int, ...]) -> View:
        item = dtype.dtype.itemsize
        size, *strides = (item * math.prod(shape[axis:]) for axis in range(len(shape) + 1))
        address = self._address
        if address + size >= 2**63:
            raise ValueError(f"an array of shape {shape} is too large")
        self._address += size + PAGE - size % PAGE
        return View(address, dtype.code, shape, tuple(strides), self._on_device)
