"""An array that is cut into one block for each rank, with ghost layers around the blocks."""

import contextlib
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from .. import types
from .._storage import as_shape
from . import _sums
from ._blocks import Blocks, Shape, choose_grid
from ._job import agree_on, allreduce, begin_with_objects, rank, size, steps

OBJECTS_TAG = 0  # Those of borders start from 1.
LONGEST_MESSAGE = 1 << 30  # Bytes. Before MPI 4, a count is an int.

_numbers = itertools.count()


def _pieces(packed: NDArray[Any]) -> list[Any]:
    """Messages with one tag arrive in the order in which they were sent."""
    if packed.nbytes <= LONGEST_MESSAGE:
        return [[packed, MPI.BYTE]]
    flat = packed.reshape(-1).view(np.uint8)
    starts = range(0, len(flat), LONGEST_MESSAGE)
    return [[flat[start : start + LONGEST_MESSAGE], MPI.BYTE] for start in starts]


def _for_each_axis(name: str, value: Any, axes: int) -> Shape:
    values = tuple(map(int, value)) if np.ndim(value) else (int(value),) * axes
    if len(values) != axes or min(values) < 0 or not np.all(np.equal(values, value)):
        raise ValueError(f"{name} must be one whole number or {axes}, none negative, not {value!r}")
    return values


def _checked_root(root: int) -> int:
    if not 0 <= operator.index(root) < size:
        raise ValueError(f"root must be a rank from 0 to {size - 1}, not {root}")
    return root


class Array:
    """It starts at zero. All ranks make it, and call each method that communicates, together."""

    def __init__(
        self,
        dtype: Any,
        shape: int | Sequence[int],
        *,
        ghost: int | Sequence[int] = 1,
        periodic: bool | Sequence[bool] = False,
        corners: bool = True,
        grid: Sequence[int] | None = None,
    ) -> None:
        self.dtype, self.element_shape = types.split(dtype)
        self.shape = as_shape(shape)
        axes = len(self.shape)
        if not 1 <= axes <= types.MAX_RANK - len(self.element_shape):
            raise ValueError(f"an array has from 1 to {types.MAX_RANK} axes, with an element's")
        self.ghost = _for_each_axis("ghost", ghost, axes)
        wraps = _for_each_axis("periodic", periodic, axes)
        asked = None if grid is None else _for_each_axis("grid", tuple(grid), axes)
        self.grid = choose_grid(self.shape, self.ghost, wraps, size, asked)
        self._blocks = Blocks(self.shape, self.ghost, wraps, self.grid)
        agree_on("array", (str(self.dtype), self.element_shape, self._blocks, bool(corners)))
        self._number = next(_numbers)  # It is the same on all ranks.

        self.block = self._blocks.block_of(rank)
        each = list(zip(self._blocks.extents_of(rank), self.ghost, strict=True))
        self._data = np.zeros(
            (*(n + 2 * g for n, g in each), *self.element_shape), self.dtype.dtype
        )
        self._owned = self._data[tuple(slice(g, n + g) for n, g in each)]
        self._lay_out_messages(corners)

    def _lay_out_messages(self, corners: bool) -> None:
        borders = list(self._blocks.borders(rank, corners))
        sent = {b.sent_tag: self._data[b.sent] for b in borders}
        self._wrapped = [
            (self._data[b.received], sent[b.received_tag]) for b in borders if b.neighbour == rank
        ]
        # Each is a view, its packed copy, the neighbour and the tag.
        remote = [b for b in borders if b.neighbour != rank]
        self._outgoing = [
            (self._data[b.sent], self._data[b.sent].copy(), b.neighbour, b.sent_tag) for b in remote
        ]
        self._incoming = [
            (self._data[b.received], self._data[b.received].copy(), b.neighbour, b.received_tag)
            for b in remote
        ]
        self._is_exchanging = False

    def __repr__(self) -> str:
        return f"<mpi.Array of {self.dtype}, shape {self.shape}, in blocks {self.grid}>"

    # Neither can be rebound, since the messages are views of the same memory.

    @property
    def data(self) -> NDArray[Any]:
        """This rank's block, with its ghost layers."""
        return self._data

    @property
    def owned(self) -> NDArray[Any]:
        """This rank's block alone: `whole[self.block]`."""
        return self._owned

    def boundary(self, axis: int, side: int) -> NDArray[Any]:
        """The ghost layers beyond the low (-1) or the high (1) end of an axis that is not periodic.

        The view is empty on the ranks that are not at that end.
        """
        axis = range(len(self.shape))[axis]
        if side not in (-1, 1) or self._blocks.periodic[axis]:
            raise ValueError("a boundary is at side -1 or 1 of an axis that is not periodic")
        depth = 0 if self._blocks.has_neighbour(rank, axis, side) else self.ghost[axis]
        span = slice(depth) if side < 0 else slice(self._data.shape[axis] - depth, None)
        return self._data[(slice(None),) * axis + (span,)]

    @contextlib.contextmanager
    def exchanging(self) -> Iterator[list[MPI.Request]]:
        """Sends the owned elements as they are on entry. The ghosts are filled on leaving."""
        if self._is_exchanging:
            raise RuntimeError("this array is already being exchanged")
        comm = steps.begin()
        requests = [
            comm.Irecv(piece, *where)
            for _, packed, *where in self._incoming
            for piece in _pieces(packed)
        ]
        for view, packed, neighbour, tag in self._outgoing:
            packed[...] = view
            requests += [comm.Isend(piece, neighbour, tag) for piece in _pieces(packed)]
        for ghosts, view in self._wrapped:
            ghosts[...] = view
        self._is_exchanging = True
        try:
            yield requests
        finally:
            self._is_exchanging = False
            MPI.Request.Waitall(requests)
        for view, packed, _, _ in self._incoming:
            view[...] = packed

    def exchange(self) -> None:
        """Fills the ghost layers from the neighbouring blocks."""
        with self.exchanging():
            pass

    def gather(self, root: int = 0) -> NDArray[Any] | None:
        """The whole array on rank `root`, and None on the others."""
        if rank != _checked_root(root):
            begin_with_objects().send(self._owned, root, OBJECTS_TAG)
            return None
        whole = np.empty(self.shape + self.element_shape, self.dtype.dtype)
        comm = begin_with_objects()
        for other in range(size):
            block = self._owned if other == root else comm.recv(None, other, OBJECTS_TAG)
            whole[self._blocks.block_of(other)] = block
        return whole

    def scatter(self, whole: Any, root: int = 0) -> None:
        """Sets the owned elements from an array that only rank `root` needs to have."""
        if rank != _checked_root(root):
            self._owned[...] = begin_with_objects().recv(None, root, OBJECTS_TAG)
            return
        whole, shape = np.asarray(whole), self.shape + self.element_shape
        if whole.shape != shape:
            raise ValueError(f"expected shape {shape}, but got {whole.shape}")
        self._owned[...] = whole[self.block]
        comm = begin_with_objects()
        for other in range(size):
            if other != root:
                comm.send(whole[self._blocks.block_of(other)], other, OBJECTS_TAG)

    def min(self) -> Any:
        return allreduce(self._owned.min(), "min").item()

    def max(self) -> Any:
        return allreduce(self._owned.max(), "max").item()

    def sum(self) -> Any:
        """Of all components of all elements. It has the same bits however the array is cut."""
        if not types.is_real(self.dtype):
            return allreduce(self._owned.sum()).item()
        return _sums.total(self._owned, math.prod(self.shape + self.element_shape))
