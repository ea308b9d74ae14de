"""Classes of Taichi's that take other arguments than treadle's, or have other instances."""

from typing import Any

from .. import _core, _field, _partners, types


class _Recognising(type):
    """The instances of such a class are treadle's own objects, which its `accepts` picks."""

    def __instancecheck__(cls, value: object) -> bool:
        return bool(cls.accepts(value))  # type: ignore[attr-defined]


class Field(_field.Field, metaclass=_Recognising):
    """Programs find their fields by `isinstance`, to save them, and expect those of structs too."""

    @classmethod
    def accepts(cls, value: object) -> bool:
        if cls is not Field:  # A program's own subclass.
            return cls in type(value).__mro__
        return isinstance(value, _field.Field | _field.StructField)


class Kernel(metaclass=_Recognising):
    @staticmethod
    def accepts(value: object) -> bool:
        return isinstance(value, _core.Kernel | _partners.Adjoint)


class MatrixType(metaclass=_Recognising):
    def __new__(cls, n: int, m: int, ndim: int, dtype: Any) -> Any:
        return types.matrix(n, m, dtype) if ndim == 2 else types.vector(n, dtype)

    @staticmethod
    def accepts(value: object) -> bool:
        return isinstance(value, types.MatrixType)


class VectorType(metaclass=_Recognising):
    def __new__(cls, n: int, dtype: Any) -> Any:
        return types.vector(n, dtype)

    @staticmethod
    def accepts(value: object) -> bool:
        return isinstance(value, types.MatrixType) and value.ndim == 1
