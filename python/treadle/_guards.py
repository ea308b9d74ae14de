"""Guards, by which each call tells whether what a compilation read from Python has changed.

A guard is (kind, owner, key, value): how to read something again, and what that gave.
python/ext/guards.c checks them.
"""

import sys
from collections.abc import Callable
from types import BuiltinMethodType, CellType, FunctionType, MethodType, MethodWrapperType, NoneType
from typing import Any

import numpy as np

from . import types
from ._builtins import Grouped, Ndrange
from ._field import element_viewed
from ._function import Func
from ._matrix import Matrix
from ._struct import Struct

Guard = tuple[int, Any, Any, Any]
GLOBAL, CELL, ATTRIBUTE, PROBE = range(4)  # A probe's owner is a function, and its key arguments.

Method = MethodType | BuiltinMethodType | MethodWrapperType  # Each reading makes a new one.

_IMMUTABLE = {NoneType, bool, int, float, complex, str, bytes, range, types.DataType}
_IMMUTABLE |= {each.dtype.type for each in types.ALL}

# The compiler sees nothing of these but their members.
_RECORDS = (Func, Ndrange, Grouped, types.StructType, types.NdarrayType, types.Template)


def read_global(names: dict[str, Any], name: str) -> Any:
    return dict.get(names, name, NotImplemented)


def read_cell(cell: CellType, name: str) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return NotImplemented


def guard_for(read: Callable[..., Any], args: tuple[Any, ...], value: Any) -> Guard:
    """Checks that `read(*args)` still gives the value. C does the commonest readings itself."""
    for kind, known in ((GLOBAL, read_global), (CELL, read_cell), (ATTRIBUTE, getattr)):
        if read is known:
            return kind, args[0], sys.intern(args[1]), value
    return PROBE, read, args, value


def are_same(old: Any, new: Any) -> bool:
    """Whether a kernel compiled for one value serves for the other."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if element_viewed(old) or element_viewed(new):
        return are_same(element_viewed(old), element_viewed(new))
    if isinstance(old, float | complex | np.generic | Matrix):
        return bytes_of(old) == bytes_of(new)
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(are_same, old, new))
    if isinstance(old, Struct):
        return are_same(_members_of(old), _members_of(new))
    if isinstance(old, np.ndarray):  # A fresh view of the same elements.
        return bool(old.__array_interface__ == new.__array_interface__)
    if isinstance(old, types.MatrixType):
        return bool((old.shape, old.dtype) == (new.shape, new.dtype))
    return isinstance(old, int | str | bytes | range | Method) and bool(old == new)


def are_alike(old: Any, new: Any) -> bool:
    """As `are_same`, for a func or a type that is made anew each time, and so has no identity."""
    if are_same(old, new):
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, FunctionType) and old.__globals__ is not new.__globals__:
        return False
    ours, theirs = _members_of(old), _members_of(new)
    return ours is not None and len(ours) == len(theirs) and all(map(are_alike, ours, theirs))


def _members_of(value: Any) -> Any:
    if isinstance(value, FunctionType):
        cells = (read_cell(cell, "") for cell in value.__closure__ or ())
        return value.__code__, value.__defaults__, *(each for each in cells if each is not value)
    if isinstance(value, Struct):
        return value._struct_type, *value._members.items()
    if isinstance(value, _RECORDS):
        value = vars(value)
    if isinstance(value, dict):
        return tuple(value.items())
    return value if isinstance(value, tuple) else None


def bytes_of(numbers: Any) -> tuple[Any, ...]:
    array = np.asarray(numbers)
    return array.dtype, array.shape, array.tobytes()


def is_immutable(value: Any) -> bool:
    """Whether nothing that can be read from it ever changes."""
    if type(value) in (tuple, frozenset):
        return all(map(is_immutable, value))
    return type(value) in _IMMUTABLE


def is_constant(owner: Any) -> bool:
    """Whether it is one of our objects, or the globals of one of our modules, that never changes.

    A kernel made of many small funcs would otherwise spend most of a short call on its guards.
    """
    members = owner if type(owner) is dict else {}
    return "_treadle_constant" in members or hasattr(type(owner), "_treadle_constant")
