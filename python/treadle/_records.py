"""Arrays of structs and of complex numbers. A kernel takes one as an array for each member, which
is a view of the same memory."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import types
from ._field import StructField

Getter = Callable[[Any], Any]


def element_type(array: Any) -> Any:
    """The type of the elements, if they are structs or complex numbers; else None."""
    if isinstance(array, StructField):
        return array._struct_type
    dtype = getattr(array, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.names:
        return _struct_type(dtype)
    if not getattr(array, "ndim", None) and not hasattr(array, "__dlpack__"):
        return None
    name = getattr(dtype, "type", dtype)  # PyTorch's types are known only by their names.
    return _COMPLEX_BY_NAME.get(getattr(name, "__name__", None) or str(name))


_COMPLEX_BY_NAME = {
    prefix + kind.__name__: kind
    for kind in (np.complex64, np.complex128)
    for prefix in ("", "torch.")
}


@functools.lru_cache
def _struct_type(dtype: np.dtype[Any]) -> types.StructType:
    """Members that a kernel cannot have, such as text, are left out."""
    made = types.StructType({})
    kinds = {name: _member_type(dtype[name]) for name in dtype.names or ()}
    made.members = {name: kind for name, kind in kinds.items() if kind is not None}
    if not made.members:
        raise TypeError(f"records of {dtype} have no member that a kernel can use")
    return made


def _member_type(dtype: np.dtype[Any]) -> Any:
    if dtype.names:
        return _struct_type(dtype)
    if dtype.type in types.COMPLEX_PARTS:
        return dtype.type
    scalar = next((each for each in types.ALL if each.dtype == dtype.base.newbyteorder("=")), None)
    if scalar is None or not dtype.shape:
        return scalar
    n, m, *_ = *dtype.shape, None
    return types.MatrixType(n, m, scalar) if dtype.ndim <= 2 and dtype.itemsize else None


def members_of(kind: Any) -> dict[str, Any]:
    if isinstance(kind, types.StructType):
        return kind.members
    return dict.fromkeys(("real", "imag"), types.COMPLEX_PARTS[kind])


def member_arrays(kind: Any, array: Any, label: str) -> dict[str, Any]:
    """One level of them. The array may have more members than `kind` asks for."""
    own = element_type(array)
    if own is None or isinstance(own, types.StructType) != isinstance(kind, types.StructType):
        wanted = "structs" if isinstance(kind, types.StructType) else "complex numbers"
        got = getattr(array, "dtype", type(array).__name__)
        raise TypeError(f"{label} must be an array of {wanted}, but got {got}")
    if missing := members_of(kind).keys() - members_of(own).keys():
        raise TypeError(f"{label} has no member '{min(missing)}'")
    if isinstance(array, StructField):
        return {name: array._fields[name] for name in members_of(kind)}
    is_record = isinstance(kind, types.StructType)
    return {name: array[name] if is_record else getattr(array, name) for name in members_of(kind)}


def scalar_arrays(kind: Any, array: Any, label: str) -> list[Any]:
    """Those of all levels, in the order in which the kernel takes them."""
    if not types.has_members(kind):
        return [array]
    arrays = member_arrays(kind, array, label)
    parts = members_of(kind).items()
    return [x for name, each in parts for x in scalar_arrays(each, arrays[name], f"{label}.{name}")]


def splitter(kind: Any, label: str) -> Callable[[Any], list[Any]]:
    """As `scalar_arrays`, but it checks an array only if its elements are unlike the last one's."""
    of_records, of_fields = _getters(kind, False), _getters(kind, True)
    checked = None

    def split(array: Any) -> list[Any]:
        nonlocal checked
        is_field = isinstance(array, StructField)
        if not is_field and not isinstance(array, np.ndarray):
            return scalar_arrays(kind, array, label)
        own = array._struct_type if is_field else array.dtype
        if own is not checked and (type(own) is not type(checked) or own != checked):
            scalar_arrays(kind, array, label)
            checked = own
        return [get(array) for get in (of_fields if is_field else of_records)]

    return split


def _getters(kind: Any, of_field: bool) -> list[Getter]:
    """Each takes one of the scalar arrays from a NumPy array or a field."""
    by_name: Any = (
        operator.itemgetter if isinstance(kind, types.StructType) else operator.attrgetter
    )
    getters: list[Getter] = []
    for name, member in members_of(kind).items():
        get = operator.methodcaller("get_member_field", name) if of_field else by_name(name)
        if types.has_members(member):
            getters += (_chained(get, inner) for inner in _getters(member, of_field))
        else:
            getters.append(get)
    return getters


def _chained(first: Getter, second: Getter) -> Getter:
    return lambda array: second(first(array))


def as_pairs(array: Any) -> Any:
    """A view of a complex array that has a last axis of two."""
    if isinstance(array, np.ndarray):
        return array[..., None].view(array.real.dtype)
    return sys.modules["torch"].view_as_real(array) if hasattr(array, "is_conj") else array
