"""The kernels and the memory with which a Tape copies arrays."""

import functools
from typing import Any

from . import _core, types
from ._field import DERIVATIVES
from ._function import kernel_from_source
from ._ndarray import Ndarray
from ._sparse.storage import SparseStorage
from ._storage import Array, Memory, Shape, Storage

Place = tuple[int, Shape]  # An address and strides.

_TEXTS = {
    "copy": """
        def copy(target: ti.types.ndarray(), source: ti.types.ndarray()):
            for index in ti.grouped(target):
                target[index] = ti.cast(source[index], target.dtype)
    """,
    "differ": """
        def differ(a: ti.types.ndarray(), b: ti.types.ndarray()) -> ti.i32:
            found = 0
            for index in ti.grouped(a):
                if a[index] != b[index]:
                    found |= 1
            return found
    """,
}
_BITS = {each.dtype.itemsize: each for each in (types.u8, types.u16, types.u32, types.u64)}


@functools.cache
def kernel_to(name: str) -> _core.Kernel:
    return kernel_from_source(_TEXTS[name])


def copy(target: Array, source: Any) -> None:
    """From a field, a ti.ndarray or a tensor, whose shape counts the axes of an element."""
    shape = source._storage.shape if isinstance(source, Array) else tuple(source.shape)
    if shape != target._storage.shape:
        raise ValueError(f"expected shape {target._storage.shape}, but got {shape}")
    kernel_to("copy")(_of_scalars(target), _of_scalars(source))


def _of_scalars(array: Any) -> Any:
    """The same memory and derivatives, with the axes of an element as its last ones."""
    if not isinstance(array, Array):
        return array
    made = Ndarray(array._storage)
    for name in DERIVATIVES:
        if derivative := array._derivative(name):
            setattr(made, name, derivative)
    return made


def _run_on_bits(name: str, size: int, shape: Shape, *places: Place) -> Any:
    views = (_core.View(at, _BITS[size].code, shape, strides, True) for at, strides in places)
    return kernel_to(name)._launch(*views)()


def copy_on_device(size: int, shape: Shape, target: Place, source: Place) -> None:
    _run_on_bits("copy", size, shape, target, source)


def differ_on_device(size: int, shape: Shape, a: Place, b: Place) -> bool:
    return bool(_run_on_bits("differ", size, shape, a, b))


def device_memory(size: int) -> tuple[Memory, int]:
    memory = Memory(size, on_device=True)
    return memory, memory.address


def is_open(array: Any) -> bool:
    """Whether another library can write it."""
    storage = array._storage if isinstance(array, Array) else array
    if isinstance(storage, SparseStorage):
        return False
    return not isinstance(storage, Storage) or storage.memory.is_lent
