"""The arrays of blocks that hold a sparse tree, and how many blocks each has room for."""

import math
import mmap
import os
import resource
from typing import NamedTuple

import numpy as np

from .. import types
from .._settings import cfg
from .._storage import Memory, Shape, Storage
from .levels import Kind, Level, volume

FIRST_BLOCK, LEDGER_HEAD, LEDGER_PARTS, SEGMENT = 2, 16, 3, 256  # As in src/sparse.
MOST_ELEMENTS = 2**31 - 2**21  # Offsets have 32 bits, and TR_WIDE_MARGIN to spare.
GPU_BYTES = 256 << 20  # For a tree, unless ti.init says how much memory to use.
# Blocks that a loop has dropped are freed only after it, so a level needs more than it has cells.
SPARE_FACTOR, SPARE_BLOCKS = 2, 1024
LINE_BYTES, LINES_OF_GANG, HUGE_PAGE_BYTES = 64, 9, 2 << 20


class Reservation(Memory):
    """On the host it is only addresses, and each page comes with the first write to it."""

    def __init__(self, size: int, on_device: bool, fills_in_order: bool) -> None:
        if on_device:
            super().__init__(size, on_device)
            return
        try:
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        except OSError as error:
            raise MemoryError(f"cannot reserve {size} bytes for a sparse tree: {error}") from None
        if fills_in_order and size > HUGE_PAGE_BYTES:
            _prefer_huge_pages(pages)
        self.size, self.is_lent, self.on_device = size, False, False
        self.owner = np.frombuffer(pages, np.uint8)
        self.address = self.owner.ctypes.data


def _prefer_huge_pages(pages: mmap.mmap) -> None:
    """Not for the first ones, so that a small field stays small."""
    try:
        pages.madvise(mmap.MADV_HUGEPAGE, HUGE_PAGE_BYTES)
    except OSError:  # Linux can be built without them.
        return


class Spec(NamedTuple):
    """An array with an element for each cell of `level`, which lies in the blocks of `holder`."""

    level: Level
    holder: Level | None
    dtype: types.DataType
    element_shape: Shape = ()

    @property
    def block_shape(self) -> Shape:
        return (*self.level.within(self.holder).values(), *self.element_shape)

    @property
    def elements(self) -> int:
        return math.prod(self.block_shape)


class Blocks(Storage):
    """The first block of such an array. Block k is `k * block_stride` elements further on."""

    block_stride = 0


def structure_of(level: Level) -> Spec | None:
    """Its table, its masks or its lengths."""
    if level.kind is Kind.DENSE or not level.parent:
        return None
    if level.kind is Kind.DYNAMIC and (owner := level.parent.parent):
        return Spec(owner, owner.holder, types.i32)
    return Spec(level, level.parent.holder, types.i32 if level.has_blocks else types.u1)


def allowance(on_device: bool) -> int:
    """The most bytes that a tree's blocks may take."""
    if text := os.environ.get("TREADLE_SPARSE_MEMORY_GB"):
        return _bytes_in(text, "TREADLE_SPARSE_MEMORY_GB")
    if on_device:
        given = cfg.device_memory_GB
        return _bytes_in(given, "device_memory_GB") if given else GPU_BYTES
    half = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2
    addresses = resource.getrlimit(resource.RLIMIT_AS)[0]
    return half if addresses == resource.RLIM_INFINITY else min(half, addresses // 8)


def _bytes_in(gigabytes: str | float, name: str) -> int:
    try:
        size = int(float(gigabytes) * 2**30)
    except (ValueError, OverflowError):
        size = 0
    if size <= 0:
        raise ValueError(f"{name} must be a positive number, not {gigabytes!r}")
    return size


def capacity_of(level: Level, held: list[Spec], cells: int, room: int) -> int:
    """In blocks, with the two that stay zero. At most `cells` can be active at once."""
    words = LEDGER_PARTS + len(level.extents)
    size = 4 * words + sum(each.elements * each.dtype.dtype.itemsize for each in held)
    largest = max([2 * words, *(each.elements for each in held)])
    blocks = min(SPARE_FACTOR * cells + SPARE_BLOCKS, room // size, MOST_ELEMENTS // largest - 4)
    if blocks < 1:
        raise MemoryError(
            f"one block of this sparse level takes {size} bytes, which is too many; use smaller "
            "blocks, or allow more memory with TREADLE_SPARSE_MEMORY_GB"
        )
    return FIRST_BLOCK + blocks


def allocate(spec: Spec, blocks: int, on_device: bool, holds_values: bool) -> Blocks:
    """Each component has a plane of its own in each block."""
    shape, rank, itemsize = spec.block_shape, len(spec.level.extents), spec.dtype.dtype.itemsize
    if spec.elements * blocks > MOST_ELEMENTS:
        raise MemoryError(
            f"{blocks} blocks of shape {shape} have too many elements; use a pointer level with "
            "smaller blocks, and place all of a tree's fields before its first use"
        )
    order = [*range(rank, len(shape)), *range(rank)]
    slowest = _chunk_position(spec, holds_values)
    order = [axis for axis in order if axis != slowest]
    strides, step = [0] * len(shape), itemsize
    for axis in reversed(order):
        strides[axis], step = step, step * shape[axis]
    if slowest is not None:
        strides[slowest] = step * blocks
    # A vector may be loaded from as much as a block before or after those that it needs.
    reach = 2 * math.prod(shape[:rank]) * itemsize if spec.holder and not on_device else 0
    margin = (reach // LINE_BYTES + LINES_OF_GANG) * LINE_BYTES if reach else 0
    memory = Reservation(spec.elements * blocks * itemsize + 2 * margin, on_device, holds_values)
    made = Blocks(memory, spec.dtype, shape, tuple(strides), margin)
    made.block_stride = step // itemsize
    return made


def _chunk_position(spec: Spec, holds_values: bool) -> int | None:
    """Most lists are short, so the entries for their first chunks lie together. Not so in a table
    that has to be read in order, to find the blocks below it."""
    level = spec.level
    if holds_values or level.kind is not Kind.CHUNK or has_blocks_below(level):
        return None
    return list(level.extents).index(*level.sizes)


def has_blocks_below(level: Level) -> bool:
    return any(each.has_blocks for each in level.subtree() if each is not level)


def ledger_for(level: Level, capacity: int, blocks_above: int, on_device: bool) -> Blocks:
    """src/sparse/sparse.h has its layout."""
    table = structure_of(level)
    counts = blocks_above * -(-table.elements // SEGMENT) if table and on_device else 0
    words = LEDGER_HEAD + capacity * (LEDGER_PARTS + len(level.extents)) + counts
    return Blocks(Reservation(4 * words, on_device, False), types.i32, (), ())


def free(blocks: Blocks) -> None:
    blocks.withdraw()
    blocks.memory.discard()


def cells_in(level: Level, blocks_above: int) -> int:
    return blocks_above * volume(level.within(level.parent and level.parent.holder))
