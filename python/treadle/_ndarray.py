"""`ti.ndarray`: arrays of our own, which kernels take as arguments."""

from collections.abc import Sequence
from typing import Any

from . import _core, types
from ._field import field
from ._pickling import Reduced, other_attributes, reduced, restores
from ._storage import Array, Shape, Storage, zeros


@restores("ndarray")
class Ndarray(Array, _core.View):
    """An array that starts at zero, and lives where kernels ran when it was made."""

    grad: "Ndarray | None" = None
    dual: "Ndarray | None" = None

    _note_access = staticmethod(_core.note_access)

    def __init__(self, storage: Storage, element_shape: Shape = ()) -> None:
        self._storage, self.element_shape = storage, element_shape
        # Being a view itself, it reaches a kernel without any Python code being run.
        _core.View.__init__(self, *storage.description, len(element_shape))

    def __reduce__(self) -> Reduced:
        others = other_attributes(self, ("_storage", "element_shape", "_likeness"))
        return *reduced("ndarray", self._storage, self.element_shape), others

    def __repr__(self) -> str:
        return f"<ti.ndarray of {self._describe_element()}, shape {self.shape}>"


def ndarray(
    dtype: Any, shape: int | Sequence[int], needs_grad: bool = False, needs_dual: bool = False
) -> Any:
    """Makes an array to pass to a parameter that is annotated `ti.types.ndarray()`."""
    if types.has_members(dtype):
        return field(dtype, shape, needs_grad=needs_grad, needs_dual=needs_dual)
    scalar, element_shape = types.split(dtype)
    made = Ndarray(zeros(scalar, shape, element_shape), element_shape)
    if needs_grad:
        made.grad = ndarray(dtype, shape)
    if needs_dual:
        made.dual = ndarray(dtype, shape)
    return made


types._Makers.ndarray = ndarray
