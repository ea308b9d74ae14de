"""`ti.ndarray`: arrays of our own, which kernels take as arguments."""

from collections.abc import Sequence
from typing import Any

from ._storage import Array, zeros


class Ndarray(Array):
    """An array that starts at zero, and lives where kernels ran when it was made."""

    def __repr__(self) -> str:
        return f"<ti.ndarray of {self.dtype}, shape {self.shape}>"


def ndarray(dtype: Any, shape: int | Sequence[int]) -> Ndarray:
    """Makes an array to pass to a parameter that is annotated `ti.types.ndarray()`."""
    return Ndarray(zeros(dtype, shape))
