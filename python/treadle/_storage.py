"""Memory of our own, on the host or on the GPU, and strided views of it."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _dlpack, _followed, _recording, types
from ._matrix import wrap
from ._pickling import Reduced, reduced, restores
from ._subscripts import checked_box, checked_index, is_slicing

Shape = tuple[int, ...]

# Planes that are a whole number of pages apart compete for the same few lines of the cache, which
# slowed a stencil on 19 components up to three times. So many planes get gaps between them. A few
# do not, as it gains nothing and a scatter gets private copies only of an array without gaps.
PAGE_BYTES, GAP_BYTES, FEW_PLANES = 4096, 320, 4
LINE_BYTES = 64
SPREAD_BYTES = 4 << 20  # A smaller plane stays in the caches, wherever its pages are.
_places_in_page = itertools.count(0, GAP_BYTES)


def _aligned_zeros(size: int) -> NDArray[np.uint8]:
    """They start on a cache line, so that no vector of a row is split. Large arrays would all start
    at one place in a page, and compete for the cache as planes do."""
    period = PAGE_BYTES if size >= 8 * PAGE_BYTES else LINE_BYTES
    padded = np.zeros(size + period, np.uint8)
    start = (next(_places_in_page) - padded.ctypes.data) % period
    return padded[start : start + size]


ADAPTER_MARK, DLPACK_WEBGPU = 1 << 62, 15  # The first is in an address; see src/webgpu/webgpu.h.


class Memory:
    """Bytes that start at zero, wherever kernels run when they are made. They never move."""

    def __init__(self, size: int, on_device: bool | None = None) -> None:
        self.size, self.is_lent = size, False
        self.on_device = _core.on_gpu() if on_device is None else on_device
        if self.on_device:
            self.owner, self.address = _core.allocate(size)
        else:
            self.owner = _aligned_zeros(size)
            self.address = self.owner.ctypes.data

    def discard(self) -> None:
        """Gives the pages back, unless another library may be using them. The addresses stay valid,
        since another thread may be running a kernel on them."""
        if not self.on_device and not self.is_lent:
            _core.discard(self.address, self.size)

    def _as_bytes(self) -> "Storage":
        return Storage(self, types.u8, (self.size,), (1,))

    def __reduce__(self) -> Reduced:
        return reduced("memory", self._as_bytes().viewed().tobytes())

    def __setstate__(self, values: NDArray[np.uint8]) -> None:
        self._as_bytes().from_numpy(values)


@restores("memory")
def _memory_with(values: bytes) -> Memory:
    made = Memory(len(values))
    made.__setstate__(np.frombuffer(values, np.uint8))
    return made


@restores("storage")
class Storage(_core.View):
    """Scalars in a `Memory`, which a kernel takes as an array. Strides and offset count bytes."""

    _is_spread = False

    def __init__(
        self, memory: Memory, dtype: types.DataType, shape: Shape, strides: Shape, offset: int = 0
    ) -> None:
        self.memory, self.dtype = memory, dtype
        self.shape, self.strides, self.offset = shape, strides, offset
        self.address = memory.address + offset
        reach = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
        self._span = 0 if 0 in shape else reach + dtype.dtype.itemsize
        if min((offset, *strides)) < 0 or (self._span and offset + self._span > memory.size):
            raise ValueError("a view must lie inside its memory, with no negative stride")
        self.description = self.address, dtype.code, shape, strides, memory.on_device
        super().__init__(*self.description)
        self._on_host = None if memory.on_device else self._laid_over(memory.owner[offset:])

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> "Storage":
        """Other elements of the same memory. `offset` counts from this view's first."""
        return Storage(self.memory, self.dtype, tuple(shape), tuple(strides), self.offset + offset)

    def zeros_like(self) -> "Storage":
        """Fresh memory in the same place, with the same strides."""
        memory = Memory(self._span, self.memory.on_device)
        return Storage(memory, self.dtype, self.shape, self.strides)

    def lend(self) -> None:
        """Comes before another library gets the memory, which it may then write at any time."""
        self.memory.is_lent = True
        if _recording.current:
            _recording.current.lend(self)

    def withdraw(self) -> None:
        """A compiled kernel that holds this view raises an error from now on."""
        super().__init__(0, *self.description[1:])

    def at(self, index: Shape) -> "Storage":
        """The view that is left once the first axes are given these indices."""
        offset = sum(map(operator.mul, index, self.strides))
        return self.view(self.shape[len(index) :], self.strides[len(index) :], offset)

    def component(self, index: Shape, element_shape: Shape) -> "Storage":
        """The view that is left once the last axes, those of an element, are given indices."""
        rank = len(self.shape) - len(element_shape)
        offset = sum(map(operator.mul, checked_index(index, element_shape), self.strides[rank:]))
        return self.view(self.shape[:rank], self.strides[:rank], offset)

    def get(self, index: Shape) -> Any:
        """One element, as a Python number. The caller has checked the index."""
        if self._on_host is not None:
            return self._on_host.item(index)
        return self.at(index).to_numpy().item()

    def get_all(self, index: Shape) -> NDArray[Any]:
        """A copy of what is left once the first axes are given these indices."""
        if self._on_host is not None:
            return np.array(self._on_host[index])
        # One at a time, as they may lie whole planes apart.
        rest = self.shape[len(index) :]
        flat = [self.get(index + each) for each in np.ndindex(rest)]
        return np.array(flat, self.dtype.dtype).reshape(rest)

    def set(self, index: Shape, value: Any) -> None:
        if self._on_host is not None:
            self._on_host[index] = value
        elif rest := self.shape[len(index) :]:
            for each, scalar in np.ndenumerate(np.broadcast_to(value, rest)):
                self.set(index + each, scalar)
        else:
            self.at(index).from_numpy(value)

    def set_box(self, box: tuple[Any, ...], value: Any) -> None:
        """Assigns to a NumPy subscript. Only a NumPy array is converted with no check of range."""
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        values = self.viewed()
        values[box] = value if is_array else np.array(types.as_numbers(value), values.dtype)
        if self._on_host is None:
            self.from_numpy(values)

    def to_numpy(self, dtype: Any = None) -> NDArray[Any]:
        """A copy of the elements, in C order."""
        if self._on_host is not None:
            return _in_c_order(self._on_host, dtype)
        return np.asarray(self._laid_over(self._fetch()), dtype, order="C")

    def viewed(self) -> NDArray[Any]:
        """The elements themselves on the host, and else a copy."""
        return self.to_numpy() if self._on_host is None else self._on_host

    def from_numpy(self, values: Any) -> None:
        """Assigns to all elements as NumPy does, converting and broadcasting."""
        if self._on_host is not None:
            self._on_host[...] = values
            return
        # What lies in the gaps of a view has to be written back as it was.
        image = self._fetch() if self._has_gaps() else np.empty(self._span, np.uint8)
        self._laid_over(image)[...] = values
        _dlpack.meet_current_stream()
        _core.to_device(self.address, image.ctypes.data, self._span)

    def spread_pages(self, element_shape: Shape) -> None:
        """Before the first write from Python, which would put all pages near one core."""
        if self._span < SPREAD_BYTES or self._is_spread or self.memory.on_device:
            return
        self._is_spread = True
        planes = [self.component(index, element_shape) for index in np.ndindex(element_shape)]
        for part in [self] if planes[0]._has_gaps() else planes:
            _core.touch(part.address, part._span)

    def fill(self, value: Any) -> None:
        element = np.empty((), self.dtype.dtype)
        element.fill(value)
        if self.memory.on_device and not self._has_gaps() and not any(element.tobytes()):
            _dlpack.meet_current_stream()
            _core.clear(self.address, self._span)
            _dlpack.meet_current_stream()
        else:
            self.from_numpy(element)

    def copied(self, on_device: bool) -> "Storage":
        values = self.to_numpy()
        made = Storage(Memory(values.nbytes, on_device), self.dtype, self.shape, values.strides)
        made.from_numpy(values)
        return made

    def __reduce__(self) -> Reduced:
        """A copy keeps the layout, and views that are copied together still share memory."""
        return reduced("storage", self.memory, self.dtype, self.shape, self.strides, self.offset)

    def _has_gaps(self) -> bool:
        return self._span != math.prod(self.shape) * self.dtype.dtype.itemsize

    def _fetch(self) -> NDArray[np.uint8]:
        image = np.empty(self._span, np.uint8)
        _dlpack.meet_current_stream()
        _core.to_host(image.ctypes.data, self.address, self._span)
        return image

    def _laid_over(self, image: NDArray[np.uint8]) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype.dtype, image, 0, self.strides)


def _in_c_order(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """NumPy would run its inner loop over a vector's few components, at a third of the speed."""
    if values.flags.c_contiguous or values.ndim < 2 or values.shape[-1] > FEW_PLANES:
        return np.array(values, dtype, order="C")
    copy = np.empty(values.shape, values.dtype if dtype is None else dtype)
    for component in range(values.shape[-1]):
        copy[..., component] = values[..., component]
    return copy


def as_shape(shape: int | Sequence[int]) -> Shape:
    extents = tuple(map(operator.index, types.as_sequence(shape)))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"a shape cannot be negative, but got {extents}")
    return extents


def as_offset(offset: Any) -> Shape:
    return () if offset is None else tuple(map(operator.index, types.as_sequence(offset)))


def zeros(
    dtype: Any,
    shape: int | Sequence[int],
    element_shape: Shape = (),
    order: Shape | None = None,
    together: bool = False,
) -> Storage:
    """Fresh storage whose last axes are those of an element. `order` has the slowest axis first.

    Unless they are to lie `together`, each component has a plane of its own, so that a loop over
    the elements loads whole vectors of it.
    """
    scalar, extents = types.resolve(dtype), as_shape(shape) + element_shape
    if len(extents) > types.MAX_RANK:
        raise ValueError(f"an array has at most {types.MAX_RANK} axes, not {len(extents)}")
    rank = len(extents) - len(element_shape)
    own, components = order or tuple(range(rank)), tuple(range(rank, len(extents)))
    strides, size = [0] * len(extents), scalar.dtype.itemsize
    spaced = not together and math.prod(element_shape) > FEW_PLANES and not _core.on_gpu()
    for axis in reversed(own + components if together else components + own):
        if spaced and axis >= rank and size % PAGE_BYTES == 0:
            size += GAP_BYTES
        strides[axis] = size
        size *= extents[axis]
    return Storage(Memory(size), scalar, extents, tuple(strides))


class Array(_core.Indexed):
    """What fields and `ti.ndarray` share: elements in a `Storage`, as Python code sees them."""

    _storage: Storage
    _offset: Shape = ()
    element_shape: Shape = ()

    @property
    def dtype(self) -> types.DataType:
        return self._storage.dtype

    @property
    def shape(self) -> Shape:
        return self._storage.shape[: -len(self.element_shape) or None]

    @property
    def element_type(self) -> types.DataType | types.MatrixType:
        n, m = (*self.element_shape, None, None)[:2]
        return types.MatrixType(n, m, self.dtype) if n else self.dtype

    @property
    def n(self) -> int:
        return (*self.element_shape, 1)[0]

    @property
    def m(self) -> int:
        return (*self.element_shape, 1, 1)[1]

    def _derivative(self, name: str) -> Any:
        """Its "grad" or its "dual", or None if it counts as a constant."""
        return vars(self).get(name) if self.dtype.dtype.kind == "f" else None

    def _note_access(self) -> None:
        """Comes before Python code reads or writes elements."""

    def _describe_element(self) -> str:
        return f"{self.dtype} {self.element_shape}" if self.element_shape else str(self.dtype)

    def _as_element(self, value: Any) -> Any:
        """NumPy would spread a row over a matrix, which hides a mistake."""
        element = np.array(types.as_numbers(value), self.dtype.dtype)
        if element.shape not in ((), self.element_shape):
            raise ValueError(f"an element has shape {self.element_shape}, not {element.shape}")
        return element

    @functools.cached_property
    def _likeness(self) -> tuple[Any, ...]:
        """All that the compiler sees of this as a template argument."""
        storage = self._storage
        return (
            type(self),
            type(storage),
            self.dtype,
            storage.shape,
            self._offset,
            self.element_shape,
        )

    def _get(self, key: Any) -> Any:
        """This and `_store` take the subscripts that python/ext/elements.c declines."""
        if is_slicing(key):
            _followed.note_whole_read(self)
            return np.asarray(self)[checked_box(key, self.shape, self._offset)]
        index = checked_index(key, self.shape, self._offset)
        if not self.element_shape:
            return _followed.read(self, index, self._storage.get(index))
        return wrap(np.empty(self.element_shape, self.dtype.dtype), (self, index))

    def _store(self, key: Any, value: Any) -> None:
        if is_slicing(key):
            box = checked_box(key, self.shape, self._offset)
            _followed.write(self, box, value, lambda: self._storage.set_box(box, value))
            return
        index = checked_index(key, self.shape, self._offset)
        is_plain = type(value) in (int, float) and not self.element_shape
        element = value if is_plain else self._as_element(value)
        _followed.write(self, index, value, lambda: self._storage.set(index, element))

    if TYPE_CHECKING:  # Kernels iterate over the indices.

        def __iter__(self) -> Iterator[Any]: ...
    else:  # Python would iterate by indexing, and find a 2-D array empty.
        __iter__ = None

    def __str__(self) -> str:
        return str(self.to_numpy())

    def _repr_mimebundle_(self, **_: object) -> Any:
        """What a notebook shows besides the text."""
        from ._gui.notebook import picture_of

        return picture_of(self) if "_storage" in vars(self) else None

    def _spread_pages(self) -> None:
        if isinstance(self._storage, Storage):  # A sparse field's blocks are written by kernels.
            self._storage.spread_pages(self.element_shape)

    def fill(self, value: Any) -> None:
        self._note_access()
        element = self._as_element(value)
        storage = self._storage
        self._spread_pages()
        assign = storage.from_numpy if element.ndim else storage.fill
        _followed.write(self, (), value, lambda: assign(element))

    def to_numpy(self, dtype: Any = None, keep_dims: bool = False) -> NDArray[Any]:
        """A copy of the elements. With `keep_dims`, each vector is a matrix of one column."""
        self._note_access()
        array = self._storage.to_numpy(dtype)
        return array[..., None] if keep_dims and len(self.element_shape) == 1 else array

    def from_numpy(self, array: Any) -> None:
        """Copies in an array of the same shape, converting its elements."""
        self._note_access()
        shapes = [self._storage.shape]
        if len(self.element_shape) == 1:
            shapes += [(*self.shape, self.n, 1), (*self.shape, 1, self.n)]
        if np.shape(array) not in shapes:
            raise ValueError(f"expected shape {shapes[0]}, but got {np.shape(array)}")
        self._spread_pages()
        values = np.reshape(array, shapes[0])
        _followed.write(self, (), values, lambda: self._storage.from_numpy(values))

    def to_torch(self, device: Any = None, keep_dims: bool = False) -> Any:
        """A copy of the elements as a PyTorch tensor, on the host unless `device` is given."""
        import torch

        return torch.as_tensor(self.to_numpy(keep_dims=keep_dims), device=device or "cpu")

    def from_torch(self, tensor: Any) -> None:
        """Copies in the values of a tensor. Only a Tape makes a gradient follow them."""
        if _recording.current and tensor.requires_grad:
            _recording.current.copy(self, tensor)
        else:
            self.from_numpy(tensor.numpy(force=True))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """On the host it is a view. A copy that nobody asked for is read-only, as a change to it
        would be lost."""
        self._note_access()
        storage = self._storage
        if storage._on_host is not None:
            if not copy:
                storage.lend()
            view = storage._on_host[...]
            return np.asarray(view, dtype) if copy is None else np.array(view, dtype, copy=copy)
        if copy is False:
            raise ValueError("an array on the GPU cannot be given to NumPy without a copy")
        array = storage.to_numpy(dtype)
        array.flags.writeable = bool(copy)
        return array

    def copy_from(self, other: "Array") -> None:
        if _recording.current and isinstance(other, Array):
            _recording.current.copy(self, other)
        else:
            self.from_numpy(other.to_numpy())

    def __dlpack_device__(self) -> tuple[int, int]:
        if self._storage.address & ADAPTER_MARK:
            return DLPACK_WEBGPU, 0
        return _dlpack.CUDA if self._storage.memory.on_device else _dlpack.HOST, 0

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends the elements to another library: in place, unless it asks otherwise."""
        self._note_access()
        storage, own = self._storage, self.__dlpack_device__()
        moves = dl_device not in (None, own)
        if moves and (copy is False or dl_device != (_dlpack.HOST, 0)):
            raise BufferError(f"an array on device {own} cannot be shared on device {dl_device}")
        if copy or moves:
            storage = storage.copied(on_device=storage.memory.on_device and not moves)
        if storage.memory.on_device and own[0] == _dlpack.CUDA:
            _dlpack.hand_over(stream)
        storage.lend()
        versioned = max_version is not None and max_version[0] >= 1
        return _core.lend(storage, versioned, storage is not self._storage)
