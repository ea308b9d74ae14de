"""The storage of a sparse field, as Python code reaches it."""

from collections.abc import Callable
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from .. import _core, types
from .._storage import Array, Shape
from . import kernels
from .memory import Blocks, Spec

Cells = NDArray[np.int32]  # A row of indices for each.


class Values(Array):
    """A field's storage, for our own kernels to capture. It has no offset."""

    def __init__(self, storage: Any) -> None:
        self._storage, self.element_shape = storage, storage.spec.element_shape


class SparseStorage(_core.View):
    """What a sparse field has in place of a `Storage`. Kernels do all its reading and writing.

    As a view it describes the first block, once its tree has memory.
    """

    _on_host = None
    blocks: Blocks | None = None

    def __init__(self, spec: Spec, whole: "SparseStorage | None" = None, index: Shape = ()) -> None:
        self.spec, self.whole, self.index, self.tree = spec, whole, index, spec.level.tree
        self.dtype, self.shape = spec.dtype, spec.level.shape + spec.element_shape
        self.snode: Any = whole and whole.snode
        self.field: Any = Values(self)  # Until the program's own takes its place.
        self.is_derivative = False
        self.marks_cells = False  # See Tree.marks.
        self._components: dict[Shape, SparseStorage] = {}
        self._kernels: dict[str, Callable[..., Any]] = {}
        self.lie_in(whole.blocks if whole else None)

    def lie_in(self, blocks: Blocks | None) -> None:
        """Takes the whole field's. With none, a kernel that has captured it raises an error."""
        self.blocks = blocks
        self._kernels.clear()
        if blocks is None:
            super().__init__(0, self.dtype.code, (), (), False, 0, True)
        elif self.whole:
            part = blocks.component(self.index, self.whole.spec.element_shape)
            super().__init__(*part.description, 0, True)
        else:
            super().__init__(*blocks.description, 0, True)
        for each in self._components.values():
            each.lie_in(blocks)

    @property
    def memory(self) -> NoReturn:
        raise BufferError("a sparse field has no memory in one piece; copy it with to_numpy()")

    def component(self, index: Shape, element_shape: Shape) -> "SparseStorage":
        if index and index not in self._components:
            self._components[index] = SparseStorage(
                self.spec._replace(element_shape=()), self, index
            )
        return self._components.get(index, self)

    def alike(self, partner: Any) -> "SparseStorage":
        """The storage of a derivative, for which the code that addresses this one serves."""
        storage: Any = partner._storage if isinstance(partner, Array) else partner
        fits = isinstance(storage, SparseStorage) and storage.spec == self.spec
        if not fits or (storage.whole or storage).spec != (self.whole or self).spec:
            raise ValueError("the derivative of a sparse field must be placed in the field's level")
        return cast(SparseStorage, storage)

    def zeros_like(self) -> "SparseStorage":
        """For a derivative, which lies in the same blocks."""
        made: SparseStorage = self.tree.add_field(
            self.spec.level, self.dtype, self.spec.element_shape
        )
        made.snode, made.is_derivative = self.snode, True
        return made

    def run(self, name: str, *args: Any) -> Any:
        self.tree.check()
        if name not in self._kernels:
            self._kernels[name] = kernels.for_field(Values(self), self.spec.level, name)
        return self._kernels[name](*args)

    # ---- Elements ----

    def _as_elements(self, values: Any, shape: Shape) -> NDArray[Any]:
        elements = np.empty(shape + self.spec.element_shape, self.dtype.dtype)
        elements[...] = values
        return elements

    def gather(self, cells: Cells) -> NDArray[Any]:
        values = np.empty((len(cells), *self.spec.element_shape), self.dtype.dtype)
        self.run("gather", cells, values)
        return values

    def scatter(self, cells: Cells, values: Any) -> None:
        self.run("scatter", cells, self._as_elements(values, (len(cells),)))

    def get(self, index: Shape) -> Any:
        return self.get_all(index).item()

    def get_all(self, index: Shape) -> Any:
        return self.gather(np.array([index], np.int32))[0]

    def set(self, index: Shape, value: Any) -> None:
        self.scatter(np.array([index], np.int32), value)

    def _cells_in(self, box: tuple[Any, ...]) -> tuple[Cells, Shape]:
        """Also gives the shape that NumPy would give their elements."""
        shape = self.spec.level.shape
        picked = [range(extent)[each] for extent, each in zip(shape, box, strict=False)]
        axes = [np.asarray(each, np.int32).reshape(-1) for each in picked]
        cells = np.stack(np.meshgrid(*axes, indexing="ij", copy=False), -1).reshape(-1, len(shape))
        return cells, tuple(len(each) for each in picked if isinstance(each, range))

    def get_box(self, box: tuple[Any, ...]) -> NDArray[Any]:
        """It is read-only, as a change to it would be lost."""
        cells, shape = self._cells_in(box)
        values = self.gather(cells).reshape(shape + self.spec.element_shape)
        values.flags.writeable = False
        return values

    def set_box(self, box: tuple[Any, ...], value: Any) -> None:
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        given = value if is_array else np.array(types.as_numbers(value), self.dtype.dtype)
        cells, shape = self._cells_in(box)
        self.scatter(cells, self._as_elements(given, shape).reshape(-1, *self.spec.element_shape))

    def to_numpy(self, dtype: Any = None) -> NDArray[Any]:
        values = np.zeros(self.shape, self.dtype.dtype)
        self.run("copy_out", values)
        return np.asarray(values, dtype)

    def from_numpy(self, values: Any) -> None:
        """Given one element, this fills the active cells."""
        if np.shape(values) == self.shape:
            self.run("copy_in", np.asarray(values, self.dtype.dtype))
        else:
            self.fill(values)

    def fill(self, value: Any) -> None:
        self.run("fill", self._as_elements(value, (1,)))

    # ---- For a Tape. A box has the axes of an element too. ----

    def _active_in(self, start: Shape, stop: Shape) -> Cells:
        cells: Cells = self.tree.active_cells(self.spec.level)
        rank = cells.shape[1]
        return cells[((cells >= start[:rank]) & (cells < stop[:rank])).all(axis=1)]

    def save(self, start: Shape, stop: Shape) -> tuple[Cells, NDArray[Any]]:
        cells = self._active_in(start, stop)
        values = self.gather(cells)
        is_kept = values.view(f"u{values.itemsize}").any(axis=tuple(range(1, values.ndim)))
        return cells[is_kept], values[is_kept]

    def restore(self, start: Shape, stop: Shape, saved: tuple[Cells, NDArray[Any]]) -> None:
        rank = len(self.spec.level.extents)
        part = (slice(None), *map(slice, start[rank:], stop[rank:]))
        for cells, wanted in (self._active_in(start, stop), None), saved:
            values = self.gather(cells)
            values[part] = 0 if wanted is None else wanted[part]
            self.scatter(cells, values)
