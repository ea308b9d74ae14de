"""The kinds of field and ndarray, for annotations and `isinstance`."""

from ._field import Field
from ._ndarray import Ndarray


class _Kind(type):
    """One class serves for all shapes of element, so these classes go by that shape."""

    ranks: tuple[int, ...]

    def __instancecheck__(cls, value: object) -> bool:
        whole = Field if issubclass(cls, Field) else Ndarray
        return isinstance(value, whole) and len(value.element_shape) in cls.ranks


def _kind(name: str, whole: type, *ranks: int) -> type:
    return _Kind(name, (whole,), {"ranks": ranks, "__module__": "treadle"})


ScalarField = _kind("ScalarField", Field, 0)
MatrixField = _kind("MatrixField", Field, 1, 2)
ScalarNdarray = _kind("ScalarNdarray", Ndarray, 0)
VectorNdarray = _kind("VectorNdarray", Ndarray, 1)
MatrixNdarray = _kind("MatrixNdarray", Ndarray, 2)
