"""`ti.ndarray`: arrays of our own, which kernels take as arguments."""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._storage import Array, Storage, zeros


class Ndarray(Array, _core.View):
    """An array that starts at zero, and lives where kernels ran when it was made."""

    def __init__(self, storage: Storage) -> None:
        Array.__init__(self, storage)
        # Being a view itself, it reaches a kernel without any Python code being run.
        _core.View.__init__(self, *storage.description)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ndarray, (self._storage,)

    def __repr__(self) -> str:
        return f"<ti.ndarray of {self.dtype}, shape {self.shape}>"


def ndarray(dtype: Any, shape: int | Sequence[int]) -> Ndarray:
    """Makes an array to pass to a parameter that is annotated `ti.types.ndarray()`."""
    return Ndarray(zeros(dtype, shape))
