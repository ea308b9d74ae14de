"""Describes Python's values to the compiler, and makes Python values of the compiler's."""

import builtins
import operator
import sys
import unicodedata
from collections.abc import Sequence
from types import MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from . import types
from ._builtins import Builtin, Grouped, Ndrange
from ._core import Kernel
from ._field import Field, StructField, element_viewed
from ._function import BoundKernel, Func
from ._matrix import Matrix, Vector, wrap
from ._ndarray import Ndarray
from ._snode import SNode
from ._sparse.levels import Level
from ._sparse.storage import SparseStorage, Values
from ._sparse.tree import Cells
from ._struct import Struct
from ._tables import StructTable, Table

# The values of tr_value_kind.
NONE, NUMBER, STRING, TUPLE, TYPE, BUILTIN, FUNC, KERNEL, ARRAY_TYPE, TEMPLATE, FIELD, OBJECT = (
    range(12)
)
MATRIX, MATRIX_TYPE, STRUCT, STRUCT_TYPE, STRUCT_FIELD, METHOD, PROPERTY = range(12, 19)
NDRANGE, GROUPED, CHANGING, VIEW, STRUCT_ARRAY_TYPE = range(19, 24)
ANY_EXTENT = 0xFFFF  # TR_ANY_EXTENT

PYTHON_BUILTINS = {
    id(getattr(builtins, name)): name
    for name in (
        "abs all any bool enumerate float int isinstance len list max min pow print range "
        "reversed round sum tuple zip"
    ).split()
}
OUR_MODULES = {"treadle": "ti", "treadle.types": "ti.types", "treadle.math": "ti.math"}
package = sys.modules["treadle"]  # What `ti` means in a kernel. treadle.as_taichi changes it.
OUR_CLASSES = {id(each): f"ti.{each.__name__}" for each in (Vector, Matrix, Struct)}


class Getter(NamedTuple):
    """A property whose getter is a func, and the object that it is read from."""

    func: Func
    owner: Any


class Binding(Getter):
    """A method that is a func, and its first argument."""


class Attributes(NamedTuple):
    """An object, as the struct that a kernel makes of it."""

    kind: type
    names: tuple[str, ...]
    values: Sequence[Any]


class Items(NamedTuple):
    """A sequence, as the tuple that a kernel makes of it."""

    values: Sequence[Any]


_PARTS = ("real", "imag")


def as_python_sees(name: str) -> str:
    return unicodedata.normalize("NFKC", name)


def classify(value: Any) -> tuple[int, Any]:
    """A value's kind, and the details that host.c reads for that kind."""
    if value is None:
        return NONE, None
    if isinstance(value, bool | np.bool_):
        return NUMBER, bool(value)
    if isinstance(value, int | np.integer) and abs(int(value)) < 2**126:
        return NUMBER, int(value)
    if isinstance(value, float | np.floating):
        return NUMBER, float(value)
    if isinstance(value, complex | np.complexfloating):
        return STRUCT, (_PARTS, (float(value.real), float(value.imag)), None, True)
    if types.is_complex(value):
        return STRUCT_TYPE, (_PARTS, (types.COMPLEX_PARTS[value],) * 2, None, True)
    if isinstance(value, str):
        return STRING, value
    if id(value) in PYTHON_BUILTINS:
        return BUILTIN, PYTHON_BUILTINS[id(value)]
    if id(value) in OUR_CLASSES:
        return BUILTIN, OUR_CLASSES[id(value)]
    return _classify_ours(value)


def _classify_ours(value: Any) -> tuple[int, Any]:
    if isinstance(value, types.DataType):
        return TYPE, value.code
    if isinstance(value, Builtin):
        return BUILTIN, value.name
    if isinstance(value, ModuleType) and value.__name__ in OUR_MODULES:
        return BUILTIN, OUR_MODULES[value.__name__]
    if isinstance(value, types.NdarrayType) and types.has_members(value.dtype):
        ndim = -1 if value.ndim is None else value.ndim
        return STRUCT_ARRAY_TYPE, (value.dtype, ndim, types.BOUNDARIES.index(value.boundary))
    if isinstance(value, types.NdarrayType):
        rank = -1 if value.ndim is None else value.ndim + len(value.element_shape)
        element = _rows_and_columns(tuple(n or ANY_EXTENT for n in value.element_shape))
        boundary = types.BOUNDARIES.index(value.boundary)
        return ARRAY_TYPE, (_code(value.dtype), rank, boundary, (), (), element)
    if isinstance(value, Field | Ndarray | Table | Cells | Values):
        shape, element = value.shape + value.element_shape, _rows_and_columns(value.element_shape)
        in_tree = isinstance(value, Cells) or isinstance(value._storage, SparseStorage)
        return FIELD, (value.dtype.code, len(shape), False, shape, value._offset, element, in_tree)
    if isinstance(value, MethodType) and isinstance(value.__func__, Func):
        return METHOD, (value.__func__, value.__self__)
    for python_class, kind in _PLAIN_KINDS:
        if isinstance(value, python_class):
            return kind, value
    return _classify_compound(value)


_PLAIN_KINDS = (
    (Func, FUNC),
    (Kernel, KERNEL),
    (BoundKernel, KERNEL),
    (types.Template, TEMPLATE),
    (Binding, METHOD),
    (Getter, PROPERTY),
)


def _classify_compound(value: Any) -> tuple[int, Any]:
    if viewed := element_viewed(value):
        return VIEW, viewed
    if isinstance(value, Matrix) and value._array.size <= types.MAX_COMPONENTS:
        components = tuple(value._array.ravel().tolist())
        return MATRIX, (components, _rows_and_columns(value.get_shape()))
    if isinstance(value, types.MatrixType):
        return MATRIX_TYPE, (_code(value.dtype), _rows_and_columns(value.shape))
    if isinstance(value, Struct):
        return STRUCT, (tuple(value._members), tuple(value._members.values()), value._struct_type)
    if isinstance(value, StructField | StructTable):
        return STRUCT_FIELD, (
            tuple(value._fields),
            tuple(value._fields.values()),
            value._struct_type,
        )
    if isinstance(value, types.StructType):
        members = (
            each
            if types.has_members(each) or isinstance(each, types.MatrixType | types.NdarrayType)
            else types.resolve(each)
            for each in value.members.values()
        )
        return STRUCT_TYPE, (tuple(value.members), tuple(members), None)
    if isinstance(value, Attributes):
        return STRUCT, (value.names, tuple(value.values), value.kind)
    if isinstance(value, Items):
        return TUPLE, tuple(value.values)
    if isinstance(value, Ndrange):
        return NDRANGE, tuple(end for axis in value.axes for end in (axis.start, axis.stop))
    if isinstance(value, SNode | Level):
        return NDRANGE, tuple(end for extent in value.shape for end in (0, extent))
    if isinstance(value, Grouped):
        return GROUPED, (value.indices,)
    return OBJECT, None


def _code(dtype: Any) -> int:
    return 0 if dtype is None else types.resolve(dtype).code


def _rows_and_columns(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape, 0, 0)[:2]


def range_of(bounds: list[int]) -> range:
    return range(*bounds)


def type_with_code(code: int) -> types.DataType:
    return types.ALL[code - 1]


def builtin_named(name: str) -> Any:
    if not name.startswith("ti."):
        return getattr(builtins, name)
    return operator.attrgetter(name.removeprefix("ti."))(package)


def matrix_of(components: list[Any], rows: int, columns: int) -> Any:
    return wrap(np.reshape(components, (rows, columns) if columns else rows))


def matrix_type_of(code: int, rows: int, columns: int) -> types.MatrixType:
    return types.MatrixType(rows or None, columns or None, type_with_code(code) if code else None)
